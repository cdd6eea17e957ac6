//! Where code that has no interpreter meets C: its parameters, its results, and its arrays.
//!
//! No object stands for any of these arrays, so each is a view for good. One that the code makes is a block from
//! `malloc`, which starts with its items. The second word of its owner, and of a frozen array, is their address.

use augury_abi::{Container, Element, Failure, Field, Layout, Species, Status, Tag, Tags};
use augury_ir::generic::Comparison;
use augury_ir::prototype::CType;
use augury_ir::shape::Form;
use augury_ir::typed::{End, IntOp, Kind, Op, Value};
use augury_ir::unit::{Literal, Request};
use augury_objects::species::field_of;

use super::expressions::Expression;
use super::numbers::{Class, Number};
use super::opening::Array;
use super::sweeps::Pass;
use crate::state::{Item, Node};
use crate::{Flow, Specializer, Stop};

/// The length of what a bare pointer leads to.
const UNBOUNDED: i64 = i64::MAX;
/// Compiled code counts on room above a length.
const LONGEST: i64 = 1 << 56;

const INTS: Tags = Tags::of(&[Tag::Bool, Tag::NumpyBool, Tag::Int, Tag::Int64]);
const FLOATS: Tags = Tags::of(&[Tag::Float, Tag::Float64]);

impl Specializer<'_, '_> {
    /// Gives the entry its parameters, and the first frame its arguments.
    pub(crate) fn take_arguments(&mut self) -> Flow {
        let Some(standalone) = self.options.standalone else { return Ok(()) };
        let (prototype, entry) = (standalone.prototype, self.function.entry());
        let mut take = |kinds: Vec<Kind>| kinds.into_iter().map(|kind| self.parameter(entry, kind)).collect();
        let arguments: Vec<Vec<Value>> = prototype.parameters.iter().map(|it| take(it.kinds())).collect();
        take(vec![Kind::Int; prototype.results.iter().map(CType::outputs).sum()]);
        for (index, (parameter, words)) in prototype.parameters.iter().zip(arguments).enumerate() {
            self.path.state.top_mut().registers[index] = self.argument(parameter, &words)?;
        }
        Ok(())
    }

    fn argument(&mut self, parameter: &CType, words: &[Value]) -> Flow<Item> {
        let (container, element, lengths, is_const) = match *parameter {
            CType::Number(Element::UInt64) => {
                let fits = self.compare_with(Comparison::GreaterOrEqual, words[0], 0);
                return self.require_fit(fits).map(|()| words[0].into());
            }
            CType::Number(_) | CType::Text { .. } => return Ok(words[0].into()),
            CType::Pointer { element, is_const } => {
                (Container::MemoryView, element, vec![self.int(UNBOUNDED)], is_const)
            }
            CType::Array { element, ref lengths, is_const } => {
                for &length in &words[1..] {
                    let is_length = self.is_between(length, 0, LONGEST);
                    self.insist(is_length, Status::ValueError)?;
                }
                let mut given = words[1..].iter().copied();
                let lengths = lengths.iter().filter_map(|it| it.map(|it| self.int(it)).or_else(|| given.next()));
                (Container::NumPy, element, lengths.collect(), is_const)
            }
        };
        let owner = self.literal(Literal::None);
        let mut array = self.dense_array(owner, words[0], element, &lengths);
        (array.layout.container, array.is_writable) = (container, self.bool(!is_const));
        Ok(self.view(array))
    }

    fn dense_array(&mut self, owner: Value, data: Value, element: Element, lengths: &[Value]) -> Array {
        let mut strides = vec![self.int(element.size()); lengths.len()];
        for axis in (1..lengths.len()).rev() {
            strides[axis - 1] = self.int_op(IntOp::Multiply, lengths[axis], strides[axis]);
        }
        let (layout, is_writable) = (Layout::dense(element, lengths.len()), self.bool(true));
        Array { layout, owner, data, is_writable, lengths: lengths.to_vec(), strides }
    }

    /// Whether this is the length of a bare pointer.
    pub(super) fn is_unbounded(&self, length: Value) -> bool {
        self.is_standalone() && self.known_int(length) == Some(UNBOUNDED)
    }

