//! Runs a program over a text, backtracking in the order in which `re` does. Positions are in bytes.

use std::ops::Range;

use smallvec::SmallVec;

use super::Regex;
use super::class::{Category, Class, lower};
use super::predict::Starts;
use super::program::{Op, Retreat};
use super::tree::{Anchor, UNBOUNDED};
use crate::text::{CodePoints, utf8};
use crate::{Failure, Outcome};

/// The work after which a call declines, so that CPython goes on and can be interrupted. An instruction costs one
/// step and records at most two frames, which bounds the stack too.
const STEP_LIMIT: isize = 1 << 24;
/// How many scanned bytes count as a step.
const BYTES_PER_STEP: usize = 16;
const UNSET: u32 = u32::MAX;

/// Where the groups of a match are.
#[derive(Clone)]
pub struct Captures {
    registers: SmallVec<[u32; 20]>,
    /// The group that was closed last, or 0.
    pub last: u32,
}

impl Captures {
    #[inline]
    pub fn span(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = (self.registers[2 * group], self.registers[2 * group + 1]);
        (end != UNSET).then_some(start as usize..end as usize)
    }

    #[inline]
    pub fn whole(&self) -> Range<usize> {
        self.registers[0] as usize..self.registers[1] as usize
    }
}

/// What to do after a failure.
#[derive(Clone, Copy)]
enum Frame {
    Restore {
        register: u32,
        value: u32,
        last: u32,
    },
    Resume {
        place: u32,
        at: u32,
    },
    /// Shorten the run before `place`, which now ends at `at`, but not below `floor`.
    Shorten {
        place: u32,
        at: u32,
        floor: u32,
    },
    /// Lengthen the lazy run at `place`.
    Lengthen {
        place: u32,
        at: u32,
        spare: u32,
    },
    /// Do another round of the lazy loop at `place`.
    Round {
        place: u32,
        at: u32,
        register: u32,
    },
}

pub struct Matcher<'a> {
    regex: &'a Regex,
    text: &'a [u8],
    /// The weakest [`Retreat`] that matters in this text.
    retreats_from: Retreat,
    pub captures: Captures,
    stack: SmallVec<[Frame; 16]>,
    steps: isize,
    /// A match must not end before this.
    min_end: usize,
    /// Where the next search starts.
    cursor: usize,
}

