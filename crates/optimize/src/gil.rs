//! Lets a long loop that touches nothing but numbers and the items of arrays run without the GIL.
//!
//! Its poll lets go, and the first instruction after it that needs the GIL takes it back. An exit does that by itself.

use augury_ir::typed::{Block, End, Function, Instruction, Op};

use crate::graph::reach;

pub fn release_in_loops(function: &mut Function) {
    let has = |block: Block, test: fn(&Op) -> bool| function.blocks[block].instructions.iter().any(|it| test(&it.op));
    let is_free = |block| !has(block, needs_gil) && !matches!(function.blocks[block].end, End::Return(_));
    let after = |block: Block| function.blocks[block].end.successors();
    // Nothing would check that a global is still there to be read.
    let may_detach = |&block: &Block| {
        has(block, |op| matches!(op, Op::Poll { .. }))
            && is_free(block)
            && reach(function, after(block), is_free).contains(&block)
            && !reach(function, [block], |_| true)
                .into_iter()
                .any(|later| has(later, |op| matches!(op, Op::LoadSlot(_))))
    };
    let polls: Vec<_> = function.reverse_postorder().into_iter().filter(may_detach).collect();
    let ends: Vec<_> = reach(function, polls.clone(), is_free).into_iter().filter(|&block| !is_free(block)).collect();
    for poll in polls {
        for instruction in &mut function.blocks[poll].instructions {
            if let Op::Poll { detaches } = &mut instruction.op {
                *detaches = true;
            }
        }
    }
    for block in ends {
        function.blocks[block].instructions.insert(0, Instruction { op: Op::Attach, args: Vec::new(), result: None });
    }
}

fn needs_gil(op: &Op) -> bool {
    let is_free = matches!(
        op,
        Op::Load(..)
            | Op::Store(..)
            | Op::StoreRecords(_)
            | Op::PairwiseSum(_)
            | Op::Prefetch
            | Op::Spend(_)
            | Op::Poll { .. }
            | Op::Status
    );
    !is_free && !op.is_pure()
}
