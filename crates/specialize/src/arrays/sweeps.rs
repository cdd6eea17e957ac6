//! The loops that compute expressions. They are plain typed SSA, and the vectorizer takes them as it takes any.

use std::rc::Rc;

use augury_abi::{Container, Element, Layout, Tag};
use augury_ir::generic::Comparison;
use augury_ir::typed::{End, FloatOp, IntOp, Kind, Loop, Op, Value};
use augury_ir::unit::Request;

use super::expressions::{Expression, Term};
use super::numbers::Number;
use super::opening::Array;
use super::ufuncs::{Manner, Ufunc};
use crate::state::Item;
use crate::{Flow, Specializer};

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Checking,
    /// An earlier pass has checked the same items.
    Trusting,
}

/// Takes the position along each axis and what the item before has given.
type Body<'b, 'a, 'py> = &'b dyn Fn(&mut Specializer<'a, 'py>, &[Value], &[Value]) -> Flow<Vec<Value>>;

/// Emits one round of a loop, from its variables to those of the next.
type Round<'a, Emitter> = &'a dyn Fn(&mut Emitter, &[Value]) -> Flow<Vec<Value>>;

impl<'a, 'py> Specializer<'a, 'py> {
    /// Runs `body` at each position of a shape, in C's order. As in NumPy, no signal is handled meanwhile.
    pub(super) fn sweep(
        &mut self,
        lengths: &[Value],
        pass: Pass,
        start: &[Value],
        body: Body<'_, 'a, 'py>,
    ) -> Vec<Value> {
        self.sweeping(lengths, pass, |this| this.sweep_axis(lengths, &[], start, body))
    }

    /// Emits loops that cover a shape in some other way.
    pub(super) fn sweeping<T>(&mut self, lengths: &[Value], pass: Pass, loops: impl FnOnce(&mut Self) -> T) -> T {
        let size = self.product(lengths);
        self.emit(Op::Spend(4), &[size], Kind::Bool);
        self.path.sweep = Some(pass);
        let results = loops(self);
        self.path.sweep = None;
        results
    }

    /// Loops over the axes after those for which there are positions already.
    pub(super) fn sweep_axis(
        &mut self,
        lengths: &[Value],
        outer: &[Value],
        start: &[Value],
        body: Body<'_, 'a, 'py>,
    ) -> Vec<Value> {
        let start = [&[self.int(0)], start].concat();
        let last = self.count_up(lengths[outer.len()], &start, &|this, state| {
            let positions = [outer, &state[..1]].concat();
            let next = match positions.len() < lengths.len() {
                true => this.sweep_axis(lengths, &positions, &state[1..], body),
                false => body(this, &positions, &state[1..])?,
            };
            Ok([vec![this.add_int(state[0], 1)], next].concat())
        });
        last[1..].to_vec()
    }

    /// A loop that goes on while the first of its variables is below `stop`. Gives what they are in the end.
    pub(super) fn count_up(&mut self, stop: Value, start: &[Value], body: Round<'_, Self>) -> Vec<Value> {
        let header = self.function.blocks.push(Default::default());
        let state: Vec<_> = start.iter().map(|&value| self.parameter(header, self.function.kind(value))).collect();
        self.end(End::Jump(header, start.to_vec()));
        self.function.loops.push(Loop { header, place: self.blame(), rounds: None });
        self.closed_headers.insert(header);
        self.path.block = header;
        let has_more = self.compare(Comparison::Less, state[0], stop);
        let after = self.fork(has_more, None);
        if let Ok(next) = body(self, &state) {
            self.end(End::Jump(header, next));
        }
        self.path = after;
        state
    }

    /// The item of an expression at some positions, of which its own axes are the last.
    pub(super) fn item_of(&mut self, expression: &Expression, positions: &[Value]) -> Flow<Number> {
        self.evaluate(expression, positions, &mut Vec::new())
    }

    fn evaluate(
        &mut self,
        of: &Expression,
        positions: &[Value],
        known: &mut Vec<(*const Term, Number)>,
    ) -> Flow<Number> {
        if let Some(&(_, number)) = known.iter().find(|(term, _)| *term == Rc::as_ptr(&of.term)) {
            return Ok(number);
        }
        let number = match &*of.term {
            Term::Number(number) => *number,
            Term::Position => {
                Number::new(Element::Int64, self.unstretched(of.lengths[0], positions[positions.len() - 1]))
            }
            Term::Array(array) => {
                let address = self.address_in(array, positions);
                self.load_number(array, address)
            }
            Term::Apply(ufunc, types, operands) => {
                let numbers =
                    operands.iter().map(|it| self.evaluate(it, positions, known)).collect::<Flow<Vec<_>>>()?;
                self.apply(*ufunc, &numbers, *types, Manner::Ufunc)?
            }
        };
        known.push((Rc::as_ptr(&of.term), number));
        Ok(number)
    }

