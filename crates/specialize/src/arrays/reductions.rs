//! `sum`, `mean`, `min`, `max`, `any` and `all` of an array or an expression, over all items or along one axis.

use augury_abi::{Element, Tag};
use augury_ir::generic::{Binary, Comparison};
use augury_ir::typed::{FloatOp, IntOp, Kind, Value};
use augury_objects::species::numpy::longest_sum;

use super::expressions::{Expression, Term};
use super::numbers::Number;
use super::opening::Array;
use super::sweeps::Pass;
use super::ufuncs::{Manner, Ufunc};
use crate::state::Item;
use crate::{Flow, Specializer};

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Extreme(Comparison),
    /// `all` is `And`, and `any` is `Or`.
    Truth(IntOp),
}

impl Reduction {
    pub fn named(name: &str) -> Option<Reduction> {
        Some(match name {
            "sum" => Reduction::Sum,
            "mean" => Reduction::Mean,
            "min" => Reduction::Extreme(Comparison::Less),
            "max" => Reduction::Extreme(Comparison::Greater),
            "all" => Reduction::Truth(IntOp::And),
            "any" => Reduction::Truth(IntOp::Or),
            _ => return None,
        })
    }

    /// The type of the result, if it can be compiled for these items.
    fn result(self, element: Element) -> Option<Element> {
        match self {
            _ if element.is_complex() => None,
            Reduction::Truth(_) => Some(Element::Bool),
            Reduction::Extreme(_) => (element != Element::Bool).then_some(element),
            Reduction::Mean => (element == Element::Float64).then_some(element),
            Reduction::Sum if element.is_float() => Some(element),
            Reduction::Sum if element == Element::LongLong => Some(element),
            Reduction::Sum => Some(if element.is_unsigned() { Element::UInt64 } else { Element::Int64 }),
        }
    }

    /// Whether the order of the items shows in the result.
    fn rounds(self, element: Element) -> bool {
        matches!(self, Reduction::Sum | Reduction::Mean) && element.is_float()
    }
}

impl Specializer<'_, '_> {
    /// `args` are the array, and perhaps the axis.
    pub(super) fn reduce(&mut self, reduction: Reduction, args: &[Item]) -> Flow<Option<Item>> {
        let Some(source) = self.expression(args[0])?.filter(|source| !source.lengths.is_empty()) else {
            return Ok(None);
        };
        let (rank, element) = (source.lengths.len() as i64, source.class.element);
        let axis = match args[1..] {
            [] => None,
            [axis] if self.is(axis, Tag::None) => None,
            [axis] if self.known_int(axis).is_some_and(|axis| (-rank..rank).contains(&axis)) => {
                self.known_int(axis).filter(|_| rank > 1).map(|axis| axis.rem_euclid(rank) as usize)
            }
            _ => return Ok(None),
        };
        // How NumPy groups the additions over all of a view of several axes depends on its buffers.
        let is_possible = match (&*source.term, axis) {
            (Term::Array(_), None) => rank == 1 || !reduction.rounds(element),
            (_, None) => self.may_make_arrays() || !reduction.rounds(element),
            _ => self.may_make_arrays(),
        };
        let Some(result) = reduction.result(element).filter(|_| is_possible) else { return Ok(None) };
        if !self.trusts_numpy()? {
            return Ok(None);
        }
        let count = axis.map_or_else(|| self.product(&source.lengths), |axis| source.lengths[axis]);
        if matches!(reduction, Reduction::Mean | Reduction::Extreme(_)) {
            self.expect_between(count, 1, i64::MAX)?;
        }
        let is_in_pairs = self.adds_in_pairs(reduction, element) && axis.is_none_or(|axis| axis + 1 == rank as usize);
        if let Some(most) = longest_sum().filter(|_| is_in_pairs && !self.is_standalone()) {
            self.expect_between(count, 0, most)?;
        }
        if let Some(axis) = axis.filter(|_| reduction.rounds(element)) {
            self.require_plain_order(&source, axis)?;
        }
        self.compute_all_but(&args[..1])?;
        self.check_operands(&source)?;
        let item = match axis {
            Some(axis) => self.reduce_axis(reduction, &source, axis, result).map(|array| self.whole(array))?,
            None => {
                let total = self.reduce_all(reduction, &source)?;
                let number = self.finish_total(reduction, Number::new(result, total), count)?;
                self.number_as_item(number)
            }
        };
        self.drop_checkpoint();
        Ok(Some(item))
    }

    /// NumPy adds in pairs along the axis with the shortest steps, and one by one along any other.
    fn require_plain_order(&mut self, source: &Expression, axis: usize) -> Flow {
        if let Term::Array(array) = &*source.term {
            self.require_order(array, true)?;
        }
        if axis + 1 < source.lengths.len() {
            let later = self.product(&source.lengths[axis + 1..]);
            let is_outer = self.compare_with(Comparison::Greater, later, 1);
            self.require(is_outer)?;
        }
        Ok(())
    }

