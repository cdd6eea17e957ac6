//! `translate`, and the tables that `maketrans` makes for it.

use super::{Text, builder_for};
use crate::containers::{Dict, Mapping};
use crate::memo::Memo;
use crate::model::{Maybe, Models};
use crate::text::CodePoints;
use crate::{ALLOCATION_LIMIT, Bytes, Failure, Outcome, Str, StrBuilder, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("str.translate(self, table, /)", translate);
    models.add("str.maketrans(x, y, z='', /)", table_of_strings).returns(Tag::Dict);
    models.add("str.maketrans(x, /)", table_of_dict);
    models.add("bytes.translate(self, table, /, delete=b'')", translate_bytes);
    models.add("bytes.maketrans(frm, to, /)", table_of_bytes);
}

fn translate(text: &Str, table: &Dict) -> Outcome<Str> {
    const UNKNOWN: u8 = 0xFF;
    const DELETED: u8 = StrBuilder::NOTHING as u8;

    // What became of each ASCII character, if that is nothing or ASCII, so that the table is asked only once.
    let mut known = [UNKNOWN; 256];
    let mut result = builder_for(text.size())?;
    let mut rest = text.bytes();
    loop {
        let taken = result.push_while_ascii(rest, |byte| known[usize::from(byte)].into());
        let mut codes = CodePoints::new(&rest[taken..]);
        let Some(code) = codes.next() else { break };
        let start = result.len();
        push_translation(&mut result, code, table)?;
        match (known[..0x80].get_mut(code as usize), &result.bytes()[start..]) {
            (Some(slot), []) => *slot = DELETED,
            (Some(slot), &[byte]) => *slot = byte,
            _ => {}
        }
        rest = codes.rest();
    }
    Ok(result.finish())
}

#[inline]
fn push_translation(result: &mut StrBuilder, code: u32, table: &Dict) -> Outcome<()> {
    let Some(value) = table.get(&i64::from(code).into())? else {
        result.push_code_point(code);
        return Ok(());
    };
    match (value.as_int(), Str::of(&value)) {
        (Some(code @ 0..=0x10_FFFF), _) => result.push_code_point(code as u32),
        (_, Some(text)) if result.len() + text.size() <= ALLOCATION_LIMIT => result.push_str(text),
        _ if value.tag() == Tag::None => {}
        _ => return Err(Failure::Decline),
    }
    Ok(())
}

/// Functions often make the same table on every call. Copying one is quicker than hashing its keys again.
fn table_of_strings(from: &Str, to: &Str, deleted: Maybe<&Str>) -> Outcome<Mapping> {
    /// The most bytes of arguments for which a table is remembered.
    const KEY_LIMIT: usize = 1024;
    thread_local!(static TABLES: Memo<Outcome<Dict>> = const { Memo::new() });

    let nothing = Str::literal("");
    let deleted = deleted.0.unwrap_or(&nothing);
    let make = || {
        if from.char_count() != to.char_count() {
            return Err(Failure::ValueError);
        }
        let number = |code| Value::from(i64::from(code));
        let replaced = from.code_points().map(number).zip(to.code_points().map(number));
        Dict::from_pairs(replaced.chain(deleted.code_points().map(|code| (number(code), Value::NONE))))
    };
    let size = from.size() + to.size() + deleted.size();
    if size > KEY_LIMIT {
        return Ok((*make()?).clone());
    }
    let mut key = StrBuilder::with_capacity(size);
    [from, to, deleted].into_iter().for_each(|part| key.push_str(part));
    let borders = (from.size() * (KEY_LIMIT + 1) + to.size()) as u64;
    match &*TABLES.with(|tables| tables.get(key.bytes(), borders, make)) {
        Ok(table) => table.copy_as(Tag::Dict, Value::NONE),
        Err(failure) => Err(*failure),
    }
}

fn table_of_dict(entries: &Dict) -> Outcome<Dict> {
    let table = Dict::with_capacity(entries.len());
    entries.try_for_each(|key, value| match Str::of(key) {
        Some(text) => {
            let code = text.code_points().next().filter(|_| text.char_count() == 1).ok_or(Failure::ValueError)?;
            table.insert(&i64::from(code).into(), value.clone())
        }
        None if key.as_int().is_some() => table.insert(key, value.clone()),
        None => Err(Failure::Decline),
    })?;
    Ok(table)
}

fn translate_bytes(data: &Bytes, table: Option<&Bytes>, deleted: Maybe<&Bytes>) -> Outcome<Bytes> {
    let table: Option<&[u8; 256]> =
        table.map(|table| table.bytes().try_into()).transpose().or(Err(Failure::ValueError))?;
    let mut is_deleted = [false; 256];
    deleted.0.map_or(&[][..], Bytes::bytes).iter().for_each(|&byte| is_deleted[usize::from(byte)] = true);
    let mut result = builder_for(data.size())?;
    for &byte in data.bytes().iter().filter(|&&byte| !is_deleted[usize::from(byte)]) {
        result.push_byte(table.map_or(byte, |table| table[usize::from(byte)]));
    }
    Ok(if result.bytes() == data.bytes() { data.clone() } else { result.finish_bytes() })
}

fn table_of_bytes(from: &Bytes, to: &Bytes) -> Outcome<Bytes> {
    if from.size() != to.size() {
        return Err(Failure::ValueError);
    }
    let mut table: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    from.bytes().iter().zip(to.bytes()).for_each(|(&from, &to)| table[usize::from(from)] = to);
    Ok(Bytes::new(&table))
}
