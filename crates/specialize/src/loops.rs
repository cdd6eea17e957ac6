//! Loops.
//!
//! A loop has one entry, and one header for each version. A leaf is a parameter of the header only if an earlier pass
//! has seen it vary. A back edge that fits no header starts another version if a number has changed its type or a
//! generator has moved on. That peels the first round of a loop whose int turns float. Any other misfit is a lesson.
//!
//! A loop over a short tuple is unrolled: its back edge is taken as the entry of a new loop.

use augury_abi::{Layout, Species, Tag, Tags};
use augury_ir::generic::{Op, Pc};
use augury_ir::shape::{Form, Part, Shape};
use augury_ir::typed::{self, Block, End, Kind, Value};
use augury_ir::unit::Cause;
use augury_tracer::profile::Context;
use rustc_hash::FxHashMap;

use crate::arrays::{Facts, Whereabouts, form_of};
use crate::state::{Flat, Frame, Item, Route, State, first_difference, for_each_part, steering};
use crate::{Flow, Specializer, Stop};

/// Names a loop across passes: its function, and the place of each frame.
pub type Key = (typed::FunctionId, Vec<(*const Context, Pc)>);

#[derive(Clone, Default)]
pub struct Lesson {
    /// The objects that cannot stay virtual.
    real: Vec<Route>,
    varying: FxHashMap<Route, Variation>,
    runs_python: bool,
    /// The arrays that are opened before it.
    opened: Vec<(Whereabouts, Layout)>,
    /// The numbers that stay virtual in it, though they start as something else.
    recast: Vec<(Route, Form)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Variation {
    /// The tags that the parameter has room for, besides those that it starts with.
    tags: Tags,
    is_raw: bool,
    may_be_foreign: bool,
}

pub struct Loop {
    start: Pc,
    end: Pc,
    /// The roots of the leaves at the entry. Every version can use them.
    available: Vec<Value>,
    routes: Vec<Route>,
    key: Key,
    /// Whether it is worth a bet to open an array before it.
    may_open: bool,
    versions: Vec<Version>,
    /// Its course through frozen data at the entry, after those of the earlier rounds if it is being unrolled.
    courses: Vec<u64>,
}

#[derive(Clone)]
struct Version {
    header: Block,
    flat: Flat,
    is_checked: bool,
    facts: Facts,
}

const MOST_VERSIONS: usize = 3;
const NUMBERS: Tags = Tags::of(&[Tag::Int, Tag::Float]);

impl Specializer<'_, '_> {
    /// If the path is on a back edge, the depth of its loop among the frame's.
    pub(crate) fn open_loop(&self) -> Option<usize> {
        self.path.state.top().loops.iter().rposition(|&index| self.loops[index].start == self.pc())
    }

    pub(crate) fn close_finished_loops(&self, state: &mut State) {
        for frame in &mut state.frames {
            let pc = frame.place.pc;
            if let Some(depth) = frame.loops.iter().rposition(|&index| self.loops[index].start == pc) {
                frame.loops.truncate(depth + 1);
            }
            while frame.loops.pop_if(|index| self.loops[*index].end < pc).is_some() {}
        }
    }

