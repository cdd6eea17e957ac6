//! How a model is declared.
//!
//! A model is a Rust function that does what one Python operation does, for some types:
//!
//! ```ignore
//! models.add("str.zfill(self, width, /)", |text: &Str, width: i64| -> Outcome<Str> { ... });
//! ```
//!
//! The Rust types say which tags it takes and gives, and the Python signature says how arguments bind. A parameter
//! with a default (`sep=None`) is a [`Maybe`], and `*rest` is a slice. A name without parentheses is an attribute.
//! Of several models with one name, the first that takes the arguments' tags is used.
//!
//! Names are `type.method` after [`Tag::type_name`], `module.function`, the bare name of a builtin, and
//! `operator.add`, `operator.getitem` and their kin for the operators.
//!
//! A model never runs Python, and one that fails has changed nothing: see [`Failure`].

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Failure, Outcome, Tag, Tags, Value};

/// How machine code calls every model. The arguments are borrowed. Zero means that `result` was written, and any
/// other status is a [`Failure`].
pub type Entry = unsafe extern "C" fn(result: *mut Value, args: *const Value, count: usize) -> u32;

/// How many models have panicked. Such a call declines, so the answer stays right; tests demand zero.
pub static PANICS: AtomicUsize = AtomicUsize::new(0);

/// One declared model.
pub struct Model {
    pub name: &'static str,
    /// As it was declared.
    pub signature: &'static str,
    pub params: Vec<Parameter>,
    pub is_attribute: bool,
    pub result: Tags,
    pub effect: Effect,
    /// Whether it is the compiler's own, and stays out of the manual.
    pub is_internal: bool,
    pub entry: Entry,
}

/// What a model does besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It changes an argument, and declines if that one is pinned.
    Mutates,
    /// It reads or changes the state of the interpreter, so it runs in order, on the thread that has the GIL.
    Interpreter,
}

/// One parameter of a model.
pub struct Parameter {
    pub name: &'static str,
    /// With [`Tag::Absent`] if it may be left out.
    pub tags: Tags,
    pub by_position: bool,
    pub by_name: bool,
    /// Whether it takes all further positional arguments. Such a parameter is the last.
    pub is_rest: bool,
}

impl Model {
    /// Narrows what the return type says of the result.
    pub fn returns(&mut self, tags: impl Into<Tags>) -> &mut Model {
        self.result = tags.into();
        self
    }

    /// Narrows what the type of parameter `index` says of it. The function is never given another tag there.
    pub fn takes(&mut self, index: usize, tags: impl Into<Tags>) -> &mut Model {
        self.params[index].tags = self.params[index].tags & (tags.into() | Tag::Absent);
        self
    }

    pub fn mutates(&mut self) -> &mut Model {
        self.effect = Effect::Mutates;
        self
    }

    pub fn needs_interpreter(&mut self) -> &mut Model {
        self.effect = Effect::Interpreter;
        self
    }

    pub fn internal(&mut self) -> &mut Model {
        self.is_internal = true;
        self
    }

    /// Binds `count` arguments, of which the last have the names `keywords`. Gives for each argument of the entry
    /// the index of the one that fills it, if any does.
    pub fn bind(&self, count: usize, keywords: &[impl AsRef<str>]) -> Option<Vec<Option<usize>>> {
        let positional = count - keywords.len();
        let has_rest = self.params.last().is_some_and(|param| param.is_rest);
        let fixed = &self.params[..self.params.len() - usize::from(has_rest)];
        let by_position = fixed.iter().take_while(|param| param.by_position).count();
        if positional > by_position && !has_rest {
            return None;
        }
        let mut slots: Vec<_> =
            (0..fixed.len()).map(|index| (index < positional.min(by_position)).then_some(index)).collect();
        for (offset, keyword) in keywords.iter().enumerate() {
            let index = fixed.iter().position(|param| param.by_name && param.name == keyword.as_ref())?;
            if slots[index].replace(positional + offset).is_some() {
                return None;
            }
        }
        let is_complete = slots.iter().zip(fixed).all(|(slot, param)| slot.is_some() || param.tags.has(Tag::Absent));
        slots.extend((by_position..positional).map(Some));
        is_complete.then_some(slots)
    }

