//! The `math` module.

mod integers;
#[cfg(target_arch = "x86_64")]
mod special;
mod sums;

use std::f64::consts::PI;

use super::number::pair;
use crate::containers::Tuple;
use crate::model::{Maybe, Models};
use crate::number::{INT, Int, NUMBER, Real, float, int, libm};
use crate::{Failure, Outcome, Tag, Tags, Value};

pub(super) fn declare(models: &mut Models) {
    use Failure::{OverflowError, ValueError};

    // Each with the exception for an infinite result from a finite argument.
    macro_rules! checked {
        ($($name:ident $function:path, $on_infinity:ident;)*) => {$(
            models.add(concat!("math.", stringify!($name), "(x, /)"), |x: Real| {
                let x = x.get()?;
                checked($function(x), [x], $on_infinity)
            });
        )*};
    }
    checked! {
        acos libm::acos, ValueError;
        acosh libm::acosh, ValueError;
        asin libm::asin, ValueError;
        asinh libm::asinh, ValueError;
        atan libm::atan, ValueError;
        atanh libm::atanh, ValueError;
        cos libm::cos, ValueError;
        cosh libm::cosh, OverflowError;
        erf libm::erf, ValueError;
        erfc libm::erfc, ValueError;
        exp libm::exp, OverflowError;
        exp2 libm::exp2, OverflowError;
        expm1 libm::expm1, OverflowError;
        fabs f64::abs, ValueError;
        log1p libm::log1p, ValueError;
        sin libm::sin, ValueError;
        sinh libm::sinh, OverflowError;
        sqrt f64::sqrt, ValueError;
        tan libm::tan, ValueError;
        tanh libm::tanh, ValueError;
    }
    #[cfg(target_os = "linux")]
    models.add("math.cbrt(x, /)", |x: Real| libm::cbrt(x.get()?).ok_or(Failure::Decline));
    #[cfg(target_arch = "x86_64")]
    {
        models.add("math.gamma(x, /)", |x: Real| special::gamma(x.get()?));
        models.add("math.lgamma(x, /)", |x: Real| special::log_gamma(x.get()?));
    }
    models.add("math.log(x, /)", |x: Real| logarithm(x, libm::log));
    models.add("math.log(x, base, /)", |x: Real, base: Real| {
        float::divide(logarithm(x, libm::log)?, logarithm(base, libm::log)?)
    });
    models.add("math.log2(x, /)", |x: Real| logarithm(x, libm::log2));
    models.add("math.log10(x, /)", |x: Real| logarithm(x, libm::log10));
    models.add("math.pow(x, y, /)", |x: Real, y: Real| power(x.get()?, y.get()?));
    models.add("math.atan2(y, x, /)", |y: Real, x: Real| angle(y.get()?, x.get()?));
    models.add("math.degrees(x, /)", |x: Real| x.get().map(|x| x * (180.0 / PI)));
    models.add("math.radians(x, /)", |x: Real| x.get().map(|x| x * (PI / 180.0)));

    let whole = NUMBER | Tag::Float64 | Tag::None | Tag::Str;
    models.add("math.floor(x, /)", |x: Real| to_int(x, f64::floor)).takes(0, whole).returns(INT);
    models.add("math.ceil(x, /)", |x: Real| to_int(x, f64::ceil)).takes(0, whole).returns(INT);
    models.add("math.trunc(x, /)", |x: Real| to_int(x, |x| x)).takes(0, whole).returns(INT);
    models.add("math.fmod(x, y, /)", |x: Real, y: Real| truncated_remainder(x.get()?, y.get()?));
    models.add("math.remainder(x, y, /)", |x: Real, y: Real| nearest_remainder(x.get()?, y.get()?));
    models.add("math.modf(x, /)", |x: Real| x.get().map(split_fraction));

    models.add("math.isnan(x, /)", |x: Real| x.get().map(f64::is_nan));
    models.add("math.isinf(x, /)", |x: Real| x.get().map(f64::is_infinite));
    models.add("math.isfinite(x, /)", |x: Real| x.get().map(f64::is_finite));
    models.add("math.isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0)", is_close);

    models.add("math.copysign(x, y, /)", |x: Real, y: Real| Outcome::Ok(x.get()?.copysign(y.get()?)));
    models.add("math.frexp(x, /)", |x: Real| x.get().map(float::split_exponent).map(|(a, b)| pair(a, b)));
    models.add("math.ldexp(x, i, /)", |x: Real, exponent: i64| {
        let x = x.get()?;
        checked(libm::scale(x, exponent), [x], OverflowError)
    });
    models.add("math.nextafter(x, y, /)", |x: Real, y: Real| next_after(x.get()?, y.get()?));
    models.add("math.ulp(x, /)", |x: Real| x.get().map(unit_in_last_place));
    models.add("math.fma(x, y, z, /)", |x: Real, y: Real, z: Real| {
        let [x, y, z] = [x.get()?, y.get()?, z.get()?];
        checked(x.mul_add(y, z), [x, y, z], OverflowError)
    });

    integers::declare(models);
    sums::declare(models);
}

