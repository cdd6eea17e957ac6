//! Constants on their way from the interpreter that exports to the program that runs. There they are pinned, so that
//! any thread can read them.

use std::collections::HashMap;
use std::mem::ManuallyDrop;

use augury_runtime::containers::{SetTable, Slot};
use augury_runtime::flag::{ASCII, COUNTED, PAYLOAD_SHIFT, PINNED, WHOLE};
use augury_runtime::host::{self, Object};
use augury_runtime::regex::Pattern;
use augury_runtime::{Big, Bytes, Deque, ListBuilder, Mapping, Sequence, Set, Str, Tag, Tags, Value, dates, hash};
use num_bigint::BigInt;
use serde::{Deserialize, Serialize};

use crate::host::Token;

#[derive(Default, Serialize, Deserialize)]
pub struct Frozen {
    /// Each after those that it holds.
    nodes: Vec<Node>,
    /// For some places in a table of constants, the node that goes there.
    roots: Vec<(u32, usize)>,
}

#[derive(Serialize, Deserialize)]
enum Node {
    /// A head, and the second word or what that points at.
    Flat(u64, Result<u64, Vec<u8>>),
    NotANumber(Tag, u64),
    Big(Vec<u8>),
    Token(Token),
    Sequence(Tag, Vec<usize>),
    Deque(Vec<usize>, Option<usize>),
    /// With its factory.
    Mapping(Tag, usize, Vec<(usize, usize)>),
    /// Each slot's hash, and its key.
    Set(Tag, Vec<(i64, Option<usize>)>),
}

/// Collects constants. An object that is reached twice is copied once.
#[derive(Default)]
pub struct Freezer {
    pub frozen: Frozen,
    /// The tags of all that the containers hold.
    pub item_tags: Tags,
    known: HashMap<Object, usize>,
}

/// A container that holds itself is deeper.
const DEEPEST: usize = 200;

impl Freezer {
    /// The head and the rest of a value that needs no allocation: its second word, or the bytes that this points at.
    pub fn flat(value: &Value) -> Option<(u64, Result<u64, Vec<u8>>)> {
        let numbers = Tag::Bool | Tag::Int | Tag::Float | Tag::NumpyBool | Tag::Int64 | Tag::Float64;
        let bytes = Str::of(value).map(Str::bytes).or(Bytes::of(value).map(Bytes::bytes));
        let rest = match bytes.or(Pattern::of(value).map(Pattern::source)) {
            Some(bytes) => Err(bytes.to_vec()),
            None if (numbers | Tag::Absent | Tag::None | dates::TAGS).has(value.tag()) => Ok(value.bits()),
            None => return None,
        };
        Some((value.tag() as u64 | value.head() & ASCII | value.payload() << PAYLOAD_SHIFT, rest))
    }

    pub fn is_nan(value: &Value) -> bool {
        matches!(value.tag(), Tag::Float | Tag::Float64) && f64::from_bits(value.bits()).is_nan()
    }

