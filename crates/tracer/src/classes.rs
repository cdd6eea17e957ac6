//! What an operation on an instance comes to, by the rules of its class.
//!
//! The tracer and the specializer both ask here, and so enter the same Python functions. An [`Inquiry`] remembers each
//! member that an answer rests on, and compiled code assumes those to stay as they are.

use augury_abi::{Seat, Tag, Tags};
use augury_ir::generic::{Binary, Comparison, Op};
use augury_objects::instances;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

use crate::profile::Profile;
use crate::{Slot, binding, callee, tag_of};

unsafe extern "C" {
    fn _PyType_Lookup(class: *mut ffi::PyTypeObject, name: *mut PyObject) -> *mut PyObject;
}

pub type Class<'py> = Bound<'py, PyType>;

/// What is known of an operand.
#[derive(Clone)]
pub enum Operand<'py> {
    Instance(Class<'py>),
    Other(Tags),
}

/// An operation, as a call of the first of these on the others.
pub type Plan<'py> = Vec<Part<'py>>;

#[derive(Clone)]
pub enum Part<'py> {
    Twin(&'static str),
    /// A member of a class, or with a name that attribute of the member.
    Member(Class<'py>, String, Option<&'static str>),
    Operand(usize),
    Text(String),
    None,
}

/// How an attribute of an instance is read.
pub enum Reading {
    /// From a seat that the class has set aside.
    Reserved(Seat),
    /// From the instance if that can have it and has it, and otherwise from the class.
    Open {
        has_dict: bool,
    },
    /// Under this other name, as an enum's `value` is.
    Renamed(&'static str),
    Unknown,
}

/// What a class makes of a member that is asked for.
pub enum Binding {
    Missing,
    Value,
    /// It gets the instance.
    Method,
    ClassMethod,
    StaticMethod,
    Unknown,
}

pub struct Inquiry<'a, 'py> {
    profile: &'a Profile,
    pub asked: Vec<(Class<'py>, String)>,
}

/// The operands that need nothing but their tag to refuse an instance as the other one.
const PASSIVE: Tags = Tags::INTEGER.union(Tags::of(&[Tag::Float, Tag::None]));
const SEQUENCES: Tags = Tags::of(&[Tag::Str, Tag::Bytes, Tag::Tuple, Tag::List]);

/// Stands for a member or an attribute that is not there.
pub fn missing(py: Python<'_>) -> &Bound<'_, PyAny> {
    static MISSING: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    MISSING.get_or_init(py, || py.get_type::<PyAny>().call0().expect("an object can be made").unbind()).bind(py)
}

/// The class of an object, if it is one whose instances compiled code may look into.
pub fn class_of<'py>(object: &Bound<'py, PyAny>) -> Option<Class<'py>> {
    let class = object.get_type();
    let is_open = !callee::is_immutable_type(&class) || callee::has_type_named(object, &["types.SimpleNamespace"]);
    (is_open && tag_of(Some(object)) == Tag::Object && !object.is_instance_of::<PyType>()).then_some(class)
}

pub fn member<'py>(class: &Class<'py>, name: &str) -> Slot<'py> {
    // SAFETY: both are alive. The result is borrowed or null, and no error is set.
    unsafe {
        Bound::from_borrowed_ptr_or_opt(
            class.py(),
            _PyType_Lookup(class.as_type_ptr(), PyString::intern(class.py(), name).as_ptr()),
        )
    }
}

/// What `super(after, instance)` finds for an instance of `class`.
pub fn inherited<'py>(class: &Class<'py>, after: &Bound<'py, PyAny>, name: &str) -> Slot<'py> {
    let own = |base: Bound<'py, PyAny>| {
        member(&base.get_type(), "__dict__")?.call_method1("__get__", (base,)).ok()?.get_item(name).ok()
    };
    ancestors(class).iter().skip_while(|base| !base.is(after)).skip(1).find_map(own)
}

pub fn ancestors<'py>(class: &Class<'py>) -> Bound<'py, PyTuple> {
    class.mro()
}

