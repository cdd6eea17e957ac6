//! Generic SSA to typed SSA.
//!
//! The specializer is an abstract interpreter. It runs a function on a [`state::State`] whose values are SSA values and
//! virtual objects, and emits what cannot be decided now. Calls are inlined by pushing a frame. Whatever it takes from
//! the profile it guards, and a guard that fails leaves machine code just before the instruction.
//!
//! | module | its job |
//! |---|---|
//! | `paths`, `merge`, `loops` | which path runs next, and how paths come together |
//! | `guards` | forks, guards and exits |
//! | `control`, `calls`, `recursion`, `exceptions` | frames |
//! | `operations` | the inline form of each operation |
//! | `arrays` | that of each operation on arrays and NumPy's numbers |
//! | `instances` | that of each operation on the users' classes |
//! | `frozen` | what is known of the data that `augury.specialize` has frozen |
//! | `models`, `virtuals` | what an operation falls back on: a model, and then CPython |
//! | `standalone` | what differs in code that runs with no interpreter |
//!
//! What is true of a loop is only known once its body has been run. So a pass starts from the most hopeful guess, notes
//! each disappointment in [`Lessons`], and is repeated until it has none. Lessons only grow, so this ends.

mod arrays;
mod calls;
mod constants;
mod control;
mod emit;
mod exceptions;
mod frozen;
mod guards;
mod instances;
mod loops;
mod merge;
mod models;
mod operations;
mod paths;
mod prange;
mod recursion;
mod standalone;
mod state;
mod virtuals;

use std::collections::BTreeMap;
use std::rc::Rc;

use augury_ir::shape::Place;
use augury_ir::typed::{Block, Function, FunctionId, Program, Value};
use augury_ir::unit::{ConstantId, ContextId, Literal, Remark, Tables};
use augury_tracer::capture::Start;
use augury_tracer::code::Refusal;
use augury_tracer::profile::Context;
pub use constants::{Source, is_constant, literal_of, source_of};
use cranelift_entity::PrimaryMap;
use pyo3::prelude::*;
use pyo3::types::PyType;
use rustc_hash::{FxHashMap, FxHashSet};
pub use standalone::{Standalone, is_unknown};

pub struct Options<'a> {
    /// The function that was given to `jit`.
    pub root: &'a Py<PyAny>,
    /// Whether the caller starts over in CPython after an exit. Such code has no effects, and its exits no state.
    pub is_restartable: bool,
    /// Whether there is no profile, so that every branch is compiled.
    pub is_blind: bool,
    /// For code that runs with no interpreter. It is blind, and its exits have no state, as if it were restartable.
    pub standalone: Option<&'a Standalone<'a>>,
    /// Whether guards can be made to fail, for tests.
    pub is_stressed: bool,
    /// Whether floats may be added up in any order.
    pub may_reassociate: bool,
    /// Whether a loop over `prange` may use other threads.
    pub may_spread: bool,
    /// Whether a global or a cell has changed too often to be compiled in.
    pub is_volatile: &'a dyn Fn(&Source) -> bool,
}

/// Typed SSA, and all that it refers to.
#[derive(Default)]
pub struct Specialized {
    pub program: Program,
    pub tables: Tables,
    pub objects: PrimaryMap<ConstantId, Py<PyAny>>,
    pub contexts: PrimaryMap<ContextId, Rc<Context>>,
    pub remarks: Vec<(Place, Remark)>,
    pub obstacles: standalone::Obstacles,
    /// Whether it can run Python, or change what was there before the call.
    pub has_effects: bool,
    /// Whether it calls a model that uses the interpreter's state.
    pub needs_gil: bool,
    /// Whether it stores in an array that was there before the call.
    pub writes_arrays: bool,
}

/// What earlier passes have found out.
#[derive(Default)]
struct Lessons {
    loops: FxHashMap<loops::Key, loops::Lesson>,
    /// The recursive functions whose result is not what the profile says.
    mixed_results: FxHashSet<*const Context>,
    /// The classes of the exceptions that recursive functions throw to their callers.
    thrown: Vec<Py<PyType>>,
    /// The globals that the code assigns.
    assigned: FxHashSet<Source>,
    /// Whether the code may hold the last reference to an object, so that any release may run a finalizer.
    may_finalize: bool,
    /// Whether the code came out too large, so that nothing is unrolled.
    is_frugal: bool,
    /// Whether a dict has changed or escaped while a loop over it was being unrolled.
    keeps_dicts_rolled: bool,
    /// Whether a generator that was unrolled over a tuple has had too many states for its consumer's loop.
    keeps_generators_rolled: bool,
    frozen: frozen::Lessons,
    is_growing: bool,
}

