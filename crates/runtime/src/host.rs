//! What the runtime asks of the interpreter that it runs in.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use augury_abi::Seat;

use crate::containers::{End, ListBuilder, SetShape, Slot};
use crate::{Outcome, Str, Tag, Value};

/// A CPython object. The runtime knows only that it starts with its reference count.
pub type Object = *mut c_void;

/// The services of the running interpreter.
pub struct Host {
    /// The minor version of Python 3 whose behaviour the models follow.
    pub minor_version: u8,
    /// The interpreter's character database.
    pub unicode: crate::unicode::Database,
    /// Frees an object whose count has reached zero. This may run Python.
    pub destroy: unsafe fn(Object),
    /// Gives up one reference to an object. This may run Python.
    pub release: unsafe fn(Object),
    /// `random()` of a generator, or else of the module's own. It needs the GIL.
    pub random_float: unsafe fn(Option<Object>) -> Option<f64>,
    /// Likewise `getrandbits(count)`, for up to 64 bits.
    pub random_bits: unsafe fn(Option<Object>, u32) -> Option<u64>,
    /// The builtin type that an object is, if it is one that has a tag.
    pub class_tag: fn(Object) -> Option<Tag>,
    pub hashing: Hashing,
    pub containers: Containers,
    pub instances: Instances,
    /// Replaces a global, given its dict and its entry's value. It needs the GIL, and may run a finalizer.
    pub assign_global: unsafe fn(Object, *mut Object, &Value) -> Outcome<()>,
    /// Likewise, but it declines if the old value could have a finalizer.
    pub assign_number: unsafe fn(Object, *mut Object, &Value) -> Outcome<()>,
    /// The value of an object, if it is an `re.RegexFlag`. This only reads memory.
    pub regex_flag: unsafe fn(Object) -> Option<i64>,
    /// The one NaN that `json.loads` gives, uncounted. Containers find it by identity.
    pub json_nan: fn() -> Value,
    /// The zone of an aware `datetime` or `time`. It only reads memory.
    pub tzinfo: unsafe fn(Object, Hold) -> Value,
    /// An instance of the named tuple that `urllib.parse` has under this name. It needs the GIL.
    pub url_record: unsafe fn(&CStr, &[Str]) -> Option<Value>,
}

/// What keeps a CPython object alive while a value points at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// The value's own reference.
    Counted,
    /// Something else, on the thread that has the GIL.
    Borrowed,
    /// Something else, while other threads read the object too. No count is touched, and a container is pinned.
    Pinned,
}

/// What the interpreter's hashes depend on.
pub struct Hashing {
    /// The key under which strings and bytes are hashed.
    pub secret: [u64; 2],
    pub of_none: i64,
    /// The hash that a `str` has cached, or -1.
    pub cached: unsafe fn(Object) -> i64,
}

/// CPython's containers, used in place. Each function takes an object of the type that it is named after.
///
/// Those that read only look at memory, so they may run on any thread while the container is pinned. Those that write
/// need the GIL, and run no Python but the finalizers of the items that they remove.
pub struct Containers {
    pub unbox: unsafe fn(Object, Hold) -> Value,
    /// The items of a list or a tuple.
    pub sequence_items: unsafe fn(Object) -> *const [Object],
    /// The first position in a range whose item is the value or equals it.
    pub sequence_find: unsafe fn(Object, Range<usize>, &Value) -> Outcome<Option<usize>>,
    /// Appends the items in a range.
    pub sequence_copy: unsafe fn(Object, Range<usize>, Hold, &mut ListBuilder),
    pub dict_len: unsafe fn(Object) -> usize,
    pub dict_get: unsafe fn(Object, &Value, Hold) -> Outcome<Option<Value>>,
    pub dict_contains: unsafe fn(Object, &Value) -> Outcome<bool>,
    /// The first key and value at or after a position, which is moved past them.
    pub dict_next: unsafe fn(Object, &mut usize, Hold) -> Option<(Value, Value)>,
    /// The position after the last entry.
    pub dict_end: unsafe fn(Object) -> usize,
    /// The key and the value at a position before the end, unless they were deleted.
    pub dict_at: unsafe fn(Object, usize, Hold) -> Option<(Value, Value)>,
    pub default_factory: unsafe fn(Object, Hold) -> Value,
    pub set_shape: unsafe fn(Object) -> SetShape,
    /// Takes a key and its hash.
    pub set_contains: unsafe fn(Object, &Value, i64) -> Outcome<bool>,
    /// The first live slot at or after a position, which is moved past it.
    pub set_next: unsafe fn(Object, &mut usize, Hold) -> Option<Slot>,
    /// The length, and the `maxlen`.
    pub deque_shape: unsafe fn(Object) -> (usize, Option<usize>),
    /// The number by which an iterator notices a change.
    pub deque_changes: unsafe fn(Object) -> usize,
    pub deque_get: unsafe fn(Object, usize, Hold) -> Option<Value>,
    pub deque_items: unsafe fn(Object, Hold) -> Vec<Value>,

    pub list_push: unsafe fn(Object, &Value) -> Outcome<()>,
    pub list_set: unsafe fn(Object, usize, &Value) -> Outcome<()>,
    pub list_swap: unsafe fn(Object, usize, usize),
    pub list_splice: unsafe fn(Object, Range<usize>, &[Value]) -> Outcome<()>,
    pub dict_set: unsafe fn(Object, &Value, &Value) -> Outcome<()>,
    pub dict_remove: unsafe fn(Object, &Value) -> Outcome<Option<Value>>,
    /// The caller has looked for the key, and so knows that this runs no Python.
    pub set_add: unsafe fn(Object, &Value) -> Outcome<()>,
    /// As for `set_add`.
    pub set_discard: unsafe fn(Object, &Value) -> Outcome<()>,
    pub deque_push: unsafe fn(Object, End, &Value) -> Outcome<()>,
    pub deque_pop: unsafe fn(Object, End) -> Outcome<Value>,
}

/// The instances of the users' classes, used in place. Each function needs the GIL, and a seat that the class has.
pub struct Instances {
    /// Takes the class.
    pub new: unsafe fn(Object) -> Outcome<Value>,
    /// Takes the instance and the name. What is not there is absent.
    pub get: unsafe fn(Object, &Value, Seat) -> Outcome<Value>,
    /// It runs no Python but the finalizer of what it replaces.
    pub set: unsafe fn(Object, &Value, Seat, &Value) -> Outcome<()>,
    /// Takes an attribute's value, a class, and the seats and the numbers of a new instance in turn. If the value is such
    /// an instance, and no one could tell it from a new one, it is given those numbers. Tells whether it was.
    pub renew: unsafe fn(&Value, Object, &[Value]) -> Outcome<bool>,
}

static HOST: OnceLock<Host> = OnceLock::new();

/// Names the host, once, before any model runs.
pub fn install(host: Host) {
    HOST.get_or_init(|| host);
}

#[inline]
pub fn get() -> &'static Host {
    HOST.get().expect("the host is installed when the module is imported")
}

/// For the declarations of models, which must work without a host too.
pub(crate) fn try_get() -> Option<&'static Host> {
    HOST.get()
}

#[inline]
pub(crate) fn containers() -> &'static Containers {
    &get().containers
}

/// # Safety
/// The caller owns a reference to `object`, and holds the GIL.
#[cold]
pub unsafe fn release(object: Object) {
    // SAFETY: as the caller promises.
    unsafe { (get().release)(object) }
}
