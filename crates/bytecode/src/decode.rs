//! The bytes of a code object, as instructions.

use crate::Source;

pub struct Raw<'a> {
    pub name: &'a str,
    pub arg: u32,
    /// Where jumps to this instruction go: before its `EXTENDED_ARG` prefixes.
    pub start: u32,
    pub offset: u32,
    /// Where the next instruction starts. Jumps count from there.
    pub next: u32,
    pub handler: Option<Handler>,
}

impl Raw<'_> {
    /// Where it goes, if it is a jump.
    pub fn target(&self) -> u32 {
        let distance = self.arg.saturating_mul(2);
        if self.name.contains("BACKWARD") {
            self.next.wrapping_sub(distance)
        } else {
            self.next.saturating_add(distance)
        }
    }
}

/// An entry of the exception table.
#[derive(Clone, Copy)]
pub struct Handler {
    pub target: u32,
    /// How much of the stack is kept.
    pub depth: u32,
    pub pushes_offset: bool,
}

pub fn instructions<'a>(source: &Source<'a>) -> Vec<Raw<'a>> {
    let handlers = handlers(source.exception_table);
    let mut all: Vec<Raw> = Vec::new();
    let (mut start, mut prefix) = (0, 0_u32);
    for (offset, pair) in (0..).step_by(2).zip(source.code.chunks_exact(2)) {
        let name = source.opcode_names.get(usize::from(pair[0])).map_or("?", String::as_str);
        let arg = prefix << 8 | u32::from(pair[1]);
        match (name, all.last_mut()) {
            ("EXTENDED_ARG", _) => {
                prefix = arg;
                continue;
            }
            ("CACHE", Some(last)) => last.next = offset + 2,
            _ => {
                let handler = handlers.iter().find(|(range, _)| range.contains(&offset)).map(|entry| entry.1);
                all.push(Raw { name, arg, start, offset, next: offset + 2, handler });
            }
        }
        (start, prefix) = (offset + 2, 0);
    }
    all
}

fn handlers(table: &[u8]) -> Vec<(std::ops::Range<u32>, Handler)> {
    // Each number is written six bits at a time, most significant first, with bit 6 saying that more follow.
    let numbers: Vec<u32> = table
        .split_inclusive(|byte| byte & 64 == 0)
        .map(|bytes| bytes.iter().fold(0, |number, byte| number << 6 | u32::from(byte & 63)))
        .collect();
    let entry = |fields: &[u32]| {
        let handler = Handler { target: fields[2] << 1, depth: fields[3] >> 1, pushes_offset: fields[3] & 1 != 0 };
        (fields[0] << 1..fields[0].saturating_add(fields[1]) << 1, handler)
    };
    numbers.chunks_exact(4).map(entry).collect()
}
