//! Ints and floats under a format specification.

use super::spec::{Align, Spec};
use crate::number::{DIGIT_LIMIT, Int, int, rounding};
use crate::numeral::Numeral;
use crate::{Failure, Outcome, StrBuilder};

/// A number in the parts that padding and grouping treat differently.
#[derive(Default)]
struct Parts<'a> {
    is_negative: bool,
    /// Such as `0x`.
    prefix: &'a [u8],
    /// Zeros that go before the digits, and are grouped with them.
    zeros: usize,
    digits: &'a [u8],
    /// The point and all that follows it, or a word such as `inf`.
    tail: &'a [u8],
    is_percentage: bool,
}

/// `format(number, spec)`.
pub fn write_int(out: &mut StrBuilder, number: Int, spec: &Spec) -> Outcome<()> {
    match spec.kind {
        Some(b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'%') => write_float(out, number.to_float()?, spec),
        _ if spec.precision.is_some() || spec.drops_negative_zero => Err(Failure::ValueError),
        Some(b's') => Err(Failure::ValueError),
        Some(b'b' | b'o' | b'x' | b'X') if spec.separator == Some(b',') => Err(Failure::ValueError),
        Some(b'c') if spec.sign.is_some() || spec.is_alternate || spec.separator.is_some() => Err(Failure::ValueError),
        Some(b'c') => {
            let (before, after) = spec.padding(1, spec.align.unwrap_or(Align::Right));
            out.push_repeated(spec.fill(), before);
            out.push_code_point(code_point(number)?);
            out.push_repeated(spec.fill(), after);
            Ok(())
        }
        _ => write_digits(out, number, spec),
    }
}

/// The character that the type `c` writes.
pub fn code_point(number: Int) -> Outcome<u32> {
    match number {
        Int::Small(code @ 0..=0x10_FFFF) => Ok(code as u32),
        _ => Err(Failure::Decline),
    }
}

