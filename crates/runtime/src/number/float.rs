//! The operators on floats that are more than one instruction.

use super::libm;
use crate::{Failure, Outcome};

#[inline]
fn divisor(number: f64) -> Outcome<f64> {
    if number == 0.0 { Err(Failure::ZeroDivisionError) } else { Ok(number) }
}

#[inline]
pub fn divide(a: f64, b: f64) -> Outcome<f64> {
    Ok(a / divisor(b)?)
}

/// The remainder, which has the sign of `b`.
#[inline]
pub fn modulo(a: f64, b: f64) -> Outcome<f64> {
    let rest = a % divisor(b)?;
    if rest == 0.0 {
        return Ok(0f64.copysign(b));
    }
    Ok(if (rest < 0.0) == (b < 0.0) { rest } else { rest + b })
}

/// The quotient that goes with [`modulo`]. It can be less than `floor(a / b)`, where that division rounds up.
pub fn floor_divide(a: f64, b: f64) -> Outcome<f64> {
    let rest = a % divisor(b)?;
    let mut quotient = (a - rest) / b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        quotient -= 1.0;
    }
    if quotient == 0.0 {
        return Ok(0f64.copysign(a / b));
    }
    let floor = quotient.floor();
    Ok(if quotient - floor > 0.5 { floor + 1.0 } else { floor })
}

/// `base ** exponent`. It declines where that is complex.
pub fn power(base: f64, exponent: f64) -> Outcome<f64> {
    if !(base.is_finite() && exponent.is_finite()) {
        return Ok(nonfinite_power(base, exponent));
    }
    match libm::power(base, exponent) {
        result if result.is_finite() => Ok(result),
        result if result.is_nan() => Err(Failure::Decline),
        _ if base == 0.0 => Err(Failure::ZeroDivisionError),
        _ if base < 0.0 && exponent.fract() != 0.0 => Err(Failure::Decline),
        _ => Err(Failure::OverflowError),
    }
}

/// With an infinity or a NaN there is no error, and a NaN is passed on with its sign.
fn nonfinite_power(base: f64, exponent: f64) -> f64 {
    match (base, exponent) {
        (1.0, _) | (_, 0.0) => 1.0,
        _ if base.is_nan() => base,
        _ if exponent.is_nan() => exponent,
        _ => libm::power(base, exponent),
    }
}

/// The size of a finite float, as an int times two to the power of an exponent.
#[inline]
pub fn decompose(number: f64) -> (u64, i32) {
    let (fraction, biased) = (number.to_bits() & ((1 << 52) - 1), (number.to_bits() >> 52) as i32 & 0x7FF);
    if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) }
}

/// `math.frexp`: a fraction of a size in `0.5..1.0`, and the power of two that scales it to `number`.
#[inline]
pub fn split_exponent(number: f64) -> (f64, i64) {
    if number == 0.0 || !number.is_finite() {
        return (number, 0);
    }
    let (mantissa, exponent) = decompose(number);
    let length = mantissa.ilog2() + 1;
    ((mantissa as f64 / (1u64 << length) as f64).copysign(number), i64::from(exponent) + i64::from(length))
}
