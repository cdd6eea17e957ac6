//! The value of a ufunc on one item, with a guard wherever NumPy might warn.
//!
//! An overflow, a division by zero and an invalid operation all give a float that is not finite, so one test finds
//! them. Underflow does not, and so code is compiled only while NumPy ignores that, as it does by default.

use augury_abi::Element;
use augury_ir::generic::{Binary, Comparison, Unary};
use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};
use augury_ir::unit::{Literal, Origin};
use augury_objects::species::numpy::{Silence, silence};

use super::numbers::Number;
use super::ufuncs::{Manner, Ufunc, common};
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// Whether NumPy's settings allow its arithmetic to be compiled. From here on, the code relies on them.
    pub(super) fn trusts_numpy(&mut self) -> Flow<bool> {
        self.out.obstacles.has_numpy_arithmetic = true;
        Ok(self.is_standalone()
            || self.assumed(Origin::Silence)?.is_some() && silence(self.py) >= Some(Silence::Underflow))
    }

    fn may_warn(&self) -> bool {
        self.is_standalone() || silence(self.py) != Some(Silence::All)
    }

    pub(super) fn apply_to_numbers(
        &mut self,
        ufunc: Ufunc,
        numbers: &[Number],
        manner: Manner,
    ) -> Flow<Option<Number>> {
        let classes: Vec<_> = numbers.iter().map(|number| number.class).collect();
        match ufunc.types(&classes) {
            Some(types) if self.trusts_numpy()? => self.apply(ufunc, numbers, types, manner).map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn apply(
        &mut self,
        ufunc: Ufunc,
        numbers: &[Number],
        (element, result): (Element, Element),
        manner: Manner,
    ) -> Flow<Number> {
        let mut args = Vec::new();
        for (index, &number) in numbers.iter().enumerate() {
            let wanted = if ufunc == Ufunc::Where && index == 0 { Element::Bool } else { element };
            let wraps = matches!(ufunc, Ufunc::Cast(_)) && !number.class.is_weak;
            args.push(self.cast(number, wanted, wraps)?.expect("no operand is complex").real);
        }
        let (a, b) = (args[0], args[args.len() - 1]);
        let value = match ufunc {
            Ufunc::Where => self.select(a, args[1], b),
            Ufunc::Cast(_) => self.copy_of(a),
            Ufunc::Compare(comparison) => self.compare_as(element, comparison, a, b),
            _ if element == Element::Bool => self.on_bools(ufunc, a, b),
            _ if element.is_int() => {
                self.on_ints(ufunc, element, a, b, manner == Manner::Operator && self.may_warn())?
            }
            _ => self.on_floats(ufunc, element, &args)?,
        };
        Ok(Number::new(result, value))
    }

    pub(super) fn compare_as(&mut self, element: Element, comparison: Comparison, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|value| match element {
            Element::UInt64 => {
                let sign = self.int(i64::MIN);
                self.int_op(IntOp::Xor, value, sign)
            }
            _ => value,
        });
        self.compare(comparison, a, b)
    }

    /// The number as another element, unless that would drop an imaginary part. Without `wraps`, an int must fit.
    pub(super) fn cast(&mut self, number: Number, element: Element, wraps: bool) -> Flow<Option<Number>> {
        let own = number.class.element;
        let real = match element {
            _ if own == element => return Ok(Some(Number { class: element.into(), ..number })),
            Element::Int64 if own == Element::LongLong => number.real,
            Element::Bool => self.is_nonzero(number),
            _ if element.is_complex() => {
                let zero = self.float(0.0);
                let real = self.cast_to_float(number.real, own.part(), element.part())?;
                let imag = number.imag.map_or(Ok(zero), |imag| self.cast_to_float(imag, own.part(), element.part()))?;
                return Ok(Some(Number { class: element.into(), real, imag: Some(imag) }));
            }
            _ if own.is_complex() => return Ok(None),
            _ if element.is_float() => self.cast_to_float(number.real, own, element)?,
            _ if own.fits_in(element) => self.convert(number.real, Kind::Int),
            _ if own.is_int() && wraps => self.narrowed(element, number.real),
            _ => {
                let whole = if own.is_float() { self.truncate(number.real)? } else { number.real };
                let (low, high) = element.bounds();
                self.expect_fit_between(whole, if own == Element::UInt64 { 0 } else { low }, high)?;
                whole
            }
        };
        Ok(Some(Number::new(element, real)))
    }

    fn truncate(&mut self, number: Value) -> Flow<Value> {
        let (size, limit) = (self.float_op(FloatOp::Abs, &[number]), self.float(2_f64.powi(63)));
        let fits = self.compare(Comparison::Less, size, limit);
        self.expect_fit(fits)?;
        Ok(self.emit(Op::Convert, &[number], Kind::Int))
    }

    fn cast_to_float(&mut self, value: Value, own: Element, element: Element) -> Flow<Value> {
        if own.is_int() && own.size() == 8 {
            // Through a double, a larger int would be rounded twice.
            let (low, high) = if element == Element::Float32 { (-1 << 53, 1 << 53) } else { (i64::MIN, i64::MAX) };
            self.expect_between(value, if own == Element::UInt64 { 0 } else { low }, high)?;
        }
        let wide = self.convert(value, Kind::Float);
        if own.fits_in(element) {
            return Ok(wide);
        }
        let narrow = self.narrowed(element, wide);
        let is_tiny = |bits| f64::from_bits(bits) != 0.0 && f64::from_bits(bits).abs() < f32::MIN_POSITIVE.into();
        let is_plain = matches!(self.function.literal(wide), Some(Literal::Float(bits))
            if !is_tiny(bits) && (f64::from_bits(bits) as f32).is_finite() == f64::from_bits(bits).is_finite());
        if own.is_float() && !is_plain {
            let is_trusted = self.path.sweep.is_some() || self.trusts_numpy()?;
            let is_trusted = self.bool(is_trusted);
            self.require(is_trusted)?;
            self.expect_silence(narrow, &[wide])?;
        }
        Ok(narrow)
    }

    pub(super) fn narrowed(&mut self, element: Element, value: Value) -> Value {
        match self.function.literal(value) {
            _ if element.size() == 8 => value,
            Some(Literal::Float(bits)) => self.float((f64::from_bits(bits) as f32).into()),
            _ => self.emit(Op::Narrow(element), &[value], self.function.kind(value)),
        }
    }

    fn on_bools(&mut self, ufunc: Ufunc, a: Value, b: Value) -> Value {
        match ufunc {
            Ufunc::Binary(Binary::Add | Binary::Or) | Ufunc::Logical(Binary::Or) => self.or(a, b),
            Ufunc::Binary(Binary::Xor) | Ufunc::Logical(Binary::Xor) => self.int_op(IntOp::Xor, a, b),
            Ufunc::Binary(_) | Ufunc::Logical(_) => self.and(a, b),
            Ufunc::Absolute => a,
            _ => self.not(a),
        }
    }

    fn on_ints(&mut self, ufunc: Ufunc, element: Element, a: Value, b: Value, warns: bool) -> Flow<Value> {
        let zero = self.int(0);
        let mut wrapping = |op, a, b| self.wrapping(element, op, a, b, warns);
        Ok(match ufunc {
            Ufunc::Binary(Binary::Add) => wrapping(IntOp::Add, a, b)?,
            Ufunc::Binary(Binary::Subtract) => wrapping(IntOp::Subtract, a, b)?,
            Ufunc::Binary(Binary::Multiply) | Ufunc::Square => wrapping(IntOp::Multiply, a, b)?,
            Ufunc::Unary(Unary::Negate) => wrapping(IntOp::Subtract, zero, a)?,
            Ufunc::Absolute if element.is_unsigned() => a,
            Ufunc::Absolute => {
                let negated = wrapping(IntOp::Subtract, zero, a)?;
                self.better(Comparison::Greater, a, negated)
            }
            Ufunc::Binary(operator @ (Binary::FloorDivide | Binary::Remainder)) => {
                let (quotient, remainder) = self.divide_elements(element, a, b)?;
                if operator == Binary::Remainder { remainder } else { quotient }
            }
            Ufunc::Binary(operator @ (Binary::ShiftLeft | Binary::ShiftRight)) => {
                self.expect_between(b, 0, 8 * element.size() - 1)?;
                let right = if element.is_unsigned() { IntOp::ShiftRightUnsigned } else { IntOp::ShiftRight };
                self.wrapping(
                    element,
                    if operator == Binary::ShiftLeft { IntOp::ShiftLeft } else { right },
                    a,
                    b,
                    false,
                )?
            }
            Ufunc::Binary(Binary::And) => self.int_op(IntOp::And, a, b),
            Ufunc::Binary(Binary::Or) => self.int_op(IntOp::Or, a, b),
            Ufunc::Binary(_) => self.int_op(IntOp::Xor, a, b),
            Ufunc::Extreme(beats) => {
                let wins = self.compare_as(element, beats, a, b);
                self.select(wins, a, b)
            }
            _ => {
                let ones = self.int(-1);
                self.wrapping(element, IntOp::Xor, a, ones, false)?
            }
        })
    }

    fn wrapping(&mut self, element: Element, op: IntOp, a: Value, b: Value, warns: bool) -> Flow<Value> {
        let wide = self.int_op(op, a, b);
        if !warns {
            return Ok(self.narrowed(element, wide));
        }
        let overflows = match (element, op) {
            (Element::Int64 | Element::LongLong, _) => self.emit(Op::Overflows(op), &[a, b], Kind::Bool),
            (Element::UInt64, IntOp::Add) => self.emit(Op::Below, &[wide, a], Kind::Bool),
            (Element::UInt64, IntOp::Subtract) => self.emit(Op::Below, &[a, b], Kind::Bool),
            (Element::UInt64, _) => self.emit(Op::Overflows(IntOp::MultiplyUnsigned), &[a, b], Kind::Bool),
            _ => return self.expect_fit_between(wide, element.bounds().0, element.bounds().1).map(|()| wide),
        };
        let fits = self.not(overflows);
        self.expect_fit(fits).map(|()| wide)
    }

    fn divide_elements(&mut self, element: Element, a: Value, b: Value) -> Flow<(Value, Value)> {
        self.expect_quotient(element, a, b)?;
        if element != Element::UInt64 {
            return Ok(self.floor_divide(a, b));
        }
        let quotient = self.int_op(IntOp::DivideUnsigned, a, b);
        let whole = self.int_op(IntOp::Multiply, quotient, b);
        Ok((quotient, self.int_op(IntOp::Subtract, a, whole)))
    }

    fn on_floats(&mut self, ufunc: Ufunc, element: Element, args: &[Value]) -> Flow<Value> {
        let (a, b) = (args[0], args[args.len() - 1]);
        let wide = match ufunc {
            Ufunc::Binary(Binary::Add) => self.float_op(FloatOp::Add, args),
            Ufunc::Binary(Binary::Subtract) => self.float_op(FloatOp::Subtract, args),
            Ufunc::Binary(Binary::Multiply) | Ufunc::Square => self.float_op(FloatOp::Multiply, &[a, b]),
            Ufunc::Binary(_) => self.float_op(FloatOp::Divide, args),
            Ufunc::SquareRoot => self.float_op(FloatOp::Sqrt, args),
            Ufunc::Round(op) => self.float_op(op, args),
            Ufunc::Loop(index) => {
                // With a larger operand, a step on the way might overflow.
                for &arg in if self.is_standalone() { &[] } else { args } {
                    let (size, limit) = (self.float_op(FloatOp::Abs, &[arg]), self.float(1e100));
                    let is_large = self.compare(Comparison::Greater, size, limit);
                    let is_moderate = self.not(is_large);
                    self.expect(is_moderate)?;
                }
                self.emit(Op::Ufunc(index), args, Kind::Float)
            }
            Ufunc::Unary(_) => return Ok(self.float_op(FloatOp::Negate, args)),
            Ufunc::Absolute => return Ok(self.float_op(FloatOp::Abs, args)),
            Ufunc::Extreme(beats) => return self.float_extreme(beats, a, b),
            Ufunc::IsNan => return Ok(self.is_nan(a)),
            Ufunc::IsFinite => return Ok(self.is_finite(a)),
            _ => {
                let (size, infinity) = (self.float_op(FloatOp::Abs, args), self.float(f64::INFINITY));
                return Ok(self.compare(Comparison::Equal, size, infinity));
            }
        };
        // On two `float32`s, rounding the double's result gives what rounding the exact one would.
        let result = self.narrowed(element, wide);
        self.expect_silence(result, args).map(|()| result)
    }

    /// A NaN wins. Which of two zeros or two NaNs does depends on the processor.
    fn float_extreme(&mut self, beats: Comparison, a: Value, b: Value) -> Flow<Value> {
        let (is_nan, is_rival_nan) = (self.is_nan(a), self.is_nan(b));
        let (is_equal, are_nans) = (self.compare(Comparison::Equal, a, b), self.and(is_nan, is_rival_nan));
        let (is_tie, is_same) = (self.or(is_equal, are_nans), self.has_same_bits(a, b));
        let is_clear = self.compare(Comparison::LessOrEqual, is_tie, is_same);
        self.expect(is_clear)?;
        let wins = self.compare(beats, a, b);
        let wins = self.or(wins, is_nan);
        Ok(self.select(wins, a, b))
    }

    pub(super) fn is_nan(&mut self, number: Value) -> Value {
        self.compare(Comparison::NotEqual, number, number)
    }

    pub(super) fn has_same_bits(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|number| self.emit(Op::Reinterpret, &[number], Kind::Int));
        self.compare(Comparison::Equal, a, b)
    }

    /// Guards that a float came with no event. Once that has failed, it may also be an operand's own NaN or infinity.
    pub(super) fn expect_silence(&mut self, result: Value, operands: &[Value]) -> Flow {
        if !self.may_warn() || self.is_standalone() {
            return Ok(());
        }
        let mut is_silent = self.is_finite(result);
        if self.site().is_slow.get() {
            let (mut is_passed_on, mut is_alone) = (self.bool(false), self.bool(true));
            for &operand in
                operands.iter().filter(|&&operand| self.function.literal(operand).is_none()).collect::<Vec<_>>()
            {
                let (is_same, is_nan) = (self.has_same_bits(result, operand), self.is_nan(operand));
                let is_harmless = self.compare(Comparison::LessOrEqual, is_nan, is_same);
                (is_passed_on, is_alone) = (self.or(is_passed_on, is_same), self.and(is_alone, is_harmless));
            }
            let is_passed_on = self.and(is_passed_on, is_alone);
            is_silent = self.or(is_silent, is_passed_on);
        }
        self.expect(is_silent)
    }

    /// `**` on scalars is C's `pow`, and not the ufunc.
    pub(super) fn scalar_power(&mut self, base: Number, exponent: Number) -> Flow<Option<Number>> {
        let (classes, element) = ([base.class, exponent.class], common(&[base.class, exponent.class]));
        let is_double = classes.contains(&Element::Float64.into()) && !classes.contains(&Element::Bool.into());
        match self.known_int(exponent.real) {
            Some(times @ 1..=4) if exponent.class.is_weak && base.class.element.is_int() => {
                let step = |power, _| self.wrapping(element, IntOp::Multiply, power, base.real, false);
                Ok(Some(Number::new(element, (1..times).try_fold(base.real, step)?)))
            }
            _ if is_double && self.trusts_numpy()? => {
                let [base, exponent] = [base, exponent].map(|number| (number.real, number.class.element));
                let args = [
                    self.cast_to_float(base.0, base.1, element)?,
                    self.cast_to_float(exponent.0, exponent.1, element)?,
                ];
                let power = self.float_power(args[0], args[1]);
                self.expect_silence(power, &args).map(|()| Some(Number::new(element, power)))
            }
            _ => Ok(None),
        }
    }
}
