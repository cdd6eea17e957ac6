//! Turns a loop into one list of steps. Both arms of a branch are computed, and what leaves the loop becomes a guard.

use std::collections::{BTreeSet, HashMap};

use augury_abi::Element;
use augury_ir::typed::{Block, End, Function, Instruction, IntOp, Kind, Op, Value};
use augury_ir::unit::Literal;

use super::Obstacle;
use crate::graph::NaturalLoop;

#[derive(Default)]
pub struct Body {
    pub params: Vec<Value>,
    /// What each parameter is in the next round.
    pub next: Vec<Value>,
    pub steps: Vec<Step>,
    pub polls: Vec<Block>,
    pub has_branches: bool,
}

/// An instruction, or with no `op` a guard that its argument is `wanted`.
#[derive(Clone, PartialEq)]
pub struct Step {
    pub op: Option<Op>,
    pub args: Vec<Value>,
    pub result: Option<Value>,
    pub wanted: bool,
    /// Of a guard, a load or a store: the condition under which the loop has it.
    pub when: Option<Value>,
}

impl Step {
    pub fn new(op: Op, args: Vec<Value>, result: Value) -> Step {
        Step { op: Some(op), args, result: Some(result), wanted: true, when: None }
    }

    /// Of a load or a store.
    pub fn element(&self) -> Option<Element> {
        if let Some(Op::Load(element, _) | Op::Store(element, _)) = self.op { Some(element) } else { None }
    }

    pub fn is_access(&self) -> bool {
        self.element().is_some()
    }

    pub fn is_store(&self) -> bool {
        matches!(self.op, Some(Op::Store(..)))
    }

    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied().chain(self.when)
    }
}

/// The ways that lead somewhere, each as the outcomes of its branches.
type Ways = Vec<Vec<(Value, bool)>>;

struct Straightener<'a> {
    function: &'a mut Function,
    body: Body,
    renamed: HashMap<Value, Value>,
    /// For each block, the edges that lead to it and what they pass.
    edges: HashMap<Block, Vec<(Ways, Vec<Value>)>>,
}

pub fn straighten(function: &mut Function, shape: &NaturalLoop) -> Result<Body, Obstacle> {
    let params = function.blocks[shape.header].params.clone();
    let passable = passable_blocks(function, shape)?;
    if params.iter().any(|&param| !matches!(function.kind(param), Kind::Int | Kind::Float | Kind::Bool)) {
        return Err("one of its variables is not a number of one type".into());
    }
    let edges = HashMap::from([(shape.header, vec![(vec![Vec::new()], params.clone())])]);
    let mut this = Straightener { function, body: Body { params, ..Body::default() }, renamed: HashMap::new(), edges };
    for &block in &shape.blocks {
        let Some((ways, args)) = this.arrive(block) else { continue };
        let data = this.function.blocks[block].clone();
        this.renamed.extend(data.params.into_iter().zip(args));
        data.instructions.iter().for_each(|instruction| this.add_instruction(instruction, &ways));
        match data.end {
            End::Jump(target, args) => {
                let args = args.into_iter().map(|arg| this.name(arg)).collect();
                this.edges.entry(target).or_default().push((ways, args));
            }
            End::Branch { condition, yes, no, .. } => {
                let is_poll = this.function.blocks[yes].instructions.iter().any(|it| matches!(it.op, Op::Poll { .. }));
                let (condition, are_passable) = (this.name(condition), [yes, no].map(|it| passable.contains(&it)));
                this.body.polls.extend(is_poll.then_some(yes));
                if are_passable != [true; 2] && !is_poll {
                    this.guard(condition, are_passable[0], &ways);
                }
                for (target, outcome) in [(yes, true), (no, false)].into_iter().filter(|it| passable.contains(&it.0)) {
                    let mut ways = ways.clone();
                    ways.iter_mut()
                        .for_each(|way| way.extend((are_passable == [true; 2]).then_some((condition, outcome))));
                    this.edges.entry(target).or_default().push((ways, Vec::new()));
                }
                this.body.has_branches |= are_passable == [true; 2];
            }
            _ => unreachable!("a block of a loop leads somewhere"),
        }
    }
    this.body.next = this.arrive(shape.header).expect("the header is passable, so a way leads back to it").1;
    Ok(this.body)
}

