//! `augury.Vec4`, in one vector register.

use augury_abi::{Element, Field, Species};
use augury_ir::generic::{Binary, Comparison, Unary};
use augury_ir::shape::Form;
use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};

use super::ufuncs::Ufunc;
use crate::state::Item;
use crate::{Flow, Specializer};

const FLOATS: Kind = Kind::Lanes(&Kind::Float, 4);

impl Specializer<'_, '_> {
    pub(super) fn new_vector(&mut self, items: &[Item]) -> Flow<Option<Item>> {
        let floats = items.iter().map(|&item| self.component(item)).collect::<Flow<Option<Vec<_>>>>()?;
        Ok(floats.map(|floats| {
            let lanes = self.emit(Op::Pack, &floats, FLOATS);
            self.create(Form::Vec4, [lanes])
        }))
    }

    fn component(&mut self, item: Item) -> Flow<Option<Value>> {
        let number = self.number_like(item, Element::Float64)?;
        Ok(number.map_or(Ok(None), |number| self.cast(number, Element::Float64, false))?.map(|number| number.real))
    }

    /// Of an item that is a vector.
    pub(super) fn lanes_of(&mut self, vector: Item) -> Value {
        if let Some((_, _, fields)) = self.parts(vector) {
            return self.unwrap(fields[0]);
        }
        let object = self.leaf(vector).expect("it is not virtual");
        let floats = [0, 1, 2, 3].map(|lane| self.field(object, Field::Number(lane), Kind::Float));
        self.emit(Op::Pack, &floats, FLOATS)
    }

    pub(super) fn lane_of_vector(&mut self, vector: Item, key: Item) -> Flow<Option<Item>> {
        let (Some(index), lanes, count) = (self.index(key)?, self.lanes_of(vector), self.int(4)) else {
            return Ok(None);
        };
        let position = self.position_within(index, count)?;
        let mut chosen = self.emit(Op::Lane(0), &[lanes], Kind::Float);
        for lane in 1..4 {
            let is_chosen = self.compare_with(Comparison::Equal, position, lane.into());
            let this = self.emit(Op::Lane(lane), &[lanes], Kind::Float);
            chosen = self.select(is_chosen, this, chosen);
        }
        Ok(Some(chosen.into()))
    }

    pub(super) fn operate_on_vectors(&mut self, ufunc: Ufunc, items: &[Item]) -> Flow<Option<Item>> {
        let mut operands = Vec::new();
        for &item in items {
            operands.push(match self.species(item)? {
                Some(Species::Vec4) => self.lanes_of(item),
                _ if !matches!(ufunc, Ufunc::Binary(_)) => return Ok(None),
                _ => {
                    let Some(float) = self.component(item)? else { return Ok(None) };
                    self.emit(Op::Pack, &[float], FLOATS)
                }
            });
        }
        let op = match ufunc {
            Ufunc::Binary(Binary::Add) => FloatOp::Add,
            Ufunc::Binary(Binary::Subtract) => FloatOp::Subtract,
            Ufunc::Binary(Binary::Multiply) => FloatOp::Multiply,
            Ufunc::Binary(Binary::Divide) => {
                let zero = self.float(0.0);
                let zeros = self.emit(Op::Pack, &[zero], FLOATS);
                let has_no_zero = self.compare_lanes(Comparison::NotEqual, &[operands[1], zeros], IntOp::And);
                self.expect(has_no_zero)?;
                FloatOp::Divide
            }
            Ufunc::Unary(Unary::Negate) => FloatOp::Negate,
            Ufunc::Compare(comparison) => return Ok(Some(self.compare_vectors(comparison, &operands).into())),
            _ => return Ok(None),
        };
        let lanes = self.emit(Op::Float(op), &operands, FLOATS);
        Ok(Some(self.create(Form::Vec4, [lanes])))
    }

    fn compare_lanes(&mut self, comparison: Comparison, vectors: &[Value], combined: IntOp) -> Value {
        let lanes = self.emit(Op::Compare(comparison), vectors, Kind::Bool.times(4));
        self.emit(Op::Combine(combined), &[lanes], Kind::Bool)
    }

    /// The first lanes that differ decide, or else the last.
    fn compare_vectors(&mut self, comparison: Comparison, vectors: &[Value]) -> Value {
        let [holds, differs] =
            [comparison, Comparison::NotEqual].map(|test| self.emit(Op::Compare(test), vectors, Kind::Bool.times(4)));
        let last = self.emit(Op::Lane(3), &[holds], Kind::Bool);
        (0..3).rev().fold(last, |later, lane| {
            let [decides, holds] = [differs, holds].map(|lanes| self.emit(Op::Lane(lane), &[lanes], Kind::Bool));
            self.select(decides, holds, later)
        })
    }
}
