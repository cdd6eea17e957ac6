//! `timedelta`, and the operators on all the types of the `datetime` module.

use std::cmp::Ordering;

use num_integer::Integer;

use crate::dates::{self, Civil, DAY, Date, DateTime, DeltaSum, HOUR, MINUTE, SECOND, TimeDelta};
use crate::model::{Maybe, Model, Models, Param};
use crate::{Failure, Outcome, Tag, Tags, Tuple, Value};

pub(super) fn declare(models: &mut Models) {
    models.add(
        "datetime.timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0)",
        construct,
    );
    models.add("datetime.timedelta.days", TimeDelta::days);
    models.add("datetime.timedelta.seconds", TimeDelta::seconds);
    models.add("datetime.timedelta.microseconds", TimeDelta::microseconds);
    models.add("datetime.timedelta.total_seconds(self)", |delta: TimeDelta| delta.ratio(SECOND));
    models.add("operator.truth(a, /)", dates::truth).takes(0, dates::TAGS);
    declare_sums(models);
    declare_products(models);
    declare_comparisons(models);
}

/// An int or a float, as durations are given and scaled.
enum Amount {
    Int(i64),
    Float(f64),
}

impl Param<'_> for Amount {
    const TAGS: Tags = Tags::of(&[Tag::Bool, Tag::Int, Tag::Float, Tag::Float64]);
    #[inline]
    fn take(args: &[Value]) -> Option<Amount> {
        let value = args.first().filter(|value| Self::TAGS.has(value.tag()))?;
        Some(value.as_int().map_or(Amount::Float(f64::from_bits(value.bits())), Amount::Int))
    }
}

fn construct(
    days: Maybe<Amount>,
    seconds: Maybe<Amount>,
    microseconds: Maybe<Amount>,
    milliseconds: Maybe<Amount>,
    minutes: Maybe<Amount>,
    hours: Maybe<Amount>,
    weeks: Maybe<Amount>,
) -> Outcome<TimeDelta> {
    let amounts = [microseconds, milliseconds, seconds, minutes, hours, days, weeks];
    let mut sum = DeltaSum::default();
    for (amount, unit) in amounts.iter().zip([1, 1000, SECOND, MINUTE, HOUR, DAY, 7 * DAY]) {
        match amount.0 {
            Some(Amount::Int(count)) => sum.add_int(count, unit),
            Some(Amount::Float(count)) => sum.add_float(count, unit)?,
            None => {}
        }
    }
    sum.total()
}

fn declare_sums(models: &mut Models) {
    const ADD: &str = "operator.add(a, b, /)";
    const SUB: &str = "operator.sub(a, b, /)";
    models.add(ADD, |a: TimeDelta, b: TimeDelta| TimeDelta::checked(a.0.checked_add(b.0)));
    models.add(SUB, |a: TimeDelta, b: TimeDelta| TimeDelta::checked(a.0.checked_sub(b.0)));
    models.add("operator.neg(a, /)", |delta: TimeDelta| TimeDelta::checked(delta.0.checked_neg()));
    models.add("operator.pos(a, /)", |delta: TimeDelta| delta);
    models.add("abs(x, /)", |delta: TimeDelta| TimeDelta::checked(delta.0.checked_abs()));

    models.add(ADD, |date: Date, delta: TimeDelta| days_later(date, delta.days()));
    models.add(ADD, |delta: TimeDelta, date: Date| days_later(date, delta.days()));
    models.add(SUB, |date: Date, delta: TimeDelta| days_later(date, -delta.days()));
    models.add(SUB, |a: Date, b: Date| TimeDelta((a.civil.ordinal() - b.civil.ordinal()) * DAY));

    models.add(ADD, |moment: DateTime, delta: TimeDelta| later(moment, delta.0));
    models.add(ADD, |delta: TimeDelta, moment: DateTime| later(moment, delta.0));
    models.add(SUB, |moment: DateTime, delta: TimeDelta| later(moment, delta.0.saturating_neg()));
    models.add(SUB, |a: DateTime, b: DateTime| {
        (a.zone.is_some() == b.zone.is_some()).then(|| TimeDelta(a.instant() - b.instant())).ok_or(Failure::TypeError)
    });
}

