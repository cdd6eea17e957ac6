//! What machine code and the runtime agree on.
//!
//! A dynamic value is three words:
//!
//! | word | holds |
//! |---|---|
//! | `head` | the [`Tag`] in the low byte, then the [`flag`]s, then 48 bits that the tag gives a meaning (a string's length) |
//! | `bits` | an int, a float, or the address of a string's bytes |
//! | `owner` | what keeps the value alive: a native allocation, a CPython object, or null |
//!
//! Both kinds of owner start with their reference count, so one instruction sequence counts either.

mod failure;
mod seat;
mod species;
mod status;
mod tag;

pub use failure::Failure;
pub use seat::Seat;
pub use species::{Container, Element, Field, Layout, Species};
pub use status::Status;
pub use tag::{Tag, Tags};

/// The bits of a value's `head` above its tag.
pub mod flag {
    /// The value holds a reference to its owner. Without this flag, something else keeps the owner alive for as long
    /// as the value can be used: the caller of a function, a table of constants, the buffer of a file.
    pub const COUNTED: u64 = 1 << 8;
    /// The owner is a CPython object.
    pub const HOSTED: u64 = 1 << 9;
    /// The value is all of its owner, and not a part such as a slice of a string. Boxing a hosted value that is whole
    /// gives the owner itself.
    pub const WHOLE: u64 = 1 << 10;
    /// Other threads read this container too. It refuses every write, and its items are pinned and not counted.
    pub const PINNED: u64 = 1 << 11;
    /// Every byte of this string is ASCII. The flag is exact: a string without it has a byte that is not.
    pub const ASCII: u64 = 1 << 12;
    /// Where the 48 bits of payload start.
    pub const PAYLOAD_SHIFT: u32 = 16;
}

/// Byte offsets into a native allocation, for the operations that are emitted inline.
pub mod offset {
    /// The CPython object that stands for this allocation, or null.
    pub const OBJECT: u32 = 16;
    /// The address of the items of a list or a tuple.
    pub const ITEMS: u32 = 24;
    /// How many items there are. Zero in a list that has moved into its CPython object.
    pub const LENGTH: u32 = 32;
    /// How many items a list has room for. Zero in one that has moved.
    pub const CAPACITY: u32 = 40;
}

/// When `x * x` is sure to be what `pow(x, 2)` gives.
///
/// On Linux, `pow` errs by at most 0.518 of a last place for a result between these bounds: glibc and musl share code
/// whose analysis gives 0.511, and 1.5 * 2^-15 more for each unit of the result's logarithm. So it rounds as the product
/// does, unless the exact square is within 0.018 of halfway between two floats.
pub mod square {
    pub const LEAST: f64 = 1e-60;
    pub const MOST: f64 = if cfg!(target_os = "linux") { 1e60 } else { 0.0 };
    /// If the product's rounding error times this still rounds away, the square is 0.02 or more from halfway.
    pub const MARGIN: f64 = 0.5 / 0.48;
}

/// The size of a dynamic value, in bytes.
pub const VALUE_SIZE: u32 = 24;

/// The start of what every compiled function is given, for the length of one call.
#[repr(C)]
pub struct Machine {
    /// The unit's table of constants: three words each.
    pub constants: *const u64,
    /// What recursive functions may spend until they poll. A loop keeps its own count.
    pub fuel: i64,
    /// The assumptions are known to hold for as long as `epoch` points at this number.
    pub checked_at: u64,
    pub epoch: *const u64,
    /// How many more of Python's frames there may be, and the lowest address that the stack may reach.
    pub depth: i64,
    pub stack_limit: usize,
    /// Under stress, how many guards are still to be reached before one fails.
    pub guards_left: i64,
    /// The state of the thread while a loop runs without the GIL, and otherwise zero.
    pub detached: usize,
}

/// How much fuel lasts from one poll to the next. A unit is about one cheap operation.
pub const FUEL: i64 = 1 << 18;
