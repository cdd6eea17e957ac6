//! The operators on numbers, Python's and NumPy's.
//!
//! An operator is one function over all of them. It is declared several times, from the narrowest operands to the
//! widest, so that the compiler learns the most precise result that it can.

use std::cmp::Ordering;

use crate::model::Models;
use crate::number::numpy::{self, Operator};
use crate::number::{INT, Int, NUMBER, NUMPY, float, int, real};
use crate::{Failure, Outcome, Tag, Tags, Value};

/// The operands that fail with any number, and that dirty data is full of.
const MISFITS: Tags = Tags::of(&[Tag::None, Tag::Str]);

pub(super) fn declare(models: &mut Models) {
    let numbers = INT | Tag::Float;
    declare_arithmetic(models, "operator.add(a, b, /)", INT, add);
    declare_arithmetic(models, "operator.sub(a, b, /)", INT, subtract);
    declare_arithmetic(models, "operator.mul(a, b, /)", INT, multiply);
    declare_arithmetic(models, "operator.truediv(a, b, /)", Tag::Float.into(), divide);
    declare_arithmetic(models, "operator.floordiv(a, b, /)", INT, floor_divide);
    let small = Tag::Int | Tag::Bool;
    models.add("operator.mod(a, b, /)", modulo).takes(0, Tags::INTEGER).takes(1, small).returns(Tag::Int);
    declare_arithmetic(models, "operator.mod(a, b, /)", INT, modulo);
    declare_arithmetic(models, "operator.pow(a, b, /)", numbers, power);
    declare_arithmetic(models, "pow(base, exp)", numbers, power);

    declare_shift(models, "operator.lshift(a, b, /)", INT, |a, b| bits(a, b, Operator::ShiftLeft, int::shift_left));
    declare_shift(models, "operator.rshift(a, b, /)", Tag::Int.into(), |a, b| {
        bits(a, b, Operator::ShiftRight, int::shift_right)
    });
    declare_logic(models, "operator.and_(a, b, /)", |a, b| logic(a, b, Operator::And, int::and));
    declare_logic(models, "operator.or_(a, b, /)", |a, b| logic(a, b, Operator::Or, int::or));
    declare_logic(models, "operator.xor(a, b, /)", |a, b| logic(a, b, Operator::Xor, int::xor));

    declare_comparison(models, "operator.eq(a, b, /)", |a, b| compare(a, b, |order| order == Some(Ordering::Equal)));
    declare_comparison(models, "operator.ne(a, b, /)", |a, b| compare(a, b, |order| order != Some(Ordering::Equal)));
    declare_comparison(models, "operator.lt(a, b, /)", |a, b| {
        compare(a, b, |order| order.is_some_and(Ordering::is_lt))
    });
    declare_comparison(models, "operator.le(a, b, /)", |a, b| {
        compare(a, b, |order| order.is_some_and(Ordering::is_le))
    });
    declare_comparison(models, "operator.gt(a, b, /)", |a, b| {
        compare(a, b, |order| order.is_some_and(Ordering::is_gt))
    });
    declare_comparison(models, "operator.ge(a, b, /)", |a, b| {
        compare(a, b, |order| order.is_some_and(Ordering::is_ge))
    });

    declare_unary(models, "operator.neg(a, /)", negate);
    declare_unary(models, "operator.pos(a, /)", positive);
    declare_unary(models, "abs(x, /)", absolute);
    // Inverting a bool gives a warning from Python 3.12 on.
    models.add("operator.invert(a, /)", invert).takes(0, Tag::Int).returns(Tag::Int);
    models.add("operator.invert(a, /)", invert).takes(0, INT).returns(INT);
    for tag in [Tag::Int64, Tag::NumpyBool] {
        models.add("operator.invert(a, /)", invert).takes(0, tag).returns(tag);
    }
}

trait Binary: Fn(&'static Value, &'static Value) -> Outcome<Value> + Copy {}
impl<F: Fn(&'static Value, &'static Value) -> Outcome<Value> + Copy> Binary for F {}

