//! Keeps numbers virtual where paths come together, by giving the variable one form on all of them.

use augury_abi::{Element, Species, Tag, Tags};
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{Cause, Literal, Request};

use super::numbers::Class;
use crate::state::{Item, Node, State};
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// The form that is most likely to suit what these states have at `route`, if one of them has a virtual number.
    /// `seen` narrows what is not known of a leaf.
    pub(crate) fn common_form(&mut self, states: &[&State], route: &[u16], seen: Tags) -> Option<Form> {
        let (mut form, mut tags) = (None, Tags::EMPTY);
        for &state in states {
            match state.follow(&self.function, route)? {
                Item::Virtual(node) if state[node].form.is_number() => {
                    tags |= tags_of(&state[node].form);
                    form.get_or_insert_with(|| state[node].form.clone());
                }
                Item::Leaf(value) => {
                    let own = self.function.kind(value).tags();
                    tags |= if own.single().is_some() { own } else { own & seen };
                }
                _ => return None,
            }
        }
        Some(match form? {
            Form::Scalar { element, .. } if !element.is_complex() => {
                let suits = |&tag: &Tag| tag == plain_tag(element) || tag == Tag::Int && element.is_float();
                Form::Scalar { element, or: tags.iter().filter(suits).max() }
            }
            form => form,
        })
    }

    /// Whether the item is sure to fit a number's form.
    pub(crate) fn can_recast(&self, item: Item, form: &Form) -> bool {
        match (self.form(item), form) {
            (Some(&Form::Scalar { element: own, or: None }), &Form::Scalar { element, .. }) => own == element,
            (Some(own), _) => own == form,
            (None, Form::Scalar { element, or }) if or.is_some_and(|tag| self.is(item, tag)) => {
                self.is(item, room(form)) || self.literal_in(item).is_some_and(|literal| is_exact(literal, *element))
            }
            _ if self.is(item, Tag::Object) => self.known_species(item) == Some(species_of(form)),
            _ => self.is(item, room(form) - Tag::Object) && (!self.loses_identity(item) || !self.site().is_slow.get()),
        }
    }

    /// A float that is an object has an identity, which shows if it is a NaN.
    fn loses_identity(&self, item: Item) -> bool {
        let is_object = self.leaf(item).is_some_and(|value| self.function.kind(value).is_tagged());
        is_object && self.minds_nans() && self.tags(item).overlaps(Tag::Float | Tag::Float64 | Tag::Object)
    }

    /// Gives what is at `route` a form that it fits.
    pub(crate) fn recast(&mut self, route: &[u16], form: &Form) -> Flow {
        let item = self.path.state.follow(&self.function, route).expect("it was just looked at");
        let mut fields: Vec<Value> = match *form {
            _ if self.form(item) == Some(form) => return Ok(()),
            Form::Scalar { element, or: Some(tag) } if self.is(item, tag) => {
                vec![self.convert(item, Kind::of(element))]
            }
            Form::Scalar { element, .. } => self.number_of_class(item, element.into()).parts().collect(),
            Form::Vec4 => vec![self.lanes_of(item)],
            _ => self.number_of_class(item, Class { element: Element::Complex128, is_weak: true }).parts().collect(),
        };
        if self.loses_identity(item) {
            let floats: Vec<_> =
                fields.iter().copied().filter(|&field| self.function.kind(field) == Kind::Float).collect();
            for field in floats.into_iter().filter(|&field| self.function.literal(field).is_none()).collect::<Vec<_>>()
            {
                let is_number = self.compare(Comparison::Equal, field, field);
                self.guard(is_number, if self.is(item, Tag::Object) { Cause::Entry } else { Cause::Check })?;
            }
        }
        if let &Form::Scalar { or: Some(tag), .. } = form {
            fields.push(self.has_tag(item, tag));
        }
        let number = self.create(form.clone(), fields);
        self.path.state.replace(&self.function, route, number);
        Ok(())
    }

    /// Before a loop, bets that a leaf fits the form. One that has had other types goes on without.
    pub(crate) fn bet_on_form(&mut self, item: Item, form: &Form, seen: Tags) -> Flow {
        let (room, is_lost) = (room(form), self.site().has_declined.get());
        let Some(value) = self.leaf(item).filter(|_| self.tags(item).overlaps(room) && !is_lost) else { return Ok(()) };
        let fits = self.has_tag(item, room);
        if (seen & self.tags(item)).is_within(room) || seen == Tags::ALL && !self.is_standalone() {
            self.guard(fits, Cause::Entry)?;
        } else {
            self.unless(fits, None, |this| {
                this.assume(item, Tags::ALL - room);
                Ok(())
            })?;
        }
        self.assume(item, room);
        if self.is(item, Tag::Object) && self.known_species(item).is_none() {
            let fits = self.has_species(value, species_of(form));
            self.guard(fits, Cause::Entry)?;
            self.path.species.push((self.function.root(value), species_of(form), true));
        }
        Ok(())
    }

    /// Whether a scalar that may be Python's number has one of `tags`, which hold just one of its two.
    pub(crate) fn unsure_scalar_has(&mut self, fields: &[Item], plain: Tag, tags: Tags) -> Value {
        let is_plain = self.unwrap(fields[1]);
        if tags.has(plain) { is_plain } else { self.not(is_plain) }
    }

    /// From here on, such a scalar is known to be Python's number, or not to be.
    pub(crate) fn settle_scalar(&mut self, node: Node, element: Element, tag: Tag) {
        let number = self.unwrap(self.path.state[node].fields[0]);
        if tag == element.tag() {
            self.path.state[node].form = Form::Scalar { element, or: None };
            self.path.state[node].fields.truncate(1);
        } else if tag == Tag::Int && element.is_float() {
            self.path.state[node].real = Some(self.emit(Op::Convert, &[number], Kind::Int));
        } else {
            self.path.state[node].real = Some(number);
        }
    }

    /// The object for a virtual number. All that hold the same float get the same, since it may be a NaN.
    pub(crate) fn real_number(&mut self, form: &Form, fields: &[Item]) -> Flow<Value> {
        let mut raw: Vec<_> = fields.iter().map(|&field| self.unwrap(field)).collect();
        let value = match *form {
            Form::Scalar { element, or: None } if element.tag() != Tag::Object => {
                self.emit(Op::Wrap(element.tag()), &raw, Kind::Tagged(element.tag().into()))
            }
            Form::Scalar { element, or: Some(tag) } if element.tag() != Tag::Object => {
                let tags = [element.tag(), tag].map(|tag| self.int(tag as i64));
                let (number, wanted) = (self.real(fields[0])?, self.select(raw[1], tags[1], tags[0]));
                let value = self.infallible("number.retag", &[number, wanted]);
                self.alias(value, tags_of(form))
            }
            _ => {
                if *form == Form::Vec4 {
                    raw = (0..4).map(|lane| self.emit(Op::Lane(lane), &raw, Kind::Float)).collect();
                }
                let parts: Vec<_> = raw.into_iter().map(|part| self.wrap(part)).collect();
                self.rebuild(Request::Rebuild(form.clone()), &parts, tags_of(form))?
            }
        };
        if matches!(form, Form::Scalar { element, .. } if *element < Element::Float32) {
            return Ok(value);
        }
        let current =
            |this: &Self, fields: &[Item]| fields.iter().map(|&field| this.current(field)).collect::<Vec<_>>();
        for node in self.path.state.nodes().collect::<Vec<_>>() {
            let object = &self.path.state[node];
            if object.form == *form && object.real.is_none() && current(self, &object.fields) == current(self, fields) {
                self.path.state[node].real = Some(value);
            }
        }
        Ok(value)
    }
}

