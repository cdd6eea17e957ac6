//! From a profile to a loaded unit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use augury_codegen::Module;
use augury_ir::typed::{Function, Program};
use augury_ir::unit::{Constant, Origin, Remark, Usage};
use augury_specialize::{Options, Specialized};
use augury_tracer::capture::Start;
use augury_tracer::code::Refusal;
use augury_tracer::prelude;
use pyo3::exceptions::{PyException, PyRuntimeError, PyRuntimeWarning};
use pyo3::prelude::*;

use super::report::{Listing, Spot};
use super::unit::{Image, Unit};
use super::{caching, options};

/// Typed SSA that is ready to be compiled, if that is worth it.
pub struct Draft {
    specialized: Specialized,
    module: Module,
    news: u64,
}

/// Why there is no unit.
pub enum Setback {
    /// For good.
    Refused(Refusal),
    /// Python's stack is too deep to compile on, or its builtins are patched.
    NotNow,
    Raised(PyErr),
}

impl Draft {
    pub fn new(py: Python<'_>, start: &Start, options: &Options) -> Result<Draft, Setback> {
        match prelude::get(py, "needs_stack").and_then(|probe| probe.call0()) {
            Err(error) if error.is_instance_of::<pyo3::exceptions::PyRecursionError>(py) => {
                return Err(Setback::NotNow);
            }
            probed => probed.map_err(Setback::Raised)?,
        };
        // With another `len`, llvmlite would hand LLVM arrays of the wrong size.
        let own_len = prelude::get(py, "__builtins__").and_then(|builtins| builtins.get_item("len"));
        let len = py.import("builtins").and_then(|builtins| builtins.getattr("len"));
        if !own_len.is_ok_and(|own| len.is_ok_and(|len| len.is(own))) {
            return Err(Setback::NotNow);
        }
        let specialize =
            || augury_specialize::specialize(py, start, options).map_err(Setback::Raised)?.map_err(Setback::Refused);
        Draft::optimized(py, specialize, start.contexts[0].profile.news(), options.may_reassociate)
    }

    pub fn optimized(
        py: Python<'_>,
        specialize: impl FnOnce() -> Result<Specialized, Setback>,
        news: u64,
        may_reassociate: bool,
    ) -> Result<Draft, Setback> {
        let attempt = || {
            let mut specialized = specialize()?;
            let passes = options::passes(may_reassociate);
            let remarks = augury_optimize::optimize(&mut specialized.program, &mut specialized.tables, &passes);
            specialized.remarks.extend(remarks.map_err(|message| fault(py, &message))?);
            py.check_signals().map_err(Setback::Raised)?;
            let module = augury_codegen::print(&specialized.program, &augury_objects::routines());
            Ok(Draft { specialized, module, news })
        };
        catching_panics(attempt).unwrap_or_else(|message| Err(fault(py, &message)))
    }

    /// The instructions that always call into CPython, each with its reason and how often it was traced.
    pub fn usual_generics(&self) -> impl Iterator<Item = (Spot, &str, u64)> {
        self.specialized.remarks.iter().filter_map(|(place, remark)| {
            let (Remark::Generic { reason, is_usual: true }, context) =
                (remark, &self.specialized.contexts[place.context])
            else {
                return None;
            };
            Some((Spot { context: context.clone(), pc: place.pc }, reason.as_str(), context.site(place.pc).count.get()))
        })
    }

    /// How many calls into CPython the traced instructions would have made, with the dear ones counting as several.
    pub fn generic_load(&self) -> u64 {
        // All that is assumed of a class and of its heirs is looked up again after each change.
        let price = |reason| if reason == augury_specialize::CHANGES_CLASS { 16 } else { 1 };
        self.usual_generics().map(|(_, reason, count)| count * price(reason)).sum()
    }

    pub fn is_vectorized(&self) -> bool {
        self.specialized.remarks.iter().any(|(_, remark)| matches!(remark, Remark::Vectorized(_)))
    }

