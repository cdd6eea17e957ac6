//! A code object, translated.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use augury_bytecode::{Border, Loop, Source};
use augury_ir::generic::{Graph, Name, Op, Pc};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyString, PyTuple};
use pyo3::{ffi, intern};

use crate::binding::Signature;
use crate::{constants, interruptions, prelude, readers};

pub struct Code {
    pub object: Py<PyAny>,
    pub graph: Graph,
    constants: Vec<Py<PyAny>>,
    pub signature: Signature,
    /// Whether it stands for a builtin. Such code leaves no line in a traceback.
    pub is_twin: bool,
    /// Whether it belongs to a library that may look at its callers, and so is called instead of traced.
    pub is_opaque: bool,
    /// The calls that may read its variables, and the name of one that has turned out not to be the user's.
    doubtful_calls: Vec<(Pc, &'static str)>,
    pub(crate) reader: Cell<Option<&'static str>>,
    names: Vec<Py<PyString>>,
    for_tracebacks: OnceCell<Py<PyAny>>,
}

/// Why a function runs in CPython, in words for the user.
pub type Refusal = Rc<str>;

/// A traced generator just ends, with no `StopIteration` to carry a value.
fn returns_a_value(graph: &Graph, code: &Bound<'_, PyAny>) -> bool {
    let is_none = |index: u32| constants::find(code, index).is_some_and(|constant| constant.is_none());
    graph.instructions.split_inclusive(|instruction| instruction.op.ends_block()).any(|block| {
        let Some(last) = block.last().filter(|last| last.op == Op::Return) else { return false };
        let source = block.iter().find(|instruction| instruction.result == last.args[0]);
        !source.is_some_and(|source| matches!(source.op, Op::Constant(index) if is_none(index)))
    })
}

impl Code {
    pub fn translate(object: &Bound<'_, PyAny>) -> PyResult<Result<Code, Refusal>> {
        interruptions::postponed(object.py(), || Code::read(object))
    }

    /// The loop that starts at an offset. `door` is the start of a loop in it, and the depth of the stack there.
    pub fn of_loop(
        object: &Bound<'_, PyAny>,
        start: u32,
        door: (u32, u32),
    ) -> PyResult<Result<(Code, Border), Refusal>> {
        let (excerpt, signature) = with_source(object, |source| {
            let source = Source { arguments: 0, is_generator: false, ..source };
            augury_bytecode::excerpt(&source, start, door, source.names.iter().any(|name| readers::may_read(name)))
        })?;
        Ok(match excerpt {
            Ok((graph, border)) => Code::new(object, graph, signature)?.map(|code| (code, border)),
            Err(refusal) => Err(refusal.to_string().into()),
        })
    }

    fn read(object: &Bound<'_, PyAny>) -> PyResult<Result<Code, Refusal>> {
        let flags: i32 = object.getattr("co_flags")?.extract()?;
        if flags & ffi::CO_OPTIMIZED == 0 {
            return Ok(Err("it is the body of a module or a class".into()));
        }
        if flags & (ffi::CO_COROUTINE | ffi::CO_ASYNC_GENERATOR | ffi::CO_ITERABLE_COROUTINE) != 0 {
            return Ok(Err("it is a coroutine".into()));
        }
        match with_source(object, |source| augury_bytecode::translate(&source))? {
            (Ok(graph), signature) => Code::new(object, graph, signature),
            (Err(refusal), _) => Ok(Err(refusal.to_string().into())),
        }
    }

    fn new(object: &Bound<'_, PyAny>, mut graph: Graph, signature: Signature) -> PyResult<Result<Code, Refusal>> {
        let py = object.py();
        if let Some(reader) = readers::frame_reader(&graph) {
            return Ok(Err(readers::looks_at_frame(reader)));
        }
        if graph.is_generator && returns_a_value(&graph, object) {
            return Ok(Err("it is a generator that returns a value".into()));
        }
        Ok(Ok(Code {
            object: object.clone().unbind(),
            doubtful_calls: readers::find(&mut graph),
            reader: Cell::new(None),
            names: graph.names.iter().map(|name| PyString::intern(py, name).unbind()).collect(),
            graph,
            constants: constants::listed(object)?.0.into_iter().map(Bound::unbind).collect(),
            signature,
            is_twin: object.getattr("co_filename")?.eq(prelude::FILENAME)?,
            is_opaque: prelude::get(py, "is_opaque")?.call1((object,))?.is_truthy()?,
            for_tracebacks: OnceCell::new(),
        }))
    }