    /// Takes the path from the start of a loop to its body, or to a header that exists already.
    pub(crate) fn reach_loop(&mut self) -> Flow {
        let Op::Poll { end } = self.context().code.graph[self.pc()].op else {
            unreachable!("a loop starts with a poll")
        };
        self.compute_expressions()?;
        if self.unroll_round(end)? {
            return self.complete(Item::Empty);
        }
        let lesson = self.lesson().clone();
        if self.open_loop().is_none() && !self.is_unseen() {
            self.spread_rounds()?;
        }
        lesson.real.iter().try_for_each(|route| self.realize_at(route))?;
        self.recast_variables(&lesson)?;
        self.narrow_variables(&lesson)?;
        let flat = self.path.state.flatten(&self.function);
        let open = self.open_loop().map(|depth| self.path.state.top().loops[depth]);
        let furthest =
            |index: usize| self.loops[index].versions.iter().map(|version| progress(&version.flat.shape)).max();
        if let Some(index) = open.filter(|&index| Some(progress(&flat.shape)) <= furthest(index)) {
            self.watch_course(self.loops[index].courses[0])?;
            let flat = self.separate_numbers(&lesson)?;
            if !self.polls_first() {
                self.poll(end - self.pc())?;
            }
            return self.go_round(index, &flat, &lesson);
        }
        if open.is_some() {
            self.path.state.top_mut().loops.pop();
        } else if self.is_unseen() {
            return self.leave(Cause::Unseen);
        }
        if !lesson.runs_python {
            self.recheck()?;
        }
        let may_open = !lesson.runs_python && !self.site().has_declined.get();
        for (whereabouts, layout) in lesson.opened.iter().filter(|_| may_open) {
            if !matches!(whereabouts, Whereabouts::State(route) if lesson.varying.contains_key(route)) {
                self.open_at(whereabouts, *layout)?;
            }
        }
        let available = flat.leaves.iter().map(|&leaf| self.function.root(leaf)).collect();
        let (start, routes, key) = (self.pc(), leaf_routes(&flat.shape), self.loop_key());
        let courses = vec![self.course()];
        self.loops.push(Loop { start, end, available, routes, key, may_open, versions: Vec::new(), courses });
        self.path.state.top_mut().loops.push(self.loops.len() - 1);
        let flat = self.separate_numbers(&lesson)?;
        self.start_version(self.loops.len() - 1, &flat, &lesson)
    }

    /// Starts a round of a loop that frozen data steers, if it is one. Such a round needs no header.
    fn unroll_round(&mut self, end: Pc) -> Flow<bool> {
        let open = self.open_loop().map(|depth| self.path.state.top().loops[depth]);
        let earlier = open.map(|index| self.loops[index].courses.clone()).unwrap_or_default();
        let Some(courses) = self.unrolled_courses(&earlier)? else { return Ok(false) };
        let flat = self.path.state.flatten(&self.function);
        self.path.state = self.path.state.rebuilt(&flat.shape, &flat.leaves);
        let (available, routes, versions) = Default::default();
        let (start, key) = (self.pc(), (self.id, Vec::new()));
        self.loops.push(Loop { start, end, available, routes, key, may_open: false, versions, courses });
        let loops = &mut self.path.state.top_mut().loops;
        loops.pop_if(|_| open.is_some());
        loops.push(self.loops.len() - 1);
        Ok(true)
    }

    /// Where a variable is an int or a float, goes on with the int. The float comes back later, as on a back edge.
    fn separate_numbers(&mut self, lesson: &Lesson) -> Flow<Flat> {
        let flat = self.path.state.flatten(&self.function);
        for (&leaf, route) in flat.leaves.iter().zip(leaf_routes(&flat.shape)) {
            let has_versions = lesson.varying.get(&route).is_some_and(|variation| variation.tags.is_empty());
            if has_versions && self.tags(leaf.into()) == NUMBERS && self.can_afford_copies() {
                let is_int = self.has_tag(leaf.into(), Tag::Int);
                self.unless(is_int, None, |this| {
                    this.assume(leaf.into(), Tag::Float);
                    Ok(())
                })?;
                self.assume(leaf.into(), Tag::Int);
            }
        }
        Ok(self.path.state.flatten(&self.function))
    }

    fn loop_key(&self) -> Key {
        let place = |frame: &Frame| (std::rc::Rc::as_ptr(&self.out.contexts[frame.place.context]), frame.place.pc);
        (self.id, self.path.state.frames.iter().map(place).collect())
    }

    fn lesson(&mut self) -> &mut Lesson {
        let key = self.loop_key();
        self.lessons.loops.entry(key).or_default()
    }

