//! Which Python function an instruction comes to, so that the tracer can enter it.

use augury_abi::Tag;
use augury_ir::generic::{Instruction, Op};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::callee::{self, Callee};
use crate::classes::{self, Inquiry, Operand, Plan};
use crate::operations::Position;
use crate::twins::Argument;
use crate::{Frame, Slot, binding, prelude, tag_of, twins};

/// The frame of the Python function, or the twin, that `instruction` calls, if that can be traced.
pub(crate) fn callee_frame<'py>(frame: &Frame, instruction: &Instruction, args: &[Slot<'py>]) -> Option<Frame> {
    let context = &frame.context;
    let (mut arguments, mut keywords) = match &instruction.op {
        Op::Call { keywords, .. } => {
            let names = keywords.iter().map(|&name| context.code.graph.name(name).to_owned());
            (args[1..].iter().flatten().cloned().collect(), names.collect())
        }
        Op::CallUnpacked => spread(args)?,
        op => {
            let (function, arguments) = twins::for_operation(op, args).or_else(|| special_method(frame, op, args))?;
            return frame_for(frame, &function, &arguments, &[]);
        }
    };
    let callee = args[0].as_ref()?;
    context.note_callee(context.site(frame.pc), callee);
    let position = Position { context, home: frame.home.bind(callee.py()), pc: frame.pc };
    let fate = || twins::fate(&position, &|register| twins::builtin(frame.get(callee.py(), register)?));
    let function = function_for(&position, callee, &mut arguments, &mut keywords, &fate)?;
    let callee = frame_for(frame, &function, &arguments, &keywords)?;
    let code = &callee.context.code;
    (!code.graph.is_generator || code.is_twin || fate().is_some()).then_some(callee)
}

fn special_method<'py>(
    frame: &Frame,
    op: &Op,
    args: &[Slot<'py>],
) -> Option<(Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>)> {
    let instance = args
        .iter()
        .take(2)
        .flatten()
        .find(|arg| tag_of(Some(arg)) == Tag::Object && classes::class_of(arg).is_some())?;
    let name = if let Op::GetAttr(name) | Op::SetAttr(name) = *op { frame.context.code.graph.name(name) } else { "" };
    let operands: Vec<_> = args.iter().map(Operand::of).collect();
    let (plan, mut arguments) = (Inquiry::new(&frame.context.profile).operation(op, name, &operands)?, Vec::new());
    Some((follow(instance.py(), &plan, args, &mut arguments)?, arguments))
}

/// Puts the plan's arguments in front of the others, and gives its function.
fn follow<'py>(
    py: Python<'py>,
    plan: &Plan<'py>,
    operands: &[Slot<'py>],
    arguments: &mut Vec<Bound<'py, PyAny>>,
) -> Slot<'py> {
    let mut parts = plan.iter().map(|part| part.resolve(py, operands)).collect::<Option<Vec<_>>>()?;
    arguments.splice(0..0, parts.drain(1..));
    parts.pop().map(|function| callee::unwrapped(&function).unwrap_or(function))
}

/// The function that a call comes to. What that takes besides the call's own arguments is put in front of them.
fn function_for<'py>(
    at: &Position<'_, 'py>,
    callee: &Bound<'py, PyAny>,
    arguments: &mut Vec<Bound<'py, PyAny>>,
    keywords: &mut Vec<String>,
    fate: &dyn Fn() -> Option<twins::Fate>,
) -> Slot<'py> {
    let (py, mut inquiry) = (callee.py(), Inquiry::new(&at.context.profile));
    let plan = match callee::describe(callee) {
        Callee::Function(function) => return Some(function),
        Callee::Frozen(frozen) => {
            at.context.profile.note_frozen(&frozen);
            frozen.get().add_values(arguments, keywords, |index| frozen.get().parts(py).hand_out(py, index));
            return function_for(at, frozen.get().function.bind(py), arguments, keywords, fate);
        }
        Callee::Named { name, receiver } => {
            arguments.splice(0..0, receiver);
            let argument = |position: usize| {
                let argument = &arguments[position];
                let (laziness, tags) = (twins::laziness(argument), tag_of(Some(argument)).into());
                let is_generating = classes::class_of(argument)
                    .is_some_and(|class| Inquiry::new(&at.context.profile).is_generating(&class));
                Argument { laziness, tags, is_function: binding::is_function(argument), is_generating }
            };
            match (twins::for_call(py, &name, arguments.len(), keywords, argument, fate), &arguments[..]) {
                (None, [only]) if keywords.is_empty() => {
                    inquiry.builtin(&name, &classes::class_of(only)?, at.context.code.is_twin)
                }
                (twin, _) => return twin,
            }
        }
        Callee::Unknown => {
            if let Some([function, receiver]) = callee::unbind(callee) {
                arguments.insert(0, receiver);
                return function_for(at, &function, arguments, keywords, fate);
            } else if let Some(keys) = callee::getter_keys(callee) {
                arguments.insert(0, keys);
                return prelude::get(py, twins::ITEM_GETTER).ok();
            }
            match callee.cast() {
                Ok(class) => inquiry.construction(class, !arguments.is_empty()),
                Err(_) => inquiry.call(&classes::class_of(callee)?),
            }
        }
    };
    follow(py, &plan?, &[Some(callee.clone())], arguments)
}

fn frame_for<'py>(
    caller: &Frame,
    function: &Bound<'py, PyAny>,
    args: &[Bound<'py, PyAny>],
    keywords: &[String],
) -> Option<Frame> {
    let code = caller.context.profile.code(&binding::code(function)?).ok().filter(|code| !code.is_opaque)?;
    binding::namespaces(function)?;
    let parameters = code.signature.parameters_for(function, args, keywords)?;
    let mut frame = Frame::new(caller.context.callee(caller.pc, &code)?, function, parameters);
    // A closure is new on each call, and would keep its cells alive.
    if binding::share_namespaces(function, caller.home.bind(function.py())) {
        frame.home = caller.home.clone_ref(function.py());
    }
    Some(frame)
}

/// The arguments and the keywords of a call with `*` or `**`, if reading them runs no Python.
fn spread<'py>(args: &[Slot<'py>]) -> Option<(Vec<Bound<'py, PyAny>>, Vec<String>)> {
    let iterable = args[1].as_ref()?;
    let mut arguments: Vec<_> = match iterable.cast_exact::<PyTuple>() {
        Ok(tuple) => tuple.iter().collect(),
        Err(_) => iterable.cast_exact::<PyList>().ok()?.iter().collect(),
    };
    let mut keywords = Vec::new();
    if let Some(Some(mapping)) = args.get(2) {
        for (key, value) in mapping.cast_exact::<PyDict>().ok()? {
            keywords.push(key.cast_exact::<PyString>().ok()?.to_str().ok()?.to_owned());
            arguments.push(value);
        }
    }
    Some((arguments, keywords))
}
