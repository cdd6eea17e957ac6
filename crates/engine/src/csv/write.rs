//! Formats rows with the cells that `csv.writer` would write.

use augury_runtime::numeral::{write_float_repr, write_int};
use augury_runtime::{Str, Tag, Value};

#[derive(Clone, Copy, PartialEq)]
pub struct Writer {
    pub delimiter: u8,
    /// Puts `'` before text that a spreadsheet would take for a formula.
    pub escapes_formulas: bool,
}

impl Writer {
    /// Appends a row. If a cell needs CPython to format it or to refuse it, appends nothing and gives false.
    #[inline]
    pub fn write_row<'a>(&self, out: &mut Vec<u8>, cells: impl IntoIterator<Item = &'a Value>) -> bool {
        let start = out.len();
        let mut count = 0;
        for cell in cells {
            if count > 0 {
                out.push(self.delimiter);
            }
            count += 1;
            if !self.write_cell(out, cell) {
                out.truncate(start);
                return false;
            }
        }
        self.end_row(out, start, count);
        true
    }

    /// Ends the row of `count` cells that began at `start`.
    #[inline]
    pub fn end_row(&self, out: &mut Vec<u8>, start: usize, count: usize) {
        // One empty cell would be a blank line, which is no row.
        if count == 1 && out.len() == start {
            out.extend_from_slice(b"\"\"");
        }
        out.push(b'\n');
    }

    #[inline]
    pub fn write_cell(&self, out: &mut Vec<u8>, cell: &Value) -> bool {
        match cell.tag() {
            Tag::None => {}
            Tag::Bool => out.extend_from_slice(if cell.bits() != 0 { b"True" } else { b"False" }),
            Tag::Int => write_int(out, cell.bits() as i64),
            Tag::Float => write_float_repr(out, f64::from_bits(cell.bits())),
            _ => match Str::of(cell) {
                // A surrogate is not valid UTF-8.
                Some(text) if text.is_ascii() || simdutf8::basic::from_utf8(text.bytes()).is_ok() => {
                    self.write_text(out, text.bytes());
                }
                _ => return false,
            },
        }
        true
    }

    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let is_formula = self.escapes_formulas && matches!(text, [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..]);
        let is_special = |byte: u8| (byte == self.delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        // Without an early exit, the compiler vectorizes this.
        let needs_quotes = text.iter().fold(false, |found, &byte| found | is_special(byte));
        if needs_quotes {
            out.push(b'"');
        }
        if is_formula {
            out.push(b'\'');
        }
        if !needs_quotes {
            return out.extend_from_slice(text);
        }
        for part in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(part);
            if part.ends_with(b"\"") {
                out.push(b'"');
            }
        }
        out.push(b'"');
    }
}
