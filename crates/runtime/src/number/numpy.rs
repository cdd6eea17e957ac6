//! Arithmetic on NumPy's scalars, by the rules of NumPy 2.
//!
//! Whether NumPy warns, raises or is silent about a floating-point event is a setting. So wherever there could be one,
//! and wherever an int would wrap, these functions decline.

use std::cmp::Ordering;
use std::ffi::c_void;
use std::sync::OnceLock;

use num_integer::Integer;

use super::{float, libm, real};
use crate::{Failure, Outcome, Tag, Tags, Value};

/// The operands that make an operation one on floats.
pub const FLOATS: Tags = Tags::of(&[Tag::Float, Tag::Float64]);
/// The operands that NumPy takes as an `int64`, unless both are [`BOOLS`].
pub const INTS: Tags = BOOLS.union(Tags::of(&[Tag::Int, Tag::Int64]));
pub const BOOLS: Tags = Tags::of(&[Tag::Bool, Tag::NumpyBool]);

#[inline]
pub fn float64(number: f64) -> Value {
    Value::real(Tag::Float64, number)
}

#[inline]
pub fn int64(number: i64) -> Value {
    Value::immediate(Tag::Int64, 0, number as u64)
}

#[inline]
pub fn boolean(truth: bool) -> Value {
    Value::immediate(Tag::NumpyBool, 0, truth.into())
}

/// A binary operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

/// `a operator b`, where at least one of the two is NumPy's.
#[inline]
pub fn operate(operator: Operator, a: &Value, b: &Value) -> Outcome<Value> {
    let tags = a.tag() | b.tag();
    let result = if !tags.is_within(FLOATS | INTS) {
        None
    } else if tags.overlaps(FLOATS) || operator == Operator::Divide {
        // Without a `float64` to do it, a power goes to the ufunc, which need not round as `pow` does.
        let is_ufunc = operator == Operator::Power && (!tags.has(Tag::Float64) || tags.has(Tag::NumpyBool));
        on_floats(operator, real(a)?, real(b)?).filter(|_| !is_ufunc).map(float64)
    } else if tags.is_within(BOOLS) {
        let is_logical = matches!(operator, Operator::And | Operator::Or | Operator::Xor);
        on_ints(operator, a.bits() as i64, b.bits() as i64).filter(|_| is_logical).map(|bit| boolean(bit != 0))
    } else {
        on_ints(operator, a.bits() as i64, b.bits() as i64).map(int64)
    };
    result.ok_or(Failure::Decline)
}

#[inline]
fn on_floats(operator: Operator, a: f64, b: f64) -> Option<f64> {
    let (result, is_exact_zero) = match operator {
        Operator::Add => (a + b, a == -b),
        Operator::Subtract => (a - b, a == b),
        Operator::Multiply => (a * b, a == 0.0 || b == 0.0),
        Operator::Divide => (a / b, a == 0.0),
        Operator::Power => (libm::power(a, b), a == 0.0),
        Operator::FloorDivide | Operator::Modulo if a != 0.0 && !is_ordinary(a / b) => return None,
        Operator::FloorDivide => (float::floor_divide(a, b).ok()?, true),
        Operator::Modulo => (float::modulo(a, b).ok()?, true),
        _ => return None,
    };
    // Which of two different NaNs is passed on depends on the order in which a compiler put the operands.
    let passes_nan = is_quiet_nan(a) && (!b.is_nan() || a.to_bits() == b.to_bits()) || is_quiet_nan(b) && !a.is_nan();
    let is_silent = match result {
        0.0 => is_exact_zero,
        _ => is_ordinary(result) || result.is_nan() && passes_nan,
    };
    is_silent.then_some(result)
}

#[inline]
pub fn on_ints(operator: Operator, a: i64, b: i64) -> Option<i64> {
    let shift = || u32::try_from(b).ok().filter(|&count| count < i64::BITS);
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => None,
        Operator::FloorDivide => a.checked_div(b).map(|_| Integer::div_floor(&a, &b)),
        Operator::Modulo => a.checked_rem(b).map(|_| a.mod_floor(&b)),
        Operator::Power => a.checked_pow(b.try_into().ok()?),
        Operator::ShiftLeft => (i128::from(a) << shift()?).try_into().ok(),
        Operator::ShiftRight => Some(a >> shift()?),
        Operator::And => Some(a & b),
        Operator::Or => Some(a | b),
        Operator::Xor => Some(a ^ b),
    }
}

