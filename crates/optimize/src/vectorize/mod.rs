//! Puts a fast copy before each innermost loop, which does several rounds at once.
//!
//! A vectorizer usually gives up on a loop that has exits, and ours have one at every check. The way round that is to
//! keep the loop as it is, and to let the copy hand over to it at the start of any round. The copy then needs no exits,
//! no remainder and no slow paths. It has only to keep one rule: **check a whole block of rounds before storing anything
//! of it**. And it may check more than the loop does, since a failure costs only time.
//!
//! ```text
//! entry ─▶ before ──▶ block of rounds ─┐        before   checks what is the same in each round, and how many rounds
//!           ▲  │        │    ▲─────────┘                 are sure to stay within their bounds
//!           │  ▼        ▼                       block    checks the rest in lanes, and then stores
//!          poll ◀── the loop ──▶ its exits      poll     gives the copy another turn
//! ```
//!
//! A loop whose rounds depend on each other gets a copy with one lane, which still has far fewer checks.
//!
//! | module | its job |
//! |---|---|
//! | `straighten`, `simplify` | the loop as one list of steps, without branches |
//! | `roles` | how each value changes from round to round |
//! | `bounds`, `dependences` | the checks before the copy |
//! | `placement` | stores that are packed into one, or aligned |
//! | `rounds`, `lanes` | the copy itself |

mod bounds;
mod builder;
mod dependences;
mod lanes;
mod placement;
mod roles;
mod rounds;
mod simplify;
mod straighten;

use augury_ir::shape::Place;
use augury_ir::typed::{Block, End, Function, IntOp, Loop, Op};
use augury_ir::unit::Remark;
pub use builder::Builder;
use roles::{Role, Roles};
use rounds::Purpose;
use straighten::{Body, Step};

use crate::Options;
use crate::graph::NaturalLoop;

/// Why a loop is not vectorized, in words for the user.
type Obstacle = String;

/// The most steps in a loop that is copied.
const MOST_STEPS: usize = 600;
/// A loop that usually has no more rounds does not come back to its copy after a poll.
pub const SHORT: u64 = 256;
/// In a loop with fewer rounds, aligning the stores costs more than it saves.
const LONG: u64 = 2048;
/// A longer one does not wait for memory.
const MOST_ALIGNED_STEPS: usize = 60;

pub fn copy_loops(function: &mut Function, options: &Options) -> Vec<(Place, Remark)> {
    let mut remarks = Vec::new();
    for hint in function.loops.clone() {
        let Some(shape) = NaturalLoop::of(function, hint.header) else { continue };
        let holds = |other: &Loop| other.header != hint.header && shape.blocks.contains(&other.header);
        let outcome = match function.loops.iter().any(holds) {
            true => Err("it holds another loop".into()),
            false => copy(function, &shape, hint.rounds, options),
        };
        remarks.push((hint.place, outcome.map_or_else(Remark::Scalar, Remark::Vectorized)));
    }
    remarks
}

fn copy(function: &mut Function, shape: &NaturalLoop, rounds: Option<u64>, options: &Options) -> Result<u8, Obstacle> {
    if shape.blocks.iter().map(|&block| function.blocks[block].instructions.len()).sum::<usize>() > 4 * MOST_STEPS {
        return Err("it is too long".into());
    }
    let mut body = straighten::straighten(function, shape)?;
    simplify::simplify(function, &mut body);
    // A short loop is entered often, which is quicker if what it starts with is known.
    let first = match shape.entries[..] {
        [entry] if rounds.is_some_and(|rounds| rounds <= SHORT) => Some(function.blocks[entry].end.uses().to_vec()),
        _ => None,
    };
    if body.steps.len() > MOST_STEPS {
        return Err("it is too long".into());
    }
    if body.steps.iter().any(|step| step.op == Some(Op::Select) && function.kind(step.args[1]).is_tagged()) {
        return Err("it chooses between values that are not numbers of one type".into());
    }
    let is_straight = body.steps.iter().all(|step| step.when.is_none()) && !body.has_branches;
    let mut attempt = |lanes| {
        let mut emit = |lanes, next, purpose| {
            let roles = Roles::of(function, &body, lanes, options.may_reassociate)?;
            rounds::emit(Builder::new(function), &body, &roles, next, purpose)
        };
        let mut before = emit(lanes, shape.header, Purpose::Bulk(first.as_deref()))?;
        if lanes > 1 && is_straight && body.steps.len() <= MOST_ALIGNED_STEPS && rounds.is_none_or(|it| it >= LONG) {
            before = emit(1, before, Purpose::Aligning).unwrap_or(before);
        }
        connect(function, shape, if first.is_none() { &body.polls } else { &[] }, before);
        Ok(lanes)
    };
    let vectorized = choose_lanes(&body, rounds, options).and_then(&mut attempt);
    if vectorized.is_err() && is_straight && body.steps.iter().any(Step::is_access) {
        attempt(1)?;
    }
    vectorized
}

fn choose_lanes(body: &Body, rounds: Option<u64>, options: &Options) -> Result<u8, Obstacle> {
    let sizes = body.steps.iter().filter_map(|step| step.element()).map(|element| element.size());
    let is_narrow = sizes.max().is_some_and(|size| size < 8);
    let calls_numpy = body.steps.iter().any(|step| matches!(step.op, Some(Op::Ufunc(_))));
    match rounds {
        _ if options.lanes < 2 => Err("vectors are switched off".into()),
        // A loop's test runs once more than its body.
        Some(..=4) => Err("it has few rounds".into()),
        Some(rounds @ ..=64) => Ok(options.lanes.min(1 << (rounds - 1).ilog2())),
        _ if calls_numpy => Ok(16),
        _ => Ok((2 * options.lanes).min(if is_narrow { 16 } else { 8 })),
    }
}

/// Leads the loop's entries, and the ends of its polls, to the copy.
fn connect(function: &mut Function, shape: &NaturalLoop, polls: &[Block], before: Block) {
    for &entry in &shape.entries {
        let args = function.blocks[entry].end.uses()[..function.blocks[before].params.len()].to_vec();
        function.blocks[entry].end = End::Jump(before, args);
    }
    for &poll in polls {
        let End::Branch { yes: polled, .. } = function.blocks[poll].end else { continue };
        let header = &function.blocks[shape.header];
        if header.end.successors().any(|next| next == poll) && header.instructions.len() == 1 {
            function.blocks[polled].end = End::Jump(before, header.params.clone());
            continue;
        }
        let End::Jump(joined, _) = function.blocks[polled].end else { continue };
        let joined = &function.blocks[joined];
        if let (End::Jump(target, args), []) = (&joined.end, &joined.instructions[..])
            && *target == shape.header
        {
            function.blocks[polled].end = End::Jump(before, args.clone());
        }
    }
}

/// About how many simple instructions a step takes for one round, and for all lanes.
fn cost(step: &Step, role: Role, lanes: u8, is_scattered: bool) -> (usize, usize) {
    let one = match step.op {
        Some(Op::Int(IntOp::Divide | IntOp::Remainder)) => 6,
        Some(Op::Square) => 8,
        Some(Op::Ufunc(_)) => 40,
        _ => 1,
    };
    match role {
        Role::Fixed | Role::Linear => (0, 0),
        Role::Serial => (one, one * usize::from(lanes)),
        Role::Varying if is_scattered => (one, 2 * usize::from(lanes)),
        Role::Varying => (one, one * usize::from(lanes).div_ceil(4)),
    }
}
