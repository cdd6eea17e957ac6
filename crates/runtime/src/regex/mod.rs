//! Regular expressions, with the answers of Python's `re`.
//!
//! This is a backtracking matcher and not `regex-automata`. Subjects are short and captures are usual, and there an
//! automaton is slow to build and its capture engines are slower than `re`. Backtracking in `re`'s order also gives
//! its answers for empty rounds of a loop, lookarounds and references, which an automaton does not.
//!
//! ```text
//! source ─ parse ─▶ tree ─▶ program ─ predict ─▶ Regex ─▶ matcher
//! ```
//!
//! The speed comes from [`predict`]. Whatever it skips must be certain to fail, so that the first match found is
//! still the one that `re` finds.

mod class;
mod matcher;
mod parse;
mod predict;
mod program;
mod reader;
mod template;
mod tree;
mod values;

use std::rc::Rc;

pub use matcher::{Captures, Matcher};
pub use template::Template;
pub use values::{Found, Match, Pattern};

use self::predict::{Bytes, Starts};
use self::program::Program;
use crate::memo::Memo;

/// The values of `re.RegexFlag` that are understood.
mod flags {
    pub const IGNORECASE: u32 = 2;
    pub const MULTILINE: u32 = 8;
    pub const DOTALL: u32 = 16;
    pub const UNICODE: u32 = 32;
    pub const VERBOSE: u32 = 64;
    pub const ASCII: u32 = 256;
}

/// The longest pattern, in bytes. A class takes some hundred bytes in each thread's cache.
const SOURCE_LIMIT: usize = 1 << 15;

/// A compiled pattern.
pub struct Regex {
    program: Program,
    /// For each instruction, the bytes that it may succeed on.
    possible: Vec<Bytes>,
    starts: Starts,
    leading_run: Option<usize>,
    /// How many groups there are, without group 0.
    pub groups: usize,
    /// The named groups, in order.
    pub names: Vec<(Box<[u8]>, u32)>,
}

impl Regex {
    /// The compiled form of `source`, from this thread's cache. It holds `None` if the pattern is left to `re`.
    #[inline]
    pub fn cached(source: &[u8], flags: u32) -> Rc<Option<Regex>> {
        thread_local!(static COMPILED: Memo<Option<Regex>> = const { Memo::new() });
        if source.len() > SOURCE_LIMIT {
            return Rc::new(None);
        }
        COMPILED.with(|memo| memo.get(source, flags.into(), || Regex::compile(source, flags)))
    }

    fn compile(source: &[u8], flags: u32) -> Option<Regex> {
        let tree = parse::parse(source, flags)?;
        let mut program = Program::new(tree.root, tree.groups);
        let possible = predict::predict(&mut program.ops);
        Some(Regex {
            starts: Starts::new(&program.ops, &possible[0]),
            leading_run: predict::leading_run(&program.ops),
            program,
            possible,
            groups: tree.groups as usize,
            names: tree.names,
        })
    }

    #[inline]
    pub fn group_named(&self, name: &[u8]) -> Option<usize> {
        self.names.iter().find(|entry| *entry.0 == *name).map(|entry| entry.1 as usize)
    }
}
