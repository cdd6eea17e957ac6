//! The operations on ints, floats and bools, one at a time or in lanes.
//!
//! The vectorizer computes lanes whose guards fail, so no result may be LLVM's poison.

use augury_abi::{Element, square};
use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};

use crate::function::{Printer, in_lanes, line, type_of};

impl Printer<'_> {
    pub fn arithmetic(&mut self, op: &Op, args: &[Value], words: &[String], result: Kind) -> String {
        let (kind, lanes) = (self.function.kind(args[0]), result.lanes());
        let (of, to, all) = (type_of(kind), type_of(result), words.join(", "));
        let typed: Vec<_> = words.iter().map(|word| format!("{of} {word}")).collect();
        match *op {
            Op::Int(op @ (IntOp::ShiftLeft | IntOp::ShiftRight | IntOp::ShiftRightUnsigned)) => {
                format!("freeze {of} {}", self.temporary(format!("{} {of} {all}", int_mnemonic(op))))
            }
            Op::Int(op) => format!("{} {of} {all}", int_mnemonic(op)),
            Op::Overflows(op) => {
                let sign = if op == IntOp::MultiplyUnsigned { 'u' } else { 's' };
                let name = format!("{sign}{}.with.overflow.{}", int_mnemonic(op), suffix(kind));
                let both = self.intrinsic(&format!("{{{of}, {to}}}"), &name, &typed);
                format!("extractvalue {{{of}, {to}}} {}, 1", self.temporary(both))
            }
            Op::Float(op) => match float_mnemonic(op) {
                Ok(mnemonic) => format!("{mnemonic} {of} {all}"),
                Err(name) => self.intrinsic(&of, &format!("{name}.{}", suffix(kind)), &typed),
            },
            // Under this name LLVM does not know the function, and so cannot replace it by one that rounds differently.
            Op::Libm(name) => {
                let params = vec!["double"; args.len()].join(", ");
                self.declarations
                    .insert(format!("declare double @libm.{name}({params}) nounwind willreturn memory(none)"));
                format!("call double @libm.{name}({})", typed.join(", "))
            }
            Op::Square => self.square(kind, &all),
            Op::Ufunc(index) => {
                (0..).step_by(lanes.into()).zip(typed.chunks(1)).for_each(|(first, word)| self.spill(first, word));
                self.scratch_words = self.scratch_words.max(args.len() * usize::from(lanes));
                line!(self, "call void @augury.ufunc(i32 {index}, ptr %scratch, i64 {lanes})");
                format!("load {of}, ptr %scratch, align 8")
            }
            Op::Compare(comparison) => {
                let (instruction, predicates) = match kind.scalar() {
                    Kind::Float => ("fcmp", ["olt", "ole", "oeq", "une", "ogt", "oge"]),
                    Kind::Bool => ("icmp", ["ult", "ule", "eq", "ne", "ugt", "uge"]),
                    _ => ("icmp", ["slt", "sle", "eq", "ne", "sgt", "sge"]),
                };
                format!("{instruction} {} {of} {all}", predicates[comparison as usize])
            }
            Op::Below => format!("icmp ult {of} {all}"),
            // This needs no constants, and so no registers for them.
            Op::IsFinite => {
                format!("fcmp ord {of} {}, zeroinitializer", self.temporary(format!("fsub {of} {all}, {all}")))
            }
            Op::FromStart => {
                let is_negative = self.temporary(format!("icmp slt {}, zeroinitializer", typed[0]));
                let wrapped = self.temporary(format!("add {of} {all}"));
                format!("select {} {is_negative}, {of} {wrapped}, {}", in_lanes("i1", lanes), typed[0])
            }
            Op::Select => format!("select {}, {to} {}, {to} {}", typed[0], words[1], words[2]),
            Op::Convert => match (kind.scalar(), result.scalar()) {
                (Kind::Float, _) => format!("freeze {to} {}", self.temporary(format!("fptosi {of} {all} to {to}"))),
                (Kind::Int, _) => format!("sitofp {of} {all} to {to}"),
                (_, Kind::Int) => format!("zext {of} {all} to {to}"),
                _ => format!("uitofp {of} {all} to {to}"),
            },
            Op::Narrow(element) => {
                let narrow = self.narrow(element, lanes, &all);
                widen(element, lanes, &narrow)
            }
            Op::Reinterpret => format!("bitcast {of} {all} to {to}"),
            Op::Pack => self.pack(&typed, &to, lanes),
            Op::Lane(lane) => format!("extractelement {of} {all}, i32 {lane}"),
            Op::Combine(op) => {
                self.intrinsic(&to, &format!("vector.reduce.{}.{}", int_mnemonic(op), suffix(kind)), &typed)
            }
            _ => unreachable!("{op:?} is not an expression"),
        }
    }

    /// The product, where `augury_runtime::number::libm::square` would take it. The other lanes are left to that.
    fn square(&mut self, kind: Kind, number: &str) -> String {
        let (of, lanes, ending) = (type_of(kind), kind.lanes(), suffix(kind));
        let all = |it: f64| {
            if lanes == 1 { format!("0x{:X}", it.to_bits()) } else { format!("splat (double 0x{:X})", it.to_bits()) }
        };
        let (product, bits) = (self.temporary(format!("fmul {of} {number}, {number}")), in_lanes("i1", lanes));
        let negated = self.temporary(format!("fneg {of} {product}"));
        let error =
            self.intrinsic(&of, &format!("fma.{ending}"), &[number, number, &negated].map(|it| format!("{of} {it}")));
        let error = self.temporary(error);
        let stretched = self.temporary(format!("fmul {of} {error}, {}", all(square::MARGIN)));
        let rounded = self.temporary(format!("fadd {of} {product}, {stretched}"));
        let tests = [("oeq", rounded), ("ogt", all(square::LEAST)), ("olt", all(square::MOST))];
        let [is_clear, is_large, is_small] =
            tests.map(|(test, other)| self.temporary(format!("fcmp {test} {of} {product}, {other}")));
        let is_moderate = self.temporary(format!("and {bits} {is_large}, {is_small}"));
        let mut is_sure = self.temporary(format!("and {bits} {is_clear}, {is_moderate}"));
        if lanes > 1 {
            let every = self.intrinsic("i1", &format!("vector.reduce.and.v{lanes}i1"), &[format!("{bits} {is_sure}")]);
            is_sure = self.temporary(every);
        }
        let (before, name) = (self.label.clone(), &product[1..]);
        line!(self, "br i1 {is_sure}, label %{name}.done, label %{name}.close, !prof !1");
        self.start_block(format!("{name}.close"));
        self.spill(0, &[format!("{of} {number}")]);
        self.scratch_words = self.scratch_words.max(lanes.into());
        line!(self, "call void @augury.squares(ptr %scratch, i64 {lanes})");
        let exact = self.temporary(format!("load {of}, ptr %scratch, align 8"));
        line!(self, "br label %{name}.done");
        self.start_block(format!("{name}.done"));
        format!("phi {of} [{product}, %{before}], [{exact}, %{name}.close]")
    }

    fn pack(&mut self, items: &[String], to: &str, lanes: u8) -> String {
        let insert = |all, (lane, item)| self.temporary(format!("insertelement {to} {all}, {item}, i32 {lane}"));
        let all = (0..).zip(items).fold("poison".to_owned(), insert);
        shuffle(to, &all, (0..lanes).map(|lane| usize::from(lane) % items.len()))
    }

    /// A call of `llvm.<name>`, on words that have their types.
    pub fn intrinsic(&mut self, result: &str, name: &str, args: &[String]) -> String {
        fn type_in(arg: &str) -> &str {
            &arg[..if arg.starts_with('<') {
                arg.find('>').map_or(0, |end| end + 1)
            } else {
                arg.find(' ').unwrap_or(0)
            }]
        }
        let params: Vec<_> = args.iter().map(|arg| type_in(arg)).collect();
        self.declarations.insert(format!("declare {result} @llvm.{name}({})", params.join(", ")));
        format!("call {result} @llvm.{name}({})", args.join(", "))
    }

    /// From how an element is held to how it is stored.
    pub fn narrow(&mut self, element: Element, lanes: u8, word: &str) -> String {
        let cast = match element {
            Element::Bool => "zext",
            _ if element.size() == 8 => return word.into(),
            Element::Float32 => "fptrunc",
            _ => "trunc",
        };
        let held = type_of(Kind::of(element).times(lanes));
        self.temporary(format!("{cast} {held} {word} to {}", in_lanes(stored(element).0, lanes)))
    }
}

