//! `json.dumps`, with the default encoder.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::loads::plain_length;
use crate::containers::nesting::DEPTH_LIMIT;
use crate::containers::{Mapping, Sequence};
use crate::model::{Maybe, Models};
use crate::number::DIGIT_LIMIT;
use crate::numeral::Numeral;
use crate::text::CodePoints;
use crate::{Big, Failure, Outcome, Str, StrBuilder, Tag, Value};

/// A nest can hold one list many times over, so the output bounds the work.
const OUTPUT_LIMIT: usize = 1 << 27;

pub(super) fn declare(models: &mut Models) {
    let signature = "json.dumps(obj, *, ensure_ascii=True, allow_nan=True, indent=None, separators=None, default=None, sort_keys=False)";
    models.add(signature, dumps).takes(3, Tag::None | Tag::Int | Tag::Str);
}

/// `default` is called only for a value that declines here.
fn dumps(
    value: &Value,
    ensure_ascii: Maybe<bool>,
    allow_nan: Maybe<bool>,
    indent: Maybe<Option<&Value>>,
    separators: Maybe<Option<&Sequence>>,
    _default: Maybe<&Value>,
    sort_keys: Maybe<bool>,
) -> Outcome<Str> {
    let indent = indent.0.flatten().map(indentation).transpose()?;
    let separators = separators.0.flatten().map(Sequence::items);
    let text = |value| Str::of(value).map(Str::bytes).ok_or(Failure::Decline);
    let (comma, colon): (&[u8], &[u8]) = match separators.as_deref() {
        Some([comma, colon]) => (text(comma)?, text(colon)?),
        Some(_) => return Err(Failure::Decline),
        None if indent.is_some() => (b",", b": "),
        None => (b", ", b": "),
    };
    let mut writer = Writer {
        out: StrBuilder::with_capacity(128),
        comma,
        colon,
        indent,
        ensure_ascii: ensure_ascii.0.unwrap_or(true),
        allow_nan: allow_nan.0.unwrap_or(true),
        sort_keys: sort_keys.0.unwrap_or(false),
    };
    writer.value(value, 0)?;
    Ok(writer.out.finish())
}

fn indentation(indent: &Value) -> Outcome<&[u8]> {
    const SPACES: &[u8] = &[b' '; 64];
    let text = match indent.as_int() {
        Some(width) => SPACES.get(..width.max(0) as usize),
        None => Str::of(indent).map(Str::bytes),
    };
    text.filter(|text| text.len() <= SPACES.len()).ok_or(Failure::Decline)
}

