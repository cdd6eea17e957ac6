//! Which argument goes to which parameter of a Python function.

use std::cell::RefCell;
use std::ops::Range;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::{Slot, UnderGil};

pub struct Signature {
    pub positional_only: usize,
    pub positional: usize,
    /// The positional parameters, then those that are keyword-only.
    pub names: Vec<String>,
    pub has_rest: bool,
    pub has_keywords: bool,
}

/// What fills one parameter.
#[derive(Clone)]
pub enum Filler {
    Argument(usize),
    /// An item of `__defaults__`, counted from the end, where the last is one.
    Default(usize),
    /// An item of `__kwdefaults__`.
    KeywordDefault,
    /// A tuple of these arguments.
    Rest(Range<usize>),
    /// A dict of these keywords, by their index among the keywords.
    Keywords(Vec<usize>),
}

impl Signature {
    pub fn parameters(&self) -> usize {
        self.names.len() + usize::from(self.has_rest) + usize::from(self.has_keywords)
    }

    /// Whether `count` positional arguments are the parameters, one for one.
    #[inline]
    pub fn takes_exactly(&self, count: usize) -> bool {
        count == self.positional && count == self.parameters()
    }

    /// Binds `count` arguments, the last of which have the names `keywords`. `None` is a `TypeError`, and so is a
    /// default that turns out not to exist.
    pub fn bind(&self, count: usize, keywords: &[impl AsRef<str>]) -> Option<Vec<Filler>> {
        let given = count - keywords.len();
        if given > self.positional && !self.has_rest {
            return None;
        }
        let unnamed = |index| match index {
            _ if index >= self.positional => Filler::KeywordDefault,
            _ if index < given => Filler::Argument(index),
            _ => Filler::Default(self.positional - index),
        };
        let mut fillers: Vec<_> = (0..self.names.len()).map(unnamed).collect();
        let mut unknown = Vec::new();
        for (index, keyword) in keywords.iter().enumerate() {
            match (self.positional_only..self.names.len()).find(|&param| self.names[param] == keyword.as_ref()) {
                Some(param) if matches!(fillers[param], Filler::Argument(_)) => return None,
                Some(param) => fillers[param] = Filler::Argument(given + index),
                None if self.has_keywords => unknown.push(index),
                None => return None,
            }
        }
        fillers.extend(self.has_rest.then(|| Filler::Rest(self.positional.min(given)..given)));
        fillers.extend(self.has_keywords.then_some(Filler::Keywords(unknown)));
        Some(fillers)
    }

    /// The parameters of a call of `function`. `None` if CPython has to say what is wrong with the call.
    pub fn parameters_for<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        args: &[Bound<'py, PyAny>],
        keywords: &[impl AsRef<str>],
    ) -> Option<Vec<Bound<'py, PyAny>>> {
        let py = function.py();
        let fill = |(index, filler): (usize, Filler)| match filler {
            Filler::Argument(argument) => Some(args[argument].clone()),
            Filler::Default(from_end) => {
                let defaults = defaults(function)?.cast_into_exact::<PyTuple>().ok()?;
                defaults.get_item(defaults.len().checked_sub(from_end)?).ok()
            }
            Filler::KeywordDefault => keyword_default(function, &self.names[index]),
            Filler::Rest(range) => Some(PyTuple::new(py, &args[range]).ok()?.into_any()),
            Filler::Keywords(indices) => {
                let (dict, values) = (PyDict::new(py), &args[args.len() - keywords.len()..]);
                indices
                    .into_iter()
                    .try_for_each(|index| dict.set_item(keywords[index].as_ref(), &values[index]))
                    .ok()?;
                Some(dict.into_any())
            }
        };
        self.bind(args.len(), keywords)?.into_iter().enumerate().map(fill).collect()
    }
}

macro_rules! fields {
    ($($name:ident $getter:ident)*) => {$(
        /// A field of a Python function.
        #[inline]
        pub fn $name<'py>(function: &Bound<'py, PyAny>) -> Slot<'py> {
            // SAFETY: the getter gives a borrowed reference or null, and is only given functions.
            is_function(function).then(|| unsafe { Bound::from_borrowed_ptr_or_opt(function.py(), ffi::$getter(function.as_ptr())) })?
        }
    )*};
}

fields! {
    installed_code PyFunction_GetCode
    globals PyFunction_GetGlobals
    defaults PyFunction_GetDefaults
    keyword_defaults PyFunction_GetKwDefaults
    closure PyFunction_GetClosure
}

/// The stubs that lead calls from CPython to the compiler, by address, each with the code that it stands for.
static STUBS: UnderGil<RefCell<Vec<[Py<PyAny>; 2]>>> = UnderGil::new(RefCell::new(Vec::new()));

/// The code that a call of a Python function comes to.
#[inline]
pub fn code<'py>(function: &Bound<'py, PyAny>) -> Slot<'py> {
    let code = installed_code(function)?;
    behind_stub(&code).or(Some(code))
}

#[inline]
pub fn behind_stub<'py>(code: &Bound<'py, PyAny>) -> Slot<'py> {
    let stubs = STUBS.get(code.py()).borrow();
    let index = stubs.binary_search_by_key(&code.as_ptr(), |pair| pair[0].as_ptr()).ok()?;
    Some(stubs[index][1].bind(code.py()).clone())
}

/// Notes that running `stub` does what running `code` does.
pub fn note_stub(stub: &Bound<'_, PyAny>, code: &Bound<'_, PyAny>) {
    let mut stubs = STUBS.get(code.py()).borrow_mut();
    let index = stubs.partition_point(|pair| pair[0].as_ptr() < stub.as_ptr());
    stubs.insert(index, [stub, code].map(|object| object.clone().unbind()));
}

#[inline]
pub fn is_function(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the pointer is a live object.
    unsafe { ffi::PyFunction_Check(object.as_ptr()) != 0 }
}

pub fn keyword_default<'py>(function: &Bound<'py, PyAny>, name: &str) -> Slot<'py> {
    keyword_defaults(function)?.cast_into_exact::<PyDict>().ok()?.get_item(name).ok()?
}

/// The globals and the builtins of a function, if both are plain dicts.
pub fn namespaces<'py>(function: &Bound<'py, PyAny>) -> Option<[Bound<'py, PyDict>; 2]> {
    let globals = globals(function)?.cast_into_exact().ok()?;
    // SAFETY: it is a function, and every function has builtins.
    let builtins = unsafe {
        Bound::from_borrowed_ptr(function.py(), (*function.as_ptr().cast::<ffi::PyFunctionObject>()).func_builtins)
    };
    Some([globals, builtins.cast_into_exact().ok()?])
}

/// Whether two functions have the same plain globals and builtins.
pub fn share_namespaces(first: &Bound<'_, PyAny>, second: &Bound<'_, PyAny>) -> bool {
    namespaces(first)
        .zip(namespaces(second))
        .is_some_and(|(ours, theirs)| ours[0].is(&theirs[0]) && ours[1].is(&theirs[1]))
}
