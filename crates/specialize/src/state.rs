//! The abstract state of a call: its frames, and the virtual objects that they refer to.

use std::rc::Rc;

use augury_ir::shape::{Form, FrameShape, Part, Place, Shape};
use augury_ir::typed::{Function, Value};
use rustc_hash::FxHashMap;

use crate::arrays::Facts;

/// What a register or a field holds. Read it through [`State::current`]: more may have become known of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Item {
    #[default]
    Empty,
    Leaf(Value),
    Virtual(Node),
}

/// A virtual object of one state, and of the states that are forked from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node(usize);

#[derive(Clone)]
pub struct Object {
    pub form: Form,
    pub fields: Vec<Item>,
    /// The real object, once one has been made.
    pub real: Option<Value>,
}

#[derive(Clone)]
pub struct Frame {
    pub place: Place,
    /// The generator that runs in this frame.
    pub generator: Item,
    pub registers: Vec<Item>,
    /// The loops that have been entered and not left, as indices into the specializer's.
    pub loops: Vec<usize>,
    /// The frozen data that it was called on, as [`crate::frozen`] digests it.
    pub course: u64,
}

#[derive(Clone, Default)]
pub struct State {
    pub frames: Vec<Frame>,
    /// The exception being handled.
    pub handled: Item,
    /// Whether no Python has run since the assumptions were checked.
    pub is_checked: bool,
    /// Whether the stack is known to have room for a recursive call.
    pub may_recur: bool,
    /// How many instructions that had never run were compiled on the way here.
    pub guesses: u32,
    pub facts: Facts,
    /// While some expressions on arrays have not been computed, the state before the first.
    pub checkpoint: Option<Rc<Flat>>,
    /// Those of them that no other has taken as an operand.
    pub pending: Vec<Item>,
    /// Whether any length in them may be a 1 that is broadcast.
    pub may_stretch: bool,
    objects: Vec<Object>,
    /// For a value, another that stands for it now: an alias with fewer tags, or a float that has got an identity.
    successors: FxHashMap<Value, Value>,
}

/// The way from a state to an item: an index into [`Shape::parts`], and then into the fields of each object.
pub type Route = Vec<u16>;

/// A state, split into its shape and its leaves.
#[derive(Clone)]
pub struct Flat {
    pub shape: Shape,
    pub leaves: Vec<Value>,
}

impl Frame {
    pub fn new(place: Place, registers: Vec<Item>) -> Frame {
        Frame { place, generator: Item::Empty, registers, loops: Vec::new(), course: 0 }
    }

    /// The registers, up to the last that is in use.
    pub fn used_registers(&self) -> &[Item] {
        &self.registers[..self.registers.iter().rposition(|&item| item != Item::Empty).map_or(0, |last| last + 1)]
    }
}

impl State {
    pub fn top(&self) -> &Frame {
        self.frames.last().expect("a path has a frame")
    }

