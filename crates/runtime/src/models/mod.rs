//! The models, one module for each type or library.

mod datetime;
mod hashlib;
mod posixpath;
mod text;
mod timedelta;
mod urllib;

use std::sync::LazyLock;

use crate::model::Models;

/// Every model.
pub fn all() -> &'static Models {
    static MODELS: LazyLock<Models> = LazyLock::new(|| {
        let mut models = Models::default();
        text::declare(&mut models);
        datetime::declare(&mut models);
        timedelta::declare(&mut models);
        hashlib::declare(&mut models);
        posixpath::declare(&mut models);
        urllib::declare(&mut models);
        models
    });
    &MODELS
}
