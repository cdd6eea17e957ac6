//! The `re` module, and the methods of `re.Pattern`, for `str`.

mod matches;
mod query;

use self::query::{Query, Reach};
use crate::containers::Tuple;
use crate::model::{Maybe, Models, Param};
use crate::regex::{Pattern, Regex};
use crate::{ALLOCATION_LIMIT, Failure, Outcome, Str, StrBuilder, Tag, Tags, Value, host};

pub(super) fn declare(models: &mut Models) {
    declare_searches(models);
    declare_edits(models);
    matches::declare(models);
    models.add("re.compile(pattern, flags=0)", compile);
    models.add("re.escape(pattern)", escape);
    models.add("re.Pattern.pattern", |pattern: &Pattern| Str::new(pattern.source()));
    models.add("re.Pattern.groups", |pattern: &Pattern| Source::from(pattern).with(|regex| Ok(regex.groups as i64)));
}

fn declare_searches(models: &mut Models) {
    /// Declares a function of the module, and the method of the same name.
    macro_rules! both {
        ($name:literal, $answer:expr $(, $mark:ident)?) => {
            let function = |source: Source, subject: &Str, flags: Maybe<Flags>| {
                $answer(&Query::new(source.flagged(flags)?, subject))
            };
            let method = |pattern: &Pattern, subject: &Str, pos: Maybe<i64>, endpos: Maybe<i64>| {
                $answer(&Query::new(pattern.into(), subject).within(pos.0, endpos.0)?)
            };
            models.add(concat!("re.", $name, "(pattern, string, flags=0)"), function)$(.$mark())?;
            models.add(concat!("re.Pattern.", $name, "(self, string, pos=0, endpos=...)"), method)$(.$mark())?;
        };
    }
    both!("match", |query| Query::first(query, Reach::Prefix));
    both!("fullmatch", |query| Query::first(query, Reach::Whole));
    both!("search", |query| Query::first(query, Reach::Anywhere));
    both!("findall", Query::find_all);
    // `list(finditer(...))`.
    both!("all_matches", Query::all_matches, internal);
}

fn declare_edits(models: &mut Models) {
    // Python 3.13 warns when the functions get a count or flags by position.
    let [sub, subn, split] = if host::try_get().is_none_or(|host| host.minor_version >= 13) {
        [
            "re.sub(pattern, repl, string, *, count=0, flags=0)",
            "re.subn(pattern, repl, string, *, count=0, flags=0)",
            "re.split(pattern, string, *, maxsplit=0, flags=0)",
        ]
    } else {
        [
            "re.sub(pattern, repl, string, count=0, flags=0)",
            "re.subn(pattern, repl, string, count=0, flags=0)",
            "re.split(pattern, string, maxsplit=0, flags=0)",
        ]
    };
    models.add(sub, |source: Source, template: &Str, subject: &Str, count: Maybe<Count>, flags: Maybe<Flags>| {
        Query::new(source.flagged(flags)?, subject).replace(template, limit(count)).map(|result| result.0)
    });
    models.add(subn, |source: Source, template: &Str, subject: &Str, count: Maybe<Count>, flags: Maybe<Flags>| {
        Query::new(source.flagged(flags)?, subject).replace(template, limit(count)).map(pair)
    });
    models.add(split, |source: Source, subject: &Str, count: Maybe<Count>, flags: Maybe<Flags>| {
        Query::new(source.flagged(flags)?, subject).split(limit(count))
    });
    models.add(
        "re.Pattern.sub(self, repl, string, count=0)",
        |pattern: &Pattern, template: &Str, subject: &Str, count: Maybe<Count>| {
            Query::new(pattern.into(), subject).replace(template, limit(count)).map(|result| result.0)
        },
    );
    models.add(
        "re.Pattern.subn(self, repl, string, count=0)",
        |pattern: &Pattern, template: &Str, subject: &Str, count: Maybe<Count>| {
            Query::new(pattern.into(), subject).replace(template, limit(count)).map(pair)
        },
    );
    models
        .add("re.Pattern.split(self, string, maxsplit=0)", |pattern: &Pattern, subject: &Str, count: Maybe<Count>| {
            Query::new(pattern.into(), subject).split(limit(count))
        });
}

