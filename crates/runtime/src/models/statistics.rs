//! `statistics.mean`, which adds exactly and rounds once.

use num_bigint::BigInt;

use crate::model::Models;
use crate::number::{Int, float, int};
use crate::{Big, Failure, Outcome, Sequence, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("statistics.mean(data)", mean).returns(Tag::Int | Tag::Float);
}

/// A small int or a finite float, as an int times two to the power of an exponent.
fn exactly(number: &Value) -> Outcome<(i64, i32)> {
    match (number.tag(), number.as_float()) {
        (Tag::Int, _) => Ok((number.bits() as i64, 0)),
        (_, Some(0.0)) => Ok((0, 0)),
        (_, Some(number)) if number.is_finite() => {
            let (mantissa, exponent) = float::decompose(number);
            Ok((if number < 0.0 { -(mantissa as i64) } else { mantissa as i64 }, exponent))
        }
        _ => Err(Failure::Decline),
    }
}

/// The mean of ints is an int if it can be.
fn mean(data: &Sequence) -> Outcome<Value> {
    let items = data.items();
    let terms = items.iter().map(exactly).collect::<Outcome<Vec<_>>>()?;
    let lowest = terms.iter().map(|&(_, exponent)| exponent).min().ok_or(Failure::Decline)?.min(0);
    let total = terms.iter().map(|&(mantissa, exponent)| BigInt::from(mantissa) << (exponent - lowest)).sum();
    let (total, count) = (Big::normalized(total), Big::normalized(BigInt::from(terms.len()) << -lowest));
    let (total, count) = Int::of(&total).zip(Int::of(&count)).ok_or(Failure::Decline)?;
    if items.iter().all(|item| item.tag() == Tag::Int) && int::modulo(total, count)?.as_int() == Some(0) {
        return int::floor_divide(total, count);
    }
    int::divide(total, count).map(Value::from)
}