/// The blocks that the copy can go through. It may avoid those that the loop seldom does.
fn passable_blocks(function: &Function, shape: &NaturalLoop) -> Result<BTreeSet<Block>, Obstacle> {
    let mut obstacles: HashMap<Block, &Op> = HashMap::new();
    for &block in shape.blocks.iter().rev() {
        let data = &function.blocks[block];
        let ahead = |next: Block| obstacles.get(&next).filter(|_| next != shape.header).copied();
        let inside: Vec<_> = data.end.successors().filter(|next| shape.blocks.contains(next)).collect();
        let usual = match data.end {
            End::Branch { yes, no, likely: Some(likely), .. } if inside.len() == 2 => {
                vec![if likely { yes } else { no }]
            }
            _ => inside,
        };
        let own = data.instructions.iter().filter(|instruction| !is_passable(function, instruction)).map(|it| &it.op);
        // A call tells the user more than what prepares it.
        let is_call = |op: &&Op| matches!(op, Op::Model { .. } | Op::Request(_) | Op::Call { .. });
        let found = own.chain(usual.into_iter().filter_map(ahead)).min_by_key(|op| !is_call(op));
        obstacles.extend(found.map(|found| (block, found)));
    }
    let passable = shape.blocks.iter().copied().filter(|block| !obstacles.contains_key(block)).collect();
    obstacles.remove(&shape.header).map_or(Ok(passable), |op| Err(describe(op)))
}

fn is_passable(function: &Function, Instruction { op, result, .. }: &Instruction) -> bool {
    let is_single = result.is_none_or(|result| function.kind(result).lanes() == 1);
    is_single && (op.is_pure() || matches!(op, Op::Load(..) | Op::Store(..) | Op::Spend(_) | Op::Keep))
}

fn describe(op: &Op) -> Obstacle {
    match op {
        Op::Model { name, .. } => format!("it calls {}", name.trim_start_matches("operator.")),
        Op::Request(_) => "it makes an object, or calls into CPython".into(),
        Op::Call { .. } => "it calls a recursive function".into(),
        Op::CallC { .. } => "it calls a C function".into(),
        Op::PairwiseSum(_) => "it adds up an array".into(),
        Op::LoadSlot(_) | Op::Recheck => "it reads a global that may change".into(),
        _ if op.is_pure() => "it works on vectors already".into(),
        _ => "it works on objects".into(),
    }
}

