//! The code that exits share.
//!
//! There is an exit at every guard, and each has to write all that is alive. Written out one by one, these stores were
//! half of a module, and half of LLVM's time. So they form a tree: each block writes one value, and jumps to the block
//! for the older values that come before it.

use std::collections::HashMap;

use augury_ir::typed::{Kind, Value};

use crate::function::{Printer, line, return_type};

#[derive(Default)]
pub struct Exits {
    /// The value that each block writes, and the block that it jumps to. Zero is the root, and the others count from one.
    blocks: Vec<(Value, usize)>,
    numbers: HashMap<(Value, usize), usize>,
}

impl Exits {
    /// The label of the code that writes these values and leaves.
    pub fn writer(&mut self, values: &[Value]) -> String {
        let block = |parent, &value| {
            *self.numbers.entry((value, parent)).or_insert_with(|| {
                self.blocks.push((value, parent));
                self.blocks.len()
            })
        };
        format!("leave{}", values.iter().fold(0, block))
    }
}

impl Printer<'_> {
    pub fn write_exits(&mut self) {
        self.start_block("leave0".into());
        line!(self, "call void @augury.exit(ptr %machine, ptr %scratch)");
        if self.is_entry {
            line!(self, "ret i1 false");
        } else {
            let left = self.temporary(format!("insertvalue {} undef, i1 true, 0", return_type(self.function)));
            line!(self, "ret {} {left}", return_type(self.function));
        }
        // For each block, the first word that is free after it. Word zero is the exit's id.
        let mut ends = vec![1];
        for (value, parent) in std::mem::take(&mut self.exits.blocks) {
            self.start_block(format!("leave{}", ends.len()));
            let mut words = self.typed_words(&[value]);
            if self.function.kind(value) == Kind::Bool {
                words[0] = format!("i64 {}", self.temporary(format!("zext {} to i64", words[0])));
            }
            self.spill(ends[parent], &words);
            ends.push(ends[parent] + self.function.kind(value).words());
            self.scratch_words = self.scratch_words.max(ends[ends.len() - 1]);
            line!(self, "br label %leave{parent}");
        }
    }
}
