//! Operations on whole arrays. Each only describes its result, so that a chain of them needs no temporaries.
//!
//! That is sound for as long as nothing happens in between. So expressions are computed before any effect and at the
//! end of their block. Until then the state has a *checkpoint* from before the first of them, to which every exit
//! goes: the tracer then has NumPy do the operations, with each warning and error in its place.

use std::rc::Rc;

use augury_abi::{Container, Element, Layout, Species};
use augury_ir::generic::{Binary, Comparison};
use augury_ir::shape::Form;
use augury_ir::typed::{IntOp, Value};
use augury_ir::unit::Literal;

use super::numbers::{Class, Number};
use super::opening::Array;
use super::ufuncs::Ufunc;
use crate::state::Item;
use crate::{Flow, Specializer};

/// An array or a number, as the recipe for each of its items.
#[derive(Clone)]
pub struct Expression {
    pub(super) term: Rc<Term>,
    pub(super) class: Class,
    pub(super) lengths: Vec<Value>,
}

pub enum Term {
    Number(Number),
    Array(Array),
    /// The position along the last axis.
    Position,
    Apply(Ufunc, (Element, Element), Vec<Expression>),
}

impl Expression {
    pub(super) fn new(term: Term, class: impl Into<Class>, lengths: Vec<Value>) -> Expression {
        Expression { term: Rc::new(term), class: class.into(), lengths }
    }

    /// That of the array which it becomes.
    pub(super) fn layout(&self) -> Layout {
        Layout::dense(self.class.element, self.lengths.len())
    }

    /// This and all that it is made of, each once.
    pub(super) fn terms(&self) -> Vec<&Rc<Term>> {
        let (mut found, mut next) = (vec![&self.term], 0);
        while let Some(&term) = found.get(next) {
            next += 1;
            let Term::Apply(_, _, operands) = &**term else { continue };
            for operand in operands {
                if !found.iter().any(|known| Rc::ptr_eq(known, &operand.term)) {
                    found.push(&operand.term);
                }
            }
        }
        found
    }
}

impl From<Number> for Expression {
    fn from(number: Number) -> Expression {
        Expression::new(Term::Number(number), number.class, Vec::new())
    }
}

impl From<Array> for Expression {
    fn from(array: Array) -> Expression {
        let (element, lengths) = (array.layout.element, array.lengths.clone());
        Expression::new(Term::Array(array), element, lengths)
    }
}

impl Specializer<'_, '_> {
    /// An operand of an operation on arrays. NumPy lays a result out as its operands are, and here that is C's order.
    pub(super) fn expression(&mut self, item: Item) -> Flow<Option<Expression>> {
        if let Some(&Form::Expression(index)) = self.form(item) {
            return Ok(Some(self.expressions[index as usize].clone()));
        }
        match self.species(item)? {
            Some(Species::Array(Layout { container: Container::NumPy, rank, dense_axis, .. })) => {
                let array = self.array(item)?.expect("it is one");
                let has_new_axis = array.lengths.iter().any(|&length| self.known_int(length) == Some(1));
                if rank > 1 && dense_axis == Some(0) && !has_new_axis {
                    return Ok(None);
                }
                self.require_order(&array, false)?;
                Ok(Some(array.into()))
            }
            _ => Ok(self.number(item)?.map(Expression::from)),
        }
    }

    /// Requires that each axis takes longer steps than the next. With `is_apart`, no two items may share a place.
    pub(super) fn require_order(&mut self, array: &Array, is_apart: bool) -> Flow {
        let mut least = self.int(if is_apart { array.layout.element.size() } else { 0 });
        for (&length, &stride) in array.lengths.iter().zip(&array.strides).rev() {
            if self.known_int(length) != Some(1) {
                let zero = self.int(0);
                let negated = self.int_op(IntOp::Subtract, zero, stride);
                let step = self.better(Comparison::Greater, stride, negated);
                if least != zero {
                    let is_in_order = self.compare(Comparison::GreaterOrEqual, step, least);
                    self.require(is_in_order)?;
                }
                least = if is_apart { self.int_op(IntOp::Multiply, step, length) } else { step };
            }
        }
        Ok(())
    }

    pub(super) fn apply_to_arrays(&mut self, ufunc: Ufunc, items: &[Item]) -> Flow<Option<Item>> {
        let Some(expression) = self.combine(ufunc, items)?.filter(|_| self.may_make_arrays()) else { return Ok(None) };
        Ok(Some(self.put_off(expression, items)))
    }

    pub(super) fn may_make_arrays(&self) -> bool {
        !self.options.is_restartable || self.is_standalone()
    }

    pub(super) fn combine(&mut self, ufunc: Ufunc, items: &[Item]) -> Flow<Option<Expression>> {
        let operands = items.iter().map(|&item| self.expression(item)).collect::<Flow<Option<Vec<_>>>>()?;
        operands.map_or(Ok(None), |operands| self.combine_expressions(ufunc, operands))
    }

