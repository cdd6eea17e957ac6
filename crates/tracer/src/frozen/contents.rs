//! What one container holds. No code of the user's runs to find out.

use augury_abi::{Container, Tag};
use augury_objects::instances;
use augury_objects::species::{layout_of, size_of_array};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};

use crate::{Slot, callee, classes, tag_of};

pub struct Contents<'py> {
    pub objects: Vec<Slot<'py>>,
    /// All else that can change: the version of a dict, and the shape and the items of an array.
    pub bytes: Vec<u8>,
    /// Whether it can be reached by a way that its reference count does not show.
    pub is_exposed: bool,
}

/// How many items an object has, if it is a container that can be compiled in.
pub fn size(object: &Bound<'_, PyAny>) -> Option<usize> {
    match (tag_of(Some(object)), layout_of(object)) {
        (Tag::Tuple | Tag::List | Tag::Dict | Tag::Set | Tag::FrozenSet, _) => object.len().ok(),
        (_, Some(layout)) => {
            let owns_items = || object.getattr("base").is_ok_and(|base| base.is_none());
            (layout.container == Container::NumPy && !layout.element.is_complex() && owns_items())
                .then(|| size_of_array(object) as usize)
        }
        _ => {
            let (py, class) = (object.py(), classes::class_of(object)?);
            let is_plain = callee::has_type_named(object, &["types.SimpleNamespace"])
                || [py.get_type::<PyAny>(), py.get_type::<PyTuple>()]
                    .iter()
                    .any(|base| instances::is_simple_heir(&class, base));
            (is_plain && !classes::is_enum_member(object)).then_some(0)
        }
    }
}

impl<'py> Contents<'py> {
    /// Of an object that has a [`size`].
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Contents<'py>> {
        let mut this =
            Contents { objects: Vec::new(), bytes: Vec::new(), is_exposed: instances::has_weak_references(object) };
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            this.add_entries(dict);
            augury_objects::keep_version(dict);
            // SAFETY: it is a live dict.
            this.bytes.extend(unsafe { augury_objects::dict_version(dict.as_ptr()) }.to_ne_bytes());
        } else if let Some(class) = classes::class_of(object) {
            this.add_attributes(object, &class)?;
        } else if tag_of(Some(object)) == Tag::Object {
            this.bytes = format!("{:?}{}", layout_of(object), object.getattr("shape")?).into_bytes();
            this.bytes.extend(object.call_method0("tobytes")?.extract::<&[u8]>()?);
        } else {
            this.objects = object.try_iter()?.map(|item| item.map(Some)).collect::<PyResult<_>>()?;
        }
        Ok(this)
    }

    fn add_entries(&mut self, dict: &Bound<'py, PyDict>) {
        self.objects.extend(dict.iter().flat_map(|(key, value)| [Some(key), Some(value)]));
    }

    fn add_attributes(&mut self, instance: &Bound<'py, PyAny>, class: &Bound<'py, PyType>) -> PyResult<()> {
        self.objects.push(Some(class.clone().into_any()));
        self.objects.extend(instance.cast::<PyTuple>().into_iter().flatten().map(Some));
        let py = instance.py();
        let names_of = classes::member(&py.get_type::<PyType>(), "__dict__").expect("a class has a dict");
        for base in classes::ancestors(class).iter().filter(|base| !callee::is_immutable_type(base)) {
            for member in names_of.call_method1("__get__", (base,))?.call_method0("values")?.try_iter()? {
                let slot = Some(member?).filter(|member| callee::has_type_named(member, &["member_descriptor"]));
                self.objects.extend(slot.map(|slot| slot.call_method1("__get__", (instance,)).ok()));
            }
        }
        if classes::has_dict(class) {
            // SAFETY: the instance is alive, and the result is a new reference or null.
            let dict = unsafe {
                Bound::from_owned_ptr_or_err(py, ffi::PyObject_GenericGetDict(instance.as_ptr(), std::ptr::null_mut()))
            }?;
            self.is_exposed |= references_to(&dict) > 2;
            self.add_entries(dict.cast()?);
        }
        Ok(())
    }
}

pub fn references_to(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is alive.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

/// Whether code runs when the object is released.
pub fn has_finalizer(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the type of a live object is alive.
    unsafe { (*object.get_type_ptr()).tp_finalize.is_some() || (*object.get_type_ptr()).tp_del.is_some() }
}
