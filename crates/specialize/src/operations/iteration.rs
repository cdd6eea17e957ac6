//! Iterators. Those over builtin values are virtual, so a loop over one is a counter and a comparison.

use augury_abi::{Container, Element, Failure, Layout, Tag, Tags};
use augury_ir::generic::{Comparison, Op};
use augury_ir::shape::{Form, View};
use augury_ir::typed::{IntOp, Kind, Value};
use augury_ir::unit::{Cause, Request};

use crate::frozen::MOST_FROZEN_ITEMS;
use crate::state::{Item, Node};
use crate::{Flow, Specializer, Stop};

pub(super) const MAPPINGS: Tags = Tags::of(&[Tag::Dict, Tag::Counter, Tag::DefaultDict]);
const SETS: Tags = Tags::of(&[Tag::Set, Tag::FrozenSet]);

/// The most rounds that a loop is unrolled to.
const MOST_UNROLLED: usize = 8;

/// What a path does when the iterator has nothing left.
type AtEnd<'f, 'a, 'py> = &'f dyn Fn(&mut Specializer<'a, 'py>) -> Flow;

impl<'a, 'py> Specializer<'a, 'py> {
    pub(crate) fn is_iterator(&self, item: Item) -> bool {
        use Form::*;
        matches!(
            self.form(item),
            Some(
                RangeIterator
                    | Counter { .. }
                    | SequenceIterator { .. }
                    | TextIterator { .. }
                    | BytesIterator
                    | ArrayIterator { .. }
                    | FixedIterator { .. }
                    | EntryIterator { .. }
                    | SpentIterator(_)
                    | Cursor(_)
                    | Enumerate
                    | Zip
                    | Generator(_)
            )
        )
    }

    /// Whether a step of this iterator is emitted in place. A cursor's can fail, so nothing may have moved before it.
    pub(super) fn is_steppable(&self, item: Item, may_fail: bool) -> bool {
        match self.parts(item) {
            Some((_, Form::Enumerate, fields)) => self.is_steppable(fields[0], may_fail),
            Some((_, Form::Zip, fields)) => fields.iter().all(|&field| self.is_steppable(field, false)),
            Some((_, Form::Cursor(_) | Form::EntryIterator { .. }, _)) => may_fail,
            Some((_, Form::Generator(_), _)) => false,
            _ => self.is_iterator(item),
        }
    }

    /// `iter(iterable)`, if it has a native form.
    pub(super) fn iterator_over(&mut self, iterable: Item) -> Flow<Option<Item>> {
        if self.is_iterator(iterable) {
            return Ok(Some(iterable));
        }
        let is_frozen = self.is_frozen_and_unrolled(iterable);
        let most = if is_frozen { MOST_FROZEN_ITEMS } else { MOST_UNROLLED };
        let stays_rolled = self.lessons.keeps_generators_rolled && self.path.state.top().generator != Item::Empty;
        let unrolls = is_frozen || self.can_afford_copies() && !stays_rolled;
        if unrolls && self.fixed_items(iterable).is_some_and(|items| items.len() <= most) {
            return Ok(Some(self.create(Form::FixedIterator { index: 0, last: None }, [iterable])));
        }
        let (view, dict) = match self.parts(iterable) {
            Some((_, Form::View(view), mapping)) => (view, mapping[0]),
            _ => (View::Keys, iterable),
        };
        if let Some(entries) = self.fixed_entries(dict).filter(|entries| entries.len() <= most)
            && unrolls
            && (is_frozen || !self.lessons.keeps_dicts_rolled)
        {
            return Ok(Some(self.create(Form::EntryIterator { view, index: 0, size: entries.len() as u32 }, [dict])));
        }
        match self.parts(iterable) {
            Some((_, Form::Range, bounds)) => return self.over_range(&bounds, false),
            Some((_, Form::View(view), mapping)) => return self.open_cursor("cursor.open", mapping[0], view),
            _ => self.speculate(iterable)?,
        }
        if let Some(iterator) = self.over_array(iterable, false)? {
            return Ok(Some(iterator));
        }
        let zero = self.int(0).into();
        if self.tags(iterable).overlaps(Tag::List | Tag::Tuple) {
            self.pick(iterable, Tag::List | Tag::Tuple)?;
            let sequence = self.real(iterable)?.into();
            return Ok(Some(self.create(Form::SequenceIterator { is_reversed: false }, [sequence, zero])));
        }
        match self
            .pick(iterable, MAPPINGS | SETS | Tag::Deque | Tag::Str | Tag::Bytes | Tag::None | Tag::Int | Tag::Float)?
        {
            Some(Tag::Str) => Ok(Some(self.create(Form::TextIterator { is_reversed: false }, [iterable, zero]))),
            Some(Tag::Bytes) => Ok(Some(self.create(Form::BytesIterator, [iterable, zero]))),
            Some(Tag::None | Tag::Int | Tag::Float) => self.hand_over(|this| this.fail(Failure::TypeError)),
            Some(_) => self.open_cursor("cursor.open", iterable, View::Keys),
            None => Ok(None),
        }
    }

