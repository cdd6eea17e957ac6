//! Operations on known numbers. LLVM would fold them too, but too late for a branch that steers a walk over the data.

use augury_abi::Element;
use augury_ir::typed::{FloatOp, IntOp, Kind, Op};
use augury_ir::unit::Literal::{self, Bool, Float, Int};

pub fn fold(op: &Op, args: &[Literal], kind: Kind) -> Option<Literal> {
    let float = f64::from_bits;
    let literal = |number: f64| (!number.is_nan()).then_some(Float(number.to_bits()));
    match (op, args, kind) {
        (&Op::Int(op), &[Int(a), Int(b)], _) => of_ints(op, a, b).map(Int),
        (&Op::Int(op @ (IntOp::And | IntOp::Or | IntOp::Xor)), &[Bool(a), Bool(b)], _) => {
            of_ints(op, a.into(), b.into()).map(|bit| Bool(bit != 0))
        }
        (Op::Overflows(IntOp::Add), &[Int(a), Int(b)], _) => Some(Bool(a.checked_add(b).is_none())),
        (Op::Overflows(IntOp::Subtract), &[Int(a), Int(b)], _) => Some(Bool(a.checked_sub(b).is_none())),
        (Op::Overflows(IntOp::Multiply), &[Int(a), Int(b)], _) => Some(Bool(a.checked_mul(b).is_none())),
        (Op::Below, &[Int(a), Int(b)], _) => Some(Bool((a as u64) < b as u64)),
        (Op::FromStart, &[Int(index), Int(length)], _) => {
            Some(Int(index.wrapping_add(if index < 0 { length } else { 0 })))
        }
        (&Op::Compare(comparison), &[Float(a), Float(b)], _) => Some(Bool(comparison.holds(float(a), float(b)))),
        (&Op::Compare(comparison), &[Bool(a), Bool(b)], _) => Some(Bool(comparison.holds(a, b))),
        (Op::Float(FloatOp::Add), &[Float(a), Float(b)], _) => literal(float(a) + float(b)),
        (Op::Float(FloatOp::Subtract), &[Float(a), Float(b)], _) => literal(float(a) - float(b)),
        (Op::Float(FloatOp::Multiply), &[Float(a), Float(b)], _) => literal(float(a) * float(b)),
        (Op::Float(FloatOp::Divide), &[Float(a), Float(b)], _) => literal(float(a) / float(b)),
        (Op::Float(FloatOp::Negate), &[Float(a)], _) => literal(-float(a)),
        (Op::Float(FloatOp::Abs), &[Float(a)], _) => literal(float(a).abs()),
        (Op::IsFinite, &[Float(a)], _) => Some(Bool(float(a).is_finite())),
        (Op::Reinterpret, &[Int(bits)], _) => literal(float(bits as u64)),
        (Op::Reinterpret, &[Float(bits)], _) => Some(Int(bits as i64)),
        (Op::Convert, &[Int(a)], Kind::Float) => literal(a as f64),
        (Op::Convert, &[Float(a)], Kind::Int) if float(a).abs() < 2_f64.powi(63) => Some(Int(float(a) as i64)),
        (Op::Narrow(Element::Float32), &[Float(a)], _) => literal(f64::from(float(a) as f32)),
        (Op::Narrow(element), &[Int(a)], _) if (element.bounds().0..=element.bounds().1).contains(&a) => Some(Int(a)),
        _ => None,
    }
}

fn of_ints(op: IntOp, a: i64, b: i64) -> Option<i64> {
    match op {
        IntOp::And => Some(a & b),
        IntOp::Or => Some(a | b),
        IntOp::Xor => Some(a ^ b),
        IntOp::Divide => a.checked_div(b),
        IntOp::Remainder => a.checked_rem(b),
        IntOp::DivideUnsigned => (a as u64).checked_div(b as u64).map(|quotient| quotient as i64),
        IntOp::ShiftLeft => a.checked_shl(b.try_into().ok()?),
        IntOp::ShiftRight => a.checked_shr(b.try_into().ok()?),
        _ => None,
    }
}
