//! `round`, which rounds a number's exact value in decimal, with ties going to even.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::FromPrimitive;

use super::{Int, float, int};
use crate::numeral::POWERS_OF_TEN;
use crate::{Big, Failure, Outcome, Value};

/// With more places, every float rounds to itself.
const MOST_PLACES: i64 = 323;

static POWERS_OF_FIVE: [u64; POWERS_OF_TEN.len()] = {
    let mut powers = [1; POWERS_OF_TEN.len()];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 5;
        index += 1;
    }
    powers
};

/// The int nearest to `|number| * 10**places`, if the number is finite and all is small enough.
///
/// The product is a 53-bit mantissa times a power of five below 2**52, times a power of two. So it is exact in 128
/// bits, and the only rounding is the one that is asked for.
#[inline]
pub fn scaled(number: f64, places: usize) -> Option<u64> {
    let (mantissa, exponent) = float::decompose(number);
    let product = u128::from(mantissa) * u128::from(*POWERS_OF_FIVE.get(places)?);
    let shift = -exponent - places as i32;
    if shift <= 0 {
        return None;
    }
    let shift = shift.min(127);
    let is_odd = (product >> shift) & 1;
    u64::try_from((product + (1 << (shift - 1)) - 1 + is_odd) >> shift).ok()
}

/// `round(number, places)`.
#[inline]
pub fn round_float(number: f64, places: i64) -> Outcome<f64> {
    match scaled(number, places as usize) {
        // Both are exact floats, so the division gives the float nearest to the decimal.
        Some(digits) if digits < 1 << f64::MANTISSA_DIGITS => {
            Ok((digits as i64 as f64 / POWERS_OF_TEN[places as usize]).copysign(number))
        }
        _ => round_any_float(number, places),
    }
}

#[cold]
fn round_any_float(number: f64, places: i64) -> Outcome<f64> {
    if !number.is_finite() || places > MOST_PLACES {
        return Ok(number);
    }
    if let Ok(places) = usize::try_from(places) {
        return format!("{number:.places$}").parse().map_err(|_| Failure::Decline);
    }
    // A fraction matters only in breaking a tie, so one tenth stands for any.
    let whole = BigInt::from_f64(number.abs()).ok_or(Failure::Decline)?;
    let tenths = whole * 10 + u8::from(number.fract() != 0.0);
    let rounded = nearest_multiple(&tenths, places.unsigned_abs().min(400) as u32 + 1) / 10;
    Ok(int::scaled_float(&rounded, 0)?.copysign(number))
}

/// `round(number, -zeros)`.
pub fn round_int(number: Int, zeros: u64) -> Outcome<Value> {
    if let (Int::Small(number), ..=18) = (number, zeros) {
        let unit = 10i64.pow(zeros as u32);
        let (quotient, rest) = number.div_mod_floor(&unit);
        let goes_up = rounds_up((2 * rest).cmp(&unit), quotient.is_odd());
        return Ok(Big::from_i128((i128::from(quotient) + i128::from(goes_up)) * i128::from(unit)));
    }
    int::limit(number.bit_length().max(zeros.saturating_mul(4)))?;
    Ok(Big::normalized(nearest_multiple(&number.big(), zeros as u32)))
}

fn nearest_multiple(number: &BigInt, zeros: u32) -> BigInt {
    let unit = BigInt::from(10).pow(zeros);
    let (quotient, rest) = number.div_mod_floor(&unit);
    let goes_up = rounds_up((rest * 2u8).cmp(&unit), quotient.is_odd());
    (quotient + u8::from(goes_up)) * unit
}

fn rounds_up(rest_against_half: Ordering, is_odd: bool) -> bool {
    rest_against_half.is_gt() || rest_against_half.is_eq() && is_odd
}
