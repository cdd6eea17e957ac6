//! Models of `str` and `bytes`. Where the two types have the same method, one function serves both through [`Text`].

/// Declares a method of both `str` and `bytes`.
macro_rules! method_of_both {
    ($models:ident, $signature:literal, $function:ident) => {
        $models.add(concat!("str.", $signature), $function::<$crate::Str>);
        $models.add(concat!("bytes.", $signature), $function::<$crate::Bytes>);
    };
}

mod case;
mod classify;
mod codecs;
mod edit;
mod find;
mod operators;
mod pad;
mod split;
mod translate;

use std::ops::Range;

use crate::model::{Models, Returned};
use crate::text::{CodePoints, byte_offset};
use crate::{Bytes, Failure, Outcome, Str, StrBuilder, Value, unicode};

pub(super) fn declare(models: &mut Models) {
    case::declare(models);
    classify::declare(models);
    codecs::declare(models);
    edit::declare(models);
    find::declare(models);
    operators::declare(models);
    pad::declare(models);
    split::declare(models);
    translate::declare(models);
}

/// A `str` or a `bytes`. Its items are code points or bytes, a position counts items, and an offset counts bytes.
trait Text: Clone + Returned {
    fn of(value: &Value) -> Option<&Self>;
    fn bytes(&self) -> &[u8];
    fn view(&self, range: Range<usize>) -> Self;
    fn push_part_to(&self, range: Range<usize>, builder: &mut StrBuilder);
    fn finish(builder: StrBuilder) -> Self;
    /// Whether each item is one byte.
    fn is_narrow(&self) -> bool;
    fn is_space(item: u32) -> bool;
    fn is_line_break(item: u32) -> bool;
    fn position_of(&self, offset: usize) -> usize;
    /// A negative position counts from the end, and the length is a position.
    fn offset_of(&self, position: i64) -> Option<usize>;

    #[inline(always)]
    fn size(&self) -> usize {
        self.bytes().len()
    }

    #[inline(always)]
    fn length(&self) -> usize {
        self.position_of(self.size())
    }

    #[inline(always)]
    fn push_to(&self, builder: &mut StrBuilder) {
        self.push_part_to(0..self.size(), builder);
    }

    /// The offset of a slice's bound, which may lie beyond either end.
    #[inline(always)]
    fn clamped_offset(&self, position: i64) -> usize {
        self.offset_of(position).unwrap_or(if position < 0 { 0 } else { self.size() })
    }

    /// The offsets of the first item in `range` that passes `test`, or the empty range at the end.
    #[inline(always)]
    fn first_where(&self, range: Range<usize>, test: impl Fn(u32) -> bool) -> Range<usize> {
        let (part, end) = (&self.bytes()[range.clone()], range.end);
        if self.is_narrow() {
            let found = part.iter().position(|&byte| test(byte.into()));
            return found.map_or(end..end, |found| range.start + found..range.start + found + 1);
        }
        let mut codes = CodePoints::new(part);
        loop {
            let start = end - codes.rest().len();
            if codes.next().is_none_or(&test) {
                return start..end - codes.rest().len();
            }
        }
    }

    /// The offset behind the last item in `range` that passes `test`, or the start.
    #[inline(always)]
    fn end_of_last_where(&self, range: Range<usize>, test: impl Fn(u32) -> bool) -> usize {
        let (part, start) = (&self.bytes()[range.clone()], range.start);
        if self.is_narrow() {
            return part.iter().rposition(|&byte| test(byte.into())).map_or(start, |found| start + found + 1);
        }
        let mut codes = CodePoints::new(part);
        loop {
            let end = start + codes.rest().len();
            if codes.next_back().is_none_or(&test) {
                return end;
            }
        }
    }
}

impl Text for Str {
    #[inline(always)]
    fn of(value: &Value) -> Option<&Str> {
        Str::of(value)
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        Str::bytes(self)
    }

    #[inline(always)]
    fn view(&self, range: Range<usize>) -> Str {
        Str::view(self, range)
    }

    #[inline(always)]
    fn push_part_to(&self, range: Range<usize>, builder: &mut StrBuilder) {
        builder.push_part(self, range);
    }

    #[inline(always)]
    fn finish(builder: StrBuilder) -> Str {
        builder.finish()
    }

    #[inline(always)]
    fn is_narrow(&self) -> bool {
        self.is_ascii()
    }

    #[inline(always)]
    fn is_space(item: u32) -> bool {
        unicode::is_space(item)
    }

    #[inline(always)]
    fn is_line_break(item: u32) -> bool {
        matches!(item, 0x0A..=0x0D | 0x1C..=0x1E | 0x85 | 0x2028 | 0x2029)
    }

    #[inline(always)]
    fn position_of(&self, offset: usize) -> usize {
        self.chars_before(offset)
    }

    #[inline(always)]
    fn offset_of(&self, position: i64) -> Option<usize> {
        Str::offset_of(self, position)
    }
}

impl Text for Bytes {
    #[inline(always)]
    fn of(value: &Value) -> Option<&Bytes> {
        Bytes::of(value)
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        Bytes::bytes(self)
    }

    #[inline(always)]
    fn view(&self, range: Range<usize>) -> Bytes {
        Bytes::view(self, range)
    }

    #[inline(always)]
    fn push_part_to(&self, range: Range<usize>, builder: &mut StrBuilder) {
        builder.push_bytes(&self.bytes()[range]);
    }

    #[inline(always)]
    fn finish(builder: StrBuilder) -> Bytes {
        builder.finish_bytes()
    }

    #[inline(always)]
    fn is_narrow(&self) -> bool {
        true
    }

    #[inline(always)]
    fn is_space(item: u32) -> bool {
        matches!(item, 0x09..=0x0D | 0x20)
    }

    #[inline(always)]
    fn is_line_break(item: u32) -> bool {
        matches!(item, 0x0A | 0x0D)
    }

    #[inline(always)]
    fn position_of(&self, offset: usize) -> usize {
        offset
    }

    #[inline(always)]
    fn offset_of(&self, position: i64) -> Option<usize> {
        byte_offset(self.size(), position)
    }
}

/// A builder for a result of about `size` bytes.
#[inline(always)]
fn builder_for(size: usize) -> Outcome<StrBuilder> {
    if crate::memory::may_allocate(size) { Ok(StrBuilder::with_capacity(size)) } else { Err(Failure::Decline) }
}

/// How often something may be done. A negative count means without end.
#[inline(always)]
fn limit(count: Option<i64>) -> usize {
    count.and_then(|count| usize::try_from(count).ok()).unwrap_or(usize::MAX)
}
