//! Makes a function of a `for` loop, which runs some of its rounds. That is how `prange` hands them to threads.
//!
//! The user vouches for what the rounds do to arrays. What they do to variables is checked here: each must be left
//! alone, be assigned before it is read, or be a reduction.

use std::collections::{BTreeMap, BTreeSet};

use augury_ir::generic::{Binary, Consumer, Edge, Graph, Instruction, Op, Pc, Register};

use crate::lifetimes;

/// A loop that can be split. Registers are those of its header, of which the last is its iterator.
pub struct Split {
    header: Pc,
    /// The variables that it reads, with the reductions.
    pub inputs: Vec<Register>,
    pub reductions: Vec<(Register, Reduction)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reduction {
    Sum,
    Least,
    Greatest,
}

/// What a register may hold: a variable as the round has found it, or as it has added to it. `None` is anything else.
type Origins = BTreeSet<Option<(Register, Option<Reduction>)>>;

impl Split {
    /// `callee` gives the name of the builtin that a call is sure to call.
    pub fn of(graph: &Graph, header: Pc, callee: &dyn Fn(Pc) -> Option<String>) -> Result<Split, &'static str> {
        let (Op::Poll { end }, count) = (&graph[header].op, graph[header].result) else { unreachable!("it is a loop") };
        let start: Vec<Origins> = (0..count).map(|register| [Some((register, None))].into()).collect();
        let (mut entries, mut pending) = (BTreeMap::from([(header, start)]), vec![header]);
        let (mut at_end, mut read) = (vec![Origins::new(); count.into()], BTreeSet::new());
        while let Some(first) = pending.pop() {
            let mut held = entries[&first].clone();
            held.resize(graph.registers, [None].into());
            for pc in first.. {
                let instruction = &graph[pc];
                held[usize::from(instruction.result)] = result_of(instruction, &held, callee(pc), &mut read);
                let is_test = pc == header + 2;
                for edge in lifetimes::edges(instruction)
                    .filter(|edge| !is_test || edge.target == graph[pc].op.edges().last().map_or(0, |it| it.target))
                {
                    if !(header..=*end).contains(&edge.target) && !only_raises(graph, edge.target) {
                        return Err("it can be left in the middle");
                    }
                    let known =
                        if edge.target == header { &mut at_end } else { entries.entry(edge.target).or_default() };
                    let before = known.clone();
                    known.resize(edge.args.len(), Origins::new());
                    known
                        .iter_mut()
                        .zip(&edge.args)
                        .for_each(|(origins, &arg)| origins.extend(&held[usize::from(arg)]));
                    pending.extend((*known != before && edge.target != header).then_some(edge.target));
                }
                if instruction.op == Op::Return {
                    return Err("it can be left in the middle");
                } else if instruction.op.ends_block() {
                    break;
                }
            }
        }
        let is_read_later = &graph[header - 1].op.edges().next().ok_or("it is not a for loop")?.is_read;
        let mut split = Split { header, inputs: Vec::new(), reductions: Vec::new() };
        for (register, origins) in (0..count - 1).zip(&at_end) {
            let is_own = |origin: &Option<(Register, _)>| origin.is_some_and(|(own, _)| own == register);
            let is_copied = (0..).zip(&at_end).any(|(other, it)| other != register && it.iter().any(is_own));
            let kinds: BTreeSet<_> = origins.iter().flatten().filter_map(|origin| origin.1).collect();
            let is_read = read.contains(&(register, false));
            if origins.iter().eq([&Some((register, None))]) {
                split.inputs.extend((is_read || read.contains(&(register, true))).then_some(register));
            } else if origins.iter().all(is_own) && kinds.len() == 1 && !is_read && !is_copied {
                split.inputs.push(register);
                split.reductions.extend(kinds.first().map(|&kind| (register, kind)));
            } else if is_read
                || is_copied
                || read.contains(&(register, true))
                || is_read_later[usize::from(register)] && origins.iter().any(is_own)
            {
                return Err("a variable passes from one round to the next");
            }
        }
        Ok(split)
    }

