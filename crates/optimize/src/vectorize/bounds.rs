//! What is computed and checked once, before the first round.
//!
//! An int that grows by a fixed step stays within an interval for a number of rounds that can be worked out. The
//! loop's own test is such a check, and so are most bounds and many overflows. The copy runs for the least of them.

use std::collections::HashMap;

use augury_ir::generic::Comparison;
use augury_ir::typed::{IntOp, Kind, Op, Value};

use super::builder::Builder;
use super::roles::{Role, Roles};
use super::straighten::{Body, Step};

/// An int in the first round, and what each round adds.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: Value,
    pub step: Value,
}

pub struct Bounds {
    /// The values that are fixed, as they are called outside the loop, and those that are linear.
    fixed: HashMap<Value, Value>,
    lines: HashMap<Value, Line>,
    /// For each step, whether it is dealt with.
    pub is_done: Vec<bool>,
    /// The last round that is sure to pass, counted from zero.
    pub last: Value,
}

impl Bounds {
    /// `starts` are the loop's parameters in the first round.
    pub fn check(builder: &mut Builder, body: &Body, roles: &Roles, starts: &[Value], most_rounds: i64) -> Bounds {
        let last = builder.int(most_rounds - 1);
        let mut this = Bounds { fixed: HashMap::new(), lines: HashMap::new(), is_done: Vec::new(), last };
        for step in body.steps.iter().filter(|step| roles.of_step(step) == Role::Fixed) {
            if let (Some(op), Some(result)) = (&step.op, step.result) {
                let args: Vec<_> = step.args.iter().map(|&arg| this.fixed(arg)).collect();
                this.fixed.insert(result, builder.compute_safely(op, &args, builder.function.kind(result)));
            }
        }
        for (index, &param) in body.params.iter().enumerate().filter(|(_, param)| roles.role(**param) == Role::Linear) {
            let (zero, increments) = (builder.int(0), roles.increments(body, index).expect("it is a counter"));
            let step = increments.into_iter().fold(zero, |sum, (op, term)| builder.op(op, sum, this.fixed(term)));
            this.lines.insert(param, Line { start: starts[index], step });
        }
        for step in &body.steps {
            let is_done = match (&step.op, step.result, roles.of_step(step)) {
                (None, ..) => {
                    !step.when.is_some_and(|when| is_positional(body, roles, when))
                        && this.hoist(builder, body, roles, step)
                }
                (Some(op), Some(result), Role::Linear) => {
                    let line = this.derive(builder, op, &step.args);
                    this.lines.insert(result, line);
                    true
                }
                (.., role) => role == Role::Fixed,
            };
            this.is_done.push(is_done);
        }
        this
    }

    pub fn fixed(&self, value: Value) -> Value {
        self.fixed.get(&value).copied().unwrap_or(value)
    }

    /// Of an int that is fixed or linear.
    pub fn line(&self, builder: &mut Builder, value: Value) -> Line {
        self.lines.get(&value).copied().unwrap_or_else(|| Line { start: self.fixed(value), step: builder.int(0) })
    }

    fn derive(&mut self, builder: &mut Builder, op: &Op, args: &[Value]) -> Line {
        let [a, b] = [args[0], args[1]].map(|arg| self.line(builder, arg));
        let scaled = |builder: &mut Builder, line: Line, factor| Line {
            start: builder.op(IntOp::Multiply, line.start, factor),
            step: builder.op(IntOp::Multiply, line.step, factor),
        };
        match *op {
            Op::Int(IntOp::Multiply) if self.lines.contains_key(&args[0]) => scaled(builder, a, b.start),
            Op::Int(IntOp::Multiply) => scaled(builder, b, a.start),
            Op::Int(IntOp::ShiftLeft) => {
                let factor = builder.int(1_i64.wrapping_shl(builder.known_int(b.start).unwrap_or(0) as u32));
                scaled(builder, a, factor)
            }
            Op::Int(op) => Line { start: builder.op(op, a.start, b.start), step: builder.op(op, a.step, b.step) },
            // An index keeps counting from the same end.
            _ => {
                let is_negative = builder.is_negative(a.start);
                let [low, high] = [(i64::MIN, 0), (-1, i64::MAX)].map(|(yes, no)| {
                    let [yes, no] = [yes, no].map(|end| builder.int(end));
                    builder.select(is_negative, yes, no)
                });
                self.limit(builder, a, low, high);
                Line { start: builder.compute(Op::FromStart, &[a.start, b.start], Kind::Int), ..a }
            }
        }
    }

