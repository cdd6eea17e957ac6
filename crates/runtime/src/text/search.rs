//! Finds bytes in bytes. A match of UTF-8 in UTF-8 always lies on borders of code points.
//!
//! Setting up `memmem` costs more than most searches take, so the nearest places are tried without it.

use std::iter;

use memchr::{memchr, memmem, memrchr};

use super::scan::{WINDOW, are_equal, equal_to, marks};

/// How many places are tried before a searcher is set up.
const NEAR: usize = 256;

/// Where `needle` first occurs.
#[inline(always)]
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
        [byte] if haystack.len() <= WINDOW => {
            marks(haystack, equal_to(byte)).checked_ilog2().map(|found| found as usize)
        }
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
        [byte] if haystack.len() <= WINDOW => marks(haystack, equal_to(byte)).count_ones() as usize,
        [byte] => memchr::memchr_iter(byte, haystack).count(),
        _ => occurrences(haystack, needle).count(),
    }
}

#[inline(always)]
fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    if haystack.len() > WINDOW {
        return memchr(byte, haystack);
    }
    Some(marks(haystack, equal_to(byte))).filter(|&found| found != 0).map(|found| found.trailing_zeros() as usize)
}

/// Looks for the places that have both the first and the last byte.
fn find_several(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let (places, last) = ((haystack.len() + 1).checked_sub(needle.len())?, needle.len() - 1);
    if haystack.len() <= WINDOW {
        let candidates = marks(haystack, equal_to(needle[0])) & marks(haystack, equal_to(needle[last])) >> last;
        return first_among(candidates, haystack, needle);
    }
    find_in_long(haystack, needle, places)
}

/// The first of the marked places at which `needle` occurs. It must fit at each.
#[inline(always)]
fn first_among(mut candidates: u64, haystack: &[u8], needle: &[u8]) -> Option<usize> {
    while candidates != 0 {
        let place = candidates.trailing_zeros() as usize;
        if are_equal(&haystack[place..place + needle.len()], needle) {
            return Some(place);
        }
        candidates &= candidates - 1;
    }
    None
}

#[inline(never)]
fn find_in_long(haystack: &[u8], needle: &[u8], places: usize) -> Option<usize> {
    let (near, last) = (places.min(NEAR), needle.len() - 1);
    for start in (0..near).step_by(WINDOW) {
        let end = near.min(start + WINDOW);
        let candidates = marks(&haystack[start..end], equal_to(needle[0]))
            & marks(&haystack[start + last..end + last], equal_to(needle[last]));
        if let Some(place) = first_among(candidates, &haystack[start..], needle) {
            return Some(start + place);
        }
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
