//! `dict` and `collections.defaultdict`, the methods that `Counter` inherits, and cursors.

use crate::compare::is_same;
use crate::containers::View;
use crate::model::{Maybe, Models};
use crate::{
    Cursor, Dict, Failure, Iterable, List, Mapping, Outcome, Sequence, Set, Str, Tag, Tags, Tuple, Value, host,
};

pub(super) fn declare(models: &mut Models) {
    models.add("dict.build(*keys_and_values)", build).internal();
    models.add("dict(iterable=(), /)", |source| convert(source, Tag::Dict, Value::NONE)).returns(Tag::Dict);
    models.add("dict.fromkeys(iterable, value=None, /)", |keys: Iterable, Maybe(value): Maybe<&Value>| {
        Dict::from_pairs(keys.items()?.iter().map(|key| (key.clone(), or_none(value))))
    });
    models
        .add("collections.defaultdict(default_factory=None, iterable=(), /)", new_default_dict)
        .takes(0, Tag::Object | Tag::None)
        .returns(Tag::DefaultDict);
    models.add("collections.defaultdict.default_factory", Mapping::factory).takes(0, Tag::DefaultDict);

    macro_rules! methods {
        ($($name:literal $tag:ident),*) => {$(
            let tag = Tag::$tag;
            models.add(concat!($name, ".get(self, key, default=None, /)"), get).takes(0, tag);
            models.add(concat!($name, ".setdefault(self, key, default=None, /)"), set_default).takes(0, tag).mutates();
            models.add(concat!($name, ".pop(self, key, default=unset, /)"), pop).takes(0, tag).mutates();
            models.add(concat!($name, ".popitem(self, /)"), pop_item).takes(0, tag).mutates();
            models.add(concat!($name, ".clear(self, /)"), Mapping::clear).takes(0, tag).mutates();
            models.add(concat!($name, ".copy(self, /)"), copy).takes(0, tag).returns(tag);
        )*};
    }
    methods!("dict" Dict, "collections.defaultdict" DefaultDict, "collections.Counter" Counter);
    models.add("dict.update(self, other, /)", update).takes(0, Tag::Dict).mutates();
    models.add("collections.defaultdict.update(self, other, /)", update).takes(0, Tag::DefaultDict).mutates();

    let plain = Tag::Dict | Tag::DefaultDict;
    models.add("operator.getitem(dict, key, /)", |dict: &Dict, key: &Value| dict.get(key)?.ok_or(Failure::KeyError));
    models.add("operator.getitem(dict, key, /)", get_or_make).takes(0, Tag::DefaultDict).mutates();
    models.add("operator.contains(dict, key, /)", Mapping::contains);
    models.add("operator.setitem(dict, key, value, /)", set_item).mutates();
    models
        .add("operator.delitem(dict, key, /)", |dict, key| pop(dict, key, Maybe(None)).map(drop))
        .takes(0, plain)
        .mutates();
    models.add("operator.or_(a, b, /)", merge).returns(Tag::Dict);
    models.add("operator.ior(a, b, /)", |dict: &Dict, other| update(dict, other).map(|()| dict.clone())).mutates();

    models
        .add("cursor.open(container, view, /)", |container: &Value, view| Cursor::open(container, view_at(view)?))
        .takes(0, Mapping::TAGS | Set::TAGS | Tag::Deque)
        .internal();
    models
        .add("cursor.open_reversed(dict, view, /)", |dict: &Mapping, view| Cursor::open_reversed(dict, view_at(view)?))
        .internal();
    models.add("cursor.next(self, /)", Cursor::advance).returns(Tags::ANY | Tag::Absent).mutates().internal();
    models.add("cursor.value(self, /)", Cursor::last_value).internal();
}

#[inline]
fn or_none(value: Option<&Value>) -> Value {
    value.map_or(Value::NONE, Value::clone)
}

fn build(keys_and_values: &[Value]) -> Outcome<Dict> {
    Dict::from_pairs(keys_and_values.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())))
}

