//! Tests sixteen bytes at a time, and gives the answers as bits.
//!
//! Most text is short, and a loop over its bytes mispredicts at the end of every word. These loops branch only on the
//! length of the whole.

use wide::{i8x16, u8x16};

/// The most bytes that [`marks`] takes.
pub const WINDOW: usize = 64;

/// A bit for each byte that passes `test`, from the lowest.
#[inline(always)]
pub fn marks(bytes: &[u8], test: impl Fn(i8x16) -> i8x16) -> u64 {
    debug_assert!(bytes.len() <= WINDOW);
    let of = |lanes: [u8; 16]| u64::from(test(wide::bytemuck::cast(u8x16::from(lanes))).to_bitmask());
    let Some(&last) = bytes.last_chunk() else { return of(first_sixteen(bytes)) & ((1 << bytes.len()) - 1) };
    let whole = (0..).step_by(16).zip(bytes.as_chunks().0).fold(0, |marks, (start, &lanes)| marks | of(lanes) << start);
    whole | of(last) << (bytes.len() - 16)
}

/// Up to sixteen bytes, followed by anything.
///
/// Branches on the length of a word cannot be predicted. So where the processor allows it, this reads past the end.
#[inline(always)]
pub fn first_sixteen(bytes: &[u8]) -> [u8; 16] {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    {
        const PAGE: usize = 4096;
        if !bytes.is_empty() && bytes.as_ptr().addr() % PAGE <= PAGE - 16 {
            let lanes: std::arch::x86_64::__m128i;
            // SAFETY: memory is protected by whole pages, and all that is read lies in the page of the first byte.
            // Assembly is not bound to one allocation, and no caller lets the further bytes affect a result.
            unsafe {
                std::arch::asm!(
                    "movdqu {lanes}, [{start}]",
                    lanes = out(xmm_reg) lanes,
                    start = in(reg) bytes.as_ptr(),
                    options(pure, readonly, nostack, preserves_flags),
                );
            }
            return wide::bytemuck::cast(lanes);
        }
    }
    padded(bytes)
}

/// Up to sixteen bytes, followed by zeros, from loads that may overlap.
#[cfg_attr(target_arch = "x86_64", cold)]
#[cfg_attr(not(target_arch = "x86_64"), inline)]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let length = bytes.len();
    let ends = |first: u128, last: u128, size: usize| first | last << (8 * (length - size));
    let number = if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        ends(u64::from_le_bytes(first).into(), u64::from_le_bytes(last).into(), 8)
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        ends(u32::from_le_bytes(first).into(), u32::from_le_bytes(last).into(), 4)
    } else {
        bytes.iter().rfold(0, |high, &byte| high << 8 | u128::from(byte))
    };
    number.to_le_bytes()
}

/// Up to seven bytes as a little-endian number.
#[inline(always)]
pub fn short_word(bytes: &[u8]) -> u64 {
    u128::from_le_bytes(first_sixteen(bytes)) as u64 & ((1 << (8 * bytes.len())) - 1)
}

/// `left == right`, without a call for short ones.
#[inline(always)]
pub fn are_equal(left: &[u8], right: &[u8]) -> bool {
    if left.len() != right.len() {
        return false;
    }
    if left.len() > 16 {
        return std::ptr::eq(left, right) || left == right;
    }
    let same = u8x16::from(first_sixteen(left)).simd_eq(u8x16::from(first_sixteen(right))).to_bitmask();
    !same & ((1 << left.len()) - 1) == 0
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
#[inline(always)]
pub fn for_each_mark(mut marks: u64, start: usize, mut visit: impl FnMut(usize)) {
    while marks != 0 {
        visit(start + marks.trailing_zeros() as usize);
        marks &= marks - 1;
    }
}

/// Calls `visit` with the position of each byte that passes `test`.
#[inline(always)]
pub fn for_each_match(bytes: &[u8], test: impl Fn(i8x16) -> i8x16 + Copy, mut visit: impl FnMut(usize)) {
    for (start, window) in (0..).step_by(WINDOW).zip(bytes.chunks(WINDOW)) {
        for_each_mark(marks(window, test), start, &mut visit);
    }
}

/// Calls `visit` with each longest run of bytes that fail `is_gap`.
#[inline(always)]
pub fn for_each_word(
    bytes: &[u8],
    is_gap: impl Fn(i8x16) -> i8x16 + Copy,
    mut visit: impl FnMut(std::ops::Range<usize>),
) {
    let mut open = None;
    for (start, window) in (0..).step_by(WINDOW).zip(bytes.chunks(WINDOW)) {
        let all = u64::MAX >> (WINDOW - window.len());
        let letters = !marks(window, is_gap) & all;
        let mut borders = (letters ^ (letters << 1 | u64::from(open.is_some()))) & all;
        while borders != 0 {
            let mut next_border = || {
                let border = start + borders.trailing_zeros() as usize;
                borders &= borders.wrapping_sub(1);
                border
            };
            let first = open.take().unwrap_or_else(&mut next_border);
            match next_border() {
                end if end < start + WINDOW => visit(first..end),
                _ => open = Some(first),
            }
        }
    }
    open.into_iter().for_each(|first| visit(first..bytes.len()));
}
