//! Emits the copy of a loop. It folds what is known, and computes nothing twice.

use std::collections::HashMap;

use augury_ir::generic::Comparison;
use augury_ir::typed::{Block, BlockData, End, Function, Instruction, IntOp, Kind, Op, Value};
use augury_ir::unit::Literal;

pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub block: Block,
    /// Where a check that fails goes.
    pub way_out: (Block, Vec<Value>),
    /// Whether one is sure to fail.
    pub is_doomed: bool,
    /// While it is set, checks are gathered here. LLVM moves those that it can out of the loops around.
    pub gathered: Option<Value>,
    /// What has been computed on the way to the current block.
    pub known: HashMap<(Op, Vec<Value>, Kind), Value>,
    literals: HashMap<Literal, Value>,
    /// For a sum with a literal, its two terms. So the distance between `a[i]` and `a[i + 1]` is a literal too.
    sums: HashMap<Value, (Value, i64)>,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        let block = function.blocks.push(BlockData::default());
        let (known, literals, sums) = Default::default();
        Builder {
            function,
            block,
            way_out: (block, Vec::new()),
            is_doomed: false,
            gathered: None,
            known,
            literals,
            sums,
        }
    }

    pub fn new_block(&mut self, kinds: impl IntoIterator<Item = Kind>) -> (Block, Vec<Value>) {
        let params: Vec<_> = kinds.into_iter().map(|kind| self.function.new_value(kind)).collect();
        (self.function.blocks.push(BlockData { params: params.clone(), ..BlockData::default() }), params)
    }

    pub fn end(&mut self, end: End) {
        self.function.blocks[self.block].end = end;
    }

    /// Goes on where `condition` is `wanted`.
    pub fn check(&mut self, condition: Value, wanted: bool) {
        match (self.function.literal(condition), self.gathered) {
            (Some(Literal::Bool(truth)), _) => self.is_doomed |= truth != wanted,
            (_, Some(all)) => {
                let holds = if wanted { condition } else { self.not(condition) };
                self.gathered = Some(self.op(IntOp::And, all, holds));
            }
            _ => self.leave_unless(condition, wanted, self.way_out.clone(), Some(wanted)),
        }
    }

    pub fn leave_unless(&mut self, condition: Value, wanted: bool, to: (Block, Vec<Value>), likely: Option<bool>) {
        let other = self.function.blocks.push(BlockData { end: End::Jump(to.0, to.1), ..BlockData::default() });
        let onward = self.function.blocks.push(BlockData::default());
        let (yes, no) = if wanted { (onward, other) } else { (other, onward) };
        self.end(End::Branch { condition, yes, no, likely });
        self.block = onward;
    }

    pub fn literal(&mut self, literal: Literal) -> Value {
        *self.literals.entry(literal).or_insert_with(|| self.function.new_literal(literal))
    }

    pub fn int(&mut self, number: i64) -> Value {
        self.literal(Literal::Int(number))
    }

    pub fn known_int(&self, value: Value) -> Option<i64> {
        if let Literal::Int(number) = self.function.literal(value)? { Some(number) } else { None }
    }

    /// Emits an instruction that has to stay where it is.
    pub fn perform(&mut self, op: Op, args: Vec<Value>, kind: Option<Kind>) -> Option<Value> {
        let result = kind.map(|kind| self.function.new_value(kind));
        self.function.blocks[self.block].instructions.push(Instruction { op, args, result });
        result
    }

    /// A pure operation. If any argument has lanes, the others and the result get them too.
    pub fn compute(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        let lanes = args.iter().map(|&arg| self.function.kind(arg).lanes()).max().unwrap_or(1);
        let args: Vec<_> = args.iter().map(|&arg| self.spread(arg, lanes)).collect();
        self.fold(&op, &args).unwrap_or_else(|| self.emit(op, args, kind.times(lanes)))
    }

    pub fn emit(&mut self, op: Op, mut args: Vec<Value>, kind: Kind) -> Value {
        for arg in &mut args {
            *arg = self.function.literal(*arg).map_or(*arg, |literal| self.literal(literal));
        }
        let key = (op, args, kind);
        if let Some(&value) = self.known.get(&key) {
            return value;
        }
        let value = self.perform(key.0.clone(), key.1.clone(), Some(kind)).expect("it has a kind");
        self.known.insert(key, value);
        value
    }

    pub fn spread(&mut self, value: Value, lanes: u8) -> Value {
        let kind = self.function.kind(value);
        if kind.lanes() < lanes { self.emit(Op::Pack, vec![value], kind.times(lanes)) } else { value }
    }

    pub fn op(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        self.compute(Op::Int(op), &[a, b], self.function.kind(a).scalar())
    }

    pub fn with(&mut self, op: IntOp, a: Value, number: i64) -> Value {
        let b = self.int(number);
        self.op(op, a, b)
    }

    pub fn not(&mut self, value: Value) -> Value {
        let truth = self.literal(Literal::Bool(true));
        self.op(IntOp::Xor, value, truth)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.compute(Op::Compare(comparison), &[a, b], Kind::Bool)
    }

    pub fn is_negative(&mut self, value: Value) -> Value {
        let zero = self.int(0);
        self.compare(Comparison::Less, value, zero)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.compute(Op::Select, &[condition, yes, no], self.function.kind(yes).scalar())
    }

    pub fn absolute(&mut self, value: Value) -> Value {
        let (is_negative, negated) = (self.is_negative(value), self.with(IntOp::Multiply, value, -1));
        self.select(is_negative, negated, value)
    }

    /// Whether `low <= value < high`.
    pub fn is_within(&mut self, value: Value, low: i64, high: i64) -> Value {
        let (offset, count) = (self.with(IntOp::Subtract, value, low), self.int(high.wrapping_sub(low)));
        self.compute(Op::Below, &[offset, count], Kind::Bool)
    }

    fn fold(&mut self, op: &Op, args: &[Value]) -> Option<Value> {
        let literals: Vec<_> = args.iter().map(|&arg| self.function.literal(arg)).collect();
        let [yes, no] = [true, false].map(|truth| Some(Literal::Bool(truth)));
        let truth = match (op, &literals[..]) {
            (Op::Select, &[Some(Literal::Bool(truth)), ..]) => return Some(args[2 - usize::from(truth)]),
            (Op::Int(op @ (IntOp::And | IntOp::Or)), &[a, b]) if [a, b].contains(&yes) || [a, b].contains(&no) => {
                let (decisive, neutral) = if *op == IntOp::And { (no, yes) } else { (yes, no) };
                return Some(if a == decisive || b == neutral { args[0] } else { args[1] });
            }
            (Op::Int(IntOp::Xor), &[Some(Literal::Bool(a)), Some(Literal::Bool(b))]) => a != b,
            (Op::Below, &[Some(Literal::Int(a)), Some(Literal::Int(b))]) => (a as u64) < b as u64,
            (Op::Compare(comparison), &[Some(Literal::Int(a)), Some(Literal::Int(b))]) => comparison.holds(a, b),
            (Op::Int(IntOp::DivideUnsigned), &[_, Some(Literal::Int(1))]) => return Some(args[0]),
            (&Op::Int(op @ (IntOp::Add | IntOp::Subtract | IntOp::Multiply)), _)
                if self.function.kind(args[0]) == Kind::Int =>
            {
                return self.fold_sum(op, args[0], args[1]);
            }
            _ => return None,
        };
        Some(self.literal(Literal::Bool(truth)))
    }

    fn terms(&self, value: Value) -> (Option<Value>, i64) {
        let sum = || self.sums.get(&value).map_or((Some(value), 0), |&(rest, number)| (Some(rest), number));
        self.known_int(value).map_or_else(sum, |number| (None, number))
    }

    fn fold_sum(&mut self, op: IntOp, a: Value, b: Value) -> Option<Value> {
        let ((a, x), (b, y), zero) = (self.terms(a), self.terms(b), self.int(0));
        let mut emit = |op, a, b| Some(self.emit(Op::Int(op), vec![a, b], Kind::Int));
        let (rest, number) = match (op, a, b) {
            (IntOp::Add, Some(a), Some(b)) => (emit(op, a.min(b), a.max(b)), x.wrapping_add(y)),
            (IntOp::Add, ..) => (a.or(b), x.wrapping_add(y)),
            (IntOp::Subtract, _, None) => (a, x.wrapping_sub(y)),
            (IntOp::Subtract, _, Some(b)) => {
                (if a == Some(b) { None } else { emit(op, a.unwrap_or(zero), b) }, x.wrapping_sub(y))
            }
            (_, Some(_), Some(_)) => return None,
            _ => {
                let rest = match (a.or(b), if a.is_some() { y } else { x }) {
                    (None, _) | (_, 0) => None,
                    (rest, 1) => rest,
                    (Some(rest), factor) => {
                        let factor = self.int(factor);
                        Some(self.emit(Op::Int(op), vec![rest, factor], Kind::Int))
                    }
                };
                (rest, x.wrapping_mul(y))
            }
        };
        let literal = self.int(number);
        let Some(rest) = rest.filter(|_| number != 0) else { return rest.or(Some(literal)) };
        let sum = self.emit(Op::Int(IntOp::Add), vec![rest, literal], Kind::Int);
        self.sums.insert(sum, (rest, number));
        Some(sum)
    }
}
