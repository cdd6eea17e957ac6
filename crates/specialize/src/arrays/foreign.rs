//! The items and the fields of the objects of ctypes, and of NumPy's records.
//!
//! Each such object is opened as an array is, so a loop finds its address once. A structure or a record inside another
//! object stays virtual: an address, and what is needed to make the object that shares that memory.

use augury_abi::{Container, Element, Layout, Species};
use augury_ir::generic::{self, Comparison};
use augury_ir::shape::Form;
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{Cause, ConstantId, Literal, Origin};
use augury_objects::species::ctypes;
use augury_objects::species::foreign::{self, Foreign, Member, RecordField, Sort};
use pyo3::prelude::*;

use super::opening::Array;
use crate::state::Item;
use crate::{Flow, Specializer};

/// A place in the memory of an object of ctypes.
struct Cell<'a> {
    member: &'a Member,
    /// The object, and the index under which that keeps alive what the place points at.
    base: Item,
    index: Value,
    owner: Value,
    address: Value,
}

/// A class of ctypes that the code relies on.
pub(super) struct KnownClass {
    pub id: ConstantId,
    pub layout: Layout,
    pub size: i64,
    length: i64,
}

impl<'py> Specializer<'_, 'py> {
    pub(super) fn may_be_foreign(&self, item: Item) -> bool {
        match self.known_species(item) {
            Some(species) => species.is_foreign(),
            None => self.seen_species(item).into_iter().flatten().any(Species::is_foreign),
        }
    }

    /// What an item is, if it is foreign, after the paths on which it is something else have been split off.
    pub(super) fn foreign(&mut self, item: Item) -> Flow<Option<&'static Foreign>> {
        if !self.may_be_foreign(item) {
            return Ok(None);
        }
        Ok(if let Some(Species::Array(layout)) = self.species(item)? { foreign::description(layout) } else { None })
    }

    pub(crate) fn operate_on_foreign(&mut self, op: &generic::Op, args: &[Item]) -> Flow<Option<Item>> {
        use generic::Op::{GetAttr, GetItem, SetAttr, SetItem, Truth};
        let context = self.context();
        let (attribute, value) = match *op {
            _ if self.path.is_past_inline => return Ok(None),
            GetAttr(name) | SetAttr(name) => (Some(context.code.graph.name(name)), args.get(1).copied()),
            GetItem | SetItem | Truth => (None, args.get(2).copied()),
            _ => return Ok(None),
        };
        let (base, Some(foreign)) = (args[0], self.foreign(args[0])?) else { return Ok(None) };
        let cell = match (foreign, attribute) {
            (Foreign::Pointer(_), _) if *op == Truth => {
                let (_, address) = self.target_of(base)?;
                return Ok(Some(self.compare_with(Comparison::NotEqual, address, 0).into()));
            }
            _ if *op == Truth => None,
            (Foreign::Record(_) | Foreign::Records { .. }, _) => {
                return self.access_records(foreign, args, attribute, value);
            }
            (Foreign::Row(member), None) => self.cell_in_row(base, member, args[1])?,
            (Foreign::Pointer(member), None) => {
                self.index(args[1])?.map_or(Ok(None), |index| self.cell_behind(base, member, index))?
            }
            (Foreign::Pointer(member), Some("contents")) if value.is_none() => {
                let first = self.int(0);
                return self.cell_behind(base, member, first)?.map_or(Ok(None), |cell| self.object_in(&cell));
            }
            (Foreign::Structure(_, fields), Some(name)) => {
                let Some(field) = fields.iter().find(|field| field.name == name) else { return Ok(None) };
                let Array { owner, data, .. } = self.array(base)?.expect("it is one");
                let (index, address) = (self.int(field.index), self.add_int(data, field.offset));
                Some(Cell { member: &field.holds, base, index, owner, address })
            }
            _ => None,
        };
        match (cell, value) {
            (Some(cell), None) => self.read_cell(&cell),
            (Some(cell), Some(value)) => self.write_cell(&cell, value),
            (None, _) => Ok(None),
        }
    }

    /// From here on, the code relies on how the class is laid out.
    pub(super) fn known_foreign_class(&mut self, class: &Bound<'py, PyAny>) -> Flow<Option<KnownClass>> {
        let Some((layout, (size, length))) =
            foreign::layout_of_class(class).and_then(|it| Some((it, ctypes::measure(class)?)))
        else {
            return Ok(None);
        };
        let id = self.class_id(class.cast().expect("it has a layout"));
        Ok(self.assumed(Origin::ForeignLayout(id))?.map(|_| KnownClass { id, layout, size, length }))
    }

    pub(super) fn class_of_member(&mut self, member: &Member) -> Flow<Option<KnownClass>> {
        self.known_foreign_class(member.class.0.bind(self.py))
    }

    fn size_of_member(&mut self, member: &Member) -> Flow<Option<Value>> {
        let size = match member.sort {
            Sort::Number(element) => Some(element.size()),
            Sort::Address => Some(8),
            Sort::Object => self.class_of_member(member)?.map(|class| class.size),
            Sort::Other => None,
        };
        Ok(size.map(|size| self.int(size)))
    }

    fn cell_in_row<'a>(&mut self, row: Item, member: &'a Member, key: Item) -> Flow<Option<Cell<'a>>> {
        let (Some(size), Some(index)) = (self.size_of_member(member)?, self.index(key)?) else { return Ok(None) };
        let array = self.array(row)?.expect("it is one");
        let index = self.position_within(index, array.lengths[0])?;
        Ok(Some(Cell { member, base: row, index, owner: array.owner, address: self.moved(array.data, index, size) }))
    }

    fn cell_behind<'a>(&mut self, pointer: Item, member: &'a Member, index: Value) -> Flow<Option<Cell<'a>>> {
        let Some(size) = self.size_of_member(member)? else { return Ok(None) };
        let (owner, first) = self.target_of(pointer)?;
        let is_valid = self.compare_with(Comparison::NotEqual, first, 0);
        self.expect(is_valid)?;
        Ok(Some(Cell { member, base: pointer, index, owner, address: self.moved(first, index, size) }))
    }

    /// What keeps a pointer alive, and the address that it holds.
    pub(super) fn target_of(&mut self, pointer: Item) -> Flow<(Value, Value)> {
        if let Some((_, Form::Pointer { .. }, fields)) = self.parts(pointer) {
            return Ok((self.literal(Literal::None), self.unwrap(fields[0])));
        }
        let Array { owner, data, .. } = self.array(pointer)?.expect("it is one");
        Ok((owner, self.emit(Op::Load(Element::Int64, 0), &[owner, data], Kind::Int)))
    }

    fn read_cell(&mut self, cell: &Cell) -> Flow<Option<Item>> {
        let element = match cell.member.sort {
            Sort::Number(element) => element,
            Sort::Address => Element::UInt64,
            Sort::Object => return self.object_in(cell),
            Sort::Other => return Ok(None),
        };
        let number = self.emit(Op::Load(element, 0), &[cell.owner, cell.address], Kind::of(element));
        if element == Element::UInt64 {
            let fits = self.compare_with(Comparison::GreaterOrEqual, number, 0);
            self.require(fits)?;
        }
        if cell.member.sort == Sort::Address {
            self.none_for_zero(number)?;
        }
        Ok(Some(number.into()))
    }

    /// Goes on where an address is not zero. Elsewhere the instruction gives None.
    pub(super) fn none_for_zero(&mut self, address: Value) -> Flow {
        let (is_address, none) = (self.compare_with(Comparison::NotEqual, address, 0), self.none());
        self.unless(is_address, None, |this| this.complete(none))
    }

    fn object_in(&mut self, cell: &Cell) -> Flow<Option<Item>> {
        let Some(KnownClass { id, layout, length, .. }) = self.class_of_member(cell.member)? else { return Ok(None) };
        let words = [cell.owner, cell.address, self.bool(true), self.int(length), self.int(0)];
        let fields = words.map(Item::from).into_iter().chain([cell.base, cell.index.into()]);
        Ok(Some(self.create(Form::Member { layout, class: Some(id) }, fields)))
    }

    fn write_cell(&mut self, cell: &Cell, value: Item) -> Flow<Option<Item>> {
        let element = match cell.member.sort {
            _ if self.options.is_restartable => return Ok(None),
            Sort::Number(element) => element,
            _ => return Ok(None),
        };
        let Some(number) = self.number_for_ctypes(value, element)? else { return Ok(None) };
        self.compute_expressions()?;
        self.emit_statement(Op::Store(element, 0), vec![cell.owner, cell.address, number]);
        (self.out.writes_arrays, self.out.has_effects) = (true, true);
        Ok(Some(self.none()))
    }

    /// The number that ctypes makes of an item. It is still to be cut to the element's size, which ctypes does silently.
    pub(super) fn number_for_ctypes(&mut self, item: Item, element: Element) -> Flow<Option<Value>> {
        let Some(number) = self.number(item)?.filter(|number| number.imag.is_none()) else { return Ok(None) };
        Ok(match number.class.element {
            _ if element == Element::Bool => Some(self.is_nonzero(number)),
            _ if element.is_float() => self.cast(number, Element::Float64, false)?.map(|number| number.real),
            Element::Bool if number.class.is_weak => Some(self.convert(number.real, Kind::Int)),
            own => own.is_int().then_some(number.real),
        })
    }

    /// Makes sure that each step of an iterator over a foreign array can do without a check.
    pub(super) fn prepare_steps(&mut self, layout: Layout) -> Flow {
        match foreign::description(layout) {
            Some(Foreign::Row(member)) if self.size_of_member(member)?.is_none() => self.leave(Cause::Type),
            _ => Ok(()),
        }
    }

    /// The item at a position that exists, of an array that is foreign and steppable.
    pub(crate) fn foreign_item(&mut self, base: Item, array: &Array, index: Value) -> Flow<Item> {
        match foreign::description(array.layout) {
            Some(&Foreign::Records { record, stride, .. }) => {
                let stride = stride.map_or(array.strides[0], |stride| self.int(stride));
                let address = self.moved(array.data, index, stride);
                let words = [array.owner, address, array.is_writable, self.int(1), self.int(0)];
                let form = Form::Member { layout: Layout::foreign(Container::Single(record)), class: None };
                Ok(self.create(form, words.map(Item::from).into_iter().chain([base, index.into()])))
            }
            Some(Foreign::Row(member)) => {
                let size = self.size_of_member(member)?.expect("the steps were prepared");
                let (owner, address) = (array.owner, self.moved(array.data, index, size));
                Ok(self.read_cell(&Cell { member, base, index, owner, address })?.expect("the steps were prepared"))
            }
            _ => unreachable!("nothing else has items in a row"),
        }
    }

    /// A field of a record is the one item of a column, and so is read and written as that of any array is.
    fn access_records(
        &mut self,
        foreign: &Foreign,
        args: &[Item],
        attribute: Option<&str>,
        value: Option<Item>,
    ) -> Flow<Option<Item>> {
        let array = self.array(args[0])?.expect("it is one");
        let name = attribute.map(String::from).or_else(|| self.known_text(args[1]));
        let is_named =
            |field: &&RecordField| Some(&field.name) == name.as_ref() && (attribute.is_none() || field.holds.1);
        match foreign {
            Foreign::Record(fields) => {
                let position = name.is_none().then(|| self.known_int(args[1])).flatten();
                let found = fields.iter().find(|field| is_named(field) || Some(field.index) == position);
                let Some(field) = found else { return Ok(None) };
                let (column, first) = (self.column(array, field, Container::Column), self.int(0).into());
                match value {
                    Some(value) => self.set_array_item(column, first, value),
                    None => self.get_array_item(column, first),
                }
            }
            _ if value.is_some() => Ok(None),
            Foreign::Records { stride, alignment, fields, .. } if name.is_some() => {
                let Some(field) = fields.iter().find(is_named) else { return Ok(None) };
                let is_aligned = (field.offset | alignment) % field.holds.0.part().size() == 0;
                let strides = stride.map_or(array.strides.clone(), |stride| vec![self.int(stride)]);
                let container = if is_aligned { Container::NumPy } else { Container::Column };
                Ok(Some(self.column(Array { strides, ..array }, field, container)))
            }
            _ => {
                let Some(index) = self.index(args[1])? else { return Ok(None) };
                let position = self.position_within(index, array.lengths[0])?;
                self.foreign_item(args[0], &array, position).map(Some)
            }
        }
    }

    fn column(&mut self, records: Array, field: &RecordField, container: Container) -> Item {
        let layout = Layout { container, dense_axis: None, ..Layout::dense(field.holds.0, 1) };
        let data = self.add_int(records.data, field.offset);
        self.view(Array { layout, data, ..records })
    }
}
