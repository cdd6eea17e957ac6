//! Twins: Python functions that do exactly what a builtin does.
//!
//! `sum(x * x for x in xs)` calls back into Python from C, where neither the tracer nor the compiler can follow. So the
//! tracer runs the twin of `sum` instead, and the compiler inlines twin, generator and all into one loop. The twins are
//! in the files `prelude/*twins.py`.

use std::rc::Rc;

use augury_abi::{Container, Tag, Tags};
use augury_ir::generic::{Consumer, Display, Lookup, Op, Register, Reuse, Use};
use augury_objects::species::layout_of;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use rustc_hash::FxHashMap;

use crate::callee::{self, Callee};
use crate::operations::{self, Position};
use crate::{Generator, Slot, origins, prelude};

/// One entry of the prelude's `TWINS`.
#[derive(FromPyObject)]
struct Twin {
    function: Py<PyAny>,
    /// The positions of the arguments that it only iterates over.
    iterates: Vec<usize>,
    /// Whether it gives an iterator, which has to be consumed in turn.
    is_lazy: bool,
    /// Whether its builtin still takes items when it is asked again after its end.
    is_restless: bool,
    /// Whether it is used even if no argument is lazy and no key is given.
    is_always_used: bool,
    /// Whether its builtin asks nothing of an iterable but its iterator and its length.
    takes_instances: bool,
    /// The positions of arguments, each with the names of the types for which it is used as well.
    is_used_for: Vec<(usize, Vec<String>)>,
    /// How many positional arguments it has room for.
    room: usize,
}

/// The prelude's name for what a call of an `operator.itemgetter` does. It takes the tuple of the keys first.
pub const ITEM_GETTER: &str = "item_getter_twin";

/// A longer range is left to the builtin, which may know at once that there is not enough memory.
const LONGEST_RANGE: usize = 1 << 28;

fn named<'a>(py: Python<'_>, name: &str) -> &'a [Twin] {
    static TWINS: PyOnceLock<FxHashMap<String, Vec<Twin>>> = PyOnceLock::new();
    let twins = TWINS.get_or_try_init(py, || prelude::get(py, "TWINS")?.extract());
    twins.ok().and_then(|twins| twins.get(name)).map_or(&[], Vec::as_slice)
}

/// The names of all builtins that have a twin.
pub fn names(py: Python<'_>) -> PyResult<Vec<String>> {
    prelude::get(py, "TWINS")?.try_iter()?.map(|name| name?.extract()).collect()
}

pub fn exists(py: Python<'_>, name: &str) -> bool {
    !named(py, name).is_empty()
}

/// How much an iterable needs a twin, for want of a native object that a model could take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Laziness {
    None,
    /// A range or an iterator that `enumerate` and `zip` can step through by themselves.
    Steppable,
    /// A generator, a view of a dict, or an iterator over a dict, a set or a deque.
    Full,
}

/// What the choice of a twin depends on.
pub struct Argument {
    pub laziness: Laziness,
    pub tags: Tags,
    /// Whether it is a Python function.
    pub is_function: bool,
    /// As [`crate::classes::Inquiry::is_generating`].
    pub is_generating: bool,
}

impl Argument {
    fn has_type_among(&self, names: &[String]) -> bool {
        let is_named = |wanted| names.iter().any(|name| name == wanted);
        if self.is_function { is_named("function") } else { self.tags.iter().map(Tag::type_name).all(is_named) }
    }
}

/// The twin to run in place of a call of the builtin `name` with `count` arguments.
pub fn for_call<'py>(
    py: Python<'py>,
    name: &str,
    count: usize,
    keywords: &[String],
    argument: impl Fn(usize) -> Argument,
    fate: impl Fn() -> Option<Fate>,
) -> Slot<'py> {
    let positional = count - keywords.len();
    let twin = named(py, name).iter().find(|twin| positional <= twin.room)?;
    let enough = if twin.is_lazy { Laziness::Full } else { Laziness::Steppable };
    let is_lazy = |argument: Argument| argument.laziness >= enough || argument.is_generating && twin.takes_instances;
    let is_needed = twin.is_always_used
        || keywords.iter().any(|keyword| keyword == "key" || keyword == "strict")
        || twin
            .is_used_for
            .iter()
            .any(|(position, names)| *position < positional && argument(*position).has_type_among(names))
        || twin.iterates.iter().any(|&position| position < positional && is_lazy(argument(position)));
    // A generator is over for good after its end or an error, and a builtin iterator need not be.
    let most_reuse = if twin.is_restless { Reuse::Never } else { Reuse::Again };
    // A generator also lets go of its source at its end, and a builtin iterator keeps it.
    let is_opaque = |argument: Argument| argument.tags.has(Tag::Object) && !is_lazy(argument);
    let has_opaque_source = || twin.iterates.iter().any(|&it| it < positional && is_opaque(argument(it)));
    let is_safe = |fate: Fate| fate.reuse <= most_reuse && !(fate.is_stored && has_opaque_source());
    (is_needed && (!twin.is_lazy || fate().is_some_and(is_safe))).then(|| twin.function.bind(py).clone())
}

