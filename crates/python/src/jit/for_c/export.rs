//! From a function and a prototype to a module that needs no interpreter.

use std::collections::BTreeSet;
use std::rc::Rc;

use augury_abi::{Tag, Tags};
use augury_codegen::standalone::{self, Contents, Runtime};
use augury_ir::prototype::{CType, Prototype};
use augury_ir::shape::Place;
use augury_ir::typed::{End, Function, Instruction, Op, Program};
use augury_ir::unit::Request;
use augury_runtime::Str;
use augury_runtime::number::numpy::UFUNCS;
use augury_specialize::{Options, Specialized, Standalone, is_unknown};
use augury_standalone::{Manifest, Unicode};
use augury_tracer::capture::{Given, Start};
use augury_tracer::profile::Context;
use pyo3::prelude::*;

use super::constants::{self, Table};
use super::{Signature, compiling, fault};
use crate::jit::options;
use crate::jit::report::Spot;
use crate::jit::speculation::{Manner, Speculation, recursion_limit};

/// The object file that a module which calls models is linked with. It is empty in a build that has left it out.
#[pyfunction]
pub fn exported_runtime() -> &'static [u8] {
    include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o"))
}

/// LLVM IR that defines `name`, and whether it needs the runtime. `is_portable` keeps to vectors that any CPU has.
#[pyfunction]
pub fn export_module(
    function: &Bound<'_, PyAny>,
    signature: Signature,
    name: &str,
    is_portable: bool,
    may_reassociate: bool,
) -> PyResult<(String, bool)> {
    let prototype = signature.prototype()?;
    let exporter = Exporter::new(function, &prototype, may_reassociate)?;
    compiling(|| {
        let (mut specialized, has_text) = exporter.specialize()?;
        exporter.optimize(&mut specialized, if is_portable { options::lanes().min(2) } else { options::lanes() })?;
        let contents = exporter.contents(&mut specialized, has_text)?;
        Ok((standalone::library(&specialized.program, &prototype, &contents, name), contents.runtime.is_some()))
    })
}

pub struct Exporter<'a, 'py> {
    function: &'a Bound<'py, PyAny>,
    context: Rc<Context>,
    prototype: &'a Prototype,
    may_reassociate: bool,
}

impl<'a, 'py> Exporter<'a, 'py> {
    pub fn new(function: &'a Bound<'py, PyAny>, prototype: &'a Prototype, may_reassociate: bool) -> PyResult<Self> {
        if !augury_objects::layouts_hold() {
            return Err(refusal(function, None, "Augury cannot compile on this build of CPython"));
        }
        augury_objects::refresh(function.py());
        let speculation = Speculation::new(function, Manner::default()).map_err(|why| refusal(function, None, &why))?;
        Ok(Exporter { function, context: speculation.context, prototype, may_reassociate })
    }

    /// With no profile, all that is known of an item of a container is that the program must have made it. So this
    /// starts from a few types, and goes round until the program has no others. Also gives whether strings are among them.
    pub fn specialize(&self) -> PyResult<(Specialized, bool)> {
        let (py, root) = (self.function.py(), self.function.clone().unbind());
        let mut start = Start::of_call(&self.context, self.function);
        start.leaves[..self.prototype.parameters.len()].fill(Given::Int(0));
        let mut standalone = Standalone { prototype: self.prototype, unknown: Tag::Int.into(), minds_nans: false };
        loop {
            let options = Options {
                root: &root,
                is_restartable: true,
                is_blind: true,
                standalone: Some(&standalone),
                is_stressed: false,
                may_reassociate: self.may_reassociate,
                may_spread: false,
                is_volatile: &|_| false,
            };
            let specialized = augury_specialize::specialize(py, &start, &options)?
                .map_err(|reason| refusal(self.function, None, &reason))?;
            let unknown = standalone.unknown | tags_made(&specialized.program) | constants::item_tags(py, &specialized);
            let minds_nans = standalone.minds_nans || specialized.program.values().any(minds_nans);
            if (unknown, minds_nans) == (standalone.unknown, standalone.minds_nans) {
                return self.check(&specialized).map(|()| (specialized, unknown.has(Tag::Str)));
            }
            (standalone.unknown, standalone.minds_nans) = (unknown, minds_nans);
        }
    }

