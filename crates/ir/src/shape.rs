//! The state of a call, apart from its numbers.
//!
//! Compiled code does not make every object that CPython would: an iterator over a range is three ints, and a closure
//! is nothing at all. A [`Shape`] says how the frames and these *virtual objects* hang together, and the values that
//! really exist are its *leaves*. Two paths can merge if their shapes are equal. An exit turns a shape and its leaves
//! into the tracer's frames, and the entry into a hot loop does the reverse.

use std::rc::Rc;

use augury_abi::{Element, Layout, Seat, Tag};
use serde::{Deserialize, Serialize};

use crate::generic::Pc;
use crate::unit::{ConstantId, ContextId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Outermost first.
    pub frames: Vec<FrameShape>,
    /// The exception being handled, then for each frame its generator and its registers.
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FrameShape {
    pub place: Place,
    pub registers: u16,
}

/// An instruction, in one calling context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub context: ContextId,
    /// A function that has the globals of this code.
    pub home: ConstantId,
    pub pc: Pc,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// A register that is not in use.
    Empty,
    /// The next leaf.
    Leaf,
    /// A virtual object, with its fields.
    Object(Form, Vec<Part>),
    /// The virtual object that is the n-th one with an identity in this shape.
    Again(u32),
}

/// A kind of virtual object. The comments list the fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Form {
    /// The items.
    Tuple,
    /// The items.
    List,
    /// The values, for these constant strings as keys.
    Dict(Rc<[ConstantId]>),
    /// Start, stop and step.
    Slice,
    /// Start, stop and step, all ints.
    Range,
    /// The contents.
    Cell,
    /// The arguments of [`crate::generic::Op::MakeFunction`].
    Function { home: ConstantId },
    /// The receiver.
    Method(Rc<str>),
    /// The receiver of a method of a class.
    Bound { function: ConstantId },
    /// The two arguments of `super`. The second is this class, or an instance of it.
    Super { class: ConstantId },
    /// Nothing: it is a part of the data that `augury.specialize` has frozen.
    Frozen(Piece),
    /// The values of these attributes, in the order of their first assignment.
    Instance { class: ConstantId, attributes: Rc<[(ConstantId, Seat)]> },
    /// The items of a named tuple.
    Record { class: ConstantId },
    /// The dict.
    View(View),
    /// The tuple of the keys that an `operator.itemgetter` looks up.
    ItemGetter,

    /// A NumPy scalar's number, or the two of a complex one. With `or`, a bool follows, which says that it is really
    /// Python's number of that type: a sum that starts at `0.0` then needs only one loop.
    Scalar { element: Element, or: Option<Tag> },
    /// The real and the imaginary part.
    Complex,
    /// The four floats, as one leaf.
    Vec4,
    /// A view: the array that it is of, the address of its first item, whether it is writable, its lengths, and its
    /// strides.
    Array(Layout),
    /// A part of an object of ctypes, or with no class a record of NumPy's: the fields of a view, and then that object
    /// and the index of the part.
    Member { layout: Layout, class: Option<ConstantId> },
    /// The address in a pointer of ctypes that keeps nothing alive.
    Pointer { layout: Layout, class: ConstantId },
    /// The two arguments of `ctypes.byref`.
    Reference,
    /// An array that has not been computed yet. Only the specializer has these, so no exit does.
    Expression(u32),

    /// The next value, how many remain, and the step.
    RangeIterator,
    /// The next value, the stop, and the step, which is known and cannot take the value out of 64 bits. A loop over it
    /// has one counter, and its test often proves an index to be within bounds.
    Counter { rises: bool },
    /// The list or tuple, and the next index.
    SequenceIterator { is_reversed: bool },
    /// The string, and the byte offset.
    TextIterator { is_reversed: bool },
    /// The bytes, and the next index.
    BytesIterator,
    /// The array, and the next index.
    ArrayIterator { layout: Layout, is_reversed: bool },
    /// A sequence whose length is known, and of which `index` items have been taken, backwards if it started at a
    /// `last` one. A loop over it is unrolled.
    FixedIterator { index: u32, last: Option<u32> },
    /// A dict whose keys are known, and that had `size` of them. A loop over it is unrolled.
    EntryIterator { view: View, index: u32, size: u32 },
    /// An iterator with nothing left, over a value of this type.
    SpentIterator(Tag),
    /// The runtime's cursor over a dict, a set or a deque.
    Cursor(View),
    /// The iterator, and the next count.
    Enumerate,
    /// The iterators.
    Zip,
    /// The registers of a suspended generator. One that runs or has finished has no place.
    Generator(Option<Place>),

    /// The exception that was being handled when this was raised, the class, and what the recipe needs.
    /// `trail` is the traceback, innermost first; it is empty until the exception is raised.
    Exception { recipe: Recipe, trail: Rc<[Place]> },
}

