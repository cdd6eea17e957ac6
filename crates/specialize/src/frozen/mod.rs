//! The data that `augury.specialize` has frozen. The specializer is a partial evaluator already, and this gives it
//! more to know.
//!
//! A frozen container is a virtual object without fields, so it costs nothing at run time, and paths that hold
//! different ones stay apart. That alone turns a walk over a tree into the tree's own branches. Where machine code
//! needs the object after all, it is thawed (see [`augury_tracer::frozen`]), and the pass is repeated.
//!
//! | module | its job |
//! |---|---|
//! | this one | from parts to items, and back to objects |
//! | `reading` | the operations that are answered when compiling |
//! | `expanding` | loops and recursion that the data steers, and the budget for them |
//! | `indices` | which ints are worth keeping known |
//! | `folding` | arithmetic on what is known |

mod expanding;
mod folding;
mod indices;
mod reading;

use augury_abi::{Tag, Tags};
use augury_ir::generic::Pc;
use augury_ir::shape::{Form, Piece, Place};
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{ConstantId, Origin, Remark, Usage};
use augury_objects::species::layout_of;
use augury_tracer::frozen::{Frozen, Nature, Parts};
use augury_tracer::profile::Context;
use augury_tracer::tag_of;
pub(crate) use folding::fold;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
pub(crate) use reading::MOST_FROZEN_ITEMS;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::state::{Item, Node};
use crate::{Flow, Specializer, Stop, is_constant, source_of};

/// What earlier passes have found out about frozen data.
#[derive(Default)]
pub struct Lessons {
    pub is_present: bool,
    indices: indices::Indices,
    /// Whether the loop at an instruction is unrolled, or the function inlined into itself.
    expands: FxHashMap<(*const Context, Pc), bool>,
    /// Whether the passes that follow only a few paths have nothing more to teach.
    has_scouted: bool,
}

/// What one pass has done with it.
#[derive(Default)]
pub struct Progress {
    owners: Vec<ConstantId>,
    /// The sealed parts that machine code needs as objects, and why.
    needed: Vec<(Py<Frozen>, u32, &'static str)>,
    copies: FxHashMap<(Piece, bool), Value>,
    remarked: FxHashSet<(Place, Result<(), &'static str>)>,
    unplaced: Vec<Result<(), &'static str>>,
    /// Whether a lesson has changed which code there is, so that those about loops may no longer hold.
    is_reshaped: bool,
    expansions: usize,
    has_skipped: bool,
}

/// The models that only read the container at this position, and never give it back.
const READERS: &[(&str, usize)] = &[
    ("all", 0),
    ("any", 0),
    ("bisect.bisect_left", 0),
    ("bisect.bisect_right", 0),
    ("dict.copy", 0),
    ("dict.get", 0),
    ("list", 0),
    ("list.copy", 0),
    ("list.count", 0),
    ("list.index", 0),
    ("math.fsum", 0),
    ("operator.contains", 0),
    ("operator.eq", 0),
    ("operator.eq", 1),
    ("operator.getitem", 0),
    ("operator.getslice", 0),
    ("operator.ne", 0),
    ("operator.ne", 1),
    ("sorted", 0),
    ("str.join", 1),
    ("sum", 0),
];

impl<'py> Specializer<'_, 'py> {
    /// Draws the lessons of a pass that has ended.
    pub(crate) fn review_frozen(&mut self, fits: bool) {
        let Progress { needed, is_reshaped, has_skipped, .. } = std::mem::take(&mut self.frozen);
        let thaws = fits && !is_reshaped && !needed.is_empty();
        if thaws {
            needed.iter().for_each(|(owner, index, reason)| owner.get().parts(self.py).thaw(self.py, *index, reason));
            self.lessons.frozen = Lessons { is_present: true, ..Lessons::default() };
        }
        if thaws || is_reshaped || !fits && self.lessons.frozen.is_present {
            self.lessons.loops.clear();
            self.lessons.is_growing = true;
        } else if has_skipped && !self.lessons.is_growing {
            (self.lessons.frozen.has_scouted, self.lessons.is_growing) = (true, true);
        }
    }

    /// The one id of the callable that owns some data, on whose seal the code relies from here on.
    pub(crate) fn adopt_frozen(&mut self, id: ConstantId) -> ConstantId {
        let value = self.compiled_in(id);
        let (owner, _) = self.constant(value.into()).expect("it was just compiled in");
        if !self.frozen.owners.contains(&owner) {
            self.frozen.owners.push(owner);
            self.parts_of(owner).settle(self.py);
            self.lessons.frozen.is_present = true;
        }
        owner
    }

    fn parts_of(&self, owner: ConstantId) -> &Parts {
        self.out.objects[owner].bind(self.py).cast::<Frozen>().expect("it owns frozen data").get().parts(self.py)
    }

    pub(crate) fn piece(&self, item: Item) -> Option<&Piece> {
        if let Form::Frozen(piece) = self.form(item)? { Some(piece) } else { None }
    }

    /// The object, or the array that the piece is a view of.
    pub(crate) fn peek(&self, piece: &Piece) -> &Bound<'py, PyAny> {
        self.parts_of(piece.owner).peek(self.py, piece.index)
    }

