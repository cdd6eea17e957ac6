//! Values as text: `repr`, `str`, `format`, `%` and `str.format`.
//!
//! Each function appends to a builder, so that a whole template makes one allocation. A type that has its own
//! notation is added to [`write_repr`], [`write_str`] and [`write_formatted`], and the templates then know it too.

pub mod braces;
mod number;
pub mod percent;
mod quote;
mod spec;

use self::spec::{Align, Spec};
use crate::containers::nesting::DEPTH_LIMIT;
use crate::containers::{Mapping, Sequence, Set};
use crate::number::{Int, real};
use crate::numeral::Numeral;
use crate::{Bytes, Failure, Outcome, Str, StrBuilder, Tag, Value, dates};

/// The longest text that is made. Containers that share their items can be exponentially long as text.
const LENGTH_LIMIT: usize = 1 << 26;

/// Writes `repr(value)`.
pub fn write_repr(out: &mut StrBuilder, value: &Value) -> Outcome<()> {
    write_nested(out, value, 0)
}

/// Writes `ascii(value)`.
pub fn write_ascii(out: &mut StrBuilder, value: &Value) -> Outcome<()> {
    quote::escape_non_ascii(out, &build(|out| write_repr(out, value))?);
    Ok(())
}

/// Writes `str(value)`.
#[inline]
pub fn write_str(out: &mut StrBuilder, value: &Value) -> Outcome<()> {
    if let Some(text) = Str::of(value) {
        check_length(out.len() + text.bytes().len())?;
        out.push_str(text);
    } else if dates::TAGS.has(value.tag()) {
        dates::show::write_str(out, value);
    } else {
        write_repr(out, unwrapped(value).as_ref().unwrap_or(value))?;
    }
    Ok(())
}

/// Writes `format(value, spec)`.
pub fn write_formatted(out: &mut StrBuilder, value: &Value, spec: &[u8]) -> Outcome<()> {
    check_length(out.len())?;
    match value.tag() {
        _ if spec.is_empty() => write_str(out, value),
        Tag::Float | Tag::Float64 if number::write_fixed(out, f64::from_bits(value.bits()), spec) => Ok(()),
        Tag::Float | Tag::Float64 => number::write_float(out, real(value)?, &Spec::parse(spec)?),
        Tag::Str => write_formatted_text(out, Str::of(value).ok_or(Failure::Decline)?, &Spec::parse(spec)?),
        Tag::Int64 => number::write_int(out, Int::Small(value.bits() as i64), &Spec::parse(spec)?),
        Tag::None | Tag::Bytes | Tag::List | Tag::Tuple | Tag::Dict | Tag::Set => Err(Failure::TypeError),
        tag if dates::TAGS.has(tag) => dates::strftime::write_formatted(out, value, spec),
        _ => number::write_int(out, Int::of(value).ok_or(Failure::Decline)?, &Spec::parse(spec)?),
    }
}

/// The string that `write` writes.
#[inline]
pub fn build(write: impl FnOnce(&mut StrBuilder) -> Outcome<()>) -> Outcome<Str> {
    let mut out = StrBuilder::with_capacity(48);
    write(&mut out)?;
    Ok(out.finish())
}

/// Writes `str`, `repr` or `ascii` of a value, by the letter that names it in a template.
#[inline]
fn write_converted(out: &mut StrBuilder, value: &Value, conversion: u8) -> Outcome<()> {
    match conversion {
        b's' => write_str(out, value),
        b'r' => write_repr(out, value),
        _ => write_ascii(out, value),
    }
}

fn write_formatted_text(out: &mut StrBuilder, text: &Str, spec: &Spec) -> Outcome<()> {
    let is_for_numbers = spec.sign.is_some()
        || spec.drops_negative_zero
        || spec.is_alternate
        || spec.separator.is_some()
        || spec.align == Some(Align::AfterSign)
        || !matches!(spec.kind, None | Some(b's'));
    if is_for_numbers {
        return Err(Failure::ValueError);
    }
    spec.write_text(out, text.bytes());
    Ok(())
}

