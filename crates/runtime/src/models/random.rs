//! The functions of `random`, which draw what CPython's would from the module's own generator, and the two
//! methods that any other generator's are written in.
//!
//! A draw cannot be taken back, so all that can fail comes before the first.

use crate::containers::{List, Sequence};
use crate::host::Object;
use crate::model::{Maybe, Models};
use crate::number::{NUMBER, real};
use crate::{Big, Failure, Outcome, Str, Tag, Value, host};

use super::number::operators::subtract;

pub(super) fn declare(models: &mut Models) {
    models.add("random.random()", || draw_float(None)).needs_interpreter();
    models.add("random.uniform(a, b)", uniform).takes(0, NUMBER).takes(1, NUMBER).needs_interpreter();
    models
        .add("random.getrandbits(k, /)", |count: i64| bits(None, count))
        .returns(Tag::Int | Tag::Big)
        .needs_interpreter();
    models
        .add("random.randint(a, b)", |a: i64, b: i64| in_range(a, b.checked_add(1).ok_or(Failure::Decline)?, 1))
        .needs_interpreter();
    models.add("random.randrange(start)", |stop: i64| in_range(0, stop, 1)).needs_interpreter();
    models
        .add("random.randrange(start, stop, step=1)", |start: i64, stop: i64, step: Maybe<i64>| {
            in_range(start, stop, step.0.unwrap_or(1))
        })
        .needs_interpreter();
    models.add("random.choice(seq)", choose_character).needs_interpreter();
    models
        .add("random.choice(seq)", |items: &Sequence| items.get(draw_index(items.len())?).ok_or(Failure::Decline))
        .needs_interpreter();
    models.add("random.shuffle(x)", shuffle).needs_interpreter();
    models.add("random.Random.random(self, /)", |it: &Value| draw_float(object(it)?)).needs_interpreter();
    models
        .add("random.Random.getrandbits(self, k, /)", |it: &Value, count: i64| bits(object(it)?, count))
        .returns(Tag::Int | Tag::Big)
        .needs_interpreter();
}

fn object(generator: &Value) -> Outcome<Option<Object>> {
    generator.object().map(Some).ok_or(Failure::Decline)
}

fn draw_float(generator: Option<Object>) -> Outcome<f64> {
    // SAFETY: these models run on the thread that has the GIL.
    unsafe { (host::get().random_float)(generator) }.ok_or(Failure::Decline)
}

fn draw_bits(generator: Option<Object>, count: u32) -> Outcome<u64> {
    // SAFETY: these models run on the thread that has the GIL.
    unsafe { (host::get().random_bits)(generator, count) }.ok_or(Failure::Decline)
}

/// Draws as many bits as `limit` has, until they are below it.
fn draw_below(limit: u64) -> Outcome<u64> {
    loop {
        let drawn = draw_bits(None, limit.ilog2() + 1)?;
        if drawn < limit {
            return Ok(drawn);
        }
    }
}

fn draw_index(length: usize) -> Outcome<usize> {
    if length == 0 { Err(Failure::IndexError) } else { Ok(draw_below(length as u64)? as usize) }
}

fn uniform(a: &Value, b: &Value) -> Outcome<f64> {
    let (start, width) = (real(a), subtract(b, a).and_then(|width| real(&width)));
    // CPython would raise only after it has drawn.
    let (start, width) = start.ok().zip(width.ok()).ok_or(Failure::Decline)?;
    Ok(start + width * draw_float(None)?)
}

fn bits(generator: Option<Object>, count: i64) -> Outcome<Value> {
    match count {
        0..=64 => Ok(Big::from_i128(draw_bits(generator, count as u32)?.into())),
        _ => Err(Failure::Decline),
    }
}

fn in_range(start: i64, stop: i64, step: i64) -> Outcome<i64> {
    let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
    if distance <= 0 {
        return Err(Failure::ValueError);
    }
    let index = draw_below((distance as u64).div_ceil(step.unsigned_abs()))?;
    Ok(start.wrapping_add(step.wrapping_mul(index as i64)))
}

fn choose_character(text: &Str) -> Outcome<Str> {
    let index = draw_index(text.char_count())?;
    if text.is_ascii() {
        return Ok(text.view(index..index + 1));
    }
    text.code_points().nth(index).map(Str::from_code_point).ok_or(Failure::Decline)
}

fn shuffle(list: &List) -> Outcome<()> {
    list.rearrange(|items| {
        for last in (1..items.len()).rev() {
            items.swap(last, draw_index(last + 1)?);
        }
        Ok(())
    })
}
