//! `prange`: the rounds of a loop on all cores.
//!
//! The loop becomes a function that runs a stretch of its rounds, and that is traced and compiled as any other. As in
//! [`super::parallel`], this thread keeps the GIL while the others run. A stretch that leaves machine code is finished
//! here, from the point at which it left.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use augury_abi::Tag;
use augury_ir::generic::{Pc, Register};
use augury_ir::unit::ExitId;
use augury_objects::{Hold, to_python, unbox};
use augury_runtime::Value;
use augury_tracer::operations::Position;
use augury_tracer::profile::Context;
use augury_tracer::rounds::{self, Reduction};
use augury_tracer::{Slot, Tracer, callee, prelude, tag_of};
use pyo3::prelude::*;
use pyo3::types::{PyRange, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

use super::options;
use super::pinned::{Pinned, Sharing};
use super::run::{Run, boxed, unboxed};
use super::speculation::{Manner, Path, Speculation, recursion_limit};
use super::unit::Unit;

/// A turn keeps signals and other Python threads waiting, so it is short.
const TURN: Duration = Duration::from_millis(30);
/// Less work is not worth starting threads for.
const LEAST_WORK: Duration = Duration::from_micros(200);
const STRETCHES_PER_THREAD: usize = 8;

/// `range`, with the promise that the rounds of a loop over it are independent but for reductions.
#[pyfunction]
#[pyo3(signature = (*bounds), text_signature = "(start, stop=..., step=..., /)")]
pub fn prange<'py>(bounds: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    bounds.py().get_type::<PyRange>().call1(bounds)
}

/// The loops of one function that have been split.
#[derive(Default)]
pub struct Loops {
    pub manner: Manner,
    known: RefCell<Vec<Rc<Loop>>>,
}

struct Loop {
    place: (Rc<Context>, Pc),
    speculation: Speculation,
    /// For each reduction, its position among the inputs.
    reductions: Vec<(usize, Reduction)>,
    /// How long a round has taken in machine code.
    pace: Cell<Option<Duration>>,
}

/// How a stretch has ended on its thread: with a result, or at some exits.
struct Ending(usize, Option<Value>, Vec<(ExitId, Vec<Value>)>);

// SAFETY: it is handed over when its thread has ended, so no two threads count the same reference.
unsafe impl Send for Ending {}

impl Loops {
    pub fn new(manner: Manner) -> Loops {
        Loops { manner, known: RefCell::default() }
    }

    /// Takes the first value, the count and the step of the range, and then the inputs. Gives the tuple of how many
    /// rounds were run and of the reductions, and whether CPython has helped.
    pub fn spread<'py>(
        &self,
        at: &Position<'_, 'py>,
        cells: Register,
        args: &[Slot<'py>],
    ) -> PyResult<(Bound<'py, PyAny>, bool)> {
        let py = at.home.py();
        let split = self.find(at, cells)?;
        let mut inputs: Vec<_> =
            args[3..].iter().map(|input| input.clone().unwrap_or(py.None().into_bound(py))).collect();
        let bounds = args[..3].iter().flatten().map(|bound| bound.extract()).collect::<PyResult<Vec<i64>>>()?;
        let mut job =
            Job { split: &split, bounds: [bounds[0], bounds[2]], inputs: &mut inputs, done: 0, is_mixed: false };
        let count = bounds[1] as usize;
        if args.iter().all(Option::is_some) {
            job.run(py, count.saturating_sub(1))?;
        }
        let (done, is_mixed) = (job.done.into_bound_py_any(py)?, job.is_mixed);
        let results = [done].into_iter().chain(split.reductions.iter().map(|&(at, _)| inputs[at].clone()));
        Ok((PyTuple::new(py, results.collect::<Vec<_>>())?.into_any(), is_mixed))
    }

