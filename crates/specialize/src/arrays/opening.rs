//! Finds out an object's species, and reads where an array's items are.
//!
//! What has been read stays true until Python runs. A loop that opens an array which it does not change learns to do so
//! before its first round.

use augury_abi::{Field, Layout, Species, Tag, Tags};
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::{IntOp, Kind, Op, Value};
use augury_ir::unit::{Cause, ConstantId, Origin};
use augury_objects::species::species_of;

use crate::state::{Item, Route};
use crate::{Flow, Source, Specializer, source_of};

#[derive(Clone, PartialEq)]
pub struct Array {
    pub layout: Layout,
    /// What keeps the items alive.
    pub owner: Value,
    pub data: Value,
    pub is_writable: Value,
    pub lengths: Vec<Value>,
    /// In bytes.
    pub strides: Vec<Value>,
}

/// What a path has read since Python last ran.
#[derive(Clone, Default)]
pub struct Facts {
    pub arrays: Vec<Array>,
    /// The globals and the cells that hold arrays.
    pub slots: Vec<(Source, Value)>,
    pub classes: Vec<(Value, ConstantId)>,
    /// Lengths, each with the literal that it has been checked against.
    pub bounds: Vec<(Value, Value)>,
}

/// Where the start of a loop finds an array.
#[derive(Clone, PartialEq)]
pub enum Whereabouts {
    State(Route),
    Slot(Source),
}

impl Facts {
    pub fn keep_shared_with(&mut self, other: &Facts) {
        self.arrays.retain(|array| other.arrays.contains(array));
        self.slots.retain(|slot| other.slots.contains(slot));
        self.classes.retain(|class| other.classes.contains(class));
        self.bounds.retain(|bound| other.bounds.contains(bound));
    }

    pub fn includes(&self, other: &Facts) -> bool {
        other.arrays.iter().all(|array| self.arrays.contains(array))
            && other.slots.iter().all(|slot| self.slots.contains(slot))
            && other.classes.iter().all(|class| self.classes.contains(class))
    }
}

const NUMPY: Tags = Tags::of(&[Tag::Float64, Tag::Int64, Tag::NumpyBool]);

impl Specializer<'_, '_> {
    /// The species that an operand has had in the profile.
    pub(crate) fn seen_species(&self, item: Item) -> Vec<Option<Species>> {
        self.operand_position(item).map(|position| self.site().species(position)).unwrap_or_default()
    }

    /// The species of an item, if that needs no test.
    pub(crate) fn known_species(&self, item: Item) -> Option<Species> {
        match self.form(item) {
            Some(&Form::Scalar { element, .. }) => Some(Species::Scalar(element)),
            Some(Form::Complex) => Some(Species::Complex),
            Some(Form::Vec4) => Some(Species::Vec4),
            Some(&(Form::Array(layout) | Form::Member { layout, .. } | Form::Pointer { layout, .. })) => {
                Some(Species::Array(layout))
            }
            Some(&Form::Expression(index)) => Some(Species::Array(self.expressions[index as usize].layout())),
            Some(_) => None,
            None => {
                let root = self.function.root(self.leaf(item)?);
                let tested = self.path.species.iter().find(|known| known.0 == root && known.2).map(|known| known.1);
                let constant = || species_of(&self.constant(item).filter(|_| self.is(item, Tag::Object))?.1);
                // A foreign object can be changed into another kind, and so is tested even if it is a constant.
                let constant = || constant().filter(|species| !species.is_foreign());
                self.opened(root).map(|array| Species::Array(array.layout)).or(tested).or_else(constant)
            }
        }
    }

    pub(crate) fn likely_species(&self, item: Item) -> Option<Species> {
        let seen = || self.seen_species(item).into_iter().flatten().next().filter(|_| self.tags(item).has(Tag::Object));
        self.known_species(item).or_else(seen)
    }

    pub(crate) fn may_have_species(&self, item: Item) -> bool {
        let tags = self.likely_tags(item);
        self.likely_species(item).is_some() || tags.overlaps(NUMPY) && !Tags::ANY.is_within(tags)
    }

