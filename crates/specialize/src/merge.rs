//! How the paths that wait at one position become one.
//!
//! Virtual objects on which they disagree are made real. Leaves on which they disagree become parameters of a new block.

use augury_abi::{Tag, Tags};
use augury_ir::generic::{Comparison, Op};
use augury_ir::shape::Form;
use augury_ir::typed::{Block, End, Kind, Value};
use augury_ir::unit::{Cause, ConstantId, Literal};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use crate::paths::Path;
use crate::state::{Flat, Item, first_difference, steering};
use crate::{Flow, Specializer, Stop};

/// The most copies of one position that are compiled to keep objects virtual.
const MOST_VARIANTS: usize = 16;

impl Specializer<'_, '_> {
    pub(crate) fn take_turn(&mut self, mut paths: Vec<Path>) {
        if paths.len() > 1 {
            self.on_each(&mut paths, Self::compute_expressions);
        }
        for group in self.groups(paths) {
            let Some(path) = self.merge(group) else { continue };
            self.path = Path::new(path.block, path.state);
            if !matches!(self.context().code.graph[self.pc()].op, Op::Poll { .. }) {
                let path = Path { has_turn: true, ..self.take_path() };
                self.ready.push(path);
            } else if self.reach_loop().is_ok() {
                self.park();
            }
        }
    }

    /// Runs `action` on each path, and keeps those that go on.
    fn on_each(&mut self, paths: &mut Vec<Path>, mut action: impl FnMut(&mut Self) -> Flow) {
        paths.retain_mut(|path| {
            std::mem::swap(&mut self.path, path);
            let goes_on = action(self).is_ok();
            std::mem::swap(&mut self.path, path);
            goes_on
        });
    }

    fn groups(&mut self, mut paths: Vec<Path>) -> Vec<Vec<Path>> {
        paths.iter_mut().for_each(|path| self.close_finished_loops(&mut path.state));
        if paths.len() == 1 {
            return vec![paths];
        }
        let (mut groups, mut positions): (Vec<Vec<Path>>, FxHashMap<_, usize>) = Default::default();
        for path in paths {
            self.path = path;
            let state = &self.path.state;
            let frames: Vec<_> = state.frames.iter().map(|frame| (frame.place, frame.loops.clone())).collect();
            let details = (groups.len() < MOST_VARIANTS).then(|| {
                let flat = state.flatten(&self.function);
                (steering(&flat.shape), self.callees_among(&flat.leaves))
            });
            let (exact, rough) = ((self.course(), frames.clone(), details), (self.course(), frames, None));
            let path = self.take_path();
            let index = positions.get(&exact).copied().unwrap_or(groups.len());
            if index == groups.len() {
                groups.push(Vec::new());
                positions.insert(exact, index);
                positions.entry(rough).or_insert(index);
            }
            groups[index].push(path);
        }
        groups
    }

    /// The functions and the classes among some leaves. Paths that may go on to call different ones stay apart.
    fn callees_among(&self, leaves: &[Value]) -> Vec<ConstantId> {
        let constants = leaves.iter().filter_map(|&leaf| match self.function.literal(leaf) {
            Some(Literal::Constant { id, head }) if head as u8 == Tag::Object as u8 => Some(id),
            _ => None,
        });
        constants.filter(|&id| self.object(id).is_callable()).collect()
    }

    fn merge(&mut self, mut paths: Vec<Path>) -> Option<Path> {
        while paths.len() > 1 {
            let flats: Vec<_> = paths.iter().map(|path| path.state.flatten(&self.function)).collect();
            let Some(route) = flats.iter().find_map(|flat| first_difference(&flats[0].shape.parts, &flat.shape.parts))
            else {
                return Some(self.join(paths, &flats));
            };
            let is_virtual = |path: &Path| matches!(path.state.follow(&self.function, &route), Some(Item::Virtual(_)));
            assert!(paths.iter().any(is_virtual), "paths differ in a register that is in use");
            let mut form =
                self.common_form(&paths.iter().map(|path| &path.state).collect::<Vec<_>>(), &route, Tags::ALL);
            self.on_each(&mut paths, |this| {
                let item = this.path.state.follow(&this.function, &route).unwrap_or_default();
                form.take_if(|form| !this.can_recast(item, form));
                Ok(())
            });
            self.on_each(&mut paths, |this| match &form {
                Some(form) => this.recast(&route, form),
                None => this.realize_at(&route),
            });
        }
        paths.pop()
    }

