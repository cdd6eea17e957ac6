//! Sets of characters, as a table by byte with a slower test for what is not ASCII.

use super::flags::{ASCII, IGNORECASE};
use super::tree::UNBOUNDED;
use crate::text::CodePoints;
use crate::unicode;

/// One member of a set, as it is written.
#[derive(Clone, Copy)]
pub enum Item {
    Range(u32, u32),
    /// With `false`, all that is outside the category.
    Category(Category, bool),
}

impl Item {
    pub fn single(code: u32) -> Item {
        Item::Range(code, code)
    }
}

#[derive(Clone, Copy)]
pub enum Category {
    Digit,
    Space,
    Word,
}

impl Category {
    #[inline]
    pub fn contains(self, code: u32, is_ascii: bool) -> bool {
        match (self, u8::try_from(code).ok().filter(u8::is_ascii)) {
            (Category::Digit, Some(byte)) => byte.is_ascii_digit(),
            (Category::Space, Some(byte)) => matches!(byte, b' ' | 9..=13) || !is_ascii && matches!(byte, 28..=31),
            (Category::Word, Some(byte)) => byte.is_ascii_alphanumeric() || byte == b'_',
            (_, None) if is_ascii => false,
            (Category::Digit, None) => unicode::is_decimal(code),
            (Category::Space, None) => unicode::is_space(code),
            (Category::Word, None) => unicode::is_alnum(code),
        }
    }
}

/// What a byte says of the character that it is part of.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Outside,
    Inside,
    Unknown,
}

pub struct Class {
    /// All bytes above ASCII have the same verdict.
    pub table: [Verdict; 256],
    /// The only byte outside the class, if there is just one.
    terminator: Option<u8>,
    /// Sorted and apart. Under `IGNORECASE` they hold the folded characters.
    ranges: Vec<(u32, u32)>,
    categories: Vec<(Category, bool)>,
    is_negated: bool,
    flags: u32,
}

impl Class {
    pub fn new(items: &[Item], is_negated: bool, flags: u32) -> Option<Box<Class>> {
        let (mut ranges, mut categories) = (Vec::new(), Vec::new());
        for &item in items {
            match item {
                Item::Category(category, is_inside) => categories.push((category, is_inside)),
                Item::Range(low, high) if flags & IGNORECASE == 0 || low >= CASELESS => ranges.push((low, high)),
                Item::Range(_, 0x1_0000..) => return None,
                Item::Range(low, high) => {
                    ranges.extend((low..=high).map(|code| fold(code, flags)).map(|code| (code, code)))
                }
            }
        }
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let is_joined = next.0 <= last.1 + 1;
            if is_joined {
                last.1 = last.1.max(next.1);
            }
            is_joined
        });
        let table = [Verdict::Unknown; 256];
        let mut class = Box::new(Class { table, terminator: None, ranges, categories, is_negated, flags });
        class.fill_table();
        Some(class)
    }

    fn fill_table(&mut self) {
        let verdict = |is_inside| if is_inside { Verdict::Inside } else { Verdict::Outside };
        for byte in 0..0x80 {
            self.table[byte] = verdict(self.contains(byte as u32));
        }
        let is_unicode = self.flags & ASCII == 0;
        let folds_from_above =
            || is_unicode && self.flags & IGNORECASE != 0 && b"iks".iter().any(|&letter| self.lists(letter.into()));
        let varies_above = self.ranges.last().is_some_and(|range| range.1 >= 0x80)
            || is_unicode && !self.categories.is_empty()
            || folds_from_above();
        if !varies_above {
            let above = verdict(self.contains(0x80));
            self.table[0x80..].fill(above);
        }
        let mut others = (0..=u8::MAX).filter(|&byte| self.table[usize::from(byte)] != Verdict::Inside);
        self.terminator = others.next().filter(|_| others.next().is_none());
    }

    fn lists(&self, code: u32) -> bool {
        self.ranges.get(self.ranges.partition_point(|range| range.1 < code)).is_some_and(|range| range.0 <= code)
    }

    fn contains(&self, code: u32) -> bool {
        let is_ascii = self.flags & ASCII != 0;
        let in_category = self.categories.iter().any(|&(category, inside)| category.contains(code, is_ascii) == inside);
        (in_category || self.lists(fold(code, self.flags))) != self.is_negated
    }

    /// The position after the character at `at`, if that is in the class.
    #[inline]
    pub fn step(&self, text: &[u8], at: usize) -> Option<usize> {
        let byte = *text.get(at)?;
        match self.table[usize::from(byte)] {
            Verdict::Outside => None,
            _ if byte.is_ascii() => Some(at + 1),
            _ => self.step_above_ascii(text, at),
        }
    }

    #[inline(never)]
    fn step_above_ascii(&self, text: &[u8], at: usize) -> Option<usize> {
        let mut codes = CodePoints::new(&text[at..]);
        self.contains(codes.next()?).then(|| text.len() - codes.rest().len())
    }

    /// The position after as many characters of the class as there are, up to `limit`.
    #[inline(always)]
    pub fn run(&self, text: &[u8], mut at: usize, limit: u32) -> usize {
        if limit != UNBOUNDED {
            for _ in 0..limit {
                let Some(next) = self.step(text, at) else { break };
                at = next;
            }
            return at;
        }
        if let Some(terminator) = self.terminator {
            return memchr::memchr(terminator, &text[at..]).map_or(text.len(), |length| at + length);
        }
        loop {
            while at < text.len() && self.table[usize::from(text[at])] == Verdict::Inside {
                at += 1;
            }
            let Some(next) = self.step(text, at) else { return at };
            at = next;
        }
    }
}

/// No character from here on has a case.
const CASELESS: u32 = 0x1_F000;

/// Lowercase letters that share their uppercase with another, each with the one that stands for both.
#[rustfmt::skip]
const VARIANTS: [(u32, u32); 26] = [
    (0xB5, 0x3BC), (0x131, 0x69), (0x17F, 0x73), (0x345, 0x3B9), (0x3C2, 0x3C3), (0x3D0, 0x3B2), (0x3D1, 0x3B8),
    (0x3D5, 0x3C6), (0x3D6, 0x3C0), (0x3F0, 0x3BA), (0x3F1, 0x3C1), (0x3F5, 0x3B5), (0x1C80, 0x432), (0x1C81, 0x434),
    (0x1C82, 0x43E), (0x1C83, 0x441), (0x1C84, 0x442), (0x1C85, 0x442), (0x1C86, 0x44A), (0x1C87, 0x463),
    (0x1C88, 0xA64B), (0x1E9B, 0x1E61), (0x1FBE, 0x3B9), (0x1FD3, 0x390), (0x1FE3, 0x3B0), (0xFB05, 0xFB06),
];

/// One character for all that match each other under `flags`.
fn fold(code: u32, flags: u32) -> u32 {
    let code = lower(code, flags);
    if code < 0x80 || flags & (IGNORECASE | ASCII) != IGNORECASE {
        return code;
    }
    VARIANTS.binary_search_by_key(&code, |pair| pair.0).map_or(code, |index| VARIANTS[index].1)
}

/// The form in which a reference to a group compares characters under `flags`.
pub fn lower(code: u32, flags: u32) -> u32 {
    match code {
        _ if flags & IGNORECASE == 0 => code,
        0..0x80 => (code as u8).to_ascii_lowercase().into(),
        _ if flags & ASCII != 0 => code,
        _ => unicode::lower(code),
    }
}
