//! Memory that is laid out as in C: the objects of ctypes, and NumPy's records.
//!
//! What such an object is made of does not fit in a species, so it is written down once, as a [`Foreign`], and the
//! species has its number. Only a thread with the GIL can describe an object. Any thread can recognize one that is
//! like it, by a [`Key`]: a few words that change whenever the description would.

use std::sync::RwLock;

use augury_abi::{Container, Element, Layout};
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyType;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Extent, ctypes, records};

#[derive(PartialEq)]
pub enum Foreign {
    /// An array of ctypes.
    Row(Member),
    Pointer(Member),
    /// Of this class. A union is one too, and so is a number of ctypes, whose field is `value`.
    Structure(Class, Vec<Field<Member>>),
    Function(Function),
    /// An array with one axis. Its records lie `stride` apart if that is known, and at multiples of `alignment`.
    Records {
        record: u16,
        stride: Option<i64>,
        alignment: i64,
        fields: Vec<RecordField>,
    },
    Record(Vec<RecordField>),
}

/// The type of an item, a field, a parameter or a result.
#[derive(PartialEq)]
pub struct Member {
    pub class: Class,
    pub sort: Sort,
}

/// What Python gets when it reads a member.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Number(Element),
    /// An int, or None for zero.
    Address,
    /// An instance of the class that shares the memory.
    Object,
    Other,
}

#[derive(PartialEq)]
pub struct Field<T> {
    pub name: String,
    pub offset: i64,
    /// Its place among the fields.
    pub index: i64,
    pub holds: T,
}

/// Its element, and whether it is an attribute as well as an item.
pub type RecordField = Field<(Element, bool)>;

#[derive(PartialEq)]
pub struct Function {
    /// `None` without `argtypes`.
    pub parameters: Option<Vec<Member>>,
    pub result: Option<Member>,
    /// Whether it is known neither to wait nor to call back, so that it can do without letting go of the GIL.
    pub is_plain: bool,
}

pub struct Class(pub Py<PyType>);

impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        self.0.is(&other.0)
    }
}

pub(super) type Key = [usize; 4];

/// A description, and the objects whose addresses are in its key.
pub(super) type Described = (Option<Foreign>, Vec<Py<PyAny>>);

/// They are never forgotten. Each has an object that stands for it in assumptions.
static DESCRIPTIONS: RwLock<Vec<&'static (Foreign, Py<PyAny>)>> = RwLock::new(Vec::new());
static KNOWN: RwLock<FxHashMap<Key, Entry>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

type Entry = (Option<Container>, Vec<Py<PyAny>>);

const MOST_DESCRIPTIONS: usize = 8192;
const MOST_KEYS: usize = 4096;

fn entry(number: u16) -> &'static (Foreign, Py<PyAny>) {
    DESCRIPTIONS.read().expect("nothing panics with this lock")[usize::from(number)]
}

pub fn description(layout: Layout) -> Option<&'static Foreign> {
    Some(&entry(layout.container.description()?).0)
}

/// The layout of the instances of a class of ctypes, other than a function's.
pub fn layout_of_class(class: &Bound<'_, PyAny>) -> Option<Layout> {
    let class = class.cast::<PyType>().ok()?;
    learn(class.py(), ctypes::key_of_class(class)?, || ctypes::describe_class(class)).map(Layout::foreign)
}

/// An object that is the same for as long as that layout is.
pub fn token_of_class<'py>(class: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    Some(entry(layout_of_class(class)?.container.description()?).1.bind(class.py()).clone())
}

/// Whether an iterator over an array can take each step with no check.
pub fn is_steppable(layout: Layout) -> bool {
    match description(layout) {
        Some(Foreign::Row(Member { sort: Sort::Number(element), .. })) => *element != Element::UInt64,
        Some(Foreign::Row(item)) => item.sort == Sort::Object,
        other => matches!(other, None | Some(Foreign::Records { .. })),
    }
}

/// Describes an object, if it is foreign and nothing like it is known.
#[inline]
pub(super) fn meet(object: &Bound<'_, PyAny>) -> Option<Container> {
    // SAFETY: the object is alive.
    match unsafe { records::key(object.as_ptr()) } {
        Some(key) => learn(object.py(), key, || records::describe(object, key)),
        None => learn(object.py(), ctypes::key_with_gil(object)?, || ctypes::describe(object)),
    }
}

fn look_up(key: &Key) -> Option<Option<Container>> {
    KNOWN.read().ok()?.get(key).map(|entry| entry.0)
}

fn learn(py: Python<'_>, key: Key, describe: impl FnOnce() -> PyResult<Described>) -> Option<Container> {
    look_up(&key).unwrap_or_else(|| {
        let (foreign, held) = describe().ok()?;
        let container = foreign.and_then(|foreign| {
            let has_length = matches!(foreign, Foreign::Row(_) | Foreign::Records { .. });
            number_of(py, foreign).map(if has_length { Container::Rows } else { Container::Single })
        });
        // A reader may have been left behind by `fork`, so this does not wait.
        let mut known = KNOWN.try_write().ok()?;
        let forgotten = (known.len() >= MOST_KEYS).then(|| std::mem::take(&mut *known));
        let replaced = known.insert(key, (container, held));
        drop(known);
        drop((forgotten, replaced));
        container
    })
}

pub(super) fn number_of(py: Python<'_>, foreign: Foreign) -> Option<u16> {
    let token = py.get_type::<PyAny>().call0().ok()?.unbind();
    let mut all = DESCRIPTIONS.write().ok()?;
    let found = all.iter().position(|known| known.0 == foreign);
    if found.is_none() && all.len() < MOST_DESCRIPTIONS {
        all.push(Box::leak(Box::new((foreign, token))));
        return Some(all.len() as u16 - 1);
    }
    drop(all);
    found.map(|number| number as u16)
}

#[inline]
pub(super) unsafe fn extent<'a>(object: *mut PyObject) -> Option<Extent<'a>> {
    // SAFETY: the object is alive.
    unsafe {
        let container = look_up(&records::key(object).or_else(|| ctypes::key(object))?)??;
        Some(Extent { container, ..bare_extent(object)? })
    }
}

/// All but the container. This still holds when the object's key has been forgotten.
#[inline]
pub(super) unsafe fn bare_extent<'a>(object: *mut PyObject) -> Option<Extent<'a>> {
    // SAFETY: the object is alive.
    let (data, is_writable, lengths, strides) = unsafe { ctypes::place(object).or_else(|| records::place(object)) }?;
    Some(Extent { container: Container::Single(0), element: Element::UInt8, data, is_writable, lengths, strides })
}

/// An address, whether it is writable, a length and a stride.
pub(super) type Place<'a> = (*mut u8, bool, &'a [isize], &'a [isize]);