/// The order of two numbers of which at least one is NumPy's. Unlike Python, it rounds an int that meets a float.
#[inline]
pub fn compare(a: &Value, b: &Value) -> Outcome<Option<Ordering>> {
    match a.tag() | b.tag() {
        tags if tags.is_within(INTS) => Ok(Some((a.bits() as i64).cmp(&(b.bits() as i64)))),
        tags if tags.is_within(INTS | FLOATS) => Ok(real(a)?.partial_cmp(&real(b)?)),
        _ => Err(Failure::Decline),
    }
}

/// Whether a result cannot have come from an overflow, an underflow or an invalid operation.
#[inline]
pub fn is_ordinary(number: f64) -> bool {
    number.abs() > f64::MIN_POSITIVE && number.is_finite()
}

#[inline]
pub fn is_quiet_nan(number: f64) -> bool {
    number.is_nan() && number.to_bits() & (1 << 51) != 0
}

/// The signature of a ufunc's inner loop: the operands, their length, their strides, and the loop's own data.
pub type LoopFunction = unsafe extern "C" fn(*mut *mut f64, *const isize, *const isize, *mut c_void);

/// A ufunc whose loop over doubles the host hands over, since it differs from the C library's on some processors.
pub struct Ufunc {
    pub name: &'static str,
    /// How many inputs it has.
    pub arity: usize,
    inner_loop: OnceLock<(LoopFunction, usize)>,
}

impl Ufunc {
    pub const fn new(name: &'static str, arity: usize) -> Ufunc {
        Ufunc { name, arity, inner_loop: OnceLock::new() }
    }

    /// # Safety
    /// These must be a loop of this ufunc on doubles only, and its data. They must stay valid and need no GIL.
    pub unsafe fn install(&self, function: LoopFunction, data: *mut c_void) {
        self.inner_loop.get_or_init(|| (function, data as usize));
    }

    pub fn is_installed(&self) -> bool {
        self.inner_loop.get().is_some()
    }

    /// Runs the installed loop on `lanes`, which holds `count` doubles of each input, and gets the results first.
    pub fn call_on_lanes(&self, lanes: &mut [f64], count: usize) {
        let &(function, data) = self.inner_loop.get().expect("only an installed loop is compiled in");
        let mut cells = [[0.0; 32]; 3];
        cells.iter_mut().zip(lanes.chunks(count)).for_each(|(cell, input)| cell[..count].copy_from_slice(input));
        let (mut operands, strides) = (cells.each_mut().map(|cell| cell.as_mut_ptr()), [size_of::<f64>() as isize; 3]);
        // SAFETY: as `install` was promised, and each operand has room for `count` doubles.
        unsafe { function(operands.as_mut_ptr(), &(count as isize), strides.as_ptr(), data as *mut c_void) };
        lanes[..count].copy_from_slice(&cells[self.arity][..count]);
    }

    /// Runs the loop as NumPy does for scalars. It declines until the loop is installed.
    #[inline]
    pub fn call<const ARITY: usize>(&self, inputs: [f64; ARITY]) -> Outcome<f64> {
        assert_eq!(ARITY, self.arity);
        let &(function, data) = self.inner_loop.get().ok_or(Failure::Decline)?;
        // A loop falls back to the C library if its operands are so close that they might overlap.
        let mut cells = [[0.0; 16]; 3];
        let mut strides = [0; 3];
        for (cell, input) in cells.iter_mut().zip(inputs) {
            cell[0] = input;
        }
        strides[ARITY] = size_of::<f64>() as isize;
        let mut operands = cells.each_mut().map(|cell| cell.as_mut_ptr());
        // SAFETY: as `install` was promised, and there is one double for each input and for the output.
        unsafe { function(operands.as_mut_ptr(), &1, strides.as_ptr(), data as *mut c_void) };
        Ok(cells[ARITY][0])
    }
}

macro_rules! ufuncs {
    ($($ufunc:ident $name:literal $arity:literal,)*) => {
        $(pub static $ufunc: Ufunc = Ufunc::new($name, $arity);)*
        /// The ufuncs for the host to install.
        pub static UFUNCS: &[&Ufunc] = &[$(&$ufunc),*];
    };
}

ufuncs! {
    ARCCOS "arccos" 1,
    ARCSIN "arcsin" 1,
    ARCTAN "arctan" 1,
    ARCTAN2 "arctan2" 2,
    COS "cos" 1,
    COSH "cosh" 1,
    EXP "exp" 1,
    EXPM1 "expm1" 1,
    HYPOT "hypot" 2,
    LOG "log" 1,
    LOG10 "log10" 1,
    LOG1P "log1p" 1,
    LOG2 "log2" 1,
    POWER "power" 2,
    SIN "sin" 1,
    SINH "sinh" 1,
    TAN "tan" 1,
    TANH "tanh" 1,
}
