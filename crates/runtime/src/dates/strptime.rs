//! `datetime.strptime`.
//!
//! CPython turns the format into a regular expression that ignores case and is not anchored at its end. So a number
//! gives up digits when what follows it fails to match, but not to use up the text: the first match stands, and any
//! text left after it is an error. The matcher here tries the same alternatives in the same order.

use super::iso::digits;
use super::locale::{self, HALVES, Locale, MONTHS, SHORT, WEEKDAYS};
use super::{Civil, DateTime, MINUTE, TimeDelta, TimeZone};
use crate::memo::Memo;
use crate::{Failure, Outcome, Str, host};

pub fn parse(text: &Str, format: &Str) -> Outcome<DateTime> {
    thread_local!(static FORMATS: Memo<Option<Format>> = const { Memo::new() });
    let compiled = FORMATS.with(|memo| memo.get(format.bytes(), 0, || Format::compile(format.bytes())));
    let format = compiled.as_ref().as_ref().ok_or(Failure::Decline)?;
    if !(text.is_ascii() || is_plain(text.bytes())) || !format.locale.is_in_force() {
        return Err(Failure::Decline);
    }
    let mut found = Found::new();
    match found.matches(&format.steps, text.bytes())? {
        Some([]) => found.datetime(),
        _ if format.seen.contains(&b'z') && is_offset_optional() => Err(Failure::Decline),
        _ => Err(Failure::ValueError),
    }
}

/// From 3.15, `%z` also matches nothing. Wherever that could matter, the matcher declines.
fn is_offset_optional() -> bool {
    host::get().minor_version >= 15
}

/// Whether all that is not ASCII is an ideograph or a Hangul syllable: no digit, no space, and without case.
fn is_plain(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, ..0xC0 | 0xE4..=0xE9 | 0xEB | 0xEC))
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | 0x1C..=b' ')
}

struct Format {
    steps: Vec<Step>,
    /// The directives so far.
    seen: Vec<u8>,
    locale: Locale,
}

#[derive(Clone, Copy)]
enum Step {
    /// In lower case.
    Literal(u8),
    /// Takes all the white space there is. Giving some back could only let `%d` match the same digit after it.
    Space,
    /// Exactly `width` digits.
    Year {
        width: u8,
    },
    /// As many digits, up to `width`, as give a number in the range and let the rest match.
    Number {
        field: Field,
        width: u8,
        least: u16,
        most: u16,
    },
    Fraction,
    /// The first letters, up to `width`, of one of the names. Its position counts from one.
    Name {
        field: Field,
        names: &'static [&'static str],
        width: u8,
    },
    Offset,
    ZoneName,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Year,
    Month,
    Day,
    DayOfYear,
    Hour,
    HourOfHalf,
    Half,
    Minute,
    Second,
    Microsecond,
    /// It has to match, but says nothing without a week number.
    Weekday,
}

impl Format {
    /// `None` for what is not modelled, and where CPython rejects the format or warns of it.
    fn compile(text: &[u8]) -> Option<Format> {
        let mut format = Format { steps: Vec::new(), seen: Vec::new(), locale: Locale::Any };
        format.extend(text)?;
        let has = |directive| format.seen.contains(&directive);
        let lacks_year = !has(b'Y') && !has(b'y');
        let warns = lacks_year && has(b'd') && host::get().minor_version >= 13;
        let names_zone = has(b'z') && has(b'Z');
        let is_ambiguous = has(b'j') && has(b'd') || has(b'H') && has(b'I');
        (is_plain(text) && !warns && !names_zone && !is_ambiguous).then_some(format)
    }

