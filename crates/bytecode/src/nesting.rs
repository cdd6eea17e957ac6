//! Makes one loop of a generator that delegates to itself, as one that walks a tree does.
//!
//! Each level of such a recursion would need a frame that outlives a call, and CPython passes every item up through all
//! of them. Here the innermost level has the only frame, and the others wait in a list:
//!
//! ```text
//! entry ─▶ dispatch ─▶ the start, the end of a `yield from`, or the top of a loop around one
//!            ▲ ├── descend   at a `yield from` of a new generator of this function: stow the variables, take its own
//!            │ ├── ascend    at a return, while the list is not empty: take the variables back
//!            └─┴── go round  at the back edge of a loop around a `yield from`, which may not be entered in the middle
//! ```
//!
//! A `yield` needs nothing: the levels that wait could only pass its item on. But one that is in no loop goes on by way
//! of the dispatch too, so that the generator is in the same state after each, and its consumer needs only one copy.

use std::collections::HashMap;

use augury_ir::generic::{Comparison, Display, Graph, Intrinsic, Nesting, Op, Pc, Test};

use crate::lift::{self, Lifted};
use crate::normalize::Action::{self, Apply, Copy, Jump, Pop, PushNull, Store};
use crate::normalize::Step;
use crate::{Source, lifetimes};

/// No jump goes to the first instruction, and an odd offset is free. The new steps lie beyond all code.
const FIRST: u32 = 1;
const DISPATCH: u32 = 1 << 24;

/// A `yield from` that is likely to be given a generator of the same function.
struct Site {
    /// The position of its first step.
    index: usize,
    /// Where its loop starts, and where the function goes on after it.
    send: u32,
    end: u32,
}

/// `None` for any other function.
pub fn flatten(source: &Source, steps: &[Step], plain: &Lifted) -> Option<Graph> {
    let pcs: Vec<_> = (0..plain.graph.instructions.len() as Pc).filter(|&pc| may_recur(source, plain, pc)).collect();
    let sites = pcs.iter().map(|&pc| site_at(steps, plain.graph[pc].offset)).collect::<Option<Vec<_>>>()?;
    let holds_site = |pc: Pc, end: Pc| pcs.iter().any(|site| (pc..end).contains(site));
    let headers =
        (0..=*pcs.last()?).filter(|&pc| matches!(plain.graph[pc].op, Op::Poll { end } if holds_site(pc, end)));
    let start_of = |pc: Pc| Some(steps.iter().find(|step| step.offset == plain.graph[pc].offset)?.start);
    let mut headers = headers.map(start_of).collect::<Option<Vec<_>>>()?;
    let is_lone_yield = |&pc: &Pc| plain.graph[pc].op == Op::Yield && !plain.graph.is_in_inner_loop(pc);
    let yields = (0..plain.graph.instructions.len() as Pc).filter(is_lone_yield).map(|pc| plain.graph[pc].offset);
    let resumed = yields.filter_map(|offset| after_yield(steps, offset));
    let resumed: Vec<_> = resumed.filter(|start| !headers.contains(start) && plain.stacks[start].is_empty()).collect();
    headers.extend(resumed);

    let targets: Vec<_> = sites.iter().map(|site| site.end).chain(headers.iter().copied()).collect();
    let depths = targets.iter().map(|target| Some(plain.stacks.get(target)?.iter().filter(|&&is| is).count()));
    let (list, slots) = (source.variables.len() as u32, depths.collect::<Option<Vec<_>>>()?.into_iter().max()? as u32);
    let mut writer =
        Writer { source, stacks: &plain.stacks, list, slots, offset: steps[sites[0].index].offset, added: Vec::new() };
    writer.dispatch(&targets);
    let all = writer.rewrite(steps, &sites, &headers)?;

    let mut graph = lift::lift(source, &all, plain.graph.names.clone(), 2 + slots as usize).ok()?.graph;
    let adoption = |site: &Site| {
        let is_it =
            |pc: &Pc| graph[*pc].op == Op::Intrinsic(Intrinsic::Adopt) && graph[*pc].offset == steps[site.index].offset;
        (0..graph.instructions.len() as Pc).find(is_it)
    };
    let sites = sites.iter().map(adoption).collect::<Option<_>>()?;
    let own = writer.own().filter_map(|variable| writer.stowed().position(|it| it == variable)).collect();
    graph.nesting = Some(Nesting { variable: list as usize, width: writer.stowed().count() + 1, own, sites });
    Some(graph)
}

