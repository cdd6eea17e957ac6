"""Loops that run in lanes give what they give one round at a time, whichever lane a check fails in."""

import math
import re

import numpy as np
import pytest

import augury
from array_support import LENGTHS, Views, assert_vectorized, sample, with_item
from oracle import check, compare, define, heat

# The body of a loop over `range(n)`, the type of its arrays, and an item that fails one of its checks.
LOOPS = {
    "scale": ("c[i] = 2.0 * a[i] + b[i]", "f8", 1e308),
    "single precision": ("c[i] = a[i] / b[i] - 0.1", "f4", 3e38),
    "choose": ("c[i] = a[i] if a[i] < b[i] else b[i] * a[i]", "f8", np.inf),
    "store under a condition": ("if a[i] > 0: c[i] = math.sqrt(a[i]) / (a[i] - 9)", "f8", 9),
    "stencil": ("if 0 < i < n - 1: c[i] = a[i - 1] - 2.0 * a[i] + a[i + 1]", "f8", np.nan),
    "backwards": ("c[n - 1 - i] = a[i] * b[n - 1 - i]", "f8", 1e308),
    "sum in order": ("if not math.isnan(a[i]): total += a[i] * b[i]", "f8", -np.inf),
    "checked sum": ("total += a[i] * b[i]", "i8", 2**62),
    "count": ("if a[i] % 3 == 0: total += 1", "i8", 2**60 + 2),
    "parity": ("total ^= a[i] << 3", "i8", -(2**63)),
    "greatest": ("total = max(total, a[i] + b[i])", "i8", 2**63 - 1),
    "greatest float": ("if a[i] > total: total = a[i]", "f8", np.nan),
    "search": ("if a[i] * 2 == 100: return i", "i8", 50),
    "mixed widths": ("c[i] = (int(a[i]) * 3 + int(b[i])) // 4", "u1", 255),
    "narrow overflow": ("c[i] = a[i] + b[i]", "i2", 32767),
    "pairs": ("c[i] = a[2 * i] * a[2 * i + 1]", "f8", 1e308),
    "int to float": ("c[i] = int(a[i] * 0.5) + i", "i8", 2**60 + 1),
    "ufunc": ("c[i] = np.exp(a[i])", "f8", 1e3),
}


def loop(body):
    source = f"def f(a, b, c, n):\n total = 0.0 if FLOATS else 0\n for i in range(n):\n  {body}\n return total"
    return define(source, math=math, np=np, FLOATS=False)


def arrays(dtype):
    return [sample(dtype, 80, seed) for seed in range(3)]


@pytest.mark.parametrize("lanes", [2, 4, 8])
@pytest.mark.parametrize("name", LOOPS)
def test_loop(name, lanes, monkeypatch):
    monkeypatch.setenv("AUGURY_LANES", str(lanes))
    body, dtype, odd = LOOPS[name]
    f, (a, b, c) = loop(body), arrays(dtype)
    fast = check(f, *[(a, b, c, n) for n in LENGTHS])
    assert_vectorized(fast)
    compare(
        f, fast, [(with_item(a, lane, odd), b, c, 40) for lane in range(18)] + [(a, b[:21], c, 40), (a, b, c[:21], 40)]
    )


@pytest.mark.parametrize(
    "body", ["c[i] = a[i] + 1", "c[i] = i; total += a[i]", "a[i] = 1; c[i] = 2", "c[2 * i] = a[2 * i] - 1"]
)
@pytest.mark.parametrize("step", [1, -1, 2])
def test_overlapping_views(body, step):
    owner, f = sample("i8", 240), loop(body)

    def case(shift):
        return Views(owner, lambda it: it[::step][20:]), None, Views(owner, lambda it: it[::step][20 + shift :]), 36

    check(f, *map(case, range(-18, 19)))


def test_views_of_different_widths_overlap():
    owner = sample("u1", 400)
    cases = [
        (Views(owner, lambda it, at=at: it[at:]), None, Views(owner, lambda it: it.view("u4")), 36)
        for at in range(0, 200, 13)
    ]
    check(loop("c[i] = a[i]"), *cases)


def test_trial_division():
    def primes(start, stop):
        found = 0
        for candidate in range(start, stop):
            for divisor in range(2, min(abs(candidate), 200)):
                if candidate % divisor == 0:
                    break
            else:
                found += 1
        return found

    assert_vectorized(check(primes, (2, 400), (-300, 0), (2**51 - 40, 2**51 + 40), (2**62, 2**62 + 40)))


def test_a_sum_of_python_ints_outgrows_64_bits():
    def total(start, n):
        for i in range(n):
            start += i * 3
        return start

    fast = check(total, (0, 100), (-(2**63), 100), (2**62 - 9, 100))
    assert_vectorized(fast)
    compare(total, fast, [(2**63 - 2000, 100)])