    pub(super) fn combine_expressions(&mut self, ufunc: Ufunc, operands: Vec<Expression>) -> Flow<Option<Expression>> {
        let (ufunc, operands) = match ufunc {
            Ufunc::Binary(Binary::Power) => match self.power_by_other_means(operands) {
                Some(found) => found,
                None => return Ok(None),
            },
            _ => (ufunc, operands),
        };
        let classes: Vec<_> = operands.iter().map(|operand| operand.class).collect();
        let Some(types) = ufunc.types(&classes) else { return Ok(None) };
        if !self.trusts_numpy()? {
            return Ok(None);
        }
        let (mut lengths, mut converted) = (Vec::new(), Vec::new());
        for (index, operand) in operands.into_iter().enumerate() {
            lengths = self.broadcast(&lengths, &operand.lengths)?;
            // Where the steps go backwards or far, NumPy's loop hands the work to the C library.
            if let (Ufunc::Loop(_), Term::Array(array)) = (ufunc, &*operand.term) {
                for &stride in &array.strides {
                    let is_plain = self.is_between(stride, 0, 1 << 26);
                    self.require(is_plain)?;
                }
            }
            // A number that does not fit is an error even if there are no items.
            converted.push(match *operand.term {
                Term::Number(number) if operand.lengths.is_empty() && (ufunc != Ufunc::Where || index > 0) => {
                    self.cast(number, types.0, false)?.expect("it is not complex").into()
                }
                _ => operand,
            });
        }
        Ok(Some(Expression::new(Term::Apply(ufunc, types, converted), types.1, lengths)))
    }

    /// NumPy has shortcuts for some exponents, so only one that is known can be compiled.
    fn power_by_other_means(&self, mut operands: Vec<Expression>) -> Option<(Ufunc, Vec<Expression>)> {
        let Term::Number(Number { class: Class { is_weak: true, .. }, real, imag: None }) = *operands[1].term else {
            return None;
        };
        let element = operands[0].class.element;
        let exponent = match self.function.literal(real).filter(|_| operands[1].lengths.is_empty())? {
            Literal::Int(exponent @ -100..100) => exponent as f64,
            Literal::Float(bits) if element.is_float() => f64::from_bits(bits),
            _ => return None,
        };
        let ufunc = match exponent {
            2.0 => Ufunc::Square,
            0.5 => Ufunc::SquareRoot,
            -1.0 | 0.0 | 1.0 => return None,
            _ => return Ufunc::own_loop("power").filter(|_| element.is_float()).map(|(ufunc, _)| (ufunc, operands)),
        };
        operands.truncate(1);
        Some((ufunc, operands))
    }

    /// The shape of a result. Until that has failed, it is a bet that only a length known to be 1 is stretched.
    pub(super) fn broadcast(&mut self, a: &[Value], b: &[Value]) -> Flow<Vec<Value>> {
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let mut lengths = long.to_vec();
        for (length, &other) in lengths.iter_mut().rev().zip(short.iter().rev()) {
            if self.known_int(*length) == Some(1) {
                *length = other;
            } else if self.known_int(other) != Some(1) && *length != other {
                let mut fits = self.compare(Comparison::Equal, *length, other);
                if self.is_wary() {
                    let [is_one, is_other_one] = [*length, other].map(|it| self.compare_with(Comparison::Equal, it, 1));
                    let stretches = self.or(is_one, is_other_one);
                    (fits, *length) = (self.or(fits, stretches), self.select(is_one, other, *length));
                    self.path.state.may_stretch = true;
                }
                self.require(fits)?;
            }
        }
        Ok(lengths)
    }

    /// The item for an expression, which has taken these operands.
    pub(super) fn put_off(&mut self, expression: Expression, operands: &[Item]) -> Item {
        if self.path.state.checkpoint.is_none() {
            self.path.state.checkpoint = Some(Rc::new(self.path.state.flatten(&self.function)));
        }
        self.path.state.pending.retain(|item| !operands.contains(item));
        self.expressions.push(expression);
        let item = self.create(Form::Expression(self.expressions.len() as u32 - 1), [Item::Empty; 0]);
        self.path.state.pending.push(item);
        item
    }

    /// Makes arrays of the expressions that the state has, and of those that it has dropped unused: they might warn.
    pub(crate) fn compute_expressions(&mut self) -> Flow {
        self.compute_all_but(&[])?;
        self.drop_checkpoint();
        Ok(())
    }

    pub(super) fn drop_checkpoint(&mut self) {
        let state = &mut self.path.state;
        (state.checkpoint, state.may_stretch) = (None, false);
        state.pending.clear();
    }

    /// Leaves out the expressions that the current instruction uses up, if nothing else has them.
    pub(super) fn compute_all_but(&mut self, used_up: &[Item]) -> Flow {
        if self.path.state.checkpoint.is_none() {
            return Ok(());
        }
        let registers = self.path.state.top().registers.clone();
        if !used_up.is_empty() {
            self.hand_over_arguments();
        }
        let mut wanted = self.reachable(|form| matches!(form, Form::Expression(_)));
        self.path.state.top_mut().registers = registers;
        wanted.extend(self.path.state.pending.iter().filter(|item| !used_up.contains(item)));
        wanted.into_iter().try_for_each(|item| self.compute(item))
    }

    /// Makes an array of an item that is an expression, and keeps the checkpoint.
    pub(crate) fn compute(&mut self, item: Item) -> Flow {
        if let Some((node, Form::Expression(index), _)) = self.parts(item) {
            let array = self.materialize(&self.expressions[index as usize].clone())?;
            self.become_array(node, array);
        }
        Ok(())
    }
}
