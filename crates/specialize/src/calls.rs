//! Calls. A Python function is inlined, and a builtin is its twin, its inline form or its model.

use std::rc::Rc;

use augury_abi::{Container, Layout, Species, Tag, Tags};
use augury_ir::generic::{Comparison, Op};
use augury_ir::shape::{Form, Place};
use augury_ir::typed::{self, Kind};
use augury_ir::unit::{Cause, ConstantId, ContextOrigin, Origin};
use augury_tracer::binding::{self, Filler};
use augury_tracer::callee::{self, Callee};
use augury_tracer::code::Code;
use augury_tracer::interruptions::text_of;
use augury_tracer::operations::Position;
use augury_tracer::twins::{self, Argument, Laziness};
use pyo3::prelude::*;

use crate::state::{Frame, Item};
use crate::{Flow, Specializer};

/// The arguments of a call. The last ones have the names `keywords`.
#[derive(Clone, Default)]
pub struct Arguments {
    pub items: Vec<Item>,
    pub keywords: Vec<String>,
}

/// A Python function whose code is known.
enum Function {
    Constant(ConstantId),
    /// Its home, and the arguments of [`Op::MakeFunction`].
    Virtual(ConstantId, Vec<Item>),
}

impl Specializer<'_, '_> {
    pub(crate) fn call(&mut self, callee: Item, mut arguments: Arguments) -> Flow {
        match self.parts(callee) {
            Some((_, Form::Function { home }, parts)) => {
                return self.inline(Function::Virtual(home, parts), &arguments);
            }
            Some((_, Form::Method(name), receiver)) => {
                arguments.items.insert(0, receiver[0]);
                // Where paths have merged, methods of one name may belong to several types.
                let tag = self.pick(receiver[0], self.tags(receiver[0]))?.expect("a receiver has a type");
                return self.call_named(callee, &format!("{}.{name}", tag.type_name()), arguments);
            }
            Some((_, Form::Bound { function }, receiver)) => {
                arguments.items.insert(0, receiver[0]);
                let function = self.compiled_in(function);
                return self.call(function.into(), arguments);
            }
            Some((_, Form::ItemGetter, keys)) => return self.call_getter(keys[0], arguments),
            _ => {}
        }
        if let Some(result) = self.call_foreign(callee, &arguments)? {
            return self.complete(result);
        }
        if let Some(plan) = self.plan_call(callee, &arguments)? {
            return self.follow_plan(&plan, &[callee], arguments);
        }
        let Some((id, object)) = self.constant(callee) else { return self.call_unknown(callee, &arguments) };
        match callee::describe(&object) {
            Callee::Function(function) => {
                let id = if function.is(&object) {
                    id
                } else {
                    self.identity(Origin::Wrapped(id)).expect("it is a wrapper")
                };
                self.inline(Function::Constant(id), &arguments)
            }
            Callee::Frozen(frozen) => {
                let id = if frozen.is(&object) { Some(id) } else { self.identity(Origin::Wrapped(id)) };
                let owner = self.adopt_frozen(id.expect("it is a wrapper"));
                self.recheck()?;
                let Arguments { items, keywords } = &mut arguments;
                frozen.get().add_values(items, keywords, |index| self.part_as_frozen(owner, index));
                let function = self.fixed(Origin::Attribute(owner, "func".into()));
                self.call(function.into(), arguments)
            }
            Callee::Named { name, receiver } => {
                if receiver.is_some() {
                    arguments.items.splice(0..0, self.load(Origin::Attribute(id, "__self__".into()))?);
                }
                self.call_named(callee, &name, arguments)
            }
            Callee::Unknown if callee::getter_keys(&object).is_some() => {
                let keys = self.fixed(Origin::GetterKeys(id));
                self.call_getter(keys.into(), arguments)
            }
            Callee::Unknown if callee::unbind(&object).is_some() => {
                let function = self.fixed(Origin::Attribute(id, "__func__".into()));
                arguments.items.splice(0..0, self.load(Origin::Attribute(id, "__self__".into()))?);
                self.call(function.into(), arguments)
            }
            Callee::Unknown => {
                if arguments.keywords.is_empty()
                    && let Some(exception) = self.construct_own_exception(callee, &arguments.items)?
                {
                    return self.complete(exception);
                }
                let name = object.getattr("__qualname__").map_or("this callable".into(), |name| text_of(&name));
                self.generic(&format!("{name} has no native form"))
            }
        }
    }

    fn call_getter(&mut self, keys: Item, mut arguments: Arguments) -> Flow {
        arguments.items.insert(0, keys);
        self.call_twin(twins::ITEM_GETTER, &arguments)
    }

