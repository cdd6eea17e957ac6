//! The passes for code that runs with no interpreter, in which the one leaf of each exit is a status.

use std::collections::{BTreeSet, HashMap};

use augury_ir::typed::{Block, BlockData, End, Function, Instruction, Op, Program, Value};
use augury_ir::unit::{Cause, ExitId, Tables};

use crate::Options;
use crate::graph::{NaturalLoop, reach};

/// Runs every pass. Each exit then releases what it owns by itself, and has nothing but its status to write.
///
/// `has_bare_pointers` says that some loads are not checked against a length.
pub fn optimize(
    program: &mut Program,
    tables: &mut Tables,
    options: &Options,
    has_bare_pointers: bool,
) -> Result<(), String> {
    let mut statuses: HashMap<ExitId, Vec<Value>> = HashMap::new();
    for function in program.values_mut() {
        skip_messages(function, tables);
        expect_short_inner_loops(function);
        if has_bare_pointers {
            keep_searches_scalar(function);
        }
        for block in function.blocks.values() {
            if let End::Exit { exit, leaves, .. } = &block.end {
                statuses.insert(*exit, leaves.clone());
            }
        }
    }
    crate::optimize(program, tables, options)?;
    for block in program.values_mut().flat_map(|function| function.blocks.values_mut()) {
        if let End::Exit { exit, leaves, owned } = &mut block.end {
            leaves.clone_from(&statuses[exit]);
            let release = |value| Instruction { op: Op::Release, args: vec![value], result: None };
            block.instructions.extend(owned.drain(..).map(release));
        }
    }
    Ok(())
}

/// Whether a call that fails may have stored something before.
pub fn may_fail_after_storing(program: &Program) -> bool {
    program.values().any(|function| {
        let stores =
            |block: &Block| function.blocks[*block].instructions.iter().any(|it| matches!(it.op, Op::Store(..)));
        let later = reach(function, function.reverse_postorder().into_iter().filter(stores), |_| true);
        later.into_iter().any(|block| program.len() > 1 || matches!(function.blocks[block].end, End::Exit { .. }))
    })
}

/// Goes straight to a `raise`, past the models that only make its message. Nobody will read that.
fn skip_messages(function: &mut Function, tables: &Tables) {
    let exit_of = |function: &Function, block: Block, cause| {
        let data = &function.blocks[block];
        let is_idle = data.instructions.iter().all(|it| !it.op.has_effect() || it.op == Op::Forget);
        matches!(data.end, End::Exit { exit, .. } if is_idle && tables.exits[exit].cause == cause)
    };
    for block in function.reverse_postorder().into_iter().rev() {
        let data = &function.blocks[block];
        let End::Branch { yes, no, likely: Some(true), .. } = data.end else { continue };
        let is_formatting = |it: &Instruction| {
            matches!(it.op, Op::Model { name: "format" | "str" | "repr" | "str.build", has_effect: false, .. })
        };
        let last_model = data.instructions.iter().rfind(|it| matches!(it.op, Op::Model { .. }));
        if last_model.is_some_and(is_formatting)
            && exit_of(function, yes, Cause::Raise)
            && exit_of(function, no, Cause::Model)
        {
            function.blocks[block].end = function.blocks[yes].end.clone();
        }
    }
}

/// With no profile to say otherwise, a loop inside another is entered often, so little may be done before it.
fn expect_short_inner_loops(function: &mut Function) {
    let shapes: Vec<_> = function.loops.iter().filter_map(|hint| NaturalLoop::of(function, hint.header)).collect();
    for hint in &mut function.loops {
        let is_inner = shapes.iter().any(|outer| outer.header != hint.header && outer.blocks.contains(&hint.header));
        hint.rounds = hint.rounds.or(is_inner.then_some(crate::vectorize::SHORT));
    }
}

/// A vector reads ahead of the test that ends its loop. So a loop that an item can end is not vectorized, unless a
/// length says that the items after that one exist.
fn keep_searches_scalar(function: &mut Function) {
    let shapes: Vec<_> = function.loops.iter().filter_map(|hint| NaturalLoop::of(function, hint.header)).collect();
    let searches: Vec<_> = shapes.iter().filter(|it| is_search(function, it)).map(|it| it.header).collect();
    let holds_search = |shape: &&NaturalLoop| searches.iter().any(|header| shape.blocks.contains(header));
    let scalar: Vec<_> = shapes.iter().filter(holds_search).map(|shape| shape.header).collect();
    function.loops.retain(|hint| !scalar.contains(&hint.header));
}

fn is_search(function: &Function, shape: &NaturalLoop) -> bool {
    let blocks = || shape.blocks.iter().map(|&block| &function.blocks[block]);
    // What may depend on an item. A branch on one may decide any parameter but for the header's.
    let (mut loaded, mut count, mut is_steered) = (BTreeSet::new(), usize::MAX, false);
    while std::mem::replace(&mut count, loaded.len() + usize::from(is_steered))
        != loaded.len() + usize::from(is_steered)
    {
        for (&block, data) in shape.blocks.iter().zip(blocks()) {
            loaded.extend(data.params.iter().copied().filter(|_| is_steered && block != shape.header));
            for Instruction { op, args, result } in &data.instructions {
                let is_loaded = matches!(op, Op::Load(..)) || args.iter().any(|arg| loaded.contains(arg));
                loaded.extend(result.filter(|_| is_loaded));
            }
            match &data.end {
                End::Jump(target, args) => {
                    let passed = function.blocks[*target].params.iter().zip(args).filter(|it| loaded.contains(it.1));
                    loaded.extend(passed.map(|it| *it.0).collect::<Vec<_>>());
                }
                End::Branch { condition, likely: None, .. } => is_steered |= loaded.contains(condition),
                _ => {}
            }
        }
    }
    // A failed check is no way to end a loop on purpose, and the items that it was given are taken to exist.
    let ways_out = |data: &&BlockData| {
        matches!(data.end, End::Branch { likely: None, .. })
            && data.end.successors().any(|it| !shape.blocks.contains(&it))
    };
    let ends: Vec<_> = blocks().filter(ways_out).collect();
    ends.len() > 1 || ends.iter().any(|data| loaded.contains(&data.end.uses()[0]))
}
