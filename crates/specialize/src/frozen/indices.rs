//! Which registers go on to index frozen data.
//!
//! Where paths meet, two known ints become one that is unknown, and an array that is indexed with it has to be read
//! from memory. Keeping all known ints apart instead would copy the code for each value of each counter. So only those
//! stay apart that a subscript is going to need.

use std::collections::BTreeSet;
use std::rc::Rc;

use augury_ir::generic::{Display, Graph, Op, Pc, Register};
use augury_tracer::code::Code;
use rustc_hash::FxHashMap;

/// For each instruction of each function, the registers before it whose values lead to such a subscript.
#[derive(Default)]
pub struct Indices(FxHashMap<*const Code, Vec<BTreeSet<Register>>>);

impl Indices {
    pub fn at(&self, code: &Rc<Code>, pc: Pc) -> Option<&BTreeSet<Register>> {
        self.0.get(&Rc::as_ptr(code)).map(|all| &all[pc as usize])
    }

    /// Notes that an instruction needs a register to be known. Gives whether that is news.
    pub fn add(&mut self, code: &Rc<Code>, pc: Pc, register: Register) -> bool {
        let graph = &code.graph;
        let mut block = graph.instructions[..pc as usize].iter().rev().take_while(|earlier| !earlier.op.ends_block());
        if block.any(|earlier| earlier.result == register && matches!(earlier.op, Op::Constant(_))) {
            return false;
        }
        let all = self.0.entry(Rc::as_ptr(code)).or_insert_with(|| vec![BTreeSet::new(); graph.instructions.len()]);
        let is_new = all[pc as usize].insert(register);
        let mut is_changing = is_new;
        while std::mem::take(&mut is_changing) {
            for pc in (0..all.len() as Pc).rev() {
                needed_before(graph, all, pc).into_iter().for_each(|it| is_changing |= all[pc as usize].insert(it));
            }
        }
        is_new
    }
}

fn needed_before(graph: &Graph, all: &[BTreeSet<Register>], pc: Pc) -> Vec<Register> {
    let instruction = &graph[pc];
    if instruction.op.ends_block() {
        let edges = instruction.op.edges();
        let passed =
            edges.flat_map(|edge| all[edge.target as usize].iter().filter_map(|&it| edge.args.get(usize::from(it))));
        return passed.copied().collect();
    }
    let after = &all[pc as usize + 1];
    let inputs = match instruction.op {
        _ if !after.contains(&instruction.result) => &[],
        Op::GetItem | Op::GetAttr(_) => &instruction.args[..1],
        Op::Bound(_) | Op::Binary { .. } | Op::Unary(_) | Op::Item(_) | Op::Unpack { .. } => &instruction.args[..],
        Op::GetIter | Op::Next | Op::Call { .. } | Op::Build(Display::Tuple | Display::List | Display::Slice) => {
            &instruction.args[..]
        }
        Op::NewCell | Op::LoadCell { .. } => &instruction.args[..],
        _ => &[],
    };
    after.iter().filter(|&&register| register != instruction.result).chain(inputs).copied().collect()
}