/// The twin to run in place of an operation on a traced generator, and its arguments.
pub(crate) fn for_operation<'py>(op: &Op, args: &[Slot<'py>]) -> Option<(Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>)> {
    let (name, position) = operation_name(op)?;
    let iterable = args[position].as_ref().filter(|iterable| laziness(iterable) > Laziness::None)?;
    let mut arguments: Vec<_> = args.iter().flatten().cloned().collect();
    match *op {
        Op::Contains
            if !iterable.is_exact_instance_of::<Generator>() && !callee::has_type_named(iterable, &["dict_values"]) =>
        {
            return None;
        }
        Op::Unpack { before, .. } => arguments.push(before.into_pyobject(iterable.py()).ok()?.into_any()),
        _ => {}
    }
    Some((prelude::get(iterable.py(), name).ok()?, arguments))
}

/// The prelude's name for an operation's twin, and the position of the operand that it iterates over.
pub fn operation_name(op: &Op) -> Option<(&'static str, usize)> {
    match op {
        Op::Contains => Some(("contains_twin", 0)),
        Op::Unpack { after: None, .. } => Some(("unpack_twin", 0)),
        Op::AddAll(Display::List) => Some(("extend_twin", 1)),
        _ => None,
    }
}

/// The name of a builtin, and whether it is bound to a receiver.
pub type Builtin = (Rc<str>, bool);

pub fn builtin(callee: &Bound<'_, PyAny>) -> Option<Builtin> {
    let Callee::Named { name, receiver } = callee::describe(callee) else { return None };
    Some((name, receiver.is_some()))
}

/// What happens to an iterator with which nothing is done but to iterate over it.
#[derive(Clone, Copy)]
pub struct Fate {
    reuse: Reuse,
    /// Whether a variable holds it.
    is_stored: bool,
}

/// The fate of the result of the call `at`.
pub fn fate(at: &Position<'_, '_>, in_register: &dyn Fn(Register) -> Option<Builtin>) -> Option<Fate> {
    let graph = &at.context.code.graph;
    let is_stored = graph[at.pc + 1].variables.contains(&graph[at.pc].result);
    Some(Fate { reuse: reuse(at, in_register)?, is_stored })
}

fn reuse(at: &Position<'_, '_>, in_register: &dyn Fn(Register) -> Option<Builtin>) -> Option<Reuse> {
    let (py, code) = (at.home.py(), &at.context.code);
    let Op::Call { consumer: Consumer::Known(uses, own), .. } = &code.graph[at.pc].op else { return None };
    let global = |name| operations::global(at.home, code.name(py, name)).ok()?;
    let find = |lookup| match lookup {
        Lookup::Register(register) => in_register(register),
        Lookup::Global(name) => builtin(&global(name)?),
        Lookup::Member(name, member) => {
            builtin(&origins::namespace(&global(name)?)?.get_item(code.name(py, member)).ok()??)
        }
        Lookup::Method(index, method) => builtin(&code.constant(py, index).getattr(code.name(py, method)).ok()?),
    };
    uses.iter().try_fold(*own, |most, &Use { call, position, callee, named: by_name }| {
        let (Op::Call { keywords, .. }, (name, has_receiver)) =
            (&code.graph[call].op, find(callee).or_else(|| find(by_name?))?)
        else {
            return None;
        };
        let shift = usize::from(has_receiver);
        let (position, count) =
            (usize::from(position) + shift, code.graph[call].args.len() - 1 - keywords.len() + shift);
        let twin = named(py, &name).iter().find(|twin| count <= twin.room)?;
        let is_iterated = position < count && twin.iterates.contains(&position);
        // What happens to an iterator that wraps this one happens to this one too.
        let through_wrapper = || {
            let outer = Position { pc: call, ..*at };
            let is_same_block = (at.pc..call).all(|pc| !code.graph[pc].op.ends_block());
            let is_loaded = |register| is_same_block && register < code.graph[at.pc].result;
            let callee_in = |register| if is_loaded(register) { in_register(register) } else { None };
            (call > at.pc).then(|| reuse(&outer, &callee_in))?
        };
        is_iterated.then(|| if twin.is_lazy { most.max(through_wrapper().unwrap_or(Reuse::AfterError)) } else { most })
    })
}

pub(crate) fn laziness(iterable: &Bound<'_, PyAny>) -> Laziness {
    const VIEWS: &[&str] = &["dict_keys", "dict_values", "dict_items"];
    const CURSORS: &[&str] = &[
        "dict_keyiterator",
        "dict_valueiterator",
        "dict_itemiterator",
        "set_iterator",
        "dict_reversekeyiterator",
        "dict_reversevalueiterator",
        "dict_reverseitemiterator",
        "_collections._deque_iterator",
        "collections._deque_iterator",
    ];
    const ITERATORS: &[&str] = &[
        "zip",
        "enumerate",
        "reversed",
        "list_reverseiterator",
        "list_iterator",
        "tuple_iterator",
        "range_iterator",
        "str_iterator",
        "str_ascii_iterator",
        "bytes_iterator",
    ];
    let is_short_range =
        || callee::has_type_named(iterable, &["range"]) && iterable.len().is_ok_and(|length| length <= LONGEST_RANGE);
    let is_numpy_array = || layout_of(iterable).is_some_and(|layout| layout.container == Container::NumPy);
    if iterable.is_exact_instance_of::<Generator>()
        || [VIEWS, CURSORS].iter().any(|names| callee::has_type_named(iterable, names))
    {
        Laziness::Full
    } else if callee::has_type_named(iterable, ITERATORS) || is_short_range() || is_numpy_array() {
        Laziness::Steppable
    } else {
        Laziness::None
    }
}
