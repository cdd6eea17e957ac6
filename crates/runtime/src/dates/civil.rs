//! The proleptic Gregorian calendar and the wall clock.

use super::{DAY, SECOND};
use crate::{Failure, Outcome};

const YEAR_SHIFT: u32 = 46;
const MONTH_SHIFT: u32 = 42;
const DAY_SHIFT: u32 = 37;
const HOUR_SHIFT: u32 = 32;
const MINUTE_SHIFT: u32 = 26;
const SECOND_SHIFT: u32 = 20;
const CLOCK: u64 = (1 << DAY_SHIFT) - 1;

const LAST_ORDINAL: i64 = 3_652_059;
/// Days are counted from March of the year zero, which puts each leap day last. This many precede ordinal zero.
const MARCH_TO_ORDINAL: u32 = 305;

/// Year, month, day, hour, minute, second and microsecond as bit fields, the year highest. Comparing two words
/// compares the times, and CPython's own fields convert with shifts alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Civil(pub(super) u64);

#[inline]
pub fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

impl Civil {
    /// The ordinal of the first day of 1970.
    pub const EPOCH_ORDINAL: i64 = 719_163;

    /// Midnight of a date.
    #[inline]
    pub fn from_date(year: i64, month: i64, day: i64) -> Outcome<Civil> {
        let last_day = match month {
            2 => 28 + i64::from(is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if (1..=9999).contains(&year) && (1..=12).contains(&month) && (1..=last_day).contains(&day) {
            Ok(Civil::valid_date(year as u32, month as u32, day as u32))
        } else {
            Err(Failure::ValueError)
        }
    }

    /// A time on no date.
    #[inline]
    pub fn from_clock(hour: i64, minute: i64, second: i64, microsecond: i64) -> Outcome<Civil> {
        let fits = |field: i64, limit: i64| (0..limit).contains(&field);
        if fits(hour, 24) && fits(minute, 60) && fits(second, 60) && fits(microsecond, SECOND) {
            Ok(Civil::valid_clock(hour as u32, minute as u32, second as u32, microsecond as u32))
        } else {
            Err(Failure::ValueError)
        }
    }

    /// As [`Civil::from_date`], for fields that are known to be in range.
    #[inline]
    pub(crate) const fn valid_date(year: u32, month: u32, day: u32) -> Civil {
        Civil((year as u64) << YEAR_SHIFT | (month as u64) << MONTH_SHIFT | (day as u64) << DAY_SHIFT)
    }

    /// As [`Civil::from_clock`], for fields that are known to be in range.
    #[inline]
    fn valid_clock(hour: u32, minute: u32, second: u32, microsecond: u32) -> Civil {
        Civil(u64::from(hour) << HOUR_SHIFT | u64::from(minute << MINUTE_SHIFT | second << SECOND_SHIFT | microsecond))
    }

    /// `None` outside the years 1 to 9999.
    #[inline]
    pub fn from_ordinal(ordinal: i64) -> Option<Civil> {
        if !(1..=LAST_ORDINAL).contains(&ordinal) {
            return None;
        }
        // In quarter days, centuries and years have whole mean lengths.
        let quarters = 4 * (ordinal as u32 + MARCH_TO_ORDINAL) + 3;
        let (century, in_century) = (quarters / 146_097, (quarters % 146_097) | 3);
        let (year, in_year) = (100 * century + in_century / 1461, in_century % 1461 / 4);
        let from_march = (5 * in_year + 2) / 153;
        let day = in_year - days_before(from_march) + 1;
        let (year, month) = if from_march < 10 { (year, from_march + 3) } else { (year + 1, from_march - 9) };
        Some(Civil::valid_date(year, month, day))
    }

    /// The inverse of [`Civil::since_epoch`]. `None` outside the years 1 to 9999.
    #[inline]
    pub fn from_epoch(microseconds: i64) -> Option<Civil> {
        let date = Civil::from_ordinal(microseconds.div_euclid(DAY) + Civil::EPOCH_ORDINAL)?;
        let in_day = microseconds.rem_euclid(DAY) as u64;
        let (seconds, fraction) = ((in_day / SECOND as u64) as u32, (in_day % SECOND as u64) as u32);
        Some(date.at(Civil::valid_clock(seconds / 3600, seconds / 60 % 60, seconds % 60, fraction)))
    }

    /// From the four bytes in which CPython stores and pickles a date.
    #[inline]
    pub fn from_date_state([high, low, month, day]: [u8; 4]) -> Civil {
        Civil::valid_date(u16::from_be_bytes([high, low]).into(), month.into(), day.into())
    }

    /// From the six bytes of a time.
    #[inline]
    pub fn from_clock_state([hour, minute, second, high, middle, low]: [u8; 6]) -> Civil {
        Civil::valid_clock(hour.into(), minute.into(), second.into(), u32::from_be_bytes([0, high, middle, low]))
    }

    /// The bytes of the date, and then those of the time.
    pub fn to_state(self) -> [u8; 10] {
        let (year, fraction) = (self.year(), self.microsecond());
        let (month, day, hour, minute, second) = (self.month(), self.day(), self.hour(), self.minute(), self.second());
        [year >> 8, year, month, day, hour, minute, second, fraction >> 16, fraction >> 8, fraction]
            .map(|byte| byte as u8)
    }

    /// This date, at the time of `clock`.
    #[inline]
    pub fn at(self, clock: Civil) -> Civil {
        Civil(self.date().0 | clock.clock().0)
    }

    #[inline]
    pub fn date(self) -> Civil {
        Civil(self.0 & !CLOCK)
    }

    #[inline]
    pub fn clock(self) -> Civil {
        Civil(self.0 & CLOCK)
    }

    #[inline]
    fn field(self, low: u32, high: u32) -> i64 {
        (self.0 >> low & ((1 << (high - low)) - 1)) as i64
    }

    #[inline]
    pub fn year(self) -> i64 {
        (self.0 >> YEAR_SHIFT) as i64
    }

    #[inline]
    pub fn month(self) -> i64 {
        self.field(MONTH_SHIFT, YEAR_SHIFT)
    }

    #[inline]
    pub fn day(self) -> i64 {
        self.field(DAY_SHIFT, MONTH_SHIFT)
    }

    #[inline]
    pub fn hour(self) -> i64 {
        self.field(HOUR_SHIFT, DAY_SHIFT)
    }

    #[inline]
    pub fn minute(self) -> i64 {
        self.field(MINUTE_SHIFT, HOUR_SHIFT)
    }

    #[inline]
    pub fn second(self) -> i64 {
        self.field(SECOND_SHIFT, MINUTE_SHIFT)
    }

    #[inline]
    pub fn microsecond(self) -> i64 {
        self.field(0, SECOND_SHIFT)
    }

    /// The first day of the year 1 is 1.
    #[inline]
    pub fn ordinal(self) -> i64 {
        let (year, month) = (self.year() as u32, self.month() as u32);
        let (year, from_march) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
        let before_year = 365 * year + year / 4 - year / 100 + year / 400;
        i64::from(before_year + days_before(from_march) + self.day() as u32 - 1 - MARCH_TO_ORDINAL)
    }

    /// Monday is 0.
    #[inline]
    pub fn weekday(self) -> i64 {
        i64::from((self.ordinal() as u32 + 6) % 7)
    }

    /// The first of January is 1.
    #[inline]
    pub fn day_of_year(self) -> i64 {
        self.ordinal() - Civil::valid_date(self.year() as u32, 1, 1).ordinal() + 1
    }

    /// The ISO year and week, which are those of the week's Thursday.
    pub fn iso_week(self) -> (i64, i64) {
        let thursday = Civil::from_ordinal(self.ordinal() + 3 - self.weekday());
        let thursday = thursday.expect("the calendar starts on a Monday and ends on a Friday");
        (thursday.year(), (thursday.day_of_year() + 6) / 7)
    }

    /// In microseconds.
    #[inline]
    pub fn since_midnight(self) -> i64 {
        ((self.hour() * 60 + self.minute()) * 60 + self.second()) * SECOND + self.microsecond()
    }

    /// Microseconds since 1970 began.
    #[inline]
    pub fn since_epoch(self) -> i64 {
        (self.ordinal() - Civil::EPOCH_ORDINAL) * DAY + self.since_midnight()
    }
}

/// The days in the first `months` months from March on. Every five of them have 153.
#[inline]
fn days_before(months: u32) -> u32 {
    (153 * months + 2) / 5
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinals_number_every_date() {
        let mut ordinal = 0;
        for year in 1..=9999 {
            for date in (1..=12).flat_map(|month| (1..=31).flat_map(move |day| Civil::from_date(year, month, day))) {
                ordinal += 1;
                assert!(date.ordinal() == ordinal && Civil::from_ordinal(ordinal) == Some(date), "{ordinal}");
            }
        }
        assert_eq!(ordinal, LAST_ORDINAL);
    }
}
