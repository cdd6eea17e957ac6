//! Finds what becomes of each call's result, following it through variables and blocks.

use std::collections::HashSet;

use augury_ir::generic::{Consumer, Display, Graph, Lookup, Op, Pc, Register, Use};

use crate::lifetimes::edges;

pub fn annotate(graph: &mut Graph) {
    for pc in 0..graph.instructions.len() {
        if matches!(graph.instructions[pc].op, Op::Call { .. })
            && let Some(uses) = uses_of(graph, pc as Pc)
            && let Op::Call { consumer, .. } = &mut graph.instructions[pc].op
        {
            *consumer = Consumer::Known(uses.into());
        }
    }
}

/// The calls that get the result of `source`, if all else that uses it iterates over it.
fn uses_of(graph: &Graph, source: Pc) -> Option<Vec<Use>> {
    let (mut pending, mut seen, mut uses) = (vec![(source + 1, graph[source].result)], HashSet::new(), Vec::new());
    while let Some((start, register)) = pending.pop() {
        let end = (start..).find(|&pc| graph[pc].op.ends_block())?;
        for pc in start..=end {
            let instruction = &graph[pc];
            for (position, _) in (0..).zip(&instruction.args).filter(|(_, arg)| **arg == register) {
                match (&instruction.op, position) {
                    (Op::Keep | Op::GetIter | Op::Unpack { after: None, .. } | Op::Contains, 0)
                    | (Op::Keep, _)
                    | (Op::AddAll(Display::List), 1) => {}
                    (Op::Bound(_), _) => pending.push((pc + 1, instruction.result)),
                    (Op::Call { .. }, 1..) => {
                        uses.push(Use { call: pc, position: position - 1, callee: lookup(graph, source, pc)? })
                    }
                    _ => return None,
                }
            }
            let passed = edges(instruction).flat_map(|edge| {
                (0..).zip(&edge.args).filter(|(_, arg)| **arg == register).map(|(param, _)| (edge.target, param))
            });
            pending.extend(passed.filter(|&place| seen.insert(place)));
        }
    }
    Some(uses)
}

/// How the callee of `call` can be found at `source`.
fn lookup(graph: &Graph, source: Pc, call: Pc) -> Option<Lookup> {
    let block = || (0..call).rev().take_while(|&pc| !graph[pc].op.ends_block());
    let callee = graph[call].args[0];
    if block().any(|pc| pc == source) && callee < graph[source].result {
        return Some(Lookup::Register(callee));
    }
    let definition =
        |register: Register| block().map(|pc| &graph[pc]).find(|instruction| instruction.result == register);
    let callee = definition(callee)?;
    match (&callee.op, callee.args.first().and_then(|&owner| Some(&definition(owner)?.op))) {
        (&Op::LoadGlobal(name), _) => Some(Lookup::Global(name)),
        (&Op::GetAttr(member), Some(&Op::LoadGlobal(name))) => Some(Lookup::Member(name, member)),
        (&Op::GetAttr(method), Some(&Op::Constant(index))) => Some(Lookup::Method(index, method)),
        _ => None,
    }
}
