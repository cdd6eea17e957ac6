"""Operations on whole arrays give NumPy's bits, its warnings and its errors."""

import warnings

import numpy as np
import pytest

import augury
from array_support import DTYPES, Views, assert_vectorized, edges, sample, with_item
from oracle import agrees, check, check_under_stress, compare, define

A, B, GRID = sample(), sample(seed=1), sample(shape=(5, 8))


def function(*lines):
    return define("def f(a, b):\n " + "\n ".join(lines), np=np)


def test_a_chain_is_one_pass_into_one_array():
    def slope(x):
        before, here, after = x[:-2], x[1:-1], x[2:]
        rise = here - before**2
        return 200.0 * rise - 400.0 * (after - here**2) * here - np.where(rise > 0, 1.0, here)

    fast = check(slope, (A,))
    assert_vectorized(fast)
    assert fast.ir().count("Request") == 1
    check_under_stress(slope, (A,), (A[:2],), (with_item(A, 9, 1e200),), (with_item(A, 9, np.nan),))


@pytest.mark.parametrize("dtype", DTYPES[:-2])
def test_types(dtype):
    f = function("return a + b, a * 2, a / (b + 1), a > 3, a != b, np.where(a, b, 1), a * 0.5")
    for other in {dtype, "i2", "f4"}:
        check(f, (sample(dtype), sample(other, seed=1)), (edges(dtype)[:2], edges(other)[-2:]))


@pytest.mark.parametrize(
    "name", "sqrt exp log log1p sin cos tan tanh arctan floor rint abs square isnan negative".split()
)
def test_ufuncs(name):
    x = np.random.default_rng(0).random(500) * 20
    check(function(f"return np.{name}(a) + 0.0"), (x, None), (Views(x, lambda it: it[::-1]), None), (edges("f8"), None))


@pytest.mark.parametrize("expression", ["a**2", "a**0.5", "a**3", "a**1.7", "np.hypot(a, b)", "np.minimum(a, b)"])
def test_powers_and_ufuncs_of_two(expression):
    x = np.random.default_rng(0).random(500) * 20
    check(function(f"return {expression}"), (x, x[::-1].copy()), (edges("f8"), edges("f8")[::-1].copy()), (-x, x))


@pytest.mark.parametrize("name", "sum mean min max any all".split())
@pytest.mark.parametrize("dtype", ["f8", "f4", "i1", "u8"])
def test_reductions(name, dtype):
    f = function(f"return a.{name}(), np.{name}(a[::3]), (a * b).{name}()")
    cases = [(sample(dtype, n), sample(dtype, n, 1)) for n in (40, 1, 7, 8, 129, 1000, 20_001, 0)]
    check(f, *cases, (edges(dtype), edges(dtype)), native=name != "mean" or dtype == "f8")


def test_a_sum_with_small_buffers():
    f = function("return a.sum(), b.sum()")
    cases = [tuple(pair) for pair in np.random.default_rng(0).normal(size=(5, 2, 1000))]
    fast = check(f, *cases)
    with np.errstate():
        np.setbufsize(48)
        compare(f, fast, cases * 2)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="its long sums are left to NumPy")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_sum_of_an_expression_is_taken_in_runs(dtype):
    f = function("return (a * b + 1).sum()")
    noise = np.random.default_rng(0).normal(size=(2, 70_001)).astype(dtype)
    fast = check(f, *[tuple(noise[:, :n]) for n in (40, 1, 1024, 1025, 2056, 4097, 70_001)])
    assert fast.stats().deopts == 0
    assert "numpy.run_length" in fast.ir()


@pytest.mark.parametrize("name", "sum mean min max any all".split())
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_reductions_along_an_axis(name, axis):
    f = function(f"return a.{name}(axis={axis}), np.{name}(a * b, {axis}), a[::2, :, 1:].{name}({axis})")
    noise = np.random.default_rng(0).normal
    shapes = [(4, 5, 9), (3, 2, 9001), (300, 3, 2), (2, 200, 3), (200, 1, 2), (0, 3, 3), (3, 3, 1)]
    cases = [(noise(size=shape), noise(size=shape[-1])) for shape in shapes]
    check(f, *cases, (with_item(cases[0][0], (1, 2), 1e308), cases[0][1]), (-np.zeros((2, 2, 3)), B[:3]))
    if name != "mean":
        check(f, (sample("i1", (4, 5, 9)), sample("u1", 9)))
        check(f, *[(a.astype("f4"), b.astype("f4")) for a, b in cases[:4]])


