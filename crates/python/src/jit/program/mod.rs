//! A whole program, which runs in CPython but for what is hot.
//!
//! Nothing is hooked and no code is rewritten, so a program that gains nothing pays only for the samples. A hot loop is
//! taken out of its frame between two rounds, and put back when it ends or turns out not to gain. A hot function gets
//! a stub for its code. LLVM works in another process, and CPython goes on meanwhile.
//!
//! | module | its job |
//! |---|---|
//! | `clock`, `watch` | taking samples, and waiting for a hot loop to come round |
//! | `frames`, `stubs` | the ways in from CPython, and back |
//! | `subject` | when a loop or a function is traced, compiled, run or given up |
//! | `workshop` | the process that has LLVM |
//! | `pack`, `routes` | the units that an executable carries |

mod clock;
mod frames;
mod pack;
mod routes;
mod stubs;
mod subject;
mod watch;
mod workshop;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::rc::Rc;
use std::time::{Duration, Instant};

use augury_tracer::code::{self, Refusal};
use augury_tracer::{Loop, UnderGil, depth, interruptions, prelude};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use rustc_hash::{FxHashMap, FxHashSet};

use self::subject::Subject;
use super::report::Note;
use super::{caching, options};

static PROGRAM: UnderGil<RefCell<Option<Rc<Program>>>> = UnderGil::new(RefCell::new(None));

struct Program {
    mode: Mode,
    /// The starts of the file names of the program's own code, and of libraries.
    own_folders: Vec<String>,
    library_folders: Vec<String>,
    /// By the address of the code object.
    codes: RefCell<FxHashMap<usize, Rc<Known>>>,
    subjects: RefCell<Vec<Rc<Subject>>>,
    workshop: workshop::Workshop,
    watch: watch::Watch,
    started: Instant,
    /// What has been spent on code that was then left to CPython.
    lost: Cell<Duration>,
    /// Calls the function that it is given, with the standard library ahead of the program's own modules.
    shield: Py<PyAny>,
    is_prepared: OnceCell<bool>,
}

enum Mode {
    Run,
    /// Every loop and call is watched, and LLVM is waited for. The function names the globals that depend on the input.
    Train(Py<PyAny>),
    /// All machine code comes from the pack.
    Built(pack::Pack),
}

/// A code object that has been seen running.
struct Known {
    code: Py<PyAny>,
    is_own: bool,
    /// The processor time for which it has been on the stack.
    heat: Cell<Duration>,
    /// The time in which it was the innermost of the program's own: in CPython, in a library, and in machine code.
    times: [Cell<Duration>; 3],
    survey: OnceCell<Survey>,
    /// Its loops that have been tried, by their offsets.
    loops: RefCell<Vec<(u32, Attempt)>>,
    /// The functions that have it, and have been given a stub.
    functions: RefCell<Vec<Rc<Subject>>>,
    stubs_left: Cell<u8>,
    refusal: RefCell<Option<Refusal>>,
    /// How often in a row its loop was waited for in vain, and how many samples are to pass until the next wait.
    misses: Cell<(u32, u32)>,
    /// The offsets at which the trace function has been called.
    lines_seen: RefCell<FxHashSet<i32>>,
}

type Attempt = Result<Rc<Subject>, Refusal>;

#[derive(Default)]
struct Survey {
    loops: Vec<Loop>,
    own_variables: usize,
    free_variables: usize,
}

const MOST_STUBS: u8 = 4;

fn current(py: Python<'_>) -> Option<Rc<Program>> {
    PROGRAM.get(py).borrow().clone()
}

impl Program {
    fn known(&self, code: &Bound<'_, PyAny>) -> Rc<Known> {
        if let Some(known) = self.codes.borrow().get(&code.as_ptr().addr()) {
            return known.clone();
        }
        let known = Rc::new(Known {
            code: code.clone().unbind(),
            is_own: self.is_own(code).unwrap_or(false),
            heat: Cell::default(),
            times: Default::default(),
            survey: OnceCell::new(),
            loops: RefCell::default(),
            functions: RefCell::default(),
            stubs_left: Cell::new(MOST_STUBS),
            refusal: RefCell::default(),
            misses: Cell::default(),
            lines_seen: RefCell::default(),
        });
        self.codes.borrow_mut().insert(code.as_ptr().addr(), known.clone());
        known
    }