    /// Gives whether a guard needs no check in any round.
    fn hoist(&mut self, builder: &mut Builder, body: &Body, roles: &Roles, guard: &Step) -> bool {
        if roles.role(guard.args[0]) == Role::Fixed {
            builder.check(self.fixed(guard.args[0]), guard.wanted);
            return true;
        }
        let Some((op, &[a, b])) = body.definition(guard.args[0]) else { return false };
        let (of_a, of_b) = (roles.role(a), roles.role(b));
        if of_a.max(of_b) != Role::Linear {
            return false;
        }
        let [a, b] = [a, b].map(|arg| self.line(builder, arg));
        match (op, guard.wanted) {
            (Op::Overflows(op), false) => {
                let limit = if matches!(op, IntOp::Add | IntOp::Subtract) { 1 << 62 } else { 1 << 31 };
                let low = if *op == IntOp::MultiplyUnsigned { 0 } else { -limit };
                [a, b].into_iter().for_each(|line| self.keep_small(builder, line, low, limit));
            }
            (Op::Below, true) if of_b == Role::Fixed => {
                let (is_below, is_huge) =
                    (builder.compute(Op::Below, &[a.start, b.start], Kind::Bool), builder.is_negative(b.start));
                builder.check(is_below, true);
                builder.check(is_huge, false);
                let (low, high) = (builder.int(0), builder.with(IntOp::Subtract, b.start, 1));
                self.limit(builder, a, low, high);
            }
            (&Op::Compare(comparison), wanted) if of_a != of_b => {
                let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater) == wanted;
                let is_less = match comparison {
                    Comparison::Less | Comparison::LessOrEqual => wanted,
                    Comparison::Greater | Comparison::GreaterOrEqual => !wanted,
                    _ => return false,
                };
                let holds = builder.compare(comparison, a.start, b.start);
                builder.check(holds, wanted);
                let (line, bound, is_under) =
                    if of_a == Role::Linear { (a, b.start, is_less) } else { (b, a.start, !is_less) };
                let near = builder.with(if is_under { IntOp::Subtract } else { IntOp::Add }, bound, is_strict.into());
                let far = builder.int(if is_under { i64::MIN } else { i64::MAX });
                if is_under { self.limit(builder, line, far, near) } else { self.limit(builder, line, near, far) }
            }
            _ => return false,
        }
        true
    }

    fn keep_small(&mut self, builder: &mut Builder, line: Line, low: i64, high: i64) {
        // A short step does not get far in the rounds that there can be.
        let is_slow = builder
            .known_int(line.step)
            .is_some_and(|step| step == 0 || high == 1 << 62 && step.unsigned_abs() < 1 << 20);
        let is_within = if is_slow {
            builder.is_within(line.start, low / 2, high / 2)
        } else {
            builder.is_within(line.start, low, high)
        };
        builder.check(is_within, true);
        if !is_slow {
            let [low, high] = [low, high - 1].map(|end| builder.int(end));
            self.limit(builder, line, low, high);
        }
    }

    /// Stops the copy before a line that starts between two bounds has passed one.
    fn limit(&mut self, builder: &mut Builder, line: Line, low: Value, high: Value) {
        let (falls, stride, zero, one) =
            (builder.is_negative(line.step), builder.absolute(line.step), builder.int(0), builder.int(1));
        let (below, above) =
            (builder.op(IntOp::Subtract, line.start, low), builder.op(IntOp::Subtract, high, line.start));
        let (room, stands) = (builder.select(falls, below, above), builder.compare(Comparison::Equal, stride, zero));
        let stride = builder.select(stands, one, stride);
        let last = builder.op(IntOp::DivideUnsigned, room, stride);
        let is_sooner = builder.compute(Op::Below, &[last, self.last], Kind::Bool);
        self.last = builder.select(is_sooner, last, self.last);
    }
}

/// Whether a condition may be what keeps an index within its bounds. What it protects is then checked in lanes.
pub fn is_positional(body: &Body, roles: &Roles, condition: Value) -> bool {
    match body.definition(condition) {
        _ if roles.role(condition) == Role::Fixed => true,
        Some((Op::Int(_), args)) => {
            let is_computed = |&&arg: &&Value| body.definition(arg).is_some() || body.params.contains(&arg);
            args.iter().filter(is_computed).any(|&arg| is_positional(body, roles, arg))
        }
        Some((_, args)) => args.iter().all(|&arg| roles.role(arg) <= Role::Linear),
        None => false,
    }
}
