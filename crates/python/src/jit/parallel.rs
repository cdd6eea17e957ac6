//! `f.map` on all cores.
//!
//! For one round, this thread keeps the GIL and runs no Python, so every thread can read the rows in place. None can
//! write to them. The results are then accepted in order, and a row that machine code gave back is done again here.
//! If that row may have changed what the later ones read, their results are dropped.
//!
//! The columns of another engine are out of Python's reach. If the globals are small too, the round reads copies, and
//! is *sealed*. Comparing them shows whether the later results still hold, whatever a row has called. And a sealed
//! round needs no GIL, so a batch that is too short for threads of our own leaves the other cores to the engine's.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use augury_objects::Hold;
use augury_runtime::{Tags, Value};
use augury_tracer::Effects;
use pyo3::prelude::*;

use super::columns::{Column, View};
use super::mapping::{Mapping, is_skipped};
use super::options;
use super::pinned::{Pinned, Sharing};
use super::results::{Results, Unboxed};
use super::speculation::{Path, Speculation};
use super::unit::Unit;

/// A round keeps signals and other Python threads waiting, so it is short.
const ROUND: Duration = Duration::from_millis(20);
/// Less work is not worth starting threads for.
const LEAST_WORK: Duration = Duration::from_micros(250);
/// A quicker row takes longer to box than to compute, and boxing is not shared.
const LEAST_PER_ROW: Duration = Duration::from_nanos(50);
/// A sealed batch that takes between these times runs on its own thread, without the GIL.
const DETACHED_WORK: Range<Duration> = Duration::from_micros(20)..Duration::from_millis(4);
/// Globals that take longer to copy are read in place from then on.
const LONGEST_COPY: Duration = Duration::from_micros(100);
const MOST_ROWS: usize = 1 << 16;

/// The results of some rows.
struct Part {
    index: usize,
    /// Between any two is a row that machine code has given back.
    stretches: Vec<Unboxed>,
    /// Whether a cell was an object that can change, or can hold one.
    has_holders: bool,
}

// SAFETY: a part is handed over when its thread has ended, so no two threads count the same reference.
unsafe impl Send for Part {}

/// Gives the time that a row took on one thread, unless there was no round, or it was cut short.
pub fn run_round<'py>(
    mapping: &mut Mapping<'_, 'py>,
    speculation: &Speculation,
    unit: &Unit,
    defaults: &[Bound<'py, PyAny>],
    per_row: Duration,
) -> PyResult<Option<Duration>> {
    let (py, first, threads) = (mapping.py, mapping.results.len(), options::threads());
    let affordable = (ROUND.as_nanos() / per_row.as_nanos().max(1)).max(1) as usize * threads;
    let count = affordable.min(MOST_ROWS).min(mapping.length().saturating_sub(first));
    let pace = &mapping.target.pace;
    let may_seal = mapping.is_private && defaults.is_empty() && pace.slow_copies.get() < 3;
    let may_detach = may_seal
        && DETACHED_WORK.contains(&per_row.saturating_mul(mapping.length().try_into().unwrap_or(u32::MAX)))
        && mapping.columns.iter().all(|column| matches!(column, Column::Packed(_)));
    let is_worth_threads = threads > 1
        && (per_row >= LEAST_PER_ROW || !mapping.results.are_boxed())
        && per_row * (count as u32) >= LEAST_WORK;
    if count < 2 || unit.image.needs_gil || unit.image.writes_arrays || !(may_detach || is_worth_threads) {
        return Ok(None);
    }
    let start = Instant::now();
    let copied = may_seal.then(|| Pinned::new(py, unit, Sharing::CopiedIfSmall)).flatten();
    if may_seal {
        // One slow copy may only mean that this thread has lost its processor.
        let is_slow = copied.is_none() || start.elapsed() > LONGEST_COPY.max(per_row * count as u32 / 16);
        pace.slow_copies.update(|count| if is_slow { count + 1 } else { 0 });
    }
    let is_copied = copied.is_some();
    let in_place = || is_worth_threads.then(|| Pinned::new(py, unit, Sharing::InPlace)).flatten();
    let Some(pinned) = copied.or_else(in_place) else { return Ok(None) };
    let is_read = |index| pinned.uses_argument(index) || !mapping.skipped.is_empty();
    let views = mapping.columns.iter().map(|column| column.view());
    let views = views.chain(defaults.iter().map(|default| View::Same(default.as_ptr())));
    let views: Vec<_> = views.enumerate().filter(|&(index, _)| is_read(index)).collect();
    let round = Round {
        views: &views,
        columns: mapping.columns.len(),
        skipped: mapping.skipped,
        width: mapping.columns.len() + defaults.len(),
        results: mapping.results,
    };
    let compute = |threads: usize| {
        let start = Instant::now();
        let parts = round.compute(&pinned, first..first + count, threads, start + (5 * ROUND).max(4 * per_row));
        (parts, start.elapsed() * threads as u32 / count as u32)
    };
    let (parts, per_row) = if may_detach && is_copied { py.detach(|| compute(1)) } else { compute(threads) };
    let is_sealed = is_copied && !parts.iter().any(|part| part.has_holders);
    // The values borrow from what Python may change, so all are boxed before any row is done again.
    let mut stretches = Vec::new();
    for part in parts {
        for (position, stretch) in part.stretches.into_iter().enumerate() {
            stretches.push((position > 0, stretch.boxed(py)?));
        }
    }

    let mut redone = 0;
    for (follows_gap, stretch) in stretches {
        if follows_gap && is_skipped(mapping.skipped, mapping.results.len()) {
            // Only CPython has a value for one of its cells.
            break;
        } else if follows_gap {
            redone += 1;
            let parameters = [mapping.row(mapping.results.len())?, defaults.to_vec()].concat();
            let ((result, path), effects) = if is_sealed {
                (speculation.call(py, &parameters), Effects::UNKNOWN)
            } else {
                let (result, effects) = speculation.observe(py, &parameters);
                ((result, Path::Interpreted), effects)
            };
            mapping.accept(result, path)?;
            let is_frequent = redone > 8 + (mapping.results.len() - first) / 8;
            if is_frequent || !(is_sealed || has_no_effects(&effects)) || !pinned.survives(py, &effects) {
                mapping.pause = (mapping.pause.1, mapping.pause.1.saturating_mul(2));
                break;
            }
        }
        let skipped = mapping.skipped.iter().skip(mapping.results.len()).take(stretch.len());
        let calls = (stretch.len() - skipped.filter(|&&byte| byte != 0).count()) as u64;
        speculation.successes.update(|count| count + calls);
        mapping.target.count(Path::Native, calls);
        mapping.results.append(stretch);
    }
    pinned.teach(unit);
    Ok((mapping.results.len() == first + count).then_some(per_row))
}

