//! `date`, `datetime`, `time` and `timezone`. Their arithmetic is with [`super::timedelta`].

use crate::dates::show::{self, Precision, USUAL_LENGTH};
use crate::dates::strftime::strftime;
use crate::dates::{Civil, Date, DateTime, Moment, SECOND, Time, TimeDelta, TimeZone, is_leap, iso, strptime};
use crate::flag::COUNTED;
use crate::host::Hold;
use crate::model::{Maybe, Models};
use crate::{Failure, Outcome, Str, StrBuilder, Tag, Value, host};

type Field = Maybe<i64>;
type Zone = Maybe<Option<TimeZone>>;

pub(super) fn declare(models: &mut Models) {
    declare_constructors(models);
    declare_fields(models);
    declare_conversions(models);
    declare_zones(models);
    declare_text(models);
    models.add("calendar.isleap(year)", is_leap);
}

fn declare_constructors(models: &mut Models) {
    models.add("datetime.date(year, month, day)", |year, month, day| {
        replace_date(Date::new(FIRST, None), Maybe(Some(year)), Maybe(Some(month)), Maybe(Some(day)))
    });
    models.add(
        "datetime.time(hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)",
        |hour, minute, second, microsecond, zone, fold| {
            replace_time(Time::new(FIRST.clock(), None), hour, minute, second, microsecond, zone, fold)
        },
    );
    models.add(
        "datetime.datetime(year, month, day, hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)",
        |year, month, day, hour, minute, second, microsecond, zone, fold| {
            let date = [year, month, day].map(|field| Maybe(Some(field)));
            replace(DateTime::new(FIRST, None), date, [hour, minute, second, microsecond, fold], zone)
        },
    );
    models.add("datetime.date.replace(self, year=self.year, month=self.month, day=self.day)", replace_date);
    models.add(
        "datetime.time.replace(self, hour=self.hour, minute=self.minute, second=self.second, \
         microsecond=self.microsecond, tzinfo=self.tzinfo, *, fold=self.fold)",
        replace_time,
    );
    models.add(
        "datetime.datetime.replace(self, year=self.year, month=self.month, day=self.day, hour=self.hour, \
         minute=self.minute, second=self.second, microsecond=self.microsecond, tzinfo=self.tzinfo, *, fold=self.fold)",
        |moment, year, month, day, hour, minute, second, microsecond, zone, fold| {
            replace(moment, [year, month, day], [hour, minute, second, microsecond, fold], zone)
        },
    );
    models
        .add("datetime.datetime.combine(date, time, tzinfo=time.tzinfo)", |date: &Value, time: Time, zone: Zone| {
            let civil = Date::unpack(date).civil.at(time.civil);
            DateTime { civil, zone: zone.0.unwrap_or(time.zone), fold: time.fold }
        })
        .takes(0, Tag::Date | Tag::DateTime);
}

const FIRST: Civil = Civil::valid_date(1, 1, 1);

#[inline]
fn replace(moment: DateTime, date: [Field; 3], clock: [Field; 5], zone: Zone) -> Outcome<DateTime> {
    fit_c_ints(&clock)?;
    let ([year, month, day], [hour, minute, second, microsecond, fold]) = (date, clock);
    let date = replace_date(Date::new(moment.civil.date(), None), year, month, day)?;
    let time = replace_time(timetz(moment), hour, minute, second, microsecond, zone, fold)?;
    Ok(DateTime { civil: date.civil.at(time.civil), zone: time.zone, fold: time.fold })
}

#[inline]
fn replace_date(Date { civil, .. }: Date, year: Field, month: Field, day: Field) -> Outcome<Date> {
    let [year, month, day] = filled([year, month, day], [civil.year(), civil.month(), civil.day()])?;
    Ok(Date::new(Civil::from_date(year, month, day)?, None))
}

#[inline]
fn replace_time(
    old: Time,
    hour: Field,
    minute: Field,
    second: Field,
    microsecond: Field,
    zone: Zone,
    fold: Field,
) -> Outcome<Time> {
    let defaults = [old.civil.hour(), old.civil.minute(), old.civil.second(), old.civil.microsecond(), old.fold.into()];
    let [hour, minute, second, microsecond, fold] = filled([hour, minute, second, microsecond, fold], defaults)?;
    if !matches!(fold, 0 | 1) {
        return Err(Failure::ValueError);
    }
    let civil = Civil::from_clock(hour, minute, second, microsecond)?;
    Ok(Time { civil, zone: zone.0.unwrap_or(old.zone), fold: fold == 1 })
}

#[inline]
fn filled<const N: usize>(fields: [Field; N], defaults: [i64; N]) -> Outcome<[i64; N]> {
    fit_c_ints(&fields)?;
    Ok(std::array::from_fn(|index| fields[index].0.unwrap_or(defaults[index])))
}

