//! Where the stores of a loop fall: on the fields of records, and on the borders of cache lines.

use augury_ir::typed::{IntOp, Kind, Op, Value};

use super::bounds::Bounds;
use super::builder::Builder;
use super::roles::{Role, Roles};
use super::straighten::{Body, Step};
use crate::CACHE_LINE;

const MOST_FIELDS: i64 = 4;

/// Stores that follow each other and fill a record in each round, such as a pixel. They are packed into one.
pub struct Record {
    /// Positions among the loop's stores, in the order of the addresses.
    pub fields: Vec<usize>,
}

/// The first address of a store that each round makes, and how many elements it moves by.
fn course(builder: &mut Builder, roles: &Roles, bounds: &Bounds, store: &Step) -> Option<(Value, i64)> {
    let size = store.element()?.size();
    let is_regular = store.when.is_none() && roles.role(store.args[1]) == Role::Linear;
    let line = is_regular.then(|| bounds.line(builder, store.args[1]))?;
    builder.known_int(line.step).filter(|step| step % size == 0).map(|step| (line.start, step / size))
}

pub fn records(builder: &mut Builder, body: &Body, roles: &Roles, bounds: &Bounds) -> Vec<Record> {
    let stores: Vec<_> = body.steps.iter().filter(|step| step.is_store() && roles.lanes > 1).collect();
    let mut record_at = |first: usize| {
        let (start, width) = course(builder, roles, bounds, stores[first])?;
        let mut offsets = Vec::new();
        for index in first..first + (2..=MOST_FIELDS).contains(&width).then_some(width as usize)? {
            let store = stores.get(index).filter(|store| store.op == stores[first].op)?;
            let (own, _) = course(builder, roles, bounds, store).filter(|course| course.1 == width)?;
            let offset = builder.op(IntOp::Subtract, own, start);
            offsets.push((builder.known_int(offset)?, index));
        }
        offsets.sort_unstable();
        let size = stores[first].element()?.size();
        let is_whole = offsets.windows(2).all(|pair| pair[0].0.checked_add(size) == Some(pair[1].0));
        is_whole.then(|| Record { fields: offsets.into_iter().map(|(_, index)| index).collect() })
    };
    let (mut found, mut next) = (Vec::new(), 0);
    while next < stores.len() {
        let record = record_at(next);
        next += record.as_ref().map_or(1, |record| record.fields.len());
        found.extend(record);
    }
    found
}

/// A vector that lies across two lines takes two accesses. Avoiding that saves a fifth of the time of a simple loop
/// over arrays in the second-level cache.
///
/// Makes a long loop end where its first dense store has reached a cache line. Gives whether it has such a store.
pub fn stop_at_border(builder: &mut Builder, body: &Body, roles: &Roles, bounds: &mut Bounds) -> bool {
    let dense =
        |store: &Step| Some((course(builder, roles, bounds, store).filter(|it| it.1.abs() == 1)?, store.element()?));
    let Some(((start, direction), element)) = body.steps.iter().filter(|step| step.is_store()).find_map(dense) else {
        return false;
    };
    let edge = builder.with(IntOp::Add, start, if direction > 0 { 0 } else { element.size() });
    let ahead = builder.with(IntOp::Multiply, edge, -direction);
    let bytes = builder.with(IntOp::And, ahead, CACHE_LINE - 1);
    let rounds = builder.with(IntOp::ShiftRight, bytes, element.size().ilog2().into());
    let fewest = builder.int(super::LONG as i64);
    let is_short = builder.compute(Op::Below, &[bounds.last, fewest], Kind::Bool);
    builder.check(is_short, false);
    bounds.last = builder.with(IntOp::Subtract, rounds, 1);
    true
}
