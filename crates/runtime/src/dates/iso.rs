//! `fromisoformat`.
//!
//! CPython also takes week dates, and some malformed text, differently in each version. So only the well-formed
//! calendar notations are read here, only what no version takes is a `ValueError`, and the rest declines.

use super::{Civil, Date, DateTime, MINUTE, Time, TimeDelta, TimeZone};
use crate::{Failure, Outcome};

pub fn date(text: &[u8]) -> Outcome<Date> {
    if !matches!(text.len(), 7 | 8 | 10) {
        return Err(Failure::ValueError);
    }
    match leading_date(text)? {
        (civil, []) => Ok(Date::new(civil, None)),
        _ => Err(Failure::Decline),
    }
}

pub fn datetime(text: &[u8]) -> Outcome<DateTime> {
    match leading_date(text)? {
        (date, []) => Ok(DateTime::new(date, None)),
        (date, [separator, rest @ ..]) if separator.is_ascii() => {
            let time = clock(rest)?;
            Ok(DateTime::new(date.at(time.civil), time.zone))
        }
        _ => Err(Failure::Decline),
    }
}

pub fn time(text: &[u8]) -> Outcome<Time> {
    clock(text.strip_prefix(b"T").unwrap_or(text))
}

/// The number that the `width` bytes at `start` spell, if they are all digits.
#[inline]
pub(super) fn digits(text: &[u8], start: usize, width: usize) -> Option<i64> {
    let add = |number: i64, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0'));
    text.get(start..start + width)?.iter().try_fold(0, add)
}

#[inline]
fn leading_date(text: &[u8]) -> Outcome<(Civil, &[u8])> {
    let field = |start, width| digits(text, start, width).ok_or(Failure::ValueError);
    let year = field(0, 4)?;
    let (month, day, end) = match text[4..] {
        [b'W', ..] | [b'-', b'W', ..] => return Err(Failure::Decline),
        [b'-', _, _, b'-', ..] => (field(5, 2)?, field(8, 2)?, 10),
        _ => (field(4, 2)?, field(6, 2)?, 8),
    };
    Ok((Civil::from_date(year, month, day)?, &text[end..]))
}

#[inline]
fn clock(text: &[u8]) -> Outcome<Time> {
    let hour = digits(text, 0, 2).ok_or(Failure::ValueError)?;
    let has_colons = text.get(2) == Some(&b':');
    let mut rest = &text[2..];
    let minute = sixtieths(&mut rest, has_colons);
    let second = sixtieths(&mut rest, has_colons);
    let mut microsecond = 0;
    if let (Some(_), [b'.' | b',', fraction @ ..]) = (second, rest) {
        let width = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let kept = width.clamp(1, 6);
        microsecond = digits(fraction, 0, kept).ok_or(Failure::Decline)? * 10_i64.pow(6 - kept as u32);
        rest = &fraction[width..];
    }
    let zone = zone(rest)?;
    if hour == 24 {
        // From 3.14, that can be the end of the day.
        return Err(Failure::Decline);
    }
    Ok(Time::new(Civil::from_clock(hour, minute.unwrap_or(0), second.unwrap_or(0), microsecond)?, zone))
}

/// Takes minutes or seconds from the start of `rest`.
#[inline]
fn sixtieths(rest: &mut &[u8], has_colon: bool) -> Option<i64> {
    let text = if has_colon { rest.strip_prefix(b":")? } else { *rest };
    let number = digits(text, 0, 2)?;
    *rest = &text[2..];
    Some(number)
}

#[inline]
fn zone(text: &[u8]) -> Outcome<Option<TimeZone>> {
    let sign = match text {
        [] => return Ok(None),
        b"Z" => return Ok(Some(TimeZone::UTC)),
        [b'+', ..] => 1,
        [b'-', ..] => -1,
        _ => return Err(Failure::Decline),
    };
    let minutes = match text {
        [_, _, _] => Some(0),
        [_, _, _, _, _] | [_, _, _, b':', _, _] => digits(text, text.len() - 2, 2).filter(|&minutes| minutes < 60),
        _ => None,
    };
    let (hours, minutes) = digits(text, 1, 2).zip(minutes).ok_or(Failure::Decline)?;
    TimeZone::new(TimeDelta(sign * (hours * 60 + minutes) * MINUTE)).map(Some)
}
