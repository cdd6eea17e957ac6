//! What a traced call may have changed, for those who hold a copy of something.

use augury_abi::{Tag, Tags};
use augury_ir::generic::{Display, Op};
use augury_objects::species::species_of;
use augury_runtime::model::Effect;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::callee::{self, Callee};
use crate::interpreter::tag_of;
use crate::{Generator, Slot, holdings};

#[derive(Default)]
pub struct Effects {
    /// Whether code has run that could have changed anything.
    pub is_unknown: bool,
    /// Whether a global or a cell has been assigned.
    pub has_assigned: bool,
    /// The addresses of the containers that may have been written to.
    pub written: Vec<*mut ffi::PyObject>,
}

/// More writes than this count as unknown.
const MOST_WRITES: usize = 256;

impl Effects {
    pub const UNKNOWN: Effects = Effects { is_unknown: true, has_assigned: true, written: Vec::new() };

    /// Notes an operation that is about to be performed.
    pub(crate) fn note(&mut self, op: &Op, args: &[Slot<'_>]) {
        let mut operands: Vec<_> = args.iter().flatten().cloned().collect();
        let mut writes = matches!(op, Op::SetItem | Op::DeleteItem | Op::Binary { in_place: true, .. });
        // Whether no item of the first operand is used, and whether none of any other is.
        let mut is_shallow = match op {
            Op::Contains => (!SEQUENCES.has(tag_of(operands.first())), false),
            Op::GetItem | Op::DeleteItem | Op::Add(Display::Set) => (true, false),
            Op::SetItem | Op::Add(Display::Dict) => (true, tag_of(operands.get(1)) != Tag::Tuple),
            Op::Truth | Op::Not | Op::GetIter | Op::Next | Op::Item(_) | Op::Unpack { .. } | Op::GetAttr(_) => {
                (true, true)
            }
            Op::Add(Display::List) | Op::Build(Display::List | Display::Tuple) | Op::ListToTuple => (true, true),
            _ => (false, false),
        };
        match op {
            Op::Call { .. } => match callee::describe(&operands.remove(0)) {
                Callee::Named { name, receiver } => {
                    let mut models = augury_runtime::models::all().named(&name).peekable();
                    writes = models.peek().is_none() || models.any(|(_, model)| model.effect != Effect::None);
                    self.is_unknown |= writes && name.contains('.') && receiver.is_none();
                    is_shallow = (LOOKUPS.contains(&&*name) || SHALLOW.contains(&&*name), SHALLOW.contains(&&*name));
                    operands.splice(0..0, receiver);
                }
                _ => self.is_unknown = true,
            },
            Op::GetItem if tag_of(operands.first()) == Tag::DefaultDict => {
                let factory = operands[0].getattr("default_factory");
                self.is_unknown |= !factory.is_ok_and(|it| it.is_none() || callee::is_immutable_type(&it));
                writes = true;
            }
            Op::Import(_) | Op::CallUnpacked | Op::SetAttr(_) | Op::DeleteAttr(_) => self.is_unknown = true,
            Op::StoreGlobal(_) | Op::DeleteGlobal(_) | Op::StoreCell => return self.has_assigned = true,
            Op::Bound(_) | Op::NewCell | Op::LoadCell { .. } | Op::MakeFunction | Op::Is | Op::MatchException => return,
            _ => {}
        }
        for (position, operand) in operands.into_iter().enumerate() {
            let tag = tag_of(Some(&operand));
            let is_harmless = || {
                operand.is_exact_instance_of::<Generator>()
                    || callee::is_immutable_type(&operand)
                    || callee::has_type_named(&operand, HARMLESS)
                    || !writes
                        && !matches!(op, Op::Call { .. })
                        && species_of(&operand).is_some_and(|it| !it.is_foreign())
            };
            self.is_unknown |= tag == Tag::Object && !is_harmless() || self.written.len() >= MOST_WRITES;
            let is_shallow = if position == 0 { is_shallow.0 } else { is_shallow.1 };
            self.is_unknown = self.is_unknown || !is_shallow && may_run_python(&operand);
            if writes && Tags::MUTABLE.has(tag) && !self.is_unknown {
                self.written.push(operand.as_ptr());
            }
        }
    }
}

/// Whether comparing, hashing or formatting what an object holds may change anything.
fn may_run_python(holder: &Bound<'_, PyAny>) -> bool {
    let is_active = |item: &Bound<'_, PyAny>| match tag_of(Some(item)) {
        Tag::Object => !callee::is_immutable_type(item) && !callee::has_type_named(item, HARMLESS),
        tag => tag == Tag::DefaultDict,
    };
    tag_of(Some(holder)) == Tag::DefaultDict || holdings::search(holder, is_active) != Some(false)
}

/// What `in` searches by comparing each item. An object may be a view or an iterator.
const SEQUENCES: Tags = Tags::of(&[Tag::List, Tag::Tuple, Tag::Deque, Tag::Object]);
/// Functions that use no item of any argument, and those that use none of their first.
const SHALLOW: &[&str] = &["len", "type", "isinstance", "iter", "enumerate", "zip", "list.append", "list.pop"];
const LOOKUPS: &[&str] = &["dict.get", "dict.keys", "dict.values", "dict.items", "dict.setdefault", "set.add"];

/// Builtin types whose own operations run no Python.
const HARMLESS: &[&str] = &[
    "module",
    "slice",
    "range",
    "range_iterator",
    "list_iterator",
    "tuple_iterator",
    "str_iterator",
    "str_ascii_iterator",
    "bytes_iterator",
    "dict_keys",
    "dict_values",
    "dict_items",
    "dict_keyiterator",
    "dict_valueiterator",
    "dict_itemiterator",
];
