//! A function that calls itself cannot be inlined all the way, so it becomes a typed function of its own.

use std::rc::Rc;

use augury_abi::{Tag, Tags};
use augury_ir::generic;
use augury_ir::shape::{Form, Piece, Place};
use augury_ir::typed::{End, FunctionId, Kind, Op};
use augury_ir::unit::{Cause, Literal};

use crate::state::{Frame, Item};
use crate::{Flow, Specializer, Stop};

#[derive(Clone, PartialEq)]
pub struct Callee {
    place: Place,
    registers: Vec<Start>,
    course: u64,
    result: Kind,
}

/// What a register of a callee starts with.
#[derive(Clone, PartialEq)]
enum Start {
    Parameter(Kind),
    Literal(Literal),
    Frozen(Piece),
}

/// A function is inlined into itself for as long as the copies have fewer instructions, and up to so many levels. Each
/// level saves calls: with three, a quarter of them remain.
const MOST_COPIED: usize = 400;
const MOST_LEVELS: usize = 3;
/// Nor is a larger function copied at all.
const SMALL_FUNCTION: usize = 60;
/// Beyond this many typed functions, further ones take any arguments.
const MOST_PRECISE_CALLEES: usize = 4;

impl Specializer<'_, '_> {
    /// How many frames run the code that `frame` is about to.
    pub(crate) fn copies_of(&self, frame: &Frame) -> usize {
        let context = &self.out.contexts[frame.place.context];
        self.path
            .state
            .frames
            .iter()
            .filter(|other| Rc::ptr_eq(&self.out.contexts[other.place.context], context))
            .count()
    }

    pub(crate) fn is_recursion(&self, frame: &Frame) -> bool {
        let instructions = &self.out.contexts[frame.place.context].code.graph.instructions;
        let calls = instructions.iter().filter(|it| matches!(it.op, generic::Op::Call { .. })).count();
        let (level, size) = (self.copies_of(frame), instructions.len());
        let is_small = size < SMALL_FUNCTION
            && level <= MOST_LEVELS
            && (level == 1 || size * calls.pow(level as u32) < MOST_COPIED);
        level > 0 && !(self.id.as_u32() > 0 && is_small && self.can_afford_copies())
    }

    /// Polls, and checks that the stack has room. Once is enough for all the calls that one typed function makes.
    pub(crate) fn admit_recursion(&mut self, frame: &Frame) -> Flow {
        if !self.path.state.may_recur {
            self.compute_expressions()?;
            self.recheck()?;
            self.poll(4 * self.out.contexts[frame.place.context].code.graph.instructions.len() as u32)?;
            let has_room = self.emit(Op::CanCall, &[], Kind::Bool);
            self.guard(has_room, Cause::Depth)?;
            self.path.state.may_recur = true;
        }
        Ok(())
    }

    pub(crate) fn call_recursively(&mut self, frame: Frame) -> Flow {
        if self.is_unseen() || !self.is(self.path.state.handled, Tag::Absent) {
            return self.generic("it calls itself while it handles an exception");
        }
        self.compute_expressions()?;
        let context = self.out.contexts[frame.place.context].clone();
        let (mut registers, mut args) = (Vec::new(), Vec::new());
        for (index, &item) in frame.registers.iter().enumerate() {
            if let Some(cell) = self.literal_in(item).filter(|_| index >= context.code.signature.parameters()) {
                registers.push(Start::Literal(cell));
                continue;
            } else if let Some(piece) =
                self.piece(item).filter(|piece| piece.path.is_empty() && self.keeps_course(&frame))
            {
                registers.push(Start::Frozen(piece.clone()));
                continue;
            }
            self.speculate(item)?;
            let tags = if self.callees.len() < MOST_PRECISE_CALLEES { self.tags(item) } else { Tags::ANY };
            let kind = self.kind_for(tags, tags != Tag::Float.into());
            registers.push(Start::Parameter(kind));
            args.push(if kind.is_tagged() { self.real(item)? } else { self.unwrap(item) });
        }
        let gives_ints =
            self.site().result.get() == Tag::Int.into() && !self.lessons.mixed_results.contains(&Rc::as_ptr(&context));
        let callee = Callee {
            place: frame.place,
            registers,
            course: frame.course,
            result: if gives_ints { Kind::Int } else { Kind::ANY },
        };
        let (kind, index) = (callee.result, self.callees.iter().position(|known| *known == callee));
        let index = index.unwrap_or_else(|| {
            self.callees.push(callee);
            self.callees.len() - 1
        });

        self.recheck()?;
        let call =
            Op::Call { function: FunctionId::from_u32(index as u32 + 1), frames: self.path.state.frames.len() as u32 };
        let result = self.emit(call, &args, kind);
        self.on_failure(result, |this, _| {
            this.emit_statement(Op::Forget, vec![result]);
            this.hand_over_arguments();
            this.catch_thrown()?;
            this.leave(Cause::Unwinding)
        });
        self.note_call();
        self.complete(result)
    }

    /// A recursive call has ended.
    pub(crate) fn note_call(&mut self) {
        self.note_release();
        // The callee has polled without minding these arrays.
        self.path.state.facts = Default::default();
    }

    /// Starts the next function that is called but not compiled yet, if there is one.
    pub(crate) fn begin_next_callee(&mut self) -> bool {
        let Some(callee) = self.callees.get(self.out.program.len() - 1).cloned() else { return false };
        self.begin_function(&self.out.contexts[callee.place.context].clone());
        self.function.result = callee.result;
        let start = |register: &Start| match register {
            &Start::Parameter(kind) => Item::Leaf(self.parameter(self.function.entry(), kind)),
            &Start::Literal(literal) => Item::Leaf(self.literal(literal)),
            Start::Frozen(piece) => self.create(Form::Frozen(piece.clone()), [Item::Empty; 0]),
        };
        let registers = callee.registers.iter().map(start).collect();
        self.path.state.frames.push(Frame { course: callee.course, ..Frame::new(callee.place, registers) });
        self.path.state.is_checked = true;
        true
    }

    pub(crate) fn return_from_function(&mut self, result: Item) -> Flow {
        if self.is_standalone() && self.id.as_u32() == 0 {
            return self.give_results(result);
        }
        let value = match self.function.result {
            Kind::Tagged(_) => self.real(result)?,
            _ if self.tags(result).has(Tag::Int) && self.site().operands[0].get().is_within(Tag::Int.into()) => {
                self.narrow(result, Tag::Int.into())?;
                self.unwrap(result)
            }
            _ if self.is(result, Tag::Int) => self.unwrap(result),
            _ if self.is_unseen() => return self.leave(Cause::Unseen),
            _ => {
                self.lessons.is_growing |= self.lessons.mixed_results.insert(Rc::as_ptr(&self.context()));
                return Err(Stop);
            }
        };
        let value = if self.function.result.is_tagged() {
            self.alias(value, self.tags(value.into()) & Tags::ANY)
        } else {
            value
        };
        self.end(End::Return(value));
        Err(Stop)
    }
}