    /// Tries each callee that the profile has seen, for one that is not a constant.
    fn call_unknown(&mut self, callee: Item, arguments: &Arguments) -> Flow {
        let context = self.context();
        let called = context.site(self.pc()).called.borrow();
        let known: Vec<_> = called.known.iter().map(|(it, is_bound)| (it.bind(self.py).clone(), *is_bound)).collect();
        let has_others = called.has_others;
        drop(called);
        let is_operand = self.operand_position(callee) == Some(0) && self.tags(callee).has(Tag::Object);
        let Some(value) = self
            .leaf(callee)
            .filter(|_| is_operand && self.literal_in(callee).is_none() && !has_others && !known.is_empty())
        else {
            return self.generic("what is called here varies");
        };
        for (index, (function, is_bound)) in known.iter().enumerate() {
            let id = self.sighted(function);
            let (expected, mut arguments) = (self.compiled_in(id), arguments.clone());
            let mut found = value;
            if *is_bound {
                let [function, receiver] = self.unbind(value)?;
                found = function;
                arguments.items.insert(0, receiver.into());
            }
            let is_same = self.emit(typed::Op::SameObject, &[found, expected], Kind::Bool);
            if index + 1 == known.len() {
                self.guard(is_same, Cause::Callee)?;
                return self.call(expected.into(), arguments);
            }
            let is_other = self.not(is_same);
            self.unless(is_other, None, |this| this.call(expected.into(), arguments))?;
        }
        unreachable!("the last callee is guarded")
    }

    /// The name of a builtin that is not a method.
    pub(crate) fn builtin_name(&self, item: Item) -> Option<Rc<str>> {
        self.named(item).and_then(|(name, has_receiver)| (!has_receiver).then_some(name))
    }

    fn named(&self, item: Item) -> Option<twins::Builtin> {
        if let Some((_, Form::Method(name), receiver)) = self.parts(item) {
            return Some((format!("{}.{name}", self.tags(receiver[0]).single()?.type_name()).into(), true));
        }
        twins::builtin(&self.constant(item)?.1)
    }

    fn fate(&self) -> Option<twins::Fate> {
        let position = Position { context: &self.context(), home: &self.object(self.place().home), pc: self.pc() };
        twins::fate(&position, &|register| self.named(self.register(register)))
    }

    pub(crate) fn laziness(&self, item: Item) -> Laziness {
        match self.form(item) {
            Some(Form::Generator(_) | Form::View(_) | Form::Cursor(_) | Form::EntryIterator { .. }) => Laziness::Full,
            Some(Form::Range) => Laziness::Steppable,
            _ if self.is_iterator(item) || self.is_frozen_array(item) => Laziness::Steppable,
            _ => match self.likely_species(item) {
                Some(Species::Array(Layout { container: Container::NumPy, .. })) => Laziness::Steppable,
                _ => Laziness::None,
            },
        }
    }

    fn is_function(&self, item: Item) -> bool {
        matches!(self.form(item), Some(Form::Function { .. }))
            || self.constant(item).is_some_and(|(_, object)| binding::is_function(&object))
    }

    /// The tags that an operand has had in the profile, or else all that it can have.
    pub(crate) fn likely_tags(&self, item: Item) -> Tags {
        let (tags, seen) = (self.tags(item), self.operand_position(item).map(|at| self.site().operands[at].get()));
        seen.filter(|&seen| seen.overlaps(tags)).map_or(tags, |seen| seen & tags)
    }

    fn call_named(&mut self, callee: Item, name: &str, arguments: Arguments) -> Flow {
        let Arguments { items, keywords } = &arguments;
        let generating = if twins::exists(self.py, name) { self.generating_among(items)? } else { Vec::new() };
        let twin = twins::for_call(
            self.py,
            name,
            items.len(),
            keywords,
            |position| Argument {
                laziness: self.laziness(items[position]),
                tags: self.likely_tags(items[position]),
                is_function: self.is_function(items[position]),
                is_generating: generating.contains(&items[position]),
            },
            || self.fate(),
        );
        if let Some(twin) = twin {
            return self.call_twin(&text_of(&twin.getattr("__name__").expect("a function has a name")), &arguments);
        }
        if let Some(result) = self.call_on_frozen(name, &arguments)? {
            return self.complete(result);
        }
        if let Some(result) = self.call_on_instance(name, &arguments)? {
            return self.complete(result);
        }
        if let Some(result) = self.call_on_species(name, &arguments)? {
            return self.complete(result);
        }
        let exception = self.construct_exception(callee, name, items).filter(|_| keywords.is_empty());
        match exception.map_or_else(|| self.inline_builtin(name, &arguments), |exception| Ok(Some(exception)))? {
            Some(result) => self.complete(result),
            None => self.by_model_with(name, items, keywords),
        }
    }

