//! Adding instructions to the end of a block.

use augury_ir::typed::{Block, Function, Instruction, Op, Value};

/// Adds an instruction whose result is of the kind of its last argument.
pub fn append(function: &mut Function, block: Block, op: Op, args: Vec<Value>) -> Value {
    let result = function.new_value(function.kind(args[args.len() - 1]));
    function.blocks[block].instructions.push(Instruction { op, args, result: Some(result) });
    result
}