@pytest.mark.parametrize("expression", ["a[a > b]", "(1 / b)[a > 0].sum()", "a[a > 99]", "a[::-1][b < 2] * 2"])
def test_reading_through_a_mask(expression):
    check_under_stress(function(f"return {expression}"), (A, B), (A, with_item(B, A.argmin(), 0)), (A, B[:5]))
    check(function(f"return {expression}"), (GRID, GRID * 0.5), (sample("i2"), B), (A[:0], B[:0]))


def test_reading_through_indices():
    indices = [np.array(it) for it in ([3, 0, 39, 3], [3, -1, -40], [5, 40], [-41])]
    check_under_stress(function("return a[b], (a * 2)[b // 2]"), *[(A, it) for it in indices])
    check(function("return a[b]"), (sample("u1"), abs(sample("i4", (5, 8)))))


@pytest.mark.parametrize("shapes", [((5, 8), (8,)), ((5, 1), (1, 8)), ((1,), (8,)), ((2, 5, 8), (5, 1))])
def test_broadcasting(shapes):
    a, b = (sample(shape=shape) for shape in shapes)
    f = function("return a / 3 - b")
    check(f, *[(a, b)] * 40, (a, sample(shape=(3,) * b.ndim)), (a[..., :0], b[..., :1]))


@agrees((A, B), (A, B[:3]))
def test_outer_differences(a, b):
    return abs(a[:, None] - b[None, :])


def test_a_result_has_the_order_of_its_operands():
    check(function("return a + b"), (GRID, GRID), (GRID.T.copy().T, 1.0), (Views(GRID, lambda it: it.T[::2, ::2]), 1.0))


@pytest.mark.parametrize(
    "statement", ["a += b", "a[:] = b", "a[1:] = b[:-1] * 2", "a[a > b] = 0", "a[::2] -= b[::2]", "a.fill(b[0])"]
)
def test_writes_act_as_if_the_source_were_copied_first(statement):
    owner = sample(shape=80)
    cases = [
        (Views(owner, lambda it: it[9:49]), Views(owner, lambda it, at=at: it[at : at + 40])) for at in (9, 8, 10, 1)
    ]
    frozen = Views(A, lambda it: it[:], is_writable=False)
    check_under_stress(function(statement, "return a"), (A, B), *cases * 3, (frozen, B), (A, B[:5]))


@pytest.mark.parametrize("statement", ["a[:] = 1 / b", "a /= b", "1 / b; a[0] = 5", "c = 1 / b; a[:] = 0; return c"])
def test_a_warning_that_is_an_error_comes_in_its_place(statement):
    f = function(statement)
    fast = check(f, (A, B))
    outcomes = []
    for call in f, fast:
        a = A.copy()
        with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="divide by zero"):
            call(a, with_item(B, 30, 0))
        outcomes.append(a.tobytes())
    assert outcomes[0] == outcomes[1]


@agrees((A, 1), (A, 0))
def test_an_expression_does_not_see_later_writes(a, turn):
    twice = a * 2
    if turn:
        more = twice + a
        a[0] = twice[1] = 7
        return twice, more
    a += 1
    return twice


@agrees((A, 5), (A, 0), (A, -1), (GRID, 2), (sample("u1"), 300))
def test_new_arrays(a, n):
    empty = np.empty((n, 2), dtype=np.int32)
    empty[:] = 3
    made = np.zeros(n), np.zeros((2, n), "int16"), np.ones(n, bool), np.full((n, n), 2.5), np.zeros(3, a.dtype)
    return made, empty, np.zeros_like(a), np.full_like(a, n), np.arange(2, n * 9, 3), np.array([n, 0.5]), a.astype(int)


def test_a_function_of_large_arrays_gets_hot_in_a_few_calls():
    f = function("return (a - b) * (a + b)")
    fast, a = augury.jit(f), sample(shape=500_000)
    compare(f, fast, [(a, a)] * 4)
    assert fast.stats().native


@pytest.mark.parametrize("statement", ["a[::2] = a[:5]", "a[1:4] = a[0:6:2]", "a[1:][a[:-1]] = True"])
@pytest.mark.parametrize("dtype", ["?", "i8"])
def test_overlaps_for_which_numpy_makes_no_copy(statement, dtype):
    a = np.array([1, 0, 0, 2, 0, 0, 3, 0, 0, 0], dtype)
    f = function(statement)
    compare(f, fast := augury.jit(f, eager=True), [(a, None)] * 12)
    assert fast.llvm_ir(), fast.explain()


@agrees(5, 2**32)
def test_an_operand_that_is_too_large_to_exist(n):
    return np.ones((n, n)).any()
