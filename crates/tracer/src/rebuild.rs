//! Makes real objects of virtual ones, and frames of a shape.

use std::rc::Rc;

use augury_abi::Tag;
use augury_ir::generic::Display;
use augury_ir::shape::{Form, Part, Place, Recipe, Shape};
use augury_ir::unit::{ConstantId, ContextId};
use augury_objects::instances;
use augury_objects::species::ctypes::{self, Helper};
use augury_objects::species::{self, numpy, records};
use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyList, PyString, PyTuple};

use crate::frozen::Frozen;
use crate::operations::{self, Position};
use crate::profile::Context;
use crate::{Frame, Generator, Slot, exceptions};

/// The objects that a unit's tables refer to.
pub trait References {
    fn constant<'py>(&self, py: Python<'py>, id: ConstantId) -> &Bound<'py, PyAny>;
    fn context(&self, id: ContextId) -> &Rc<Context>;

    /// The exception of a [`Recipe::Thrown`].
    fn thrown<'py>(&self, exits: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>;

    fn position<'a, 'py>(&'a self, py: Python<'py>, place: Place) -> Position<'a, 'py> {
        Position { context: self.context(place.context), home: self.constant(py, place.home), pc: place.pc }
    }
}

/// The frames that `shape` describes, outermost first, and the exception that they are handling.
pub fn frames<'py>(
    py: Python<'py>,
    references: &impl References,
    shape: &Shape,
    leaves: &mut dyn Iterator<Item = Slot<'py>>,
) -> PyResult<(Vec<Frame>, Slot<'py>)> {
    let mut rebuilder = Rebuilder { py, references, leaves, made: Vec::new(), numbers: Vec::new() };
    let mut slots = rebuilder.parts(&shape.parts)?.into_iter();
    let handled = slots.next().flatten();
    let mut frames = Vec::new();
    for frame_shape in &shape.frames {
        let generator = slots.next().flatten().map(Bound::cast_into::<Generator>).transpose()?.map(Bound::unbind);
        let registers = slots.by_ref().take(usize::from(frame_shape.registers));
        frames.push(Frame { generator, ..frame(py, references, frame_shape.place, registers) });
    }
    Ok((frames, handled))
}

fn frame<'py>(
    py: Python<'py>,
    references: &impl References,
    place: Place,
    slots: impl Iterator<Item = Slot<'py>>,
) -> Frame {
    let Position { context, home, pc } = references.position(py, place);
    let mut registers: Vec<_> = slots.map(|slot| slot.map(Bound::unbind)).collect();
    registers.resize_with(context.code.graph.registers, || None);
    Frame { context: context.clone(), home: home.clone().unbind(), pc, registers, generator: None }
}

struct Rebuilder<'a, 'py, R> {
    py: Python<'py>,
    references: &'a R,
    leaves: &'a mut dyn Iterator<Item = Slot<'py>>,
    /// The objects with an identity, in the order in which they begin.
    made: Vec<Slot<'py>>,
    /// The numbers, each with its form and its fields. One that is a NaN is found in a list only by identity.
    numbers: Vec<(Form, Vec<Slot<'py>>, Slot<'py>)>,
}

impl<'py, R: References> Rebuilder<'_, 'py, R> {
    fn parts(&mut self, parts: &[Part]) -> PyResult<Vec<Slot<'py>>> {
        parts.iter().map(|part| self.part(part)).collect()
    }

    fn part(&mut self, part: &Part) -> PyResult<Slot<'py>> {
        let (form, fields) = match part {
            Part::Empty => return Ok(None),
            Part::Leaf => return Ok(self.leaves.next().flatten()),
            Part::Again(index) => return Ok(self.made[*index as usize].clone()),
            Part::Object(form, fields) => (form, fields),
        };
        let index = self.made.len();
        self.made.extend(form.has_identity().then_some(None));
        let fields = self.parts(fields)?;
        let addresses = |slots: &[Slot<'py>]| slots.iter().flatten().map(Bound::as_ptr).collect::<Vec<_>>();
        let is_same = |known: &&(Form, Vec<_>, _)| known.0 == *form && addresses(&known.1) == addresses(&fields);
        if let Some((.., number)) = self.numbers.iter().find(is_same) {
            return Ok(number.clone());
        }
        let made = Some(object(self.py, self.references, form, &fields)?);
        self.numbers.extend(form.is_number().then(|| (form.clone(), fields, made.clone())));
        if form.has_identity() {
            self.made[index].clone_from(&made);
        }
        Ok(made)
    }
}