struct Writer<'a> {
    out: StrBuilder,
    comma: &'a [u8],
    colon: &'a [u8],
    indent: Option<&'a [u8]>,
    ensure_ascii: bool,
    allow_nan: bool,
    sort_keys: bool,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: u32) -> Outcome<()> {
        if depth > DEPTH_LIMIT || self.out.len() > OUTPUT_LIMIT {
            Err(Failure::Decline)
        } else if let Some(text) = Str::of(value) {
            self.string(text)
        } else if let Some(mapping) = Mapping::of(value) {
            self.object(mapping, depth)
        } else if let Some(sequence) = Sequence::of(value) {
            self.array(&sequence.items(), depth)
        } else {
            self.scalar(value)
        }
    }

    fn array(&mut self, items: &[Value], depth: u32) -> Outcome<()> {
        self.out.push_byte(b'[');
        for (index, item) in items.iter().enumerate() {
            self.begin_item(index, depth + 1);
            self.value(item, depth + 1)?;
        }
        self.close(b']', items.len(), depth);
        Ok(())
    }

    fn object(&mut self, mapping: &Mapping, depth: u32) -> Outcome<()> {
        self.out.push_byte(b'{');
        let sorted = if self.sort_keys && mapping.len() > 1 { Some(sorted(mapping)?) } else { None };
        let mut count = 0;
        let mut member = |key: &Value, value: &Value| {
            self.begin_item(count, depth + 1);
            count += 1;
            self.key(key)?;
            self.out.push_bytes(self.colon);
            self.value(value, depth + 1)
        };
        match &sorted {
            Some(pairs) => pairs.iter().try_for_each(|(key, value)| member(key, value))?,
            None => mapping.try_for_each(member)?,
        }
        self.close(b'}', count, depth);
        Ok(())
    }

    #[inline]
    fn begin_item(&mut self, index: usize, depth: u32) {
        if index > 0 {
            self.out.push_bytes(self.comma);
        }
        self.new_line(depth);
    }

    fn close(&mut self, bracket: u8, count: usize, depth: u32) {
        if count > 0 {
            self.new_line(depth);
        }
        self.out.push_byte(bracket);
    }

    #[inline]
    fn new_line(&mut self, depth: u32) {
        if let Some(indent) = self.indent {
            self.out.push_byte(b'\n');
            (0..depth).for_each(|_| self.out.push_bytes(indent));
        }
    }

    fn key(&mut self, key: &Value) -> Outcome<()> {
        if let Some(text) = Str::of(key) {
            return self.string(text);
        }
        self.out.push_byte(b'"');
        self.scalar(key)?;
        self.out.push_byte(b'"');
        Ok(())
    }

    fn scalar(&mut self, value: &Value) -> Outcome<()> {
        match value.tag() {
            Tag::None => self.out.push_bytes("null"),
            Tag::Bool => self.out.push_bytes(if value.bits() != 0 { "true" } else { "false" }),
            Tag::Int => self.out.push_bytes(Numeral::int(value.bits() as i64).bytes()),
            Tag::Float | Tag::Float64 => match f64::from_bits(value.bits()) {
                number if number.is_finite() => self.out.push_bytes(Numeral::float(number).bytes()),
                _ if !self.allow_nan => return Err(Failure::ValueError),
                f64::INFINITY => self.out.push_bytes("Infinity"),
                f64::NEG_INFINITY => self.out.push_bytes("-Infinity"),
                _ => self.out.push_bytes("NaN"),
            },
            _ => {
                // A digit stands for more than three bits.
                let big = Big::of(value).filter(|big| big.number().bits() <= 3 * DIGIT_LIMIT as u64);
                self.out.push_bytes(big.ok_or(Failure::Decline)?.number().to_string());
            }
        }
        Ok(())
    }

    fn string(&mut self, text: &Str) -> Outcome<()> {
        let mut rest = text.bytes();
        if rest.len() > OUTPUT_LIMIT {
            return Err(Failure::Decline);
        }
        self.out.push_byte(b'"');
        loop {
            let (plain, special) = rest.split_at(plain_length(rest));
            if self.ensure_ascii && !plain.iter().fold(true, |all, &byte| all & (byte < 0x7F)) {
                self.ascii_only(plain);
            } else {
                self.out.push_bytes(plain);
            }
            let Some((&byte, tail)) = special.split_first() else { break };
            match byte {
                b'"' | b'\\' => self.out.push_bytes([b'\\', byte]),
                8..=10 | 12 | 13 => self.out.push_bytes([b'\\', b"btn fr"[usize::from(byte - 8)]]),
                _ => self.code_unit(byte.into()),
            }
            rest = tail;
        }
        self.out.push_byte(b'"');
        Ok(())
    }

    fn ascii_only(&mut self, text: &[u8]) {
        for code in CodePoints::new(text) {
            match code {
                0..0x7F => self.out.push_byte(code as u8),
                0x7F..0x1_0000 => self.code_unit(code),
                _ => {
                    self.code_unit(0xD800 | (code - 0x1_0000) >> 10);
                    self.code_unit(0xDC00 | code & 0x3FF);
                }
            }
        }
    }

    fn code_unit(&mut self, unit: u32) {
        let digit = |shift: u32| b"0123456789abcdef"[(unit >> shift & 15) as usize];
        self.out.push_bytes([b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]);
    }
}

/// The items in the order of their keys, which must be all strings or all ints. UTF-8 sorts as code points do.
fn sorted(mapping: &Mapping) -> Outcome<SmallVec<[(Value, Value); 12]>> {
    let mut pairs: SmallVec<[(Value, Value); 12]> = mapping.iter().collect();
    let order = |a: &Value, b: &Value| -> Option<Ordering> {
        match (Str::of(a), Str::of(b)) {
            (Some(a), Some(b)) => Some(a.bytes().cmp(b.bytes())),
            _ => Some(a.as_int()?.cmp(&b.as_int()?)),
        }
    };
    if pairs.iter().any(|(key, _)| order(key, &pairs[0].0).is_none()) {
        return Err(Failure::Decline);
    }
    pairs.sort_unstable_by(|a, b| order(&a.0, &b.0).unwrap_or(Ordering::Equal));
    Ok(pairs)
}
