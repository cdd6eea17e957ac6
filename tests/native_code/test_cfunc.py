"""`cfunc`, called through ctypes, by SciPy and by threads of C."""

import ctypes
import gc
import math
import sys
import traceback
import weakref

import numpy as np
import pytest
import scipy
from scipy import integrate, ndimage

import augury
from oracle import define


@pytest.fixture
def unraisable(monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: errors.append(report.exc_value))
    return errors


def has_skipped_the_gil(function):
    return function._callback.shortcuts_taken


def test_quad():
    def bell(x):
        return math.exp(-x * x) * math.cos(3 * x)

    fast = augury.cfunc(bell, "double(double)")
    assert integrate.quad(scipy.LowLevelCallable(fast.ctypes), 0, 5) == integrate.quad(bell, 0, 5)
    assert fast.stats().native == has_skipped_the_gil(fast) > 20


def test_user_data():
    doubles = ctypes.POINTER(ctypes.c_double)

    @augury.cfunc("double(double, void*)")
    def line(x, data):
        return x * ctypes.cast(data, doubles)[0]

    slope = ctypes.c_double(3.0)
    callback = scipy.LowLevelCallable(line.ctypes, ctypes.cast(ctypes.pointer(slope), ctypes.c_void_p))
    assert integrate.quad(callback, 0, 2) == integrate.quad(lambda x: x * 3.0, 0, 2)
    assert line.stats().interpreted < 5


def test_a_filter_of_images():
    @augury.cfunc("int(double*, intptr_t, double*, void*)")
    def spread(values, count, result, data):
        low = high = values[0]
        for i in range(count):
            low, high = min(low, values[i]), max(high, values[i])
        result[0] = high - low
        return 1

    image = np.random.default_rng(0).random((9, 9))
    filtered = ndimage.generic_filter(image, scipy.LowLevelCallable(spread.ctypes), size=3)
    assert (filtered == ndimage.generic_filter(image, np.ptp, size=3)).all()
    assert has_skipped_the_gil(spread) == image.size


def test_an_exception_reaches_the_hook(unraisable):
    def inverse(x: float) -> float:
        return 1 / x

    assert math.isnan(augury.cfunc(inverse).ctypes(0.0))
    fast = augury.cfunc(inverse, on_error=-1)
    assert [fast.ctypes(x) for x in (2.0, 0.0, 4.0)] == [0.5, -1.0, 0.25]
    with pytest.raises(ZeroDivisionError) as plain:
        inverse(0.0)
    assert [repr(error) for error in unraisable] == [repr(plain.value)] * 2
    assert traceback.extract_tb(unraisable[1].__traceback__)[-1].line == "return 1 / x"
    with pytest.raises(ZeroDivisionError):
        fast(0.0)


@pytest.mark.parametrize(
    ("result", "value", "error"),
    [("int8", 128, OverflowError), ("unsigned", -1, OverflowError), ("float", 1e300, OverflowError)]
    + [("int", 1.5, TypeError), ("double", None, TypeError), ("int64", 2**64, OverflowError)],
)
def test_a_result_that_does_not_fit(result, value, error, unraisable):
    assert augury.cfunc(lambda: value, f"{result}()", on_error=7).ctypes() == 7
    assert list(map(type, unraisable)) == [error]


@pytest.mark.parametrize(
    ("kind", "value"),
    [("bool", True), ("int8", -128), ("uint16", 65535), ("int", -5), ("uint64", 2**64 - 1), ("float", 0.25)]
    + [("void*", None), ("void*", 2**40)],
)
def test_each_type_goes_in_and_out(kind, value):
    seen = []
    assert augury.cfunc(lambda x: x, f"{kind}({kind})").ctypes(value) == value
    assert augury.cfunc(lambda x: seen.append(x) or x, f"{kind}({kind})").ctypes(value) == value
    assert repr(seen) == repr([value])


def test_strings():
    size = augury.cfunc(lambda text: -1 if text is None else len(text.decode()), "int(const char*)")
    assert [size.ctypes("é!".encode()), size.ctypes(None)] == [2, -1]


def test_ints_are_as_large_as_ever():
    fast = augury.cfunc(lambda a: a * a % 1000, "int64(int64)")
    assert [fast.ctypes(a) for a in (12, 2**62 + 3)] == [144, (2**62 + 3) ** 2 % 1000]
    assert has_skipped_the_gil(fast) == 1


def test_an_effect_happens_once(unraisable):
    @augury.cfunc("void(double*, double)")
    def update(out, x):
        out[0] += 1
        out[1] = 1 / x

    out = (ctypes.c_double * 2)()
    for x in 2.0, 4.0, 0.0:
        update.ctypes(out, x)
    assert list(out) == [3.0, 0.25]
    assert list(map(type, unraisable)) == [ZeroDivisionError]


def test_a_null_pointer(unraisable):
    assert augury.cfunc(lambda items: items[0], "int(int*)", on_error=-1).ctypes(None) == -1
    assert "NULL" in str(unraisable[0])


def test_globals_cells_and_code_are_not_frozen():
    function = define("def g(x, y=1): return x + y\ndef f(x): return g(x) * K", K=2)
    names, fast = function.__globals__, augury.cfunc(function, "int(int)")
    names["unrelated"] = 0
    assert (fast.ctypes(1), has_skipped_the_gil(fast)) == (4, 1)
    for change in "g.__defaults__ = (5,)", "g.__code__ = (lambda x, y: x - y).__code__", "K = 3":
        fast = augury.cfunc(function, "int(int)")
        exec(change, names)
        assert fast.ctypes(1) == function(1)

    factor, table = 2, np.ones(1)
    by_cell, by_table = augury.cfunc(lambda: factor, "int()"), augury.cfunc(lambda: table[0], "double()")
    assert (by_cell.ctypes(), by_table.ctypes()) == (2, 1.0)
    factor = table[0] = 3
    assert (by_cell.ctypes(), by_table.ctypes()) == (3, 3.0)


def test_numpy_still_warns():
    with pytest.warns(RuntimeWarning):
        assert augury.cfunc(lambda x: np.log(x), "double(double)").ctypes(0.0) == -math.inf


def test_a_thread_that_python_does_not_know():
    libc, seen = ctypes.CDLL(None), []
    start = augury.cfunc(lambda number: seen.append(number) or number + 1, "void*(void*)")
    thread, result = ctypes.c_ulong(), ctypes.c_void_p()
    assert libc.pthread_create(ctypes.byref(thread), None, start.ctypes, ctypes.c_void_p(41)) == 0
    assert libc.pthread_join(thread, ctypes.byref(result)) == 0
    assert (seen, result.value) == ([41], 42)


def test_the_pointer_keeps_the_code_and_then_all_is_collected():
    function = define("def f(x): return x + 1")
    pointer = function.__globals__["own"] = augury.cfunc(function, "int(int)").ctypes
    watch = weakref.ref(function)
    del function
    gc.collect()
    assert pointer(1) == 2
    del pointer
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize(
    ("signature", "on_error", "error", "message"),
    [
        ("int(double[:])", None, TypeError, "cannot have a parameter"),
        ("(int, int)(int)", None, TypeError, "at most one result"),
        ("void(int)", 1, TypeError, "no use for on_error"),
        ("uint8(int)", -1, OverflowError, "on_error must fit"),
    ],
)
def test_bad_arguments(signature, on_error, error, message):
    with pytest.raises(error, match=message):
        augury.cfunc(lambda x: x, signature, on_error=on_error)
