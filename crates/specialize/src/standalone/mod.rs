//! Code that runs with no interpreter behind it.
//!
//! It is compiled with no profile and on globals that never change. An exit ends the call, and its one leaf is a
//! [`Status`]. What would ask CPython is an exit too, since most such paths are for types that never come. An
//! instruction that has no other path is an [`Obstacle`].
//!
//! | module | its job |
//! |---|---|
//! | `checks` | which error a failed check stands for |
//! | `raising` | errors on their way to a handler, or out of the call |
//! | `arrays::boundary` | parameters, results, and arrays that no object stands for |

mod checks;
mod raising;

use augury_abi::{Status, Tag, Tags};
use augury_ir::generic::Op;
use augury_ir::prototype::Prototype;
use augury_ir::shape::{Form, Place};
use augury_ir::typed::Value;
use augury_ir::unit::{Cause, ConstantId, Request};
use augury_runtime::host;
use augury_runtime::model::{Effect, Model};
use augury_tracer::interruptions::text_of;
use augury_tracer::tag_of;
use pyo3::prelude::*;
use rustc_hash::FxHashSet;

use crate::state::Item;
use crate::{Flow, Specializer, literal_of};

pub struct Standalone<'a> {
    pub prototype: &'a Prototype,
    /// The tags that a value of which nothing is known is bet to have, such as an item of a list.
    pub unknown: Tags,
    /// Whether anything could tell one NaN from another.
    pub minds_nans: bool,
}

/// What keeps a function from running with no interpreter.
#[derive(Default)]
pub struct Obstacles {
    found: Vec<Obstacle>,
    completed: FxHashSet<Place>,
    /// Why some result does not fit the prototype.
    pub misfit: Option<(Place, String)>,
    /// Such code does without NumPy's warnings, and without its loops.
    pub has_numpy_arithmetic: bool,
}

struct Obstacle {
    /// The instruction, if the obstacle is none where another path completes that.
    place: Option<Place>,
    blame: Place,
    reason: String,
}

impl Obstacles {
    /// The user's instruction and the reason.
    pub fn first(&self) -> Option<(Place, &str)> {
        let stands = |it: &&Obstacle| it.place.is_none_or(|place| !self.completed.contains(&place));
        self.found.iter().find(stands).map(|it| (it.blame, it.reason.as_str()))
    }
}

/// A value that may have this many tags is one of which nothing is known.
const MANY_TAGS: u32 = 20;

pub fn is_unknown(tags: Tags) -> bool {
    tags.0.count_ones() >= MANY_TAGS
}

impl Specializer<'_, '_> {
    pub(crate) fn is_standalone(&self) -> bool {
        self.options.standalone.is_some()
    }

    /// Whether the instruction has to cover its rare cases too, since they have come or there is no second chance.
    pub(crate) fn is_wary(&self) -> bool {
        self.site().is_slow.get() || self.is_standalone()
    }

    pub(crate) fn minds_nans(&self) -> bool {
        self.options.standalone.is_none_or(|standalone| standalone.minds_nans)
    }

    pub(crate) fn note_completion(&mut self) {
        if self.is_standalone() {
            self.out.obstacles.completed.insert(self.place());
        }
    }

    /// What stands in for the profile.
    pub(crate) fn speculate_blindly(&mut self, item: Item) -> Flow {
        match self.options.standalone {
            Some(standalone) if is_unknown(self.tags(item)) => {
                self.narrow(item, standalone.unknown | (Tags::ALL - Tags::ANY))
            }
            _ => Ok(()),
        }
    }

    /// Ends a path on which only CPython could perform the instruction.
    pub(crate) fn obstruct<T>(&mut self, reason: &str) -> Flow<T> {
        self.note_obstacle(reason);
        self.leave(Cause::Interpreter)
    }

    fn note_obstacle(&mut self, reason: &str) {
        let place = Some(self.place()).filter(|_| self.context().code.graph[self.pc()].op != Op::Return);
        self.out.obstacles.found.push(Obstacle { place, blame: self.blame(), reason: reason.into() });
    }

    /// As `obstruct`, whatever other paths do.
    pub(crate) fn refuse<T>(&mut self, reason: &str) -> Flow<T> {
        self.out.obstacles.found.push(Obstacle { place: None, blame: self.blame(), reason: reason.into() });
        self.leave(Cause::Interpreter)
    }

    pub(crate) fn refuse_request<T>(&mut self, request: &Request) -> Flow<T> {
        let what = match request {
            Request::Rebuild(Form::Array(_)) => "an array".into(),
            Request::Rebuild(Form::Scalar { element, .. }) => format!("a numpy.{}", element.name()),
            Request::Rebuild(Form::Function { .. } | Form::Cell | Form::Method(_)) => "a function".into(),
            Request::Rebuild(Form::Exception { .. }) | Request::Trace(_) => "an exception".into(),
            Request::Rebuild(Form::Complex) => "a complex number".into(),
            Request::Rebuild(Form::Range) => "a range".into(),
            _ => "an iterator or another object".to_owned(),
        };
        self.refuse(&format!(
            "{what} is stored, formatted, passed to a recursive call or shares a variable with another type, \
             and only CPython can make that object"
        ))
    }

    /// Refuses a model that is sure to decline.
    pub(crate) fn check_model_alone(&mut self, model: &Model, args: &[Value]) -> Flow {
        if !self.is_standalone() {
            return Ok(());
        }
        let constants: Vec<_> = args.iter().map(|&arg| self.constant(arg.into()).map(|it| it.1)).collect();
        let is_foreign = |object: &Bound<'_, PyAny>| {
            let (host, address) = (host::get(), object.as_ptr().cast());
            // SAFETY: the object is alive.
            let is_known = || (host.class_tag)(address).is_some() || unsafe { (host.regex_flag)(address) }.is_some();
            tag_of(Some(object)) == Tag::Object && !is_known()
        };
        match constants.iter().flatten().find(|&object| is_foreign(object)) {
            Some(object) => {
                let class = object.get_type().name().map(|name| text_of(&name)).unwrap_or_default();
                self.obstruct(&format!("only CPython can do this with a {class}"))
            }
            None if model.effect == Effect::Interpreter => self.obstruct(&format!("{} needs CPython", model.name)),
            None if model.effect == Effect::Mutates && constants.first().is_some_and(Option::is_some) => {
                self.refuse("it changes a global, and globals are frozen")
            }
            None => Ok(()),
        }
    }

    /// A global, as it is now.
    pub(crate) fn frozen(&mut self, id: ConstantId) -> Flow<Option<Item>> {
        match literal_of(&self.object(id), id) {
            Some(_) => Ok(Some(self.compiled_in(id).into())),
            None => self.refuse("the value is too large to be copied, or has keys that only CPython can hash"),
        }
    }

    /// Ends the call.
    pub(crate) fn end_with<T>(&mut self, status: Status) -> Flow<T> {
        let status = self.int(status as i64);
        self.leave_with(Cause::Model, Some(status))
    }
}
