//! Gives generator expressions one form: their maker takes the iterator, and whoever loops over them asks for theirs.
//!
//! That is how the later stages see who consumes what. Python 3.14 leaves out the second step where it has inlined
//! `any` and the like, and 3.15 moves the first into the expression, before its frame can be seen.

use std::collections::HashSet;

use augury_ir::generic::Op;

use crate::decode::Raw;
use crate::normalize::Action;
use crate::{Kind, Source};

pub fn add_iterators(source: &Source, all: &[Raw], actions: &mut [Option<Vec<Action>>]) {
    let is_expression =
        |raw: &Raw| raw.name == "LOAD_CONST" && source.kinds.get(raw.arg as usize) == Some(&Kind::Expression);
    for index in (0..all.len()).filter(|&index| source.version >= 14 && is_expression(&all[index])) {
        let Some(call) = call_of(all, actions, index + 1) else { continue };
        let (steps, iterate) = (actions[call].get_or_insert_default(), Action::Apply(Op::GetIter, 1));
        if source.version >= 15 {
            steps.insert(0, iterate.clone());
        }
        if all[call + 1..].iter().find(|raw| raw.name != "PUSH_NULL").is_some_and(|raw| raw.name == "FOR_ITER") {
            steps.push(iterate);
        }
    }
}

/// The call that takes the function which the instruction `maker` leaves on the stack, and one value above it.
fn call_of(all: &[Raw], actions: &[Option<Vec<Action>>], maker: usize) -> Option<usize> {
    let (mut pending, mut seen) = (vec![(all.get(maker)?.next, 0)], HashSet::new());
    while let Some((start, mut above)) = pending.pop() {
        let index = all.binary_search_by_key(&start, |raw| raw.start).ok()?;
        if (all[index].name, all[index].arg, above) == ("CALL", 0, 1) {
            return Some(index);
        }
        let Some(steps) = actions[index].as_ref().filter(|_| seen.insert(index)) else { continue };
        for action in steps {
            above += action.growth();
            pending.extend(action.jump().map(|(target, growth)| (target, above + growth)));
        }
        pending.extend((!steps.iter().any(Action::ends_flow)).then_some((all[index].next, above)));
    }
    None
}
