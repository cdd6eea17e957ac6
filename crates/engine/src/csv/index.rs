//! Finds the borders of cells 64 bytes at a time.
//!
//! Each kind of byte that matters becomes a bitmask, and a running parity of the quotes tells which bytes are inside a
//! quoted cell. That is only true while every quote opens a cell, closes one or is doubled; an inch mark would turn
//! the rest of the file inside out. So the masks also check each quote's neighbours, and the index stops before the
//! first that is out of place. `record` then takes that one record.

use super::record::Dialect;

/// The most bytes indexed at once: few enough that offsets fit 16 bits, and that all stays in the nearest caches.
pub(super) const BATCH_SIZE: usize = 16 << 10;

const BLOCK: usize = 64;

pub(super) struct Index {
    /// The offset of the delimiter or the line end after each cell.
    cell_ends: Box<[u16; BATCH_SIZE + BLOCK]>,
    /// For each record, how many cells there are up to its end.
    record_ends: Vec<u16>,
    /// Whether any quoted cell holds a doubled quote.
    pub has_escapes: bool,
}

/// For each of a delimiter, a quote, `\r` and `\n`, which bytes of a block are one.
type Masks = [u64; 4];

impl Index {
    pub(super) fn new() -> Index {
        Index { cell_ends: Box::new([0; BATCH_SIZE + BLOCK]), record_ends: Vec::new(), has_escapes: false }
    }

    /// Indexes the records that end in `batch`, which starts with one, up to the first with a quote out of place.
    pub(super) fn build(&mut self, batch: &[u8], dialect: &Dialect) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
            // SAFETY: the processor has the features.
            unsafe { self.build_with_avx2(batch, dialect) }
        } else {
            self.build_with(batch, dialect, sse2_masks)
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.build_with(batch, dialect, portable_masks)
    }

    /// The ends of the cells of each record.
    #[inline]
    pub(super) fn records(&self) -> impl Iterator<Item = &[u16]> {
        let mut first = 0;
        self.record_ends.iter().map(move |&end| &self.cell_ends[std::mem::replace(&mut first, end.into())..end.into()])
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn build_with_avx2(&mut self, batch: &[u8], dialect: &Dialect) {
        use std::arch::x86_64::{_mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8, _mm256_set1_epi8};
        self.build_with(batch, dialect, |block, bytes| {
            // SAFETY: a block holds two vectors.
            let (low, high) =
                unsafe { (_mm256_loadu_si256(block.as_ptr().cast()), _mm256_loadu_si256(block[32..].as_ptr().cast())) };
            let mut masks = [0; 4];
            for (mask, byte) in masks.iter_mut().zip(bytes) {
                let byte = _mm256_set1_epi8(byte as i8);
                *mask = u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, byte)) as u32)
                    | u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, byte)) as u32) << 32;
            }
            masks
        });
    }

    #[inline(always)]
    fn build_with(&mut self, batch: &[u8], dialect: &Dialect, masks_of: impl Fn(&[u8; BLOCK], [u8; 4]) -> Masks) {
        assert!(batch.len() <= BATCH_SIZE);
        self.record_ends.clear();
        let bytes = [dialect.delimiter, dialect.quote.unwrap_or(0), b'\r', b'\n'];
        let quoting = if dialect.quote.is_some() { u64::MAX } else { 0 };
        let (blocks, rest) = batch.as_chunks::<BLOCK>();
        let mut padded = [0xFF; BLOCK];
        padded[..rest.len()].copy_from_slice(rest);

        // What the byte before a block was, in the lowest bit; `was_inside` in every bit.
        let (mut was_inside, mut was_border, mut was_closing, mut was_return) = (0, 1, 0, 0);
        let (mut cells, mut escapes) = (0, 0);
        for number in 0..=blocks.len() {
            let [delimiters, quotes, returns, feeds] = masks_of(blocks.get(number).unwrap_or(&padded), bytes);
            let quotes = quotes & quoting;
            let borders = delimiters | returns | feeds;
            let (mut counting, mut misplaced) = (u64::MAX, 0);
            if quotes | was_inside | was_closing != 0 {
                let inside = running_parity(quotes) ^ was_inside;
                let (opening, closing) = (quotes & inside, quotes & !inside);
                let after_closing = closing << 1 | was_closing;
                misplaced =
                    opening & !(borders << 1 | was_border | after_closing) | after_closing & !(borders | quotes);
                escapes |= opening & after_closing;
                counting = !inside & !misplaced & misplaced.wrapping_sub(1);
                (was_inside, was_closing) = ((inside as i64 >> 63) as u64, closing >> 63);
            }
            let mut line_ends = (returns | feeds & !(returns << 1 | was_return)) & counting;
            let cell_ends = delimiters & counting | line_ends;
            (was_border, was_return) = (borders >> 63, returns >> 63);

            while line_ends != 0 {
                let up_to_end = line_ends ^ (line_ends - 1);
                self.record_ends.push((cells + (cell_ends & up_to_end).count_ones() as usize) as u16);
                line_ends &= !up_to_end;
            }
            self.note_cell_ends(cells, (number * BLOCK) as u16, cell_ends);
            cells += cell_ends.count_ones() as usize;
            if misplaced != 0 {
                break;
            }
        }
        self.has_escapes = escapes != 0;
    }

    /// Writes eight offsets at a time, needed or not, since a branch for each would be mispredicted.
    #[inline(always)]
    fn note_cell_ends(&mut self, first: usize, offset: u16, mut mask: u64) {
        for group in self.cell_ends[first..first + BLOCK].as_chunks_mut::<8>().0 {
            for end in group {
                *end = offset + mask.trailing_zeros() as u16;
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }
}

/// Each bit becomes the parity of the bits up to it.
#[inline(always)]
fn running_parity(mut mask: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        mask ^= mask << shift;
    }
    mask
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn sse2_masks(block: &[u8; BLOCK], bytes: [u8; 4]) -> Masks {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};
    bytes.map(|byte| {
        block.as_chunks::<16>().0.iter().rev().fold(0, |mask, part| {
            // SAFETY: every x86-64 processor has SSE2, and a part is one vector.
            let found = unsafe {
                _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(part.as_ptr().cast()), _mm_set1_epi8(byte as i8)))
            };
            mask << 16 | found as u64
        })
    })
}

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_masks(block: &[u8; BLOCK], bytes: [u8; 4]) -> Masks {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7F; 8]);
    bytes.map(|byte| {
        block.as_chunks::<8>().0.iter().rev().fold(0, |mask, part| {
            let difference = u64::from_le_bytes(*part) ^ u64::from_ne_bytes([byte; 8]);
            let equal = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
            // The product gathers one bit of each byte in the highest.
            mask << 8 | (equal >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
        })
    })
}

