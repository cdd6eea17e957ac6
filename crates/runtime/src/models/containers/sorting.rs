//! Sorting.
//!
//! Where the keys are totally ordered, every stable sort gives the same result, so this need not be CPython's
//! algorithm. A sort compares all neighbours of its result; if each of those comparisons was definite, the order is
//! total. At the first that is not, as with a NaN, the model declines.

use std::cmp::Ordering;

use crate::compare::order;
use crate::model::{Maybe, Models};
use crate::number::{NUMPY, numpy};
use crate::{Failure, Iterable, List, ListBuilder, Outcome, Sequence, Str, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("sorted(iterable, /, *, key=None, reverse=False)", sorted).takes(1, Tag::None);
    models.add("list.sort(self, /, *, key=None, reverse=False)", sort).takes(1, Tag::None).mutates();
    models.add("list.sorted_by(items, keys, reverse, /)", sorted_by).internal();
    models.add("heapq.nsmallest(n, iterable)", |count, source| extremes(count, source, false));
    models.add("heapq.nlargest(n, iterable)", |count, source| extremes(count, source, true));
}

fn sorted(source: Iterable, _key: Maybe<&Value>, Maybe(reverse): Maybe<bool>) -> Outcome<List> {
    extremes(i64::MAX, source, reverse.unwrap_or(false))
}

fn sort(list: &List, _key: Maybe<&Value>, Maybe(reverse): Maybe<bool>) -> Outcome<()> {
    list.rearrange(|items| {
        let mut result = pick(items, &sorted_positions(items, reverse.unwrap_or(false))?);
        items.swap_with_slice(result.items());
        Ok(())
    })
}

fn sorted_by(items: &Sequence, keys: &Sequence, reverse: bool) -> Outcome<List> {
    if items.len() != keys.len() {
        return Err(Failure::Decline);
    }
    Ok(pick(&items.items(), &sorted_positions(&keys.items(), reverse)?).finish())
}

fn extremes(count: i64, source: Iterable, reverse: bool) -> Outcome<List> {
    let items = source.items()?;
    let positions = sorted_positions(&items, reverse)?;
    Ok(pick(&items, &positions[..positions.len().min(count.max(0) as usize)]).finish())
}

fn pick(items: &[Value], positions: &[usize]) -> ListBuilder {
    positions.iter().map(|&position| items[position].clone()).collect()
}

/// The longest run that is sorted by insertion.
const SHORT: usize = 12;

/// The positions of `keys`, in their stable order.
pub(super) fn sorted_positions(keys: &[Value], reverse: bool) -> Outcome<Vec<usize>> {
    let directed = |order: Ordering| if reverse { order.reverse() } else { order };
    // NumPy rounds an int that meets a float, so its scalars are totally ordered only among their own kind.
    if keys.len() > SHORT || keys.iter().any(|key| NUMPY.has(key.tag())) {
        let ranks = ranks(keys, int_rank).or_else(|| ranks(keys, float_rank));
        if let Some(mut ranks) = ranks {
            // The positions are distinct, and break ties.
            ranks.sort_unstable_by_key(|&(rank, position)| (if reverse { !rank } else { rank }, position));
            return Ok(ranks.into_iter().map(|(_, position)| position).collect());
        }
        if let Some(mut texts) = self::ranks(keys, |key| Str::of(key).map(Str::bytes)) {
            texts.sort_by(|a, b| directed(a.0.cmp(b.0)));
            return Ok(texts.into_iter().map(|(_, position)| position).collect());
        }
    }
    let precedes = |a: usize, b: usize| match order(&keys[a], &keys[b]) {
        Ok(Some(order)) => Ok(directed(order).is_lt()),
        _ => Err(Failure::Decline),
    };
    let mut positions = Vec::from_iter(0..keys.len());
    merge_sort(&mut positions, &mut Vec::new(), &precedes)?;
    Ok(positions)
}

fn ranks<'a, Rank>(keys: &'a [Value], rank: impl Fn(&'a Value) -> Option<Rank>) -> Option<Vec<(Rank, usize)>> {
    keys.iter().enumerate().map(|(position, key)| Some((rank(key)?, position))).collect()
}

fn int_rank(key: &Value) -> Option<i64> {
    numpy::INTS.has(key.tag()).then_some(key.bits() as i64)
}

/// An int that is ordered as the float is. Both zeros have the same.
fn float_rank(key: &Value) -> Option<i64> {
    let number = Some(f64::from_bits(key.bits())).filter(|number| numpy::FLOATS.has(key.tag()) && !number.is_nan())?;
    let size = number.abs().to_bits() as i64;
    Some(if number < 0.0 { -size } else { size })
}

/// The standard library's sorts cannot stop at a comparison that fails.
fn merge_sort(
    items: &mut [usize],
    spare: &mut Vec<usize>,
    precedes: &impl Fn(usize, usize) -> Outcome<bool>,
) -> Outcome<()> {
    if items.len() <= SHORT {
        for mut place in 1..items.len() {
            while place > 0 && precedes(items[place], items[place - 1])? {
                items.swap(place, place - 1);
                place -= 1;
            }
        }
        return Ok(());
    }
    let middle = items.len() / 2;
    merge_sort(&mut items[..middle], spare, precedes)?;
    merge_sort(&mut items[middle..], spare, precedes)?;
    if !precedes(items[middle], items[middle - 1])? {
        return Ok(());
    }
    spare.clear();
    spare.extend_from_slice(&items[..middle]);
    let (mut out, mut right) = (0, middle);
    for &left in spare.iter() {
        while right < items.len() && precedes(items[right], left)? {
            items[out] = items[right];
            (out, right) = (out + 1, right + 1);
        }
        items[out] = left;
        out += 1;
    }
    Ok(())
}