/// Writes an int in the base that the type names. The precision is the least number of digits, as after `%`.
pub fn write_digits(out: &mut StrBuilder, number: Int, spec: &Spec) -> Outcome<()> {
    let (radix, prefix): (u32, &[u8]) = match spec.kind {
        Some(b'b') => (2, b"0b"),
        Some(b'o') => (8, b"0o"),
        Some(b'x') => (16, b"0x"),
        Some(b'X') => (16, b"0X"),
        _ => (10, b""),
    };
    let mut write = |digits: &[u8]| {
        let parts = Parts {
            is_negative: number.is_negative(),
            prefix: if spec.is_alternate { prefix } else { b"" },
            zeros: spec.precision.unwrap_or(0).saturating_sub(digits.len()),
            digits,
            ..Parts::default()
        };
        write_parts(out, parts, spec, if radix == 10 { 3 } else { 4 });
    };
    let alphabet = if spec.kind == Some(b'X') { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    match number {
        Int::Small(number) if radix == 10 => write(Numeral::fixed(number.unsigned_abs(), 0).bytes()),
        Int::Small(small) => {
            let mut room = [0; 64];
            let digits = &mut room[..(number.bit_length() as usize).div_ceil(radix.ilog2() as usize).max(1)];
            let mut rest = small.unsigned_abs();
            for digit in digits.iter_mut().rev() {
                *digit = alphabet[(rest & u64::from(radix - 1)) as usize];
                rest >>= radix.ilog2();
            }
            write(digits);
        }
        // A decimal digit holds more than 3.3 bits.
        Int::Big(number) if radix == 10 && number.bits() > DIGIT_LIMIT as u64 * 33 / 10 => {
            return Err(Failure::Decline);
        }
        Int::Big(number) => {
            int::limit(number.bits())?;
            let mut digits = number.magnitude().to_radix_be(radix);
            digits.iter_mut().for_each(|digit| *digit = alphabet[usize::from(*digit)]);
            write(&digits);
        }
    }
    Ok(())
}

/// The commonest specifications, `.2f` and `,.2f`, with no parsing and no padding. Tells whether it was one of them.
#[inline]
pub fn write_fixed(out: &mut StrBuilder, number: f64, spec: &[u8]) -> bool {
    let (&[b'.', places @ b'0'..=b'9', b'f'] | &[b',', b'.', places @ b'0'..=b'9', b'f']) = spec else { return false };
    let places = usize::from(places - b'0');
    let Some(scaled) = rounding::scaled(number, places) else { return false };
    out.push_ascii(Numeral::signed_fixed(number.is_sign_negative(), scaled, places, spec[0] == b',').bytes());
    true
}

/// `format(number, spec)`.
pub fn write_float(out: &mut StrBuilder, number: f64, spec: &Spec) -> Outcome<()> {
    let kind = spec.kind.map(|kind| kind.to_ascii_lowercase());
    if !matches!(kind, None | Some(b'e' | b'f' | b'g' | b'%')) {
        return Err(Failure::ValueError);
    }
    let is_percentage = kind == Some(b'%');
    let size = if is_percentage { number.abs() * 100.0 } else { number.abs() };
    let mut write = |text: &[u8]| {
        let (digits, tail) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let is_zero = || size.is_finite() && !text.iter().any(|byte| matches!(byte, b'1'..=b'9'));
        let is_negative = number.is_sign_negative() && !number.is_nan() && !(spec.drops_negative_zero && is_zero());
        write_parts(out, Parts { is_negative, digits, tail, is_percentage, ..Parts::default() }, spec, 3);
    };
    let places = spec.precision.unwrap_or(6);
    let is_plain = !spec.is_alternate;
    if is_plain
        && matches!(kind, Some(b'f' | b'%'))
        && let Some(scaled) = rounding::scaled(size, places)
    {
        write(Numeral::fixed(scaled, places).bytes());
    } else if is_plain && kind.is_none() && spec.precision.is_none() {
        write(Numeral::float(size).bytes());
    } else {
        write(&any_notation(size, kind, spec));
    }
    Ok(())
}

/// A float without its sign. `kind` is in lower case.
fn any_notation(size: f64, kind: Option<u8>, spec: &Spec) -> Vec<u8> {
    let places = spec.precision.unwrap_or(6);
    let mut text = match kind {
        _ if !size.is_finite() || kind.is_none() && spec.precision.is_none() => Numeral::float(size).bytes().to_vec(),
        Some(b'f' | b'%') => format!("{size:.places$}").into_bytes(),
        Some(b'e') => {
            let (mantissa, exponent) = scientific(size, places);
            format!("{mantissa}e{exponent:+03}").into_bytes()
        }
        _ => general(size, places.max(1), spec.is_alternate, kind.is_none()).into_bytes(),
    };
    if spec.is_alternate && size.is_finite() && !text.contains(&b'.') {
        text.insert(text.iter().take_while(|byte| byte.is_ascii_digit()).count(), b'.');
    }
    if kind != spec.kind {
        text.make_ascii_uppercase();
    }
    text
}

fn scientific(size: f64, places: usize) -> (String, isize) {
    let mut text = format!("{size:.places$e}");
    let end = text.find('e').expect("the notation has an exponent");
    let exponent = text[end + 1..].parse().expect("an exponent is an int");
    text.truncate(end);
    (text, exponent)
}

/// The type `g`. Without a type, a whole number needs a zero after its point, which counts as one of the `digits`.
fn general(size: f64, digits: usize, keeps_zeros: bool, needs_fraction: bool) -> String {
    let trimmed = |mut text: String| {
        if !keeps_zeros && text.contains('.') {
            text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
        }
        text
    };
    let (mantissa, exponent) = scientific(size, digits - 1);
    let places = digits as isize - 1 - exponent;
    if exponent < -4 || places < isize::from(needs_fraction) {
        return format!("{}e{exponent:+03}", trimmed(mantissa));
    }
    let text = trimmed(format!("{size:.*}", places as usize));
    if needs_fraction && !text.contains('.') { text + ".0" } else { text }
}

#[inline]
fn write_parts(out: &mut StrBuilder, mut parts: Parts, spec: &Spec, group: usize) {
    let sign = if parts.is_negative { Some(b'-') } else { spec.sign.filter(|&sign| sign != b'-') };
    let separator = spec.separator.filter(|_| !parts.digits.is_empty());
    let align = spec.align.unwrap_or(if spec.pads_with_zeros { Align::AfterSign } else { Align::Right });
    let others = usize::from(sign.is_some()) + parts.prefix.len() + parts.tail.len() + usize::from(parts.is_percentage);
    if separator.is_some() && align == Align::AfterSign && spec.fill() == u32::from(b'0') {
        // These zeros are grouped too. Where a separator would come first, one more zero goes before it.
        let room = spec.width.saturating_sub(others);
        parts.zeros = (room - room.saturating_sub(1) / (group + 1)).saturating_sub(parts.digits.len());
    }
    let count = parts.zeros + parts.digits.len();
    let length = others + count + separator.map_or(0, |_| (count - 1) / group);
    let (before, after) = spec.padding(length, align);

    if align != Align::AfterSign {
        out.push_repeated(spec.fill(), before);
    }
    if let Some(sign) = sign {
        out.push_byte(sign);
    }
    if !parts.prefix.is_empty() {
        out.push_bytes(parts.prefix);
    }
    if align == Align::AfterSign {
        out.push_repeated(spec.fill(), before);
    }
    if let Some(separator) = separator {
        for (index, &digit) in std::iter::repeat_n(&b'0', parts.zeros).chain(parts.digits).enumerate() {
            if index > 0 && (count - index).is_multiple_of(group) {
                out.push_byte(separator);
            }
            out.push_byte(digit);
        }
    } else {
        out.push_repeated(b'0'.into(), parts.zeros);
        out.push_bytes(parts.digits);
    }
    out.push_bytes(parts.tail);
    if parts.is_percentage {
        out.push_byte(b'%');
    }
    out.push_repeated(spec.fill(), after);
}
