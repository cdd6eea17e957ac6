//! The methods and attributes of `int` and `float`.

use std::fmt::Write;

use num_bigint::{BigInt, Sign};

use super::operators::positive;
use super::pair;
use crate::containers::Tuple;
use crate::model::{Maybe, Models};
use crate::number::{INT, Int, float, int};
use crate::{Big, Bytes, Failure, Outcome, Str, StrBuilder, Tag, Tags, Value, host};

/// Declares a model for `int`, and for `bool`, which inherits it.
macro_rules! on_ints {
    ($models:ident, $signature:literal, $function:expr, $result:expr) => {
        for signature in [concat!("int.", $signature), concat!("bool.", $signature)] {
            $models.add(signature, $function).takes(0, Tags::INTEGER).returns($result);
        }
    };
}

pub(super) fn declare(models: &mut Models) {
    on_ints!(models, "bit_length(self)", |number: Int| number.bit_length() as i64, Tag::Int);
    on_ints!(models, "bit_count(self)", bit_count, Tag::Int);
    on_ints!(models, "real", positive, INT);
    on_ints!(models, "imag", |_: Int| 0, Tag::Int);
    on_ints!(models, "numerator", positive, INT);
    on_ints!(models, "denominator", |_: Int| 1, Tag::Int);
    on_ints!(models, "conjugate(self)", positive, INT);
    on_ints!(models, "as_integer_ratio(self)", |number: &Value| positive(number).map(|top| pair(top, 1)), Tag::Tuple);
    on_ints!(models, "is_integer(self)", is_integer, Tag::Bool);
    on_ints!(models, "to_bytes(self, length=1, byteorder='big', *, signed=False)", to_bytes, Tag::Bytes);
    models.add("int.from_bytes(bytes, byteorder='big', *, signed=False)", from_bytes).returns(INT);

    for signature in ["float.real", "float.conjugate(self)"] {
        models.add(signature, positive).takes(0, Tag::Float).returns(Tag::Float);
    }
    models.add("float.imag", |_: f64| 0.0);
    models.add("float.is_integer(self)", |number: f64| number.fract() == 0.0);
    models
        .add("numpy.float64.is_integer(self)", |number: &Value| f64::from_bits(number.bits()).fract() == 0.0)
        .takes(0, Tag::Float64);
    models.add("float.as_integer_ratio(self)", ratio);
    models.add("float.hex(self)", hexadecimal);
}

fn bit_count(number: Int) -> i64 {
    match number {
        Int::Small(number) => number.unsigned_abs().count_ones().into(),
        Int::Big(number) => number.magnitude().count_ones() as i64,
    }
}

fn is_integer(_: Int) -> Outcome<bool> {
    if host::get().minor_version >= 12 { Ok(true) } else { Err(Failure::AttributeError) }
}

fn is_big_endian(order: Maybe<&Str>) -> Outcome<bool> {
    match order.0.map(Str::bytes) {
        None | Some(b"big") => Ok(true),
        Some(b"little") => Ok(false),
        Some(_) => Err(Failure::Decline),
    }
}

fn to_bytes(number: Int, length: Maybe<i64>, order: Maybe<&Str>, signed: Maybe<bool>) -> Outcome<Bytes> {
    let (is_big_endian, is_signed) = (is_big_endian(order)?, signed.0 == Some(true));
    let length = u16::try_from(length.0.unwrap_or(1)).ok().filter(|&length| length > 0).ok_or(Failure::Decline)?;
    let length = usize::from(length);
    let write = |little_endian: &[u8]| {
        let extension = if number.is_negative() { 0xFF } else { 0 };
        let byte = |index: usize| little_endian.get(index).copied().unwrap_or(extension);
        let has_sign = if is_signed { (byte(length - 1) >= 0x80) == number.is_negative() } else { extension == 0 };
        if !has_sign || little_endian.iter().skip(length).any(|&byte| byte != extension) {
            return Err(Failure::OverflowError);
        }
        let mut out = StrBuilder::with_capacity(length);
        (0..length).for_each(|index| out.push_byte(byte(if is_big_endian { length - 1 - index } else { index })));
        Ok(out.finish_bytes())
    };
    match number {
        Int::Small(number) => write(&number.to_le_bytes()),
        Int::Big(number) => write(&number.to_signed_bytes_le()),
    }
}

fn from_bytes(bytes: &Bytes, order: Maybe<&Str>, signed: Maybe<bool>) -> Outcome<Value> {
    let (bytes, is_big_endian, is_signed) = (bytes.bytes(), is_big_endian(order)?, signed.0 == Some(true));
    if (1..16).contains(&bytes.len()) {
        let append = |number: i128, &byte: &u8| number << 8 | i128::from(byte);
        let number = if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused = 128 - 8 * bytes.len();
        return Ok(Big::from_i128(if is_signed { number << unused >> unused } else { number }));
    }
    int::limit(8 * bytes.len() as u64)?;
    Ok(Big::normalized(match (is_big_endian, is_signed) {
        (true, true) => BigInt::from_signed_bytes_be(bytes),
        (false, true) => BigInt::from_signed_bytes_le(bytes),
        (true, false) => BigInt::from_bytes_be(Sign::Plus, bytes),
        (false, false) => BigInt::from_bytes_le(Sign::Plus, bytes),
    }))
}

fn ratio(number: f64) -> Outcome<Tuple> {
    if !number.is_finite() || number.fract() == 0.0 {
        return Ok(pair(int::truncated(number)?, 1));
    }
    let (mantissa, exponent) = float::decompose(number);
    let zeros = mantissa.trailing_zeros();
    let denominator = int::shift_left(Int::Small(1), Int::Small(-i64::from(exponent) - i64::from(zeros)))?;
    Ok(pair((mantissa >> zeros) as i64 * number.signum() as i64, denominator))
}

fn hexadecimal(number: f64) -> Outcome<Str> {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let (mantissa, exponent) = float::decompose(number);
    let mut out = StrBuilder::new();
    let written = match number.abs() {
        0.0 => write!(out, "{sign}0x0.0p+0"),
        f64::INFINITY => write!(out, "{sign}inf"),
        _ if number.is_nan() => write!(out, "nan"),
        _ => write!(out, "{sign}0x{}.{:013x}p{:+}", mantissa >> 52, mantissa & ((1 << 52) - 1), exponent + 52),
    };
    written.map(|()| out.finish()).map_err(|_| Failure::Decline)
}
