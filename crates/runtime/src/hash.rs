//! Hashes: CPython's own, which decide the order of a set and find keys in a hosted dict, and a quicker one for
//! native dicts. Both decline for a value that is unhashable, or that Python code would hash.

use std::hash::BuildHasher;

use num_bigint::Sign;

use crate::compare::family;
use crate::containers::nesting::DEPTH_LIMIT;
use crate::number::numpy;
use crate::text::scan::short_word;
use crate::{Big, Bytes, Failure, Outcome, Set, Str, Tag, Tuple, Value, host};

/// Numbers are hashed modulo this prime, so that equal ones of different types agree.
const MODULUS: u64 = (1 << 61) - 1;

/// `hash(value)`
#[inline(always)]
pub fn hash(value: &Value) -> Outcome<i64> {
    if let Some(text) = Str::of(value) { Ok(hash_str(text)) } else { hash_at(value, 0) }
}

#[inline(always)]
fn hash_at(value: &Value, depth: u32) -> Outcome<i64> {
    if let Some(text) = Str::of(value) {
        Ok(hash_str(text))
    } else if let Some(number) = value.as_int() {
        Ok(hash_int(number))
    } else {
        hash_other(value, depth)
    }
}

fn hash_other(value: &Value, depth: u32) -> Outcome<i64> {
    if let Some(tuple) = Tuple::of(value).filter(|_| depth < DEPTH_LIMIT) {
        combine_items(tuple, |item| hash_at(item, depth + 1))
    } else if numpy::FLOATS.has(value.tag()) {
        // A NaN is hashed by its address, which is known only once it has an object.
        let by_address = || value.stand_in().map(|object| valid(object.addr().rotate_right(4) as i64));
        hash_float(f64::from_bits(value.bits())).or_else(by_address).ok_or(Failure::Decline)
    } else if numpy::INTS.has(value.tag()) {
        Ok(hash_int(value.bits() as i64))
    } else if let Some(bytes) = Bytes::of(value) {
        Ok(hash_bytes(bytes.bytes()))
    } else if let Some(big) = Big::of(value) {
        let append =
            |high: u64, digit: u64| ((u128::from(high) << 64 | u128::from(digit)) % u128::from(MODULUS)) as u64;
        Ok(signed(big.number().iter_u64_digits().rev().fold(0, append), big.number().sign() == Sign::Minus))
    } else if let Some(set) = Set::of(value).filter(|_| value.tag() == Tag::FrozenSet) {
        Ok(hash_frozen_set(set))
    } else if value.tag() == Tag::None {
        Ok(host::get().hashing.of_none)
    } else {
        (family(value.tag().into())?.hash)(value)
    }
}

/// In CPython's interface, -1 means an error.
#[inline]
fn valid(hash: i64) -> i64 {
    if hash == -1 { -2 } else { hash }
}

#[inline]
fn signed(residue: u64, is_negative: bool) -> i64 {
    valid(if is_negative { -(residue as i64) } else { residue as i64 })
}

#[inline]
pub fn hash_int(number: i64) -> i64 {
    if (number as u64) < MODULUS { number } else { signed(number.unsigned_abs() % MODULUS, number < 0) }
}

/// `None` for a NaN.
pub fn hash_float(number: f64) -> Option<i64> {
    if !number.is_finite() {
        return number.is_infinite().then(|| signed(314_159, number < 0.0));
    }
    let (mantissa, exponent, sign) = num_traits::Float::integer_decode(number);
    // Modulo 2^61 - 1, a product with a power of two is a rotation of 61 bits.
    let turn = exponent.rem_euclid(61);
    Some(signed((mantissa << turn) & MODULUS | mantissa >> (61 - turn), sign < 0))
}

#[inline(always)]
pub fn hash_str(text: &Str) -> i64 {
    // SAFETY: the object that stands for a string is a `str`.
    match text.value().stand_in().map_or(-1, |object| unsafe { (host::get().hashing.cached)(object) }) {
        -1 if text.is_ascii() => hash_bytes(text.bytes()),
        -1 => hash_wide(text),
        cached => cached,
    }
}

/// CPython hashes a string as it stores it: in units of the least width that holds every code point.
fn hash_wide(text: &Str) -> i64 {
    let width = match text.code_points().max() {
        Some(0x1_0000..) => 4,
        Some(0x100..) => 2,
        _ => 1,
    };
    hash_bytes(&text.code_points().flat_map(|code| code.to_le_bytes().into_iter().take(width)).collect::<Vec<_>>())
}