/// The reason for a call into CPython that costs far more than the others.
pub const CHANGES_CLASS: &str = "it changes a class";
const MOST_PASSES: usize = 40;

/// The outer error is one that a signal handler has raised.
pub fn specialize(py: Python<'_>, start: &Start, options: &Options) -> PyResult<Result<Specialized, Refusal>> {
    let mut lessons = Lessons { may_finalize: start.is_mid_call, ..Lessons::default() };
    for pass in 0.. {
        // Each thaw starts the lessons over.
        if pass >= if lessons.frozen.is_present { 4 * MOST_PASSES } else { MOST_PASSES } {
            break;
        }
        let was_rolled = lessons.keeps_generators_rolled;
        let mut specializer = Specializer::new(py, options, &mut lessons);
        let fits = specializer.compile_program(start)?;
        specializer.review_frozen(fits);
        let Specializer { out, .. } = specializer;
        if lessons.keeps_generators_rolled != was_rolled {
            lessons.loops.clear();
        }
        if !fits && std::mem::replace(&mut lessons.is_frugal, true) {
            break;
        }
        if !std::mem::take(&mut lessons.is_growing) && fits {
            return Ok(Ok(out));
        }
    }
    Ok(Err("it is too large".into()))
}

/// The current path has ended: in an exit, a return or a jump, or by being put aside.
struct Stop;

type Flow<T = ()> = Result<T, Stop>;

/// One pass.
struct Specializer<'a, 'py> {
    py: Python<'py>,
    options: &'a Options<'a>,
    lessons: &'a mut Lessons,
    out: Specialized,
    constants: constants::Known,
    /// The recursive functions that are called, in the order of their ids.
    callees: Vec<recursion::Callee>,
    steps: usize,
    frozen: frozen::Progress,

    // The function that is being built.
    id: FunctionId,
    function: Function,
    literals: FxHashMap<Literal, Value>,
    /// For a value that was wrapped, the int, float or bool inside.
    unwrapped: FxHashMap<Value, Value>,
    /// For a remainder, a simpler value that is zero just when it is.
    zero_with: FxHashMap<Value, Value>,
    /// For a remainder by an odd number above one, the dividend and that number.
    odd_remainders: FxHashMap<Value, (Value, i64)>,
    /// The ints that are known to be within 2^62 of zero.
    moderate: FxHashSet<Value>,
    /// The containers that this code has made.
    newborn: FxHashSet<Value>,
    loops: Vec<loops::Loop>,
    /// The headers of the loops that have a back edge. The others are rounds that were unrolled.
    closed_headers: FxHashSet<Block>,
    expressions: Vec<arrays::Expression>,
    /// Where each loop over `prange` goes on, once threads have done what they can.
    last_rounds: Vec<Value>,

    path: paths::Path,
    ready: Vec<paths::Path>,
    waiting: BTreeMap<paths::Position, Vec<paths::Path>>,
}

impl<'a, 'py> Specializer<'a, 'py> {
    fn new(py: Python<'py>, options: &'a Options<'a>, lessons: &'a mut Lessons) -> Self {
        let function = Function::new(String::new());
        Specializer {
            py,
            options,
            lessons,
            out: Specialized::default(),
            constants: constants::Known::default(),
            callees: Vec::new(),
            steps: 0,
            frozen: frozen::Progress::default(),
            id: FunctionId::from_u32(0),
            path: paths::Path::new(function.entry(), state::State::default()),
            function,
            literals: FxHashMap::default(),
            unwrapped: FxHashMap::default(),
            zero_with: FxHashMap::default(),
            odd_remainders: FxHashMap::default(),
            moderate: FxHashSet::default(),
            newborn: FxHashSet::default(),
            loops: Vec::new(),
            closed_headers: FxHashSet::default(),
            expressions: Vec::new(),
            last_rounds: Vec::new(),
            ready: Vec::new(),
            waiting: BTreeMap::new(),
        }
    }
}
