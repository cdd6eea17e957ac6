//! The loops and the recursion that frozen data steers.
//!
//! The *course* of a path is how far it has come in the data: which containers it holds, and the known ints that will
//! index some. Paths merge only on the same course. A loop whose course changes is unrolled, and a call on a new course
//! is inlined even if it is recursive. One that comes back to an earlier course, or goes on too long, stays as it is.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use augury_ir::generic::{Pc, Register};
use augury_ir::shape::{Form, Place};
use augury_ir::typed::{Kind, Op, Source, Value};
use augury_ir::unit::Literal;
use rustc_hash::FxHasher;

use super::MOST_FROZEN_ITEMS;
use crate::state::{Frame, Item};
use crate::{Flow, Specializer, Stop};

/// The most frames of one function that are inlined into each other.
const DEEPEST: usize = 64;
/// A loop that indexes nothing is unrolled too, if it is known to have no more rounds.
const FEW_ROUNDS: u64 = 8;
/// After this many rounds and calls, a scouting pass follows only one side of each branch.
const MOST_SCOUTED: usize = 24;
/// Stands for a whole function among the instructions.
const WHOLE: Pc = Pc::MAX;

impl Specializer<'_, '_> {
    pub(crate) fn is_expanding(&self) -> bool {
        self.lessons.frozen.is_present && !self.lessons.is_frugal
    }

    /// A digest of the course. Zero stands for none. Mistaking one for another costs only speed.
    pub(crate) fn course(&self) -> u64 {
        let mut hasher = FxHasher::default();
        for frame in self.path.state.frames.iter().filter(|_| self.is_expanding()) {
            self.hash_registers(frame.place, &frame.registers, &mut hasher);
        }
        hasher.finish()
    }

    fn hash_registers(&self, place: Place, registers: &[Item], hasher: &mut FxHasher) {
        let indices = self.lessons.frozen.indices.at(&self.out.contexts[place.context].code, place.pc);
        for (register, &item) in (0..).zip(registers) {
            self.hash_item(item, indices.is_some_and(|indices| indices.contains(&register)), hasher);
        }
    }

    fn hash_item(&self, item: Item, is_index: bool, hasher: &mut FxHasher) {
        let object = match self.current(item) {
            Item::Virtual(node) => &self.path.state[node],
            Item::Leaf(value) if is_index => {
                let literal =
                    self.function.literal(value).filter(|it| !matches!(it, Literal::Float(_) | Literal::Absent));
                return literal.into_iter().for_each(|literal| (1, literal).hash(hasher));
            }
            _ => return,
        };
        let known = || object.fields.iter().map(|&field| self.known_int(field)).collect::<Option<Vec<_>>>();
        let mut visit = |is_index| object.fields.iter().for_each(|&field| self.hash_item(field, is_index, hasher));
        match &object.form {
            Form::Frozen(piece) => (2, piece.owner, piece.index, &piece.path).hash(hasher),
            &Form::Generator(Some(place)) => self.hash_registers(place, &object.fields, hasher),
            form @ (Form::Counter { .. } | Form::RangeIterator) => {
                let Some(&[next, second, step]) = known().as_deref() else { return };
                let rounds = if *form == Form::RangeIterator {
                    second.unsigned_abs()
                } else {
                    next.abs_diff(second) / step.unsigned_abs()
                };
                if rounds <= if is_index { MOST_FROZEN_ITEMS as u64 } else { FEW_ROUNDS } {
                    (3, next, second).hash(hasher);
                }
            }
            &Form::FixedIterator { index, .. } | &Form::EntryIterator { index, .. } => {
                visit(false);
                (4, index).hash(hasher);
            }
            Form::Tuple | Form::List | Form::Cell | Form::Range | Form::Scalar { .. } | Form::Method(_) => {
                visit(is_index)
            }
            _ => visit(false),
        }
    }

    /// Notes that an operand of the instruction had better be known.
    pub(super) fn note_index(&mut self, operand: usize) {
        let context = self.context();
        let register = context.code.graph[self.pc()].args.get(operand).copied();
        register.into_iter().for_each(|register| self.note_register(register));
    }

    fn note_register(&mut self, register: Register) {
        let (context, pc) = (self.context(), self.pc());
        self.frozen.is_reshaped |= self.lessons.frozen.indices.add(&context.code, pc, register);
    }

    fn expands(&self, place: Place) -> Option<bool> {
        self.lessons.frozen.expands.get(&(Rc::as_ptr(&self.out.contexts[place.context]), place.pc)).copied()
    }