    /// The species of an item, after the paths on which it has another have been split off.
    pub(crate) fn species(&mut self, item: Item) -> Flow<Option<Species>> {
        if self.is_frozen_array(item) {
            self.real(item)?;
        }
        let (known, seen) = (self.known_species(item), self.seen_species(item));
        let may_vary = self.literal_in(item).is_none() || self.may_be_foreign(item);
        let is_open = known.is_none() && self.tags(item).has(Tag::Object) && may_vary;
        let Some(value) = self.leaf(item).filter(|_| is_open && seen.iter().any(Option::is_some)) else {
            return Ok(known);
        };
        let root = self.function.root(value);
        let is_untried = |&species: &Species| !self.path.species.contains(&(root, species, false));
        let Some(species) = seen.iter().flatten().copied().find(is_untried) else {
            if !seen.contains(&None) {
                self.narrow(item, self.likely_tags(item) - Tag::Object)?;
            }
            return Ok(None);
        };
        let fits = self.has_species(value, species);
        if self.has_one_species(item) {
            self.guard(fits, Cause::Type)?;
            self.open_earlier(root, species);
        } else {
            self.unless(fits, None, |this| {
                this.path.species.push((root, species, false));
                this.retry()
            })?;
        }
        self.path.species.push((root, species, true));
        self.assume(item, Tag::Object);
        Ok(Some(species))
    }

    fn has_one_species(&self, item: Item) -> bool {
        self.seen_species(item).len() == 1 && self.likely_tags(item) == Tag::Object.into()
    }

    pub(super) fn has_species(&mut self, object: Value, species: Species) -> Value {
        let mut code = self.emit(Op::Species, &[object], Kind::Int);
        if matches!(species, Species::Array(Layout { dense_axis: None, .. }))
            && self.seen_species(object.into()).len() < 2
        {
            let mask = self.int(Species::WITHOUT_STRIDES);
            code = self.int_op(IntOp::And, code, mask);
        }
        self.compare_with(Comparison::Equal, code, species.code())
    }

    pub(super) fn field(&mut self, object: Value, field: Field, kind: Kind) -> Value {
        self.frozen_field(object, field, kind).unwrap_or_else(|| self.emit(Op::Field(field), &[object], kind))
    }

    fn opened(&self, root: Value) -> Option<&Array> {
        self.path.state.facts.arrays.iter().find(|array| array.owner == root)
    }

    /// The item as an array whose items exist, if it is one.
    pub(crate) fn array(&mut self, item: Item) -> Flow<Option<Array>> {
        let Some(Species::Array(layout)) = self.species(item)? else { return Ok(None) };
        if matches!(self.form(item), Some(Form::Expression(_))) {
            self.compute_expressions()?;
        } else if matches!(self.form(item), Some(Form::Pointer { .. })) {
            self.real(item)?;
        }
        let Some((_, _, fields)) = self.parts(item) else {
            let owner = self.function.root(self.leaf(item).expect("it is not virtual"));
            return Ok(Some(self.opened(owner).cloned().unwrap_or_else(|| self.open(owner, layout))));
        };
        let mut words: Vec<_> =
            fields[1..3 + 2 * usize::from(layout.rank)].iter().map(|&field| self.unwrap(field)).collect();
        let (strides, owner) = (words.split_off(2 + usize::from(layout.rank)), self.real(fields[0])?);
        Ok(Some(Array { layout, owner, data: words[0], is_writable: words[1], lengths: words.split_off(2), strides }))
    }

    /// The array that an iterator is over. A view's strides may turn out more regular than its layout says.
    pub(crate) fn array_with(&mut self, item: Item, layout: Layout) -> Flow<Array> {
        if let Some(owner) = self.leaf(item).filter(|_| self.known_species(item).is_none()) {
            let layout =
                if self.site().is_slow.get() { Layout { dense_axis: None, width: 0, ..layout } } else { layout };
            self.bet_on_array(owner, layout, Cause::Check)?;
            self.open_earlier(self.function.root(owner), Species::Array(layout));
        }
        let is_alike = |array: &Array| (array.layout.element, array.layout.rank) == (layout.element, layout.rank);
        let array = self.array(item)?.filter(is_alike).map_or_else(|| self.leave(Cause::Type), Ok)?;
        self.prepare_steps(array.layout).map(|()| array)
    }

