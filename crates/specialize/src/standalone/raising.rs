//! Errors in code that has no interpreter. An exception is nothing but its class.

use augury_abi::{Failure, Status};
use augury_ir::generic::{Comparison, Op};
use augury_ir::shape::{Form, Place, Recipe};
use augury_ir::typed::Value;
use augury_ir::unit::Cause;
use augury_tracer::{exceptions, prelude};
use pyo3::prelude::*;

use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// CPython would raise here.
    pub(crate) fn raise_alone(&mut self, failure: Failure) -> Flow {
        let named = Failure::EXCEPTIONS.iter().find(|entry| entry.0 == failure);
        let class = named.filter(|_| self.is_caught() && self.path.sweep.is_none());
        let Some(class) = class.and_then(|&(_, module, name)| self.class(module, name)) else {
            return self.end_with(failure.into());
        };
        // Nothing is ever replayed. Paths merge if their recipes are equal, so there is one for each class.
        let place = Place::in_root(failure as u32);
        let fields = [self.absent(), class];
        let exception = self.create(Form::Exception { recipe: Recipe::Replay(place), trail: [].into() }, fields);
        self.unwind(exception, false)
    }

    /// A model has failed, and `failure` says how.
    pub(crate) fn model_failed_alone(&mut self, failure: Value) -> Flow {
        let mut status = self.int(Status::Unsupported as i64);
        for &(known, ..) in Failure::EXCEPTIONS {
            let is_other = self.compare_with(Comparison::NotEqual, failure, known as i64);
            if self.is_caught() {
                self.unless(is_other, None, |this| this.raise_alone(known))?;
            } else {
                let own = self.int(Status::from(known) as i64);
                status = self.select(is_other, status, own);
            }
        }
        self.leave_with(Cause::Model, Some(status))
    }

    /// The leaf of an exit.
    pub(crate) fn status_of(&mut self, cause: Cause, given: Option<Value>) -> Value {
        let status = match (cause, given) {
            (Cause::Model, Some(status)) => return status,
            (Cause::Depth, _) => Status::RecursionError,
            (Cause::Raise, _) => self.status_of_raising().unwrap_or(Status::Exception),
            (Cause::Interpreter, _) => {
                self.note_obstacle("it needs an object that only CPython can have");
                Status::Unsupported
            }
            _ => Status::Unsupported,
        };
        self.int(status as i64)
    }

    fn status_of_raising(&mut self) -> Option<Status> {
        let context = self.context();
        let instruction = &context.code.graph[self.pc()];
        matches!(instruction.op, Op::Raise | Op::Reraise).then_some(())?;
        let raised: Item = instruction.args.first().map_or(self.path.state.handled, |&it| self.register(it));
        let class = self.constant(self.class_of_exception(raised).unwrap_or(raised))?.1;
        Status::EXCEPTIONS.into_iter().find(|status| {
            let base = prelude::get(self.py, "__builtins__").and_then(|builtins| builtins.get_item(status.name()));
            base.and_then(|base| exceptions::matches(&class, &base)).unwrap_or(false)
        })
    }
}
