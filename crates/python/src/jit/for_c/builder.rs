//! The native half of `augury.Builder`. That class checks the types, and spells each operator out in these operations.

use augury_abi::Element;
use augury_ir::generic::Comparison;
use augury_ir::prototype::{CType, Prototype};
use augury_ir::shape::Place;
use augury_ir::typed::sketch::{self, Flaw};
use augury_ir::typed::{Block, End, FloatOp, Instruction, IntOp, Kind, Loop, Op, Program, Value};
use augury_ir::unit::{Cause, Exit, ExitId, Literal, Tables};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Signature, compiling, element_named, fault};
use crate::jit::options;

const INT_OPS: [IntOp; 10] = {
    use IntOp::*;
    [Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight]
};
const FLOAT_OPS: [FloatOp; 11] = {
    use FloatOp::*;
    [Add, Subtract, Multiply, Divide, Negate, Abs, Sqrt, Floor, Ceil, Truncate, RoundToEven]
};
const COMPARISONS: [Comparison; 6] = {
    use Comparison::*;
    [Less, LessOrEqual, Equal, NotEqual, Greater, GreaterOrEqual]
};
const LIBM: &str = "acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp expm1 fmod log log10 log1p log2 pow sin \
                    sinh tan tanh";

/// Blocks and values are numbers here. The entry is block 0, and its parameters are the first values.
#[pyclass(module = "augury._native")]
pub struct Sketch {
    sketch: sketch::Sketch,
    prototype: Prototype,
    exits: u32,
}

#[pymethods]
impl Sketch {
    #[new]
    fn new(name: String, signature: Signature) -> PyResult<Sketch> {
        let (mut sketch, mut prototype) = (sketch::Sketch::new(name), signature.prototype()?);
        for text in prototype.parameters.iter_mut().filter(|it| matches!(it, CType::Text { .. })) {
            *text = CType::Pointer { element: Element::Int8, is_const: true };
        }
        let outputs = prototype.results.iter().map(|_| Kind::Int);
        for kind in prototype.parameters.iter().flat_map(CType::kinds).chain(outputs) {
            let (entry, param) = (sketch.function.entry(), sketch.function.new_value(kind));
            sketch.function.blocks[entry].params.push(param);
        }
        Ok(Sketch { sketch, prototype, exits: 0 })
    }

    fn block(&mut self) -> u32 {
        self.sketch.function.blocks.push(Default::default()).as_u32()
    }

    /// `kind` is `int`, `float` or `bool`, here and below.
    fn literal(&mut self, kind: &str, bits: u64) -> u32 {
        let literal = match kind_named(kind) {
            Kind::Float => Literal::Float(bits),
            Kind::Bool => Literal::Bool(bits != 0),
            _ => Literal::Int(bits as i64),
        };
        self.sketch.function.new_literal(literal).as_u32()
    }

    /// `op` is a name such as `Select` or `Int.Add`.
    fn emit(&mut self, block: u32, op: &str, args: Vec<u32>, kind: &str) -> PyResult<u32> {
        let op = op_named(op)?;
        let function = &mut self.sketch.function;
        let owner = matches!(op, Op::Load(..) | Op::Store(..)).then(|| function.new_literal(Literal::None));
        let args = owner.into_iter().chain(args.into_iter().map(Value::from_u32)).collect();
        let value = function.new_value(kind_named(kind));
        let result = (!op.has_effect()).then_some(value);
        function.blocks[Block::from_u32(block)].instructions.push(Instruction { op, args, result });
        Ok(value.as_u32())
    }

    fn read(&mut self, block: u32, variable: usize, kind: &str) -> u32 {
        self.sketch.read(Block::from_u32(block), variable, kind_named(kind)).as_u32()
    }

    fn write(&mut self, block: u32, variable: usize, value: u32) {
        self.sketch.write(Block::from_u32(block), variable, Value::from_u32(value));
    }

    fn jump(&mut self, block: u32, target: u32) {
        self.end(block, End::Jump(Block::from_u32(target), Vec::new()));
    }

