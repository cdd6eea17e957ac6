//! One step of a path: jumps, branches, returns and yields. Every other instruction is in [`crate::operations`].

use augury_abi::{Tag, Tags};
use augury_ir::generic::{Display, Edge, Instruction, Intrinsic, Op, Register, Test};
use augury_ir::shape::Form;
use augury_ir::typed::{self, Value};
use augury_ir::unit::{Cause, Remark};

use crate::state::{Frame, Item};
use crate::{Flow, Specializer, Stop};

impl Specializer<'_, '_> {
    pub(crate) fn step(&mut self) -> Flow {
        let context = self.context();
        let instruction = &context.code.graph[self.pc()];
        let is_last = instruction.op == Op::Return && self.path.state.frames.len() == 1;
        if let (Op::Jump(_) | Op::Branch { .. } | Op::Yield, _) | (_, true) = (&instruction.op, is_last) {
            self.drop_unused_expressions(instruction);
            self.compute_expressions()?;
        }
        let args: Vec<_> = instruction.args.iter().map(|&register| self.current(self.register(register))).collect();
        match &instruction.op {
            Op::Keep => self.complete(Item::Empty),
            Op::Absent => {
                let absent = self.absent();
                self.complete(absent)
            }
            Op::Jump(edge) => self.follow(edge, None),
            Op::Branch { test, yes, no } => self.branch(*test, args[0], yes, no),
            Op::Yield if !context.code.graph.is_generator => self.leave(Cause::Interpreter),
            Op::Return | Op::Yield => self.leave_frame(args[0], instruction.op == Op::Yield),
            op => {
                self.note_types();
                self.operate(op, &args)
            }
        }
    }

    /// Forgets the expressions on arrays that nothing will read after this block.
    fn drop_unused_expressions(&mut self, end: &Instruction) {
        let is_read = |register: Register| {
            let reads = |edge: &Edge| edge.args.iter().zip(&edge.is_read).any(|pair| pair == (&register, &true));
            end.op == Op::Yield || end.args.contains(&register) || end.op.edges().any(reads)
        };
        for register in 0..self.path.state.top().registers.len() as Register {
            if matches!(self.form(self.register(register)), Some(Form::Expression(_))) && !is_read(register) {
                self.path.state.top_mut().registers[usize::from(register)] = self.absent();
            }
        }
    }

    fn note_types(&mut self) {
        let context = self.context();
        let is_telling = matches!(
            context.code.graph[self.pc()].op,
            Op::Binary { .. } | Op::Compare(_) | Op::GetItem | Op::Truth | Op::GetIter
        );
        if is_telling && !self.is_unseen() && !context.code.is_twin {
            let species = |position| self.site().species(position).into_iter().flatten().collect();
            let types = (0..).zip(&self.site().operands).map(|(at, seen)| (seen.get(), species(at))).collect();
            self.out.remarks.push((self.place(), Remark::Types(types)));
        }
    }

    /// Takes the result of the current instruction, and moves to the next.
    pub(crate) fn complete(&mut self, result: impl Into<Item>) -> Flow {
        self.note_completion();
        let context = self.context();
        let instruction = &context.code.graph[self.pc()];
        let frame = self.path.state.top_mut();
        frame.registers.resize(context.code.graph.registers, Item::Empty);
        frame.registers[usize::from(instruction.result)] = result.into();
        frame.place.pc += 1;
        self.release(instruction.dying.iter().copied());
        self.begin_instruction();
        Ok(())
    }

    pub(crate) fn begin_instruction(&mut self) {
        (self.path.is_past_inline, self.path.has_acted) = (false, false);
        self.path.species.clear();
        self.path.other_classes.clear();
        self.path.expected = None;
    }

    pub(crate) fn release(&mut self, registers: impl Iterator<Item = Register>) {
        let frame = self.path.state.top_mut();
        let items: Vec<_> = registers
            .filter_map(|register| frame.registers.get_mut(usize::from(register)).map(std::mem::take))
            .collect();
        self.let_go(&items);
    }

