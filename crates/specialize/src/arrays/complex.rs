//! Arithmetic on complex numbers, Python's and NumPy's scalars.

use augury_abi::Element;
use augury_ir::generic::{Binary, Comparison, Unary};
use augury_ir::typed::{FloatOp, Kind, Op, Value};

use super::numbers::{Class, Number};
use super::ufuncs::{Ufunc, common};
use crate::{Flow, Specializer};

/// The real and the imaginary part.
type Pair = [Value; 2];

/// Elsewhere, the C compiler that built CPython or NumPy may have fused a multiplication with an addition.
const IS_UNFUSED: bool = cfg!(target_arch = "x86_64");

impl Specializer<'_, '_> {
    pub(super) fn operate_on_complex(&mut self, ufunc: Ufunc, numbers: &[Number]) -> Flow<Option<Number>> {
        let classes: Vec<_> = numbers.iter().map(|number| number.class).collect();
        // NumPy's double is a `float`, so Python's complex takes it as one.
        let is_weak = classes.iter().all(|class| class.is_weak)
            || classes == [Class { element: Element::Complex128, is_weak: true }, Element::Float64.into()];
        let element = common(&classes);
        if !is_weak && !self.trusts_numpy()? {
            return Ok(None);
        }
        let mut pairs = Vec::new();
        for &number in numbers {
            let number = self.cast(number, element, false)?.expect("any number can be complex");
            pairs.push([number.real, number.imag.expect("it is complex")]);
        }
        let (part, a, b) = (element.part(), pairs[0], pairs[pairs.len() - 1]);
        let single = |element, real| Ok(Some(Number { class: Class { element, is_weak }, real, imag: None }));
        // From 3.14, Python no longer makes a real operand complex first. That shows in the signs of zeros.
        let is_real = |index: usize| {
            is_weak && classes.len() == 2 && !classes[index].element.is_complex() && self.py.version_info().minor >= 14
        };
        let (is_left_real, is_right_real) = (is_real(0), is_real(1));
        let result = match ufunc {
            Ufunc::Binary(operator @ (Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide))
                if IS_UNFUSED && (is_left_real || is_right_real) =>
            {
                self.mixed_arithmetic(operator, a, b, is_left_real)?
            }
            Ufunc::Binary(Binary::Add | Binary::Subtract) if is_left_real || is_right_real => return Ok(None),
            Ufunc::Binary(Binary::Add) => [0, 1].map(|half| self.step_in(part, FloatOp::Add, a[half], b[half])),
            Ufunc::Binary(Binary::Subtract) => {
                [0, 1].map(|half| self.step_in(part, FloatOp::Subtract, a[half], b[half]))
            }
            Ufunc::Binary(Binary::Multiply) if IS_UNFUSED => self.complex_product(part, a, b),
            Ufunc::Binary(Binary::Divide) if IS_UNFUSED => self.complex_quotient(part, a, b, is_weak)?,
            // Python squares, and then multiplies one by that.
            Ufunc::Binary(Binary::Power) if IS_UNFUSED && is_weak && self.known_int(numbers[1].real) == Some(2) => {
                let (one, square) = ([self.float(1.0), self.float(0.0)], self.complex_product(part, a, a));
                self.complex_product(part, one, square)
            }
            Ufunc::Unary(Unary::Negate) => a.map(|half| self.float_op(FloatOp::Negate, &[half])),
            Ufunc::Absolute if part == Element::Float64 => {
                let size = self.emit(Op::Libm("hypot"), &a, Kind::Float);
                self.require_finite(&[size])?;
                return single(part, size);
            }
            // Python compares an int exactly.
            Ufunc::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) => {
                for number in numbers.iter().filter(|number| number.class.element.is_int()) {
                    let is_exact = self.is_between(number.real, -1 << 53, 1 << 53);
                    self.require(is_exact)?;
                }
                let [real, imag] = [0, 1].map(|half| self.compare(comparison, a[half], b[half]));
                let both = if comparison == Comparison::Equal { self.and(real, imag) } else { self.or(real, imag) };
                return single(Element::Bool, both);
            }
            _ => return Ok(None),
        };
        self.require_finite(&result)?;
        Ok(Some(Number { class: Class { element, is_weak }, real: result[0], imag: Some(result[1]) }))
    }

    /// An operator on a real number and a complex one. The real one's imaginary part is not looked at.
    fn mixed_arithmetic(&mut self, operator: Binary, a: Pair, b: Pair, is_left_real: bool) -> Flow<Pair> {
        use FloatOp::{Abs, Add, Divide, Multiply, Negate, Subtract};
        let (real, complex) = if is_left_real { (a[0], b) } else { (b[0], a) };
        Ok(match (operator, is_left_real) {
            (Binary::Add, _) => [self.float_op(Add, &[a[0], b[0]]), complex[1]],
            (Binary::Subtract, true) => [self.float_op(Subtract, &[a[0], b[0]]), self.float_op(Negate, &[b[1]])],
            (Binary::Subtract, false) => [self.float_op(Subtract, &[a[0], b[0]]), a[1]],
            (Binary::Multiply, _) => complex.map(|half| self.float_op(Multiply, &[half, real])),
            (_, false) => complex.map(|half| self.float_op(Divide, &[half, real])),
            (_, true) => {
                let sizes = b.map(|half| self.float_op(Abs, &[half]));
                let is_flat = self.compare(Comparison::GreaterOrEqual, sizes[0], sizes[1]);
                let (large, small) = (self.select(is_flat, b[0], b[1]), self.select(is_flat, b[1], b[0]));
                let ratio = self.float_op(Divide, &[small, large]);
                let [less_small, less_real] = [small, real].map(|it| self.float_op(Multiply, &[it, ratio]));
                let denominator = self.float_op(Add, &[large, less_small]);
                self.require_finite(&[denominator])?;
                let (first, second) = (self.select(is_flat, real, less_real), self.select(is_flat, less_real, real));
                [first, self.float_op(Negate, &[second])].map(|half| self.float_op(Divide, &[half, denominator]))
            }
        })
    }

    fn require_finite(&mut self, parts: &[Value]) -> Flow {
        parts.iter().try_for_each(|&part| {
            let is_finite = self.is_finite(part);
            self.require(is_finite)
        })
    }

    fn step_in(&mut self, element: Element, op: FloatOp, a: Value, b: Value) -> Value {
        let wide = self.float_op(op, &[a, b]);
        self.narrowed(element, wide)
    }

    fn complex_product(&mut self, part: Element, a: Pair, b: Pair) -> Pair {
        let [ac, bd, ad, bc] =
            [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(i, j)| self.step_in(part, FloatOp::Multiply, a[i], b[j]));
        [self.step_in(part, FloatOp::Subtract, ac, bd), self.step_in(part, FloatOp::Add, ad, bc)]
    }

    /// Smith's method. Python divides by the denominator, and NumPy multiplies by its reciprocal.
    fn complex_quotient(&mut self, part: Element, a: Pair, b: Pair, is_python: bool) -> Flow<Pair> {
        use FloatOp::{Abs, Add, Divide, Multiply, Subtract};
        let sizes = b.map(|half| self.float_op(Abs, &[half]));
        let is_flat = self.compare(Comparison::GreaterOrEqual, sizes[0], sizes[1]);
        let mut ordered = |pair: Pair| [self.select(is_flat, pair[0], pair[1]), self.select(is_flat, pair[1], pair[0])];
        let ([first, second], [large, small]) = (ordered(a), ordered(b));
        let ratio = self.step_in(part, Divide, small, large);
        let [less_small, less_first, less_second] =
            [small, first, second].map(|it| self.step_in(part, Multiply, it, ratio));
        let (denominator, real) =
            (self.step_in(part, Add, large, less_small), self.step_in(part, Add, first, less_second));
        let either =
            [self.step_in(part, Subtract, second, less_first), self.step_in(part, Subtract, less_first, second)];
        let (imag, one) = (self.select(is_flat, either[0], either[1]), self.float(1.0));
        self.require_finite(&[denominator])?;
        let (op, by) =
            if is_python { (Divide, denominator) } else { (Multiply, self.step_in(part, Divide, one, denominator)) };
        Ok([real, imag].map(|half| self.step_in(part, op, half, by)))
    }
}
