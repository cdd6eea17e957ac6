//! Decides which of the values that are read from objects need a reference of their own.
//!
//! Counting references has treated each [`Op::Borrow`] as if it gave one. If nothing can free an object between there
//! and the value's end, its releases are removed. Otherwise the reference is taken.

use std::collections::BTreeSet;

use augury_abi::Tags;
use augury_ir::typed::{Block, End, Function, Instruction, Op, Value};

pub fn settle(function: &mut Function) {
    let mut borrows = Vec::new();
    for block in function.reverse_postorder() {
        let found =
            function.blocks[block].instructions.iter().enumerate().filter(|(_, it)| matches!(it.op, Op::Borrow(_)));
        borrows.extend(found.filter_map(|(index, it)| Some((it.result?, block, index))));
    }
    // Releasing one may free another, so they are all hoped for at first.
    let mut lent: BTreeSet<_> = borrows.iter().map(|borrow| borrow.0).collect();
    while let Some(&(value, ..)) = borrows.iter().find(|&&it| lent.contains(&it.0) && !is_safe(function, it, &lent)) {
        lent.remove(&value);
    }
    for &(value, block, index) in borrows.iter().rev().filter(|borrow| !lent.contains(&borrow.0)) {
        function.blocks[block]
            .instructions
            .insert(index + 1, Instruction { op: Op::Retain, args: vec![value], result: None });
    }
    for data in function.blocks.values_mut() {
        data.instructions.retain(|it| it.op != Op::Release || !lent.contains(&it.args[0]));
        if let End::Exit { owned, .. } = &mut data.end {
            owned.retain(|value| !lent.contains(value));
        }
    }
}

/// Whether each path from a borrow comes to its end before anything can free it.
fn is_safe(function: &Function, (value, block, index): (Value, Block, usize), lent: &BTreeSet<Value>) -> bool {
    if function.kind(value).tags().is_within(crate::ownership::IMMEDIATE) {
        return true;
    }
    let (mut pending, mut seen) = (vec![(block, index + 1)], BTreeSet::new());
    while let Some((block, first)) = pending.pop() {
        let data = &function.blocks[block];
        let is_end = |it: &&Instruction| it.op == Op::Release && it.args[0] == value;
        match data.instructions[first..].iter().find(|it| is_end(it) || may_free(function, it, lent)) {
            Some(found) if is_end(&found) => {}
            Some(_) => return false,
            None if matches!(data.end, End::Exit { .. }) => {}
            // It passes its reference on.
            None if data.end.uses().iter().any(|&used| function.root(used) == value) => return false,
            None => pending.extend(data.end.successors().filter(|&next| seen.insert(next)).map(|next| (next, 0))),
        }
    }
    true
}

fn may_free(function: &Function, Instruction { op, args, .. }: &Instruction, lent: &BTreeSet<Value>) -> bool {
    match op {
        Op::Release => !lent.contains(&args[0]) && function.kind(args[0]).tags().overlaps(Tags::HOLDERS),
        // This one looks at the count, to see whether it may write in place.
        Op::Model { name: "str.append", .. } => true,
        Op::Retain | Op::Spend(_) | Op::Stress | Op::Recheck => false,
        _ => op.has_effect(),
    }
}
