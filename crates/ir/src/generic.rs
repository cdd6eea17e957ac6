//! Generic SSA: one Python function, on any objects.
//!
//! A register is assigned once and lives in one block. All that outlives a block is passed to the next as a parameter,
//! so the registers that are alive at an instruction are the whole state of the frame there. That is what lets the
//! tracer stop anywhere, and machine code enter and leave anywhere.
//!
//! Blocks lie in an order in which only a loop's back edge jumps backwards.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// The position of an instruction in its [`Graph`].
pub type Pc = u32;

/// A register of the current block. The parameters come first. A register may hold no object: see [`Op::Absent`].
pub type Register = u16;

/// An index into [`Graph::names`].
pub type Name = u32;

/// A function. Its first block takes the arguments, and then the cells of the free variables.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub instructions: Vec<Instruction>,
    pub names: Vec<String>,
    /// The most registers that any block has.
    pub registers: usize,
    /// For the start of each block, the slots of CPython's frame that hold no value there, and so have no register.
    pub fillers: BTreeMap<Pc, Vec<usize>>,
    pub is_generator: bool,
    /// Whether a frame lets go of its last variable first.
    pub releases_last_first: bool,
    pub nesting: Option<Nesting>,
}

/// How a generator that delegates to itself runs all its levels in one frame. The outer ones wait in a list.
#[derive(Clone, Debug)]
pub struct Nesting {
    /// The variable that has the list. It is the first of those that the user did not write.
    pub variable: usize,
    /// How many items a level takes in the list. The last is the position in `sites` of the place where it waits.
    pub width: usize,
    /// Which of those items each of its variables is.
    pub own: Vec<usize>,
    pub sites: Vec<Pc>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub args: Vec<Register>,
    pub result: Register,
    /// The registers that nothing after this instruction uses, in the order in which CPython releases them.
    pub dying: Vec<Register>,
    /// Where an exception goes. It is passed after the edge's arguments.
    pub handler: Option<Rc<Edge>>,
    /// The function's variables, which a traceback keeps alive.
    pub variables: Rc<[Register]>,
    /// The offset of the bytecode that this came from.
    pub offset: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edge {
    pub target: Pc,
    pub args: Vec<Register>,
    /// For each argument, whether anything reads it later. The others are only kept alive.
    pub is_read: Vec<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// An entry of `co_consts`, or one of the constants that the bytecode only implies.
    Constant(u32),
    /// No object: what an unbound variable holds.
    Absent,
    /// Gives its argument, and raises if that is absent.
    Bound(Name),
    /// Does nothing. Its arguments are alive until here, as they are in CPython.
    Keep,
    /// The start of a loop, where signals are handled. No back edge to it lies after `end`.
    Poll {
        end: Pc,
    },

    LoadGlobal(Name),
    StoreGlobal(Name),
    DeleteGlobal(Name),
    NewCell,
    LoadCell {
        name: Name,
        is_free: bool,
    },
    /// `(cell, value)`. An absent value empties the cell.
    StoreCell,
    GetAttr(Name),
    /// `(object, value)`
    SetAttr(Name),
    DeleteAttr(Name),
    GetItem,
    /// `(container, key, value)`
    SetItem,
    DeleteItem,

    Unary(Unary),
    Binary {
        operator: Binary,
        in_place: bool,
    },
    Compare(Comparison),
    Is,
    /// `(container, item)`
    Contains,
    Truth,
    /// The opposite of a bool.
    Not,
    Convert(Conversion),
    /// `(value)` or `(value, specification)`
    Format,

    Build(Display),
    /// Adds to a display that is being built: `(list, item)`, `(set, item)` or `(dict, key, value)`.
    Add(Display),
    /// Adds all of an iterable or a mapping to a display that is being built.
    AddAll(Display),
    /// `(keywords, mapping, callee)`, for a `**` in a call.
    MergeKeywords,
    ListToTuple,
    /// Gives a tuple of `before` items, then with a star a list and `after` more.
    Unpack {
        before: u32,
        after: Option<u32>,
    },
    /// An item of a tuple that is known to have it.
    Item(u32),

    GetIter,
    /// Gives the next item, or absent.
    Next,
    /// Suspends a generator, and gives None. In any other graph, it hands the frame back to CPython.
    Yield,

    /// `(callee, arguments...)`. The last arguments have the names `keywords`.
    Call {
        keywords: Rc<[Name]>,
        consumer: Consumer,
    },
    /// `(callee, iterable)` or `(callee, iterable, keywords)`
    CallUnpacked,
    /// `(code, defaults, keyword defaults, annotations, closure)`, all but the first possibly absent. From 3.14, the
    /// annotations are a function.
    MakeFunction,
    /// `(level, from list)`
    Import(Name),
    ImportFrom(Name),
    Intrinsic(Intrinsic),

    /// `()`, `(exception)` or `(exception, cause)`
    Raise,
    /// Raises its argument again, with no new line in the traceback.
    Reraise,
    /// Makes its argument the exception being handled, and gives the one before, which may be absent.
    SwapHandled,
    /// `(exception, class or tuple of them)`
    MatchException,

    Jump(Edge),
    Branch {
        test: Test,
        yes: Edge,
        no: Edge,
    },
    Return,
}

/// What a [`Op::Branch`] asks of its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Of a bool.
    IsTrue,
    IsNone,
    IsAbsent,
}

