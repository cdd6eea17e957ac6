//! NumPy's functions on scalars, and the tests for missing values of pandas.

use std::f64::consts::PI;

use super::number::operators;
use crate::model::{Maybe, Model, Models};
use crate::number::numpy::{self, FLOATS, Operator, Ufunc, boolean, float64, int64};
use crate::number::{NUMBER, NUMPY, Real, pairwise, real};
use crate::{Failure, Outcome, Tag, Tags, Value};

const INTS: Tags = Tags::of(&[Tag::Int, Tag::Int64]);
/// What a ufunc computes on in 64 bits. It would take a bool as a `float16`, and a big int as an object.
const OPERANDS: Tags = INTS.union(FLOATS);
/// What pandas takes as one value.
const SCALARS: Tags = NUMBER.union(NUMPY).union(Tags::of(&[
    Tag::None,
    Tag::Str,
    Tag::Bytes,
    Tag::Date,
    Tag::DateTime,
    Tag::Time,
    Tag::TimeDelta,
]));

pub(super) fn declare(models: &mut Models) {
    macro_rules! loops {
        ($($name:ident $ufunc:ident,)*) => {$(
            let signature = concat!("numpy.", stringify!($name), "(x, /)");
            declare_real(models, signature, |x| run(&numpy::$ufunc, [x.get()?]));
        )*};
    }
    loops! {
        arccos ARCCOS, arcsin ARCSIN, arctan ARCTAN, cos COS, cosh COSH, expm1 EXPM1, log LOG, log10 LOG10, log1p LOG1P,
        log2 LOG2, sin SIN, sinh SINH, tan TAN, tanh TANH,
    }
    declare_real(models, "numpy.exp(x, /)", |x| nonzero(run(&numpy::EXP, [x.get()?])?));
    declare_real(models, "numpy.sqrt(x, /)", |x| silent([x.get()?], x.get()?.sqrt()));
    declare_real(models, "numpy.fabs(x, /)", |x| Ok(float64(x.get()?.abs())));
    for signature in ["numpy.radians(x, /)", "numpy.deg2rad(x, /)"] {
        declare_real(models, signature, |x| silent([x.get()?], x.get()? * (PI / 180.0)));
    }
    for signature in ["numpy.degrees(x, /)", "numpy.rad2deg(x, /)"] {
        declare_real(models, signature, |x| silent([x.get()?], x.get()? * (180.0 / PI)));
    }
    let arctan2 = |y: Real, x: Real| run(&numpy::ARCTAN2, [y.get()?, x.get()?]);
    models.add("numpy.arctan2(y, x, /)", arctan2).takes(0, OPERANDS).takes(1, OPERANDS).returns(Tag::Float64);
    let hypot = |x: Real, y: Real| run(&numpy::HYPOT, [x.get()?, y.get()?]);
    models.add("numpy.hypot(x, y, /)", hypot).takes(0, OPERANDS).takes(1, OPERANDS).returns(Tag::Float64);

    // What these give for an int has changed between versions of NumPy 2.
    declare_real(models, "numpy.floor(x, /)", |x| whole(x, f64::floor)).takes(0, FLOATS);
    declare_real(models, "numpy.ceil(x, /)", |x| whole(x, f64::ceil)).takes(0, FLOATS);
    declare_real(models, "numpy.trunc(x, /)", |x| whole(x, f64::trunc)).takes(0, FLOATS);
    declare_real(models, "numpy.rint(x, /)", |x| whole(x, f64::round_ties_even));
    let round = |x: Real, decimals: Maybe<i64>| round(x.0, decimals.0.unwrap_or(0));
    models.add("numpy.round(a, decimals=0)", round).takes(0, FLOATS).takes(1, Tag::Int).returns(Tag::Float64);

    for signature in ["numpy.abs(x, /)", "numpy.absolute(x, /)"] {
        declare_unary(models, signature, |x| operators::absolute(&as_numpy(x)?));
    }
    declare_unary(models, "numpy.sign(x, /)", sign);
    declare_unary(models, "numpy.square(x, /)", |x| numpy::operate(Operator::Multiply, x, x));
    declare_binary(models, "numpy.power(x, y, /)", power);
    declare_binary(models, "numpy.minimum(x, y, /)", |a, b| extreme(a, b, i64::min, f64::min));
    declare_binary(models, "numpy.maximum(x, y, /)", |a, b| extreme(a, b, i64::max, f64::max));

    declare_test(models, "numpy.isnan(x, /)", |x| x.get().map(|x| boolean(x.is_nan())));
    declare_test(models, "numpy.isinf(x, /)", |x| x.get().map(|x| boolean(x.is_infinite())));
    declare_test(models, "numpy.isfinite(x, /)", |x| x.get().map(|x| boolean(x.is_finite())));
    models.add("numpy.float64(x, /)", to_float64).takes(0, NUMBER | NUMPY).returns(Tag::Float64);
    models.add("numpy.int64(x, /)", |x: &Value| int64(x.bits() as i64)).takes(0, numpy::INTS).returns(Tag::Int64);
    models.add("numpy.float64.item(self)", |x: Real| x.get()).takes(0, Tag::Float64);
    models.add("numpy.int64.item(self)", |x: &Value| x.bits() as i64).takes(0, Tag::Int64);
    models.add("numpy.bool.item(self)", |x: &Value| x.bits() != 0).takes(0, Tag::NumpyBool);

    let scalars = FLOATS | numpy::INTS;
    let run = |count: i64, start: i64| pairwise::run_at(count as usize, start as usize);
    models
        .add("numpy.run_length(count, start, /)", move |count: i64, start: i64| run(count, start).0 as i64)
        .internal();
    models
        .add("numpy.halves_ended(count, start, /)", move |count: i64, start: i64| run(count, start).1 as i64)
        .internal();
    models.add("number.retag(number, tag, /)", retag).takes(0, scalars).returns(scalars).internal();

    for signature in ["pandas.isna(obj)", "pandas.isnull(obj)"] {
        models.add(signature, is_missing).takes(0, SCALARS);
    }
    for signature in ["pandas.notna(obj)", "pandas.notnull(obj)"] {
        models.add(signature, |value: &Value| !is_missing(value)).takes(0, SCALARS);
    }
}

