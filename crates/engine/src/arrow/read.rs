//! The cells of an array, as the values that `to_pylist` gives.

use std::borrow::Cow;
use std::ops::Range;

use augury_runtime::dates::{Civil, Date, DateTime, TimeDelta};
use augury_runtime::flag::{ASCII, PAYLOAD_SHIFT};
use augury_runtime::{Big, Bytes, Dict, ListBuilder, Str, Tag, Value};

/// An array that is valid but perhaps for its text, whose buffers are in Arrow's order. The first is empty if
/// no cell is null.
pub struct Array<'a> {
    pub layout: Layout,
    pub offset: usize,
    pub buffers: Vec<&'a [u8]>,
    pub children: Vec<Array<'a>>,
}

/// A `width` is that of a number or of an offset, in bytes.
pub enum Layout {
    Null,
    Bool,
    Signed {
        width: usize,
    },
    Unsigned {
        width: usize,
    },
    Float {
        width: usize,
    },
    Text {
        width: usize,
    },
    TextView,
    Bytes {
        width: usize,
    },
    Date,
    /// Without a zone. A unit is so many microseconds.
    Timestamp {
        unit: i64,
    },
    Duration {
        unit: i64,
    },
    List {
        width: usize,
    },
    /// The children have the struct's offset applied.
    Struct {
        names: Vec<String>,
    },
    /// The children are the indices and the values.
    Dictionary,
}

impl Array<'_> {
    /// `None` for a cell that native values cannot hold, such as a date after the year 9999 or broken UTF-8.
    ///
    /// # Safety
    /// Strings borrow from the buffers and from the array, which must outlive them and all that is made from them.
    #[inline(always)]
    pub unsafe fn get(&self, index: usize) -> Option<Value> {
        let at = self.offset + index;
        if self.buffers.first().is_some_and(|validity| !validity.is_empty() && !bit(validity, at)) {
            return Some(Value::NONE);
        }
        // SAFETY: as the caller promises.
        unsafe {
            match self.layout {
                Layout::Signed { width: 8 } => Some(self.signed(at, 8).into()),
                Layout::Float { width: 8 } => Some(f64::from_le_bytes(self.word(at)).into()),
                Layout::Text { width: 4 } => text(self.buffers[2], self.span(at, 4)),
                Layout::Text { .. } => text(self.buffers[2], self.span(at, 8)),
                Layout::TextView => self.viewed(at).and_then(|(buffer, span)| text(buffer, span)),
                _ => self.get_other(at),
            }
        }
    }

    /// The type of its cells, if each is a number that fits a word.
    pub fn number_tag(&self) -> Option<Tag> {
        match self.layout {
            Layout::Bool => Some(Tag::Bool),
            Layout::Signed { .. } | Layout::Unsigned { width: ..8 } => Some(Tag::Int),
            Layout::Float { .. } => Some(Tag::Float),
            _ => None,
        }
    }

    /// The word of each of these numbers. That of a null is arbitrary.
    pub fn numbers(&self, rows: Range<usize>) -> Cow<'_, [u64]> {
        let span = self.offset + rows.start..self.offset + rows.end;
        // SAFETY: any eight bytes are a word.
        let (misaligned, words, _) = unsafe { self.buffers[1].align_to() };
        match self.layout {
            Layout::Signed { width: 8 } | Layout::Float { width: 8 } if misaligned.is_empty() => {
                Cow::Borrowed(&words[span])
            }
            Layout::Bool => span.map(|at| bit(self.buffers[1], at).into()).collect(),
            Layout::Float { width: 4 } => {
                span.map(|at| f64::from(f32::from_le_bytes(self.word(at))).to_bits()).collect()
            }
            Layout::Signed { width } | Layout::Float { width } => {
                span.map(|at| self.signed(at, width) as u64).collect()
            }
            Layout::Unsigned { width } => {
                span.map(|at| self.signed(at, width) as u64 & u64::MAX >> (64 - 8 * width)).collect()
            }
            _ => unreachable!("it has no numbers"),
        }
    }

    /// Those of the rows whose number is null.
    pub fn nulls(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let (validity, span) = (self.buffers[0], self.offset + rows.start..self.offset + rows.end);
        let bytes =
            (span.start / 8..span.end.div_ceil(8).min(validity.len())).filter(|&byte| validity[byte] != u8::MAX);
        let is_null = move |at: &usize| span.contains(at) && !bit(validity, *at);
        bytes.flat_map(|byte| 8 * byte..8 * byte + 8).filter(is_null).map(|at| at - self.offset)
    }

    #[inline(never)]
    unsafe fn get_other(&self, at: usize) -> Option<Value> {
        // SAFETY: as the caller of `get` promises.
        unsafe {
            Some(match &self.layout {
                Layout::Null => Value::NONE,
                Layout::Bool => bit(self.buffers[1], at).into(),
                &Layout::Unsigned { width } => {
                    let number = self.signed(at, width) as u64 & u64::MAX >> (64 - 8 * width);
                    i64::try_from(number).map_or_else(|_| Big::normalized(number.into()), Value::from)
                }
                Layout::Float { .. } => f64::from(f32::from_le_bytes(self.word(at))).into(),
                &Layout::Signed { width } => self.signed(at, width).into(),
                &Layout::Bytes { width } => Bytes::new(&self.buffers[2][self.span(at, width)]).into(),
                Layout::Date => Date::new(Civil::from_ordinal(self.signed(at, 4) + Civil::EPOCH_ORDINAL)?, None).into(),
                &Layout::Timestamp { unit } => {
                    DateTime::new(Civil::from_epoch(self.signed(at, 8).checked_mul(unit)?)?, None).into()
                }
                &Layout::Duration { unit } => TimeDelta(self.signed(at, 8).checked_mul(unit)?).into(),
                &Layout::List { width } => {
                    let items = self.span(at, width).map(|index| self.children[0].get(index));
                    items.collect::<Option<ListBuilder>>()?.finish().into()
                }
                Layout::Struct { names } => {
                    let dict = Dict::with_capacity(names.len());
                    for (name, field) in names.iter().zip(&self.children) {
                        dict.insert(Str::borrowed(name.as_bytes()).value(), field.get(at - self.offset)?).ok()?;
                    }
                    dict.into()
                }
                Layout::Dictionary => match self.children[0].get(at)?.as_int() {
                    Some(index) => self.children[1].get(index as usize)?,
                    None => Value::NONE,
                },
                Layout::Text { .. } | Layout::TextView => unreachable!("`get` reads these"),
            })
        }
    }

    #[inline(always)]
    fn word<const WIDTH: usize>(&self, at: usize) -> [u8; WIDTH] {
        self.buffers[1].as_chunks().0[at]
    }

    #[inline(always)]
    fn signed(&self, at: usize, width: usize) -> i64 {
        match width {
            8 => i64::from_le_bytes(self.word(at)),
            4 => i32::from_le_bytes(self.word(at)).into(),
            2 => i16::from_le_bytes(self.word(at)).into(),
            _ => i8::from_le_bytes(self.word(at)).into(),
        }
    }

    #[inline(always)]
    fn span(&self, at: usize, width: usize) -> Range<usize> {
        self.signed(at, width) as usize..self.signed(at + 1, width) as usize
    }

    /// A view is a length, and then either short text itself or a prefix, a buffer's number and an offset.
    #[inline(always)]
    fn viewed(&self, at: usize) -> Option<(&[u8], Range<usize>)> {
        let view: [u8; 16] = self.word(at);
        let field = |index: usize| u32::from_le_bytes(view.as_chunks().0[index]) as usize;
        // Short and long cells come in no order that could be predicted.
        let (buffer, start) =
            std::hint::select_unpredictable(field(0) <= 12, (1, 16 * at + 4), (2 + field(2), field(3)));
        Some((self.buffers.get(buffer)?, start..start + field(0)))
    }
}

