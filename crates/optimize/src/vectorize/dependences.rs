//! Checks that a block of rounds may do all its loads first, and then each store for all lanes.

use augury_ir::generic::Comparison;
use augury_ir::typed::{IntOp, Value};

use super::Obstacle;
use super::bounds::{Bounds, Line};
use super::builder::Builder;
use super::roles::{Role, Roles};
use super::straighten::Body;

#[derive(Clone, Copy)]
struct Access {
    address: Line,
    size: i64,
    is_store: bool,
}

pub fn check(builder: &mut Builder, body: &Body, roles: &Roles, bounds: &Bounds) -> Result<(), Obstacle> {
    if !body.steps.iter().any(|step| step.is_store()) {
        return Ok(());
    }
    let mut accesses = Vec::new();
    for (step, element) in body.steps.iter().filter_map(|step| Some((step, step.element()?))) {
        if roles.role(step.args[1]) > Role::Linear {
            return Err("an index comes from the data, so two rounds may touch the same item".into());
        }
        accesses.push(Access {
            address: bounds.line(builder, step.args[1]),
            size: element.size(),
            is_store: step.is_store(),
        });
    }
    for (position, &store) in accesses.iter().enumerate().filter(|(_, access)| access.is_store) {
        if builder.known_int(store.address.step) == Some(0) {
            return Err("each round writes to the same item".into());
        }
        for (index, &other) in accesses.iter().enumerate().filter(|(index, other)| *index < position || !other.is_store)
        {
            let is_safe = is_safe(builder, store, other, index < position, roles.lanes, bounds.last);
            builder.check(is_safe, true);
        }
    }
    if builder.is_doomed { Err("a round reads or writes what one just before it has written".into()) } else { Ok(()) }
}

/// Whether `other` touches nothing that `store` has written earlier in the same block of rounds.
fn is_safe(builder: &mut Builder, store: Access, other: Access, comes_first: bool, lanes: u8, last: Value) -> Value {
    let (size, step) = (store.size, store.address.step);
    let slip = builder.op(IntOp::Subtract, other.address.step, step);
    if builder.known_int(slip) != Some(0) || other.size != size {
        return is_apart(builder, store, other, last);
    }
    let distance = builder.op(IntOp::Subtract, other.address.start, store.address.start);
    // The two may be different fields of the same records.
    let (gap, stride, least) = (builder.absolute(distance), builder.absolute(step), builder.int(size));
    let (widest, zero) = (builder.with(IntOp::Subtract, stride, size), builder.int(0));
    let is_before_next = builder.compare(Comparison::LessOrEqual, gap, widest);
    let is_clear = builder.compare(Comparison::GreaterOrEqual, gap, least);
    let is_same = builder.compare(Comparison::Equal, gap, zero);
    let is_clear = if comes_first { builder.op(IntOp::Or, is_clear, is_same) } else { is_clear };
    let is_beside = builder.op(IntOp::And, is_clear, is_before_next);
    let Some(step) = builder.known_int(step).filter(|step| (size..1 << 32).contains(&step.saturating_abs())) else {
        let is_apart = is_apart(builder, store, other, last);
        return builder.op(IntOp::Or, is_beside, is_apart);
    };
    let ahead = builder.with(IntOp::Multiply, distance, step.signum());
    let nearest = if comes_first { size - step.abs() } else { size };
    let is_behind = builder.is_within(ahead, 1 - size - i64::from(lanes - 1) * step.abs(), nearest);
    let is_far = builder.not(is_behind);
    if step.abs() == size { is_far } else { builder.op(IntOp::Or, is_beside, is_far) }
}

/// Whether two accesses share no byte in any rounds.
fn is_apart(builder: &mut Builder, a: Access, b: Access, last: Value) -> Value {
    let [a, b] = [a, b].map(|Access { address: Line { start, step }, size, .. }| {
        let (reach, falls) = (builder.op(IntOp::Multiply, step, last), builder.is_negative(step));
        let end = builder.op(IntOp::Add, start, reach);
        let (lowest, highest) = (builder.select(falls, end, start), builder.select(falls, start, end));
        (lowest, builder.with(IntOp::Add, highest, size))
    });
    let [is_before, is_after] =
        [(a.1, b.0), (b.1, a.0)].map(|(end, start)| builder.compare(Comparison::LessOrEqual, end, start));
    builder.op(IntOp::Or, is_before, is_after)
}
