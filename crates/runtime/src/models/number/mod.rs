//! `int`, `float` and the builtins on numbers.

mod methods;
pub(super) mod operators;

use crate::containers::Tuple;
use crate::model::Models;
use crate::number::{INT, Int, NUMBER, NUMPY, int, parse, real, rounding};
use crate::{Failure, Outcome, Tag, Tags, Value};

const TEXT: Tags = Tags::of(&[Tag::Str, Tag::Bytes]);
/// What no conversion to a number takes.
const NOT_NUMBERS: Tags = Tags::of(&[Tag::None, Tag::List, Tag::Tuple, Tag::Dict, Tag::Set]);

pub(super) fn declare(models: &mut Models) {
    operators::declare(models);
    methods::declare(models);

    let convertible = NUMBER | NUMPY | TEXT | NOT_NUMBERS;
    models.add("int()", || 0);
    models.add("int(x, /)", to_int).takes(0, crate::number::numpy::INTS).returns(Tag::Int);
    models.add("int(x, /)", to_int).takes(0, convertible).returns(INT);
    models.add("int(x, /, base)", parse::int).takes(0, TEXT).returns(INT);
    models.add("float()", || 0.0);
    models.add("float(x, /)", to_float).takes(0, convertible).returns(Tag::Float);

    models.add("bool()", || false);
    for signature in ["bool(x, /)", "operator.truth(a, /)"] {
        models.add(signature, is_true).takes(0, NUMBER | NUMPY);
    }

    let roundable = NUMBER | Tag::Float64 | Tag::Int64 | Tag::None | Tag::Str;
    models.add("round(number)", round_to_int).takes(0, roundable).returns(INT);
    for (number, result) in
        [(Tag::Float | Tag::None, Tag::Float.into()), (Tags::INTEGER, INT), (NUMBER, INT | Tag::Float)]
    {
        models.add("round(number, ndigits)", round).takes(0, number).takes(1, Tag::Int | Tag::Bool).returns(result);
    }
    models.add("round(number, ndigits)", round).takes(0, Tag::Float64).takes(1, Tag::Int).returns(Tag::Float64);
    models
        .add("round(number, ndigits)", round)
        .takes(0, roundable)
        .returns(INT | Tag::Float | Tag::Float64 | Tag::Int64);

    models.add("divmod(x, y, /)", divmod).takes(0, NUMBER | NUMPY).takes(1, NUMBER | NUMPY);
    models.add("pow(base, exp, mod)", int::modular_power).takes(2, Tag::Int | Tag::Bool).returns(Tag::Int);
    models.add("pow(base, exp, mod)", int::modular_power).returns(INT);
}

pub(super) fn pair(first: impl Into<Value>, second: impl Into<Value>) -> Tuple {
    [first.into(), second.into()].into_iter().collect()
}

#[inline]
fn to_int(value: &Value) -> Outcome<Value> {
    match value.tag() {
        Tag::Str | Tag::Bytes => parse::int(value, 10),
        Tag::Int | Tag::Big => Ok(value.clone()),
        Tag::Bool | Tag::Int64 | Tag::NumpyBool => Ok((value.bits() as i64).into()),
        Tag::Float | Tag::Float64 => int::truncated(real(value)?),
        _ => Err(Failure::TypeError),
    }
}

#[inline]
fn to_float(value: &Value) -> Outcome<Value> {
    match value.tag() {
        Tag::Str | Tag::Bytes => parse::float(value).map(Value::from),
        Tag::Float => Ok(value.clone()),
        tag if NOT_NUMBERS.has(tag) => Err(Failure::TypeError),
        _ => real(value).map(Value::from),
    }
}

fn is_true(number: &Value) -> Outcome<bool> {
    Ok(number.tag() == Tag::Big || real(number)? != 0.0)
}

fn round_to_int(number: &Value) -> Outcome<Value> {
    match number.tag() {
        Tag::Float | Tag::Float64 => int::truncated(real(number)?.round_ties_even()),
        Tag::None | Tag::Str => Err(Failure::TypeError),
        _ => to_int(number),
    }
}

#[inline]
fn round(number: &Value, places: &Value) -> Outcome<Value> {
    let Some(count) = places.as_int() else {
        return if places.tag() == Tag::None { round_to_int(number) } else { Err(Failure::Decline) };
    };
    match number.tag() {
        Tag::Float => rounding::round_float(real(number)?, count).map(Value::from),
        Tag::Float64 if places.tag() == Tag::Int => super::numpy::round(number, count),
        Tag::Int64 if places.tag() == Tag::Int && (0..100).contains(&count) => Ok(number.clone()),
        Tag::None | Tag::Str => Err(Failure::TypeError),
        tag if Tags::INTEGER.has(tag) && count >= 0 => to_int(number),
        _ => rounding::round_int(Int::of(number).ok_or(Failure::Decline)?, count.unsigned_abs()),
    }
}

fn divmod(a: &Value, b: &Value) -> Outcome<Tuple> {
    Ok(pair(operators::floor_divide(a, b)?, operators::modulo(a, b)?))
}
