//! `augury.Vec4`, as CPython runs it. The specializer has the same rules for vector registers.

use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyIndexError, PyZeroDivisionError};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// An immutable vector of four floats. `+`, `-`, `*` and `/` work lane by lane, with a vector or a number. Vectors
/// compare as tuples do.
#[pyclass(frozen, immutable_type, sequence, from_py_object, module = "augury")]
#[derive(Clone, Copy)]
pub struct Vec4([f64; 4]);

#[derive(FromPyObject)]
enum Operand {
    Vector(Vec4),
    Number(f64),
}

impl Operand {
    fn lanes(self) -> [f64; 4] {
        match self {
            Operand::Vector(vector) => vector.0,
            Operand::Number(number) => [number; 4],
        }
    }
}

fn each(a: [f64; 4], b: [f64; 4], operate: fn(f64, f64) -> f64) -> Vec4 {
    Vec4(std::array::from_fn(|lane| operate(a[lane], b[lane])))
}

fn divide(a: [f64; 4], b: [f64; 4]) -> PyResult<Vec4> {
    if b.contains(&0.0) {
        Err(PyZeroDivisionError::new_err("Vec4 division by zero"))
    } else {
        Ok(each(a, b, |a, b| a / b))
    }
}

#[pymethods]
impl Vec4 {
    #[new]
    fn new(x: f64, y: f64, z: f64, w: f64) -> Vec4 {
        Vec4([x, y, z, w])
    }

    #[getter]
    fn x(&self) -> f64 {
        self.0[0]
    }

    #[getter]
    fn y(&self) -> f64 {
        self.0[1]
    }

    #[getter]
    fn z(&self) -> f64 {
        self.0[2]
    }

    #[getter]
    fn w(&self) -> f64 {
        self.0[3]
    }

    fn __len__(&self) -> usize {
        4
    }

    fn __getitem__(&self, index: isize) -> PyResult<f64> {
        let lane = self.0.get(if index < 0 { index.wrapping_add(4) } else { index } as usize);
        lane.copied().ok_or_else(|| PyIndexError::new_err("Vec4 index out of range"))
    }

    fn __add__(&self, other: Operand) -> Vec4 {
        each(self.0, other.lanes(), |a, b| a + b)
    }

    fn __radd__(&self, other: Operand) -> Vec4 {
        each(other.lanes(), self.0, |a, b| a + b)
    }

    fn __sub__(&self, other: Operand) -> Vec4 {
        each(self.0, other.lanes(), |a, b| a - b)
    }

    fn __rsub__(&self, other: Operand) -> Vec4 {
        each(other.lanes(), self.0, |a, b| a - b)
    }

    fn __mul__(&self, other: Operand) -> Vec4 {
        each(self.0, other.lanes(), |a, b| a * b)
    }

    fn __rmul__(&self, other: Operand) -> Vec4 {
        each(other.lanes(), self.0, |a, b| a * b)
    }

    fn __truediv__(&self, other: Operand) -> PyResult<Vec4> {
        divide(self.0, other.lanes())
    }

    fn __rtruediv__(&self, other: Operand) -> PyResult<Vec4> {
        divide(other.lanes(), self.0)
    }

    fn __neg__(&self) -> Vec4 {
        Vec4(self.0.map(|lane| -lane))
    }

    fn __richcmp__(&self, other: Vec4, test: CompareOp) -> bool {
        self.0.partial_cmp(&other.0).map_or(matches!(test, CompareOp::Ne), |order| test.matches(order))
    }

    /// A NaN's hash would depend on the address of a float that is made anew each time.
    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyTuple::new(py, self.0.map(|lane| if lane.is_nan() { 0.0 } else { lane }))?.hash()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("Vec4{}", PyTuple::new(py, self.0)?.repr()?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        Ok((py.get_type::<Vec4>(), PyTuple::new(py, self.0)?))
    }

    /// Has NumPy's scalars leave an operation to this class, and not take a vector for a sequence.
    #[classattr]
    fn __array_ufunc__() {}
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Vec4>()?;
    let sample = Bound::new(module.py(), Vec4([0.0; 4]))?;
    if sample.get().0.as_ptr().addr() == sample.as_ptr().wrapping_add(1).addr() {
        augury_objects::species::set_vec4(&sample.get_type());
    }
    Ok(())
}