    /// About how many seconds LLVM takes over it.
    pub fn price(&self) -> f64 {
        self.module.text.lines().count() as f64 * if self.module.is_heavy { 100e-6 } else { 50e-6 }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Lets go of what the globals hold now, for a draft that is kept while the program goes on.
    pub fn empty_slots(&mut self, py: Python<'_>) {
        for (id, Constant { origin, usage }) in &self.specialized.tables.constants {
            if matches!(usage, Usage::Slot(_)) && origin.can_change() && !matches!(origin, Origin::Variable(..)) {
                self.specialized.objects[id] = py.None();
            }
        }
    }

    pub fn compile(self, py: Python<'_>) -> Result<(Rc<Unit>, Listing), Setback> {
        self.load(py, |module| caching::object_code(py, &module.text, module.is_heavy))
    }

    pub fn load(
        self,
        py: Python<'_>,
        object_code: impl FnOnce(&Module) -> PyResult<Vec<u8>>,
    ) -> Result<(Rc<Unit>, Listing), Setback> {
        let Draft {
            specialized:
                Specialized { program, tables, objects, contexts, remarks, has_effects, needs_gil, writes_arrays, .. },
            module,
            news,
        } = self;
        let remarks = remarks
            .into_iter()
            .map(|(place, remark)| (Spot { context: contexts[place.context].clone(), pc: place.pc }, remark))
            .collect();
        let load = || {
            let object_code = object_code(&module)?;
            let (is_recursive, uses_argument) = (program.len() > 1, used_arguments(&program));
            let image = Image {
                object_code,
                reads_arrays: module.symbols.contains("host.field"),
                symbols: module.symbols.clone(),
                tables,
                has_effects,
                needs_gil,
                writes_arrays,
                is_recursive,
                uses_argument,
            };
            Unit::load(py, image, objects, contexts, news)
        };
        match load() {
            Ok(unit) => Ok((Rc::new(unit), Listing { program, llvm_ir: module.text, remarks })),
            Err(error) if is_from_llvm(py, &error) => Err(fault(py, &error.to_string())),
            Err(error) => Err(Setback::Raised(error)),
        }
    }
}

/// Gives the message of a panic.
pub fn catching_panics<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        message.unwrap_or("it panicked").into()
    })
}

/// A signal handler may raise anything while the caller waits for LLVM, and that must reach the user.
fn is_from_llvm(py: Python<'_>, error: &PyErr) -> bool {
    let is_backend_error =
        |backend: Bound<'_, PyModule>| error.value(py).is_instance(&backend.getattr("BackendError")?);
    error.is_instance_of::<PyException>(py) && py.import("augury._backend").and_then(is_backend_error).unwrap_or(true)
}

fn used_arguments(program: &Program) -> Vec<bool> {
    let entry: &Function = program.values().next().expect("a program has an entry");
    let mut is_used = vec![false; entry.blocks[entry.entry()].params.len()];
    for block in entry.reverse_postorder().into_iter().map(|block| &entry.blocks[block]) {
        let uses = block.instructions.iter().flat_map(|instruction| &instruction.args).chain(block.end.uses());
        uses.filter_map(|&value| entry.lent_argument(value)).for_each(|position| is_used[position] = true);
    }
    is_used
}

/// A fault of the compiler. The user is warned, and the function runs in CPython.
fn fault(py: Python<'_>, message: &str) -> Setback {
    if options::is_compiler_strict() {
        return Setback::Raised(PyRuntimeError::new_err(format!("the compiler has failed: {message}")));
    }
    let reason = format!("the compiler has failed ({})", message.lines().next().unwrap_or(message));
    let warning = (format!("Augury runs a function in CPython, because {reason}"), py.get_type::<PyRuntimeWarning>());
    match py.import("warnings").and_then(|warnings| warnings.call_method1("warn", warning)) {
        Ok(_) => Setback::Refused(reason.into()),
        Err(error) => Setback::Raised(error),
    }
}