    /// Gives two new blocks: for where the condition is true, and for where it is false.
    fn fork(&mut self, block: u32, condition: u32, is_check: bool) -> (u32, u32) {
        let sides = (self.block(), self.block());
        let [yes, no] = [sides.0, sides.1].map(Block::from_u32);
        self.end(
            block,
            End::Branch { condition: Value::from_u32(condition), yes, no, likely: is_check.then_some(true) },
        );
        sides
    }

    /// Ends the call with a status, which is zero after its result has been stored.
    fn leave(&mut self, block: u32, status: i64) {
        let function = &mut self.sketch.function;
        let end = if status == 0 {
            End::Return(function.new_literal(Literal::None))
        } else {
            let (exit, leaves) = (ExitId::from_u32(self.exits), vec![function.new_literal(Literal::Int(status))]);
            self.exits += 1;
            End::Exit { exit, leaves, owned: Vec::new() }
        };
        self.end(block, end);
    }

    /// Typed SSA and LLVM IR. A flaw is a `ValueError` whose arguments are its name and its two numbers.
    fn finish(&self, fallback: u64) -> PyResult<(String, String)> {
        compiling(|| {
            let (mut function, headers) = self.sketch.clone().finish().map_err(|flaw| match flaw {
                Flaw::Unassigned { variable, reader } => {
                    PyValueError::new_err(("unassigned", variable, reader.as_u32()))
                }
                Flaw::Undefined { maker, user } => PyValueError::new_err(("undefined", maker.as_u32(), user.as_u32())),
            })?;
            let place = Place::in_root(0);
            function.loops = headers.into_iter().map(|header| Loop { header, place, rounds: None }).collect();
            let exit = Exit { cause: Cause::Check, place, blame: place, shape: None, words: Vec::new() };
            let mut tables = Tables { exits: (0..self.exits).map(|_| exit.clone()).collect(), ..Tables::default() };
            let mut program: Program = [function].into_iter().collect();
            let passes = options::passes(false);
            let has_pointers = self.prototype.parameters.iter().any(|it| matches!(it, CType::Pointer { .. }));
            augury_optimize::standalone::optimize(&mut program, &mut tables, &passes, has_pointers).map_err(fault)?;
            let text = augury_codegen::standalone::pair(&program, &self.prototype, fallback);
            Ok((program.values().map(ToString::to_string).collect(), text))
        })
    }
}

impl Sketch {
    fn end(&mut self, block: u32, end: End) {
        self.sketch.function.blocks[Block::from_u32(block)].end = end;
    }
}

fn kind_named(name: &str) -> Kind {
    match name {
        "float" => Kind::Float,
        "bool" => Kind::Bool,
        _ => Kind::Int,
    }
}

fn op_named(name: &str) -> PyResult<Op> {
    fn among<T: std::fmt::Debug + Copy>(all: &[T], name: &str) -> Option<T> {
        all.iter().copied().find(|it| format!("{it:?}") == name)
    }
    let (family, detail) = name.split_once('.').unwrap_or((name, ""));
    let op = match family {
        "Int" => among(&INT_OPS, detail).map(Op::Int),
        "Overflows" => among(&INT_OPS[..3], detail).map(Op::Overflows),
        "Float" => among(&FLOAT_OPS, detail).map(Op::Float),
        "Compare" => among(&COMPARISONS, detail).map(Op::Compare),
        "Libm" => LIBM.split(' ').find(|&known| known == detail).map(Op::Libm),
        "Load" => Some(Op::Load(element_named(detail)?, 0)),
        "Store" => Some(Op::Store(element_named(detail)?, 0)),
        "Narrow" => Some(Op::Narrow(element_named(detail)?)),
        _ => [Op::Below, Op::Select, Op::Convert, Op::IsFinite, Op::Reinterpret]
            .into_iter()
            .find(|op| format!("{op:?}") == name),
    };
    op.ok_or_else(|| PyValueError::new_err(format!("{name} is not an operation")))
}
