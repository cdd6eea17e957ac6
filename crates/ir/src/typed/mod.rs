//! Typed SSA with block parameters: what is left of a function once its types are known.
//!
//! Python's rules are gone from it. An addition is a machine addition beside an overflow test and a guard, and all that
//! is too large to spell out is a call to a model or a request to CPython. Reference counts are not mentioned until
//! the last pass: before it, every operation borrows its arguments and gives a result of its own.

mod dominance;
mod op;
mod print;
pub mod sketch;
mod verify;

use augury_abi::{Element, Tag, Tags};
use cranelift_entity::{PrimaryMap, entity_impl};
pub use op::*;
pub use verify::verify;

use crate::shape::Place;
use crate::unit::{ExitId, Literal};

macro_rules! handles {
    ($($name:ident $prefix:literal)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

handles!(Value "v" Block "block" FunctionId "function");

/// Functions that are compiled together. The first is the entry, and the others are called recursively.
pub type Program = PrimaryMap<FunctionId, Function>;

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub values: PrimaryMap<Value, ValueData>,
    /// The first is the entry.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Whether the caller hands over its references to the arguments. Otherwise it lends them.
    pub owns_arguments: bool,
    pub result: Kind,
    pub loops: Vec<Loop>,
}

/// What the specializer knows of a loop.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: Block,
    /// The instruction that the user wrote.
    pub place: Place,
    /// How many rounds it usually has, if it has run often enough to tell.
    pub rounds: Option<u64>,
}

/// How a value is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Float,
    Bool,
    /// Three words, with one of these tags.
    Tagged(Tags),
    /// So many of one of the first three, in a vector.
    Lanes(&'static Kind, u8),
}

#[derive(Clone, Copy, Debug)]
pub struct ValueData {
    pub kind: Kind,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// An instruction or a block parameter defines it.
    Computed,
    Literal(Literal),
    /// The same three words as another value, of which more is known. It needs no instruction.
    Alias(Value),
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub end: End,
    /// If a branch without a likely side leads here when its condition holds: whether it mostly does, or mostly does not.
    pub is_usual: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub args: Vec<Value>,
    pub result: Option<Value>,
}

/// How a block ends.
#[derive(Clone, Debug, Default)]
pub enum End {
    #[default]
    Unreachable,
    Jump(Block, Vec<Value>),
    /// Neither target has parameters, or another predecessor.
    Branch {
        condition: Value,
        yes: Block,
        no: Block,
        likely: Option<bool>,
    },
    Return(Value),
    /// Leaves machine code with these leaves, and gives up the references `owned`.
    Exit {
        exit: ExitId,
        leaves: Vec<Value>,
        owned: Vec<Value>,
    },
}

impl Kind {
    pub const ANY: Kind = Kind::Tagged(Tags::ANY);

    pub fn tags(self) -> Tags {
        match self {
            Kind::Int => Tag::Int.into(),
            Kind::Float => Tag::Float.into(),
            Kind::Bool => Tag::Bool.into(),
            Kind::Tagged(tags) => tags,
            Kind::Lanes(..) => Tags::EMPTY,
        }
    }

    /// The kind of one lane.
    pub fn scalar(self) -> Kind {
        if let Kind::Lanes(&kind, _) = self { kind } else { self }
    }

    pub fn lanes(self) -> u8 {
        if let Kind::Lanes(_, count) = self { count } else { 1 }
    }

    /// The kind of so many lanes of this one's.
    pub fn times(self, lanes: u8) -> Kind {
        match self.scalar() {
            Kind::Int if lanes > 1 => Kind::Lanes(&Kind::Int, lanes),
            Kind::Float if lanes > 1 => Kind::Lanes(&Kind::Float, lanes),
            Kind::Bool if lanes > 1 => Kind::Lanes(&Kind::Bool, lanes),
            kind => kind,
        }
    }

    /// How an element, or each half of a complex one, is held.
    pub fn of(element: Element) -> Kind {
        match element {
            Element::Bool => Kind::Bool,
            _ if element.is_int() => Kind::Int,
            _ => Kind::Float,
        }
    }

    pub fn is_tagged(self) -> bool {
        matches!(self, Kind::Tagged(_))
    }

    pub fn words(self) -> usize {
        if self.is_tagged() { 3 } else { self.lanes().into() }
    }
}

impl Function {
    pub fn new(name: String) -> Function {
        let mut blocks = PrimaryMap::new();
        blocks.push(BlockData::default());
        Function {
            name,
            values: PrimaryMap::new(),
            blocks,
            owns_arguments: false,
            result: Kind::ANY,
            loops: Vec::new(),
        }
    }

    pub fn entry(&self) -> Block {
        Block(0)
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.values[value].kind
    }

    pub fn new_value(&mut self, kind: Kind) -> Value {
        self.values.push(ValueData { kind, source: Source::Computed })
    }

    pub fn new_literal(&mut self, literal: Literal) -> Value {
        let kind = match literal {
            Literal::Absent => Kind::Tagged(Tag::Absent.into()),
            Literal::None => Kind::Tagged(Tag::None.into()),
            Literal::Bool(_) => Kind::Bool,
            Literal::Int(_) => Kind::Int,
            Literal::Float(_) => Kind::Float,
            Literal::Constant { head, .. } => Kind::Tagged(Tag::ALL[head as u8 as usize].into()),
        };
        self.values.push(ValueData { kind, source: Source::Literal(literal) })
    }

    /// The value that `value` is an alias of, or else itself.
    pub fn root(&self, mut value: Value) -> Value {
        while let Source::Alias(other) = self.values[value].source {
            value = other;
        }
        value
    }

    /// The position of `value` among the arguments, if it is one that is lent.
    pub fn lent_argument(&self, value: Value) -> Option<usize> {
        let root = self.root(value);
        self.blocks[self.entry()].params.iter().position(|&param| param == root).filter(|_| !self.owns_arguments)
    }

    pub fn literal(&self, value: Value) -> Option<Literal> {
        match self.values[self.root(value)].source {
            Source::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// The blocks that can be reached, each before those that it leads to by a forward edge.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        let mut is_seen = vec![false; self.blocks.len()];
        let mut order = Vec::new();
        let mut stack = vec![(self.entry(), false)];
        while let Some((block, is_finished)) = stack.pop() {
            if is_finished {
                order.push(block);
            } else if !std::mem::replace(&mut is_seen[block.0 as usize], true) {
                stack.push((block, true));
                stack.extend(self.blocks[block].end.successors().map(|next| (next, false)));
            }
        }
        order.reverse();
        order
    }

    pub fn has_loop(&self) -> bool {
        !self.loops.is_empty()
    }
}

impl End {
    /// Whether it is a branch that goes either way.
    pub fn is_decision(&self) -> bool {
        matches!(self, End::Branch { likely: None, .. })
    }

    pub fn successors(&self) -> impl Iterator<Item = Block> + use<> {
        match *self {
            End::Jump(target, _) => [Some(target), None],
            End::Branch { yes, no, .. } => [Some(yes), Some(no)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    pub fn uses(&self) -> &[Value] {
        match self {
            End::Unreachable => &[],
            End::Jump(_, values) | End::Exit { leaves: values, .. } => values,
            End::Branch { condition: value, .. } | End::Return(value) => std::slice::from_ref(value),
        }
    }
}
