//! `collections.deque`.

use super::sequence::{count, find, not_found};
use super::{border, position};
use crate::containers::End;
use crate::model::{Maybe, Models};
use crate::{Deque, Failure, Iterable, Outcome, Tuple, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("collections.deque(iterable=(), maxlen=None)", new);
    models.add("collections.deque.maxlen", |deque: &Deque| deque.limit().map(|limit| limit as i64));
    models.add("collections.deque.copy(self, /)", |deque: &Deque| Deque::new(deque.items().into(), deque.limit()));
    models.add("collections.deque.count(self, value, /)", |deque: &Deque, value| count(&deque.items(), value));
    models.add("collections.deque.index(self, value, /)", |deque, value| index(deque, value).map(|index| index as i64));
    models.add("operator.contains(deque, item, /)", |deque, item| search(deque, item).map(|found| found.is_some()));
    models.add("operator.getitem(deque, index, /)", |deque: &Deque, index: i64| {
        deque.get(position(index, deque.len())?).ok_or(Failure::IndexError)
    });

    models.add("collections.deque.append(self, item, /)", |deque: &Deque, item| deque.push(End::Right, item)).mutates();
    models
        .add("collections.deque.appendleft(self, item, /)", |deque: &Deque, item| deque.push(End::Left, item))
        .mutates();
    models.add("collections.deque.pop(self, /)", |deque: &Deque| deque.pop(End::Right)).mutates();
    models.add("collections.deque.popleft(self, /)", |deque: &Deque| deque.pop(End::Left)).mutates();
    models.add("collections.deque.extend(self, iterable, /)", |deque, more| extend(deque, End::Right, more)).mutates();
    models
        .add("collections.deque.extendleft(self, iterable, /)", |deque, more| extend(deque, End::Left, more))
        .mutates();
    models.add("collections.deque.insert(self, index, value, /)", insert).mutates();
    models
        .add("collections.deque.remove(self, value, /)", |deque, value| remove(deque, index(deque, value)?))
        .mutates();
    models.add("collections.deque.rotate(self, n=1, /)", rotate).mutates();
    models.add("collections.deque.reverse(self, /)", reverse).mutates();
    models.add("collections.deque.clear(self, /)", |deque: &Deque| deque.change(std::mem::take).map(drop)).mutates();
    models.add("operator.setitem(deque, index, value, /)", set_item).mutates();
    models
        .add("operator.delitem(deque, index, /)", |deque: &Deque, index| remove(deque, position(index, deque.len())?))
        .mutates();
    models
        .add("operator.iadd(a, b, /)", |deque: &Deque, more| extend(deque, End::Right, more).map(|()| deque.clone()))
        .mutates();
}

fn new(Maybe(source): Maybe<Iterable>, Maybe(limit): Maybe<Option<i64>>) -> Outcome<Deque> {
    let limit = limit.flatten().map(usize::try_from).transpose().or(Err(Failure::ValueError))?;
    let items = source.map(Iterable::items).transpose()?.unwrap_or_default();
    let skipped = items.len().saturating_sub(limit.unwrap_or(usize::MAX));
    Ok(Deque::new(items[skipped..].iter().cloned().collect(), limit))
}

fn search(deque: &Deque, wanted: &Value) -> Outcome<Option<usize>> {
    find(&Tuple::from_iter(deque.items()), wanted)
}

fn index(deque: &Deque, wanted: &Value) -> Outcome<usize> {
    search(deque, wanted)?.ok_or_else(|| not_found(wanted))
}

fn extend(deque: &Deque, end: End, more: Iterable) -> Outcome<()> {
    let items = more.items()?;
    if deque.limit() == Some(0) {
        return Ok(());
    }
    items.iter().try_for_each(|item| deque.check_store(item))?;
    items.iter().try_for_each(|item| deque.push(end, item))
}

fn insert(deque: &Deque, index: i64, item: &Value) -> Outcome<()> {
    if deque.limit() == Some(deque.len()) {
        return Err(Failure::IndexError);
    }
    deque.check_store(item)?;
    deque.change(|items| items.insert(border(index, items.len()), item.clone()))
}

fn set_item(deque: &Deque, index: i64, item: &Value) -> Outcome<()> {
    let position = position(index, deque.len())?;
    deque.check_store(item)?;
    deque.change(|items| std::mem::replace(&mut items[position], item.clone())).map(drop)
}

fn remove(deque: &Deque, position: usize) -> Outcome<()> {
    deque.change(|items| items.remove(position)).map(drop)
}

fn rotate(deque: &Deque, Maybe(steps): Maybe<i64>) -> Outcome<()> {
    deque.change(|items| items.rotate_right(steps.unwrap_or(1).rem_euclid(items.len().max(1) as i64) as usize))
}

fn reverse(deque: &Deque) -> Outcome<()> {
    deque.change(|items| items.make_contiguous().reverse())
}