    pub(crate) fn is_frozen_array(&self, item: Item) -> bool {
        self.piece(item).is_some_and(|piece| layout_of(self.peek(piece)).is_some())
    }

    fn is_sealed(&self, piece: &Piece) -> bool {
        self.parts_of(piece.owner).nature(piece.index) == Nature::Sealed
    }

    pub(crate) fn part_as_frozen(&mut self, owner: ConstantId, index: u32) -> Item {
        let (object, nature) = (self.parts_of(owner).peek(self.py, index).clone(), self.parts_of(owner).nature(index));
        let tag = tag_of(Some(&object));
        match nature {
            Nature::Immutable | Nature::Sealed => {
                if nature == Nature::Sealed {
                    self.identity(Origin::Seal(owner)).expect("the data has been settled");
                }
                self.create(Form::Frozen(Piece { owner, index, tag, path: [].into() }), [Item::Empty; 0])
            }
            Nature::Atom => self.number_as_known(&object).unwrap_or_else(|| self.load_part(owner, index).into()),
            Nature::Thawed(reason) => {
                self.remark_on_frozen(Err(reason));
                self.load_part(owner, index).into()
            }
        }
    }

    /// A part never moves, so a slot for it needs no check.
    pub(crate) fn load_part(&mut self, owner: ConstantId, index: u32) -> Value {
        let origin = Origin::Part(owner, index);
        let source = source_of(&origin, |id| self.object(id)).expect("a part has a source");
        if let Some(slot) = self.path.state.facts.slots.iter().find(|slot| slot.0 == source) {
            return slot.1;
        }
        let id = self.identity(origin).expect("the part exists");
        let object = self.object(id);
        if self.is_compiled_in(&object) {
            return self.compiled_in(id);
        }
        let tags: Tags = tag_of(Some(&object)).into();
        self.out.tables.constants[id].usage = Usage::Slot(tags);
        let value = self.emit(Op::LoadSlot(id), &[], Kind::Tagged(tags));
        self.path.state.facts.slots.extend(layout_of(&object).map(|_| (source, value)));
        value
    }

    /// The origins that the source of a thawed array may stand for.
    pub(crate) fn frozen_origins(&self, name: &str) -> impl Iterator<Item = Origin> {
        let index = name.parse().ok();
        self.frozen.owners.iter().filter_map(move |&owner| Some(Origin::Part(owner, index?)))
    }

    pub(crate) fn real_frozen(&mut self, node: Node, piece: &Piece) -> Flow<Value> {
        let reason = self.reason_to_thaw();
        let parts = self.parts_of(piece.owner);
        if self.is_sealed(piece) {
            let owner = self.object(piece.owner).cast_into().expect("it owns frozen data");
            self.frozen.needed.push((owner.unbind(), piece.index, reason));
        } else if self.lessons.is_frugal || parts.children(piece.index).any(|child| parts.nature(child) != Nature::Atom)
        {
            self.remark_on_frozen(Err(reason));
        }
        // What follows only shows what else has to be thawed.
        if !piece.path.is_empty() {
            return Err(Stop);
        }
        let value = self.load_part(piece.owner, piece.index);
        if self.is_sealed(piece) {
            self.path.state[node].real = Some(value);
        }
        Ok(value)
    }