fn compile(source: Source, flags: Maybe<Flags>) -> Outcome<Pattern> {
    let source = source.flagged(flags)?;
    let pattern = match Str::of(source.given) {
        Some(text) => source.with(|_| Ok(Pattern::new(text.clone(), source.flags)))?,
        None => Pattern::of(source.given).cloned(),
    };
    pattern.ok_or(Failure::Decline)
}

fn escape(text: &Str) -> Outcome<Str> {
    if text.bytes().len() > ALLOCATION_LIMIT / 2 {
        return Err(Failure::Decline);
    }
    let mut out = StrBuilder::with_capacity(text.bytes().len() + 8);
    for &byte in text.bytes() {
        if matches!(byte, b'\t'..=b'\r' | b' ' | b'#' | b'$' | b'&' | b'('..=b'+' | b'-' | b'.' | b'?' | b'['..=b'^' | b'{'..=b'~')
        {
            out.push_byte(b'\\');
        }
        out.push_byte(byte);
    }
    Ok(out.finish())
}

fn pair(items: (impl Into<Value>, impl Into<Value>)) -> Tuple {
    [items.0.into(), items.1.into()].into_iter().collect()
}

/// How many matches a count allows: all for zero, and none if it is negative.
fn limit(count: Maybe<Count>) -> i64 {
    count.0.map(|count| count.0).filter(|&count| count != 0).unwrap_or(i64::MAX)
}

/// A pattern as an argument: compiled, or a string.
#[derive(Clone, Copy)]
struct Source<'a> {
    given: &'a Value,
    text: &'a [u8],
    flags: u32,
}

impl Source<'_> {
    #[inline]
    fn flagged(self, flags: Maybe<Flags>) -> Outcome<Self> {
        match flags.0 {
            None | Some(Flags(0)) => Ok(self),
            Some(Flags(flags)) if self.given.tag() == Tag::Str => Ok(Source { flags, ..self }),
            Some(_) => Err(Failure::ValueError),
        }
    }

    /// Lends the compiled pattern.
    #[inline]
    fn with<T>(&self, work: impl FnOnce(&Regex) -> Outcome<T>) -> Outcome<T> {
        work(Option::as_ref(&Regex::cached(self.text, self.flags)).ok_or(Failure::Decline)?)
    }
}

impl<'a> From<&'a Pattern> for Source<'a> {
    #[inline]
    fn from(pattern: &'a Pattern) -> Source<'a> {
        Source { given: pattern.value(), text: pattern.source(), flags: pattern.flags() }
    }
}

impl<'a> Param<'a> for Source<'a> {
    const TAGS: Tags = Tags::of(&[Tag::Str, Tag::Pattern]);
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        let given = args.first()?;
        Str::of(given)
            .map(|text| Source { given, text: text.bytes(), flags: 0 })
            .or_else(|| Pattern::of(given).map(Source::from))
    }
}

/// An int or an `re.RegexFlag`.
struct Flags(u32);

/// A limit on the matches. It takes flags too, since they are often passed in its place by mistake.
struct Count(i64);

const INT_OR_FLAG: Tags = Tags::of(&[Tag::Int, Tag::Bool, Tag::Object]);

#[inline]
fn int_or_flag(value: &Value) -> Option<i64> {
    // SAFETY: the value keeps its object alive.
    value.as_int().or_else(|| unsafe { (host::get().regex_flag)(value.object()?) })
}

impl Param<'_> for Flags {
    const TAGS: Tags = INT_OR_FLAG;
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        int_or_flag(args.first()?)?.try_into().ok().map(Flags)
    }
}

impl Param<'_> for Count {
    const TAGS: Tags = INT_OR_FLAG;
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        int_or_flag(args.first()?).map(Count)
    }
}
