//! Why a model gave no result.

use serde::{Deserialize, Serialize};

/// A model that fails has changed nothing, so that CPython can perform the same operation afterwards.
///
/// Naming an exception is a promise that CPython raises exactly that class, with no other effect. Compiled code then
/// enters a handler without asking CPython. In doubt, decline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u32)]
pub enum Failure {
    /// The model does not cover these values.
    Decline = 1,
    ValueError,
    TypeError,
    KeyError,
    IndexError,
    ZeroDivisionError,
    OverflowError,
    AttributeError,
    UnicodeDecodeError,
    UnicodeEncodeError,
    JsonDecodeError,
}

impl Failure {
    /// Each failure that names an exception, with the module and the name of its class.
    pub const EXCEPTIONS: &[(Failure, &str, &str)] = &[
        (Failure::ValueError, "builtins", "ValueError"),
        (Failure::TypeError, "builtins", "TypeError"),
        (Failure::KeyError, "builtins", "KeyError"),
        (Failure::IndexError, "builtins", "IndexError"),
        (Failure::ZeroDivisionError, "builtins", "ZeroDivisionError"),
        (Failure::OverflowError, "builtins", "OverflowError"),
        (Failure::AttributeError, "builtins", "AttributeError"),
        (Failure::UnicodeDecodeError, "builtins", "UnicodeDecodeError"),
        (Failure::UnicodeEncodeError, "builtins", "UnicodeEncodeError"),
        (Failure::JsonDecodeError, "json.decoder", "JSONDecodeError"),
    ];
}