/// All that happens to the result of a call. A generator can be compiled with its consumer only if nothing else sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consumer {
    Unknown,
    /// It is iterated over, and passed to these calls.
    Known(Rc<[Use]>, Reuse),
}

/// Whether an iterator may come to a consumer after another has had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reuse {
    Never,
    Again,
    /// Even after an exception, which the iterator itself may have raised.
    AfterError,
}

/// An argument of a later call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub call: Pc,
    pub position: u16,
    pub callee: Lookup,
    /// How to find the callee if its register cannot be read.
    pub named: Option<Lookup>,
}

/// How to find, at one call, what a later one is going to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// It is loaded already.
    Register(Register),
    Global(Name),
    /// An attribute of a global, such as a module's function.
    Member(Name, Name),
    /// A method of a constant.
    Method(u32, Name),
}

/// Operations that are too rare to be more than a small Python function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    AssertionError,
    BuildClass,
    /// `(manager)`, giving its bound `__enter__` and `__exit__`.
    ContextMethods,
    /// `(exception)`, giving the three arguments of `__exit__`.
    ExceptionTriple,
    /// `(callee, class, instance)`, for `super()`. Python 3.11 passes the cell of the class.
    Super,
    Length,
    IsSequence,
    IsMapping,
    /// `(subject, keys)`, giving the values or None.
    MatchKeys,
    /// `(subject, class, attribute names)`, giving the values or None.
    MatchClass {
        positional: u32,
    },
    /// `(iterator)`, giving one to loop over in the place of a `yield from`. Dropping that closes the original.
    Delegate,
    /// `(iterator, list, free cells...)`, for a [`Nesting`]. If the iterator is a new generator of this very function,
    /// it takes that one's arguments away and gives them as a tuple. Otherwise it gives absent.
    Adopt,
    /// `(value)`, giving it as a real object, or a marker if it is absent.
    Stow,
    /// `(list)`, taking out the last item and undoing [`Intrinsic::Stow`].
    Unstow,
    Number(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Display {
    Tuple,
    List,
    Set,
    /// Keys and values alternate.
    Dict,
    Slice,
    String,
}

/// Declares operators, each with the name of its models.
macro_rules! operators {
    ($($type:ident { $($variant:ident $name:literal)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $type { $($variant),* }

        impl $type {
            /// In the order in which CPython numbers them.
            pub const ALL: &[$type] = &[$($type::$variant),*];

            pub fn model(self) -> &'static str {
                match self { $($type::$variant => $name),* }
            }
        }
    )*};
}

operators! {
    Unary { Negate "operator.neg" Plus "operator.pos" Invert "operator.invert" }
    Binary {
        Add "operator.add" And "operator.and_" FloorDivide "operator.floordiv" ShiftLeft "operator.lshift"
        MatrixMultiply "operator.matmul" Multiply "operator.mul" Remainder "operator.mod" Or "operator.or_"
        Power "operator.pow" ShiftRight "operator.rshift" Subtract "operator.sub" Divide "operator.truediv"
        Xor "operator.xor"
    }
    Comparison {
        Less "operator.lt" LessOrEqual "operator.le" Equal "operator.eq" NotEqual "operator.ne"
        Greater "operator.gt" GreaterOrEqual "operator.ge"
    }
    Conversion { Str "str" Repr "repr" Ascii "ascii" }
}

impl Binary {
    /// The name of the models of the form that works in place.
    pub fn in_place_model(self) -> String {
        self.model().trim_end_matches('_').replace('.', ".i")
    }
}

impl Comparison {
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        [a < b, a <= b, a == b, a != b, a > b, a >= b][self as usize]
    }
}

