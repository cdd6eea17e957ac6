"""Reading and writing dates and times."""

import locale
import random
import string
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check_model

ZONES = [None, UTC, timezone(timedelta(hours=5, minutes=30)), timezone(-timedelta(hours=8))]
FORMATS = [
    *("%Y-%m-%d", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d%H%M%S", "%y%j", "%Y%m%d", "%d%m%y", "%H%M", "%I:%M %p"),
    *("%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S.%f%z", "%a, %d %b %Y %H:%M:%S %Z", "%A (%w) [%u]\t%Y %%", "%c"),
    *("%x %X", "%Y年%m月%d日", "%S%f%M", "%p%I %y%Y", "%m %b"),
]


def random_moment(rng, zones=ZONES):
    moment = datetime(1001, 1, 1) + timedelta(rng.randrange(3_280_000), rng.randrange(86_400))
    return moment.replace(microsecond=rng.choice([0, 120_000, rng.randrange(10**6)]), tzinfo=rng.choice(zones))


def damaged(rng, text):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        new = rng.choice(
            ["", "", rng.choice("0123456789"), rng.choice("0369 \t\x1c:-+.,/TtZzW\0a"), rng.choice("٣ſ\ud800")]
        )
        text = text[:start] + new + text[start + rng.randrange(2) :]
    return text


def check_strptime(text, pattern, **options):
    return check_model("datetime.datetime.strptime", datetime.strptime, text, pattern, **options)


@pytest.mark.parametrize("pattern", FORMATS)
def test_strptime(pattern):
    rng = random.Random(pattern)
    for _ in range(40):
        text = random_moment(rng, [UTC] if "%Z" in pattern else ZONES[1:]).strftime(pattern)
        check_strptime(text, pattern)
        for variant in (text.swapcase(), text.replace("0", ""), text.replace(" ", " \n"), text.replace("/0", "/ ")):
            check_strptime(variant, pattern, may_decline=True)
        for _ in range(8):
            variant = damaged(rng, text)
            is_usual = variant.isascii() and not any(part in pattern for part in ("%z", "%Z", "%H", "%I", "%X", "%c"))
            check_strptime(variant, pattern, may_decline=not is_usual)


def test_strptime_with_arbitrary_formats():
    rng = random.Random(0)
    parts = [*(f"%{letter}" for letter in "YymdjHIMSfwubBaApzZUGcxX%Q"), *" -:.T0(\\%"]
    for _ in range(3000):
        pattern = "".join(rng.choices(parts, k=rng.randint(0, 5)))
        text = random_moment(rng, ZONES[1:]).strftime(pattern)
        check_strptime(rng.choice([text, text.replace("0", ""), damaged(rng, text)]), pattern, may_decline=True)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("0000-01-01", "%Y-%m-%d"),
        ("2023-02-29", "%Y-%m-%d"),
        ("2023 366", "%Y %j"),
        ("9999 366", "%Y %j"),
        ("23:59:60", "%H:%M:%S"),
        ("68", "%y"),
        ("69", "%y"),
        ("+2400", "%z"),
        ("-00:00", "%z"),
        ("Z", "%z"),
        ("z", "%z"),
        ("131", "%m%H"),
        ("", ""),
        ("n/a", "%d %b %Y"),
    ],
)
def test_strptime_at_the_edges(text, pattern):
    # From 3.15, an offset may be missing.
    check_strptime(text, pattern, may_decline=text == "z" and sys.version_info >= (3, 15))


def test_strptime_without_a_year_warns_from_3_13():
    for text in ("Feb 28", "Feb 29"):
        assert check_strptime(text, "%b %d", may_decline=True) == (sys.version_info < (3, 13))


