//! Removes the instructions and the parameters whose values nothing needs.

use augury_ir::typed::{End, Function, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

pub fn remove(function: &mut Function) {
    let needed = needed_values(function);
    let entry = function.entry();
    let kept: Vec<Vec<bool>> = function
        .blocks
        .values()
        .map(|block| block.params.iter().map(|&param| needed.contains(param)).collect())
        .collect();
    for (block, data) in &mut function.blocks {
        data.instructions.retain(|instruction| {
            instruction.op.has_effect() || instruction.result.is_some_and(|result| needed.contains(result))
        });
        if block != entry {
            data.params.retain(|&param| needed.contains(param));
        }
        if let End::Jump(target, args) = &mut data.end {
            let mut kept = kept[target.as_u32() as usize].iter();
            args.retain(|_| kept.next() == Some(&true));
        }
    }
}

fn needed_values(function: &Function) -> EntitySet<Value> {
    let mut inputs: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    let mut pending = Vec::new();
    for block in function.reverse_postorder() {
        let data = &function.blocks[block];
        for instruction in &data.instructions {
            match instruction.result {
                Some(result) if !instruction.op.has_effect() => inputs[result].clone_from(&instruction.args),
                _ => pending.extend(instruction.args.iter().chain(&instruction.result)),
            }
        }
        match &data.end {
            End::Jump(target, args) => {
                function.blocks[*target].params.iter().zip(args).for_each(|(&param, &arg)| inputs[param].push(arg))
            }
            end => pending.extend(end.uses()),
        }
    }
    let mut needed = EntitySet::new();
    while let Some(value) = pending.pop().map(|value| function.root(value)) {
        if needed.insert(value) {
            pending.extend(&inputs[value]);
        }
    }
    needed
}