/// SipHash-1-3, under the interpreter's secret.
pub fn hash_bytes(bytes: &[u8]) -> i64 {
    #[inline(always)]
    fn round([a, b, c, d]: [u64; 4]) -> [u64; 4] {
        let (a, c) = (a.wrapping_add(b), c.wrapping_add(d));
        let (b, d) = (b.rotate_left(13) ^ a, d.rotate_left(16) ^ c);
        let (a, c) = (a.rotate_left(32).wrapping_add(d), c.wrapping_add(b));
        [a, b.rotate_left(17) ^ c, c.rotate_left(32), d.rotate_left(21) ^ a]
    }
    #[inline(always)]
    fn absorb([a, b, c, d]: [u64; 4], word: u64) -> [u64; 4] {
        let [a, b, c, d] = round([a, b, c, d ^ word]);
        [a ^ word, b, c, d]
    }
    if bytes.is_empty() {
        return 0;
    }
    let [low, high] = host::get().hashing.secret;
    let keyed = |key: u64, constant: &[u8; 8]| key ^ u64::from_be_bytes(*constant);
    let start = [keyed(low, b"somepseu"), keyed(high, b"dorandom"), keyed(low, b"lygenera"), keyed(high, b"tedbytes")];
    let (words, tail) = bytes.as_chunks::<8>();
    let state = words.iter().fold(start, |state, &word| absorb(state, u64::from_le_bytes(word)));
    let [a, b, c, d] = absorb(state, short_word(tail) | (bytes.len() as u64) << 56);
    let [a, b, c, d] = round(round(round([a, b, c ^ 0xff, d])));
    valid((a ^ b ^ c ^ d) as i64)
}

/// The hash of a tuple whose items have these hashes: one lane of xxHash.
#[inline]
pub fn combine(hashes: impl ExactSizeIterator<Item = Outcome<i64>>) -> Outcome<i64> {
    const PRIMES: [u64; 3] = [11_400_714_785_074_694_791, 14_029_467_366_897_019_727, 2_870_177_450_012_600_261];
    let length = hashes.len() as u64;
    let mut total = PRIMES[2];
    for hash in hashes {
        total = total.wrapping_add((hash? as u64).wrapping_mul(PRIMES[1])).rotate_left(31).wrapping_mul(PRIMES[0]);
    }
    let total = total.wrapping_add(length ^ PRIMES[2] ^ 3_527_539) as i64;
    Ok(if total == -1 { 1_546_275_796 } else { total })
}

/// `hash` must give an int's own hash for an int.
#[inline(always)]
fn combine_items(tuple: &Tuple, hash: impl Fn(&Value) -> Outcome<i64>) -> Outcome<i64> {
    match tuple.in_place() {
        // Coordinates are the most common of such keys.
        Some(items) if items.iter().all(|item| item.tag() == Tag::Int) => {
            combine(items.iter().map(|item| Ok(hash_int(item.bits() as i64))))
        }
        Some(items) => combine(items.iter().map(hash)),
        None => combine(tuple.iter().map(|item| hash(&item))),
    }
}

fn hash_frozen_set(set: &Set) -> i64 {
    let scatter = |hash: u64| (hash ^ 89_869_747 ^ hash << 16).wrapping_mul(3_644_798_167);
    let seed = (set.len() as u64 + 1).wrapping_mul(1_927_868_237);
    let total = set.live_slots().fold(seed, |total, (_, slot)| total ^ scatter(slot.hash as u64));
    let total = (total ^ total >> 11 ^ total >> 25).wrapping_mul(69_069).wrapping_add(907_133_923) as i64;
    if total == -1 { 590_923_713 } else { total }
}

/// A hash on which equal values agree, and that no program can see.
#[inline]
pub fn quick_hash(value: &Value) -> Outcome<u64> {
    quick_hash_at(value, 0)
}

#[inline(always)]
fn quick_hash_at(value: &Value, depth: u32) -> Outcome<u64> {
    // Keys come from files, so the seed is secret, like the interpreter's.
    let hasher = foldhash::fast::FixedState::with_seed(host::get().hashing.secret[0]);
    if let Some(text) = Str::of(value) {
        let mut state = hasher.build_hasher();
        std::hash::Hasher::write(&mut state, text.bytes());
        Ok(std::hash::Hasher::finish(&state))
    } else if let Some(number) = value.as_int() {
        Ok(hasher.hash_one(hash_int(number)))
    } else {
        quick_digest(value, depth).map(|digest| hasher.hash_one(digest))
    }
}

#[inline(never)]
fn quick_digest(value: &Value, depth: u32) -> Outcome<i64> {
    match Tuple::of(value).filter(|_| depth < DEPTH_LIMIT) {
        Some(tuple) => combine_items(tuple, |item| match Str::of(item) {
            Some(_) => quick_hash_at(item, depth + 1).map(|hash| hash as i64),
            None => item.as_int().map_or_else(|| quick_digest(item, depth + 1), |number| Ok(hash_int(number))),
        }),
        None if crate::dates::TAGS.has(value.tag()) => Ok(crate::dates::key(value) as i64),
        None => hash_other(value, depth),
    }
}