    pub(crate) fn call_twin(&mut self, name: &str, arguments: &Arguments) -> Flow {
        let twin = self.identity(Origin::Prelude(name.into())).expect("a twin is in the prelude");
        self.inline(Function::Constant(twin), arguments)
    }

    /// A call with `*` or `**`.
    pub(crate) fn call_unpacked(&mut self, args: &[Item]) -> Flow {
        let Some(mut items) = self.spread(args[1])? else { return self.generic("the number of arguments varies") };
        let mut keywords = Vec::new();
        if let Some(&mapping) = args.get(2) {
            let Some((_, Form::Dict(keys), values)) = self.parts(mapping) else {
                return self.generic("the keywords vary");
            };
            keywords.extend(keys.iter().map(|&key| text_of(&self.object(key))));
            items.extend(values);
        }
        self.call(args[0], Arguments { items, keywords })
    }

    /// The items after a `*`. Of a real sequence, it is a bet that there are as many as at first.
    fn spread(&mut self, sequence: Item) -> Flow<Option<Vec<Item>>> {
        const MOST_ITEMS: usize = 12;
        if let Some(items) = self.fixed_items(sequence) {
            return Ok(Some(items));
        }
        let Some(count) = self.site().length.get().filter(|&count| count <= MOST_ITEMS && !self.path.is_past_inline)
        else {
            return Ok(None);
        };
        self.speculate(sequence)?;
        if self.pick(sequence, Tag::List | Tag::Tuple)?.is_none() {
            return Ok(None);
        }
        let length = self.length(sequence)?;
        let is_as_long = self.compare_with(Comparison::Equal, length, count as i64);
        self.require(is_as_long)?;
        (0..count as i64).map(|index| self.item_at(sequence, index)).collect::<Flow<_>>().map(Some)
    }

    fn inline(&mut self, function: Function, arguments: &Arguments) -> Flow {
        let (home, code_id) = match &function {
            Function::Constant(id) => (*id, self.field_of(*id, Origin::Code(*id), "__code__")?),
            Function::Virtual(home, parts) => (*home, self.constant(parts[0]).map(|(id, _)| id)),
        };
        let Some(code_id) = code_id else { return self.generic("what is called here varies") };
        let caller = self.context();
        let is_iterated = caller.code.graph[self.pc()].op == Op::GetIter;
        let code = match caller.profile.code(&self.object(code_id)) {
            Ok(code) if code.is_opaque || binding::namespaces(&self.object(home)).is_none() => {
                Err("it belongs to a library".into())
            }
            Ok(code) if code.graph.is_generator && !code.is_twin && !is_iterated && self.fate().is_none() => {
                Err("its generator is kept".into())
            }
            translated => translated,
        };
        let code = match code {
            Ok(code) => code,
            Err(reason) => {
                let name = self.object(code_id).getattr("co_qualname").map(|name| text_of(&name)).unwrap_or_default();
                return self.generic(&format!("{name} runs in CPython: {reason}"));
            }
        };
        let Some(registers) = self.bind(&function, &code, arguments)? else {
            return self.generic("the arguments do not fit");
        };
        let Some(context) = caller.callee(self.pc(), &code) else { return self.generic("calls are nested too deeply") };
        let origin = ContextOrigin::Callee { caller: self.place().context, pc: self.pc(), code: code_id };
        let mut frame =
            Frame::new(Place { context: self.register_context(origin, context, code_id), home, pc: 0 }, registers);
        if code.graph.is_generator {
            let (generator, pc) = (self.create(Form::Generator(None), [Item::Empty; 0]), self.pc());
            let Item::Virtual(node) = generator else { unreachable!("it was just made") };
            self.path.state.frames.push(Frame { generator, ..frame });
            self.suspend(node, caller.code.graph.is_adopted(pc));
            return self.complete(generator);
        }
        let is_on_new_course = self.is_on_new_course(&mut frame)?;
        if !is_on_new_course && matches!(function, Function::Constant(_)) && self.copies_of(&frame) > 0 {
            self.admit_recursion(&frame)?;
        }
        if !is_on_new_course && self.is_recursion(&frame) {
            return match function {
                Function::Constant(_) => self.call_recursively(frame),
                Function::Virtual(..) => self.generic("an inner function calls itself"),
            };
        }
        self.enter(frame);
        Ok(())
    }

    pub(crate) fn enter(&mut self, frame: Frame) {
        self.hand_over_arguments();
        self.path.state.frames.push(frame);
        self.begin_instruction();
    }

