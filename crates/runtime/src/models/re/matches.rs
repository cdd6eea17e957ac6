//! `re.Match`.

use super::{Source, pair};
use crate::containers::{Dict, ListBuilder, Tuple};
use crate::model::{Maybe, Models, Param};
use crate::regex::{Found, Match, Regex, Template};
use crate::{Failure, Outcome, Str, StrBuilder, Tag, Tags, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("re.Match.group(self)", |found: &Found| found.subject.view(found.captures.whole()));
    models.add("re.Match.group(self, group, /)", group);
    models.add("re.Match.group(self, first, second, /, *others)", several_groups).takes(3, Key::TAGS);
    models.add("operator.getitem(match, group, /)", group);
    models.add("re.Match.groups(self, default=None)", groups);
    models.add("re.Match.groupdict(self, default=None)", group_dict);
    models
        .add("re.Match.start(self, group=0, /)", |found: &Found, key: Maybe<Key>| span(found, key).map(|span| span.0));
    models.add("re.Match.end(self, group=0, /)", |found: &Found, key: Maybe<Key>| span(found, key).map(|span| span.1));
    models.add("re.Match.span(self, group=0, /)", |found: &Found, key: Maybe<Key>| span(found, key).map(pair));
    models.add("re.Match.expand(self, template)", expand);
    models.add("re.Match.lastindex", |found: &Found| Some(i64::from(found.captures.last)).filter(|&last| last != 0));
    models.add("re.Match.lastgroup", last_group);
    models.add("re.Match.string", |found: &Found| found.subject.clone());
    models.add("re.Match.pos", |found: &Found| found.position(found.window.start));
    models.add("re.Match.endpos", |found: &Found| found.position(found.window.end));
    models.add("operator.truth(value, /)", |_: &Value| true).takes(0, Tag::Match | Tag::Pattern);
}

#[inline]
fn group(found: &Found, key: Key) -> Outcome<Option<Str>> {
    Ok(found.captures.span(key.number(found)?).map(|span| found.subject.view(span)))
}

fn several_groups(found: &Found, first: Key, second: Key, others: &[Value]) -> Outcome<Tuple> {
    let mut texts = ListBuilder::with_capacity(others.len() + 2);
    for key in [Some(first), Some(second)].into_iter().chain(others.chunks(1).map(Key::take)) {
        texts.push(group(found, key.ok_or(Failure::Decline)?)?);
    }
    Ok(texts.finish_tuple())
}

fn groups(found: &Found, default: Maybe<&Value>) -> Tuple {
    (1..found.groups + 1).map(|group| group_or(found, group, default.0)).collect()
}

fn group_dict(found: &Found, default: Maybe<&Value>) -> Outcome<Dict> {
    with_regex(found, |regex| {
        let entry =
            |(name, group): &(Box<[u8]>, u32)| (Str::new(name).into(), group_or(found, *group as usize, default.0));
        Dict::from_pairs(regex.names.iter().map(entry))
    })
}

#[inline]
fn group_or(found: &Found, group: usize, default: Option<&Value>) -> Value {
    found.captures.span(group).map_or_else(|| default.cloned().into(), |span| found.subject.view(span).into())
}

#[inline]
fn span(found: &Found, key: Maybe<Key>) -> Outcome<(i64, i64)> {
    let span = found.captures.span(key.0.unwrap_or(Key::Number(0)).number(found)?);
    Ok(span.map_or((-1, -1), |span| (found.position(span.start), found.position(span.end))))
}

fn expand(found: &Found, template: &Str) -> Outcome<Str> {
    let template = with_regex(found, |regex| Template::parse(template.bytes(), regex))?;
    let mut out = StrBuilder::new();
    template.expand(&found.subject, &found.captures, &mut out)?;
    Ok(out.finish())
}

fn last_group(found: &Found) -> Outcome<Option<Str>> {
    with_regex(found, |regex| {
        Ok(regex.names.iter().find(|entry| entry.1 == found.captures.last).map(|entry| Str::new(&entry.0)))
    })
}

#[inline]
fn with_regex<T>(found: &Found, work: impl FnOnce(&Regex) -> Outcome<T>) -> Outcome<T> {
    Source { given: &found.pattern, text: found.source(), flags: found.flags }.with(work)
}

/// A group's number or name.
enum Key<'a> {
    Number(i64),
    Name(&'a Str),
}

impl Key<'_> {
    #[inline]
    fn number(self, found: &Found) -> Outcome<usize> {
        let number = match self {
            Key::Number(number) => usize::try_from(number).ok().filter(|&number| number <= found.groups),
            Key::Name(name) => with_regex(found, |regex| Ok(regex.group_named(name.bytes())))?,
        };
        number.ok_or(Failure::IndexError)
    }
}

impl<'a> Param<'a> for Key<'a> {
    const TAGS: Tags = Tags::of(&[Tag::Int, Tag::Bool, Tag::Str]);
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        let key = args.first()?;
        key.as_int().map(Key::Number).or_else(|| Str::of(key).map(Key::Name))
    }
}

impl<'a> Param<'a> for &'a Found {
    const TAGS: Tags = Match::TAGS;
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        Match::of(args.first()?).map(Match::found)
    }
}