fn has_no_effects(effects: &Effects) -> bool {
    !effects.is_unknown && effects.written.is_empty()
}

/// What the threads of a round share.
struct Round<'a> {
    /// The arguments that the code uses, each with its position.
    views: &'a [(usize, View<'a>)],
    /// How many arguments there are, and how many of them are columns. The rest are defaults.
    width: usize,
    columns: usize,
    skipped: &'a [u8],
    results: &'a Results,
}

// SAFETY: the threads only read, and nothing changes the objects during the round.
unsafe impl Sync for Round<'_> {}

impl Round<'_> {
    fn compute(&self, pinned: &Pinned, rows: Range<usize>, threads: usize, deadline: Instant) -> Vec<Part> {
        let rows_per_part = rows.len().div_ceil(if threads == 1 { 1 } else { 16 * threads });
        let (next, is_cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            let runner = pinned.runner_until(&is_cancelled, Some(deadline));
            let (mut arguments, mut parts) = (vec![Value::NONE; self.width], Vec::new());
            // Once the time is up, each long row would run until its first poll.
            let mut is_late = false;
            while let index = next.fetch_add(1, Relaxed)
                && let start = rows.start + index * rows_per_part
                && start < rows.end
            {
                let (mut stretches, mut open) = (Vec::new(), Unboxed::like(self.results, rows_per_part));
                let mut has_holders = false;
                for row in start..rows.end.min(start + rows_per_part) {
                    let result = self.fill(&mut arguments, row, &mut has_holders).and_then(|()| {
                        match is_skipped(self.skipped, row) {
                            false if is_late => None,
                            false => runner.run(&arguments),
                            true if self.columns == 1 => Some(arguments[0].clone()),
                            true => Some(Value::NONE),
                        }
                    });
                    match result {
                        Some(result) => open.push(result),
                        None => {
                            stretches.push(std::mem::replace(&mut open, Unboxed::like(self.results, 0)));
                            is_late = is_late || Instant::now() > deadline;
                        }
                    }
                }
                stretches.push(open);
                parts.push(Part { index, stretches, has_holders });
            }
            parts
        };
        let mut parts = on_threads(threads, work);
        parts.sort_by_key(|part| part.index);
        parts
    }

    #[inline(always)]
    fn fill(&self, arguments: &mut [Value], row: usize, has_holders: &mut bool) -> Option<()> {
        for &(position, view) in self.views {
            // SAFETY: the row is within each column, which keeps its cells alive and unchanged during the round.
            arguments[position] = unsafe { view.get(row, Hold::Pinned) }?;
            *has_holders |= matches!(view, View::List(_)) && Tags::HOLDERS.has(arguments[position].tag());
        }
        Some(())
    }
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
