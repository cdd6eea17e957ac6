"""The items of arrays, one at a time, and the views that indexing makes."""

import array
import math
import sys
import weakref

import numpy as np
import pytest

import augury
from array_support import DTYPES, Views, edges, sample
from oracle import agrees, check, check_under_stress, compare, define, heat, opaque

LINE, GRID, CUBE = sample(), sample(shape=(5, 6)), sample("i4", (3, 4, 5))


def arithmetic(a, b, i, j):
    x, y = a[i], b[j]
    return x + y, x * y, x < y, x == y, x + 1, 2 * y, x / 4.0, abs(x), bool(y)


@pytest.mark.parametrize("first", DTYPES[:-2])
def test_scalars_follow_numpys_promotion(first):
    for second in {first, "u1", "i8", "f4"}:
        a, b = (np.concatenate([sample(dtype, 2), edges(dtype)]) for dtype in (first, second))
        cases = [(a, b, i, j) for i in range(len(a)) for j in (0, len(b) - 1, len(b) - 2)]
        # Which class comes of the two kinds of 64-bit ints is left to NumPy.
        check(arithmetic, *cases, native=(first, second) != ("q", "i8"))


@pytest.mark.parametrize("dtype", DTYPES[1:9])
def test_ints_wrap_and_warn(dtype):
    def bits(a, i, k):
        x = a[i]
        return x // k, x % k, x >> k, x << k, x & k, x ^ k, ~x, x - k, x**2

    a = np.concatenate([np.array([7, 9], dtype), edges(dtype)])
    check(bits, *[(a, i, k) for i in range(len(a)) for k in (3, 0, -1, 70, 300)])


@pytest.mark.parametrize("dtype", DTYPES)
def test_stores_convert_as_numpy_does(dtype):
    def store(a, value):
        a[1] = value
        return a[1]

    values = [
        True,
        1,
        -1,
        300,
        2**63,
        2.75,
        -1e30,
        1e300,
        math.nan,
        1j,
        None,
        np.int64(-5),
        np.float32(2.5),
        np.uint8(9),
    ]
    check(store, *[(sample(dtype, 3), value) for value in values])


@pytest.mark.parametrize("setting", ["ignore", "warn", "raise"])
def test_the_settings_for_errors_hold(setting):
    def square(a, i):
        return a[i] * a[i]

    fast = check(square, (LINE, 0))
    cases = [(np.array([2.0, 1e200, 1e-200, np.nan]), i) for i in range(4)] + [(np.array([2**40]), 0)]
    with np.errstate(all=setting):
        compare(square, fast, cases * 3)
    compare(square, fast, cases)


@agrees((LINE, 3), (LINE, -1), (LINE, 40), (LINE, -41), (LINE, True), (LINE, 1.0), (LINE, np.uint8(2)), (LINE, 2**70))
def test_an_index(a, i):
    return a[i]


@pytest.mark.parametrize(
    "key",
    [
        "i",
        "i, j",
        "i:j",
        "j:i:-1",
        "::j",
        ":, i",
        "..., j",
        "None, i",
        "i, ..., None",
        "i:, ::-2",
        "-1, -j",
        "i, j, 0, 0",
    ],
)
def test_views(key):
    f = define(f"def f(a, i, j):\n v = a[{key}]\n return v, v.shape, getattr(v, 'base', a) is a")
    arrays = [GRID, CUBE, Views(GRID, lambda a: a.T), Views(GRID, lambda a: a[::-1], is_writable=False)]
    for a in arrays if "0, 0" not in key else [sample(shape=(3, 4, 2, 2)), GRID]:
        fast = augury.jit(f, eager=True)
        compare(f, fast, [(a, i, j) for i, j in [(1, 3), (0, 2), (2, 1), (-2, 9), (7, 0)]] * 2)
        assert fast.stats().mixed or a is GRID


@agrees(GRID, CUBE, Views(GRID, lambda a: a.T))
def test_attributes(a):
    return a.shape, a.ndim, a.size, a.itemsize, len(a), a.T, a.dtype, isinstance(a, np.ndarray), type(a[0, 0])


@agrees((LINE, GRID), (LINE[:0], GRID[:0]))
def test_iteration(line, grid):
    found = []
    for index, (row, x) in enumerate(zip(grid, reversed(line))):
        for y in row:
            found.append(index * x + y)
    first, second = line[:2] if len(line) else (0, 0)
    return found, sum(line), max(line[:5]) if len(line) else None, first, second


def test_a_bad_index_keeps_the_earlier_writes_only():
    def fill(a, n):
        for i in range(n):
            a[i] = i * 2.0

    check_under_stress(fill, (LINE, 40), (LINE, 41), (LINE[:9], 100), (Views(LINE, lambda a: a[:], False), 9))


