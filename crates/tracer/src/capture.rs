//! Takes a frame apart, so that machine code can go on with it. This is the reverse of [`crate::rebuild`].
//!
//! An iterator, a generator, a method or a cell that nothing outside the frame refers to becomes virtual again.

use std::rc::Rc;

use augury_abi::{Tag, Tags};
use augury_ir::shape::{Form, FrameShape, Part, Piece, Place, Shape};
use augury_ir::unit::{ConstantId, ContextId};
use pyo3::IntoPyObjectExt;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PySlice, PyTuple};
use rustc_hash::FxHashMap;

use crate::frozen::{Frozen, Withheld};
use crate::profile::Context;
use crate::{Frame, Generator, Slot, binding, callee, operations, tag_of};

/// Where machine code starts, and with what. The places in the shape index `contexts` and `homes`.
pub struct Start {
    pub shape: Shape,
    pub contexts: Vec<Rc<Context>>,
    /// The owners of the frozen data in the shape are among them.
    pub homes: Vec<Py<PyAny>>,
    pub leaves: Vec<Given>,
    /// Whether the frame was running already, and hands over its references. A caller lends its arguments.
    pub is_mid_call: bool,
}

/// What is known of one leaf at the start.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Given {
    /// It is the next argument, and has one of these tags.
    Argument(Tags),
    /// It is this cell of the first home's closure.
    Cell(u32),
    Int(i64),
}

impl Start {
    /// The start of a call of `function`.
    pub fn of_call(context: &Rc<Context>, function: &Bound<'_, PyAny>) -> Start {
        let cells = binding::closure(function).and_then(|closure| closure.len().ok()).unwrap_or(0) as u32;
        let arguments = std::iter::repeat_n(Given::Argument(Tags::ANY), context.code.signature.parameters());
        let leaves: Vec<_> = arguments.chain((0..cells).map(Given::Cell)).collect();
        let place = Place::in_root(0);
        let frames = vec![FrameShape { place, registers: leaves.len() as u16 }];
        let parts = [Part::Empty, Part::Empty].into_iter().chain(leaves.iter().map(|_| Part::Leaf)).collect();
        Start {
            shape: Shape { frames, parts },
            contexts: vec![context.clone()],
            homes: vec![function.clone().unbind()],
            leaves,
            is_mid_call: false,
        }
    }

    /// The start of the loop or the call that `frame` is at, and the arguments to start it with.
    ///
    /// `root` is the function that is being compiled.
    pub fn of_frame<'py>(
        root: &Bound<'py, PyAny>,
        frame: &Frame,
        handled: &Slot<'py>,
        withheld: &Withheld,
    ) -> (Start, Vec<Slot<'py>>) {
        let start = Start {
            shape: Shape::default(),
            contexts: Vec::new(),
            homes: Vec::new(),
            leaves: Vec::new(),
            is_mid_call: true,
        };
        let py = root.py();
        let closure = binding::closure(&lasting_home(root, frame)).and_then(|closure| closure.cast_into().ok());
        let (arguments, candidates, made) = Default::default();
        let mut capture = Capture { py, root: root.clone(), start, closure, arguments, candidates, made };
        let place = capture.place(frame);
        let registers = parameters(py, frame);
        registers.iter().flatten().for_each(|object| capture.discover(object));
        capture.keep_shared_ones_real();

        let mut parts = vec![if handled.is_some() { capture.part(handled, false) } else { Part::Empty }, Part::Empty];
        for (register, slot) in (0..).zip(&registers) {
            parts.push(match withheld.0.iter().find(|taken| taken.0 == register) {
                Some((_, owner, index)) => capture.frozen(owner, *index),
                None => capture.part(slot, false),
            });
        }
        capture.start.shape = Shape { frames: vec![FrameShape { place, registers: registers.len() as u16 }], parts };
        (capture.start, capture.arguments)
    }

    /// Whether code for this start can take the arguments of another.
    pub fn covers(&self, other: &Start) -> bool {
        let takes = |pair: (&Given, &Given)| match pair {
            (Given::Argument(room), Given::Argument(tags)) => tags.is_within(*room),
            (ours, theirs) => ours == theirs,
        };
        (&self.shape, self.is_mid_call) == (&other.shape, other.is_mid_call)
            && self.leaves.iter().zip(&other.leaves).all(takes)
            && self.contexts.iter().map(Rc::as_ptr).eq(other.contexts.iter().map(Rc::as_ptr))
            && self.homes.iter().map(Py::as_ptr).eq(other.homes.iter().map(Py::as_ptr))
    }
}

impl PartialEq for Start {
    fn eq(&self, other: &Start) -> bool {
        self.leaves == other.leaves && self.covers(other)
    }
}