#[cfg(test)]
mod tests {
    use super::super::record::Split;
    use super::*;

    /// Python's tests reach only the masks that this processor prefers.
    #[test]
    fn every_kind_of_mask_finds_the_cells_that_splitting_does() {
        let dialect = Dialect { delimiter: b',', quote: Some(b'"'), skips_spaces: false, max_row_size: 1 << 20 };
        let pieces = ["a", "é", "12345", ",", ",", ",\"x,\n\"\"y\",", "\n", "\r\n", "\r"];
        let mut seed = 1_u64;
        let mut random = |below: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % below
        };
        for _ in 0..200 {
            let data = (0..random(150)).map(|_| pieces[random(pieces.len())]).chain(["\n"]).collect::<String>();
            let (data, mut expected, mut spans, mut start) = (data.as_bytes(), Vec::new(), Vec::new(), 0);
            while start < data.len() {
                let Split::Whole { end } = dialect.split(data, start, true, &mut spans) else { panic!("broken") };
                expected.push(spans.iter().map(|span| span.end as u16).collect::<Vec<_>>());
                start = end;
            }
            let mut index = Index::new();
            let mut check = |build: &dyn Fn(&mut Index)| {
                build(&mut index);
                assert_eq!(index.records().collect::<Vec<_>>(), expected);
            };
            check(&|index| index.build(data, &dialect));
            check(&|index| index.build_with(data, &dialect, portable_masks));
            #[cfg(target_arch = "x86_64")]
            check(&|index| index.build_with(data, &dialect, sse2_masks));
        }
    }
}