    pub fn top_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a path has a frame")
    }

    pub fn create(&mut self, form: Form, fields: Vec<Item>) -> Item {
        self.objects.push(Object { form, fields, real: None });
        Item::Virtual(Node(self.objects.len() - 1))
    }

    pub fn current(&self, function: &Function, item: Item) -> Item {
        match item {
            Item::Leaf(value) => Item::Leaf(self.successors.get(&function.root(value)).copied().unwrap_or(value)),
            Item::Virtual(node) => self[node].real.map_or(item, |real| self.current(function, Item::Leaf(real))),
            Item::Empty => item,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.objects.len()).map(Node)
    }

    /// Python may have run, and changed whatever compiled code has read or assumed.
    pub fn unsettle(&mut self) {
        (self.is_checked, self.facts) = (false, Facts::default());
    }

    /// From now on, `new` stands for the value `root`.
    pub fn succeed(&mut self, root: Value, new: Value) {
        self.successors.insert(root, new);
    }

    /// The items that [`Shape::parts`] describes.
    pub fn roots(&self) -> impl Iterator<Item = Item> {
        let of_frames =
            self.frames.iter().flat_map(|frame| [&frame.generator].into_iter().chain(frame.used_registers()));
        [&self.handled].into_iter().chain(of_frames).copied()
    }

    /// The item at the end of `route`, unless a real object is in the way.
    pub fn follow(&self, function: &Function, route: &[u16]) -> Option<Item> {
        let mut item = self.current(function, self.roots().nth(route[0].into())?);
        for &field in &route[1..] {
            let Item::Virtual(node) = item else { return None };
            item = self.current(function, *self[node].fields.get(usize::from(field))?);
        }
        Some(item)
    }

    /// Puts another item at the end of a route that can be followed.
    pub fn replace(&mut self, function: &Function, route: &[u16], item: Item) {
        let (&last, before) = route.split_last().expect("a route is not empty");
        if let Some(Item::Virtual(node)) =
            Some(before).filter(|it| !it.is_empty()).and_then(|it| self.follow(function, it))
        {
            return self[node].fields[usize::from(last)] = item;
        }
        let of_frames = self.frames.iter_mut().flat_map(|frame| {
            let used = frame.used_registers().len();
            [&mut frame.generator].into_iter().chain(&mut frame.registers[..used])
        });
        *[&mut self.handled].into_iter().chain(of_frames).nth(last.into()).expect("the route exists") = item;
    }

    /// Calls `visit` with `item`, and with all that it leads to.
    pub fn walk(&self, function: &Function, item: Item, visit: &mut impl FnMut(Item)) {
        let item = self.current(function, item);
        visit(item);
        if let Item::Virtual(node) = item {
            self[node].fields.iter().for_each(|&field| self.walk(function, field, visit));
        }
    }

    pub fn flatten(&self, function: &Function) -> Flat {
        let (mut leaves, mut seen) = (Vec::new(), Vec::new());
        let parts = self.roots().map(|item| self.part(function, item, &mut leaves, &mut seen)).collect();
        let frames = self
            .frames
            .iter()
            .map(|frame| FrameShape { place: frame.place, registers: frame.used_registers().len() as u16 });
        Flat { shape: Shape { frames: frames.collect(), parts }, leaves }
    }

    fn part(&self, function: &Function, item: Item, leaves: &mut Vec<Value>, seen: &mut Vec<Node>) -> Part {
        match self.current(function, item) {
            Item::Empty => Part::Empty,
            Item::Leaf(value) => {
                leaves.push(value);
                Part::Leaf
            }
            Item::Virtual(node) => {
                if let Some(index) = seen.iter().position(|&other| other == node) {
                    return Part::Again(index as u32);
                }
                let Object { form, fields, .. } = &self[node];
                seen.extend(form.has_identity().then_some(node));
                Part::Object(
                    form.clone(),
                    fields.iter().map(|&field| self.part(function, field, leaves, seen)).collect(),
                )
            }
        }
    }

    /// The state that has this shape and these leaves, and is in the same loops as this one.
    pub fn rebuilt(&self, shape: &Shape, leaves: &[Value]) -> State {
        let mut state = State {
            is_checked: self.is_checked,
            may_recur: self.may_recur,
            guesses: self.guesses,
            facts: self.facts.clone(),
            ..State::default()
        };
        let (mut leaves, mut made) = (leaves.iter().copied(), Vec::new());
        let mut items =
            shape.parts.iter().map(|part| state.item(part, &mut leaves, &mut made)).collect::<Vec<_>>().into_iter();
        state.handled = items.next().unwrap_or_default();
        for (depth, frame) in shape.frames.iter().enumerate() {
            let generator = items.next().unwrap_or_default();
            let registers = items.by_ref().take(frame.registers.into()).collect();
            let (loops, course) = self.frames.get(depth).map(|own| (own.loops.clone(), own.course)).unwrap_or_default();
            state.frames.push(Frame { place: frame.place, generator, registers, loops, course });
        }
        state
    }

    fn item(&mut self, part: &Part, leaves: &mut impl Iterator<Item = Value>, made: &mut Vec<Item>) -> Item {
        match part {
            Part::Empty => Item::Empty,
            Part::Leaf => Item::Leaf(leaves.next().expect("each leaf has a value")),
            Part::Again(index) => made[*index as usize],
            Part::Object(form, fields) => {
                let (item, index) = (self.create(form.clone(), Vec::new()), self.objects.len() - 1);
                made.extend(form.has_identity().then_some(item));
                self.objects[index].fields = fields.iter().map(|field| self.item(field, leaves, made)).collect();
                item
            }
        }
    }
}

impl std::ops::Index<Node> for State {
    type Output = Object;
    fn index(&self, node: Node) -> &Object {
        &self.objects[node.0]
    }
}

impl std::ops::IndexMut<Node> for State {
    fn index_mut(&mut self, node: Node) -> &mut Object {
        &mut self.objects[node.0]
    }
}

/// Calls `visit` with each part, in the order of the leaves.
pub fn for_each_part(parts: &[Part], route: &mut Route, visit: &mut impl FnMut(&Route, &Part)) {
    for (index, part) in (0..).zip(parts) {
        route.push(index);
        visit(route, part);
        if let Part::Object(_, fields) = part {
            for_each_part(fields, route, visit);
        }
        route.pop();
    }
}

/// The objects of a shape that only CPython could make real, and where they are.
pub fn steering(shape: &Shape) -> Vec<(Route, Form)> {
    let mut found = Vec::new();
    for_each_part(&shape.parts, &mut Route::new(), &mut |route, part| match part {
        Part::Object(form, _) if form.steers() => found.push((route.clone(), form.clone())),
        _ => {}
    });
    found
}

/// The first place at which two lists of parts differ.
pub fn first_difference(ours: &[Part], theirs: &[Part]) -> Option<Route> {
    let (index, (our, their)) = (0..).zip(ours.iter().zip(theirs)).find(|(_, (our, their))| our != their)?;
    let inside = match (our, their) {
        (Part::Object(a, ours), Part::Object(b, theirs)) if a == b && ours.len() == theirs.len() => {
            first_difference(ours, theirs)
        }
        _ => None,
    };
    Some([vec![index], inside.unwrap_or_default()].concat())
}