impl Straightener<'_> {
    fn name(&self, value: Value) -> Value {
        let root = self.function.root(value);
        self.renamed.get(&root).copied().unwrap_or(value)
    }

    /// The ways into a block, and what its parameters are.
    fn arrive(&mut self, block: Block) -> Option<(Ways, Vec<Value>)> {
        let edges = self.edges.remove(&block)?;
        let mut args = Vec::new();
        for index in 0..edges[0].1.len() {
            let mut values: Vec<_> = edges.iter().map(|edge| edge.1[index]).collect();
            // A variable that stays as it was is the last resort.
            values.sort_by_key(|&value| (!self.body.params.contains(&value), value));
            values.dedup();
            args.push(values[1..].iter().fold(values[0], |otherwise, &value| {
                let ways = edges.iter().filter(|edge| edge.1[index] == value).flat_map(|edge| edge.0.clone());
                let condition = self.condition(&merged(ways.collect())).expect("not every way gives this value");
                self.select(condition, value, otherwise)
            }));
        }
        Some((merged(edges.into_iter().flat_map(|edge| edge.0).collect()), args))
    }

    fn condition(&mut self, ways: &Ways) -> Option<Value> {
        let mut any = None;
        for way in ways {
            let tests: Vec<_> =
                way.iter().map(|&(test, outcome)| if outcome { test } else { self.not(test) }).collect();
            let all = tests.into_iter().reduce(|all, test| self.logic(IntOp::And, all, test))?;
            any = Some(any.map_or(all, |any| self.logic(IntOp::Or, any, all)));
        }
        any
    }

    fn logic(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        let result = self.function.new_value(Kind::Bool);
        self.add(Step::new(Op::Int(op), vec![a, b], result)).unwrap_or(result)
    }

    fn not(&mut self, value: Value) -> Value {
        self.negated(value).unwrap_or_else(|| {
            let truth = self.function.new_literal(Literal::Bool(true));
            self.logic(IntOp::Xor, value, truth)
        })
    }

    /// What a value is the opposite of.
    fn negated(&self, value: Value) -> Option<Value> {
        let (op, args) = self.body.definition(value)?;
        (*op == Op::Int(IntOp::Xor) && self.function.literal(args[1]) == Some(Literal::Bool(true))).then(|| args[0])
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        match self.function.literal(yes) {
            Some(Literal::Bool(true)) => self.logic(IntOp::Or, no, condition),
            Some(Literal::Bool(false)) => {
                let opposite = self.not(condition);
                self.logic(IntOp::And, no, opposite)
            }
            _ => {
                let result = self.function.new_value(self.function.kind(yes));
                self.add(Step::new(Op::Select, vec![condition, yes, no], result)).unwrap_or(result)
            }
        }
    }

    fn add_instruction(&mut self, Instruction { op, args, result }: &Instruction, ways: &Ways) {
        let args = args.iter().map(|&arg| self.name(arg)).collect();
        let mut step = Step { op: Some(op.clone()), args, result: *result, wanted: true, when: None };
        match *op {
            Op::Spend(_) | Op::Keep => return,
            _ if step.is_access() => step.when = self.condition(ways),
            _ => {}
        }
        if let (Some(earlier), Some(result)) = (self.add(step), *result) {
            self.renamed.insert(result, earlier);
        }
    }

    fn guard(&mut self, condition: Value, wanted: bool, ways: &Ways) {
        let both = Op::Int(if wanted { IntOp::And } else { IntOp::Or });
        if let Some(opposite) = self.negated(condition) {
            self.guard(opposite, !wanted, ways);
        } else if let Some((_, &[first, second])) = self.body.definition(condition).filter(|(op, _)| **op == both) {
            self.guard(first, wanted, ways);
            self.guard(second, wanted, ways);
        } else {
            let when = self.condition(ways);
            self.add(Step { op: None, args: vec![condition], result: None, wanted, when });
        }
    }

    /// Adds a step, unless an earlier one has done the same. Then it gives that one's value.
    fn add(&mut self, step: Step) -> Option<Value> {
        let key = |value: &Value| self.function.literal(*value).ok_or(self.function.root(*value));
        for earlier in self.body.steps.iter().rev().filter(|_| !step.is_store()) {
            let is_alike = (earlier.when.is_none() || earlier.when == step.when)
                && earlier.args.len() >= step.args.len()
                && earlier.args.iter().map(key).zip(step.args.iter().map(key)).all(|(a, b)| a == b);
            let kind = |step: &Step| step.result.map(|result| self.function.kind(result));
            if step.is_access() && earlier.is_store() {
                if is_alike && earlier.element() == step.element() {
                    return Some(earlier.args[2]);
                }
                break;
            } else if is_alike && (&earlier.op, earlier.wanted, kind(earlier)) == (&step.op, step.wanted, kind(&step)) {
                return earlier.result;
            }
        }
        self.body.steps.push(step);
        None
    }
}

/// Two ways that differ only in their last outcome are one.
fn merged(mut ways: Ways) -> Ways {
    let twin_of = |way: &Vec<(Value, bool)>| {
        way.split_last().map(|(&(test, outcome), rest)| [rest, &[(test, !outcome)]].concat())
    };
    while let Some((index, twin)) =
        ways.iter().map(twin_of).enumerate().find_map(|(at, twin)| Some((at, twin.filter(|it| ways.contains(it))?)))
    {
        ways[index].pop();
        ways.retain(|way| *way != twin);
    }
    ways
}
