//! The types of `datetime`. They are taken from its C half, because test tools replace the names in the other.

use std::ffi::c_int;
use std::ptr;

use augury_runtime::dates::{Civil, DAY, Date, DateTime, HOUR, SECOND, Time, TimeDelta, TimeZone};
use augury_runtime::host::{Hold, Object};
use augury_runtime::{Tag, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::Form;
use crate::boxing::Owned;

macro_rules! forms {
    ($($form:ident: $tag:ident $name:literal, $read:ident, $make:ident, $sample:expr;)*) => {$(
        pub(super) const $form: Form = Form {
            tag: Tag::$tag,
            module: "_datetime",
            name: $name,
            verify: |class| verify(class, &$form, $sample.into()),
            // SAFETY: the object is an exact instance, and `verify` has loaded the C API.
            unbox: |object, _| unsafe { $read(object) }.map(Value::from),
            to_object: |value, _| {
                let value = $tag::of(value).expect("a form is given values with its tag");
                // SAFETY: the caller holds the GIL.
                unsafe { load_api().and_then(|()| $make(value)) }.map_or(ptr::null_mut(), Owned::leak)
            },
        };
    )*};
}

forms! {
    DATE: Date "date", read_date, make_date, Date::new(sample().civil.date(), None);
    DATE_TIME: DateTime "datetime", read_datetime, make_datetime, sample();
    TIME: Time "time", read_time, make_time, Time { civil: sample().civil.clock(), zone: sample().zone, fold: true };
    TIME_DELTA: TimeDelta "timedelta", read_delta, make_delta, TimeDelta(-sample().instant());
    TIME_ZONE: TimeZone "timezone", read_zone, make_zone, sample().zone;
}

/// A value in which no two fields are alike.
fn sample() -> DateTime {
    let civil = Civil::from_date_state([7, 200, 11, 29]).at(Civil::from_clock_state([23, 58, 57, 1, 2, 3]));
    DateTime { civil, zone: TimeZone::new(TimeDelta(-5 * HOUR)).ok(), fold: true }
}

/// Whether an object that the C API makes reads back as the same value.
fn verify(class: &Bound<'_, PyType>, form: &Form, sample: Value) -> PyResult<bool> {
    // SAFETY: the class proves the GIL, and the reference is new.
    let object = unsafe { Bound::from_owned_ptr_or_err(class.py(), (form.to_object)(&sample, class.as_ptr())) }?;
    let zone_class = class.py().import("_datetime")?.getattr("timezone")?;
    if !object.is_exact_instance(class) || zone_class.getattr("__basicsize__")?.ne(size_of::<ZoneObject>())? {
        return Ok(false);
    }
    // SAFETY: the object is an exact instance.
    let value = unsafe { (form.unbox)(object.as_ptr(), Hold::Pinned) };
    Ok(value.is_some_and(|value| (value.head(), value.bits()) == (sample.head(), sample.bits())))
}

/// The host's service of this name.
pub(crate) unsafe fn tzinfo(object: Object, hold: Hold) -> Value {
    // SAFETY: the object is an aware `datetime` or `time` that was unboxed, so the C API is loaded.
    unsafe {
        let zone = if ffi::Py_TYPE(object.cast()) == (*ffi::PyDateTimeAPI()).TimeType {
            (*object.cast::<ffi::PyDateTime_Time>()).tzinfo
        } else {
            (*object.cast::<ffi::PyDateTime_DateTime>()).tzinfo
        };
        crate::unbox(zone, hold)
    }
}

/// The layout of a `timezone`, which no public header gives.
#[repr(C)]
struct ZoneObject {
    base: PyObject,
    offset: *mut PyObject,
    name: *mut PyObject,
}

// The readers take an exact instance, and need the C API loaded but not the GIL. They name one field at a time,
// since a naive object is shorter than its structure.

#[inline]
unsafe fn read_date(object: *mut PyObject) -> Option<Date> {
    // SAFETY: the object is a `date`.
    Some(Date::new(Civil::from_date_state(unsafe { (*object.cast::<ffi::PyDateTime_Date>()).data }), None))
}

#[inline]
unsafe fn read_datetime(object: *mut PyObject) -> Option<DateTime> {
    let object = object.cast::<ffi::PyDateTime_DateTime>();
    // SAFETY: the object is a `datetime`. Its fold lies in what is padding in the shorter structure.
    unsafe {
        let zone = if (*object).hastzinfo != 0 { Some(read_zone((*object).tzinfo)?) } else { None };
        let state = (*object).data;
        let civil = Civil::from_date_state(*state.first_chunk()?).at(Civil::from_clock_state(*state.last_chunk()?));
        Some(DateTime { civil, zone, fold: (*object).fold != 0 })
    }
}

#[inline]
unsafe fn read_time(object: *mut PyObject) -> Option<Time> {
    let object = object.cast::<ffi::PyDateTime_Time>();
    // SAFETY: the object is a `time`. Its fold lies in what is padding in the shorter structure.
    unsafe {
        let zone = if (*object).hastzinfo != 0 { Some(read_zone((*object).tzinfo)?) } else { None };
        Some(Time { civil: Civil::from_clock_state((*object).data), zone, fold: (*object).fold != 0 })
    }
}

#[inline]
unsafe fn read_delta(object: *mut PyObject) -> Option<TimeDelta> {
    let object = object.cast::<ffi::PyDateTime_Delta>();
    // SAFETY: the object is a `timedelta`.
    let [days, seconds, fraction] =
        unsafe { [(*object).days, (*object).seconds, (*object).microseconds] }.map(i64::from);
    days.checked_mul(DAY)?.checked_add(seconds * SECOND + fraction).map(TimeDelta)
}

/// Takes any `tzinfo`.
#[inline]
unsafe fn read_zone(object: *mut PyObject) -> Option<TimeZone> {
    // SAFETY: the C API is loaded, and each layout is read only for its exact type.
    unsafe {
        let api = &*ffi::PyDateTimeAPI();
        if object == api.TimeZone_UTC {
            return Some(TimeZone::UTC);
        }
        let zone = object.cast::<ZoneObject>();
        let is_plain = ffi::Py_TYPE(object) == ffi::Py_TYPE(api.TimeZone_UTC)
            && (*zone).name.is_null()
            && ffi::Py_TYPE((*zone).offset) == api.DeltaType;
        if is_plain { TimeZone::new(read_delta((*zone).offset)?).ok() } else { None }
    }
}

// What follows needs the GIL, and sets an exception if it gives `None`. The makers need the C API loaded.

#[inline]
unsafe fn load_api() -> Option<()> {
    // SAFETY: the caller holds the GIL.
    unsafe {
        ffi::PyDateTime_IMPORT();
        (!ffi::PyDateTimeAPI().is_null()).then_some(())
    }
}

fn fields(civil: Civil) -> [c_int; 7] {
    [civil.year(), civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second(), civil.microsecond()]
        .map(|field| field as c_int)
}

unsafe fn make_date(date: Date) -> Option<Owned> {
    let [year, month, day, ..] = fields(date.civil);
    // SAFETY: as the caller promises.
    unsafe {
        let api = &*ffi::PyDateTimeAPI();
        Owned::new((api.Date_FromDate)(year, month, day, api.DateType))
    }
}

unsafe fn make_datetime(moment: DateTime) -> Option<Owned> {
    let [year, month, day, hour, minute, second, fraction] = fields(moment.civil);
    // SAFETY: as the caller promises.
    unsafe {
        let (api, zone, fold) = (&*ffi::PyDateTimeAPI(), make_tzinfo(moment.zone)?, moment.fold.into());
        let make = api.DateTime_FromDateAndTimeAndFold;
        Owned::new(make(year, month, day, hour, minute, second, fraction, zone.get(), fold, api.DateTimeType))
    }
}

unsafe fn make_time(time: Time) -> Option<Owned> {
    let [.., hour, minute, second, fraction] = fields(time.civil);
    // SAFETY: as the caller promises.
    unsafe {
        let (api, zone, fold) = (&*ffi::PyDateTimeAPI(), make_tzinfo(time.zone)?, time.fold.into());
        Owned::new((api.Time_FromTimeAndFold)(hour, minute, second, fraction, zone.get(), fold, api.TimeType))
    }
}

unsafe fn make_delta(delta: TimeDelta) -> Option<Owned> {
    let [days, seconds, fraction] = [delta.days(), delta.seconds(), delta.microseconds()].map(|part| part as c_int);
    // SAFETY: as the caller promises. The parts are already normalized.
    unsafe {
        let api = &*ffi::PyDateTimeAPI();
        Owned::new((api.Delta_FromDelta)(days, seconds, fraction, 0, api.DeltaType))
    }
}

unsafe fn make_tzinfo(zone: Option<TimeZone>) -> Option<Owned> {
    // SAFETY: as the caller promises.
    unsafe { zone.map_or_else(|| Owned::new(ffi::Py_NewRef(ffi::Py_None())), |zone| make_zone(zone)) }
}

unsafe fn make_zone(zone: TimeZone) -> Option<Owned> {
    // SAFETY: as the caller promises.
    unsafe {
        if zone == TimeZone::UTC {
            return Owned::new(ffi::Py_NewRef(ffi::PyDateTime_TimeZone_UTC()));
        }
        Owned::new(ffi::PyTimeZone_FromOffset(make_delta(zone.offset())?.get()))
    }
}
