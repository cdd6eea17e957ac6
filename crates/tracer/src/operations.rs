//! Each operation of generic SSA, through CPython's C API. The tracer and machine code both come here.

use std::ptr::null_mut;
use std::rc::Rc;

use augury_ir::generic::{Binary, Conversion, Display, Intrinsic, Name, Op, Pc, Unary};
use pyo3::exceptions::{PyAssertionError, PyNameError, PyUnboundLocalError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PySet, PyString, PyTuple};
use pyo3::{ffi, intern};

use crate::profile::Context;
use crate::{Slot, binding, exceptions, nesting, prelude, stand_in};

/// An instruction in a running function.
pub struct Position<'a, 'py> {
    pub context: &'a Rc<Context>,
    /// A function that has the code's globals.
    pub home: &'a Bound<'py, PyAny>,
    pub pc: Pc,
}

/// Performs an instruction that is not control flow.
pub fn perform<'py>(position: &Position<'_, 'py>, args: &[Slot<'py>]) -> PyResult<Slot<'py>> {
    let (py, code) = (position.home.py(), &position.context.code);
    let arg = |index: usize| args[index].as_ref().expect("the bytecode checks for unbound variables");
    let pointer = |index: usize| args.get(index).and_then(Option::as_ref).map_or(null_mut(), Bound::as_ptr);
    let truth = |truth: bool| PyBool::new(py, truth).to_owned().into_any();
    let none = |()| py.None().into_bound(py);
    let helper = |name: &str| prelude::get(py, name);
    let all = || PyTuple::new(py, args.iter().flatten().collect::<Vec<_>>());
    Ok(Some(match code.graph[position.pc].op {
        Op::Constant(index) => code.constant(py, index),
        Op::Bound(name) => args[0].clone().ok_or_else(|| unbound(position, name, false))?,
        Op::LoadGlobal(name) => match global(position.home, code.name(py, name))? {
            Some(found) if augury_objects::globals::is_loaded(&found) => found,
            Some(_) => helper("load_lazily")?.call1((position.home, code.name(py, name)))?,
            None => return Err(undefined(position, name)),
        },
        Op::StoreGlobal(name) => globals(position).set_item(code.name(py, name), arg(0)).map(none)?,
        Op::DeleteGlobal(name) if !globals(position).contains(code.name(py, name))? => {
            return Err(undefined(position, name));
        }
        Op::DeleteGlobal(name) => globals(position).del_item(code.name(py, name)).map(none)?,
        Op::NewCell => new_cell(py, args[0].as_ref())?,
        Op::LoadCell { name, is_free } => cell_contents(arg(0)).ok_or_else(|| unbound(position, name, is_free))?,
        Op::StoreCell => {
            fill_cell(arg(0), args[1].as_ref());
            none(())
        }
        Op::GetAttr(name) => arg(0).getattr(code.name(py, name))?,
        Op::SetAttr(name) => arg(0).setattr(code.name(py, name), arg(1)).map(none)?,
        Op::DeleteAttr(name) => arg(0).delattr(code.name(py, name)).map(none)?,
        Op::GetItem => arg(0).get_item(arg(1))?,
        Op::SetItem | Op::Add(Display::Dict) => arg(0).set_item(arg(1), arg(2)).map(none)?,
        Op::DeleteItem => arg(0).del_item(arg(1)).map(none)?,

        Op::Unary(Unary::Negate) => arg(0).neg()?,
        Op::Unary(Unary::Plus) => arg(0).pos()?,
        Op::Unary(Unary::Invert) => arg(0).bitnot()?,
        Op::Binary { operator, in_place } => binary(operator, in_place, arg(0), arg(1))?,
        Op::Compare(comparison) => {
            // SAFETY: both are live objects, and the comparisons are numbered as in CPython.

            unsafe { owned(py, ffi::PyObject_RichCompare(pointer(0), pointer(1), comparison as i32)) }?
        }
        Op::Is => truth(arg(0).is(arg(1))),
        Op::Contains => truth(arg(0).contains(arg(1))?),
        Op::Truth => truth(arg(0).is_truthy()?),
        Op::Not => truth(!arg(0).is_truthy()?),
        Op::Convert(Conversion::Str) => arg(0).str()?.into_any(),
        Op::Convert(Conversion::Repr) => arg(0).repr()?.into_any(),
        // SAFETY: it is a live object.
        Op::Convert(Conversion::Ascii) => unsafe { owned(py, ffi::PyObject_ASCII(pointer(0))) }?,
        // SAFETY: the value is a live object, and the specification may be null.
        Op::Format => unsafe { owned(py, ffi::PyObject_Format(pointer(0), pointer(1))) }?,

        Op::Build(display) => build(display, all()?)?,
        Op::Add(Display::List) => arg(0).cast::<PyList>()?.append(arg(1)).map(none)?,
        Op::Add(_) => arg(0).cast::<PySet>()?.add(arg(1)).map(none)?,
        Op::AddAll(Display::List) => helper("extend_list")?.call1(all()?)?,
        Op::AddAll(Display::Set) => arg(0).call_method1(intern!(py, "update"), (arg(1),))?,
        Op::AddAll(_) => helper("update_dict")?.call1(all()?)?,
        Op::MergeKeywords => helper("merge_keywords")?.call1(all()?)?,
        Op::ListToTuple => arg(0).cast::<PyList>()?.to_tuple().into_any(),
        Op::Unpack { before, after: None }
            if arg(0).cast_exact::<PyTuple>().is_ok_and(|tuple| tuple.len() == before as usize) =>
        {
            arg(0).clone()
        }
        Op::Unpack { before, after } => helper("unpacker")?.call1((before, after))?.call1(all()?)?,
        Op::Item(index) => arg(0).cast::<PyTuple>()?.get_item(index as usize)?,
        Op::GetIter => nesting::iterator_over(position, arg(0))?,
        Op::Next => return advance(arg(0)),
        Op::Call { .. } | Op::CallUnpacked => stand_in::call(position, args)?,
        Op::MakeFunction => make_function(position.home, args)?,
        Op::Import(name) => helper("import_name")?.call1((position.home, code.name(py, name), arg(0), arg(1)))?,
        Op::ImportFrom(name) => helper("importer")?.call1((code.name(py, name),))?.call1(all()?)?,
        Op::Intrinsic(Intrinsic::MatchClass { positional }) => {
            helper("class_matcher")?.call1((positional, arg(2)))?.call1((arg(0), arg(1)))?
        }
        Op::Intrinsic(Intrinsic::AssertionError) => py.get_type::<PyAssertionError>().into_any(),
        Op::Intrinsic(Intrinsic::BuildClass) => helper("build_class")?.call1((position.home,))?,
        Op::Intrinsic(
            which @ (Intrinsic::Delegate
            | Intrinsic::Adopt
            | Intrinsic::Stow
            | Intrinsic::Unstow
            | Intrinsic::Number(_)),
        ) => return nesting::perform(position, which, args),
        Op::Intrinsic(intrinsic) => helper(&format!("{intrinsic:?}"))?.call1(all()?)?,
        Op::Raise => helper(if args.len() == 1 { "raise_exception" } else { "raise_from" })?.call1(all()?)?,
        Op::MatchException => truth(exceptions::matches(arg(0), arg(1))?),
        ref op => unreachable!("{op:?} is control flow"),
    }))
}