/// A function with the frame's globals. An inner one is made anew each time, so code for it would serve only once.
fn lasting_home<'py>(root: &Bound<'py, PyAny>, frame: &Frame) -> Bound<'py, PyAny> {
    let own = frame.home.bind(root.py());
    if binding::share_namespaces(own, root) { root.clone() } else { own.clone() }
}

/// The registers that the frame's block has assigned so far.
fn parameters<'py>(py: Python<'py>, frame: &Frame) -> Vec<Slot<'py>> {
    (0..frame.context.code.graph[frame.pc].result).map(|register| frame.get(py, register).cloned()).collect()
}

struct Capture<'py> {
    py: Python<'py>,
    root: Bound<'py, PyAny>,
    start: Start,
    closure: Option<Bound<'py, PyTuple>>,
    arguments: Vec<Slot<'py>>,
    candidates: FxHashMap<*mut PyObject, Candidate<'py>>,
    made: Vec<*mut PyObject>,
}

/// An object that could be virtual.
struct Candidate<'py> {
    form: Form,
    fields: Vec<Slot<'py>>,
    /// How many references to it were found.
    found: isize,
    is_open: bool,
}

impl<'py> Capture<'py> {
    fn place(&mut self, frame: &Frame) -> Place {
        let Start { contexts, homes, .. } = &mut self.start;
        let place = Place {
            context: ContextId::from_u32(contexts.len() as u32),
            home: ConstantId::from_u32(homes.len() as u32),
            pc: frame.pc,
        };
        contexts.push(frame.context.clone());
        homes.push(lasting_home(&self.root, frame).unbind());
        place
    }

    fn frozen(&mut self, owner: &Py<Frozen>, index: u32) -> Part {
        let homes = &mut self.start.homes;
        let position = homes.iter().position(|home| home.is(owner)).unwrap_or_else(|| {
            homes.push(owner.clone_ref(self.py).into_any());
            homes.len() - 1
        });
        let tag = tag_of(Some(owner.get().parts(self.py).peek(self.py, index)));
        let piece = Piece { owner: ConstantId::from_u32(position as u32), index, tag, path: [].into() };
        Part::Object(Form::Frozen(piece), Vec::new())
    }

    fn discover(&mut self, object: &Bound<'py, PyAny>) {
        if let Some(known) = self.candidates.get_mut(&object.as_ptr()) {
            // A reference that closes a cycle is not counted, so the object stays real.
            known.found += isize::from(!known.is_open);
            return;
        }
        let Some((form, fields)) = self.take_apart(object) else { return };
        self.candidates.insert(object.as_ptr(), Candidate { form, fields: Vec::new(), found: 1, is_open: true });
        fields.iter().flatten().for_each(|field| self.discover(field));
        let candidate = self.candidates.get_mut(&object.as_ptr()).expect("it was just added");
        (candidate.fields, candidate.is_open) = (fields, false);
    }

    /// Each reference that was found has a copy here, so an object with more than twice as many is shared.
    fn keep_shared_ones_real(&mut self) {
        // SAFETY: the frame keeps every candidate alive.
        let count = |object| unsafe { ffi::Py_REFCNT(object) };
        let is_shared =
            |(&object, candidate): (_, &Candidate)| (count(object) != 2 * candidate.found).then_some(object);
        let mut shared: Vec<_> = self.candidates.iter().filter_map(is_shared).collect();
        while let Some(object) = shared.pop() {
            let fields = self.candidates.remove(&object).into_iter().flat_map(|candidate| candidate.fields);
            shared.extend(fields.flatten().map(|field| field.as_ptr()));
        }
    }

    /// `is_exact` says that compiled code relies on the leaf's tag.
    fn part(&mut self, slot: &Slot<'py>, is_exact: bool) -> Part {
        let address = slot.as_ref().map_or(std::ptr::null_mut(), Bound::as_ptr);
        if let Some(index) = self.made.iter().position(|&made| made == address) {
            return Part::Again(index as u32);
        }
        if let Some(Candidate { form, fields, .. }) = self.candidates.remove(&address) {
            assert!(form.has_identity(), "`Part::Again` counts only such objects");
            self.made.push(address);
            let is_exact = !matches!(form, Form::Cell | Form::Generator(_));
            let step = fields.last().and_then(|step| step.as_ref().filter(|_| matches!(form, Form::Counter { .. })));
            let step = step.and_then(|step| step.extract::<i64>().ok());
            let others = &fields[..fields.len() - usize::from(step.is_some())];
            let mut parts: Vec<_> = others.iter().map(|field| self.part(field, is_exact)).collect();
            self.start.leaves.extend(step.map(Given::Int));
            parts.extend(step.map(|_| Part::Leaf));
            return Part::Object(form, parts);
        }
        match self.closure.iter().flatten().position(|cell| cell.as_ptr() == address) {
            Some(index) => self.start.leaves.push(Given::Cell(index as u32)),
            None => {
                // Some loads of a variable are not checked, so one that is bound must be known to be.
                let tags = match slot {
                    _ if is_exact => tag_of(slot.as_ref()).into(),
                    Some(_) => Tags::ANY,
                    None => Tags::ANY | Tag::Absent,
                };
                self.start.leaves.push(Given::Argument(tags));
                self.arguments.push(slot.clone());
            }
        }
        Part::Leaf
    }

