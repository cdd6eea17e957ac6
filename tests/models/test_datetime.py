"""The fields, conversions and arithmetic of the `datetime` module."""

import calendar
import operator
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check_model

from augury import _native

few = settings(max_examples=60)

EAST = timezone(timedelta(hours=5, minutes=30))
WEST = timezone(-timedelta(hours=23, minutes=59, seconds=59))
NOON = datetime(2024, 2, 29, 12)
MOMENTS = [
    *(date.min, date.max, NOON.date(), date(1900, 3, 1), datetime.min, datetime.max, NOON, NOON.replace(fold=1)),
    *(NOON.replace(tzinfo=UTC), datetime(2024, 2, 29, 17, 30, tzinfo=EAST, fold=1), datetime(1969, 12, 31, 1, 2, 3, 4)),
    *(datetime.min.replace(tzinfo=EAST), datetime.max.replace(tzinfo=WEST), time.min, time.max, time(12, fold=1)),
    *(time(12, tzinfo=UTC), time(17, 30, tzinfo=EAST, fold=1), time(0, 0, 1, tzinfo=EAST), time(23, tzinfo=WEST)),
]
DELTAS = [timedelta(microseconds=n) for n in (0, 1, -1, 3, 5, -7, 10**6, 86_400 * 10**6, -(10**11), 2**53 + 1, 10**17)]
VALUES = [*MOMENTS, *DELTAS, UTC, EAST, WEST]

zones = st.integers(-86_399, 86_399).map(lambda seconds: timezone(timedelta(seconds=seconds))) | st.just(UTC)
datetimes = st.datetimes(timezones=st.none() | zones)
inner_datetimes = st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=zones)
deltas = st.timedeltas(timedelta(-(10**6)), timedelta(10**6)) | st.sampled_from(DELTAS)


def check_method(value, name, *args, **kwargs):
    kind = type(value)
    return check_model(f"datetime.{kind.__name__}.{name}", getattr(kind, name), value, *args, **kwargs)


def check_operator(name, *args, **options):
    return check_model(f"operator.{name}", getattr(operator, name), *args, **options)


def check_fields(value):
    for name in ("year", "month", "day", "hour", "minute", "second", "microsecond", "fold", "tzinfo"):
        if hasattr(value, name):
            check_model(f"datetime.{type(value).__name__}.{name}", operator.attrgetter(name), value)
    for name in ("weekday", "isoweekday", "toordinal", "utcoffset", "tzname", "dst", "date", "time", "timetz"):
        if hasattr(value, name):
            check_method(value, name)


def test_fields_at_the_edges():
    for value in MOMENTS:
        check_fields(value)


@few
@given(datetimes)
def test_fields(value):
    check_fields(value)
    check_model("calendar.isleap", calendar.isleap, value.year - 5000)
    for kind in (date, datetime):
        check_model(f"datetime.{kind.__name__}.fromordinal", kind.fromordinal, value.toordinal())
        check_model(f"datetime.{kind.__name__}.fromisocalendar", kind.fromisocalendar, *value.isocalendar())
    check_model("datetime.date.fromisocalendar", date.fromisocalendar, value.year % 9000 + 1, week=53, day=1)
    check_model("datetime.datetime.combine", datetime.combine, NOON, value.timetz())
    check_model("datetime.datetime.combine", datetime.combine, value.date(), value.timetz(), tzinfo=None)


@pytest.mark.parametrize("name", ["year", "month", "day", "hour", "minute", "second", "microsecond", "fold"])
def test_each_field_is_checked(name):
    day = {"year": 2024, "month": 2, "day": 29}
    for number in (-1, 0, 1, True, 2, 12, 13, 23, 24, 29, 30, 59, 60, 1900, 9999, 10_000, 999_999, 10**6, 2**31, 2**40):
        options = {name: number, "may_decline": number >= 2**31}
        check_model("datetime.datetime", datetime, **day | options)
        check_method(NOON.replace(tzinfo=EAST, fold=1), "replace", **options)
        if name in day:
            check_model("datetime.date", date, **day | options)
            check_method(NOON.date(), "replace", **options)
        else:
            check_model("datetime.time", time, **options, tzinfo=UTC)
            check_method(time(1, 2, 3, 4, EAST), "replace", **options, tzinfo=None)


def test_an_overflow_comes_before_a_range_error():
    assert not check_model("datetime.datetime", datetime, 0, 1, 1, 2**40, may_decline=True)


def test_zones():
    for seconds in (0, 1, -1, 3600, 86_399, -86_399, 86_400, -86_400):
        check_model("datetime.timezone", timezone, timedelta(seconds=seconds))
    for zone in (UTC, EAST, WEST):
        check_method(zone, "utcoffset", None)
        check_method(zone, "tzname", NOON)
    assert _native.call_model("datetime.timezone", [timedelta(0)], {}, True)[1] is UTC
    assert _native.call_model("datetime.datetime.tzinfo", [NOON.replace(tzinfo=EAST)], {}, False)[1] is EAST
    assert _native.call_model("datetime.time.tzinfo", [time(tzinfo=EAST)], {}, False)[1] is EAST


