//! Goes through the rows of a chunk: by the index while they are regular, and one at a time where they are not.

use std::ops::{ControlFlow, Range};

use augury_runtime::Value;

use super::cell::Cells;
use super::index::{BATCH_SIZE, Index};
use super::layout::Record;
use crate::{Decoded, lines};

/// Visits the rows that are wholly in `extent`, as [`crate::Chunk::scan`] describes, and gives the end of the last.
pub(crate) fn scan(
    cells: &Cells,
    extent: Range<usize>,
    is_all: bool,
    wanted: &[bool],
    values: &mut [Value],
    mut visit: impl FnMut(Range<usize>, Option<&[Value]>) -> ControlFlow<()>,
) -> usize {
    let (layout, data) = (cells.layout, cells.data);
    let (width, padding) = (layout.columns.len(), layout.padding);
    let in_use = layout.columns.iter().enumerate().filter(|&(column, _)| wanted[column]);
    let in_use: Vec<_> = in_use.map(|(column, &(cell, kind))| (column, cell, kind, cells.plain_kind(kind))).collect();
    let (mut index, mut spans) = (Index::new(), Vec::new());
    let batch_size = if layout.dialect.skips_spaces { 0 } else { BATCH_SIZE.min(layout.dialect.max_row_size) };

    let mut position = extent.start;
    while position < extent.end {
        let base = position;
        index.build(&data[base..extent.end.min(base + batch_size)], &layout.dialect);
        let mut records = index.records();
        loop {
            let start = position;
            let ends = records.next();
            let cell_end = |ends: &[u16], cell: usize| base + usize::from(ends[cell]);
            let is_regular = |ends: &&[u16]| {
                ends.len() == width + padding
                    && cell_end(ends, width - 1) - start >= width
                    && usize::from(ends[ends.len() - 1] - ends[width - 1]) == padding
            };
            let mut is_row = true;
            if let Some(ends) = ends.filter(is_regular) {
                for &(column, cell, kind, plain_kind) in &in_use {
                    let cell_start = if cell == 0 { start } else { cell_end(ends, cell - 1) + 1 };
                    let (span, value) = (cell_start..cell_end(ends, cell), &mut values[column]);
                    match cells.read_plain(span.clone(), plain_kind) {
                        Some(plain) => *value = plain,
                        None => cells.read(span, kind, index.has_escapes, value),
                    }
                }
                position = lines::after(data, cell_end(ends, ends.len() - 1));
            } else if ends.is_none() && position > base {
                break;
            } else {
                let record = layout.read(data, start, is_all, &mut spans);
                let Some((record, end)) = record.filter(|&(_, end)| end <= extent.end) else { return start };
                is_row = matches!(record, Record::Row);
                if is_row {
                    for &(column, cell, kind, _) in &in_use {
                        cells.read(spans[cell].clone(), kind, true, &mut values[column]);
                    }
                }
                position = end;
                // The index holds no more, or it took stray quotes for a pair.
                if ends.is_none_or(|ends| end != lines::after(data, cell_end(ends, ends.len() - 1))) {
                    records.by_ref().for_each(drop);
                }
            }
            if visit(start..position, is_row.then_some(values)).is_break() {
                return position;
            }
        }
    }
    position
}

/// Appends the value of every column of the record at `start`, which [`scan`] found.
pub(crate) fn decode(cells: &Cells, start: usize, values: &mut Vec<Value>) -> Decoded {
    let layout = cells.layout;
    let mut spans = Vec::with_capacity(layout.columns.len());
    match layout.read(cells.data, start, true, &mut spans).expect("nothing follows the data").0 {
        Record::Blank => Decoded::Blank,
        Record::Malformed(fault) => Decoded::Malformed(layout.message(fault)),
        Record::Row => {
            values.resize(layout.columns.len(), Value::NONE);
            for (value, &(cell, kind)) in values.iter_mut().zip(&layout.columns) {
                cells.read(spans[cell].clone(), kind, true, value);
            }
            Decoded::Cells
        }
    }
}
