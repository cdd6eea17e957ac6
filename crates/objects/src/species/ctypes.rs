//! The objects of ctypes.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::{mem, slice};

use augury_abi::Element;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, PyObject, PyTypeObject};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyTuple, PyType};

use super::foreign::{Class, Described, Field, Foreign, Function, Key, Member, Place, Sort};

/// What is needed of the module.
struct Module {
    /// The base of all its classes, and that of its functions.
    data: usize,
    function: usize,
    native: Py<PyAny>,
    /// Its numbers and `c_void_p`, and how each is read.
    simple: Vec<(Py<PyAny>, Sort)>,
    helpers: [(Py<PyAny>, Helper); 4],
}

static MODULE: OnceLock<Module> = OnceLock::new();

/// The functions of the module that compiled code knows.
#[derive(Clone, Copy, PartialEq)]
pub enum Helper {
    AddressOf,
    ByRef,
    Cast,
    SizeOf,
}

#[repr(C)]
struct Data {
    header: PyObject,
    items: *mut u8,
    owns_items: c_int,
    base: *mut PyObject,
    size: isize,
    length: isize,
    index: isize,
    kept: *mut PyObject,
    room: Room,
}

#[repr(C, align(16))]
struct Room([u8; 16]);

/// What is null here is taken from the class.
#[repr(C)]
struct FunctionPointer {
    data: Data,
    thunk: *mut PyObject,
    callable: *mut PyObject,
    converters: *mut PyObject,
    argument_types: *mut PyObject,
    result_type: *mut PyObject,
    checker: *mut PyObject,
    error_check: *mut PyObject,
    parameter_flags: *mut PyObject,
}

/// A class that has one of these of its own is left to CPython.
const SPECIAL: &str = "__getitem__ __setitem__ __len__ __iter__ __reversed__ __bool__ __getattribute__ __setattr__ \
                       __call__ __del__ _check_retval_";
/// The flags of a function that lets go of the GIL, and does nothing about `errno`.
const PLAIN_CALL: i64 = 1;

pub(super) fn recognize(module: &Bound<'_, PyAny>) -> PyResult<()> {
    if MODULE.get().is_some() {
        return Ok(());
    }
    let get = |name: &str| module.getattr(name).map(Bound::unbind);
    let (data, function) = (module.getattr("Array")?.getattr("__base__")?, module.getattr("_CFuncPtr")?);
    let mut simple = vec![(get("c_void_p")?, Sort::Address)];
    for element in Element::ALL.into_iter().filter(|&element| !element.is_complex() && element != Element::LongLong) {
        let name = element.name().replace("float32", "float").replace("float64", "double");
        simple.push((get(&format!("c_{name}"))?, Sort::Number(element)));
    }
    let helpers = [
        (get("addressof")?, Helper::AddressOf),
        (get("byref")?, Helper::ByRef),
        (get("cast")?, Helper::Cast),
        (get("sizeof")?, Helper::SizeOf),
    ];
    let rows = module.getattr("c_int16")?.mul(3)?.mul(5)?.call0()?;
    let (row, size) =
        (rows.get_item(4)?, |class: &Bound<'_, PyAny>| class.getattr("__basicsize__")?.extract::<usize>());
    let address: usize = module.call_method1("addressof", (&row,))?.extract()?;
    let is_as_expected = (size(&data)?, size(&function)?) == (size_of::<Data>(), size_of::<FunctionPointer>()) && {
        // SAFETY: the object is as large.
        let it = unsafe { &*row.as_ptr().cast::<Data>() };
        (it.items.addr(), it.owns_items, it.base, it.size, it.length, it.index) == (address, 0, rows.as_ptr(), 6, 3, 4)
    };
    if is_as_expected {
        let native = module.py().import("_ctypes")?.into_any().unbind();
        let (data, function) = (data.into_ptr().addr(), function.into_ptr().addr());
        MODULE.get_or_init(|| Module { data, function, native, simple, helpers });
    }
    Ok(())
}

fn module() -> &'static Module {
    MODULE.get().expect("an object of ctypes has been recognized")
}

pub fn helper(object: &Bound<'_, PyAny>) -> Option<Helper> {
    MODULE.get()?.helpers.iter().find(|known| known.0.is(object)).map(|known| known.1)
}

pub fn call_helper<'py>(helper: Helper, arguments: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    module().helpers[helper as usize].0.bind(arguments.py()).call1(arguments)
}

/// The size of a class, and how many items it has if it is an array's.
pub fn measure(class: &Bound<'_, PyAny>) -> Option<(i64, i64)> {
    let size = call_helper(Helper::SizeOf, PyTuple::new(class.py(), [class]).ok()?).ok()?.extract().ok()?;
    Some((size, class.getattr("_length_").and_then(|length| length.extract()).unwrap_or(1)))
}

