//! Arithmetic and comparison on ints, floats and bools. What these forms leave out goes to the runtime's models.

use augury_abi::{Failure, Tag, Tags};
use augury_ir::generic::{Binary, Comparison, Unary};
use augury_ir::shape::Form;
use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};
use augury_ir::unit::{Cause, Literal};
use augury_runtime::models;

use crate::state::Item;
use crate::{Flow, Specializer};

pub(super) const NUMBERS: Tags = Tags::of(&[Tag::Bool, Tag::Int, Tag::Float]);

/// Up to here, every int is a float as well.
const EXACT: i64 = 1 << 53;

impl Specializer<'_, '_> {
    /// Splits the path until each item is one kind of number. Gives whether any is a float, or `None` if not all are
    /// numbers.
    pub(crate) fn numbers(&mut self, items: &[Item]) -> Flow<Option<bool>> {
        items.iter().try_for_each(|&item| self.speculate(item))?;
        // With no profile, an operand could be anything, and its model can tell.
        let is_candidate = |&item: &Item| self.tags(item).overlaps(NUMBERS) && self.tags(item) != Tags::ANY;
        if self.path.is_past_inline || !items.iter().all(is_candidate) {
            return Ok(None);
        }
        for &item in items {
            self.pick(item, NUMBERS)?;
        }
        Ok(Some(items.iter().any(|&item| self.is(item, Tag::Float))))
    }

    pub(super) fn binary(&mut self, operator: Binary, in_place: bool, left: Item, right: Item) -> Flow {
        let result = match self.numbers(&[left, right])? {
            Some(true) => self.float_binary(operator, left, right)?,
            Some(false) => self.int_binary(operator, left, right)?,
            None => None,
        };
        if let Some(result) = result {
            return self.complete(result);
        }
        if in_place && self.pick(left, Tags::MUTABLE)?.is_some() {
            let name = operator.in_place_model();
            let has_own_form = models::all().named(&name).any(|(_, model)| self.is(left, model.accepted(0)));
            return if has_own_form {
                self.by_model(&name, &[left, right])
            } else {
                self.generic(&format!("{name} has no native form"))
            };
        }
        match (operator, self.form(left), self.parts(right)) {
            (Binary::Add, ..) if in_place && self.is(left, Tag::Str) && self.is(right, Tag::Str) => {
                self.by_model("str.append", &[left, right])
            }
            (Binary::Add, Some(Form::Tuple), Some((_, Form::Tuple, more))) => {
                let items = [self.fixed_items(left).unwrap_or_default(), more].concat();
                self.complete_with(Form::Tuple, &items)
            }
            (Binary::Remainder, _, Some((_, Form::Tuple, items))) if self.is(left, Tag::Str) => {
                self.by_model("str.percent", &[vec![left], items].concat())
            }
            _ => self.by_model(operator.model(), &[left, right]),
        }
    }

    fn int_binary(&mut self, operator: Binary, left: Item, right: Item) -> Flow<Option<Value>> {
        let logic = match operator {
            Binary::And => Some(IntOp::And),
            Binary::Or => Some(IntOp::Or),
            Binary::Xor => Some(IntOp::Xor),
            _ => None,
        };
        let kind = if logic.is_some() && self.is(left, Tag::Bool) && self.is(right, Tag::Bool) {
            Kind::Bool
        } else {
            Kind::Int
        };
        let (a, b) = (self.convert(left, kind), self.convert(right, kind));
        Ok(Some(match operator {
            Binary::Add => self.checked(IntOp::Add, a, b)?,
            Binary::Subtract => self.checked(IntOp::Subtract, a, b)?,
            Binary::Multiply => self.checked(IntOp::Multiply, a, b)?,
            Binary::FloorDivide => self.divide_ints(a, b)?.0,
            Binary::Remainder => self.divide_ints(a, b)?.1,
            Binary::Divide => {
                let (a, b) = (self.exact_float(a.into())?, self.exact_float(b.into())?);
                self.divide_floats(a, b)?
            }
            Binary::ShiftRight | Binary::ShiftLeft if self.is_standalone() => {
                self.shift_alone(operator == Binary::ShiftLeft, a, b)?
            }
            Binary::ShiftRight | Binary::ShiftLeft => {
                let is_small = self.is_between(b, 0, 63);
                self.require(is_small)?;
                if operator == Binary::ShiftRight {
                    return Ok(Some(self.int_op(IntOp::ShiftRight, a, b)));
                }
                let shifted = self.int_op(IntOp::ShiftLeft, a, b);
                let back = self.int_op(IntOp::ShiftRight, shifted, b);
                let is_whole = self.compare(Comparison::Equal, back, a);
                self.require(is_whole)?;
                shifted
            }
            Binary::Power => match self.known_int(b) {
                Some(exponent @ 1..=4) => {
                    (1..exponent).try_fold(a, |power, _| self.checked(IntOp::Multiply, power, a))?
                }
                _ => return Ok(None),
            },
            _ => return Ok(logic.map(|op| self.int_op(op, a, b))),
        }))
    }