    fn take_apart(&mut self, object: &Bound<'py, PyAny>) -> Option<(Form, Vec<Slot<'py>>)> {
        if let Ok(generator) = object.cast_exact::<Generator>() {
            let frame = generator.get().frame(self.py).borrow();
            return frame.as_ref().map(|frame| (Form::Generator(Some(self.place(frame))), parameters(self.py, frame)));
        }
        if callee::has_type_named(object, &["cell"]) {
            return Some((Form::Cell, vec![operations::cell_contents(object)]));
        }
        if let Some(keys) = callee::getter_keys(object) {
            return Some((Form::ItemGetter, vec![Some(keys)]));
        }
        if let Some((name, receiver)) = callee::container_method(object) {
            return Some((Form::Method(name), vec![Some(receiver)]));
        }
        let (form, fields) = take_iterator_apart(object).ok()??;
        let fits = |field: &Bound<'py, PyAny>| tag_of(Some(field)) != Tag::Big;
        fields.iter().all(fits).then(|| (form, fields.into_iter().map(Some).collect()))
    }
}

/// Reads the state of a builtin iterator from what it would be pickled as.
fn take_iterator_apart<'py>(iterator: &Bound<'py, PyAny>) -> PyResult<Option<(Form, Vec<Bound<'py, PyAny>>)>> {
    const FORWARD: &[&str] =
        &["list_iterator", "tuple_iterator", "str_iterator", "str_ascii_iterator", "bytes_iterator"];
    const OVER_ARRAYS: &[&str] = &["iterator", "array.arrayiterator", "bytearray_iterator"];
    const REVERSED: &[&str] = &["list_reverseiterator", "reversed"];
    let py = iterator.py();
    let is = |names| callee::has_type_named(iterator, names);
    if !is(FORWARD) && !is(OVER_ARRAYS) && !is(REVERSED) && !is(&["range_iterator", "enumerate", "zip"]) {
        return Ok(None);
    }
    let reduced = iterator.call_method0("__reduce__")?;
    let (arguments, state) = (reduced.get_item(1)?.extract::<Vec<Bound<'py, PyAny>>>()?, reduced.get_item(2).ok());
    let int = |number: usize| number.into_bound_py_any(py);
    if is(&["enumerate", "zip"]) {
        let is_plain =
            state.is_none() && !arguments.is_empty() && (is(&["zip"]) || arguments[1].extract::<i32>().is_ok());
        return Ok(is_plain.then(|| (if is(&["zip"]) { Form::Zip } else { Form::Enumerate }, arguments)));
    }
    let (Some(index), [source]) = (state, &arguments[..]) else { return Ok(None) };
    if is(&["range_iterator"]) {
        let rest = source.get_item(PySlice::new(py, index.extract::<Option<isize>>()?.unwrap_or(0), isize::MAX, 1))?;
        // Each step that is compiled in needs code of its own, so only the usual ones are.
        if let (Ok(step @ -1..=1), Ok(stop)) =
            (rest.getattr("step")?.extract::<i64>(), rest.getattr("stop")?.extract::<i64>())
            && stop.checked_add(step).is_some()
        {
            let fields = ["start", "stop", "step"].map(|name| rest.getattr(name));
            return Ok(Some((Form::Counter { rises: step > 0 }, fields.into_iter().collect::<PyResult<_>>()?)));
        }
        return Ok(Some((Form::RangeIterator, vec![rest.getattr("start")?, int(rest.len()?)?, rest.getattr("step")?])));
    }
    let is_reversed = is(REVERSED);
    Ok(match tag_of(Some(source)) {
        Tag::Object => augury_objects::species::layout_of(source)
            .filter(|&layout| augury_objects::species::foreign::is_steppable(layout))
            .map(|layout| (Form::ArrayIterator { layout, is_reversed }, vec![source.clone(), index])),
        _ if is(OVER_ARRAYS) => None,
        Tag::List | Tag::Tuple => Some((Form::SequenceIterator { is_reversed }, vec![source.clone(), index])),
        Tag::Bytes if !is_reversed => Some((Form::BytesIterator, vec![source.clone(), index])),
        Tag::Str => {
            let before =
                source.get_item(PySlice::new(py, 0, index.extract::<isize>()? + isize::from(is_reversed), 1))?;
            let offset = before.call_method1("encode", ("utf-8", "surrogatepass"))?.len()?;
            Some((Form::TextIterator { is_reversed }, vec![source.clone(), int(offset)?]))
        }
        _ => None,
    })
}
