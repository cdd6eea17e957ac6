//! `str.format`. A malformed template declines, as does a field that reads an attribute.

use super::spec::Scanner;
use super::{build, write_converted, write_formatted};
use crate::containers::{Mapping, Sequence};
use crate::{Failure, Outcome, Str, StrBuilder, Tag, Value};

/// `template.format(*positional, **named)`, where `named` gives the value for a keyword.
pub fn format(template: &Str, positional: &[Value], named: &dyn Fn(&[u8]) -> Outcome<Value>) -> Outcome<Str> {
    let mut fields = Fields { positional, named, numbering: Numbering::Undecided };
    build(|out| fields.write_template(out, template.bytes(), true))
}

#[derive(Clone, Copy)]
enum Numbering {
    Undecided,
    /// With the next index.
    Automatic(usize),
    Manual,
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a dyn Fn(&[u8]) -> Outcome<Value>,
    numbering: Numbering,
}

/// `{name!conversion:spec}`.
struct Field<'a> {
    name: &'a [u8],
    conversion: Option<u8>,
    spec: &'a [u8],
}

impl Fields<'_> {
    /// `may_nest` is false within a specification, where a field cannot have fields of its own.
    fn write_template(&mut self, out: &mut StrBuilder, template: &[u8], may_nest: bool) -> Outcome<()> {
        let mut scanner = Scanner(template);
        loop {
            out.push_bytes(scanner.until(|byte| matches!(byte, b'{' | b'}')));
            match scanner.byte() {
                None => return Ok(()),
                Some(brace) if scanner.skips(brace) => out.push_byte(brace),
                Some(b'{') => self.write_field(out, parse(&mut scanner).ok_or(Failure::Decline)?, may_nest)?,
                Some(_) => return Err(Failure::Decline),
            }
        }
    }

    #[inline]
    fn write_field(&mut self, out: &mut StrBuilder, field: Field, may_nest: bool) -> Outcome<()> {
        let mut value = self.look_up(field.name)?;
        if let Some(conversion) = field.conversion {
            value = build(|out| write_converted(out, &value, conversion))?.into();
        }
        match field.spec.contains(&b'{') {
            false => write_formatted(out, &value, field.spec),
            true if may_nest => {
                let spec = build(|out| self.write_template(out, field.spec, false))?;
                write_formatted(out, &value, spec.bytes())
            }
            true => Err(Failure::Decline),
        }
    }

    #[inline]
    fn look_up(&mut self, name: &[u8]) -> Outcome<Value> {
        let mut scanner = Scanner(name);
        let first = scanner.until(|byte| matches!(byte, b'[' | b'.'));
        let mut value = if first.is_empty() {
            self.by_position(None)?
        } else if let Some(index) = as_index(first)? {
            self.by_position(Some(index))?
        } else {
            (self.named)(first)?
        };
        while !scanner.0.is_empty() {
            let key = scanner.skips(b'[').then(|| scanner.until(|byte| byte == b']'));
            value = item(&value, key.filter(|key| !key.is_empty() && scanner.skips(b']')).ok_or(Failure::Decline)?)?;
        }
        Ok(value)
    }

    #[inline]
    fn by_position(&mut self, index: Option<usize>) -> Outcome<Value> {
        let (index, numbering) = match (index, self.numbering) {
            (None, Numbering::Undecided) => (0, Numbering::Automatic(1)),
            (None, Numbering::Automatic(next)) => (next, Numbering::Automatic(next + 1)),
            (Some(index), Numbering::Undecided | Numbering::Manual) => (index, Numbering::Manual),
            _ => return Err(Failure::ValueError),
        };
        self.numbering = numbering;
        self.positional.get(index).cloned().ok_or(Failure::IndexError)
    }
}

/// Reads a field from after its opening brace.
#[inline]
fn parse<'a>(scanner: &mut Scanner<'a>) -> Option<Field<'a>> {
    let name = scanner.until(|byte| matches!(byte, b'{' | b'}' | b':' | b'!'));
    // Within square brackets, those four characters would be part of a key.
    if name.iter().rfind(|byte| matches!(byte, b'[' | b']')) == Some(&b'[') {
        return None;
    }
    let conversion = if scanner.skips(b'!') { Some(scanner.one_of(b"sra")?) } else { None };
    let mut depth = 1;
    let closes_field = |byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    };
    let spec = if scanner.skips(b':') { scanner.until(closes_field) } else { b"" };
    scanner.skips(b'}').then_some(Field { name, conversion, spec })
}

/// The number that a name or a key stands for, if it is all digits.
#[inline]
fn as_index(name: &[u8]) -> Outcome<Option<usize>> {
    let mut scanner = Scanner(name);
    let index = scanner.number()?;
    match scanner.byte() {
        None => Ok(index),
        // It may be a digit of another script.
        Some(0x80..) => Err(Failure::Decline),
        Some(_) => Ok(None),
    }
}

fn item(container: &Value, key: &[u8]) -> Outcome<Value> {
    match (Sequence::of(container), Mapping::of(container), as_index(key)?) {
        (Some(sequence), _, Some(index)) => sequence.get(index).ok_or(Failure::IndexError),
        (_, Some(mapping), index) if container.tag() == Tag::Dict => {
            let key = index.map_or_else(|| Str::new(key).into(), |index| Value::from(index as i64));
            mapping.get(&key)?.ok_or(Failure::KeyError)
        }
        _ => Err(Failure::Decline),
    }
}
