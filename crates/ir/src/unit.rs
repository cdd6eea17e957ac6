//! The tables that go with machine code. They name objects by where they come from and hold no address, so a unit can
//! be loaded in another process.

use augury_abi::{Element, Species, Tags};
use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::generic::Pc;
use crate::shape::{Form, Place, Shape};

macro_rules! handles {
    ($($name:ident $prefix:literal)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

handles!(ConstantId "constant" ContextId "context" ExitId "exit" RequestId "request");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tables {
    pub constants: PrimaryMap<ConstantId, Constant>,
    pub contexts: PrimaryMap<ContextId, ContextOrigin>,
    pub exits: PrimaryMap<ExitId, Exit>,
    pub requests: PrimaryMap<RequestId, Request>,
}

/// An object that compiled code relies on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constant {
    pub origin: Origin,
    pub usage: Usage,
}

/// What compiled code does with a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    /// It was compiled for this very object, and never reads it.
    Identity,
    /// As `Identity`, and it reads the object's value from the table.
    Value,
    /// It reads whatever the origin holds at the time, which must have one of these tags.
    Slot(Tags),
}

/// Where an object comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    /// The function that was given to `jit`.
    Root,
    /// An object that the tracer saw. A unit that has one cannot leave its process.
    Seen(u32),
    Text(Vec<u8>),
    Imported {
        module: String,
        name: String,
    },
    /// A global or a builtin of the tracer's own Python code.
    Prelude(String),
    /// The function inside a `jit` wrapper.
    Wrapped(ConstantId),
    CodeConstant(ConstantId, u32),
    Item(ConstantId, u32),
    Cell(ConstantId, u32),
    /// An attribute that cannot change, of a builtin type or a bound method.
    Attribute(ConstantId, String),
    /// The tuple of the keys of an `operator.itemgetter`.
    GetterKeys(ConstantId),
    /// A part of some frozen data.
    Part(ConstantId, u32),
    /// NumPy's `dtype`.
    Descriptor(Element),

    // What the remaining ones hold can change, and is checked.
    Code(ConstantId),
    Defaults(ConstantId),
    KeywordDefault(ConstantId, String),
    CellContents(ConstantId),
    /// A global or builtin, as this function sees it.
    Global(ConstantId, String),
    ModuleAttribute(ConstantId, String),
    /// The dict of a function's globals, or of a module. Its slot has the address of this global's entry.
    Variable(ConstantId, String),
    /// What a class or one of its bases has under a name, or else a marker.
    Member(ConstantId, String),
    /// The same, among the bases that come after the second class.
    Inherited(ConstantId, ConstantId, String),
    /// The tuple of a class and all its bases.
    Ancestors(ConstantId),
    /// A small int that says where the instances of a class keep an attribute.
    Seat(ConstantId, String),
    /// An object that stands for how a class of ctypes is laid out.
    ForeignLayout(ConstantId),
    /// An attribute that an instance has itself, or else the marker.
    OwnAttribute(ConstantId, String),
    /// Whether calling a class only makes an exception that holds the arguments.
    IsPlainException(ConstantId),
    /// A token that stands for what is sealed of some frozen data.
    Seal(ConstantId),
    /// A small int that says which floating-point events NumPy is silent about.
    Silence,
}

impl Origin {
    pub fn can_change(&self) -> bool {
        use Origin::*;
        matches!(self, Code(_) | Defaults(_) | KeywordDefault(..) | CellContents(_) | Global(..) | ModuleAttribute(..))
            || matches!(self, Variable(..) | OwnAttribute(..) | IsPlainException(_) | Seal(_) | Silence)
            || self.class().is_some()
    }

    /// The class whose version changes whenever what this holds does.
    pub fn class(&self) -> Option<ConstantId> {
        use Origin::*;
        if let Member(class, _) | Inherited(class, ..) | Ancestors(class) | Seat(class, _) | ForeignLayout(class) =
            *self
        {
            Some(class)
        } else {
            None
        }
    }
}

/// A calling context of the profile.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum ContextOrigin {
    Root,
    Callee {
        caller: ContextId,
        pc: Pc,
        code: ConstantId,
    },
    /// One that the tracer was in when it entered a loop.
    Seen(u32),
}

/// A way out of machine code, to just before an instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub cause: Cause,
    pub place: Place,
    /// The innermost instruction that the user wrote.
    pub blame: Place,
    /// The state. It has one more leaf than its parts name: the status of the model that failed, the exception that
    /// the instruction raised, or absent.
    /// Code that is started over after an exit has none.
    pub shape: Option<Shape>,
    /// Where each leaf is, and then the values that the exit only has to release.
    pub words: Vec<Stored>,
}

