//! Finds the blocks, and puts them in an order in which only the back edges of loops go backwards.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::Refusal;
use crate::normalize::{Action, Step};

pub struct Block {
    pub steps: Range<usize>,
    /// The offset at which it starts, by which jumps name it.
    pub start: u32,
    pub is_loop_header: bool,
}

/// The blocks that can be reached. Apart from that order, they keep the bytecode's.
pub fn blocks(steps: &[Step]) -> Result<Vec<Block>, Refusal> {
    let mut blocks = split(steps);
    let by_start: HashMap<u32, usize> = blocks.iter().enumerate().map(|(index, block)| (block.start, index)).collect();
    let mut successors = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let steps = &steps[block.steps.clone()];
        let handlers = steps.iter().filter_map(|step| Some(step.handler?.target));
        let targets = steps.iter().flat_map(targets).chain(handlers).map(|start| by_start.get(&start).copied());
        let mut next: BTreeSet<usize> = targets.collect::<Option<_>>().ok_or(Refusal::Malformed)?;
        next.extend((!steps.iter().any(never_continues) && index + 1 < blocks.len()).then_some(index + 1));
        successors.push(next);
    }
    let mut waiting = remove_back_edges(&mut blocks, &mut successors).ok_or(Refusal::Malformed)?;

    let mut blocks: Vec<_> = blocks.into_iter().map(Some).collect();
    let mut ready = BTreeSet::from([0]);
    let mut order = Vec::new();
    while let Some(index) = ready.pop_first() {
        order.extend(blocks[index].take());
        for &next in &successors[index] {
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    Ok(order)
}

fn split(steps: &[Step]) -> Vec<Block> {
    let handlers = steps.iter().filter_map(|step| Some(step.handler?.target));
    let labels: BTreeSet<u32> = steps.iter().flat_map(targets).chain(handlers).collect();
    let mut blocks: Vec<Block> = Vec::new();
    let mut has_ended = true;
    for (index, step) in steps.iter().enumerate() {
        match blocks.last_mut().filter(|_| !has_ended && !labels.contains(&step.start)) {
            Some(block) => block.steps.end += 1,
            None => blocks.push(Block { steps: index..index + 1, start: step.start, is_loop_header: false }),
        }
        has_ended = never_continues(step) || targets(step).next().is_some();
    }
    blocks
}

/// Marks the loop headers, and gives the number of forward edges into each block.
fn remove_back_edges(blocks: &mut [Block], successors: &mut [BTreeSet<usize>]) -> Option<Vec<usize>> {
    let mut incoming = vec![0; blocks.len()];
    let mut is_open = vec![false; blocks.len()];
    let mut stack = vec![(0, successors.first()?.clone())];
    is_open[0] = true;
    while let Some((block, remaining)) = stack.last_mut() {
        let Some(next) = remaining.pop_first() else {
            is_open[*block] = false;
            stack.pop();
            continue;
        };
        if is_open[next] {
            blocks[next].is_loop_header = true;
            successors[*block].remove(&next);
            continue;
        }
        incoming[next] += 1;
        if incoming[next] == 1 {
            is_open[next] = true;
            stack.push((next, successors[next].clone()));
        }
    }
    (!blocks[0].is_loop_header).then_some(incoming)
}

fn targets(step: &Step) -> impl Iterator<Item = u32> {
    step.actions.iter().filter_map(|action| Some(action.jump()?.0))
}

fn never_continues(step: &Step) -> bool {
    step.actions.iter().any(Action::ends_flow)
}
