"""`prange`, `f.map` on arrays, and what other threads and signals see of a long loop."""

import signal
import threading
import time

import numpy as np
import pytest

import augury
from array_support import assert_vectorized, sample, with_item
from augury import prange
from fingerprint import fingerprint
from oracle import assert_compiled, check, compare, define, heat

GRID = sample("i8", (400, 3000))


@pytest.fixture(autouse=True)
def several_threads():
    before = augury._settings.current().threads
    augury.configure(threads=3)
    yield
    augury.configure(threads=before)


def test_prange_is_a_range():
    assert prange(5) == range(5) and prange(9, 2, -3) == range(9, 2, -3)
    with pytest.raises(TypeError):
        prange(1.5)


def make_rows(scale):
    def rows(grid, out, stop):
        total, least, halves = 0, 10**9, 14.0
        for row in prange(stop):
            own = 0
            for column in range(grid.shape[1]):
                own += grid[row, column] * scale // (column + 1)
            out[row] += own
            total -= own
            least = min(least, own)
            halves += 0.5 if row % 100 == 0 else 0.0
        return total, least, halves, row, own

    return rows


def test_rounds_and_reductions():
    rows, small = make_rows(3), GRID[:, :20].copy()
    fast = check(rows, (small, np.zeros(400, int), 400), (small, np.zeros(400, int), 1))
    assert "^ prange: " in fast.explain()
    out, expected = np.zeros(400, int), (GRID * 3 // np.arange(1, 3001)).sum(axis=1)
    for _ in range(5):
        assert fast(GRID, out, 400) == (-expected.sum(), expected.min(), 16.0, 399, expected[-1])
    assert (out == 5 * expected).all()


def test_a_round_that_leaves_machine_code_is_done_once():
    def bump(grid, out):
        for row in prange(len(grid)):
            for column in range(grid.shape[1]):
                out[row, column] += 1
                out[row, column] += int(grid[row, column]) ** 2 % 7

    fast, out = augury.jit(bump), np.zeros_like(GRID)
    odd = with_item(with_item(GRID, (50, 7), 2**40), (300, 2999), -(2**41))
    for grid in GRID, GRID, odd:
        fast(grid, out)
    assert (out == 3 + 2 * (GRID**2 % 7) + (odd % 7) ** 2 % 7).all()
    assert fast.stats().native + fast.stats().mixed


def test_an_error_in_a_round_has_its_line():
    def lookup(grid, table):
        total = 0
        for row in prange(len(grid)):
            for column in range(grid.shape[1]):
                total += table[grid[row, column]]
        return total

    grid = abs(GRID[:, :300])
    with heat(2000):
        fast = check(lookup, (grid, np.arange(12)), native=False)
        compare(lookup, fast, [(with_item(grid, (row, 5), 12), np.arange(12)) for row in (0, 200, 399)])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("if a[i] > 5: break", "left in the middle"),
        ("a[i] = last; last = i", "passes from one round"),
        ("if a[i] > 5: last = i", "passes from one round"),
        ("last = max(a[i], last)", "passes from one round"),
        ("last += 1; a[i] = last", "passes from one round"),
        ("last = last * 2 % 7 + 1", "passes from one round"),
    ],
)
def test_a_loop_that_cannot_be_split_runs_in_order(body, reason):
    f = define(f"def f(a):\n last = 0\n for i in prange(len(a)):\n  {body}\n return last", prange=prange)
    explanation = check(f, (sample("i8", 300),)).explain()
    assert "^ on one thread: " in explanation and reason in explanation


def test_effects_stay_in_order():
    def squares(n):
        found = []
        for i in prange(n):
            found.append(i * i)
        return found

    check(squares, (50,), (30_000,), native=False)


@pytest.mark.parametrize(
    "body",
    ["a * 2.5 + b", "a > b", "max(a, 0)", "int(a) // 3", "np.float32(a) * 2", "b * 1j", "float(a) if b > 0 else 1"],
)
def test_map_on_arrays(body):
    f, a, b = define(f"def f(a, b): return {body}", np=np), sample(shape=30_000), sample("i4", 30_001)
    fast, expected = augury.jit(f), np.array(list(map(f, a, b)))
    for _ in range(2):
        result = fast.map(a, b)
        assert (result.dtype, result.tobytes()) == (expected.dtype, expected.tobytes())
    assert sum(fast.stats()[:3]) == 60_000 and fast.stats().native > 25_000
    if body == "a * 2.5 + b":
        assert_vectorized(fast)


