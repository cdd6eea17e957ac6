//! Globals, cells and attributes.

use augury_abi::{Failure, Tag, Tags};
use augury_ir::shape::{Form, View};
use augury_ir::unit::{Cause, Origin};
use augury_runtime::models;
use augury_tracer::{binding, callee, origins, twins};
use pyo3::prelude::*;

use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(super) fn load_global(&mut self, name: &str) -> Flow {
        let origin = if self.context().code.is_twin {
            Origin::Prelude(name.into())
        } else {
            Origin::Global(self.place().home, name.into())
        };
        self.complete_from(origin, "the name is not defined")
    }

    fn complete_from(&mut self, origin: Origin, reason: &str) -> Flow {
        match self.load(origin)? {
            Some(value) => self.complete(value),
            None => self.generic(reason),
        }
    }

    pub(super) fn load_cell(&mut self, cell: Item) -> Flow {
        match (self.parts(cell), self.constant(cell)) {
            (Some((_, _, contents)), _) => {
                let is_empty = self.has_tag(contents[0], Tag::Absent);
                let is_filled = self.not(is_empty);
                self.guard(is_filled, Cause::Raise)?;
                self.assume(contents[0], Tags::ANY);
                self.complete(contents[0])
            }
            (_, Some((id, _))) => self.complete_from(Origin::CellContents(id), "the variable is not assigned"),
            _ => self.load_real_cell(cell),
        }
    }

    pub(super) fn store_cell(&mut self, cell: Item, value: Item) -> Flow {
        match self.parts(cell) {
            Some((node, _, old)) if self.can_hold(node, value) => {
                self.path.state[node].fields[0] = value;
                self.let_go(&old);
                self.complete_with_none()
            }
            _ => self.generic("the variable is shared with a function that runs in CPython"),
        }
    }

    pub(super) fn get_attribute(&mut self, owner: Item, name: &str) -> Flow {
        if let Some((id, object)) = self.constant(owner) {
            if origins::namespace(&object).is_some() && !name.starts_with("__") {
                return self.complete_from(
                    Origin::ModuleAttribute(id, name.into()),
                    "the module makes this attribute on demand",
                );
            }
            if callee::is_immutable_type(&object) && callee::is_immutable_type(object.get_type().as_any()) {
                return self.complete_from(Origin::Attribute(id, name.into()), "the type has no such attribute");
            }
        }
        if let (Some((_, Form::Range | Form::Slice, bounds)), Some(index)) =
            (self.parts(owner), ["start", "stop", "step"].iter().position(|&known| known == name))
        {
            return self.complete(bounds[index]);
        }
        self.speculate(owner)?;
        let Some(tag) = self.pick(owner, Tags::ANY - Tag::Object)? else {
            return self.generic(&format!("the attribute {name} of an object has no native form"));
        };
        let full_name = format!("{}.{name}", tag.type_name());
        let is_view =
            crate::operations::iteration::MAPPINGS.has(tag) && View::ALL.iter().any(|view| view.method() == name);
        let model = models::all().named(&full_name).map(|(_, model)| model).find(|model| !model.is_internal);
        match model {
            // A model may be of a method that only later versions have.
            _ if self.lacks_attribute(tag, name) => self.fail(Failure::AttributeError),
            Some(model) if model.is_attribute => self.by_model(&full_name, &[owner]),
            Some(model) if model.params.first().is_some_and(|first| first.name == "self") => {
                self.complete_with(Form::Method(name.into()), &[owner])
            }
            _ if is_view || twins::exists(self.py, &full_name) && self.takes_instance(tag, name) => {
                self.complete_with(Form::Method(name.into()), &[owner])
            }
            _ => self.generic(&format!("{full_name} has no native form")),
        }
    }

    /// Whether a method is given the value that it is taken from, and not its class or nothing.
    fn takes_instance(&mut self, tag: Tag, name: &str) -> bool {
        let method = self.class_of_tag(tag).and_then(|class| self.constant(class)?.1.getattr(name).ok());
        method.is_some_and(|it| binding::is_function(&it) || callee::has_type_named(&it, &["method_descriptor"]))
    }

    fn lacks_attribute(&mut self, tag: Tag, name: &str) -> bool {
        let class = self.class_of_tag(tag).and_then(|class| self.constant(class));
        class.is_some_and(|(_, class)| callee::is_immutable_type(&class) && !class.hasattr(name).unwrap_or(true))
    }
}
