//! The objects that machine code takes apart, although they have no tag: arrays, and the rarer kinds of number.
//!
//! To the runtime they are objects like any other, so no model has to know of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Tag;

/// What an array holds, or the type of a NumPy scalar.
///
/// In a register, every int is extended to 64 bits and every float to a double.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Element {
    Bool,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    /// The same numbers under another class, as scikit-learn and the buffer format `q` have them.
    LongLong,
    UInt64,
    Float32,
    Float64,
    Complex64,
    Complex128,
}

impl Element {
    /// Each comes before all that can hold it.
    pub const ALL: [Element; 14] = {
        use Element::*;
        [
            Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, LongLong, UInt64, Float32, Float64, Complex64,
            Complex128,
        ]
    };

    /// NumPy's name.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// In bytes.
    pub const fn size(self) -> i64 {
        [1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 4, 8, 8, 16][self as usize]
    }

    pub fn is_int(self) -> bool {
        (Element::Int8..=Element::UInt64).contains(&self)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Element::UInt8 | Element::UInt16 | Element::UInt32 | Element::UInt64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Element::Float32 | Element::Float64)
    }

    pub fn is_complex(self) -> bool {
        self >= Element::Complex64
    }

    /// The type of each half of a complex number. Any other is its own.
    pub fn part(self) -> Element {
        match self {
            Element::Complex64 => Element::Float32,
            Element::Complex128 => Element::Float64,
            _ => self,
        }
    }

    /// The values that this type of int shares with a signed one of 64 bits.
    pub fn bounds(self) -> (i64, i64) {
        let unused = 64 - 8 * self.size() as u32;
        match self {
            Element::UInt64 => (0, i64::MAX),
            _ if self.is_unsigned() => (0, (u64::MAX >> unused) as i64),
            _ => (i64::MIN >> unused, i64::MAX >> unused),
        }
    }

    /// The tag of its scalars.
    pub fn tag(self) -> Tag {
        match self {
            Element::Bool => Tag::NumpyBool,
            Element::Int64 => Tag::Int64,
            Element::Float64 => Tag::Float64,
            _ => Tag::Object,
        }
    }

    /// NumPy's `can_cast`, with the rule `safe`.
    pub fn fits_in(self, other: Element) -> bool {
        match self {
            Element::Bool => true,
            _ if self.is_int() && other.is_int() && self.is_unsigned() == other.is_unsigned() => self <= other,
            _ if self.is_int() && other.is_int() => self.is_unsigned() && self.size() < other.size(),
            _ if self.is_int() => other.part() == Element::Float64 || other.part().is_float() && self.size() < 4,
            _ => self.part() <= other.part() && (other.is_complex() || !self.is_complex()),
        }
    }

    /// NumPy's `promote_types`.
    pub fn promoted(self, other: Element) -> Element {
        let holds_both = |&common: &Element| self.fits_in(common) && other.fits_in(common);
        Element::ALL.into_iter().find(holds_both).unwrap_or(Element::Complex128)
    }
}

/// The class of an array. The items of all but NumPy's are Python's own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Container {
    NumPy,
    Array,
    ByteArray,
    MemoryView,
    /// A field of NumPy's records, of which only single items are used. They are NumPy's numbers.
    Column,
    /// An array of ctypes or of records, with the number of its description.
    Rows(u16),
    /// Likewise, a structure, a record, a pointer or a function. It has no length.
    Single(u16),
}

impl Container {
    pub fn description(self) -> Option<u16> {
        if let Container::Rows(number) | Container::Single(number) = self { Some(number) } else { None }
    }

    pub fn has_numpy_items(self) -> bool {
        matches!(self, Container::NumPy | Container::Column)
    }

