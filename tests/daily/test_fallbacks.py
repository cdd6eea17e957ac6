"""No fallback is silent: `explain` and `strict` name the line, the reason and what to change."""

import inspect
import sys
import zlib

import pytest

import augury
from augury import _native

total = 0


def checksum(data):
    size = len(data)
    return zlib.adler32(data) + size  # here


def counts(data):
    global total
    size = len(data)
    total = size
    del total  # here


def imports(data):
    import math  # here

    return math.pi


def introspects(data):
    size = len(data)
    return len(locals())  # here


def produces(data):
    size = len(data)
    yield size  # here


def calls_a_refused_function(data):
    size = len(data)
    return introspects(data) + size  # here


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if "# here" in line)


def remarks_at(report, number):
    rows = report.splitlines()
    rows = rows[next(index for index, row in enumerate(rows) if row.startswith(f"{number:5} |")) + 1 :]
    return "\n".join(rows[: next((index for index, row in enumerate(rows) if row[:7] != "      |"), None)])


FALLBACKS = pytest.mark.parametrize(
    ("function", "reason", "cure"),
    [
        (checksum, "zlib.adler32(bytes) has no native form", "What runs native"),
        (counts, "deletes a global", "local variable"),
        (imports, "it imports", "top of the module"),
        (introspects, "`locals`", "Move that call"),
        (produces, "its generator", "loops over the generator"),
        (calls_a_refused_function, "introspects runs in CPython", "Move that call"),
    ],
)


@FALLBACKS
def test_explain(function, reason, cure):
    fast = augury.jit(function, eager=True)
    fast(b"ab"), fast(b"cd")
    before, _, after = remarks_at(fast.explain(), marked_line(function)).partition("what to change: ")
    assert reason in before and cure in after and cure in fast.explain()._repr_html_()


@FALLBACKS
def test_strict(function, reason, cure):
    fast = augury.jit(function, eager=True, strict=True)
    with pytest.raises(augury.NotNative) as caught:
        fast(b"ab"), fast(b"cd")
    assert all(part in str(caught.value) for part in [f"line {marked_line(function)} of {__file__}", reason, cure])


def test_a_function_that_would_gain_nothing_shows_why():
    def wrapper(data):
        return zlib.adler32(data)  # here

    fast = augury.jit(wrapper)
    _native.set_heat(100)
    try:
        fast.map([b"ab"] * 1000)
    finally:
        _native.set_heat(0)
    assert "most of its operations need CPython" in fast.explain()
    assert "adler32" in remarks_at(fast.explain(), marked_line(wrapper))


def test_an_exit_has_advice():
    def twice(x):
        return x + x  # here

    fast = augury.jit(twice, eager=True)
    fast(1), fast(2), fast(2**62)
    assert "huge ints" in remarks_at(fast.explain(), marked_line(twice))


def test_a_builtin_has_no_line():
    fast = augury.jit(len)
    fast("")
    assert "a function of your own" in fast.explain()
    with pytest.raises(augury.NotNative, match="len> would need CPython: it is not a Python function. Give"):
        augury.jit(len, strict=True)("")


def test_explain_says_when_nothing_may_be_compiled():
    fast, tracer = augury.jit(checksum), sys.gettrace()
    try:
        sys.settrace(lambda *event: None)
        assert "debugger" in fast.explain()
        augury.configure(enabled=False)
        assert "switched off" in fast.explain()
    finally:
        sys.settrace(tracer)
        augury.configure(enabled=True)