    /// The values in `items` whose end could be noticed, in the order in which CPython would release them.
    pub(crate) fn holders(&self, items: &[Item]) -> Vec<Value> {
        if self.options.is_restartable {
            return Vec::new();
        }
        let of_item = |&item: &Item| match self.current(item) {
            Item::Empty => Vec::new(),
            Item::Leaf(value) => {
                let is_lent = self.function.literal(value).is_some() || self.function.lent_argument(value).is_some();
                Vec::from_iter((self.tags(item).overlaps(Tags::HOLDERS) && !is_lent).then_some(value))
            }
            Item::Virtual(node) => {
                let object = &self.path.state[node];
                let mut fields = object.fields.clone();
                if matches!(object.form, Form::Tuple | Form::List | Form::Record { .. }) {
                    fields.reverse();
                } else if let Form::Generator(Some(place)) = object.form {
                    let order = self.out.contexts[place.context].code.graph.closing_order(place.pc, fields.len());
                    fields = order.map(|register| fields[usize::from(register)]).collect();
                }
                self.holders(&fields)
            }
        };
        items.iter().flat_map(of_item).collect()
    }

    /// Keeps what the items hold alive until here, where the frame gives them up.
    pub(crate) fn let_go(&mut self, items: &[Item]) {
        let mut holders = self.holders(items);
        if holders.is_empty() {
            return;
        }
        let globals = self.path.state.facts.slots.iter().map(|slot| slot.1.into());
        let remaining = self.holders(&self.path.state.roots().chain(globals).collect::<Vec<_>>());
        let remaining: Vec<_> = remaining.into_iter().map(|value| self.function.root(value)).collect();
        holders.retain(|value| !remaining.contains(&self.function.root(*value)));
        if !holders.is_empty() {
            self.emit_statement(typed::Op::Keep, holders);
            self.note_release();
        }
    }

    /// Something has been released, which may have had a finalizer.
    pub(crate) fn note_release(&mut self) {
        if self.lessons.may_finalize {
            self.path.state.unsettle();
        }
    }

    /// Enters a block of the top frame. A variable that nothing reads is dropped, unless its end could be noticed.
    pub(crate) fn follow(&mut self, edge: &Edge, exception: Option<Item>) -> Flow {
        let (mut passed, changeable) = (Vec::new(), self.changeable_after(edge));
        for (&register, &is_read) in edge.args.iter().zip(&edge.is_read) {
            let item = self.register(register);
            let mut is_needed = is_read;
            self.path.state.walk(&self.function, item, &mut |inner| is_needed |= changeable.contains(&inner));
            passed.push(match (is_needed, &self.holders(&[item])[..]) {
                (false, []) => self.absent(),
                (false, &[only]) => only.into(),
                _ => item,
            });
        }
        passed.extend(exception);
        let frame = self.path.state.top_mut();
        frame.place.pc = edge.target;
        let mut old = std::mem::replace(&mut frame.registers, passed);
        old.reverse();
        self.let_go(&old);
        self.begin_instruction();
        Ok(())
    }

    /// The virtual objects that code beyond `edge` can reach, and so make them hold something else.
    fn changeable_after(&self, edge: &Edge) -> Vec<Item> {
        if self.options.is_restartable || !self.lessons.may_finalize {
            return Vec::new();
        }
        let state = &self.path.state;
        let read = edge.args.iter().zip(&edge.is_read).filter(|(_, is_read)| **is_read);
        let of_callers = state.frames.iter().rev().skip(1).flat_map(|frame| frame.used_registers()).copied();
        let mut found = Vec::new();
        for item in read.map(|(&register, _)| self.register(register)).chain(of_callers) {
            state.walk(&self.function, item, &mut |inner| {
                found.extend(self.form(inner).is_some_and(Form::has_identity).then_some(inner));
            });
        }
        found
    }

    fn branch(&mut self, test: Test, tested: Item, yes: &Edge, no: &Edge) -> Flow {
        let tag = match test {
            Test::IsTrue => None,
            Test::IsNone => Some(Tag::None),
            Test::IsAbsent => Some(Tag::Absent),
        };
        let condition = match tag {
            Some(tag) => self.has_tag(tested, tag),
            None => self.as_bool(tested),
        };
        let (count, taken) = (self.site().count.get(), self.site().taken.get());
        let likely = (count >= 16 && taken.min(count - taken) <= count / 128).then_some(taken > count / 2);
        if self.known_bool(condition) == Some(false) {
            return self.follow(no, None);
        }
        if self.is_stressed_here() && self.known_bool(condition).is_none() {
            self.stress()?;
        }
        let skips = self.known_bool(condition).is_none() && self.skips_branch();
        self.unless(condition, likely, |this| {
            if skips {
                return Err(Stop);
            }
            tag.into_iter().for_each(|tag| this.assume(tested, Tags::ALL - tag));
            this.follow(no, None)
        })?;
        if self.known_bool(condition).is_none() && count >= 16 && taken.min(count - taken) <= count / 4 {
            self.function.blocks[self.path.block].is_usual = Some(taken > count / 2);
        }
        tag.into_iter().for_each(|tag| self.assume(tested, tag));
        self.follow(yes, None)
    }

