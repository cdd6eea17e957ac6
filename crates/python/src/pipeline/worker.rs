//! What a worker does with a part of the source. Nothing here can be seen by Python until `job` accepts it.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use augury_engine::{Decoded, Scanned};
use augury_objects::Hold;
use augury_runtime::{Mapping, Sequence, Tag, Value};
use pyo3::prelude::*;

use super::columns::encode_row;
use super::ledger::Tally;
use super::sifting::Sieve;
use super::sink::{Product, Sink, is_frozen};
use super::source::Part;
use crate::allocator::with_budget;
use crate::jit::{Pinned, verify};

pub(super) struct Task {
    /// Or why there is none.
    pub part: PyResult<Part>,
    /// Whether its first row is known to be wanted. That one runs to its end, however slow or large.
    pub is_due: bool,
}

impl Task {
    pub(super) fn ahead(part: PyResult<Part>) -> Task {
        Task { part, is_due: false }
    }

    /// The rows from `position` on, after all before it have been accepted.
    pub(super) fn rest(mut part: Part, position: usize) -> Task {
        part.resume_at(position);
        Task { part: Ok(part), is_due: true }
    }
}

/// What ends a run early.
#[derive(Clone, Copy)]
enum Manner<'a> {
    Stoppable {
        must_stop: &'a AtomicBool,
        is_due: bool,
    },
    /// The first row that is given back does, since the next depend on it.
    Folding(Folding<'a>),
}

/// The most rows in a segment, where a `limit` may end the job in any. That one is redone row by row.
const ROWS_NEAR_LIMIT: u64 = 64;
/// How long machine code may keep the thread that has the GIL from its signals.
const LONGEST_TURN: Duration = Duration::from_millis(100);
/// The most bytes that a worker takes for the rows of a part, which may never be wanted. The rest then wait their turn.
const BUDGET: isize = 64 << 20;

thread_local! {
    /// That of this thread's latest batch. The next is likely to need as much.
    static TEXT_LENGTH: Cell<usize> = const { Cell::new(0) };
}

/// Machine code for the workers, and what they are to make of its results.
pub(super) struct Orders {
    pub code: Arc<Pinned>,
    pub terms: Terms,
    /// The arguments after a row's cells. Nothing in them ever changes, so workers read them in place.
    pub tables: Arc<[Py<PyAny>]>,
    /// Set when the results will be discarded. It also stops machine code in the middle of a row.
    pub is_cancelled: AtomicBool,
    /// It is made while the workers run.
    pub sieve: OnceLock<Option<Sieve>>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Terms {
    pub product: Product,
    /// Whether the stage gives a list of entries, and not just one.
    pub is_plural: bool,
    pub has_limit: bool,
    /// Whether a failing row is given back for its exception, and not just counted.
    pub reports_failures: bool,
}

/// What became of the rows of one part.
#[derive(Default)]
pub(super) struct Batch {
    pub segments: std::vec::IntoIter<Segment>,
    pub text: Vec<u8>,
    pub objects: Vec<Py<PyAny>>,
    pub scanned: Scanned,
    /// Whether it ends at the row that it gives back, because the next are folded into what that one leaves.
    pub is_cut_short: bool,
    pub has_mutable_totals: bool,
    /// The start of the rows that are still to do, if the worker was asked to stop or ran out of its budget.
    pub stopped_at: Option<usize>,
}

/// Rows that machine code finished, and the row after them if that was given back.
pub(super) struct Segment {
    /// Apart, since without machine code there is a segment for every row.
    pub finished: Option<Box<Finished>>,
    pub given_back: Option<GivenBack>,
}

#[derive(Default)]
pub(super) struct Finished {
    pub start: usize,
    pub tally: Tally,
    pub text: Range<usize>,
    pub values: Range<usize>,
}

pub(super) struct GivenBack {
    pub row: Range<usize>,
    pub trial: Trial,
}

/// How far machine code came with a row that is given back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trial {
    Untried,
    Left,
    /// Nowhere, since `verify` wants to see it.
    Sampled,
    /// To its end, which shows that it has no effects.
    Finished,
}

