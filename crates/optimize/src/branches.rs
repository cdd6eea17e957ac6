//! Replaces a branch between two short computations by both of them and a selection, which cannot be mispredicted.
//!
//! LLVM does this too, but not to an arm that has a guard in it, as all checked arithmetic has. Here such a guard is
//! kept, and made to pass whenever its arm is not the one that was chosen.

use augury_ir::typed::{Block, BlockData, End, FloatOp, Function, Instruction, IntOp, Kind, Op, Value};
use augury_ir::unit::Literal;
use cranelift_entity::SecondaryMap;

use crate::emit::append;

/// The most instructions in both arms together. A checked addition is three.
const MOST_INSTRUCTIONS: usize = 14;

/// Blocks that follow each other, and the jump that ends the last.
struct Arm {
    blocks: Vec<Block>,
    target: Block,
    args: Vec<Value>,
}

pub fn flatten(function: &mut Function) {
    let mut entries = count_entries(function);
    for block in function.reverse_postorder() {
        let End::Branch { condition, yes, no, likely: None } = function.blocks[block].end else { continue };
        let (Some(yes), Some(no)) = (arm(function, yes, &entries), arm(function, no, &entries)) else { continue };
        let blocks = || yes.blocks.iter().chain(&no.blocks);
        let size: usize = blocks().map(|&block| function.blocks[block].instructions.len()).sum();
        let can_select = |(&a, &b): (&Value, &Value)| a == b || !function.kind(a).is_tagged();
        let is_diamond = yes.target == no.target && yes.args.iter().zip(&no.args).all(can_select);
        if is_diamond && blocks().count() > 2 && size <= MOST_INSTRUCTIONS {
            merge(function, block, condition, &yes, &no);
            entries = count_entries(function);
        }
    }
}

fn arm(function: &Function, first: Block, entries: &SecondaryMap<Block, u32>) -> Option<Arm> {
    let is_continuation = |block: Block| function.blocks[block].params.is_empty() && entries[block] == 1;
    let mut blocks = vec![first];
    loop {
        let data = &function.blocks[*blocks.last()?];
        data.instructions.iter().all(|instruction| is_harmless(function, instruction)).then_some(())?;
        match &data.end {
            // Where a guard has been removed, only this block leads to the next.
            End::Jump(target, _) if is_continuation(*target) => blocks.push(*target),
            End::Jump(target, args) => return Some(Arm { blocks, target: *target, args: args.clone() }),
            End::Branch { yes, likely: Some(true), .. } => blocks.push(*yes),
            _ => return None,
        }
    }
}

fn count_entries(function: &Function) -> SecondaryMap<Block, u32> {
    let mut entries = SecondaryMap::new();
    function.blocks.values().flat_map(|data| data.end.successors()).for_each(|next| entries[next] += 1);
    entries
}

/// Whether it is quick, and is defined for any arguments.
fn is_harmless(function: &Function, Instruction { op, args, .. }: &Instruction) -> bool {
    match op {
        Op::Int(IntOp::ShiftLeft | IntOp::ShiftRight | IntOp::ShiftRightUnsigned) => {
            matches!(function.literal(args[1]), Some(Literal::Int(0..64)))
        }
        Op::Int(IntOp::Divide | IntOp::Remainder | IntOp::DivideUnsigned) => false,
        Op::Convert => function.kind(args[0]) != Kind::Float,
        Op::Int(_) | Op::Overflows(_) | Op::Compare(_) | Op::Below | Op::Select | Op::Bits => true,
        Op::Narrow(_) | Op::IsFinite => true,
        Op::Float(op) => !matches!(op, FloatOp::Divide | FloatOp::Sqrt),
        _ => false,
    }
}

fn merge(function: &mut Function, head: Block, condition: Value, yes: &Arm, no: &Arm) {
    let truth = function.new_literal(Literal::Bool(true));
    let opposite = append(function, head, Op::Int(IntOp::Xor), vec![condition, truth]);
    function.blocks[head].end = End::Jump(yes.blocks[0], Vec::new());
    for (arm, is_skipped) in [(yes, opposite), (no, condition)] {
        for &block in &arm.blocks {
            if let End::Branch { condition, yes, no, likely } = function.blocks[block].end {
                let mut new = |end| function.blocks.push(BlockData { end, ..BlockData::default() });
                let [passed, excused] = [(); 2].map(|()| new(End::Jump(yes, Vec::new())));
                let failed = new(End::Branch { condition: is_skipped, yes: excused, no, likely: None });
                function.blocks[block].end = End::Branch { condition, yes: passed, no: failed, likely };
            }
        }
    }
    let [middle, last] = [yes, no].map(|arm| arm.blocks[arm.blocks.len() - 1]);
    function.blocks[middle].end = End::Jump(no.blocks[0], Vec::new());
    let select =
        |(&a, &b): (&Value, &Value)| if a == b { a } else { append(function, last, Op::Select, vec![condition, a, b]) };
    let args = yes.args.iter().zip(&no.args).map(select).collect();
    function.blocks[last].end = End::Jump(yes.target, args);
}
