//! The cells of an array, as the values that `to_pylist` gives.

use augury_runtime::dates::{Civil, Date, DateTime, TimeDelta};
use augury_runtime::{Big, Bytes, Dict, ListBuilder, Str, Value};

/// The ordinal of the first day of 1970.
pub(super) const EPOCH_DAY: i64 = 719_163;

/// A valid array, whose buffers are in Arrow's order. The first is empty if no cell is null.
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
    /// `None` for a cell that native values cannot hold, such as a date after the year 9999.
    ///
    /// # Safety
    /// Strings borrow from the buffers and from the array, which must outlive them and all that is made from them.
    #[inline]
    pub unsafe fn get(&self, index: usize) -> Option<Value> {
        let at = self.offset + index;
        if self.buffers.first().is_some_and(|validity| !validity.is_empty() && !bit(validity, at)) {
            return Some(Value::NONE);
        }
        // SAFETY: as the caller promises.
        unsafe {
            match self.layout {
                Layout::Signed { width } => Some(self.signed(at, width).into()),
                Layout::Float { width: 8 } => Some(f64::from_le_bytes(self.word(at)).into()),
                Layout::Text { width } => Some(Str::borrowed(&self.buffers[2][self.span(at, width)]).into()),
                _ => self.get_other(at),
            }
        }
    }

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
                Layout::TextView => Str::borrowed(self.viewed(at)).into(),
                &Layout::Bytes { width } => Bytes::new(&self.buffers[2][self.span(at, width)]).into(),
                Layout::Date => Date::new(Civil::from_ordinal(self.signed(at, 4) + EPOCH_DAY)?, None).into(),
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
                Layout::Signed { .. } | Layout::Text { .. } => unreachable!("`get` reads these"),
            })
        }
    }

    #[inline]
    fn word<const WIDTH: usize>(&self, at: usize) -> [u8; WIDTH] {
        self.buffers[1].as_chunks().0[at]
    }

    #[inline]
    fn signed(&self, at: usize, width: usize) -> i64 {
        match width {
            8 => i64::from_le_bytes(self.word(at)),
            4 => i32::from_le_bytes(self.word(at)).into(),
            2 => i16::from_le_bytes(self.word(at)).into(),
            _ => i8::from_le_bytes(self.word(at)).into(),
        }
    }

    #[inline]
    fn span(&self, at: usize, width: usize) -> std::ops::Range<usize> {
        self.signed(at, width) as usize..self.signed(at + 1, width) as usize
    }

    /// A view is a length, and then either short text itself or a prefix, a buffer's number and an offset.
    fn viewed(&self, at: usize) -> &[u8] {
        let [length, buffer, offset] = [0, 2, 3].map(|field| self.signed(4 * at + field, 4) as usize);
        if length <= 12 {
            &self.buffers[1][16 * at + 4..][..length]
        } else {
            &self.buffers[2 + buffer][offset..][..length]
        }
    }
}

#[inline]
fn bit(bits: &[u8], at: usize) -> bool {
    bits[at / 8] >> (at % 8) & 1 != 0
}
