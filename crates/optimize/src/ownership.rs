//! Inserts reference counting.
//!
//! Each tagged value that an instruction or a block parameter defines owns one reference, which it gives up right after
//! its last use. A jump or a return passes it on instead, and an exit hands it to the tracer.

use std::collections::BTreeSet;

use augury_abi::{Tag, Tags};
use augury_ir::typed::{Block, End, Function, Instruction, Op, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

type Live = BTreeSet<Value>;

/// Values of these tags never point at anything.
pub const IMMEDIATE: Tags = Tags::of(&[Tag::Absent, Tag::None, Tag::Bool]);

pub fn count_references(function: &mut Function) {
    let order = function.reverse_postorder();
    let counter = Counter::new(function, &order);
    let mut live_in: SecondaryMap<Block, Live> = SecondaryMap::new();
    let mut is_changing = true;
    while std::mem::take(&mut is_changing) {
        for &block in order.iter().rev() {
            let data = &function.blocks[block];
            let mut live = counter.live_out(&data.end, &live_in);
            live.extend(counter.owners(data.end.uses()));
            for instruction in data.instructions.iter().rev() {
                instruction.result.map(|result| live.remove(&result));
                live.extend(counter.owners(&instruction.args));
            }
            live.retain(|value| !data.params.contains(value));
            is_changing |= live.len() != live_in[block].len();
            live_in[block] = live;
        }
    }

    // For each block, the references that are owned when it starts, besides its parameters.
    let mut inherited = live_in.clone();
    for &block in &order {
        if let end @ End::Branch { .. } = &function.blocks[block].end {
            let owned = counter.live_out(end, &live_in);
            end.successors().for_each(|next| inherited[next].clone_from(&owned));
        }
    }
    for block in order {
        let live_out = counter.live_out(&function.blocks[block].end, &live_in);
        counter.rewrite(function, block, &inherited[block], live_out);
    }
}

struct Counter {
    /// For each value that may hold a reference of this function's, its root.
    owner: SecondaryMap<Value, Option<Value>>,
    lent: EntitySet<Value>,
}

impl Counter {
    fn new(function: &Function, order: &[Block]) -> Counter {
        let mut uncounted = EntitySet::new();
        for instruction in order.iter().flat_map(|&block| &function.blocks[block].instructions) {
            if let (Op::Wrap(Tag::Int | Tag::Bool | Tag::Int64 | Tag::NumpyBool), Some(result)) =
                (&instruction.op, instruction.result)
            {
                uncounted.insert(result);
            }
        }
        let mut counter = Counter { owner: SecondaryMap::new(), lent: EntitySet::new() };
        for value in function.values.keys() {
            let (root, kind) = (function.root(value), function.kind(function.root(value)));
            if !kind.is_tagged()
                || kind.tags().is_within(IMMEDIATE)
                || function.literal(root).is_some()
                || uncounted.contains(root)
            {
                continue;
            }
            match function.lent_argument(root) {
                Some(_) => drop(counter.lent.insert(value)),
                None => counter.owner[value] = Some(root),
            }
        }
        counter
    }

    fn owners(&self, values: &[Value]) -> impl DoubleEndedIterator<Item = Value> {
        values.iter().filter_map(|&value| self.owner[value])
    }

    fn live_out(&self, end: &End, live_in: &SecondaryMap<Block, Live>) -> Live {
        end.successors().flat_map(|next| &live_in[next]).copied().collect()
    }

    fn rewrite(&self, function: &mut Function, block: Block, inherited: &Live, mut live: Live) {
        let statement = |op, value| Instruction { op, args: vec![value], result: None };
        let data = &mut function.blocks[block];
        let mut reversed = Vec::new();
        for &value in data.end.uses() {
            let is_moved = self.owner[value].is_some_and(|root| live.insert(root));
            let is_counted = self.owner[value].is_some() || self.lent.contains(value);
            if is_counted && !is_moved && !matches!(data.end, End::Exit { .. }) {
                reversed.push(statement(Op::Retain, value));
            }
        }
        let mut given_up: Vec<_> = live.iter().copied().collect();
        for instruction in std::mem::take(&mut data.instructions).into_iter().rev() {
            let unused = instruction.result.filter(|result| !live.remove(result)).and_then(|result| self.owner[result]);
            let dying: Vec<_> =
                self.owners(&instruction.args).rev().filter(|&root| live.insert(root)).chain(unused).collect();
            if instruction.op != Op::Forget {
                reversed.extend(dying.into_iter().map(|value| statement(Op::Release, value)));
            }
            if !matches!(instruction.op, Op::Keep | Op::Forget) {
                reversed.push(instruction);
            }
        }
        let unused = self.owners(&data.params).chain(inherited.iter().copied()).filter(|value| !live.contains(value));
        reversed.extend(unused.map(|value| statement(Op::Release, value)));
        // An exit is rare, so it leaves its last releases to the runtime and stays small.
        if let End::Exit { owned, .. } = &mut data.end {
            let releases = reversed.iter().take_while(|instruction| instruction.op == Op::Release).count();
            given_up.extend(reversed.drain(..releases).map(|release| release.args[0]));
            *owned = given_up;
        }
        reversed.reverse();
        data.instructions = reversed;
    }
}