/// The next item of an object that `GetIter` has given.
pub fn advance<'py>(iterator: &Bound<'py, PyAny>) -> PyResult<Slot<'py>> {
    // SAFETY: it is an iterator. The result is a new reference, or null.
    match unsafe { Bound::from_owned_ptr_or_opt(iterator.py(), ffi::PyIter_Next(iterator.as_ptr())) } {
        None => PyErr::take(iterator.py()).map_or(Ok(None), Err),
        item => Ok(item),
    }
}

/// Whether an iterator runs no Python, but for the finalizers of what it lets go of.
pub fn is_plain_iterator(iterator: &Bound<'_, PyAny>) -> bool {
    use ffi::*;
    let plain = [
        &raw mut PyListIter_Type,
        &raw mut PyTupleIter_Type,
        &raw mut PyRangeIter_Type,
        &raw mut PyListRevIter_Type,
        &raw mut PyDictIterKey_Type,
        &raw mut PyDictIterValue_Type,
        &raw mut PyDictIterItem_Type,
        &raw mut PySetIter_Type,
    ];
    plain.contains(&iterator.get_type_ptr())
}

/// # Safety
/// `pointer` must be a new reference, or null with an error set.
unsafe fn owned(py: Python<'_>, pointer: *mut ffi::PyObject) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: as the caller promises.
    unsafe { Bound::from_owned_ptr_or_err(py, pointer) }
}