    pub(crate) fn constant<'py>(&self, py: Python<'py>, index: u32) -> Bound<'py, PyAny> {
        let listed = self.constants.get(index as usize).map(|constant| constant.bind(py).clone());
        listed.or_else(|| constants::implied(py, index)).expect("the bytecode names only constants that exist")
    }

    pub fn name<'py>(&self, py: Python<'py>, name: Name) -> &Bound<'py, PyString> {
        self.names[name as usize].bind(py)
    }

    /// The name that an instruction calls, if that may read the variables.
    pub fn doubtful_call(&self, pc: Pc) -> Option<&'static str> {
        self.doubtful_calls.iter().find(|call| call.0 == pc).map(|call| call.1)
    }

    /// Why it has turned out that it had better run in CPython.
    pub fn late_refusal(&self) -> Option<Refusal> {
        self.reader.get().map(readers::looks_at_frame)
    }

    pub fn line(&self, pc: Pc) -> i32 {
        // SAFETY: the object is a code object, and the offset lies in it.
        unsafe { ffi::PyCode_Addr2Line(self.object.as_ptr().cast(), self.graph[pc].offset as i32) }
    }

    /// The code of the frames that are made for tracebacks. Those have no cells, so it must have no free variables:
    /// reading `f_locals` would crash.
    pub(crate) fn for_tracebacks<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyAny>> {
        if self.for_tracebacks.get().is_none() {
            let mut code = self.object.bind(py).clone();
            if code.getattr(intern!(py, "co_freevars"))?.is_truthy()? {
                code =
                    code.call_method("replace", (), Some(&[("co_freevars", PyTuple::empty(py))].into_py_dict(py)?))?;
            }
            self.for_tracebacks.get_or_init(|| code.unbind());
        }
        Ok(self.for_tracebacks.get().expect("it was just made").bind(py))
    }
}

/// The loops of a code object, and how many of its variables are its own and how many are free.
pub fn survey(object: &Bound<'_, PyAny>) -> PyResult<(Vec<Loop>, usize, usize)> {
    let survey = |source: Source| {
        (augury_bytecode::loops(&source), source.variables.len() - source.free_variables, source.free_variables)
    };
    Ok(with_source(object, survey)?.0)
}

fn with_source<T>(object: &Bound<'_, PyAny>, action: impl FnOnce(Source) -> T) -> PyResult<(T, Signature)> {
    let py = object.py();
    let strings = |name: &str| object.getattr(name)?.extract::<Vec<String>>();
    let number = |name: &str| object.getattr(name)?.extract::<usize>();
    let flags = number("co_flags")? as i32;
    let names = strings("co_names")?;

    let mut variables = strings("co_varnames")?;
    let signature = Signature {
        positional_only: number("co_posonlyargcount")?,
        positional: number("co_argcount")?,
        names: variables[..number("co_argcount")? + number("co_kwonlyargcount")?].to_vec(),
        has_rest: flags & ffi::CO_VARARGS != 0,
        has_keywords: flags & ffi::CO_VARKEYWORDS != 0,
    };
    let cells: Vec<_> = strings("co_cellvars")?.into_iter().filter(|cell| !variables.contains(cell)).collect();
    let free = strings("co_freevars")?;
    variables.extend(cells.into_iter().chain(free.iter().cloned()));
    let (constants, kinds) = constants::listed(object)?;
    static OPCODE_NAMES: PyOnceLock<Vec<String>> = PyOnceLock::new();
    let source = Source {
        version: py.version_info().minor,
        name: object.getattr("co_name")?.extract()?,
        opcode_names: OPCODE_NAMES.get_or_try_init(py, || py.import("opcode")?.getattr("opname")?.extract())?,
        code: &object.getattr("co_code")?.extract::<Vec<u8>>()?,
        exception_table: &object.getattr("co_exceptiontable")?.extract::<Vec<u8>>()?,
        names,
        variables,
        arguments: signature.parameters(),
        positional: signature.positional,
        free_variables: free.len(),
        strings: &|index| constants.get(index as usize)?.extract().ok(),
        kinds,
        is_generator: flags & ffi::CO_GENERATOR != 0,
    };
    Ok((action(source), signature))
}
