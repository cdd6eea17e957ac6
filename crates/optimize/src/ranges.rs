//! Removes the checks that the ranges of ints rule out.
//!
//! Intervals are widened until nothing changes, which would give a counter no bound at all. But an int that starts
//! small and moves by ones needs 2^62 additions to overflow, one after the other, and that takes decades. So it is *slow*,
//! and needs no check either.

use augury_abi::Field;
use augury_ir::generic::Comparison;
use augury_ir::typed::{End, Function, Instruction, IntOp, Kind, Op, Source, Value};
use augury_ir::unit::Literal;
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Default, PartialEq)]
enum Range {
    /// Nothing has reached it yet.
    #[default]
    Empty,
    Between(i64, i64),
    Slow,
}

const ANY: Range = Range::Between(i64::MIN, i64::MAX);
const SMALL: i64 = 1 << 61;

struct Ranges<'a>(&'a Function, SecondaryMap<Value, Range>);

pub fn remove_checks(function: &mut Function) {
    let (order, mut ranges) = (function.reverse_postorder(), Ranges(function, SecondaryMap::new()));
    function.blocks[function.entry()].params.iter().for_each(|&param| ranges.1[param] = ANY);
    let mut is_changing = true;
    for round in 0.. {
        if !std::mem::take(&mut is_changing) {
            break;
        }
        for data in order.iter().map(|&block| &function.blocks[block]) {
            for instruction in &data.instructions {
                if let Some(result) = instruction.result.filter(|&result| function.kind(result) == Kind::Int) {
                    ranges.1[result] = ranges.result_of(instruction);
                }
            }
            let End::Jump(target, args) = &data.end else { continue };
            for (&param, &arg) in function.blocks[*target].params.iter().zip(args) {
                let (old, new) = (ranges.1[param], ranges.1[param].or(ranges.of(arg)));
                is_changing |= new != old;
                ranges.1[param] = if new == old || round < 2 { new } else { new.widened() };
            }
        }
    }
    let instructions = order.iter().flat_map(|&block| &function.blocks[block].instructions);
    let known: Vec<_> = instructions.filter_map(|it| Some((it.result?, ranges.truth_of(it)?))).collect();
    for (value, truth) in known {
        function.values[value].source = Source::Literal(Literal::Bool(truth));
    }
    for block in order {
        let is_computed =
            |it: &Instruction| it.result.is_none_or(|result| function.values[result].source == Source::Computed);
        function.blocks[block].instructions =
            function.blocks[block].instructions.iter().filter(|it| is_computed(it)).cloned().collect();
        fold_branch(function, block);
    }
}

fn fold_branch(function: &mut Function, block: augury_ir::typed::Block) {
    let data = &function.blocks[block];
    let End::Branch { condition, yes, no, .. } = data.end else { return };
    let truth = |value| if let Some(Literal::Bool(truth)) = function.literal(value) { Some(truth) } else { None };
    let negation = data.instructions.iter().find(|it| it.result == Some(condition) && it.op == Op::Int(IntOp::Xor));
    if let Some(truth) = truth(condition).or_else(|| Some(truth(negation?.args[0])? != truth(negation?.args[1])?)) {
        function.blocks[block].end = End::Jump(if truth { yes } else { no }, Vec::new());
    }
}

impl Range {
    fn or(self, other: Range) -> Range {
        match (self, other) {
            (Range::Empty, range) | (range, Range::Empty) => range,
            (Range::Between(a, b), Range::Between(c, d)) => Range::Between(a.min(c), b.max(d)),
            _ if self.is_slow() && other.is_slow() => Range::Slow,
            _ => ANY,
        }
    }

    fn is_slow(self) -> bool {
        !matches!(self, Range::Between(low, high) if low < -SMALL || high > SMALL)
    }

    fn widened(self) -> Range {
        if self.is_slow() { Range::Slow } else { ANY }
    }

    fn bounds(self) -> (i128, i128) {
        let (low, high) = if let Range::Between(low, high) = self { (low, high) } else { (i64::MIN, i64::MAX) };
        (low.into(), high.into())
    }
}

impl Ranges<'_> {
    fn of(&self, value: Value) -> Range {
        match self.0.literal(value) {
            Some(Literal::Int(number)) => Range::Between(number, number),
            _ if self.0.kind(value) == Kind::Int => self.1[value],
            _ => ANY,
        }
    }

    /// The range of a sum, a difference or a product, unless that may overflow.
    fn exact(&self, op: IntOp, args: &[Value]) -> Option<Range> {
        let (a, b) = (self.of(args[0]), self.of(args[1]));
        let is_step = |range| matches!(range, Range::Between(-1.., ..=1));
        let ((w, x), (y, z)) = (a.bounds(), b.bounds());
        let ends = match op {
            IntOp::Add | IntOp::Subtract if a == Range::Slow && is_step(b) || b == Range::Slow && is_step(a) => {
                return Some(Range::Slow);
            }
            IntOp::Add => [w + y, w + y, x + z, x + z],
            IntOp::Subtract => [w - z, w - z, x - y, x - y],
            IntOp::Multiply => [w * y, w * z, x * y, x * z],
            _ => return None,
        };
        Some(Range::Between((*ends.iter().min()?).try_into().ok()?, (*ends.iter().max()?).try_into().ok()?))
    }

    fn result_of(&self, Instruction { op, args, .. }: &Instruction) -> Range {
        let at = |index: usize| {
            if let Range::Between(low, high) = self.of(args[index]) { (low, high) } else { (i64::MIN, i64::MAX) }
        };
        let (low, high) = match *op {
            _ if args.iter().any(|&arg| self.of(arg) == Range::Empty) => return Range::Empty,
            Op::Select => return self.of(args[1]).or(self.of(args[2])),
            Op::Load(element, _) | Op::Narrow(element) if element.size() < 8 => element.bounds(),
            Op::Field(Field::Length(_)) | Op::Payload => (0, SMALL / 2),
            Op::Convert if self.0.kind(args[0]) == Kind::Bool => (0, 1),
            Op::Int(IntOp::And) if at(0).0 >= 0 || at(1).0 >= 0 => {
                (0, [at(0), at(1)].into_iter().filter(|it| it.0 >= 0).map(|it| it.1).min().unwrap_or(i64::MAX))
            }
            Op::Int(IntOp::Remainder) if at(1).0 > 0 => (if at(0).0 < 0 { 1 - at(1).1 } else { 0 }, at(1).1 - 1),
            Op::Int(IntOp::ShiftRight) if at(1).0 == at(1).1 && (0..64).contains(&at(1).0) => {
                (at(0).0 >> at(1).0, at(0).1 >> at(1).0)
            }
            Op::Int(op) => return self.exact(op, args).unwrap_or(ANY),
            _ => return ANY,
        };
        Range::Between(low, high)
    }

    fn truth_of(&self, Instruction { op, args, .. }: &Instruction) -> Option<bool> {
        let [a, b] =
            args[..].try_into().ok().filter(|it: &[Value; 2]| it.iter().all(|&arg| self.0.kind(arg) == Kind::Int))?;
        let ((w, x), (y, z)) = (self.of(a).bounds(), self.of(b).bounds());
        match *op {
            Op::Overflows(op) => self.exact(op, args).map(|_| false),
            Op::Below => (w >= 0 && x < y).then_some(true),
            Op::Compare(Comparison::Less) => (x < y || w >= z).then_some(x < y),
            Op::Compare(Comparison::GreaterOrEqual) => (x < y || w >= z).then_some(w >= z),
            _ => None,
        }
    }
}
