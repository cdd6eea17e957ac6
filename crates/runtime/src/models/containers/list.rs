//! The operations that change a list.

use super::sequence::{Slice, find, repeat};
use super::{Index, border, position};
use crate::model::{Maybe, Models};
use crate::{Failure, Iterable, List, Outcome, Sequence, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("list.append(self, object, /)", |list: &List, item: &Value| list.push(item.clone())).mutates();
    models.add("list.extend(self, iterable, /)", extend).mutates();
    models.add("list.insert(self, index, object, /)", insert).mutates();
    models
        .add("list.pop(self, index=-1, /)", |list, Maybe(index): Maybe<i64>| pop(list, index.unwrap_or(-1)))
        .mutates();
    models.add("list.remove(self, value, /)", remove).mutates();
    models.add("list.clear(self, /)", |list: &List| list.splice(0..list.len(), &[])).mutates();
    models.add("list.reverse(self, /)", reverse).mutates();
    models.add("list.copy(self, /)", |list: &List| List::from_iter(list.iter()));

    models.add("operator.setitem(list, index, value, /)", set_item).mutates();
    models.add("operator.delitem(list, index, /)", |list, index| pop(list, index).map(drop)).mutates();
    models.add("operator.setslice(list, start, stop, step, value, /)", set_slice).mutates();
    models.add("operator.delslice(list, start, stop, step, /)", delete_slice).mutates();
    models.add("operator.iadd(a, b, /)", |list: &List, more| extend(list, more).map(|()| list.clone())).mutates();
    models.add("operator.imul(a, b, /)", repeat_in_place).mutates();
}

fn extend(list: &List, more: Iterable) -> Outcome<()> {
    list.splice(list.len()..list.len(), &more.items()?)
}

fn insert(list: &List, index: i64, item: &Value) -> Outcome<()> {
    let place = border(index, list.len());
    list.splice(place..place, std::slice::from_ref(item))
}

#[inline]
fn pop(list: &List, index: i64) -> Outcome<Value> {
    list.remove(position(index, list.len())?)
}

fn remove(list: &List, item: &Value) -> Outcome<()> {
    list.remove(find(list, item)?.ok_or(Failure::ValueError)?).map(drop)
}

fn reverse(list: &List) -> Outcome<()> {
    let length = list.len();
    (0..length / 2).try_for_each(|index| list.swap(index, length - 1 - index))
}

fn set_item(list: &List, Index(index): Index, item: &Value) -> Outcome<()> {
    list.set(position(index, list.len())?, item.clone())
}

fn set_slice(list: &List, start: Option<i64>, stop: Option<i64>, step: Option<i64>, source: Iterable) -> Outcome<()> {
    let slice = Slice::new(start, stop, step, list.len())?;
    if let Some(run) = slice.run() {
        return list.splice(run, &source.items()?);
    }
    // The source may be the list itself.
    let items = source.items()?.into_owned();
    if items.len() != slice.count {
        return Err(Failure::ValueError);
    }
    items.iter().try_for_each(|item| list.check_store(item))?;
    // A finalizer must find the change complete, so the old items outlive it.
    let _old: Vec<_> = slice.positions().map(|position| list.get(position)).collect();
    slice.positions().zip(items).try_for_each(|(position, item)| list.set(position, item))
}

fn delete_slice(list: &List, start: Option<i64>, stop: Option<i64>, step: Option<i64>) -> Outcome<()> {
    let slice = Slice::new(start, stop, step, list.len())?;
    if let Some(run) = slice.run() {
        return list.splice(run, &[]);
    }
    let mut items: Vec<_> = list.iter().map(Some).collect();
    let _old: Vec<_> = slice.positions().map(|position| items[position].take()).collect();
    list.splice(0..list.len(), &Vec::from_iter(items.into_iter().flatten()))
}

fn repeat_in_place(list: &List, times: i64) -> Outcome<List> {
    let repeated = repeat(list, times)?;
    list.splice(0..list.len(), Sequence::of(&repeated).ok_or(Failure::Decline)?.native_items())?;
    Ok(list.clone())
}
