//! Finds bytes in bytes. A match of UTF-8 in UTF-8 always lies on borders of code points.
//!
//! Setting up `memmem` costs more than most searches take, so the nearest places are tried without it.

use std::iter;

use memchr::{memchr, memmem, memrchr};

/// How many places are tried before a searcher is set up.
const NEAR: usize = 128;

/// Where `needle` first occurs.
#[inline]
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(0),
        [byte] => find_byte(haystack, byte),
        _ => find_several(haystack, needle),
    }
}

/// Where `needle` last occurs.
#[inline]
pub fn rfind(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(haystack.len()),
        [byte] => memrchr(byte, haystack),
        _ => rfind_several(haystack, needle),
    }
}

/// Where `needle`, which is not empty, occurs from left to right without overlap.
#[inline]
pub fn occurrences(haystack: &[u8], needle: &[u8]) -> impl Iterator<Item = usize> {
    let mut from = 0;
    iter::from_fn(move || {
        let found = from + find(&haystack[from..], needle)?;
        from = found + needle.len();
        Some(found)
    })
}

/// How many [`occurrences`] there are.
#[inline]
pub fn count(haystack: &[u8], needle: &[u8]) -> usize {
    match *needle {
        [byte] => memchr::memchr_iter(byte, haystack).count(),
        _ => occurrences(haystack, needle).count(),
    }
}

#[inline]
fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    if haystack.len() < 16 { haystack.iter().position(|&other| other == byte) } else { memchr(byte, haystack) }
}

fn find_several(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let places = (haystack.len() + 1).checked_sub(needle.len())?;
    let near = places.min(NEAR);
    let mut from = 0;
    while let Some(skipped) = find_byte(&haystack[from..near], needle[0]) {
        if occurs_at(haystack, needle, from + skipped) {
            return Some(from + skipped);
        }
        from += skipped + 1;
    }
    if near == places { None } else { Some(near + memmem::find(&haystack[near..], needle)?) }
}

fn rfind_several(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let mut until = (haystack.len() + 1).checked_sub(needle.len())?;
    let far = until.saturating_sub(NEAR);
    while let Some(found) = memrchr(needle[0], &haystack[far..until]) {
        until = far + found;
        if occurs_at(haystack, needle, until) {
            return Some(until);
        }
    }
    if far == 0 { None } else { memmem::rfind(&haystack[..far + needle.len() - 1], needle) }
}

/// Looks at the last byte first, which settles most mismatches without a call.
#[inline]
fn occurs_at(haystack: &[u8], needle: &[u8], place: usize) -> bool {
    let candidate = &haystack[place..place + needle.len()];
    candidate.last() == needle.last() && candidate == needle
}
