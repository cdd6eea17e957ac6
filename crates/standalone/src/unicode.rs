//! A copy of the character database of the interpreter that exports.

use std::cell::RefCell;
use std::ffi::c_int;
use std::sync::OnceLock;

use augury_runtime::host;
use augury_runtime::unicode::{Database, casing};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Unicode {
    /// The first code point of each run that is alike.
    runs: Vec<(u32, Properties)>,
    /// What `str`'s methods have said when [`casing`] asked.
    answers: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Properties {
    /// One bit for each of [`tests`].
    flags: u8,
    decimal_value: c_int,
    /// How far away its lower and its upper case are.
    distances: [i32; 2],
}

static RUNS: OnceLock<Vec<(u32, Properties)>> = OnceLock::new();

fn tests(of: &Database) -> [extern "C" fn(u32) -> c_int; 8] {
    [of.is_space, of.is_alpha, of.is_digit, of.is_numeric, of.is_printable, of.is_lower, of.is_upper, of.is_title]
}

impl Unicode {
    /// That of the host. `call` applies the `str` method of the given name to UTF-8.
    pub fn copy<E>(call: impl Fn(&str, &[u8]) -> Result<String, E>) -> Result<Unicode, E> {
        let (database, answers) = (&host::get().unicode, RefCell::new(Vec::new()));
        casing::learn(|method, text| call(method, text).inspect(|answer| answers.borrow_mut().push(answer.clone())))?;
        let mut runs: Vec<(u32, Properties)> = Vec::new();
        for code in 0..=char::MAX as u32 {
            let properties = Properties {
                flags: tests(database).iter().rev().fold(0, |flags, test| flags << 1 | u8::from(test(code) != 0)),
                decimal_value: (database.decimal_value)(code),
                distances: [database.lower, database.upper].map(|case| case(code) as i32 - code as i32),
            };
            runs.extend(runs.last().is_none_or(|last| last.1 != properties).then_some((code, properties)));
        }
        Ok(Unicode { runs, answers: answers.take() })
    }

    pub(crate) fn install(self) {
        if RUNS.set(self.runs).is_ok() {
            let answers = RefCell::new(self.answers.into_iter());
            // Without the table, the models decline.
            let _ = casing::learn(|_, _| answers.borrow_mut().next().ok_or(()));
        }
    }
}

fn properties(code: u32) -> Properties {
    let runs = RUNS.get().expect("a module that has text brings the database");
    runs[runs.partition_point(|run| run.0 <= code) - 1].1
}

extern "C" fn has<const BIT: u8>(code: u32) -> c_int {
    (properties(code).flags >> BIT & 1).into()
}

extern "C" fn decimal_value(code: u32) -> c_int {
    properties(code).decimal_value
}

extern "C" fn case<const WHICH: usize>(code: u32) -> u32 {
    code.wrapping_add_signed(properties(code).distances[WHICH])
}

pub const DATABASE: Database = Database {
    is_space: has::<0>,
    is_alpha: has::<1>,
    is_digit: has::<2>,
    is_numeric: has::<3>,
    is_printable: has::<4>,
    is_lower: has::<5>,
    is_upper: has::<6>,
    is_title: has::<7>,
    decimal_value,
    lower: case::<0>,
    upper: case::<1>,
};