    fn find(&self, at: &Position<'_, '_>, cells: Register) -> PyResult<Rc<Loop>> {
        let is_it = |known: &&Rc<Loop>| {
            Rc::ptr_eq(&known.place.0, at.context) && known.place.1 == at.pc && known.speculation.function.is(at.home)
        };
        if let Some(known) = self.known.borrow().iter().find(is_it) {
            return Ok(known.clone());
        }
        let py = at.home.py();
        let split = rounds::split(py, at.context, at.pc).expect("it was split when it was compiled");
        let code = rounds::code(py, at.context, &split, cells)?.expect("it was translated before");
        let position = |register| split.inputs.iter().position(|&input| input == register).expect("it is an input");
        let known = Rc::new(Loop {
            place: (at.context.clone(), at.pc),
            speculation: Speculation::of_code(
                at.home,
                Rc::default(),
                Rc::new(code),
                Manner { is_stretch: true, ..self.manner },
            ),
            reductions: split.reductions.iter().map(|&(register, kind)| (position(register), kind)).collect(),
            pace: Cell::new(None),
        });
        self.known.borrow_mut().push(known.clone());
        Ok(known)
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.known.try_borrow().iter().flat_map(|known| known.iter()).try_for_each(|it| it.speculation.traverse(visit))
    }
}

/// One run of a loop.
struct Job<'a, 'py> {
    split: &'a Loop,
    /// The first value of the range, and its step.
    bounds: [i64; 2],
    inputs: &'a mut [Bound<'py, PyAny>],
    done: usize,
    is_mixed: bool,
}