pub fn has_dict(class: &Class<'_>) -> bool {
    raw(class).tp_dictoffset != 0
}

pub fn is_descriptor(object: &Bound<'_, PyAny>) -> bool {
    let class = object.get_type();
    raw(&class).tp_descr_get.is_some() || raw(&class).tp_descr_set.is_some()
}

/// Whether a class is an enum with a member of this name. Such a member cannot be replaced.
pub fn has_enum_member(class: &Class<'_>, name: &str) -> bool {
    let ask = || crate::prelude::get(class.py(), "has_enum_member")?.call1((class, name))?.is_truthy();
    member(class, "_member_map_").is_some() && ask().unwrap_or(false)
}

/// Whether an object is a member of an enum, and so lives as long as its class.
pub fn is_enum_member(object: &Bound<'_, PyAny>) -> bool {
    let members = class_of(object).and_then(|class| member(&class, "_member_map_")?.cast_into_exact::<PyDict>().ok());
    members.is_some_and(|members| members.iter().any(|(_, member)| member.is(object)))
}

fn raw<'a>(class: &'a Class<'_>) -> &'a ffi::PyTypeObject {
    // SAFETY: the class is alive, and nothing changes it while this thread has the GIL.
    unsafe { &*class.as_type_ptr() }
}

/// The Python function that calling an object comes to.
fn function_in<'py>(object: &Bound<'py, PyAny>) -> Slot<'py> {
    Some(callee::unwrapped(object).unwrap_or_else(|| object.clone())).filter(binding::is_function)
}

impl<'py> Operand<'py> {
    pub fn of(slot: &Slot<'py>) -> Operand<'py> {
        slot.as_ref().and_then(class_of).map_or_else(|| Operand::Other(tag_of(slot.as_ref()).into()), Operand::Instance)
    }
}

impl<'py> Part<'py> {
    pub fn resolve(&self, py: Python<'py>, operands: &[Slot<'py>]) -> Slot<'py> {
        match self {
            Part::Twin(name) => crate::prelude::get(py, name).ok(),
            Part::Member(class, name, None) => member(class, name),
            Part::Member(class, name, Some(attribute)) => member(class, name)?.getattr(attribute).ok(),
            Part::Operand(index) => operands[*index].clone(),
            Part::Text(text) => Some(PyString::intern(py, text).into_any()),
            Part::None => Some(py.None().into_bound(py)),
        }
    }
}

impl<'a, 'py> Inquiry<'a, 'py> {
    pub fn new(profile: &'a Profile) -> Self {
        Inquiry { profile, asked: Vec::new() }
    }

    pub fn member(&mut self, class: &Class<'py>, name: &str) -> Slot<'py> {
        self.asked.push((class.clone(), name.into()));
        member(class, name)
    }

    /// Whether a class has a member from a builtin base, and lacks it if that does.
    pub fn keeps(&mut self, class: &Class<'py>, name: &str, base: &Class<'py>) -> bool {
        self.member(class, name).map(|own| own.as_ptr()) == member(base, name).map(|theirs| theirs.as_ptr())
    }

    /// Whether a class has these members as `object` has them.
    pub fn is_default(&mut self, class: &Class<'py>, names: &[&str]) -> bool {
        names.iter().all(|name| self.keeps(class, name, &class.py().get_type::<PyAny>()))
    }

    /// Whether an instance is nothing but its attributes, and nothing notices its end.
    pub fn is_simple(&mut self, class: &Class<'py>, base: &Class<'py>) -> bool {
        self.member(class, "__abstractmethods__");
        self.member(class, "__del__").is_none()
            && instances::is_simple_heir(class, base)
            && raw(class).tp_flags & ffi::Py_TPFLAGS_IS_ABSTRACT == 0
    }

    /// A member, or an attribute of one, that the tracer can enter.
    fn method(&mut self, class: &Class<'py>, name: &str, attribute: Option<&'static str>) -> Option<Part<'py>> {
        self.member(class, name)?;
        let part = Part::Member(class.clone(), name.into(), attribute);
        let code = self.profile.code(&binding::code(&function_in(&part.resolve(class.py(), &[])?)?)?).ok()?;
        (!code.is_opaque && (!code.graph.is_generator || name == "__iter__")).then_some(part)
    }