@pytest.mark.parametrize(
    "odd",
    [np.ma.array([1.0, 2.0], mask=[0, 1]), np.array([1, 2], ">f8"), np.array([1, "a"], object), np.array([1, 2], "f2")],
)
def test_unusual_arrays_take_the_generic_path(odd):
    def twice(a):
        return [a[i] * 2 for i in range(len(a))]

    fast = augury.jit(twice, eager=True)
    assert [repr(fast(odd)) for _ in range(3)] == [repr(twice(odd))] * 3
    assert fast.stats().mixed and not fast.stats().native


@pytest.mark.parametrize("code", "bBhHiIlLqQfd")
def test_the_standard_librarys_arrays(code):
    def scale(a, k):
        for i in range(len(a)):
            a[i] = a[i] * k
        return a[-1], len(a)

    check(scale, *[(array.array(code, range(1, 20)), k) for k in (2, 100, -1, 2**62, 0.5, 1e300)])


def test_bytearrays_and_memoryviews():
    def checksum(data, step):
        view, total = memoryview(data)[::step], 0
        for i in range(len(view)):
            view[i] ^= 32
        for byte in data:
            total += byte
        return total

    check_under_stress(checksum, (bytearray(b"some text, " * 5), 1), (bytearray(range(256)), -3), native=False)
    check(lambda view: view[1], (array.array("d", [1, 2]),))


def test_python_may_reshape_an_array_in_mid_loop():
    @opaque
    def meddle(a, data, i):
        if i == 3:
            a.shape = (20, 2)
            data.extend(bytes(5000))

    def walk(a, data):
        found = []
        for i in range(8):
            found.append((a[i], data[-1], len(data)))
            meddle(a, data, i)
        return found

    check(walk, (LINE, bytearray(b"abc")), native=False)


def test_a_global_array_is_read_as_it_is_now():
    f = define("def f(n):\n t = 0.0\n for i in range(n): t += TABLE[i]\n return t", TABLE=LINE.copy())
    fast = check(f, (40,))
    f.__globals__["TABLE"][5] = 100.0
    compare(f, fast, [(40,)])
    for table in sample("i2"), GRID, list(LINE), LINE:
        f.__globals__["TABLE"] = table
        compare(f, fast, [(5,), (40,)] * 2)


@agrees((np.array([1.0, 2.0]), 0), (np.array([np.nan, 2.0]), 0), (np.array([np.nan, 2.0], "f4"), 1))
def test_a_nan_keeps_its_identity(a, turn):
    x = y = a[0]
    if turn:
        turn += 1
    return [x] == [y], [x] == [a[0]]


@pytest.mark.parametrize("start", [0, 0.0, 1.5, np.float32(1), True, 0j])
def test_a_total_keeps_its_type_until_something_is_added(start):
    f = define("def f(a, n):\n t = START\n for i in range(n):\n  if a[i] > 1: t += a[i]\n return t", START=start)
    for dtype in "f8", "f4", "i8", "i2":
        check(f, (sample(dtype), 40), (sample(dtype), 0), (np.zeros(40, dtype), 40))
        with heat(60):
            compare(f, augury.jit(f), [(sample(dtype), 40), (np.zeros(40, dtype), 40)])


def test_arrays_are_released():
    def smooth(a):
        for _ in range(20):
            a = (a[1:] + a[:-1]) * 0.5
        return a

    fast, a = check(smooth, (LINE,)), LINE.copy()
    count, result = sys.getrefcount(a), weakref.ref(fast(a))
    assert (sys.getrefcount(a), result()) == (count, None)


@agrees((0.3 + 0.5j, 20), (-0.1j, 0), (2 + 2j, 30), (complex(math.nan, 0), 2))
def test_complex_numbers(c, rounds):
    z = 0j
    for _ in range(rounds):
        z = z**2 + c
        if abs(z) > 1e10 or z == 1:
            break
    return z, -z / c, z.conjugate() * 2, complex(z.imag, 1) - z.real


@pytest.mark.parametrize("dtype", DTYPES[-2:])
def test_complex_items(dtype):
    def turn(a, w):
        total = 0
        for i in range(1, len(a)):
            a[i] = a[i] * w / a[i - 1] - 1
            total += a[i].conjugate() * a[i].real
        return total, 1j * a[0].real, a[0].real * 1j

    check_under_stress(turn, (sample(dtype, 9), 0.6 + 0.8j), (edges(dtype), 1j), (sample(dtype, 9), 0j))


@agrees(sample("i4"), sample("u8"), sample("i8"))
def test_the_least_of_several(a):
    return min(a[0] + 1, a[1], a[2]), max(a[3], a[4], a[5], a[6])
