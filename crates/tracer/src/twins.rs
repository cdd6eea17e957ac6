//! Twins: Python functions that do exactly what a builtin does.
//!
//! `sum(x * x for x in xs)` calls back into Python from C, where neither the tracer nor the compiler can follow. So the
//! tracer runs the twin of `sum` instead, and the compiler inlines twin, generator and all into one loop. The twins are
//! in the files `prelude/*twins.py`.

use std::rc::Rc;

use augury_abi::Tags;
use augury_ir::generic::{Consumer, Display, Lookup, Op, Register, Use};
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
    /// Whether it is used even if no argument is lazy and no key is given.
    is_always_used: bool,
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

pub fn exists(py: Python<'_>, name: &str) -> bool {
    !named(py, name).is_empty()
}

/// How much an iterable needs a twin, for want of a native object that a model could take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Laziness {
    None,
    /// A range or an iterator that `enumerate` and `zip` can step through by themselves.
    Steppable,
    /// A generator, a view of a dict, or an iterator over a dict or a set.
    Full,
}

/// What the choice of a twin depends on.
pub struct Argument {
    pub laziness: Laziness,
    pub tags: Tags,
}

/// The twin to run in place of a call of the builtin `name` with `count` arguments.
pub fn for_call<'py>(
    py: Python<'py>,
    name: &str,
    count: usize,
    keywords: &[String],
    argument: impl Fn(usize) -> Argument,
    is_consumed: impl Fn() -> bool,
) -> Slot<'py> {
    let positional = count - keywords.len();
    let twin = named(py, name).iter().find(|twin| positional <= twin.room)?;
    let enough = if twin.is_lazy { Laziness::Full } else { Laziness::Steppable };
    let has_type = |(position, names): &(usize, Vec<String>)| {
        *position < positional
            && argument(*position).tags.iter().all(|tag| names.iter().any(|name| name == tag.type_name()))
    };
    let is_needed = twin.is_always_used
        || keywords.iter().any(|keyword| keyword == "key" || keyword == "strict")
        || twin.is_used_for.iter().any(has_type)
        || twin.iterates.iter().any(|&position| position < positional && argument(position).laziness >= enough);
    (is_needed && (!twin.is_lazy || is_consumed())).then(|| twin.function.bind(py).clone())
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

/// Whether nothing will be done with the result of the call at `position` but to iterate over it.
pub fn is_consumed(position: &Position<'_, '_>, in_register: &dyn Fn(Register) -> Option<Builtin>) -> bool {
    let (py, code) = (position.home.py(), &position.context.code);
    let Op::Call { consumer: Consumer::Known(uses), .. } = &code.graph[position.pc].op else { return false };
    let global = |name| operations::global(position.home, code.name(py, name)).ok()?;
    let find = |lookup| match lookup {
        Lookup::Register(register) => in_register(register),
        Lookup::Global(name) => builtin(&global(name)?),
        Lookup::Member(name, member) => {
            builtin(&origins::namespace(&global(name)?)?.get_item(code.name(py, member)).ok()??)
        }
        Lookup::Method(index, method) => {
            builtin(&code.constants[index as usize].bind(py).getattr(code.name(py, method)).ok()?)
        }
    };
    uses.iter().all(|&Use { call, position, callee }| {
        let (Op::Call { keywords, .. }, Some((name, has_receiver))) = (&code.graph[call].op, find(callee)) else {
            return false;
        };
        let shift = usize::from(has_receiver);
        let (position, count) =
            (usize::from(position) + shift, code.graph[call].args.len() - 1 - keywords.len() + shift);
        position < count
            && named(py, &name)
                .iter()
                .find(|twin| count <= twin.room)
                .is_some_and(|twin| twin.iterates.contains(&position))
    })
}

pub(crate) fn laziness(iterable: &Bound<'_, PyAny>) -> Laziness {
    const VIEWS: &[&str] = &["dict_keys", "dict_values", "dict_items"];
    const CURSORS: &[&str] = &["dict_keyiterator", "dict_valueiterator", "dict_itemiterator", "set_iterator"];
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
    ];
    let is_short_range =
        || callee::has_type_named(iterable, &["range"]) && iterable.len().is_ok_and(|length| length <= LONGEST_RANGE);
    if iterable.is_exact_instance_of::<Generator>()
        || [VIEWS, CURSORS].iter().any(|names| callee::has_type_named(iterable, names))
    {
        Laziness::Full
    } else if callee::has_type_named(iterable, ITERATORS) || is_short_range() {
        Laziness::Steppable
    } else {
        Laziness::None
    }
}