    pub fn reads_plainly(&mut self, class: &Class<'py>) -> bool {
        let has_hook = self.member(class, "__getattr__").is_some();
        self.is_default(class, &["__getattribute__"])
            || !has_hook
                && raw(class).tp_getattro.map(|it| it as usize)
                    == Some(ffi::PyObject_GenericGetAttr as *const () as usize)
    }

    pub fn writes_plainly(&mut self, class: &Class<'py>) -> bool {
        self.is_default(class, &["__setattr__"])
            || raw(class).tp_setattro.map(|it| it as usize) == Some(ffi::PyObject_GenericSetAttr as *const () as usize)
    }

    /// How `object.__getattribute__` reads a name, and `object.__setattr__` writes it.
    pub fn reading(&mut self, class: &Class<'py>, name: &str) -> Reading {
        let has_dict = has_dict(class);
        let Some(found) = self.member(class, name) else { return Reading::Open { has_dict } };
        if let Some(seat) = reserved_seat(&found, class) {
            return Reading::Reserved(seat);
        }
        let is_of_enum = || crate::prelude::get(class.py(), "is_enum_field")?.call1((&found, name))?.is_truthy();
        match (self.binding(Some(&found)), name) {
            (Binding::Unknown, "name") if is_of_enum().unwrap_or(false) => Reading::Renamed("_name_"),
            (Binding::Unknown, "value") if is_of_enum().unwrap_or(false) => Reading::Renamed("_value_"),
            (Binding::Unknown, _) => Reading::Unknown,
            _ if !applies_to(&found, class) => Reading::Unknown,
            _ => Reading::Open { has_dict },
        }
    }

    pub fn binding(&mut self, found: Option<&Bound<'py, PyAny>>) -> Binding {
        let Some(found) = found else { return Binding::Missing };
        let class = found.get_type();
        if function_in(found).is_some() || callee::has_type_named(found, &["wrapper_descriptor", "method_descriptor"]) {
            return Binding::Method;
        }
        let wraps_function = || found.getattr("__func__").is_ok_and(|inner| function_in(&inner).is_some());
        if callee::has_type_named(found, &["classmethod", "staticmethod"]) && wraps_function() {
            return if callee::has_type_named(found, &["classmethod"]) {
                Binding::ClassMethod
            } else {
                Binding::StaticMethod
            };
        }
        let is_inert = callee::is_immutable_type(&class)
            || self.is_default(&class, &["__get__", "__set__", "__delete__", "__del__"]);
        if is_inert && !is_descriptor(found) { Binding::Value } else { Binding::Unknown }
    }

