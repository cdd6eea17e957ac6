//! The operations on frozen data that are answered when compiling. Any other needs the object.

use augury_abi::{Element, Failure, Seat, Species, Tag, Tags};
use augury_ir::generic::{Comparison, Display, Op};
use augury_ir::shape::{Form, Piece};
use augury_ir::typed::{self, Kind, Value};
use augury_ir::unit::{Cause, Literal};
use augury_objects::instances;
use augury_objects::species::{layout_of, species_of};
use augury_tracer::classes::{self, Class};
use augury_tracer::frozen::Nature;
use augury_tracer::tag_of;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice, PyString, PyTuple};

use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer, Stop};

/// The most items that are followed one by one, and the most rounds that a loop is unrolled to.
pub const MOST_FROZEN_ITEMS: usize = 256;
/// The most containers among which a key that is known only at run time chooses by branches.
const MOST_CASES: usize = 32;
/// Hashing and comparing these runs no Python, and does not depend on their identity, but for a NaN's.
const PLAIN: Tags = Tags::of(&[Tag::None, Tag::Bool, Tag::Int, Tag::Big, Tag::Float, Tag::Str]);

impl<'py> Specializer<'_, 'py> {
    pub(crate) fn operate_on_frozen(&mut self, op: &Op, args: &[Item]) -> Flow<Option<Item>> {
        let mut is_involved = false;
        for &arg in args {
            self.path.state.walk(&self.function, arg, &mut |inner| is_involved |= self.piece(inner).is_some());
        }
        if !is_involved || matches!(op, Op::Bound(_)) || *op == Op::GetIter && self.is_iterator(args[0]) {
            return Ok(None);
        }
        self.recheck()?;
        if *op == Op::Is {
            return Ok(self.is_same_piece(args[0], args[1]).map(|truth| self.bool(truth).into()));
        }
        if matches!(op, Op::MergeKeywords | Op::AddAll(Display::Dict))
            && let Some(copy) = self.virtual_copy(args[1])
        {
            return self.hand_over(|this| this.operate(op, &[&[args[0], copy], &args[2..]].concat()));
        }
        let Some(piece) = self.piece(args[0]).cloned() else { return Ok(None) };
        match *op {
            Op::GetItem => self.frozen_item(&piece, args[1]),
            Op::Contains => Ok(self.frozen_membership(&piece, args[1]).map(|truth| self.bool(truth).into())),
            Op::GetAttr(name) => Ok(self.frozen_outline(&piece, self.context().code.graph.name(name))),
            _ => Ok(None),
        }
    }

    pub(crate) fn call_on_frozen(&mut self, name: &str, arguments: &Arguments) -> Flow<Option<Item>> {
        let first = arguments.items.first().filter(|_| arguments.keywords.is_empty());
        let Some(piece) = first.and_then(|&first| self.piece(first)).cloned() else { return Ok(None) };
        match (name, &arguments.items[..]) {
            ("len", &[sized]) => Ok(self.frozen_length(sized).map(|length| self.int(length as i64).into())),
            ("dict.get", &[_, key, ref default @ ..]) if piece.tag == Tag::Dict && default.len() < 2 => {
                let entry = self.frozen_entry(&piece, key)?;
                Ok(entry.map(|entry| entry.or(default.first().copied()).unwrap_or_else(|| self.none())))
            }
            ("iter" | "reversed" | "enumerate" | "list" | "tuple" | "type", _)
                if self.is_frozen_array(arguments.items[0]) =>
            {
                self.inline_builtin(name, arguments)
            }
            _ => Ok(None),
        }
    }

    fn is_same_piece(&self, left: Item, right: Item) -> Option<bool> {
        match (self.piece(left), self.piece(right)) {
            (Some(a), Some(b)) if a.path.is_empty() && b.path.is_empty() => Some(self.peek(a).is(self.peek(b))),
            (Some(piece), None) | (None, Some(piece)) if self.is_sealed(piece) => Some(false),
            _ => None,
        }
    }

    fn shape_of(&self, piece: &Piece) -> Option<Vec<i64>> {
        layout_of(self.peek(piece))?;
        let lengths: Vec<i64> = self.peek(piece).getattr("shape").ok()?.extract().ok()?;
        Some(lengths[piece.path.len()..].to_vec())
    }

    /// Of a builtin container, an array, or a view of a dict.
    pub(crate) fn frozen_length(&self, item: Item) -> Option<usize> {
        let piece = match self.parts(item)? {
            (_, Form::View(_), mapping) => self.piece(mapping[0])?,
            _ => self.piece(item)?,
        };
        match piece.tag {
            Tag::Object => self.shape_of(piece)?.first().map(|&length| length as usize),
            _ => self.peek(piece).len().ok(),
        }
    }

    fn frozen_outline(&mut self, piece: &Piece, name: &str) -> Option<Item> {
        let lengths = self.shape_of(piece)?;
        Some(match name {
            "ndim" => self.int(lengths.len() as i64).into(),
            "size" => self.int(lengths.iter().product()).into(),
            "shape" => {
                let lengths: Vec<_> = lengths.into_iter().map(|length| self.int(length)).collect();
                self.create(Form::Tuple, lengths)
            }
            _ => return None,
        })
    }

    /// What iterating over a short sequence gives.
    pub(crate) fn frozen_items(&mut self, item: Item) -> Option<Vec<Item>> {
        let piece = self.piece(item).filter(|piece| matches!(piece.tag, Tag::Tuple | Tag::List | Tag::Object))?.clone();
        let length = self.frozen_length(item).filter(|&length| length <= MOST_FROZEN_ITEMS)?;
        self.remark_on_frozen(Ok(()));
        Some(match piece.tag {
            Tag::Object => (0..length as i64).map(|position| self.within_array(&piece, &[position])).collect(),
            _ => self.children_of(&piece),
        })
    }

    pub(crate) fn frozen_entries(&mut self, item: Item) -> Option<Vec<[Item; 2]>> {
        let piece = self.piece(item).filter(|piece| piece.tag == Tag::Dict)?.clone();
        self.frozen_length(item).filter(|&length| length <= MOST_FROZEN_ITEMS)?;
        self.remark_on_frozen(Ok(()));
        Some(self.children_of(&piece).as_chunks().0.to_vec())
    }

    /// Of a dict whose keys are strings.
    fn virtual_copy(&mut self, dict: Item) -> Option<Item> {
        let entries = self.frozen_entries(dict)?;
        let keys = entries.iter().map(|entry| self.key(entry[0])).collect::<Option<_>>()?;
        Some(self.create(Form::Dict(keys), entries.iter().map(|entry| entry[1])))
    }

    fn children_of(&mut self, piece: &Piece) -> Vec<Item> {
        let children: Vec<_> = self.parts_of(piece.owner).children(piece.index).collect();
        children.into_iter().map(|child| self.part_as_frozen(piece.owner, child)).collect()
    }

    fn child(&mut self, piece: &Piece, object: &Bound<'py, PyAny>) -> Item {
        let index = self.parts_of(piece.owner).index_of(object).expect("what a part holds is a part");
        self.remark_on_frozen(Ok(()));
        self.part_as_frozen(piece.owner, index)
    }

    pub(crate) fn frozen_class(&self, item: Item) -> Option<Class<'py>> {
        classes::class_of(self.peek(self.piece(item)?))
    }

    /// What a frozen instance has itself, which may be absent.
    pub(crate) fn frozen_attribute(&mut self, piece: &Piece, name: &str, seat: Seat) -> Option<Item> {
        // SAFETY: the seat is one of the instance's class.
        let found = unsafe { instances::attribute_at(self.peek(piece), &PyString::intern(self.py, name), seat) }?;
        Some(found.map_or(self.absent(), |found| self.child(piece, &found)))
    }

    /// The items of a named tuple.
    pub(crate) fn frozen_record(&mut self, item: Item) -> Option<Vec<Item>> {
        let piece = self.piece(item)?.clone();
        let items: Vec<_> = self.peek(&piece).cast::<PyTuple>().ok()?.iter().collect();
        Some(items.iter().map(|item| self.child(&piece, item)).collect())
    }

    fn frozen_item(&mut self, piece: &Piece, key: Item) -> Flow<Option<Item>> {
        let is_array = layout_of(self.peek(piece)).is_some();
        if is_array || matches!(piece.tag, Tag::Tuple | Tag::List | Tag::Dict) {
            self.note_index(1);
        }
        let (found, failure) = match piece.tag {
            Tag::Dict => (self.frozen_entry(piece, key)?, Failure::KeyError),
            Tag::Tuple | Tag::List => (self.item_of_sequence(piece, key)?, Failure::IndexError),
            _ if is_array => (self.item_of_array(piece, key), Failure::IndexError),
            _ => return Ok(None),
        };
        found.map(|found| found.map_or_else(|| self.hand_over(|this| this.fail(failure)), Ok)).transpose()
    }

    /// The value of an int that is known, Python's or NumPy's.
    fn known_position(&self, key: Item) -> Option<i64> {
        match self.parts(key) {
            Some((_, Form::Scalar { element, .. }, fields)) if element.is_int() => {
                self.known_int(fields[0]).filter(|&number| number >= 0 || !element.is_unsigned())
            }
            _ => self.known_int(key),
        }
    }

    fn known_key(&self, key: Item) -> Option<Bound<'py, PyAny>> {
        if let Some((_, Form::Tuple, items)) = self.parts(key) {
            let items = items.into_iter().map(|item| self.known_key(item)).collect::<Option<Vec<_>>>()?;
            return PyTuple::new(self.py, items).ok().map(Bound::into_any);
        }
        let object = match (self.known_position(key), self.literal_in(key)) {
            (Some(number), _) => number.into_bound_py_any(self.py).ok()?,
            (_, Some(Literal::None)) => self.py.None().into_bound(self.py),
            (_, Some(Literal::Bool(truth))) => truth.into_bound_py_any(self.py).ok()?,
            (_, Some(Literal::Float(bits))) => f64::from_bits(bits).into_bound_py_any(self.py).ok()?,
            (_, Some(Literal::Constant { id, .. })) => self.object(id),
            _ => self.peek(self.piece(key)?).clone(),
        };
        Some(object).filter(|object| is_plain(object, 4))
    }

    pub(super) fn has_plain_keys(&self, piece: &Piece) -> bool {
        let (parts, step) = (self.parts_of(piece.owner), if piece.tag == Tag::Dict { 2 } else { 1 });
        parts.children(piece.index).step_by(step).all(|key| is_plain(parts.peek(self.py, key), 4))
    }

    fn frozen_membership(&mut self, piece: &Piece, item: Item) -> Option<bool> {
        // One of NumPy's ints would compare itself with each item of a tuple.
        let key = self.known_key(item).filter(|_| piece.tag != Tag::Object && self.is(item, PLAIN | Tag::Tuple))?;
        self.has_plain_keys(piece).then_some(())?;
        self.remark_on_frozen(Ok(()));
        self.peek(piece).contains(key).ok()
    }

    /// If that can be told: the value, if the dict has one.
    fn frozen_entry(&mut self, piece: &Piece, key: Item) -> Flow<Option<Option<Item>>> {
        if !self.has_plain_keys(piece) {
            return Ok(None);
        }
        let dict = self.peek(piece).cast::<PyDict>().expect("it has the tag").clone();
        if let Some(key) = self.known_key(key) {
            return Ok(dict.get_item(key).ok().map(|found| found.map(|found| self.child(piece, &found))));
        }
        let tag = dict.iter().map(|(key, _)| tag_of(Some(&key)).into()).fold(Tags::EMPTY, Tags::union).single();
        let Some(tag @ (Tag::Int | Tag::Str)) = tag.filter(|_| self.is_worth_cases(piece)) else { return Ok(None) };
        self.speculate(key)?;
        let subject = match tag {
            Tag::Int => self.index(key)?,
            _ => self.pick(key, Tag::Str)?.and_then(|_| self.leaf(key)),
        };
        let Some(subject) = subject else { return Ok(None) };
        for (case, value) in dict {
            let is_it = match tag {
                Tag::Int => self.compare_with(Comparison::Equal, subject, case.extract().expect("it has the tag")),
                _ => {
                    let text = case.call_method1("encode", ("utf-8", "surrogatepass")).and_then(|text| text.extract());
                    self.emit(typed::Op::IsText(text.map_err(|_| Stop)?), &[subject], Kind::Bool)
                }
            };
            self.add_case(is_it, piece, &value)?;
        }
        Ok(Some(None))
    }

    fn item_of_sequence(&mut self, piece: &Piece, key: Item) -> Flow<Option<Option<Item>>> {
        let sequence = self.peek(piece).clone();
        let truth = self.leaf(key).and_then(|key| self.known_bool(key));
        if let Some(position) = self.known_position(key).or(truth.map(i64::from)) {
            return Ok(Some(sequence.get_item(position).ok().map(|found| self.child(piece, &found))));
        }
        if let Some((_, Form::Slice, bounds)) = self.parts(key) {
            return Ok(self.known_slice(piece, &bounds).map(Some));
        }
        if !self.is_worth_cases(piece) {
            return Ok(None);
        }
        self.speculate(key)?;
        let subject = if self.is(key, Tag::Bool) { Some(self.convert(key, Kind::Int)) } else { self.index(key)? };
        let Some(subject) = subject else { return Ok(None) };
        for (position, item) in (0..).zip(sequence.try_iter().into_iter().flatten().flatten()) {
            let is_it = self.compare_with(Comparison::Equal, subject, position);
            self.add_case(is_it, piece, &item)?;
        }
        self.leave(Cause::Check)
    }

    fn known_slice(&mut self, piece: &Piece, bounds: &[Item]) -> Option<Item> {
        let bounds = bounds.iter().map(|&bound| self.known_key(bound)).collect::<Option<Vec<_>>>()?;
        let slice = self.py.get_type::<PySlice>().call1(PyTuple::new(self.py, bounds).ok()?).ok()?;
        let part = self.peek(piece).get_item(slice).ok()?;
        // All of a tuple is the tuple itself.
        if part.is(self.peek(piece)) {
            return Some(self.part_as_frozen(piece.owner, piece.index));
        }
        part.len().ok().filter(|&length| length <= MOST_FROZEN_ITEMS)?;
        let items: Vec<_> = part.try_iter().ok()?.flatten().map(|item| self.child(piece, &item)).collect();
        Some(self.create(if piece.tag == Tag::Tuple { Form::Tuple } else { Form::List }, items))
    }

    /// Whether a container is tiny, or is short and holds some that would be read from memory if it were.
    fn is_worth_cases(&self, piece: &Piece) -> bool {
        let parts = self.parts_of(piece.owner);
        let is_container = |child| matches!(parts.nature(child), Nature::Immutable | Nature::Sealed);
        let most = if parts.children(piece.index).any(is_container) { MOST_CASES } else { 2 };
        self.is_expanding() && !self.site().is_slow.get() && self.peek(piece).len().is_ok_and(|length| length <= most)
    }

    /// Completes the instruction with a child where `is_it` holds, and goes on elsewhere.
    fn add_case(&mut self, is_it: Value, piece: &Piece, child: &Bound<'py, PyAny>) -> Flow {
        let is_other = self.not(is_it);
        self.unless(is_other, None, |this| {
            let child = this.child(piece, child);
            this.complete(child)
        })
    }

    fn item_of_array(&mut self, piece: &Piece, key: Item) -> Option<Option<Item>> {
        let keys = if self.is(key, Tag::Tuple) { self.fixed_items(key)? } else { vec![key] };
        let positions = keys.into_iter().map(|key| self.known_position(key)).collect::<Option<Vec<_>>>()?;
        let lengths = self.shape_of(piece).filter(|lengths| (1..=lengths.len()).contains(&positions.len()))?;
        let exists = positions.iter().zip(lengths).all(|(position, length)| (-length..length).contains(position));
        self.remark_on_frozen(Ok(()));
        Some(exists.then(|| self.within_array(piece, &positions)))
    }

    fn within_array(&mut self, piece: &Piece, positions: &[i64]) -> Item {
        let (array, path) = (self.peek(piece), [&piece.path[..], positions].concat());
        if layout_of(array).is_some_and(|layout| path.len() < layout.rank.into()) {
            return self.create(Form::Frozen(Piece { path: path.into(), ..piece.clone() }), [Item::Empty; 0]);
        }
        let number = PyTuple::new(self.py, path).and_then(|key| array.get_item(key)).expect("the item exists");
        let element = layout_of(array).expect("it is an array").element;
        self.known_scalar(&number, element)
    }

    /// A number that needs no place among the constants. A NaN does, for its identity.
    pub(super) fn number_as_known(&mut self, object: &Bound<'py, PyAny>) -> Option<Item> {
        let is_number = || object.extract::<f64>().is_ok_and(|number| !number.is_nan());
        let element = match (tag_of(Some(object)), species_of(object)) {
            (Tag::Int, _) => return Some(self.int(object.extract().ok()?).into()),
            (Tag::Float, _) if is_number() => return Some(self.float(object.extract().ok()?).into()),
            (Tag::Int64, _) => Element::Int64,
            (Tag::Float64, _) => Element::Float64,
            (_, Some(Species::Scalar(element))) if !element.is_complex() => element,
            _ => return None,
        };
        is_number().then(|| self.known_scalar(object, element))
    }

    fn known_scalar(&mut self, scalar: &Bound<'py, PyAny>, element: Element) -> Item {
        let value = match Kind::of(element) {
            Kind::Bool => self.bool(scalar.is_truthy().expect("it is a bool")),
            Kind::Int => self.int(scalar.extract::<i128>().expect("it is an int") as i64),
            _ => {
                // No literal is a NaN.
                let bits = self.int(scalar.extract::<f64>().expect("it is a float").to_bits() as i64);
                self.emit(typed::Op::Reinterpret, &[bits], Kind::Float)
            }
        };
        self.create(Form::Scalar { element, or: None }, [value])
    }

    /// Whether a loop over this sequence, dict or view may be unrolled though it is long.
    pub(crate) fn is_frozen_and_unrolled(&self, iterable: Item) -> bool {
        let container = match self.parts(iterable) {
            Some((_, Form::View(_), mapping)) => mapping[0],
            _ => iterable,
        };
        self.is_expanding() && self.piece(container).is_some()
    }
}

fn is_plain(object: &Bound<'_, PyAny>, depth: u32) -> bool {
    match object.cast_exact::<PyTuple>() {
        Ok(tuple) => depth > 0 && tuple.iter().all(|item| is_plain(&item, depth - 1)),
        Err(_) => PLAIN.has(tag_of(Some(object))),
    }
}