/// What ctypes gives for a member of `base` that is at `address`.
///
/// # Safety
/// `class` must be a class of ctypes, and `base` an instance of one.
pub unsafe fn new_member<'py>(
    class: &Bound<'py, PyAny>,
    base: &Bound<'py, PyAny>,
    index: isize,
    address: isize,
) -> PyResult<Bound<'py, PyAny>> {
    let member = class.get_type().call_method1(intern!(class.py(), "from_address"), (class, address))?;
    // SAFETY: nothing else has the new object, which has no base yet.
    let data = unsafe { &mut *member.as_ptr().cast::<Data>() };
    (data.base, data.index) = (base.clone().into_ptr(), index);
    Ok(member)
}

/// Whether a class is a function's, if it is of ctypes at all.
#[inline]
unsafe fn is_function(mut class: *mut PyTypeObject) -> Option<bool> {
    // SAFETY: the class is alive, and so are its bases.
    unsafe {
        let module = MODULE.get().filter(|_| ffi::Py_TYPE(class.cast()) != &raw mut ffi::PyType_Type)?;
        while class.addr() != module.data && class.addr() != module.function {
            class = class.as_ref()?.tp_base;
        }
        Some(class.addr() == module.function)
    }
}

#[inline]
pub(super) unsafe fn place<'a>(object: *mut PyObject) -> Option<Place<'a>> {
    // SAFETY: the object is alive, and is read only if it is of ctypes.
    unsafe {
        is_function(ffi::Py_TYPE(object))?;
        let data = &*object.cast::<Data>();
        Some((data.items, true, slice::from_ref(&data.length), &[0]))
    }
}

/// A class gets a new version whenever it or a base is changed, and no version is given out twice.
#[inline]
pub(super) unsafe fn key(object: *mut PyObject) -> Option<Key> {
    // SAFETY: the object is alive, and is read only as what its class says.
    unsafe {
        let class = ffi::Py_TYPE(object);
        let (is_function, version) =
            (is_function(class)?, Some((*class).tp_version_tag as usize).filter(|&it| it > 0)?);
        if !is_function {
            return Some([version, 0, 0, 0]);
        }
        let it = &*object.cast::<FunctionPointer>();
        let address = it.data.items.cast::<usize>().read_unaligned();
        let is_bare = [it.checker, it.error_check, it.parameter_flags].iter().all(|hook| hook.is_null());
        (is_bare && address != 0).then_some([version, address, it.converters.addr(), it.result_type.addr()])
    }
}

/// Looking an attribute up gives a class a version, if it has none.
#[inline]
fn version_of(class: &Bound<'_, PyType>) -> Option<(bool, usize)> {
    // SAFETY: the class is alive.
    unsafe {
        let is_function = is_function(class.as_type_ptr())?;
        if (*class.as_type_ptr()).tp_version_tag == 0 {
            class.getattr(intern!(class.py(), "__init__")).ok()?;
        }
        Some((is_function, (*class.as_type_ptr()).tp_version_tag as usize)).filter(|it| it.1 > 0)
    }
}

#[inline]
pub(super) fn key_with_gil(object: &Bound<'_, PyAny>) -> Option<Key> {
    // SAFETY: the object is alive.
    version_of(&object.get_type()).and_then(|_| unsafe { key(object.as_ptr()) })
}

pub(super) fn key_of_class(class: &Bound<'_, PyType>) -> Option<Key> {
    version_of(class).and_then(|(is_function, version)| (!is_function).then_some([version, 0, 0, 0]))
}

pub(super) fn describe(object: &Bound<'_, PyAny>) -> PyResult<Described> {
    let class = object.get_type();
    if !derives(&class, "CFuncPtr")? {
        return describe_class(&class);
    }
    // SAFETY: it is a function, and each of these is an object or null.
    let (address, [converters, result]) = unsafe {
        let it = &*object.as_ptr().cast::<FunctionPointer>();
        let own = [it.converters, it.result_type].map(|it| Bound::from_borrowed_ptr_or_opt(object.py(), it));
        (it.data.items.cast::<usize>().read_unaligned(), own)
    };
    let held = converters.iter().chain(&result).map(|it| it.clone().unbind()).collect();
    Ok((describe_function(&class, address, converters, result).ok().flatten().map(Foreign::Function), held))
}