@pytest.mark.parametrize("odd", [2**70, 0.5, None, "text"])
def test_map_changes_no_result_to_fit_the_array(odd):
    calls = []
    fast = augury.jit(lambda x: calls.append(x) or (odd if x == 9000 else int(x)), eager=True)
    assert fast.map(np.arange(10_000)).tolist() == [odd if x == 9000 else x for x in range(10_000)]
    assert calls == list(range(10_000))
    assert_compiled(fast, native=False)


def test_map_keeps_the_types_of_the_results_before_a_misfit():
    def mixed(x):
        return None if x == 900 else [x, float(x), int(x)][int(x) % 3]

    column, fast = np.arange(1000.0), augury.jit(mixed, eager=True)
    assert fingerprint(fast.map(column).tolist()) == fingerprint(list(map(mixed, column)))
    assert_compiled(fast, native=False)


def test_map_on_other_arrays():
    inverse = augury.jit(lambda x: 1 // int(x))
    assert inverse.map(np.array([1, 0]), errors="null").tolist() == [1, None]
    with pytest.raises(ZeroDivisionError):
        inverse.map(np.arange(-9000, 1))
    assert inverse.map(np.zeros(0)).shape == (0,)
    assert augury.jit(lambda row: row[::-1]).map(np.eye(2)).tolist() == [[0, 1], [1, 0]]
    assert augury.jit(lambda text, n: text * n).map(np.array(["a", "b"]), [1, 2]).tolist() == ["a", "bb"]


def wait_for_flag(flags):
    rounds = 0
    while flags[0] == 0:
        flags[1] += 1
        rounds += 1
    return rounds


def test_a_long_loop_runs_while_another_thread_has_the_gil():
    fast, flags, seen = check(wait_for_flag, (np.array([1, 0]),)), np.zeros(2, int), []

    def watch():
        # Each copy is one call, during which this thread keeps the GIL.
        column, deadline = np.broadcast_to(flags[1:], 100_000), time.monotonic() + 60
        while not seen and time.monotonic() < deadline:
            seen.extend([True] * (len(set(column.tolist())) > 1))
        flags[0] = 1

    watcher = threading.Thread(target=watch)
    watcher.start()
    assert fast(flags) == flags[1]
    watcher.join()
    assert seen


def test_a_signal_handler_may_resize_the_buffer_of_a_running_loop():
    def wait(data):
        while data[-1] == 0:
            data[0] ^= 1
        return len(data)

    fast, data = check(wait, (bytearray(b"ab"),)), bytearray(2)
    earlier = signal.signal(signal.SIGALRM, lambda *_: data.extend(b"x" * 1_000_000))
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        assert fast(data) == 1_000_002
    finally:
        signal.signal(signal.SIGALRM, earlier)


def test_a_mask_writes_only_its_own_items():
    def paint(labels, out):
        for label in prange(len(labels)):
            out[labels == label] = label % 100 + 1

    fast, labels = augury.jit(paint), np.arange(3000)
    for _ in range(10):
        fast(labels, out := np.zeros(3000, "u1"))
        assert (out == labels % 100 + 1).all()
    assert "masked.store" in fast.llvm_ir()


def test_a_loop_in_a_helper_has_its_own_constants():
    f = define(
        """
        def triple(a):
            for i in prange(len(a)):
                a[i] = a[i] * 3
        def f(a):
            a[0] = 200
            triple(a)
        """,
        prange=prange,
    )
    check(f, *[(sample("i8", 20_000),)] * 3, native=False)


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "u8", "c16"])
def test_a_total_that_starts_as_an_int(dtype):
    def rest(a):
        left = 250
        for i in prange(len(a)):
            left -= a[i]
        return left

    check(rest, ((np.arange(60_000) % 300 == 0).astype(dtype),), native=False)