    pub(super) fn position_alone(&mut self, index: Value, length: Value) -> Flow<Value> {
        let position = match self.known_int(index) {
            _ if self.is_unbounded(length) => return Ok(index),
            Some(0..) => index,
            _ => self.emit(Op::FromStart, &[index, length], Kind::Int),
        };
        let exists = self.emit(Op::Below, &[position, length], Kind::Bool);
        self.require_or_raise(exists, Failure::IndexError).map(|()| position)
    }

    /// A condition without which NumPy would wrap an int, or refuse it.
    pub(super) fn expect_fit(&mut self, condition: Value) -> Flow {
        match self.is_standalone() && self.path.sweep != Some(Pass::Trusting) {
            true => self.insist(condition, Status::OverflowError),
            false => self.expect(condition),
        }
    }

    pub(super) fn expect_fit_between(&mut self, value: Value, low: i64, high: i64) -> Flow {
        if !self.is_standalone() || (low, high) == (i64::MIN, i64::MAX) {
            return self.expect_between(value, low, high);
        }
        let is_within = self.is_between(value, low, high);
        self.expect_fit(is_within)
    }

    /// That the machine can divide these ints, and that NumPy does so silently.
    pub(super) fn expect_quotient(&mut self, element: Element, a: Value, b: Value) -> Flow {
        if !self.is_standalone() || self.path.sweep == Some(Pass::Trusting) {
            let could_trap = self.is_between(b, if element == Element::UInt64 { 0 } else { -1 }, 0);
            let is_safe = self.not(could_trap);
            return self.expect(is_safe);
        }
        let is_not_zero = self.compare_with(Comparison::NotEqual, b, 0);
        self.insist(is_not_zero, Status::ZeroDivisionError)?;
        if element.is_unsigned() { Ok(()) } else { self.insist_on_quotient(a, b, element.bounds().0) }
    }

    pub(super) fn expect_writable(&mut self, array: &Array) -> Flow {
        match self.known_bool(array.is_writable) {
            Some(false) if self.is_standalone() => self.refuse("it writes to an array that is const, or a global"),
            _ => self.expect(array.is_writable),
        }
    }

    pub(super) fn allocate_array(&mut self, element: Element, lengths: &[Value], is_zeroed: bool) -> Flow<Array> {
        let mut size = self.int(element.size());
        for &length in lengths {
            let overflows = self.emit(Op::Overflows(IntOp::Multiply), &[size, length], Kind::Bool);
            let fits = self.not(overflows);
            self.insist(fits, Status::MemoryError)?;
            size = self.int_op(IntOp::Multiply, size, length);
        }
        let (id, size) = (self.out.tables.requests.push(Request::NewArray { element, is_zeroed }), self.wrap(size));
        let owner = self.emit(Op::Request(id), &[size], Kind::Tagged(Tag::Object.into()));
        self.on_failure(owner, |this, _| {
            this.emit_statement(Op::Forget, vec![owner]);
            this.end_with(Status::MemoryError)
        });
        self.newborn.insert(owner);
        let data = self.emit(Op::Bits, &[owner], Kind::Int);
        Ok(self.dense_array(owner, data, element, lengths))
    }

    /// The item for an array that has just been made.
    pub(super) fn whole(&mut self, array: Array) -> Item {
        if self.is_standalone() { self.view(array) } else { array.owner.into() }
    }

    /// From now on, a virtual object is an array that has just been made.
    pub(super) fn become_array(&mut self, node: Node, array: Array) {
        match self.whole(array) {
            Item::Virtual(view) => self.path.state[node] = self.path.state[view].clone(),
            whole => self.path.state[node].real = self.leaf(whole),
        }
    }

    /// One word of a constant, which never changes here.
    pub(super) fn frozen_field(&mut self, object: Value, field: Field, kind: Kind) -> Option<Value> {
        let constant = self.constant(object.into()).filter(|_| self.is_standalone())?.1;
        let word = field_of(&constant, field);
        Some(match (field, kind) {
            (Field::Data, _) => self.emit(Op::Bits, &[object], Kind::Int),
            (Field::IsWritable, _) => self.bool(false),
            (_, Kind::Bool) => self.bool(word != 0),
            (_, Kind::Int) => self.int(word),
            _ => {
                let bits = self.int(word);
                self.emit(Op::Reinterpret, &[bits], kind)
            }
        })
    }

