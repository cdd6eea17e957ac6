//! The attributes of arrays and of numbers.

use augury_abi::{Container, Layout, Species};
use augury_ir::shape::Form;
use augury_ir::typed::{IntOp, Value};
use augury_ir::unit::Origin;

use super::functions::METHODS;
use super::numbers::{Class, Number};
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(super) fn attribute_of_species(&mut self, owner: Item, name: &str) -> Flow<Option<Item>> {
        match (self.species(owner)?, name) {
            (Some(Species::Array(layout @ Layout { container: Container::NumPy, .. })), _) => {
                self.attribute_of_array(owner, layout, name)
            }
            (Some(Species::Vec4), "x" | "y" | "z" | "w") => {
                let lane = self.int("xyzw".find(name).expect("it is one of them") as i64);
                self.lane_of_vector(owner, lane.into())
            }
            (Some(species), "real" | "imag" | "conjugate") if is_complex(species) => {
                if name == "conjugate" {
                    return Ok(Some(self.create(Form::Method(name.into()), [owner])));
                }
                let Number { class, real, imag } = self.number(owner)?.expect("it is complex");
                let class = Class { element: class.element.part(), ..class };
                let real = self.copy_of(imag.filter(|_| name == "imag").unwrap_or(real));
                Ok(Some(self.number_as_item(Number { class, real, imag: None })))
            }
            _ => Ok(None),
        }
    }

    fn attribute_of_array(&mut self, owner: Item, layout: Layout, name: &str) -> Flow<Option<Item>> {
        Ok(Some(match name {
            "ndim" => self.int(layout.rank.into()).into(),
            "itemsize" => self.int(layout.element.size()).into(),
            "dtype" => self.fixed(Origin::Descriptor(layout.element)).into(),
            "shape" => self.lengths_of(owner).map(|lengths| self.create(Form::Tuple, lengths))?,
            "size" => self.lengths_of(owner).map(|lengths| self.product(&lengths))?.into(),
            "T" => {
                let mut array = self.array(owner)?.expect("it is one");
                array.lengths.reverse();
                array.strides.reverse();
                array.layout =
                    Layout { dense_axis: layout.dense_axis.map(|axis| layout.rank - 1 - axis), width: 0, ..layout };
                self.view(array)
            }
            _ if METHODS.contains(&name) => {
                self.lengths_of(owner)?;
                self.create(Form::Method(name.into()), [owner])
            }
            _ => return Ok(None),
        }))
    }

    /// Of an item that is an array. An expression is not computed for this.
    pub(crate) fn lengths_of(&mut self, array: Item) -> Flow<Vec<Value>> {
        Ok(match self.form(array) {
            Some(&Form::Expression(index)) => self.expressions[index as usize].lengths.clone(),
            _ => match self.array(array)?.expect("it is one").lengths {
                lengths if self.is_unbounded(lengths[0]) => return self.refuse("a pointer has no length"),
                lengths => lengths,
            },
        })
    }

    pub(super) fn product(&mut self, lengths: &[Value]) -> Value {
        lengths[1..].iter().fold(lengths[0], |product, &length| self.int_op(IntOp::Multiply, product, length))
    }
}

pub(super) fn is_complex(species: Species) -> bool {
    species == Species::Complex || matches!(species, Species::Scalar(element) if element.is_complex())
}
