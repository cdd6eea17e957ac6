"""`verify` catches machine code that is wrong, wherever it runs, and accuses none that is right."""

import numpy as np
import pyarrow as pa
import pytest

import augury
from augury import _backend
from augury._verify import _is_same, compare


@pytest.fixture(autouse=True)
def verifying():
    augury.configure(verify=True)
    yield
    augury.configure(verify=False)


def shifted(x):
    return x + 12345


def shifted_by(x, step):
    return x + step


class Shifter:
    def shifted(self, x):
        return x + 12345

    __call__ = shifted


FORWARDED = {
    "specialized": lambda: augury.specialize(shifted_by, step=12345),
    "method": lambda: augury.jit(Shifter().shifted, eager=True),
    "object": lambda: augury.jit(Shifter(), eager=True),
}


def on_rows():
    return augury.from_items([{"key": n % 3, "x": n} for n in range(3000)]).map_column("x", shifted)


def summed(rows):
    return rows.aggregate_by("key", 0, lambda total, row: total + row["x"], lambda a, b: a + b)


USES = {
    "call": lambda: list(map(augury.jit(shifted, eager=True), range(3000))),
    "keyword": lambda: [fast(x=x) for fast in [augury.jit(shifted, eager=True)] for x in range(3000)],
    "map": lambda: augury.jit(shifted, eager=True).map(range(3000)),
    "array": lambda: augury.jit(shifted, eager=True).map(np.arange(3000)).tolist(),
    "column": lambda: augury.jit(shifted, eager=True).map(pa.array(range(3000))),
    "pipeline": lambda: on_rows().collect(),
    "iteration": lambda: list(on_rows()),
    "flat_map": lambda: on_rows().flat_map(lambda row: [row["x"], 1]).collect(),
    "aggregate": lambda: summed(on_rows()).collect(),
}
for kind, make in FORWARDED.items():
    USES[f"{kind} call"] = lambda make=make: list(map(make(), range(3000)))
    USES[f"{kind} keyword"] = lambda make=make: [fast(x=x) for fast in [make()] for x in range(3000)]
    USES[f"{kind} map"] = lambda make=make: make().map(range(3000))


@pytest.mark.parametrize("use", USES)
def test_wrong_code_is_caught(use, monkeypatch):
    compile_unit = _backend.compile_unit
    monkeypatch.setattr(_backend, "compile_unit", lambda ir, level: compile_unit(ir.replace("12345", "12346"), level))
    with pytest.raises(AssertionError, match="compiled, .* gave .* but CPython gives"):
        USES[use]()


@pytest.mark.parametrize("use", USES)
def test_right_code_gives_the_same_with_and_without(use):
    verified = USES[use]()
    augury.configure(verify=False)
    assert USES[use]() == verified


@pytest.mark.parametrize(
    ("make", "mark"),
    [
        (lambda: augury.jit(shifted, eager=True), " x i64>"),
        (FORWARDED["specialized"], " x i64>"),
        (FORWARDED["method"], "host.field"),  # Its loop is not vectorized, but no other code opens an array.
    ],
)
def test_wrong_code_is_caught_in_the_loop_over_arrays_alone(make, mark, monkeypatch):
    def broken(ir, level):
        return compile_unit(ir.replace("12345", "12346") if mark in ir else ir, level)

    compile_unit = _backend.compile_unit
    monkeypatch.setattr(_backend, "compile_unit", broken)
    with pytest.raises(AssertionError, match=r"compiled, \S*shifted\w*\(np.int64\(\d+\)\) .* but CPython gives"):
        make().map(np.arange(30_000))


def test_an_effect_on_arrays_is_not_repeated():
    seen = []
    fast = augury.jit(lambda x: len(seen.append(x) or seen) if x % 900 == 899 else x, eager=True)
    assert fast.map(np.arange(9000))[899::900].tolist() == list(range(1, 11))
    assert len(seen) == 10 and sum(fast.stats()[:3]) == 9000 < 1.1 * fast.stats().native


def test_a_pipeline_stays_native_and_keeps_its_failures_and_effects():
    seen = []
    rows = augury.from_items(range(5000)).map(lambda n: seen.append(n) if n % 500 == 499 else 1 / (n % 100))
    with pytest.warns(augury.FailedRowsWarning):
        assert rows.count(errors="collect") == 4950
    assert seen == list(range(499, 5000, 500)) and rows.last_run.native > 4000


def test_an_effect_is_not_repeated():
    seen = []
    fast = augury.jit(lambda x: seen.append(x), eager=True)
    fast.map(range(500))
    assert seen == list(range(500)) and fast.stats().native


def test_an_effect_of_one_shape_of_call_is_not_repeated():
    class Log:
        def note(self, x, is_kept=False):
            return log.append(x) if is_kept else x

    log = []
    fast = augury.jit(Log().note, eager=True)
    for x in range(500):
        assert (fast(x), fast(x=x), fast(x, is_kept=True)) == (x, x, None)
    assert log == list(range(500)) and fast.stats().native > 900


@pytest.mark.parametrize("rounds", [range, augury.prange])
def test_a_sum_that_may_be_reordered_is_not_compared(rounds):
    def total(numbers):
        result = 0.0
        for index in rounds(len(numbers)):
            result += numbers[index]
        return result

    fast, numbers = augury.jit(total, eager=True, reassociate=rounds is range), np.random.default_rng(1).random(5000)
    assert [fast(numbers) for _ in range(4)] == pytest.approx([total(numbers)] * 4) and fast.stats().native


def test_a_result_where_cpython_raises():
    with pytest.raises(AssertionError, match=r"shifted\('a'\) at line \d+ .* gave 1, but CPython raises TypeError"):
        compare(shifted, ("a",), None, 1)


def test_what_counts_as_the_same():
    def made():
        cycle = [float("nan"), lambda: 0, iter([]), {"a": (1, {2})}, np.zeros(2000)]
        cycle.append(cycle)
        return cycle

    nearly = np.zeros(2000)
    nearly[1000] = 1e-300
    assert _is_same(made(), made())
    for pair in [(0.0, -0.0), (1, True), ({1: 2}, {1: 3}), ([1], [1, 1]), (np.zeros(2000), nearly)]:
        assert not _is_same(*pair)
