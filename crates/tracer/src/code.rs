//! A code object, translated.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use augury_bytecode::{Border, Loop, Source};
use augury_ir::generic::{Graph, Instruction, Intrinsic, Name, Op, Pc};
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
    doubtful_calls: Vec<(Pc, Name)>,
    pub(crate) reader: Cell<Option<Name>>,
    names: Vec<Py<PyString>>,
    for_tracebacks: OnceCell<Py<PyAny>>,
}

/// Why a function runs in CPython, in words for the user.
pub type Refusal = Rc<str>;

/// Builtins that read the variables of the frame that calls them.
const READERS: &[&str] = &["locals", "vars", "dir", "eval", "exec", "breakpoint", "super"];
/// Functions and methods of libraries that do, or that watch the frame.
const LIBRARY_READERS: &[&str] = &["set_trace", "_getframe", "currentframe", "stack", "settrace", "setprofile"];

/// A name that shows that the function, or something that it calls, looks at its frame.
fn frame_reader(graph: &Graph) -> Option<&str> {
    graph.instructions.iter().enumerate().find_map(|(pc, instruction)| {
        let (Op::LoadGlobal(name) | Op::GetAttr(name) | Op::ImportFrom(name)) = instruction.op else { return None };
        // Such a name is common for data too: `url.query`, `self.stack`.
        let rest_of_block = graph.instructions[pc + 1..].split_inclusive(|later| later.op.ends_block()).next()?;
        let is_kept = |later: &Instruction| {
            later.variables.contains(&instruction.result)
                || later.op.edges().any(|edge| edge.args.contains(&instruction.result))
        };
        let calls = |later: &Instruction| {
            matches!(later.op, Op::Call { .. } | Op::CallUnpacked) && later.args[0] == instruction.result
        };
        let may_be_called = rest_of_block.iter().any(|later| calls(later) || is_kept(later));
        let is_told = |later: &Instruction| {
            matches!(later.op, Op::Intrinsic(Intrinsic::Super) | Op::Call { .. })
                && later.args.len() == 3
                && later.args[0] == instruction.result
        };
        if graph.name(name) == "super" && rest_of_block.iter().any(is_told) {
            return None;
        }
        let is_attribute = matches!(instruction.op, Op::GetAttr(_));
        let is_left_to_call = readers::DOUBTFUL.contains(&graph.name(name))
            && !matches!(instruction.op, Op::ImportFrom(_))
            && !rest_of_block.iter().any(is_kept);
        let is_other_stack =
            graph.name(name) == "stack" && is_attribute && !graph.names.iter().any(|it| it == "inspect");
        if is_left_to_call || is_other_stack {
            return None;
        }
        let (name, is_global) = (graph.name(name), matches!(instruction.op, Op::LoadGlobal(_)));
        let is_reader = READERS.contains(&name) && (is_global || may_be_called)
            || [LIBRARY_READERS, readers::DOUBTFUL].concat().contains(&name) && may_be_called;
        (is_reader || name == "f_locals").then_some(name)
    })
}

fn looks_at_frame(reader: &str) -> Refusal {
    format!("it uses `{reader}`, which can look at the running frame").into()
}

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
            let is_reader = |name: &String| {
                [READERS, LIBRARY_READERS, readers::DOUBTFUL, &["f_locals"]].concat().contains(&name.as_str())
            };
            let source = Source { arguments: 0, is_generator: false, ..source };
            augury_bytecode::excerpt(&source, start, door, source.names.iter().any(is_reader))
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
        if let Some(reader) = frame_reader(&graph) {
            return Ok(Err(looks_at_frame(reader)));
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
    pub fn doubtful_call(&self, pc: Pc) -> Option<Name> {
        self.doubtful_calls.iter().find(|call| call.0 == pc).map(|call| call.1)
    }

    /// Why it has turned out that it had better run in CPython.
    pub fn late_refusal(&self) -> Option<Refusal> {
        self.reader.get().map(|name| looks_at_frame(self.graph.name(name)))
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
