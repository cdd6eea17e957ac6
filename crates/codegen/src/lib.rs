//! Prints typed SSA as LLVM IR. It knows nothing of Python's rules.
//!
//! A tagged value is three LLVM values, whose names end in `.h`, `.b` and `.o`. The entry has the signature [`Entry`].
//! The small routines that are inlined, such as counting a reference, are written out in `routines.ll`.

mod arithmetic;
mod exits;
mod foreign;
mod function;
mod instruction;
mod memory;
mod routines;
pub mod standalone;

use std::collections::BTreeSet;

use augury_abi::Machine;
use augury_ir::typed::Program;

/// The name of the entry in a module.
pub const ENTRY: &str = "entry";

/// Optimizing more than these thoroughly takes about half a second.
const MOST_THOROUGH_BLOCKS: usize = 400;

/// With more branches that go either way, LLVM's register allocator takes too long: for code that is waited for, and for
/// code that lasts. It needs a second for 1,200 and ten for 4,000, and a tree of them is less than twice as fast for it.
const MOST_ALLOCATED_DECISIONS: [usize; 2] = [200, 1200];

/// Takes the arguments and room for the result, three words each. Gives false after an exit.
pub type Entry = unsafe extern "C" fn(machine: *mut Machine, arguments: *const u64, result: *mut u64) -> bool;

/// LLVM IR, and the symbols that it needs: `model.<index>`, `libm.<name>`, `augury.<hook>` and the host's own.
pub struct Module {
    pub text: String,
    pub symbols: BTreeSet<String>,
    /// Whether it has loops or recursion, which pay for thorough optimization, and is not too large for it.
    pub is_heavy: bool,
}

/// `host_routines` defines how the interpreter's objects are read in place, in the form of `routines.ll`.
pub fn print(program: &Program, host_routines: &str) -> Module {
    let blocks: usize = program.values().map(|function| function.reverse_postorder().len()).sum();
    // Code that takes over in mid-call is waited for, and mostly runs just once.
    let is_lasting = program.values().all(|function| !function.owns_arguments)
        || program.len() > 1 && blocks <= MOST_THOROUGH_BLOCKS / 2;
    let is_heavy = is_lasting
        && blocks <= MOST_THOROUGH_BLOCKS
        && (program.len() > 1 || program.values().any(|function| function.has_loop()));
    let decisions =
        program.values().flat_map(|function| function.blocks.values()).filter(|block| block.end.is_decision()).count();
    let mut text = String::from(match is_heavy {
        true => "; thorough\n",
        false if decisions > MOST_ALLOCATED_DECISIONS[usize::from(is_lasting)].max(blocks / 5) => "; quick and hasty\n",
        false => "; quick\n",
    });
    let mut declarations = BTreeSet::new();
    for id in program.keys() {
        text += &function::print(program, id, &mut declarations);
    }
    text.extend(declarations.into_iter().map(|declaration| declaration + "\n"));
    routines::append_needed(&mut text, host_routines);
    let declared = text.lines().filter(|line| line.starts_with("declare ") || line.contains("= external "));
    let symbols =
        declared.filter_map(routines::first_name).filter(|name| !name.starts_with("llvm.")).map(String::from).collect();
    Module { text, symbols, is_heavy }
}
