//! UTF-8 in which surrogates are allowed. All input is taken to be well formed.

/// The code points of a string, from either end.
#[derive(Clone)]
pub struct CodePoints<'a>(&'a [u8]);

impl<'a> CodePoints<'a> {
    #[inline]
    pub fn new(utf8: &'a [u8]) -> CodePoints<'a> {
        CodePoints(utf8)
    }

    /// The bytes that have not been read yet.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }
}

impl Iterator for CodePoints<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let (character, rest) = self.0.split_at_checked(width(*self.0.first()?))?;
        self.0 = rest;
        Some(decode(character))
    }
}

impl DoubleEndedIterator for CodePoints<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u32> {
        let (rest, character) = self.0.split_at(self.0.iter().rposition(|&byte| is_start(byte))?);
        self.0 = rest;
        Some(decode(character))
    }
}

/// Whether a code point starts with this byte.
#[inline]
pub fn is_start(byte: u8) -> bool {
    byte as i8 >= -0x40
}

/// How many bytes the code point has that starts with `first`.
#[inline]
pub fn width(first: u8) -> usize {
    if first < 0x80 { 1 } else { first.leading_ones() as usize }
}

/// How many code points start in `utf8`.
#[inline]
pub fn count(utf8: &[u8]) -> usize {
    // Sums of single bytes make the widest vectors.
    utf8.chunks(192).map(|chunk| usize::from(chunk.iter().map(|&byte| u8::from(is_start(byte))).sum::<u8>())).sum()
}

/// Where the code point starts that has `skipped` others before it. The end counts as a start.
#[inline]
pub fn skip(utf8: &[u8], mut skipped: usize) -> Option<usize> {
    let mut offset = 0;
    for word in utf8.as_chunks::<8>().0 {
        let word = u64::from_ne_bytes(*word);
        let starts = (!word >> 7 | word >> 6) & 0x0101_0101_0101_0101;
        let Some(left) = skipped.checked_sub((starts.wrapping_mul(0x0101_0101_0101_0101) >> 56) as usize) else {
            break;
        };
        (skipped, offset) = (left, offset + 8);
    }
    (offset..=utf8.len()).filter(|&offset| utf8.get(offset).is_none_or(|&byte| is_start(byte))).nth(skipped)
}

/// The bytes of a code point.
#[inline]
pub fn encode(code: u32, room: &mut [u8; 4]) -> &[u8] {
    let tail = |shift: u32| 0x80 | (code >> shift & 0x3F) as u8;
    let width;
    (*room, width) = match code {
        0..0x80 => ([code as u8, 0, 0, 0], 1),
        0x80..0x800 => ([0xC0 | (code >> 6) as u8, tail(0), 0, 0], 2),
        0x800..0x1_0000 => ([0xE0 | (code >> 12) as u8, tail(6), tail(0), 0], 3),
        _ => ([0xF0 | (code >> 18) as u8, tail(12), tail(6), tail(0)], 4),
    };
    &room[..width]
}

#[inline]
fn decode(character: &[u8]) -> u32 {
    match *character {
        [only] => only.into(),
        _ => {
            let first = u32::from(character[0] & 0x7F >> character.len());
            character[1..].iter().fold(first, |code, &byte| code << 6 | u32::from(byte & 0x3F))
        }
    }
}
