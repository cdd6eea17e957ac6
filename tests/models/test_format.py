"""`repr`, `str`, `format`, `%` and `str.format`."""

import datetime
import math
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st
from number_samples import FLOATS, INTS, NUMBERS, any_float, any_number, seeded
from support import check_model

TEXTS = ["", "a", "héllo wörld", "it's", "\U0001f600\ud800"]
OTHERS = [None, b"a'\xff", [1, "a"], (2,), {"k": 1.5}, datetime.date(2020, 1, 2)]

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.text(st.characters())
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner) | st.frozensets(st.integers())
    ),
    max_leaves=6,
)


def joined(generator, *choices):
    return "".join(generator.choice(choice) for choice in choices)


def any_value(generator):
    return generator.choice(
        [any_number(generator), any_float(generator), *map(generator.choice, [INTS[:-1], FLOATS, TEXTS])]
    )


@given(values)
def test_repr(value):
    for function in (repr, str, ascii, format):
        check_model(function.__name__, function, value)


def test_repr_of_edge_cases():
    powers = [2.0**exponent for exponent in range(-1074, 1024)] + [10.0**exponent for exponent in range(-30, 30)]
    quoted = ["'", '"', "'\"", "\\\t\n\r\x7f\x80\xad"]
    for value in [*NUMBERS, *powers, *seeded(any_float, 10), *TEXTS, *OTHERS, *quoted, set(), {1}, frozenset(), ()]:
        check_model("repr", repr, value)
        check_model("str", str, value)


def test_a_list_that_holds_itself_declines():
    items = []
    items.append(items)
    assert not check_model("repr", repr, items, may_decline=True)


def test_specification():
    def case(generator):
        spec = joined(
            generator,
            ["", "", "", "<", ">", "^", "=", "*<", "é^", "0=", "0>"],
            ["", "", "", "+", "-", " "],
            ["", "", "", "", "z"],
            ["", "", "", "#"],
            ["", "", "0"],
            ["", "", "1", "8", "9", "12", "30"],
            ["", "", "", ",", "_"],
            ["", "", "", ".0", ".1", ".2", ".6", ".17", ".30"],
            ["", "", "", *"ffddsxXboeEFggG%"],
        )
        return any_value(generator), spec

    for value, spec in seeded(case, 50):
        check_model("format", format, value, spec)
    for value in [65, 0x1F600, -1, *OTHERS]:
        for spec in ("c", "05c", "<3c", "+c", "%Y", ",_", ".", "n"):
            check_model("format", format, value, spec, may_decline=True)


def test_percent_conversion():
    def case(generator):
        flags = ["", "", "", *"-+ #0"]
        sizes = ["", "", "1", "12"], ["", "", ".", ".2", ".5", ".20"]
        return joined(generator, ["%", "é%%%"], flags, flags, *sizes, "ssraddiuoxXeEffFgG"), any_value(generator)

    for template, value in seeded(case, 30):
        check_model("operator.mod", operator.mod, template, value)
    for template, *args in [("%*.*f|%c%c", -9, 2, math.pi, 233, "x"), ("%s %s", 1), ("%s", 1, 2), ("%d", None)]:
        check_model("operator.mod", operator.mod, template, tuple(args))
        check_model("str.percent", lambda template, *args: template % args, template, *args)
    for template in ("%(a)s %(b)05.1f", "%(c)s", "%s", "plain"):
        check_model("operator.mod", operator.mod, template, {"a": [1], "b": 2})


def test_arbitrary_percent_templates():
    pieces = ["%", "%", "%s", "%d", "%(a)", "%(a)s", *"(*.2lsc)-é"]
    operands = [(), (1,), (3, "x"), (2, 3, 4.5), "x", 7, {"a": 1}, {}, *OTHERS]
    for template, operand in seeded(lambda g: (joined(g, *[pieces] * g.randint(0, 4)), g.choice(operands)), 15):
        check_model("operator.mod", operator.mod, template, operand, may_decline=True)


def format_named(template, names, *values):
    count = len(values) - len(names.split(","))
    return template.format(*values[:count], **dict(zip(names.split(","), values[count:], strict=True)))


def test_format_method():
    for template in [
        "({}) {}-{}",
        "{1!r:>8} {0:,.2f}",
        "{{{0:{2}.{2}}}}",
        "{3[0]} {3[1][k]}",
        "{9}",
        "{x}",
        "{}{0}",
        "",
    ]:
        check_model("str.format", str.format, template, 1234.5, "é", 7, [1, {"k": None}])
    check_model("str.format_named", format_named, "{} {total:.1f} {n}", "n,total", "a", 1, 2.25)
    for template in ("{a:>4}", "{b}"):
        check_model("str.format_map", str.format_map, template, {"a": 1})


def test_arbitrary_brace_templates():
    pieces = [*"{{{}}}:![].012ar>é\u0661", "{}", "{0", "{a", "{2[", ":{}", "!r", "]}"]
    for template in seeded(lambda generator: joined(generator, *[pieces] * generator.randint(1, 6)), 20):
        check_model("str.format_named", format_named, template, "a", 5, "x", {"a": 1, 0: 2}, [3], may_decline=True)
        check_model("str.format_map", str.format_map, template, {"a": [1]}, may_decline=True)


@pytest.mark.parametrize("spec", [f"{comma}.{places}f" for comma in ("", ",") for places in (0, 1, 2, 9)])
def test_plain_fixed_point(spec):
    sizes = [0.0, 5e-324, 0.004, 0.5, 2.5, 2.675, 999.9999, 1000.0, 1002003.05, 1.8e10, 2.0**51, 1e22, float("inf")]
    for number in [*sizes, *[-size for size in sizes], float("nan")]:
        check_model("format", format, number, spec)
