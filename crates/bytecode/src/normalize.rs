//! The one place that knows the opcodes of each version. It turns them into the actions of a simpler stack machine.

use std::rc::Rc;

use augury_ir::generic::{Binary, Comparison, Conversion, Display, Intrinsic, Name, Op, Test, Unary};

use crate::decode::{Handler, Raw};
use crate::{FIRST_IMPLIED, Kind, Refusal, Source, expressions};

/// One instruction of the bytecode.
#[derive(Clone)]
pub struct Step {
    pub actions: Vec<Action>,
    pub start: u32,
    pub offset: u32,
    pub handler: Option<Handler>,
}

/// Depths count from one, the top of the stack. Targets are offsets in the bytecode.
#[derive(Clone)]
pub enum Action {
    /// Pops this many arguments, the last from the top, and pushes the result.
    Apply(Op, u32),
    Pop,
    Copy(u32),
    Swap(u32),
    /// Pushes a filler that is no value. It lies where CPython has NULL, since a frame may change hands there.
    PushNull,
    Load {
        variable: u32,
        may_be_unbound: bool,
    },
    Store(u32),
    /// Replaces the tuple on top by this many of its items, with the first item on top or, if not, at the bottom.
    Spread {
        count: u32,
        is_first_on_top: bool,
    },
    /// Above the callee and its optional first argument lie this many arguments.
    Call(u32, Rc<[Name]>),
    CallUnpacked(u32),
    /// The bits say which of defaults, keyword defaults, annotations and closure lie below the code.
    MakeFunction(u32),
    /// Pops a tuple of this many keys, and the values below it.
    BuildKeyedDict(u32),
    Jump(u32),
    /// Pops the tested value. If the test gives `when`, pops `pop` more, pushes `fill` fillers, and jumps.
    Branch {
        test: Test,
        when: bool,
        target: u32,
        pop: u32,
        fill: u32,
    },
}

impl Action {
    /// Whether the next instruction never runs after this.
    pub fn ends_flow(&self) -> bool {
        matches!(self, Action::Jump(_)) || matches!(self, Action::Apply(op, _) if op.ends_block())
    }

    /// By how much it deepens the stack, where it does not jump.
    pub fn growth(&self) -> i32 {
        match *self {
            Action::Apply(_, count) => 1 - count as i32,
            Action::Pop | Action::Store(_) | Action::Branch { .. } => -1,
            Action::Copy(_) | Action::PushNull | Action::Load { .. } => 1,
            Action::Swap(_) | Action::Jump(_) => 0,
            Action::Spread { count, .. } => count as i32 - 1,
            Action::Call(count, _) | Action::CallUnpacked(count) => -1 - count as i32,
            Action::MakeFunction(parts) => -(parts.count_ones() as i32),
            Action::BuildKeyedDict(count) => -(count as i32),
        }
    }

    /// Where it can jump, and by how much more it deepens the stack then.
    pub fn jump(&self) -> Option<(u32, i32)> {
        match *self {
            Action::Jump(target) => Some((target, 0)),
            Action::Branch { target, pop, fill, .. } => Some((target, fill as i32 - pop as i32)),
            _ => None,
        }
    }
}

/// The actions of each instruction that is supported.
pub fn each_instruction(source: &Source, all: &[Raw], names: &mut Vec<String>) -> Vec<Option<Vec<Action>>> {
    let first_variable = names.len() as Name;
    names.extend(source.variables.iter().cloned());
    let mut normalizer = Normalizer { source, all, names, first_variable };
    let mut actions: Vec<_> = (0..all.len()).map(|index| normalizer.actions(index)).collect();
    expressions::add_iterators(source, all, &mut actions);
    actions
}