    /// Zero along an axis of length 1, and otherwise `value`.
    fn unstretched(&mut self, length: Value, value: Value) -> Value {
        if self.known_int(length).is_none() && !self.path.state.may_stretch {
            return value;
        }
        let (is_one, zero) = (self.compare_with(Comparison::Equal, length, 1), self.int(0));
        self.select(is_one, zero, value)
    }

    pub(super) fn address_in(&mut self, array: &Array, positions: &[Value]) -> Value {
        let axes = array.lengths.iter().zip(&array.strides).zip(&positions[positions.len() - array.lengths.len()..]);
        axes.fold(array.data, |address, ((&length, &stride), &position)| {
            let stride = self.unstretched(length, stride);
            self.moved(address, position, stride)
        })
    }

    /// A new array in C's order. Its lengths are not negative.
    pub(super) fn new_array(&mut self, element: Element, lengths: &[Value], is_zeroed: bool) -> Flow<Array> {
        if self.is_standalone() {
            return self.allocate_array(element, lengths, is_zeroed);
        }
        let args: Vec<_> = lengths.iter().map(|&length| self.wrap(length)).collect();
        let owner = self.rebuild(Request::NewArray { element, is_zeroed }, &args, Tag::Object.into())?;
        let owner = self.function.root(owner);
        self.assume(owner.into(), Tag::Object);
        self.newborn.insert(owner);
        self.open(owner, Layout::dense(element, lengths.len()));
        let is_writable = self.bool(true);
        let array = self.path.state.facts.arrays.last_mut().expect("it was just opened");
        (array.lengths, array.is_writable) = (lengths.to_vec(), is_writable);
        Ok(array.clone())
    }

    pub(super) fn materialize(&mut self, expression: &Expression) -> Flow<Array> {
        self.check_operands(expression)?;
        let array = self.new_array(expression.class.element, &expression.lengths, false)?;
        self.fill(&array, expression, Pass::Checking);
        Ok(array)
    }

    /// Guards against what NumPy would notice in making each operand, and a single pass would not.
    pub(super) fn check_operands(&mut self, expression: &Expression) -> Flow {
        if !matches!(*expression.term, Term::Array(_)) {
            let lengths: Vec<_> = expression.lengths.iter().map(|&length| self.convert(length, Kind::Float)).collect();
            let size = lengths.into_iter().reduce(|size, length| self.float_op(FloatOp::Multiply, &[size, length]));
            let could_exist = self.compare_with(Comparison::Less, size.expect("an array has an axis"), 1 << 34);
            self.expect(could_exist)?;
        }
        // With no items, nothing is computed of an operand that has some, and that might warn.
        let Term::Apply(_, _, operands) = &*expression.term else { return Ok(()) };
        if operands.iter().any(|operand| matches!(*operand.term, Term::Apply(..))) {
            let size = self.product(&expression.lengths);
            self.expect_between(size, 1, i64::MAX)?;
        }
        Ok(())
    }

    pub(super) fn fill(&mut self, target: &Array, expression: &Expression, pass: Pass) {
        // An item that keeps its value is not written, since another thread may be writing it.
        let is_target = |operand: &Expression| matches!(&*operand.term, Term::Array(array) if array == target);
        let mask = match &*expression.term {
            Term::Apply(Ufunc::Where, _, operands) if is_target(&operands[2]) => Some(&operands[0]),
            _ => None,
        };
        self.sweep(&target.lengths, pass, &[], &|this, positions, _| {
            let (number, address) = (this.item_of(expression, positions)?, this.address_in(target, positions));
            let chosen = mask.map(|mask| this.item_of(mask, positions)).transpose()?;
            let skipping = chosen.map(|chosen| this.is_nonzero(chosen)).map(|is_chosen| this.fork(is_chosen, None));
            this.store(target, address, number);
            if let Some(skipping) = skipping {
                let joined = this.function.blocks.push(Default::default());
                this.function.blocks[skipping.block].end = End::Jump(joined, Vec::new());
                this.end(End::Jump(joined, Vec::new()));
                this.path.block = joined;
            }
            Ok(Vec::new())
        });
    }

    /// `target[...] = value`
    pub(super) fn assign(&mut self, target: &Array, value: Item) -> Flow<Option<Item>> {
        let Some(source) = self.expression(value)? else { return Ok(None) };
        // Along one axis NumPy makes no copy, and only chooses the direction in which it goes.
        let may_copy = match &*source.term {
            Term::Array(array) if target.lengths.len() == 1 && array.layout.element == target.layout.element => {
                self.compare(Comparison::Equal, array.strides[0], target.strides[0])
            }
            term => self.bool(!matches!(term, Term::Array(_)) || target.lengths.len() > 1),
        };
        Ok(self.overwrite(target, source, may_copy, &[value])?.then(|| self.none()))
    }

