//! The sum of a row of floats, in NumPy's order.
//!
//! NumPy halves a row again and again, and adds the sums of the halves. An expression is therefore computed one short
//! *run* at a time, into a scratch array that stays in the cache. Behind the run lies a stack of the sums of first halves.

use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};
use augury_runtime::number::pairwise::{DEEPEST, SCRATCH_RUN};

use super::expressions::{Expression, Term};
use super::numbers::Number;
use super::opening::Array;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// Room for `sum_row`. An array needs none.
    pub(super) fn scratch_for(&mut self, source: &Expression) -> Flow<Option<Array>> {
        let length = self.int(SCRATCH_RUN as i64 + DEEPEST);
        let is_needed = !matches!(*source.term, Term::Array(_));
        is_needed.then(|| self.new_array(source.class.element, &[length], false)).transpose()
    }

    pub(super) fn sum_run(&mut self, array: &Array, first: Value, count: Value, stride: Value) -> Value {
        self.emit(Op::PairwiseSum(array.layout.element), &[array.owner, first, count, stride], Kind::Float)
    }

    /// The sum along the last axis, at a position on each of the others.
    pub(super) fn sum_row(&mut self, source: &Expression, row: &[Value], scratch: Option<&Array>) -> Value {
        let (count, zero) = (source.lengths[row.len()], self.int(0));
        let scratch = match (&*source.term, scratch) {
            (Term::Array(array), _) => {
                let first = self.address_in(array, &[row, &[zero]].concat());
                return self.sum_run(array, first, count, array.strides[row.len()]);
            }
            (_, scratch) => scratch.expect("an expression has scratch room"),
        };
        let size = source.class.element.size();
        let start = [zero, self.add_int(scratch.data, SCRATCH_RUN as i64 * size), self.float(0.0)];
        self.count_up(count, &start, &|this, state| {
            let (done, top) = (state[0], state[1]);
            let length = this.infallible("numpy.run_length", &[count, done]);
            this.sweep_axis(&[length], &[], &[], &|this, at, _| {
                let position = this.int_op(IntOp::Add, done, at[0]);
                let number = this.item_of(source, &[row, &[position]].concat())?;
                let address = this.moved(scratch.data, at[0], scratch.strides[0]);
                this.store(scratch, address, number);
                Ok(Vec::new())
            });
            let sum = this.sum_run(scratch, scratch.data, length, scratch.strides[0]);
            let halves = this.infallible("numpy.halves_ended", &[count, done]);
            let ended = this.sweep_axis(&[halves], &[], &[top, sum], &|this, _, state| {
                let below = this.add_int(state[0], -size);
                let first_half = this.load_number(scratch, below).real;
                let sum = this.float_op(FloatOp::Add, &[first_half, state[1]]);
                Ok(vec![below, this.narrowed(source.class.element, sum)])
            });
            this.store(scratch, ended[0], Number::new(source.class.element, ended[1]));
            Ok(vec![this.int_op(IntOp::Add, done, length), this.add_int(ended[0], size), ended[1]])
        })[2]
    }
}
