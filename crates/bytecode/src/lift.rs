//! Runs the stack machine on registers instead of objects, block by block.

use std::collections::HashMap;
use std::rc::Rc;

use augury_ir::generic::{Consumer, Display, Edge, Graph, Instruction, Name, Op, Pc, Register};

use crate::decode::Handler;
use crate::normalize::{Action, Step};
use crate::order::{self, Block};
use crate::{Refusal, Source};

pub struct Lifted {
    pub graph: Graph,
    /// For the start of each block, and in a generator of each step, which places of its stack hold a value.
    pub stacks: HashMap<u32, Vec<bool>>,
}

/// The steps may use `hidden` more variables than the source has.
pub fn lift(source: &Source, steps: &[Step], names: Vec<String>, hidden: usize) -> Result<Lifted, Refusal> {
    let mut lifter = Lifter {
        graph: Graph { names, is_generator: source.is_generator, ..Graph::default() },
        first_variable: source.names.len() as Name,
        hidden,
        ..Lifter::default()
    };
    let mut starts = HashMap::new();
    for block in &order::blocks(steps)? {
        starts.insert(block.start, lifter.graph.instructions.len() as Pc);
        lifter.block(source, steps, block).ok_or(Refusal::Malformed)?;
    }
    let mut graph = lifter.graph;
    link(&mut graph, &starts).ok_or(Refusal::Malformed)?;
    Ok(Lifted { graph, stacks: lifter.stacks })
}

/// Replaces the bytecode's offsets in the edges by positions in the graph.
fn link(graph: &mut Graph, starts: &HashMap<u32, Pc>) -> Option<()> {
    let mut back_edges = Vec::new();
    for (pc, instruction) in (0..).zip(&mut graph.instructions) {
        let edges = match &mut instruction.op {
            Op::Jump(edge) => vec![edge],
            Op::Branch { yes, no, .. } => vec![yes, no],
            _ => instruction.handler.iter_mut().map(Rc::make_mut).collect(),
        };
        for edge in edges {
            edge.target = *starts.get(&edge.target)?;
            back_edges.extend((edge.target <= pc).then_some((edge.target, pc)));
        }
    }
    for (header, source) in back_edges {
        let Op::Poll { end } = &mut graph.instructions[header as usize].op else { return None };
        *end = source;
    }
    Some(())
}

/// A place on the stack. The fillers that CPython keeps there are `None`.
type Slot = Option<Register>;

#[derive(Default)]
struct Lifter {
    graph: Graph,
    first_variable: Name,
    hidden: usize,
    /// For each block that an edge leads to, which places of its stack hold a value.
    stacks: HashMap<u32, Vec<bool>>,

    stack: Vec<Slot>,
    variables: Rc<[Register]>,
    /// The registers of this block that may be absent, and those that are known to be bools.
    unchecked: Vec<Register>,
    bools: Vec<Register>,
    registers: Register,
    offset: u32,
    /// The current step's handler, and the part of the stack that it keeps.
    handler: Option<(Handler, Vec<Slot>)>,
    /// The branch that ends this block, until the rest of its step has run.
    branch: Option<(Action, Register, Edge)>,
}

impl Lifter {
    fn block(&mut self, source: &Source, steps: &[Step], block: &Block) -> Option<()> {
        let before = self.graph.instructions.len();
        self.bools.clear();
        self.handler = None;
        if block.start == 0 { self.enter_function(source) } else { self.enter_block(source, block.start) }?;
        for index in block.steps.clone() {
            let step = &steps[index];
            self.offset = step.offset;
            self.enter_step(step)?;
            if source.is_generator {
                self.stacks.entry(step.start).or_insert_with(|| self.stack.iter().map(Option::is_some).collect());
            }
            if block.is_loop_header && index == block.steps.start {
                self.emit(Op::Poll { end: 0 }, vec![])?;
            }
            step.actions.iter().try_for_each(|action| self.act(action))?;
        }
        let has_ended = self.graph.instructions[before..].last().is_some_and(|last| last.op.ends_block());
        if !has_ended {
            let next = self.edge(steps.get(block.steps.end)?.start, self.stack.clone())?;
            match self.branch.take() {
                Some((Action::Branch { test, when, .. }, tested, taken)) => {
                    let (yes, no) = if when { (taken, next) } else { (next, taken) };
                    self.emit(Op::Branch { test, yes, no }, vec![tested])
                }
                _ => self.emit(Op::Jump(next), vec![]),
            }?;
        }
        Some(())
    }

