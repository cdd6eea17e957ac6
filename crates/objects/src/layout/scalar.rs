//! Ints, floats, strings and bytes.

use std::slice;

use num_bigint::{BigInt, BigUint, Sign};
use pyo3::ffi::{self, PyObject};

const DIGIT_BITS: u32 = 30;

/// CPython has one object for each of these.
pub const SHARED_INTS: std::ops::RangeInclusive<i64> = -5..=if cfg!(Py_3_15) { 1024 } else { 256 };

#[repr(C)]
struct Int {
    base: PyObject,
    /// Before 3.12, the number of digits, with the sign. Since then, that number above three bits that hold the sign.
    size: isize,
    digits: [u32; 0],
}

/// Whether an int is negative, and its digits from the lowest.
#[inline]
unsafe fn digits<'a>(object: *mut PyObject) -> (bool, &'a [u32]) {
    let int = object.cast::<Int>();
    // SAFETY: the object is an int, and has as many digits as it says.
    unsafe {
        let size = (*int).size;
        let (is_negative, count) =
            if cfg!(Py_3_12) { (size & 3 == 2, size as usize >> 3) } else { (size < 0, size.unsigned_abs()) };
        (is_negative, slice::from_raw_parts((&raw const (*int).digits).cast(), count))
    }
}

/// The value of an int, if it fits.
#[inline]
pub unsafe fn small_int(object: *mut PyObject) -> Option<i64> {
    // SAFETY: the object is an int.
    let (is_negative, digits) = unsafe { digits(object) };
    match *digits {
        [] => Some(0),
        [digit] => Some(if is_negative { -i64::from(digit) } else { digit.into() }),
        [_, _] | [_, _, _] => {
            let size = digits.iter().rfold(0, |high, &digit| high << DIGIT_BITS | i128::from(digit));
            i64::try_from(if is_negative { -size } else { size }).ok()
        }
        _ => None,
    }
}

/// Gives an int that nothing else holds another value, which is not zero, unless that needs more digits.
#[inline]
pub unsafe fn overwrite_int(object: *mut PyObject, number: i64) -> bool {
    let (int, size) = (object.cast::<Int>(), number.unsigned_abs());
    let count = (u64::BITS - size.leading_zeros()).div_ceil(DIGIT_BITS) as isize;
    // SAFETY: the object is an int, and has room for as many digits as it has.
    unsafe {
        if count > digits(object).1.len() as isize {
            return false;
        }
        (*int).size =
            if cfg!(Py_3_12) { count << 3 | (1 - number.signum() as isize) } else { count * number.signum() as isize };
        for index in 0..count {
            let digit = size >> (DIGIT_BITS * index as u32) & ((1 << DIGIT_BITS) - 1);
            (&raw mut (*int).digits).cast::<u32>().offset(index).write(digit as u32);
        }
    }
    true
}

pub unsafe fn big_int(object: *mut PyObject) -> BigInt {
    // SAFETY: the object is an int.
    let (is_negative, digits) = unsafe { digits(object) };
    let mut words = Vec::with_capacity(digits.len());
    let (mut pending, mut bits) = (0_u64, 0);
    for &digit in digits {
        pending |= u64::from(digit) << bits;
        bits += DIGIT_BITS;
        if bits >= u32::BITS {
            words.push(pending as u32);
            (pending, bits) = (pending >> u32::BITS, bits - u32::BITS);
        }
    }
    words.push(pending as u32);
    BigInt::from_biguint(if is_negative { Sign::Minus } else { Sign::Plus }, BigUint::new(words))
}

#[inline]
pub unsafe fn float(object: *mut PyObject) -> f64 {
    // SAFETY: the object is a float, whose structure is public.
    unsafe { (*object.cast::<ffi::PyFloatObject>()).ob_fval }
}

#[inline]
pub unsafe fn bytes<'a>(object: *mut PyObject) -> &'a [u8] {
    #[repr(C)]
    struct Bytes {
        base: ffi::PyVarObject,
        hash: isize,
        bytes: [u8; 0],
    }
    let bytes = object.cast::<Bytes>();
    // SAFETY: the object is a `bytes`, and is as long as it says.
    unsafe { slice::from_raw_parts((&raw const (*bytes).bytes).cast(), (*bytes).base.ob_size as usize) }
}

#[repr(C)]
struct Text {
    base: PyObject,
    length: usize,
    hash: i64,
    /// From the lowest: two bits for interning, three for the width of a unit, "compact" and "ASCII".
    state: u8,
}

/// The code points of a string, as it stores them.
pub enum Units<'a> {
    Ascii(&'a [u8]),
    Latin1(&'a [u8]),
    Narrow(&'a [u16]),
    Wide(&'a [u32]),
}

/// `None` for a string from one of the old interfaces that keep the characters apart from the object.
#[inline]
pub unsafe fn units<'a>(object: *mut PyObject) -> Option<Units<'a>> {
    const COMPACT: u8 = 1 << 5;
    const ASCII: u8 = 1 << 6;
    // SAFETY: the object is a string. In a compact one, the units follow the structure.
    unsafe {
        let Text { length, state, .. } = *object.cast::<Text>();
        if state & (COMPACT | ASCII) == COMPACT | ASCII {
            let start = object.cast::<ffi::PyASCIIObject>().add(1);
            return Some(Units::Ascii(slice::from_raw_parts(start.cast(), length)));
        }
        let start = object.cast::<ffi::PyCompactUnicodeObject>().wrapping_add(1);
        (state & COMPACT != 0).then(|| match state >> 2 & 7 {
            1 => Units::Latin1(slice::from_raw_parts(start.cast(), length)),
            2 => Units::Narrow(slice::from_raw_parts(start.cast(), length)),
            _ => Units::Wide(slice::from_raw_parts(start.cast(), length)),
        })
    }
}

/// The hash of a string, or -1 if it has not been computed.
#[inline]
pub unsafe fn cached_hash(object: *mut PyObject) -> i64 {
    // SAFETY: the object is a string.
    unsafe { (*object.cast::<Text>()).hash }
}

/// The key of the hash of strings.
pub fn hash_secret() -> [u64; 2] {
    unsafe extern "C" {
        // It is set before any module is loaded, and starts with the key.
        safe static _Py_HashSecret: [u64; 2];
    }
    _Py_HashSecret
}