/// The tags that the real object may have.
pub(crate) fn tags_of(form: &Form) -> Tags {
    match *form {
        Form::Scalar { element, or } => or.map_or(element.tag().into(), |tag| element.tag() | tag),
        _ => Tag::Object.into(),
    }
}

/// The tags of which every value fits the form, if an object has the species.
fn room(form: &Form) -> Tags {
    match *form {
        Form::Scalar { element, or: Some(tag) } if element.tag() == Tag::Object || tag != plain_tag(element) => {
            element.tag().into()
        }
        _ => tags_of(form),
    }
}

/// Of a species that is a number's.
pub(crate) fn form_of(species: Species) -> Form {
    match species {
        Species::Scalar(element) => Form::Scalar { element, or: None },
        Species::Vec4 => Form::Vec4,
        _ => Form::Complex,
    }
}

fn species_of(form: &Form) -> Species {
    match *form {
        Form::Scalar { element, .. } => Species::Scalar(element),
        Form::Vec4 => Species::Vec4,
        _ => Species::Complex,
    }
}

fn plain_tag(element: Element) -> Tag {
    Kind::of(element).tags().single().expect("a raw kind has one tag")
}

fn is_exact(literal: Literal, element: Element) -> bool {
    match literal {
        Literal::Int(number) if element.is_int() => (element.bounds().0..=element.bounds().1).contains(&number),
        Literal::Int(number) => number.unsigned_abs() < 1 << 24,
        Literal::Float(bits) => f64::from(f64::from_bits(bits) as f32).to_bits() == bits,
        _ => false,
    }
}