    /// The tags that argument `index` of the entry may have.
    pub fn accepted(&self, index: usize) -> Tags {
        self.params[index.min(self.params.len() - 1)].tags
    }

    /// Calls the model from Rust, with arguments that are bound and have the accepted tags.
    pub fn call(&self, args: &[Value]) -> Outcome<Value> {
        let mut result = Value::ABSENT;
        // SAFETY: the pointers are valid, and an absent value needs no drop when it is overwritten.
        match unsafe { (self.entry)(&raw mut result, args.as_ptr(), args.len()) } {
            0 => Ok(result),
            status => {
                let mut failures = Failure::EXCEPTIONS.iter().map(|entry| entry.0);
                Err(failures.find(|&failure| failure as u32 == status).unwrap_or(Failure::Decline))
            }
        }
    }
}

/// All models, in the order of declaration.
#[derive(Default)]
pub struct Models {
    all: Vec<Model>,
    by_name: hashbrown::HashMap<&'static str, Vec<usize>>,
}

impl Models {
    /// Declares a model. `function` must capture nothing.
    pub fn add<Params, F: Function<Params>>(&mut self, signature: &'static str, _function: F) -> &mut Model {
        const { assert!(size_of::<F>() == 0, "a model captures nothing") };
        self.declare(signature, F::PARAMS, F::RESULT, enter::<Params, F>)
    }

    fn declare(&mut self, signature: &'static str, tags: &[Tags], result: Tags, entry: Entry) -> &mut Model {
        let is_attribute = !signature.ends_with(')');
        let (name, list) = signature.trim_end_matches(')').split_once('(').unwrap_or((signature, "self"));
        let mut params: Vec<Parameter> = Vec::new();
        let mut by_position = true;
        for word in list.split(", ").filter(|word| !word.is_empty()) {
            match word {
                "/" => params.iter_mut().for_each(|param| param.by_name = false),
                "*" => by_position = false,
                _ => {
                    let name = word.split('=').next().unwrap_or(word);
                    let tags = *tags.get(params.len()).unwrap_or_else(|| panic!("{signature} has too many parameters"));
                    assert_eq!(word.contains('='), tags.has(Tag::Absent), "{signature}: a default goes with Maybe");
                    params.push(Parameter {
                        name,
                        tags,
                        by_position,
                        by_name: name != "self",
                        is_rest: name.starts_with('*'),
                    });
                }
            }
        }
        assert_eq!(params.len(), tags.len(), "{signature} has too few parameters");
        self.by_name.entry(name).or_default().push(self.all.len());
        self.all.push(Model {
            name,
            signature,
            params,
            is_attribute,
            result,
            effect: Effect::None,
            is_internal: false,
            entry,
        });
        self.all.last_mut().expect("one was just added")
    }

    pub fn all(&self) -> &[Model] {
        &self.all
    }

    /// The models that have this name, each with its index in [`Models::all`].
    pub fn named(&self, name: &str) -> impl Iterator<Item = (usize, &Model)> + use<'_> {
        self.by_name.get(name).into_iter().flatten().map(|&index| (index, &self.all[index]))
    }
}

unsafe extern "C" fn enter<Params, F: Function<Params>>(result: *mut Value, args: *const Value, count: usize) -> u32 {
    // SAFETY: the function has no size, so any aligned address holds it. The caller passes `count` values, which
    // outlive the call; a model does not name their lifetime, so it cannot keep them.
    let (function, args) = unsafe { (std::ptr::dangling::<F>().read(), std::slice::from_raw_parts(args, count)) };
    match catch_unwind(AssertUnwindSafe(|| function.apply(args))) {
        Ok(Ok(value)) => {
            // SAFETY: the caller gives room for one value.
            unsafe { result.write(value) };
            0
        }
        Ok(Err(failure)) => failure as u32,
        Err(payload) => panicked(payload),
    }
}

#[cold]
fn panicked(_payload: Box<dyn std::any::Any + Send>) -> u32 {
    PANICS.fetch_add(1, Ordering::Relaxed);
    Failure::Decline as u32
}

