//! The tracer's frames, and generators, which are frames put aside.

use std::cell::RefCell;
use std::rc::Rc;

use augury_ir::generic::{Edge, Instruction, Pc, Register};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

use crate::profile::Context;
use crate::{Slot, Tracer, UnderGil, binding};

pub struct Frame {
    pub context: Rc<Context>,
    /// A function that has the globals of this code.
    pub home: Py<PyAny>,
    /// The next instruction or, below the top of the stack, the one that waits for its callee.
    pub pc: Pc,
    pub registers: Vec<Option<Py<PyAny>>>,
    /// The generator that this frame belongs to, while it runs.
    pub generator: Option<Py<Generator>>,
}

impl Frame {
    /// The frame at the start of a call.
    pub fn new(context: Rc<Context>, function: &Bound<'_, PyAny>, parameters: Vec<Bound<'_, PyAny>>) -> Frame {
        let mut registers = Vec::with_capacity(context.code.graph.registers);
        registers.extend(parameters.into_iter().map(|parameter| Some(parameter.unbind())));
        if let Some(Ok(cells)) = binding::closure(function).map(Bound::cast_into::<PyTuple>) {
            registers.extend(cells.iter().map(|cell| Some(cell.unbind())));
        }
        registers.resize_with(context.code.graph.registers, || None);
        Frame { context, home: function.clone().unbind(), pc: 0, registers, generator: None }
    }

    #[inline]
    pub fn get<'py>(&self, py: Python<'py>, register: Register) -> Option<&Bound<'py, PyAny>> {
        self.registers[usize::from(register)].as_ref().map(|object| object.bind(py))
    }

    /// Takes the result of the current instruction, and moves to the next.
    #[inline]
    pub(crate) fn complete(&mut self, instruction: &Instruction, result: Slot<'_>) {
        self.registers[usize::from(instruction.result)] = result.map(Bound::unbind);
        self.release(instruction.dying.iter().copied());
        self.pc += 1;
    }

    #[inline]
    pub(crate) fn release(&mut self, registers: impl Iterator<Item = Register>) {
        registers.for_each(|register| self.registers[usize::from(register)] = None);
    }

    /// Enters a block. What is not passed on is released from the top of the stack down, as CPython does it.
    pub(crate) fn follow(&mut self, py: Python<'_>, edge: &Edge, exception: Slot<'_>) {
        // Most variables stay in their registers.
        let kept = (0..).zip(&edge.args).take_while(|&(index, &register)| index == register).count();
        let moved = edge.args[kept..].iter().map(|&register| self.get(py, register).cloned());
        let passed: SmallVec<[_; 8]> = moved.chain(exception.map(Some)).collect();
        self.pc = edge.target;
        self.registers[kept..].iter_mut().rev().for_each(|register| *register = None);
        for (register, object) in self.registers[kept..].iter_mut().zip(passed) {
            *register = object.map(Bound::unbind);
        }
    }
}

/// A generator that only its consumer can see. It has no `try` around a `yield`, so closing it is dropping it.
#[pyclass(frozen, name = "generator", module = "builtins")]
pub struct Generator {
    /// None while it runs, and when it has finished.
    frame: UnderGil<RefCell<Option<Frame>>>,
}

impl Generator {
    pub fn new(py: Python<'_>, frame: Option<Frame>) -> PyResult<Bound<'_, Generator>> {
        Bound::new(py, Generator { frame: UnderGil::new(RefCell::new(frame)) })
    }

    pub fn frame(&self, py: Python<'_>) -> &RefCell<Option<Frame>> {
        self.frame.get(py)
    }

    /// Takes the frame out, to run it.
    pub(crate) fn resume(this: &Bound<'_, Generator>) -> Option<Frame> {
        let frame = this.get().frame(this.py()).take()?;
        Some(Frame { generator: Some(this.clone().unbind()), ..frame })
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        if let Some(mut frame) = self.frame.0.take() {
            let context = frame.context.clone();
            frame.release(context.code.graph.closing_order(frame.pc, frame.registers.len()));
        }
    }
}

#[pymethods]
impl Generator {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    /// For a consumer that runs in CPython after all.
    fn __next__<'py>(this: &Bound<'py, Self>) -> PyResult<Slot<'py>> {
        Generator::resume(this).map_or(Ok(None), |frame| Tracer::new(this.py(), frame).finish())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Ok(frame) = self.frame.get_while_collecting(&visit).try_borrow() else { return Ok(()) };
        frame
            .iter()
            .flat_map(|frame| frame.registers.iter().flatten().chain([&frame.home]))
            .try_for_each(|object| visit.call(object))
    }
}