fn declare_real<'a>(
    models: &'a mut Models,
    signature: &'static str,
    function: impl Fn(Real<'static>) -> Outcome<Value> + Copy,
) -> &'a mut Model {
    models.add(signature, function).takes(0, OPERANDS).returns(Tag::Float64)
}

fn declare_test(models: &mut Models, signature: &'static str, test: impl Fn(Real<'static>) -> Outcome<Value> + Copy) {
    models.add(signature, test).takes(0, OPERANDS | numpy::BOOLS).returns(Tag::NumpyBool);
}

/// Declares a function that gives an int for an int.
fn declare_unary(
    models: &mut Models,
    signature: &'static str,
    function: impl Fn(&'static Value) -> Outcome<Value> + Copy,
) {
    models.add(signature, function).takes(0, FLOATS).returns(Tag::Float64);
    models.add(signature, function).takes(0, INTS).returns(Tag::Int64);
    models.add(signature, function).takes(0, OPERANDS).returns(Tag::Float64 | Tag::Int64);
}

/// Declares a function that gives an int for two ints.
fn declare_binary(
    models: &mut Models,
    signature: &'static str,
    function: impl Fn(&'static Value, &'static Value) -> Outcome<Value> + Copy,
) {
    models.add(signature, function).takes(0, FLOATS).takes(1, OPERANDS).returns(Tag::Float64);
    models.add(signature, function).takes(0, OPERANDS).takes(1, FLOATS).returns(Tag::Float64);
    models.add(signature, function).takes(0, INTS).takes(1, INTS).returns(Tag::Int64);
    models.add(signature, function).takes(0, OPERANDS).takes(1, OPERANDS).returns(Tag::Float64 | Tag::Int64);
}

#[inline]
fn run<const ARITY: usize>(ufunc: &Ufunc, inputs: [f64; ARITY]) -> Outcome<Value> {
    silent(inputs, ufunc.call(inputs)?)
}

/// The result, if NumPy cannot have met a floating-point event on the way. With numbers that are very large or very
/// small, an intermediate power may overflow or underflow though the result does not.
#[inline]
fn silent<const ARITY: usize>(inputs: [f64; ARITY], result: f64) -> Outcome<Value> {
    let is_moderate = |x: f64| x == 0.0 || (1e-30..1e100).contains(&x.abs());
    let is_silent = if result.is_nan() {
        ARITY == 1 && numpy::is_quiet_nan(inputs[0])
    } else {
        inputs.into_iter().all(is_moderate) && (result == 0.0 || (1e-250..1e300).contains(&result.abs()))
    };
    if is_silent { Ok(float64(result)) } else { Err(Failure::Decline) }
}

/// For the functions whose zero is an underflow.
fn nonzero(result: Value) -> Outcome<Value> {
    if real(&result)? == 0.0 { Err(Failure::Decline) } else { Ok(result) }
}

fn whole(x: Real, round: impl FnOnce(f64) -> f64) -> Outcome<Value> {
    match x.get()? {
        x if x.is_nan() && !numpy::is_quiet_nan(x) => Err(Failure::Decline),
        x => Ok(float64(round(x))),
    }
}

/// NumPy's rounding, which scales in floating point and so differs from Python's.
pub(super) fn round(number: &Value, decimals: i64) -> Outcome<Value> {
    let x = real(number)?;
    let scale = crate::numeral::POWERS_OF_TEN.get(decimals.unsigned_abs() as usize).ok_or(Failure::Decline)?;
    let rounded =
        if decimals < 0 { (x / scale).round_ties_even() * scale } else { (x * scale).round_ties_even() / scale };
    silent([x], rounded)
}

/// One of Python's numbers as the type that it really has. A float that is really an int is whole.
fn retag(number: &Value, tag: i64) -> Outcome<Value> {
    Ok(match (number.as_float(), Tag::ALL[tag as usize]) {
        (_, tag) if tag == number.tag() => number.clone(),
        (Some(whole), Tag::Int) => (whole as i64).into(),
        (Some(number), _) => float64(number),
        (None, tag) => Value::immediate(tag, 0, number.bits()),
    })
}

fn as_numpy(number: &Value) -> Outcome<Value> {
    Ok(if INTS.has(number.tag()) { int64(number.bits() as i64) } else { float64(real(number)?) })
}

fn to_float64(number: &Value) -> Outcome<Value> {
    match real(number)? {
        // Whether a NaN keeps its identity is not documented.
        x if x.is_nan() && number.tag() == Tag::Float64 => Err(Failure::Decline),
        x => Ok(float64(x)),
    }
}

fn sign(number: &Value) -> Outcome<Value> {
    match real(number)? {
        _ if INTS.has(number.tag()) => Ok(int64((number.bits() as i64).signum())),
        0.0 => Ok(float64(0.0)),
        x if x.is_nan() => silent([x], x),
        x => Ok(float64(x.signum())),
    }
}

fn power(base: &Value, exponent: &Value) -> Outcome<Value> {
    if (base.tag() | exponent.tag()).is_within(INTS) {
        return numpy::operate(Operator::Power, base, exponent);
    }
    let result = run(&numpy::POWER, [real(base)?, real(exponent)?])?;
    if real(base)? == 0.0 { Ok(result) } else { nonzero(result) }
}

#[inline]
fn extreme(a: &Value, b: &Value, of_ints: fn(i64, i64) -> i64, of_floats: fn(f64, f64) -> f64) -> Outcome<Value> {
    if (a.tag() | b.tag()).is_within(INTS) {
        return Ok(int64(of_ints(a.bits() as i64, b.bits() as i64)));
    }
    match (real(a)?, real(b)?) {
        // Which of two zeros or two NaNs wins depends on the processor.
        (a, b) if a == b && a.to_bits() != b.to_bits() || a.is_nan() && b.is_nan() => Err(Failure::Decline),
        (nan, _) | (_, nan) if nan.is_nan() => silent([nan], nan),
        (a, b) => Ok(float64(of_floats(a, b))),
    }
}

fn is_missing(value: &Value) -> bool {
    value.tag() == Tag::None || FLOATS.has(value.tag()) && f64::from_bits(value.bits()).is_nan()
}