/// Why machine code is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    /// An operand has a new type.
    Type,
    /// A value is not what the start of a loop has bet on.
    Entry,
    /// The code here had never run.
    Unseen,
    /// The inline form of an operation does not cover these values.
    Check,
    /// Nor does its model.
    Model,
    /// Another function is called than before.
    Callee,
    /// The instruction raises, and nothing in this code catches it.
    Raise,
    /// The same in a function that is called recursively, for an exception of this class, which a caller may catch in
    /// machine code. Unless the instruction is a `raise`, the exception is in the register of its result.
    Throw(ConstantId),
    /// A round that was handed to another thread has raised. Its line is in the traceback already.
    Rounds,
    /// A global, or the like, has changed.
    Assumption,
    /// A signal came, or the work was cancelled.
    Interrupt,
    /// The native stack is deep enough.
    Depth,
    /// A native callee has left, and this frame waits for it.
    Unwinding,
    /// The instruction needs CPython, in code that may not call it.
    Interpreter,
}

impl Cause {
    pub fn describe(self) -> &'static str {
        match self {
            Cause::Type => "a value had a new type",
            Cause::Entry => "the loop started with a value of another kind",
            Cause::Unseen => "this code had not run before",
            Cause::Check => "a value was outside the fast path",
            Cause::Model => "the native operation failed, or did not cover the values",
            Cause::Callee => "another function was called than before",
            Cause::Raise | Cause::Throw(_) | Cause::Rounds => "an exception was raised",
            Cause::Assumption => "a global had changed",
            Cause::Interrupt => "a signal came",
            Cause::Depth => "the recursion was too deep for the native stack",
            Cause::Unwinding => "a recursive call left machine code",
            Cause::Interpreter => "the operation needs CPython",
        }
    }
}

/// How an exit hands over one value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Stored {
    Literal(Literal),
    /// These five name the first word that machine code has written. Word zero is the exit's id.
    Int(u32),
    Float(u32),
    Bool(u32),
    Vec4(u32),
    /// Three words. With `is_owned`, a reference goes with them.
    Tagged {
        at: u32,
        is_owned: bool,
    },
    /// An argument that the caller has lent.
    Argument(u32),
    /// The same value as an earlier leaf.
    Same(u32),
}

/// A value that is known when compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Literal {
    Absent,
    None,
    Bool(bool),
    Int(i64),
    /// The bits of a float that is not a NaN.
    Float(u64),
    /// `head` is the first word of the value. The others are in the table of constants.
    Constant {
        id: ConstantId,
        head: u64,
    },
}

/// What machine code asks of CPython. The first argument of each is the exception being handled, or absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Perform this instruction on the arguments.
    Perform(Place),
    /// Make a real object of a virtual one, from its fields.
    Rebuild(Form),
    /// Add these frames to the traceback of an exception.
    Trace(Vec<Place>),
    /// Run rounds of this loop on several threads. So many of its variables are the cells of its home.
    Spread { place: Place, cells: u16 },
    /// Make an array with these lengths.
    NewArray { element: Element, is_zeroed: bool },
    /// If the call that has just failed has left by a [`Cause::Throw`] of this class, and has no handler for it, take
    /// its exits and give them as a tuple. Otherwise give absent.
    Catch(ConstantId),
    /// Give the next item of a real iterator, or absent. It fails with no exception if that could run Python.
    Advance,
}

impl Request {
    /// Whether it runs no Python.
    pub fn is_quiet(&self) -> bool {
        match self {
            Request::Rebuild(form) => form.is_made_quietly() || form.is_plain_iterator(),
            Request::NewArray { .. } | Request::Catch(_) | Request::Advance => true,
            Request::Perform(_) | Request::Trace(_) | Request::Spread { .. } => false,
        }
    }
}

/// What `explain()` says of an instruction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remark {
    /// It calls into CPython, for this reason. `is_usual` is false where it does so only when its model declines.
    Generic { reason: String, is_usual: bool },
    /// For each operand, its tags and its species.
    Types(Vec<(Tags, Vec<Species>)>),
    /// The frozen data that it uses is compiled in, or else read from memory for this reason.
    Frozen(Result<(), String>),
    /// The loop does this many rounds at once.
    Vectorized(u8),
    /// The loop does one round at a time, for this reason.
    Scalar(String),
    /// A loop over `prange` runs on all cores, or else on one for this reason.
    Parallel(Result<(), String>),
}