    /// Ends the call. Nothing is stored until all the results are known to fit.
    pub(crate) fn give_results(&mut self, result: Item) -> Flow {
        let results = &self.options.standalone.expect("only such code has a prototype").prototype.results;
        let items = match results.len() {
            0 | 1 => vec![result],
            count => match self.fixed_items(result) {
                Some(items) if items.len() == count => items,
                _ => return self.misfit(result, &format!("a tuple of {count} values")),
            },
        };
        let (mut words, mut given_away) = (Vec::new(), Vec::new());
        for (wanted, item) in results.iter().zip(items) {
            let (array, lengths) = match *wanted {
                CType::Number(element) => {
                    words.push((element, self.number_for_c(item, element)?));
                    continue;
                }
                CType::Text { tag, is_terminated } => self.text_for_c(item, tag, is_terminated)?,
                CType::Array { element, ref lengths, .. } => self.array_for_c(item, element, lengths)?,
                CType::Pointer { .. } => unreachable!("no result is a bare pointer"),
            };
            words.extend([array.data].into_iter().chain(lengths).map(|word| (Element::Int64, word)));
            given_away.push(array.owner);
        }
        let (params, none) = (self.function.blocks[self.function.entry()].params.clone(), self.none());
        let none = self.real(none)?;
        for (&address, (element, word)) in params[params.len() - words.len()..].iter().zip(words) {
            self.emit_statement(Op::Store(element, 0), vec![none, address, word]);
        }
        given_away.into_iter().for_each(|owner| self.emit_statement(Op::Retain, vec![owner]));
        self.end(End::Return(none));
        Err(Stop)
    }

    fn misfit<T>(&mut self, item: Item, wanted: &str) -> Flow<T> {
        let given = self.known_species(item).map_or(format!("{:?}", self.tags(item)), |species| species.to_string());
        let misfit = (self.blame(), format!("it returns {given}, and the signature asks for {wanted}"));
        self.out.obstacles.misfit.get_or_insert(misfit);
        self.end_with(Status::TypeError)
    }

    fn number_for_c(&mut self, item: Item, element: Element) -> Flow<Value> {
        let number = match (self.known_species(item), self.leaf(item)) {
            (Some(Species::Scalar(own)), _) => self.number_like(item, own)?,
            (None, Some(value)) if !self.function.kind(value).is_tagged() => self.number(item)?,
            (None, Some(value)) => self.untag(value, element)?,
            _ => None,
        };
        let is_taken = |it: &Number| it.imag.is_none() && (!element.is_int() || !it.class.element.is_float());
        let Some(number) = number.filter(is_taken) else { return self.misfit(item, &element.name()) };
        let value = self.cast(number, element, false)?.expect("it is not complex").real;
        if element == Element::Float32 && number.class.element == Element::Float64 {
            let (was_finite, is_finite) = (self.is_finite(number.real), self.is_finite(value));
            let fits = self.compare(Comparison::Equal, was_finite, is_finite);
            self.require_fit(fits)?;
        }
        Ok(value)
    }

    /// The number in a tagged value, with no fork: as an int if `like` is one, and otherwise as a float.
    fn untag(&mut self, value: Value, like: Element) -> Flow<Option<Number>> {
        let room = if like.is_int() { INTS } else { INTS | FLOATS };
        if !self.tags(value.into()).overlaps(room) {
            return Ok(None);
        }
        let fits = self.has_tag(value.into(), room);
        self.unless(fits, Some(true), |this| {
            let is_other = this.has_tag(value.into(), Tags::ALL - Tag::Big);
            this.require_fit(is_other)?;
            this.end_with(Status::TypeError)
        })?;
        let (mut real, mut element) = (self.emit(Op::Bits, &[value], Kind::Int), Element::Int64);
        if !like.is_int() {
            let (is_float, float) = (self.has_tag(value.into(), FLOATS), self.emit(Op::Bits, &[value], Kind::Float));
            let converted = self.convert(real, Kind::Float);
            (real, element) = (self.select(is_float, float, converted), Element::Float64);
        }
        Ok(Some(Number { class: Class { element, is_weak: true }, real, imag: None }))
    }