impl Op {
    pub fn can_raise(&self) -> bool {
        use Op::*;
        !matches!(
            self,
            Constant(_)
                | Absent
                | Keep
                | NewCell
                | StoreCell
                | Is
                | Not
                | Item(_)
                | Yield
                | SwapHandled
                | Jump(_)
                | Branch { .. }
                | Return
        )
    }

    pub fn ends_block(&self) -> bool {
        matches!(self, Op::Jump(_) | Op::Branch { .. } | Op::Return | Op::Raise | Op::Reraise)
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        match self {
            Op::Jump(edge) => [Some(edge), None],
            Op::Branch { yes, no, .. } => [Some(yes), Some(no)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }
}

impl Instruction {
    /// The arguments that a call hands over to its callee, so that the caller no longer keeps them alive.
    pub fn handed_over(&self) -> impl Iterator<Item = Register> {
        let is_needed = |register| {
            self.variables.contains(register) || self.handler.as_ref().is_some_and(|edge| edge.args.contains(register))
        };
        self.args.iter().filter(move |register| self.dying.contains(register) && !is_needed(register)).copied()
    }
}

impl Graph {
    /// The first `count` registers, in the order in which a generator that is closed at `pc` lets go of them.
    pub fn closing_order(&self, pc: Pc, count: usize) -> impl Iterator<Item = Register> {
        let variables = &self[pc].variables;
        let stack = (0..count as Register).rev().filter(|register| !variables.contains(register));
        let own = self.nesting.as_ref().map_or(variables.len(), |nesting| nesting.variable);
        let reversed = if self.releases_last_first { own.min(variables.len()) } else { 0 };
        let in_order = variables[..reversed].iter().rev().chain(&variables[reversed..]);
        stack.chain(in_order.copied().filter(move |&register| usize::from(register) < count))
    }

    /// Whether a loop that starts earlier holds this instruction.
    pub fn is_in_inner_loop(&self, pc: Pc) -> bool {
        self.instructions[..pc as usize].iter().any(|earlier| matches!(earlier.op, Op::Poll { end } if end >= pc))
    }

    /// Whether the result of an instruction goes straight to an [`Intrinsic::Adopt`].
    pub fn is_adopted(&self, pc: Pc) -> bool {
        let is_given_to = |pc: Pc, op: Op| self[pc + 1].op == op && self[pc + 1].args[0] == self[pc].result;
        is_given_to(pc + Pc::from(is_given_to(pc, Op::GetIter)), Op::Intrinsic(Intrinsic::Adopt))
    }

    pub fn name(&self, name: Name) -> &str {
        &self.names[name as usize]
    }
}

impl std::ops::Index<Pc> for Graph {
    type Output = Instruction;
    fn index(&self, pc: Pc) -> &Instruction {
        &self.instructions[pc as usize]
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (pc, instruction) in self.instructions.iter().enumerate() {
            write!(f, "{pc:4}  r{} = {:?} {:?}", instruction.result, instruction.op, instruction.args)?;
            if let Some(handler) = &instruction.handler {
                write!(f, " except {}{:?}", handler.target, handler.args)?;
            }
            writeln!(f, "{}", if instruction.op.ends_block() { "\n" } else { "" })?;
        }
        Ok(())
    }
}