impl<'py> Job<'_, 'py> {
    fn run(&mut self, py: Python<'py>, count: usize) -> PyResult<()> {
        let (speculation, threads) = (&self.split.speculation, options::threads());
        let (mut alone, mut last_offer) = (1, None);
        while self.done < count && threads > 1 && speculation.refusal.borrow().is_none() && self.has_plain_totals() {
            let (left, unit) = (count - self.done, speculation.ready_unit(py)?);
            let is_free = |unit: &Rc<Unit>| !unit.image.needs_gil && unit.image.tables.requests.is_empty();
            match (unit, self.split.pace.get()) {
                (Some(unit), _) if !is_free(&unit) => break,
                (Some(_), Some(pace)) if pace.mul_f64(left as f64) < LEAST_WORK => self.run_alone(py, left)?,
                // The first round shows what type a total takes on.
                (Some(unit), Some(pace)) if left > 1 && (self.done > 0 || self.split.reductions.is_empty()) => {
                    let affordable = (TURN.as_nanos() / pace.as_nanos().max(1)).max(1) as usize * threads;
                    if !self.run_together(py, &unit, left.min(affordable), threads, pace)? {
                        break;
                    }
                }
                _ => {
                    self.run_alone(py, alone.min(left))?;
                    alone *= 2;
                }
            }
            Tracer::poll(py, &mut last_offer)?;
        }
        Ok(())
    }

    /// Whether each reduction is a number that is wide enough to be added up in parts.
    fn has_plain_totals(&self) -> bool {
        self.split.reductions.iter().map(|&(at, _)| &self.inputs[at]).all(|total| {
            matches!(tag_of(Some(total)), Tag::Int | Tag::Big | Tag::Float | Tag::Int64 | Tag::Float64)
                || callee::has_type_named(total, &["complex", "numpy.complex128", "numpy.float32"])
        })
    }

    /// The arguments for some of the rounds that are left. With `is_part`, each sum starts from zero.
    fn parameters(
        &self,
        py: Python<'py>,
        skipped: usize,
        count: usize,
        is_part: bool,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let [first, step] = self.bounds;
        let value = |round: usize| first.wrapping_add(step.wrapping_mul((self.done + round) as i64));
        let bounds = [value(skipped), value(skipped + count), step].map(|bound| bound.into_bound_py_any(py));
        let mut inputs = self.inputs.to_vec();
        for &(at, _) in self.split.reductions.iter().filter(|(_, kind)| is_part && *kind == Reduction::Sum) {
            inputs[at] = inputs[at].get_type().call1((-0.0,))?;
        }
        [Ok(py.get_type::<PyRange>().into_any())].into_iter().chain(bounds).chain(inputs.into_iter().map(Ok)).collect()
    }

    fn accept(&mut self, parts: &Bound<'py, PyAny>) -> PyResult<()> {
        let builtin = |name| prelude::get(parts.py(), "__builtins__")?.get_item(name);
        for (index, &(at, kind)) in self.split.reductions.iter().enumerate() {
            let (total, part) = (&self.inputs[at], parts.get_item(index)?);
            self.inputs[at] = match kind {
                Reduction::Sum => total.add(part),
                Reduction::Least => builtin("min")?.call1((total, part)),
                Reduction::Greatest => builtin("max")?.call1((total, part)),
            }?;
        }
        Ok(())
    }

    fn run_alone(&mut self, py: Python<'py>, count: usize) -> PyResult<()> {
        let (parameters, start) = (self.parameters(py, 0, count, false)?, Instant::now());
        let (parts, path) = self.split.speculation.call(py, &parameters);
        // A shorter time says more of the call than of its rounds.
        if path == Path::Native && start.elapsed() > LEAST_WORK / 20 {
            self.split.pace.set(Some(start.elapsed().div_f64(count as f64).max(Duration::from_nanos(1))));
        }
        self.is_mixed |= path != Path::Native;
        self.done += count;
        for (&(at, _), total) in self.split.reductions.iter().zip(parts?.try_iter()?) {
            self.inputs[at] = total?;
        }
        Ok(())
    }

    /// Gives whether most stretches have stayed in machine code.
    fn run_together(
        &mut self,
        py: Python<'py>,
        unit: &Unit,
        count: usize,
        threads: usize,
        pace: Duration,
    ) -> PyResult<bool> {
        let Some(pinned) = Pinned::new(py, unit, Sharing::InPlace) else { return Ok(false) };
        let length = count.div_ceil(STRETCHES_PER_THREAD * threads);
        let stretch = |skipped| self.parameters(py, skipped, length.min(count - skipped), true);
        let stretches = (0..count).step_by(length).map(stretch).collect::<PyResult<Vec<_>>>()?;
        let addresses: Vec<Vec<_>> =
            stretches.iter().map(|it| it.iter().map(|arg| arg.as_ptr() as usize).collect()).collect();
        let start = Instant::now();
        let endings = compute(&pinned, &addresses, threads, start + (5 * TURN).max(8 * pace));
        let busy = start.elapsed().mul_f64(threads.min(stretches.len()) as f64);
        self.split.pace.set(Some(busy.div_f64(count as f64).max(Duration::from_nanos(1))));

        // What the threads have left points at objects without holding them, so it is boxed before any Python runs.
        let own = |values: &[Value]| {
            PyResult::Ok(boxed(py, values)?.iter().map(|it| unboxed(it.as_ref())).collect::<Vec<_>>())
        };
        let mut outcomes = Vec::new();
        for Ending(_, result, exits) in endings {
            let exits = exits.iter().map(|(id, values)| Ok((*id, own(values)?))).collect::<PyResult<Vec<_>>>()?;
            outcomes.push(result.map(|result| to_python(py, &result)).transpose()?.ok_or(exits));
        }
        let finished = outcomes.iter().flatten().count();
        self.split.speculation.successes.update(|successes| successes + finished as u64);
        self.is_mixed |= finished < stretches.len();
        for outcome in outcomes {
            let finish = |exits| {
                let run = Run::with_gil(unit, recursion_limit(py));
                run.departures.replace(exits);
                self.split.speculation.after_exit(py, unit, &run)
            };
            self.accept(&outcome.or_else(finish)?)?;
        }
        self.done += count;
        Ok(2 * finished > stretches.len())
    }
}

/// Runs each stretch, whose arguments are the addresses of objects.
fn compute(pinned: &Pinned, stretches: &[Vec<usize>], threads: usize, deadline: Instant) -> Vec<Ending> {
    let (next, is_cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        let (run, mut endings) = (pinned.resumable_run(&is_cancelled, deadline), Vec::new());
        while let index = next.fetch_add(1, Relaxed)
            && let Some(objects) = stretches.get(index)
        {
            // SAFETY: the caller keeps the objects alive and unchanged, and they are the function's parameters.
            let result =
                unsafe { run.call(&objects.iter().map(|&it| unbox(it as *mut _, Hold::Pinned)).collect::<Vec<_>>()) };
            endings.push(Ending(index, result, run.departures.take()));
        }
        endings
    };
    let mut endings = super::parallel::on_threads(threads, work);
    endings.sort_by_key(|ending| ending.0);
    endings
}
