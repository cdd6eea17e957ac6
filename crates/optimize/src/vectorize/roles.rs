//! How each value of a loop changes from round to round.

use std::collections::{HashMap, HashSet};

use augury_ir::generic::Comparison;
use augury_ir::typed::{FloatOp, Function, IntOp, Kind, Op, Value};

use super::Obstacle;
use super::straighten::{Body, Step};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It is the same in each round.
    Fixed,
    /// It is an int that grows by a fixed step.
    Linear,
    /// It can be computed for all lanes at once.
    Varying,
    /// It needs the round before, and so is computed lane by lane.
    Serial,
}

/// How a variable gathers what the rounds give, in a way that lets each lane keep a part of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    /// It adds, floats too, or has this logical operation.
    Fold(IntOp),
    /// It takes a rival that beats it so.
    Extreme(Comparison, Value),
}

pub struct Roles {
    pub lanes: u8,
    roles: HashMap<Value, Role>,
    pub reductions: HashMap<Value, Reduction>,
    /// The values that hold only one lane's part of a sum.
    pub partial: HashSet<Value>,
}

impl Roles {
    pub fn of(function: &Function, body: &Body, lanes: u8, may_reassociate: bool) -> Result<Roles, Obstacle> {
        let mut this = Roles { lanes, roles: HashMap::new(), reductions: HashMap::new(), partial: HashSet::new() };
        this.assign(function, body, |_| Role::Serial);
        let counters: Vec<_> = (0..body.params.len()).map(|index| this.is_counter(function, body, index)).collect();
        for index in (0..body.params.len()).filter(|&index| !counters[index] && lanes > 1) {
            let found = fold(function, body, index, may_reassociate).or_else(|| extreme(function, body, index));
            this.reductions.extend(found.map(|reduction| (body.params[index], reduction)));
        }
        loop {
            let reductions = this.reductions.clone();
            this.assign(function, body, |index| match counters[index] {
                true => Role::Linear,
                false if lanes == 1 || reductions.contains_key(&body.params[index]) => Role::Varying,
                false => Role::Serial,
            });
            let is_serial =
                |&param: &Value| dependents(body, param).into_iter().any(|it| this.role(it) == Role::Serial);
            let Some(param) = reductions.into_keys().find(is_serial) else { break };
            this.reductions.remove(&param);
        }
        let sums = this.reductions.iter().filter(|(_, reduction)| **reduction == Reduction::Fold(IntOp::Add));
        this.partial = sums.flat_map(|(&param, _)| dependents(body, param)).collect();
        let obstacle = body.steps.iter().filter(|_| lanes > 1).find_map(|step| this.obstacle(step));
        obstacle.map_or(Ok(this), Err)
    }

    pub fn role(&self, value: Value) -> Role {
        self.roles.get(&value).copied().unwrap_or(Role::Fixed)
    }

    pub fn of_step(&self, step: &Step) -> Role {
        let of_inputs = || step.inputs().map(|input| self.role(input)).max().unwrap_or(Role::Fixed);
        step.result.map_or_else(
            || of_inputs().max(if step.is_store() { Role::Varying } else { Role::Fixed }),
            |it| self.role(it),
        )
    }

    fn assign(&mut self, function: &Function, body: &Body, of_param: impl Fn(usize) -> Role) {
        self.roles = body.params.iter().enumerate().map(|(index, &param)| (param, of_param(index))).collect();
        for step in &body.steps {
            let roles: Vec<_> = step.inputs().map(|input| self.role(input)).collect();
            let most = roles.iter().copied().max().unwrap_or(Role::Fixed);
            let keeps_step = match step.op {
                Some(Op::Int(IntOp::Add | IntOp::Subtract)) => true,
                Some(Op::Int(IntOp::Multiply)) => roles.contains(&Role::Fixed),
                Some(Op::Int(IntOp::ShiftLeft)) => function.literal(step.args[1]).is_some(),
                Some(Op::FromStart) => roles[1] == Role::Fixed,
                _ => false,
            };
            let is_kept = most == Role::Fixed && !step.is_access() || most == Role::Linear && keeps_step;
            self.roles.extend(step.result.map(|result| (result, if is_kept { most } else { most.max(Role::Varying) })));
        }
    }

    /// Whether a round only adds what is fixed to this parameter.
    fn is_counter(&self, function: &Function, body: &Body, index: usize) -> bool {
        self.increments(body, index).is_some() && function.kind(body.params[index]) == Kind::Int
    }

    /// What a round adds to a counter, and subtracts.
    pub fn increments(&self, body: &Body, index: usize) -> Option<Vec<(IntOp, Value)>> {
        let (mut value, mut found) = (body.next[index], Vec::new());
        while value != body.params[index] {
            let (&Op::Int(op @ (IntOp::Add | IntOp::Subtract)), &[a, b]) = body.definition(value)? else { return None };
            let (rest, fixed) = if op == IntOp::Add && self.role(a) == Role::Fixed { (b, a) } else { (a, b) };
            found.push((op, Some(fixed).filter(|&fixed| self.role(fixed) == Role::Fixed)?));
            value = rest;
        }
        Some(found)
    }

