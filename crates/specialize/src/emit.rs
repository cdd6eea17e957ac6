//! Emits typed SSA, folding what is known.

use augury_abi::{Tag, Tags};
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::{Block, End, FloatOp, Instruction, IntOp, Kind, Op, Source, Value, ValueData};
use augury_ir::unit::Literal;

use crate::Specializer;
use crate::state::Item;

impl Specializer<'_, '_> {
    pub(crate) fn emit(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        if self.lessons.frozen.is_present
            && let Some(known) = args.iter().map(|&arg| self.function.literal(arg)).collect::<Option<Vec<_>>>()
            && let Some(literal) = crate::frozen::fold(&op, &known, kind)
        {
            return self.literal(literal);
        }
        let result = self.function.new_value(kind);
        self.function.blocks[self.path.block].instructions.push(Instruction {
            op,
            args: args.to_vec(),
            result: Some(result),
        });
        result
    }

    pub(crate) fn emit_statement(&mut self, op: Op, args: Vec<Value>) {
        self.function.blocks[self.path.block].instructions.push(Instruction { op, args, result: None });
    }

    pub(crate) fn end(&mut self, end: End) {
        self.function.blocks[self.path.block].end = end;
    }

    pub(crate) fn parameter(&mut self, block: Block, kind: Kind) -> Value {
        let param = self.function.new_value(kind);
        self.function.blocks[block].params.push(param);
        param
    }

    /// The same value, known to have one of `tags`.
    pub(crate) fn alias(&mut self, value: Value, tags: Tags) -> Value {
        if self.function.kind(value).tags() == tags {
            return value;
        }
        self.function.values.push(ValueData { kind: Kind::Tagged(tags), source: Source::Alias(value) })
    }

    pub(crate) fn literal(&mut self, literal: Literal) -> Value {
        *self.literals.entry(literal).or_insert_with(|| self.function.new_literal(literal))
    }

    pub(crate) fn int(&mut self, number: i64) -> Value {
        self.literal(Literal::Int(number))
    }

    pub(crate) fn float(&mut self, number: f64) -> Value {
        self.literal(Literal::Float(number.to_bits()))
    }

    pub(crate) fn bool(&mut self, truth: bool) -> Value {
        self.literal(Literal::Bool(truth))
    }

    pub(crate) fn none(&mut self) -> Item {
        Item::Leaf(self.literal(Literal::None))
    }

    pub(crate) fn absent(&mut self) -> Item {
        Item::Leaf(self.literal(Literal::Absent))
    }

    pub(crate) fn current(&self, item: Item) -> Item {
        self.path.state.current(&self.function, item)
    }

    pub(crate) fn leaf(&self, item: Item) -> Option<Value> {
        if let Item::Leaf(value) = self.current(item) { Some(value) } else { None }
    }

    pub(crate) fn literal_in(&self, item: Item) -> Option<Literal> {
        self.function.literal(self.leaf(item)?)
    }

    pub(crate) fn known_int(&self, item: impl Into<Item>) -> Option<i64> {
        if let Literal::Int(number) = self.literal_in(item.into())? { Some(number) } else { None }
    }

    pub(crate) fn known_bool(&self, value: Value) -> Option<bool> {
        if let Literal::Bool(truth) = self.function.literal(value)? { Some(truth) } else { None }
    }

    /// The tags that the item may have, or would have if it were real.
    pub(crate) fn tags(&self, item: Item) -> Tags {
        match self.current(item) {
            Item::Empty => Tag::Absent.into(),
            Item::Leaf(value) => self.function.kind(value).tags(),
            Item::Virtual(node) => match self.path.state[node].form {
                Form::Tuple => Tag::Tuple.into(),
                Form::List => Tag::List.into(),
                Form::Dict(_) => Tag::Dict.into(),
                Form::Frozen(ref piece) => piece.tag.into(),
                ref form => crate::arrays::tags_of(form),
            },
        }
    }

    pub(crate) fn is(&self, item: Item, tags: impl Into<Tags>) -> bool {
        self.tags(item).is_within(tags.into())
    }

    pub(crate) fn is_newborn(&self, value: Value) -> bool {
        self.newborn.contains(&self.function.root(value))
    }

    /// The tagged form of a value.
    pub(crate) fn wrap(&mut self, value: Value) -> Value {
        let value = self.leaf(value.into()).expect("a leaf stays one");
        let kind = self.function.kind(value);
        let Some(tag) = kind.tags().single().filter(|_| !kind.is_tagged()) else { return value };
        let wrapped = self.emit(Op::Wrap(tag), &[value], Kind::Tagged(tag.into()));
        self.unwrapped.insert(wrapped, value);
        // If it is a NaN, it has an identity now, which all that refers to it must share.
        if tag == Tag::Float && self.function.literal(value).is_none() {
            self.path.state.succeed(value, wrapped);
        }
        wrapped
    }

    /// The raw form of an int, a float or a bool.
    pub(crate) fn unwrap(&mut self, item: impl Into<Item>) -> Value {
        let value = self.leaf(item.into()).expect("a number is a leaf");
        let Kind::Tagged(tags) = self.function.kind(value) else { return value };
        let kind = match tags.single() {
            Some(Tag::Int) => Kind::Int,
            Some(Tag::Float) => Kind::Float,
            Some(Tag::Bool) => Kind::Bool,
            _ => unreachable!("{tags:?} has no raw form"),
        };
        self.unwrapped.get(&value).copied().unwrap_or_else(|| self.emit(Op::Bits, &[value], kind))
    }