/// Declares `function` for each pair of operands, in either order, with the result that they give.
fn overload(models: &mut Models, signature: &'static str, function: impl Binary, cases: &[(Tags, Tags, Tags)]) {
    for &(a, b, result) in cases {
        models.add(signature, function).takes(0, a).takes(1, b).returns(result);
        if a != b {
            models.add(signature, function).takes(0, b).takes(1, a).returns(result);
        }
    }
}

fn declare_arithmetic(models: &mut Models, signature: &'static str, from_ints: Tags, function: impl Binary) {
    let [float, float64, int64] = [Tag::Float, Tag::Float64, Tag::Int64].map(Tags::from);
    let (optional, all) = (NUMBER | Tag::None, NUMBER | NUMPY | Tag::None);
    let cases = [
        (Tags::INTEGER, Tags::INTEGER, from_ints),
        (float, optional, float),
        (optional, optional, from_ints | float),
        (float64, all, float64),
        (float, NUMPY, float64),
        (int64, numpy::INTS, if from_ints == float { float64 } else { int64 }),
        (all, all, from_ints | float | float64 | int64),
    ];
    overload(models, signature, function, &cases);
    // A string repeats under `*`, and formats under `%`.
    if !matches!(signature, "operator.mul(a, b, /)" | "operator.mod(a, b, /)") {
        overload(models, signature, function, &[(Tag::Str.into(), optional, float)]);
    }
}

fn declare_shift(models: &mut Models, signature: &'static str, from_small: Tags, function: impl Binary) {
    let (small, int64) = (Tag::Int | Tag::Bool, Tag::Int64.into());
    let cases = [(small, small, from_small), (Tags::INTEGER, Tags::INTEGER, INT), (int64, numpy::INTS, int64)];
    overload(models, signature, function, &cases);
}

fn declare_logic(models: &mut Models, signature: &'static str, function: impl Binary) {
    let [bool, int, int64, numpy_bool] = [Tag::Bool, Tag::Int, Tag::Int64, Tag::NumpyBool].map(Tags::from);
    let all = Tags::INTEGER | numpy::INTS;
    let cases = [
        (bool, bool, bool),
        (int, int | bool, int),
        (INT, Tags::INTEGER, INT),
        (Tags::INTEGER, Tags::INTEGER, Tags::INTEGER),
        (numpy_bool, numpy::BOOLS, numpy_bool),
        (int64, numpy::INTS, int64),
        (all, all, all),
    ];
    overload(models, signature, function, &cases);
}

fn declare_comparison(models: &mut Models, signature: &'static str, function: impl Binary) {
    let all = NUMBER | NUMPY;
    let cases = [(NUMBER, NUMBER, Tag::Bool.into()), (NUMPY, all, Tag::NumpyBool.into()), (all, all, numpy::BOOLS)];
    overload(models, signature, function, &cases);
}

fn declare_unary(
    models: &mut Models,
    signature: &'static str,
    function: impl Fn(&'static Value) -> Outcome<Value> + Copy,
) {
    models.add(signature, function).takes(0, Tags::INTEGER).returns(INT);
    for tag in [Tag::Float, Tag::Float64, Tag::Int64] {
        models.add(signature, function).takes(0, tag).returns(tag);
    }
    models.add(signature, function).takes(0, NUMBER | Tag::None).returns(INT | Tag::Float);
    models.add(signature, function).takes(0, NUMBER | NUMPY | MISFITS).returns(NUMBER | NUMPY);
}

#[inline]
fn arithmetic(
    a: &Value,
    b: &Value,
    operator: Operator,
    on_ints: impl FnOnce(Int, Int) -> Outcome<Value>,
    on_floats: impl FnOnce(f64, f64) -> Outcome<f64>,
) -> Outcome<Value> {
    if let (Some(a), Some(b)) = (Int::of(a), Int::of(b)) {
        return on_ints(a, b);
    }
    match a.tag() | b.tag() {
        tags if tags.is_within(NUMBER) => on_floats(real(a)?, real(b)?).map(Value::from),
        tags if tags.overlaps(NUMPY) => numpy::operate(operator, a, b),
        tags if tags.overlaps(MISFITS) => Err(Failure::TypeError),
        _ => Err(Failure::Decline),
    }
}

pub(crate) fn add(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::Add, int::add, |a, b| Ok(a + b))
}