    /// A copy with a zero after it, and its size if C is given that.
    fn text_for_c(&mut self, item: Item, tag: Tag, is_terminated: bool) -> Flow<(Array, Vec<Value>)> {
        let Some(text) = self.leaf(item).filter(|_| self.tags(item).has(tag)) else {
            return self.misfit(item, tag.type_name());
        };
        let is_text = self.has_tag(item, tag);
        self.insist(is_text, Status::TypeError)?;
        let (size, start) = (self.emit(Op::Payload, &[text], Kind::Int), self.emit(Op::Bits, &[text], Kind::Int));
        let room = self.add_int(size, 1);
        let copy = self.allocate_array(Element::UInt8, &[room], false)?;
        self.sweep(&[size], Pass::Checking, &[], &|this, at, _| {
            let [from, to] = [start, copy.data].map(|first| this.int_op(IntOp::Add, first, at[0]));
            let byte = this.emit(Op::Load(Element::UInt8, 0), &[text, from], Kind::Int);
            if is_terminated {
                let goes_on = this.compare_with(Comparison::NotEqual, byte, 0);
                this.insist(goes_on, Status::ValueError)?;
            }
            this.store(&copy, to, Number::new(Element::UInt8, byte));
            Ok(Vec::new())
        });
        let (end, zero) = (self.int_op(IntOp::Add, copy.data, size), self.int(0));
        self.store(&copy, end, Number::new(Element::UInt8, zero));
        Ok((copy, Vec::from_iter((!is_terminated).then_some(size))))
    }

    /// A copy of an array, or of a list of numbers, and the lengths that C is given.
    fn array_for_c(&mut self, item: Item, element: Element, fixed: &[Option<i64>]) -> Flow<(Array, Vec<Value>)> {
        let suits = |it: &Expression| it.lengths.len() == fixed.len() && it.class.element.fits_in(element);
        let copy = if fixed.len() == 1 && self.tags(item).overlaps(Tag::List | Tag::Tuple) {
            self.array_of_sequence(item, element)?
        } else if let Some(source) = self.expression(item)?.filter(suits) {
            let copy = self.allocate_array(element, &source.lengths, false)?;
            self.sweep(&source.lengths, Pass::Checking, &[], &|this, at, _| {
                let number = this.item_of(&source, at)?;
                let number = this.cast(number, element, false)?.expect("it fits");
                let address = at.iter().zip(&copy.strides).fold(copy.data, |to, (&at, &by)| this.moved(to, at, by));
                this.store(&copy, address, number);
                Ok(Vec::new())
            });
            copy
        } else {
            return self.misfit(item, &Species::Array(Layout::dense(element, fixed.len())).to_string());
        };
        let mut lengths = Vec::new();
        for (&length, &fixed) in copy.lengths.iter().zip(fixed) {
            match fixed {
                None => lengths.push(length),
                Some(fixed) => {
                    let is_as_long = self.compare_with(Comparison::Equal, length, fixed);
                    self.insist(is_as_long, Status::ValueError)?;
                }
            }
        }
        Ok((copy, lengths))
    }

    fn array_of_sequence(&mut self, item: Item, element: Element) -> Flow<Array> {
        if let Some((_, Form::List | Form::Tuple, items)) = self.parts(item) {
            let length = self.int(items.len() as i64);
            let copy = self.allocate_array(element, &[length], false)?;
            for (index, item) in (0..).zip(items) {
                let (number, address) =
                    (self.number_for_c(item, element)?, self.add_int(copy.data, index * element.size()));
                self.store(&copy, address, Number::new(element, number));
            }
            return Ok(copy);
        }
        let is_sequence = self.has_tag(item, Tag::List | Tag::Tuple);
        self.insist(is_sequence, Status::TypeError)?;
        self.assume(item, Tag::List | Tag::Tuple);
        let (length, sequence) = (self.length(item)?, self.real(item)?);
        let copy = self.allocate_array(element, &[length], false)?;
        self.sweep(&[length], Pass::Checking, &[], &|this, at, _| {
            let item = this.infallible("operator.getitem", &[sequence, at[0]]);
            let (number, address) =
                (this.number_for_c(item.into(), element)?, this.moved(copy.data, at[0], copy.strides[0]));
            this.store(&copy, address, Number::new(element, number));
            Ok(Vec::new())
        });
        Ok(copy)
    }
}