/// A NaN or an infinity is an error, unless it came from one.
#[inline]
fn checked<const COUNT: usize>(result: f64, arguments: [f64; COUNT], on_infinity: Failure) -> Outcome<f64> {
    match result {
        _ if result.is_finite() => Ok(result),
        _ if result.is_nan() && !arguments.iter().any(|x| x.is_nan()) => Err(Failure::ValueError),
        _ if arguments.iter().all(|x| x.is_finite()) => Err(on_infinity),
        _ => Ok(result),
    }
}

#[inline]
fn logarithm(x: Real, function: extern "C" fn(f64) -> f64) -> Outcome<f64> {
    match (x.get(), Int::of(x.0)) {
        (Ok(..=0.0), _) => Err(Failure::ValueError),
        (Ok(x), _) => Ok(if x.is_finite() { function(x) } else { x }),
        (_, Some(number)) if number.is_negative() => Err(Failure::ValueError),
        // Elsewhere, C compilers fuse this multiplication and addition.
        (_, Some(Int::Big(number))) if cfg!(target_arch = "x86_64") => {
            let length = number.bits() as i64;
            let (fraction, carry) = float::split_exponent(int::scaled_float(number, -length)?);
            Ok(function(fraction) + function(2.0) * (length + carry) as f64)
        }
        (_, Some(_)) => Err(Failure::Decline),
        (failure, None) => failure,
    }
}

/// Unlike `**`, it has no complex results, and zero to a negative power is a `ValueError`.
fn power(base: f64, exponent: f64) -> Outcome<f64> {
    match float::power(base, exponent) {
        Err(Failure::ZeroDivisionError | Failure::Decline) => Err(Failure::ValueError),
        outcome => outcome,
    }
}

fn angle(y: f64, x: f64) -> Outcome<f64> {
    Ok(if x.is_nan() || y.is_nan() { f64::NAN } else { libm::atan2(y, x) })
}

#[inline]
fn to_int(x: Real, round: impl FnOnce(f64) -> f64) -> Outcome<Value> {
    match x.0.tag() {
        Tag::Bool => Ok((x.0.bits() as i64).into()),
        tag if Tags::INTEGER.has(tag) => Ok(x.0.clone()),
        _ => int::truncated(round(x.get()?)),
    }
}

fn truncated_remainder(x: f64, y: f64) -> Outcome<f64> {
    checked(x % y, [x, y], Failure::ValueError)
}

/// What is left after the nearest multiple of `y`, or of two such the even one. Every step is exact.
fn nearest_remainder(x: f64, y: f64) -> Outcome<f64> {
    let below = truncated_remainder(x.abs(), y.abs())?;
    if below.is_nan() {
        return Ok(if x.is_nan() { x } else { y });
    }
    let above = y.abs() - below;
    let goes_up = above < below || above == below && x.abs() % (2.0 * y.abs()) > below;
    Ok(x.signum() * if goes_up { -above } else { below })
}

fn split_fraction(x: f64) -> Tuple {
    let fraction = if x.is_infinite() { 0.0 } else { x.fract() };
    pair(fraction.copysign(x), x.trunc())
}

fn is_close(a: Real, b: Real, relative: Maybe<Real>, absolute: Maybe<Real>) -> Outcome<bool> {
    let (a, b) = (a.get()?, b.get()?);
    let (relative, absolute) = (relative.0.map_or(Ok(1e-9), Real::get)?, absolute.0.map_or(Ok(0.0), Real::get)?);
    if relative < 0.0 || absolute < 0.0 {
        return Err(Failure::ValueError);
    }
    let distance = (a - b).abs();
    let is_within = distance <= (relative * a).abs() || distance <= (relative * b).abs() || distance <= absolute;
    Ok(a == b || a.is_finite() && b.is_finite() && is_within)
}

fn next_after(x: f64, y: f64) -> Outcome<f64> {
    Ok(match x.partial_cmp(&y).ok_or(Failure::Decline)? {
        std::cmp::Ordering::Less => x.next_up(),
        std::cmp::Ordering::Equal => y,
        std::cmp::Ordering::Greater => x.next_down(),
    })
}

fn unit_in_last_place(x: f64) -> f64 {
    match x.abs() {
        _ if x.is_nan() => x,
        f64::INFINITY => f64::INFINITY,
        f64::MAX => f64::MAX - f64::MAX.next_down(),
        size => size.next_up() - size,
    }
}
