//! The types that native code tells apart.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use serde::{Deserialize, Serialize};

macro_rules! tags {
    ($($(#[$doc:meta])* $tag:ident $name:literal,)*) => {
        /// The exact type of a dynamic value. An instance of a subclass is an [`Tag::Object`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[repr(u8)]
        pub enum Tag { $($(#[$doc])* $tag,)* }

        impl Tag {
            pub const ALL: &[Tag] = &[$(Tag::$tag,)*];

            /// The Python type's name, under which the models of its methods are declared.
            pub const fn type_name(self) -> &'static str {
                match self { $(Tag::$tag => $name,)* }
            }
        }
    };
}

tags! {
    /// No value: an unbound variable, an argument that was left out, the end of an iteration.
    Absent "absent",
    None "NoneType",
    Bool "bool",
    /// An int that fits 64 bits.
    Int "int",
    /// An int that does not.
    Big "int",
    Float "float",
    Str "str",
    Bytes "bytes",
    Tuple "tuple",
    List "list",
    Dict "dict",
    Set "set",
    FrozenSet "frozenset",
    /// Any CPython object that has no tag of its own.
    Object "object",
    /// An iterator over a dict, a set or a deque. Only compiled code makes one.
    Cursor "cursor",
    Counter "collections.Counter",
    DefaultDict "collections.defaultdict",
    Deque "collections.deque",
    Date "datetime.date",
    DateTime "datetime.datetime",
    Time "datetime.time",
    TimeDelta "datetime.timedelta",
    TimeZone "datetime.timezone",
    Pattern "re.Pattern",
    Match "re.Match",
    Digest "hashlib.HASH",
    /// `bits` holds the float.
    Float64 "numpy.float64",
    Int64 "numpy.int64",
    NumpyBool "numpy.bool",
}

/// A set of tags.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tags(pub u64);

impl Tags {
    pub const EMPTY: Tags = Tags(0);
    /// Every tag, with [`Tag::Absent`].
    pub const ALL: Tags = Tags((1 << Tag::ALL.len()) - 1);
    /// Every tag that a Python value can have.
    pub const ANY: Tags = Tags::ALL.without(Tags::of(&[Tag::Absent, Tag::Cursor]));
    pub const INTEGER: Tags = Tags::of(&[Tag::Bool, Tag::Int, Tag::Big]);
    /// Values that may hold, or be, an object with a finalizer.
    pub const HOLDERS: Tags = Tags::MUTABLE.union(Tags::of(&[Tag::Tuple, Tag::FrozenSet, Tag::Object, Tag::Cursor]));
    /// The containers that can change.
    pub const MUTABLE: Tags = Tags::of(&[Tag::List, Tag::Dict, Tag::Set, Tag::Counter, Tag::DefaultDict, Tag::Deque]);

    pub const fn of(tags: &[Tag]) -> Tags {
        match tags {
            [] => Tags::EMPTY,
            [first, rest @ ..] => Tags(1 << *first as u8 | Tags::of(rest).0),
        }
    }

    pub const fn union(self, other: Tags) -> Tags {
        Tags(self.0 | other.0)
    }

    pub const fn without(self, other: Tags) -> Tags {
        Tags(self.0 & !other.0)
    }

    #[inline]
    pub const fn has(self, tag: Tag) -> bool {
        self.0 >> tag as u8 & 1 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn is_within(self, other: Tags) -> bool {
        self.0 & !other.0 == 0
    }

    pub const fn overlaps(self, other: Tags) -> bool {
        self.0 & other.0 != 0
    }

    /// The tag, if there is just one.
    pub fn single(self) -> Option<Tag> {
        self.0.is_power_of_two().then(|| Tag::ALL[self.0.trailing_zeros() as usize])
    }

    pub fn iter(self) -> impl Iterator<Item = Tag> {
        Tag::ALL.iter().copied().filter(move |&tag| self.has(tag))
    }
}

impl From<Tag> for Tags {
    #[inline]
    fn from(tag: Tag) -> Tags {
        Tags(1 << tag as u8)
    }
}

impl<T: Into<Tags>> BitOr<T> for Tags {
    type Output = Tags;
    fn bitor(self, other: T) -> Tags {
        self.union(other.into())
    }
}

impl<T: Into<Tags>> BitOr<T> for Tag {
    type Output = Tags;
    fn bitor(self, other: T) -> Tags {
        Tags::from(self).union(other.into())
    }
}

impl<T: Into<Tags>> BitOrAssign<T> for Tags {
    fn bitor_assign(&mut self, other: T) {
        *self = self.union(other.into());
    }
}

impl<T: Into<Tags>> BitAnd<T> for Tags {
    type Output = Tags;
    fn bitand(self, other: T) -> Tags {
        Tags(self.0 & other.into().0)
    }
}

impl<T: Into<Tags>> Sub<T> for Tags {
    type Output = Tags;
    fn sub(self, other: T) -> Tags {
        self.without(other.into())
    }
}

impl fmt::Debug for Tags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if Tags::ANY.is_within(*self) {
            return f.write_str("any");
        }
        let name = |tag| match tag {
            Tag::None => "None",
            Tag::Big => "big int",
            tag => tag.type_name(),
        };
        f.write_str(&self.iter().map(name).collect::<Vec<_>>().join(" | "))
    }
}
