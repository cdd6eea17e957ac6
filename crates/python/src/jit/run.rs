//! Calling machine code, and the hooks that it calls back.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use augury_abi::{FUEL, Machine, Tag};
use augury_ir::unit::{ConstantId, ExitId, Literal, Request, RequestId, Stored};
use augury_objects::species::numpy;
use augury_objects::{EPOCH, Hold, to_python, unbox};
use augury_runtime::Value;
use augury_runtime::containers::Tuple;
use augury_runtime::number::{libm, numpy::UFUNCS, pairwise};
use augury_tracer::rebuild::{self, References};
use augury_tracer::{Slot, exceptions, operations};
use pyo3::prelude::*;

use super::departures::{self, Departures};
use super::poll::Clock;
use super::unit::{MachineCode, Unit};

/// One or more calls of a unit, on one thread.
#[repr(C)]
pub struct Run<'a> {
    /// First, since the hooks get its address.
    machine: UnsafeCell<Machine>,
    code: &'a MachineCode,
    access: Access<'a>,
    arguments: Cell<*const Value>,
    /// The exits that the latest call has taken, innermost first, each with its values.
    pub departures: RefCell<Departures>,
    /// Whether CPython has performed an operation.
    pub has_called_python: Cell<bool>,
    pub(super) clock: Clock,
}

#[derive(Clone, Copy)]
pub enum Access<'a> {
    Gil(&'a Unit),
    /// Nothing may be written, and no Python may run. Machine code gives up when the flag is set or the time is up.
    Pinned {
        is_cancelled: &'a AtomicBool,
        deadline: Option<Instant>,
        /// Whether a call that leaves machine code goes on from there, instead of being started over.
        is_resumed: bool,
    },
}

/// Without the GIL nothing changes, so the assumptions are never due for a check.
static STILL: AtomicU64 = AtomicU64::new(0);
const UNCHECKED: u64 = u64::MAX;

/// The stack that is left to the models and the hooks.
const STACK_RESERVE: usize = 128 << 10;

impl<'a> Run<'a> {
    /// The unit's assumptions must just have been checked. `depth` is how many frames recursion may add.
    pub fn with_gil(unit: &'a Unit, depth: i64) -> Run<'a> {
        Run::new(&unit.code, Access::Gil(unit), unit.bindings.table(), depth)
    }

    pub fn new(code: &'a MachineCode, access: Access<'a>, constants: *const u64, depth: i64) -> Run<'a> {
        let epoch = if matches!(access, Access::Gil(_)) { &EPOCH } else { &STILL };
        let stack_limit = if code.is_recursive { stack_start().saturating_add(STACK_RESERVE) } else { 0 };
        let machine = Machine {
            constants,
            fuel: FUEL,
            checked_at: epoch.load(Relaxed),
            epoch: epoch.as_ptr(),
            depth,
            stack_limit,
            guards_left: 0,
            detached: 0,
        };
        let (arguments, departures) = (Cell::new(std::ptr::null()), RefCell::default());
        Run {
            machine: UnsafeCell::new(machine),
            code,
            access,
            arguments,
            departures,
            has_called_python: Cell::new(false),
            clock: Clock::default(),
        }
    }

    /// Gives the result, or `None` after an exit.
    ///
    /// # Safety
    /// The arguments must be those that the unit starts with. If it owns them, the caller must not drop them.
    /// Otherwise the result and the departures may borrow from them.
    #[inline]
    pub unsafe fn call(&self, arguments: &[Value]) -> Option<Value> {
        let mut result = MaybeUninit::<Value>::uninit();
        self.arguments.set(arguments.as_ptr());
        // SAFETY: as the caller promises. The hooks reach all of `self` through this pointer.
        unsafe {
            let machine = std::ptr::from_ref(self).cast_mut().cast();
            (self.code.entry)(machine, arguments.as_ptr().cast(), result.as_mut_ptr().cast())
                .then(|| result.assume_init())
        }
    }

    pub(super) fn with_machine<T>(&self, action: impl FnOnce(&mut Machine) -> T) -> T {
        // SAFETY: machine code is not running, or waits for a hook.
        action(unsafe { &mut *self.machine.get() })
    }

    /// Makes the n-th guard fail.
    pub fn stress(&self, guard: u32) {
        self.with_machine(|machine| machine.guards_left = guard.into());
    }

    /// Whether the latest exit was the one that `stress` asked for.
    pub fn was_stressed(&self, guard: u32) -> bool {
        guard > 0 && self.with_machine(|machine| machine.guards_left <= 0)
    }

    /// Whether no Python has run since the assumptions were checked.
    #[inline]
    pub fn is_checked(&self) -> bool {
        self.with_machine(|machine| machine.checked_at) == EPOCH.load(Relaxed)
    }

    /// Python may have changed what the code assumes.
    pub(super) fn note_python(&self) {
        self.with_machine(|machine| machine.checked_at = UNCHECKED);
    }

