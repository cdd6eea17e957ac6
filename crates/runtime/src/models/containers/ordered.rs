//! `bisect` and `heapq`.
//!
//! These make the same comparisons as CPython, so they agree with it also on input that is not in order. All
//! comparisons come before the first change.

use super::quietly;
use crate::compare::less;
use crate::model::{Maybe, Models};
use crate::{Failure, List, Outcome, Sequence, Value};

pub(super) fn declare(models: &mut Models) {
    let left = |sorted, item, low, high| bisect(sorted, low, high, |other| Ok(!less(other, item)?));
    let right = |sorted, item, low, high| bisect(sorted, low, high, |other| less(item, other));
    models.add("bisect.bisect_left(a, x, lo=0, hi=None)", left);
    for signature in ["bisect.bisect_right(a, x, lo=0, hi=None)", "bisect.bisect(a, x, lo=0, hi=None)"] {
        models.add(signature, right);
    }
    let insort_left = move |list: &'static List, item, low, high| insert(list, left(list, item, low, high)?, item);
    let insort_right = move |list: &'static List, item, low, high| insert(list, right(list, item, low, high)?, item);
    models.add("bisect.insort_left(a, x, lo=0, hi=None)", insort_left).mutates();
    for signature in ["bisect.insort_right(a, x, lo=0, hi=None)", "bisect.insort(a, x, lo=0, hi=None)"] {
        models.add(signature, insort_right).mutates();
    }

    models.add("heapq.heappush(heap, item, /)", push).mutates();
    models.add("heapq.heappop(heap, /)", pop).mutates();
    models.add("heapq.heapreplace(heap, item, /)", |heap, item| replace(heap, item, less)).mutates();
    models.add("heapq.heappushpop(heap, item, /)", push_then_pop).mutates();
    models.add("heapq.heapify(heap, /)", |heap| heapify(heap, less)).mutates();
    // `nsmallest` keeps a heap with its greatest item on top.
    let greater = |a: &Value, b: &Value| less(b, a);
    models
        .add("heapq._heapreplace_max(heap, item, /)", move |heap, item| replace(heap, item, greater))
        .mutates()
        .internal();
    models.add("heapq._heapify_max(heap, /)", move |heap| heapify(heap, greater)).mutates().internal();
}

/// The first position whose item `is_beyond` the place that is looked for.
#[inline]
fn bisect(
    sorted: &Sequence,
    Maybe(low): Maybe<i64>,
    Maybe(high): Maybe<Option<i64>>,
    is_beyond: impl Fn(&Value) -> Outcome<bool>,
) -> Outcome<i64> {
    let mut low = usize::try_from(low.unwrap_or(0)).or(Err(Failure::ValueError))?;
    let mut high = high.flatten().map_or(Ok(sorted.len()), usize::try_from).or(Err(Failure::Decline))?;
    while low < high {
        let middle = low.midpoint(high);
        if is_beyond(&item_at(sorted, middle)?)? { high = middle } else { low = middle + 1 }
    }
    Ok(low as i64)
}

fn insert(list: &List, place: i64, item: &Value) -> Outcome<()> {
    let place = list.len().min(place as usize);
    list.splice(place..place, std::slice::from_ref(item))
}

#[inline]
fn item_at(sequence: &Sequence, position: usize) -> Outcome<Value> {
    sequence.get(position).ok_or(Failure::IndexError)
}

/// Whether one item belongs above another in a heap.
trait Order: Fn(&Value, &Value) -> Outcome<bool> + Copy {}

impl<T: Fn(&Value, &Value) -> Outcome<bool> + Copy> Order for T {}

#[inline]
fn parent(position: usize) -> usize {
    (position - 1) / 2
}

fn push(heap: &List, item: &Value) -> Outcome<()> {
    let (mut position, mut place) = (heap.len(), heap.len());
    while place > 0 && quietly(less(item, &item_at(heap, parent(place))?))? {
        place = parent(place);
    }
    heap.push(item.clone())?;
    while position > place {
        heap.swap(position, parent(position))?;
        position = parent(position);
    }
    Ok(())
}

fn pop(heap: &List) -> Outcome<Value> {
    let last = heap.len().checked_sub(1).ok_or(Failure::IndexError)?;
    let place = place_below(heap, 0, last, &item_at(heap, last)?, less)?;
    heap.swap(0, last)?;
    sink(heap, 0, place)?;
    heap.remove(last)
}

fn replace(heap: &List, item: &Value, less: impl Order) -> Outcome<Value> {
    let least = item_at(heap, 0)?;
    let place = place_below(heap, 0, heap.len(), item, less)?;
    heap.set(0, item.clone())?;
    sink(heap, 0, place).map(|()| least)
}

fn push_then_pop(heap: &List, item: &Value) -> Outcome<Value> {
    if !heap.is_empty() && less(&item_at(heap, 0)?, item)? { replace(heap, item, less) } else { Ok(item.clone()) }
}

fn heapify(list: &List, less: impl Order) -> Outcome<()> {
    let heap = List::from_iter(list.iter());
    for top in (0..heap.len() / 2).rev() {
        sink(&heap, top, place_below(&heap, top, heap.len(), &item_at(&heap, top)?, less)?)?;
    }
    list.rearrange(|items| {
        items.clone_from_slice(heap.native_items());
        Ok(())
    })
}

/// Where `item` ends up if it is put at `top`, among the first `length` items: down the lesser children to a leaf, and
/// then back up.
fn place_below(heap: &List, top: usize, length: usize, item: &Value, less: impl Order) -> Outcome<usize> {
    let native = heap.native_items();
    let is_less = |a: usize, b: usize| match (native.get(a), native.get(b)) {
        (Some(a), Some(b)) => less(a, b),
        _ => less(&item_at(heap, a)?, &item_at(heap, b)?),
    };
    let mut place = top;
    while 2 * place + 1 < length {
        let left = 2 * place + 1;
        place = left + usize::from(left + 1 < length && !quietly(is_less(left, left + 1))?);
    }
    while place > top && quietly(less(item, &item_at(heap, place)?))? {
        place = parent(place);
    }
    Ok(place)
}

/// Moves the item at `top` down to `place`, and those between up by one.
fn sink(heap: &List, top: usize, place: usize) -> Outcome<()> {
    // Counted from one, the ancestors of a position are the prefixes of its binary digits.
    let levels = (place + 1).ilog2() - (top + 1).ilog2();
    (0..levels).rev().map(|level| ((place + 1) >> level) - 1).try_for_each(|child| heap.swap(parent(child), child))
}