impl<'a> Matcher<'a> {
    /// A matcher for `text` from `start` on. What lies before is seen by anchors and lookbehinds.
    #[inline]
    pub fn new(regex: &'a Regex, text: &'a [u8], start: usize, is_ascii: bool) -> Outcome<Matcher<'a>> {
        if text.len() >= UNSET as usize {
            return Err(Failure::Decline);
        }
        let mut registers = SmallVec::from_buf([UNSET; 20]);
        registers.resize(regex.program.registers, UNSET);
        Ok(Matcher {
            regex,
            text,
            retreats_from: if is_ascii { Retreat::Always } else { Retreat::AboveAscii },
            captures: Captures { registers, last: 0 },
            stack: SmallVec::new(),
            steps: STEP_LIMIT,
            min_end: 0,
            cursor: start,
        })
    }

    /// Matches at the start only.
    #[inline]
    pub fn match_start(&mut self, to_end: bool) -> Outcome<bool> {
        self.min_end = if to_end { self.text.len() } else { 0 };
        self.attempt(self.cursor)
    }

    /// Finds the next match. After an empty one, the next may start at the same place but must not be empty too.
    #[inline]
    pub fn search(&mut self) -> Outcome<bool> {
        let text = self.text;
        let mut at = self.cursor;
        while at <= text.len() {
            let skipped = match &self.regex.starts {
                Starts::First => return Ok(at == 0 && self.attempt(0)?),
                Starts::Byte(byte) => memchr::memchr(*byte, &text[at..]),
                Starts::Table(table) => text[at..].iter().position(|&byte| table[usize::from(byte)]),
            };
            at = skipped.map_or(text.len(), |skipped| at + skipped);
            if self.attempt(at)? {
                return Ok(true);
            }
            at = match self.regex.leading_run {
                Some(place) => self.class_at(place).run(text, at, UNBOUNDED).max(at + 1),
                None => at + 1,
            };
        }
        Ok(false)
    }

    #[inline]
    fn attempt(&mut self, start: usize) -> Outcome<bool> {
        if self.captures.last != 0 {
            self.captures.registers.fill(UNSET);
            self.captures.last = 0;
        }
        self.stack.clear();
        let Some(end) = self.run(0, start) else {
            return if self.steps < 0 { Err(Failure::Decline) } else { Ok(false) };
        };
        self.captures.registers[..2].copy_from_slice(&[start as u32, end as u32]);
        self.cursor = end;
        self.min_end = end + usize::from(start == end);
        Ok(true)
    }

    /// Gives the end of the match from instruction `place`. It also fails when the steps are used up.
    fn run(&mut self, mut place: usize, mut at: usize) -> Option<usize> {
        let (ops, text, base) = (&self.regex.program.ops[..], self.text, self.stack.len());
        loop {
            self.steps -= 1;
            if self.steps < 0 {
                return None;
            }
            let op = &ops[place];
            place += 1;
            let reached = match *op {
                Op::Byte(byte) => (text.get(at) == Some(&byte)).then_some(at + 1),
                Op::Text(ref literal) => self.literal(literal, at),
                Op::Class(ref class) => class.step(text, at),
                Op::Run { ref class, min, spare, retreat } => self.required(class, min, at).map(|floor| {
                    let end = class.run(text, floor, spare);
                    self.charge(end - at);
                    if retreat >= self.retreats_from && end > floor {
                        self.stack.push(Frame::Shorten { place: place as u32, at: end as u32, floor: floor as u32 });
                    }
                    end
                }),
                Op::LazyRun { ref class, min, spare } => {
                    self.required(class, min, at).and_then(|at| self.lengthen(place - 1, at, spare))
                }
                Op::Anchor(anchor) => holds(anchor, text, at).then_some(at),
                Op::Open(group) => {
                    self.set(2 * group as usize, at as u32);
                    continue;
                }
                Op::Close(group) => {
                    self.set(2 * group as usize + 1, at as u32);
                    self.captures.last = group;
                    continue;
                }
                Op::Jump(target) => {
                    place = target;
                    continue;
                }
                Op::Split(first, second) => {
                    place = if self.is_viable(first, at) { first } else { second };
                    if place != second {
                        self.offer(second, at);
                    }
                    continue;
                }
                Op::Enter { register } => {
                    self.set(register, 0);
                    self.set(register + 1, UNSET);
                    continue;
                }
                Op::Loop { register, min, max, is_lazy, exit } => {
                    let (rounds, began) = (self.captures.registers[register], self.captures.registers[register + 1]);
                    if rounds < min {
                        self.set(register, rounds + 1);
                    } else if rounds >= max || began == at as u32 {
                        place = exit;
                    } else if is_lazy {
                        self.stack.push(Frame::Round { place: place as u32, at: at as u32, register: register as u32 });
                        place = exit;
                    } else {
                        self.offer(exit, at);
                        self.begin_round(register, at as u32);
                    }
                    continue;
                }
                Op::Atomic { exit } => self.run_once(std::mem::replace(&mut place, exit), at),
                Op::Look { back, is_wanted, exit } => {
                    let body = std::mem::replace(&mut place, exit);
                    self.charge(back as usize);
                    let start = (0..back).try_fold(at, |at, _| previous(text, at));
                    (start.and_then(|start| self.run_once(body, start)).is_some() == is_wanted).then_some(at)
                }
                Op::Reference { group, flags } => self.reference(group, flags, at),
                Op::IfCaptured { group, otherwise } => {
                    if self.captures.span(group as usize).is_none() {
                        place = otherwise;
                    }
                    continue;
                }
                Op::Accept if at < self.min_end => None,
                Op::Accept | Op::Return => return Some(at),
            };
            match reached {
                Some(next) => at = next,
                None if self.stack.len() == base => return None,
                None => (place, at) = self.backtrack(base)?,
            }
        }
    }

    fn backtrack(&mut self, base: usize) -> Option<(usize, usize)> {
        while self.stack.len() > base {
            match self.stack.pop()? {
                Frame::Restore { register, value, last } => {
                    self.captures.registers[register as usize] = value;
                    self.captures.last = last;
                }
                Frame::Resume { place, at } => return Some((place as usize, at as usize)),
                Frame::Shorten { place, at, floor } => {
                    let found = (floor..at).rfind(|&end| self.is_viable(place as usize, end as usize));
                    if let Some(at) = found {
                        self.stack.push(Frame::Shorten { place, at, floor });
                        return Some((place as usize, at as usize));
                    }
                }
                Frame::Lengthen { place, at, spare } => {
                    let place = place as usize;
                    let next = self.class_at(place).step(self.text, at as usize);
                    if let Some(at) = next.and_then(|next| self.lengthen(place, next, spare - 1)) {
                        return Some((place + 1, at));
                    }
                }
                Frame::Round { place, at, register } => {
                    self.begin_round(register as usize, at);
                    return Some((place as usize, at as usize));
                }
            }
        }
        None
    }

    /// Runs the body of a lookaround or an atomic group, and forgets its choices but not what it captured.
    fn run_once(&mut self, place: usize, at: usize) -> Option<usize> {
        let base = self.stack.len();
        let end = self.run(place, at)?;
        let mut kept = base;
        for index in base..self.stack.len() {
            if let Frame::Restore { .. } = self.stack[index] {
                self.stack[kept] = self.stack[index];
                kept += 1;
            }
        }
        self.stack.truncate(kept);
        Some(end)
    }

    /// Extends the lazy run at `place` to the first end from `start` on that is worth a try.
    fn lengthen(&mut self, place: usize, start: usize, mut spare: u32) -> Option<usize> {
        let class = self.class_at(place);
        let mut at = start;
        while spare > 0 && !self.is_viable(place + 1, at) {
            let Some(next) = class.step(self.text, at) else { break };
            (at, spare) = (next, spare - 1);
        }
        self.charge(at - start);
        if spare > 0 {
            self.stack.push(Frame::Lengthen { place: place as u32, at: at as u32, spare });
        }
        self.is_viable(place + 1, at).then_some(at)
    }

    #[inline(always)]
    fn required(&mut self, class: &Class, count: u32, at: usize) -> Option<usize> {
        if count == 1 {
            return class.step(self.text, at);
        }
        self.charge(count as usize);
        (0..count).try_fold(at, |at, _| class.step(self.text, at))
    }

    /// Literals are short, and mostly differ early, so a loop beats a call of `memcmp`.
    #[inline]
    fn literal(&mut self, literal: &[u8], at: usize) -> Option<usize> {
        let end = at + literal.len();
        self.charge(literal.len());
        self.text.get(at..end)?.iter().zip(literal).all(|(a, b)| a == b).then_some(end)
    }

    fn reference(&mut self, group: u32, flags: u32, at: usize) -> Option<usize> {
        let wanted = &self.text[self.captures.span(group as usize)?];
        self.charge(wanted.len());
        let mut codes = CodePoints::new(&self.text[at..]);
        CodePoints::new(wanted)
            .all(|expected| codes.next().is_some_and(|found| lower(found, flags) == lower(expected, flags)))
            .then(|| self.text.len() - codes.rest().len())
    }

    #[inline]
    fn begin_round(&mut self, register: usize, at: u32) {
        self.set(register, self.captures.registers[register] + 1);
        self.set(register + 1, at);
    }

    /// With no choice to go back to, a failure ends the attempt, so the old value need not be kept.
    #[inline(always)]
    fn set(&mut self, register: usize, value: u32) {
        let value = std::mem::replace(&mut self.captures.registers[register], value);
        if !self.stack.is_empty() {
            self.stack.push(Frame::Restore { register: register as u32, value, last: self.captures.last });
        }
    }

    #[inline]
    fn offer(&mut self, place: usize, at: usize) {
        if self.is_viable(place, at) {
            self.stack.push(Frame::Resume { place: place as u32, at: at as u32 });
        }
    }

    #[inline]
    fn is_viable(&self, place: usize, at: usize) -> bool {
        self.text.get(at).is_none_or(|&byte| self.regex.possible[place].has(byte))
    }

    #[inline]
    fn charge(&mut self, bytes: usize) {
        self.steps -= (bytes / BYTES_PER_STEP) as isize;
    }

    #[inline]
    fn class_at(&self, place: usize) -> &'a Class {
        match &self.regex.program.ops[place] {
            Op::Run { class, .. } | Op::LazyRun { class, .. } => class,
            _ => unreachable!("only a run is asked for its class"),
        }
    }
}

/// The start of the character before `at`.
#[inline]
fn previous(text: &[u8], at: usize) -> Option<usize> {
    text[..at].iter().rposition(|&byte| utf8::is_start(byte))
}

#[inline]
fn holds(anchor: Anchor, text: &[u8], at: usize) -> bool {
    match anchor {
        Anchor::Start => at == 0,
        Anchor::End => at == text.len(),
        Anchor::LineStart => at == 0 || text[at - 1] == b'\n',
        Anchor::LineEnd => at == text.len() || text[at] == b'\n',
        Anchor::LastLineEnd => matches!(text[at..], [] | [b'\n']),
        Anchor::Word { is_border, is_ascii } => {
            let is_word = |code: Option<u32>| code.is_some_and(|code| Category::Word.contains(code, is_ascii));
            let (before, after) = (CodePoints::new(&text[..at]).next_back(), CodePoints::new(&text[at..]).next());
            // Before Python 3.14, not even `\B` matches in an empty text.
            (!text.is_empty() || crate::host::get().minor_version >= 14)
                && (is_word(before) != is_word(after)) == is_border
        }
    }
}
