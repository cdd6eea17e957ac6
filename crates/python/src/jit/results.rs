//! What the rows of `f.map` have given: objects for a list, or cells for an array that are never made objects.

use augury_engine::arrow::ColumnBuilder;
use augury_objects::{Hold, to_python, unbox};
use augury_runtime::{Tag, Tags, Value};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;
use rustc_hash::FxHashSet;

use crate::pipeline::Buffer;

#[pyclass(module = "augury._native")]
pub struct Results {
    /// None if every result is boxed.
    cells: Option<ColumnBuilder>,
    /// The results that are not among the cells, or only as marks.
    objects: Vec<Py<PyAny>>,
}

/// The same, as a thread without the GIL gathers it.
pub struct Unboxed {
    cells: Option<ColumnBuilder>,
    values: Vec<Value>,
}

#[pymethods]
impl Results {
    #[new]
    pub fn new(are_boxed: bool) -> Results {
        Results { cells: (!are_boxed).then(ColumnBuilder::default), objects: Vec::new() }
    }

    fn __len__(&self) -> usize {
        self.len()
    }

    /// A result of each type, in the order in which they first came. NaN counts as a type of its own.
    fn examples<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (mut tags, mut types, mut latest) = (Tags::of(&[]), FxHashSet::default(), std::ptr::null_mut());
        let mut is_new = |object: &&Py<PyAny>| {
            let class = object.bind(py).get_type_ptr();
            std::mem::replace(&mut latest, class) != class && types.insert(class)
        };
        let Some(cells) = &self.cells else {
            return Ok(self.objects.iter().filter(is_new).map(|object| object.bind(py).clone()).collect());
        };
        let (mut examples, mut objects) = (Vec::new(), self.objects.iter());
        let all = cells.tags();
        let is_uniform =
            self.objects.is_empty() && all.iter().fold(true, |is_uniform, &tag| is_uniform & (tag == all[0]));
        for (row, &tag) in all.iter().enumerate().take(if is_uniform { 1 } else { all.len() }) {
            if tag == Tag::Object {
                examples.extend(objects.next().filter(&mut is_new).map(|object| object.bind(py).clone()));
            } else if !tags.has(tag) {
                tags |= tag;
                let value = cells.cells().nth(row).and_then(|cell| cell.value()).expect("it is no mark");
                examples.push(to_python(py, &value)?);
            }
        }
        Ok(examples)
    }

    fn count_none(&self, py: Python<'_>) -> usize {
        match &self.cells {
            Some(cells) => cells.tags().iter().filter(|&&tag| tag == Tag::None).count(),
            None => self.objects.iter().filter(|object| object.is_none(py)).count(),
        }
    }

    /// Gives them all up as the buffers of an array, unless one is no cell of the type with that name.
    fn take_array(&mut self, kind: &str, nan_is_null: bool) -> Option<Vec<Buffer>> {
        let tag = Tag::ALL.iter().copied().find(|tag| tag.type_name() == kind)?;
        let built = self.cells.as_mut()?.take_as(tag, nan_is_null)?;
        self.objects.clear();
        Some(Buffer::all_of(built))
    }

    /// Gives them all up as a list.
    pub fn take_list<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut items = std::mem::take(&mut self.objects);
        if let Some(cells) = self.cells.as_mut().map(std::mem::take).filter(|it| it.tags().len() > items.len()) {
            let mut objects = items.into_iter();
            items = Vec::with_capacity(cells.tags().len());
            for cell in cells.cells() {
                items.push(match cell.value() {
                    Some(value) => to_python(py, &value)?.unbind(),
                    None => objects.next().expect("each mark has an object"),
                });
            }
        }
        // SAFETY: a `Py` is a pointer to a live object. The new list has a place for each, and takes over its reference.
        unsafe {
            let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(items.len() as isize))?;
            if !items.is_empty() {
                let places = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
                places.copy_from_nonoverlapping(items.as_ptr().cast(), items.len());
                items.set_len(0);
            }
            Ok(list.cast_into_unchecked())
        }
    }
}

impl Results {
    #[inline]
    pub fn len(&self) -> usize {
        self.cells.as_ref().map_or(self.objects.len(), |cells| cells.tags().len())
    }

    pub fn are_boxed(&self) -> bool {
        self.cells.is_none()
    }

    pub fn reserve(&mut self, rows: usize) {
        match &mut self.cells {
            // The offsets of text are one more than its cells.
            Some(cells) => cells.reserve(rows + 1, cells.text_per_row()),
            None => self.objects.reserve(rows),
        }
    }

    #[inline(always)]
    pub fn push_value(&mut self, py: Python<'_>, value: &Value) -> PyResult<()> {
        if !self.cells.as_mut().is_some_and(|cells| cells.push(value)) {
            self.objects.push(to_python(py, value)?.unbind());
        }
        Ok(())
    }

    #[inline]
    pub fn push_object(&mut self, object: Bound<'_, PyAny>) {
        // SAFETY: the object outlives its value.
        if !self.cells.as_mut().is_some_and(|cells| cells.push(&unsafe { unbox(object.as_ptr(), Hold::Pinned) })) {
            self.objects.push(object.unbind());
        }
    }

    pub fn append(&mut self, mut other: Results) {
        if let (Some(cells), Some(more)) = (&mut self.cells, &other.cells) {
            cells.append(more);
        }
        self.objects.append(&mut other.objects);
    }
}

impl Unboxed {
    /// For about so many more rows of the same kind.
    pub fn like(results: &Results, rows: usize) -> Unboxed {
        let with_room = |like: &ColumnBuilder| {
            let mut cells = ColumnBuilder::default();
            cells.reserve(rows, like.text_per_row());
            cells
        };
        let values = Vec::with_capacity(if 2 * results.objects.len() > results.len() { rows } else { 0 });
        Unboxed { cells: results.cells.as_ref().map(with_room), values }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        if !self.cells.as_mut().is_some_and(|cells| cells.push(&value)) {
            self.values.push(value);
        }
    }

    pub fn boxed(self, py: Python<'_>) -> PyResult<Results> {
        let objects = self.values.into_iter().map(|value| Ok(to_python(py, &value)?.unbind()));
        Ok(Results { cells: self.cells, objects: objects.collect::<PyResult<_>>()? })
    }
}