/// CPython converts every argument to a C int before it checks the range of any.
#[inline]
fn fit_c_ints(fields: &[Field]) -> Outcome<()> {
    let all_fit = fields.iter().filter_map(|field| field.0).all(|field| i32::try_from(field).is_ok());
    if all_fit { Ok(()) } else { Err(Failure::Decline) }
}

fn declare_fields(models: &mut Models) {
    /// Declares each model for `datetime` and for the type that has only this half of it.
    macro_rules! shared {
        ($type:ident $class:literal: $($name:literal => |$moment:ident| $body:expr,)*) => {$(
            models.add(concat!("datetime.", $class, ".", $name), |$moment: $type| $body);
            models.add(concat!("datetime.datetime.", $name), |$moment: DateTime| $body);
        )*};
    }
    shared! { Date "date":
        "year" => |date| date.civil.year(),
        "month" => |date| date.civil.month(),
        "day" => |date| date.civil.day(),
        "weekday(self)" => |date| date.civil.weekday(),
        "isoweekday(self)" => |date| date.civil.weekday() + 1,
        "toordinal(self)" => |date| date.civil.ordinal(),
    }
    shared! { Time "time":
        "hour" => |time| time.civil.hour(),
        "minute" => |time| time.civil.minute(),
        "second" => |time| time.civil.second(),
        "microsecond" => |time| time.civil.microsecond(),
        "fold" => |time| i64::from(time.fold),
        "utcoffset(self)" => |time| time.zone.map(TimeZone::offset),
        "tzname(self)" => |time| time.zone.map(zone_name),
        "dst(self)" => |_time| (),
    }
    models.add("datetime.time.tzinfo", tzinfo).takes(0, Tag::Time).returns(Tag::TimeZone | Tag::None);
    models.add("datetime.datetime.tzinfo", tzinfo).takes(0, Tag::DateTime).returns(Tag::TimeZone | Tag::None);
}

/// The zone of a value that arrived as an object keeps its identity.
fn tzinfo(moment: &Value) -> Outcome<Value> {
    let zone = DateTime::unpack(moment).zone;
    let Some(object) = moment.object().filter(|_| zone.is_some()) else { return Ok(zone.into()) };
    let hold = if moment.has(COUNTED) { Hold::Counted } else { Hold::Pinned };
    // SAFETY: the object is aware. What keeps it alive without a count does the same for its zone.
    let zone = unsafe { (host::get().tzinfo)(object, hold) };
    if zone.tag() == Tag::TimeZone { Ok(zone) } else { Err(Failure::Decline) }
}

fn declare_conversions(models: &mut Models) {
    models.add("datetime.datetime.date(self)", |moment: DateTime| Date::new(moment.civil.date(), None));
    models.add("datetime.datetime.time(self)", |moment: DateTime| Time { zone: None, ..timetz(moment) });
    models.add("datetime.datetime.timetz(self)", timetz);
    models.add("datetime.date.fromordinal(ordinal, /)", from_ordinal::<{ Tag::Date as u8 }>);
    models.add("datetime.datetime.fromordinal(ordinal, /)", from_ordinal::<{ Tag::DateTime as u8 }>);
    models.add("datetime.date.fromisocalendar(year, week, day)", from_iso_week::<{ Tag::Date as u8 }>);
    models.add("datetime.datetime.fromisocalendar(year, week, day)", from_iso_week::<{ Tag::DateTime as u8 }>);
}

#[inline]
fn timetz(moment: DateTime) -> Time {
    Time { civil: moment.civil.clock(), zone: moment.zone, fold: moment.fold }
}

fn from_ordinal<const TAG: u8>(ordinal: i64) -> Outcome<Moment<TAG>> {
    Civil::from_ordinal(ordinal).map(|civil| Moment::new(civil, None)).ok_or(Failure::Decline)
}

fn from_iso_week<const TAG: u8>(year: i64, week: i64, day: i64) -> Outcome<Moment<TAG>> {
    let in_first_week = Civil::from_date(year, 1, 4).map_err(|_| Failure::Decline)?;
    if !(1..=53).contains(&week) || !(1..=7).contains(&day) {
        return Err(Failure::Decline);
    }
    let moment = from_ordinal(in_first_week.ordinal() - in_first_week.weekday() + (week - 1) * 7 + day - 1)?;
    if moment.civil.iso_week() == (year, week) { Ok(moment) } else { Err(Failure::ValueError) }
}