    pub(super) fn checked(&mut self, op: IntOp, a: Value, b: Value) -> Flow<Value> {
        let is_small = |value| self.known_int(value).is_some_and(|number| i32::try_from(number).is_ok());
        let has_room = |value, other| self.moderate.contains(&value) && is_small(other) && op != IntOp::Multiply;
        let is_safe = is_small(a) && is_small(b) || has_room(a, b) || has_room(b, a);
        let by_digit = [(a, b), (b, a)].into_iter().find(|&(_, factor)| matches!(self.known_int(factor), Some(2..=9)));
        // Such a product takes one cycle if nothing asks for its flags, and three otherwise.
        if let Some((other, _)) = by_digit.filter(|_| op == IntOp::Multiply && !is_safe)
            && !(self.site().is_slow.get() || self.site().raised.get() > 0 || self.options.is_blind)
        {
            // For a power of two, LLVM would shift instead of comparing, and shifts compete with branches.
            let is_moderate = self.is_between(other, -3 << 56, 3 << 56);
            self.guard(is_moderate, Cause::Check)?;
            let product = self.int_op(op, a, b);
            self.moderate.insert(product);
            return Ok(product);
        } else if !is_safe {
            let overflows = self.emit(Op::Overflows(op), &[a, b], Kind::Bool);
            let fits = self.not(overflows);
            self.require_fit(fits)?;
        }
        Ok(self.int_op(op, a, b))
    }

    /// The quotient and the remainder, as `divmod` gives them.
    pub(super) fn divide_ints(&mut self, a: Value, b: Value) -> Flow<(Value, Value)> {
        self.require_quotient(a, b)?;
        Ok(self.floor_divide(a, b))
    }

    /// As `divide_ints`, where the machine can divide.
    pub(crate) fn floor_divide(&mut self, a: Value, b: Value) -> (Value, Value) {
        if let Some(divisor) = self.known_int(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1) {
            let (shift, mask) = (self.int(divisor.trailing_zeros().into()), self.int(divisor - 1));
            return (self.int_op(IntOp::ShiftRight, a, shift), self.int_op(IntOp::And, a, mask));
        }
        let (quotient, remainder) = (self.int_op(IntOp::Divide, a, b), self.int_op(IntOp::Remainder, a, b));
        // The machine rounds towards zero, which is up where the remainder's sign is not the divisor's.
        let signs = self.int_op(IntOp::Xor, remainder, b);
        let (differs, is_left) =
            (self.compare_with(Comparison::Less, signs, 0), self.compare_with(Comparison::NotEqual, remainder, 0));
        let was_rounded_up = self.and(differs, is_left);
        let (lower, wrapped) = (self.add_int(quotient, -1), self.int_op(IntOp::Add, remainder, b));
        let floored = self.select(was_rounded_up, wrapped, remainder);
        self.zero_with.insert(floored, remainder);
        let divisor = self.known_int(b).filter(|divisor| *divisor > 1 && divisor % 2 == 1);
        self.odd_remainders.extend(divisor.map(|divisor| (floored, (a, divisor))));
        (self.select(was_rounded_up, lower, quotient), floored)
    }