    fn learn_to_expand<T>(&mut self, place: Place, expands: bool) -> Flow<T> {
        self.lessons.frozen.expands.insert((Rc::as_ptr(&self.out.contexts[place.context]), place.pc), expands);
        self.frozen.is_reshaped = true;
        Err(Stop)
    }

    /// On a back edge: learns to unroll a loop whose course is no longer the one that it started on.
    pub(crate) fn watch_course(&mut self, first: u64) -> Flow {
        let has_moved = self.is_expanding() && self.expands(self.place()).is_none() && self.course() != first;
        if has_moved { self.learn_to_expand(self.place(), true) } else { Ok(()) }
    }

    /// At the start of a loop that is unrolled: the courses of its rounds, with this one's after the `earlier`.
    pub(crate) fn unrolled_courses(&mut self, earlier: &[u64]) -> Flow<Option<Vec<u64>>> {
        if !self.is_expanding() || self.expands(self.place()) != Some(true) {
            return Ok(None);
        }
        let course = self.course();
        if earlier.contains(&course) || earlier.len() > MOST_FROZEN_ITEMS {
            return self.learn_to_expand(self.place(), false);
        }
        self.frozen.expansions += 1;
        Ok(Some([earlier, &[course]].concat()))
    }

    /// Gives a callee's frame its course, and tells whether that is one which no caller is on.
    pub(crate) fn is_on_new_course(&mut self, frame: &mut Frame) -> Flow<bool> {
        std::mem::take(&mut self.frozen.unplaced).into_iter().for_each(|remark| self.remark_at(frame.place, remark));
        let whole = Place { pc: WHOLE, ..frame.place };
        if !self.is_expanding() || self.expands(whole) == Some(false) {
            return Ok(false);
        }
        self.note_indices_among_arguments(frame);
        let mut hasher = FxHasher::default();
        self.hash_registers(frame.place, &frame.registers, &mut hasher);
        frame.course = hasher.finish();
        let alike = || self.path.state.frames.iter().filter(|other| other.place.context == frame.place.context);
        // The leaves of a tree are on no course, and end the recursion.
        if alike().any(|other| other.course == frame.course) {
            return Ok(false);
        } else if alike().count() > DEEPEST {
            return self.learn_to_expand(whole, false);
        }
        self.frozen.expansions += 1;
        Ok(true)
    }

    /// Whether a recursive call can keep its frozen arguments compiled in.
    pub(crate) fn keeps_course(&self, frame: &Frame) -> bool {
        frame.course != 0 && self.callees.len() < DEEPEST / 4
    }

    fn note_indices_among_arguments(&mut self, callee: &Frame) {
        let (context, code) = (self.context(), self.out.contexts[callee.place.context].code.clone());
        let indices = self.lessons.frozen.indices.at(&code, 0).into_iter().flatten();
        let items: Vec<_> =
            indices.filter_map(|&it| callee.registers.get(usize::from(it))).map(|&it| self.current(it)).collect();
        for &register in &context.code.graph[self.pc()].args {
            if items.contains(&self.current(self.register(register))) {
                self.note_register(register);
            }
        }
    }

    /// Whether this pass leaves out the other side of a branch. Most lessons need only a few paths, and each costs a
    /// pass, so a large tree is gone through only once they have been learnt.
    pub(crate) fn skips_branch(&mut self) -> bool {
        let skips = !self.lessons.frozen.has_scouted && self.frozen.expansions > MOST_SCOUTED;
        self.frozen.has_skipped |= skips;
        skips
    }

    /// Checks a known position against a length. Each node of a tree has one, so the first check on a path is raised
    /// to the greatest position that follows it. If that bet is lost, each is checked on its own.
    pub(crate) fn shared_bounds_check(&mut self, position: i64, length: Value) -> Option<Value> {
        let is_bet = self.is_expanding() && !self.site().is_slow.get() && self.site().raised.get() == 0;
        (is_bet && self.path.sweep.is_none() && self.known_int(length).is_none()).then_some(())?;
        let Some(&(_, greatest)) = self.path.state.facts.bounds.iter().find(|known| known.0 == length) else {
            let greatest = self.function.new_literal(Literal::Int(position));
            self.path.state.facts.bounds.push((length, greatest));
            return Some(self.emit(Op::Below, &[greatest, length], Kind::Bool));
        };
        self.function.values[greatest].source = Source::Literal(Literal::Int(position.max(self.known_int(greatest)?)));
        Some(self.bool(true))
    }
}