/// The totals of a part, which the stage gets as its last argument.
#[derive(Clone, Copy)]
struct Folding<'a> {
    totals: &'a Mapping,
    /// Whether they are CPython's. The run then has the GIL, and may put nothing there that could change in place.
    is_shared: bool,
    /// The start of a row that is to be given back untouched.
    stop: Option<usize>,
}

/// Scans a part whose rows have `arity` cells. Without `orders`, every row is given back.
pub(super) fn work(task: &mut Task, must_stop: &AtomicBool, arity: usize, orders: Option<&Orders>) -> PyResult<Batch> {
    augury_tracer::finalizing::guard_thread();
    let Ok(part) = &mut task.part else { return Ok(Batch::default()) };
    part.load()?;
    if part.past_span().is_some() {
        return Ok(Batch::default());
    }
    let Some(orders) = orders else { return give_back_all(part, arity) };
    let (mut batch, values) = match orders.terms.product {
        Product::Totals => fold(part, arity, orders)?,
        _ => with_budget(BUDGET, must_stop, || {
            run(part, arity, orders, Manner::Stoppable { must_stop, is_due: task.is_due })
        })?,
    };
    // The worker boxes its own results, since a counted value must stay on its thread.
    if !values.is_empty() && !orders.is_cancelled.load(Ordering::Relaxed) {
        batch.objects = Python::attach(|py| {
            values.into_iter().map(|row| Ok(augury_objects::to_python(py, &row)?.unbind())).collect::<PyResult<_>>()
        })?;
    }
    Ok(batch)
}

/// Folds the rows up to the first that is given back. The one value is the totals.
fn fold(part: &Part, arity: usize, orders: &Orders) -> PyResult<(Batch, Vec<Value>)> {
    let mut stop = None;
    loop {
        let totals = Mapping::new(Tag::Dict, Value::NONE, 0);
        let (batch, _) =
            run(part, arity, orders, Manner::Folding(Folding { totals: &totals, is_shared: false, stop }))?;
        let given_back = batch.segments.as_slice().first().and_then(|segment| segment.given_back.as_ref());
        // That row may have changed a total in place, and it is going to run again. So the totals are made anew.
        match given_back.map(|given_back| given_back.row.start) {
            Some(start) if batch.has_mutable_totals && stop != Some(start) => stop = Some(start),
            _ => return Ok((batch, vec![totals.into()])),
        }
    }
}

/// Goes on folding a part into totals that CPython has had, on the thread with the GIL.
pub(super) fn fold_on(part: &Part, arity: usize, orders: &Orders, sink: &Sink, py: Python<'_>) -> PyResult<Batch> {
    let Some(totals) = sink.current_totals(py).filter(|_| sink.has_frozen_totals()) else {
        return give_back_all(part, arity);
    };
    // SAFETY: the dict is alive, and this thread has the GIL.
    let totals = unsafe { augury_objects::unbox(totals.as_ptr(), Hold::Counted) };
    let totals = Mapping::of(&totals).expect("the totals are a dict");
    Ok(run(part, arity, orders, Manner::Folding(Folding { totals, is_shared: true, stop: None }))?.0)
}

fn give_back_all(part: &Part, arity: usize) -> PyResult<Batch> {
    let mut segments = Vec::new();
    // SAFETY: the arguments are not used.
    let scanned = unsafe {
        part.scan(&vec![false; arity], &mut vec![Value::NONE; arity], |row, _| {
            segments.push(Segment { finished: None, given_back: Some(GivenBack { row, trial: Trial::Untried }) });
            ControlFlow::Continue(())
        })
    }?;
    Ok(Batch { segments: segments.into_iter(), scanned, ..Batch::default() })
}