    /// The raw form of an item that the bytecode has made sure is a bool.
    pub(crate) fn as_bool(&mut self, item: Item) -> Value {
        self.assume(item, Tag::Bool);
        self.unwrap(item)
    }

    fn leave_frame(&mut self, mut result: Item, is_yield: bool) -> Flow {
        if self.path.state.frames.len() == 1 {
            return self.return_from_function(result);
        }
        let generator = match self.current(self.path.state.top().generator) {
            Item::Empty => None,
            Item::Virtual(node) => Some(node),
            Item::Leaf(_) => return self.leave(Cause::Interpreter),
        };
        // The result waits in the caller, so that it is seen to be alive while the callee's registers are released.
        let depth = self.path.state.frames.len() - 2;
        self.hold_in(depth, result);
        match generator {
            Some(node) if is_yield => {
                let none = self.none();
                self.complete(none)?;
                self.suspend(node, false);
            }
            _ => {
                self.pop_frame();
                if generator.is_some() {
                    result = self.absent();
                }
            }
        }
        self.complete(result)
    }

    pub(crate) fn hold_in(&mut self, depth: usize, result: Item) {
        let frame = &mut self.path.state.frames[depth];
        let graph = &self.out.contexts[frame.place.context].code.graph;
        frame.registers.resize(graph.registers, Item::Empty);
        frame.registers[usize::from(graph[frame.place.pc].result)] = result;
    }

    pub(crate) fn pop_frame(&mut self) {
        let frame = self.path.state.frames.pop().expect("a path has a frame");
        self.let_go(&frame.registers);
    }

    /// Puts the top frame into its generator.
    pub(crate) fn suspend(&mut self, generator: crate::state::Node, is_adopted: bool) {
        if !is_adopted {
            self.settle();
        }
        let frame = self.path.state.frames.pop().expect("a path has a frame");
        self.path.state[generator].form = Form::Generator(Some(frame.place));
        self.path.state[generator].fields = frame.used_registers().to_vec();
    }

    /// Runs a generator ahead to the start of its loop, if nothing happens on the way. It is then in the same state
    /// before each item, and its consumer's loop needs only one version.
    fn settle(&mut self) {
        let before = self.path.clone();
        let length = |this: &Self| this.function.blocks[this.path.block].instructions.len();
        let emitted = length(self);
        loop {
            let context = self.context();
            let instruction = &context.code.graph[self.pc()];
            let first = || self.register(instruction.args[0]);
            let is_idle = match instruction.op {
                Op::Poll { .. } if length(self) == emitted => return,
                Op::Absent | Op::Keep | Op::Jump(_) | Op::Intrinsic(Intrinsic::Number(_)) => true,
                Op::Build(Display::List) => context.code.graph.nesting.is_some() && instruction.args.is_empty(),
                Op::Bound(_) => !self.tags(first()).has(Tag::Absent),
                Op::GetIter => self.is_iterator(first()),
                _ => false,
            };
            if !is_idle || self.path.state.checkpoint.is_some() || self.step().is_err() {
                self.path = before;
                return self.function.blocks[self.path.block].instructions.truncate(emitted);
            }
        }
    }

    /// Continues a suspended generator. What it yields completes the current instruction.
    pub(crate) fn resume(&mut self, generator: crate::state::Node) -> Flow {
        let object = &mut self.path.state[generator];
        let Form::Generator(Some(place)) = std::mem::replace(&mut object.form, Form::Generator(None)) else {
            let absent = self.absent();
            return self.complete(absent);
        };
        let frame = Frame::new(place, std::mem::take(&mut object.fields));
        self.path.state.frames.push(Frame { generator: Item::Virtual(generator), ..frame });
        self.begin_instruction();
        Ok(())
    }
}
