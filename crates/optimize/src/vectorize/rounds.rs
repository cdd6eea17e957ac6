//! The copy of a loop: the checks before it, one block of rounds, and the way back to the loop.

use std::collections::{HashMap, HashSet};

use augury_ir::generic::Comparison;
use augury_ir::typed::{Block, End, FloatOp, IntOp, Kind, Op, Value};
use augury_ir::unit::Literal;

use super::bounds::{Bounds, is_positional};
use super::builder::Builder;
use super::placement::{self, Record};
use super::roles::{Reduction, Role, Roles};
use super::straighten::{Body, Step};
use super::{Obstacle, cost, dependences};

/// While each lane's part of a sum is less, and what it started from less than 32 times that, no order overflows.
const LARGEST_PART: i64 = 1 << 57;
/// The copy comes back to the loop's poll after this many rounds.
const ROUNDS_PER_POLL: i64 = 1 << 16;
/// Lanes that are further apart are loaded one by one.
const WIDEST_DISTANCE: i64 = 4;

struct Rounds<'a> {
    builder: Builder<'a>,
    body: &'a Body,
    roles: &'a Roles,
    bounds: Bounds,
    /// How many rounds were done before this block of them.
    done: Value,
    /// The values that are varying, and those that are serial as they are in the current lane.
    values: HashMap<Value, Value>,
    /// The conditions that have to hold in all lanes, and have not been checked yet.
    needs: Vec<Value>,
    /// The stores, which wait for the last check.
    stores: Vec<(Op, Vec<Value>)>,
    records: Vec<Record>,
}

/// What a copy is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To do as many rounds as it can. It starts with these values, if they are always the same.
    Bulk(Option<&'a [Value]>),
    /// To do the few rounds after which the stores of another copy are aligned.
    Aligning,
}

/// Gives the block at which the copy starts. It takes what `header` takes, and hands over to that.
pub fn emit<'a>(
    mut builder: Builder<'a>,
    body: &'a Body,
    roles: &'a Roles,
    header: Block,
    purpose: Purpose,
) -> Result<Block, Obstacle> {
    let first = if let Purpose::Bulk(first) = purpose { first } else { None };
    let params = body.params.iter().filter(|_| first.is_none());
    let (before, params) = builder.new_block(params.map(|&param| builder.function.kind(param)).collect::<Vec<_>>());
    let starts = first.map_or(params, <[_]>::to_vec);
    (builder.block, builder.way_out) = (before, (header, starts.clone()));
    builder.gathered = Some(builder.literal(Literal::Bool(true)));
    let most = match first {
        _ if body.polls.is_empty() => 1 << 40,
        Some(_) => 64 * ROUNDS_PER_POLL,
        None => ROUNDS_PER_POLL,
    };
    let mut bounds = Bounds::check(&mut builder, body, roles, &starts, most);
    if matches!(purpose, Purpose::Aligning) && !placement::stop_at_border(&mut builder, body, roles, &mut bounds) {
        return Err("it has no store to align".into());
    }
    let records = placement::records(&mut builder, body, roles, &bounds);
    if roles.lanes > 1 {
        dependences::check(&mut builder, body, roles, &bounds)?;
    }
    let (done, values, needs, stores) = (builder.int(0), HashMap::new(), Vec::new(), Vec::new());
    let mut this = Rounds { builder, body, roles, bounds, done, values, needs, stores, records };
    if roles.lanes > 1 && !this.gains() {
        return Err("most of its work has to be done one round at a time".into());
    }
    this.emit_loop(&starts, header);
    if this.builder.is_doomed { Err("one of its checks always fails".into()) } else { Ok(before) }
}

