//! Instances of the users' classes.
//!
//! | module | its job |
//! |---|---|
//! | this one | which class an operand has, and the special methods that an operation comes to |
//! | `attributes` | attributes of instances, of classes and of `super()` |
//! | `borrowing` | the quick way to read one |
//! | `builtins` | making instances, and the builtins that look at them |
//!
//! The rules are in [`augury_tracer::classes`]. An instance that is made here stays virtual until it escapes.

mod attributes;
mod borrowing;
mod builtins;

use augury_abi::Tag;
use augury_ir::generic::{Comparison, Intrinsic, Op};
use augury_ir::shape::Form;
use augury_ir::typed::{self, Kind};
use augury_ir::unit::{Cause, ConstantId, Origin};
use augury_tracer::callee::{self, Callee};
use augury_tracer::classes::{self, Class, Inquiry, Operand, Part, Plan};
use pyo3::types::PyTuple;

use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

impl<'py> Specializer<'_, 'py> {
    /// The result of an operation on an instance. One that calls a method takes over the path.
    pub(crate) fn operate_on_instance(&mut self, op: &Op, args: &[Item]) -> Flow<Option<Item>> {
        let context = self.context();
        let (name, deciding) = match *op {
            _ if self.path.is_past_inline => return Ok(None),
            Op::Intrinsic(Intrinsic::Super) => return self.implicit_super(args),
            Op::GetAttr(name) | Op::SetAttr(name) => (context.code.graph.name(name), 1),
            Op::Binary { .. } | Op::Compare(_) => ("", 2),
            Op::GetItem | Op::SetItem | Op::DeleteItem | Op::Unary(_) | Op::Contains | Op::Truth => ("", 1),
            Op::GetIter | Op::Unpack { .. } => ("", 1),
            _ => return Ok(None),
        };
        if !args[..deciding].iter().any(|&arg| self.may_be_instance(arg)) {
            return if matches!(op, Op::GetAttr(_)) { self.attribute_of_class(args[0], name) } else { Ok(None) };
        }
        let mut operands = args[..deciding].iter().map(|&arg| self.operand(arg)).collect::<Flow<Vec<_>>>()?;
        operands.extend(args[deciding..].iter().map(|&arg| Operand::Other(self.tags(arg))));
        if let Some(plan) = self.inquire(|inquiry| inquiry.operation(op, name, &operands))? {
            return self.hand_over(|this| this.follow_plan(&plan, args, Arguments::default()));
        }
        match (op, &operands[0]) {
            (Op::GetAttr(_), Operand::Instance(class)) => self.attribute_of_instance(args[0], class, name, None),
            (Op::SetAttr(_), Operand::Instance(class)) => {
                let is_plain = self.holds(|inquiry| inquiry.writes_plainly(class))?;
                if is_plain { self.store_attribute(args[0], class, name, args[1]) } else { Ok(None) }
            }
            (Op::Truth, Operand::Instance(class))
                if self.holds(|it| it.is_default(class, &["__bool__", "__len__"]))? =>
            {
                Ok(Some(self.bool(true).into()))
            }
            (&Op::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)), _)
                if operands.iter().any(|operand| matches!(operand, Operand::Instance(_)))
                    && self.holds(|inquiry| inquiry.compares_by_identity(&operands))? =>
            {
                let is_same = self.same_object(args[0], args[1]);
                Ok(is_same.map(|it| if comparison == Comparison::Equal { it } else { self.not(it) }.into()))
            }
            (Op::GetItem | Op::Contains | Op::GetIter | Op::Unpack { .. }, Operand::Instance(class)) => {
                let Some(tuple) = self.as_plain_tuple(args[0], class)? else { return Ok(None) };
                self.hand_over(|this| this.operate(op, &[&[tuple], &args[1..]].concat()))
            }
            _ => Ok(None),
        }
    }

    fn seen_classes(&self, item: Item) -> Vec<Option<Class<'py>>> {
        match self.constant(item) {
            Some((_, object)) => vec![classes::class_of(&object)],
            None => self.operand_position(item).map(|at| self.site().classes(self.py, at)).unwrap_or_default(),
        }
    }

    fn known_class(&self, item: Item) -> Option<ConstantId> {
        if let Some(&(Form::Instance { class, .. } | Form::Record { class })) = self.form(item) {
            return Some(class);
        }
        let root = self.function.root(self.leaf(item)?);
        self.path.state.facts.classes.iter().find(|known| known.0 == root).map(|known| known.1)
    }

    pub(crate) fn may_be_instance(&self, item: Item) -> bool {
        let is_object = self.leaf(item).is_some() && self.tags(item).has(Tag::Object);
        self.known_class(item).is_some()
            || self.frozen_class(item).is_some()
            || is_object && self.seen_classes(item).iter().any(Option::is_some)
    }

    /// The class of an item that is an instance, after the paths on which it is something else have been split off.
    pub(crate) fn instance_class(&mut self, item: Item) -> Flow<Option<Class<'py>>> {
        let known = self.known_class(item).map(|id| self.object(id).cast_into().expect("it is a class"));
        let known = known.or_else(|| self.frozen_class(item));
        let Some(value) = self.leaf(item).filter(|_| known.is_none() && self.may_be_instance(item)) else {
            return Ok(known);
        };
        let (root, seen) = (self.function.root(value), self.seen_classes(item));
        let is_untried = |class: &&Class| !self.path.other_classes.contains(&(root, class.as_ptr().addr()));
        let Some(class) = seen.iter().flatten().find(is_untried).cloned() else {
            if seen.iter().all(Option::is_some) {
                self.narrow(item, self.likely_tags(item) - Tag::Object)?;
            }
            return Ok(None);
        };
        let id = self.class_id(&class);
        let expected = self.compiled_in(id);
        let is_frozen = self.is_standalone() && self.constant(item).is_some();
        let fits =
            if is_frozen { self.bool(true) } else { self.emit(typed::Op::HasClass, &[value, expected], Kind::Bool) };
        if seen.len() == 1 && self.likely_tags(item) == Tag::Object.into() {
            self.guard(fits, Cause::Type)?;
        } else {
            self.unless(fits, None, |this| {
                this.path.other_classes.push((root, class.as_ptr().addr()));
                this.retry()
            })?;
        }
        self.assume(item, Tag::Object);
        self.path.state.facts.classes.push((root, id));
        Ok(Some(class))
    }

    fn operand(&mut self, item: Item) -> Flow<Operand<'py>> {
        match self.instance_class(item)? {
            Some(class) => Ok(Operand::Instance(class)),
            None => self.speculate(item).map(|()| Operand::Other(self.tags(item))),
        }
    }

    /// Asks something of classes. If there is an answer, the code relies on it from here on.
    pub(crate) fn inquire<T>(&mut self, question: impl FnOnce(&mut Inquiry<'_, 'py>) -> Option<T>) -> Flow<Option<T>> {
        let context = self.context();
        let mut inquiry = Inquiry::new(&context.profile);
        let Some(answer) = question(&mut inquiry) else { return Ok(None) };
        for (class, name) in inquiry.asked {
            let class = self.class_id(&class);
            self.identity(Origin::Ancestors(class));
            self.identity(Origin::Member(class, name));
        }
        self.recheck().map(|()| Some(answer))
    }

    pub(crate) fn holds(&mut self, question: impl FnOnce(&mut Inquiry<'_, 'py>) -> bool) -> Flow<bool> {
        Ok(self.inquire(|inquiry| question(inquiry).then_some(()))?.is_some())
    }

    fn member(&mut self, origin: Origin, attribute: Option<&str>) -> ConstantId {
        let member = self.identity(origin).expect("a member that is missing has a marker");
        attribute
            .map_or(member, |name| self.identity(Origin::Attribute(member, name.into())).expect("it was looked at"))
    }

    /// Makes the call that a plan describes, with some more arguments.
    pub(crate) fn follow_plan(&mut self, plan: &Plan<'py>, operands: &[Item], mut arguments: Arguments) -> Flow {
        let item = |part: &Part<'py>| match part {
            Part::Twin(name) => self.fixed(Origin::Prelude((*name).into())).into(),
            Part::Member(class, name, attribute) => {
                let class = self.class_id(class);
                let id = self.member(Origin::Member(class, name.clone()), *attribute);
                self.compiled_in(id).into()
            }
            Part::Operand(index) => operands[*index],
            Part::Text(text) => self.text(text),
            Part::None => self.none(),
        };
        let items: Vec<Item> = plan.iter().map(item).collect();
        arguments.items.splice(0..0, items[1..].iter().copied());
        self.call(items[0], arguments)
    }

    /// A call of a class, or of an instance of one.
    pub(crate) fn plan_call(&mut self, callee: Item, arguments: &Arguments) -> Flow<Option<Plan<'py>>> {
        if let Some(class) = self.constant(callee).and_then(|(_, class)| class.cast_into().ok()) {
            return self.inquire(|inquiry| inquiry.construction(&class, !arguments.items.is_empty()));
        } else if self.constant(callee).is_some_and(|(_, it)| !matches!(callee::describe(&it), Callee::Unknown)) {
            return Ok(None);
        }
        self.instance_class(callee)?.map_or(Ok(None), |class| self.inquire(|inquiry| inquiry.call(&class)))
    }

    /// A named tuple's items, if its class leaves them to `tuple`.
    fn as_plain_tuple(&mut self, item: Item, class: &Class<'py>) -> Flow<Option<Item>> {
        let tuple = self.py.get_type::<PyTuple>();
        let names = ["__getitem__", "__len__", "__iter__", "__contains__"];
        let is_plain = |inquiry: &mut Inquiry<'_, 'py>| {
            inquiry.is_simple(class, &tuple) && names.iter().all(|name| inquiry.keeps(class, name, &tuple))
        };
        if self.options.is_restartable && self.form(item).is_none() || !self.holds(is_plain)? {
            return Ok(None);
        }
        if let Some(items) = self.frozen_record(item).or_else(|| self.parts(item).map(|parts| parts.2)) {
            return Ok(Some(self.create(Form::Tuple, items)));
        }
        let record = self.real(item)?;
        Ok(Some(self.instance_model("instance.items", &[record])?.into()))
    }

    /// Calls a model that reads or writes instances in place, which only the thread with the GIL may do.
    fn instance_model(&mut self, name: &str, args: &[typed::Value]) -> Flow<typed::Value> {
        if self.options.is_restartable {
            return self.leave(Cause::Interpreter);
        }
        self.out.needs_gil = true;
        let result = self.unchecked_model(name, args);
        self.on_failure(result, |this, _| {
            this.emit_statement(typed::Op::Forget, vec![result]);
            this.leave(Cause::Check)
        });
        Ok(result)
    }
}
