//! A loop over `prange`. Before it starts, other threads are asked to do all but its last round.

use augury_abi::Tag;
use augury_ir::generic::{Op, Pc};
use augury_ir::shape::Form;
use augury_ir::typed::{self, IntOp, Kind};
use augury_ir::unit::{Origin, Remark, Request};
use augury_tracer::{binding, rounds};
use pyo3::prelude::*;

use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(crate) fn spread_rounds(&mut self) -> Flow {
        let (context, header) = (self.context(), self.pc());
        let last = context.code.graph[header].result.wrapping_sub(1);
        let is_over_prange = |call: Pc| {
            context.code.graph[call + 1].op == Op::GetIter
                && rounds::callee_name(self.py, &context, call).is_some_and(|it| it == "augury.prange")
        };
        let is_wanted = self.options.may_spread && header.checked_sub(3).is_some_and(is_over_prange);
        let Some((iterator, form @ (Form::RangeIterator | Form::Counter { .. }), mut bounds)) = self
            .parts(self.register(last))
            .filter(|_| is_wanted && !self.path.is_past_inline && !self.site().is_slow.get())
        else {
            return Ok(());
        };
        // A path that is split off before the loop comes here again.
        if self.leaf(bounds[0]).is_some_and(|first| self.last_rounds.contains(&first)) {
            return Ok(());
        }
        let split = rounds::split(self.py, &context, header);
        self.out.remarks.push((self.place(), Remark::Parallel(split.as_ref().map(drop).map_err(|it| it.to_string()))));
        let Ok(split) = split else { return Ok(()) };
        if form != Form::RangeIterator {
            bounds[1] = self.range_length(&bounds)?.into();
        }
        let (absent, inputs) = (self.absent(), split.inputs.iter().map(|&register| self.register(register)));
        let args: Vec<_> = [absent].into_iter().chain(bounds.iter().copied()).chain(inputs).collect();
        let values = self.all_real(&args)?;
        let result = self.request(Request::Spread { place: self.place(), cells: self.own_cells() }, &values)?;
        self.on_failure(result, |this, _| this.leave_with(augury_ir::unit::Cause::Rounds, Some(result)));
        self.path.has_acted = true;

        let result = self.alias(result, Tag::Tuple.into()).into();
        let done = self.item_at(result, 0).map(|done| self.leaf(done).expect("an item is a leaf"))?;
        let done = self.emit(typed::Op::Bits, &[done], Kind::Int);
        let [first, count, step] = [bounds[0], bounds[1], bounds[2]].map(|bound| self.unwrap(bound));
        let distance = self.int_op(IntOp::Multiply, done, step);
        let moved = [self.int_op(IntOp::Add, first, distance), self.int_op(IntOp::Subtract, count, done)];
        self.last_rounds.push(moved[0]);
        let changed = if form == Form::RangeIterator { 2 } else { 1 };
        self.path.state[iterator].fields[..changed].copy_from_slice(&moved.map(Item::from)[..changed]);
        for (index, &(register, _)) in (1..).zip(&split.reductions) {
            self.path.state.top_mut().registers[usize::from(register)] = self.item_at(result, index)?;
        }
        Ok(())
    }

    /// How many variables are the cells of the frame's home: all that it has, or none.
    fn own_cells(&self) -> u16 {
        let (home, context) = (self.place().home, self.context());
        let count = binding::closure(&self.object(home)).and_then(|cells| cells.len().ok()).unwrap_or(0);
        let variables = &self.path.state.top().registers[..context.code.graph[self.pc()].variables.len()];
        let is_own = |(index, &item): (u32, &Item)| {
            let origin = self.constant(item).map(|(id, _)| &self.out.tables.constants[id].origin);
            origin == Some(&Origin::Cell(home, index)) || self.is(item, Tag::Absent)
        };
        let is_homes = binding::code(&self.object(home)).is_some_and(|code| code.is(&context.code.object));
        if is_homes && (0..).zip(&variables[variables.len() - count..]).all(is_own) { count as u16 } else { 0 }
    }
}
