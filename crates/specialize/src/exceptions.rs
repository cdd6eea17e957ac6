//! Raising and catching.
//!
//! An exception that compiled code catches is virtual: its class, and a recipe for the real one. It is raised by a jump
//! to its handler. One that nothing here catches is left to the tracer.
//!
//! A function that is called recursively *throws* such an exception: it leaves by an exit that names the class. Its
//! callers leave in turn, unless one has a handler. That one takes their exits as the recipe, and goes on.

use augury_abi::{Failure, Tag, Tags};
use augury_ir::generic::Op;
use augury_ir::shape::{Form, Place, Recipe};
use augury_ir::typed::Value;
use augury_ir::unit::{Cause, Origin, Request};
use augury_tracer::exceptions;
use pyo3::exceptions::PyStopIteration;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use crate::state::{Item, State};
use crate::{Flow, Specializer};

/// The classes whose constructors only store their arguments.
const PLAIN_CLASSES: &[&str] = &[
    "ArithmeticError",
    "AssertionError",
    "Exception",
    "IndexError",
    "KeyError",
    "LookupError",
    "NotImplementedError",
    "OverflowError",
    "RuntimeError",
    "StopIteration",
    "TypeError",
    "ValueError",
    "ZeroDivisionError",
];

impl Specializer<'_, '_> {
    /// The depth of the innermost frame that has a handler for its instruction.
    fn catching_frame(&self) -> Option<usize> {
        self.path
            .state
            .frames
            .iter()
            .rposition(|frame| self.out.contexts[frame.place.context].code.graph[frame.place.pc].handler.is_some())
    }

    pub(crate) fn is_caught(&self) -> bool {
        self.catching_frame().is_some()
    }

    /// Whether compiled code can take an exception to its handler. A traceback would keep the variables of the frames
    /// on the way alive, and a generator's frame turns a `StopIteration` into another exception.
    fn can_unwind(&self, may_be_stop: bool) -> bool {
        self.catching_frame().is_some_and(|depth| {
            self.path.state.frames[depth + 1..].iter().all(|frame| {
                let is_missed = self.lessons.may_finalize && !self.holders(&frame.registers).is_empty();
                let has_levels = self.out.contexts[frame.place.context].code.graph.nesting.is_some();
                !is_missed && !has_levels && (frame.generator == Item::Empty || !may_be_stop)
            })
        })
    }

    fn can_throw(&self) -> bool {
        let State { frames, checkpoint, .. } = &self.path.state;
        let is_plain = checkpoint.is_none() && frames.iter().all(|frame| frame.generator == Item::Empty);
        let has_states = !self.options.is_restartable && !self.is_standalone();
        self.id.as_u32() > 0 && has_states && is_plain && !self.is_caught() && self.site().raised.get() > 0
    }

    /// Ends the path, since the current instruction raises a virtual exception.
    fn throw(&mut self, exception: Item) -> Flow {
        let class = self.class_of_exception(exception).and_then(|class| self.constant(class));
        let Some(Ok(class)) = class.map(|(_, class)| class.cast_into::<PyType>()) else {
            return self.leave(Cause::Raise);
        };
        if !self.lessons.thrown.iter().any(|known| known.is(&class)) {
            self.lessons.thrown.push(class.clone().unbind());
            self.lessons.is_growing = true;
        }
        if self.context().code.graph[self.pc()].op != Op::Raise {
            self.hold_in(self.path.state.frames.len() - 1, exception);
        }
        let class = self.class_id(&class);
        self.leave(Cause::Throw(class))
    }

    /// A recursive call has failed. Where it has thrown an exception, another path goes to the handler.
    pub(crate) fn catch_thrown(&mut self) -> Flow {
        let thrown: Vec<_> = self.lessons.thrown.iter().map(|class| class.bind(self.py).clone()).collect();
        for class in thrown {
            if self.site().raised.get() == 0
                || !self.can_unwind(class.is_subclass_of::<PyStopIteration>().unwrap_or(true))
            {
                continue;
            }
            let (id, nothing) = (self.class_id(&class), self.real(Item::Empty)?);
            let exits = self.request(Request::Catch(id), &[nothing])?;
            let is_other = self.has_tag(exits.into(), Tag::Absent);
            self.unless(is_other, None, |this| {
                this.assume(exits.into(), Tag::Tuple);
                this.note_call();
                let fields = [nothing, this.compiled_in(id), exits];
                let exception = this.create(Form::Exception { recipe: Recipe::Thrown, trail: [].into() }, fields);
                this.unwind(exception, false)
            })?;
        }
        Ok(())
    }

