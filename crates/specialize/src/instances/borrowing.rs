//! Reading an attribute, a cell or a global on the bet that it holds what it always has: a few loads and guards.
//!
//! Where that bet has failed, the model `instance.get` reads anything.

use augury_abi::Seat;
use augury_ir::generic::{self, Comparison};
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{Cause, Literal};
use augury_objects::borrowing::has_borrower;

use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    fn may_bet(&self) -> bool {
        use generic::Op::{GetAttr, LoadCell, LoadGlobal};
        let site = self.site();
        matches!(self.context().code.graph[self.pc()].op, GetAttr(_) | LoadCell { .. } | LoadGlobal(_))
            && site.count.get() > 0
            && site.raised.get() == 0
            && !(site.is_slow.get() || site.has_declined.get() || self.is_standalone())
    }

    /// What an instance has in a seat. With `is_result`, that is expected to be there, and is the instruction's result.
    pub(crate) fn borrow(&mut self, holder: Value, seat: Seat, is_result: bool) -> Flow<Option<Value>> {
        let tags = self.site().result.get();
        let is_readable = is_result && has_borrower(tags) && !self.site().needs_any_reader.get();
        let (base, offset) = match seat {
            _ if !self.may_bet() => return Ok(None),
            Seat::Unshared if !is_result => {
                self.attributes_of(holder)?;
                return Ok(Some(self.literal(Literal::Absent)));
            }
            Seat::Shared(index) if is_readable => (self.attributes_of(holder)?, 8 * index),
            Seat::Fixed(offset) if is_readable => (holder, offset),
            _ => return Ok(None),
        };
        self.out.needs_gil = true;
        let address = self.emit(Op::Word(offset), &[base], Kind::Int);
        let fits = self.emit(Op::CanBorrow(tags), &[address], Kind::Bool);
        self.guard(fits, Cause::Type)?;
        Ok(Some(self.emit(Op::Borrow(tags), &[address, holder], Kind::Tagged(tags))))
    }

    fn attributes_of(&mut self, instance: Value) -> Flow<Value> {
        self.out.needs_gil = true;
        let attributes = self.emit(Op::Attributes, &[instance], Kind::Int);
        let are_there = self.compare_with(Comparison::NotEqual, attributes, 0);
        self.guard(are_there, Cause::Check).map(|()| attributes)
    }
}
