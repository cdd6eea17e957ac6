//! Questions about types, which the tags answer.

use augury_abi::{Container, Layout, Species, Tag, Tags};
use augury_ir::generic::Intrinsic;
use augury_ir::shape::Form;
use augury_ir::unit::Origin;
use augury_tracer::{callee, classes};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::iteration::MAPPINGS;
use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

impl<'py> Specializer<'_, 'py> {
    pub(super) fn class_of_tag(&mut self, tag: Tag) -> Option<Item> {
        match tag {
            Tag::Object | Tag::Absent | Tag::Cursor | Tag::Digest => None,
            _ => {
                let (module, name) = tag.type_name().rsplit_once('.').unwrap_or(("builtins", tag.type_name()));
                self.class(module, name)
            }
        }
    }

    /// The item's class, after the paths on which it has others have been split off.
    fn class_of(&mut self, item: Item) -> Flow<Option<Item>> {
        // A twin asks only whether a class is one of a few that it names, or has the methods of an iterator.
        let is_for_twin = self.context().code.is_twin;
        let name = match self.form(item) {
            Some(Form::Exception { .. }) => return Ok(self.class_of_exception(item)),
            Some(Form::Frozen(_)) if self.is_frozen_array(item) => return Ok(self.class("numpy", "ndarray")),
            Some(Form::Range) => "range",
            Some(Form::Slice) => "slice",
            Some(Form::View(_)) if is_for_twin => "SomeView",
            Some(_) if is_for_twin && self.is_iterator(item) => "SomeIterator",
            _ => {
                if let Some(class) = self.instance_class(item)? {
                    let id = self.class_id(&class);
                    return Ok(Some(self.compiled_in(id).into()));
                }
                self.speculate(item)?;
                if let Some(tag) = self.pick(item, Tags::ANY - Tag::Object)? {
                    return Ok(self.class_of_tag(tag));
                }
                return Ok(match self.species(item)? {
                    Some(Species::Scalar(element)) => self.class("numpy", &element.name()),
                    Some(Species::Complex) => self.class("builtins", "complex"),
                    Some(Species::Array(Layout { container: Container::NumPy, .. })) => self.class("numpy", "ndarray"),
                    _ => None,
                });
            }
        };
        Ok(Some(self.fixed(Origin::Prelude(name.into())).into()))
    }

    /// Whether `class` derives from one of `bases`, if no metaclass has a say and no instance poses as another.
    fn derives(&mut self, class: Item, bases: Item) -> Flow<Option<bool>> {
        if let Some(bases) = self.fixed_items(bases).filter(|_| self.is(bases, Tag::Tuple)) {
            let answers = bases.into_iter().map(|base| self.derives(class, base)).collect::<Flow<Option<Vec<_>>>>()?;
            return Ok(answers.map(|answers| answers.contains(&true)));
        }
        let [Some(class), Some(base)] = [class, bases].map(|item| self.constant(item)?.1.cast_into::<PyType>().ok())
        else {
            return Ok(None);
        };
        let (root, is_heir) = (self.py.get_type::<PyType>(), classes::ancestors(&class).iter().any(|it| it.is(&base)));
        if callee::is_immutable_type(&class) && base.get_type().is(&root) {
            return Ok(Some(is_heir));
        }
        self.inquire(|inquiry| {
            let is_honest = inquiry.reads_plainly(&class) && inquiry.is_default(&class, &["__class__"]);
            let is_plain = class.is(&base) || inquiry.keeps(&base.get_type(), "__instancecheck__", &root);
            (is_honest && is_plain).then_some(is_heir)
        })
    }

    pub(crate) fn is_instance(&mut self, item: Item, bases: Item) -> Flow<Option<bool>> {
        self.class_of(item)?.map_or(Ok(None), |class| self.derives(class, bases))
    }

    pub(super) fn inline_type_query(&mut self, name: &str, args: &[Item]) -> Flow<Option<Item>> {
        let answer = match (name, args) {
            ("type", &[item]) => return self.class_of(item),
            ("isinstance", &[item, bases]) => self.is_instance(item, bases)?,
            ("issubclass", &[class, bases]) => {
                let is_fixed = self.constant(class).is_some_and(|(_, class)| callee::is_immutable_type(&class));
                let are_plain = self
                    .fixed_items(bases)
                    .unwrap_or(vec![bases])
                    .iter()
                    .all(|&base| self.constant(base).is_some_and(|it| it.1.is_exact_instance_of::<PyType>()));
                self.derives(class, bases)?.filter(|_| is_fixed && are_plain)
            }
            ("hasattr", &[item, attribute]) => self.class_of(item)?.and_then(|class| {
                let (class, attribute) = (self.constant(class)?.1, self.known_text(attribute)?);
                let is_fixed = callee::is_immutable_type(&class) && self.class_of_exception(item).is_none();
                let defines = |base: Bound<'py, PyAny>| {
                    base.getattr("__dict__").and_then(|names| names.contains(&attribute)).unwrap_or(false)
                };
                is_fixed.then(|| class.cast::<PyType>().is_ok_and(|class| class.mro().into_iter().any(defines)))
            }),
            _ => None,
        };
        Ok(answer.map(|answer| self.bool(answer).into()))
    }

    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Item]) -> Flow {
        let result = match intrinsic {
            Intrinsic::AssertionError => self.class("builtins", "AssertionError"),
            Intrinsic::Length => match self.virtual_length(args[0])? {
                None => return self.by_model("len", args),
                length => length,
            },
            Intrinsic::IsSequence | Intrinsic::IsMapping => {
                self.speculate(args[0])?;
                let is_known = self.tags(args[0]) != Tag::Object.into()
                    && self.split(args[0], Tags::ANY - Tag::Object).map(|()| true)?;
                let wanted =
                    if intrinsic == Intrinsic::IsMapping { MAPPINGS } else { Tag::List | Tag::Tuple | Tag::Deque };
                is_known.then(|| self.has_tag(args[0], wanted).into())
            }
            Intrinsic::Delegate | Intrinsic::Adopt | Intrinsic::Stow | Intrinsic::Unstow | Intrinsic::Number(_) => {
                return self.operate_on_levels(intrinsic, args);
            }
            Intrinsic::MatchKeys => return self.match_keys(args[0], args[1]),
            Intrinsic::MatchClass { positional } => self.match_class(args[0], args[1], positional, args[2])?,
            _ => None,
        };
        match result {
            Some(result) => self.complete(result),
            None => self.generic("this statement has no native form for objects"),
        }
    }

    /// A mapping pattern on a dict, whose keys are different constant strings.
    fn match_keys(&mut self, subject: Item, keys: Item) -> Flow {
        self.speculate(subject)?;
        let texts: Option<Vec<_>> =
            self.fixed_items(keys).and_then(|keys| keys.into_iter().map(|key| self.known_text(key)).collect());
        let are_different =
            texts.is_some_and(|texts| (0..texts.len()).all(|index| !texts[..index].contains(&texts[index])));
        if are_different && self.pick(subject, Tag::Dict)?.is_some() {
            return self.call_twin("match_keys_twin", &Arguments { items: vec![subject, keys], keywords: Vec::new() });
        }
        self.generic("this mapping pattern has no native form")
    }

    /// A class pattern. With one argument, a builtin type matches the subject itself.
    fn match_class(&mut self, subject: Item, class: Item, positional: u32, attributes: Item) -> Flow<Option<Item>> {
        const MATCH_THEMSELVES: &[&str] =
            &["bool", "bytes", "dict", "float", "frozenset", "int", "list", "set", "str", "tuple"];
        if self.may_be_instance(subject) && self.builtin_name(class).is_none() && !self.is(class, Tag::Tuple) {
            return self.match_instance(subject, class, positional, attributes);
        }
        let takes_subject =
            positional == 1 && self.builtin_name(class).is_some_and(|name| MATCH_THEMSELVES.contains(&&*name));
        let reads_attributes = self.known_truth(attributes) != Some(false) || positional > 0 && !takes_subject;
        let matches = if self.is(class, Tag::Tuple) { None } else { self.is_instance(subject, class)? };
        let matches = matches.filter(|&matches| !matches || !reads_attributes);
        Ok(matches.map(
            |matches| if matches { self.create(Form::Tuple, takes_subject.then_some(subject)) } else { self.none() },
        ))
    }
}