/// The reverse of [`Printer::narrow`], as an expression.
pub fn widen(element: Element, lanes: u8, word: &str) -> String {
    let (from, to) = (in_lanes(stored(element).0, lanes), type_of(Kind::of(element).times(lanes)));
    let cast = match element {
        Element::Bool => return format!("icmp ne {from} {word}, zeroinitializer"),
        _ if element.size() == 8 => "bitcast",
        Element::Float32 => "fpext",
        _ if element.is_unsigned() => "zext",
        _ => "sext",
    };
    format!("{cast} {from} {word} to {to}")
}

/// The type of an element in memory, and how the name of an intrinsic spells that.
pub fn stored(element: Element) -> (&'static str, &'static str) {
    match (element, element.size()) {
        (Element::Float32, _) => ("float", "f32"),
        (Element::Float64, _) => ("double", "f64"),
        (_, 1) => ("i8", "i8"),
        (_, 2) => ("i16", "i16"),
        (_, 4) => ("i32", "i32"),
        _ => ("i64", "i64"),
    }
}

pub fn shuffle(of: &str, word: &str, lanes: impl Iterator<Item = usize>) -> String {
    shuffle_two(of, word, "poison", lanes)
}

/// The lanes of `second` are numbered after those of `first`.
pub fn shuffle_two(of: &str, first: &str, second: &str, lanes: impl Iterator<Item = usize>) -> String {
    let lanes: Vec<_> = lanes.map(|lane| format!("i32 {lane}")).collect();
    format!("shufflevector {of} {first}, {of} {second}, <{} x i32> <{}>", lanes.len(), lanes.join(", "))
}

