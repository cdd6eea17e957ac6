//! Lines end with `\n`, `\r\n` or `\r`, as in a file that Python opens as text.

use memchr::{memchr, memchr_iter, memchr2};

/// Where the text of the line at `start` ends.
#[inline]
pub(crate) fn text_end(data: &[u8], start: usize) -> usize {
    memchr2(b'\n', b'\r', &data[start..]).map_or(data.len(), |offset| start + offset)
}

/// Where the next line starts, after one whose text ends at `end`.
#[inline]
pub(crate) fn after(data: &[u8], end: usize) -> usize {
    match data[end..] {
        [] => end,
        [b'\r', b'\n', ..] => end + 2,
        _ => end + 1,
    }
}

#[inline]
pub(crate) fn next(data: &[u8], start: usize) -> usize {
    after(data, text_end(data, start))
}

/// How many lines end in `data`.
pub(crate) fn count(data: &[u8]) -> u64 {
    let feeds = memchr_iter(b'\n', data).count() as u64;
    if memchr(b'\r', data).is_none() {
        return feeds;
    }
    // Sums that fit a byte are what lets the compiler vectorize this.
    let lone_returns = |(bytes, following): (&[u8], &[u8])| {
        u64::from(bytes.iter().zip(following).map(|(&a, &b)| u8::from((a == b'\r') & (b != b'\n'))).sum::<u8>())
    };
    let inside: u64 = data.chunks(128).zip(data[1..].chunks(128)).map(lone_returns).sum();
    feeds + inside + u64::from(data.ends_with(b"\r"))
}
