//! Tests sixteen bytes at a time, and gives the answers as bits.
//!
//! Most text is short, and a loop over its bytes mispredicts at the end of every word. These loops branch only on the
//! length of the whole.

use wide::{i8x16, u8x16};

/// The most bytes that [`marks`] takes.
pub const WINDOW: usize = 64;

/// A bit for each byte that passes `test`, from the lowest.
#[inline]
pub fn marks(bytes: &[u8], test: impl Fn(i8x16) -> i8x16) -> u64 {
    debug_assert!(bytes.len() <= WINDOW);
    let of = |lanes: [u8; 16]| u64::from(test(wide::bytemuck::cast(u8x16::from(lanes))).to_bitmask());
    let Some(&last) = bytes.last_chunk() else { return of(padded(bytes)) & ((1 << bytes.len()) - 1) };
    let whole = (0..).step_by(16).zip(bytes.as_chunks().0).fold(0, |marks, (start, &lanes)| marks | of(lanes) << start);
    whole | of(last) << (bytes.len() - 16)
}

/// Fewer than sixteen bytes, followed by zeros.
#[inline]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let words = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            [u64::from_le_bytes(first), u64::from_le_bytes(last) >> 8 >> (8 * (15 - bytes.len()))]
        }
        _ => [short_word(bytes), 0],
    };
    wide::bytemuck::cast(words.map(u64::to_le))
}

/// Up to seven bytes as a little-endian number, from loads that may overlap.
#[inline]
pub fn short_word(bytes: &[u8]) -> u64 {
    let byte = |index: usize| u64::from(bytes[index]) << (8 * index);
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (bytes.len() - 4))
        }
        _ if bytes.is_empty() => 0,
        _ => byte(0) | byte(bytes.len() / 2) | byte(bytes.len() - 1),
    }
}

#[inline]
pub fn equal_to(byte: u8) -> impl Fn(i8x16) -> i8x16 + Copy {
    move |lanes| lanes.simd_eq(i8x16::splat(byte as i8))
}

/// Both ends are ASCII, and are included.
#[inline]
pub fn between(low: u8, high: u8) -> impl Fn(i8x16) -> i8x16 + Copy {
    move |lanes| lanes.simd_gt(i8x16::splat(low as i8 - 1)) & lanes.simd_lt(i8x16::splat(high as i8 + 1))
}

/// Calls `visit` with the position of each bit that is set, counted from `start`.
#[inline]
pub fn for_each_mark(mut marks: u64, start: usize, mut visit: impl FnMut(usize)) {
    while marks != 0 {
        visit(start + marks.trailing_zeros() as usize);
        marks &= marks - 1;
    }
}

/// Calls `visit` with the position of each byte that passes `test`.
#[inline]
pub fn for_each_match(bytes: &[u8], test: impl Fn(i8x16) -> i8x16 + Copy, mut visit: impl FnMut(usize)) {
    for (start, window) in (0..).step_by(WINDOW).zip(bytes.chunks(WINDOW)) {
        for_each_mark(marks(window, test), start, &mut visit);
    }
}

/// Calls `visit` with each longest run of bytes that fail `is_gap`.
#[inline]
pub fn for_each_word(
    bytes: &[u8],
    is_gap: impl Fn(i8x16) -> i8x16 + Copy,
    mut visit: impl FnMut(std::ops::Range<usize>),
) {
    let mut open = None;
    for (start, window) in (0..).step_by(WINDOW).zip(bytes.chunks(WINDOW)) {
        let all = u64::MAX >> (WINDOW - window.len());
        let letters = !marks(window, is_gap) & all;
        let borders = (letters ^ (letters << 1 | u64::from(open.is_some()))) & all;
        for_each_mark(borders, start, |border| match open.take() {
            Some(first) => visit(first..border),
            None => open = Some(border),
        });
    }
    open.into_iter().for_each(|first| visit(first..bytes.len()));
}
