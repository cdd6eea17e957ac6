//! Concatenation, comparison, indexing and slicing, and what compiled loops over a string need.

use super::{Text, builder_for};
use crate::model::Models;
use crate::text::{CodePoints, scan, search, utf8};
use crate::{Bytes, Failure, Outcome, Str, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    macro_rules! shared {
        ($($type:ty),*) => {$(
            models.add("len(text, /)", |text: &$type| text.length() as i64);
            models.add("operator.add(a, b, /)", add::<$type>);
            models.add("operator.mul(a, b, /)", repeat::<$type>);
            models.add("operator.mul(a, b, /)", |count: i64, text: &$type| repeat(text, count));
            models.add("operator.eq(a, b, /)", |a: &$type, b: &$type| scan::are_equal(a.bytes(), b.bytes()));
            models.add("operator.ne(a, b, /)", |a: &$type, b: &$type| !scan::are_equal(a.bytes(), b.bytes()));
            // UTF-8 sorts as its code points do.
            models.add("operator.lt(a, b, /)", |a: &$type, b: &$type| a.bytes() < b.bytes());
            models.add("operator.le(a, b, /)", |a: &$type, b: &$type| a.bytes() <= b.bytes());
            models.add("operator.gt(a, b, /)", |a: &$type, b: &$type| a.bytes() > b.bytes());
            models.add("operator.ge(a, b, /)", |a: &$type, b: &$type| a.bytes() >= b.bytes());
            models.add("operator.contains(text, part, /)", |text: &$type, part: &$type| {
                search::find(text.bytes(), part.bytes()).is_some()
            });
            models.add("operator.getslice(text, start, stop, step, /)", slice::<$type>);
        )*};
    }
    shared!(Str, Bytes);

    models.add("operator.contains(data, byte, /)", |data: &Bytes, byte: i64| {
        u8::try_from(byte).map(|byte| data.bytes().contains(&byte)).or(Err(Failure::ValueError))
    });
    models.add("operator.getitem(text, index, /)", |text: &Str, index: i64| {
        char_at(text, text.offset_of(index).ok_or(Failure::IndexError)?)
    });
    models.add("operator.getitem(data, index, /)", |data: &Bytes, index: i64| {
        let byte = data.offset_of(index).and_then(|offset| data.bytes().get(offset));
        byte.map(|&byte| i64::from(byte)).ok_or(Failure::IndexError)
    });
    models.add("ord(c, /)", |text: &Str| {
        let mut codes = text.code_points();
        codes.next().filter(|_| codes.rest().is_empty()).map(i64::from).ok_or(Failure::TypeError)
    });
    models.add("ord(c, /)", |data: &Bytes| match *data.bytes() {
        [byte] => Ok(i64::from(byte)),
        _ => Err(Failure::TypeError),
    });
    models.add("chr(i, /)", |code: i64| match i32::try_from(code) {
        Ok(code @ 0..=0x10_FFFF) => Ok(Str::from_code_point(code as u32)),
        Ok(_) => Err(Failure::ValueError),
        // Which error this is depends on the version.
        Err(_) => Err(Failure::Decline),
    });

    models.add("str.build(*parts)", build).takes(0, Tag::Str).internal();
    models.add("str.append(self, suffix, /)", Str::append).internal();
    models.add("str.char_at(self, offset, /)", |text: &Str, offset: i64| char_at(text, offset as usize)).internal();
    models.add("str.char_before(self, offset, /)", char_before).internal();
    models
        .add("str.chars_before(self, offset, /)", |text: &Str, offset: i64| text.chars_before(offset as usize) as i64)
        .internal();
}

#[inline(always)]
fn add<T: Text>(a: &T, b: &T) -> Outcome<T> {
    if a.size() == 0 || b.size() == 0 {
        return Ok(if b.size() == 0 { a } else { b }.clone());
    }
    let mut result = builder_for(a.size() + b.size())?;
    a.push_to(&mut result);
    b.push_to(&mut result);
    Ok(T::finish(result))
}

#[inline(always)]
fn build(parts: &[Value]) -> Outcome<Str> {
    if let [only] = parts {
        return Str::of(only).cloned().ok_or(Failure::Decline);
    }
    let parts = || parts.iter().filter_map(Str::of);
    let mut result = builder_for(parts().map(Str::size).sum())?;
    parts().for_each(|part| result.push_str(part));
    Ok(result.finish())
}

fn repeat<T: Text>(text: &T, count: i64) -> Outcome<T> {
    if count == 1 || text.size() == 0 {
        return Ok(text.clone());
    }
    let count = usize::try_from(count).unwrap_or(0);
    let mut result = builder_for(text.size().saturating_mul(count))?;
    match *text.bytes() {
        [byte @ 0..0x80] => result.push_repeated(byte.into(), count),
        _ => (0..count).for_each(|_| text.push_to(&mut result)),
    }
    Ok(T::finish(result))
}

#[inline]
fn char_at(text: &Str, offset: usize) -> Outcome<Str> {
    let first = *text.bytes().get(offset).ok_or(Failure::IndexError)?;
    Ok(if first.is_ascii() {
        Str::from_code_point(first.into())
    } else {
        text.view(offset..offset + utf8::width(first))
    })
}

fn char_before(text: &Str, offset: i64) -> Outcome<Str> {
    let start = text.bytes()[..offset as usize].iter().rposition(|&byte| utf8::is_start(byte));
    char_at(text, start.ok_or(Failure::IndexError)?)
}

#[inline(always)]
fn slice<T: Text>(text: &T, start: Option<i64>, stop: Option<i64>, step: Option<i64>) -> Outcome<T> {
    let at = |position| text.clamped_offset(position);
    let behind = |position: i64| if position == -1 { text.size() } else { at(position.saturating_add(1)) };
    let step = step.unwrap_or(1);
    let (low, high) = match step {
        0 => return Err(Failure::ValueError),
        1.. => (start.map_or(0, at), stop.map_or(text.size(), at)),
        _ => (stop.map_or(0, behind), start.map_or(text.size(), behind)),
    };
    let range = low..high.max(low);
    if step == 1 {
        return Ok(text.view(range));
    }

    let (part, stride) = (&text.bytes()[range], step.unsigned_abs() as usize);
    let mut result = builder_for(part.len().div_ceil(stride))?;
    match (text.is_narrow(), step > 0) {
        (true, true) => part.iter().step_by(stride).for_each(|&byte| result.push_byte(byte)),
        (true, false) => part.iter().rev().step_by(stride).for_each(|&byte| result.push_byte(byte)),
        (false, true) => CodePoints::new(part).step_by(stride).for_each(|code| result.push_code_point(code)),
        (false, false) => CodePoints::new(part).rev().step_by(stride).for_each(|code| result.push_code_point(code)),
    }
    Ok(T::finish(result))
}
