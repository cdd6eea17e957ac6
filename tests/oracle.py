"""CPython as the oracle: run a function plain and compiled, and compare all that can be observed."""

import copy
import functools
import re
import textwrap
import traceback
import warnings
from contextlib import contextmanager

import augury
from augury import _native
from fingerprint import fingerprint

MOST_GUARDS = 20
"""How many of the guards that a call reaches are failed in turn."""

opaque = functools.lru_cache(maxsize=0)
"""Wraps a function in C code, so that the compiler cannot see into it."""


def check(function, *cases, native=True):
    """Compares each tuple of arguments, twice over so that recompiled code is compared too. Gives the `jit`.

    One call that finishes in machine code is enough for it to pass. To prove that of each case, check each by itself.
    """
    fast = augury.jit(function, eager=True)
    compare(function, fast, cases * 2)
    assert_compiled(fast, native)
    return fast


def assert_compiled(fast, native=True):
    """Some call or row has finished in machine code, and under `native`, with no generic CPython operation."""
    stats = fast.stats()
    assert stats.native or (stats.mixed and not native), f"not compiled as expected\n{fast.explain()}"


def check_under_stress(function, *cases, native=True):
    """`check`, and then the same with each guard failing in turn."""
    fast = check(function, *cases, native=native)
    stress(function, fast, cases)
    return fast


def agrees(*cases, native=True):
    """Makes a function into the test that it passes `check_under_stress`. A case that is no tuple is one argument."""

    def as_test(function):
        def test():
            check_under_stress(function, *[case if type(case) is tuple else (case,) for case in cases], native=native)

        return test

    return as_test


def stress(function, fast, cases, guards=range(1, MOST_GUARDS + 1), dispatcher=None):
    """Compares with the n-th guard of each call failing, for each n until no call gets that far.

    `dispatcher` is the `jit` that `fast` calls, if it is not one itself.
    """
    dispatcher = dispatcher or fast
    try:
        for guard in guards:
            _native.stress(dispatcher, guard)
            fired = False
            for case in cases:
                compare(function, fast, [case], f" with guard {guard} failing")
                fired |= _native.stress_fired(dispatcher)
            if not fired:
                break
    finally:
        _native.stress(dispatcher, 0)


class Difference(AssertionError):
    """Compiled code did not do what CPython does."""


def compare(function, fast, cases, condition=""):
    for case in cases:
        expected, got = observe(function, case), observe(fast, case)
        if got != expected:
            aspects = [aspect for aspect in expected | got if expected.get(aspect) != got.get(aspect)]
            lines = [f"{it}:\n  CPython {expected.get(it)!a:.600}\n  Augury  {got.get(it)!a:.600}" for it in aspects]
            raise Difference("\n".join([f"on {case!a:.300}{condition}", *lines]))


def observe(function, case):
    """Every aspect of one call on a deep copy of the arguments, as fingerprints."""
    args, result, seen = copy.deepcopy(case), None, {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args)
            seen["result"] = fingerprint(result)
        except RecursionError:
            seen["exception"] = "RecursionError, at whatever depth"
        except Exception as error:
            seen["exception"] = describe(error)
    # A NumPy warning may come once for a call instead of once for each operation.
    seen["warnings"] = sorted({(warning.category.__name__, str(warning.message)) for warning in caught})
    seen["arguments, and what the result shares with them"] = fingerprint((args, result))
    return seen


def describe(error, depth=0):
    if error is None or depth > 10:
        return None
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [(code.co_name, line) for code, line in frames if code is not observe.__code__]
    chained = [describe(other, depth + 1) for other in (error.__context__, error.__cause__)]
    message = re.sub(r" at 0x[0-9a-f]+", "", str(error))
    return fingerprint(error), message, lines, error.__suppress_context__, chained


def define(source, **names):
    """The function `f` that the source defines. It has no source file, and its globals are its own."""
    exec(textwrap.dedent(source), names)
    return names["f"]


@contextmanager
def heat(operations):
    """Makes code hot after this many operations."""
    _native.set_heat(operations)
    try:
        yield
    finally:
        _native.set_heat(0)
