//! The values of the `datetime` module, each within a value's first two words.
//!
//! | tag | `bits` | payload |
//! |---|---|---|
//! | `Date`, `DateTime`, `Time` | the fields, as a [`Civil`] | fold, whether there is a zone, and its offset |
//! | `TimeDelta` | microseconds | |
//! | `TimeZone` | the offset in seconds | |
//!
//! What does not fit is a [`Tag::Object`]: a zone with a name or with a fraction of a second, any other `tzinfo`, and
//! a duration beyond 292,000 years.

mod civil;
mod delta;
mod family;
pub mod iso;
mod locale;
pub mod show;
pub mod strftime;
pub mod strptime;

use std::cmp::Ordering;

pub use civil::{Civil, is_leap};
pub use delta::{DAY, DeltaSum, HOUR, MINUTE, SECOND, TimeDelta};
pub(crate) use family::{FAMILY, equal, key, order, truth};

use crate::model::{Param, Returned};
use crate::{Failure, Outcome, Tag, Tags, Value};

/// The tags of this module's values.
pub const TAGS: Tags = MOMENTS.union(Tags::of(&[Tag::TimeDelta, Tag::TimeZone]));
/// The tags of a [`Moment`].
pub const MOMENTS: Tags = Tags::of(&[Tag::Date, Tag::DateTime, Tag::Time]);

const FOLD: u64 = 1;
const AWARE: u64 = 2;
const OFFSET_SHIFT: u32 = 16;

/// A `date`, a `datetime` or a `time`, by its tag. The fields that the type lacks are zero.
#[derive(Clone, Copy)]
pub struct Moment<const TAG: u8> {
    pub civil: Civil,
    pub zone: Option<TimeZone>,
    pub fold: bool,
}

pub type Date = Moment<{ Tag::Date as u8 }>;
pub type DateTime = Moment<{ Tag::DateTime as u8 }>;
pub type Time = Moment<{ Tag::Time as u8 }>;

impl<const TAG: u8> Moment<TAG> {
    pub const TAG: Tag = Tag::ALL[TAG as usize];

    #[inline]
    pub fn new(civil: Civil, zone: Option<TimeZone>) -> Self {
        Moment { civil, zone, fold: false }
    }

    /// `value`, if it is of this type.
    #[inline]
    pub fn of(value: &Value) -> Option<Self> {
        (value.tag() == Self::TAG).then(|| Self::unpack(value))
    }

    /// The fields of a value that has any tag in [`MOMENTS`].
    #[inline]
    pub fn unpack(value: &Value) -> Self {
        let payload = value.payload();
        let zone = (payload & AWARE != 0).then_some(TimeZone((payload >> OFFSET_SHIFT) as i32));
        Moment { civil: Civil(value.bits()), zone, fold: payload & FOLD != 0 }
    }

    /// Microseconds in UTC, or on the wall clock if there is no zone: since the epoch, or for a `time` since midnight.
    #[inline]
    pub fn instant(self) -> i64 {
        let wall = if Self::TAG == Tag::Time { self.civil.since_midnight() } else { self.civil.since_epoch() };
        wall - self.zone.map_or(0, |zone| zone.offset().0)
    }

    /// `None` between a naive value and an aware one, which are unequal and have no order.
    #[inline]
    pub fn order(self, other: Self) -> Option<Ordering> {
        if self.zone == other.zone {
            return Some(self.civil.cmp(&other.civil));
        }
        (self.zone.is_some() && other.zone.is_some()).then(|| self.instant().cmp(&other.instant()))
    }

    #[inline]
    fn key(self) -> u64 {
        if self.zone.is_some() { self.instant() as u64 } else { self.civil.0 }
    }
}

impl<const TAG: u8> From<Moment<TAG>> for Value {
    #[inline]
    fn from(moment: Moment<TAG>) -> Value {
        let zone = moment.zone.map_or(0, |zone| AWARE | u64::from(zone.0 as u32) << OFFSET_SHIFT);
        Value::immediate(Moment::<TAG>::TAG, zone | u64::from(moment.fold), moment.civil.0)
    }
}

impl<const TAG: u8> Param<'_> for Moment<TAG> {
    const TAGS: Tags = Tags::of(&[Self::TAG]);
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        Self::of(args.first()?)
    }
}

impl<const TAG: u8> Returned for Moment<TAG> {
    const TAGS: Tags = Tags::of(&[Self::TAG]);
}

/// A `timezone` with no name, as seconds east of Greenwich. CPython has only one with no offset: `timezone.utc`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TimeZone(i32);

impl TimeZone {
    pub const UTC: TimeZone = TimeZone(0);

    #[inline]
    pub fn new(offset: TimeDelta) -> Outcome<TimeZone> {
        if offset.0.unsigned_abs() >= DAY as u64 {
            return Err(Failure::ValueError);
        }
        if offset.0 % SECOND == 0 { Ok(TimeZone((offset.0 / SECOND) as i32)) } else { Err(Failure::Decline) }
    }

    #[inline]
    pub fn offset(self) -> TimeDelta {
        TimeDelta(i64::from(self.0) * SECOND)
    }
}

macro_rules! in_one_word {
    ($($name:ident),*) => {$(
        impl $name {
            /// `value`, if it is of this type.
            #[inline]
            pub fn of(value: &Value) -> Option<$name> {
                (value.tag() == Tag::$name).then_some($name(value.bits() as _))
            }
        }

        impl From<$name> for Value {
            #[inline]
            fn from(value: $name) -> Value {
                Value::immediate(Tag::$name, 0, value.0 as u64)
            }
        }

        impl Param<'_> for $name {
            const TAGS: Tags = Tags::of(&[Tag::$name]);
            #[inline]
            fn take(args: &[Value]) -> Option<Self> {
                Self::of(args.first()?)
            }
        }

        impl Returned for $name {
            const TAGS: Tags = Tags::of(&[Tag::$name]);
        }
    )*};
}

in_one_word!(TimeDelta, TimeZone);