    pub(super) fn reversed(&mut self, sequence: Item) -> Flow<Option<Item>> {
        if self.is_frozen_and_unrolled(sequence)
            && let Some(last) = self.fixed_items(sequence).and_then(|items| items.len().checked_sub(1))
        {
            return Ok(Some(self.create(Form::FixedIterator { index: 0, last: Some(last as u32) }, [sequence])));
        }
        match self.parts(sequence) {
            Some((_, Form::Range, bounds)) => return self.over_range(&bounds, true),
            Some((_, Form::View(view), mapping)) => return self.open_cursor("cursor.open_reversed", mapping[0], view),
            _ => self.speculate(sequence)?,
        }
        if let Some(iterator) = self.over_array(sequence, true)? {
            return Ok(Some(iterator));
        }
        if self.pick(sequence, MAPPINGS)?.is_some() {
            return self.open_cursor("cursor.open_reversed", sequence, View::Keys);
        }
        let (form, position) = match self.pick(sequence, Tag::List | Tag::Tuple | Tag::Str)? {
            Some(Tag::Str) => (Form::TextIterator { is_reversed: true }, self.text_size(sequence)),
            Some(_) => (
                Form::SequenceIterator { is_reversed: true },
                self.length(sequence).map(|length| self.add_int(length, -1))?,
            ),
            None => return Ok(None),
        };
        let sequence = self.real(sequence)?;
        Ok(Some(self.create(form, [sequence, position])))
    }

    /// An iterator over a `memoryview` could not be rebuilt, and one over unsigned words could fail at any step.
    fn over_array(&mut self, item: Item, is_reversed: bool) -> Flow<Option<Item>> {
        let is_steppable = |layout: Layout| match layout.container {
            Container::NumPy | Container::Column => true,
            Container::Rows(_) | Container::Single(_) => augury_objects::species::foreign::is_steppable(layout),
            container => container != Container::MemoryView && layout.element != Element::UInt64,
        };
        let Some(array) = self.array(item)?.filter(|array| is_steppable(array.layout)) else { return Ok(None) };
        let first = if is_reversed { self.add_int(array.lengths[0], -1) } else { self.int(0) };
        Ok(Some(self.create(Form::ArrayIterator { layout: array.layout, is_reversed }, [item, first.into()])))
    }

    /// Opens the arrays that an iterator is over, since no exit is possible once one of them has moved.
    fn open_arrays_of(&mut self, iterator: Item) -> Flow {
        match self.parts(iterator) {
            Some((_, Form::ArrayIterator { layout, .. }, fields)) => self.array_with(fields[0], layout).map(drop),
            Some((_, Form::Enumerate | Form::Zip, fields)) => fields.iter().try_for_each(|&it| self.open_arrays_of(it)),
            _ => Ok(()),
        }
    }