fn describe_function<'py>(
    class: &Bound<'py, PyType>,
    address: usize,
    converters: Option<Bound<'py, PyAny>>,
    result: Option<Bound<'py, PyAny>>,
) -> PyResult<Option<Function>> {
    let converters: Option<Vec<_>> = match (converters, class.getattr_opt("_argtypes_")?) {
        (Some(own), _) => Some(own.try_iter()?.collect::<PyResult<_>>()?),
        (_, Some(types)) => {
            Some(types.cast::<PyTuple>()?.iter().map(|it| it.getattr("from_param")).collect::<PyResult<_>>()?)
        }
        _ => None,
    };
    let parameter =
        |converter: Bound<'py, PyAny>| match converter.cast::<PyCFunction>()?.getattr("__name__")?.eq("from_param")? {
            true => member(&converter.getattr("__self__")?),
            false => Err(PyTypeError::new_err("it converts in a way of its own")),
        };
    let parameters = converters.map(|all| all.into_iter().map(parameter).collect::<PyResult<Vec<_>>>()).transpose()?;
    let result = result.map_or_else(|| class.getattr("_restype_"), Ok)?;
    let result = (!result.is_none()).then(|| member(&result)).transpose()?;
    let is_usual = class.getattr("_flags_")?.eq(PLAIN_CALL)? && is_ordinary(class, &[])?;
    Ok(is_usual.then(|| Function { parameters, result, is_plain: is_in_libm(address) }))
}

fn is_in_libm(address: usize) -> bool {
    // SAFETY: `dladdr` takes any address, and on success names a file by a C string.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(std::ptr::without_provenance(address), &raw mut info) != 0
            && !info.dli_fname.is_null()
            && CStr::from_ptr(info.dli_fname).to_bytes().ends_with(b"/libm.so.6")
    }
}

pub(super) fn describe_class(class: &Bound<'_, PyType>) -> PyResult<Described> {
    let described = || {
        let (foreign, attributes) = if derives(class, "Array")? {
            (Foreign::Row(member(&class.getattr("_type_")?)?), &[][..])
        } else if derives(class, "_Pointer")? {
            (Foreign::Pointer(member(&class.getattr("_type_")?)?), &["contents"][..])
        } else if derives(class, "_SimpleCData")? {
            let value = Field { name: "value".into(), offset: 0, index: 0, holds: member(class)? };
            (Foreign::Structure(Class(class.clone().unbind()), vec![value]), &["value"][..])
        } else {
            (Foreign::Structure(Class(class.clone().unbind()), fields(class)?), &[][..])
        };
        PyResult::Ok(is_ordinary(class, attributes)?.then_some(foreign))
    };
    Ok((described().ok().flatten(), Vec::new()))
}

fn derives(class: &Bound<'_, PyType>, base: &str) -> PyResult<bool> {
    class.is_subclass(&module().native.bind(class.py()).getattr(base)?)
}

/// Whether no class statement has had a say in how its instances behave.
fn is_ordinary(class: &Bound<'_, PyType>, attributes: &[&str]) -> PyResult<bool> {
    // SAFETY: it is a live class.
    let is_builtin = |it: &Bound<'_, PyAny>| unsafe {
        ffi::PyType_GetFlags(it.as_ptr().cast()) & ffi::Py_TPFLAGS_IMMUTABLETYPE != 0
    };
    for base in class.mro().iter().filter(|base| !is_builtin(base)) {
        let own = base.getattr("__dict__")?;
        if SPECIAL.split(' ').chain(attributes.iter().copied()).any(|name| own.contains(name).unwrap_or(true)) {
            return Ok(false);
        }
    }
    Ok(is_builtin(class.get_type().as_any()))
}

fn member(class: &Bound<'_, PyAny>) -> PyResult<Member> {
    let class = class.cast::<PyType>()?;
    let sort = match module().simple.iter().find(|known| known.0.is(class)) {
        Some(known) => known.1,
        None if derives(class, "_SimpleCData")? => Sort::Other,
        None => Sort::Object,
    };
    Ok(Member { class: Class(class.clone().unbind()), sort })
}

/// Bit fields are left out, and so are arrays of characters, which are read as strings.
fn fields(class: &Bound<'_, PyType>) -> PyResult<Vec<Field<Member>>> {
    let mut fields: Vec<Field<Member>> = Vec::new();
    for base in class.mro() {
        let own = base.getattr("__dict__")?;
        let Ok(listed) = own.get_item("_fields_") else { continue };
        for (index, entry) in (0..).zip(listed.try_iter()?) {
            let entry = entry?;
            let (name, kind): (String, _) = (entry.get_item(0)?.extract()?, entry.get_item(1)?);
            let (found, code) = (class.getattr(&name)?, kind.getattr("_type_").and_then(|it| it.getattr("_type_")));
            let is_text = derives(kind.cast()?, "Array")?
                && code.is_ok_and(|it| ["c", "u"].iter().any(|c| it.eq(c).unwrap_or(true)));
            if found.is(own.get_item(&name)?) && found.get_type().name()? == "CField" {
                // Of two with one name, the later counts.
                fields.retain(|field| field.name != name);
                if entry.len()? == 2 && !is_text {
                    fields.push(Field {
                        name,
                        offset: found.getattr("offset")?.extract()?,
                        index,
                        holds: member(&kind)?,
                    });
                }
            }
        }
    }
    Ok(fields)
}
