//! The account of a job: what became of each row.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

/// What machine code did with a run of rows.
#[derive(Default)]
pub(super) struct Tally {
    pub finished: u64,
    /// Those of them that a sieve has decided.
    pub vectorized: u64,
    pub written: u64,
    pub blank: u64,
    pub malformed: u64,
    /// How often the stage gave each event. It may be shorter than their number.
    events: Vec<u64>,
    /// A step, the address of a class that the code keeps alive, and how often the one raised the other.
    failures: Vec<(usize, usize, u64)>,
}

impl Tally {
    #[inline]
    pub(super) fn note_events(&mut self, event: usize, count: u64) {
        if event >= self.events.len() {
            self.events.resize(event + 1, 0);
        }
        self.events[event] += count;
    }

    pub(super) fn note_failure(&mut self, step: usize, class: usize) {
        match self.failures.iter_mut().find(|known| (known.0, known.1) == (step, class)) {
            Some(known) => known.2 += 1,
            None => self.failures.push((step, class, 1)),
        }
    }
}

/// The step that is blamed for a malformed row.
pub(super) const SOURCE: usize = 0;

pub(super) struct Ledger {
    /// By [`crate::jit::Path`].
    pub paths: [u64; 3],
    pub vectorized: u64,
    pub written: u64,
    pub blank: u64,
    pub malformed: u64,
    pub events: Vec<u64>,
    /// For each `limit`, its event and how often that may come.
    pub limits: Vec<(usize, u64)>,
    /// Counts, by step and name of a class.
    pub failures: Py<PyDict>,
    /// Takes an exception, the step, the file, the line and the row. Gives whether it wants the next failure too.
    pub report: Option<Py<PyAny>>,
    pub stops_at_failure: bool,
    /// `MalformedRow`, unless such rows are ignored.
    pub malformed_row: Option<Py<PyType>>,
}

impl Ledger {
    pub(super) fn clear(&mut self, py: Python<'_>) {
        (self.paths, self.vectorized, self.written, self.blank, self.malformed) = Default::default();
        self.events.fill(0);
        self.failures = PyDict::new(py).unbind();
    }

    /// Whether a `limit` would be full after `tally`.
    pub(super) fn reaches_limit(&self, tally: &Tally) -> bool {
        self.limits.iter().any(|&(event, most)| self.events[event] + tally.events.get(event).unwrap_or(&0) >= most)
    }

    pub(super) fn add(&mut self, py: Python<'_>, tally: &Tally) -> PyResult<()> {
        self.paths[crate::jit::Path::Native as usize] += tally.finished;
        self.vectorized += tally.vectorized;
        self.written += tally.written;
        self.blank += tally.blank;
        self.malformed += tally.malformed;
        self.events.iter_mut().zip(&tally.events).for_each(|(total, count)| *total += count);
        for &(step, class, count) in &tally.failures {
            // SAFETY: the code that made the tally still is the job's, and it keeps the class alive.
            let class = unsafe { Bound::from_borrowed_ptr(py, class as *mut pyo3::ffi::PyObject) };
            self.count_failures(step, class.cast()?, count)?;
        }
        match &self.malformed_row {
            Some(class) if tally.malformed > 0 => self.count_failures(SOURCE, class.bind(py), tally.malformed),
            _ => Ok(()),
        }
    }

    /// Counts and reports a failure, of which only the class is needed once there is no `report`. `place` gives the
    /// file, the line and the row.
    pub(super) fn fail<'py>(
        &mut self,
        step: usize,
        error: Bound<'py, PyAny>,
        place: impl FnOnce() -> PyResult<(Bound<'py, PyAny>, u64, Bound<'py, PyAny>)>,
    ) -> PyResult<()> {
        if let Ok(class) = error.cast::<PyType>() {
            return self.count_failures(step, class, 1);
        }
        // Ctrl-C and `sys.exit` are not about the row.
        if !error.is_instance_of::<PyException>() {
            return Err(PyErr::from_value(error));
        }
        self.count_failures(step, &error.get_type(), 1)?;
        let Some(report) = &self.report else { return Ok(()) };
        let (source, line, row) = place()?;
        if !report.bind(error.py()).call1((&error, step, source, line, row))?.is_truthy()? {
            self.report = None;
        }
        if self.stops_at_failure { Err(PyErr::from_value(error)) } else { Ok(()) }
    }

    fn count_failures(&self, step: usize, class: &Bound<'_, PyType>, more: u64) -> PyResult<()> {
        let (failures, key) = (self.failures.bind(class.py()), (step, class.name()?).into_pyobject(class.py())?);
        let count = failures.get_item(&key)?.map_or(Ok(0), |count| count.extract::<u64>())?;
        failures.set_item(key, count + more)
    }
}