/// Runs machine code on each row. The values borrow from `part` and `orders`.
fn run(part: &Part, arity: usize, orders: &Orders, manner: Manner) -> PyResult<(Batch, Vec<Value>)> {
    let (folding, must_stop, due_row) = match manner {
        Manner::Stoppable { must_stop, is_due } => (None, must_stop, is_due.then(|| part.start())),
        Manner::Folding(folding) => (Some(folding), &orders.is_cancelled, None),
    };
    let wanted: Vec<_> = (0..arity).map(|index| orders.code.uses_argument(index)).collect();
    let mut arguments = vec![Value::NONE; arity];
    // SAFETY: the orders keep the tables alive, and nothing changes them.
    arguments.extend(orders.tables.iter().map(|table| unsafe { augury_objects::unbox(table.as_ptr(), Hold::Pinned) }));
    // SAFETY: the caller keeps the totals for longer than the arguments.
    arguments.extend(folding.map(|folding| unsafe { folding.totals.value().uncounted() }));
    let deadline = folding.filter(|folding| folding.is_shared).map(|_| Instant::now() + LONGEST_TURN);
    let stop = folding.and_then(|folding| folding.stop);
    let steady = orders.code.runner_until(&orders.is_cancelled, deadline);
    let stoppable = orders.code.runner(must_stop);
    let (mut stopped_at, verifies) = (None, verify::verifies());
    let mut harvest = Harvest {
        terms: &orders.terms,
        folding,
        has_mutable_totals: false,
        segments: Vec::new(),
        open: Finished { start: part.start(), ..Finished::default() },
        text: Vec::with_capacity((TEXT_LENGTH.get() * 9 / 8).min(BUDGET as usize / 4)),
        values: Vec::new(),
    };
    let mut visit = |harvest: &mut Harvest, row: Range<usize>, args: Option<&[Value]>| {
        if orders.is_cancelled.load(Ordering::Relaxed) {
            return ControlFlow::Break(());
        }
        let is_steady = folding.is_some() || due_row == Some(row.start);
        let runner = if is_steady { &steady } else { &stoppable };
        let is_stopped = || !is_steady && must_stop.load(Ordering::Relaxed);
        let is_sampled = verifies && verify::is_sampled(row.start as u64);
        let is_tried = stop != Some(row.start) && !is_sampled && !is_stopped();
        let result = args.filter(|_| is_tried).and_then(|args| runner.run(args));
        if is_stopped() {
            stopped_at = Some(row.start);
            return ControlFlow::Break(());
        }
        let is_finished = match &result {
            Some(result) => harvest.take(result),
            None => args.is_none() && harvest.pass_over(part.fault(row.clone())),
        };
        if !is_finished {
            let trial = match result {
                Some(_) => Trial::Finished,
                None if is_sampled => Trial::Sampled,
                None => Trial::Left,
            };
            harvest.close(row.end, Some(GivenBack { row, trial }));
            return if folding.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        }
        if orders.terms.has_limit && harvest.open.tally.finished == ROWS_NEAR_LIMIT {
            harvest.close(row.end, None);
        }
        ControlFlow::Continue(())
    };
    // Totals that CPython has had are folded into after each row that is given back, which is too often to sift.
    let sieve = orders.sieve.get().and_then(Option::as_ref).filter(|_| deadline.is_none());
    let sifted = if let Part::Table(slice) = part { sieve.and_then(|it| Some((slice, it.sift(slice)?))) } else { None };
    let mut scanned = Scanned::default();
    if let Some((slice, sifted)) = sifted {
        let mut next = slice.range.start;
        let visit_next = |row: Range<usize>, args: Option<&[Value]>| {
            let before = std::mem::replace(&mut next, row.end)..row.start;
            if !before.is_empty() {
                sifted.take(before, &mut harvest.open.tally, &mut harvest.text);
            }
            visit(&mut harvest, row, args)
        };
        // SAFETY: as below.
        if unsafe { slice.scan(sifted.undecided(), &wanted, &mut arguments, visit_next) }?.is_continue() {
            sifted.take(next..slice.range.end, &mut harvest.open.tally, &mut harvest.text);
        }
        let tallies = harvest.segments.iter().filter_map(|it| it.finished.as_deref()).chain([&harvest.open]);
        orders.code.successes.fetch_add(tallies.map(|it| it.tally.vectorized).sum(), Ordering::Relaxed);
    } else {
        // SAFETY: the callers are done with every result before they give up the part.
        scanned = unsafe { part.scan(&wanted, &mut arguments, |row, args| visit(&mut harvest, row, args)) }?;
    }
    harvest.close(0, None);
    let Harvest { segments, text, values, has_mutable_totals, .. } = harvest;
    TEXT_LENGTH.set(text.len());
    let is_cut_short = folding.is_some() && segments.len() > 1;
    Ok((
        Batch {
            segments: segments.into_iter(),
            text,
            objects: Vec::new(),
            scanned,
            is_cut_short,
            has_mutable_totals,
            stopped_at,
        },
        values,
    ))
}