    /// A number as a float that has exactly its value.
    fn exact_float(&mut self, item: Item) -> Flow<Value> {
        if self.is(item, Tag::Int) {
            let number = self.unwrap(item);
            let is_exact = self.is_between(number, -EXACT, EXACT);
            self.require(is_exact)?;
        }
        Ok(self.convert(item, Kind::Float))
    }

    fn divide_floats(&mut self, a: Value, b: Value) -> Flow<Value> {
        if !matches!(self.function.literal(b), Some(Literal::Float(bits)) if f64::from_bits(bits) != 0.0) {
            let is_not_zero = self.compare_with(Comparison::NotEqual, b, 0);
            self.require_or_raise(is_not_zero, Failure::ZeroDivisionError)?;
        }
        Ok(self.float_op(FloatOp::Divide, &[a, b]))
    }

    fn float_binary(&mut self, operator: Binary, left: Item, right: Item) -> Flow<Option<Value>> {
        let (a, b) = (self.convert(left, Kind::Float), self.convert(right, Kind::Float));
        Ok(Some(match operator {
            Binary::Add => self.float_op(FloatOp::Add, &[a, b]),
            Binary::Subtract => self.float_op(FloatOp::Subtract, &[a, b]),
            Binary::Multiply => self.float_op(FloatOp::Multiply, &[a, b]),
            Binary::Divide => self.divide_floats(a, b)?,
            Binary::Power if self.is_standalone() => self.power_alone(a, b)?,
            // Where C's result is finite, so is Python's, and they are the same. An infinite base has rules of its own.
            Binary::Power => {
                let (power, is_finite) = (self.float_power(a, b), self.is_finite(a));
                let is_plain = self.is_finite(power);
                let is_plain = self.and(is_plain, is_finite);
                self.require(is_plain)?;
                power
            }
            _ => return Ok(None),
        }))
    }

    /// C's `pow`.
    pub(crate) fn float_power(&mut self, base: Value, exponent: Value) -> Value {
        match self.function.literal(exponent) == Some(Literal::Float(2_f64.to_bits())) {
            true => self.emit(Op::Square, &[base], Kind::Float),
            false => self.emit(Op::Libm("pow"), &[base, exponent], Kind::Float),
        }
    }

    pub(crate) fn is_finite(&mut self, number: Value) -> Value {
        self.emit(Op::IsFinite, &[number], Kind::Bool)
    }

    pub(super) fn unary(&mut self, operator: Unary, operand: Item) -> Flow {
        let result = match (self.numbers(&[operand])?, operator) {
            (Some(true), Unary::Negate) => {
                let number = self.unwrap(operand);
                self.float_op(FloatOp::Negate, &[number])
            }
            (Some(false), Unary::Invert) if self.tags(operand).has(Tag::Bool) && self.py.version_info() >= (3, 12) => {
                return self.generic("inverting a bool gives a warning");
            }
            (Some(false), _) => {
                let (number, zero, ones) = (self.convert(operand, Kind::Int), self.int(0), self.int(-1));
                match operator {
                    Unary::Negate => self.checked(IntOp::Subtract, zero, number)?,
                    Unary::Plus => number,
                    Unary::Invert => self.int_op(IntOp::Xor, number, ones),
                }
            }
            _ => return self.by_model(operator.model(), &[operand]),
        };
        self.complete(result)
    }

    /// Compares two items, if they are numbers.
    pub(super) fn compare_numbers(&mut self, comparison: Comparison, left: Item, right: Item) -> Flow<Option<Value>> {
        let (a, b) = match self.numbers(&[left, right])? {
            Some(true) => (self.exact_float(left)?, self.exact_float(right)?),
            Some(false) => (self.convert(left, Kind::Int), self.convert(right, Kind::Int)),
            None => return Ok(None),
        };
        Ok(Some(self.compare(comparison, a, b)))
    }
}
