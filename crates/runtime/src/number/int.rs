//! Arithmetic on ints of any size. It is done in 128 bits where that is enough, as it is for most hash functions.

use std::borrow::Cow;

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};

use super::{float, libm};
use crate::model::Param;
use crate::{Big, Failure, Outcome, Tags, Value};

/// The largest operand of anything slower than linear. CPython can be interrupted in such work, and a model cannot.
const BIT_LIMIT: u64 = 1 << 21;

/// A bool or an int.
#[derive(Clone, Copy)]
pub enum Int<'a> {
    Small(i64),
    Big(&'a BigInt),
}

impl<'a> Param<'a> for Int<'a> {
    const TAGS: Tags = Tags::INTEGER;
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        Int::of(args.first()?)
    }
}

impl<'a> Int<'a> {
    #[inline]
    pub fn of(value: &'a Value) -> Option<Int<'a>> {
        value.as_int().map(Int::Small).or_else(|| Big::of(value).map(|big| Int::Big(big.number())))
    }

    #[inline]
    pub fn wide(self) -> Option<i128> {
        match self {
            Int::Small(number) => Some(number.into()),
            Int::Big(number) => number.to_i128(),
        }
    }

    pub fn big(self) -> Cow<'a, BigInt> {
        match self {
            Int::Small(number) => Cow::Owned(number.into()),
            Int::Big(number) => Cow::Borrowed(number),
        }
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        matches!(self, Int::Small(0))
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        match self {
            Int::Small(number) => number < 0,
            Int::Big(number) => number.is_negative(),
        }
    }

    #[inline]
    pub fn bit_length(self) -> u64 {
        match self {
            Int::Small(number) => (u64::BITS - number.unsigned_abs().leading_zeros()).into(),
            Int::Big(number) => number.bits(),
        }
    }

    #[inline]
    pub fn to_float(self) -> Outcome<f64> {
        match self {
            Int::Small(number) => Ok(number as f64),
            Int::Big(number) => scaled_float(number, 0),
        }
    }
}

/// The int that `int(number)` gives.
#[inline]
pub fn truncated(number: f64) -> Outcome<Value> {
    if number.abs() < i64::MAX as f64 {
        return Ok((number as i64).into());
    }
    let failure = if number.is_nan() { Failure::ValueError } else { Failure::OverflowError };
    BigInt::from_f64(number).map(Big::normalized).ok_or(failure)
}

/// The float nearest to `number` times two to the power of `exponent`, if that is not subnormal.
pub fn scaled_float(number: &BigInt, exponent: i64) -> Outcome<f64> {
    let excess = number.bits().saturating_sub(64);
    // The lowest bit stands for all that are cut off, so that they still break a tie.
    let is_inexact = number.trailing_zeros().is_some_and(|zeros| zeros < excess);
    let leading = (number.magnitude() >> excess).to_u64().expect("64 bits are left") | u64::from(is_inexact);
    let size = libm::scale(leading as f64, exponent + excess as i64);
    if size.is_infinite() {
        return Err(Failure::OverflowError);
    }
    Ok(if number.is_negative() { -size } else { size })
}

/// Declines work on numbers of more than `BIT_LIMIT` bits.
#[inline]
pub fn limit(bits: u64) -> Outcome<()> {
    if bits > BIT_LIMIT { Err(Failure::Decline) } else { Ok(()) }
}

/// Gives what `wide` gives if the operands and the result fit 128 bits, and otherwise what `big` gives.
#[inline]
fn widening(
    a: Int,
    b: Int,
    wide: impl FnOnce(i128, i128) -> Option<i128>,
    big: impl FnOnce(&BigInt, &BigInt) -> BigInt,
) -> Outcome<Value> {
    Ok(match a.wide().zip(b.wide()).and_then(|(a, b)| wide(a, b)) {
        Some(result) => Big::from_i128(result),
        None => Big::normalized(big(&a.big(), &b.big())),
    })
}

pub fn add(a: Int, b: Int) -> Outcome<Value> {
    widening(a, b, i128::checked_add, |a, b| a + b)
}

pub fn subtract(a: Int, b: Int) -> Outcome<Value> {
    widening(a, b, i128::checked_sub, |a, b| a - b)
}

pub fn multiply(a: Int, b: Int) -> Outcome<Value> {
    limit(a.bit_length() + b.bit_length())?;
    widening(a, b, i128::checked_mul, |a, b| a * b)
}

pub fn and(a: Int, b: Int) -> Outcome<Value> {
    widening(a, b, |a, b| Some(a & b), |a, b| a & b)
}

pub fn or(a: Int, b: Int) -> Outcome<Value> {
    widening(a, b, |a, b| Some(a | b), |a, b| a | b)
}

pub fn xor(a: Int, b: Int) -> Outcome<Value> {
    widening(a, b, |a, b| Some(a ^ b), |a, b| a ^ b)
}

pub fn negate(a: Int) -> Outcome<Value> {
    subtract(Int::Small(0), a)
}