    fn reason_to_thaw(&self) -> &'static str {
        use augury_ir::generic::Op::*;
        match self.context().code.graph[self.pc()].op {
            _ if self.lessons.is_frugal => "the code for it would be too large",
            Poll { .. } => "the loop over it is too long to unroll, or comes round to the same place",
            GetIter => "it is too large to unroll a loop over it, or a set",
            GetItem => "the index or the key is known only at run time",
            SetItem | DeleteItem | SetAttr(_) | DeleteAttr(_) | Binary { in_place: true, .. } => {
                "it is changed or stored"
            }
            Return => "it is returned",
            Call { .. } | CallUnpacked => "a call needs the object, or a recursion over it is too deep",
            _ => "an operation needs the object",
        }
    }

    /// Gives a model that only reads a container of constants a copy, so that the container can stay sealed.
    pub(crate) fn lend_copies(&mut self, model: &str, args: &mut [Item]) {
        let is_alone = args.iter().filter(|&&arg| !self.is(arg, Tag::Absent)).count() == 1;
        for (position, arg) in args.iter_mut().enumerate() {
            let reads = READERS.contains(&(model, position)) || is_alone && matches!(model, "min" | "max");
            let Some(piece) = self.piece(*arg).filter(|piece| reads && self.is_sealed(piece)).cloned() else {
                continue;
            };
            let key = (piece, model == "operator.contains");
            if let Some(copy) = self.frozen.copies.get(&key).copied().or_else(|| self.copy_for_reading(&key.0, key.1)) {
                self.frozen.copies.insert(key, copy);
                *arg = copy.into();
                if model == "operator.getitem" {
                    self.remark_on_frozen(Err(self.reason_to_thaw()));
                }
            }
        }
    }

    /// The tags that a model's result can have, for all that is known of its frozen arguments.
    pub(crate) fn tags_of_reading(&self, model: &str, args: &[Item]) -> Tags {
        let (piece, default) = match (model, args.first().and_then(|&first| self.piece(first))) {
            ("operator.getitem", Some(piece)) => (piece, Tags::EMPTY),
            ("dict.get", Some(piece)) => (piece, args.get(2).map_or(Tags::EMPTY, |&it| self.tags(it)) | Tag::None),
            _ => return Tags::ALL,
        };
        let (parts, is_dict) = (self.parts_of(piece.owner), usize::from(piece.tag == Tag::Dict));
        let values = parts.children(piece.index).skip(is_dict).step_by(1 + is_dict);
        values.fold(default, |tags, child| tags | tag_of(Some(parts.peek(self.py, child))))
    }

    fn copy_for_reading(&mut self, piece: &Piece, needs_only_keys: bool) -> Option<Value> {
        let object = self.peek(piece);
        let parts = self.parts_of(piece.owner);
        let is_inert = |child| {
            matches!(parts.nature(child), Nature::Atom | Nature::Immutable) && is_constant(parts.peek(self.py, child))
        };
        let step = if needs_only_keys && piece.tag == Tag::Dict { 2 } else { 1 };
        parts.children(piece.index).step_by(step).all(is_inert).then_some(())?;
        let copy = match piece.tag {
            Tag::Dict if !self.has_plain_keys(piece) => None,
            Tag::Dict if needs_only_keys => self.py.get_type::<PyDict>().call_method1("fromkeys", (object,)).ok(),
            Tag::Dict => object.call_method0("copy").ok(),
            Tag::Set if needs_only_keys => object.call_method0("copy").ok(),
            Tag::List => object.cast::<PyList>().ok().map(|list| list.get_slice(0, list.len()).into_any()),
            _ => None,
        }?;
        let id = self.sighted(&copy);
        Some(self.compiled_in(id))
    }

    /// The copies are values of the function that is being built.
    pub(crate) fn forget_frozen_copies(&mut self) {
        self.frozen.copies.clear();
    }

    fn remark_on_frozen(&mut self, remark: Result<(), &'static str>) {
        self.remark_at(self.blame(), remark);
    }

    /// What is said in a twin waits for the next function of the user's.
    fn remark_at(&mut self, place: Place, remark: Result<(), &'static str>) {
        if self.out.contexts[place.context].code.is_twin {
            self.frozen.unplaced.push(remark);
        } else if self.frozen.remarked.insert((place, remark)) {
            self.out.remarks.push((place, Remark::Frozen(remark.map_err(String::from))));
        }
    }
}