    pub fn recheck(&self, py: Python<'_>, unit: &Unit) -> bool {
        let holds = unit.bindings.check(py).is_ok();
        self.with_machine(|machine| machine.checked_at = if holds { EPOCH.load(Relaxed) } else { UNCHECKED });
        holds
    }

    fn literal(&self, literal: Literal) -> Value {
        match literal {
            Literal::Absent => Value::ABSENT,
            Literal::None => Value::NONE,
            Literal::Bool(truth) => truth.into(),
            Literal::Int(number) => number.into(),
            Literal::Float(bits) => f64::from_bits(bits).into(),
            Literal::Constant { id, .. } => self.constant(id),
        }
    }

    fn constant(&self, id: ConstantId) -> Value {
        let table = self.with_machine(|machine| machine.constants).cast::<Value>();
        // SAFETY: the table has a value for each constant that is a literal.
        unsafe { (*table.add(id.as_u32() as usize)).clone() }
    }

    fn advance(&self, py: Python<'_>, iterator: &Value, out: &mut MaybeUninit<Value>) -> u32 {
        let Some(iterator) = to_python(py, iterator).ok().filter(operations::is_plain_iterator) else {
            return give_up(out);
        };
        let item = operations::advance(&iterator);
        // It lets go of its container at the end, and one over a dict's items lets go of the pair before.
        if !matches!(item, Ok(Some(_))) || iterator.get_type_ptr() == &raw mut pyo3::ffi::PyDictIterItem_Type {
            self.note_python();
        }
        answer(py, item, out)
    }

    fn serve<'py>(&self, py: Python<'py>, unit: &Unit, request: &Request, values: &[Value]) -> PyResult<Slot<'py>> {
        let slots = boxed(py, values)?;
        let (handled, args) = (slots[0].as_ref(), &slots[1..]);
        match request {
            Request::Perform(place) => {
                exceptions::while_handling(handled, || operations::perform(&unit.position(py, *place), args))
            }
            Request::Rebuild(form) => rebuild::object(py, unit, form, args).map(Some),
            &Request::Spread { place, cells } => {
                let loops = unit.loops.get_or_init(Default::default);
                let (results, is_mixed) = loops.spread(&unit.position(py, place), cells, args)?;
                self.has_called_python.update(|has| has || is_mixed);
                Ok(Some(results))
            }
            &Request::NewArray { element, is_zeroed } => {
                let lengths: Vec<_> = values[1..].iter().map(|length| length.bits() as isize).collect();
                numpy::new_array(py, element, &lengths, is_zeroed).map(Some)
            }
            Request::Catch(_) | Request::Advance => unreachable!("it needs no boxing"),
            Request::Trace(places) => {
                args.iter().flatten().for_each(|exception| rebuild::trace(unit, exception, places));
                Ok(None)
            }
        }
    }
}

pub fn boxed<'py>(py: Python<'py>, values: &[Value]) -> PyResult<Vec<Slot<'py>>> {
    values.iter().map(|value| (value.tag() != Tag::Absent).then(|| to_python(py, value)).transpose()).collect()
}

pub fn unboxed(slot: Option<&Bound<'_, PyAny>>) -> Value {
    // SAFETY: the object is alive, and this thread has the GIL.
    slot.map_or(Value::ABSENT, |object| unsafe { unbox(object.as_ptr(), Hold::Counted) })
}

/// The lowest address of this thread's stack. Where that is not known, recursion is left to the tracer.
fn stack_start() -> usize {
    let here = 0_u8;
    stacker::remaining_stack().map_or(usize::MAX, |remaining| (&raw const here).addr() - remaining)
}

/// The address of the hook `augury.<name>`.
pub fn hook(name: &str) -> Option<usize> {
    let address = match name {
        "exit" => exit as *const (),
        "request" => request as *const (),
        "poll" => poll as *const (),
        "attach" => attach as *const (),
        "detach" => detach as *const (),
        "squares" => squares as *const (),
        "ufunc" => ufunc as *const (),
        "sum.float32" => pairwise::sum::<f32> as *const (),
        "sum.float64" => pairwise::sum::<f64> as *const (),
        "recheck" => recheck as *const (),
        "destroy" => Value::destroy as *const (),
        "identity" => identity as *const (),
        "characters" => augury_runtime::text::ASCII_CHARACTERS.as_ptr().cast(),
        _ => return None,
    };
    Some(address as usize)
}