/// A container among frozen data.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Piece {
    pub owner: ConstantId,
    /// Which of the owner's parts it is.
    pub index: u32,
    pub tag: Tag,
    /// Of an array: the positions along its first axes, which make it a view of that part.
    pub path: Rc<[i64]>,
}

/// What a loop over a dict gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum View {
    Keys,
    Values,
    Items,
}

impl View {
    pub const ALL: [View; 3] = [View::Keys, View::Values, View::Items];

    pub fn method(self) -> &'static str {
        ["keys", "values", "items"][self as usize]
    }
}

/// How to get the real exception, with the running version's message, should anyone look at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Recipe {
    /// Call the class with the fields.
    Construct,
    /// Perform this instruction again on the fields. None of them can have changed.
    Replay(Place),
    /// Let the tracer finish the exits that [`crate::unit::Request::Catch`] has taken, which are the one field.
    Thrown,
}

impl Place {
    /// In the first context of a unit, whose home is its first constant.
    pub fn in_root(pc: Pc) -> Place {
        Place { context: ContextId::from_u32(0), home: ConstantId::from_u32(0), pc }
    }
}

impl Shape {
    pub fn leaves(&self) -> usize {
        self.parts.iter().map(Part::leaves).sum()
    }
}

impl Part {
    pub fn leaves(&self) -> usize {
        match self {
            Part::Object(_, fields) => fields.iter().map(Part::leaves).sum(),
            _ => usize::from(*self == Part::Leaf),
        }
    }
}

impl Form {
    /// Whether two references to one such object differ from references to two equal ones.
    pub fn has_identity(&self) -> bool {
        !matches!(self, Form::Tuple | Form::Slice | Form::Range)
            && !matches!(self, Form::Frozen(piece) if piece.path.is_empty())
            && !self.is_number()
    }

    /// Whether it is nothing but a few numbers.
    pub fn is_number(&self) -> bool {
        matches!(self, Form::Scalar { .. } | Form::Complex | Form::Vec4)
    }

    /// Whether the real object is made without running Python.
    pub fn is_made_quietly(&self) -> bool {
        self.is_number() || self.is_view() || matches!(self, Form::Record { .. })
    }

    /// Whether it is an iterator that steps through a builtin container or a range.
    pub fn is_plain_iterator(&self) -> bool {
        use Form::*;
        matches!(self, RangeIterator | Counter { .. } | SequenceIterator { .. } | Cursor(_) | SpentIterator(_))
    }

    /// Whether it is a place in the memory of its first field.
    pub fn is_view(&self) -> bool {
        matches!(self, Form::Array(_) | Form::Member { .. })
    }

    /// Whether only CPython could make the real object, so that paths which differ in it had better stay apart.
    pub fn steers(&self) -> bool {
        !matches!(self, Form::Tuple | Form::List | Form::Dict(_) | Form::Instance { .. }) && !self.is_made_quietly()
    }
}