    /// The exception with which the current instruction fails, if it is caught and can be made later.
    pub(crate) fn exception_for(&mut self, failure: Failure) -> Option<Item> {
        let &(_, module, name) = Failure::EXCEPTIONS
            .iter()
            .find(|entry| entry.0 == failure)
            .filter(|_| self.can_unwind(false) || self.can_throw())?;
        let context = self.context();
        let instruction = &context.code.graph[self.pc()];
        let mut args: Vec<_> = instruction.args.iter().map(|&register| self.register(register)).collect();
        // The container may have changed by the time that the error is made again, but an empty one gives the same.
        if matches!(instruction.op, Op::GetItem | Op::DeleteItem) {
            match (self.tags(args[0]).single(), failure) {
                (Some(Tag::Dict), Failure::KeyError) => args[0] = self.create(Form::Dict([].into()), [Item::Empty; 0]),
                (Some(Tag::List), Failure::IndexError) => args[0] = self.create(Form::List, [Item::Empty; 0]),
                _ => {}
            }
        }
        // Likewise, any generator lacks a length in the same words.
        if let (Op::Call { .. }, &[callee, sized]) = (&instruction.op, &args[..])
            && matches!(self.form(sized), Some(Form::Generator(_)))
            && self.builtin_name(callee).is_some_and(|name| &*name == "len")
        {
            args[1] = self.create(Form::Generator(None), [Item::Empty; 0]);
        }
        let is_stand_in = |position: usize| args[position] != self.register(instruction.args[position]);
        if !(0..args.len()).all(|position| is_stand_in(position) || self.is_immutable(args[position])) {
            return None;
        }
        let fields = [vec![self.path.state.handled, self.class(module, name)?], args].concat();
        Some(self.create(Form::Exception { recipe: Recipe::Replay(self.place()), trail: [].into() }, fields))
    }

    fn is_immutable(&self, item: Item) -> bool {
        match self.parts(item) {
            Some((_, Form::Tuple | Form::Slice | Form::Method(_), fields)) => {
                fields.iter().all(|&field| self.is_immutable(field))
            }
            Some((_, form, _)) => form.is_number(),
            None => self.literal_in(item).is_some() || !self.tags(item).overlaps(Tags::HOLDERS),
        }
    }

    /// The current instruction is known to fail.
    pub(crate) fn fail(&mut self, failure: Failure) -> Flow {
        if self.is_standalone() {
            return self.raise_alone(failure);
        }
        match self.exception_for(failure).filter(|_| !self.is_unseen()) {
            Some(exception) => self.unwind(exception, false),
            None if self.is_caught() => self.generic_unusual("it raises an exception that only CPython can make"),
            None => self.leave(Cause::Raise),
        }
    }

    /// Takes an exception to its handler, or else throws it.
    pub(crate) fn unwind(&mut self, exception: Item, is_reraised: bool) -> Flow {
        let Some(depth) = self.catching_frame() else { return self.throw(exception) };
        let places = self.path.state.frames[depth..].iter().rev().skip(is_reraised.into()).map(|frame| frame.place);
        let places: Vec<Place> = places.filter(|_| !self.is_standalone()).collect();
        match self.parts(exception) {
            Some((node, Form::Exception { recipe, trail }, _)) => {
                self.path.state[node].form =
                    Form::Exception { recipe, trail: trail.iter().copied().chain(places).collect() };
            }
            _ if places.is_empty() => {}
            _ => {
                let exception = self.real(exception)?;
                self.rebuild(Request::Trace(places), &[exception], Tags::ANY)?;
            }
        }
        while self.path.state.frames.len() > depth + 1 {
            self.pop_frame();
        }
        let context = self.context();
        self.follow(context.code.graph[self.pc()].handler.as_ref().expect("this frame catches it"), Some(exception))
    }

