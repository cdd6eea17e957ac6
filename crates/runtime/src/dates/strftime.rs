//! `strftime`, for the directives of C99 and glibc's `-` flag.
//!
//! CPython fills in `%f`, `%z` and `%Z` and leaves the rest to the C library. What differs between libraries or
//! between patch releases declines: unknown directives, NUL, and years up to 1000, which may be padded or not.

use super::locale::{self, HALVES, Locale, MONTHS, SHORT, WEEKDAYS};
use super::show::{self, fill, padded};
use super::{Civil, DateTime, MOMENTS};
use crate::{Failure, Outcome, Str, StrBuilder, Tag, Value, host};

const IS_GLIBC: bool = cfg!(all(target_os = "linux", target_env = "gnu"));
/// The longest format, in bytes.
const LIMIT: usize = 1 << 16;

/// Writes `format(value, specification)`, for a tag in [`super::TAGS`].
pub fn write_formatted(out: &mut StrBuilder, value: &Value, specification: &[u8]) -> Outcome<()> {
    match specification {
        [] => show::write_str(out, value),
        _ if MOMENTS.has(value.tag()) => write(out, value, specification)?,
        _ => return Err(Failure::TypeError),
    }
    Ok(())
}

/// `value.strftime(format)`, for a tag in [`MOMENTS`].
pub fn strftime(value: &Value, format: &Str) -> Outcome<Str> {
    let mut out = StrBuilder::with_capacity(format.bytes().len() + 16);
    write(&mut out, value, format.bytes())?;
    Ok(out.finish())
}

fn write(out: &mut StrBuilder, value: &Value, format: &[u8]) -> Outcome<()> {
    let mut moment = DateTime::unpack(value);
    if value.tag() == Tag::Time {
        moment.civil = Civil::valid_date(1900, 1, 1).at(moment.civil);
    }
    let is_portable = format.is_ascii() || IS_GLIBC && str::from_utf8(format).is_ok();
    if !is_portable || format.len() > LIMIT || moment.civil.year() <= 1000 {
        return Err(Failure::Decline);
    }
    expand(out, moment, format).ok_or(Failure::Decline)
}

fn expand(out: &mut StrBuilder, moment: DateTime, mut format: &[u8]) -> Option<()> {
    loop {
        format = match format {
            [] => return Some(()),
            [b'%', b'-', letter, rest @ ..] if IS_GLIBC => {
                let (number, _) = number(moment.civil, *letter)?;
                shortest(out, number);
                rest
            }
            [b'%', b':', b'z', rest @ ..] if host::get().minor_version >= 12 => {
                moment.zone.inspect(|&zone| show::offset(out, zone, b":"));
                rest
            }
            [b'%', letter, rest @ ..] => {
                directive(out, moment, *letter)?;
                rest
            }
            [b'%' | 0, ..] => return None,
            [byte, rest @ ..] => {
                out.push_byte(*byte);
                rest
            }
        }
    }
}

#[inline]
fn directive(out: &mut StrBuilder, moment: DateTime, letter: u8) -> Option<()> {
    let civil = moment.civil;
    if let Some((number, padding)) = number(civil, letter) {
        match padding {
            Padding::Zeros(1) => padded::<1>(out, number),
            Padding::Zeros(3) => padded::<3>(out, number),
            Padding::Zeros(4) => padded::<4>(out, number),
            Padding::Space if number < 10 => out.push_bytes([b' ', b'0' + number as u8]),
            _ => padded::<2>(out, number),
        }
        return Some(());
    }
    let mut name = |name: &str| {
        let width = if matches!(letter, b'a' | b'b' | b'h') { SHORT } else { name.len() };
        Locale::English.is_in_force().then(|| out.push_bytes(&name[..width]))
    };
    match letter {
        b'a' | b'A' => name(WEEKDAYS[civil.weekday() as usize])?,
        b'b' | b'h' | b'B' => name(MONTHS[civil.month() as usize - 1])?,
        b'p' => name(HALVES[civil.hour() as usize / 12])?,
        b'f' => padded::<6>(out, civil.microsecond()),
        b'z' => moment.zone.into_iter().for_each(|zone| show::offset(out, zone, b"")),
        b'Z' => moment.zone.into_iter().for_each(|zone| show::zone_name(out, zone)),
        b'F' => show::date(out, civil),
        b'D' => expand(out, moment, b"%m/%d/%y")?,
        b'T' => expand(out, moment, b"%H:%M:%S")?,
        b'R' => expand(out, moment, b"%H:%M")?,
        b'n' => out.push_byte(b'\n'),
        b't' => out.push_byte(b'\t'),
        b'%' => out.push_byte(b'%'),
        _ => expand(out, moment, locale::layout(letter).filter(|_| Locale::C.is_in_force())?)?,
    }
    Some(())
}

enum Padding {
    /// To this width.
    Zeros(u8),
    /// To a width of two.
    Space,
}

/// What a numeric directive stands for.
#[inline]
fn number(civil: Civil, letter: u8) -> Option<(i64, Padding)> {
    use Padding::{Space, Zeros};
    let hour_of_half = || (civil.hour() + 11) % 12 + 1;
    let since_sunday = || (civil.weekday() + 1) % 7;
    let week = |weekday| (civil.day_of_year() + 6 - weekday) / 7;
    Some(match letter {
        b'Y' => (civil.year(), Zeros(4)),
        b'y' => (civil.year() % 100, Zeros(2)),
        b'C' => (civil.year() / 100, Zeros(2)),
        b'm' => (civil.month(), Zeros(2)),
        b'd' => (civil.day(), Zeros(2)),
        b'e' => (civil.day(), Space),
        b'j' => (civil.day_of_year(), Zeros(3)),
        b'H' => (civil.hour(), Zeros(2)),
        b'k' if IS_GLIBC => (civil.hour(), Space),
        b'I' => (hour_of_half(), Zeros(2)),
        b'l' if IS_GLIBC => (hour_of_half(), Space),
        b'M' => (civil.minute(), Zeros(2)),
        b'S' => (civil.second(), Zeros(2)),
        b'u' => (civil.weekday() + 1, Zeros(1)),
        b'w' => (since_sunday(), Zeros(1)),
        b'U' => (week(since_sunday()), Zeros(2)),
        b'W' => (week(civil.weekday()), Zeros(2)),
        b'V' => (civil.iso_week().1, Zeros(2)),
        b'G' => (civil.iso_week().0, Zeros(4)),
        b'g' => (civil.iso_week().0 % 100, Zeros(2)),
        _ => return None,
    })
}

fn shortest(out: &mut StrBuilder, number: i64) {
    let digits = &mut [0; 4][..=number.max(1).ilog10() as usize];
    fill(digits, number);
    out.push_bytes(digits);
}