    fn join(&mut self, paths: Vec<Path>, flats: &[Flat]) -> Path {
        self.path = paths[0].clone();
        let block = self.function.blocks.push(Default::default());
        let mut columns: Vec<(Vec<Value>, Value)> = Vec::new();
        let mut leaves = Vec::new();
        for index in 0..flats[0].leaves.len() {
            let column: Vec<_> = flats.iter().map(|flat| flat.leaves[index]).collect();
            let roots: Vec<_> = column.iter().map(|&value| self.function.root(value)).collect();
            let tags = column.iter().fold(Tags::EMPTY, |tags, &value| tags | self.function.kind(value).tags());
            leaves.push(if roots.iter().all(|&root| root == roots[0]) {
                self.alias(roots[0], tags)
            } else if let Some((_, param)) = columns.iter().find(|(other, _)| *other == roots) {
                *param
            } else {
                let param = self.parameter(block, self.joined_kind(&column, tags));
                if column.iter().all(|&value| self.is_newborn(value)) {
                    self.newborn.insert(param);
                }
                columns.push((roots, param));
                param
            });
        }
        let mut state = paths[0].state.rebuilt(&flats[0].shape, &leaves);
        state.may_recur = paths.iter().all(|path| path.state.may_recur);
        state.is_checked = paths.iter().all(|path| path.state.is_checked);
        paths.iter().for_each(|path| state.facts.keep_shared_with(&path.state.facts));
        state.guesses = paths.iter().map(|path| path.state.guesses).min().unwrap_or(0);
        for (path, flat) in paths.into_iter().zip(flats) {
            self.path = path;
            let _ended = self.jump(block, &flat.leaves, &leaves);
        }
        Path::new(block, state)
    }

    fn joined_kind(&self, column: &[Value], tags: Tags) -> Kind {
        if self.function.kind(column[0]).lanes() > 1 {
            return self.function.kind(column[0]);
        }
        let computed = || column.iter().filter(|&&value| self.function.literal(value).is_none());
        let is_raw = computed().count() == 0 || computed().any(|&value| !self.function.kind(value).is_tagged());
        self.kind_for(tags, is_raw)
    }

    /// How a parameter holds values of these tags. `is_raw` says that it need not keep the objects that they came as.
    pub(crate) fn kind_for(&self, tags: Tags, is_raw: bool) -> Kind {
        match tags.single() {
            Some(Tag::Bool) => Kind::Bool,
            Some(Tag::Int) if is_raw => Kind::Int,
            Some(Tag::Float) if is_raw && !self.site().is_slow.get() => Kind::Float,
            _ => Kind::Tagged(tags),
        }
    }

    /// Ends the path, whose leaves are `ours`, with a jump to a block at which they are `theirs`.
    pub(crate) fn jump(&mut self, target: Block, ours: &[Value], theirs: &[Value]) -> Flow {
        let mut args = Vec::new();
        for param in self.function.blocks[target].params.clone() {
            let value = ours[theirs.iter().position(|&leaf| leaf == param).expect("each parameter is a leaf")];
            let root = self.function.root(value);
            // A raw float has no identity. That is unnoticed unless it is a NaN, which containers find by identity.
            let is_shared =
                || ours.iter().zip(theirs).any(|(&our, &their)| self.function.root(our) == root && their != param);
            let loses_identity = match (self.function.kind(value), self.function.kind(param)) {
                (Kind::Tagged(_), kind) => kind == Kind::Float,
                (kind, _) => kind == Kind::Float && self.function.literal(value).is_none() && is_shared(),
            };
            if loses_identity && self.site().is_slow.get() {
                self.wrap(value);
            } else if loses_identity && self.minds_nans() {
                let number = self.unwrap(value);
                let is_number = self.compare(Comparison::Equal, number, number);
                self.guard(is_number, Cause::Check)?;
            }
            let is_tagged = self.function.kind(param).is_tagged();
            args.push(if is_tagged { self.wrap(value) } else { self.unwrap(value) });
        }
        self.end(End::Jump(target, args));
        Ok(())
    }

    /// Starts over, since a counter is cheaper than a real iterator.
    fn roll_generators(&mut self) -> Flow {
        if std::mem::replace(&mut self.lessons.keeps_generators_rolled, true) {
            return Ok(());
        }
        self.lessons.is_growing = true;
        Err(Stop)
    }

    /// Makes the object at the end of `route` real, if there is a virtual one.
    pub(crate) fn realize_at(&mut self, route: &[u16]) -> Flow {
        if let Some(item @ Item::Virtual(node)) = self.path.state.follow(&self.function, route) {
            if route.len() > 1 && matches!(self.path.state[node].form, Form::FixedIterator { .. }) {
                self.roll_generators()?;
            }
            self.path.state[node].real = Some(self.real(item)?);
        }
        Ok(())
    }
}
