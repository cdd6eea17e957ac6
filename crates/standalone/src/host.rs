//! A host with no interpreter. Its only objects are a few constants that models look at, and it has no containers.

use std::sync::LazyLock;

use augury_runtime::flag::{HOSTED, WHOLE};
use augury_runtime::host::{self, Containers, Hashing, Host, Instances};
use augury_runtime::{Tag, Value};
use serde::{Deserialize, Serialize};

use crate::unicode;

/// What stands for a builtin class or for flags of `re`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Token {
    pub class: Option<Tag>,
    pub regex_flag: Option<i64>,
}

impl Token {
    /// A value that lives for good, and is never counted.
    pub fn value(self) -> Value {
        // SAFETY: only this host looks at the object of a value that is not counted.
        unsafe { Value::from_words(Tag::Object as u64 | HOSTED | WHOLE, 0, Box::into_raw(Box::new(self)).cast()) }
    }

    fn of(object: host::Object) -> Token {
        // SAFETY: there are no other objects.
        unsafe { *object.cast() }
    }
}

/// What CPython has from 3.12 on. Before, it is an address.
const HASH_OF_NONE: i64 = 0xFCA8_6420;

/// Makes this the host, for a version of Python 3, unless there already is one.
pub fn install(minor_version: u8) {
    host::install(Host {
        minor_version,
        unicode: unicode::DATABASE,
        destroy: |_| {},
        release: |_| {},
        random_float: |_| None,
        random_bits: |_, _| None,
        class_tag: |object| Token::of(object).class,
        // As under `PYTHONHASHSEED=0`.
        hashing: Hashing { secret: [0; 2], of_none: HASH_OF_NONE, cached: |_| -1 },
        containers: NO_CONTAINERS,
        instances: Instances {
            new: |_| unreachable!(),
            get: |_, _, _| unreachable!(),
            set: |_, _, _, _| unreachable!(),
            renew: |_, _, _| unreachable!(),
        },
        assign_global: |_, _, _| Err(augury_runtime::Failure::Decline),
        assign_number: |_, _, _| Err(augury_runtime::Failure::Decline),
        regex_flag: |object| Token::of(object).regex_flag,
        json_nan,
        tzinfo: |_, _| unreachable!(),
        url_record: |_, _| None,
    });
}

fn json_nan() -> Value {
    static OWNER: LazyLock<usize> = LazyLock::new(|| crate::identity().expose_provenance());
    let owner = std::ptr::with_exposed_provenance_mut(*OWNER);
    // SAFETY: the allocation is never freed.
    unsafe { Value::from_words(Tag::Float as u64 | WHOLE, f64::NAN.to_bits(), owner) }
}

const NO_CONTAINERS: Containers = Containers {
    unbox: |_, _| unreachable!(),
    sequence_items: |_| unreachable!(),
    sequence_find: |_, _, _| unreachable!(),
    sequence_copy: |_, _, _, _| unreachable!(),
    dict_len: |_| unreachable!(),
    dict_get: |_, _, _| unreachable!(),
    dict_contains: |_, _| unreachable!(),
    dict_next: |_, _, _| unreachable!(),
    dict_end: |_| unreachable!(),
    dict_at: |_, _, _| unreachable!(),
    default_factory: |_, _| unreachable!(),
    set_shape: |_| unreachable!(),
    set_contains: |_, _, _| unreachable!(),
    set_next: |_, _, _| unreachable!(),
    deque_shape: |_| unreachable!(),
    deque_changes: |_| unreachable!(),
    deque_get: |_, _, _| unreachable!(),
    deque_items: |_, _| unreachable!(),
    list_push: |_, _| unreachable!(),
    list_set: |_, _, _| unreachable!(),
    list_swap: |_, _, _| unreachable!(),
    list_splice: |_, _, _| unreachable!(),
    dict_set: |_, _, _| unreachable!(),
    dict_remove: |_, _| unreachable!(),
    set_add: |_, _| unreachable!(),
    set_discard: |_, _| unreachable!(),
    deque_push: |_, _, _| unreachable!(),
    deque_pop: |_, _| unreachable!(),
};