    /// Has a pinned value put at `place` in the table of constants. Gives the head that it will have, or why it cannot go.
    pub fn add(&mut self, place: u32, value: &Value) -> Result<u64, &'static str> {
        let node = self.node(value, 0)?;
        self.frozen.roots.push((place, node));
        Ok(match self.frozen.nodes[node] {
            Node::Flat(head, _) => head,
            Node::NotANumber(..) | Node::Big(_) => value.tag() as u64 | WHOLE,
            _ => value.head() & !COUNTED,
        })
    }

    fn node(&mut self, value: &Value, depth: usize) -> Result<usize, &'static str> {
        if depth > 0 && value.tag() != Tag::Object {
            self.item_tags |= value.tag();
        }
        if let Some(&known) = value.stand_in().and_then(|object| self.known.get(&object)) {
            return Ok(known);
        } else if depth > DEEPEST {
            return Err("a constant holds itself, or is nested too deeply");
        }
        let mut inner = |item: &Value| match item.tag() {
            Tag::Object => Err("a constant holds an object that only CPython can have"),
            _ => self.node(item, depth + 1),
        };
        let node = if Freezer::is_nan(value) {
            Node::NotANumber(value.tag(), value.bits())
        } else if let Some((head, rest)) = Freezer::flat(value) {
            Node::Flat(head, rest)
        } else if let Some(big) = Big::of(value) {
            Node::Big(big.number().to_signed_bytes_le())
        } else if let Some(sequence) = Sequence::of(value) {
            Node::Sequence(value.tag(), sequence.items().iter().map(inner).collect::<Result<_, _>>()?)
        } else if let Some(deque) = Deque::of(value) {
            Node::Deque(deque.items().iter().map(inner).collect::<Result<_, _>>()?, deque.limit())
        } else if let Some(mapping) = Mapping::of(value) {
            let pairs = mapping.iter().map(|(key, item)| Ok((inner(&key)?, inner(&item)?)));
            let pairs = pairs.collect::<Result<_, &'static str>>()?;
            Node::Mapping(value.tag(), self.node(&mapping.factory(), 0)?, pairs)
        } else if let Some(table) = Set::of(value).and_then(Set::native_table) {
            let slot = |slot: &Slot| Ok((slot.hash, slot.is_live().then(|| inner(&slot.key)).transpose()?));
            Node::Set(value.tag(), table.slots().iter().map(slot).collect::<Result<_, &'static str>>()?)
        } else {
            Node::Token(token_for(value).ok_or("it uses an object that only CPython can have")?)
        };
        self.frozen.nodes.push(node);
        self.known.extend(value.stand_in().map(|object| (object, self.frozen.nodes.len() - 1)));
        Ok(self.frozen.nodes.len() - 1)
    }
}

fn token_for(value: &Value) -> Option<Token> {
    let (object, host) = (value.object().filter(|_| value.tag() == Tag::Object)?, host::get());
    // SAFETY: the value keeps its object alive.
    let token = Token { class: (host.class_tag)(object), regex_flag: unsafe { (host.regex_flag)(object) } };
    (token.class.is_some() || token.regex_flag.is_some()).then_some(token)
}

impl Frozen {
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// The values and their places. They live for good, and are never counted.
    pub(crate) fn thaw(self) -> Option<Vec<(u32, Value)>> {
        let mut made: Vec<Value> = Vec::new();
        for node in self.nodes {
            let value = ManuallyDrop::new(thaw(node, &made)?);
            let pin = if (Tags::HOLDERS - Tag::Object).has(value.tag()) { PINNED } else { 0 };
            // SAFETY: the value's own reference is never given up.
            made.push(unsafe { Value::from_words(value.head() & !COUNTED | pin, value.bits(), value.owner()) });
        }
        Some(self.roots.into_iter().map(|(place, node)| (place, made[node].clone())).collect())
    }
}

fn thaw(node: Node, made: &[Value]) -> Option<Value> {
    let item = |index: usize| made[index].clone();
    Some(match node {
        Node::Flat(head, rest) => {
            let bits = rest.unwrap_or_else(|bytes| bytes.leak().as_ptr() as u64);
            // SAFETY: these are the words of a value that needs no owner.
            unsafe { Value::from_words(head, bits, std::ptr::null_mut()) }
        }
        Node::NotANumber(tag, bits) => Value::real(tag, f64::from_bits(bits)),
        Node::Big(bytes) => Big::normalized(BigInt::from_signed_bytes_le(&bytes)),
        Node::Token(token) => token.value(),
        Node::Sequence(tag, items) => items.into_iter().map(item).collect::<ListBuilder>().finish_as(tag),
        Node::Deque(items, limit) => Deque::new(items.into_iter().map(item).collect(), limit).into(),
        Node::Mapping(tag, factory, pairs) => {
            let mapping = Mapping::new(tag, item(factory), pairs.len());
            pairs.into_iter().try_for_each(|(key, value)| mapping.insert(&made[key], item(value))).ok()?;
            mapping.into()
        }
        Node::Set(tag, slots) => {
            let slots: Box<[Slot]> =
                slots.into_iter().map(|(hash, key)| Slot { hash, key: key.map_or(Value::ABSENT, item) }).collect();
            let live = || slots.iter().filter(|slot| slot.is_live());
            // The order stays as it was, unless it has depended on the process.
            if live().all(|slot| hash::hash(&slot.key) == Ok(slot.hash)) {
                Set::new(tag, SetTable::from_slots(slots)).into()
            } else {
                Set::from_items(tag, &live().map(|slot| slot.key.clone()).collect::<Vec<_>>()).ok()?.into()
            }
        }
    })
}
