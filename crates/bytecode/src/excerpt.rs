//! One loop of a code object, as a graph of its own, for a frame that CPython has started and will finish.
//!
//! The frame changes hands at the *doors*, which are the starts of loops, and at the *exits*. There the registers are
//! its variables and then its stack, without the fillers. An exit is an [`Op::Yield`] in a graph that is no
//! generator's. What lies beyond the exits is not translated, so it may hold anything.

use std::collections::BTreeMap;

use augury_ir::generic::{Graph, Op, Pc};

use crate::decode::{self, Handler, Raw};
use crate::normalize::{self, Action, Step};
use crate::{LARGEST_CODE, MOST_VARIABLES, Refusal, Source};

/// A cycle in the bytecode, with all the cycles inside it.
pub struct Loop {
    pub start: u32,
    /// The offsets of its instructions, each with its caches.
    spans: Vec<std::ops::Range<u32>>,
    /// The offsets of the instructions that do nothing but jump to the start.
    jumps: Vec<u32>,
}

/// Where the frame changes hands.
#[derive(Default)]
pub struct Border {
    pub doors: Vec<Crossing>,
    pub exits: Vec<Crossing>,
    /// The exit for an exception that the frame does not catch.
    pub escape: Option<Pc>,
    /// The offset of an instruction that raises the top of the stack out of the frame.
    pub reraise: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Crossing {
    pub pc: Pc,
    pub offset: u32,
    /// Whether CPython expects the offset of the failing instruction below the exception on top of the stack.
    pub lacks_offset: bool,
}

/// No jump goes to the first instruction, so its offset is free to name the graph's entry, and the next its escape.
const ENTRY: u32 = 0;
const ESCAPE: u32 = 1;

impl Loop {
    /// From 3.12, a trace function sees a loop that is all on one line only at the jump back, which is as good.
    pub fn begins_at(&self, offset: u32) -> bool {
        offset == self.start || self.jumps.contains(&offset)
    }

