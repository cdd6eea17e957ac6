//! What is being called: a function to trace, something that models know by name, or neither.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{LazyLock, OnceLock};

use augury_abi::Tag;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyModule, PyString, PyType};
use rustc_hash::FxHashMap;

use crate::frozen::Frozen;
use crate::interpreter::tag_of;
use crate::{Slot, UnderGil, binding, interruptions, prelude, twins};

pub enum Callee<'py> {
    Function(Bound<'py, PyAny>),
    /// A builtin, or a library function that has a model or a twin. A method of a builtin value has a receiver.
    Named {
        name: Rc<str>,
        receiver: Slot<'py>,
    },
    Frozen(Bound<'py, Frozen>),
    Unknown,
}

/// Library functions that are written in Python, and that the specializer knows by name.
const INLINED: &[&str] = &["numpy.full", "numpy.ones"];

/// Gives the function inside a `jit` wrapper.
pub type Unwrap = for<'py> fn(&Bound<'py, PyAny>) -> Slot<'py>;

static UNWRAP: OnceLock<Unwrap> = OnceLock::new();

pub fn set_unwrap(unwrap: Unwrap) {
    UNWRAP.get_or_init(|| unwrap);
}

pub fn unwrapped<'py>(callee: &Bound<'py, PyAny>) -> Slot<'py> {
    UNWRAP.get()?(callee)
}

pub fn describe<'py>(callee: &Bound<'py, PyAny>) -> Callee<'py> {
    let named = |name: Option<Rc<str>>| name.map(|name| Callee::Named { name, receiver: None });
    if let Some(code) = binding::code(callee) {
        let is_modelled =
            |name: &Rc<str>| has_model(name) || twins::exists(callee.py(), name) || INLINED.contains(&&**name);
        return named(name_of(callee, &code, 0).filter(is_modelled))
            .unwrap_or_else(|| Callee::Function(callee.clone()));
    }
    let inner = unwrapped(callee);
    if let Ok(frozen) = inner.as_ref().unwrap_or(callee).cast_exact::<Frozen>() {
        return Callee::Frozen(frozen.clone());
    } else if let Some(function) = inner.filter(binding::is_function) {
        return Callee::Function(function);
    }
    if callee.is_instance_of::<PyCFunction>() {
        // SAFETY: it is a builtin function. Its definition outlives it, and its receiver may be null.
        let (definition, receiver) = unsafe {
            let function = &*callee.as_ptr().cast::<ffi::PyCFunctionObject>();
            (&*function.m_ml, Bound::from_borrowed_ptr_or_opt(callee.py(), function.m_self))
        };
        let tag = tag_of(receiver.as_ref());
        if !matches!(tag, Tag::Object | Tag::Absent) {
            // SAFETY: a definition's name is a C string.
            let method = unsafe { std::ffi::CStr::from_ptr(definition.ml_name) }.to_string_lossy();
            return Callee::Named { name: format!("{}.{method}", tag.type_name()).into(), receiver };
        }
        if let Some(owner) = receiver.filter(|owner| owner.is_instance_of::<PyModule>() || is_immutable_type(owner)) {
            return named(name_of(callee, &owner, std::ptr::from_ref(definition) as usize)).unwrap_or(Callee::Unknown);
        }
    }
    if let Some(method) = counter_method(callee) {
        return method;
    }
    let is_lasting = is_immutable_type(callee)
        || has_type_named(
            callee,
            &["method_descriptor", "wrapper_descriptor", "numpy.ufunc", "numpy._ArrayFunctionDispatcher"],
        );
    let name = match is_lasting {
        true => name_of(callee, callee, 0),
        false if may_have_name(callee) => look_up_name(callee),
        false => None,
    };
    named(name).unwrap_or(Callee::Unknown)
}

/// A bound method of a `Counter` that has a twin. Unlike those of the other containers, it is written in Python.
fn counter_method<'py>(callee: &Bound<'py, PyAny>) -> Option<Callee<'py>> {
    let [function, receiver] = unbind(callee).filter(|[_, receiver]| tag_of(Some(receiver)) == Tag::Counter)?;
    let name = name_of(&function, &binding::code(&function)?, 0).filter(|name| twins::exists(callee.py(), name))?;
    Some(Callee::Named { name, receiver: Some(receiver) })
}

/// The name and the receiver of a method such as `found.append`, which loops like to look up once.
pub(crate) fn container_method<'py>(callee: &Bound<'py, PyAny>) -> Option<(Rc<str>, Bound<'py, PyAny>)> {
    let function = callee.cast_exact::<PyCFunction>().ok()?;
    // SAFETY: it is a builtin function.
    let fields = unsafe { &*function.as_ptr().cast::<ffi::PyCFunctionObject>() };
    if !fields.m_module.is_null() || !fields.m_weakreflist.is_null() {
        return None;
    }
    let Callee::Named { name, receiver: Some(receiver) } = describe(function) else { return None };
    let is_container = matches!(tag_of(Some(&receiver)), Tag::List | Tag::Dict | Tag::Set | Tag::Deque);
    let (_, method) = name.rsplit_once('.').filter(|_| is_container && has_model(&name))?;
    receiver.getattr(method).and_then(|own| own.eq(callee)).ok()?.then(|| (method.into(), receiver))
}