/// A batch in the making.
struct Harvest<'a> {
    terms: &'a Terms,
    folding: Option<Folding<'a>>,
    has_mutable_totals: bool,
    segments: Vec<Segment>,
    open: Finished,
    text: Vec<u8>,
    values: Vec<Value>,
}

impl Harvest<'_> {
    /// Takes all that the stage gave for a row, or nothing.
    #[inline]
    fn take(&mut self, result: &Value) -> bool {
        let is_taken = if result.tag() == Tag::Int {
            self.open.tally.note_events(result.bits() as usize, 1);
            true
        } else if self.terms.is_plural {
            Sequence::of(result).is_some_and(|entries| self.take_entries(&entries.items()))
        } else {
            self.take_entries(std::slice::from_ref(result))
        };
        self.open.tally.finished += u64::from(is_taken);
        is_taken
    }

    fn take_entries(&mut self, entries: &[Value]) -> bool {
        let marks = (self.text.len(), self.values.len());
        let is_fit = entries.iter().all(|entry| match entry.tag() {
            Tag::Int => true,
            Tag::List => !self.terms.reports_failures && failure(entry).is_some(),
            _ => self.keep(entry),
        });
        if !is_fit {
            self.text.truncate(marks.0);
            self.values.truncate(marks.1);
            return false;
        }
        for entry in entries {
            match entry.tag() {
                Tag::Int => self.open.tally.note_events(entry.bits() as usize, 1),
                Tag::List => {
                    failure(entry).into_iter().for_each(|(step, class)| self.open.tally.note_failure(step, class))
                }
                _ => self.open.tally.written += 1,
            }
        }
        if let Some(Folding { totals, .. }) = self.folding {
            for [key, total] in self.values.as_chunks().0 {
                totals.insert(key, total.clone()).expect("`keep` has checked this");
            }
            self.values.clear();
        }
        true
    }

    #[inline]
    fn keep(&mut self, result: &Value) -> bool {
        match &self.terms.product {
            Product::Count => true,
            Product::Text(form) => form.write_value(&mut self.text, result),
            &Product::Columns { has_cells } => encode_row(has_cells, result, &mut self.text, &mut self.values),
            Product::Objects | Product::Totals => Sequence::of(result).is_some_and(|result| {
                let items = result.items();
                self.values.extend_from_slice(&items);
                self.folding.is_none_or(|Folding { totals, is_shared, .. }| {
                    let is_mutable = !is_frozen(&items[1], 0);
                    self.has_mutable_totals |= is_mutable;
                    !(is_mutable && is_shared) && totals.check_insert(&items[0], &items[1]).is_ok()
                })
            }),
        }
    }

    /// Counts a row that has no cells, unless CPython has to see it.
    #[cold]
    fn pass_over(&mut self, fault: Decoded) -> bool {
        match fault {
            Decoded::Blank => self.open.tally.blank += 1,
            Decoded::Malformed(_) if !self.terms.reports_failures => self.open.tally.malformed += 1,
            _ => return false,
        }
        true
    }

    /// Ends the open segment, and opens one at `next`.
    fn close(&mut self, next: usize, given_back: Option<GivenBack>) {
        let (text, values) = (self.text.len(), self.values.len());
        let opened = Finished { start: next, text: text..text, values: values..values, ..Finished::default() };
        let mut finished = std::mem::replace(&mut self.open, opened);
        (finished.text.end, finished.values.end) = (text, values);
        let is_empty = finished.tally.finished + finished.tally.blank + finished.tally.malformed == 0;
        self.segments.push(Segment { finished: (!is_empty).then(|| Box::new(finished)), given_back });
    }
}

/// The step and the address of the class, from the entry for a failure.
fn failure(entry: &Value) -> Option<(usize, usize)> {
    let entry = Sequence::of(entry)?;
    Some((entry.get(0)?.as_int()? as usize, entry.get(1)?.stand_in()? as usize))
}