    fn open_cursor(&mut self, model: &str, container: Item, view: View) -> Flow<Option<Item>> {
        let which = self.int(view as i64).into();
        Ok(self.call_model(model, &[container, which], &[])?.map(|cursor| self.create(Form::Cursor(view), [cursor])))
    }

    fn over_range(&mut self, bounds: &[Item], is_reversed: bool) -> Flow<Option<Item>> {
        if self.path.is_past_inline {
            return Ok(None);
        }
        let is_short =
            |step: &i64| step.unsigned_abs() == 1 || step.unsigned_abs() < 1 << 32 && !self.site().is_slow.get();
        if let Some(step) = self.known_int(bounds[2]).filter(|step| is_short(step) && !is_reversed) {
            let bounds = [bounds[0], bounds[1], bounds[2]].map(|bound| self.unwrap(bound));
            let has_room =
                if step.abs() == 1 { self.bool(true) } else { self.is_between(bounds[1], -1 << 61, 1 << 61) };
            self.require(has_room)?;
            return Ok(Some(self.create(Form::Counter { rises: step > 0 }, bounds)));
        }
        let (mut first, count, mut step) = (self.unwrap(bounds[0]), self.range_length(bounds)?, self.unwrap(bounds[2]));
        if is_reversed {
            let (zero, steps) = (self.int(0), self.add_int(count, -1));
            let distance = self.int_op(IntOp::Multiply, steps, step);
            (first, step) = (self.int_op(IntOp::Add, first, distance), self.checked(IntOp::Subtract, zero, step)?);
        }
        Ok(Some(self.create(Form::RangeIterator, [first, count, step])))
    }

    pub(crate) fn range_length(&mut self, bounds: &[Item]) -> Flow<Value> {
        let [start, stop, step] = [bounds[0], bounds[1], bounds[2]].map(|bound| self.unwrap(bound));
        let (zero, rises) = (self.int(0), self.compare_with(Comparison::Greater, step, 0));
        let (low, high) = (self.select(rises, start, stop), self.select(rises, stop, start));
        let negated = self.int_op(IntOp::Subtract, zero, step);
        let (stride, span) = (self.select(rises, step, negated), self.checked(IntOp::Subtract, high, low)?);
        let (is_empty, last) = (self.compare(Comparison::GreaterOrEqual, low, high), self.add_int(span, -1));
        let steps = self.int_op(IntOp::DivideUnsigned, last, stride);
        let count = self.add_int(steps, 1);
        Ok(self.select(is_empty, zero, count))
    }

    /// Completes the instruction with the iterator's next item, or else with `default`. Without one, it raises.
    pub(super) fn next(&mut self, iterator: Item, default: Option<Item>) -> Flow {
        if let (Some((node, Form::Generator(_), _)), true) =
            (self.parts(iterator), default.is_some_and(|default| self.is(default, Tag::Absent)))
        {
            return self.resume(node);
        }
        if self.is_plain_and_real(iterator) {
            return self.advance_real(iterator);
        } else if !self.is_steppable(iterator, true) {
            return self.generic("this iterator has no native form");
        }
        self.open_arrays_of(iterator)?;
        let before = self.path.state.clone();
        let item = self.advance_iterator(iterator, &|this| match default {
            Some(default) => this.complete(default),
            None => {
                this.path.state = before.clone();
                if this.is_caught() {
                    this.generic_unusual("only CPython raises StopIteration")
                } else {
                    this.leave(Cause::Raise)
                }
            }
        })?;
        self.complete(item)
    }

    /// Whether a loop's iterator is a real one that has always been over a builtin container.
    fn is_plain_and_real(&self, iterator: Item) -> bool {
        let is_known = self.site().count.get() > 0 && !self.site().has_declined.get() && !self.options.is_restartable;
        // Its error would lack a `__context__`.
        let is_known = is_known && self.is(self.path.state.handled, Tag::Absent);
        is_known && self.leaf(iterator).is_some() && self.context().code.graph[self.pc()].op == Op::Next
    }

