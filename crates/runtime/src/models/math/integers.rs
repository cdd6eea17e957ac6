//! The functions of `math` on ints.

use num_bigint::BigInt;
use num_integer::Integer;

use crate::model::Models;
use crate::number::{INT, Int, int};
use crate::{Big, Failure, Outcome, Tag, Tags, Value};

/// The most factors of a product, and the most bits of an operand of a quadratic algorithm.
const WORK_LIMIT: u64 = 20_000;

pub(super) fn declare(models: &mut Models) {
    models.add("math.gcd(*integers)", gcd).takes(0, Tags::INTEGER).returns(INT);
    models.add("math.lcm(*integers)", lcm).takes(0, Tags::INTEGER).returns(INT);
    models.add("math.isqrt(n, /)", square_root).takes(0, Tag::Int | Tag::Bool).returns(Tag::Int);
    models.add("math.isqrt(n, /)", square_root).returns(INT);
    models.add("math.factorial(n, /)", |n: i64| permutations(n, n)).returns(INT);
    models.add("math.perm(n, /)", |n: i64| permutations(n, n)).returns(INT);
    models.add("math.perm(n, k, /)", |n: i64, k: Option<i64>| permutations(n, k.unwrap_or(n))).returns(INT);
    models.add("math.comb(n, k, /)", combinations).returns(INT);
}

fn gcd(integers: &[Value]) -> Outcome<Value> {
    fold(integers, 0, |a, b| a.gcd(&b).into(), Integer::gcd)
}

fn lcm(integers: &[Value]) -> Outcome<Value> {
    fold(integers, 1, |a, b| i128::from(a / a.gcd(&b).max(1)) * i128::from(b), Integer::lcm)
}

/// `small` is given the sizes of the operands.
#[inline]
fn fold(
    integers: &[Value],
    start: i64,
    small: impl Fn(u64, u64) -> i128,
    big: impl Fn(&BigInt, &BigInt) -> BigInt,
) -> Outcome<Value> {
    integers.iter().try_fold(Value::from(start), |total, next| match Int::of(&total).zip(Int::of(next)) {
        Some((Int::Small(a), Int::Small(b))) => Ok(Big::from_i128(small(a.unsigned_abs(), b.unsigned_abs()))),
        Some((a, b)) if a.bit_length().max(b.bit_length()) <= WORK_LIMIT => {
            Ok(Big::normalized(big(&a.big(), &b.big())))
        }
        _ => Err(Failure::Decline),
    })
}

fn square_root(number: Int) -> Outcome<Value> {
    match number {
        _ if number.is_negative() => Err(Failure::ValueError),
        Int::Small(number) => Ok(number.isqrt().into()),
        Int::Big(number) => int::limit(number.bits() * 8).map(|()| Big::normalized(number.sqrt())),
    }
}

fn permutations(n: i64, k: i64) -> Outcome<Value> {
    if n < 0 || k < 0 {
        return Err(Failure::ValueError);
    }
    if k > n { Ok(0.into()) } else { falling_product(n, k, |_| 1) }
}

fn combinations(n: i64, k: i64) -> Outcome<Value> {
    if n < 0 || k < 0 {
        return Err(Failure::ValueError);
    }
    if k > n { Ok(0.into()) } else { falling_product(n, k.min(n - k), |index| index + 1) }
}

/// The product of `count` factors from `first` down, each over its `divisor`. Every partial result must be whole.
#[inline]
fn falling_product(first: i64, count: i64, divisor: impl Fn(i64) -> i64) -> Outcome<Value> {
    if count as u64 > WORK_LIMIT / 4 {
        return Err(Failure::Decline);
    }
    let small = (0..count).try_fold(1, |total: i64, index| Some(total.checked_mul(first - index)? / divisor(index)));
    let big = || (0..count).fold(BigInt::from(1), |total, index| total * (first - index) / divisor(index));
    Ok(small.map_or_else(|| Big::normalized(big()), Value::from))
}
