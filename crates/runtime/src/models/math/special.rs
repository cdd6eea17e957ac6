//! The gamma function, which CPython computes itself, by Lanczos's approximation.
//!
//! The results depend on the order of the operations, and on none being fused. C compilers do fuse them on other
//! processors than x86-64, so there these functions are not declared.

use crate::number::libm;
use crate::{Failure, Outcome};

const G: f64 = 6.024_680_040_776_73;
const G_LESS_HALF: f64 = G - 0.5;

/// The coefficients of the numerator and the denominator of Lanczos's sum, from the constant term up.
const COEFFICIENTS: [(f64, f64); 13] = [
    (23531376880.41076, 0.0),
    (42919803642.6491, 39916800.0),
    (35711959237.35567, 120543840.0),
    (17921034426.03721, 150917976.0),
    (6039542586.352028, 105258076.0),
    (1439720407.3117216, 45995730.0),
    (248874557.86205417, 13339535.0),
    (31426415.585400194, 2637558.0),
    (2876370.6289353725, 357423.0),
    (186056.26539522348, 32670.0),
    (8071.672002365816, 1925.0),
    (210.82427775157936, 66.0),
    (2.5066282746310002, 1.0),
];

pub(super) fn gamma(x: f64) -> Outcome<f64> {
    check_domain(x)?;
    if x.fract() == 0.0 && x <= 23.0 {
        return Ok((1..x as u32).map(f64::from).product());
    }
    if x > 200.0 {
        return Err(Failure::OverflowError);
    }
    let shifted = x + G_LESS_HALF;
    let shift_error = if x > G_LESS_HALF { shifted - x - G_LESS_HALF } else { shifted - G_LESS_HALF - x };
    let mut result = lanczos_sum(x) / libm::exp(shifted);
    result += shift_error * G / shifted * result;
    if x < 140.0 {
        result *= libm::power(shifted, x - 0.5);
    } else {
        let root = libm::power(shifted, x / 2.0 - 0.25);
        result = result * root * root;
    }
    finite(result)
}

pub(super) fn log_gamma(x: f64) -> Outcome<f64> {
    check_domain(x)?;
    if x == 1.0 || x == 2.0 {
        return Ok(0.0);
    }
    finite(libm::log(lanczos_sum(x)) - G + (x - 0.5) * (libm::log(x + G - 0.5) - 1.0))
}

fn check_domain(x: f64) -> Outcome<()> {
    match x {
        1e-20..=f64::MAX => Ok(()),
        ..=0.0 if x.fract() == 0.0 => Err(Failure::ValueError),
        _ => Err(Failure::Decline),
    }
}

fn finite(result: f64) -> Outcome<f64> {
    if result.is_finite() { Ok(result) } else { Err(Failure::OverflowError) }
}

/// A large argument is divided by, so that its powers do not overflow.
fn lanczos_sum(x: f64) -> f64 {
    let (numerator, denominator) = if x < 5.0 {
        COEFFICIENTS.iter().rfold((0.0, 0.0), |sum, term| (sum.0 * x + term.0, sum.1 * x + term.1))
    } else {
        COEFFICIENTS.iter().fold((0.0, 0.0), |sum, term| (sum.0 / x + term.0, sum.1 / x + term.1))
    };
    numerator / denominator
}
