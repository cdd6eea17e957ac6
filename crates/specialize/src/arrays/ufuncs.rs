//! The operations on one item, and the types that NumPy 2 gives them.

use augury_abi::Element::{self, Bool, Complex64, Complex128, Float32, Float64, Int64, UInt64};
use augury_ir::generic::{Binary, Comparison, Unary};
use augury_ir::typed::FloatOp;
use augury_runtime::number::numpy::UFUNCS;

use super::numbers::Class;

#[derive(Clone, Copy, PartialEq)]
pub enum Ufunc {
    Binary(Binary),
    Unary(Unary),
    Compare(Comparison),
    /// On the truth of the operands.
    Logical(Binary),
    LogicalNot,
    Absolute,
    Square,
    SquareRoot,
    Round(FloatOp),
    /// The operand that beats the other so.
    Extreme(Comparison),
    IsNan,
    IsInf,
    IsFinite,
    Where,
    Cast(Element),
    /// One whose bits only NumPy's own loop gives, by its index in [`UFUNCS`].
    Loop(u32),
}

/// An operator on scalars warns of an int that wraps around, and a ufunc does not.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Operator,
    Ufunc,
}

impl Ufunc {
    /// The ufunc that NumPy has under this name, and how many operands it takes.
    pub fn named(name: &str) -> Option<(Ufunc, usize)> {
        use Ufunc::*;
        let of_one = match name {
            "abs" | "absolute" => Absolute,
            "negative" => Unary(self::Unary::Negate),
            "invert" => Unary(self::Unary::Invert),
            "logical_not" => LogicalNot,
            "square" => Square,
            "sqrt" => SquareRoot,
            "floor" => Round(FloatOp::Floor),
            "ceil" => Round(FloatOp::Ceil),
            "trunc" => Round(FloatOp::Truncate),
            "rint" => Round(FloatOp::RoundToEven),
            "isnan" => IsNan,
            "isinf" => IsInf,
            "isfinite" => IsFinite,
            // Which exponents it has shortcuts for differs between versions.
            "power" => return None,
            "where" => return Some((Where, 3)),
            _ => return Ufunc::of_two(name).map(|ufunc| (ufunc, 2)).or_else(|| Ufunc::own_loop(name)),
        };
        Some((of_one, 1))
    }

    pub fn own_loop(name: &str) -> Option<(Ufunc, usize)> {
        let index = UFUNCS.iter().position(|ufunc| ufunc.name == name && ufunc.is_installed())?;
        Some((Ufunc::Loop(index as u32), UFUNCS[index].arity))
    }

    fn of_two(name: &str) -> Option<Ufunc> {
        Some(match name {
            "add" => Ufunc::Binary(Binary::Add),
            "subtract" => Ufunc::Binary(Binary::Subtract),
            "multiply" => Ufunc::Binary(Binary::Multiply),
            "divide" => Ufunc::Binary(Binary::Divide),
            "logical_and" => Ufunc::Logical(Binary::And),
            "logical_or" => Ufunc::Logical(Binary::Or),
            "logical_xor" => Ufunc::Logical(Binary::Xor),
            "minimum" => Ufunc::Extreme(Comparison::Less),
            "maximum" => Ufunc::Extreme(Comparison::Greater),
            _ => return None,
        })
    }

    /// The type in which it computes on these operands, and that of its result.
    pub fn types(self, operands: &[Class]) -> Option<(Element, Element)> {
        use Binary::*;
        let common = common(&operands[usize::from(self == Ufunc::Where)..]);
        let same = |is_taken: bool| is_taken.then_some((common, common));
        // An int of 8 bits would be computed as a `float16`.
        let real = Some(common.promoted(Float32)).filter(|_| common.size() > 1);
        match self {
            _ if operands.iter().any(|class| class.element.is_complex()) => None,
            // Which of the two classes comes of them depends on their order, and on which is a scalar.
            _ if common == Element::LongLong
                && operands.contains(&Int64.into())
                && !matches!(self, Ufunc::Compare(_)) =>
            {
                None
            }
            Ufunc::Binary(Add | Multiply) | Ufunc::Absolute | Ufunc::Where => same(true),
            Ufunc::Binary(Subtract) | Ufunc::Unary(Unary::Negate) | Ufunc::Square | Ufunc::Extreme(_) => {
                same(common != Bool)
            }
            Ufunc::Binary(Divide) => same(common.is_float()).or(Some((Float64, Float64))),
            Ufunc::Binary(FloorDivide | Remainder | ShiftLeft | ShiftRight) => same(common.is_int()),
            Ufunc::Binary(And | Or | Xor) | Ufunc::Unary(Unary::Invert) => same(!common.is_float()),
            Ufunc::Binary(Power | MatrixMultiply) | Ufunc::Unary(Unary::Plus) => None,
            // Ints are compared by their values, whatever their types.
            Ufunc::Compare(_) if common.is_int() && common != UInt64 => Some((Int64, Bool)),
            Ufunc::Compare(_) if common.is_float() && operands.iter().all(|class| class.element.is_int()) => {
                Some((Int64, Bool))
            }
            Ufunc::Compare(_) => Some((common, Bool)),
            Ufunc::Logical(_) | Ufunc::LogicalNot => {
                operands.iter().all(|class| !class.is_weak).then_some((Bool, Bool))
            }
            Ufunc::SquareRoot => real.map(|real| (real, real)),
            Ufunc::Loop(_) => real.filter(|&real| real == Float64).map(|real| (real, real)),
            Ufunc::Round(_) => same(common.is_float()),
            Ufunc::IsNan | Ufunc::IsInf | Ufunc::IsFinite => Some((common.promoted(Float32), Bool)),
            Ufunc::Cast(element) => (!element.is_complex()).then_some((element, element)),
        }
    }
}

/// NumPy's `result_type`.
pub fn common(operands: &[Class]) -> Element {
    let among = |is_weak| {
        operands.iter().filter(|class| class.is_weak == is_weak).map(|class| class.element).reduce(Element::promoted)
    };
    match (among(false), among(true)) {
        (Some(strong), None | Some(Bool)) => strong,
        (Some(strong), Some(Int64)) if strong != Bool => strong,
        (Some(strong), Some(Float64)) if strong >= Float32 => strong,
        (Some(Float32 | Complex64), Some(Complex128)) => Complex64,
        (strong, weak) => strong.unwrap_or(Bool).promoted(weak.unwrap_or(Bool)),
    }
}
