//! The inline form of each operation. One that has none for its operands falls back on [`crate::models`].

mod builtins;
mod displays;
mod items;
mod iteration;
mod math;
mod names;
mod nesting;
mod numbers;
mod predicates;
mod types;
mod variables;

use augury_abi::Tag;
use augury_ir::generic::{Conversion, Op};
use augury_ir::shape::Form;
use augury_ir::unit::{Cause, Origin};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(crate) fn operate(&mut self, op: &Op, args: &[Item]) -> Flow {
        if self.lessons.frozen.is_present
            && let Some(result) = self.operate_on_frozen(op, args)?
        {
            return self.complete(result);
        }
        if let Some(flow) = self.by_twin(op, args) {
            return flow;
        }
        if let Some(result) = self.operate_on_species(op, args)? {
            return self.complete(result);
        }
        if let Some(result) = self.operate_on_foreign(op, args)? {
            return self.complete(result);
        }
        if let Some(result) = self.operate_on_instance(op, args)? {
            return self.complete(result);
        }
        let context = self.context();
        let name = |name| context.code.graph.name(name);
        match *op {
            Op::Constant(index) => {
                let constant = self.fixed(Origin::CodeConstant(self.code_id(), index));
                self.complete(constant)
            }
            Op::Bound(_) => {
                let is_absent = self.has_tag(args[0], Tag::Absent);
                let is_bound = self.not(is_absent);
                self.guard(is_bound, Cause::Raise)?;
                self.assume(args[0], augury_abi::Tags::ALL - Tag::Absent);
                self.complete(args[0])
            }
            Op::LoadGlobal(global) => self.load_global(name(global)),
            Op::NewCell => self.complete_with(Form::Cell, args),
            Op::LoadCell { .. } => self.load_cell(args[0]),
            Op::StoreCell => self.store_cell(args[0], args[1]),
            Op::GetAttr(attribute) => self.get_attribute(args[0], name(attribute)),
            Op::GetItem => self.get_item(args[0], args[1]),
            Op::SetItem => self.set_item(args[0], args[1], args[2]),
            Op::DeleteItem => self.by_subscript("operator.delitem", "operator.delslice", args[0], args[1], &[]),

            Op::Unary(operator) => self.unary(operator, args[0]),
            Op::Binary { operator, in_place } => self.binary(operator, in_place, args[0], args[1]),
            Op::Compare(comparison) => self.comparison(comparison, args[0], args[1]),
            Op::Is => self.is_same(args[0], args[1]),
            Op::Contains => self.contains(args[0], args[1]),
            Op::Truth => self.truth(args[0]).and_then(|truth| self.complete(truth)),
            Op::Not => {
                let truth = self.as_bool(args[0]);
                let opposite = self.not(truth);
                self.complete(opposite)
            }
            Op::Convert(Conversion::Str) | Op::Format if args.len() == 1 && self.is_surely_text(args[0])? => {
                self.complete(args[0])
            }
            Op::Convert(conversion) => self.by_model(conversion.model(), args),
            Op::Format => self.by_model("format", args),

            Op::Build(display) => self.build(display, args),
            Op::Add(display) => self.add_to_display(display, args),
            Op::AddAll(display) => self.add_all_to_display(display, args[0], args[1]),
            Op::MergeKeywords => self.merge_keywords(args[0], args[1]),
            Op::ListToTuple => match self.fixed_items(args[0]) {
                Some(items) => self.complete_with(Form::Tuple, &items),
                None => self.by_model("tuple", args),
            },
            Op::Unpack { before, after } => self.unpack(args[0], before, after),
            Op::Item(index) => {
                self.assume(args[0], Tag::Tuple);
                let item = self.item_at(args[0], index.into())?;
                self.complete(item)
            }
            Op::GetIter => match self.iterator_over(args[0])? {
                Some(iterator) => self.complete(iterator),
                None => self.generic("this iterable has no native form"),
            },
            Op::Next => {
                let absent = self.absent();
                self.next(args[0], Some(absent))
            }

            Op::Call { ref keywords, .. } => {
                let keywords = keywords.iter().map(|&keyword| name(keyword).to_owned()).collect();
                self.call(args[0], Arguments { items: args[1..].to_vec(), keywords })
            }
            Op::CallUnpacked => self.call_unpacked(args),
            Op::MakeFunction => self.complete_with(Form::Function { home: self.place().home }, args),
            Op::Intrinsic(intrinsic) => self.intrinsic(intrinsic, args),

            Op::Raise => self.raise(args),
            Op::Reraise => self.reraise(args[0]),
            Op::SwapHandled => self.swap_handled(args[0]),
            Op::MatchException => self.match_exception(args[0], args[1]),

            Op::StoreGlobal(global) => self.store_global(name(global), args[0]),
            Op::DeleteGlobal(_) => self.generic("it deletes a global"),
            Op::SetAttr(_) if self.constant(args[0]).is_some_and(|(_, it)| it.is_instance_of::<PyType>()) => {
                self.generic(crate::CHANGES_CLASS)
            }
            Op::SetAttr(_) | Op::DeleteAttr(_) => self.generic("this assignment of an attribute has no native form"),
            Op::Import(_) | Op::ImportFrom(_) => self.generic("it imports"),
            Op::Absent | Op::Keep | Op::Poll { .. } | Op::Yield | Op::Jump(_) | Op::Branch { .. } | Op::Return => {
                unreachable!("{op:?} is control flow")
            }
        }
    }

    fn complete_with(&mut self, form: Form, fields: &[Item]) -> Flow {
        let object = self.create(form, fields.iter().copied());
        self.complete(object)
    }

    fn complete_with_none(&mut self) -> Flow {
        let none = self.none();
        self.complete(none)
    }

    /// Whether the item is a string on this path, after those on which it is not have been split off.
    fn is_surely_text(&mut self, item: Item) -> Flow<bool> {
        self.speculate(item)?;
        Ok(self.pick(item, Tag::Str)?.is_some())
    }
}
