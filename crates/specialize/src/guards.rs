//! Forks, guards and exits.

use augury_abi::Tags;
use augury_ir::generic::Comparison;
use augury_ir::shape::{Form, Place};
use augury_ir::typed::{End, Kind, Op, Value};
use augury_ir::unit::{Cause, Exit, Literal};

use crate::arrays::Pass;
use crate::paths::Path;
use crate::state::Item;
use crate::{Flow, Specializer, Stop};

impl Specializer<'_, '_> {
    /// Goes on where `condition` is true, and gives the path on which it is false.
    pub(crate) fn fork(&mut self, condition: Value, likely: Option<bool>) -> Path {
        let [yes, no] = [(); 2].map(|()| self.function.blocks.push(Default::default()));
        self.end(End::Branch { condition, yes, no, likely });
        self.path.block = yes;
        Path { block: no, ..self.path.clone() }
    }

    /// Runs `action` on another path. If that one does not end, it is taken up again later.
    pub(crate) fn aside(&mut self, path: Path, action: impl FnOnce(&mut Self) -> Flow) {
        let own = std::mem::replace(&mut self.path, path);
        let goes_on = action(self).is_ok();
        let other = std::mem::replace(&mut self.path, own);
        self.ready.extend(goes_on.then_some(other));
    }

    /// Goes on where `condition` is true. Where it is false, `otherwise` deals with the instruction.
    pub(crate) fn unless(
        &mut self,
        condition: Value,
        likely: Option<bool>,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        match self.known_bool(condition) {
            Some(true) => {}
            Some(false) => return self.hand_over(otherwise),
            None => {
                let other = self.fork(condition, likely);
                self.aside(other, otherwise);
            }
        }
        Ok(())
    }

    /// Lets `action` deal with the instruction, in place of the caller.
    pub(crate) fn hand_over<T>(&mut self, action: impl FnOnce(&mut Self) -> Flow) -> Flow<T> {
        action(self)?;
        self.park();
        Err(Stop)
    }

    /// Has the instruction run again on this path, on which more is known now.
    pub(crate) fn retry(&mut self) -> Flow {
        self.path.has_turn = true;
        Ok(())
    }

    /// Leaves machine code where `condition` is false.
    pub(crate) fn guard(&mut self, condition: Value, cause: Cause) -> Flow {
        if self.is_stressed_here() && self.known_bool(condition).is_none() {
            self.stress()?;
        }
        self.unless(condition, Some(true), |this| this.leave(cause))
    }

    /// A condition of an operation's inline form. Once that has failed, its failures go on to the model.
    pub(crate) fn require(&mut self, condition: Value) -> Flow {
        if !self.site().is_slow.get() && self.site().raised.get() == 0 && self.known_bool(condition).is_none() {
            return self.guard(condition, Cause::Check);
        }
        self.unless(condition, Some(true), |this| {
            this.path.is_past_inline = true;
            this.retry()
        })
    }

    pub(crate) fn is_stressed_here(&self) -> bool {
        self.options.is_stressed && !self.path.has_acted && self.path.sweep != Some(Pass::Trusting)
    }

    pub(crate) fn stress(&mut self) -> Flow {
        let is_spared = self.emit(Op::Stress, &[], Kind::Bool);
        self.unless(is_spared, Some(true), |this| this.leave(Cause::Check))
    }

    /// Goes on where the operation that gave `result` has succeeded. Elsewhere `otherwise` gets its status.
    pub(crate) fn on_failure(&mut self, result: Value, otherwise: impl FnOnce(&mut Self, Value) -> Flow) {
        let status = self.emit(Op::Status, &[result], Kind::Int);
        let has_succeeded = self.compare_with(Comparison::Equal, status, 0);
        let failed = self.fork(has_succeeded, Some(true));
        self.aside(failed, |this| otherwise(this, status));
    }

    /// From here on, the item is known to have one of `tags`.
    pub(crate) fn assume(&mut self, item: Item, tags: impl Into<Tags>) {
        let tags = self.tags(item) & tags;
        if let (Some((node, Form::Scalar { element, or: Some(_) }, _)), Some(tag)) = (self.parts(item), tags.single()) {
            self.settle_scalar(node, element, tag);
        }
        if let Some(value) = self.leaf(item).filter(|_| tags != self.tags(item) && !tags.is_empty()) {
            let alias = self.alias(value, tags);
            self.path.state.succeed(self.function.root(value), alias);
        }
    }

    /// Leaves machine code unless the item has one of `tags`.
    pub(crate) fn narrow(&mut self, item: Item, tags: Tags) -> Flow {
        let fits = self.has_tag(item, tags);
        self.guard(fits, Cause::Type)?;
        self.assume(item, tags);
        Ok(())
    }

    /// Bets that the item, if it is an operand of the instruction, has the types that it had in the profile.
    pub(crate) fn speculate(&mut self, item: Item) -> Flow {
        if self.tags(item).single().is_some() || self.options.is_blind {
            return self.speculate_blindly(item);
        }
        match self.operand_position(item) {
            Some(_) if self.is_unseen() => self.leave(Cause::Unseen),
            Some(position) => self.narrow(item, self.site().operands[position].get()),
            None => Ok(()),
        }
    }

    /// Goes on where the item has one of `tags`. For its other tags, the instruction is compiled again.
    pub(crate) fn split(&mut self, item: Item, tags: impl Into<Tags>) -> Flow {
        let tags = tags.into();
        let fits = self.has_tag(item, tags);
        self.unless(fits, None, |this| {
            this.assume(item, Tags::ALL - tags);
            this.retry()
        })?;
        self.assume(item, tags);
        Ok(())
    }

    /// Splits off one of the item's tags that is among `tags`, and gives it.
    pub(crate) fn pick(&mut self, item: Item, tags: impl Into<Tags>) -> Flow<Option<augury_abi::Tag>> {
        let picked = (self.tags(item) & tags).iter().next();
        picked.map(|tag| self.split(item, tag).map(|()| tag)).transpose()
    }

    /// Ends the path with an exit to just before the current instruction.
    pub(crate) fn leave<T>(&mut self, cause: Cause) -> Flow<T> {
        self.leave_with(cause, None)
    }

    /// As `leave`. `last` is an exception that the instruction has raised, or the status of its model.
    pub(crate) fn leave_with<T>(&mut self, cause: Cause, last: Option<Value>) -> Flow<T> {
        let (mut shape, mut leaves) = (None, Vec::new());
        if self.is_standalone() {
            leaves.push(self.status_of(cause, last));
        } else if !self.options.is_restartable {
            let checkpoint = self.path.state.checkpoint.as_deref().cloned();
            let last = last.filter(|_| checkpoint.is_none() || cause == Cause::Model);
            let flat = checkpoint.unwrap_or_else(|| self.path.state.flatten(&self.function));
            (shape, leaves) = (Some(flat.shape), flat.leaves);
            leaves.push(last.unwrap_or_else(|| self.literal(Literal::Absent)));
        }
        let exit = self.out.tables.exits.push(Exit {
            cause,
            place: self.place(),
            blame: self.blame(),
            shape,
            words: Vec::new(),
        });
        self.end(End::Exit { exit, leaves, owned: Vec::new() });
        Err(Stop)
    }

    /// The innermost instruction that the user wrote.
    pub(crate) fn blame(&self) -> Place {
        let mut places = self.path.state.frames.iter().rev().map(|frame| frame.place);
        places.find(|place| !self.out.contexts[place.context].code.is_twin).unwrap_or(self.place())
    }
}