    fn reduce_all(&mut self, reduction: Reduction, source: &Expression) -> Flow<Value> {
        let element = source.class.element;
        if !self.adds_in_pairs(reduction, element) {
            let start = self.first_total(reduction, element);
            return Ok(self.sweep(&source.lengths, Pass::Checking, &[start], &|this, positions, total| {
                let number = this.item_of(source, positions)?;
                Ok(vec![this.next_total(reduction, total[0], number)?])
            })[0]);
        }
        if source.lengths.len() > 1 {
            let (array, size) = (self.materialize(source)?, self.product(&source.lengths));
            let stride = self.int(element.size());
            return Ok(self.sum_run(&array, array.data, size, stride));
        }
        let scratch = self.scratch_for(source)?;
        Ok(self.sweeping(&source.lengths, Pass::Checking, |this| this.sum_row(source, &[], scratch.as_ref())))
    }

    fn reduce_axis(&mut self, reduction: Reduction, source: &Expression, axis: usize, result: Element) -> Flow<Array> {
        let without_axis = |all: &[Value]| [&all[..axis], &all[axis + 1..]].concat();
        let (element, lengths) = (source.class.element, without_axis(&source.lengths));
        let (target, start) = (self.new_array(result, &lengths, false)?, self.first_total(reduction, element));
        let finish = |this: &mut Self, total, positions: &[Value]| {
            let number = this.finish_total(reduction, Number::new(result, total), source.lengths[axis])?;
            let address = this.address_in(&target, positions);
            this.store(&target, address, number);
            Ok(Vec::new())
        };
        if axis == lengths.len() {
            let in_pairs = self.adds_in_pairs(reduction, element);
            let scratch = if in_pairs { self.scratch_for(source)? } else { None };
            self.sweeping(&source.lengths, Pass::Checking, |this| {
                this.sweep_axis(&lengths, &[], &[], &|this, row, _| {
                    let total = match in_pairs {
                        true => this.sum_row(source, row, scratch.as_ref()),
                        false => this.sweep_axis(&source.lengths, row, &[start], &|this, positions, total| {
                            let number = this.item_of(source, positions)?;
                            Ok(vec![this.next_total(reduction, total[0], number)?])
                        })[0],
                    };
                    finish(this, total, row)
                })
            });
            return Ok(target);
        }
        self.fill(&target, &Number::new(result, start).into(), Pass::Trusting);
        self.sweep(&source.lengths, Pass::Checking, &[], &|this, positions, _| {
            let (number, address) =
                (this.item_of(source, positions)?, this.address_in(&target, &without_axis(positions)));
            let total = this.load_number(&target, address).real;
            let total = this.next_total(reduction, total, number)?;
            this.store(&target, address, Number::new(result, total));
            Ok(Vec::new())
        });
        if reduction.rounds(element) {
            self.sweep(&lengths, Pass::Checking, &[], &|this, positions, _| {
                let address = this.address_in(&target, positions);
                let total = this.load_number(&target, address).real;
                finish(this, total, positions)
            });
        }
        Ok(target)
    }

    fn adds_in_pairs(&self, reduction: Reduction, element: Element) -> bool {
        reduction.rounds(element) && !(self.options.may_reassociate && element == Element::Float64)
    }

    fn first_total(&mut self, reduction: Reduction, element: Element) -> Value {
        match reduction {
            Reduction::Truth(op) => self.bool(op == IntOp::And),
            Reduction::Extreme(beats) => match (element, beats == Comparison::Less) {
                (Element::UInt64, is_least) => self.int(-i64::from(is_least)),
                (_, is_least) if element.is_int() => {
                    self.int(if is_least { element.bounds().1 } else { element.bounds().0 })
                }
                (_, is_least) => self.float(if is_least { f64::INFINITY } else { f64::NEG_INFINITY }),
            },
            _ if element.is_float() => self.float(0.0),
            _ => self.int(0),
        }
    }

    fn next_total(&mut self, reduction: Reduction, total: Value, number: Number) -> Flow<Value> {
        let element = number.class.element;
        Ok(match reduction {
            Reduction::Truth(op) => {
                let truth = self.is_nonzero(number);
                self.int_op(op, total, truth)
            }
            Reduction::Extreme(beats) => {
                // Which of two zeros or two NaNs wins depends on the processor.
                if element.is_float() {
                    let negative_zero = self.float(-0.0);
                    let (is_nan, is_zero) = (self.is_nan(number.real), self.has_same_bits(number.real, negative_zero));
                    let is_odd = self.or(is_nan, is_zero);
                    let is_plain = self.not(is_odd);
                    self.expect(is_plain)?;
                }
                let wins = self.compare_as(element, beats, number.real, total);
                self.select(wins, number.real, total)
            }
            _ if element.is_float() => {
                let sum = self.float_op(FloatOp::Add, &[total, number.real]);
                self.narrowed(element, sum)
            }
            _ => {
                let term = self.convert(number.real, Kind::Int);
                self.int_op(IntOp::Add, total, term)
            }
        })
    }

    /// A sum that has overflowed on the way is not finite at the end.
    fn finish_total(&mut self, reduction: Reduction, total: Number, count: Value) -> Flow<Number> {
        let element = total.class.element;
        if reduction.rounds(element) {
            self.expect_silence(total.real, &[])?;
        }
        if reduction != Reduction::Mean {
            return Ok(total);
        }
        let operands = [total, Number::new(Element::Int64, count)];
        self.apply(Ufunc::Binary(Binary::Divide), &operands, (element, element), Manner::Ufunc)
    }
}
