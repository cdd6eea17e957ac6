//! Globals that compiled code assigns. A *variable* points at the place in a dict where one is kept, and has that dict
//! as its bits.

use crate::host::{self, Hold, Object};
use crate::model::Models;
use crate::{Outcome, Tag, Tags, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("global.get(variable, /)", get).returns(Tags::ANY | Tag::Absent).internal();
    models.add("global.set(variable, value, /)", set).mutates().internal();
    models.add("global.set_number(variable, value, /)", set_number).mutates().internal();
}

fn get(variable: &Value) -> Outcome<Value> {
    // SAFETY: no Python has run since the place was found, and this thread has the GIL.
    unsafe {
        let object = *variable.owner().cast::<Object>();
        Ok(if object.is_null() { Value::ABSENT } else { (host::containers().unbox)(object, Hold::Counted) })
    }
}

fn set(variable: &Value, value: &Value) -> Outcome<()> {
    // SAFETY: as in `get`.
    unsafe { (host::get().assign_global)(variable.bits() as Object, variable.owner().cast(), value) }
}

/// It declines to replace what may have a finalizer, and so runs no Python.
fn set_number(variable: &Value, value: &Value) -> Outcome<()> {
    // SAFETY: as in `get`.
    unsafe { (host::get().assign_number)(variable.bits() as Object, variable.owner().cast(), value) }
}