/// A new mapping, from another or from pairs.
fn convert(Maybe(source): Maybe<Iterable>, tag: Tag, factory: Value) -> Outcome<Mapping> {
    let Some(source) = source else { return Ok(Mapping::new(tag, factory, 0)) };
    if let Some(mapping) = Mapping::of(source.value()) {
        return mapping.copy_as(tag, factory);
    }
    let pairs = source.items()?;
    let result = Mapping::new(tag, factory, pairs.len());
    for pair in pairs.iter() {
        match &*Sequence::of(pair).ok_or(Failure::Decline)?.items() {
            [key, value] => result.insert(key, value.clone())?,
            _ => return Err(Failure::ValueError),
        }
    }
    Ok(result)
}

fn copy(dict: &Mapping) -> Outcome<Mapping> {
    dict.copy_as(dict.value().tag(), dict.factory())
}

fn get(dict: &Mapping, key: &Value, Maybe(default): Maybe<&Value>) -> Outcome<Value> {
    Ok(dict.get(key)?.unwrap_or_else(|| or_none(default)))
}

fn set_item(dict: &Mapping, key: &Value, value: &Value) -> Outcome<()> {
    dict.insert(key, value.clone())
}

fn set_default(dict: &Mapping, key: &Value, Maybe(default): Maybe<&Value>) -> Outcome<Value> {
    get_or_insert(dict, key, || Ok(or_none(default)))
}

#[inline]
fn get_or_insert(dict: &Mapping, key: &Value, make: impl FnOnce() -> Outcome<Value>) -> Outcome<Value> {
    if let Some(value) = dict.get(key)? {
        return Ok(value);
    }
    let value = make()?;
    dict.insert(key, value.clone()).map(|()| value)
}

fn pop(dict: &Mapping, key: &Value, Maybe(default): Maybe<&Value>) -> Outcome<Value> {
    dict.remove(key)?.or_else(|| default.cloned()).ok_or(Failure::KeyError)
}

fn pop_item(dict: &Mapping) -> Outcome<Tuple> {
    let (key, value) = dict.remove_last()?.ok_or(Failure::KeyError)?;
    Ok(Tuple::from_iter([key, value]))
}

fn update(dict: &Mapping, source: Iterable) -> Outcome<()> {
    match Mapping::of(source.value()) {
        Some(other) => insert_all(dict, other),
        None => insert_all(dict, &super::quietly(convert(Maybe(Some(source)), Tag::Dict, Value::NONE))?),
    }
}

/// Inserts all items of `other`, or none.
pub(super) fn insert_all(dict: &Mapping, other: &Mapping) -> Outcome<()> {
    if is_same(dict.value(), other.value()) {
        return Ok(());
    }
    other.try_for_each(|key, value| dict.check_insert(key, value))?;
    other.iter().try_for_each(|(key, value)| dict.insert(&key, value))
}

fn merge(a: &Dict, b: &Dict) -> Outcome<Mapping> {
    let result = copy(a)?;
    b.try_for_each(|key, value| set_item(&result, key, value))?;
    Ok(result)
}

fn new_default_dict(Maybe(factory): Maybe<&Value>, source: Maybe<Iterable>) -> Outcome<Mapping> {
    let factory = or_none(factory);
    // Whether any other object can be called is CPython's to say.
    if factory.tag() != Tag::None {
        product(&factory)?;
    }
    convert(source, Tag::DefaultDict, factory)
}

fn get_or_make(dict: &Mapping, key: &Value) -> Outcome<Value> {
    get_or_insert(dict, key, || match dict.factory() {
        factory if factory.tag() == Tag::None => Err(Failure::KeyError),
        factory => product(&factory),
    })
}

/// What a builtin type gives when it is called without arguments.
fn product(factory: &Value) -> Outcome<Value> {
    Ok(match factory.object().and_then(host::get().class_tag) {
        Some(Tag::Bool) => false.into(),
        Some(Tag::Int) => 0.into(),
        Some(Tag::Float) => 0.0.into(),
        Some(Tag::Str) => Str::literal("").into(),
        Some(Tag::List) => List::with_capacity(2).into(),
        Some(Tag::Tuple) => Tuple::from_iter([(); 0]).into(),
        Some(Tag::Dict) => Dict::with_capacity(0).into(),
        Some(tag @ (Tag::Set | Tag::FrozenSet)) => Set::new(tag, Default::default()).into(),
        _ => return Err(Failure::Decline),
    })
}

fn view_at(index: i64) -> Outcome<View> {
    [View::Keys, View::Values, View::Items].get(index as usize).copied().ok_or(Failure::Decline)
}
