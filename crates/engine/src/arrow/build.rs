//! Columns whose type is decided by all their cells.
//!
//! Workers [`encode`] cells as bytes, since values cannot leave their thread. A [`ColumnBuilder`] takes them in order.

use augury_runtime::dates::{Civil, Date, DateTime};
use augury_runtime::{Str, Tag, Tags, Value};

/// Longer text is left to the caller, so that a batch's offsets fit 32 bits.
const LONGEST_TEXT: usize = 1 << 28;
const MOST_RESERVED: usize = 1 << 27;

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
    let Cell { tag, word, text } = Cell::of(value);
    out.push(tag as u8);
    out.extend_from_slice(&word.to_le_bytes());
    out.extend_from_slice(text);
    tag != Tag::Object
}

/// Appends a column's name, if `value` can be one.
pub fn encode_name(out: &mut Vec<u8>, value: &Value) -> bool {
    value.tag() == Tag::Str && encode(out, value)
}

/// Starts a *block* of rows, whose cells follow column by column. Each column is either [`encode_words`] or a cell for
/// each row.
pub fn encode_block(out: &mut Vec<u8>, rows: usize) {
    out.push(Tag::Absent as u8);
    out.extend_from_slice(&(rows as u64).to_le_bytes());
}

/// Appends the numbers at some positions as a column of a block.
pub fn encode_words(out: &mut Vec<u8>, tag: Tag, words: &[u64], positions: &[u32]) {
    encode_block(out, tag as usize);
    let start = out.len();
    out.resize(start + 8 * positions.len(), 0);
    for (bytes, &position) in out[start..].as_chunks_mut().0.iter_mut().zip(positions) {
        *bytes = words[position as usize].to_le_bytes();
    }
}

/// The cells in what [`encode`] wrote.
pub struct Decoder<'a>(pub &'a [u8]);