    fn enter_function(&mut self, source: &Source) -> Option<()> {
        let (arguments, params) =
            (source.arguments as Register, (source.arguments + source.free_variables) as Register);
        self.registers = params;
        let absent = self.emit(Op::Absent, vec![])?;
        let others = std::iter::repeat_n(absent, source.variables.len().checked_sub(usize::from(params))?);
        self.variables =
            (0..arguments).chain(others).chain(arguments..params).chain(vec![absent; self.hidden]).collect();
        self.unchecked = vec![absent];
        Some(())
    }

    fn enter_block(&mut self, source: &Source, start: u32) -> Option<()> {
        self.registers = (source.variables.len() + self.hidden) as Register;
        self.variables = (0..self.registers).collect();
        self.stack.clear();
        let (shape, pc) = (self.stacks.get(&start)?, self.graph.instructions.len() as Pc);
        let fillers: Vec<_> = (self.variables.len()..).zip(shape).filter(|slot| !slot.1).map(|slot| slot.0).collect();
        self.graph.fillers.extend((!fillers.is_empty()).then_some((pc, fillers)));
        for &is_value in shape {
            self.stack.push(is_value.then_some(self.registers));
            self.registers += Register::from(is_value);
        }
        self.unchecked = (0..self.registers).collect();
        Some(())
    }

    fn enter_step(&mut self, step: &Step) -> Option<()> {
        self.handler = None;
        if let Some(handler) = step.handler {
            // A step that cannot raise may run with less on the stack than its handler keeps.
            let Some(kept) = self.stack.get(..handler.depth as usize) else { return Some(()) };
            let mut shape: Vec<_> = kept.iter().map(Option::is_some).collect();
            shape.extend(handler.pushes_offset.then_some(false));
            shape.push(true);
            self.stacks.entry(handler.target).or_insert(shape);
            self.handler = Some((handler, kept.to_vec()));
        }
        Some(())
    }

