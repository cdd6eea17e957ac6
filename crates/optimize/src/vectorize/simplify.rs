//! Takes steps out of a loop's copy, where a check or a sum can be had more cheaply.

use std::collections::HashSet;

use augury_ir::typed::{FloatOp, Function, Kind, Op, Value};
use augury_ir::unit::Literal;

use super::straighten::{Body, Step};

pub fn simplify(function: &mut Function, body: &mut Body) {
    select_terms(function, body);
    remove_implied_checks(body);
    let mut needed: HashSet<_> = body.next.iter().copied().collect();
    body.steps.reverse();
    body.steps.retain(|step| {
        let is_needed = step.result.is_none_or(|result| needed.contains(&result));
        needed.extend(step.inputs().filter(|_| is_needed));
        is_needed
    });
    body.steps.reverse();
}

impl Body {
    pub fn definition(&self, value: Value) -> Option<(&Op, &[Value])> {
        let step = self.steps.iter().find(|step| step.result == Some(value))?;
        Some((step.op.as_ref()?, &step.args))
    }

    /// The float that a step guards to be finite.
    pub fn checked_float(&self, step: &Step) -> Option<Value> {
        let (op, args) = self.definition(*step.args.first().filter(|_| step.op.is_none() && step.wanted)?)?;
        (*op == Op::IsFinite).then(|| args[0])
    }

    /// Whether `input` is sure to be finite if `output` is, in the rounds in which `when` holds.
    pub fn taints(&self, input: Value, output: Value, when: Option<Value>) -> bool {
        let (mut pending, mut seen) = (vec![output], HashSet::new());
        while let Some(value) = pending.pop() {
            match self.definition(value).filter(|_| seen.insert(value)) {
                _ if value == input => return true,
                Some((Op::Float(FloatOp::Divide), args)) => pending.push(args[0]),
                Some((Op::Float(_) | Op::Narrow(_) | Op::Square, args)) => pending.extend(args),
                Some((Op::Select, args)) if when == Some(args[0]) => pending.push(args[1]),
                _ => {}
            }
        }
        false
    }
}

/// `total + term if condition else total` becomes `total + (term if condition else -0.0)`. The selection then does not
/// wait for the total, and no bit changes.
fn select_terms(function: &mut Function, body: &mut Body) {
    for index in (0..body.steps.len()).rev() {
        let step = body.steps[index].clone();
        let (Some(Op::Select), &[condition, sum, total], Some(result)) = (step.op, &step.args[..], step.result) else {
            continue;
        };
        let (op, term, nothing) = match body.definition(sum) {
            Some((Op::Float(FloatOp::Add), &[a, b])) if [a, b].contains(&total) => {
                (FloatOp::Add, if a == total { b } else { a }, -0.0)
            }
            Some((Op::Float(FloatOp::Subtract), &[a, b])) if a == total => (FloatOp::Subtract, b, 0.0),
            _ => continue,
        };
        let nothing = function.new_literal(Literal::Float(f64::to_bits(nothing)));
        let (chosen, is_finite) = (function.new_value(Kind::Float), function.new_value(Kind::Bool));
        body.steps[index] = Step::new(Op::Float(op), vec![total, chosen], result);
        body.steps.insert(index, Step::new(Op::Select, vec![condition, term, nothing], chosen));
        let is_its_check = |step: &Step| step.when == Some(condition) && body.checked_float(step) == Some(sum);
        if let Some(check) = body.steps.iter().position(is_its_check) {
            body.steps.push(Step::new(Op::IsFinite, vec![result], is_finite));
            body.steps.push(Step { args: vec![is_finite], when: None, ..body.steps[check].clone() });
            // This keeps the positions, and is removed as unneeded.
            body.steps[check] = Step::new(Op::IsFinite, vec![sum], function.new_value(Kind::Bool));
        }
    }
}

/// An infinity or a NaN is passed on by most operations, so only the last result of a chain has to be checked.
fn remove_implied_checks(body: &mut Body) {
    let checks: Vec<_> = body.steps.iter().map(|step| Some((body.checked_float(step)?, step.when))).collect();
    let is_implied = |(input, when): (Value, Option<Value>)| {
        let mut others =
            checks.iter().flatten().filter(|other| other.0 != input && (other.1.is_none() || other.1 == when));
        others.any(|other| body.taints(input, other.0, when))
    };
    let mut are_kept = checks.iter().map(|check| !check.is_some_and(is_implied)).collect::<Vec<_>>().into_iter();
    body.steps.retain(|_| are_kept.next() == Some(true));
}