#[inline]
fn days_later(date: Date, days: i64) -> Outcome<Date> {
    let civil = Civil::from_ordinal(date.civil.ordinal() + days).ok_or(Failure::OverflowError)?;
    Ok(Date::new(civil, None))
}

#[inline]
fn later(moment: DateTime, microseconds: i64) -> Outcome<DateTime> {
    let civil = Civil::from_epoch(moment.civil.since_epoch().saturating_add(microseconds));
    Ok(DateTime::new(civil.ok_or(Failure::OverflowError)?, moment.zone))
}

/// A NumPy float on the left would take the operation over, so these take only Python's own.
fn declare_products(models: &mut Models) {
    const MUL: &str = "operator.mul(a, b, /)";
    const DIV: &str = "operator.truediv(a, b, /)";
    const FLOOR_DIV: &str = "operator.floordiv(a, b, /)";
    models.add(MUL, |delta: TimeDelta, count: i64| TimeDelta::checked(delta.0.checked_mul(count)));
    models.add(MUL, |count: i64, delta: TimeDelta| TimeDelta::checked(delta.0.checked_mul(count)));
    models.add(MUL, TimeDelta::times);
    models.add(MUL, |factor: f64, delta: TimeDelta| delta.times(factor));
    models.add(DIV, |delta: TimeDelta, count: i64| delta.scaled(1, count.into()));
    models.add(DIV, TimeDelta::divided);
    models.add(DIV, |a: TimeDelta, b: TimeDelta| (b.0 != 0).then(|| a.ratio(b.0)).ok_or(Failure::ZeroDivisionError));
    models.add(FLOOR_DIV, |delta: TimeDelta, count: i64| divide(delta, count).map(|parts| TimeDelta(parts.0)));
    models.add(FLOOR_DIV, |a: TimeDelta, b: TimeDelta| divide(a, b.0).map(|parts| parts.0));
    models.add("operator.mod(a, b, /)", |a: TimeDelta, b: TimeDelta| divide(a, b.0).map(|parts| parts.1));
    models.add("divmod(x, y, /)", |a: TimeDelta, b: TimeDelta| {
        divide(a, b.0).map(|(count, rest)| Tuple::from_iter([Value::from(count), rest.into()]))
    });
}

#[inline]
fn divide(delta: TimeDelta, divisor: i64) -> Outcome<(i64, TimeDelta)> {
    match (delta.0, divisor) {
        (_, 0) => Err(Failure::ZeroDivisionError),
        (i64::MIN, -1) => Err(Failure::Decline),
        _ => {
            let (quotient, rest) = delta.0.div_mod_floor(&divisor);
            Ok((quotient, TimeDelta(rest)))
        }
    }
}

fn declare_comparisons(models: &mut Models) {
    let on_dates = |model: &mut Model| _ = model.takes(0, dates::TAGS).takes(1, dates::TAGS);
    on_dates(models.add("operator.eq(a, b, /)", dates::equal));
    on_dates(models.add("operator.ne(a, b, /)", |a, b| !dates::equal(a, b)));
    on_dates(models.add("operator.lt(a, b, /)", |a, b| dates::order(a, b).map(Ordering::is_lt)));
    on_dates(models.add("operator.le(a, b, /)", |a, b| dates::order(a, b).map(Ordering::is_le)));
    on_dates(models.add("operator.gt(a, b, /)", |a, b| dates::order(a, b).map(Ordering::is_gt)));
    on_dates(models.add("operator.ge(a, b, /)", |a, b| dates::order(a, b).map(Ordering::is_ge)));
}
