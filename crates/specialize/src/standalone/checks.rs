//! Checks that say what it means when they fail. Where CPython can take over, each is a plain `require` or `expect`.

use augury_abi::{Failure, Status};
use augury_ir::generic::Comparison;
use augury_ir::typed::{IntOp, Value};

use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// Goes on where `condition` is true, and otherwise ends the call.
    pub(crate) fn insist(&mut self, condition: Value, status: Status) -> Flow {
        self.unless(condition, Some(true), |this| this.end_with(status))
    }

    /// A condition without which CPython raises.
    pub(crate) fn require_or_raise(&mut self, condition: Value, failure: Failure) -> Flow {
        if !self.is_standalone() {
            return self.require(condition);
        }
        self.unless(condition, Some(true), |this| this.raise_alone(failure))
    }

    /// A condition without which an int leaves 64 bits.
    pub(crate) fn require_fit(&mut self, condition: Value) -> Flow {
        if self.is_standalone() { self.insist(condition, Status::OverflowError) } else { self.require(condition) }
    }

    /// That the machine can divide these ints.
    pub(crate) fn require_quotient(&mut self, a: Value, b: Value) -> Flow {
        if !self.is_standalone() {
            let could_trap = self.is_between(b, -1, 0);
            let is_safe = self.not(could_trap);
            return self.require(is_safe);
        }
        let is_not_zero = self.compare_with(Comparison::NotEqual, b, 0);
        self.require_or_raise(is_not_zero, Failure::ZeroDivisionError)?;
        self.insist_on_quotient(a, b, i64::MIN)
    }

    /// That `a // b` is not `-least`.
    pub(crate) fn insist_on_quotient(&mut self, a: Value, b: Value, least: i64) -> Flow {
        let others = [(a, least), (b, -1)].map(|(value, odd)| self.compare_with(Comparison::NotEqual, value, odd));
        let fits = self.or(others[0], others[1]);
        self.insist(fits, Status::OverflowError)
    }

    /// That a function of `math` gives what C's has given.
    pub(crate) fn require_plain_result(&mut self, name: &str, number: Value, result: Value) -> Flow {
        let is_finite = self.is_finite(result);
        if !self.is_standalone() {
            return self.require(is_finite);
        }
        // An infinity or a NaN may be passed on.
        let is_infinite = self.compare(Comparison::Equal, result, result);
        let (was_nan, was_finite) = (self.compare(Comparison::NotEqual, number, number), self.is_finite(number));
        let was_odd = self.not(was_finite);
        let is_alike = self.or(was_nan, is_infinite);
        let is_passed_on = self.and(was_odd, is_alike);
        let is_plain = self.or(is_finite, is_passed_on);
        self.require_or_raise(is_plain, if name == "exp" { Failure::OverflowError } else { Failure::ValueError })
    }

    pub(crate) fn require_root(&mut self, number: Value) -> Flow {
        if !self.is_standalone() {
            let has_root = self.compare_with(Comparison::GreaterOrEqual, number, 0);
            return self.require(has_root);
        }
        let is_negative = self.compare_with(Comparison::Less, number, 0);
        let has_root = self.not(is_negative);
        self.require_or_raise(has_root, Failure::ValueError)
    }

    /// That a float, of which `fits` says whether it is within 64 bits, gives an int.
    pub(crate) fn require_whole(&mut self, number: Value, fits: Value) -> Flow {
        if !self.is_standalone() {
            return self.require(fits);
        }
        self.unless(fits, Some(true), |this| {
            let (is_number, is_finite) = (this.compare(Comparison::Equal, number, number), this.is_finite(number));
            this.require_or_raise(is_number, Failure::ValueError)?;
            this.require_or_raise(is_finite, Failure::OverflowError)?;
            this.end_with(Status::OverflowError)
        })
    }

    /// `**` gives what C's `pow` does if that is finite, or if an operand is not.
    pub(crate) fn power_alone(&mut self, base: Value, exponent: Value) -> Flow<Value> {
        let power = self.float_power(base, exponent);
        let [is_plain, base_is_finite, exponent_is_finite] = [power, base, exponent].map(|it| self.is_finite(it));
        let are_finite = self.and(base_is_finite, exponent_is_finite);
        let is_fine = self.compare(Comparison::LessOrEqual, are_finite, is_plain);
        self.unless(is_fine, Some(true), |this| {
            let is_not_zero = this.compare_with(Comparison::NotEqual, base, 0);
            this.require_or_raise(is_not_zero, Failure::ZeroDivisionError)?;
            let is_real = this.compare(Comparison::Equal, power, power);
            this.insist(is_real, Status::Unsupported)?;
            this.raise_alone(Failure::OverflowError)
        })?;
        Ok(power)
    }

    /// A shift by any count.
    pub(crate) fn shift_alone(&mut self, is_left: bool, number: Value, count: Value) -> Flow<Value> {
        let is_natural = self.compare_with(Comparison::GreaterOrEqual, count, 0);
        self.require_or_raise(is_natural, Failure::ValueError)?;
        let (is_short, most) = (self.compare_with(Comparison::Less, count, 64), self.int(63));
        let steps = self.select(is_short, count, most);
        if !is_left {
            return Ok(self.int_op(IntOp::ShiftRight, number, steps));
        }
        let shifted = self.int_op(IntOp::ShiftLeft, number, steps);
        let back = self.int_op(IntOp::ShiftRight, shifted, steps);
        let (is_whole, is_zero) =
            (self.compare(Comparison::Equal, back, number), self.compare_with(Comparison::Equal, number, 0));
        let is_exact = self.or(is_short, is_zero);
        let fits = self.and(is_whole, is_exact);
        self.require_fit(fits).map(|()| shifted)
    }
}
