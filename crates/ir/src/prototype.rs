//! The types with which C calls a function.
//!
//! Such a function's entry takes one argument for each of [`CType::kinds`] of each parameter, and then one address for
//! each of [`CType::outputs`] of each result. It stores its results there, and returns None.

use augury_abi::{Element, Tag};

use crate::typed::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Prototype {
    pub parameters: Vec<CType>,
    pub results: Vec<CType>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CType {
    Number(Element),
    /// The address of items whose number only the caller knows.
    Pointer {
        element: Element,
        is_const: bool,
    },
    /// The address of items in C's order, and then each length that is not given here.
    Array {
        element: Element,
        lengths: Vec<Option<i64>>,
        is_const: bool,
    },
    /// The address of a string or of bytes, and then their size unless a zero ends them.
    Text {
        tag: Tag,
        is_terminated: bool,
    },
}

impl CType {
    /// How the entry is given a parameter of this type.
    pub fn kinds(&self) -> Vec<Kind> {
        match *self {
            CType::Number(element) => vec![Kind::of(element)],
            CType::Text { tag, .. } => vec![Kind::Tagged(tag.into())],
            _ => vec![Kind::Int; self.outputs()],
        }
    }

    /// How many values C has for one of this type.
    pub fn outputs(&self) -> usize {
        match self {
            CType::Array { lengths, .. } => 1 + lengths.iter().filter(|length| length.is_none()).count(),
            CType::Text { is_terminated: false, .. } => 2,
            _ => 1,
        }
    }
}
