//! What `explain()`, `ir()` and `llvm_ir()` show.

use std::collections::BTreeMap;
use std::rc::Rc;

use augury_abi::{Species, Tag, Tags};
use augury_ir::generic::Pc;
use augury_ir::typed::Program;
use augury_ir::unit::{Cause, Remark};
use augury_tracer::interruptions::text_of;
use augury_tracer::profile::Context;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

/// An instruction in one calling context.
#[derive(Clone)]
pub struct Spot {
    pub context: Rc<Context>,
    pub pc: Pc,
}

/// One compiled version.
pub struct Listing {
    pub program: Program,
    pub llvm_ir: String,
    pub remarks: Vec<(Spot, Remark)>,
}

/// File, function, line, kind, text and count.
pub type Note = (String, String, i32, &'static str, String, u64);

#[derive(Default)]
pub struct Report {
    pub listings: Vec<Listing>,
    /// The calls into CPython for which a version was not compiled.
    pub obstacles: Vec<(Spot, String)>,
    exits: FxHashMap<(*const Context, Pc, Cause), (Spot, u64)>,
}

impl Spot {
    pub fn line(&self) -> i32 {
        self.context.code.line(self.pc)
    }

    /// Its file and its function.
    pub fn names(&self, py: Python<'_>) -> (String, String) {
        let text =
            |name| self.context.code.object.bind(py).getattr(name).map(|text| text_of(&text)).unwrap_or_default();
        (text("co_filename"), text("co_qualname"))
    }
}

impl Report {
    pub fn note_exit(&mut self, spot: Spot, cause: Cause) {
        self.exits.entry((Rc::as_ptr(&spot.context), spot.pc, cause)).or_insert((spot, 0)).1 += 1;
    }

    pub fn has_prange(&self) -> bool {
        self.listings
            .iter()
            .flat_map(|listing| &listing.remarks)
            .any(|(_, remark)| matches!(remark, Remark::Parallel(_)))
    }

    /// The remarks on the latest version, and the exits from all.
    pub fn notes(&self, py: Python<'_>) -> Vec<Note> {
        let mut notes = BTreeMap::new();
        let mut add = |spot: &Spot, kind, text: String, count| {
            *notes.entry((spot.names(py), spot.line(), std::cmp::Reverse(kind), text)).or_insert(0) += count
        };
        for (spot, remark) in self.listings.last().iter().flat_map(|listing| &listing.remarks) {
            match remark {
                Remark::Types(types) => {
                    add(spot, "types", types.iter().map(type_names).collect::<Vec<_>>().join(", "), 0)
                }
                Remark::Vectorized(lanes) => add(spot, "vectorized", format!("{lanes} rounds at a time"), 0),
                Remark::Parallel(Ok(())) => add(spot, "parallel", "its rounds may be shared among threads".into(), 0),
                Remark::Parallel(Err(reason)) => add(spot, "serial", reason.clone(), 0),
                Remark::Frozen(Ok(())) => add(spot, "frozen", "compiled in".into(), 0),
                Remark::Frozen(Err(reason)) => add(spot, "thawed", reason.clone(), 0),
                Remark::Scalar(reason) => add(spot, "scalar", reason.clone(), 0),
                Remark::Generic { reason, is_usual } => {
                    add(spot, "generic", format!("{reason}{}", if *is_usual { "" } else { ", on some values" }), 0)
                }
            }
        }
        self.obstacles.iter().for_each(|(spot, reason)| add(spot, "generic", reason.clone(), 0));
        self.exits.iter().for_each(|((.., cause), (spot, count))| add(spot, "exit", cause.describe().into(), *count));
        notes
            .into_iter()
            .map(|(((file, function), line, kind, text), count)| (file, function, line, kind.0, text, count))
            .collect()
    }
}

fn type_names((tags, species): &(Tags, Vec<Species>)) -> String {
    let others = if species.is_empty() { *tags } else { *tags - Tag::Object };
    let mut names: Vec<_> =
        species.iter().map(Species::to_string).chain((!others.is_empty()).then(|| format!("{others:?}"))).collect();
    names.dedup();
    names.join(" | ")
}
