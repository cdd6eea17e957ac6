//! What a traced call may have changed, for those who hold a copy of something.

use augury_abi::{Tag, Tags};
use augury_ir::generic::Op;
use augury_objects::species::species_of;
use augury_runtime::model::Effect;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::callee::{self, Callee};
use crate::interpreter::tag_of;
use crate::{Generator, Slot};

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
        match op {
            Op::Call { .. } => match callee::describe(&operands.remove(0)) {
                Callee::Named { name, receiver } => {
                    let mut models = augury_runtime::models::all().named(&name).peekable();
                    writes = models.peek().is_none() || models.any(|(_, model)| model.effect != Effect::None);
                    self.is_unknown |= writes && name.contains('.') && receiver.is_none();
                    operands.extend(receiver);
                }
                _ => self.is_unknown = true,
            },
            Op::GetItem => writes = tag_of(operands.first()) == Tag::DefaultDict,
            Op::Import(_) | Op::CallUnpacked | Op::SetAttr(_) | Op::DeleteAttr(_) => self.is_unknown = true,
            Op::StoreGlobal(_) | Op::DeleteGlobal(_) | Op::StoreCell => return self.has_assigned = true,
            Op::Bound(_) | Op::NewCell | Op::LoadCell { .. } | Op::MakeFunction | Op::Is | Op::MatchException => return,
            _ => {}
        }
        for operand in operands {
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
            if writes && Tags::MUTABLE.has(tag) && !self.is_unknown {
                self.written.push(operand.as_ptr());
            }
        }
    }
}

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
