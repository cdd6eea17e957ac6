//! Decides how each exit hands over its values.

use std::collections::BTreeSet;

use augury_ir::typed::{End, Function, Kind};
use augury_ir::unit::{Stored, Tables};

/// Fills in each exit's `words`. Its leaves are then just the values that have to be written, oldest first, so that
/// neighbouring exits start with the same ones and can share the code that writes them.
pub fn describe(function: &mut Function, is_entry: bool, tables: &mut Tables) {
    for block in function.reverse_postorder() {
        let End::Exit { exit, leaves, owned } = function.blocks[block].end.clone() else { continue };
        let mut roots: Vec<_> = leaves.iter().map(|&leaf| function.root(leaf)).collect();
        let only_released: Vec<_> = owned.iter().filter(|value| !roots.contains(value)).copied().collect();
        roots.extend(only_released);

        let known = |root| {
            let lent =
                function.lent_argument(root).filter(|_| is_entry).map(|position| Stored::Argument(position as u32));
            function.literal(root).map(Stored::Literal).or(lent)
        };
        let written: BTreeSet<_> = roots.iter().copied().filter(|&root| known(root).is_none()).collect();
        let stored = |(index, &root)| {
            let at = 1 + written.range(..root).map(|&older| function.kind(older).words() as u32).sum::<u32>();
            let earlier =
                roots[..index].iter().position(|&other| other == root).map(|earlier| Stored::Same(earlier as u32));
            known(root).or(earlier).unwrap_or(match function.kind(root) {
                Kind::Int => Stored::Int(at),
                Kind::Float => Stored::Float(at),
                Kind::Bool => Stored::Bool(at),
                Kind::Lanes(..) => Stored::Vec4(at),
                Kind::Tagged(_) => Stored::Tagged { at, is_owned: owned.contains(&root) },
            })
        };
        tables.exits[exit].words = roots.iter().enumerate().map(stored).collect();
        function.blocks[block].end = End::Exit { exit, leaves: written.into_iter().collect(), owned };
    }
}
