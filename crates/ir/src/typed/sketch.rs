//! A function whose variables may be assigned many times, on its way to SSA.
//!
//! A block that reads a variable before it assigns it gets a *phi*. When all blocks are known, each phi asks the blocks
//! before its own, which may get phis in turn. A phi that is given only one value besides itself is that value, and the
//! others become parameters.

use std::collections::HashMap;

use super::dominance::Dominance;
use super::{Block, End, Function, Kind, Value};

/// Its branches must lead to blocks that nothing else leads to, and nothing may lead to its entry.
#[derive(Clone)]
pub struct Sketch {
    pub function: Function,
    /// What a variable holds at the end of a block, as far as that has been written.
    latest: HashMap<(Block, usize), Value>,
    phis: Vec<Phi>,
}

#[derive(Clone)]
struct Phi {
    value: Value,
    variable: usize,
    block: Block,
    /// The block whose reading has led here.
    reader: Block,
    /// One for each predecessor.
    inputs: Vec<Value>,
}

/// What is wrong with a sketch.
#[derive(Debug)]
pub enum Flaw {
    /// On some path, nothing has assigned the variable that this block reads.
    Unassigned { variable: usize, reader: Block },
    /// Some path reaches the user of a value without passing its maker.
    Undefined { maker: Block, user: Block },
}

impl Sketch {
    pub fn new(name: String) -> Sketch {
        Sketch { function: Function::new(name), latest: HashMap::new(), phis: Vec::new() }
    }

    pub fn write(&mut self, block: Block, variable: usize, value: Value) {
        self.latest.insert((block, variable), value);
    }

    pub fn read(&mut self, block: Block, variable: usize, kind: Kind) -> Value {
        self.read_for(block, block, variable, kind)
    }

    fn read_for(&mut self, reader: Block, block: Block, variable: usize, kind: Kind) -> Value {
        *self.latest.entry((block, variable)).or_insert_with(|| {
            let value = self.function.new_value(kind);
            self.phis.push(Phi { value, variable, block, reader, inputs: Vec::new() });
            value
        })
    }

    /// The function in SSA, and the headers of its loops. If a loop has two entries, none is given.
    pub fn finish(mut self) -> Result<(Function, Vec<Block>), Flaw> {
        let graph = Dominance::of(&self.function);
        self.check_dominance(&graph)?;
        self.phis.retain(|phi| graph.is_reached(phi.block));
        let mut next = 0;
        while let Some(&Phi { value, variable, block, reader, .. }) = self.phis.get(next) {
            if block == self.function.entry() {
                return Err(Flaw::Unassigned { variable, reader });
            }
            let kind = self.function.kind(value);
            let inputs =
                graph.before[block].iter().map(|&before| self.read_for(reader, before, variable, kind)).collect();
            self.phis[next].inputs = inputs;
            next += 1;
        }
        self.place_phis(&graph);
        self.join_straight_blocks(&graph);
        Ok((self.function, graph.headers()))
    }

    fn check_dominance(&self, graph: &Dominance) -> Result<(), Flaw> {
        let (blocks, mut makers) = (&self.function.blocks, HashMap::new());
        for (block, data) in blocks.iter().skip(1) {
            makers.extend(data.instructions.iter().filter_map(|instruction| Some((instruction.result?, block))));
        }
        makers.extend(self.phis.iter().map(|phi| (phi.value, phi.block)));
        let read = graph.order.iter().flat_map(|&user| {
            let data = &blocks[user];
            data.instructions.iter().flat_map(|it| &it.args).chain(data.end.uses()).map(move |&value| (user, value))
        });
        let assigned = self.latest.iter().map(|(&(user, _), &value)| (user, value));
        let uses = read.chain(assigned.filter(|&(user, _)| graph.is_reached(user)));
        let pairs = uses.filter_map(|(user, value)| Some((user, *makers.get(&value)?)));
        let first = pairs.filter(|&(user, maker)| !graph.dominates(maker, user)).min();
        first.map_or(Ok(()), |(user, maker)| Err(Flaw::Undefined { maker, user }))
    }

    fn place_phis(&mut self, graph: &Dominance) {
        let mut same: HashMap<Value, Value> = HashMap::new();
        let resolve = |same: &HashMap<Value, Value>, value| {
            std::iter::successors(Some(value), |value| same.get(value).copied()).last().expect("there is a first")
        };
        self.phis.sort_by_key(|phi| (graph.rank[phi.block], phi.variable));
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, self.phis.len()) != self.phis.len() {
            self.phis.retain(|phi| {
                let mut others = phi.inputs.iter().map(|&input| resolve(&same, input)).filter(|&it| it != phi.value);
                let only = others.next().filter(|&first| others.all(|other| other == first));
                same.extend(only.map(|only| (phi.value, only)));
                only.is_none()
            });
        }
        for phi in &self.phis {
            self.function.blocks[phi.block].params.push(phi.value);
            for (&before, &input) in graph.before[phi.block].iter().zip(&phi.inputs) {
                let End::Jump(_, args) = &mut self.function.blocks[before].end else { unreachable!("only jumps meet") };
                args.push(input);
            }
        }
        for data in self.function.blocks.values_mut() {
            let of_end = match &mut data.end {
                End::Jump(_, values) | End::Exit { leaves: values, .. } => values,
                End::Branch { condition: value, .. } | End::Return(value) => std::slice::from_mut(value),
                End::Unreachable => &mut [],
            };
            let uses = data.instructions.iter_mut().flat_map(|it| &mut it.args).chain(of_end);
            uses.for_each(|value| *value = resolve(&same, *value));
        }
    }

    fn join_straight_blocks(&mut self, graph: &Dominance) {
        for &block in &graph.order {
            while let End::Jump(next, _) = self.function.blocks[block].end
                && graph.before[next].len() == 1
            {
                let joined = std::mem::take(&mut self.function.blocks[next]);
                self.function.blocks[block].instructions.extend(joined.instructions);
                self.function.blocks[block].end = joined.end;
            }
        }
        for (_, data) in self.function.blocks.iter_mut().filter(|&(block, _)| !graph.is_reached(block)) {
            *data = Default::default();
        }
    }
}
