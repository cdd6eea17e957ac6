//! `sum`, `mean`, `min`, `max`, `any` and `all`, over all items of an array or an expression.

use augury_abi::Element;
use augury_ir::generic::{Binary, Comparison};
use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};

use super::expressions::{Expression, Term};
use super::numbers::Number;
use super::sweeps::Pass;
use super::ufuncs::{Manner, Ufunc};
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(super) fn reduce(&mut self, name: &str, item: Item) -> Flow<Option<Item>> {
        let is_taken = |source: &Expression| !source.lengths.is_empty() && !source.class.element.is_complex();
        let Some(source) = self.expression(item)?.filter(is_taken) else { return Ok(None) };
        let element = source.class.element;
        // How NumPy groups the additions over a view of several axes depends on its buffers.
        let is_one_run = match *source.term {
            Term::Array(_) => source.lengths.len() == 1,
            _ => self.may_make_arrays(),
        };
        let is_possible = match name {
            "sum" if element.is_float() => is_one_run,
            "mean" => is_one_run && element == Element::Float64,
            "min" | "max" => element != Element::Bool,
            _ => true,
        };
        if !is_possible || !self.trusts_numpy()? {
            return Ok(None);
        }
        let size = self.product(&source.lengths);
        if matches!(name, "mean" | "min" | "max") {
            self.expect_between(size, 1, i64::MAX)?;
        }
        self.compute_all_but(&[item])?;
        self.check_operands(&source)?;
        let result = match name {
            "any" | "all" => self.reduce_truth(&source, name == "all"),
            "min" => self.reduce_to_extreme(&source, Comparison::Less)?,
            "max" => self.reduce_to_extreme(&source, Comparison::Greater)?,
            "sum" if !element.is_float() => self.sum_ints(&source),
            "sum" => self.sum_floats(&source, size)?,
            _ => {
                let operands = [self.sum_floats(&source, size)?, Number::new(Element::Int64, size)];
                self.apply(Ufunc::Binary(Binary::Divide), &operands, (element, element), Manner::Ufunc)?
            }
        };
        self.drop_checkpoint();
        Ok(Some(self.number_as_item(result)))
    }

    fn fold(
        &mut self,
        source: &Expression,
        start: Value,
        step: &dyn Fn(&mut Self, Value, Number) -> Flow<Value>,
    ) -> Value {
        self.sweep(&source.lengths, Pass::Checking, &[start], &|this, positions, total| {
            let number = this.item_of(source, positions)?;
            Ok(vec![step(this, total[0], number)?])
        })[0]
    }

    fn reduce_truth(&mut self, source: &Expression, is_all: bool) -> Number {
        let start = self.bool(is_all);
        let truth = self.fold(source, start, &|this, total, number| {
            let truth = this.is_nonzero(number);
            Ok(this.int_op(if is_all { IntOp::And } else { IntOp::Or }, total, truth))
        });
        Number::new(Element::Bool, truth)
    }

    fn sum_ints(&mut self, source: &Expression) -> Number {
        let zero = self.int(0);
        let total = self.fold(source, zero, &|this, total, number| {
            let term = this.convert(number.real, Kind::Int);
            Ok(this.int_op(IntOp::Add, total, term))
        });
        Number::new(if source.class.element.is_unsigned() { Element::UInt64 } else { Element::Int64 }, total)
    }

    /// NumPy adds in pairs, for which the items have to exist.
    fn sum_floats(&mut self, source: &Expression, size: Value) -> Flow<Number> {
        let element = source.class.element;
        let total = match &*source.term {
            _ if self.options.may_reassociate && element == Element::Float64 => {
                let zero = self.float(0.0);
                self.fold(source, zero, &|this, total, number| Ok(this.float_op(FloatOp::Add, &[total, number.real])))
            }
            term => {
                let array = if let Term::Array(array) = term { array.clone() } else { self.materialize(source)? };
                let stride = array.strides[array.strides.len() - 1];
                self.emit(Op::Spend(1), &[size], Kind::Bool);
                self.emit(Op::PairwiseSum(element), &[array.owner, array.data, size, stride], Kind::Float)
            }
        };
        self.expect_silence(total, &[]).map(|()| Number::new(element, total))
    }

    fn reduce_to_extreme(&mut self, source: &Expression, beats: Comparison) -> Flow<Number> {
        let (element, is_least) = (source.class.element, beats == Comparison::Less);
        let start = match element {
            Element::UInt64 => self.int(-i64::from(is_least)),
            _ if element.is_int() => self.int(if is_least { i64::MAX } else { i64::MIN }),
            _ => self.float(if is_least { f64::INFINITY } else { f64::NEG_INFINITY }),
        };
        let best = self.fold(source, start, &|this, best, number| {
            // Which of two zeros or two NaNs wins depends on the processor.
            if element.is_float() {
                let negative_zero = this.float(-0.0);
                let (is_nan, is_zero) = (this.is_nan(number.real), this.has_same_bits(number.real, negative_zero));
                let is_odd = this.or(is_nan, is_zero);
                let is_plain = this.not(is_odd);
                this.expect(is_plain)?;
            }
            let wins = this.compare_as(element, beats, number.real, best);
            Ok(this.select(wins, number.real, best))
        });
        Ok(Number::new(element, best))
    }
}