fn suffix(kind: Kind) -> String {
    let scalar = type_of(kind.scalar()).replace("double", "f64");
    if kind.lanes() == 1 { scalar } else { format!("v{}{scalar}", kind.lanes()) }
}

fn int_mnemonic(op: IntOp) -> &'static str {
    match op {
        IntOp::Add => "add",
        IntOp::Subtract => "sub",
        IntOp::Multiply | IntOp::MultiplyUnsigned => "mul",
        IntOp::Divide => "sdiv",
        IntOp::Remainder => "srem",
        IntOp::DivideUnsigned => "udiv",
        IntOp::And => "and",
        IntOp::Or => "or",
        IntOp::Xor => "xor",
        IntOp::ShiftLeft => "shl",
        IntOp::ShiftRight => "ashr",
        IntOp::ShiftRightUnsigned => "lshr",
    }
}

/// LLVM's instruction, or else its intrinsic.
fn float_mnemonic(op: FloatOp) -> Result<&'static str, &'static str> {
    match op {
        FloatOp::Add => Ok("fadd"),
        FloatOp::Subtract => Ok("fsub"),
        FloatOp::Multiply => Ok("fmul"),
        FloatOp::Divide => Ok("fdiv"),
        FloatOp::Negate => Ok("fneg"),
        FloatOp::Abs => Err("fabs"),
        FloatOp::Sqrt => Err("sqrt"),
        FloatOp::Floor => Err("floor"),
        FloatOp::Ceil => Err("ceil"),
        FloatOp::Truncate => Err("trunc"),
        FloatOp::RoundToEven => Err("roundeven"),
    }
}
