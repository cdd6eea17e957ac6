//! Passes over typed SSA, one file or folder each. They know nothing of CPython.

mod borrowing;
mod branches;
mod dead_code;
mod emit;
mod exits;
mod gil;
mod graph;
mod ownership;
mod prefetch;
mod ranges;
pub mod sieve;
pub mod standalone;
mod vectorize;

use augury_ir::shape::Place;
use augury_ir::typed::{Function, Program, verify};
use augury_ir::unit::{Remark, Tables};

const CACHE_LINE: i64 = 64;

pub struct Options {
    /// Whether the IR is checked after each pass.
    pub is_verifying: bool,
    /// How many doubles the processor's widest vectors hold.
    pub lanes: u8,
    /// Whether floats may be added up in any order.
    pub may_reassociate: bool,
}

/// Runs every pass, and fills in where each exit finds its values. Gives what became of each loop.
pub fn optimize(program: &mut Program, tables: &mut Tables, options: &Options) -> Result<Vec<(Place, Remark)>, String> {
    let mut remarks = Vec::new();
    for (index, function) in program.values_mut().enumerate() {
        let mut run = |name: &str, pass: &mut dyn FnMut(&mut Function)| {
            pass(function);
            if options.is_verifying {
                verify(function).map_err(|fault| format!("after {name}: {fault}"))
            } else {
                Ok(())
            }
        };
        run("specializing", &mut |_| {})?;
        run("finding ranges", &mut ranges::remove_checks)?;
        run("removing dead code", &mut dead_code::remove)?;
        run("vectorizing", &mut |function| remarks.extend(vectorize::copy_loops(function, options)))?;
        run("removing dead code again", &mut dead_code::remove)?;
        run("flattening branches", &mut branches::flatten)?;
        run("fetching ahead", &mut prefetch::fetch_rows_ahead)?;
        run("counting references", &mut ownership::count_references)?;
        run("settling what is borrowed", &mut borrowing::settle)?;
        if index == 0 {
            run("releasing the GIL", &mut gil::release_in_loops)?;
        }
        exits::describe(function, index == 0, tables);
    }
    Ok(remarks)
}
