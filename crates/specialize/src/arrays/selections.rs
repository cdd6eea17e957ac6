//! Reading an array through a mask, or through an array of indices.

use augury_abi::{Container, Element, Layout, Species};
use augury_ir::generic::Comparison;
use augury_ir::typed::{IntOp, Kind, Op};

use super::expressions::Expression;
use super::opening::Array;
use super::sweeps::Pass;
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// `container[key]`, where both are arrays or expressions.
    pub(super) fn select_items(&mut self, container: Item, key: Item, of_key: Layout) -> Flow<Option<Item>> {
        let Some(Species::Array(layout @ Layout { container: Container::NumPy, .. })) = self.species(container)? else {
            return Ok(None);
        };
        let is_mask = of_key.element == Element::Bool && of_key.rank == layout.rank;
        let are_indices = of_key.element.is_int() && of_key.element != Element::UInt64 && layout.rank == 1;
        if !self.may_make_arrays() || !is_mask && !are_indices {
            return Ok(None);
        }
        // Only some items are read through indices, and any of an expression's might warn.
        let array = if is_mask { None } else { self.array(container)? };
        let (Some(source), Some(chooser)) = (self.expression(container)?, self.expression(key)?) else {
            return Ok(None);
        };
        for (&own, &given) in source.lengths.iter().zip(&chooser.lengths).filter(|_| is_mask) {
            let fits = self.compare(Comparison::Equal, own, given);
            self.require(fits)?;
        }
        self.compute_all_but(&[self.current(container), key])?;
        self.check_operands(&source)?;
        self.check_operands(&chooser)?;
        let selected = match array {
            Some(array) => self.gather(&array, &chooser),
            None => self.compress(&source, &chooser),
        }?;
        self.drop_checkpoint();
        Ok(Some(self.whole(selected)))
    }

    fn gather(&mut self, source: &Array, indices: &Expression) -> Flow<Array> {
        let target = self.new_array(source.layout.element, &indices.lengths, false)?;
        self.sweep(&indices.lengths, Pass::Checking, &[], &|this, positions, _| {
            let index = this.item_of(indices, positions)?.real;
            let position = this.position_within(index, source.lengths[0])?;
            let (from, to) =
                (this.moved(source.data, position, source.strides[0]), this.address_in(&target, positions));
            let number = this.load_number(source, from);
            this.store(&target, to, number);
            Ok(Vec::new())
        });
        Ok(target)
    }

    /// Counts the chosen items, and then copies them. Each item is stored, and the next overwrites one that was not
    /// chosen, so that there is no branch to mispredict. Those after the last go to a spare place.
    fn compress(&mut self, source: &Expression, mask: &Expression) -> Flow<Array> {
        let (zero, one, element) = (self.int(0), self.int(1), source.class.element);
        let count = self.sweep(&mask.lengths, Pass::Checking, &[zero], &|this, positions, count| {
            let is_chosen = this.item_of(mask, positions)?.real;
            let step = this.convert(is_chosen, Kind::Int);
            Ok(vec![this.int_op(IntOp::Add, count[0], step)])
        })[0];
        let (target, spare) = (self.new_array(element, &[count], false)?, self.new_array(element, &[one], false)?);
        self.sweep(&mask.lengths, Pass::Checking, &[zero], &|this, positions, done| {
            let (number, is_chosen) = (this.item_of(source, positions)?, this.item_of(mask, positions)?.real);
            let has_room = this.emit(Op::Below, &[done[0], count], Kind::Bool);
            let address = this.moved(target.data, done[0], target.strides[0]);
            let address = this.select(has_room, address, spare.data);
            this.store(&target, address, number);
            let step = this.convert(is_chosen, Kind::Int);
            Ok(vec![this.int_op(IntOp::Add, done[0], step)])
        });
        self.emit_statement(Op::Keep, vec![spare.owner]);
        Ok(target)
    }
}
