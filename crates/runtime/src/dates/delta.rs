//! Durations, and the roundings by which floats enter and leave them.

use num_traits::Float;

use crate::{Failure, Outcome};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// A `timedelta`, in microseconds. CPython's range is ten times wider, so an overflow declines.
#[derive(Clone, Copy)]
pub struct TimeDelta(pub i64);

impl TimeDelta {
    /// From the result of checked arithmetic.
    #[inline]
    pub fn checked(microseconds: Option<i64>) -> Outcome<TimeDelta> {
        microseconds.map(TimeDelta).ok_or(Failure::Decline)
    }

    #[inline]
    pub fn days(self) -> i64 {
        self.0.div_euclid(DAY)
    }

    #[inline]
    pub fn seconds(self) -> i64 {
        self.0.rem_euclid(DAY) / SECOND
    }

    #[inline]
    pub fn microseconds(self) -> i64 {
        self.0.rem_euclid(SECOND)
    }

    /// How many times `unit`, which is not zero, goes into this. It is rounded once, as a quotient of ints is.
    #[inline]
    pub fn ratio(self, unit: i64) -> f64 {
        let (dividend, divisor) = (self.0.unsigned_abs(), unit.unsigned_abs());
        if (dividend | divisor) >> f64::MANTISSA_DIGITS == 0 || dividend == 0 {
            return self.0 as f64 / unit as f64;
        }
        // The quotient gets 64 bits or more, so its lowest can stand for the remainder when it is rounded.
        let scale = 1_u128 << u128::from(dividend).leading_zeros();
        let (dividend, divisor) = (u128::from(dividend) * scale, u128::from(divisor));
        let magnitude = ((dividend / divisor) | u128::from(dividend % divisor != 0)) as f64 / scale as f64;
        if (self.0 < 0) == (unit < 0) { magnitude } else { -magnitude }
    }

    /// This times an exact fraction, to the nearest microsecond, and at a tie to the even one.
    pub fn scaled(self, numerator: i128, denominator: i128) -> Outcome<TimeDelta> {
        if denominator == 0 {
            return Err(Failure::ZeroDivisionError);
        }
        let product = i128::from(self.0).checked_mul(numerator * denominator.signum()).ok_or(Failure::Decline)?;
        let divisor = denominator.abs();
        let (floor, rest) = (product.div_euclid(divisor), product.rem_euclid(divisor));
        let rounds_up = rest > divisor - rest || rest == divisor - rest && floor & 1 == 1;
        TimeDelta::checked((floor + i128::from(rounds_up)).try_into().ok())
    }

    pub fn times(self, factor: f64) -> Outcome<TimeDelta> {
        let (numerator, denominator) = fraction(factor)?;
        self.scaled(numerator, denominator)
    }

    pub fn divided(self, divisor: f64) -> Outcome<TimeDelta> {
        let (numerator, denominator) = fraction(divisor)?;
        self.scaled(denominator, numerator)
    }
}

/// The exact value of a float of moderate size.
fn fraction(number: f64) -> Outcome<(i128, i128)> {
    if number == 0.0 {
        return Ok((0, 1));
    }
    let (mantissa, exponent, sign) = number.integer_decode();
    let zeros = mantissa.trailing_zeros();
    let odd = i128::from(mantissa >> zeros) * i128::from(sign);
    match i32::from(exponent) + zeros as i32 {
        exponent @ 0..=64 => Ok((odd << exponent, 1)),
        exponent @ -126..0 => Ok((odd, 1 << -exponent)),
        _ => Err(Failure::Decline),
    }
}

/// Adds up the arguments of `timedelta(...)`. To round as CPython does, give it the smallest unit first.
#[derive(Default)]
pub struct DeltaSum {
    whole: i128,
    /// The fractions of a microsecond that floats have left.
    leftover: f64,
}

impl DeltaSum {
    #[inline]
    pub fn add_int(&mut self, count: i64, unit: i64) {
        self.whole += i128::from(count) * i128::from(unit);
    }

    #[inline]
    pub fn add_float(&mut self, count: f64, unit: i64) -> Outcome<()> {
        if count.is_nan() || count.abs() >= i64::MAX as f64 {
            return Err(Failure::Decline);
        }
        self.add_int(count as i64, unit);
        let rest = (count - (count as i64) as f64) * unit as f64;
        self.add_int(rest as i64, 1);
        self.leftover += rest - (rest as i64) as f64;
        Ok(())
    }

    #[inline]
    pub fn total(mut self) -> Outcome<TimeDelta> {
        if self.leftover != 0.0 {
            // A tie goes to the even total, which is not always the even leftover.
            let parity = (self.whole & 1) as f64;
            let is_tie = self.leftover.fract().abs() == 0.5;
            let rounded =
                if is_tie { (self.leftover + parity).round_ties_even() - parity } else { self.leftover.round() };
            self.add_int(rounded as i64, 1);
        }
        TimeDelta::checked(self.whole.try_into().ok())
    }
}