/// # Safety
/// The string borrows from the buffer.
#[inline(always)]
unsafe fn text(buffer: &[u8], span: Range<usize>) -> Option<Value> {
    let bytes = buffer.get(span.clone())?;
    // Looking past the end of a short cell saves the branches on its length.
    let is_ascii = match buffer[span.start..].first_chunk() {
        Some(window) if bytes.len() <= WINDOW => high_bits(window) & ((1 << bytes.len()) - 1) == 0,
        _ => bytes.is_ascii(),
    };
    if !is_ascii {
        simdutf8::basic::from_utf8(bytes).ok()?;
    }
    let head = Tag::Str as u64 | if is_ascii { ASCII } else { 0 } | (bytes.len() as u64) << PAYLOAD_SHIFT;
    // SAFETY: these are the words of a string that owns nothing.
    Some(unsafe { Value::from_words(head, bytes.as_ptr() as u64, std::ptr::null_mut()) })
}

const WINDOW: usize = 48;

/// The highest bit of each byte.
#[inline(always)]
fn high_bits(window: &[u8; WINDOW]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: each load is of sixteen bytes of the window, and every such processor has SSE2.
    let bits = |part: &[u8; 16]| unsafe {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
        _mm_movemask_epi8(_mm_loadu_si128(part.as_ptr().cast())) as u64
    };
    #[cfg(not(target_arch = "x86_64"))]
    let bits = |part: &[u8; 16]| part.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte >> 7));
    window.as_chunks().0.iter().rev().fold(0, |all, part| all << 16 | bits(part))
}

#[inline]
fn bit(bits: &[u8], at: usize) -> bool {
    bits[at / 8] >> (at % 8) & 1 != 0
}
