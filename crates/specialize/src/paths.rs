//! Which path runs next.
//!
//! Paths run in the order of the program's text, with a callee between its call and what follows, and a loop's back
//! edges after its last instruction. So when a position's turn comes, every path that leads there is waiting.

use std::rc::Rc;

use augury_abi::{Species, Tag, Tags};
use augury_ir::generic::{Op, Pc, Test};
use augury_ir::shape::Place;
use augury_ir::typed::{Block, Function, Kind, Value};
use augury_ir::unit::{Cause, Origin};
use augury_tracer::capture::{Given, Start};
use augury_tracer::interruptions::text_of;
use augury_tracer::profile::{Context, Site};
use pyo3::prelude::*;

use crate::arrays::Pass;
use crate::state::{Item, State};
use crate::{Flow, Specializer, Stop};

#[derive(Clone)]
pub struct Path {
    pub block: Block,
    pub state: State,
    /// Whether the current instruction runs without waiting for other paths.
    pub has_turn: bool,
    /// Whether its inline form has been tried, and has failed.
    pub is_past_inline: bool,
    /// Whether it has had an effect, so that it must not be performed again.
    pub has_acted: bool,
    /// The species that its operands have been tested for, and whether they have them.
    pub species: Vec<(Value, Species, bool)>,
    /// The addresses of the classes that they have turned out not to have.
    pub other_classes: Vec<(Value, usize)>,
    /// Whether it is inside its loop over the items of an array.
    pub sweep: Option<Pass>,
    /// The usual type of the item that it is reading, if that is not its result.
    pub expected: Option<Tag>,
}

pub type Position = Vec<u32>;

/// The most instructions that one pass runs.
/// A pass of this size takes a few milliseconds. A larger one must not keep Ctrl-C waiting.
const STEPS_WITHOUT_SIGNALS: usize = 2000;
const MOST_STEPS: usize = 40_000;
/// The most blocks in a program. LLVM needs about two seconds for these.
const MOST_BLOCKS: usize = 6_000;
/// The same two, and the most loops, where frozen data is being compiled in. Past them, it is read from memory.
const MOST_EXPANDED: [usize; 3] = [600_000, 14_000, 32];
/// How far a branch that has never run is followed, as long as its types are known.
const MOST_GUESSES: u32 = 8;

impl Path {
    pub fn new(block: Block, state: State) -> Path {
        Path {
            block,
            state,
            has_turn: false,
            is_past_inline: false,
            has_acted: false,
            species: Vec::new(),
            other_classes: Vec::new(),
            sweep: None,
            expected: None,
        }
    }
}

impl Specializer<'_, '_> {
    /// Whether the program stays within its budget.
    pub(crate) fn compile_program(&mut self, start: &Start) -> PyResult<bool> {
        self.adopt(start);
        self.begin_function(&start.contexts[0]);
        self.function.owns_arguments = start.is_mid_call;
        let leaves: Vec<_> = start
            .leaves
            .iter()
            .map(|&given| match given {
                Given::Argument(tags) => self.parameter(self.function.entry(), Kind::Tagged(tags)),
                Given::Int(number) => self.int(number),
                Given::Cell(index) => self.fixed(Origin::Cell(start.shape.frames[0].place.home, index)),
            })
            .collect();
        self.path.state = State::default().rebuilt(&start.shape, &leaves);
        self.path.state.is_checked = true;
        let mut fits = self.take_arguments().is_ok() && self.finish_function()?;
        while fits && self.begin_next_callee() {
            fits = self.finish_function()?;
        }
        Ok(fits)
    }

    pub(crate) fn begin_function(&mut self, context: &Context) {
        let name = context.code.object.bind(self.py).getattr("co_qualname").map(|name| text_of(&name));
        self.function = Function::new(name.unwrap_or_default());
        self.id = self.out.program.next_key();
        self.path = Path::new(self.function.entry(), State::default());
        (
            self.literals,
            self.unwrapped,
            self.zero_with,
            self.odd_remainders,
            self.moderate,
            self.newborn,
            self.loops,
            self.last_rounds,
            self.closed_headers,
        ) = Default::default();
        self.forget_frozen_copies();
    }

