//! Passes over typed SSA, one file each. They know nothing of CPython.

mod branches;
mod dead_code;
mod exits;
mod ownership;

use augury_ir::typed::{Function, Program, verify};
use augury_ir::unit::Tables;

type Pass = (&'static str, fn(&mut Function));

const PASSES: &[Pass] = &[
    ("specializing", |_| {}),
    ("removing dead code", dead_code::remove),
    ("flattening branches", branches::flatten),
    ("counting references", ownership::count_references),
];

/// Runs every pass, and fills in where each exit finds its values. With `is_verifying`, the IR is checked after each.
pub fn optimize(program: &mut Program, tables: &mut Tables, is_verifying: bool) -> Result<(), String> {
    for (index, function) in program.values_mut().enumerate() {
        for (name, pass) in PASSES {
            pass(function);
            if is_verifying {
                verify(function).map_err(|fault| format!("after {name}: {fault}"))?;
            }
        }
        exits::describe(function, index == 0, tables);
    }
    Ok(())
}
