//! The attributes of instances. The specializer has found out from the class where each one is.

use augury_abi::Seat;

use crate::containers::ListBuilder;
use crate::model::Models;
use crate::{Failure, Outcome, Tag, Tags, Value, host};

pub(super) fn declare(models: &mut Models) {
    models.add("instance.new(cls, /)", new).returns(Tag::Object).internal();
    models.add("instance.get(instance, name, seat, /)", get).returns(Tags::ANY | Tag::Absent).internal();
    models.add("instance.set(instance, name, seat, value, /)", set).mutates().internal();
    models
        .add("instance.renew(*place_and_class_and_fields)", renew)
        .returns(Tag::Object | Tag::None)
        .mutates()
        .internal();
    models.add("instance.items(instance, /)", items).returns(Tag::Tuple).internal();
}

fn new(class: &Value) -> Outcome<Value> {
    // SAFETY: compiled code has checked the class, and runs these models only with the GIL.
    unsafe { (host::get().instances.new)(class.object().ok_or(Failure::Decline)?) }
}

fn get(instance: &Value, name: &Value, seat: i64) -> Outcome<Value> {
    // SAFETY: as in `new`.
    unsafe { (host::get().instances.get)(instance.object().ok_or(Failure::Decline)?, name, Seat::from_code(seat)) }
}

fn set(instance: &Value, name: &Value, seat: i64, value: &Value) -> Outcome<()> {
    let instance = instance.object().ok_or(Failure::Decline)?;
    // SAFETY: as in `new`.
    unsafe { (host::get().instances.set)(instance, name, Seat::from_code(seat), value) }
}

fn renew(args: &[Value]) -> Outcome<Value> {
    let [owner, name, seat, class, fields @ ..] = args else { return Err(Failure::Decline) };
    let old = get(owner, name, seat.bits() as i64)?;
    // SAFETY: as in `new`.
    let is_renewed = unsafe { (host::get().instances.renew)(&old, class.object().ok_or(Failure::Decline)?, fields) }?;
    Ok(if is_renewed { old } else { Value::NONE })
}

/// A named tuple as a plain one.
fn items(instance: &Value) -> Outcome<Value> {
    let (tuple, containers, mut items) =
        (instance.object().ok_or(Failure::Decline)?, host::containers(), ListBuilder::with_capacity(0));
    // SAFETY: as in `new`.
    unsafe {
        (containers.sequence_copy)(tuple, 0..(containers.sequence_items)(tuple).len(), host::Hold::Counted, &mut items)
    };
    Ok(items.finish_as(Tag::Tuple))
}