    /// Has each loop that does not change this object take it apart before its first round.
    pub(crate) fn open_earlier(&mut self, object: Value, species: Species) {
        let slot = self.path.state.facts.slots.iter().find(|slot| slot.1 == object);
        let open = self.path.state.frames.iter().flat_map(|frame| frame.loops.iter().map(|&it| (it, frame.place.pc)));
        for (open, _) in
            open.map(|(index, pc)| (&self.loops[index], pc)).filter(|(it, pc)| it.may_open && *pc <= it.end)
        {
            let route = open.available.iter().position(|&root| root == object).map(|index| open.routes[index].clone());
            let Lesson { opened, recast, .. } = self.lessons.loops.entry(open.key.clone()).or_default();
            let count = opened.len() + recast.len();
            if let Species::Array(layout) = species {
                let found = route.map(Whereabouts::State).or(slot.map(|slot| Whereabouts::Slot(slot.0.clone())));
                opened
                    .extend(found.filter(|found| opened.iter().all(|known| known.0 != *found)).map(|it| (it, layout)));
            } else {
                let route = route.filter(|route| recast.iter().all(|known| known.0 != *route));
                recast.extend(route.map(|route| (route, form_of(species))));
            }
            self.lessons.is_growing |= opened.len() + recast.len() > count;
        }
    }

    /// The tags that the profile has seen at the end of a route, if that is a register of the top frame.
    fn seen_at(&self, route: &[u16]) -> Tags {
        let first = self.path.state.roots().count() - self.path.state.top().used_registers().len();
        let register = usize::from(route[0]).checked_sub(first).filter(|_| route.len() == 1 && !self.options.is_blind);
        register.and_then(|register| self.site().operands.get(register)).map_or(Tags::ALL, |seen| seen.get())
    }

    fn recast_variables(&mut self, lesson: &Lesson) -> Flow {
        for (route, form) in lesson.recast.iter().filter(|(route, _)| !lesson.real.contains(route)) {
            let Some(item) = self.path.state.follow(&self.function, route) else { continue };
            if !self.can_recast(item, form) {
                self.bet_on_form(item, form, self.seen_at(route))?;
            }
            if self.can_recast(item, form)
                && !(self.is(item, Tag::Object) && self.leaf(item).is_some() && self.site().has_declined.get())
            {
                self.recast(route, form)?;
            }
        }
        Ok(())
    }

    /// How many rounds the loop has had each time, if it has run often enough to tell.
    fn usual_rounds(&self) -> Option<u64> {
        let entries = self.context().site(self.pc().checked_sub(1)?).count.get();
        (entries >= 16).then(|| (self.site().count.get() + entries / 2) / entries)
    }

    fn learn(&mut self, change: impl FnOnce(&mut Lesson)) -> Flow {
        change(self.lesson());
        self.lessons.is_growing = true;
        Err(Stop)
    }

    /// Bets that each variable that changes has the types that it had in the profile.
    fn narrow_variables(&mut self, lesson: &Lesson) -> Flow {
        let first = self.path.state.roots().count() - self.path.state.top().used_registers().len();
        let (context, pc) = (self.context(), self.pc());
        let mut ways = context.code.graph.instructions[pc as usize..].iter().flat_map(|it| it.op.edges());
        let is_read = ways.find(|edge| edge.target == pc).map_or(&[][..], |edge| &edge.is_read);
        for (register, seen) in (0..).zip(&context.site(pc).operands) {
            let item = self.register(register);
            if lesson.varying.contains_key(&[first as u16 + register][..]) && self.tags(item).overlaps(seen.get()) {
                // Compiled code drops a variable that nothing reads on some paths, and keeps it alive on others.
                let is_unread = is_read.get(usize::from(register)) == Some(&false);
                let may_be_dropped = is_unread || seen.get().overlaps(Tags::HOLDERS);
                self.narrow(item, if may_be_dropped { seen.get() | Tag::Absent } else { seen.get() })?;
            }
        }
        Ok(())
    }

    /// A `while` loop ends with its test, and a `for` loop starts with it. The poll goes at the other end, so that the
    /// test can be the jump back.
    fn polls_first(&self) -> bool {
        self.context().code.graph[self.pc() + 1].op != Op::Next
    }

