//! `yield from`, and the operations of a generator that runs all the levels of its recursion in one frame.

use std::rc::Rc;

use augury_abi::{Tag, Tags};
use augury_ir::generic::{Comparison, Intrinsic};
use augury_ir::shape::Form;
use augury_ir::unit::{Cause, Origin};
use augury_tracer::binding;
use augury_tracer::nesting::MARKER;

use crate::state::Item;
use crate::{Flow, Specializer};

/// Beyond this many levels, CPython is asked for its limit each time.
const MOST_LEVELS: usize = 900;

impl Specializer<'_, '_> {
    pub(super) fn operate_on_levels(&mut self, which: Intrinsic, args: &[Item]) -> Flow {
        let result = match which {
            Intrinsic::Number(number) => self.int(number.into()).into(),
            Intrinsic::Delegate if self.is_iterator(args[0]) => args[0],
            Intrinsic::Adopt => self.adopt_level(args[0], args[1], &args[2..])?,
            Intrinsic::Stow => match self.pick(args[0], Tag::Absent)? {
                Some(_) => self.fixed(Origin::Prelude(MARKER.into())).into(),
                None => self.real(args[0])?.into(),
            },
            Intrinsic::Unstow => self.unstow(args[0])?,
            _ => return self.generic("this iterator has no native form"),
        };
        self.complete(result)
    }

    fn adopt_level(&mut self, iterator: Item, list: Item, cells: &[Item]) -> Flow<Item> {
        let context = self.context();
        let Some((node, Form::Generator(Some(place)), registers)) = self.parts(iterator) else {
            return Ok(self.absent());
        };
        if !Rc::ptr_eq(&self.out.contexts[place.context], &context) {
            return Ok(self.absent());
        } else if place.pc != 0 || !binding::share_namespaces(&self.object(place.home), &self.object(self.place().home))
        {
            return self.leave(Cause::Interpreter);
        } else if self.path.is_past_inline {
            return self.generic_here("the recursion is very deep");
        }
        let (arguments, own_cells) = registers.split_at(context.code.signature.parameters());
        for (&own, &cell) in own_cells.iter().zip(cells) {
            let is_same = self.same_object(own, cell).unwrap_or_else(|| self.bool(false));
            self.guard(is_same, Cause::Callee)?;
        }
        self.assume(list, Tag::List);
        let (stowed, width) = (self.length(list)?, context.code.graph.nesting.as_ref().map_or(1, |it| it.width));
        let has_room = self.compare_with(Comparison::Less, stowed, (MOST_LEVELS * width) as i64);
        self.require(has_room)?;
        (self.path.state[node].form, self.path.state[node].fields) = (Form::Generator(None), Vec::new());
        Ok(self.create(Form::Tuple, arguments.to_vec()))
    }

    fn unstow(&mut self, list: Item) -> Flow<Item> {
        self.assume(list, Tag::List);
        let item = self.call_model("list.pop", &[list], &[])?.expect("a list has this model").into();
        let marker = self.fixed(Origin::Prelude(MARKER.into())).into();
        let is_absent = self.same_object(item, marker).expect("a marker is compared in place");
        let is_there = self.not(is_absent);
        self.unless(is_there, None, |this| {
            let absent = this.absent();
            this.complete(absent)
        })?;
        self.assume(item, Tags::ANY);
        Ok(item)
    }
}
