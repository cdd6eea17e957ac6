//! What a worker does with a part of the source. Nothing here can be seen by Python until `job` accepts it.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use augury_engine::Scanned;
use augury_runtime::{Sequence, Value};
use pyo3::prelude::*;

use super::sink::{CsvForm, Product};
use super::source::Part;
use crate::jit::Pinned;

/// A part, or why there is none.
pub(super) type Task = augury_engine::Result<Part>;

/// Machine code for the workers, and what they are to make of its results.
pub(super) struct Orders {
    pub code: Arc<Pinned>,
    pub product: Product,
    /// Set when the results will be discarded. It also stops machine code in the middle of a row.
    pub is_cancelled: AtomicBool,
}

/// What became of the rows of one part.
#[derive(Default)]
pub(super) struct Batch {
    pub given_back: Vec<GivenBack>,
    pub total: Progress,
    pub text: Vec<u8>,
    /// Each row that was kept, and how many had been finished with it.
    pub objects: Vec<(Py<PyAny>, u64)>,
    pub scanned: Scanned,
}

pub(super) struct GivenBack {
    pub row: Range<usize>,
    pub before: Progress,
}

/// How much machine code had done at some point of a batch.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub finished: u64,
    pub kept: u64,
    pub text_length: usize,
}

/// Scans a part whose rows have `arity` arguments. Without `orders`, every row is given back.
pub(super) fn work(task: &mut Task, arity: usize, orders: Option<&Orders>) -> PyResult<Batch> {
    if let Ok(Part::Chunk(chunk)) = task
        && let Err(error) = chunk.load()
    {
        *task = Err(error);
    }
    let Ok(part) = task else { return Ok(Batch::default()) };
    let Some(orders) = orders else { return Ok(give_back_all(part, arity)) };
    match &orders.product {
        Product::Count => Ok(run(part, arity, orders, |_, _, _| true)),
        Product::Csv(form) => Ok(format(part, arity, orders, form)),
        Product::Objects => collect(part, arity, orders),
    }
}

fn give_back_all(part: &Part, arity: usize) -> Batch {
    let mut given_back = Vec::new();
    // SAFETY: the arguments are not used.
    let scanned = unsafe {
        part.scan(&vec![false; arity], |row, _| {
            given_back.push(GivenBack { row, before: Progress::default() });
            ControlFlow::Continue(())
        })
    };
    Batch { given_back, scanned, ..Batch::default() }
}

fn format(part: &Part, arity: usize, orders: &Orders, form: &CsvForm) -> Batch {
    run(part, arity, orders, |result, text, _| form.write_value(text, &result))
}

/// The worker boxes its own results, since a counted value must stay on its thread.
fn collect(part: &Part, arity: usize, orders: &Orders) -> PyResult<Batch> {
    let mut rows = Vec::new();
    let mut batch = run(part, arity, orders, |result, _, finished| {
        let row = Sequence::of(&result).and_then(|result| result.get(0));
        row.map(|row| rows.push((row, finished + 1))).is_some()
    });
    if !rows.is_empty() && !orders.is_cancelled.load(Ordering::Relaxed) {
        batch.objects = Python::attach(|py| {
            let boxed = |(row, finished)| Ok((augury_objects::to_python(py, &row)?.unbind(), finished));
            rows.into_iter().map(boxed).collect::<PyResult<_>>()
        })?;
    }
    Ok(batch)
}

/// Runs machine code on each row. `keep` gets each result with the number of rows finished before it, and may refuse
/// it. The results borrow from `part` and `orders`.
fn run(part: &Part, arity: usize, orders: &Orders, mut keep: impl FnMut(Value, &mut Vec<u8>, u64) -> bool) -> Batch {
    let wanted: Vec<_> = (0..arity).map(|index| orders.code.uses_argument(index)).collect();
    let runner = orders.code.runner(&orders.is_cancelled);
    let (mut given_back, mut total, mut text) = (Vec::new(), Progress::default(), Vec::new());
    let visit = |row, args: Option<&[Value]>| {
        if orders.is_cancelled.load(Ordering::Relaxed) {
            return ControlFlow::Break(());
        }
        let is_finished = args.and_then(|args| runner.run(args)).is_some_and(|result| {
            if result.tag() == Value::NONE.tag() {
                return true;
            }
            let is_kept = keep(result, &mut text, total.finished);
            total.kept += u64::from(is_kept);
            is_kept
        });
        if is_finished {
            total.finished += 1;
        } else {
            given_back.push(GivenBack { row, before: Progress { text_length: text.len(), ..total } });
        }
        ControlFlow::Continue(())
    };
    // SAFETY: the callers are done with every result before `work` gives up the part.
    let scanned = unsafe { part.scan(&wanted, visit) };
    Batch { given_back, total: Progress { text_length: text.len(), ..total }, text, objects: Vec::new(), scanned }
}