    fn is_own(&self, code: &Bound<'_, PyAny>) -> PyResult<bool> {
        let file = code.getattr("co_filename")?.cast_into::<PyString>()?.to_string_lossy().into_owned();
        let is_in = |folders: &[String]| folders.iter().any(|folder| file.starts_with(folder));
        let is_library = is_in(&self.library_folders) || file.contains("-packages/");
        Ok((is_in(&self.own_folders) || !is_library) && !is_made_here(code))
    }

    /// Whether the tracer can be used.
    fn prepare(&self, py: Python<'_>) -> bool {
        if self.is_prepared.get().is_none() {
            if !matches!(self.mode, Mode::Built(_)) && caching::cache().is_none() {
                self.workshop.open();
            }
            let prepare = || {
                self.shield.call1(py, (wrap_pyfunction!(load_prelude, py)?,))?;
                prelude::get(py, "set_own_folders")?.call1((PyTuple::new(py, &self.own_folders)?,))
            };
            let is_prepared = interruptions::postponed(py, prepare).is_ok();
            self.is_prepared.get_or_init(|| is_prepared);
        }
        self.is_prepared.get() == Some(&true)
    }

    fn subjects(&self) -> Vec<Rc<Subject>> {
        self.subjects.borrow().clone()
    }

    /// Whether it is the time to try more code: LLVM is idle, and what has failed so far has cost little.
    fn may_venture(&self) -> bool {
        let is_cheap = self.lost.get() <= Duration::from_millis(8) + self.started.elapsed() / 40;
        !matches!(self.mode, Mode::Run) || is_cheap && !self.subjects.borrow().iter().any(|it| it.is_waiting())
    }

    /// Gives each function its stub or its own code, as things stand.
    fn settle(&self, py: Python<'_>) {
        let may_venture = self.may_venture();
        self.subjects().iter().for_each(|subject| stubs::settle(py, subject, subject.is_open(may_venture)));
    }
}

#[pyfunction]
fn load_prelude(py: Python<'_>) -> PyResult<()> {
    prelude::get(py, "do_nothing").map(drop)
}

/// Whether a code object is one that Augury has made with the names of the user's.
fn is_made_here(code: &Bound<'_, PyAny>) -> bool {
    let last = code.getattr("co_consts").and_then(|constants| constants.get_item(-1));
    last.is_ok_and(|last| last.cast_exact::<PyString>().is_ok_and(|last| last == prelude::FILENAME))
}

impl Known {
    fn survey(&self, py: Python<'_>) -> &Survey {
        if self.survey.get().is_none() {
            let surveyed = interruptions::postponed(py, || code::survey(self.code.bind(py))).ok();
            let (loops, own_variables, free_variables) = surveyed.unwrap_or_default();
            self.survey.get_or_init(|| Survey { loops, own_variables, free_variables });
        }
        self.survey.get().expect("it was just made")
    }

    fn subjects(&self) -> Vec<Rc<Subject>> {
        let loops: Vec<_> = self.loops.borrow().iter().filter_map(|(_, tried)| tried.clone().ok()).collect();
        [loops, self.functions.borrow().clone()].concat()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(start_program, module)?)?;
    module.add_function(wrap_pyfunction!(call_as_main, module)?)?;
    module.add_function(wrap_pyfunction!(end_program, module)?)?;
    module.add_function(wrap_pyfunction!(set_sampling, module)?)?;
    module.add_function(wrap_pyfunction!(pack_program, module)?)?;
    module.add_function(wrap_pyfunction!(report_program, module)?)
}

