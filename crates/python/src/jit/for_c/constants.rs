//! The constants of an exported function, as data that holds no address.

use std::collections::BTreeSet;

use augury_abi::{Tag, Tags};
use augury_codegen::standalone::Constant;
use augury_ir::typed::{Op, Source};
use augury_ir::unit::{ConstantId, Literal};
use augury_objects::Snapshot;
use augury_objects::species::outline;
use augury_specialize::Specialized;
use augury_standalone::{Freezer, Frozen};
use augury_tracer::interruptions::text_of;
use pyo3::prelude::*;

use super::export::instructions;

pub struct Table {
    pub constants: Vec<Constant>,
    /// Those that the runtime has to make.
    pub frozen: Frozen,
}

/// The constants that some operations take, and with `None` those that end a block.
fn used_by(specialized: &Specialized, is_wanted: fn(Option<&Op>) -> bool) -> BTreeSet<ConstantId> {
    let mut used = BTreeSet::new();
    for function in specialized.program.values() {
        let ends = function.reverse_postorder().into_iter().flat_map(|block| function.blocks[block].end.uses());
        let args = instructions(function).filter(|it| is_wanted(Some(&it.op))).flat_map(|it| &it.args);
        for &value in args.chain(ends.filter(|_| is_wanted(None))) {
            if let Some(Literal::Constant { id, .. }) = function.literal(value) {
                used.insert(id);
            }
        }
    }
    used
}

/// The tags of all that the constant containers hold.
pub fn item_tags(py: Python<'_>, specialized: &Specialized) -> Tags {
    let mut freezer = Freezer::default();
    for id in used_by(specialized, |_| true) {
        // What cannot be copied is refused later.
        let _ = Snapshot::take(py, specialized.objects[id].bind(py)).map(|copy| freezer.add(0, copy.value()));
    }
    freezer.item_tags - Tag::Absent
}

/// Also gives each literal the head that its value will have.
pub fn table(py: Python<'_>, specialized: &mut Specialized, has_runtime: bool) -> Result<Table, String> {
    let (mut freezer, mut heads) = (Freezer::default(), vec![Tag::Object as u64; specialized.objects.len()]);
    let mut constants: Vec<_> = heads.iter().map(|_| Constant::Blank).collect();
    let looked_into = used_by(specialized, |op| matches!(op, Some(Op::Model { .. })));
    for id in used_by(specialized, |_| true) {
        let (object, index) = (specialized.objects[id].bind(py), id.as_u32() as usize);
        let copy = Snapshot::take(py, object).expect("it was copied when it was compiled in");
        let value = copy.value();
        match Freezer::flat(value).filter(|_| !(has_runtime && Freezer::is_nan(value))) {
            Some((head, rest)) => {
                (heads[index], constants[index]) =
                    (head, rest.map_or_else(|it| Constant::Bytes(it, 0), Constant::Word));
            }
            None if value.tag() == Tag::Object && !looked_into.contains(&id) => constants[index] = object_of(object),
            None => {
                let name = object.get_type().name().map(|name| text_of(&name)).unwrap_or_default();
                heads[index] = freezer.add(id.as_u32(), value).map_err(|reason| format!("{reason}, in a {name}"))?;
            }
        }
    }
    for data in specialized.program.values_mut().flat_map(|function| function.values.values_mut()) {
        if let Source::Literal(Literal::Constant { id, head }) = &mut data.source {
            *head = heads[id.as_u32() as usize];
        }
    }
    Ok(Table { constants, frozen: freezer.frozen })
}

/// The items of an array, with the strides that they have. Of any other object, only the identity is left.
fn object_of(object: &Bound<'_, PyAny>) -> Constant {
    // SAFETY: the object is alive.
    let Some((layout, data, _, words)) = (unsafe { outline(object.as_ptr()) }) else { return Constant::Identity };
    let (lengths, strides) = words.split_at(layout.rank.into());
    if lengths.contains(&0) {
        return Constant::Bytes(Vec::new(), 0);
    }
    let stride = |axis: usize| strides.get(axis).copied().unwrap_or(layout.element.size() as isize);
    let reaches = || lengths.iter().enumerate().map(|(axis, length)| (length - 1) * stride(axis));
    let before = reaches().filter(|&reach| reach < 0).sum::<isize>().unsigned_abs();
    let size = before + reaches().filter(|&reach| reach > 0).sum::<isize>() as usize + layout.element.size() as usize;
    // SAFETY: these are the bytes from the array's lowest item to its highest.
    let bytes = unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<u8>(data - before), size) };
    Constant::Bytes(bytes.to_vec(), before)
}
