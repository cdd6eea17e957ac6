//! Finds where each register is last used, and which parameters are ever read.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use augury_ir::generic::{Edge, Graph, Instruction, Op, Pc, Register};

pub fn annotate(graph: &mut Graph) {
    let mut blocks = Vec::new();
    let mut start = 0;
    for (pc, instruction) in graph.instructions.iter().enumerate() {
        if instruction.op.ends_block() {
            blocks.push(std::mem::replace(&mut start, pc + 1)..pc + 1);
        }
    }
    mark_read_arguments(graph, &blocks);
    for block in blocks {
        mark_dying(&mut graph.instructions[block]);
    }
}

/// Whether a frame lets go of its last variable first.
pub fn releases_last_first(version: u8) -> bool {
    version >= 14
}

/// From 3.14, an instruction releases its last operand first. A binary operator does that only from 3.15.
pub fn order_releases(graph: &mut Graph, version: u8) {
    graph.releases_last_first = releases_last_first(version);
    for Instruction { op, args, dying, .. } in &mut graph.instructions {
        if version >= if matches!(op, Op::Binary { .. } | Op::GetItem) { 15 } else { 14 } {
            let operands = dying.iter().take_while(|register| args.contains(register)).count();
            dying[..operands].reverse();
        }
    }
}

pub fn edges(instruction: &Instruction) -> impl Iterator<Item = &Edge> {
    instruction.op.edges().chain(instruction.handler.as_deref())
}

fn mark_read_arguments(graph: &mut Graph, blocks: &[Range<usize>]) {
    let mut read: HashMap<Pc, HashSet<Register>> =
        blocks.iter().map(|block| (block.start as Pc, HashSet::new())).collect();
    let mut is_changing = true;
    while std::mem::take(&mut is_changing) {
        for block in blocks.iter().rev() {
            let mut found = HashSet::new();
            for instruction in &graph.instructions[block.clone()] {
                if instruction.op != Op::Keep {
                    found.extend(&instruction.args);
                }
                for edge in edges(instruction) {
                    found.extend(read[&edge.target].iter().filter_map(|&param| edge.args.get(usize::from(param))));
                }
            }
            let count = found.len();
            is_changing |= read.insert(block.start as Pc, found).is_some_and(|old| old.len() < count);
        }
    }
    let mark = |edge: &mut Edge| {
        edge.is_read = (0..edge.args.len() as Register).map(|param| read[&edge.target].contains(&param)).collect();
    };
    for instruction in &mut graph.instructions {
        match &mut instruction.op {
            Op::Jump(edge) => mark(edge),
            Op::Branch { yes, no, .. } => [yes, no].into_iter().for_each(mark),
            _ => instruction.handler.iter_mut().map(Rc::make_mut).for_each(mark),
        }
    }
}

fn mark_dying(block: &mut [Instruction]) {
    let mut alive: HashSet<Register> = HashSet::new();
    for instruction in block.iter_mut().rev() {
        let passed = edges(instruction).flat_map(|edge| &edge.args);
        // A traceback holds the variables, even where no handler follows.
        let held = if instruction.op.can_raise() { &instruction.variables[..] } else { &[] };
        let used: Vec<_> =
            instruction.args.iter().chain(passed).chain(held).chain([&instruction.result]).copied().collect();
        instruction.dying = used.into_iter().filter(|&register| alive.insert(register)).collect();
    }
}