pub(crate) fn subtract(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::Subtract, int::subtract, |a, b| Ok(a - b))
}

pub(crate) fn multiply(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::Multiply, int::multiply, |a, b| Ok(a * b))
}

fn divide(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::Divide, |a, b| int::divide(a, b).map(Value::from), float::divide)
}

pub(super) fn floor_divide(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::FloorDivide, int::floor_divide, float::floor_divide)
}

pub(super) fn modulo(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::Modulo, int::modulo, float::modulo)
}

fn power(a: &Value, b: &Value) -> Outcome<Value> {
    arithmetic(a, b, Operator::Power, int::power, float::power)
}

#[inline]
fn bits(a: &Value, b: &Value, operator: Operator, on_ints: impl FnOnce(Int, Int) -> Outcome<Value>) -> Outcome<Value> {
    arithmetic(a, b, operator, on_ints, |_, _| Err(Failure::TypeError))
}

#[inline]
fn logic(a: &Value, b: &Value, operator: Operator, on_ints: impl FnOnce(Int, Int) -> Outcome<Value>) -> Outcome<Value> {
    let result = bits(a, b, operator, on_ints)?;
    Ok(if (a.tag(), b.tag()) == (Tag::Bool, Tag::Bool) { (result.bits() != 0).into() } else { result })
}

#[inline]
fn compare(a: &Value, b: &Value, holds: impl FnOnce(Option<Ordering>) -> bool) -> Outcome<Value> {
    if (a.tag() | b.tag()).overlaps(NUMPY) {
        return numpy::compare(a, b).map(|order| numpy::boolean(holds(order)));
    }
    Ok(holds(crate::compare::order(a, b)?).into())
}

#[inline]
fn unary(
    number: &Value,
    on_int: impl FnOnce(Int) -> Outcome<Value>,
    on_float: impl FnOnce(f64) -> f64,
) -> Outcome<Value> {
    match number.tag() {
        tag @ (Tag::Float | Tag::Float64) => Ok(Value::real(tag, on_float(real(number)?))),
        Tag::Int64 => on_int(Int::Small(number.bits() as i64))?.as_int().map(numpy::int64).ok_or(Failure::Decline),
        Tag::None | Tag::Str => Err(Failure::TypeError),
        _ => on_int(Int::of(number).ok_or(Failure::Decline)?),
    }
}

fn negate(number: &Value) -> Outcome<Value> {
    unary(number, int::negate, |number| -number)
}

pub(super) fn positive(number: &Value) -> Outcome<Value> {
    match number.tag() {
        Tag::Int | Tag::Big | Tag::Float => Ok(number.clone()),
        _ => unary(number, |number| int::add(number, Int::Small(0)), |number| number),
    }
}

pub(crate) fn absolute(number: &Value) -> Outcome<Value> {
    let on_int = |number: Int| if number.is_negative() { int::negate(number) } else { int::add(number, Int::Small(0)) };
    unary(number, on_int, f64::abs)
}

fn invert(number: &Value) -> Outcome<Value> {
    match number.tag() {
        Tag::NumpyBool => Ok(numpy::boolean(number.bits() == 0)),
        // It is deprecated, and warns.
        Tag::Bool if crate::host::get().minor_version >= 12 => Err(Failure::Decline),
        Tag::Int64 => Ok(numpy::int64(!number.bits() as i64)),
        _ => int::subtract(Int::Small(-1), Int::of(number).ok_or(Failure::Decline)?),
    }
}
