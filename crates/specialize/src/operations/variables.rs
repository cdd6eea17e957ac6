//! Variables that are shared with code in CPython: the globals that this code assigns, and real cells.
//!
//! Such a global is never assumed. It is read and written where its dict keeps it, and that place is found anew
//! whenever the assumptions are checked.

use augury_abi::{Seat, Tag, Tags};
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{Cause, ConstantId, Origin, Usage};
use augury_tracer::{binding, origins};

use crate::state::Item;
use crate::{Flow, Specializer};

/// Where a cell has its contents.
const CONTENTS: Seat = Seat::Fixed(16);

impl Specializer<'_, '_> {
    pub(super) fn store_global(&mut self, name: &str, value: Item) -> Flow {
        let home = self.place().home;
        if self.options.is_restartable {
            return self.generic("it assigns a global");
        }
        let globals = binding::globals(&self.object(home)).expect("a home is a function");
        self.lessons.is_growing |= self.lessons.assigned.insert((globals.as_ptr().addr(), name.to_owned()));
        self.compute_expressions()?;
        let value = self.real(value)?;
        let variable = self.variable(home, name)?;
        if self.is_stressed_here() {
            self.stress()?;
        }
        let may_replace_object = self.site().is_slow.get() || self.site().has_declined.get();
        let is_number = self.is(value.into(), Tag::Int | Tag::Float | Tag::Bool) && !may_replace_object;
        let result =
            self.unchecked_model(if is_number { "global.set_number" } else { "global.set" }, &[variable, value]);
        self.on_failure(result, |this, _| {
            this.emit_statement(Op::Forget, vec![result]);
            if this.site().is_slow.get() {
                this.generic_unusual("it assigns a global that is new")
            } else {
                this.leave(Cause::Check)
            }
        });
        self.path.has_acted = true;
        self.out.has_effects = true;
        if !is_number {
            self.note_python();
        }
        self.complete_with_none()
    }

    /// Whether the origin is a global that this code assigns.
    pub(crate) fn is_assigned(&self, origin: &Origin) -> bool {
        let (dicts, name): (Vec<_>, _) = match origin {
            _ if self.lessons.assigned.is_empty() => return false,
            Origin::Global(home, name) => {
                (binding::namespaces(&self.object(*home)).into_iter().flatten().collect(), name)
            }
            Origin::ModuleAttribute(module, name) => {
                (origins::namespace(&self.object(*module)).into_iter().collect(), name)
            }
            _ => return false,
        };
        dicts.iter().any(|dict| self.lessons.assigned.contains(&(dict.as_ptr().addr(), name.clone())))
    }

    /// Reads a global that this code assigns. `None` leaves it to CPython.
    pub(crate) fn load_assigned(&mut self, origin: &Origin) -> Flow<Option<Item>> {
        let (Origin::Global(owner, name) | Origin::ModuleAttribute(owner, name)) = origin else { return Ok(None) };
        if self.path.is_past_inline {
            return Ok(None);
        }
        let variable = self.variable(*owner, name)?;
        if let Some(value) = self.borrow(variable, Seat::Fixed(0), true)? {
            return Ok(Some(value.into()));
        }
        let value = self.unchecked_model("global.get", &[variable]);
        self.present(value).map(Some)
    }

    /// Reads a cell that is not known when compiling.
    pub(super) fn load_real_cell(&mut self, cell: Item) -> Flow {
        if self.options.is_restartable || self.path.is_past_inline {
            return self.generic("the variable is shared with a function that runs in CPython");
        }
        self.out.needs_gil = true;
        let (cell, name, seat) = (self.real(cell)?, self.none(), self.int(CONTENTS.code()));
        let name = self.real(name)?;
        self.assume(cell.into(), Tag::Object);
        if let Some(value) = self.borrow(cell, CONTENTS, true)? {
            return self.complete(value);
        }
        let value = self.unchecked_model("instance.get", &[cell, name, seat]);
        let value = self.present(value)?;
        self.complete(value)
    }

    fn present(&mut self, value: Value) -> Flow<Item> {
        let is_there = self.has_tag(value.into(), Tags::ANY);
        self.require(is_there)?;
        self.assume(value.into(), Tags::ANY);
        Ok(value.into())
    }

    fn variable(&mut self, owner: ConstantId, name: &str) -> Flow<Value> {
        let id = self.assumed(Origin::Variable(owner, name.into()))?.expect("its owner has a dict");
        self.out.needs_gil = true;
        self.out.tables.constants[id].usage = Usage::Slot(Tag::Dict.into());
        Ok(self.emit(Op::LoadSlot(id), &[], Kind::Tagged(Tag::Dict.into())))
    }
}
