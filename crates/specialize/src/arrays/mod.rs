//! Arrays, and the numbers that have a species: NumPy's scalars, `complex` and `Vec4`.
//!
//! | module | its job |
//! |---|---|
//! | `opening` | from an object to the words that describe it, once for a whole loop |
//! | `indexing`, `attributes` | items, views and shapes |
//! | `numbers`, `recasting` | numbers as virtual objects, and how they pass through merges and loops |
//! | `ufuncs`, `arithmetic`, `complex`, `vec4` | the type and the value of an operation on one item |
//! | `expressions`, `sweeps`, `reductions` | operations on whole arrays, put off and then done in one pass |
//! | `pairwise`, `selections` | sums of floats, and reading through masks and indices |
//! | `functions` | NumPy's functions and methods by name |
//! | `foreign`, `foreign_calls` | the objects and the functions of ctypes, and NumPy's records |
//! | `boundary` | parameters, results and arrays in code that runs with no interpreter |
//!
//! Compiled code gives none of NumPy's warnings. Wherever one could be due, it leaves the operation to the tracer.

mod arithmetic;
mod attributes;
mod boundary;
mod complex;
mod expressions;
mod foreign;
mod foreign_calls;
mod functions;
mod indexing;
mod numbers;
mod opening;
mod pairwise;
mod recasting;
mod reductions;
mod selections;
mod sweeps;
mod ufuncs;
mod vec4;

use augury_abi::Species;
use augury_ir::generic::Op;
pub(crate) use expressions::Expression;
pub(crate) use opening::{Facts, Whereabouts};
pub(crate) use recasting::{form_of, tags_of};
pub(crate) use sweeps::Pass;
use ufuncs::Ufunc;

use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// The result of an operation that has an inline form for its operands' species.
    pub(crate) fn operate_on_species(&mut self, op: &Op, args: &[Item]) -> Flow<Option<Item>> {
        let ufunc = match *op {
            _ if self.path.is_past_inline || !args.iter().any(|&arg| self.may_have_species(arg)) => return Ok(None),
            _ if args.iter().any(|&arg| self.may_be_foreign(arg)) => return Ok(None),
            Op::GetItem => return self.get_array_item(args[0], args[1]),
            Op::SetItem => return self.set_array_item(args[0], args[1], args[2]),
            Op::GetAttr(name) => return self.attribute_of_species(args[0], self.context().code.graph.name(name)),
            Op::Binary { operator, .. } => Ufunc::Binary(operator),
            Op::Unary(operator) => Ufunc::Unary(operator),
            Op::Compare(comparison) => Ufunc::Compare(comparison),
            _ => return Ok(None),
        };
        let species = args.iter().map(|&arg| self.species(arg)).collect::<Flow<Vec<_>>>()?;
        let is_array = |species: &Option<Species>| matches!(species, Some(Species::Array(_)));
        if species.contains(&Some(Species::Vec4)) {
            self.operate_on_vectors(ufunc, args)
        } else if !species.iter().any(is_array) {
            self.operate_on_numbers(ufunc, args)
        } else if matches!(op, Op::Binary { in_place: true, .. }) && is_array(&species[0]) {
            self.update_array(ufunc, args)
        } else {
            self.apply_to_arrays(ufunc, args)
        }
    }
}
