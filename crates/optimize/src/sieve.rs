//! Makes a loop over columns of numbers out of the code for one row of a pipeline.
//!
//! The loop has no branches and no exits, so the vectorizer can take it. It computes every path at once, and gives each
//! row a *verdict*: that it is kept, the event that has dropped it, or that it is undecided. A row is undecided if a
//! guard fails for it, or if its path needs anything but arithmetic. The code for one row then runs on it as usual.
//! So a filter on numbers is vectorized even if the steps after it are not.

use std::collections::HashMap;

use augury_abi::{Element, Tag, Tags};
use augury_ir::generic::Comparison;
use augury_ir::shape::Place;
use augury_ir::typed::{Block, End, Function, Instruction, IntOp, Kind, Loop, Op, Value};
use augury_ir::unit::Literal;

use crate::vectorize::Builder;

/// Any other verdict is an event.
pub const KEPT: u8 = 0;
pub const UNDECIDED: u8 = u8::MAX;
/// How many rows the loop is made for. After a lane has failed, the rest of them run one at a time.
pub const ROWS: usize = 1024;

/// What is needed of a row that is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    Cells,
    /// The result itself, which only the code for one row can make.
    Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Computed(Tag),
    /// That of the column with this position.
    Copied(usize),
}

/// The loop takes ints: a number of rows, and the addresses of a byte for each verdict, of a word for each cell of
/// each input, and of the same for each cell that is computed.
#[derive(Default)]
pub struct Plan {
    /// The positions of the columns that it reads, with their types.
    pub inputs: Vec<(usize, Tag)>,
    pub cells: Vec<Cell>,
    pub events: Vec<u8>,
}

/// What a value of the code for one row is.
#[derive(Clone)]
enum Known {
    Raw(Value),
    Wrapped(Tag, Value),
    Column(usize),
    Tuple(Vec<Known>),
}

/// The condition under which a row takes it, and what it passes.
type Edge = (Value, Vec<Option<Known>>);

struct Sieve<'a> {
    stage: &'a Function,
    tags: &'a [Option<Tag>],
    need: Need,
    builder: Builder<'a>,
    /// The position of the row, in bytes.
    offset: Value,
    known: HashMap<Value, Known>,
    /// Those that lead to each block.
    edges: HashMap<Block, Vec<Edge>>,
    plan: Plan,
    /// The arguments for the inputs, and what those hold in this row.
    loaded: Vec<(Value, Value)>,
    verdict: Value,
    /// The computed cells, once a path has kept its row.
    outputs: Option<Vec<Value>>,
}

/// `tags` has the type of each argument that is a column of numbers. `None` if no row could be decided.
pub fn of(stage: &Function, tags: &[Option<Tag>], need: Need, place: Place) -> Option<(Function, Plan)> {
    let mut function = Function::new(stage.name.clone());
    let mut builder = Builder::new(&mut function);
    let (start, (header, counter)) = (builder.block, builder.new_block([Kind::Int]));
    let (row, count) = (counter[0], argument(&mut builder));
    let (done, _) = builder.new_block([]);
    builder.block = header;
    let has_more = builder.compare(Comparison::Less, row, count.1);
    builder.leave_unless(has_more, true, (done, Vec::new()), None);

    let (offset, verdict) = (builder.with(IntOp::Multiply, row, 8), builder.int(UNDECIDED.into()));
    let (known, edges, plan, loaded) = Default::default();
    let mut sieve = Sieve { stage, tags, need, builder, offset, known, edges, plan, loaded, verdict, outputs: None };
    sieve.walk();
    let Sieve { mut builder, plan, loaded, verdict, outputs, .. } = sieve;
    if plan.inputs.is_empty() || builder.known_int(verdict) == Some(UNDECIDED.into()) {
        return None;
    }

    let mut params = vec![count.0, store(&mut builder, row, verdict, Element::UInt8)];
    params.extend(loaded.into_iter().map(|(param, _)| param));
    for value in outputs.into_iter().flatten() {
        let element = if builder.function.kind(value) == Kind::Float { Element::Float64 } else { Element::Int64 };
        params.push(store(&mut builder, offset, value, element));
    }
    let (next, zero, none) = (builder.with(IntOp::Add, row, 1), builder.int(0), builder.literal(Literal::None));
    builder.end(End::Jump(header, vec![next]));
    let entry = function.entry();
    (function.blocks[entry].params, function.blocks[entry].end) = (params, End::Jump(start, Vec::new()));
    function.blocks[start].end = End::Jump(header, vec![zero]);
    function.blocks[done].end = End::Return(none);
    function.loops.push(Loop { header, place, rounds: Some(ROWS as u64) });
    Some((function, plan))
}