/// The function and the receiver of a bound method.
pub fn unbind<'py>(callee: &Bound<'py, PyAny>) -> Option<[Bound<'py, PyAny>; 2]> {
    let field = |name| has_type_named(callee, &["method"]).then(|| callee.getattr(name).ok())?;
    Some([field(pyo3::intern!(callee.py(), "__func__"))?, field(pyo3::intern!(callee.py(), "__self__"))?])
}

/// The tuple of the keys that `callee` looks up, if it is an `operator.itemgetter`.
pub fn getter_keys<'py>(callee: &Bound<'py, PyAny>) -> Slot<'py> {
    has_type_named(callee, &["operator.itemgetter"])
        .then(|| callee.call_method0("__reduce__").ok()?.get_item(1).ok())?
}

pub fn has_model(name: &str) -> bool {
    augury_runtime::models::all().named(name).next().is_some()
}

/// Whether a profile may keep `callee` alive: it must hold nothing whose release could be noticed.
pub(crate) fn can_be_remembered(callee: &Bound<'_, PyAny>) -> bool {
    match describe(callee) {
        Callee::Function(function) => binding::closure(&function).is_none() && binding::defaults(&function).is_none(),
        Callee::Named { receiver, .. } => receiver.is_none(),
        Callee::Frozen(_) => false,
        Callee::Unknown => callee.is_instance_of::<PyType>(),
    }
}

pub fn is_immutable_type(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: it is a live type.
    object
        .cast::<PyType>()
        .is_ok_and(|class| unsafe { ffi::PyType_GetFlags(class.as_type_ptr()) } & ffi::Py_TPFLAGS_IMMUTABLETYPE != 0)
}

#[inline]
fn has_name(class: *mut ffi::PyTypeObject, names: &[&str]) -> bool {
    // SAFETY: callers pass a live type, whose name is a C string.
    let (first, name) = unsafe { (*(*class).tp_name as u8, || std::ffi::CStr::from_ptr((*class).tp_name)) };
    names.iter().any(|known| known.as_bytes()[0] == first && known.as_bytes() == name().to_bytes())
}

/// Whether the C name of the object's type is one of `names`, and no Python class has merely taken that name.
#[inline]
pub fn has_type_named(object: &Bound<'_, PyAny>, names: &[&str]) -> bool {
    has_name(object.get_type_ptr(), names) && is_immutable_type(object.get_type().as_any())
}

/// The few callables that have a name although they cannot be remembered by it.
fn may_have_name(callee: &Bound<'_, PyAny>) -> bool {
    match callee.cast::<PyType>() {
        Ok(class) => has_name(class.as_type_ptr(), &["Counter"]),
        Err(_) if has_type_named(callee, &["method", "builtin_function_or_method"]) => {
            let owner = callee.getattr(pyo3::intern!(callee.py(), "__self__"));
            owner.is_ok_and(|owner| owner.is_none() || has_name(owner.get_type_ptr(), &["Random", "Counter"]))
        }
        Err(_) if has_name(callee.get_type_ptr(), &["functools._lru_cache_wrapper"]) => {
            let name = callee.getattr(pyo3::intern!(callee.py(), "__name__"));
            name.is_ok_and(|name| name.cast_exact::<PyString>().is_ok_and(|name| name == "urlsplit"))
        }
        Err(_) => false,
    }
}

fn look_up_name(callee: &Bound<'_, PyAny>) -> Option<Rc<str>> {
    let py = callee.py();
    let name = interruptions::postponed(py, || prelude::get(py, "public_name")?.call1((callee,))).ok()?;
    name.extract::<Option<String>>().ok()?.map(Rc::from)
}

/// The name of `callee`, remembered under `key` and `detail`. Users' own functions are not remembered.
fn name_of(callee: &Bound<'_, PyAny>, key: &Bound<'_, PyAny>, detail: usize) -> Option<Rc<str>> {
    type Names = FxHashMap<(usize, usize), (Py<PyAny>, Option<Rc<str>>)>;
    static NAMES: LazyLock<UnderGil<RefCell<Names>>> = LazyLock::new(UnderGil::default);
    const MOST_NAMES: usize = 4096;
    let (names, address) = (NAMES.get(callee.py()), (key.as_ptr() as usize, detail));
    if let Some((_, name)) = names.borrow().get(&address) {
        return name.clone();
    }
    let name = look_up_name(callee);
    if names.borrow().len() >= MOST_NAMES {
        drop(names.take());
    }
    let _earlier = names.borrow_mut().insert(address, (key.clone().unbind(), name.clone()));
    name
}