    pub fn holds(&self, offset: u32) -> bool {
        self.spans.iter().any(|span| span.contains(&offset))
    }
}

/// Each loop comes before those inside it.
pub fn loops(source: &Source) -> Vec<Loop> {
    let flow = Flow::of(source);
    let is_back = |from: usize| flow.successors[from].iter().copied().filter(move |&to| to <= from);
    let mut headers: Vec<_> = (0..flow.all.len()).flat_map(is_back).collect();
    headers.sort_unstable();
    headers.dedup();
    let loop_at = |header: usize| {
        let members = flow.cycle(header);
        let spans = flow.all.iter().zip(&members).filter(|pair| *pair.1).map(|(raw, _)| raw.start..raw.next).collect();
        let start = flow.all[header].start;
        let jumps = flow.all.iter().filter(|raw| raw.name == "JUMP_BACKWARD" && raw.target() == start);
        members[header].then(|| Loop { start, spans, jumps: jumps.map(|raw| raw.offset).collect() })
    };
    headers.into_iter().filter_map(loop_at).collect()
}

/// The loop that starts at `start`. `door` is the start of a loop in it, and the depth of the stack there.
/// With `keeps_all`, the exits hand over even the variables that no instruction reads.
pub fn excerpt(source: &Source, start: u32, door: (u32, u32), keeps_all: bool) -> Result<(Graph, Border), Refusal> {
    let (flow, mut names) = (Flow::of(source), source.names.clone());
    let header = flow.index(start).ok_or(Refusal::Malformed)?;
    let actions = normalize::each_instruction(source, &flow.all, &mut names);
    let cutter = Cutter { members: flow.cycle(header), flow, actions, header, version: source.version };
    let size = cutter.members.iter().filter(|&&is_member| is_member).count();
    if 2 * size > LARGEST_CODE / 4 || source.variables.len() > MOST_VARIABLES {
        return Err(Refusal::TooLarge);
    }
    // In a handler, CPython knows of an exception that the graph could not make it forget. So no door is in one.
    let plain = cutter.walk(door.1, false)?;
    let found = cutter.flow.index(door.0).and_then(|door| plain.get(&door)).ok_or(Refusal::InHandler)?;
    let depth = (2 * door.1).checked_sub(found.depth).ok_or(Refusal::Malformed)?;
    let visits = cutter.walk(depth, true)?;

    let mut entry = vec![Action::Apply(Op::Absent, 0); depth as usize];
    if source.version >= 15 && cutter.flow.all[header].name == "FOR_ITER" {
        *entry.last_mut().ok_or(Refusal::Malformed)? = Action::PushNull;
    }
    entry.push(Action::Jump(start));
    let mut steps = vec![Step { actions: entry, start: ENTRY, offset: ENTRY, handler: None }];
    for (&index, visit) in &visits {
        let is_read = |&variable: &u32| keeps_all || cutter.is_read(index, variable);
        steps.push(match visit.is_exit {
            true => exit(cutter.flow.all[index].start, (0..source.variables.len() as u32).filter(is_read), visit.depth),
            false => cutter.step(index, visits.get(&(index + 1)).is_some_and(|next| next.is_exit)),
        });
    }
    steps.push(exit(ESCAPE, std::iter::empty(), 1));
    let graph = crate::assemble(source, &steps, names)?;

    let is_free = |raw: &&Raw| raw.name == "RERAISE" && raw.arg <= 1 && raw.handler.is_none();
    let mut border = Border { reraise: cutter.flow.all.iter().find(is_free).map(|raw| raw.start), ..Border::default() };
    for (pc, instruction) in (0..).zip(&graph.instructions) {
        let index = cutter.flow.all.iter().position(|raw| [raw.start, raw.offset].contains(&instruction.offset));
        match (&instruction.op, index) {
            (Op::Yield, None) => border.escape = Some(pc),
            (Op::Yield, Some(index)) => border.exits.push(Crossing {
                pc,
                offset: instruction.offset,
                lacks_offset: visits[&index].lacks_offset,
            }),
            (Op::Poll { .. }, Some(index)) if plain.contains_key(&index) => {
                border.doors.push(Crossing { pc, offset: cutter.flow.all[index].start, lacks_offset: false })
            }
            _ => {}
        }
    }
    Ok((graph, border))
}

fn exit(offset: u32, read: impl Iterator<Item = u32>, depth: u32) -> Step {
    let mut actions: Vec<_> = read.map(|variable| Action::Load { variable, may_be_unbound: false }).collect();
    actions.extend([Action::Apply(Op::Yield, actions.len() as u32 + depth), Action::Apply(Op::Return, 1)]);
    Step { actions, start: offset, offset, handler: None }
}

/// Which instruction can follow which, known also of those that cannot be translated.
struct Flow<'a> {
    all: Vec<Raw<'a>>,
    successors: Vec<Vec<usize>>,
}

impl<'a> Flow<'a> {
    fn of(source: &Source<'a>) -> Flow<'a> {
        let mut flow = Flow { all: decode::instructions(source), successors: Vec::new() };
        let following = |raw: &Raw| {
            let jumps = raw.name.contains("JUMP") || matches!(raw.name, "FOR_ITER" | "SEND");
            let ends = raw.name.starts_with("JUMP") && !raw.name.contains("_IF_")
                || matches!(raw.name, "RETURN_VALUE" | "RETURN_CONST" | "RAISE_VARARGS" | "RERAISE");
            let offsets = [(!ends).then_some(raw.next), jumps.then(|| raw.target()), raw.handler.map(|it| it.target)];
            offsets.into_iter().flatten().filter_map(|offset| flow.index(offset)).collect()
        };
        flow.successors = flow.all.iter().map(following).collect();
        flow
    }

    fn index(&self, start: u32) -> Option<usize> {
        self.all.binary_search_by_key(&start, |raw| raw.start).ok()
    }

    /// The instructions on a way from `header` back to it that passes nothing earlier.
    fn cycle(&self, header: usize) -> Vec<bool> {
        let mut predecessors = vec![Vec::new(); self.all.len()];
        for (from, next) in self.successors.iter().enumerate() {
            next.iter().for_each(|&to| predecessors[to].push(from));
        }
        let reached = |edges: &[Vec<usize>]| {
            let (mut is_reached, mut pending) = (vec![false; edges.len()], edges[header].clone());
            while let Some(index) = pending.pop() {
                if index >= header && !std::mem::replace(&mut is_reached[index], true) {
                    pending.extend(&edges[index]);
                }
            }
            is_reached
        };
        reached(&self.successors).into_iter().zip(reached(&predecessors)).map(|(there, back)| there && back).collect()
    }
}

struct Cutter<'a> {
    flow: Flow<'a>,
    actions: Vec<Option<Vec<Action>>>,
    members: Vec<bool>,
    header: usize,
    version: u8,
}