    /// Its part of a species' code. A description takes the place of the element and the rank.
    fn code(self, element: Element, rank: u8) -> i64 {
        let of_numbers = |kind: i64| kind | (element as i64) << 8 | i64::from(rank) << 16;
        match self {
            Container::NumPy => of_numbers(4),
            Container::Array => of_numbers(5),
            Container::ByteArray => of_numbers(6),
            Container::MemoryView => of_numbers(7),
            Container::Column => of_numbers(8),
            Container::Rows(number) | Container::Single(number) => 9 | i64::from(number) << 8,
        }
    }
}

/// What code is compiled for, of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub container: Container,
    pub element: Element,
    pub rank: u8,
    /// An axis along which the items lie side by side.
    pub dense_axis: Option<u8>,
    /// If the last two axes are records side by side, of up to four items such as a pixel's: how many. Otherwise zero.
    pub width: u8,
}

impl Layout {
    /// That of a new array.
    pub fn dense(element: Element, rank: usize) -> Layout {
        Layout { container: Container::NumPy, element, rank: rank as u8, dense_axis: Some(rank as u8 - 1), width: 0 }
    }

    /// Its description says all the rest.
    pub fn foreign(container: Container) -> Layout {
        Layout { container, element: Element::UInt8, rank: 1, dense_axis: None, width: 0 }
    }

    /// The stride of an axis, if all arrays with this layout have the same.
    pub fn stride(self, axis: u8) -> Option<i64> {
        let is_of_records = self.width > 0 && axis + 2 == self.rank;
        let items = if is_of_records { Some(self.width.into()) } else { (self.dense_axis == Some(axis)).then_some(1) };
        items.map(|items: i64| items * self.element.size())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Species {
    /// One of NumPy's.
    Scalar(Element),
    Complex,
    Vec4,
    Array(Layout),
}

/// One word of an object that has a species.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// Of a scalar, a complex number or a vector, as it is held in a register.
    Number(u8),
    /// The address of an array's first item.
    Data,
    IsWritable,
    Length(u8),
    /// In bytes.
    Stride(u8),
}

impl Species {
    /// The bits of a code that say nothing of an array's strides.
    pub const WITHOUT_STRIDES: i64 = (1 << 24) - 1;

    /// Whether it is of ctypes, or of NumPy's records.
    pub fn is_foreign(self) -> bool {
        matches!(self, Species::Array(layout) if layout.container.description().is_some())
    }

    /// A number that no other species has, and that is not zero.
    pub fn code(self) -> i64 {
        match self {
            Species::Scalar(element) => 1 | (element as i64) << 8,
            Species::Complex => 2,
            Species::Vec4 => 3,
            Species::Array(Layout { container, element, rank, dense_axis, width }) => {
                let axis = dense_axis.map_or(0, |axis| i64::from(axis) + 1);
                container.code(element, rank) | axis << 24 | i64::from(width) << 32
            }
        }
    }
}

impl Field {
    pub fn code(self) -> u32 {
        let (kind, index) = match self {
            Field::Number(index) => (0, index),
            Field::Data => (1, 0),
            Field::IsWritable => (2, 0),
            Field::Length(axis) => (3, axis),
            Field::Stride(axis) => (4, axis),
        };
        kind << 8 | u32::from(index)
    }

    pub fn from_code(code: u32) -> Field {
        let index = code as u8;
        [Field::Number(index), Field::Data, Field::IsWritable, Field::Length(index), Field::Stride(index)]
            [code as usize >> 8]
    }
}

impl fmt::Display for Species {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Species::Scalar(element) => write!(f, "numpy.{}", element.name()),
            Species::Complex => f.write_str("complex"),
            Species::Vec4 => f.write_str("Vec4"),
            Species::Array(Layout { container: Container::Rows(_), .. }) => f.write_str("C array"),
            Species::Array(Layout { container: Container::Single(_), .. }) => f.write_str("C object"),
            Species::Array(Layout { element, rank, .. }) => {
                write!(f, "{}[{}]", element.name(), vec![":"; usize::from(*rank)].join(", "))
            }
        }
    }
}
