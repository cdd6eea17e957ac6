//! `isoformat`, `str` and `repr`.

use std::fmt::Write;

use super::{Civil, Date, DateTime, TAGS, Time, TimeDelta, TimeZone};
use crate::{StrBuilder, Tag, Value};

/// Room for a `datetime` with microseconds and an offset.
pub const USUAL_LENGTH: usize = 32;

/// How much of the time of day is written.
#[derive(Clone, Copy)]
pub enum Precision {
    /// Microseconds unless they are zero, and otherwise seconds.
    Auto,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
    Microseconds,
}

impl Precision {
    /// From the `timespec` argument.
    pub fn named(name: &[u8]) -> Option<Precision> {
        Some(match name {
            b"auto" => Precision::Auto,
            b"hours" => Precision::Hours,
            b"minutes" => Precision::Minutes,
            b"seconds" => Precision::Seconds,
            b"milliseconds" => Precision::Milliseconds,
            b"microseconds" => Precision::Microseconds,
            _ => return None,
        })
    }
}

/// Writes `str(value)`, for a tag in [`TAGS`].
pub fn write_str(out: &mut StrBuilder, value: &Value) {
    debug_assert!(TAGS.has(value.tag()));
    match value.tag() {
        Tag::Date => date(out, Date::unpack(value).civil),
        Tag::DateTime => datetime(out, DateTime::unpack(value), b' ', Precision::Auto),
        Tag::Time => time(out, Time::unpack(value), Precision::Auto),
        Tag::TimeDelta => duration(out, TimeDelta(value.bits() as i64)),
        _ => zone_name(out, TimeZone(value.bits() as i32)),
    }
}

/// Writes `repr(value)`, for a tag in [`TAGS`].
pub fn write_repr(out: &mut StrBuilder, value: &Value) {
    debug_assert!(TAGS.has(value.tag()));
    match value.tag() {
        Tag::TimeDelta => duration_repr(out, TimeDelta(value.bits() as i64)),
        Tag::TimeZone => zone_repr(out, TimeZone(value.bits() as i32)),
        tag => moment_repr(out, tag, DateTime::unpack(value)),
    }
}

#[inline]
pub fn date(out: &mut StrBuilder, civil: Civil) {
    let mut text = *b"0000-00-00";
    fill(&mut text[..4], civil.year());
    fill(&mut text[5..7], civil.month());
    fill(&mut text[8..], civil.day());
    out.push_bytes(text);
}

#[inline]
pub fn datetime(out: &mut StrBuilder, moment: DateTime, separator: u8, precision: Precision) {
    date(out, moment.civil);
    out.push_byte(separator);
    time(out, Time::new(moment.civil.clock(), moment.zone), precision);
}

pub fn time(out: &mut StrBuilder, Time { civil, zone, .. }: Time, precision: Precision) {
    let mut text = *b"00:00:00.000000";
    fill(&mut text[..2], civil.hour());
    fill(&mut text[3..5], civil.minute());
    fill(&mut text[6..8], civil.second());
    let length = match precision {
        Precision::Hours => 2,
        Precision::Minutes => 5,
        Precision::Seconds => 8,
        Precision::Auto if civil.microsecond() == 0 => 8,
        Precision::Milliseconds => 12,
        Precision::Auto | Precision::Microseconds => 15,
    };
    if length > 8 {
        fill(&mut text[9..], civil.microsecond());
    }
    out.push_bytes(&text[..length]);
    if let Some(zone) = zone {
        offset(out, zone, b":");
    }
}

pub(super) fn offset(out: &mut StrBuilder, zone: TimeZone, separator: &[u8]) {
    let seconds = i64::from(zone.0.abs());
    out.push_byte(if zone.0 < 0 { b'-' } else { b'+' });
    padded::<2>(out, seconds / 3600);
    out.push_bytes(separator);
    padded::<2>(out, seconds / 60 % 60);
    if seconds % 60 != 0 {
        out.push_bytes(separator);
        padded::<2>(out, seconds % 60);
    }
}

pub fn zone_name(out: &mut StrBuilder, zone: TimeZone) {
    out.push_bytes("UTC");
    if zone != TimeZone::UTC {
        offset(out, zone, b":");
    }
}

fn duration(out: &mut StrBuilder, delta: TimeDelta) {
    if delta.days() != 0 {
        plain(out, delta.days());
        out.push_bytes(if delta.days().abs() == 1 { " day, " } else { " days, " });
    }
    plain(out, delta.seconds() / 3600);
    for part in [delta.seconds() / 60, delta.seconds()] {
        out.push_byte(b':');
        padded::<2>(out, part % 60);
    }
    if delta.microseconds() != 0 {
        out.push_byte(b'.');
        padded::<6>(out, delta.microseconds());
    }
}

fn moment_repr(out: &mut StrBuilder, tag: Tag, DateTime { civil, zone, fold }: DateTime) {
    let (hour, minute, second, microsecond) = (civil.hour(), civil.minute(), civil.second(), civil.microsecond());
    let fields = [civil.year(), civil.month(), civil.day(), hour, minute, second, microsecond];
    let first = if tag == Tag::Time { 3 } else { 0 };
    let end = match (tag, second, microsecond) {
        (Tag::Date, ..) => 3,
        (_, 0, 0) => 5,
        (_, _, 0) => 6,
        _ => 7,
    };
    out.push_bytes(tag.type_name());
    for (index, &field) in fields[first..end].iter().enumerate() {
        out.push_bytes(if index == 0 { "(" } else { ", " });
        plain(out, field);
    }
    // The two types put their keywords in opposite orders.
    if fold && tag == Tag::DateTime {
        out.push_bytes(", fold=1");
    }
    if let Some(zone) = zone {
        out.push_bytes(", tzinfo=");
        zone_repr(out, zone);
    }
    if fold && tag == Tag::Time {
        out.push_bytes(", fold=1");
    }
    out.push_byte(b')');
}

fn duration_repr(out: &mut StrBuilder, delta: TimeDelta) {
    let fields = [("days=", delta.days()), ("seconds=", delta.seconds()), ("microseconds=", delta.microseconds())];
    out.push_bytes("datetime.timedelta(");
    for (index, (name, count)) in fields.into_iter().filter(|field| field.1 != 0).enumerate() {
        out.push_bytes(if index == 0 { "" } else { ", " });
        out.push_bytes(name);
        plain(out, count);
    }
    out.push_bytes(if delta.0 == 0 { "0)" } else { ")" });
}

fn zone_repr(out: &mut StrBuilder, zone: TimeZone) {
    if zone == TimeZone::UTC {
        return out.push_bytes("datetime.timezone.utc");
    }
    out.push_bytes("datetime.timezone(");
    duration_repr(out, zone.offset());
    out.push_byte(b')');
}

fn plain(out: &mut StrBuilder, number: i64) {
    write!(out, "{number}").expect("a builder takes any text");
}

#[inline]
pub(super) fn padded<const WIDTH: usize>(out: &mut StrBuilder, number: i64) {
    let mut text = [0; WIDTH];
    fill(&mut text, number);
    out.push_bytes(text);
}

/// Writes the last digits of a field, which is not negative.
#[inline]
pub(super) fn fill(digits: &mut [u8], number: i64) {
    let mut number = number as u32;
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
