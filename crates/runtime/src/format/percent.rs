//! `template % arguments`.

use std::slice;

use super::spec::{Align, Scanner, Spec, WIDTH_LIMIT};
use super::{build, check_length, number, unwrapped, write_converted};
use crate::containers::{Mapping, Sequence};
use crate::number::{Int, NUMBER, int, real};
use crate::{Failure, Outcome, Str, StrBuilder, Tag, Value};

/// `template % operand`.
pub fn apply(template: &Str, operand: &Value) -> Outcome<Str> {
    match operand.tag() {
        Tag::Tuple => spread(template, &Sequence::of(operand).ok_or(Failure::Decline)?.items()),
        // It may be a tuple or a mapping of another class.
        Tag::Object => Err(Failure::Decline),
        tag if (NUMBER | Tag::Str | Tag::None).has(tag) => spread(template, slice::from_ref(operand)),
        // Anything that can be subscripted may be left unused.
        tag => {
            let mapping = Mapping::of(operand).filter(|_| tag == Tag::Dict);
            let mut arguments = Arguments { positional: slice::from_ref(operand), mapping, has_used_key: false };
            let text = build(|out| write(out, template, &mut arguments))?;
            if arguments.positional.is_empty() || mapping.is_some() { Ok(text) } else { Err(Failure::Decline) }
        }
    }
}

/// `template % tuple(positional)`.
pub fn spread(template: &Str, positional: &[Value]) -> Outcome<Str> {
    let mut arguments = Arguments { positional, mapping: None, has_used_key: false };
    let text = build(|out| write(out, template, &mut arguments))?;
    if arguments.positional.is_empty() { Ok(text) } else { Err(Failure::TypeError) }
}

struct Arguments<'a> {
    /// Those that are not used yet.
    positional: &'a [Value],
    mapping: Option<&'a Mapping>,
    has_used_key: bool,
}

impl<'a> Arguments<'a> {
    #[inline]
    fn take(&mut self) -> Outcome<&'a Value> {
        if self.has_used_key {
            return Err(Failure::Decline);
        }
        self.positional.split_off_first().ok_or(Failure::TypeError)
    }

    /// Reads a key up to its closing parenthesis, and gives its value.
    fn look_up(&mut self, scanner: &mut Scanner) -> Outcome<Value> {
        let key = scanner.until(|byte| matches!(byte, b'(' | b')'));
        let mapping = self.mapping.filter(|_| scanner.skips(b')')).ok_or(Failure::Decline)?;
        self.has_used_key = true;
        mapping.get(Str::new(key).value())?.ok_or(Failure::KeyError)
    }

    /// A width or a precision, which a `*` takes from the arguments.
    #[inline]
    fn size(&mut self, scanner: &mut Scanner) -> Outcome<Option<i64>> {
        if !scanner.skips(b'*') {
            return Ok(scanner.number()?.map(|size| size as i64));
        }
        self.take()?.as_int().filter(|size| size.unsigned_abs() <= WIDTH_LIMIT as u64).map(Some).ok_or(Failure::Decline)
    }
}

fn write(out: &mut StrBuilder, template: &Str, arguments: &mut Arguments) -> Outcome<()> {
    let mut scanner = Scanner(template.bytes());
    loop {
        check_length(out.len())?;
        out.push_bytes(scanner.until(|byte| byte == b'%'));
        if scanner.byte().is_none() {
            return Ok(());
        } else if scanner.skips(b'%') {
            out.push_byte(b'%');
        } else if scanner.skips(b'(') {
            let value = arguments.look_up(&mut scanner)?;
            write_argument(out, &value, parse(&mut scanner, arguments)?)?;
        } else {
            let spec = parse(&mut scanner, arguments)?;
            write_argument(out, arguments.take()?, spec)?;
        }
    }
}

/// Reads `[flags][width][.precision][length]type`.
#[inline]
fn parse(scanner: &mut Scanner, arguments: &mut Arguments) -> Outcome<Spec> {
    let mut spec = Spec::default();
    while let Some(flag) = scanner.one_of(b"-+ #0") {
        match flag {
            b'-' => spec.align = Some(Align::Left),
            b'#' => spec.is_alternate = true,
            b'0' => spec.pads_with_zeros = true,
            // A plus wins over a space.
            sign => spec.sign = spec.sign.max(Some(sign)),
        }
    }
    let width = arguments.size(scanner)?.unwrap_or(0);
    spec.width = width.unsigned_abs() as usize;
    if width < 0 {
        spec.align = Some(Align::Left);
    }
    if scanner.skips(b'.') {
        spec.precision = Some(arguments.size(scanner)?.unwrap_or(0).max(0) as usize);
    }
    scanner.one_of(b"hlL");
    spec.kind = Some(scanner.one_of(b"sdfraciuoxXeEFgG").ok_or(Failure::Decline)?);
    spec.pads_with_zeros &= spec.align.is_none();
    Ok(spec)
}

#[inline]
fn write_argument(out: &mut StrBuilder, value: &Value, spec: Spec) -> Outcome<()> {
    let as_text = Spec { pads_with_zeros: false, align: spec.align.or(Some(Align::Right)), ..spec };
    match spec.kind.ok_or(Failure::Decline)? {
        kind @ (b's' | b'r' | b'a') if spec.width == 0 && spec.precision.is_none() => write_converted(out, value, kind),
        kind @ (b's' | b'r' | b'a') => {
            as_text.write_text(out, build(|out| write_converted(out, value, kind))?.bytes());
            Ok(())
        }
        b'c' => {
            Spec { precision: None, ..as_text }.write_text(out, character(value)?.bytes());
            Ok(())
        }
        b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => number::write_float(out, real(value)?, &spec),
        kind => {
            let whole = match value.tag() {
                Tag::Float | Tag::Float64 if matches!(kind, b'd' | b'i' | b'u') => Some(int::truncated(real(value)?)?),
                Tag::Float | Tag::Str | Tag::None => return Err(Failure::TypeError),
                Tag::Int64 => unwrapped(value),
                _ => None,
            };
            number::write_digits(out, Int::of(whole.as_ref().unwrap_or(value)).ok_or(Failure::Decline)?, &spec)
        }
    }
}

fn character(value: &Value) -> Outcome<Str> {
    match Str::of(value) {
        Some(text) if text.char_count() == 1 => Ok(text.clone()),
        Some(_) => Err(Failure::TypeError),
        None => number::code_point(Int::of(value).ok_or(Failure::Decline)?).map(Str::from_code_point),
    }
}
