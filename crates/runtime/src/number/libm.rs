//! The C library's mathematics. Its results are not correctly rounded, so only CPython's own library gives its bits.

use std::ffi::c_int;
use std::hint::black_box;

unsafe extern "C" {
    pub safe fn acos(x: f64) -> f64;
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn asin(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atan(x: f64) -> f64;
    pub safe fn atan2(y: f64, x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
    pub safe fn cos(x: f64) -> f64;
    pub safe fn cosh(x: f64) -> f64;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
    pub safe fn exp(x: f64) -> f64;
    pub safe fn exp2(x: f64) -> f64;
    pub safe fn expm1(x: f64) -> f64;
    pub safe fn hypot(x: f64, y: f64) -> f64;
    pub safe fn log(x: f64) -> f64;
    pub safe fn log10(x: f64) -> f64;
    pub safe fn log1p(x: f64) -> f64;
    pub safe fn log2(x: f64) -> f64;
    pub safe fn sin(x: f64) -> f64;
    pub safe fn sinh(x: f64) -> f64;
    pub safe fn tan(x: f64) -> f64;
    pub safe fn tanh(x: f64) -> f64;
    safe fn ldexp(x: f64, exponent: c_int) -> f64;
    pub safe fn pow(x: f64, y: f64) -> f64;
}

/// The functions of `math` that machine code calls directly: wherever C's result is finite, it is Python's.
pub const INLINED: &[(&str, extern "C" fn(f64) -> f64)] = &[
    ("acos", acos),
    ("asin", asin),
    ("atan", atan),
    ("cos", cos),
    ("exp", exp),
    ("log", log),
    ("log10", log10),
    ("log2", log2),
    ("sin", sin),
    ("tan", tan),
    ("tanh", tanh),
];

/// C's `pow`, hidden from LLVM, which would replace it for some arguments by code that rounds differently.
#[inline]
pub fn power(base: f64, exponent: f64) -> f64 {
    black_box(pow as extern "C" fn(f64, f64) -> f64)(base, exponent)
}

/// `power(number, 2.0)`, mostly without its cost.
#[inline]
pub fn square(number: f64) -> f64 {
    use augury_abi::square::{LEAST, MARGIN, MOST};
    let product = number * number;
    let is_clear = product + number.mul_add(number, -product) * MARGIN == product;
    if number == 0.0 || is_clear && product > LEAST && product < MOST { product } else { power(number, 2.0) }
}

/// `number` times two to the power of `exponent`.
#[inline]
pub fn scale(number: f64, exponent: i64) -> f64 {
    ldexp(number, exponent.clamp(-10_000, 10_000) as c_int)
}

/// C's `cbrt`, found at run time: the linker would choose the one in Rust's own support library.
#[cfg(target_os = "linux")]
pub fn cbrt(number: f64) -> Option<f64> {
    use std::ffi::{c_char, c_void};
    use std::sync::LazyLock;

    type Function = extern "C" fn(f64) -> f64;
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> Option<Function>;
    }
    // SAFETY: a null library means all that are loaded, and `cbrt` has this signature.
    static CBRT: LazyLock<Option<Function>> =
        LazyLock::new(|| unsafe { dlsym(std::ptr::null_mut(), c"cbrt".as_ptr()) });
    CBRT.map(|cbrt| cbrt(number))
}
