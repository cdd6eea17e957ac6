//! The models, one module for each type or library.

mod containers;
mod datetime;
mod format;
mod globals;
mod hashlib;
mod instances;
mod json;
mod literal;
mod math;
mod number;
mod numpy;
mod posixpath;
mod random;
mod re;
mod statistics;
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
        number::declare(&mut models);
        math::declare(&mut models);
        statistics::declare(&mut models);
        numpy::declare(&mut models);
        random::declare(&mut models);
        format::declare(&mut models);
        datetime::declare(&mut models);
        timedelta::declare(&mut models);
        hashlib::declare(&mut models);
        posixpath::declare(&mut models);
        urllib::declare(&mut models);
        containers::declare(&mut models);
        instances::declare(&mut models);
        globals::declare(&mut models);
        json::declare(&mut models);
        literal::declare(&mut models);
        re::declare(&mut models);
        models
    });
    &MODELS
}