    fn bet_on_array(&mut self, owner: Value, layout: Layout, cause: Cause) -> Flow {
        let (fits, root) = (self.has_species(owner, Species::Array(layout)), self.function.root(owner));
        self.guard(fits, cause)?;
        self.assume(owner.into(), Tag::Object);
        self.path.state.facts.arrays.retain(|array| array.owner != root);
        self.open(root, layout);
        Ok(())
    }

    pub(super) fn open(&mut self, owner: Value, layout: Layout) -> Array {
        let stride = |this: &mut Self, axis| match layout.stride(axis) {
            Some(stride) => this.int(stride),
            None => this.field(owner, Field::Stride(axis), Kind::Int),
        };
        let array = Array {
            layout,
            owner,
            data: self.field(owner, Field::Data, Kind::Int),
            is_writable: self.field(owner, Field::IsWritable, Kind::Bool),
            lengths: (0..layout.rank).map(|axis| self.field(owner, Field::Length(axis), Kind::Int)).collect(),
            strides: (0..layout.rank).map(|axis| stride(self, axis)).collect(),
        };
        self.path.state.facts.arrays.push(array.clone());
        array
    }

    pub(super) fn view(&mut self, Array { layout, owner, data, is_writable, lengths, strides }: Array) -> Item {
        self.create(Form::Array(layout), [vec![owner, data, is_writable], lengths, strides].concat())
    }

    /// Makes every view real, since Python that resizes an array counts on its views to hold references.
    pub(crate) fn realize_views(&mut self) -> Flow {
        let views = self.reachable(Form::is_view);
        views.into_iter().try_for_each(|view| self.real(view).map(drop))
    }

    /// Opens an array before a loop.
    pub(crate) fn open_at(&mut self, whereabouts: &Whereabouts, layout: Layout) -> Flow {
        let item = match whereabouts {
            Whereabouts::State(route) => self.path.state.follow(&self.function, route),
            Whereabouts::Slot(source) => self.origin_of(source).map_or(Ok(None), |origin| self.load(origin))?,
        };
        let is_unknown = |&item: &Item| self.tags(item).has(Tag::Object) && self.known_species(item).is_none();
        match item.filter(is_unknown).and_then(|item| self.leaf(item)) {
            Some(owner) => {
                self.bet_on_array(owner, layout, Cause::Entry)?;
                self.open_earlier(self.function.root(owner), Species::Array(layout));
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// How the top frame reaches a global or a cell, if it does.
    fn origin_of(&self, source: &Source) -> Option<Origin> {
        let cells = self.path.state.top().registers.iter().filter_map(|&item| self.constant(item));
        let origins =
            cells.map(|(id, _)| Origin::CellContents(id)).chain([Origin::Global(self.place().home, source.1.clone())]);
        origins
            .chain(self.frozen_origins(&source.1))
            .find(|origin| source_of(origin, |id| self.object(id)).as_ref() == Some(source))
    }

    /// Forgets the arrays that the state no longer has, and gives those that it relies on.
    pub(crate) fn arrays_in_use(&mut self) -> Vec<Value> {
        let state = &self.path.state;
        let mut held: Vec<_> = state.flatten(&self.function).leaves;
        held.extend(state.facts.slots.iter().map(|slot| slot.1));
        let held: Vec<_> = held.into_iter().map(|value| self.function.root(value)).collect();
        self.path.state.facts.arrays.retain(|array| held.contains(&array.owner));
        let views = self.reachable(Form::is_view);
        let viewed = views.into_iter().filter_map(|view| self.leaf(self.parts(view)?.2[0]));
        let mut owners: Vec<_> = self.path.state.facts.arrays.iter().map(|array| array.owner).collect();
        owners.extend(viewed.filter(|&owner| !self.is(owner.into(), Tag::None)).map(|owner| self.function.root(owner)));
        owners.sort_unstable();
        owners.dedup();
        owners
    }
}
