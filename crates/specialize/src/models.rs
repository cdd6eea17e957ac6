//! What an operation falls back on when it has no inline form: a model of the runtime, and then CPython.

use augury_abi::{FUEL, Failure, Seat, Tag, Tags};
use augury_ir::generic::{self, Comparison};
use augury_ir::typed::{Kind, Op, Shortcut, Value};
use augury_ir::unit::{Cause, Literal, Remark, Request};
use augury_runtime::model::{Effect, Model};
use augury_runtime::models;

use crate::state::Item;
use crate::{Flow, Specializer};

/// The models that change a container, but neither release an item nor could assign a global.
const HARMLESS_CHANGES: &[&str] =
    &["list.append", "list.extend", "list.insert", "list.sort", "list.reverse", "set.add", "cursor.next"];

/// The models without a shortcut whose time does not grow with their first argument, if that is a container.
const QUICK_MODELS: &[&str] =
    &["len", "operator.getitem", "operator.setitem", "operator.truth", "dict.get", "set.add", "list.pop"];
/// The values that may be of any size.
const SIZED: Tags = Tags::HOLDERS.union(Tags::of(&[Tag::Str, Tag::Bytes, Tag::Big]));

/// A model, and what fills each argument of its entry.
type Choice = (usize, &'static Model, Vec<Item>);

impl Specializer<'_, '_> {
    /// Performs the instruction by the model `name`, or in CPython if there is none for these types.
    pub(crate) fn by_model(&mut self, name: &str, args: &[Item]) -> Flow {
        self.by_model_with(name, args, &[])
    }

    pub(crate) fn by_model_with(&mut self, name: &str, args: &[Item], keywords: &[String]) -> Flow {
        match self.call_model(name, args, keywords)? {
            Some(result) => self.complete(result),
            None => {
                let types: Vec<_> = args.iter().map(|&arg| format!("{:?}", self.tags(arg))).collect();
                self.generic(&format!(
                    "{}({}) has no native form",
                    name.trim_start_matches("operator."),
                    types.join(", ")
                ))
            }
        }
    }

    /// Calls the first model that takes the arguments. Where it fails, the whole instruction is dealt with.
    pub(crate) fn call_model(&mut self, name: &str, args: &[Item], keywords: &[String]) -> Flow<Option<Value>> {
        let Some((index, model, mut bound)) = self.choose(name, args, keywords)? else { return Ok(None) };
        let tags = self.tags_of_reading(name, &bound);
        self.lend_copies(name, &mut bound);
        if model.effect != Effect::None {
            self.compute_expressions()?;
        }
        let values = self.all_real(&bound)?;
        self.check_model_alone(model, &values)?;
        if self.is_stressed_here() {
            self.stress()?;
        }
        if model.effect == Effect::Interpreter {
            (self.out.needs_gil, self.out.has_effects) = (true, true);
            if self.options.is_restartable {
                return self.generic_here(&format!("{name} runs in order"));
            }
        }
        let result = self.emit_model(index, model, &values);
        self.on_failure(result, |this, status| {
            this.emit_statement(Op::Forget, vec![result]);
            this.model_failed(status)
        });
        if model.effect != Effect::None {
            self.path.has_acted = true;
            self.note_change(model, values.first().copied());
        }
        self.assume(result.into(), tags);
        Ok(Some(self.raw_if_possible(result)))
    }

    /// Calls a model that cannot fail on these values.
    pub(crate) fn infallible(&mut self, name: &str, args: &[Value]) -> Value {
        let result = self.unchecked_model(name, args);
        self.raw_if_possible(result)
    }

    /// Calls a model that takes these values, and leaves its status to the caller.
    pub(crate) fn unchecked_model(&mut self, name: &str, args: &[Value]) -> Value {
        let values: Vec<_> = args.iter().map(|&arg| self.wrap(arg)).collect();
        let takes = |model: &Model| {
            values.iter().enumerate().all(|(index, &value)| self.is(value.into(), model.accepted(index)))
        };
        let (index, model) =
            models::all().named(name).find(|(_, model)| takes(model)).unwrap_or_else(|| panic!("{name} has no model"));
        self.emit_model(index, model, &values)
    }

    fn raw_if_possible(&mut self, result: Value) -> Value {
        if matches!(self.function.kind(result).tags().single(), Some(Tag::Int | Tag::Bool)) {
            self.unwrap(result)
        } else {
            result
        }
    }

    fn emit_model(&mut self, index: usize, model: &'static Model, values: &[Value]) -> Value {
        let shortcut = self.shortcut(model.name, values);
        let op =
            Op::Model { index: index as u32, name: model.name, shortcut, has_effect: model.effect != Effect::None };
        if shortcut.is_none() && self.may_repeat() && self.may_take_long(model, values) {
            self.emit(Op::Spend(FUEL as u32 / 8), &[], Kind::Bool);
        }
        let result = self.emit(op, values, Kind::Tagged(model.result));
        if model.effect == Effect::None && model.result.is_within(Tags::MUTABLE) {
            self.newborn.insert(result);
        }
        result
    }

    /// Whether this is in a loop or a recursion that polls.
    fn may_repeat(&self) -> bool {
        let is_in_loop = self.path.state.frames.iter().any(|frame| !frame.loops.is_empty());
        (is_in_loop || self.id.as_u32() > 0) && !self.is_standalone()
    }

    /// Whether only a few such calls may pass between two polls.
    fn may_take_long(&self, model: &Model, values: &[Value]) -> bool {
        let is_lookup = model.name == "operator.contains" && self.is(values[0].into(), Tag::Dict | Tag::Set);
        let is_sized = |&value: &Value| self.tags(value.into()).overlaps(SIZED);
        !(model.is_internal || is_lookup || QUICK_MODELS.contains(&model.name))
            && (model.result.overlaps(SIZED) || values.iter().any(is_sized))
    }

    fn choose(&mut self, name: &str, args: &[Item], keywords: &[String]) -> Flow<Option<Choice>> {
        let absent = self.absent();
        let bind = |(index, model): (usize, &'static Model)| {
            let slots = model.bind(args.len(), keywords)?;
            Some((index, model, slots.into_iter().map(|slot| slot.map_or(absent, |slot| args[slot])).collect()))
        };
        let candidates: Vec<Choice> = models::all().named(name).filter_map(bind).collect();
        for (_, model, bound) in &candidates {
            for (position, &arg) in bound.iter().enumerate() {
                if !Tags::ANY.is_within(model.accepted(position)) {
                    self.speculate(arg)?;
                }
            }
        }
        let passes = |this: &Self, (_, model, bound): &Choice, test: fn(Tags, Tags) -> bool| {
            bound.iter().enumerate().all(|(position, &arg)| test(this.tags(arg), model.accepted(position)))
        };
        let whole = candidates.iter().find(|choice| passes(self, choice, Tags::is_within));
        let Some(choice) = whole.or_else(|| candidates.iter().find(|choice| passes(self, choice, Tags::overlaps)))
        else {
            return Ok(None);
        };
        for (position, &arg) in choice.2.iter().enumerate() {
            self.split(arg, choice.1.accepted(position))?;
        }
        Ok(Some(choice.clone()))
    }

    fn shortcut(&self, name: &str, values: &[Value]) -> Option<Shortcut> {
        let is = |index: usize, tags: Tags| values.get(index).is_some_and(|&value| self.is(value.into(), tags));
        let [text, int, list, none] = [Tag::Str, Tag::Int, Tag::List, Tag::None].map(Tags::from);
        let may_be_hosted = || !self.is_newborn(values[0]);
        Some(match name {
            "len" if is(0, list | Tag::Tuple) => Shortcut::Length,
            "operator.getitem" if is(0, list | Tag::Tuple) && is(1, int) => {
                Shortcut::Item(may_be_hosted().then(|| self.usual_result()))
            }
            "operator.getitem" | "dict.get" if is(0, Tag::Dict.into()) && may_be_hosted() && is(1, text) => {
                Shortcut::Entry(self.usual_result())
            }
            "operator.setitem" if is(0, list) && is(1, int) => Shortcut::Store,
            "list.append" => Shortcut::Append,
            "global.get" => Shortcut::Attribute(Seat::Fixed(0), self.usual_result()),
            "instance.get" => match Seat::from_code(self.known_int(*self.unwrapped.get(&values[2])?)?) {
                Seat::Dict => return None,
                seat => Shortcut::Attribute(seat, self.usual_result()),
            },
            "operator.eq" if is(0, text) && is(1, text) => Shortcut::TextEqual,
            "len" if is(0, text) => Shortcut::TextLength,
            "operator.getitem" | "str.char_at" if is(0, text) && is(1, int) => Shortcut::Character,
            "operator.getslice" if is(0, text) && is(1, int | none) && is(2, int | none) && is(3, none) => {
                Shortcut::TextSlice
            }
            "str.char_before" => Shortcut::CharacterBefore,
            "ord" if is(0, text) => Shortcut::Ordinal,
            "int" if is(0, text) && values.len() == 1 => Shortcut::Digit,
            _ => return None,
        })
    }

    /// The type that the items which this instruction reads are best expected to have.
    fn usual_result(&self) -> Tag {
        let context = self.context();
        let is_item = |&pc: &u32| matches!(context.code.graph[pc].op, generic::Op::Item(_));
        let is_unpacking = matches!(context.code.graph[self.pc()].op, generic::Op::Unpack { .. });
        let reader = Some(self.pc() + 1).filter(|pc| is_unpacking && is_item(pc)).unwrap_or(self.pc());
        let site = context.site(reader);
        self.path.expected.or(site.first_result.get()).unwrap_or(Tag::Absent)
    }

    fn note_change(&mut self, model: &Model, target: Option<Value>) {
        let is_own = target.is_some_and(|target| self.is_newborn(target)) || model.name == "cursor.next";
        self.out.has_effects |= !is_own;
        if model.effect == Effect::Mutates && !HARMLESS_CHANGES.contains(&model.name) {
            if !is_own {
                self.note_python();
            }
            self.note_release();
        }
    }

    pub(crate) fn note_python(&mut self) {
        self.lessons.is_growing |= !std::mem::replace(&mut self.lessons.may_finalize, true);
        self.path.state.unsettle();
        self.out.has_effects = true;
    }

    fn model_failed(&mut self, status: Value) -> Flow {
        if self.is_standalone() {
            return self.model_failed_alone(status);
        }
        let raised = self.site().exceptions.borrow().clone();
        for failure in raised.into_iter().filter(|&failure| failure != Failure::Decline) {
            if let Some(exception) = self.exception_for(failure) {
                let is_other = self.compare_with(Comparison::NotEqual, status, failure as i64);
                self.unless(is_other, None, |this| this.unwind(exception, false))?;
            } else if self.is_caught() {
                return self.generic_unusual("it raises an exception that only CPython can make");
            }
        }
        if self.site().has_declined.get() {
            self.generic_unusual("the native operation does not cover some values")
        } else {
            self.leave_with(Cause::Model, Some(status))
        }
    }

    /// Performs the instruction in CPython.
    pub(crate) fn generic(&mut self, reason: &str) -> Flow {
        let context = self.context();
        let mut operands = context.code.graph[self.pc()].args.iter().zip(&context.site(self.pc()).operands);
        // Where only some of an operand's types lead here, the others have a native form.
        let is_usual = operands.all(|(&register, seen)| seen.get().is_within(self.tags(self.register(register))));
        self.perform(reason, is_usual && !self.path.is_past_inline)
    }

    pub(crate) fn generic_here<T>(&mut self, reason: &str) -> Flow<T> {
        self.hand_over(|this| this.generic(reason))
    }

    pub(crate) fn generic_unusual(&mut self, reason: &str) -> Flow {
        self.perform(reason, false)
    }

    fn perform(&mut self, reason: &str, is_usual: bool) -> Flow {
        if self.is_standalone() {
            return self.obstruct(reason);
        } else if self.is_unseen() {
            return self.leave(Cause::Unseen);
        }
        if self.site().raised.get() == self.site().count.get() && !self.is_caught() && !self.options.is_blind {
            return self.leave(Cause::Raise);
        }
        if self.context().code.doubtful_call(self.pc()).is_some() {
            return self.leave(Cause::Interpreter);
        }
        self.compute_expressions()?;
        self.out.remarks.push((self.blame(), Remark::Generic { reason: reason.into(), is_usual }));
        let context = self.context();
        let instruction = &context.code.graph[self.pc()];
        let args: Vec<_> = [self.path.state.handled]
            .into_iter()
            .chain(instruction.args.iter().map(|&register| self.register(register)))
            .collect();
        let values = self.all_real(&args)?;
        if self.is_stressed_here() {
            self.stress()?;
        }
        let result = self.request(Request::Perform(self.place()), &values)?;
        self.on_failure(result, |this, _| this.real_exception_raised(result));
        if instruction.op.ends_block() {
            return self.leave(Cause::Raise);
        }
        let tags = match instruction.op {
            generic::Op::Next => Tags::ANY | Tag::Absent,
            generic::Op::Truth | generic::Op::Contains | generic::Op::Is | generic::Op::MatchException => {
                Tag::Bool.into()
            }
            generic::Op::Unpack { .. } | generic::Op::ListToTuple => Tag::Tuple.into(),
            _ => Tags::ANY,
        };
        self.assume(result.into(), tags);
        self.complete(result)
    }

    /// Asks CPython for something that has no effect of its own, and that fails only for want of memory.
    pub(crate) fn rebuild(&mut self, request: Request, args: &[Value], tags: Tags) -> Flow<Value> {
        let is_quiet = request.is_quiet();
        if self.is_unseen() && self.path.state.guesses > 0 && !is_quiet {
            return self.leave(Cause::Unseen);
        }
        let values = [&[self.literal(Literal::Absent)], args].concat();
        let result = self.request(request, &values)?;
        self.on_failure(result, |this, _| this.leave_with(Cause::Raise, (!is_quiet).then_some(result)));
        Ok(self.alias(result, tags))
    }

    pub(crate) fn request(&mut self, request: Request, values: &[Value]) -> Flow<Value> {
        if self.is_standalone() {
            return self.refuse_request(&request);
        } else if self.options.is_restartable {
            return self.leave(Cause::Interpreter);
        }
        if request.is_quiet() {
            self.out.needs_gil = true;
        } else {
            self.compute_expressions()?;
            self.realize_views()?;
            self.note_python();
            // It may take long, so the next poll must be near.
            self.emit(Op::Spend(FUEL as u32 / 16), &[], Kind::Bool);
        }
        let id = self.out.tables.requests.push(request);
        Ok(self.emit(Op::Request(id), values, Kind::Tagged(Tags::ANY | Tag::Absent)))
    }
}