def test_strftime():
    rng = random.Random(0)
    new_years = [datetime(year, 1, 1) + timedelta(days) for year in range(2015, 2022) for days in (-3, -1, 0, 2)]
    portable = " ".join(f"%{letter}" for letter in "aAbBcCdDefFgGhHIjmMnpRStTuUVwWxXyYzZ%") + "%%z"
    for moment in [*new_years, *(random_moment(rng) for _ in range(100))]:
        for value in (moment, moment.date(), moment.timetz()):
            name = f"datetime.{type(value).__name__}.strftime"
            check_model(name, type(value).strftime, value, portable)
            check_model(name, type(value).strftime, value, "%-d %-m %-I %-j %-y %-e %k %l é", may_decline=True)


def test_strftime_with_odd_formats():
    patterns = [f"%{flag}{letter}" for flag in ("", "-", ":", "E") for letter in string.ascii_letters + "%"]
    for value in (datetime(2024, 3, 5, 7, 8, 9, 10, timezone(timedelta(seconds=-3661))), datetime(999, 1, 1)):
        for pattern in [*patterns, "", "%", "a%", "%-", "a\0%d", "\ud800%d"]:
            check_model("datetime.datetime.strftime", datetime.strftime, value, pattern, may_decline=True)


@pytest.mark.parametrize("name", ["C.UTF-8", "en_US.UTF-8", "de_DE.UTF-8"])
def test_names_follow_the_locale(name):
    before = locale.setlocale(locale.LC_TIME)
    moment = datetime(2024, 3, 5, 17)
    check_model("datetime.datetime.strftime", datetime.strftime, moment, "%B")
    try:
        locale.setlocale(locale.LC_TIME, name)
    except locale.Error:
        pytest.skip("this locale is not installed")
    try:
        for pattern in ("%Y %B %a %p", "%x", "%Y%m%d"):
            check_model("datetime.datetime.strftime", datetime.strftime, moment, pattern, may_decline=True)
            check_strptime(moment.strftime(pattern), pattern, may_decline=pattern != "%Y%m%d")
    finally:
        locale.setlocale(locale.LC_TIME, before)


@pytest.mark.parametrize("kind", [date, datetime, time])
def test_iso_format(kind):
    rng = random.Random(kind.__name__)
    prefix = f"datetime.{kind.__name__}"
    for _ in range(400):
        moment = random_moment(rng)
        value = {date: moment.date(), datetime: moment, time: moment.timetz()}[kind]
        timespec = rng.choice(["auto", "hours", "minutes", "seconds", "milliseconds", "microseconds"])
        options = {date: {}, datetime: {"sep": rng.choice("T 0-"), "timespec": timespec}, time: {"timespec": timespec}}
        check_model(f"{prefix}.isoformat", kind.isoformat, value)
        check_model(f"{prefix}.isoformat", kind.isoformat, value, **options[kind])
        text = value.isoformat(**options[kind])
        compact = text.replace("-", "", 0 if kind is time else 2).replace(":", "")
        for variant in (text, compact, text.replace("+00:00", "Z")):
            check_model(f"{prefix}.fromisoformat", kind.fromisoformat, variant)
            for _ in range(4):
                check_model(f"{prefix}.fromisoformat", kind.fromisoformat, damaged(rng, variant), may_decline=True)
    for text in ("", "n/a", "Jan 5 2020"):
        check_model(f"{prefix}.fromisoformat", kind.fromisoformat, text)


zones = st.integers(-86_399, 86_399).map(lambda seconds: timezone(timedelta(seconds=seconds)))
spans = st.timedeltas(timedelta(-(10**8)), timedelta(10**8)) | st.integers(-3, 3).map(timedelta)


@settings(max_examples=60)
@given(st.datetimes(timezones=st.sampled_from(ZONES) | zones), spans, zones)
def test_str_repr_and_format(moment, span, zone):
    for value in (moment, moment.replace(microsecond=0), moment.date(), moment.timetz(), span, zone, UTC):
        check_model("str", str, value)
        check_model("repr", repr, [value])
        check_model("format", format, value, "")
        check_model("format", format, value, "%d %b", may_decline=moment.year <= 1000)
