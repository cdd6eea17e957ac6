//! The `json` module.

mod dumps;
mod loads;

pub(super) use self::loads::integer;
use crate::model::Models;

pub(super) fn declare(models: &mut Models) {
    loads::declare(models);
    dumps::declare(models);
}
