//! How a call of code that runs with no interpreter has ended.

use crate::Failure;

/// C programs are compiled against these numbers, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    Ok = 0,
    /// Only CPython could tell what these values give.
    Unsupported = 1,
    ValueError = 2,
    TypeError = 3,
    KeyError = 4,
    IndexError = 5,
    ZeroDivisionError = 6,
    /// Also an int that does not fit where it has to go.
    OverflowError = 7,
    AttributeError = 8,
    MemoryError = 9,
    RecursionError = 10,
    AssertionError = 11,
    /// Any other.
    Exception = 12,
}

impl Status {
    /// Those that are named after a builtin exception. The last is the base of the others.
    pub const EXCEPTIONS: [Status; 11] = {
        use Status::*;
        [
            ValueError,
            TypeError,
            KeyError,
            IndexError,
            ZeroDivisionError,
            OverflowError,
            AttributeError,
            MemoryError,
            RecursionError,
            AssertionError,
            Exception,
        ]
    };

    pub fn name(self) -> String {
        format!("{self:?}")
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Status {
        match failure {
            Failure::Decline => Status::Unsupported,
            Failure::TypeError => Status::TypeError,
            Failure::KeyError => Status::KeyError,
            Failure::IndexError => Status::IndexError,
            Failure::ZeroDivisionError => Status::ZeroDivisionError,
            Failure::OverflowError => Status::OverflowError,
            Failure::AttributeError => Status::AttributeError,
            Failure::ValueError
            | Failure::UnicodeDecodeError
            | Failure::UnicodeEncodeError
            | Failure::JsonDecodeError => Status::ValueError,
        }
    }
}
