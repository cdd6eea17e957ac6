//! A loop over `prange`. Before it starts, other threads are asked to do all but its last round.

use augury_abi::Tag;
use augury_ir::generic::{Op, Pc};
use augury_ir::shape::Form;
use augury_ir::typed::{self, IntOp, Kind};
use augury_ir::unit::{Origin, Remark, Request};
use augury_tracer::rounds;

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
        let Some((iterator, Form::RangeIterator, bounds)) = self.parts(self.register(last)).filter(|_| is_wanted)
        else {
            return Ok(());
        };
        let split = rounds::split(self.py, &context, header);
        self.out.remarks.push((self.place(), Remark::Parallel(split.as_ref().map(drop).map_err(|it| it.to_string()))));
        let Ok(split) = split else { return Ok(()) };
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
        self.path.state[iterator].fields[..2].copy_from_slice(&moved.map(Item::from));
        for (index, &(register, _)) in (1..).zip(&split.reductions) {
            self.path.state.top_mut().registers[usize::from(register)] = self.item_at(result, index)?;
        }
        Ok(())
    }

    /// How many variables are the cells of the frame's home.
    fn own_cells(&self) -> u16 {
        let is_own = |&item: &Item| {
            let origin = self.constant(item).map(|(id, _)| &self.out.tables.constants[id].origin);
            matches!(origin, Some(&Origin::Cell(home, _)) if home == self.place().home)
        };
        let variables = self.context().code.graph[self.pc()].variables.len();
        self.path.state.top().registers[..variables].iter().rev().take_while(|item| is_own(item)).count() as u16
    }
}