#[inline]
fn check_division(a: Int, b: Int) -> Outcome<()> {
    if b.is_zero() { Err(Failure::ZeroDivisionError) } else { limit(a.bit_length()) }
}

pub fn floor_divide(a: Int, b: Int) -> Outcome<Value> {
    check_division(a, b)?;
    widening(a, b, |a, b| (a != i128::MIN).then(|| Integer::div_floor(&a, &b)), Integer::div_floor)
}

pub fn modulo(a: Int, b: Int) -> Outcome<Value> {
    check_division(a, b)?;
    let wide = |a: i128, b: i128| match b {
        1.. if b & (b - 1) == 0 => Some(a & (b - 1)),
        _ => (a != i128::MIN).then(|| a.mod_floor(&b)),
    };
    widening(a, b, wide, Integer::mod_floor)
}

/// The float nearest to the exact quotient.
pub fn divide(a: Int, b: Int) -> Outcome<f64> {
    check_division(a, b)?;
    if a.bit_length().max(b.bit_length()) <= f64::MANTISSA_DIGITS.into() {
        return Ok(a.to_float()? / b.to_float()?);
    }
    let size = match (a, b) {
        (Int::Small(0), _) => 0.0,
        (Int::Small(a), Int::Small(b)) => {
            let (a, b) = (u128::from(a.unsigned_abs()), u128::from(b.unsigned_abs()));
            let shift = a.leading_zeros();
            let (quotient, rest) = (a << shift).div_rem(&b);
            libm::scale((quotient | u128::from(rest != 0)) as f64, -i64::from(shift))
        }
        _ => divide_big(a.big().magnitude(), b.big().magnitude())?,
    };
    Ok(if a.is_negative() == b.is_negative() { size } else { -size })
}

fn divide_big(a: &BigUint, b: &BigUint) -> Outcome<f64> {
    let exponent = a.bits() as i64 - b.bits() as i64;
    if exponent < f64::MIN_EXP.into() {
        return Err(Failure::Decline);
    }
    let shift = (64 - exponent).max(0);
    let (mut quotient, rest) = (a << shift).div_rem(b);
    if !rest.is_zero() {
        quotient.set_bit(0, true);
    }
    scaled_float(&quotient.into(), -shift)
}

/// An int, or for a negative exponent a float.
pub fn power(base: Int, exponent: Int) -> Outcome<Value> {
    if exponent.is_negative() {
        return float::power(base.to_float()?, exponent.to_float()?).map(Value::from);
    }
    let exponent = exponent.wide().and_then(|exponent| u32::try_from(exponent).ok()).ok_or(Failure::Decline)?;
    if let Some(result) = base.wide().and_then(|base| base.checked_pow(exponent)) {
        return Ok(Big::from_i128(result));
    }
    limit(base.bit_length().saturating_mul(exponent.into()))?;
    Ok(Big::normalized(base.big().pow(exponent)))
}

/// `pow(base, exponent, modulus)`.
pub fn modular_power(base: Int, exponent: Int, modulus: Int) -> Outcome<Value> {
    if modulus.is_zero() {
        return Err(Failure::ValueError);
    }
    if let (Int::Small(base), Int::Small(mut exponent @ 0..), Int::Small(modulus @ 1..)) = (base, exponent, modulus) {
        let (mut square, modulus) = (base.rem_euclid(modulus) as u64, modulus as u64);
        let product = |a: u64, b: u64| match a.checked_mul(b) {
            Some(product) => product % modulus,
            None => (u128::from(a) * u128::from(b) % u128::from(modulus)) as u64,
        };
        let mut result = 1 % modulus;
        while exponent > 0 {
            if exponent & 1 == 1 {
                result = product(result, square);
            }
            (square, exponent) = (product(square, square), exponent >> 1);
        }
        return Ok((result as i64).into());
    }
    // The work grows with the cube of the size.
    limit(base.bit_length().max(exponent.bit_length().max(modulus.bit_length()) * 512))?;
    let size = modulus.big().abs();
    let mut base = base.big().mod_floor(&size);
    if exponent.is_negative() {
        base = base.modinv(&size).ok_or(Failure::ValueError)?;
    }
    Ok(Big::normalized(base.modpow(&exponent.big().abs(), &size).mod_floor(&modulus.big())))
}

fn shift_count(count: Int) -> Outcome<u64> {
    match count {
        _ if count.is_negative() => Err(Failure::ValueError),
        Int::Small(count) => Ok(count as u64),
        Int::Big(_) => Err(Failure::Decline),
    }
}

pub fn shift_left(a: Int, count: Int) -> Outcome<Value> {
    let count = shift_count(count)?;
    let bits = a.bit_length() + count;
    limit(bits)?;
    Ok(match a.wide() {
        Some(a) if bits < 128 => Big::from_i128(a << count),
        _ => Big::normalized(&*a.big() << count),
    })
}

pub fn shift_right(a: Int, count: Int) -> Outcome<Value> {
    let count = shift_count(count)?;
    Ok(match a.wide() {
        Some(a) => Big::from_i128(a >> count.min(127)),
        None => Big::normalized(&*a.big() >> count),
    })
}