    pub(crate) fn hand_over_arguments(&mut self) {
        let context = self.context();
        let frame = self.path.state.top_mut();
        context.code.graph[frame.place.pc]
            .handed_over()
            .for_each(|register| frame.registers[usize::from(register)] = Item::Empty);
    }

    /// A field of a function. The prelude's functions never change.
    fn field_of(&mut self, function: ConstantId, origin: Origin, name: &str) -> Flow<Option<ConstantId>> {
        if matches!(self.out.tables.constants[function].origin, Origin::Prelude(_)) {
            return Ok(self.identity(Origin::Attribute(function, name.into())));
        }
        self.assumed(origin)
    }

    /// The parameters and the cells of a call, unless CPython would refuse it.
    fn bind(&mut self, function: &Function, code: &Code, arguments: &Arguments) -> Flow<Option<Vec<Item>>> {
        let Arguments { items, keywords } = arguments;
        let Some(fillers) = code.signature.bind(items.len(), keywords) else { return Ok(None) };
        let mut registers = Vec::new();
        for (index, filler) in fillers.into_iter().enumerate() {
            let item = match filler {
                Filler::Argument(position) => Some(items[position]),
                Filler::Default(from_end) => self.default(function, from_end)?,
                Filler::KeywordDefault => self.keyword_default(function, &code.signature.names[index])?,
                Filler::Rest(range) => Some(self.create(Form::Tuple, items[range].to_vec())),
                Filler::Keywords(indices) => {
                    let keys = indices
                        .iter()
                        .map(|&index| self.identity(Origin::Text(keywords[index].clone().into())))
                        .collect::<Option<_>>();
                    let values = indices.iter().map(|index| items[items.len() - keywords.len() + index]);
                    keys.map(|keys| self.create(Form::Dict(keys), values))
                }
            };
            let Some(item) = item else { return Ok(None) };
            registers.push(item);
        }
        match function {
            Function::Constant(id) => {
                let count = binding::closure(&self.object(*id)).and_then(|closure| closure.len().ok()).unwrap_or(0);
                registers.extend((0..count as u32).map(|index| Item::Leaf(self.fixed(Origin::Cell(*id, index)))));
            }
            Function::Virtual(_, parts) if self.is(parts[4], Tag::Absent) => {}
            Function::Virtual(_, parts) => match self.fixed_items(parts[4]) {
                Some(cells) => registers.extend(cells),
                None => return Ok(None),
            },
        }
        Ok(Some(registers))
    }

    fn default(&mut self, function: &Function, from_end: usize) -> Flow<Option<Item>> {
        match function {
            Function::Virtual(_, parts) => {
                Ok(self.fixed_items(parts[1]).and_then(|items| items.into_iter().nth_back(from_end - 1)))
            }
            &Function::Constant(id) => {
                let Some(defaults) = self.field_of(id, Origin::Defaults(id), "__defaults__")? else { return Ok(None) };
                let Some(index) = self.object(defaults).len().ok().and_then(|count| count.checked_sub(from_end)) else {
                    return Ok(None);
                };
                self.load_default(id, Origin::Item(defaults, index as u32))
            }
        }
    }

    fn keyword_default(&mut self, function: &Function, name: &str) -> Flow<Option<Item>> {
        match function {
            Function::Virtual(_, parts) => {
                let key = self.text(name);
                Ok(self.virtual_entry(parts[2], key).flatten())
            }
            &Function::Constant(id) => self.load_default(id, Origin::KeywordDefault(id, name.into())),
        }
    }

    /// A twin's default is a marker that it compares with, so it is compiled in whatever it is.
    fn load_default(&mut self, function: ConstantId, origin: Origin) -> Flow<Option<Item>> {
        if matches!(self.out.tables.constants[function].origin, Origin::Prelude(_)) {
            return Ok(self.identity(origin).map(|id| self.compiled_in(id).into()));
        }
        self.load(origin)
    }

    /// The twin of an operation that iterates over a lazy operand.
    pub(crate) fn by_twin(&mut self, op: &Op, args: &[Item]) -> Option<Flow> {
        let (name, position) = twins::operation_name(op)?;
        let mut items = args.to_vec();
        match *op {
            _ if self.laziness(args[position]) == Laziness::None => return None,
            Op::Contains
                if !matches!(
                    self.form(args[0]),
                    Some(Form::Generator(_) | Form::View(augury_ir::shape::View::Values))
                ) =>
            {
                return None;
            }
            Op::Unpack { before, .. } => items.push(self.int(before.into()).into()),
            _ => {}
        }
        Some(self.call_twin(name, &Arguments { items, keywords: Vec::new() }))
    }
}
