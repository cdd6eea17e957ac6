//! Frozen data in a frame that machine code is to take over.

use augury_ir::generic::Register;
use pyo3::prelude::*;

use super::{Frozen, Nature};
use crate::Frame;

/// What has been taken out of a frame's registers, whose references would break the seal: for each register, the
/// owner and the part.
#[derive(Default)]
pub struct Withheld(pub(crate) Vec<(Register, Py<Frozen>, u32)>);

impl Withheld {
    /// Takes all that can be compiled in.
    pub fn take(py: Python<'_>, frame: &mut Frame) -> Withheld {
        let mut all = Withheld::default();
        for owner in frame.context.profile.frozen(py) {
            let (parts, found) = (owner.get().parts(py), containers_in(frame, &owner).collect::<Vec<_>>());
            found.iter().for_each(|&(register, _)| frame.registers[usize::from(register)] = None);
            let is_sealed = !found.is_empty() && parts.seal(py).is_some();
            for (register, index) in found {
                match (parts.nature(index), is_sealed) {
                    (Nature::Immutable, _) | (Nature::Sealed, true) => {
                        all.0.push((register, owner.clone().unbind(), index))
                    }
                    _ => frame.registers[usize::from(register)] = Some(parts.hand_out(py, index).unbind()),
                }
            }
        }
        all
    }

    pub fn put_back(self, py: Python<'_>, frame: &mut Frame) {
        for (register, owner, index) in self.0 {
            frame.registers[usize::from(register)] = Some(owner.get().parts(py).hand_out(py, index).unbind());
        }
    }

    /// Whether any of these frames works on frozen data.
    pub fn is_any_in(py: Python<'_>, frames: &[Frame]) -> bool {
        let owners = frames.first().map(|frame| frame.context.profile.frozen(py)).unwrap_or_default();
        owners.iter().any(|owner| frames.iter().any(|frame| containers_in(frame, owner).next().is_some()))
    }
}

fn containers_in(frame: &Frame, owner: &Bound<'_, Frozen>) -> impl Iterator<Item = (Register, u32)> {
    let (py, count) = (owner.py(), frame.context.code.graph[frame.pc].result);
    let parts = owner.get().parts(py);
    let found = (0..count).filter_map(move |register| Some((register, parts.index_of(frame.get(py, register)?)?)));
    found.filter(|&(_, index)| matches!(parts.nature(index), Nature::Immutable | Nature::Sealed))
}