pub fn normalize(source: &Source, all: &[Raw], names: &mut Vec<String>) -> Result<Vec<Step>, Refusal> {
    // From 3.12, a handler around each generator turns StopIteration into RuntimeError. The tracer does that itself.
    let is_implicit = |raw: &Raw| raw.name == "CALL_INTRINSIC_1" && raw.arg == 3;
    let implicit = all.iter().find(|raw| is_implicit(raw)).map(|raw| raw.start);
    let from = |start: u32| all.iter().skip_while(move |raw| raw.start != start);
    // Likewise, only `throw` leads to the handler inside a `yield from`, and a traced generator has no such method.
    let past_cleanup = |handler: Option<Handler>| match from(handler?.target).next()? {
        cleanup if cleanup.name == "CLEANUP_THROW" => cleanup.handler,
        _ => handler,
    };
    let drops_result =
        |send: &Raw| from(send.target()).find(|raw| raw.name != "END_SEND").is_some_and(|raw| raw.name == "POP_TOP");
    let mut steps = Vec::new();
    for (raw, actions) in all.iter().zip(each_instruction(source, all, names)) {
        let handler = past_cleanup(raw.handler).filter(|handler| Some(handler.target) != implicit);
        if raw.name == "SEND" && !drops_result(raw) {
            return Err(Refusal::DelegationWithValue);
        }
        if raw.name == "YIELD_VALUE" && handler.is_some() {
            return Err(Refusal::GuardedYield);
        }
        let actions = if is_implicit(raw) { Some(Vec::new()) } else { actions };
        let actions = actions.ok_or_else(|| Refusal::Opcode(raw.name.to_owned()))?;
        steps.push(Step { actions, start: raw.start, offset: raw.offset, handler });
    }
    Ok(steps)
}

struct Normalizer<'a> {
    source: &'a Source<'a>,
    all: &'a [Raw<'a>],
    names: &'a mut Vec<String>,
    first_variable: Name,
}

use Action::{Apply, Copy, Pop, PushNull, Store, Swap};

fn load(variable: u32) -> Action {
    Action::Load { variable, may_be_unbound: false }
}

/// Checks even a variable that CPython knows to be bound, so that every version gives the same graph.
fn load_bound(variable: u32) -> Action {
    Action::Load { variable, may_be_unbound: true }
}

fn intrinsic(which: Intrinsic, arguments: u32) -> Action {
    Apply(Op::Intrinsic(which), arguments)
}