    fn extend(&mut self, text: &[u8]) -> Option<()> {
        let mut bytes = text.iter().copied();
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' => self.directive(bytes.next()?)?,
                _ if !is_space(byte) => self.steps.push(Step::Literal(byte.to_ascii_lowercase())),
                _ if matches!(self.steps.last(), Some(Step::Space)) => {}
                _ => self.steps.push(Step::Space),
            }
        }
        Some(())
    }

    fn directive(&mut self, directive: u8) -> Option<()> {
        if let Some(layout) = locale::layout(directive) {
            self.locale = Locale::C;
            // CPython reads the day of `%c` as it reads any other.
            let layout: Vec<u8> = layout.iter().map(|&byte| if byte == b'e' { b'd' } else { byte }).collect();
            return self.extend(&layout);
        }
        let number = |field, least, most: u16| Step::Number { field, width: most.ilog10() as u8 + 1, least, most };
        let name = |field, names| Step::Name {
            field,
            names,
            width: if directive.is_ascii_lowercase() { SHORT as u8 } else { u8::MAX },
        };
        let step = match directive {
            b'%' => Step::Literal(b'%'),
            _ if self.seen.contains(&directive) => return None,
            b'Y' => Step::Year { width: 4 },
            b'y' => Step::Year { width: 2 },
            b'm' => number(Field::Month, 1, 12),
            b'd' => number(Field::Day, 1, 31),
            b'j' => number(Field::DayOfYear, 1, 366),
            b'H' => number(Field::Hour, 0, 23),
            b'I' => number(Field::HourOfHalf, 1, 12),
            b'M' => number(Field::Minute, 0, 59),
            b'S' => number(Field::Second, 0, 61),
            b'w' => number(Field::Weekday, 0, 6),
            b'u' => number(Field::Weekday, 1, 7),
            b'f' => Step::Fraction,
            b'b' | b'B' => name(Field::Month, &MONTHS),
            b'a' | b'A' => name(Field::Weekday, &WEEKDAYS),
            b'p' => name(Field::Half, &HALVES),
            b'z' => Step::Offset,
            b'Z' if cfg!(unix) => Step::ZoneName,
            _ => return None,
        };
        if matches!(step, Step::Name { .. }) {
            self.locale = self.locale.max(Locale::English);
        }
        self.seen.push(directive);
        self.steps.push(step);
        Some(())
    }
}

/// What has matched. A retry writes every later field again, so nothing is undone.
struct Found {
    fields: [i64; Field::Weekday as usize + 1],
    offset: Option<TimeDelta>,
}

impl Found {
    fn new() -> Found {
        let mut found = Found { fields: Default::default(), offset: None };
        found.set(Field::Year, 1900);
        found.set(Field::Month, 1);
        found.set(Field::Day, 1);
        found
    }

    #[inline]
    fn set(&mut self, field: Field, number: i64) {
        self.fields[field as usize] = number;
    }

