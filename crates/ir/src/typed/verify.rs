//! Checks that a function is well formed.

use cranelift_entity::SecondaryMap;

use super::dominance::Dominance;
use super::{Block, End, Function, Instruction, Kind, Op, Value};

/// For each value, its block and how many instructions of that have run once it exists.
type Definitions = SecondaryMap<Value, Option<(Block, usize)>>;

/// Checks that each value is defined on every path to its uses, and that the kinds fit.
pub fn verify(function: &Function) -> Result<(), String> {
    let (dominance, mut definitions) = (Dominance::of(function), Definitions::new());
    for &block in &dominance.order {
        let data = &function.blocks[block];
        let results = (1..).zip(&data.instructions).filter_map(|(after, it)| Some((it.result?, after)));
        for (value, after) in data.params.iter().map(|&param| (param, 0)).chain(results) {
            if definitions[value].replace((block, after)).is_some() {
                return Err(format!("{block}: {value} is defined twice\n{function}"));
            }
        }
    }
    dominance.order.iter().try_for_each(|&block| {
        check_block(function, block, &dominance, &definitions).map_err(|fault| format!("{block}: {fault}\n{function}"))
    })
}

fn check_block(
    function: &Function,
    block: Block,
    dominance: &Dominance,
    definitions: &Definitions,
) -> Result<(), String> {
    let data = &function.blocks[block];
    let check_uses = |values: &[Value], position: usize| {
        let exists =
            |(maker, after)| if maker == block { after <= position } else { dominance.dominates(maker, block) };
        let is_missing = |&&value: &&Value| {
            function.literal(value).is_none() && !definitions[function.root(value)].is_some_and(exists)
        };
        values.iter().find(is_missing).map_or(Ok(()), |value| Err(format!("{value} is not defined here")))
    };
    for (position, instruction) in data.instructions.iter().enumerate() {
        check_uses(&instruction.args, position)?;
        if !has_right_kinds(function, instruction) {
            return Err(format!("wrong kinds in {instruction:?}"));
        }
    }
    check_uses(data.end.uses(), data.instructions.len())?;
    let fits = |value: Value, kind: Kind| match (function.kind(value), kind) {
        (Kind::Tagged(have), Kind::Tagged(room)) => have.is_within(room),
        (have, room) => have == room,
    };
    let is_right = match &data.end {
        End::Jump(target, args) => {
            let params = &function.blocks[*target].params;
            args.len() == params.len() && args.iter().zip(params).all(|(&arg, &param)| fits(arg, function.kind(param)))
        }
        End::Branch { condition, yes, no, .. } => {
            fits(*condition, Kind::Bool) && [yes, no].iter().all(|&&next| function.blocks[next].params.is_empty())
        }
        End::Return(value) => fits(*value, function.result),
        End::Exit { .. } => true,
        End::Unreachable => false,
    };
    if is_right { Ok(()) } else { Err(format!("wrong end {:?}", data.end)) }
}

fn has_right_kinds(function: &Function, instruction: &Instruction) -> bool {
    let kinds: Vec<_> = instruction.args.iter().map(|&arg| function.kind(arg)).collect();
    let result = instruction.result.map(|result| function.kind(result));
    let lanes = result.map_or(1, Kind::lanes);
    let all = |kind: Kind| kinds.iter().all(|&other| other == kind.times(lanes));
    match instruction.op {
        Op::Int(_) => {
            kinds.len() == 2 && result.is_some_and(|kind| matches!(kind.scalar(), Kind::Int | Kind::Bool) && all(kind))
        }
        Op::Overflows(_) | Op::Below | Op::FromStart => kinds.len() == 2 && all(Kind::Int),
        Op::Float(_) | Op::Libm(_) | Op::Square | Op::Ufunc(_) => all(Kind::Float) && result == Some(kinds[0]),
        Op::IsFinite => all(Kind::Float),
        Op::Narrow(element) => all(Kind::of(element)),
        Op::Compare(_) => kinds.len() == 2 && all(kinds[0]) && !kinds[0].is_tagged(),
        Op::Select => kinds[0] == Kind::Bool.times(lanes) && kinds[1] == kinds[2] && result == Some(kinds[1]),
        Op::Load(element, _) => kinds[1].scalar() == Kind::Int && result.map(Kind::scalar) == Some(Kind::of(element)),
        Op::Store(element, _) => kinds[1].scalar() == Kind::Int && kinds[2].scalar() == Kind::of(element),
        Op::StoreRecords(element) => {
            kinds[2..].iter().all(|kind| kind.lanes() > 1 && kind.scalar() == Kind::of(element))
        }
        Op::CallC { ref parameters, .. } => kinds[1..].iter().copied().eq(parameters.iter().map(|&it| Kind::of(it))),
        Op::Pack => kinds.iter().all(|&kind| result == Some(kind.times(lanes))),
        Op::Lane(_) | Op::Combine(_) => kinds[0].lanes() > 1 && result == Some(kinds[0].scalar()),
        Op::Convert | Op::Reinterpret | Op::Wrap(_) => !kinds[0].is_tagged(),
        Op::Word(_) | Op::CanBorrow(_) | Op::Borrow(_) => true,
        Op::Call { .. } | Op::Prefetch | Op::PairwiseSum(_) | Op::Spend(_) | Op::Status | Op::Forget => true,
        _ => kinds.iter().all(|kind| kind.is_tagged()),
    }
}
