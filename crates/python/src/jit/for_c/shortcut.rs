//! The way past the GIL, for a `cfunc` that could be exported.
//!
//! Such code is compiled on globals that are frozen, and knows of an error only its class. So it is run only while the
//! globals are seen to be the same, and only if a call that fails has done nothing. `jit` then performs that call again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use augury_codegen::standalone;
use augury_ir::prototype::Prototype;
use augury_ir::unit::{ConstantId, Origin, Usage};
use augury_objects::dict_version;
use augury_optimize::standalone::may_fail_after_storing;
use augury_specialize::{Specialized, is_constant};
use augury_tracer::{UnderGil, binding, origins};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, ffi};

use super::compiling;
use super::export::Exporter;
use crate::jit::assumptions::{Assumptions, Bindings};
use crate::jit::linking::{Linked, link};
use crate::jit::{caching, options};

pub struct Shortcut {
    code: Linked,
    /// They keep all that is watched alive.
    bindings: UnderGil<Bindings>,
    /// Each with what it showed when the bindings last held.
    watches: Vec<(Watch, AtomicU64)>,
}

/// An object in which one word changes along with something that the code relies on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Watch {
    Dict(usize),
    Code(usize),
    Defaults(usize),
    Cell(usize),
}

impl Shortcut {
    /// `None` if the function needs the interpreter, or would not do just what it does there.
    pub fn new(function: &Bound<'_, PyAny>, prototype: &Prototype, name: &str) -> PyResult<Option<Shortcut>> {
        let py = function.py();
        let draft = || {
            let exporter = Exporter::new(function, prototype, false)?;
            let (mut specialized, _) = exporter.specialize()?;
            let may_repeat = specialized.writes_arrays && may_fail_after_storing(&specialized.program);
            let is_exact = !may_repeat && !specialized.obstacles.has_numpy_arithmetic;
            let Some(watches) = watches(py, &specialized).filter(|_| is_exact) else { return Ok(None) };
            exporter.optimize(&mut specialized, options::lanes())?;
            let contents = Some(exporter.contents(&mut specialized, false)?).filter(|it| it.runtime.is_none());
            Ok(contents.map(|contents| (standalone::bare(&specialized.program, &contents), specialized, watches)))
        };
        let (text, specialized, watches) = match compiling(draft) {
            Ok(Some(drafted)) => drafted,
            Err(error) if !error.value(py).is_instance(&py.import("augury")?.getattr("NotNative")?)? => {
                return Err(error);
            }
            _ => return Ok(None),
        };
        let shortcut = Shortcut {
            code: link(py, &caching::object_code(py, &text, true)?, Default::default(), || name.into())?,
            bindings: UnderGil::new(Bindings::new(
                py,
                Assumptions::new(py, specialized.tables.constants, specialized.objects),
            )),
            watches: watches.into_iter().map(|watch| (watch, AtomicU64::new(u64::MAX))).collect(),
        };
        shortcut.renew(py);
        Ok(Some(shortcut))
    }

    /// Whether nothing has changed that the code might rely on. Any thread may ask.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.watches.iter().all(|(watch, expected)| watch.word() == expected.load(Relaxed))
    }

    /// Takes the changes so far as harmless, if they are.
    pub fn renew(&self, py: Python<'_>) -> bool {
        let holds = self.bindings.get(py).check(py).is_ok();
        self.watches.iter().filter(|_| holds).for_each(|(watch, expected)| expected.store(watch.word(), Relaxed));
        holds
    }

    /// Gives whether the call has ended well.
    ///
    /// # Safety
    /// The arguments must be those of the prototype, and then the address for its result.
    #[inline]
    pub unsafe fn run(&self, arguments: *const u64) -> bool {
        type Entry = unsafe extern "C" fn(*const u64) -> u32;
        // SAFETY: the code generator gives the entry this signature.
        unsafe { std::mem::transmute::<usize, Entry>(self.code.address)(arguments) == 0 }
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.bindings.get_while_collecting(visit).assumptions.traverse(visit)
    }
}

/// `None` if the code has a copy of something that can change unseen.
fn watches(py: Python<'_>, Specialized { tables, objects, .. }: &Specialized) -> Option<Vec<Watch>> {
    let (object, mut watches) = (|id: ConstantId| objects[id].bind(py), Vec::new());
    let address = |id| object(id).as_ptr().expose_provenance();
    let of_dict = |dict: Bound<'_, pyo3::types::PyDict>| Watch::Dict(dict.as_ptr().expose_provenance());
    for (id, constant) in &tables.constants {
        match constant.origin {
            Origin::Cell(..) | Origin::Prelude(_) => continue,
            Origin::Global(function, _) => watches.extend(binding::namespaces(object(function))?.map(of_dict)),
            Origin::ModuleAttribute(module, _) => watches.push(of_dict(origins::namespace(object(module))?)),
            Origin::Code(function) => watches.push(Watch::Code(address(function))),
            Origin::Defaults(function) => watches.push(Watch::Defaults(address(function))),
            Origin::CellContents(cell) => watches.push(Watch::Cell(address(cell))),
            ref other if other.can_change() => return None,
            _ => {}
        }
        (constant.usage == Usage::Identity || is_constant(object(id))).then_some(())?;
    }
    watches.sort_unstable();
    watches.dedup();
    Some(watches)
}

impl Watch {
    #[inline]
    fn word(self) -> u64 {
        use std::ptr::with_exposed_provenance_mut as at;
        // SAFETY: the object is alive, and of this type. A word that another thread is writing is read whole.
        unsafe {
            match self {
                Watch::Dict(dict) => dict_version(at(dict)),
                Watch::Code(function) => (*at::<ffi::PyFunctionObject>(function)).func_code.addr() as u64,
                Watch::Defaults(function) => (*at::<ffi::PyFunctionObject>(function)).func_defaults.addr() as u64,
                Watch::Cell(cell) => (*at::<ffi::PyCellObject>(cell)).ob_ref.addr() as u64,
            }
        }
    }
}