/// It is only a guess, which [`Intrinsic::Adopt`] checks.
fn may_recur(source: &Source, Lifted { graph, .. }: &Lifted, pc: Pc) -> bool {
    let calls_itself = || graph.names.contains(&source.name) && matches!(graph[pc - 2].op, Op::Call { .. });
    graph[pc].op == Op::Intrinsic(Intrinsic::Delegate) && (source.name == "__iter__" || calls_itself())
}

/// The start of the step after the one that drops the result of a `yield`.
fn after_yield(steps: &[Step], offset: u32) -> Option<u32> {
    let later = steps.iter().skip_while(|step| step.offset != offset).skip(1);
    let mut busy = later.skip_while(|step| step.actions.is_empty());
    matches!(busy.next()?.actions[..], [Pop]).then_some(busy.next()?.start)
}

fn site_at(steps: &[Step], offset: u32) -> Option<Site> {
    let index = steps.iter().position(|step| step.offset == offset)?;
    steps[index..].iter().find_map(|step| match step.actions.last()? {
        &Action::Branch { target, .. } => Some(Site { index, send: step.start, end: target }),
        _ => None,
    })
}

/// After the user's variables come the list, the number of the place to go on at, and the `slots` for the stack.
struct Writer<'a> {
    source: &'a Source<'a>,
    stacks: &'a HashMap<u32, Vec<bool>>,
    list: u32,
    slots: u32,
    /// The instruction that is blamed for new steps.
    offset: u32,
    added: Vec<Step>,
}

fn load(variable: u32) -> Action {
    Action::Load { variable, may_be_unbound: false }
}

fn clear(variable: u32) -> [Action; 2] {
    [Apply(Op::Absent, 0), Store(variable)]
}

fn intrinsic(which: Intrinsic, arguments: u32) -> Action {
    Apply(Op::Intrinsic(which), arguments)
}

fn number(number: usize) -> Action {
    intrinsic(Intrinsic::Number(number as u32), 0)
}

fn branch(test: Test, when: bool, target: u32) -> Action {
    Action::Branch { test, when, target, pop: 0, fill: 0 }
}

