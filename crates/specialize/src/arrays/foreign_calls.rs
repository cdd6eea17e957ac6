//! Calls of C functions through ctypes, and the functions of ctypes that compute with addresses.

use augury_abi::{Element, FUEL, Tag};
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::{IntOp, Kind, Op, Value};
use augury_objects::species::ctypes::{self, Helper};
use augury_objects::species::foreign::{self, Class, Foreign, Function, Member, Sort};

use super::foreign::KnownClass;
use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// The result of a call, if the callee is of ctypes and has an inline form for these arguments.
    pub(crate) fn call_foreign(
        &mut self,
        callee: Item,
        Arguments { items, keywords }: &Arguments,
    ) -> Flow<Option<Item>> {
        if self.path.is_past_inline || !keywords.is_empty() {
            return Ok(None);
        }
        if let Some(helper) = self.constant(callee).and_then(|(_, callee)| ctypes::helper(&callee)) {
            return self.call_helper(helper, items);
        }
        match self.foreign(callee)? {
            Some(Foreign::Function(function)) => self.call_c(callee, function, items),
            _ => Ok(None),
        }
    }

    fn call_helper(&mut self, helper: Helper, items: &[Item]) -> Flow<Option<Item>> {
        match (helper, items) {
            (Helper::SizeOf, &[class]) => Ok(self.constant_foreign_class(class)?.map(|it| self.int(it.size).into())),
            (Helper::AddressOf, &[object]) if self.is_of_ctypes(object)? => {
                Ok(self.array(object)?.map(|array| array.data.into()))
            }
            (Helper::ByRef, &[object] | &[object, _]) if self.is_of_ctypes(object)? => {
                // The call that takes the reference has no profile of what is in it.
                self.array(object)?;
                let offset = if let [_, offset] = *items { self.index(offset)? } else { Some(self.int(0)) };
                Ok(offset.map(|offset| self.create(Form::Reference, [object, offset.into()])))
            }
            (Helper::Cast, &[address, class]) => {
                let Some(class) = self.constant_foreign_class(class)?.filter(is_pointer) else { return Ok(None) };
                Ok(self.python_int(address)?.map(|address| self.pointer(&class, address)))
            }
            _ => Ok(None),
        }
    }

    fn is_of_ctypes(&mut self, item: Item) -> Flow<bool> {
        Ok(matches!(self.foreign(item)?, Some(Foreign::Row(_) | Foreign::Pointer(_) | Foreign::Structure(..))))
    }

    fn constant_foreign_class(&mut self, class: Item) -> Flow<Option<KnownClass>> {
        self.constant(class).map_or(Ok(None), |(_, class)| self.known_foreign_class(&class))
    }

    fn python_int(&mut self, item: Item) -> Flow<Option<Value>> {
        self.speculate(item)?;
        Ok(self.pick(item, Tag::Int)?.map(|_| self.unwrap(item)))
    }

    fn pointer(&mut self, class: &KnownClass, address: Value) -> Item {
        self.create(Form::Pointer { layout: class.layout, class: class.id }, [address])
    }

    /// Like ctypes, this lets go of the GIL: the function may wait for another thread, or call Python back.
    fn call_c(&mut self, callee: Item, function: &Function, items: &[Item]) -> Flow<Option<Item>> {
        let (result, pointer) = match &function.result {
            None => (None, None),
            Some(Member { sort: Sort::Number(element), .. }) => (Some(*element), None),
            Some(Member { sort: Sort::Address, .. }) => (Some(Element::UInt64), None),
            Some(member) => match self.class_of_member(member)?.filter(is_pointer) {
                None => return Ok(None),
                class => (Some(Element::Int64), class),
            },
        };
        let is_number = |member: &Member| matches!(member.sort, Sort::Number(_));
        let detaches = !function.is_plain || !function.parameters.iter().flatten().all(is_number);
        if function.parameters.as_ref().is_some_and(|all| all.len() != items.len())
            || detaches && self.options.is_restartable
        {
            return Ok(None);
        }
        let (owner, address) = self.target_of(callee)?;
        let (mut parameters, mut args, mut owners) = (Vec::new(), vec![address], vec![owner]);
        for (position, &item) in items.iter().enumerate() {
            let member = function.parameters.as_ref().map(|all| &all[position]);
            let Some((element, value)) = self.argument_for_c(item, member, &mut owners)? else { return Ok(None) };
            parameters.push(element);
            args.push(if element.is_int() && element.size() < 8 {
                self.emit(Op::Narrow(element), &[value], Kind::Int)
            } else {
                value
            });
        }
        if detaches {
            self.compute_expressions()?;
            self.realize_views()?;
            self.note_python();
            self.emit(Op::Spend(FUEL as u32 / 64), &[], Kind::Bool);
            (self.out.needs_gil, self.path.has_acted) = (true, true);
        }
        let kind = result.map_or(Kind::Int, Kind::of);
        let value =
            self.emit(Op::CallC { parameters, result: result.unwrap_or(Element::Int64), detaches }, &args, kind);
        self.emit_statement(Op::Keep, owners);
        if result == Some(Element::UInt64) {
            self.big_beyond_a_word(value)?;
        }
        if function.result.as_ref().is_some_and(|result| result.sort == Sort::Address) {
            self.none_for_zero(value)?;
        }
        Ok(Some(match (pointer, result) {
            (Some(class), _) => self.pointer(&class, value),
            (_, Some(_)) => value.into(),
            (_, None) => self.none(),
        }))
    }

    /// Goes on where an unsigned word is an int of 64 bits. The call has happened, so there is no exit for the others.
    fn big_beyond_a_word(&mut self, word: Value) -> Flow {
        let fits = self.compare_with(Comparison::GreaterOrEqual, word, 0);
        self.unless(fits, Some(true), |this| {
            let top = this.int(i64::MIN);
            let rest = this.int_op(IntOp::Xor, word, top);
            let big = this.infallible("operator.sub", &[rest, top]);
            this.complete(big)
        })
    }

    /// What C is passed for a parameter of this type, or of none that was declared.
    fn argument_for_c(
        &mut self,
        item: Item,
        member: Option<&Member>,
        owners: &mut Vec<Value>,
    ) -> Flow<Option<(Element, Value)>> {
        let target = match member.map(|member| (member.sort, member)) {
            Some((Sort::Number(element), _)) => {
                return Ok(self.number_for_ctypes(item, element)?.map(|it| (element, it)));
            }
            Some((Sort::Object, member)) => {
                match self.class_of_member(member)?.and_then(|class| foreign::description(class.layout)) {
                    Some(Foreign::Pointer(target)) => Some(target),
                    _ => return Ok(None),
                }
            }
            Some((Sort::Other, _)) => return Ok(None),
            Some((Sort::Address, _)) | None => None,
        };
        if let Some((owner, address)) = self.address_for_c(item, target)? {
            owners.push(owner);
            return Ok(Some((Element::Int64, address)));
        }
        self.speculate(item)?;
        if self.pick(item, Tag::None)?.is_some() {
            return Ok(Some((Element::Int64, self.int(0))));
        }
        let Some(number) = self.python_int(item)?.filter(|_| target.is_none()) else { return Ok(None) };
        if member.is_some() {
            return Ok(Some((Element::Int64, number)));
        }
        let fits = self.is_between(number, i32::MIN.into(), i32::MAX.into());
        self.require(fits).map(|()| Some((Element::Int32, number)))
    }

    /// The owner and the address of what an item leads to, if that is of the class `target`, or if any will do.
    fn address_for_c(&mut self, item: Item, target: Option<&Member>) -> Flow<Option<(Value, Value)>> {
        let (object, offset) = match self.parts(item) {
            Some((_, Form::Reference, fields)) => (fields[0], Some(self.unwrap(fields[1]))),
            _ => (item, None),
        };
        if offset.is_some() && self.known_species(object).is_none() {
            return Ok(None);
        }
        let is_taken = |class: &Class| target.is_none_or(|target| target.class == *class);
        let is_indirect = match (self.foreign(object)?, offset) {
            (Some(Foreign::Structure(class, _)), _) if is_taken(class) && (target.is_some() || offset.is_some()) => {
                false
            }
            (Some(_), Some(_)) if target.is_none() => false,
            (Some(Foreign::Row(item)), None) if is_taken(&item.class) => false,
            (Some(Foreign::Pointer(item)), None) if is_taken(&item.class) => true,
            _ => return Ok(None),
        };
        if is_indirect {
            return self.target_of(object).map(Some);
        }
        let array = self.array(object)?.expect("it is one");
        Ok(Some((array.owner, offset.map_or(array.data, |offset| self.int_op(IntOp::Add, array.data, offset)))))
    }
}

fn is_pointer(class: &KnownClass) -> bool {
    matches!(foreign::description(class.layout), Some(Foreign::Pointer(_)))
}
