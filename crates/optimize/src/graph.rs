//! Questions about how blocks lead to each other.

use std::collections::BTreeSet;

use augury_ir::typed::{Block, Function};

/// The blocks that `starts` lead to through those that `is_open`, and the first closed one on each way.
pub fn reach(
    function: &Function,
    starts: impl IntoIterator<Item = Block>,
    is_open: impl Fn(Block) -> bool,
) -> BTreeSet<Block> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(block) = pending.pop() {
        if found.insert(block) && is_open(block) {
            pending.extend(function.blocks[block].end.successors());
        }
    }
    found
}

/// A header, and all that leads back to it without leaving what it dominates.
pub struct NaturalLoop {
    pub header: Block,
    /// Each after those that lead to it by a forward edge.
    pub blocks: Vec<Block>,
    /// The other blocks that jump to the header.
    pub entries: Vec<Block>,
}

impl NaturalLoop {
    pub fn of(function: &Function, header: Block) -> Option<NaturalLoop> {
        let (order, outside) =
            (function.reverse_postorder(), reach(function, [function.entry()], |block| block != header));
        let successors = |block: Block| function.blocks[block].end.successors();
        let mut inside = BTreeSet::new();
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, inside.len()) != inside.len() {
            for &block in order.iter().rev().filter(|&&block| block == header || !outside.contains(&block)) {
                if successors(block).any(|next| next == header || inside.contains(&next)) {
                    inside.insert(block);
                }
            }
        }
        let is_entry = |&block: &Block| block != header && successors(block).any(|next| next == header);
        let blocks = order.into_iter().filter(|block| inside.contains(block)).collect();
        inside.contains(&header).then(|| NaturalLoop {
            header,
            blocks,
            entries: outside.into_iter().filter(is_entry).collect(),
        })
    }
}