    /// The call that an operation comes to. `name` is its attribute's.
    pub fn operation(&mut self, op: &Op, name: &str, operands: &[Operand<'py>]) -> Option<Plan<'py>> {
        if let &Op::Binary { operator, in_place } = op {
            return self.binary(operator, in_place, operands);
        }
        let Operand::Instance(class) = operands.first()? else { return None };
        let is_property =
            |this: &mut Self| this.member(class, name).is_some_and(|it| callee::has_type_named(&it, &["property"]));
        let (twin, method) = match *op {
            Op::GetAttr(_)
                if is_property(self) && self.reads_plainly(class) && self.member(class, "__getattr__").is_none() =>
            {
                let getter = self.method(class, name, Some("fget"))?;
                return Some(vec![Part::Twin("property_twin"), getter, Part::Operand(0), Part::Text(name.into())]);
            }
            Op::SetAttr(_) if !self.writes_plainly(class) => {
                return Some(vec![
                    self.method(class, "__setattr__", None)?,
                    Part::Operand(0),
                    Part::Text(name.into()),
                    Part::Operand(1),
                ]);
            }
            Op::SetAttr(_) if is_property(self) => (None, self.method(class, name, Some("fset"))),
            Op::GetItem => (None, self.method(class, "__getitem__", None)),
            Op::SetItem => (None, self.method(class, "__setitem__", None)),
            Op::DeleteItem => (None, self.method(class, "__delitem__", None)),
            Op::Unary(operator) => (None, self.method(class, &special(operator.model(), ""), None)),
            Op::Contains => (Some("membership_twin"), self.method(class, "__contains__", None)),
            Op::Truth if self.member(class, "__bool__").is_some() => {
                (Some("bool_twin"), self.method(class, "__bool__", None))
            }
            Op::Truth => (Some("is_filled_twin"), self.method(class, "__len__", None)),
            Op::GetIter => (
                (!self.is_generator(class, "__iter__")).then_some("iterator_twin"),
                self.method(class, "__iter__", None),
            ),
            Op::Compare(comparison) => return self.comparison(comparison, class, &operands[1]),
            _ => return None,
        };
        Some(twin.map(Part::Twin).into_iter().chain([method?]).chain((0..operands.len()).map(Part::Operand)).collect())
    }

    /// Whether the right operand waits for the left one's method, and only its own reflected method can follow.
    fn waits(&mut self, left: &Class<'py>, right: &Operand<'py>, passive: Tags) -> bool {
        let object = left.py().get_type::<PyAny>();
        self.is_simple(left, &object)
            && match right {
                Operand::Other(tags) => tags.is_within(passive),
                Operand::Instance(right) => {
                    right.is(left)
                        || self.is_simple(right, &object) && !ancestors(right).iter().any(|base| base.is(left))
                }
            }
    }

    fn binary(&mut self, operator: Binary, in_place: bool, operands: &[Operand<'py>]) -> Option<Plan<'py>> {
        let passive = if operator == Binary::Multiply { PASSIVE } else { PASSIVE | SEQUENCES };
        let (class, prefix, order) = match operands {
            [Operand::Instance(left), right] if self.waits(left, right, passive) => (
                left,
                if in_place && self.member(left, &special(operator.model(), "i")).is_some() { "i" } else { "" },
                [0, 1],
            ),
            [left @ Operand::Other(_), Operand::Instance(right)] if self.waits(right, left, PASSIVE) => {
                (right, "r", [1, 0])
            }
            _ => return None,
        };
        let method = self.method(class, &special(operator.model(), prefix), None)?;
        let attempt =
            format!("{} {prefix} {}", &operator.model()["operator.".len()..], if in_place { "=" } else { "" });
        Some(vec![
            Part::Twin("binary_twin"),
            method,
            Part::Operand(order[0]),
            Part::Operand(order[1]),
            Part::Text(attempt),
        ])
    }

    fn comparison(&mut self, comparison: Comparison, left: &Class<'py>, right: &Operand<'py>) -> Option<Plan<'py>> {
        self.waits(left, right, PASSIVE | SEQUENCES).then_some(())?;
        let name = special(comparison.model(), "");
        let (twin, method) = match comparison {
            Comparison::NotEqual if self.is_default(left, &["__ne__"]) => {
                ("unequal_twin", self.method(left, "__eq__", None)?)
            }
            _ => ("comparison_twin", self.method(left, &name, None)?),
        };
        Some(vec![Part::Twin(twin), method, Part::Operand(0), Part::Operand(1), Part::Text(name)])
    }

    /// Whether `==` on these is `is`.
    pub fn compares_by_identity(&mut self, operands: &[Operand<'py>]) -> bool {
        operands.iter().all(|operand| match operand {
            Operand::Instance(class) => self.is_default(class, &["__eq__", "__ne__"]),
            Operand::Other(tags) => tags.is_within(PASSIVE | Tag::Str),
        })
    }

    /// Whether a builtin that consumes an instance does nothing with it but run a generator that can be traced.
    pub fn is_generating(&mut self, class: &Class<'py>) -> bool {
        self.method(class, "__iter__", None).is_some()
            && self.is_generator(class, "__iter__")
            && self.is_simple(class, &class.py().get_type::<PyAny>())
            && self.is_default(class, &["__len__", "__length_hint__"])
    }

    fn is_generator(&self, class: &Class<'py>, name: &str) -> bool {
        let code = member(class, name).and_then(|method| binding::code(&function_in(&method)?));
        code.is_some_and(|code| self.profile.code(&code).is_ok_and(|code| code.graph.is_generator))
    }

    /// The start of the call that a builtin comes to on one instance, which is operand 1.
    pub fn builtin(&mut self, name: &str, class: &Class<'py>, is_for_twin: bool) -> Option<Plan<'py>> {
        Some(match name {
            "iter" if is_for_twin && self.is_generating(class) => vec![Part::Twin("iteration_twin")],
            "len" => vec![Part::Twin("length_twin"), self.method(class, "__len__", None)?],
            "abs" => vec![self.method(class, "__abs__", None)?],
            _ => return None,
        })
    }

    /// The start of the call that calling an instance comes to. The arguments follow.
    pub fn call(&mut self, class: &Class<'py>) -> Option<Plan<'py>> {
        Some(vec![self.method(class, "__call__", None)?, Part::Operand(0)])
    }

    /// The same for a class.
    pub fn construction(&mut self, class: &Class<'py>, has_arguments: bool) -> Option<Plan<'py>> {
        if callee::is_immutable_type(class)
            || !self.keeps(&class.get_type(), "__call__", &class.py().get_type::<PyType>())
        {
            return None;
        }
        let mut step = |name, attribute| {
            if self.is_default(class, &[name]) { Some(Part::None) } else { self.method(class, name, attribute) }
        };
        let (new, init) = (step("__new__", Some("__func__"))?, step("__init__", None)?);
        let is_wrong = has_arguments && matches!((&new, &init), (Part::None, Part::None));
        let is_static = matches!(new, Part::None)
            || member(class, "__new__").is_some_and(|new| callee::has_type_named(&new, &["staticmethod"]));
        (!is_wrong && is_static).then(|| vec![Part::Twin("construction_twin"), new, init, Part::Operand(0)])
    }
}

/// A builtin's method refuses to be bound to an instance of any other class.
pub fn applies_to(member: &Bound<'_, PyAny>, class: &Class<'_>) -> bool {
    !callee::has_type_named(member, &["wrapper_descriptor", "method_descriptor"])
        || member.getattr("__objclass__").is_ok_and(|owner| ancestors(class).iter().any(|base| base.is(&owner)))
}

/// The name of the method behind an operator's model.
fn special(model: &str, prefix: &str) -> String {
    format!("__{prefix}{}__", model["operator.".len()..].trim_end_matches('_'))
}

/// The seat of a descriptor from `__slots__`, or of a named tuple's field.
fn reserved_seat(descriptor: &Bound<'_, PyAny>, class: &Class<'_>) -> Option<Seat> {
    if callee::has_type_named(descriptor, &["_collections._tuplegetter", "collections._tuplegetter"]) {
        let index = descriptor.call_method0("__reduce__").ok()?.get_item(1).ok()?.get_item(0).ok()?.extract().ok()?;
        return class.is_subclass_of::<PyTuple>().ok()?.then_some(Seat::Item(index));
    }
    // SAFETY: it is such a descriptor, whose definition lives as long as it does.
    let definition = callee::has_type_named(descriptor, &["member_descriptor"]).then(|| unsafe {
        &*(*descriptor.as_ptr().cast::<ffi::PyMemberDescrObject>()).d_member.cast::<ffi::PyMemberDef>()
    })?;
    let owner = descriptor.getattr("__objclass__").ok()?;
    let is_slot = definition.type_code == ffi::Py_T_OBJECT_EX
        && definition.flags == 0
        && ancestors(class).iter().any(|base| base.is(&owner));
    is_slot.then_some(Seat::Fixed(definition.offset as u32))
}