    fn obstacle(&self, step: &Step) -> Option<Obstacle> {
        let is_serial = |value| self.role(value) == Role::Serial;
        Some(match (&step.op, self.of_step(step)) {
            (Some(Op::Libm(name)), Role::Varying | Role::Serial) => {
                format!("it calls {name}, whose bits only the C library gives")
            }
            (Some(Op::Int(IntOp::DivideUnsigned)), Role::Varying) => "it divides unsigned ints".into(),
            (Some(Op::Select), _) if is_serial(step.args[0]) => "a branch depends on the round before".into(),
            (_, Role::Serial) if step.is_access() || step.when.is_some_and(is_serial) => {
                "each round needs the one before".into()
            }
            _ => return None,
        })
    }
}

/// A parameter, and all that is computed from it.
fn dependents(body: &Body, param: Value) -> HashSet<Value> {
    let mut found = HashSet::from([param]);
    for step in &body.steps {
        found.extend(step.result.filter(|_| step.inputs().any(|input| found.contains(&input))));
    }
    found
}

fn fold(function: &Function, body: &Body, index: usize, may_reassociate: bool) -> Option<Reduction> {
    let (chain, kind) = (dependents(body, body.params[index]), function.kind(body.params[index]));
    let (mut folds, mut checks) = (HashSet::new(), HashSet::new());
    for step in body.steps.iter().filter(|step| step.inputs().any(|input| chain.contains(&input))) {
        let has: Vec<_> = step.inputs().map(|input| chain.contains(&input)).collect();
        let is_check = |value| checks.contains(&value);
        match (&step.op, &has[..]) {
            (None, [true] | [true, false]) if is_check(step.args[0]) && step.wanted == (kind == Kind::Float) => {}
            _ if step.inputs().any(is_check) => return None,
            (Some(Op::Select), [false, true, true]) => {}
            (Some(Op::Int(IntOp::Subtract) | Op::Float(FloatOp::Subtract)), [true, false])
            | (Some(Op::Float(FloatOp::Add)), [true, false] | [false, true]) => drop(folds.insert(IntOp::Add)),
            (Some(Op::Int(op @ (IntOp::Add | IntOp::And | IntOp::Or | IntOp::Xor))), [true, false] | [false, true]) => {
                folds.insert(*op);
            }
            (Some(Op::Overflows(op @ (IntOp::Add | IntOp::Subtract))), [true, false] | [false, true])
                if body.steps.iter().any(|sum| sum.op == Some(Op::Int(*op)) && sum.args == step.args) =>
            {
                checks.extend(step.result);
            }
            (Some(Op::IsFinite), _) => checks.extend(step.result),
            _ => return None,
        }
    }
    let is_own = body.next.iter().enumerate().all(|(other, next)| chain.contains(next) == (other == index));
    let op = folds.iter().next().filter(|_| folds.len() == 1 && is_own && !checks.contains(&body.next[index]))?;
    (kind != Kind::Float || may_reassociate).then_some(Reduction::Fold(*op))
}

fn extreme(function: &Function, body: &Body, index: usize) -> Option<Reduction> {
    let (best, next) = (body.params[index], body.next[index]);
    let (Op::Select, &[wins, rival, kept]) = body.definition(next)? else { return None };
    let beats = match body.definition(wins)? {
        (Op::Compare(beats @ (Comparison::Less | Comparison::Greater)), args) if args == [rival, best] => *beats,
        (Op::Compare(Comparison::Less), args) if args == [best, rival] => Comparison::Greater,
        (Op::Compare(Comparison::Greater), args) if args == [best, rival] => Comparison::Less,
        _ => return None,
    };
    // Some lane wins just if some round does, so a flag may note that.
    let chain = dependents(body, best);
    let is_flag = |other: usize| match body.definition(body.next[other]) {
        Some((Op::Int(IntOp::Or), args)) => args == [body.params[other], wins],
        Some((Op::Int(IntOp::And), &[flag, loses])) => {
            let is_opposite = |(op, args): (&Op, &[Value])| {
                *op == Op::Int(IntOp::Xor) && args[0] == wins && function.literal(args[1]).is_some()
            };
            flag == body.params[other] && body.definition(loses).is_some_and(is_opposite)
        }
        _ => false,
    };
    let is_alone = body
        .steps
        .iter()
        .all(|step| step.result.is_some() && !step.is_access() || !step.inputs().any(|it| chain.contains(&it)))
        && (0..body.next.len()).all(|other| other == index || !chain.contains(&body.next[other]) || is_flag(other));
    (kept == best && is_alone && !chain.contains(&rival)).then_some(Reduction::Extreme(beats, rival))
}