    fn act(&mut self, action: &Action) -> Option<()> {
        match *action {
            Action::Apply(Op::Truth, _) if self.stack.last()?.is_some_and(|top| self.bools.contains(&top)) => {}
            Action::Apply(Op::Return, _) => {
                let value = self.pop()?;
                self.emit(Op::Keep, self.variables.to_vec())?;
                self.emit(Op::Return, vec![value])?;
            }
            Action::Apply(ref op, count) => self.apply(op.clone(), count)?,
            Action::Pop => {
                let popped = self.stack.pop()?;
                let was_just_made = self
                    .graph
                    .instructions
                    .last()
                    .is_some_and(|last| Some(last.result) == popped && !last.op.ends_block());
                if let Some(register) = popped.filter(|_| !was_just_made) {
                    self.emit(Op::Keep, vec![register])?;
                }
            }
            Action::Copy(depth) => self.stack.push(*self.stack.get(self.stack.len().checked_sub(depth as usize)?)?),
            Action::Swap(depth) => {
                let (top, other) =
                    (self.stack.len().checked_sub(1)?, self.stack.len().checked_sub(depth.max(1) as usize)?);
                self.stack.swap(top, other);
            }
            Action::PushNull => self.stack.push(None),
            Action::Load { variable, may_be_unbound } => {
                let mut register = *self.variables.get(variable as usize)?;
                if may_be_unbound && self.unchecked.contains(&register) {
                    register = self.emit(Op::Bound(self.first_variable + variable), vec![register])?;
                    Rc::make_mut(&mut self.variables)[variable as usize] = register;
                }
                self.stack.push(Some(register));
            }
            Action::Store(variable) => {
                let value = self.pop()?;
                let old = std::mem::replace(Rc::make_mut(&mut self.variables).get_mut(variable as usize)?, value);
                self.emit(Op::Keep, vec![old])?;
            }
            Action::Spread { count, is_first_on_top } => {
                let tuple = self.pop()?;
                for index in 0..count {
                    let item =
                        self.emit(Op::Item(if is_first_on_top { count - 1 - index } else { index }), vec![tuple]);
                    self.stack.push(Some(item?));
                }
            }
            Action::Call(count, ref keywords) => {
                self.apply(Op::Call { keywords: keywords.clone(), consumer: Consumer::Unknown }, count + 2)?;
            }
            Action::CallUnpacked(count) => self.apply(Op::CallUnpacked, count + 2)?,
            Action::MakeFunction(parts) => {
                let mut args = vec![self.pop()?; 5];
                for part in (0..4).rev() {
                    args[part + 1] = if parts >> part & 1 != 0 { self.pop() } else { self.emit(Op::Absent, vec![]) }?;
                }
                let function = self.emit(Op::MakeFunction, args)?;
                self.stack.push(Some(function));
            }
            Action::BuildKeyedDict(count) => {
                let keys = self.pop()?;
                let mut args = Vec::new();
                for (index, value) in (0..).zip(self.pop_many(count)?) {
                    args.extend([self.emit(Op::Item(index), vec![keys])?, value]);
                }
                let dict = self.emit(Op::Build(Display::Dict), args)?;
                self.stack.push(Some(dict));
            }
            Action::Jump(target) => {
                let edge = self.edge(target, self.stack.clone())?;
                self.emit(Op::Jump(edge), vec![])?;
            }
            Action::Branch { target, pop, fill, .. } => {
                let tested = self.pop()?;
                let mut stack = self.stack[..self.stack.len().checked_sub(pop as usize)?].to_vec();
                stack.extend(std::iter::repeat_n(None, fill as usize));
                self.branch = Some((action.clone(), tested, self.edge(target, stack)?));
            }
        }
        Some(())
    }

    fn apply(&mut self, op: Op, count: u32) -> Option<()> {
        let args = self.pop_many(count)?;
        let result = self.emit(op, args)?;
        self.stack.push(Some(result));
        Some(())
    }

    fn pop(&mut self) -> Option<Register> {
        self.stack.pop()?
    }

    /// Pops `count` places, and gives the values among them.
    fn pop_many(&mut self, count: u32) -> Option<Vec<Register>> {
        let first = self.stack.len().checked_sub(count as usize)?;
        Some(self.stack.drain(first..).flatten().collect())
    }

    fn edge(&mut self, target: u32, stack: Vec<Slot>) -> Option<Edge> {
        let shape: Vec<_> = stack.iter().map(Option::is_some).collect();
        (*self.stacks.entry(target).or_insert_with(|| shape.clone()) == shape).then(|| self.passing(target, &stack))
    }

    fn passing(&self, target: u32, stack: &[Slot]) -> Edge {
        Edge {
            target,
            args: self.variables.iter().chain(stack.iter().flatten()).copied().collect(),
            is_read: Vec::new(),
        }
    }

    fn emit(&mut self, op: Op, args: Vec<Register>) -> Option<Register> {
        let result = self.registers;
        self.registers = result.checked_add(1)?;
        self.graph.registers = self.graph.registers.max(usize::from(self.registers));
        match op {
            Op::Absent => self.unchecked.push(result),
            Op::Truth | Op::Not | Op::Is | Op::Contains | Op::MatchException => self.bools.push(result),
            _ => {}
        }
        let mut handler = None;
        if let Some((entry, kept)) = self.handler.as_ref().filter(|_| op.can_raise()) {
            let agrees =
                self.stacks[&entry.target].iter().zip(kept).all(|(&is_value, slot)| is_value == slot.is_some());
            handler = Some(Rc::new(agrees.then(|| self.passing(entry.target, kept))?));
        }
        let variables = self.variables.clone();
        self.graph.instructions.push(Instruction {
            op,
            args,
            result,
            dying: Vec::new(),
            handler,
            variables,
            offset: self.offset,
        });
        Some(result)
    }
}
