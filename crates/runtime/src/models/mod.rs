//! The models, one module for each type or library.

mod datetime;
mod hashlib;

use std::sync::LazyLock;

use crate::model::Models;

/// Every model.
pub fn all() -> &'static Models {
    static MODELS: LazyLock<Models> = LazyLock::new(|| {
        let mut models = Models::default();
        datetime::declare(&mut models);
        hashlib::declare(&mut models);
        models
    });
    &MODELS
}
