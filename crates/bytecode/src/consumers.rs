//! Finds what becomes of each call's result, following it through variables and blocks.

use std::collections::HashSet;

use augury_ir::generic::{Consumer, Display, Graph, Instruction, Lookup, Op, Pc, Register, Reuse, Use};

use crate::lifetimes::edges;

pub fn annotate(graph: &mut Graph) {
    for pc in 0..graph.instructions.len() {
        if matches!(graph.instructions[pc].op, Op::Call { .. })
            && let Some(known) = consumer_of(graph, pc as Pc)
            && let Op::Call { consumer, .. } = &mut graph.instructions[pc].op
        {
            *consumer = known;
        }
    }
}

/// The calls that get the result of `source`, if all else that uses it iterates over it.
fn consumer_of(graph: &Graph, source: Pc) -> Option<Consumer> {
    let mut consumers = Vec::new();
    let (mut pending, mut seen, mut uses) = (vec![(source + 1, graph[source].result)], HashSet::new(), Vec::new());
    while let Some((start, register)) = pending.pop() {
        let end = (start..).find(|&pc| graph[pc].op.ends_block())?;
        for pc in start..=end {
            let instruction = &graph[pc];
            for (position, _) in (0..).zip(&instruction.args).filter(|(_, arg)| **arg == register) {
                match (&instruction.op, position) {
                    (Op::Keep, _) => {}
                    (Op::GetIter | Op::Unpack { after: None, .. } | Op::Contains, 0)
                    | (Op::AddAll(Display::List), 1) => consumers.push(pc),
                    (Op::Bound(_), _) => pending.push((pc + 1, instruction.result)),
                    (Op::Call { .. }, 1..) => {
                        let named = by_name(graph, pc);
                        let callee = loaded(graph, source, pc).or(named)?;
                        uses.push(Use { call: pc, position: position - 1, callee, named })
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
    consumers.extend(uses.iter().map(|used| used.call));
    Some(Consumer::Known(uses.into(), reuse(graph, source, &consumers)))
}

/// Whether control can get from one of the `consumers` to another without making a new iterator at `source`.
fn reuse(graph: &Graph, source: Pc, consumers: &[Pc]) -> Reuse {
    let (mut found, mut seen) = (Reuse::Never, HashSet::new());
    match *consumers {
        [only] if source < only && (source..only).all(|pc| !graph[pc].op.ends_block()) => return found,
        _ if !consumers.iter().all(|&pc| seen.insert((pc, Reuse::Never))) => found = Reuse::Again,
        _ => {}
    }
    let mut pending: Vec<_> = consumers.iter().map(|&pc| (pc, Reuse::Again)).collect();
    while let Some((pc, how)) = pending.pop() {
        let Instruction { op, handler, .. } = &graph[pc];
        let onward = op.edges().map(|edge| edge.target).chain((!op.ends_block()).then_some(pc + 1));
        let caught = handler.iter().map(|edge| (edge.target, Reuse::AfterError));
        for (next, how) in onward.map(|next| (next, how)).chain(caught) {
            if next != source && seen.insert((next, how)) {
                found = if consumers.contains(&next) { found.max(how) } else { found };
                pending.push((next, how));
            }
        }
    }
    found
}

/// The instructions of its block that come before `call`, nearest first.
fn before(graph: &Graph, call: Pc) -> impl Iterator<Item = Pc> {
    (0..call).rev().take_while(|&pc| !graph[pc].op.ends_block())
}

/// The register of the callee of `call`, if it is loaded already at `source`.
fn loaded(graph: &Graph, source: Pc, call: Pc) -> Option<Lookup> {
    let callee = graph[call].args[0];
    (before(graph, call).any(|pc| pc == source) && callee < graph[source].result).then_some(Lookup::Register(callee))
}

fn by_name(graph: &Graph, call: Pc) -> Option<Lookup> {
    let definition = |register: Register| {
        before(graph, call).map(|pc| &graph[pc]).find(|instruction| instruction.result == register)
    };
    let callee = definition(graph[call].args[0])?;
    match (&callee.op, callee.args.first().and_then(|&owner| Some(&definition(owner)?.op))) {
        (&Op::LoadGlobal(name), _) => Some(Lookup::Global(name)),
        (&Op::GetAttr(member), Some(&Op::LoadGlobal(name))) => Some(Lookup::Member(name, member)),
        (&Op::GetAttr(method), Some(&Op::Constant(index))) => Some(Lookup::Method(index, method)),
        _ => None,
    }
}
