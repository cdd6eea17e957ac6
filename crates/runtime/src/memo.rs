//! A small cache of what was worked out from a string, such as a compiled pattern or a parsed template.
//!
//! ```ignore
//! thread_local!(static PATTERNS: Memo<Program> = const { Memo::new() });
//!
//! let program = PATTERNS.with(|memo| memo.get(pattern.bytes(), flags, || compile(pattern, flags)));
//! ```
//!
//! A key is the string's content and never its address, which another string may have later. An entry outlives the
//! call that made it and may be dropped without the GIL, so it must not hold a value that it was given.

use std::cell::RefCell;
use std::rc::Rc;

const SETS: usize = 64;
const WAYS: usize = 4;

/// A bounded cache for one thread. Within a set, the oldest entry makes room.
pub struct Memo<T> {
    sets: RefCell<[[Option<Entry<T>>; WAYS]; SETS]>,
}

struct Entry<T> {
    text: Box<[u8]>,
    variant: u64,
    result: Rc<T>,
}

impl<T> Memo<T> {
    pub const fn new() -> Memo<T> {
        Memo { sets: RefCell::new([const { [const { None }; WAYS] }; SETS]) }
    }

    /// What `make` gives for `text` and `variant`, which is any further input, such as flags. To remember a refusal
    /// too, let `T` be an `Option` or an `Outcome`. `make` may use this cache itself.
    #[inline]
    pub fn get(&self, text: &[u8], variant: u64, make: impl FnOnce() -> T) -> Rc<T> {
        let set = set_of(text, variant);
        for entry in self.sets.borrow()[set].iter().flatten() {
            if entry.variant == variant && *entry.text == *text {
                return Rc::clone(&entry.result);
            }
        }
        self.insert(set, text, variant, make)
    }

    #[cold]
    fn insert(&self, set: usize, text: &[u8], variant: u64, make: impl FnOnce() -> T) -> Rc<T> {
        let result = Rc::new(make());
        let ways = &mut self.sets.borrow_mut()[set];
        ways.rotate_right(1);
        ways[0] = Some(Entry { text: text.into(), variant, result: Rc::clone(&result) });
        result
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Memo<T> {
        Memo::new()
    }
}

/// Samples the start, the middle and the end, so that a long key is read only once, by the comparison.
#[inline]
fn set_of(text: &[u8], variant: u64) -> usize {
    let sample = match text.len().checked_sub(8) {
        Some(last) => {
            let word = |start: usize| u64::from_le_bytes(text[start..start + 8].try_into().expect("eight bytes"));
            word(0) ^ word(last / 2).rotate_left(21) ^ word(last).rotate_left(42)
        }
        None => text.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let mixed = (sample ^ variant.rotate_left(32)).wrapping_add(text.len() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed >> (u64::BITS - SETS.ilog2())) as usize
}
