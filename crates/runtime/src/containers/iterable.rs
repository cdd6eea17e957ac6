//! A parameter that takes anything whose items can be listed without running Python.

use std::borrow::Cow;

use super::{Deque, Mapping, Sequence, Set};
use crate::model::Param;
use crate::text::utf8;
use crate::{Bytes, Failure, Outcome, Str, Tag, Tags, Value};

/// A list, a tuple, a string, bytes, a dict, a set or a deque.
#[derive(Clone, Copy)]
pub struct Iterable<'a>(&'a Value);

impl<'a> Iterable<'a> {
    pub const TAGS: Tags =
        Sequence::TAGS.union(Mapping::TAGS).union(Set::TAGS).union(Tags::of(&[Tag::Str, Tag::Bytes, Tag::Deque]));

    #[inline]
    pub fn of(value: &'a Value) -> Option<Iterable<'a>> {
        Iterable::TAGS.has(value.tag()).then_some(Iterable(value))
    }

    #[inline]
    pub fn value(self) -> &'a Value {
        self.0
    }

    /// What a loop would yield: in place for a native list or tuple, and otherwise a copy.
    #[inline]
    pub fn items(self) -> Outcome<Cow<'a, [Value]>> {
        match Sequence::of(self.0) {
            Some(sequence) => Ok(sequence.items()),
            None => self.listed().map(Cow::Owned),
        }
    }

    /// The same items one by one, with no copy of a hosted list or tuple.
    #[inline]
    pub fn iter(self) -> Outcome<impl Iterator<Item = Value> + use<'a>> {
        let sequence = Sequence::of(self.0);
        let others = if sequence.is_some() { Vec::new() } else { self.listed()? };
        Ok(sequence.into_iter().flat_map(Sequence::iter).chain(others))
    }

    fn listed(self) -> Outcome<Vec<Value>> {
        if let Some(mapping) = Mapping::of(self.0) {
            Ok(mapping.iter().map(|(key, _)| key).collect())
        } else if let Some(set) = Set::of(self.0) {
            Ok(set.iter().collect())
        } else if let Some(deque) = Deque::of(self.0) {
            Ok(deque.items())
        } else if self.0.payload() as usize > Sequence::LIMIT {
            Err(Failure::Decline)
        } else if let Some(text) = Str::of(self.0) {
            Ok(characters(text))
        } else {
            let bytes = Bytes::of(self.0).ok_or(Failure::Decline)?;
            Ok(bytes.bytes().iter().map(|&byte| i64::from(byte).into()).collect())
        }
    }
}

fn characters(text: &Str) -> Vec<Value> {
    let bytes = text.bytes();
    let mut characters = Vec::with_capacity(bytes.len());
    let mut start = 0;
    while let Some(first) = bytes.get(start) {
        let end = start + utf8::width(*first);
        characters.push(text.view(start..end).into());
        start = end;
    }
    characters
}

impl<'a> Param<'a> for Iterable<'a> {
    const TAGS: Tags = Iterable::TAGS;
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        Iterable::of(args.first()?)
    }
}