    /// Refuses what would need the interpreter.
    fn check(&self, specialized: &Specialized) -> PyResult<()> {
        let refuse = |place: Option<Place>, reason: &str| {
            let spot = place.map(|place| Spot { context: specialized.contexts[place.context].clone(), pc: place.pc });
            Err(refusal(self.function, spot, reason))
        };
        if let Some((place, reason)) = specialized.obstacles.first() {
            return refuse(Some(place), reason);
        }
        let entry = specialized.program.values().next().expect("a program has an entry");
        let returns = entry.reverse_postorder().into_iter().any(|it| matches!(entry.blocks[it].end, End::Return(_)));
        match &specialized.obstacles.misfit {
            Some((place, reason)) if !returns => refuse(Some(*place), reason),
            _ => Ok(()),
        }
    }

    pub fn optimize(&self, Specialized { program, tables, .. }: &mut Specialized, lanes: u8) -> PyResult<()> {
        program.values_mut().for_each(call_libm_for_numpy);
        let passes = augury_optimize::Options { lanes, ..options::passes(self.may_reassociate) };
        let has_pointers = self.prototype.parameters.iter().any(|it| matches!(it, CType::Pointer { .. }));
        augury_optimize::standalone::optimize(program, tables, &passes, has_pointers).map_err(fault)
    }

    pub fn contents(&self, specialized: &mut Specialized, has_text: bool) -> PyResult<Contents> {
        let py = self.function.py();
        let mut models = BTreeSet::new();
        for instruction in specialized.program.values().flat_map(instructions) {
            match instruction.op {
                Op::Model { index, .. } => drop(models.insert(index)),
                Op::Species | Op::CallC { .. } | Op::HasClass | Op::Field(_) | Op::LoadSlot(_) | Op::Poll { .. } => {
                    return Err(refusal(self.function, None, "it looks into an object that only CPython can have"));
                }
                _ => {}
            }
        }
        let Table { constants, frozen } =
            constants::table(py, specialized, !models.is_empty()).map_err(|why| refusal(self.function, None, &why))?;
        let runtime = if models.is_empty() && frozen.is_empty() {
            None
        } else {
            let call = |method: &str, text: &[u8]| {
                augury_objects::to_python(py, Str::new(text).value())?.call_method0(method)?.extract::<String>()
            };
            let (models, unicode) = (Vec::from_iter(models), has_text.then(|| Unicode::copy(call)).transpose()?);
            Some(Runtime { manifest: Manifest::write(models.clone(), frozen, unicode), models })
        };
        let is_zeroed = |request: &Request| matches!(request, Request::NewArray { is_zeroed: true, .. });
        let is_zeroed = specialized.tables.requests.values().map(is_zeroed).collect();
        Ok(Contents { constants, is_zeroed, depth: recursion_limit(py), runtime })
    }
}

pub fn instructions(function: &Function) -> impl Iterator<Item = &Instruction> {
    function.reverse_postorder().into_iter().flat_map(|block| &function.blocks[block].instructions)
}

