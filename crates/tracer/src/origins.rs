//! Finds the object that an [`Origin`] names. The compiler, the checks of assumptions and the loader all ask here.

use augury_ir::unit::{ConstantId, Origin};
use augury_objects::globals::is_loaded;
use augury_objects::instances;
use augury_objects::species::{foreign, numpy};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyInt, PyModule, PyString, PyTuple, PyType};

use crate::frozen::Frozen;
use crate::{Slot, binding, callee, classes, constants, exceptions, operations, prelude};

/// What `origin` holds now. `known` gives the objects that it is defined by. No code of the user's runs.
pub fn resolve<'py>(py: Python<'py>, origin: &Origin, known: impl Fn(ConstantId) -> Bound<'py, PyAny>) -> Slot<'py> {
    let item =
        |tuple: Bound<'py, PyAny>, index: u32| tuple.cast_into_exact::<PyTuple>().ok()?.get_item(index as usize).ok();
    let class = |id: &ConstantId| known(*id).cast_into::<PyType>().ok();
    let or_missing = |found: Slot<'py>| found.or_else(|| Some(classes::missing(py).clone()));
    match origin {
        Origin::Root | Origin::Seen(_) => None,
        Origin::Text(bytes) => PyBytes::new(py, bytes).call_method1("decode", ("utf-8", "surrogatepass")).ok(),
        Origin::Imported { module, name } => {
            let modules = py.import("sys").ok()?.getattr("modules").ok()?.cast_into::<PyDict>().ok()?;
            namespace(&modules.get_item(module).ok()??)?.get_item(name).ok()?.filter(is_loaded)
        }
        Origin::Prelude(name) => {
            prelude::get(py, name).or_else(|_| prelude::get(py, "__builtins__")?.get_item(name)).ok()
        }
        Origin::Wrapped(wrapper) => callee::unwrapped(&known(*wrapper)),
        Origin::CodeConstant(code, index) => constants::find(&known(*code), *index),
        Origin::Item(tuple, index) => item(known(*tuple), *index),
        Origin::Cell(function, index) => item(binding::closure(&known(*function))?, *index),
        Origin::Attribute(owner, name) => known(*owner).getattr(name).ok(),
        Origin::GetterKeys(getter) => callee::getter_keys(&known(*getter)),
        Origin::Part(owner, index) => {
            Some(known(*owner).cast::<Frozen>().ok()?.get().parts(py).peek(py, *index).clone())
        }
        Origin::Seal(owner) => known(*owner).cast::<Frozen>().ok()?.get().parts(py).seal(py),
        Origin::Descriptor(element) => numpy::descriptor(py, *element),
        Origin::IsPlainException(class) => {
            Some(PyBool::new(py, exceptions::is_plain(&known(*class))).to_owned().into_any())
        }
        Origin::Silence => Some(PyInt::new(py, numpy::silence(py)? as u8).into_any()),
        Origin::Member(id, name) => or_missing(classes::member(&class(id)?, name)),
        Origin::Inherited(id, after, name) => or_missing(classes::inherited(&class(id)?, &known(*after), name)),
        Origin::ForeignLayout(id) => foreign::token_of_class(&known(*id)),
        Origin::Ancestors(id) => Some(classes::ancestors(&class(id)?).into_any()),
        Origin::Seat(id, name) => {
            let seat = instances::seat_of(&class(id)?, &PyString::intern(py, name))?;
            Some(PyInt::new(py, seat.code()).into_any())
        }
        Origin::OwnAttribute(id, name) => or_missing(instances::attribute(&known(*id), &PyString::intern(py, name))?),
        Origin::Code(function) => binding::code(&known(*function)),
        Origin::Defaults(function) => binding::defaults(&known(*function)),
        Origin::KeywordDefault(function, name) => binding::keyword_default(&known(*function), name),
        Origin::CellContents(cell) => operations::cell_contents(&known(*cell)),
        Origin::Global(function, name) => {
            operations::global(&known(*function), &PyString::new(py, name)).ok()?.filter(is_loaded)
        }
        Origin::Variable(owner, _) => {
            binding::globals(&known(*owner)).or_else(|| namespace(&known(*owner)).map(Bound::into_any))
        }
        Origin::ModuleAttribute(module, name) => namespace(&known(*module))?.get_item(name).ok()?.filter(is_loaded),
    }
}

/// The dict of a plain module.
pub fn namespace<'py>(module: &Bound<'py, PyAny>) -> Option<Bound<'py, PyDict>> {
    Some(module.cast_exact::<PyModule>().ok()?.dict())
}
