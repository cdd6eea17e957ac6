//! Columns whose type is decided by all their cells.
//!
//! Workers [`encode`] cells as bytes, since values cannot leave their thread. A [`ColumnBuilder`] takes them in order.

use augury_runtime::dates::{Civil, Date, DateTime};
use augury_runtime::{Str, Tag, Value};

use super::read::EPOCH_DAY;

/// Longer text is left to the caller, so that a batch's offsets fit 32 bits.
const LONGEST_TEXT: usize = 1 << 28;

/// A cell's tag, and its word: a number, the days or microseconds since 1970, or the length of its text.
/// With [`Tag::Object`], the caller keeps the value.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub tag: Tag,
    word: u64,
    text: &'a [u8],
}

/// Appends a cell. Gives false if that is only a mark for a value which the caller must keep.
#[inline]
pub fn encode(out: &mut Vec<u8>, value: &Value) -> bool {
    let mut put = |tag: Tag, word: u64, text: &[u8]| {
        out.push(tag as u8);
        out.extend_from_slice(&word.to_le_bytes());
        out.extend_from_slice(text);
        tag != Tag::Object
    };
    let is_fit = |text: &&Str| {
        text.bytes().len() <= LONGEST_TEXT && (text.is_ascii() || simdutf8::basic::from_utf8(text.bytes()).is_ok())
    };
    if matches!(value.tag(), Tag::None | Tag::Bool | Tag::Int | Tag::Float) {
        put(value.tag(), value.bits(), &[])
    } else if let Some(text) = Str::of(value).filter(is_fit) {
        put(Tag::Str, text.bytes().len() as u64, text.bytes())
    } else if let Some(date) = Date::of(value) {
        put(Tag::Date, (date.civil.ordinal() - EPOCH_DAY) as u64, &[])
    } else if let Some(moment) = DateTime::of(value).filter(|moment| moment.zone.is_none()) {
        put(Tag::DateTime, moment.instant() as u64, &[])
    } else {
        put(Tag::Object, 0, &[])
    }
}

/// Appends a column's name, if `value` can be one.
pub fn encode_name(out: &mut Vec<u8>, value: &Value) -> bool {
    value.tag() == Tag::Str && encode(out, value)
}

/// The cells in what [`encode`] wrote.
pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Iterator for Decoder<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let ([tag, word @ ..], rest) = self.0.split_first_chunk::<9>()?;
        let (tag, word) = (Tag::ALL[usize::from(*tag)], u64::from_le_bytes(*word));
        let text;
        (text, self.0) = rest.split_at(if tag == Tag::Str { word as usize } else { 0 });
        Some(Cell { tag, word, text })
    }
}

impl<'a> Cell<'a> {
    pub fn text(self) -> &'a [u8] {
        self.text
    }

    /// `None` for a value that the caller kept.
    pub fn value(self) -> Option<Value> {
        Some(match self.tag {
            Tag::Object => return None,
            Tag::Str => Str::new(self.text).into(),
            Tag::Float => f64::from_bits(self.word).into(),
            Tag::Date => Date::new(Civil::from_ordinal(self.word as i64 + EPOCH_DAY)?, None).into(),
            Tag::DateTime => DateTime::new(Civil::from_epoch(self.word as i64)?, None).into(),
            tag => Value::immediate(tag, 0, self.word),
        })
    }
}

#[derive(Default)]
pub struct ColumnBuilder {
    tags: Vec<Tag>,
    words: Vec<u64>,
    text: Vec<u8>,
}

/// An array's type, and its buffers in Arrow's order. They are words so that they are aligned, but for the text.
pub struct Built {
    pub tag: Tag,
    pub buffers: Vec<Vec<u64>>,
    pub text: Vec<u8>,
}

impl ColumnBuilder {
    /// Makes `cell` that of row number `row`. The rows that were passed over are null.
    #[inline]
    pub fn put(&mut self, row: usize, cell: Cell) {
        self.pad(row);
        self.tags.push(cell.tag);
        self.words.push(cell.word);
        self.text.extend_from_slice(cell.text);
    }

    #[inline]
    pub fn pad(&mut self, rows: usize) {
        if self.tags.len() < rows {
            self.tags.resize(rows, Tag::None);
            self.words.resize(rows, 0);
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut rest = &self.text[..];
        self.tags.iter().zip(&self.words).map(move |(&tag, &word)| {
            let text;
            (text, rest) = rest.split_at(if tag == Tag::Str { word as usize } else { 0 });
            Cell { tag, word, text }
        })
    }

    /// The array, if all cells that are not null have one type that it knows.
    pub fn build(self) -> Result<Built, ColumnBuilder> {
        let tag = self.tags.iter().copied().find(|&tag| tag != Tag::None).unwrap_or(Tag::None);
        if tag == Tag::Object || self.tags.iter().any(|&other| other != tag && other != Tag::None) {
            return Err(self);
        }
        let validity = packed(self.tags.iter().map(|&tag| u64::from(tag != Tag::None)), 1);
        let words = self.words.iter().copied();
        let data = match tag {
            Tag::Bool => packed(words, 1),
            Tag::Date => packed(words.map(|days| u64::from(days as u32)), 32),
            Tag::Str => {
                let ends = words.scan(0, |end, length| {
                    *end += length;
                    Some(*end)
                });
                packed([0].into_iter().chain(ends), 32)
            }
            _ => self.words,
        };
        Ok(Built { tag, buffers: vec![validity, data], text: self.text })
    }
}

/// Numbers of `width` bits, side by side.
fn packed(numbers: impl Iterator<Item = u64>, width: usize) -> Vec<u64> {
    let mut words = Vec::with_capacity(numbers.size_hint().0 * width / 64 + 1);
    for (index, number) in numbers.enumerate() {
        match (index * width % 64, words.last_mut()) {
            (shift @ 1.., Some(word)) => *word |= number << shift,
            _ => words.push(number),
        }
    }
    words
}