/// The object that a virtual one stands for. Virtual objects never form a cycle.
pub fn object<'py>(
    py: Python<'py>,
    references: &impl References,
    form: &Form,
    fields: &[Slot<'py>],
) -> PyResult<Bound<'py, PyAny>> {
    let field = |index: usize| fields[index].as_ref().expect("this field is never absent");
    let all = || PyTuple::new(py, fields.iter().flatten().collect::<Vec<_>>());
    let builtin = |name: &str| crate::prelude::get(py, "__builtins__")?.get_item(name);
    let iterator_at = |sequence: &Bound<'py, PyAny>, is_reversed: bool, index: i64| {
        let iterator =
            if is_reversed { builtin("reversed")?.call1((sequence,))? } else { sequence.try_iter()?.into_any() };
        iterator.call_method1(pyo3::intern!(py, "__setstate__"), (index,))?;
        PyResult::Ok(iterator)
    };
    let sequence_iterator = |is_reversed: bool, index: i64| match field(0).cast_exact::<PyList>() {
        Ok(list) => list_iterator(list, index, |index| iterator_at(list, is_reversed, index)),
        Err(_) => iterator_at(field(0), is_reversed, index),
    };
    Ok(match form {
        Form::Tuple => all()?.into_any(),
        Form::List => all()?.to_list().into_any(),
        Form::Dict(keys) => {
            let dict = PyDict::new(py);
            keys.iter().zip(fields).try_for_each(|(&key, value)| dict.set_item(references.constant(py, key), value))?;
            dict.into_any()
        }
        Form::Slice => operations::build(Display::Slice, all()?)?,
        Form::Range => builtin("range")?.call1(all()?)?,
        Form::Cell => operations::new_cell(py, fields[0].as_ref())?,
        Form::Function { home } => operations::make_function(references.constant(py, *home), fields)?,
        Form::Method(name) => field(0).getattr(&**name)?,
        &Form::Bound { function } => references.constant(py, function).call_method1("__get__", (field(0),))?,
        Form::Super { .. } => builtin("super")?.call1(all()?)?,
        Form::Instance { class, attributes } => {
            let values = attributes.iter().zip(fields.iter().flatten());
            let attributes = values.map(|(&(name, seat), value)| (references.constant(py, name), seat, value.clone()));
            instances::make(references.constant(py, *class).cast()?, attributes)?
        }
        Form::Frozen(piece) => {
            let whole =
                references.constant(py, piece.owner).cast::<Frozen>()?.get().parts(py).hand_out(py, piece.index);
            if piece.path.is_empty() { whole } else { whole.get_item(PyTuple::new(py, &*piece.path)?)? }
        }
        &Form::Record { class } => {
            builtin("tuple")?.call_method1("__new__", (references.constant(py, class), all()?))?
        }
        &Form::EntryIterator { view, index, size } => {
            let iterator = field(0).call_method0(view.method())?.try_iter()?.into_any();
            // SAFETY: it is a new iterator over a dict, which had no gaps among its entries when the loop began.
            unsafe {
                augury_objects::place_iterator(
                    iterator.as_ptr(),
                    size as usize,
                    index as usize,
                    (size - index) as usize,
                )
            };
            iterator
        }
        Form::View(view) => field(0).call_method0(view.method())?,
        Form::ItemGetter => crate::prelude::get(py, "itemgetter")?.call1(field(0).cast::<PyTuple>()?)?,
        Form::Scalar { or: Some(tag), .. } if field(1).is_truthy()? => builtin(tag.type_name())?.call1((field(0),))?,
        Form::Scalar { element, or } => {
            numpy::new_scalar(*element, all_of(py, &fields[..fields.len() - usize::from(or.is_some())])?)?
        }
        Form::Complex => PyComplex::from_doubles(py, field(0).extract()?, field(1).extract()?).into_any(),
        Form::Vec4 => species::make_vec4(field(0).cast::<PyTuple>().cloned().or_else(|_| all())?)?,
        Form::Array(layout) => {
            let numbers: Vec<isize> = all_of(py, &fields[3..])?.extract()?;
            let ((lengths, strides), data) = (numbers.split_at(layout.rank.into()), field(1).extract::<isize>()?);
            // SAFETY: compiled code has checked the bounds of the view.
            unsafe { numpy::new_view(field(0), layout.element, data as usize, field(2).extract()?, lengths, strides) }?
        }
        Form::Member { class: None, .. } => records::new_record(field(5), field(6))?,
        Form::Member { class: Some(class), .. } => {
            let (class, index, address) = (references.constant(py, *class), field(6).extract()?, field(1).extract()?);
            // SAFETY: compiled code has found both to be of ctypes.
            unsafe { ctypes::new_member(class, field(5), index, address) }?
        }
        Form::Pointer { class, .. } => {
            ctypes::call_helper(Helper::Cast, PyTuple::new(py, [field(0), references.constant(py, *class)])?)?
        }
        Form::Reference => ctypes::call_helper(Helper::ByRef, all()?)?,
        Form::Expression(_) => unreachable!("an exit goes back to before an expression"),
        Form::ArrayIterator { is_reversed, .. } => iterator_at(field(0), *is_reversed, field(1).extract()?)?,
        Form::Counter { .. } => builtin("range")?.call1(all()?)?.try_iter()?.into_any(),
        Form::RangeIterator => {
            let stop = field(0).add(field(1).mul(field(2))?)?;
            builtin("range")?.call1((field(0), stop, field(2)))?.try_iter()?.into_any()
        }
        Form::SequenceIterator { is_reversed } => sequence_iterator(*is_reversed, field(1).extract()?)?,
        Form::TextIterator { is_reversed } => {
            let before = field(0).call_method1("encode", ("utf-8", "surrogatepass"))?;
            let before = &before.extract::<&[u8]>()?[..field(1).extract()?];
            let count = before.iter().filter(|&byte| byte & 0xC0 != 0x80).count() as i64;
            iterator_at(field(0), *is_reversed, count - i64::from(*is_reversed))?
        }
        Form::BytesIterator => iterator_at(field(0), false, field(1).extract()?)?,
        &Form::FixedIterator { index, last: None } => sequence_iterator(false, index.into())?,
        &Form::FixedIterator { index, last: Some(last) } => {
            sequence_iterator(true, i64::from(last) - i64::from(index))?
        }
        Form::SpentIterator(tag) => {
            let empty = match tag {
                Tag::List => PyList::empty(py).into_any(),
                Tag::Str => PyString::new(py, "").into_any(),
                _ => PyTuple::empty(py).into_any(),
            };
            let mut iterator = empty.try_iter()?;
            iterator.next();
            iterator.into_any()
        }
        Form::Cursor(_) => field(0).clone(),
        Form::Enumerate => builtin("enumerate")?.call1(all()?)?,
        Form::Zip => builtin("zip")?.call1(all()?)?,
        Form::Generator(place) => {
            Generator::new(py, place.map(|place| frame(py, references, place, fields.iter().cloned())))?.into_any()
        }
        Form::Exception { recipe, trail } => {
            let exception = exceptions::while_handling(fields[0].as_ref(), || match recipe {
                Recipe::Construct => {
                    let made = field(1).call1(all_of(py, &fields[2..])?)?;
                    Ok(if trail.is_empty() {
                        made
                    } else {
                        exceptions::value(py, exceptions::chained(py, PyErr::from_value(made)))
                    })
                }
                Recipe::Thrown => references.thrown(field(2)),
                Recipe::Replay(place) => match operations::perform(&references.position(py, *place), &fields[2..]) {
                    Err(error) => Ok(exceptions::value(py, error)),
                    Ok(_) => Err(PySystemError::new_err("a model named an exception that CPython does not raise")),
                },
            })?;
            trace(references, &exception, trail);
            exception
        }
    })
}

/// Adds frames to a traceback, innermost first.
pub fn trace(references: &impl References, exception: &Bound<'_, PyAny>, trail: &[Place]) {
    for &place in trail {
        exceptions::add_to_traceback(exception, &references.position(exception.py(), place), Vec::new());
    }
}

fn all_of<'py>(py: Python<'py>, slots: &[Slot<'py>]) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, slots.iter().flatten().collect::<Vec<_>>())
}

/// An iterator over a list that may have shrunk. `__setstate__` would move an index past the end back into the list, so
/// the list is padded for that moment.
fn list_iterator<'py>(
    list: &Bound<'py, PyList>,
    index: i64,
    make: impl Fn(i64) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let length = list.len();
    (length as i64..=index).try_for_each(|_| list.append(list.py().None()))?;
    let iterator = make(index);
    if list.len() > length {
        list.del_slice(length, list.len())?;
    }
    iterator
}