/// The Python number that one of NumPy's prints as.
#[inline]
fn unwrapped(value: &Value) -> Option<Value> {
    let tag = match value.tag() {
        Tag::Float64 => Tag::Float,
        Tag::Int64 => Tag::Int,
        Tag::NumpyBool => Tag::Bool,
        _ => return None,
    };
    Some(Value::immediate(tag, 0, value.bits()))
}

#[inline]
fn check_length(length: usize) -> Outcome<()> {
    if length > LENGTH_LIMIT { Err(Failure::Decline) } else { Ok(()) }
}

/// A container that holds itself runs into the limit on depth. The `repr` of NumPy's scalars is a setting of NumPy.
fn write_nested(out: &mut StrBuilder, value: &Value, depth: u32) -> Outcome<()> {
    check_length(out.len())?;
    match value.tag() {
        Tag::None => out.push_bytes("None"),
        Tag::Bool => out.push_bytes(if value.bits() != 0 { "True" } else { "False" }),
        Tag::Int => out.push_bytes(Numeral::int(value.bits() as i64).bytes()),
        Tag::Float => out.push_bytes(Numeral::float(real(value)?).bytes()),
        Tag::Big => number::write_digits(out, Int::of(value).ok_or(Failure::Decline)?, &Spec::default())?,
        Tag::Str | Tag::Bytes => {
            check_length(value.payload() as usize)?;
            match Str::of(value) {
                Some(text) => quote::write_text(out, text),
                None => quote::write_bytes(out, Bytes::of(value).ok_or(Failure::Decline)?),
            }
        }
        tag if dates::TAGS.has(tag) => dates::show::write_repr(out, value),
        _ if depth < DEPTH_LIMIT => write_container(out, value, depth + 1).ok_or(Failure::Decline)?,
        _ => return Err(Failure::Decline),
    }
    Ok(())
}

fn write_container(out: &mut StrBuilder, value: &Value, depth: u32) -> Option<()> {
    let item = |out: &mut StrBuilder, item: Value| write_nested(out, &item, depth).ok();
    match value.tag() {
        Tag::List => write_items(out, ["[", "]"], Sequence::of(value)?.iter(), item),
        Tag::Tuple if Sequence::of(value)?.len() == 1 => {
            write_items(out, ["(", ",)"], Sequence::of(value)?.iter(), item)
        }
        Tag::Tuple => write_items(out, ["(", ")"], Sequence::of(value)?.iter(), item),
        Tag::Set | Tag::FrozenSet => {
            let set = Set::of(value)?;
            let brackets = match (value.tag(), set.is_empty()) {
                (Tag::Set, true) => ["set(", ")"],
                (Tag::Set, false) => ["{", "}"],
                (_, true) => ["frozenset(", ")"],
                (_, false) => ["frozenset({", "})"],
            };
            write_items(out, brackets, set.iter(), item)
        }
        Tag::Dict => write_items(out, ["{", "}"], Mapping::of(value)?.iter(), |out, (key, value)| {
            item(out, key)?;
            out.push_bytes(": ");
            item(out, value)
        }),
        _ => None,
    }
}

fn write_items<T>(
    out: &mut StrBuilder,
    [opening, closing]: [&str; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut StrBuilder, T) -> Option<()>,
) -> Option<()> {
    out.push_bytes(opening);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push_bytes(", ");
        }
        write(out, item)?;
    }
    out.push_bytes(closing);
    Some(())
}

/// `bin`, `oct` or `hex` of an int, by the letter of its presentation type.
pub fn with_prefix(number: Int, kind: u8) -> Outcome<Str> {
    build(|out| number::write_digits(out, number, &Spec { is_alternate: true, kind: Some(kind), ..Spec::default() }))
}