impl Writer<'_> {
    fn place(&self) -> u32 {
        self.list + 1
    }

    fn slot(&self, position: usize) -> u32 {
        self.list + 2 + position as u32
    }

    /// The variables that are not free.
    fn own(&self) -> std::ops::Range<u32> {
        0..self.list - self.source.free_variables as u32
    }

    /// Those, in the order in which a frame lets go of them.
    fn released(&self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        let (own, is_last_first) = (self.own(), lifetimes::releases_last_first(self.source.version));
        own.clone().map(move |variable| if is_last_first { own.end - 1 - variable } else { variable })
    }

    /// A list lets go of its last item first, and a generator of the top of its stack and then of its variables.
    fn stowed(&self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        self.released().rev().chain(self.slot(0)..self.slot(self.slots as usize))
    }

    /// Adds a step after all others, and gives its start.
    fn add(&mut self, actions: Vec<Action>) -> u32 {
        let start = DISPATCH + self.added.len() as u32;
        self.added.push(Step { actions, start, offset: self.offset, handler: None });
        start
    }

    /// Each target has its position as its number, and the next number is that of the start.
    fn dispatch(&mut self, targets: &[u32]) {
        for index in 0..targets.len() {
            let resumption = DISPATCH + (targets.len() + 1 + index) as u32;
            let compare = Apply(Op::Compare(Comparison::Equal), 2);
            self.add(vec![load(self.place()), number(index), compare, branch(Test::IsTrue, true, resumption)]);
        }
        self.add(vec![Jump(FIRST)]);
        for &target in targets {
            let mut slots = self.slot(0)..;
            let restore = |&is_value: &bool| match is_value.then(|| slots.next()).flatten() {
                Some(slot) => [vec![load(slot)], clear(slot).into()].concat(),
                None => vec![PushNull],
            };
            self.add(self.stacks[&target].iter().flat_map(restore).chain([Jump(target)]).collect());
        }
    }

    fn go_on_at(&self, place: usize) -> [Action; 3] {
        [number(place), Store(self.place()), Jump(DISPATCH)]
    }

    /// Moves a stack of this shape into the slots.
    fn empty_stack(&self, shape: &[bool]) -> Vec<Action> {
        let take = |(depth, &is_value): (usize, &bool)| match shape[..depth].iter().filter(|&&is| is).count() {
            position if is_value => vec![intrinsic(Intrinsic::Stow, 1), Store(self.slot(position))],
            _ => vec![Pop],
        };
        shape.iter().enumerate().rev().flat_map(take).collect()
    }

    /// The stack is as at the start of the site's loop, but has the new arguments on top.
    fn descend(&mut self, site: &Site, own_place: usize, start: usize) -> Option<u32> {
        let (below, arguments) =
            (self.stacks.get(&site.send)?.split_last_chunk::<2>()?.0, self.source.arguments as u32);
        let append = |value: &[Action]| [&[load(self.list)], value, &[Apply(Op::Add(Display::List), 2), Pop]].concat();
        let mut actions = [vec![Store(self.place()), Pop], self.empty_stack(below)].concat();
        actions.extend(self.stowed().flat_map(|variable| append(&[load(variable), intrinsic(Intrinsic::Stow, 1)])));
        actions.extend(append(&[number(own_place)]));
        actions.extend(self.stowed().flat_map(clear));
        actions.extend([load(self.place()), Action::Spread { count: arguments, is_first_on_top: true }]);
        actions.extend((0..arguments).map(Store).chain(self.go_on_at(start)));
        Some(self.add(actions))
    }

    fn ascend(&mut self) -> u32 {
        let take = |variable| [load(self.list), intrinsic(Intrinsic::Unstow, 1), Store(variable)];
        let taken = [self.place()].into_iter().chain(self.stowed().rev()).flat_map(take);
        self.add(self.released().flat_map(clear).chain(taken).chain([Jump(DISPATCH)]).collect())
    }

    fn rewrite(&mut self, steps: &[Step], sites: &[Site], headers: &[u32]) -> Option<Vec<Step>> {
        let (start, ascent) = (sites.len() + headers.len(), self.ascend());
        let mut detours = HashMap::new();
        for (place, &header) in (sites.len()..).zip(headers) {
            let actions = [self.empty_stack(&self.stacks[&header]), self.go_on_at(place).into()].concat();
            detours.insert(header, self.add(actions));
        }

        let entry = [&[Apply(Op::Build(Display::List), 0), Store(self.list)][..], &self.go_on_at(start)].concat();
        let mut all = vec![Step { actions: entry, ..steps[0].clone() }];
        for (index, mut step) in steps.iter().cloned().enumerate() {
            step.start = step.start.max(FIRST);
            let next = steps.get(index + 1).map(|next| next.start).filter(|next| detours.contains_key(next));
            step.actions.extend(next.filter(|_| matches!(step.actions[..], [Pop])).map(Jump));
            for action in &mut step.actions {
                if let Jump(target) | Action::Branch { target, .. } = action {
                    *target = *detours.get(target).unwrap_or(target);
                }
            }
            let before = match sites.iter().position(|site| site.index == index) {
                Some(place) => {
                    self.offset = step.offset;
                    let (descent, cells) = (self.descend(&sites[place], place, start)?, self.own().end..self.list);
                    let adopt = intrinsic(Intrinsic::Adopt, 2 + cells.len() as u32);
                    step.actions = vec![Pop, intrinsic(Intrinsic::Delegate, 1)];
                    let operands = [Apply(Op::GetIter, 1), Copy(1), load(self.list)].into_iter().chain(cells.map(load));
                    Some(operands.chain([adopt, Copy(1), branch(Test::IsAbsent, false, descent)]).collect())
                }
                None => starts_return(&steps[index..])
                    .then(|| vec![load(self.list), Apply(Op::Truth, 1), branch(Test::IsTrue, true, ascent)]),
            };
            if let Some(actions) = before {
                all.push(Step { actions, ..step.clone() });
                step.start += 1;
            }
            all.push(step);
        }
        all.append(&mut self.added);
        Some(all)
    }
}

/// Whether the steps return a constant. A generator that returns anything else is never traced.
fn starts_return(steps: &[Step]) -> bool {
    let mut actions = steps.iter().flat_map(|step| &step.actions);
    !steps[0].actions.is_empty()
        && matches!([actions.next(), actions.next()], [Some(Apply(Op::Constant(_), _)), Some(Apply(Op::Return, _))])
}