impl Decoder<'_> {
    /// The number of rows, if a block starts here.
    #[inline]
    pub fn block(&mut self) -> Option<usize> {
        (self.0.first() == Some(&(Tag::Absent as u8))).then(|| Some(self.next()?.word as usize))?
    }
}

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
    #[inline]
    pub fn of(value: &'a Value) -> Cell<'a> {
        let is_fit = |text: &&Str| {
            text.bytes().len() <= LONGEST_TEXT && (text.is_ascii() || simdutf8::basic::from_utf8(text.bytes()).is_ok())
        };
        let (tag, word) = if matches!(value.tag(), Tag::None | Tag::Bool | Tag::Int | Tag::Float) {
            (value.tag(), value.bits())
        } else if let Some(text) = Str::of(value).filter(is_fit) {
            return Cell { tag: Tag::Str, word: text.bytes().len() as u64, text: text.bytes() };
        } else if let Some(date) = Date::of(value) {
            (Tag::Date, (date.civil.ordinal() - Civil::EPOCH_ORDINAL) as u64)
        } else if let Some(moment) = DateTime::of(value).filter(|moment| moment.zone.is_none()) {
            (Tag::DateTime, moment.instant() as u64)
        } else {
            (Tag::Object, 0)
        };
        Cell { tag, word, text: &[] }
    }

    /// A cell that gives the very value back. So NumPy's scalars keep their tags, and the caller keeps a NaN, which
    /// has an identity, and a time in the hour that a clock repeats.
    #[inline(always)]
    fn exactly(value: &'a Value) -> Cell<'a> {
        let number = |tag| Cell { tag, word: value.bits(), text: &[] };
        match value.tag() {
            Tag::Float | Tag::Float64 if f64::from_bits(value.bits()).is_nan() => number(Tag::Object),
            tag @ (Tag::None | Tag::Bool | Tag::Int | Tag::Float | Tag::Float64 | Tag::Int64 | Tag::NumpyBool) => {
                number(tag)
            }
            Tag::DateTime if DateTime::of(value).is_some_and(|moment| moment.fold) => {
                Cell { tag: Tag::Object, word: 0, text: &[] }
            }
            _ => Cell::of(value),
        }
    }

    pub fn text(self) -> &'a [u8] {
        self.text
    }

    /// `None` for a value that the caller kept.
    pub fn value(self) -> Option<Value> {
        Some(match self.tag {
            Tag::Object => return None,
            Tag::Str => Str::new(self.text).into(),
            Tag::Float => f64::from_bits(self.word).into(),
            Tag::Date => Date::new(Civil::from_ordinal(self.word as i64 + Civil::EPOCH_ORDINAL)?, None).into(),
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

    /// Takes a column of a block, as the cells of `rows`.
    pub fn put_block(&mut self, rows: std::ops::Range<usize>, cells: &mut Decoder) {
        let Some(tag) = cells.block() else { return rows.zip(cells).for_each(|(row, cell)| self.put(row, cell)) };
        let words;
        (words, cells.0) = cells.0.split_at(8 * rows.len());
        self.pad(rows.start);
        self.tags.resize(rows.end, Tag::ALL[tag]);
        self.words.extend(words.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)));
    }

    /// Appends a value that [`ColumnBuilder::cells`] will give back as it is. Gives false if the caller must keep it.
    #[inline(always)]
    pub fn push(&mut self, value: &Value) -> bool {
        let cell = match Str::of(value) {
            Some(text) if text.is_ascii() && text.bytes().len() <= LONGEST_TEXT => {
                Cell { tag: Tag::Str, word: text.bytes().len() as u64, text: text.bytes() }
            }
            _ => Cell::exactly(value),
        };
        self.tags.push(cell.tag);
        self.words.push(cell.word);
        if !cell.text.is_empty() {
            self.text.extend_from_slice(cell.text);
        }
        cell.tag != Tag::Object
    }

    pub fn append(&mut self, other: &ColumnBuilder) {
        self.tags.extend_from_slice(&other.tags);
        self.words.extend_from_slice(&other.words);
        self.text.extend_from_slice(&other.text);
    }

    /// Makes room for more cells.
    pub fn reserve(&mut self, rows: usize, text_per_row: usize) {
        self.tags.reserve(rows);
        self.words.reserve(rows);
        // It is a guess, which may be far too high.
        let _ = self.text.try_reserve((rows * text_per_row).min(MOST_RESERVED));
    }

    /// A little more than the mean so far.
    pub fn text_per_row(&self) -> usize {
        (self.text.len() + self.text.len() / 8).div_ceil(self.tags.len().max(1))
    }

    #[inline]
    pub fn tags(&self) -> &[Tag] {
        &self.tags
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
        let count = |wanted| self.tags.iter().filter(|&&other| other == wanted).count();
        let nulls = count(Tag::None);
        if tag == Tag::Object || tag != Tag::None && count(tag) + nulls < self.tags.len() {
            return Err(self);
        }
        let validity = match nulls {
            0 => vec![u64::MAX; self.tags.len().div_ceil(64)],
            _ => packed(self.tags.iter().map(|&tag| u64::from(tag != Tag::None)), 1),
        };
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

    /// Takes the cells that were pushed as an array of the type `tag`, if that changes no value. Text gets offsets of
    /// 64 bits, a bool a whole byte, and a null among floats the bits of a NaN.
    pub fn take_as(&mut self, tag: Tag, nan_is_null: bool) -> Option<Built> {
        let own = match tag {
            Tag::Bool => Tag::Bool | Tag::NumpyBool,
            Tag::Int => Tag::Int | Tag::Int64,
            Tag::Float => Tag::Float | Tag::Float64,
            _ => Tags::from(tag),
        };
        let is_converted = |other| tag == Tag::Float && matches!(other, Tag::Int | Tag::Int64);
        let fits = |other, word: u64| match other {
            Tag::None => true,
            Tag::Object => f64::from_bits(word).is_nan() && (nan_is_null || tag == Tag::Float),
            _ => is_converted(other) && (word as i64).unsigned_abs() <= 1 << 53,
        };
        let is_uniform = self.tags.iter().fold(true, |is_uniform, &other| is_uniform & (other == self.tags[0]))
            && self.tags.first().is_none_or(|&first| own.has(first));
        if !is_uniform && !self.tags.iter().zip(&self.words).all(|(&other, &word)| own.has(other) || fits(other, word))
        {
            return None;
        }
        let ColumnBuilder { tags, mut words, text } = std::mem::take(self);
        let mut validity = Vec::new();
        if !is_uniform {
            let is_valid = |&other: &Tag| u64::from(other != Tag::None && !(other == Tag::Object && nan_is_null));
            let bits = |tags: &[Tag]| tags.iter().rev().fold(0, |bits, other| bits << 1 | is_valid(other));
            validity = tags.chunks(64).map(bits).collect();
            for (&other, word) in tags.iter().zip(&mut words).filter(|&(&other, _)| !own.has(other)) {
                *word = match other {
                    _ if tag != Tag::Float => 0,
                    Tag::None => f64::NAN.to_bits(),
                    Tag::Object => *word,
                    _ => (*word as i64 as f64).to_bits(),
                };
            }
        }
        match tag {
            Tag::Bool => words = packed(words.into_iter(), 8),
            Tag::Date => words = packed(words.into_iter().map(|days| u64::from(days as u32)), 32),
            Tag::Str => {
                let end = words.iter_mut().fold(0, |start, word| start + std::mem::replace(word, start));
                words.push(end);
            }
            _ => {}
        }
        Some(Built { tag, buffers: vec![validity, words], text })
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