    fn advance_real(&mut self, iterator: Item) -> Flow {
        self.compute_expressions()?;
        let args = self.all_real(&[Item::Empty, iterator])?;
        let item = self.request(Request::Advance, &args)?;
        self.note_python();
        self.on_failure(item, |this, _| {
            let has_raised = this.has_tag(item.into(), Tags::ANY);
            this.unless(has_raised, None, |this| {
                let status = this.int(Failure::Decline as i64);
                this.leave_with(Cause::Model, Some(status))
            })?;
            this.real_exception_raised(item)
        });
        self.complete(item)
    }

    fn advance_iterator(&mut self, iterator: Item, at_end: AtEnd<'_, 'a, 'py>) -> Flow<Item> {
        let (node, form, fields) = self.parts(iterator).expect("it is steppable");
        let spend_as = |this: &mut Self, tag| {
            (this.path.state[node].form, this.path.state[node].fields) = (Form::SpentIterator(tag), Vec::new());
            this.let_go(&fields[..1]);
            at_end(this)
        };
        // Where paths have merged, one iterator may be over a list or a tuple.
        let spend = |this: &mut Self| {
            let is_other = this.has_tag(fields[0], Tag::Tuple | Tag::Str);
            this.unless(is_other, None, |this| spend_as(this, Tag::List))?;
            spend_as(this, if this.is(fields[0], Tag::Str) { Tag::Str } else { Tag::Tuple })
        };
        match form {
            Form::RangeIterator => {
                let [next, count, step] = [fields[0], fields[1], fields[2]].map(|field| self.unwrap(field));
                let has_more = self.compare_with(Comparison::Greater, count, 0);
                self.unless(has_more, None, at_end)?;
                let moved = [self.int_op(IntOp::Add, next, step), self.add_int(count, -1)];
                self.path.state[node].fields[..2].copy_from_slice(&moved.map(Item::from));
                Ok(next.into())
            }
            Form::Counter { rises } => {
                let [next, stop, step] = [fields[0], fields[1], fields[2]].map(|field| self.unwrap(field));
                let has_more = self.compare(if rises { Comparison::Less } else { Comparison::Greater }, next, stop);
                self.unless(has_more, None, at_end)?;
                self.path.state[node].fields[0] = self.int_op(IntOp::Add, next, step).into();
                Ok(next.into())
            }
            Form::FixedIterator { index, last } => {
                let position = last.map_or(i64::from(index), |last| i64::from(last) - i64::from(index));
                match self.fixed_items(fields[0]).map(|items| items.get(position as usize).copied()) {
                    Some(Some(item)) => {
                        self.path.state[node].form = Form::FixedIterator { index: index + 1, last };
                        Ok(item)
                    }
                    Some(None) if self.is(fields[0], Tag::Object) => self.hand_over(|this| spend_as(this, Tag::Tuple)),
                    Some(None) => self.hand_over(spend),
                    // A frozen array is about to be thawed, so this pass is not the last.
                    None if self.is(fields[0], Tag::Object) => Err(Stop),
                    None => {
                        let position = self.int(position);
                        self.path.state[node].form = Form::SequenceIterator { is_reversed: last.is_some() };
                        self.path.state[node].fields.push(position.into());
                        self.advance_iterator(iterator, at_end)
                    }
                }
            }
            Form::EntryIterator { view, index, size } => {
                let Some(entries) = self.fixed_entries(fields[0]).filter(|entries| entries.len() == size as usize)
                else {
                    (self.lessons.keeps_dicts_rolled, self.lessons.is_growing) = (true, true);
                    return Err(Stop);
                };
                let Some(&[key, value]) = entries.get(index as usize) else {
                    return self.hand_over(|this| spend_as(this, Tag::Tuple));
                };
                self.path.state[node].form = Form::EntryIterator { view, index: index + 1, size };
                Ok(match view {
                    View::Keys => key,
                    View::Values => value,
                    View::Items => self.create(Form::Tuple, [key, value]),
                })
            }
            Form::SequenceIterator { is_reversed } => {
                let (sequence, index, length) =
                    (self.real(fields[0])?, self.unwrap(fields[1]), self.length(fields[0])?);
                let has_more = self.emit(augury_ir::typed::Op::Below, &[index, length], Kind::Bool);
                self.unless(has_more, None, spend)?;
                self.move_by(node, index, if is_reversed { -1 } else { 1 });
                Ok(self.infallible("operator.getitem", &[sequence, index]).into())
            }
            Form::TextIterator { is_reversed } => {
                let (text, offset) = (self.real(fields[0])?, self.unwrap(fields[1]));
                let end = if is_reversed { self.int(0) } else { self.text_size(fields[0]) };
                let has_more = self.compare(Comparison::NotEqual, offset, end);
                self.unless(has_more, None, spend)?;
                let character =
                    self.infallible(if is_reversed { "str.char_before" } else { "str.char_at" }, &[text, offset]);
                let width = self.text_size(character.into());
                self.path.state[node].fields[1] =
                    self.int_op(if is_reversed { IntOp::Subtract } else { IntOp::Add }, offset, width).into();
                Ok(character.into())
            }
            Form::BytesIterator => {
                let (bytes, index) = (self.real(fields[0])?, self.unwrap(fields[1]));
                let length = self.infallible("len", &[bytes]);
                let has_more = self.compare(Comparison::Less, index, length);
                self.unless(has_more, None, at_end)?;
                self.move_by(node, index, 1);
                Ok(self.infallible("operator.getitem", &[bytes, index]).into())
            }
            Form::ArrayIterator { layout, is_reversed } => {
                let (array, index) = (self.array_with(fields[0], layout)?, self.unwrap(fields[1]));
                let has_more = self.emit(augury_ir::typed::Op::Below, &[index, array.lengths[0]], Kind::Bool);
                self.unless(has_more, None, |this| spend_as(this, Tag::Tuple))?;
                self.move_by(node, index, if is_reversed { -1 } else { 1 });
                match array.layout.container {
                    Container::Rows(_) => self.foreign_item(fields[0], &array, index),
                    _ => self.array_item_at(&array, index),
                }
            }
            Form::Cursor(view) => {
                let item = self.call_model("cursor.next", &fields, &[])?.expect("a cursor has this model");
                let has_more = self.has_tag(item.into(), Tags::ANY);
                self.unless(has_more, None, at_end)?;
                self.assume(item.into(), Tags::ANY);
                if view != View::Items {
                    return Ok(item.into());
                }
                let cursor = self.real(fields[0])?;
                let value = self.infallible("cursor.value", &[cursor]);
                Ok(self.create(Form::Tuple, [item, value]))
            }
            Form::Enumerate => {
                let (item, count) = (self.advance_for_target(fields[0], 1, at_end)?, self.unwrap(fields[1]));
                self.move_by(node, count, 1);
                Ok(self.create(Form::Tuple, [count.into(), item]))
            }
            Form::Zip => {
                let advance = |(target, &field)| self.advance_for_target(field, target, at_end);
                let items = (0..).zip(&fields).map(advance).collect::<Flow<Vec<_>>>()?;
                Ok(self.create(Form::Tuple, items))
            }
            _ => self.hand_over(at_end),
        }
    }

    /// Advances an iterator whose item becomes one of a tuple's. If the loop unpacks that, the profile has its type.
    fn advance_for_target(&mut self, iterator: Item, target: u32, at_end: AtEnd<'_, 'a, 'py>) -> Flow<Item> {
        let (context, start) = (self.context(), self.pc());
        let mut following = (start..).zip(&context.code.graph.instructions[start as usize..]).take(target as usize + 8);
        let reader = following.find(|(_, it)| it.op == Op::Item(target));
        self.path.expected = reader.and_then(|(pc, _)| context.site(pc).first_result.get());
        self.advance_iterator(iterator, at_end).inspect(|_| self.path.expected = None)
    }

    fn move_by(&mut self, iterator: Node, position: Value, distance: i64) {
        self.path.state[iterator].fields[1] = self.add_int(position, distance).into();
    }
}