/// From now on, what is hot on this thread is compiled. `workshop` is the command that starts LLVM's process.
#[pyfunction]
#[pyo3(signature = (own_folders, library_folders, workshop, shield, *, varying=None, pack=None))]
fn start_program(
    py: Python<'_>,
    own_folders: Vec<String>,
    library_folders: Vec<String>,
    mut workshop: Vec<OsString>,
    shield: Py<PyAny>,
    varying: Option<Py<PyAny>>,
    pack: Option<&[u8]>,
) {
    let mode = match (varying, pack.map(pack::Pack::read)) {
        (_, Some(Some(pack))) => Mode::Built(pack),
        (_, Some(None)) => return,
        (Some(varying), _) => Mode::Train(varying),
        _ => Mode::Run,
    };
    workshop.push(if matches!(mode, Mode::Train(_)) { pack::choose_processor() } else { "" }.into());
    let program = Rc::new(Program {
        mode,
        own_folders,
        library_folders,
        codes: RefCell::default(),
        subjects: RefCell::default(),
        workshop: workshop::Workshop::new(workshop),
        watch: watch::Watch::default(),
        started: Instant::now(),
        lost: Cell::default(),
        shield,
        is_prepared: OnceCell::new(),
    });
    if matches!(program.mode, Mode::Train(_)) {
        program.workshop.open();
        program.prepare(py);
    }
    PROGRAM.get(py).replace(Some(program.clone()));
    program.watch.begin(py, &program);
    set_sampling(py, true);
}

/// Calls a function with all of the recursion limit left to it.
#[pyfunction]
#[pyo3(signature = (function, *args))]
fn call_as_main<'py>(function: &Bound<'py, PyAny>, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    depth::from_the_top(function.py(), || function.call1(args))
}

/// A process that forks must have no thread of ours.
#[pyfunction]
fn set_sampling(py: Python<'_>, is_wanted: bool) {
    match current(py).filter(|program| is_wanted && !matches!(program.mode, Mode::Train(_))) {
        Some(program) => {
            program.watch.thread.take();
            clock::start();
        }
        None => clock::stop(py),
    }
}

/// Lets go of all the program's objects, so that they end as they would in CPython.
#[pyfunction]
fn end_program(py: Python<'_>) {
    clock::stop(py);
    if let Some(program) = PROGRAM.get(py).take() {
        program.watch.stop(py);
        program.subjects.take().iter().for_each(|subject| stubs::settle(py, subject, false));
    }
}

/// What a training run has led to, and how many loops and functions have machine code in it.
#[pyfunction]
fn pack_program(py: Python<'_>) -> PyResult<(Vec<u8>, usize)> {
    let program = current(py).ok_or_else(|| PyRuntimeError::new_err("no program is running"))?;
    program.watch.stop(py);
    pack::write(py, &program)
}

/// A code object, its times in seconds, how often it has entered and left machine code, why parts of it run in CPython, each
/// with an offset, and the compiler's notes.
type Finding = (Py<PyAny>, [f64; 3], (u64, u64), Vec<(u32, String)>, Vec<Note>);

#[pyfunction]
fn report_program(py: Python<'_>) -> Vec<Finding> {
    let Some(program) = current(py) else { return Vec::new() };
    program.watch.stop(py);
    let finding = |known: &Rc<Known>| {
        let (subjects, mut refusals, mut notes) = (known.subjects(), Vec::new(), Vec::new());
        refusals.extend(known.refusal.borrow().iter().map(|reason| (0, reason.to_string())));
        let loops = known.loops.borrow();
        refusals.extend(loops.iter().filter_map(|(start, tried)| Some((*start, tried.as_ref().err()?.to_string()))));
        for subject in &subjects {
            refusals.extend(subject.speculation.refusal.borrow().iter().map(|it| (subject.offset, it.to_string())));
            notes.extend(subject.speculation.report.borrow().notes(py));
        }
        let total = |count: fn(&Rc<Subject>) -> u64| subjects.iter().map(count).sum();
        let counts = (total(|it| it.entries.get()), total(|it| it.speculation.deopts.get()));
        (known.code.clone_ref(py), known.times.each_ref().map(|time| time.get().as_secs_f64()), counts, refusals, notes)
    };
    let codes: Vec<_> = program.codes.borrow().values().filter(|known| known.is_own).cloned().collect();
    codes.iter().map(finding).collect()
}

/// Whether code may leave CPython now. A profiler has to see every call.
fn may_compile(py: Python<'_>) -> bool {
    let profiler = || py.import("sys")?.call_method0("getprofile");
    options::may_compile(py)
        && options::is_unmonitored(py, options::PROFILER)
        && !frames::is_transplanting()
        && profiler().is_ok_and(|profiler| profiler.is_none())
}