fn binary<'py>(
    operator: Binary,
    in_place: bool,
    left: &Bound<'py, PyAny>,
    right: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    use ffi::*;
    let (py, left, right) = (left.py(), left.as_ptr(), right.as_ptr());
    let forms: [unsafe extern "C" fn(_, _) -> _; 2] = match operator {
        Binary::Add => [PyNumber_Add, PyNumber_InPlaceAdd],
        Binary::And => [PyNumber_And, PyNumber_InPlaceAnd],
        Binary::FloorDivide => [PyNumber_FloorDivide, PyNumber_InPlaceFloorDivide],
        Binary::ShiftLeft => [PyNumber_Lshift, PyNumber_InPlaceLshift],
        Binary::MatrixMultiply => [PyNumber_MatrixMultiply, PyNumber_InPlaceMatrixMultiply],
        Binary::Multiply => [PyNumber_Multiply, PyNumber_InPlaceMultiply],
        Binary::Remainder => [PyNumber_Remainder, PyNumber_InPlaceRemainder],
        Binary::Or => [PyNumber_Or, PyNumber_InPlaceOr],
        Binary::ShiftRight => [PyNumber_Rshift, PyNumber_InPlaceRshift],
        Binary::Subtract => [PyNumber_Subtract, PyNumber_InPlaceSubtract],
        Binary::Divide => [PyNumber_TrueDivide, PyNumber_InPlaceTrueDivide],
        Binary::Xor => [PyNumber_Xor, PyNumber_InPlaceXor],
        Binary::Power => {
            let power = if in_place { PyNumber_InPlacePower } else { PyNumber_Power };
            // SAFETY: all three are live objects.
            return unsafe { owned(py, power(left, right, Py_None())) };
        }
    };
    // SAFETY: both are live objects.
    unsafe { owned(py, forms[usize::from(in_place)](left, right)) }
}

pub(crate) fn build<'py>(display: Display, items: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let py = items.py();
    Ok(match display {
        Display::Tuple => items.into_any(),
        Display::List => items.to_list().into_any(),
        Display::Set => PySet::new(py, items)?.into_any(),
        Display::Dict => {
            let dict = PyDict::new(py);
            items.as_slice().chunks_exact(2).try_for_each(|pair| dict.set_item(&pair[0], &pair[1]))?;
            dict.into_any()
        }
        Display::Slice => py.get_type::<pyo3::types::PySlice>().call1(items)?,
        Display::String => intern!(py, "").call_method1(intern!(py, "join"), (items,))?,
    })
}

pub(crate) fn make_function<'py>(home: &Bound<'py, PyAny>, parts: &[Slot<'py>]) -> PyResult<Bound<'py, PyAny>> {
    let py = home.py();
    let part = |index: usize| parts[index].clone().unwrap_or_else(|| py.None().into_bound(py));
    prelude::get(py, "make_function")?.call1((home, part(0), part(1), part(2), part(3), part(4)))
}

fn globals<'py>(position: &Position<'_, 'py>) -> Bound<'py, PyAny> {
    binding::globals(position.home).expect("a home is a function")
}

/// A global or a builtin, as `function` sees it.
pub fn global<'py>(function: &Bound<'py, PyAny>, name: &Bound<'py, PyString>) -> PyResult<Slot<'py>> {
    let Some([globals, builtins]) = binding::namespaces(function) else { return Ok(None) };
    globals.get_item(name)?.map_or_else(|| builtins.get_item(name), |found| Ok(Some(found)))
}

pub fn new_cell<'py>(py: Python<'py>, contents: Option<&Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the contents may be null.
    unsafe { owned(py, ffi::PyCell_New(contents.map_or(null_mut(), Bound::as_ptr))) }
}

pub fn cell_contents<'py>(cell: &Bound<'py, PyAny>) -> Slot<'py> {
    // SAFETY: only cells come here. The result is a new reference, or null for an empty cell.
    unsafe { Bound::from_owned_ptr_or_opt(cell.py(), ffi::PyCell_Get(cell.as_ptr())) }
}

pub fn fill_cell(cell: &Bound<'_, PyAny>, contents: Option<&Bound<'_, PyAny>>) {
    // SAFETY: only cells come here, and the contents may be null.
    unsafe { ffi::PyCell_Set(cell.as_ptr(), contents.map_or(null_mut(), Bound::as_ptr)) };
}

fn undefined(position: &Position<'_, '_>, name: Name) -> PyErr {
    name_error(position, name, format!("name '{}' is not defined", position.context.code.graph.name(name)))
}

fn unbound(position: &Position<'_, '_>, name: Name, is_free: bool) -> PyErr {
    let place =
        format!("variable '{}' where it is not associated with a value", position.context.code.graph.name(name));
    if is_free {
        return name_error(position, name, format!("cannot access free {place} in enclosing scope"));
    }
    exceptions::chained(position.home.py(), PyUnboundLocalError::new_err(format!("cannot access local {place}")))
}

fn name_error(position: &Position<'_, '_>, name: Name, message: String) -> PyErr {
    let py = position.home.py();
    let error = exceptions::chained(py, PyNameError::new_err(message));
    error.value(py).setattr("name", position.context.code.name(py, name)).err().unwrap_or(error)
}