unsafe extern "C" fn exit(run: &Run, words: *const u64) {
    run.attach();
    // SAFETY: machine code has written the words that the exit's table lists.
    let word = |at: u32| unsafe { words.add(at as usize).read() };
    let id = ExitId::from_u32(word(0) as u32);
    let mut values: Vec<Value> = Vec::with_capacity(run.code.exits[id].words.len());
    for &stored in &run.code.exits[id].words {
        values.push(match stored {
            Stored::Literal(literal) => run.literal(literal),
            Stored::Int(at) => (word(at) as i64).into(),
            Stored::Float(at) => f64::from_bits(word(at)).into(),
            Stored::Bool(at) => (word(at) != 0).into(),
            Stored::Vec4(at) => (at..at + 4).map(|at| f64::from_bits(word(at))).collect::<Tuple>().into(),
            Stored::Tagged { at, is_owned } => {
                // SAFETY: these are the words of a live value.
                let value =
                    ManuallyDrop::new(unsafe { Value::from_words(word(at), word(at + 1), word(at + 2) as *mut _) });
                if is_owned { ManuallyDrop::into_inner(value) } else { Value::clone(&value) }
            }
            // SAFETY: the caller still has its arguments.
            Stored::Argument(position) => unsafe { (*run.arguments.get().add(position as usize)).clone() },
            Stored::Same(earlier) => values[earlier as usize].clone(),
        });
    }
    match run.access {
        Access::Gil(_) | Access::Pinned { is_resumed: true, .. } => run.departures.borrow_mut().push((id, values)),
        Access::Pinned { .. } => drop(run.code.exits[id].count.fetch_add(1, Relaxed)),
    }
}

/// Writes what an operation gave, or its exception, and gives its status.
fn answer(py: Python<'_>, outcome: PyResult<Slot<'_>>, out: &mut MaybeUninit<Value>) -> u32 {
    let has_failed = outcome.is_err();
    out.write(unboxed(outcome.unwrap_or_else(|error| Some(exceptions::value(py, error))).as_ref()));
    has_failed.into()
}

fn give_up(out: &mut MaybeUninit<Value>) -> u32 {
    out.write(Value::ABSENT);
    1
}

unsafe extern "C" fn request(
    run: &Run,
    id: u32,
    args: *const Value,
    count: usize,
    out: &mut MaybeUninit<Value>,
) -> u32 {
    let Access::Gil(unit) = run.access else { return give_up(out) };
    // SAFETY: this run holds the GIL, and machine code has written `count` values.
    let (py, args) = unsafe { (Python::assume_attached(), std::slice::from_raw_parts(args, count)) };
    let request = &unit.image.tables.requests[RequestId::from_u32(id)];
    if let Request::Catch(class) = *request {
        out.write(departures::catch(py, unit, &mut run.departures.borrow_mut(), class));
        return 0;
    } else if let Request::Advance = request {
        return run.advance(py, &args[1], out);
    } else if request.is_quiet() {
        return answer(py, augury_objects::without_collecting(py, || run.serve(py, unit, request, args)), out);
    }
    run.has_called_python.update(|has| has || !matches!(request, Request::Spread { .. }));
    run.note_python();
    answer(py, run.serve(py, unit, request, args), out)
}

unsafe extern "C" fn poll(
    run: &Run,
    arrays: *const *mut pyo3::ffi::PyObject,
    count: usize,
    may_detach: bool,
    out: &mut MaybeUninit<Value>,
) -> u32 {
    let may_go_on = match run.access {
        Access::Pinned { is_cancelled, deadline, .. } => {
            !is_cancelled.load(Relaxed) && deadline.is_none_or(|deadline| !run.clock.has_passed(deadline))
        }
        // SAFETY: machine code has written `count` arrays that it holds. A poll that fails has taken the GIL.
        Access::Gil(unit) => unsafe {
            match run.poll(unit, std::slice::from_raw_parts(arrays, count), may_detach) {
                Ok(holds) => holds,
                Err(error) => return answer(Python::assume_attached(), Err(error), out),
            }
        },
    };
    give_up(out) - u32::from(may_go_on)
}

extern "C" fn attach(run: &Run) {
    run.attach();
}

extern "C" fn detach(run: &Run) {
    // SAFETY: only code that has the GIL calls this, and it takes it back before it touches an object.
    run.with_machine(|machine| machine.detached = unsafe { pyo3::ffi::PyEval_SaveThread() }.expose_provenance());
}

unsafe extern "C" fn squares(lanes: *mut f64, count: usize) {
    // SAFETY: machine code has written `count` doubles.
    unsafe { std::slice::from_raw_parts_mut(lanes, count) }.iter_mut().for_each(|lane| *lane = libm::square(*lane));
}

unsafe extern "C" fn ufunc(index: u32, lanes: *mut f64, count: usize) {
    let ufunc = UFUNCS[index as usize];
    // SAFETY: machine code has written `count` doubles for each input.
    ufunc.call_on_lanes(unsafe { std::slice::from_raw_parts_mut(lanes, ufunc.arity * count) }, count);
}

unsafe extern "C" fn recheck(run: &Run) -> bool {
    // SAFETY: this run holds the GIL.
    matches!(run.access, Access::Gil(unit) if run.recheck(unsafe { Python::assume_attached() }, unit))
}

/// An allocation that tells one NaN from another.
extern "C" fn identity() -> *mut augury_runtime::heap::Header {
    ManuallyDrop::new(Value::from(f64::NAN)).owner()
}
