//! Which byte can come next at each instruction.
//!
//! The matcher uses this to skip starts, branches and lengths of a run that must fail, so that most patterns never
//! record a choice. A prediction says nothing about the end of the text, where everything is tried.

use super::class::{Class, Verdict};
use super::program::{Op, Retreat};
use super::tree::{Anchor, UNBOUNDED};

/// A set of the bytes that start a character. It never holds a continuation byte, so a scan stops only at borders.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bytes([u64; 4]);

impl Bytes {
    const ALL: Bytes = Bytes([u64::MAX, u64::MAX, 0, u64::MAX]);

    fn of(bytes: impl IntoIterator<Item = u8>) -> Bytes {
        let mut set = Bytes::default();
        for byte in bytes {
            set.0[usize::from(byte >> 6)] |= 1 << (byte & 63);
        }
        set.intersection(Bytes::ALL)
    }

    fn starting(class: &Class) -> Bytes {
        Bytes::of((0..=u8::MAX).filter(|&byte| class.table[usize::from(byte)] != Verdict::Outside))
    }

    #[inline]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    fn union(self, other: Bytes) -> Bytes {
        Bytes(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn intersection(self, other: Bytes) -> Bytes {
        Bytes(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

/// The ways on from an instruction.
#[derive(Clone, Copy, Default, PartialEq)]
struct Ways {
    bytes: Bytes,
    /// Whether there is also one that accepts without looking at anything.
    accepts: bool,
}

impl Ways {
    fn on(bytes: Bytes) -> Ways {
        Ways { bytes, accepts: false }
    }

    fn or(self, other: Ways) -> Ways {
        Ways { bytes: self.bytes.union(other.bytes), accepts: self.accepts || other.accepts }
    }

    fn possible(self) -> Bytes {
        if self.accepts { Bytes::ALL } else { self.bytes }
    }

    /// The same ways, behind a test.
    fn guarded(self) -> Ways {
        Ways::on(self.possible())
    }
}

/// Gives the possible bytes for each instruction, and marks the runs that need not retreat.
pub fn predict(ops: &mut [Op]) -> Vec<Bytes> {
    let mut ways = vec![Ways::default(); ops.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (place, op) in ops.iter().enumerate().rev() {
            let found = ways_from(op, place, &ways);
            has_changed |= std::mem::replace(&mut ways[place], found) != found;
        }
    }
    // After a retreat, the next character is of the run's class. A way that accepts outright does not count: if it
    // was refused at the full length, for not reaching the end or for not advancing, it is refused at a shorter one.
    for (op, after) in ops.iter_mut().zip(&ways[1..]) {
        if let Op::Run { class, retreat: retreat @ Retreat::Always, .. } = op {
            *retreat = match Bytes::starting(class).intersection(after.bytes).0 {
                [0, 0, 0, 0] => Retreat::Never,
                [0, 0, ..] => Retreat::AboveAscii,
                _ => Retreat::Always,
            };
        }
    }
    ways.into_iter().map(Ways::possible).collect()
}

fn ways_from(op: &Op, place: usize, ways: &[Ways]) -> Ways {
    let next = ways.get(place + 1).copied().unwrap_or_default();
    match *op {
        Op::Byte(byte) => Ways::on(Bytes::of([byte])),
        Op::Text(ref text) => Ways::on(Bytes::of([text[0]])),
        Op::Run { ref class, min: 0, .. } | Op::LazyRun { ref class, min: 0, .. } => {
            Ways::on(Bytes::starting(class)).or(next)
        }
        Op::Class(ref class) | Op::Run { ref class, .. } | Op::LazyRun { ref class, .. } => {
            Ways::on(Bytes::starting(class))
        }
        Op::Anchor(Anchor::End) => Ways::default(),
        Op::Anchor(Anchor::LineEnd | Anchor::LastLineEnd) => Ways::on(Bytes::of(*b"\n")),
        Op::Anchor(_) | Op::Atomic { .. } => next.guarded(),
        Op::Open(_) | Op::Close(_) | Op::Enter { .. } => next,
        Op::Jump(target) => ways[target],
        Op::Split(first, second) => ways[first].or(ways[second]),
        Op::Loop { exit: other, .. } | Op::IfCaptured { otherwise: other, .. } => next.or(ways[other]).guarded(),
        Op::Look { exit, .. } => ways[exit].guarded(),
        Op::Return | Op::Reference { .. } => Ways::on(Bytes::ALL),
        Op::Accept => Ways { bytes: Bytes::default(), accepts: true },
    }
}

/// Where a search tries to match.
pub enum Starts {
    /// The pattern begins with `\A`.
    First,
    Byte(u8),
    Table(Box<[bool; 256]>),
}

impl Starts {
    pub fn new(ops: &[Op], possible: &Bytes) -> Starts {
        let mut bytes = (0..=u8::MAX).filter(|&byte| possible.has(byte));
        match (&ops[leading(ops)], bytes.next(), bytes.next()) {
            (Op::Anchor(Anchor::Start), ..) => Starts::First,
            (_, Some(byte), None) => Starts::Byte(byte),
            _ => Starts::Table(Box::new(std::array::from_fn(|byte| possible.has(byte as u8)))),
        }
    }
}

/// The place of an unbounded run that begins every match. Where a match fails, so does one that starts later in that
/// run, since it has fewer places to go on from. Only a reference to a group could tell the two apart.
pub fn leading_run(ops: &[Op]) -> Option<usize> {
    let place = leading(ops);
    let is_run = matches!(ops[place], Op::Run { spare: UNBOUNDED, .. } | Op::LazyRun { spare: UNBOUNDED, .. });
    (is_run && !ops.iter().any(|op| matches!(op, Op::Reference { .. }))).then_some(place)
}

fn leading(ops: &[Op]) -> usize {
    ops.iter().take_while(|op| matches!(op, Op::Open(_))).count()
}