    fn finish_function(&mut self) -> PyResult<bool> {
        if self.path.state.handled == Item::Empty {
            self.path.state.handled = self.absent();
        }
        self.park();
        while self.is_within_budget() {
            if self.steps > STEPS_WITHOUT_SIGNALS {
                self.py.check_signals()?;
            }
            if let Some(path) = self.ready.pop() {
                self.path = path;
                let _ended = self.advance();
            } else if let Some((_, paths)) = self.waiting.pop_first() {
                self.take_turn(paths);
            } else {
                self.function.loops.retain(|hint| self.closed_headers.contains(&hint.header));
                self.out.program.push(std::mem::replace(&mut self.function, Function::new(String::new())));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_within_budget(&self) -> bool {
        let blocks = self.out.program.values().chain([&self.function]).map(|function| function.blocks.len()).sum();
        if self.is_expanding() {
            let sizes = [self.steps, blocks, self.closed_headers.len()];
            return sizes.iter().zip(MOST_EXPANDED).all(|(&size, most)| size < most);
        }
        self.steps < MOST_STEPS && blocks < if self.lessons.is_frugal { MOST_BLOCKS } else { MOST_BLOCKS / 4 }
    }

    /// Whether there is room for copies of code that are not needed.
    pub(crate) fn can_afford_copies(&self) -> bool {
        !self.lessons.is_frugal && self.function.blocks.len() < MOST_BLOCKS / 20
    }

    fn advance(&mut self) -> Flow {
        while self.is_within_budget() {
            if !std::mem::take(&mut self.path.has_turn) && !self.is_free() {
                let is_at_loop = matches!(self.context().code.graph[self.pc()].op, Op::Poll { .. });
                if is_at_loop
                    || !self.ready.is_empty()
                    || self.waiting.first_key_value().is_some_and(|(first, _)| *first <= self.position())
                {
                    let (position, path) = (self.position(), self.take_path());
                    self.waiting.entry(position).or_default().push(path);
                    return Err(Stop);
                }
            }
            self.steps += 1;
            if self.is_unseen() && !self.is_free() {
                self.path.state.guesses += 1;
                if self.path.state.guesses > MOST_GUESSES {
                    return self.leave(Cause::Unseen);
                }
            }
            self.step()?;
        }
        Err(Stop)
    }

    /// Whether the current instruction emits no code. Such a one does not wait for other paths, so that a path goes
    /// straight through a branch whose outcome it knows.
    fn is_free(&self) -> bool {
        let context = self.context();
        let instruction = &context.code.graph[self.pc()];
        let first = || self.current(self.register(instruction.args[0]));
        let decides = |tag: Tag| !self.tags(first()).has(tag) || self.tags(first()) == Tags::from(tag);
        match instruction.op {
            Op::Jump(_) | Op::Branch { .. } if self.path.state.checkpoint.is_some() => false,
            Op::Constant(_) | Op::Absent | Op::Keep | Op::Jump(_) | Op::Return | Op::Yield => true,
            Op::Bound(_) | Op::Branch { test: Test::IsAbsent, .. } => decides(Tag::Absent),
            Op::Branch { test: Test::IsNone, .. } => decides(Tag::None),
            Op::Truth | Op::Not | Op::Branch { .. } => self.known_truth(first()).is_some(),
            _ => false,
        }
    }

    fn position(&self) -> Position {
        let mut position: Position = self.path.state.frames.iter().map(|frame| 2 * frame.place.pc).collect();
        if let (Op::Poll { end }, Some(_)) = (&self.context().code.graph[self.pc()].op, self.open_loop()) {
            position.pop();
            position.extend([2 * end + 1, u32::MAX - self.pc()]);
        }
        position
    }

    /// The current path, which has no further use as that.
    pub(crate) fn take_path(&mut self) -> Path {
        let empty = Path::new(self.path.block, State::default());
        std::mem::replace(&mut self.path, empty)
    }

    /// Puts the current path aside, to go on from where it is.
    pub(crate) fn park(&mut self) {
        self.ready.push(self.path.clone());
    }

    pub(crate) fn place(&self) -> Place {
        self.path.state.top().place
    }

    pub(crate) fn pc(&self) -> Pc {
        self.place().pc
    }

    pub(crate) fn context(&self) -> Rc<Context> {
        self.out.contexts[self.place().context].clone()
    }

    pub(crate) fn site(&self) -> &Site {
        self.out.contexts[self.place().context].site(self.pc())
    }

    /// Whether the profile has nothing to say of the current instruction, although there is one.
    pub(crate) fn is_unseen(&self) -> bool {
        self.site().count.get() == 0 && !self.options.is_blind
    }

    /// Which operand of the current instruction the item is.
    pub(crate) fn operand_position(&self, item: Item) -> Option<usize> {
        let is_it = |&register: &u16| self.current(self.register(register)) == self.current(item);
        self.out.contexts[self.place().context].code.graph[self.pc()].args.iter().position(is_it)
    }

    pub(crate) fn register(&self, register: u16) -> Item {
        self.path.state.top().registers.get(usize::from(register)).copied().unwrap_or_default()
    }
}
