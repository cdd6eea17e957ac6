"""The path that all hosts share: Arrow and NumPy columns in, a column out."""

import datetime
import random
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import augury
from augury import _backend, _batch, _columns

WORDS = ["", "a", "twelve bytes", "thirteen byte", "Größe und Maß", "東京", "x" * 200, None]


def words(count):
    return random.Random(count).choices(WORDS, k=count)


def map_arrow(function, arrays, arrow_type, skip_nulls=False):
    skipped = _columns.nulls_among(arrays) if skip_nulls else b""
    return _columns.fitted(_batch.run(function, list(map(_columns.from_arrow, arrays)), skipped=skipped), arrow_type)


def shout(text):
    return "nothing" if text is None else text.upper()[:20] or None


@pytest.mark.parametrize("layout", ["string", "large_string", "string_view"])
def test_each_layout_of_text_is_read_in_place(layout):
    cells, fast = words(60_000), augury.jit(shout, eager=True)
    array = pa.array(cells, getattr(pa, layout)())
    for column, expected in [
        (array[3:], cells[3:]),
        (pa.chunked_array([array[:7], array[9:99]]), cells[:7] + cells[9:99]),
    ]:
        result = map_arrow(fast, [column], pa.string())
        result.validate(full=True)
        assert (result.type, result.to_pylist()) == (pa.string(), list(map(shout, expected)))
    assert fast.stats().native > 55_000


def test_rows_with_a_null_are_skipped_and_not_counted():
    texts, counts = words(50_000), [None if row % 7 == 0 else row % 3 for row in range(50_000)]
    fast = augury.jit(lambda text, count: len(text * count), eager=True)
    result = map_arrow(fast, [pa.array(texts), pa.array(counts)], pa.int32(), skip_nulls=True)
    expected = [None if None in row else len(row[0] * row[1]) for row in zip(texts, counts)]
    assert (result.type, result.to_pylist()) == (pa.int32(), expected)
    assert sum(fast.stats()[:3]) == len(expected) - expected.count(None) < 1.1 * fast.stats().native


@pytest.mark.parametrize(
    ("values", "arrow_type", "is_array"),
    [
        ([True, None, False], pa.bool_(), True),
        ([1.5, float("nan"), None, -0.0], pa.float64(), True),
        ([datetime.date(1, 1, 1), None], pa.date32(), True),
        ([datetime.datetime(1969, 2, 3, 4, 5, 6, 7)], pa.timestamp("us"), True),
        ([None], pa.string(), True),
        ([datetime.datetime(2020, 1, 1, fold=1)], pa.timestamp("us"), False),
        ([1, 300], pa.int8(), False),
        ([1, 2**70], pa.int64(), False),
        ([1.5, 1], pa.float64(), False),
        ([1, True, np.int64(3), np.float64(2), np.True_], pa.int64(), False),
        (["a", "\ud800"], pa.string(), False),
        ([[1], None], pa.list_(pa.int64()), False),
    ],
)
def test_results_that_do_not_fit_come_back_unchanged(values, arrow_type, is_array):
    fast = augury.jit(lambda row: values[row % len(values)], eager=True)
    result = map_arrow(fast, [pa.array(range(100 * len(values)))], arrow_type)
    assert isinstance(result, pa.Array) == is_array
    assert repr(result.to_pylist() if is_array else result) == repr(values * 100)
    assert fast.stats().native


@pytest.mark.parametrize("dtype", ["int64", "float64", "uint64", "int8", "float32", "float16", ">i4", "bool"])
@pytest.mark.parametrize("as_scalars", [False, True])
def test_cells_of_numpy(dtype, as_scalars):
    array = np.arange(-100, 100).astype(dtype)[::2]
    results = _batch.run(augury.jit(lambda cell: cell, eager=True), [_columns.from_numpy(array, as_scalars=as_scalars)])
    assert repr(results.take_list()) == repr(list(array) if as_scalars else array.tolist())