    /// An int or a bool as an int, or any of the three as a float.
    pub(crate) fn convert(&mut self, item: impl Into<Item>, kind: Kind) -> Value {
        let value = self.unwrap(item);
        match (self.function.literal(value), kind) {
            _ if self.function.kind(value) == kind => value,
            (Some(Literal::Int(number)), Kind::Float) => self.float(number as f64),
            (Some(Literal::Bool(truth)), Kind::Int) => self.int(truth.into()),
            _ => self.emit(Op::Convert, &[value], kind),
        }
    }

    pub(crate) fn has_tag(&mut self, item: Item, wanted: impl Into<Tags>) -> Value {
        let (tags, wanted) = (self.tags(item), wanted.into());
        match (self.leaf(item), self.parts(item)) {
            _ if !tags.overlaps(wanted) || tags.is_within(wanted) => self.bool(tags.is_within(wanted)),
            (Some(value), _) => self.emit(Op::HasTag(wanted & tags), &[value], Kind::Bool),
            (_, Some((_, Form::Scalar { or: Some(plain), .. }, fields))) => {
                self.unsure_scalar_has(&fields, plain, wanted)
            }
            _ => unreachable!("any other virtual object has one tag"),
        }
    }

    pub(crate) fn int_op(&mut self, op: IntOp, left: Value, right: Value) -> Value {
        match (op, self.known_int(left), self.known_int(right)) {
            (IntOp::Add, Some(left), Some(right)) => self.int(left.wrapping_add(right)),
            (IntOp::Subtract, Some(left), Some(right)) => self.int(left.wrapping_sub(right)),
            (IntOp::Multiply, Some(left), Some(right)) => self.int(left.wrapping_mul(right)),
            (IntOp::Add | IntOp::Subtract, _, Some(0)) | (IntOp::Multiply | IntOp::DivideUnsigned, _, Some(1)) => left,
            (IntOp::Multiply, Some(0), _) | (IntOp::Multiply, _, Some(0)) => self.int(0),
            _ => self.emit(Op::Int(op), &[left, right], self.function.kind(left)),
        }
    }

    pub(crate) fn add_int(&mut self, value: Value, number: i64) -> Value {
        let number = self.int(number);
        self.int_op(IntOp::Add, value, number)
    }

    pub(crate) fn float_op(&mut self, op: FloatOp, args: &[Value]) -> Value {
        self.emit(Op::Float(op), args, Kind::Float)
    }

    pub(crate) fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        let tests_for_zero =
            matches!(comparison, Comparison::Equal | Comparison::NotEqual) && self.known_int(right) == Some(0);
        if let Some(&(dividend, divisor)) = self.odd_remainders.get(&left).filter(|_| tests_for_zero) {
            let divides = self.is_multiple(dividend, divisor);
            return if comparison == Comparison::Equal { divides } else { self.not(divides) };
        }
        let left = self.zero_with.get(&left).copied().filter(|_| tests_for_zero).unwrap_or(left);
        let (Some(left), Some(right)) = (self.known_int(left), self.known_int(right)) else {
            return self.emit(Op::Compare(comparison), &[left, right], Kind::Bool);
        };
        self.bool(comparison.holds(left, right))
    }

    /// Multiplying by the inverse of an odd divisor modulo 2^64 gives each multiple its quotient, and any other
    /// unsigned int a number that is too large to be one.
    fn is_multiple(&mut self, dividend: Value, divisor: i64) -> Value {
        let inverse = (0..5).fold(divisor, |near, _| near.wrapping_mul(2_i64.wrapping_sub(divisor.wrapping_mul(near))));
        let (inverse, zero) = (self.int(inverse), self.int(0));
        let negated = self.int_op(IntOp::Subtract, zero, dividend);
        let is_negative = self.compare(Comparison::Less, dividend, zero);
        let size = self.select(is_negative, negated, dividend);
        let quotient = self.int_op(IntOp::Multiply, size, inverse);
        self.is_between(quotient, 0, i64::MAX / divisor)
    }

    /// Compares an int or a float with a small whole number.
    pub(crate) fn compare_with(&mut self, comparison: Comparison, value: Value, number: i64) -> Value {
        let number =
            if self.function.kind(value) == Kind::Float { self.float(number as f64) } else { self.int(number) };
        self.compare(comparison, value, number)
    }

    /// Whether `low <= value <= high`.
    pub(crate) fn is_between(&mut self, value: Value, low: i64, high: i64) -> Value {
        if let Some(number) = self.known_int(value) {
            return self.bool((low..=high).contains(&number));
        }
        let (offset, count) =
            (self.add_int(value, low.wrapping_neg()), self.int(high.wrapping_sub(low).wrapping_add(1)));
        self.emit(Op::Below, &[offset, count], Kind::Bool)
    }

    pub(crate) fn and(&mut self, left: Value, right: Value) -> Value {
        match (self.known_bool(left), self.known_bool(right)) {
            (Some(true), _) | (_, Some(false)) => right,
            (Some(false), _) | (_, Some(true)) => left,
            _ => self.int_op(IntOp::And, left, right),
        }
    }

    pub(crate) fn or(&mut self, left: Value, right: Value) -> Value {
        match (self.known_bool(left), self.known_bool(right)) {
            (Some(true), _) | (_, Some(false)) => left,
            (Some(false), _) | (_, Some(true)) => right,
            _ => self.int_op(IntOp::Or, left, right),
        }
    }

    pub(crate) fn not(&mut self, value: Value) -> Value {
        let truth = self.bool(true);
        match self.known_bool(value) {
            Some(known) => self.bool(!known),
            None => self.int_op(IntOp::Xor, value, truth),
        }
    }

    pub(crate) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        match self.known_bool(condition) {
            Some(truth) => [no, yes][usize::from(truth)],
            None => self.emit(Op::Select, &[condition, yes, no], self.function.kind(yes)),
        }
    }
}

impl From<Value> for Item {
    fn from(value: Value) -> Item {
        Item::Leaf(value)
    }
}