    /// Spends fuel, and polls when it has run out.
    pub(crate) fn poll(&mut self, cost: u32) -> Flow {
        if self.is_standalone() {
            return Ok(());
        } else if self.is_stressed_here() {
            self.stress()?;
        }
        let arrays = self.arrays_in_use();
        let is_due = self.emit(typed::Op::Spend(cost.clamp(1, 1000)), &[], Kind::Bool);
        let (mut onward, joined) = (self.fork(is_due, Some(false)), self.function.blocks.push(Default::default()));
        let exception =
            self.emit(typed::Op::Poll { detaches: false }, &arrays, Kind::Tagged(Tag::Object | Tag::Absent));
        self.on_failure(exception, |this, _| this.leave_with(Cause::Interrupt, Some(exception)));
        self.emit_statement(typed::Op::Forget, vec![exception]);
        self.end(End::Jump(joined, Vec::new()));
        self.function.blocks[std::mem::replace(&mut onward.block, joined)].end = End::Jump(joined, Vec::new());
        self.path = onward;
        Ok(())
    }

    fn start_version(&mut self, index: usize, flat: &Flat, lesson: &Lesson) -> Flow {
        let header = self.function.blocks.push(Default::default());
        let mut leaves = Vec::new();
        for (&leaf, route) in flat.leaves.iter().zip(leaf_routes(&flat.shape)) {
            let is_available = self.function.literal(leaf).is_some()
                || self.loops[index].available.contains(&self.function.root(leaf));
            let variation = lesson.varying.get(&route).copied();
            if is_available && variation.is_none() {
                leaves.push(leaf);
                continue;
            }
            let (variation, kind) = (variation.unwrap_or_default(), self.function.kind(leaf));
            let tags = kind.tags() | variation.tags;
            let is_raw = variation.is_raw || !kind.is_tagged() || tags == Tag::Int.into();
            let param = self.parameter(header, if kind.lanes() > 1 { kind } else { self.kind_for(tags, is_raw) });
            if self.is_newborn(leaf) && !variation.may_be_foreign {
                self.newborn.insert(param);
            }
            leaves.push(param);
        }
        let mut state = self.path.state.rebuilt(&flat.shape, &leaves);
        if lesson.runs_python {
            state.unsettle();
        }
        self.jump(header, &flat.leaves, &leaves)?;
        (self.path.block, self.path.state) = (header, state);
        self.arrays_in_use();
        let State { is_checked, facts, .. } = self.path.state.clone();
        let flat = Flat { shape: flat.shape.clone(), leaves };
        self.loops[index].versions.push(Version { header, flat, is_checked, facts });
        self.function.loops.push(typed::Loop { header, place: self.blame(), rounds: self.usual_rounds() });
        if self.polls_first() {
            self.poll(self.loops[index].end - self.pc())?;
        }
        self.complete(Item::Empty)
    }

    fn go_round(&mut self, index: usize, flat: &Flat, lesson: &Lesson) -> Flow {
        let versions = self.loops[index].versions.clone();
        let has_room = versions.len() < MOST_VERSIONS;
        let alike: Vec<_> = versions.iter().filter(|version| version.flat.shape == flat.shape).collect();
        let Some(first) = alike.first() else {
            let cousin = versions.iter().find(|version| steering(&version.flat.shape) == steering(&flat.shape));
            if cousin.is_none() && versions.len() < 2 * MOST_VERSIONS {
                return self.start_version(index, flat, lesson);
            }
            let Flat { shape, leaves } = &cousin.unwrap_or(&versions[0]).flat;
            let route = first_difference(&shape.parts, &flat.shape.parts);
            if let Some(route) = route.as_ref().filter(|route| !lesson.real.contains(route)) {
                let states = [&self.path.state.clone(), &self.path.state.rebuilt(shape, leaves)];
                let form = self.common_form(&states, route, self.seen_at(route));
                match form {
                    Some(form) if lesson.recast.iter().all(|known| known.0 != *route || is_wider(&form, &known.1)) => {
                        return self.learn(|lesson| {
                            lesson.recast.retain(|known| known.0 != *route);
                            lesson.recast.push((route.clone(), form));
                        });
                    }
                    Some(_) if has_room && !self.lessons.is_frugal => return self.start_version(index, flat, lesson),
                    // An instance that each round replaces by a new one is real only at first.
                    None if versions.len() == 1 && self.is_new_instance(route) => {
                        return self.start_version(index, flat, lesson);
                    }
                    _ => {}
                }
            }
            return self.learn(|lesson| lesson.real.extend(route));
        };
        let has_same_numbers = |version: &&&Version| !self.changes_a_number(version, flat);
        let version = match alike.iter().find(has_same_numbers) {
            Some(version) => version,
            None if has_room && !self.lessons.is_frugal => return self.start_version(index, flat, lesson),
            None => first,
        };
        let misfits = self.misfits(version, flat, lesson);
        let State { is_checked, facts, .. } = &self.path.state;
        let runs_python = version.is_checked && !is_checked || misfits.is_empty() && !facts.includes(&version.facts);
        if runs_python || !misfits.is_empty() {
            return self.learn(|lesson| {
                lesson.runs_python |= runs_python;
                for (route, new) in misfits {
                    let old = lesson.varying.entry(route).or_default();
                    *old = Variation {
                        tags: old.tags | new.tags,
                        is_raw: old.is_raw | new.is_raw,
                        may_be_foreign: old.may_be_foreign | new.may_be_foreign,
                    };
                }
            });
        }
        self.closed_headers.extend(versions.iter().map(|version| version.header));
        self.jump(version.header, &flat.leaves, &version.flat.leaves)?;
        Err(Stop)
    }