def test_the_first_failing_row_is_blamed():
    fast = augury.jit(lambda number: str(7 // (number % 40_000 - 39_999)), eager=True)
    with pytest.raises(ZeroDivisionError) as raised:
        _batch.run(fast, [_columns.from_arrow(pa.array(range(100_000)))], blame=str)
    assert raised.value.__notes__ == ["39999"]
    assert fast.stats().native


def test_a_cell_without_a_value_raises_as_in_pyarrow():
    days = pa.array([1] * 999 + [2**30], pa.int32()).cast(pa.date32())
    with pytest.raises(OverflowError):
        map_arrow(augury.jit(lambda day: day.year, eager=True), [days], pa.int64())


def test_only_enough_work_is_compiled(monkeypatch):
    fast, cells = augury.jit(shout), words(2000)

    def run_with(budget):
        monkeypatch.setattr(_batch, "_budget", lambda _, price: budget if budget > price else 0)
        assert map_arrow(fast, [pa.array(cells)], pa.string()).to_pylist() == list(map(shout, cells))

    run_with(0)
    assert not fast._price
    run_with(1e-9)
    assert fast._price and not fast.ir()
    run_with(2 * fast._price)
    assert fast.stats().native and sum(fast.stats()[:3]) == 3 * len(cells)


@pytest.mark.parametrize("function", [shout, types.MethodType(lambda _, text: shout(text), 0)])
def test_no_batch_waits_for_code_that_only_later_ones_would_pay_for(function, monkeypatch):
    fast, cells, may_compile, texts = augury.jit(function), words(2000), threading.Event(), []
    compile_unit = _backend.compile_unit
    monkeypatch.setattr(
        _backend, "compile_unit", lambda ir, level: texts.append(ir) or may_compile.wait() and compile_unit(ir, level)
    )
    # By this clock a batch takes no time, and the earlier ones have taken a second.
    monkeypatch.setattr(_batch, "time", types.SimpleNamespace(thread_time=float))
    fast._plain_seconds = 1.0

    def native_rows():
        assert map_arrow(fast, [pa.array(cells)], pa.string()).to_pylist() == list(map(shout, cells))
        return fast.stats().native

    try:
        assert native_rows() == native_rows() == 0
    finally:
        may_compile.set()
    fast._head_start.wait()
    assert native_rows() > 1900 and sum(fast.stats()[:3]) == 3 * len(cells)
    assert texts[0] == texts[1] == fast._modules()[0]


def test_the_budget_is_half_of_what_the_rows_would_take(monkeypatch):
    monkeypatch.setattr(_backend, "loading_seconds", lambda: 0)
    cases = [(0.02, 0), (0.1, 0.04), (0.1, 0.06), (9, 9)]
    assert [_batch._budget(*case) for case in cases] == [0, 0.05, 0, float("inf")]


@pytest.mark.parametrize("length", [2000, 100_000])
@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("change", ["rates[1][0] += 1", "rates = [*rates[1:], [n]]", "pass"])
def test_later_rows_see_what_a_rare_row_has_changed(change, size, length):
    """Short batches run without the GIL, and small globals are read from copies."""

    def made():
        scope = {"rates": [[rate] for rate in range(size)]}
        exec(f"def change(n):\n global rates\n {change}\n hash(object())", scope)
        exec("def f(n):\n if n % 1700 == 1699: change(n)\n return n * rates[1][0]", scope)
        return scope["f"]

    fast, plain = augury.jit(made(), eager=True), made()
    for _ in range(4):
        assert map_arrow(fast, [pa.array(range(length))], pa.int64()).to_pylist() == list(map(plain, range(length)))
    assert fast.stats().native > 3 * length


def test_many_threads_at_once():
    cells, fast = words(20_000), augury.jit(shout, eager=True)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: map_arrow(fast, [pa.array(cells)], pa.string()), range(24)))
    assert all(result.equals(pa.array(map(shout, cells))) for result in results)
    assert fast.stats().native