def test_pixels():
    def grey(image, out):
        for y in range(image.shape[0]):
            for x in range(image.shape[1]):
                out[y, x] = 0.299 * image[y, x, 0] + 0.587 * image[y, x, 1] + 0.114 * image[y, x, 2]

    assert_vectorized(check(grey, (sample("u1", (3, 70, 3)), np.zeros((3, 70), "f4"))))


def test_a_long_loop_polls_and_goes_on_in_lanes():
    f, a = loop("total += a[i] * b[i]"), sample("i8", 300_000)
    with heat(500):
        fast = augury.jit(f)
        compare(f, fast, [(a, a, None, len(a)), (with_item(a, 100_000, 2**40), a, None, len(a))])
    assert_vectorized(fast)


def test_floats_are_reordered_only_on_request():
    def total(a):
        result = 0.0
        for x in a:
            result += x
        return result

    a = np.array([1e16] + [1.0] * 99)
    assert check(total, (a,))(a) == 1e16
    fast = augury.jit(total, eager=True, reassociate=True)
    assert [fast(a) for _ in range(2)][-1] > 1e16
    assert fast(np.arange(100.0)) == 4950.0
    assert_vectorized(fast)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("c[i + 1] = c[i] + a[i]", "one just before it has written"),
        ("total += a[i]; c[i] = total", "each round needs the one before"),
        ("c[int(abs(a[i]))] += 1", "an index comes from the data"),
        ("c[i] = math.exp(a[i])", "it calls exp"),
        ("c[0] += a[i]", "each round writes to the same item"),
        ("total += len(str(i))", "it calls str"),
    ],
)
def test_explain_names_the_obstacle(body, reason):
    explanation = check(loop(body), (*arrays("f8"), 40)).explain()
    assert "^ not vectorized: " in explanation and reason in explanation


@pytest.mark.parametrize("scale", [1.0, 1e25, 1e-31, 1e140])
def test_a_square_is_that_of_pow(scale):
    a = np.random.default_rng(0).normal(size=100_000) * scale
    assert_vectorized(check(loop("c[i] = a[i] ** 2"), (a, None, a * 0, len(a))))
    check(lambda numbers: [number**2 for number in numbers], (a.tolist(),), ([0.0, -0.0, math.inf, math.nan, 1e200],))


def test_a_length_may_be_huge():
    check(lambda a: a.shape[1] * 4, (np.empty((0, 9), "i1"),), (np.empty((0, 2**62), "i1"),))


def test_a_loop_after_a_call_into_numpy():
    def spread(a):
        out = np.sort(a)
        for i in range(len(a)):
            out[i] = np.sqrt(abs(out[i] - a[i]))
        return out

    assert_vectorized(check(spread, (sample(),), native=False))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("fields", [(0, 1), (2, 0, 1), (3, 2, 1, 0)])
def test_the_fields_of_a_record_are_stored_as_one(fields, dtype):
    f = loop("; ".join(f"c[i, {field}] = a[i, {turn}] + b[i]" for turn, field in enumerate(fields)))
    a, b, c = sample(dtype, (80, len(fields))), sample(dtype, 80, 1), sample(dtype, (80, len(fields)), 2)
    fast = check(f, *[(a, b, c, n) for n in LENGTHS])
    assert "StoreRecords" in fast.ir()
    odd = 255 if dtype == "u1" else np.inf
    compare(f, fast, [(a, with_item(b, lane, odd), c, 40) for lane in range(18)] + [(a, b, a, 40)])
    compare(f, fast, [(Views(a, lambda it: it[:60]), b, Views(a, lambda it, at=at: it[at:]), 40) for at in (1, 9)])


@pytest.mark.parametrize("body", ["c[i] += 2 * a[i]", "c[n - 1 - i] = a[i]; total += b[i]"])
@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_a_long_loop_aligns_its_stores(body, dtype):
    f, (a, b, c) = loop(body), [sample(dtype, 2200, seed) for seed in range(3)]
    fast = check(f, *[(a, b, Views(c, lambda it, at=at: it[at:]), 2100) for at in range(9)])
    assert re.search(r"Int\(And\) v\d+, 63", fast.ir())


def test_alike_operations_on_floats_are_packed():
    def fall(x, y, u, v, rounds):
        for _ in range(rounds):
            u, v = u * 0.99 - x * 0.01, v * 0.99 - y * 0.01
            x, y = x + u * 0.1, y + v * 0.1
        return x, y

    fast = check(fall, (1.0, 2.0, 0.5, 0.25, 100))
    assert re.search(r"mulpd|fmul\s+v\d+\.2d", fast.assembly())


def test_a_loop_that_calls_a_function_under_jit_is_vectorized():
    twice = augury.jit(lambda x: x + x)

    def double(values):
        for i in range(len(values)):
            values[i] = twice(values[i])

    assert_vectorized(check(double, (np.arange(100.0),)))