/// A new argument, and the int in it.
fn argument(builder: &mut Builder) -> (Value, Value) {
    let [param, number] = [Kind::Tagged(Tag::Int.into()), Kind::Int].map(|kind| builder.function.new_value(kind));
    let entry = builder.function.entry();
    builder.function.blocks[entry].instructions.push(Instruction {
        op: Op::Bits,
        args: vec![param],
        result: Some(number),
    });
    (param, number)
}

/// Gives the new argument that says where.
fn store(builder: &mut Builder, offset: Value, value: Value, element: Element) -> Value {
    let (param, first) = argument(builder);
    let args = vec![builder.literal(Literal::None), builder.op(IntOp::Add, first, offset), value];
    builder.perform(Op::Store(element, 0), args, None);
    param
}

impl Sieve<'_> {
    fn walk(&mut self) {
        let (stage, always) = (self.stage, self.builder.literal(Literal::Bool(true)));
        let columns = (0..stage.blocks[stage.entry()].params.len()).map(|position| Some(Known::Column(position)));
        self.edges.insert(stage.entry(), vec![(always, columns.collect())]);
        let order = stage.reverse_postorder();
        for (rank, &block) in order.iter().enumerate() {
            let is_header =
                || order[rank..].iter().any(|&later| stage.blocks[later].end.successors().any(|it| it == block));
            if let Some(when) = self.arrive(block).filter(|_| !is_header()) {
                let data = &stage.blocks[block];
                let _undecided = data
                    .instructions
                    .iter()
                    .try_for_each(|it| self.perform(it))
                    .and_then(|()| self.end(&data.end, when));
            }
        }
    }

    /// The condition under which a row gets to a block.
    fn arrive(&mut self, block: Block) -> Option<Value> {
        let edges = self.edges.remove(&block)?;
        for (index, &param) in self.stage.blocks[block].params.iter().enumerate() {
            let mut passed = edges.iter().map(|(when, args)| (*when, args[index].clone()));
            let first = passed.next()?.1;
            let merged = passed.fold(first, |other, (when, own)| self.choose(when, own?, other?));
            self.known.extend(merged.map(|merged| (param, merged)));
        }
        edges.into_iter().map(|edge| edge.0).reduce(|any, when| self.builder.op(IntOp::Or, any, when))
    }

    fn choose(&mut self, condition: Value, yes: Known, no: Known) -> Option<Known> {
        match (yes, no) {
            (Known::Raw(yes), Known::Raw(no)) => Some(Known::Raw(self.builder.select(condition, yes, no))),
            (Known::Column(yes), Known::Column(no)) if yes == no => Some(Known::Column(yes)),
            (yes, no) => {
                let ((tag, yes), (other, no)) = (self.number(&yes)?, self.number(&no)?);
                (tag == other).then(|| Known::Wrapped(tag, self.builder.select(condition, yes, no)))
            }
        }
    }

    fn get(&mut self, value: Value) -> Option<Known> {
        match self.stage.literal(value) {
            Some(literal @ (Literal::Bool(_) | Literal::Int(_) | Literal::Float(_))) => {
                Some(Known::Raw(self.builder.literal(literal)))
            }
            _ => self.known.get(&self.stage.root(value)).cloned(),
        }
    }

    fn raw(&mut self, value: Value) -> Option<Value> {
        if let Known::Raw(raw) = self.get(value)? { Some(raw) } else { None }
    }

    fn number(&mut self, known: &Known) -> Option<(Tag, Value)> {
        let position = match *known {
            Known::Wrapped(tag, raw) => return Some((tag, raw)),
            Known::Column(position) => position,
            _ => return None,
        };
        let tag = (*self.tags.get(position)?)?;
        if !self.plan.inputs.contains(&(position, tag)) {
            let (builder, element) =
                (&mut self.builder, if tag == Tag::Float { Element::Float64 } else { Element::Int64 });
            let ((param, first), zero) = (argument(builder), builder.int(0));
            let args = vec![builder.literal(Literal::None), builder.op(IntOp::Add, first, self.offset)];
            let word = builder.perform(Op::Load(element, 0), args, Some(Kind::of(element)))?;
            let cell = if tag == Tag::Bool { builder.compare(Comparison::NotEqual, word, zero) } else { word };
            self.plan.inputs.push((position, tag));
            self.loaded.push((param, cell));
        }
        Some((tag, self.loaded[self.plan.inputs.iter().position(|input| input.0 == position)?].1))
    }

    /// `None` leaves the rows that get here undecided.
    fn perform(&mut self, Instruction { op, args, result }: &Instruction) -> Option<()> {
        let Some(result) = *result else { return matches!(op, Op::Retain | Op::Release).then_some(()) };
        let mut number = || self.get(args[0]).and_then(|known| self.number(&known));
        let known = match *op {
            Op::Bits => Known::Raw(number()?.1),
            Op::HasTag(tags) => {
                let has = tags.has(number()?.0);
                Known::Raw(self.builder.literal(Literal::Bool(has)))
            }
            Op::Wrap(tag @ (Tag::Bool | Tag::Int | Tag::Float)) => Known::Wrapped(tag, self.raw(args[0])?),
            Op::Model { name: "tuple.build", .. } if self.need == Need::Nothing => Known::Tuple(Vec::new()),
            Op::Model { name: "tuple.build", .. } => {
                Known::Tuple(args.iter().map(|&arg| self.get(arg)).collect::<Option<_>>()?)
            }
            Op::Libm(_) | Op::Ufunc(_) => return None,
            _ if op.is_pure() && self.stage.kind(result).lanes() == 1 => {
                let args = args.iter().map(|&arg| self.raw(arg)).collect::<Option<Vec<_>>>()?;
                Known::Raw(self.builder.compute_safely(op, &args, self.stage.kind(result)))
            }
            _ => return None,
        };
        self.known.insert(result, known);
        Some(())
    }

    fn end(&mut self, end: &End, when: Value) -> Option<()> {
        match *end {
            End::Jump(target, ref args) => {
                let args = args.iter().map(|&arg| self.get(arg)).collect();
                self.edges.entry(target).or_default().push((when, args));
            }
            End::Branch { condition, yes, no, .. } => {
                let holds = self.raw(condition)?;
                for (target, condition) in [(yes, holds), (no, self.builder.not(holds))] {
                    let when = self.builder.op(IntOp::And, when, condition);
                    if self.builder.function.literal(when) != Some(Literal::Bool(false)) {
                        self.edges.insert(target, vec![(when, Vec::new())]);
                    }
                }
            }
            End::Return(entry) => {
                let verdict = self.verdict_for(entry, when)?;
                let verdict = self.builder.int(verdict.into());
                self.verdict = self.builder.select(when, verdict, self.verdict);
            }
            End::Exit { .. } | End::Unreachable => {}
        }
        Some(())
    }

    fn verdict_for(&mut self, entry: Value, when: Value) -> Option<u8> {
        match (self.get(entry), self.need) {
            (Some(Known::Wrapped(Tag::Int, event)), _) => {
                let event =
                    u8::try_from(self.builder.known_int(event)?).ok().filter(|it| ![KEPT, UNDECIDED].contains(it))?;
                self.plan.events.extend((!self.plan.events.contains(&event)).then_some(event));
                Some(event)
            }
            (_, Need::Nothing) => (self.stage.kind(entry).tags() == Tags::from(Tag::Tuple)).then_some(KEPT),
            (Some(Known::Tuple(items)), Need::Cells) => self.keep(&items, when).map(|()| KEPT),
            _ => None,
        }
    }

    /// The first path that keeps its row decides which types the cells have.
    fn keep(&mut self, items: &[Known], when: Value) -> Option<()> {
        let (mut cells, mut values) = (Vec::new(), Vec::new());
        for (index, item) in items.iter().enumerate() {
            match (item, self.plan.cells.get(index)) {
                (&Known::Column(position), None | Some(Cell::Copied(_))) => cells.push(Cell::Copied(position)),
                _ => {
                    let (tag, raw) = self.number(item)?;
                    cells.push(Cell::Computed(tag));
                    values.push(if tag == Tag::Bool {
                        self.builder.compute(Op::Convert, &[raw], Kind::Int)
                    } else {
                        raw
                    });
                }
            }
        }
        if let Some(earlier) = &self.outputs {
            (cells == self.plan.cells).then_some(())?;
            values =
                values.into_iter().zip(earlier).map(|(own, &other)| self.builder.select(when, own, other)).collect();
        }
        (self.plan.cells, self.outputs) = (cells, Some(values));
        Some(())
    }
}