impl Rounds<'_> {
    fn gains(&mut self) -> bool {
        let (lanes, mut extracted) = (usize::from(self.roles.lanes), HashSet::new());
        let (mut one, mut all) = (1, 1);
        for (index, step) in self.body.steps.iter().enumerate() {
            let role = self.roles.of_step(step);
            let is_scattered = step.is_access() && !self.is_field(step) && self.distance(step).is_none();
            let (for_one, for_all) = cost(step, role, self.roles.lanes, is_scattered);
            if !self.bounds.is_done[index] && !self.is_only_tested(step) {
                (one, all) = (one + for_one, all + for_all);
                extracted
                    .extend(step.inputs().filter(|&it| role == Role::Serial && self.roles.role(it) == Role::Varying));
            }
        }
        5 * (all + lanes * extracted.len()) < 4 * lanes * one
    }

    fn is_field(&self, step: &Step) -> bool {
        let position = self.body.steps.iter().filter(|it| it.is_store()).position(|store| std::ptr::eq(store, step));
        position.is_some_and(|position| self.records.iter().any(|record| record.fields.contains(&position)))
    }

    /// Whether a step computes nothing but the condition of guards, or is the guard of a sum that is checked once.
    fn is_only_tested(&self, step: &Step) -> bool {
        let Some(result) = step.result else { return self.is_checked_once(step) };
        let users = self.body.steps.iter().filter(|user| user.inputs().any(|input| input == result));
        users.into_iter().all(|user| user.op.is_none()) && !self.body.next.contains(&result)
    }

    /// A total that is not finite in one lane is not in the last either.
    fn is_checked_once(&self, guard: &Step) -> bool {
        let total = self
            .body
            .checked_float(guard)
            .filter(|_| guard.when.is_none() && self.roles.of_step(guard) == Role::Serial);
        let mut variables = self.body.params.iter().zip(&self.body.next);
        variables.any(|(&param, &next)| total == Some(next) && self.body.taints(param, next, None))
    }

    fn emit_loop(&mut self, starts: &[Value], header: Block) {
        let (lanes, params) = (self.roles.lanes, &self.body.params);
        let most = self.builder.with(IntOp::Add, self.bounds.last, 1);
        let count = self.builder.with(IntOp::And, most, -i64::from(lanes));
        let has_block = self.builder.compare(Comparison::Less, self.done, count);
        self.builder.check(has_block, true);

        let carried: Vec<_> =
            (0..params.len()).filter(|&index| self.roles.role(params[index]) != Role::Linear).collect();
        let mut first = vec![self.done];
        first.extend(carried.iter().map(|&index| self.first_part(params[index], starts[index])));
        let all = self.builder.gathered.take().expect("the checks so far are gathered");
        self.builder.check(all, true);
        let kinds: Vec<_> = first.iter().map(|&value| self.builder.function.kind(value)).collect();
        let ((block, state), (after, last)) = (self.builder.new_block(kinds.clone()), self.builder.new_block(kinds));
        self.builder.end(End::Jump(block, first));
        let known_before = self.builder.known.clone();

        (self.builder.block, self.builder.way_out, self.done) = (block, (after, state.clone()), state[0]);
        self.values = carried.iter().map(|&index| params[index]).zip(state[1..].iter().copied()).collect();
        self.emit_block();
        let mut next = vec![self.builder.with(IntOp::Add, self.done, lanes.into())];
        for &index in &carried {
            let is_serial = self.roles.role(params[index]) == Role::Serial;
            next.push(if is_serial { self.values[&params[index]] } else { self.in_lanes(self.body.next[index]) });
        }
        let has_more = self.builder.compare(Comparison::Less, next[0], count);
        self.builder.leave_unless(has_more, true, (after, next.clone()), None);
        self.builder.end(End::Jump(block, next));

        (self.builder.block, self.builder.known, self.done) = (after, known_before, last[0]);
        let mut parts = last[1..].iter();
        let args = params.iter().zip(starts).map(|(&param, &start)| match self.roles.role(param) {
            Role::Linear => self.in_lane(param, 0),
            _ => self.total(param, start, *parts.next().expect("it is carried")),
        });
        let args = args.collect();
        if !self.body.polls.is_empty() {
            let fuel = (augury_abi::FUEL / ROUNDS_PER_POLL) as u32;
            self.builder.perform(Op::Spend(fuel), vec![self.done], Some(Kind::Bool));
        }
        self.builder.end(End::Jump(header, args));
    }

    /// What the copy starts a variable with.
    fn first_part(&mut self, param: Value, start: Value) -> Value {
        let first = match (self.roles.reductions.get(&param), self.builder.function.kind(param)) {
            (None, _) => return start,
            (Some(Reduction::Fold(IntOp::Add)), Kind::Float) => {
                let is_moderate = self.is_moderate(start, 32);
                self.builder.check(is_moderate, true);
                self.builder.literal(Literal::Float((-0.0_f64).to_bits()))
            }
            (Some(Reduction::Fold(IntOp::Xor)), Kind::Bool) => self.builder.literal(Literal::Bool(false)),
            (Some(Reduction::Fold(IntOp::Xor)), _) => self.builder.int(0),
            (Some(Reduction::Fold(IntOp::Add)), _) => {
                if self.body.steps.iter().any(|step| step.op.is_none() && self.roles.partial.contains(&step.args[0])) {
                    let is_moderate = self.is_moderate(start, 32);
                    self.builder.check(is_moderate, true);
                }
                self.builder.int(0)
            }
            _ => start,
        };
        self.builder.spread(first, self.roles.lanes)
    }

    fn is_moderate(&mut self, sum: Value, times: i64) -> Value {
        if self.builder.function.kind(sum).scalar() == Kind::Int {
            return self.builder.is_within(sum, -times * LARGEST_PART, times * LARGEST_PART);
        }
        let limit = self.builder.literal(Literal::Float((times as f64 * 1e300).to_bits()));
        let size = self.builder.compute(Op::Float(FloatOp::Abs), &[sum], Kind::Float);
        self.builder.compare(Comparison::Less, size, limit)
    }

    /// What a variable is, once the copy has ended with `part`.
    fn total(&mut self, param: Value, start: Value, part: Value) -> Value {
        let (kind, builder) = (self.builder.function.kind(param), &mut self.builder);
        let each = |builder: &mut Builder, step: &dyn Fn(&mut Builder, Value, Value) -> Value| {
            (0..self.roles.lanes).fold(start, |total, lane| {
                let own = builder.emit(Op::Lane(lane), vec![part], kind);
                step(builder, total, own)
            })
        };
        match self.roles.reductions.get(&param) {
            None => part,
            Some(Reduction::Fold(_)) if kind == Kind::Float => {
                each(builder, &|builder, total, own| builder.compute(Op::Float(FloatOp::Add), &[total, own], kind))
            }
            Some(&Reduction::Fold(op)) => {
                let all = builder.emit(Op::Combine(op), vec![part], kind);
                builder.op(op, start, all)
            }
            Some(&Reduction::Extreme(beats, _)) => each(builder, &|builder, best, own| {
                let wins = builder.compare(beats, own, best);
                builder.select(wins, own, best)
            }),
        }
    }

    fn emit_block(&mut self) {
        let open = self.body.steps.iter().zip(&self.bounds.is_done).filter(|(_, is_done)| !**is_done);
        let (serial, varying): (Vec<_>, Vec<_>) =
            open.map(|it| it.0).partition(|it| self.roles.of_step(it) == Role::Serial);
        varying.into_iter().for_each(|step| self.emit_in_lanes(step));
        for &param in &self.body.params {
            // Of two zeros, the earlier would have to win.
            if let (Some(&Reduction::Extreme(_, rival)), Kind::Float) =
                (self.roles.reductions.get(&param), self.builder.function.kind(param))
            {
                let (rival, zero) = (self.in_lanes(rival), self.builder.int(i64::MIN));
                let bits = self.builder.compute(Op::Reinterpret, &[rival], Kind::Int);
                self.needs.push(self.builder.compare(Comparison::NotEqual, bits, zero));
            }
        }
        self.check_needs();
        for lane in 0..self.roles.lanes {
            serial.iter().for_each(|step| self.emit_in_lane(step, lane));
            let variables =
                self.body.params.iter().zip(&self.body.next).filter(|it| self.roles.role(*it.0) == Role::Serial);
            let next: Vec<_> = variables
                .collect::<Vec<_>>()
                .into_iter()
                .map(|(&param, &next)| (param, self.in_lane(next, lane)))
                .collect();
            self.values.extend(next);
        }
        self.emit_stores();
    }

    fn emit_stores(&mut self) {
        let stores = std::mem::take(&mut self.stores);
        for (position, (op, args)) in stores.iter().enumerate() {
            match (op, self.records.iter().find(|record| record.fields.contains(&position))) {
                (&Op::Store(element, _), Some(Record { fields })) if fields[0] == position => {
                    let values = fields.iter().map(|&field| stores[field].1[2]);
                    self.builder.perform(
                        Op::StoreRecords(element),
                        args[..2].iter().copied().chain(values).collect(),
                        None,
                    );
                }
                (_, Some(_)) => {}
                _ => drop(self.builder.perform(op.clone(), args.clone(), None)),
            }
        }
    }

    /// A value in all lanes. One that is fixed stays single.
    fn operand(&mut self, value: Value) -> Value {
        match self.roles.role(value) {
            Role::Fixed => self.bounds.fixed(value),
            Role::Linear if self.roles.lanes > 1 => {
                let (first, step) = (self.in_lane(value, 0), self.bounds.line(&mut self.builder, value).step);
                let lanes = (0..self.roles.lanes).map(|lane| self.builder.int(lane.into())).collect();
                let lanes = self.builder.emit(Op::Pack, lanes, Kind::Int.times(self.roles.lanes));
                let offsets = self.builder.op(IntOp::Multiply, lanes, step);
                self.builder.op(IntOp::Add, offsets, first)
            }
            Role::Linear => self.in_lane(value, 0),
            _ => self.values[&value],
        }
    }

    fn in_lanes(&mut self, value: Value) -> Value {
        let value = self.operand(value);
        self.builder.spread(value, self.roles.lanes)
    }

    fn in_lane(&mut self, value: Value, lane: u8) -> Value {
        if self.roles.role(value) == Role::Linear {
            let (line, round) =
                (self.bounds.line(&mut self.builder, value), self.builder.with(IntOp::Add, self.done, lane.into()));
            let distance = self.builder.op(IntOp::Multiply, round, line.step);
            return self.builder.op(IntOp::Add, line.start, distance);
        }
        let value = self.operand(value);
        match self.builder.function.kind(value) {
            Kind::Lanes(&kind, _) => self.builder.emit(Op::Lane(lane), vec![value], kind),
            _ => value,
        }
    }

    fn emit_in_lane(&mut self, step: &Step, lane: u8) {
        let args: Vec<_> = step.args.iter().map(|&arg| self.in_lane(arg, lane)).collect();
        if let (Some(op), Some(result)) = (&step.op, step.result) {
            self.values.insert(result, self.builder.compute_safely(op, &args, self.builder.function.kind(result)));
        } else if lane + 1 == self.roles.lanes || !self.is_checked_once(step) {
            let (holds, when) = (
                if step.wanted { args[0] } else { self.builder.not(args[0]) },
                step.when.map(|it| self.in_lane(it, lane)),
            );
            let holds = when.map_or(holds, |when| self.builder.compare(Comparison::LessOrEqual, when, holds));
            self.builder.check(holds, true);
        }
    }

    fn emit_in_lanes(&mut self, step: &Step) {
        if step.is_access() {
            return self.emit_access(step);
        }
        let args: Vec<_> = step.args.iter().map(|&arg| self.operand(arg)).collect();
        let (Some(op), Some(result)) = (&step.op, step.result) else {
            let (holds, when) =
                (if step.wanted { args[0] } else { self.builder.not(args[0]) }, step.when.map(|it| self.operand(it)));
            self.needs.push(when.map_or(holds, |when| self.builder.compare(Comparison::LessOrEqual, when, holds)));
            return;
        };
        let kind = self.builder.function.kind(result);
        let value = match *op {
            Op::IsFinite if self.roles.partial.contains(&result) => self.is_moderate(args[0], 1),
            Op::Overflows(op) if self.roles.partial.contains(&result) => {
                let sum = self.builder.op(op, args[0], args[1]);
                let is_moderate = self.is_moderate(sum, 1);
                self.builder.not(is_moderate)
            }
            _ if self.is_needless(result) => return,
            _ if args.iter().all(|&arg| self.builder.function.kind(arg).lanes() == 1) => {
                self.builder.compute_safely(op, &args, kind)
            }
            _ => self.builder.compute_in_lanes(op, &args, kind, &mut self.needs),
        };
        self.values.insert(result, value);
    }

    /// Whether only guards that were checked beforehand use a value.
    fn is_needless(&self, value: Value) -> bool {
        let mut steps = self.body.steps.iter().zip(&self.bounds.is_done);
        !self.body.next.contains(&value)
            && steps.all(|(user, &is_done)| is_done || user.inputs().all(|input| input != value))
    }

    /// How many elements lie from one lane of a load or a store to the next, if one instruction can reach them all.
    fn distance(&mut self, access: &Step) -> Option<i8> {
        let size = access.element()?.size();
        let line = (self.roles.role(access.args[1]) <= Role::Linear)
            .then(|| self.bounds.line(&mut self.builder, access.args[1]))?;
        let distance = self.builder.known_int(line.step).filter(|step| step % size == 0)? / size;
        let is_plain = !access.is_store() && !self.needs_mask(access);
        (distance.abs() == 1 || is_plain && distance.abs() <= WIDEST_DISTANCE).then_some(distance as i8)
    }

    /// A load whose bounds have been checked for all rounds does no harm in a lane that skips it.
    fn needs_mask(&self, access: &Step) -> bool {
        access.when.is_some_and(|when| {
            access.is_store()
                || self.roles.role(access.args[1]) > Role::Linear
                || is_positional(self.body, self.roles, when)
        })
    }

    fn emit_access(&mut self, step: &Step) {
        let (element, lanes) = (step.element().expect("it is an access"), self.roles.lanes);
        let distance = if lanes == 1 || self.is_field(step) { Some(0) } else { self.distance(step) };
        let address = if distance.is_some() { self.in_lane(step.args[1], 0) } else { self.in_lanes(step.args[1]) };
        let mut args = vec![step.args[0], address];
        args.extend(step.args.get(2).map(|&value| self.in_lanes(value)));
        args.extend(step.when.filter(|_| self.needs_mask(step)).map(|when| self.in_lanes(when)));
        let Some(result) = step.result else {
            return self.stores.push((Op::Store(element, distance.unwrap_or(0)), args));
        };
        for (op, store) in self.stores.iter().filter(|_| lanes == 1) {
            let (&Op::Store(stored, _), gap) = (op, self.builder.op(IntOp::Subtract, address, store[1])) else {
                continue;
            };
            let overlaps = self.builder.is_within(gap, 1 - element.size(), stored.size());
            self.needs.push(self.builder.not(overlaps));
        }
        if lanes == 1 || args.len() > 2 || self.roles.role(step.args[1]) > Role::Linear {
            self.check_needs();
        }
        let kind = Kind::of(element).times(if distance == Some(0) { 1 } else { lanes });
        self.values.extend(
            self.builder.perform(Op::Load(element, distance.unwrap_or(0)), args, Some(kind)).map(|it| (result, it)),
        );
    }

    fn check_needs(&mut self) {
        let builder = &mut self.builder;
        let (single, several): (Vec<_>, Vec<_>) =
            self.needs.drain(..).partition(|&it| builder.function.kind(it).lanes() == 1);
        let all = several.into_iter().reduce(|all, need| builder.op(IntOp::And, all, need));
        let all = all.map(|all| builder.emit(Op::Combine(IntOp::And), vec![all], Kind::Bool));
        single.into_iter().chain(all).for_each(|need| builder.check(need, true));
    }
}
