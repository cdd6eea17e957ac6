//! CPython bytecode to generic SSA.
//!
//! `decode` reads the bytes, `normalize` and `expressions` hide what differs between versions, `order` finds the blocks,
//! `lift` replaces the stack and the variables by registers, `lifetimes` finds where each register is last used, and
//! `consumers` what becomes of each call's result. `nesting` makes a loop of a generator that delegates to itself. An
//! opcode or a version that is not known here is a [`Refusal`], never a guess.

mod consumers;
mod decode;
mod excerpt;
mod expressions;
mod lifetimes;
mod lift;
mod nesting;
mod normalize;
mod order;
mod split;

use std::ops::Range;

use augury_ir::generic::{Display, Graph};
pub use excerpt::{Border, Crossing, Loop, excerpt, loops};
pub use split::{Reduction, Split};

/// The parts of a code object.
pub struct Source<'a> {
    /// The minor version of Python 3.
    pub version: u8,
    /// `co_name`
    pub name: String,
    /// `dis.opname`
    pub opcode_names: &'a [String],
    pub code: &'a [u8],
    pub exception_table: &'a [u8],
    pub names: Vec<String>,
    /// The variables, then the cells that are not arguments, then the free variables.
    pub variables: Vec<String>,
    pub arguments: usize,
    /// How many of them can be given by position, without a star.
    pub positional: usize,
    pub free_variables: usize,
    /// Gives a constant that is a tuple of strings.
    pub strings: &'a dyn Fn(u32) -> Option<Vec<String>>,
    pub kinds: Vec<Kind>,
    pub is_generator: bool,
}

/// What the translation has to know of a constant.
#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// A slice, or a tuple that holds one. It is built from these constants each time, as it was before 3.14.
    Built(Display, Range<u32>),
    /// The code of a generator expression.
    Expression,
}

/// From 3.14, an instruction can name a constant that its code does not list. The ints up to 255 have the numbers from
/// here on, and CPython's *common constants* follow them.
pub const FIRST_IMPLIED: u32 = 1 << 30;

/// Why a function runs in CPython.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the bytecode of Python 3.{0} is not supported")]
    Version(u8),
    #[error("the instruction {0} is not supported")]
    Opcode(String),
    #[error("it yields inside a try or with statement")]
    GuardedYield,
    #[error("it uses the value of a `yield from`")]
    DelegationWithValue,
    #[error("its loop yields or awaits")]
    Yields,
    #[error("its loop is in an except clause")]
    InHandler,
    #[error("it is too large")]
    TooLarge,
    #[error("its bytecode is not what CPython's compiler makes")]
    Malformed,
}

/// Beyond this many bytes of code, compiling would take longer than it is likely to save.
const LARGEST_CODE: usize = 60_000;
const MOST_VARIABLES: usize = 500;

pub fn translate(source: &Source) -> Result<Graph, Refusal> {
    if !(11..=15).contains(&source.version) {
        return Err(Refusal::Version(source.version));
    }
    if source.code.len() > LARGEST_CODE || source.variables.len() > MOST_VARIABLES {
        return Err(Refusal::TooLarge);
    }
    let mut names = source.names.clone();
    let steps = normalize::normalize(source, &decode::instructions(source), &mut names)?;
    assemble(source, &steps, names)
}

fn assemble(source: &Source, steps: &[normalize::Step], names: Vec<String>) -> Result<Graph, Refusal> {
    let plain = lift::lift(source, steps, names, 0)?;
    let mut graph = nesting::flatten(source, steps, &plain).unwrap_or(plain.graph);
    lifetimes::annotate(&mut graph);
    lifetimes::order_releases(&mut graph, source.version);
    consumers::annotate(&mut graph);
    Ok(graph)
}