    /// The text that is left after the first match, if there is a match.
    fn matches<'a>(&mut self, mut steps: &[Step], mut text: &'a [u8]) -> Outcome<Option<&'a [u8]>> {
        while let [step, later @ ..] = steps {
            steps = later;
            let taken = match *step {
                Step::Literal(byte) => text.first().filter(|first| first.to_ascii_lowercase() == byte).map(|_| 1),
                Step::Space => Some(text.iter().take_while(|&&byte| is_space(byte)).count()).filter(|&count| count > 0),
                Step::Year { width } => self.year(text, width.into()),
                Step::Number { field, width, least, most } if text.first() != Some(&b' ') => {
                    let range = i64::from(least)..=i64::from(most);
                    let value = |number, _| range.contains(&number).then_some(number);
                    return self.number(field, width.into(), value, later, text);
                }
                Step::Number { field, .. } => self.padded(field, text)?,
                Step::Fraction => {
                    let value = |number, width| Some(number * 10_i64.pow(6 - width as u32));
                    return self.number(Field::Microsecond, 6, value, later, text);
                }
                Step::Name { field, names, width } => self.name(field, names, width.into(), text),
                Step::Offset => self.offset(text)?,
                Step::ZoneName => Some(universal_zone(text)?),
            };
            let Some(taken) = taken else { return Ok(None) };
            text = &text[taken..];
        }
        Ok(Some(text))
    }

    /// Matches a number, with the most digits first, and then the `later` steps.
    #[inline]
    fn number<'a>(
        &mut self,
        field: Field,
        widest: usize,
        value: impl Fn(i64, usize) -> Option<i64>,
        later: &[Step],
        text: &'a [u8],
    ) -> Outcome<Option<&'a [u8]>> {
        let (mut number, mut widest_here) = (0, 0);
        for byte in text.iter().take(widest).take_while(|byte| byte.is_ascii_digit()) {
            number = number * 10 + i64::from(byte - b'0');
            widest_here += 1;
        }
        for width in (1..=widest_here).rev() {
            if let Some(value) = value(number, width) {
                self.set(field, value);
                if let Some(rest) = self.matches(later, &text[width..])? {
                    return Ok(Some(rest));
                }
            }
            number /= 10;
        }
        Ok(None)
    }

    #[inline]
    fn year(&mut self, text: &[u8], width: usize) -> Option<usize> {
        let number = digits(text, 0, width)?;
        let century = match (width, number) {
            (2, ..=68) => 2000,
            (2, _) => 1900,
            _ => 0,
        };
        self.set(Field::Year, century + number);
        Some(width)
    }

    /// Matches a number that starts with a space. A day may, and in some patch releases an hour.
    fn padded(&mut self, field: Field, text: &[u8]) -> Outcome<Option<usize>> {
        match (field, digits(text, 1, 1)) {
            (Field::Day, Some(day @ 1..)) => {
                self.set(field, day);
                Ok(Some(2))
            }
            (Field::Hour | Field::HourOfHalf, Some(_)) => Err(Failure::Decline),
            _ => Ok(None),
        }
    }

    /// No name starts with another, so at most one matches.
    #[inline]
    fn name(&mut self, field: Field, names: &[&str], width: usize, text: &[u8]) -> Option<usize> {
        let names = names.iter().map(|name| &name.as_bytes()[..name.len().min(width)]);
        let (position, name) = (1..).zip(names).find(|(_, name)| starts_with_word(text, name))?;
        self.set(field, position);
        Some(name.len())
    }

    fn offset(&mut self, text: &[u8]) -> Outcome<Option<usize>> {
        let sixtieths = |start: usize| {
            let start = start + usize::from(text.get(start) == Some(&b':'));
            digits(text, start, 2).filter(|&number| number < 60).map(|number| (number, start + 2))
        };
        let (minutes, end) = match (text.first(), digits(text, 1, 2), sixtieths(3)) {
            (Some(b'Z'), ..) => (0, 1),
            (Some(b'+' | b'-'), Some(_), Some((_, end))) if sixtieths(end).is_some() => return Err(Failure::Decline),
            (Some(b'+'), Some(hours), Some((minutes, end))) => (hours * 60 + minutes, end),
            (Some(b'-'), Some(hours), Some((minutes, end))) => (-hours * 60 - minutes, end),
            _ if is_offset_optional() => return Err(Failure::Decline),
            _ => return Ok(None),
        };
        self.offset = Some(TimeDelta(minutes * MINUTE));
        Ok(Some(end))
    }

    fn datetime(&self) -> Outcome<DateTime> {
        let get = |field: Field| self.fields[field as usize];
        let date = match get(Field::DayOfYear) {
            0 => Civil::from_date(get(Field::Year), get(Field::Month), get(Field::Day))?,
            day => {
                let first = Civil::from_date(get(Field::Year), 1, 1)?.ordinal();
                Civil::from_ordinal(first + day - 1).ok_or(Failure::ValueError)?
            }
        };
        let hour = match get(Field::HourOfHalf) {
            0 => get(Field::Hour),
            hour => hour % 12 + if get(Field::Half) == 2 { 12 } else { 0 },
        };
        let clock = Civil::from_clock(hour, get(Field::Minute), get(Field::Second), get(Field::Microsecond))?;
        Ok(DateTime::new(date.at(clock), self.offset.map(TimeZone::new).transpose()?))
    }
}

#[inline]
fn starts_with_word(text: &[u8], word: &[u8]) -> bool {
    text.len() >= word.len() && word.iter().zip(text).all(|(letter, byte)| letter | 0x20 == byte | 0x20)
}

/// `%Z` also matches the names of the local zone, which are not known here. None of them contains a space.
fn universal_zone(text: &[u8]) -> Outcome<usize> {
    let is_universal = starts_with_word(text, b"UTC") || starts_with_word(text, b"GMT");
    if is_universal && matches!(text.get(3), None | Some(b' ')) { Ok(3) } else { Err(Failure::Decline) }
}
