//! Fetches the rows of an array well before a loop with many branches gets to them.
//!
//! The processor looks only so many branches ahead, so in such a loop it waits for each row in turn.

use std::collections::{BTreeMap, HashMap};

use augury_ir::typed::{Block, Function, Instruction, IntOp, Op, Value};
use augury_ir::unit::Literal;

use crate::CACHE_LINE;
use crate::emit::append;
use crate::graph::NaturalLoop;

const FEWEST_DECISIONS: usize = 16;
const ROUNDS_AHEAD: i64 = 48;
/// Of a wider row, few lines are read in any one round.
const MOST_LINES: i64 = 4;

pub fn fetch_rows_ahead(function: &mut Function) {
    let decisions = |function: &Function, blocks: &[Block]| {
        blocks.iter().filter(|&&block| function.blocks[block].end.is_decision()).count()
    };
    if decisions(function, &function.reverse_postorder()) < FEWEST_DECISIONS {
        return;
    }
    for hint in function.loops.clone() {
        let shape = NaturalLoop::of(function, hint.header);
        let Some(shape) = shape.filter(|shape| decisions(function, &shape.blocks) >= FEWEST_DECISIONS) else {
            continue;
        };
        for (start, Row { block, stride, furthest }) in rows(function, &shape) {
            let rounds = function.new_literal(Literal::Int(ROUNDS_AHEAD));
            let distance = append(function, block, Op::Int(IntOp::Multiply), vec![stride, rounds]);
            let ahead = append(function, block, Op::Int(IntOp::Add), vec![start, distance]);
            for line in 0..=furthest / CACHE_LINE {
                let offset = function.new_literal(Literal::Int(line * CACHE_LINE));
                let args = vec![append(function, block, Op::Int(IntOp::Add), vec![ahead, offset])];
                function.blocks[block].instructions.push(Instruction { op: Op::Prefetch, args, result: None });
            }
        }
    }
}

struct Row {
    /// Where its address is computed.
    block: Block,
    stride: Value,
    /// The greatest offset that is read.
    furthest: i64,
}

/// The addresses of the form `data + counter * stride` from which a loop reads at several fixed offsets.
fn rows(function: &Function, shape: &NaturalLoop) -> BTreeMap<Value, Row> {
    let instructions =
        || shape.blocks.iter().flat_map(|&it| function.blocks[it].instructions.iter().map(move |own| (it, own)));
    let definitions: HashMap<_, _> = instructions().filter_map(|(block, it)| Some((it.result?, (block, it)))).collect();
    let terms = |value: Value, op: IntOp| {
        let (block, instruction) = definitions.get(&value).filter(|(_, it)| it.op == Op::Int(op))?;
        Some((*block, instruction.args[0], instruction.args[1]))
    };
    let row_of = |address: Value| {
        let (_, start, offset) = terms(address, IntOp::Add)?;
        let Some(Literal::Int(furthest @ 0..)) = function.literal(offset) else { return None };
        let (block, _, distance) = terms(start, IntOp::Add)?;
        let (_, counter, stride) = terms(distance, IntOp::Multiply)?;
        let is_counted = function.blocks[shape.header].params.contains(&counter);
        is_counted.then_some((start, Row { block, stride, furthest }))
    };
    let mut found = BTreeMap::<Value, Row>::new();
    let loads = instructions().filter(|(_, instruction)| matches!(instruction.op, Op::Load(..)));
    for (start, row) in loads.filter_map(|(_, load)| row_of(load.args[1])) {
        let furthest = found.get(&start).map_or(row.furthest, |known| known.furthest.max(row.furthest));
        found.insert(start, Row { furthest, ..row });
    }
    found.retain(|_, row| row.furthest < MOST_LINES * CACHE_LINE);
    found
}