    /// CPython has raised `exception` in the current instruction.
    pub(crate) fn real_exception_raised(&mut self, exception: Value) -> Flow {
        self.path.has_acted = true;
        if self.site().raised.get() == 0 || !self.can_unwind(true) {
            return self.leave_with(Cause::Raise, Some(exception));
        }
        self.unwind(exception.into(), false)
    }

    /// A virtual exception, if `class` is a plain one.
    pub(crate) fn construct_exception(&mut self, class: Item, name: &str, args: &[Item]) -> Option<Item> {
        let fields = [&[self.absent(), class], args].concat();
        PLAIN_CLASSES
            .contains(&name)
            .then(|| self.create(Form::Exception { recipe: Recipe::Construct, trail: [].into() }, fields))
    }

    /// A virtual exception, if `class` is one of the user's that adds nothing to how it is made.
    pub(crate) fn construct_own_exception(&mut self, class: Item, args: &[Item]) -> Flow<Option<Item>> {
        let Some((id, _)) = self.constant(class).filter(|(_, class)| exceptions::is_plain(class)) else {
            return Ok(None);
        };
        self.assumed(Origin::IsPlainException(id))?;
        Ok(self.construct_exception(class, "Exception", args))
    }

    pub(crate) fn raise(&mut self, args: &[Item]) -> Flow {
        let exception = match *args {
            [] => return self.reraise(self.path.state.handled),
            [class] => match self.builtin_name(class) {
                Some(name) => self.construct_exception(class, &name, &[]),
                None => self.construct_own_exception(class, &[])?,
            }
            .unwrap_or(class),
            _ => Item::Empty,
        };
        match self.parts(exception) {
            Some((_, Form::Exception { recipe: Recipe::Construct, .. }, _)) if self.can_throw() => {
                self.throw(exception)
            }
            _ if !self.is_caught() => self.leave(Cause::Raise),
            Some((node, Form::Exception { recipe: Recipe::Construct, trail }, _))
                if trail.is_empty()
                    && self.can_unwind(self.may_be_stop(exception))
                    && self.can_hold(node, self.path.state.handled) =>
            {
                self.path.state[node].fields[0] = self.path.state.handled;
                self.unwind(exception, false)
            }
            _ => self.generic_unusual("only CPython can raise this exception"),
        }
    }

    pub(crate) fn reraise(&mut self, exception: Item) -> Flow {
        let is_possible = !self.tags(exception).has(Tag::Absent) && self.can_unwind(self.may_be_stop(exception));
        if is_possible { self.unwind(exception, true) } else { self.leave(Cause::Raise) }
    }

    fn may_be_stop(&self, exception: Item) -> bool {
        let class = self.class_of_exception(exception).and_then(|class| self.constant(class));
        let class = class.and_then(|(_, class)| class.cast_into::<PyType>().ok());
        class.is_none_or(|class| class.is_subclass_of::<PyStopIteration>().unwrap_or(true))
    }

    pub(crate) fn class_of_exception(&self, exception: Item) -> Option<Item> {
        self.parts(exception).and_then(|(_, form, fields)| matches!(form, Form::Exception { .. }).then(|| fields[1]))
    }

    pub(crate) fn swap_handled(&mut self, exception: Item) -> Flow {
        let earlier = std::mem::replace(&mut self.path.state.handled, exception);
        self.complete(earlier)
    }

    pub(crate) fn match_exception(&mut self, exception: Item, classes: Item) -> Flow {
        let classes = self.fixed_items(classes).filter(|_| self.is(classes, Tag::Tuple)).unwrap_or(vec![classes]);
        let matches = || {
            let classes: Vec<_> = classes.iter().map(|&class| Some(self.constant(class)?.1)).collect::<Option<_>>()?;
            let class = self.constant(self.class_of_exception(exception)?)?.1;
            exceptions::matches(&class, PyTuple::new(self.py, classes).ok()?.as_any()).ok()
        };
        let Some(matches) = matches() else { return self.generic_unusual("the exception is one of CPython's") };
        let matches = self.bool(matches);
        self.complete(matches)
    }
}