/// Whatever needs the local zone is left to CPython.
fn declare_zones(models: &mut Models) {
    let timestamps = Tag::Int | Tag::Float | Tag::Float64;
    models.add("datetime.timezone(offset)", TimeZone::new);
    models.add("datetime.timezone.utcoffset(self, dt, /)", |zone: TimeZone, _: Option<DateTime>| zone.offset());
    models.add("datetime.timezone.tzname(self, dt, /)", |zone: TimeZone, _: Option<DateTime>| zone_name(zone));
    models
        .add("datetime.datetime.fromtimestamp(timestamp, tz)", |seconds: &Value, zone: TimeZone| {
            in_zone(from_timestamp(seconds)?, zone)
        })
        .takes(0, timestamps);
    models
        .add("datetime.datetime.utcfromtimestamp(timestamp, /)", |seconds: &Value| {
            if host::get().minor_version >= 12 {
                // It warns that it is deprecated.
                return Err(Failure::Decline);
            }
            Ok(DateTime { zone: None, ..in_zone(from_timestamp(seconds)?, TimeZone::UTC)? })
        })
        .takes(0, timestamps);
    models.add("datetime.datetime.timestamp(self)", |moment: DateTime| {
        moment.zone.map(|_| TimeDelta(moment.instant()).ratio(SECOND)).ok_or(Failure::Decline)
    });
    models.add("datetime.datetime.astimezone(self, tz)", |moment: DateTime, zone: TimeZone| {
        // The fold is kept only if the two zones are one object, which a native zone does not tell.
        let is_known = moment.zone.is_some_and(|own| own != zone || !moment.fold);
        if is_known { in_zone(moment.instant(), zone) } else { Err(Failure::Decline) }
    });
}

/// Microseconds since the epoch.
#[inline]
fn from_timestamp(seconds: &Value) -> Outcome<i64> {
    let (whole, fraction) = match (seconds.as_int(), f64::from_bits(seconds.bits())) {
        (Some(whole), _) => (whole, 0),
        (None, real) if real.abs() < 1e12 => {
            let whole = real as i64;
            (whole, ((real - whole as f64) * SECOND as f64).round_ties_even() as i64)
        }
        _ => return Err(Failure::Decline),
    };
    whole.checked_mul(SECOND).map(|whole| whole + fraction).ok_or(Failure::Decline)
}

/// CPython goes by way of a `datetime` in UTC, so that one has to exist too.
#[inline]
fn in_zone(instant: i64, zone: TimeZone) -> Outcome<DateTime> {
    let civil = Civil::from_epoch(instant).and_then(|_| Civil::from_epoch(instant + zone.offset().0));
    civil.map(|civil| DateTime::new(civil, Some(zone))).ok_or(Failure::Decline)
}

fn zone_name(zone: TimeZone) -> Str {
    written(|out| show::zone_name(out, zone))
}

fn declare_text(models: &mut Models) {
    models.add("datetime.date.fromisoformat(date_string, /)", |text: &Str| iso::date(text.bytes()));
    models.add("datetime.datetime.fromisoformat(date_string, /)", |text: &Str| iso::datetime(text.bytes()));
    models.add("datetime.time.fromisoformat(time_string, /)", |text: &Str| iso::time(text.bytes()));
    models.add("datetime.datetime.strptime(date_string, format, /)", strptime::parse);
    models.add("datetime.date.strftime(self, format)", strftime).takes(0, Tag::Date);
    models.add("datetime.datetime.strftime(self, format)", strftime).takes(0, Tag::DateTime);
    models.add("datetime.time.strftime(self, format)", strftime).takes(0, Tag::Time);
    models.add("datetime.date.isoformat(self)", |date: Date| written(|out| show::date(out, date.civil)));
    models.add("datetime.time.isoformat(self, timespec='auto')", |time: Time, timespec: Maybe<&Str>| {
        precision(timespec).map(|precision| written(|out| show::time(out, time, precision)))
    });
    models.add(
        "datetime.datetime.isoformat(self, sep='T', timespec='auto')",
        |moment: DateTime, separator: Maybe<&Str>, timespec: Maybe<&Str>| {
            let &[separator] = separator.0.map_or(b"T".as_slice(), Str::bytes) else { return Err(Failure::Decline) };
            precision(timespec).map(|precision| written(|out| show::datetime(out, moment, separator, precision)))
        },
    );
}

#[inline]
fn precision(timespec: Maybe<&Str>) -> Outcome<Precision> {
    timespec.0.map_or(Some(Precision::Auto), |name| Precision::named(name.bytes())).ok_or(Failure::Decline)
}

#[inline]
fn written(write: impl FnOnce(&mut StrBuilder)) -> Str {
    let mut out = StrBuilder::with_capacity(USUAL_LENGTH);
    write(&mut out);
    out.finish()
}