/// The type of a model's parameter.
pub trait Param<'a>: Sized {
    const TAGS: Tags;
    /// Reads the first of the remaining arguments. `None` declines.
    fn take(args: &'a [Value]) -> Option<Self>;
}

/// A parameter that may be left out. An `Option` is one that may be `None`.
pub struct Maybe<T>(pub Option<T>);

impl<'a, T: Param<'a>> Param<'a> for Maybe<T> {
    const TAGS: Tags = T::TAGS.union(Tags::of(&[Tag::Absent]));
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        Some(Maybe(if args.first()?.tag() == Tag::Absent { None } else { Some(T::take(args)?) }))
    }
}

impl<'a, T: Param<'a>> Param<'a> for Option<T> {
    const TAGS: Tags = T::TAGS.union(Tags::of(&[Tag::None]));
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        Some(if args.first()?.tag() == Tag::None { None } else { Some(T::take(args)?) })
    }
}

impl<'a> Param<'a> for &'a Value {
    const TAGS: Tags = Tags::ANY;
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        args.first()
    }
}

impl<'a> Param<'a> for &'a [Value] {
    const TAGS: Tags = Tags::ANY;
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        Some(args)
    }
}

impl Param<'_> for i64 {
    const TAGS: Tags = Tags::of(&[Tag::Int, Tag::Bool]);
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        args.first()?.as_int()
    }
}

impl Param<'_> for bool {
    const TAGS: Tags = Tags::of(&[Tag::Bool]);
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        args.first().filter(|value| value.tag() == Tag::Bool).map(|value| value.bits() != 0)
    }
}

impl Param<'_> for f64 {
    const TAGS: Tags = Tags::of(&[Tag::Float]);
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        args.first()?.as_float()
    }
}

/// The type of a model's result.
pub trait Returned: Into<Value> {
    const TAGS: Tags;
}

macro_rules! returned {
    ($($type:ty: $tags:expr,)*) => { $(impl Returned for $type { const TAGS: Tags = $tags; })* };
}

returned! {
    (): Tags::of(&[Tag::None]),
    bool: Tags::of(&[Tag::Bool]),
    i64: Tags::of(&[Tag::Int]),
    f64: Tags::of(&[Tag::Float]),
    Value: Tags::ANY,
}

impl<T: Returned> Returned for Option<T> {
    const TAGS: Tags = T::TAGS.union(Tags::of(&[Tag::None]));
}

/// A result, or an [`Outcome`] of one.
pub trait Answer {
    const TAGS: Tags;
    fn outcome(self) -> Outcome<Value>;
}

impl<T: Returned> Answer for T {
    const TAGS: Tags = T::TAGS;
    #[inline]
    fn outcome(self) -> Outcome<Value> {
        Ok(self.into())
    }
}

impl<T: Returned> Answer for Outcome<T> {
    const TAGS: Tags = T::TAGS;
    #[inline]
    fn outcome(self) -> Outcome<Value> {
        self.map(Into::into)
    }
}

/// A Rust function that can be a model.
pub trait Function<Params>: Copy {
    const PARAMS: &'static [Tags];
    const RESULT: Tags;
    fn apply(self, args: &'static [Value]) -> Outcome<Value>;
}

macro_rules! function {
    ($($param:ident $index:literal)*) => {
        impl<Body, R: Answer, $($param: Param<'static>),*> Function<($($param,)*)> for Body
        where
            Body: Fn($($param),*) -> R + Copy,
        {
            const PARAMS: &'static [Tags] = &[$($param::TAGS),*];
            const RESULT: Tags = R::TAGS;
            #[inline(always)]
            fn apply(self, _args: &'static [Value]) -> Outcome<Value> {
                self($(_args.get($index..).and_then($param::take).ok_or(Failure::Decline)?),*).outcome()
            }
        }
    };
}

function!();
function!(A 0);
function!(A 0 B 1);
function!(A 0 B 1 C 2);
function!(A 0 B 1 C 2 D 3);
function!(A 0 B 1 C 2 D 3 E 4);
function!(A 0 B 1 C 2 D 3 E 4 F 5);
function!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
function!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
function!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8);
function!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);
