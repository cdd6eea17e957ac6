//! `f.map` on all cores.
//!
//! For one round, this thread keeps the GIL and runs no Python, so every thread can read the rows in place. None can
//! write to them. The results are then accepted in order, and a row that machine code gave back is done again here.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use augury_objects::{Hold, to_python, unbox};
use augury_runtime::Value;
use augury_tracer::Effects;
use pyo3::prelude::*;

use super::mapping::Mapping;
use super::options;
use super::pinned::{Pinned, Sharing};
use super::speculation::{Path, Speculation};
use super::unit::Unit;

/// A round keeps signals and other Python threads waiting, so it is short.
const ROUND: Duration = Duration::from_millis(20);
/// Less work is not worth starting threads for.
const LEAST_WORK: Duration = Duration::from_micros(500);
/// A quicker row takes longer to box than to compute, and boxing is not shared.
const LEAST_PER_ROW: Duration = Duration::from_nanos(50);
const MOST_ROWS: usize = 1 << 16;

/// The results of some rows.
struct Part {
    index: usize,
    results: Vec<Option<Value>>,
}

// SAFETY: a part is handed over when its thread has ended, so no two threads count the same reference.
unsafe impl Send for Part {}

pub fn run_round<'py>(
    mapping: &mut Mapping<'_, 'py>,
    speculation: &Speculation,
    unit: &Unit,
    defaults: &[Bound<'py, PyAny>],
    per_row: Duration,
) -> PyResult<()> {
    let (py, first, threads) = (mapping.py, mapping.results.len(), options::threads());
    let affordable = (ROUND.as_nanos() / per_row.as_nanos().max(1)).max(1) as usize * threads;
    let count = affordable.min(MOST_ROWS).min(mapping.length().saturating_sub(first));
    if threads < 2
        || count < 2
        || unit.image.needs_gil
        || unit.image.writes_arrays
        || per_row < LEAST_PER_ROW
        || per_row * (count as u32) < LEAST_WORK
    {
        return Ok(());
    }
    let Some(pinned) = Pinned::new(py, unit, Sharing::InPlace) else { return Ok(()) };
    let cell = |column: usize, row: usize| match mapping.columns.get(column) {
        // SAFETY: the index is within the list.
        Some(list) => unsafe { pyo3::ffi::PyList_GET_ITEM(list.as_ptr(), row as isize) },
        None => defaults[column - mapping.columns.len()].as_ptr(),
    };
    let width = mapping.columns.len() + defaults.len();
    let cells: Vec<usize> =
        (first..first + count).flat_map(|row| (0..width).map(move |column| cell(column, row) as usize)).collect();
    let parts = compute(&pinned, &cells, width, threads, Instant::now() + (5 * ROUND).max(4 * per_row));
    let results = parts
        .iter()
        .flat_map(|part| &part.results)
        .map(|result| result.as_ref().map(|result| to_python(py, result)).transpose())
        .collect::<PyResult<Vec<_>>>()?;
    drop(parts);

    let mut redone = 0;
    for (index, result) in (first..).zip(results) {
        if let Some(result) = result {
            speculation.successes.update(|count| count + 1);
            mapping.accept(Ok(result), Path::Native)?;
            continue;
        }
        redone += 1;
        let parameters = [mapping.row(index)?, defaults.to_vec()].concat();
        let (result, effects) = speculation.observe(py, &parameters);
        mapping.accept(result, Path::Interpreted)?;
        if redone > 8 + (index - first) / 8 || !has_no_effects(&effects) || !pinned.survives(py, &effects) {
            mapping.pause = (mapping.pause.1, mapping.pause.1.saturating_mul(2));
            break;
        }
    }
    pinned.teach(unit);
    Ok(())
}

fn has_no_effects(effects: &Effects) -> bool {
    !effects.is_unknown && effects.written.is_empty()
}

/// Runs every row of `cells`, which are the addresses of objects.
fn compute(pinned: &Pinned, cells: &[usize], width: usize, threads: usize, deadline: Instant) -> Vec<Part> {
    let rows_per_part = (cells.len() / width).div_ceil(8 * threads);
    let (next, is_cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        let (runner, mut arguments) = (pinned.runner_until(&is_cancelled, Some(deadline)), Vec::with_capacity(width));
        let mut parts = Vec::new();
        while let index = next.fetch_add(1, Relaxed)
            && let Some(rows) = cells.chunks(rows_per_part * width).nth(index)
        {
            let mut part = Part { index, results: Vec::with_capacity(rows_per_part) };
            for row in rows.chunks(width) {
                // SAFETY: the lists keep the objects alive, and nothing changes them during the round.
                arguments.extend(row.iter().map(|&cell| unsafe { unbox(cell as *mut _, Hold::Pinned) }));
                part.results.push(runner.run(&arguments));
                arguments.clear();
            }
            parts.push(part);
        }
        parts
    };
    let mut parts = on_threads(threads, work);
    parts.sort_by_key(|part| part.index);
    parts
}

/// What `work` gives on this thread and on as many more as can be started, up to `threads` in all.
pub fn on_threads<T: Send>(threads: usize, work: impl Fn() -> Vec<T> + Send + Copy) -> Vec<T> {
    std::thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let own = work();
        helpers.into_iter().flat_map(|helper| helper.join().expect("machine code does not panic")).chain(own).collect()
    })
}