impl Normalizer<'_> {
    fn actions(&mut self, index: usize) -> Option<Vec<Action>> {
        let raw = &self.all[index];
        if raw.name == "GET_ITER" && self.all.get(index + 1).is_some_and(|next| next.name == "RETURN_GENERATOR") {
            // The maker of this generator expression has taken the iterator: see `expressions`.
            return Some(vec![PushNull]);
        }
        self.variables(raw)
            .or_else(|| self.operators(raw))
            .or_else(|| self.displays(raw))
            .or_else(|| self.control(raw))
            .or_else(|| self.calls(index))
    }

    fn constant(&self, index: u32) -> Vec<Action> {
        let Some(Kind::Built(display, parts)) = self.source.kinds.get(index as usize) else {
            return vec![Apply(Op::Constant(index), 0)];
        };
        let build = Apply(Op::Build(*display), parts.len() as u32);
        parts.clone().flat_map(|part| self.constant(part)).chain([build]).collect()
    }

    /// Puts a filler beside what `load` pushes, if that is going to be called.
    fn callee(&self, load: Action, is_called: bool) -> Vec<Action> {
        match (is_called, self.source.version) {
            (false, _) => vec![load],
            (true, ..13) => vec![load, PushNull, Swap(2)],
            (true, _) => vec![load, PushNull],
        }
    }

    fn variables(&self, raw: &Raw) -> Option<Vec<Action>> {
        let (arg, version) = (raw.arg, self.source.version);
        let is_free = arg as usize + self.source.free_variables >= self.source.variables.len();
        let load_cell = Apply(Op::LoadCell { name: self.first_variable + arg, is_free }, 1);
        Some(match raw.name {
            "NOP" | "NOT_TAKEN" | "RESUME" | "PRECALL" | "KW_NAMES" | "COPY_FREE_VARS" | "SET_FUNCTION_ATTRIBUTE" => {
                vec![]
            }
            "POP_TOP" => vec![Pop],
            "COPY" => vec![Copy(arg)],
            "SWAP" => vec![Swap(arg)],
            "PUSH_NULL" | "RETURN_GENERATOR" => vec![PushNull],
            "LOAD_CONST" => self.constant(arg),
            "LOAD_SMALL_INT" => self.constant(FIRST_IMPLIED + arg),
            "LOAD_COMMON_CONSTANT" => self.constant(FIRST_IMPLIED + 256 + arg),
            "LOAD_FAST" | "LOAD_FAST_BORROW" | "LOAD_FAST_CHECK" | "LOAD_CLOSURE" => vec![load_bound(arg)],
            "LOAD_FAST_AND_CLEAR" => vec![load(arg), Apply(Op::Absent, 0), Store(arg)],
            "STORE_FAST" => vec![Store(arg)],
            "DELETE_FAST" => vec![load_bound(arg), Pop, Apply(Op::Absent, 0), Store(arg)],
            "LOAD_FAST_LOAD_FAST" | "LOAD_FAST_BORROW_LOAD_FAST_BORROW" => {
                vec![load_bound(arg >> 4), load_bound(arg & 15)]
            }
            "STORE_FAST_LOAD_FAST" => vec![Store(arg >> 4), load_bound(arg & 15)],
            "STORE_FAST_STORE_FAST" => vec![Store(arg >> 4), Store(arg & 15)],
            "MAKE_CELL" => vec![load(arg), Apply(Op::NewCell, 1), Store(arg)],
            "LOAD_DEREF" => vec![load(arg), load_cell],
            "STORE_DEREF" => vec![load(arg), Swap(2), Apply(Op::StoreCell, 2), Pop],
            "DELETE_DEREF" => {
                vec![load(arg), load_cell, Pop, load(arg), Apply(Op::Absent, 0), Apply(Op::StoreCell, 2), Pop]
            }
            "LOAD_GLOBAL" => self.callee(Apply(Op::LoadGlobal(arg >> 1), 0), arg & 1 != 0),
            // Only a module's body comes here, whose names are its globals.
            "LOAD_NAME" => vec![Apply(Op::LoadGlobal(arg), 0)],
            "STORE_GLOBAL" | "STORE_NAME" => vec![Apply(Op::StoreGlobal(arg), 1), Pop],
            "DELETE_GLOBAL" | "DELETE_NAME" => vec![Apply(Op::DeleteGlobal(arg), 0), Pop],
            "IMPORT_NAME" if version < 15 => vec![Apply(Op::Import(arg), 2)],
            // Any other may be lazy.
            "IMPORT_NAME" if arg & 3 == 2 => vec![Apply(Op::Import(arg >> 2), 2)],
            "IMPORT_FROM" => vec![Copy(1), Apply(Op::ImportFrom(arg), 1)],
            "LOAD_ASSERTION_ERROR" => vec![intrinsic(Intrinsic::AssertionError, 0)],
            "LOAD_BUILD_CLASS" => vec![intrinsic(Intrinsic::BuildClass, 0)],
            _ => return None,
        })
    }

    fn operators(&self, raw: &Raw) -> Option<Vec<Action>> {
        let (arg, version) = (raw.arg, self.source.version);
        let unary = |operator| vec![Apply(Op::Unary(operator), 1)];
        let negated = |mut actions: Vec<Action>| {
            actions.extend((arg != 0).then_some(Apply(Op::Not, 1)));
            actions
        };
        let slice = Apply(Op::Build(Display::Slice), 2);
        // From value, container, key to container, key, value.
        let set_item = vec![Swap(2), Swap(3), Apply(Op::SetItem, 3), Pop];
        Some(match raw.name {
            "UNARY_POSITIVE" => unary(Unary::Plus),
            "CALL_INTRINSIC_1" if arg == 5 => unary(Unary::Plus),
            "UNARY_NEGATIVE" => unary(Unary::Negate),
            "UNARY_INVERT" => unary(Unary::Invert),
            "UNARY_NOT" => vec![Apply(Op::Truth, 1), Apply(Op::Not, 1)],
            "TO_BOOL" => vec![Apply(Op::Truth, 1)],
            "BINARY_OP" if arg == 26 => vec![Apply(Op::GetItem, 2)],
            "BINARY_OP" => vec![Apply(Op::Binary { operator: Binary::ALL[arg as usize % 13], in_place: arg >= 13 }, 2)],
            "COMPARE_OP" => {
                let comparison = *Comparison::ALL.get(arg as usize >> [0, 4, 5][usize::from(version.min(13) - 11)])?;
                let to_bool = (version >= 13 && arg & 16 != 0).then_some(Apply(Op::Truth, 1));
                [Apply(Op::Compare(comparison), 2)].into_iter().chain(to_bool).collect()
            }
            "IS_OP" => negated(vec![Apply(Op::Is, 2)]),
            "CONTAINS_OP" => negated(vec![Swap(2), Apply(Op::Contains, 2)]),
            "BINARY_SUBSCR" => vec![Apply(Op::GetItem, 2)],
            "BINARY_SLICE" => vec![slice, Apply(Op::GetItem, 2)],
            "STORE_SUBSCR" => set_item,
            "STORE_SLICE" => [vec![slice], set_item].concat(),
            "DELETE_SUBSCR" => vec![Apply(Op::DeleteItem, 2), Pop],
            "LOAD_METHOD" => self.callee(Apply(Op::GetAttr(arg), 1), true),
            "LOAD_ATTR" if version == 11 => vec![Apply(Op::GetAttr(arg), 1)],
            "LOAD_ATTR" => self.callee(Apply(Op::GetAttr(arg >> 1), 1), arg & 1 != 0),
            "STORE_ATTR" => vec![Swap(2), Apply(Op::SetAttr(arg), 2), Pop],
            "DELETE_ATTR" => vec![Apply(Op::DeleteAttr(arg), 1), Pop],
            "GET_LEN" => vec![Copy(1), intrinsic(Intrinsic::Length, 1)],
            "MATCH_SEQUENCE" => vec![Copy(1), intrinsic(Intrinsic::IsSequence, 1)],
            "MATCH_MAPPING" => vec![Copy(1), intrinsic(Intrinsic::IsMapping, 1)],
            "MATCH_KEYS" => vec![Copy(2), Copy(2), intrinsic(Intrinsic::MatchKeys, 2)],
            "MATCH_CLASS" => vec![intrinsic(Intrinsic::MatchClass { positional: arg }, 3)],
            _ => return None,
        })
    }

    fn displays(&self, raw: &Raw) -> Option<Vec<Action>> {
        let arg = raw.arg;
        let build = |display, count| vec![Apply(Op::Build(display), count)];
        let add = |op| vec![Copy(arg + 1), Swap(2), Apply(op, 2), Pop];
        let convert =
            |which: u32| Conversion::ALL.get(which.wrapping_sub(1) as usize).map(|&how| Apply(Op::Convert(how), 1));
        let unpack = |before, after: Option<u32>| {
            let count = before + after.map_or(0, |after| after + 1);
            vec![Apply(Op::Unpack { before, after }, 1), Action::Spread { count, is_first_on_top: true }]
        };
        Some(match raw.name {
            "BUILD_TUPLE" => build(Display::Tuple, arg),
            "BUILD_LIST" => build(Display::List, arg),
            "BUILD_SET" => build(Display::Set, arg),
            "BUILD_MAP" => build(Display::Dict, arg * 2),
            "BUILD_SLICE" => build(Display::Slice, arg),
            "BUILD_STRING" => build(Display::String, arg),
            "BUILD_CONST_KEY_MAP" => vec![Action::BuildKeyedDict(arg)],
            "LIST_APPEND" => add(Op::Add(Display::List)),
            "SET_ADD" => add(Op::Add(Display::Set)),
            "MAP_ADD" => vec![Copy(arg + 2), Swap(3), Swap(2), Apply(Op::Add(Display::Dict), 3), Pop],
            "LIST_EXTEND" => add(Op::AddAll(Display::List)),
            "SET_UPDATE" => add(Op::AddAll(Display::Set)),
            "DICT_UPDATE" => add(Op::AddAll(Display::Dict)),
            // Below the keywords lie the positional arguments and the callee, which is beside a filler.
            "DICT_MERGE" if arg == 1 => vec![Copy(2), Swap(2), Copy(5), Copy(7), Apply(Op::MergeKeywords, 4), Pop],
            "LIST_TO_TUPLE" => vec![Apply(Op::ListToTuple, 1)],
            "CALL_INTRINSIC_1" if arg == 6 => vec![Apply(Op::ListToTuple, 1)],
            "UNPACK_SEQUENCE" => unpack(arg, None),
            "UNPACK_EX" => unpack(arg & 255, Some(arg >> 8)),
            "FORMAT_VALUE" if arg & 4 == 0 => convert(arg & 3).into_iter().chain([Apply(Op::Format, 1)]).collect(),
            "FORMAT_VALUE" => {
                [Swap(2)].into_iter().chain(convert(arg & 3)).chain([Swap(2), Apply(Op::Format, 2)]).collect()
            }
            "CONVERT_VALUE" => vec![convert(arg)?],
            "FORMAT_SIMPLE" => vec![Apply(Op::Format, 1)],
            "FORMAT_WITH_SPEC" => vec![Apply(Op::Format, 2)],
            _ => return None,
        })
    }

    fn control(&self, raw: &Raw) -> Option<Vec<Action>> {
        let (target, version) = (raw.target(), self.source.version);
        // From 3.15, an iterator has an index above it, which is NULL if the iterator is an object of its own.
        let places = if version < 15 { 1 } else { 2 };
        let branch = |test, when| Action::Branch { test, when, target, pop: 0, fill: 0 };
        let truth = Apply(Op::Truth, 1);
        let name = raw.name.replace("_FORWARD", "").replace("_BACKWARD", "");
        Some(match name.as_str() {
            "JUMP" | "JUMP_NO_INTERRUPT" => vec![Action::Jump(target)],
            "POP_JUMP_IF_TRUE" => vec![truth, branch(Test::IsTrue, true)],
            "POP_JUMP_IF_FALSE" => vec![truth, branch(Test::IsTrue, false)],
            "POP_JUMP_IF_NONE" => vec![branch(Test::IsNone, true)],
            "POP_JUMP_IF_NOT_NONE" => vec![branch(Test::IsNone, false)],
            "JUMP_IF_TRUE_OR_POP" => vec![Copy(1), truth, branch(Test::IsTrue, true), Pop],
            "JUMP_IF_FALSE_OR_POP" => vec![Copy(1), truth, branch(Test::IsTrue, false), Pop],
            "GET_ITER" if raw.arg == 0 || version < 15 => {
                [vec![Apply(Op::GetIter, 1)], vec![PushNull; places as usize - 1]].concat()
            }
            "FOR_ITER" => {
                // From 3.12, the target pops the iterator and the missing item.
                let fill = if version == 11 { 0 } else { places + 1 };
                let leave = Action::Branch { test: Test::IsAbsent, when: true, target, pop: places + 1, fill };
                vec![Copy(places), Apply(Op::Next, 1), Copy(1), leave]
            }
            "POP_ITER" => vec![Pop; places as usize],
            "END_FOR" if version == 12 => vec![Pop, Pop],
            "END_FOR" => vec![Pop],
            // The index of 3.15 is left out, since no frame changes hands inside a `yield from`.
            "GET_YIELD_FROM_ITER" | "GET_ITER" => vec![Apply(Op::GetIter, 1), intrinsic(Intrinsic::Delegate, 1)],
            // Nothing is ever sent, and a filler stands for the result.
            "SEND" => {
                let fill = if self.source.version == 11 { 1 } else { 2 };
                let leave = Action::Branch { test: Test::IsAbsent, when: true, target, pop: 2, fill };
                vec![Pop, Copy(1), Apply(Op::Next, 1), Copy(1), leave]
            }
            "END_SEND" => vec![Pop],
            "CLEANUP_THROW" => vec![],
            "YIELD_VALUE" => vec![Apply(Op::Yield, 1)],
            "RETURN_VALUE" => vec![Apply(Op::Return, 1)],
            "RETURN_CONST" => vec![Apply(Op::Constant(raw.arg), 0), Apply(Op::Return, 1)],
            "RAISE_VARARGS" => vec![Apply(Op::Raise, raw.arg)],
            "RERAISE" => vec![Apply(Op::Reraise, 1)],
            "PUSH_EXC_INFO" => vec![Copy(1), Apply(Op::SwapHandled, 1), Swap(2)],
            "POP_EXCEPT" => vec![Apply(Op::SwapHandled, 1), Pop],
            "CHECK_EXC_MATCH" => vec![Copy(2), Swap(2), Apply(Op::MatchException, 2)],
            _ => return None,
        })
    }

    fn calls(&mut self, index: usize) -> Option<Vec<Action>> {
        let Raw { name, arg, .. } = self.all[index];
        let mut before = self.all[..index].iter().rev().filter(|raw| raw.name != "PRECALL");
        let plain_call = |count| Action::Call(count, Rc::new([]));
        Some(match name {
            "CALL" if arg == 0 && self.is_super(before.clone().next()) => self.call_super()?,
            "LOAD_SUPER_ATTR" => {
                let make = match arg & 2 {
                    0 => vec![intrinsic(Intrinsic::Super, 3)],
                    _ => vec![PushNull, plain_call(2)],
                };
                [make, self.callee(Apply(Op::GetAttr(arg >> 2), 1), arg & 1 != 0)].concat()
            }
            "CALL" => match before.next().filter(|raw| raw.name == "KW_NAMES") {
                Some(raw) => vec![Action::Call(arg, self.keywords(raw.arg)?)],
                None => vec![plain_call(arg)],
            },
            "CALL_KW" => {
                vec![Pop, Action::Call(arg, self.keywords(before.next().filter(|raw| raw.name == "LOAD_CONST")?.arg)?)]
            }
            // From 3.14, a filler stands in for missing keywords.
            "CALL_FUNCTION_EX" if self.source.version >= 14 => vec![Action::CallUnpacked(2)],
            "CALL_FUNCTION_EX" => vec![Action::CallUnpacked(1 + (arg & 1))],
            "MAKE_FUNCTION" => {
                let attributes = self.all[index + 1..].iter().take_while(|raw| raw.name == "SET_FUNCTION_ATTRIBUTE");
                let first = if self.source.version < 13 { arg } else { 0 };
                // From 3.14, a function that makes the annotations lies in their place.
                let part = |raw: &Raw| if raw.arg == 16 { 4 } else { raw.arg };
                vec![Action::MakeFunction(attributes.fold(first, |parts, raw| parts | part(raw)))]
            }
            "BEFORE_WITH" => {
                let spread = Action::Spread { count: 2, is_first_on_top: true };
                vec![intrinsic(Intrinsic::ContextMethods, 1), spread, PushNull, plain_call(0)]
            }
            // The first asks for `__exit__`, and gets `__enter__` too, in the place of the manager.
            "LOAD_SPECIAL" if arg == 1 => {
                let spread = Action::Spread { count: 2, is_first_on_top: false };
                vec![intrinsic(Intrinsic::ContextMethods, 1), Swap(2), Pop, spread, PushNull]
            }
            "LOAD_SPECIAL" if arg == 0 => vec![PushNull],
            "WITH_EXCEPT_START" => {
                let spread = Action::Spread { count: 3, is_first_on_top: false };
                let exit = Copy(if self.source.version < 14 { 4 } else { 5 });
                vec![exit, PushNull, Copy(3), intrinsic(Intrinsic::ExceptionTriple, 1), spread, plain_call(3)]
            }
            _ => return None,
        })
    }

    /// Whether Python 3.11 loads `super` here, in a method that always has its first argument.
    fn is_super(&self, load: Option<&Raw>) -> bool {
        let is_named = |raw: &Raw| raw.name == "LOAD_GLOBAL" && self.source.names[raw.arg as usize >> 1] == "super";
        let deletes_self =
            self.all.iter().any(|raw| raw.arg == 0 && matches!(raw.name, "DELETE_FAST" | "DELETE_DEREF"));
        self.source.version == 11
            && load.is_some_and(is_named)
            && self.source.positional > 0
            && !deletes_self
            && self.class_cell().is_some()
    }

    fn class_cell(&self) -> Option<u32> {
        let Source { variables, free_variables, .. } = self.source;
        (variables.len() - free_variables..variables.len()).find(|&at| variables[at] == "__class__").map(|at| at as u32)
    }

    /// Passes what `super()` would look for in the frame.
    fn call_super(&self) -> Option<Vec<Action>> {
        let is_cell = self.all.iter().any(|raw| raw.name == "MAKE_CELL" && raw.arg == 0);
        let contents = is_cell.then_some(Apply(Op::LoadCell { name: self.first_variable, is_free: false }, 1));
        let operands = [load(self.class_cell()?), load_bound(0)].into_iter().chain(contents);
        Some(operands.chain([intrinsic(Intrinsic::Super, 4)]).collect())
    }

    fn keywords(&mut self, constant: u32) -> Option<Rc<[Name]>> {
        let first = self.names.len() as Name;
        self.names.extend((self.source.strings)(constant)?);
        Some((first..self.names.len() as Name).collect())
    }
}
