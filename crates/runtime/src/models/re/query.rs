//! What can be asked of a pattern and a subject.

use std::ops::Range;

use super::Source;
use crate::containers::{List, ListBuilder, Sequence, Tuple};
use crate::regex::{Captures, Found, Match, Matcher, Regex, Template};
use crate::{Failure, Outcome, Str, StrBuilder, Value};

/// Where a match may lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Prefix,
    Whole,
    Anywhere,
}

pub(super) struct Query<'a> {
    source: Source<'a>,
    subject: &'a Str,
    window: Range<usize>,
}

impl<'a> Query<'a> {
    #[inline]
    pub fn new(source: Source<'a>, subject: &'a Str) -> Query<'a> {
        Query { source, subject, window: 0..subject.bytes().len() }
    }

    /// Declines an end before the start, where the answers of `re` follow no rule.
    #[inline]
    pub fn within(mut self, pos: Option<i64>, endpos: Option<i64>) -> Outcome<Query<'a>> {
        let offset = |position: i64| self.subject.offset_of(position.max(0)).unwrap_or(self.window.end);
        self.window = pos.map_or(0, offset)..endpos.map_or(self.window.end, offset);
        if self.window.start <= self.window.end { Ok(self) } else { Err(Failure::Decline) }
    }

    pub fn first(&self, reach: Reach) -> Outcome<Option<Match>> {
        self.source.with(|regex| {
            let mut matcher = self.matcher(regex)?;
            let is_full = reach == Reach::Whole;
            let is_found = if reach == Reach::Anywhere { matcher.search() } else { matcher.match_start(is_full) }?;
            Ok(is_found.then(|| self.found(regex, matcher.captures, is_full)))
        })
    }

    pub fn all_matches(&self) -> Outcome<List> {
        self.list(|regex, captures| self.found(regex, captures.clone(), false).into())
    }

    pub fn find_all(&self) -> Outcome<List> {
        self.list(|regex, captures| {
            let text = |group| self.subject.view(captures.span(group).unwrap_or_default());
            match regex.groups {
                only @ (0 | 1) => text(only).into(),
                groups => (1..groups + 1).map(text).collect::<Tuple>().into(),
            }
        })
    }

    pub fn split(&self, limit: i64) -> Outcome<List> {
        self.source.with(|regex| {
            let mut parts = ListBuilder::with_capacity(8);
            let mut rest = 0;
            self.for_each(regex, limit, |captures| {
                parts.push(self.subject.view(rest..captures.whole().start));
                parts.extend(
                    (1..regex.groups + 1).map(|group| captures.span(group).map(|span| self.subject.view(span))),
                );
                rest = captures.whole().end;
                Ok(())
            })?;
            parts.push(self.subject.view(rest..self.window.end));
            Ok(parts.finish())
        })
    }

    /// The new text, and the number of replacements.
    pub fn replace(&self, template: &Str, limit: i64) -> Outcome<(Str, i64)> {
        self.source.with(|regex| {
            let template = Template::parse(template.bytes(), regex)?;
            let length = self.subject.bytes().len();
            let mut edited = None;
            let mut rest = 0;
            let count = self.for_each(regex, limit, |captures| {
                let out = edited.get_or_insert_with(|| StrBuilder::with_capacity(length + 16));
                out.push_part(self.subject, rest..captures.whole().start);
                rest = captures.whole().end;
                template.expand(self.subject, captures, out)
            })?;
            let Some(mut out) = edited else { return Ok((self.subject.clone(), 0)) };
            out.push_part(self.subject, rest..length);
            Ok((out.finish(), count))
        })
    }

    #[inline]
    fn list(&self, item: impl Fn(&Regex, &Captures) -> Value) -> Outcome<List> {
        self.source.with(|regex| {
            let mut items = ListBuilder::with_capacity(4);
            self.for_each(regex, i64::MAX, |captures| {
                items.push(item(regex, captures));
                Ok(())
            })?;
            Ok(items.finish())
        })
    }

    /// Visits up to `limit` matches, and counts them. It declines before their groups could outgrow a list.
    #[inline]
    fn for_each(&self, regex: &Regex, limit: i64, mut visit: impl FnMut(&Captures) -> Outcome<()>) -> Outcome<i64> {
        let mut matcher = self.matcher(regex)?;
        let mut count = 0;
        while count < limit && matcher.search()? {
            count += 1;
            if count as usize * (regex.groups + 1) >= Sequence::LIMIT {
                return Err(Failure::Decline);
            }
            visit(&matcher.captures)?;
        }
        Ok(count)
    }

    #[inline]
    fn matcher(&self, regex: &'a Regex) -> Outcome<Matcher<'a>> {
        Matcher::new(regex, &self.subject.bytes()[..self.window.end], self.window.start, self.subject.is_ascii())
    }

    #[inline]
    fn found(&self, regex: &Regex, captures: Captures, is_full: bool) -> Match {
        Match::new(Found {
            pattern: self.source.given.clone(),
            flags: self.source.flags,
            subject: self.subject.clone(),
            window: self.window.clone(),
            is_full,
            groups: regex.groups,
            captures,
        })
    }
}