#[derive(Clone, Copy)]
struct Visit {
    depth: u32,
    is_exit: bool,
    lacks_offset: bool,
}

impl Cutter<'_> {
    /// The instructions of the graph. A way out of the loop belongs to it until the stack is as low as at the start,
    /// since up to there a call may be under way, or an exception be handled.
    fn walk(&self, depth: u32, is_whole: bool) -> Result<BTreeMap<usize, Visit>, Refusal> {
        let mut visits = BTreeMap::new();
        let mut pending = vec![(self.flow.all[self.header].start, depth, None::<Handler>)];
        while let Some((start, below, handler)) = pending.pop() {
            let index = self.flow.index(start).ok_or(Refusal::Malformed)?;
            let (raw, is_member) = (&self.flow.all[index], self.members[index]);
            if visits.contains_key(&index) || !is_whole && !is_member {
                continue;
            }
            let pops_filler = self.version > 12 && self.flow.all[index - 1].name == "END_FOR";
            let is_exit = !is_member && below <= depth && !pops_filler || raw.name.starts_with("RETURN_");
            let lacks_offset = handler.is_some_and(|handler| handler.pushes_offset);
            let mut now = below + u32::from(handler.is_some()) + u32::from(lacks_offset);
            visits.insert(index, Visit { depth: now, is_exit, lacks_offset });
            if is_exit {
                continue;
            }
            if raw.name == "YIELD_VALUE" {
                return Err(Refusal::Yields);
            }
            pending.extend(raw.handler.filter(|_| is_whole).map(|it| (it.target, it.depth, Some(it))));
            let actions = self.actions[index].as_ref().ok_or_else(|| Refusal::Opcode(raw.name.to_owned()))?;
            for action in actions {
                now = now.checked_add_signed(action.growth()).ok_or(Refusal::Malformed)?;
                if let Some((target, growth)) = action.jump() {
                    pending.push((target, now.checked_add_signed(growth).ok_or(Refusal::Malformed)?, None));
                }
            }
            pending.extend((!actions.iter().any(Action::ends_flow)).then_some((raw.next, now, None)));
        }
        Ok(visits)
    }

    fn step(&self, index: usize, is_before_exit: bool) -> Step {
        let (raw, mut actions) = (&self.flow.all[index], self.actions[index].clone().expect("the walk has looked"));
        let ends_block = |action: &Action| action.ends_flow() || matches!(action, Action::Branch { .. });
        actions.extend((is_before_exit && !actions.iter().any(ends_block)).then_some(Action::Jump(raw.next)));
        let handler = raw.handler.unwrap_or(Handler { target: ESCAPE, depth: 0, pushes_offset: false });
        Step { actions, start: raw.start, offset: raw.offset, handler: Some(handler) }
    }

    /// Whether what the variable holds before this instruction may still be read.
    fn is_read(&self, index: usize, wanted: u32) -> bool {
        let (mut is_seen, mut pending) = (vec![false; self.actions.len()], vec![index]);
        while let Some(index) = pending.pop() {
            let first_use = self.actions[index].iter().flatten().find_map(|action| match *action {
                Action::Load { variable, .. } if variable == wanted => Some(true),
                Action::Store(variable) if variable == wanted => Some(false),
                _ => None,
            });
            match first_use {
                Some(true) => return true,
                None if !std::mem::replace(&mut is_seen[index], true) => pending.extend(&self.flow.successors[index]),
                _ => {}
            }
        }
        false
    }
}
