//! The text form of typed SSA.

use std::fmt;

use super::{End, Function, Kind, Op, Value};
use crate::unit::Literal;

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} -> {}", self.name, self.result)?;
        for block in self.reverse_postorder() {
            let data = &self.blocks[block];
            let params: Vec<_> = data.params.iter().map(|&param| format!("{param}: {}", self.kind(param))).collect();
            writeln!(f, "{block}({}):", params.join(", "))?;
            for instruction in &data.instructions {
                f.write_str("    ")?;
                if let Some(result) = instruction.result {
                    write!(f, "{result}: {} = ", self.kind(result))?;
                }
                match &instruction.op {
                    Op::Model { name, .. } => f.write_str(name)?,
                    Op::IsText(text) => write!(f, "IsText({:?})", String::from_utf8_lossy(text))?,
                    op => write!(f, "{op:?}")?,
                }
                writeln!(f, " {}", self.list(&instruction.args))?;
            }
            let uses = self.list(data.end.uses());
            match &data.end {
                End::Unreachable => writeln!(f, "    unreachable"),
                End::Jump(target, _) => writeln!(f, "    jump {target}({uses})"),
                End::Branch { yes, no, .. } => writeln!(f, "    if {uses} then {yes} else {no}"),
                End::Return(_) => writeln!(f, "    return {uses}"),
                End::Exit { exit, .. } => writeln!(f, "    {exit}({uses})"),
            }?;
        }
        Ok(())
    }
}

impl Function {
    fn list(&self, values: &[Value]) -> String {
        let word = |&value: &Value| match self.literal(value) {
            None => self.root(value).to_string(),
            Some(Literal::Absent) => "absent".into(),
            Some(Literal::None) => "None".into(),
            Some(Literal::Bool(truth)) => truth.to_string(),
            Some(Literal::Int(number)) => number.to_string(),
            Some(Literal::Float(bits)) => format!("{:?}", f64::from_bits(bits)),
            Some(Literal::Constant { id, .. }) => id.to_string(),
        };
        values.iter().map(word).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Kind::Int => f.write_str("i64"),
            Kind::Float => f.write_str("f64"),
            Kind::Bool => f.write_str("bit"),
            Kind::Lanes(kind, count) => write!(f, "{count} x {kind}"),
            Kind::Tagged(tags) => write!(f, "{tags:?}"),
        }
    }
}
