//! Deciding all the rows of a table's slice at once, with the loop that [`augury_optimize::sieve`] makes.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use augury_engine::arrow::{self, Array, encode, encode_block, encode_words};
use augury_optimize::sieve::{Cell, KEPT, Plan, ROWS, UNDECIDED};
use augury_runtime::{Tag, Value};

use super::ledger::Tally;
use super::table::Slice;
use crate::jit::Pinned;

pub(super) struct Sieve {
    pub code: Pinned,
    pub plan: Plan,
}

/// The verdicts on the rows of a slice, and the cells of those that are kept.
pub(super) struct Sifted<'a> {
    events: &'a [u8],
    rows: Range<usize>,
    verdicts: Vec<u8>,
    outputs: Vec<Output<'a>>,
}

enum Output<'a> {
    Words(Tag, Cow<'a, [u64]>),
    Cells(&'a Array<'a>),
}

impl Sieve {
    /// `None` if the slice's columns are not what the loop was made for.
    pub(super) fn sift<'a>(&'a self, slice: &'a Slice) -> Option<Sifted<'a>> {
        let (rows, mut verdicts) = (slice.range.clone(), vec![UNDECIDED; slice.range.len()]);
        let input = |&(position, tag): &(usize, Tag)| slice.array(position).filter(|it| it.number_tag() == Some(tag));
        let inputs = self.plan.inputs.iter().map(input).collect::<Option<Vec<_>>>()?;
        let numbers: Vec<_> = inputs.iter().map(|array| array.numbers(rows.clone())).collect();
        let output = |cell: &Cell| match *cell {
            Cell::Computed(tag) => Some(Output::Words(tag, vec![0; rows.len()].into())),
            Cell::Copied(position) => slice.array(position).map(|array| match array.number_tag() {
                Some(tag) if array.nulls(rows.clone()).next().is_none() => {
                    Output::Words(tag, array.numbers(rows.clone()))
                }
                _ => Output::Cells(array),
            }),
        };
        let mut outputs = self.plan.cells.iter().map(output).collect::<Option<Vec<_>>>()?;

        let mut columns: Vec<_> = numbers.iter().map(|words| words.as_ptr().expose_provenance()).collect();
        for (cell, output) in self.plan.cells.iter().zip(&mut outputs) {
            if let (Cell::Computed(_), Output::Words(_, words)) = (cell, output) {
                columns.push(words.to_mut().as_mut_ptr().expose_provenance());
            }
        }
        let never = AtomicBool::new(false);
        let runner = self.code.runner(&never);
        for (first, verdicts) in (0..).step_by(ROWS).zip(verdicts.chunks_mut(ROWS)) {
            let words = [verdicts.len(), verdicts.as_mut_ptr().expose_provenance()];
            let words = words.into_iter().chain(columns.iter().map(|address| address + 8 * first));
            runner.run(&words.map(|word| Value::from(word as i64)).collect::<Vec<_>>())?;
        }

        inputs
            .iter()
            .flat_map(|array| array.nulls(rows.clone()))
            .for_each(|row| verdicts[row - rows.start] = UNDECIDED);
        for output in &outputs {
            let Output::Cells(array) = output else { continue };
            for (row, verdict) in rows.clone().zip(&mut verdicts).filter(|(_, verdict)| **verdict == KEPT) {
                // SAFETY: the value is gone at once.
                if unsafe { array.get(row) }.is_none_or(|cell| arrow::Cell::of(&cell).tag == Tag::Object) {
                    *verdict = UNDECIDED;
                }
            }
        }
        Some(Sifted { events: &self.plan.events, rows, verdicts, outputs })
    }
}

impl Sifted<'_> {
    pub(super) fn undecided(&self) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(UNDECIDED, &self.verdicts).map(|position| self.rows.start + position)
    }

    /// Counts the rows of a run in which all are decided, and appends the cells of those that are kept to `out`.
    pub(super) fn take(&self, rows: Range<usize>, tally: &mut Tally, out: &mut Vec<u8>) {
        let span = rows.start - self.rows.start..rows.end - self.rows.start;
        let verdicts = &self.verdicts[span.clone()];
        let count = |verdict| memchr::memchr_iter(verdict, verdicts).count();
        self.events.iter().for_each(|&event| tally.note_events(event.into(), count(event) as u64));
        let kept = count(KEPT);
        tally.written += kept as u64;
        tally.finished += verdicts.len() as u64;
        tally.vectorized += verdicts.len() as u64;
        if kept == 0 || self.outputs.is_empty() {
            return;
        }

        // This has no branch that could be mispredicted.
        let (mut positions, mut next) = (vec![0; kept + 1], 0);
        for (position, &verdict) in span.zip(verdicts) {
            positions[next] = position as u32;
            next += usize::from(verdict == KEPT);
        }
        encode_block(out, kept);
        for output in &self.outputs {
            match output {
                Output::Words(tag, words) => encode_words(out, *tag, words, &positions[..kept]),
                Output::Cells(array) => positions[..kept].iter().for_each(|&position| {
                    // SAFETY: the value is gone at once.
                    encode(
                        out,
                        &unsafe { array.get(self.rows.start + position as usize) }.expect("it was read before"),
                    );
                }),
            }
        }
    }
}