    fn is_new_instance(&self, route: &[u16]) -> bool {
        let form = self.path.state.follow(&self.function, route).and_then(|item| self.form(item));
        matches!(form, Some(Form::Instance { .. } | Form::Record { .. })) && self.can_afford_copies()
    }

    /// Whether a parameter for an int is given a float, or the reverse.
    fn changes_a_number(&self, version: &Version, flat: &Flat) -> bool {
        version.flat.leaves.iter().zip(&flat.leaves).any(|(&theirs, &ours)| {
            let (room, tags) = (self.function.kind(theirs).tags(), self.function.kind(ours).tags());
            self.function.blocks[version.header].params.contains(&theirs)
                && room | tags == NUMBERS
                && !room.overlaps(tags)
        })
    }

    /// The leaves that the version has no room for, each with what would make room.
    fn misfits(&self, version: &Version, flat: &Flat, lesson: &Lesson) -> Vec<(Route, Variation)> {
        let mut misfits = Vec::new();
        for ((&theirs, &ours), route) in version.flat.leaves.iter().zip(&flat.leaves).zip(leaf_routes(&flat.shape)) {
            let (room, kind) = (self.function.kind(theirs), self.function.kind(ours));
            let known = lesson.varying.get(&route).copied().unwrap_or_default();
            let is_raw = kind == Kind::Float && self.function.literal(ours).is_none();
            let may_be_foreign = self.is_newborn(theirs) && !self.is_newborn(ours);
            if !self.function.blocks[version.header].params.contains(&theirs) {
                if self.function.root(theirs) != self.function.root(ours) || !kind.tags().is_within(room.tags()) {
                    misfits.push((route, Variation { tags: Tags::EMPTY, is_raw, may_be_foreign }));
                }
            } else if !kind.tags().is_within(room.tags()) {
                misfits.push((route, Variation { tags: room.tags() | kind.tags(), is_raw, may_be_foreign }));
            } else if may_be_foreign || is_raw && !known.is_raw && room == Kind::Tagged(Tag::Float.into()) {
                misfits.push((route, Variation { tags: Tags::EMPTY, is_raw, may_be_foreign }));
            }
        }
        misfits
    }
}

/// Whether a scalar's form has room for Python's number too, and the other has not.
fn is_wider(form: &Form, other: &Form) -> bool {
    matches!((form, other), (Form::Scalar { element, or: Some(_) }, Form::Scalar { element: own, or: None }) if element == own)
}

fn leaf_routes(shape: &Shape) -> Vec<Route> {
    let mut routes = Vec::new();
    for_each_part(&shape.parts, &mut Route::new(), &mut |route, part| {
        routes.extend((*part == Part::Leaf).then(|| route.clone()))
    });
    routes
}

/// How far the loops that are being unrolled have come.
fn progress(shape: &Shape) -> u32 {
    steering(shape)
        .iter()
        .map(
            |(_, form)| {
                if let Form::FixedIterator { index, .. } | Form::EntryIterator { index, .. } = form {
                    *index
                } else {
                    0
                }
            },
        )
        .sum()
}
