//! The models, one module for each type or library.

use std::sync::LazyLock;

use crate::model::Models;

/// Every model.
pub fn all() -> &'static Models {
    static MODELS: LazyLock<Models> = LazyLock::new(|| {
        #[allow(unused_mut)]
        let mut models = Models::default();
        models
    });
    &MODELS
}
