//! The functions of `math` on many numbers. They carry the rounding errors along, each in the way that CPython does.

use crate::containers::{Iterable, Sequence};
use crate::model::{Maybe, Models, Param};
use crate::models::number::operators::{add, multiply};
use crate::number::{INT, NUMBER, Real, float, libm, real};
use crate::{Failure, Outcome, Tag, Tags, Value, host};

pub(super) fn declare(models: &mut Models) {
    models.add("math.fsum(seq, /)", |numbers: Iterable| exact_sum(&numbers.items()?));
    models.add("math.prod(iterable, /, *, start=1)", product).takes(1, NUMBER).returns(NUMBER);
    models.add("math.sumprod(p, q, /)", sum_of_products).returns(INT | Tag::Float);
    models.add("math.hypot(*coordinates)", |numbers: &[Value]| norm(numbers.iter().map(real))).takes(0, Real::TAGS);
    models.add("math.dist(p, q, /)", |p: &Sequence, q: &Sequence| {
        let (p, q) = (p.items(), q.items());
        if p.len() != q.len() {
            return Err(Failure::ValueError);
        }
        norm(p.iter().zip(q.iter()).map(|(p, q)| Ok(real(p)? - real(q)?)))
    });
}

/// The rounded sum, and what the rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The rounded product, and what the rounding lost.
#[inline]
fn two_product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.mul_add(b, -(a * b)))
}

/// Shewchuk's summation. The exact sum so far is kept as floats that do not overlap, from the smallest up.
fn exact_sum(numbers: &[Value]) -> Outcome<f64> {
    let mut parts: Vec<f64> = Vec::with_capacity(8);
    for number in numbers {
        let mut carry = real(number)?;
        parts.retain_mut(|part| {
            (carry, *part) = two_sum(carry, *part);
            *part != 0.0
        });
        if carry.is_nan() || carry.abs() > 1e307 {
            return Err(Failure::Decline);
        } else if carry != 0.0 {
            parts.push(carry);
        }
    }
    let (mut total, mut lost) = (parts.pop().unwrap_or(0.0), 0.0);
    while let Some(part) = parts.pop_if(|_| lost == 0.0) {
        (total, lost) = two_sum(total, part);
    }
    // If what was lost is exactly half a unit, the parts that are left break the tie.
    let leans_same_way = parts.last().is_some_and(|&next| (next < 0.0) == (lost < 0.0));
    let beyond = total + 2.0 * lost;
    Ok(if leans_same_way && beyond - total == 2.0 * lost { beyond } else { total })
}

fn all_within(values: &[Value], tags: Tags) -> bool {
    values.iter().all(|value| tags.has(value.tag()))
}

fn product(factors: Iterable, start: Maybe<&Value>) -> Outcome<Value> {
    let factors = factors.items()?;
    let start = start.0.map_or(1.into(), Value::clone);
    factors.iter().try_fold(start, |total, factor| {
        // Each step costs as much as the product is long, so the whole is quadratic.
        let is_long = crate::Big::of(&total).is_some_and(|total| total.number().bits() > 1 << 16);
        if is_long || !NUMBER.has(factor.tag()) { Err(Failure::Decline) } else { multiply(&total, factor) }
    })
}

/// Ints are summed exactly, and floats with three times their precision. A mixture declines.
fn sum_of_products(p: &Sequence, q: &Sequence) -> Outcome<Value> {
    let (p, q) = (p.items(), q.items());
    let mut pairs = p.iter().zip(q.iter());
    let (floats, small) = (Tag::Float.into(), Tag::Float | Tag::Int | Tag::Bool);
    if p.len() != q.len() {
        return Err(Failure::Decline);
    } else if all_within(&p, Tags::INTEGER) && all_within(&q, Tags::INTEGER) {
        return pairs.try_fold(0.into(), |total, (a, b)| add(&total, &multiply(a, b)?));
    } else if !(all_within(&p, floats) && all_within(&q, small) || all_within(&p, small) && all_within(&q, floats)) {
        return Err(Failure::Decline);
    }
    let (mut high, mut low, mut tiny) = (0.0, 0.0, 0.0);
    for (a, b) in pairs {
        let (product, product_lost) = two_product(real(a)?, real(b)?);
        let (sum, sum_lost) = two_sum(high, product);
        let (partial, first_lost) = two_sum(low, product_lost);
        let (rest, second_lost) = two_sum(partial, sum_lost);
        (high, low, tiny) = (sum, rest, tiny + first_lost + second_lost);
    }
    let (total, lost) = two_sum(low, high);
    Some(0.0 + (tiny + lost + total)).filter(|total| total.is_finite()).map(Value::from).ok_or(Failure::Decline)
}

/// The Euclidean norm: the root of a precise sum of scaled squares, corrected by one step of Newton's method.
fn norm(coordinates: impl ExactSizeIterator<Item = Outcome<f64>> + Clone) -> Outcome<f64> {
    let (mut largest, mut has_nan) = (0f64, false);
    for coordinate in coordinates.clone() {
        let size = coordinate?.abs();
        (largest, has_nan) = (if size > largest { size } else { largest }, has_nan || size.is_nan());
    }
    if has_nan && largest.is_finite() {
        return Ok(f64::NAN);
    } else if largest == 0.0 || largest.is_infinite() || coordinates.len() == 1 {
        return Ok(largest);
    } else if largest.is_subnormal() {
        return Err(Failure::Decline);
    }
    let scale = libm::scale(1.0, -float::split_exponent(largest).1);
    let mut squares = Squares { sum: 1.0, lost: [0.0; 3], splits: host::get().minor_version < 12 };
    for coordinate in coordinates {
        squares.add(coordinate?.abs() * scale, 1.0);
    }
    let root = squares.total().sqrt();
    squares.add(root, -1.0);
    Ok((root + squares.total() / (2.0 * root)) / scale)
}

/// One plus a sum of squares of numbers below one, so that the sum is always the larger term.
struct Squares {
    sum: f64,
    lost: [f64; 3],
    /// Whether a square is made exact by splitting the number in halves, and not by a fused multiplication.
    splits: bool,
}

impl Squares {
    #[inline]
    fn add(&mut self, number: f64, sign: f64) {
        if self.splits {
            let spread = number * f64::from((1 << 27) + 1);
            let high = spread - (spread - number);
            let low = number - high;
            self.accumulate(sign * high * high, 0);
            self.accumulate(sign * 2.0 * high * low, 1);
            if sign > 0.0 { self.lost[2] += low * low } else { self.accumulate(-low * low, 2) }
        } else {
            let (square, lost) = two_product(sign * number, number);
            self.accumulate(square, 1);
            self.lost[0] += lost;
        }
    }

    #[inline]
    fn accumulate(&mut self, term: f64, slot: usize) {
        let sum = self.sum + term;
        self.lost[slot] += (self.sum - sum) + term;
        self.sum = sum;
    }

    fn total(&self) -> f64 {
        self.sum - 1.0 + (self.lost[0] + self.lost[1] + self.lost[2])
    }
}