def test_what_does_not_fit_stays_an_object():
    class Later(datetime):
        pass

    strange = [timezone(timedelta(0), "Z"), timezone(timedelta(microseconds=1)), tzinfo()]
    for value in [Later(2024, 1, 1), *(NOON.replace(tzinfo=zone) for zone in strange)]:
        assert _native.call_model("datetime.datetime.year", [value], {}, False)[0] == "no model"
    assert _native.call_model("datetime.timedelta.days", [timedelta.max], {}, False)[0] == "no model"


@few
@given(inner_datetimes, zones, st.floats(-6e10, 2e11) | st.integers(-(10**9), 10**9) | st.floats(-2, 2))
def test_timestamps(value, zone, seconds):
    check_method(value, "timestamp")
    check_method(value, "astimezone", zone, may_decline=value.fold == 1)
    check_model("datetime.datetime.fromtimestamp", datetime.fromtimestamp, seconds, tz=zone)


def test_timestamps_at_the_edges():
    for seconds in (0.5e-6, 1.5e-6, -0.5e-6, -1.5e-6, 0.9999995, -0.9999995, 253_402_300_799, -62_135_596_800):
        check_model("datetime.datetime.fromtimestamp", datetime.fromtimestamp, seconds, UTC)
    for seconds in (float("nan"), float("inf"), 1e18, 2**62, 253_402_300_800, -62_135_596_801):
        for zone in (EAST, WEST):
            check_model("datetime.datetime.fromtimestamp", datetime.fromtimestamp, seconds, zone, may_decline=True)
    check_model("datetime.datetime.utcfromtimestamp", datetime.utcfromtimestamp, 1.5, may_decline=True)
    for value in (value for value in MOMENTS if isinstance(value, datetime)):
        check_method(value, "timestamp", may_decline=value.tzinfo is None)
        for zone in (UTC, EAST, WEST):
            check_method(value, "astimezone", zone, may_decline=True)


amounts = st.integers(-(10**5), 10**5) | st.floats(-1e5, 1e5) | st.sampled_from([0.5, -0.5, 1.5, 2.5, 5e-4, 5e-7, True])
UNITS = ["days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"]


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(UNITS), amounts))
def test_timedelta(arguments):
    check_model("datetime.timedelta", timedelta, **arguments)


def test_timedelta_rounds_ties_to_even():
    for whole in range(-3, 4):
        for half in (-1.5, -0.5, 0.5, 1.5):
            check_model("datetime.timedelta", timedelta, microseconds=whole + half)
            check_model("datetime.timedelta", timedelta, microseconds=half, milliseconds=whole / 2000)
    for days in (float("nan"), float("inf"), 1e300, 10**9, 2 * 10**8):
        assert not check_model("datetime.timedelta", timedelta, days, may_decline=True)


@few
@given(deltas, deltas, st.integers(-20, 20), st.floats(-20, 20))
def test_durations(a, b, count, factor):
    for name in ("days", "seconds", "microseconds"):
        check_model(f"datetime.timedelta.{name}", operator.attrgetter(name), a)
    check_method(a, "total_seconds")
    for name in ("neg", "pos", "truth"):
        check_operator(name, a)
    for name in ("add", "sub", "truediv", "floordiv", "mod"):
        check_operator(name, a, b)
    check_model("abs", abs, a)
    check_model("divmod", divmod, a, b)
    check_operator("floordiv", a, count)
    for number in (count, count / 2, factor):
        for name, *operands in (("mul", a, number), ("mul", number, a), ("truediv", a, number)):
            check_operator(name, *operands, may_decline=0 < abs(number) < 0.05)


def test_durations_at_the_edges():
    for delta in (*DELTAS, timedelta(microseconds=2**63 - 1), timedelta(microseconds=-(2**63))):
        for other in (-1, 2**62, float("nan"), float("-inf"), 1e-300, 1e30, -0.0, *DELTAS[:3], delta, NOON):
            for name in ("add", "mul", "truediv", "floordiv", "mod"):
                check_operator(name, delta, other, may_decline=True)
        check_operator("sub", NOON, delta, may_decline=True)


@few
@given(datetimes, datetimes, deltas)
def test_arithmetic(a, b, delta):
    for left, right in ((a, b), (a.date(), b.date())):
        check_operator("sub", left, right)
        check_operator("add", left, delta)
        check_operator("add", delta, left)
        check_operator("sub", left, delta)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparison(name):
    for left in VALUES:
        for right in VALUES:
            check_operator(name, left, right)


def test_in_containers():
    check_model("set", set, VALUES)
    for value in VALUES:
        check_operator("truth", value)
        check_operator("getitem", {key: position for position, key in enumerate(VALUES)}, value)
        check_operator("contains", VALUES[::2], value)