    /// The function. It takes `range`, three bounds and the inputs, and gives the tuple of the reductions. The last
    /// `cells` variables are those of its closure.
    pub fn function(&self, graph: &Graph, cells: Register) -> Graph {
        let (mut function, header) = (graph.clone(), self.header);
        let (variables, count) = (graph[header].variables.len() as Register, graph[header].result);
        let first_cell = 4 + self.inputs.len() as Register;
        let free = first_cell + cells;
        let instruction = |op, args: Vec<Register>, result| {
            let (dying, variables, offset) = (Vec::new(), [].into(), graph[header].offset);
            Instruction { op, args, result, dying, handler: None, variables, offset }
        };
        let source = |register: Register| match self.inputs.iter().position(|&input| input == register) {
            _ if register == count - 1 => free + 1,
            _ if (variables - cells..variables).contains(&register) => first_cell + register + cells - variables,
            position => position.map_or(free + 2, |position| 4 + position as Register),
        };
        let entry = Edge { target: header, args: (0..count).map(source).collect(), is_read: Vec::new() };
        function.instructions[..4].swap_with_slice(&mut [
            instruction(Op::Call { keywords: [].into(), consumer: Consumer::Unknown }, vec![0, 1, 2, 3], free),
            instruction(Op::GetIter, vec![free], free + 1),
            instruction(Op::Absent, Vec::new(), free + 2),
            instruction(Op::Jump(entry), Vec::new(), free + 3),
        ]);
        let totals = self.reductions.len() as Register;
        if let Op::Branch { yes, .. } = &mut function.instructions[header as usize + 2].op {
            (yes.target, yes.args) = (graph.instructions.len() as Pc, self.reductions.iter().map(|it| it.0).collect());
        }
        function.instructions.extend([
            instruction(Op::Build(augury_ir::generic::Display::Tuple), (0..totals).collect(), totals),
            instruction(Op::Return, vec![totals], totals + 1),
        ]);
        function.registers = function.registers.max(usize::from(free) + 4);
        lifetimes::annotate(&mut function);
        function
    }
}

/// Notes in `read` the variables that an instruction looks at, and whether it is only to add to them.
fn result_of(
    instruction: &Instruction,
    held: &[Origins],
    callee: Option<String>,
    read: &mut BTreeSet<(Register, bool)>,
) -> Origins {
    let args: Vec<_> = instruction.args.iter().map(|&arg| &held[usize::from(arg)]).collect();
    let (kind, candidates) = match (&instruction.op, callee.as_deref(), args.len()) {
        (Op::Keep, ..) => return [None].into(),
        (Op::Bound(_), ..) => {
            read.extend(args[0].iter().flatten().map(|origin| (origin.0, true)));
            return args[0].clone();
        }
        (Op::Binary { operator: Binary::Add, .. }, ..) => (Reduction::Sum, 0..2),
        (Op::Binary { operator: Binary::Subtract, .. }, ..) => (Reduction::Sum, 0..1),
        // In second place, it would lose to a NaN and to an equal number.
        (Op::Call { keywords, .. }, Some("min"), 3) if keywords.is_empty() => (Reduction::Least, 1..2),
        (Op::Call { keywords, .. }, Some("max"), 3) if keywords.is_empty() => (Reduction::Greatest, 1..2),
        _ => (Reduction::Sum, 0..0),
    };
    let is_total = |&position: &usize| {
        let is_kind = |origin: &Option<(Register, Option<Reduction>)>| {
            origin.is_some_and(|it| it.1.is_none_or(|own| own == kind))
        };
        args[position].iter().all(is_kind)
    };
    let total = candidates.into_iter().find(is_total);
    for (position, origins) in args.iter().enumerate() {
        read.extend(origins.iter().flatten().map(|origin| (origin.0, Some(position) == total)));
    }
    total.map_or([None].into(), |total| {
        args[total].iter().flatten().map(|origin| Some((origin.0, Some(kind)))).collect()
    })
}

fn only_raises(graph: &Graph, first: Pc) -> bool {
    let block = graph.instructions[first as usize..].split_inclusive(|instruction| instruction.op.ends_block()).next();
    block.and_then(<[_]>::last).is_some_and(|last| matches!(last.op, Op::Raise | Op::Reraise) && last.handler.is_none())
}
