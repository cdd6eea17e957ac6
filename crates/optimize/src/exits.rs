//! Decides how each exit hands over its values.

use augury_ir::typed::{End, Function, Kind};
use augury_ir::unit::{Stored, Tables};

/// Fills in each exit's `words`. Its leaves are then just the values that have to be written, in order.
pub fn describe(function: &mut Function, is_entry: bool, tables: &mut Tables) {
    for block in function.reverse_postorder() {
        let End::Exit { exit, leaves, owned } = function.blocks[block].end.clone() else { continue };
        let mut roots: Vec<_> = leaves.iter().map(|&leaf| function.root(leaf)).collect();
        let only_released: Vec<_> = owned.iter().filter(|value| !roots.contains(value)).copied().collect();
        roots.extend(only_released);
        let mut written = Vec::new();
        for (index, &root) in roots.iter().enumerate() {
            let earlier = roots[..index].iter().position(|&other| other == root);
            let lent = function.lent_argument(root).filter(|_| is_entry);
            tables.exits[exit].words.push(match (function.literal(root), earlier, lent) {
                (Some(literal), ..) => Stored::Literal(literal),
                (_, Some(earlier), _) => Stored::Same(earlier as u32),
                (.., Some(position)) => Stored::Argument(position as u32),
                _ => {
                    written.push(root);
                    match function.kind(root) {
                        Kind::Int => Stored::Int,
                        Kind::Float => Stored::Float,
                        Kind::Bool => Stored::Bool,
                        Kind::Tagged(_) => Stored::Tagged { is_owned: owned.contains(&root) },
                    }
                }
            });
        }
        function.blocks[block].end = End::Exit { exit, leaves: written, owned };
    }
}
