//! Callables that are not functions but come to one: frozen data, bound methods, and objects with `__call__`.
//!
//! Only a function has code to start from. So each shape of call gets a tiny one that makes the call, and that leaves
//! no line in a traceback. The callee is inlined into it, as it would be into any other caller.

use std::cell::RefCell;
use std::rc::Rc;

use augury_tracer::callee::{self, Callee};
use augury_tracer::interruptions::{postponed, text_of};
use augury_tracer::profile::Profile;
use augury_tracer::{binding, classes, prelude};
use pyo3::prelude::*;

use super::dispatcher::Target;

pub struct Forwarders {
    /// That of the function behind them.
    name: String,
    shapes: RefCell<Vec<Shape>>,
}

/// The number of positional arguments, the keywords, and the target that takes them all by position.
type Shape = (usize, Vec<String>, Rc<Target>);

/// Calls of further shapes run in CPython.
const MOST_SHAPES: usize = 16;

impl Forwarders {
    /// `None` unless `callable` leads to a function that can be inlined.
    pub fn of(callable: &Bound<'_, PyAny>) -> Option<Forwarders> {
        let code = binding::code(&function_behind(callable, 8).filter(|function| !function.is(callable))?)?;
        let (name, code) = (text_of(&code.getattr("co_qualname").ok()?), Profile::default().code(&code).ok()?);
        (!code.is_opaque && !code.graph.is_generator).then(|| Forwarders { name, shapes: RefCell::default() })
    }

    pub fn get(&self, py: Python<'_>, outer: &Target, count: usize, keywords: Vec<String>) -> Option<Rc<Target>> {
        if let Some(known) = self.shapes.borrow().iter().find(|known| known.0 == count && known.1 == keywords) {
            return Some(known.2.clone());
        }
        let make = prelude::get(py, "make_forwarder").ok().filter(|_| self.shapes.borrow().len() < MOST_SHAPES)?;
        let forwarder = postponed(py, || make.call1((&outer.callable, &self.name, count, &keywords))).ok()?;
        let target = Rc::new(outer.entered_by(&forwarder));
        self.shapes.borrow_mut().push((count, keywords, target.clone()));
        Some(target)
    }

    pub fn all(&self) -> Vec<Rc<Target>> {
        self.shapes.try_borrow().iter().flat_map(|all| all.iter()).map(|known| known.2.clone()).collect()
    }

    pub fn clear(&self) {
        drop(self.shapes.take());
    }
}

fn function_behind<'py>(callable: &Bound<'py, PyAny>, depth: u32) -> Option<Bound<'py, PyAny>> {
    let inner = match callee::describe(callable) {
        Callee::Function(function) => return Some(function),
        Callee::Frozen(frozen) => frozen.get().function.bind(callable.py()).clone(),
        Callee::Named { .. } => return None,
        Callee::Unknown => match callee::unbind(callable) {
            Some([function, _]) => function,
            None => classes::member(&classes::class_of(callable)?, "__call__")?,
        },
    };
    function_behind(&inner, depth.checked_sub(1)?)
}