/// The tags that the program may put into a container, or that its models may.
fn tags_made(program: &Program) -> Tags {
    let mut made = Tags::EMPTY;
    for function in program.values() {
        let known = |value| Some(function.kind(value).tags()).filter(|&tags| !is_unknown(tags)).unwrap_or_default();
        for data in function.blocks.values().filter(|data| program.len() > 1 && matches!(data.end, End::Return(_))) {
            made |= known(data.end.uses()[0]);
        }
        for data in function.blocks.values() {
            if let End::Jump(target, args) = &data.end {
                let passed = function.blocks[*target].params.iter().zip(args);
                let lost = passed.filter(|&(&param, _)| is_unknown(function.kind(param).tags()));
                made = lost.fold(made, |made, (_, &arg)| made | known(arg));
            }
        }
        for Instruction { op, args, result } in instructions(function) {
            let name = match op {
                Op::Model { name, .. } => name,
                Op::Call { .. } => "",
                _ => continue,
            };
            made = args.iter().chain(result).fold(made, |made, &value| made | known(value));
            let result = result.map_or(Tags::EMPTY, |result| function.kind(result).tags());
            made |= tags_inside(name, result);
        }
    }
    made & (Tags::ANY - Tag::Object)
}

/// What a model may make besides what it is given and what it is declared to give.
fn tags_inside(model: &str, result: Tags) -> Tags {
    let plain = Tag::None | Tag::Bool | Tag::Int | Tag::Big | Tag::Float | Tag::Str | Tag::List | Tag::Dict;
    let moves_items = ["operator.getitem", "operator.getslice", "operator.setitem", "list.build", "list.append", "len"];
    match model.split_once('.').map_or(model, |parts| parts.0) {
        _ if moves_items.contains(&model) || !result.overlaps(Tags::HOLDERS) => Tags::EMPTY,
        "json" => plain,
        "ast" => plain | Tag::Tuple | Tag::Set | Tag::Bytes,
        "re" => Tag::None | Tag::Str | Tag::Tuple | Tag::List | Tag::Dict | Tag::Match,
        "operator" | "" if is_unknown(result) => Tag::Float | Tag::Big | Tag::Bool,
        _ => Tag::None | Tag::Tuple | if is_unknown(result) { Tag::Float | Tag::Big | Tag::List } else { Tags::EMPTY },
    }
}

/// Whether the function could find a NaN by its identity, as containers do when they compare items.
fn minds_nans(function: &Function) -> bool {
    let is_empty = |list| {
        let makes = |it: &Instruction| matches!(it.op, Op::Model { name: "list.build", .. }) && it.args.is_empty();
        let mut users = instructions(function).filter(|it| it.args.contains(&list) && it.op != Op::Release);
        instructions(function).any(|it| it.result == Some(list) && makes(it)) && users.nth(1).is_none()
    };
    instructions(function).any(|Instruction { op, args, .. }| {
        let Op::Model { name, .. } = *op else { return false };
        let has_keys = args.first().is_some_and(|&first| !function.kind(first).tags().overlaps(Tag::List | Tag::Tuple));
        match name {
            "operator.is_" => true,
            // Their twins call them so, for the error.
            "max" | "min" if is_empty(args[0]) => false,
            "len" | "list.build" | "tuple.build" | "list.append" | "operator.mul" | "operator.add" | "sum" => false,
            "operator.getitem" | "operator.setitem" if !has_keys => false,
            _ => args.iter().any(|&arg| function.kind(arg).tags().overlaps(Tags::HOLDERS)),
        }
    })
}

/// NumPy's own loops are not there. On a processor for which it has none, it calls C's functions too.
fn call_libm_for_numpy(function: &mut Function) {
    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        if let Op::Ufunc(index) = instruction.op {
            instruction.op = Op::Libm(match UFUNCS[index as usize].name {
                "arccos" => "acos",
                "arcsin" => "asin",
                "arctan" => "atan",
                "arctan2" => "atan2",
                "power" => "pow",
                name => name,
            });
        }
    }
}

fn refusal(function: &Bound<'_, PyAny>, spot: Option<Spot>, reason: &str) -> PyErr {
    let py = function.py();
    let place = spot.map(|spot| (spot.names(py).0, spot.line()));
    let error = py.import("augury._for_c.export").and_then(|it| it.call_method1("refusal", (function, place, reason)));
    error.map_or_else(|error| error, PyErr::from_value)
}