    /// `target[mask] = number`
    pub(super) fn assign_where(&mut self, target: &Array, mask: Item, value: Item) -> Flow<Option<Item>> {
        let (Some(chosen), Some(number)) = (self.expression(mask)?, self.number(value)?) else { return Ok(None) };
        let number = self.cast(number, target.layout.element, false)?;
        let Some(number) = number.filter(|_| chosen.lengths.len() == target.lengths.len()) else { return Ok(None) };
        for (&own, &given) in target.lengths.iter().zip(&chosen.lengths) {
            let fits = self.compare(Comparison::Equal, own, given);
            self.require(fits)?;
        }
        let may_copy = self.bool(!matches!(*chosen.term, Term::Array(_)));
        let source = self.combine_expressions(Ufunc::Where, vec![chosen, number.into(), target.clone().into()])?;
        let is_done = source.map_or(Ok(false), |source| self.overwrite(target, source, may_copy, &[mask]))?;
        Ok(is_done.then(|| self.none()))
    }

    /// `target += operand`, and its kin.
    pub(super) fn update_array(&mut self, ufunc: Ufunc, items: &[Item]) -> Flow<Option<Item>> {
        let Some(target) = self.array(items[0])?.filter(|array| self.may_write(array)) else { return Ok(None) };
        let items = [self.current(items[0]), items[1]];
        let (result, may_copy) = (self.combine(ufunc, &items)?, self.bool(true));
        let is_alike = |result: &Expression| result.class == target.layout.element.into();
        let is_done =
            result.filter(is_alike).map_or(Ok(false), |result| self.overwrite(&target, result, may_copy, &items))?;
        Ok(is_done.then_some(items[0]))
    }

    /// Gives whether it could be compiled. Nothing is written until it is certain that nothing will warn.
    /// `may_copy` says that NumPy acts as if a source that overlaps the target were copied first.
    fn overwrite(&mut self, target: &Array, mut source: Expression, may_copy: Value, used_up: &[Item]) -> Flow<bool> {
        let element = target.layout.element;
        let converted = match *source.term {
            _ if target.layout.container != Container::NumPy || source.lengths.len() > target.lengths.len() => None,
            Term::Number(number) if source.lengths.is_empty() => {
                self.cast(number, element, false)?.map(Expression::from)
            }
            _ if source.class.element == element => Some(source),
            _ => self.combine_expressions(Ufunc::Cast(element), vec![source])?,
        };
        let Some(converted) = converted else { return Ok(false) };
        source = converted;
        let lengths = self.broadcast(&target.lengths, &source.lengths)?;
        for (&own, needed) in target.lengths.iter().zip(lengths).filter(|&(&own, needed)| own != needed) {
            let fits = self.compare(Comparison::Equal, own, needed);
            self.require(fits)?;
        }
        self.require_order(target, true)?;
        self.expect_writable(target)?;
        let is_apart = self.is_apart(target, &source);
        let needs_copy = self.is_wary()
            && !source.lengths.is_empty()
            && self.known_bool(is_apart) != Some(true)
            && self.may_make_arrays();
        let is_safe = if needs_copy { self.or(is_apart, may_copy) } else { is_apart };
        self.require(is_safe)?;
        self.compute_all_but(used_up)?;
        if needs_copy {
            source = self.materialize(&source)?.into();
        } else if matches!(*source.term, Term::Apply(..)) {
            self.check_operands(&source)?;
            self.sweep(&source.lengths, Pass::Checking, &[], &|this, at, _| {
                this.item_of(&source, at).map(|_| Vec::new())
            });
        }
        self.fill(target, &source, Pass::Trusting);
        self.drop_checkpoint();
        Ok(true)
    }

    /// Whether each array that an expression reads is `target` itself, or shares no memory with it.
    fn is_apart(&mut self, target: &Array, source: &Expression) -> Value {
        let mut all = self.bool(true);
        for term in source.terms() {
            let Term::Array(array) = &**term else { continue };
            let ([start, end], [own_start, own_end]) = (self.span(array), self.span(target));
            let [is_before, is_after] =
                [(end, own_start), (own_end, start)].map(|(a, b)| self.compare(Comparison::LessOrEqual, a, b));
            let words = |array: &Array| [&[array.data][..], &array.lengths, &array.strides].concat();
            let is_alike = array.layout.element == target.layout.element && array.lengths.len() == target.lengths.len();
            let mut is_same = self.bool(is_alike);
            for (a, b) in words(array).into_iter().zip(words(target)).filter(|(a, b)| is_alike && a != b) {
                let is_equal = self.compare(Comparison::Equal, a, b);
                is_same = self.and(is_same, is_equal);
            }
            let is_apart = self.or(is_before, is_after);
            let is_safe = self.or(is_apart, is_same);
            all = self.and(all, is_safe);
        }
        all
    }

    /// The lowest address of an array's items, and that after the highest.
    fn span(&mut self, array: &Array) -> [Value; 2] {
        let mut ends = [array.data, self.add_int(array.data, array.layout.element.size())];
        for (&length, &stride) in array.lengths.iter().zip(&array.strides) {
            let (last, zero) = (self.add_int(length, -1), self.int(0));
            let reach = self.int_op(IntOp::Multiply, last, stride);
            for (end, beats) in ends.iter_mut().zip([Comparison::Less, Comparison::Greater]) {
                let part = self.better(beats, reach, zero);
                *end = self.int_op(IntOp::Add, *end, part);
            }
        }
        ends
    }
}
