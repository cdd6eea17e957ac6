//! What lists and tuples have in common.

use super::{Index, border, position};
use crate::compare::same_or_equal;
use crate::model::{Maybe, Models};
use crate::{Failure, Iterable, ListBuilder, Outcome, Sequence, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("list.build(*items)", |items: &[Value]| ListBuilder::copy_of(items).finish()).internal();
    models.add("tuple.build(*items)", |items: &[Value]| ListBuilder::copy_of(items).finish_tuple()).internal();
    models.add("list(iterable=(), /)", |source| convert(source, Tag::List)).returns(Tag::List);
    models.add("tuple(iterable=(), /)", |source| convert(source, Tag::Tuple)).returns(Tag::Tuple);

    models.add("operator.getitem(sequence, index, /)", |sequence: &Sequence, Index(index)| {
        let index = if index < 0 { position(index, sequence.len())? } else { index as usize };
        sequence.get(index).ok_or(Failure::IndexError)
    });
    models.add("operator.contains(sequence, item, /)", |sequence: &Sequence, item: &Value| {
        find(sequence, item).map(|found| found.is_some())
    });
    let methods = [
        (Tag::List, "list.index(self, value, start=0, stop=end, /)", "list.count(self, value, /)"),
        (Tag::Tuple, "tuple.index(self, value, start=0, stop=end, /)", "tuple.count(self, value, /)"),
    ];
    for (tag, index_signature, count_signature) in methods {
        models.add(index_signature, index).takes(0, tag);
        models.add(count_signature, |sequence: &Sequence, value| count(&sequence.items(), value)).takes(0, tag);
        models.add("operator.getslice(sequence, start, stop, step, /)", slice).takes(0, tag).returns(tag);
        models.add("operator.add(a, b, /)", concatenate).takes(0, tag).takes(1, tag).returns(tag);
        models.add("operator.mul(a, b, /)", repeat).takes(0, tag).returns(tag);
        models.add("operator.mul(a, b, /)", |times, sequence| repeat(sequence, times)).takes(1, tag).returns(tag);
    }
}

/// The positions that a slice selects.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub first: i64,
    pub step: i64,
    pub count: usize,
}

impl Slice {
    #[inline]
    pub fn new(start: Option<i64>, stop: Option<i64>, step: Option<i64>, length: usize) -> Outcome<Slice> {
        let (step, length) = (step.unwrap_or(1), length as i64);
        let (low, high) = match step {
            0 => return Err(Failure::ValueError),
            1.. => (0, length),
            _ => (-1, length - 1),
        };
        let clamp = |index: i64| (if index < 0 { index + length } else { index }).clamp(low, high);
        let (from, to) = if step > 0 { (low, high) } else { (high, low) };
        let first = start.map_or(from, clamp);
        let distance = ((stop.map_or(to, clamp) - first) * step.signum()).max(0) as usize;
        let count = if step.unsigned_abs() == 1 { distance } else { distance.div_ceil(step.unsigned_abs() as usize) };
        Ok(Slice { first, step, count })
    }

    #[inline]
    pub fn positions(self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.count).map(move |nth| (self.first + nth as i64 * self.step) as usize)
    }

    /// The positions, if they are one ascending run.
    #[inline]
    pub fn run(self) -> Option<std::ops::Range<usize>> {
        (self.step == 1).then(|| self.first as usize..self.first as usize + self.count)
    }
}

fn convert(Maybe(source): Maybe<Iterable>, tag: Tag) -> Outcome<Value> {
    let Some(source) = source else { return Ok(ListBuilder::with_capacity(0).finish_as(tag)) };
    Ok(match Sequence::of(source.value()) {
        Some(_) if tag == Tag::Tuple && source.value().tag() == tag => source.value().clone(),
        Some(sequence) => {
            let mut copy = ListBuilder::with_capacity(sequence.len());
            copy.extend_from(sequence, 0..sequence.len());
            copy.finish_as(tag)
        }
        None => ListBuilder::from_iter(source.items()?.into_owned()).finish_as(tag),
    })
}

#[inline]
pub(super) fn find(sequence: &Sequence, wanted: &Value) -> Outcome<Option<usize>> {
    sequence.find(0..sequence.len(), wanted)
}

fn index(sequence: &Sequence, wanted: &Value, Maybe(start): Maybe<i64>, Maybe(stop): Maybe<i64>) -> Outcome<i64> {
    let length = sequence.len();
    let range = border(start.unwrap_or(0), length)..border(stop.unwrap_or(i64::MAX), length);
    sequence.find(range, wanted)?.map(|position| position as i64).ok_or_else(|| not_found(wanted))
}

/// The error of a search. Its message shows the value, which for most could run Python or fail.
pub(super) fn not_found(wanted: &Value) -> Failure {
    let is_plain = matches!(wanted.tag(), Tag::None | Tag::Bool | Tag::Int | Tag::Float | Tag::Str | Tag::Bytes);
    if is_plain { Failure::ValueError } else { Failure::Decline }
}

pub(super) fn count(items: &[Value], wanted: &Value) -> Outcome<i64> {
    items.iter().try_fold(0, |count, item| Ok(count + i64::from(same_or_equal(item, wanted)?)))
}

fn slice(sequence: &Sequence, start: Option<i64>, stop: Option<i64>, step: Option<i64>) -> Outcome<Value> {
    let (tag, length) = (sequence.value().tag(), sequence.len());
    let slice = Slice::new(start, stop, step, length)?;
    if tag == Tag::Tuple && slice.run() == Some(0..length) {
        return Ok(sequence.value().clone());
    }
    let mut result = ListBuilder::with_capacity(slice.count);
    match (slice.run(), sequence.in_place()) {
        (Some(run), _) => result.extend_from(sequence, run),
        (None, Some(items)) => result.extend_exact(slice.positions().map(|position| items[position].clone())),
        (None, None) => result.extend(slice.positions().filter_map(|position| sequence.get(position))),
    }
    Ok(result.finish_as(tag))
}

fn concatenate(a: &Sequence, b: &Sequence) -> Outcome<Value> {
    let tag = a.value().tag();
    if tag == Tag::Tuple && (a.is_empty() || b.is_empty()) {
        return Ok(if b.is_empty() { a } else { b }.value().clone());
    }
    let mut result = builder_for(a.len() + b.len())?;
    result.extend_from(a, 0..a.len());
    result.extend_from(b, 0..b.len());
    Ok(result.finish_as(tag))
}

pub(super) fn repeat(sequence: &Sequence, times: i64) -> Outcome<Value> {
    let (tag, items) = (sequence.value().tag(), sequence.items());
    if tag == Tag::Tuple && times == 1 {
        return Ok(sequence.value().clone());
    }
    let total = items.len().saturating_mul(times.max(0) as usize);
    let mut result = builder_for(total)?;
    match &*items {
        [item] => result.extend(std::iter::repeat_n(item, total).cloned()),
        items => result.extend(items.iter().cycle().take(total).cloned()),
    }
    Ok(result.finish_as(tag))
}

pub(super) fn builder_for(capacity: usize) -> Outcome<ListBuilder> {
    let may_allocate = crate::memory::may_allocate(capacity.saturating_mul(size_of::<Value>()));
    if may_allocate { Ok(ListBuilder::with_capacity(capacity)) } else { Err(Failure::Decline) }
}
