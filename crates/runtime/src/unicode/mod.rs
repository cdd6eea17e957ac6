//! The properties of code points, as the running interpreter has them. Rust's own tables follow another version of
//! Unicode, so only ASCII is answered here.

pub mod casing;

use std::ffi::c_int;

use crate::host;

/// The interpreter's functions on code points. They only read constant tables, so they need no GIL.
pub struct Database {
    pub is_space: extern "C" fn(u32) -> c_int,
    pub is_alpha: extern "C" fn(u32) -> c_int,
    pub is_digit: extern "C" fn(u32) -> c_int,
    pub is_numeric: extern "C" fn(u32) -> c_int,
    pub is_printable: extern "C" fn(u32) -> c_int,
    pub is_lower: extern "C" fn(u32) -> c_int,
    pub is_upper: extern "C" fn(u32) -> c_int,
    pub is_title: extern "C" fn(u32) -> c_int,
    /// Negative for what is not a decimal digit.
    pub decimal_value: extern "C" fn(u32) -> c_int,
    pub lower: extern "C" fn(u32) -> u32,
    pub upper: extern "C" fn(u32) -> u32,
}

macro_rules! properties {
    ($($(#[$doc:meta])* $name:ident: $ascii:pat,)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(code: u32) -> bool {
            if code < 0x80 { matches!(code as u8, $ascii) } else { (host::get().unicode.$name)(code) != 0 }
        }
    )*};
}

properties! {
    /// As `str.isspace`, which unlike `bytes.isspace` counts the four separators from U+001C.
    is_space: b'\t'..=b'\r' | 0x1C..=b' ',
    is_alpha: b'a'..=b'z' | b'A'..=b'Z',
    is_digit: b'0'..=b'9',
    is_numeric: b'0'..=b'9',
    is_printable: b' '..=b'~',
    is_lower: b'a'..=b'z',
    is_upper: b'A'..=b'Z',
}

/// Whether this is a title-case letter such as `ǅ`. An upper-case letter is not.
#[inline]
pub fn is_title(code: u32) -> bool {
    code >= 0x80 && (host::get().unicode.is_title)(code) != 0
}

#[inline]
pub fn is_cased(code: u32) -> bool {
    is_lower(code) || is_upper(code) || is_title(code)
}

#[inline]
pub fn is_decimal(code: u32) -> bool {
    decimal_value(code).is_some()
}

#[inline]
pub fn is_alnum(code: u32) -> bool {
    // Every digit, decimal or not, is numeric.
    is_alpha(code) || is_numeric(code)
}

#[inline]
pub fn decimal_value(code: u32) -> Option<u8> {
    match code {
        0x30..=0x39 => Some(code as u8 - b'0'),
        0..0x80 => None,
        _ => u8::try_from((host::get().unicode.decimal_value)(code)).ok(),
    }
}

/// The one-to-one mapping that `re` uses. `str.lower` may give several code points.
#[inline]
pub fn lower(code: u32) -> u32 {
    if code < 0x80 { (code as u8).to_ascii_lowercase().into() } else { (host::get().unicode.lower)(code) }
}

/// The one-to-one mapping that `re` uses. `str.upper` may give several code points.
#[inline]
pub fn upper(code: u32) -> u32 {
    if code < 0x80 { (code as u8).to_ascii_uppercase().into() } else { (host::get().unicode.upper)(code) }
}
