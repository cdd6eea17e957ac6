"""Each call is held against the plain one of pandas: values, their types, dtypes, index, errors and effects."""

import datetime
import functools
import random
import traceback
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import augury
from manual import run_examples

needs_engines = pytest.mark.skipif(pd.__version__ < "3", reason="engines came with pandas 3")
TEXTS = ["", " Ada ", "Größe", "12", "a rather long piece of text"]
MOMENTS = [pd.Timestamp("2024-02-29 13:05"), pd.Timestamp("1969-12-31")]
COLUMNS = {
    "int64": [0, 1, -7, 2**62],
    "int8": [0, 5, -128],
    "uint64": [0, 3, 2**64 - 1],
    "float64": [0.0, -1.5, 1e300, np.nan],
    "float32": [0.1, 2.0, np.nan],
    "bool": [True, False],
    "complex128": [1j, 2],
    "object": [*TEXTS, 3, 2.5, None, np.nan, pd.NA, pd.NaT, (1, 2), np.int64(4), Decimal("1.5")],
    "str": [*TEXTS, None],
    "string[python]": [*TEXTS, None],
    "string[pyarrow]": [*TEXTS, None],
    "category": ["low", "high", None],
    "Int64": [1, -2, None],
    "Float64": [0.5, None],
    "boolean": [True, False, None],
    "int64[pyarrow]": [1, 2**62, None],
    "double[pyarrow]": [0.5, None],
    "arrow text": [*TEXTS, None],
    "int category": [1, 2, None],
    "datetime64[ns]": [*MOMENTS, None],
    "datetime64[us, UTC]": [*MOMENTS, None],
    "timedelta64[ns]": [pd.Timedelta(days=2), None],
}
DTYPES = {"arrow text": pd.ArrowDtype(pa.string()), "int category": pd.CategoricalDtype([1, 2])}


def column(kind, length=40, seed=0):
    return pd.Series(random.Random(seed).choices(COLUMNS[kind], k=length), dtype=DTYPES.get(kind, kind))


def orders(length=60):
    choose = random.Random(length).choices
    cells = {"price": [1.5, 20.0, np.nan], "count": [1, 2, 30], "city": ["Oslo", " lima", None], "name": ["x", "y"]}
    frame = pd.DataFrame({name: choose(values, k=length) for name, values in cells.items()})
    return frame.set_axis([f"row {number}" for number in range(length)])


def picture(call):
    """All that can be told of an outcome."""
    try:
        result = call()
    except Exception as error:
        return type(error), str(error)
    frame = result.to_frame() if result.ndim == 1 else result
    cells = [[(type(cell), repr(cell)) for cell in series.array] for _, series in frame.items()]
    axes = [(type(axis), axis.dtype, axis.names, repr(axis.tolist())) for axis in frame.axes]
    return type(result), cells, list(map(repr, frame.dtypes)), axes, result.attrs


def check(data, function, **options):
    fast = augury.jit(function, eager=True)
    plain = functools.partial(data.apply, axis=1) if data.ndim == 2 else data.apply
    assert picture(lambda: augury.pandas.apply(data, fast, **options)) == picture(lambda: plain(function, **options))
    return fast


def ran_compiled(fast):
    return fast.stats().native + fast.stats().mixed > 0


# Cells


def describe(row):
    return row["a"], row.b, row.get("a"), row.name, row["a"] is np.nan


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # From pandas 2, on categories of ints.
@pytest.mark.parametrize("kind", COLUMNS)
def test_cells_arrive_as_pandas_passes_them(kind):
    fast = augury.jit(describe, eager=True)
    for other in dict.fromkeys([kind, "int64", "float32", "bool", "str", "Float64"]):
        frame = pd.DataFrame({"a": column(kind, 12), "b": column(other, 12, seed=1)}).set_axis(range(12)[::-1])
        frame.index = frame.index.tolist() if other != "bool" else frame.index
        assert picture(lambda: augury.pandas.apply(frame, fast)) == picture(lambda: frame.apply(describe, axis=1))  # noqa: B023
    assert ran_compiled(fast)


@pytest.mark.parametrize("kind", COLUMNS)
def test_cells_of_a_series(kind):
    fast = check(column(kind).rename("cells"), lambda cell: (cell, cell is np.nan))
    check(column(kind), lambda cell: cell)
    assert ran_compiled(fast) or not kind.startswith(("int64", "float", "str", "object")) or pd.__version__ < "3"


@needs_engines
@pytest.mark.parametrize("kind", COLUMNS)
def test_map_can_ignore_gaps(kind):
    series = column(kind).rename("cells")
    for function in [augury.jit(f, eager=True) for f in (lambda cell: str(cell), lambda cell: cell == cell)]:
        expected = picture(lambda: series.map(function.__wrapped__, "ignore"))  # noqa: B023
        assert picture(lambda: series.map(function, "ignore", engine=augury.jit)) == expected  # noqa: B023


@needs_engines
@pytest.mark.parametrize("dtype", ["double[pyarrow]", "Float64"])
def test_a_nan_that_is_no_gap_to_its_dtype_is_ignored_too(dtype):
    numbers, gaps = np.array([1.5, np.nan, 0] * 9), np.array([False, False, True] * 9)
    array = pd.arrays.FloatingArray(numbers, gaps)
    series = pd.Series(array if dtype == "Float64" else pd.arrays.ArrowExtensionArray(pa.array(numbers, mask=gaps)))
    fast = augury.jit(lambda cell: str(cell), eager=True)
    assert picture(lambda: series.map(fast, "ignore", engine=augury.jit)) == picture(lambda: series.map(str, "ignore"))
    assert ran_compiled(fast) or pd.__version__ < "3.1"


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(range(5, 65, 2)),
        pd.Index([7] * 30, name="same"),
        pd.date_range("2024-01-01", periods=30, tz="UTC"),
        pd.MultiIndex.from_product([["a", "b", "c"], range(10)], names=["x", None]),
        pd.CategoricalIndex(["a", "b", None] * 10),
    ],
)
def test_labels(index):
    frame = orders(30).set_axis(index)
    frame.attrs["origin"] = "test"
    assert ran_compiled(check(frame, lambda row: [row.name]))
    assert ran_compiled(check(frame["count"], lambda count: count + 1))


# Results

RESULTS = [None, np.nan, True, 1, 2**53 + 1, 2**63, -(2**70), 1.5, "a", "\ud800", np.int64(2), np.float64(3), np.True_]
RESULTS += [
    pd.NA,
    pd.NaT,
    MOMENTS[0],
    datetime.date(2020, 1, 2),
    datetime.datetime(2020, 1, 2),
    (1, 2),
    ["a"],
    {"k": 1},
]
RESULTS += [np.float32(1), np.array(5), b"a"]


@pytest.mark.parametrize("kind", ["frame", "int64", "str", "string[pyarrow]", "Int64"])
def test_each_pair_of_results_gets_the_dtype_of_pandas(kind):
    data, waiting = orders(4) if kind == "frame" else column(kind, 4), []
    function = lambda _: waiting.pop()  # noqa: E731
    fast, options = augury.jit(function, eager=True), {"axis": 1} if kind == "frame" else {}
    for number, first in enumerate(RESULTS):
        for second in RESULTS[number:]:
            waiting[:] = [first, second, second, first]
            expected = picture(lambda: data.apply(function, **options))
            waiting[:] = [first, second, second, first]
            assert picture(lambda: augury.pandas.apply(data, fast)) == expected, (first, second)
    assert ran_compiled(fast) or pd.__version__ < "3"


@pytest.mark.parametrize("result_type", [None, "expand", "reduce", "broadcast"])
@pytest.mark.parametrize(
    "function",
    [
        lambda row: row.price * 2,
        lambda row: [row.price, row.city, 1, 2],
        lambda row: {"total": row["count"], row["name"]: 1},
        lambda row: pd.Series({"total": row["count"], "city": row.city}),
    ],
)
def test_results_are_expanded(function, result_type):
    assert ran_compiled(check(orders(20), function, result_type=result_type)) or result_type == "broadcast"


def test_a_series_of_series_is_a_frame():
    assert ran_compiled(check(orders(20)["count"], lambda count: pd.Series([count, 0.5])))


def test_one_series_that_each_row_changes_and_returns():
    shared = pd.Series([0])

    def function(row):
        shared.iloc[0] = row["count"]
        return shared

    assert ran_compiled(check(orders(20), function))


# What a function does with its row

NAMES, TWO = ["price", "count"], ["city", "count"]


def total(row, factor=1, *, extra=0):
    return row.price * row["count"] * factor + extra


def cell_of(name, row):
    return row[name]


def careful(row):
    try:
        return row["missing"]
    except KeyError as error:
        return repr(error), row.city


def assigns(row):
    row["price"] = 1
    return row["price"] + row["count"]


def adds_in_place(row):
    row["count"] += 1
    return row["count"]


def renames(row):
    row = {"price": 5}
    return row["price"]


class Pricer:
    rate = 3

    def price(self, row):
        return row.price * self.rate


READS = [
    total,
    careful,
    Pricer().price,
    functools.partial(cell_of, "city"),
    lambda row: 7,
    lambda row: total(row, 2, extra=row["count"]) + cell_of("count", row),
    lambda row: (row.get("missing"), row.get("missing", 4), row.get("city", default=1), row.get(9.5)),
    lambda row: ("city" in row, "missing" not in row, row.iloc[1], row.iloc[-1], row["name"], row.name),
    lambda row: sum(row[name] for name in NAMES) + max([row.price for _ in NAMES]),
    lambda row: " ".join(str(row.get(name + "")) for name in ["city", "missing"]),
    lambda row: min(NAMES, key=lambda name: row[name]),
    lambda row: [row[key].tolist() for key in [TWO]],
    lambda row: f"{row.city}: {row['price']:.1f}" if row["count"] > 1 else row[f"ci{'ty'}"],
]
OTHER_USES = [
    assigns,
    adds_in_place,
    renames,
    len,
    lambda row: row,
    lambda row: list(row),
    lambda row: type(row).__name__,
    lambda row: row.count(),
    lambda row: callable(row.count),
    lambda row: row.values[1],
    lambda row: row.to_dict(),
    lambda row: row[TWO].tolist(),
    lambda row: row[["city"]].tolist(),
    lambda row: row[1:].tolist(),
    lambda row: row.iloc[:2].tolist(),
    lambda row: row.missing,
    lambda row: "{[city]}".format(row),  # noqa: UP032
    lambda row: f"{(row if row.price else None).city}, at {row.price}",
    lambda row: (lambda: row)().city,
    lambda row: eval("row.city"),
    lambda row: total(row=row),
    lambda *rows: rows[0].city,
]


@pytest.mark.parametrize("function", READS)
def test_reads_need_no_series(function):
    fast = check(orders(), function)
    assert sum(fast.stats()[:3]) == 60
    assert ran_compiled(fast)


@pytest.mark.parametrize("function", OTHER_USES)
def test_other_uses_get_a_real_series(function):
    assert "makes a Series of each row" in check(orders(), function).explain()


def test_a_row_that_is_kept_is_the_one_that_pandas_reuses():
    frame = orders(5)
    ours, plain = (call(lambda row: (row.city for _ in "x")) for call in applies(frame))
    assert repr(list(map(list, ours))) == repr(list(map(list, plain)))


def applies(frame):
    return functools.partial(augury.pandas.apply, frame), functools.partial(frame.apply, axis=1)


def test_a_helper_may_be_replaced_while_the_rows_run():
    def run(apply):
        def helper(row):
            nonlocal helper
            if row.name == "row 20":
                helper = pd.Series.tolist
            return row.city

        return apply(lambda row: helper(row))

    ours, plain = (picture(functools.partial(run, apply)) for apply in applies(orders()))
    assert ours == plain


def test_a_jit_function_keeps_its_code_and_sees_changes():
    helper = total
    fast, frame = augury.jit(lambda row: helper(row), eager=True), orders()
    augury.pandas.apply(frame, fast)
    compiled = fast.ir()
    assert augury.pandas.apply(frame, fast).equals(frame.apply(total, axis=1))
    assert fast.ir() == compiled != ""
    helper = careful
    assert augury.pandas.apply(frame, fast).equals(frame.apply(careful, axis=1))


def test_strict_names_the_line_that_needs_a_series():
    with pytest.raises(augury.NotNative, match=f"line {assigns.__code__.co_firstlineno + 1} of"):
        augury.pandas.apply(orders(), augury.jit(assigns, strict=True))


@pytest.mark.parametrize("labels", [[2, 0, 1, "x"], ["a", "a", 0, 1], [(0, 1), (0, 2), (1, 1), (1, 2)], [0.0, 1, 2, 3]])
def test_other_names_of_columns(labels):
    fast = check(orders().set_axis(pd.Index(labels), axis=1), lambda row: (repr(row[0]), repr(row.get(1))))
    assert ("makes a Series" in fast.explain()) == ("x" not in labels)


def test_arguments_reach_the_function():
    assert ran_compiled(check(orders(), total, args=(3,), extra=0.5))
    assert ran_compiled(check(orders()["count"], lambda count, by, *, to: count * by + to, args=(3,), to=1))


@pytest.mark.parametrize("function", ["sum", np.sqrt, ["min", "max"], lambda row: row["count"]])
def test_what_is_not_called_by_row_is_left_to_pandas(function):
    for frame in (orders()[NAMES], orders()[NAMES][:0], pd.DataFrame(index=[1])):
        assert len({repr(picture(functools.partial(apply, function))) for apply in applies(frame)}) == 1


# Errors and effects


@pytest.mark.parametrize("function", [lambda row: 1 // row.n, lambda row: 1 // row.to_dict()["n"]])
def test_an_error_names_the_label_and_the_line(function):
    frame = pd.DataFrame({"n": [1] * 20_000 + [0, 0], "text": "x"}, index=range(5, 20_007))
    places = []
    for apply, called in zip(applies(frame), [augury.jit(function, eager=True), function]):
        with pytest.raises(ZeroDivisionError) as raised:
            apply(called)
        last = traceback.extract_tb(raised.tb)[-1]
        places.append((last.filename, last.lineno, last.colno, last.end_colno, getattr(raised.value, "__notes__", 0)))
    assert places[0] == (*places[1][:4], ["in the row with the label 20005"])


def test_effects_come_once_and_in_order_up_to_the_error():
    seen = []

    def function(text):
        seen.append(text)
        return int(text)

    texts = [*map(str, range(30_000)), "x", "1"]
    fast = augury.jit(function, eager=True)
    with pytest.raises(ValueError, match="invalid literal") as raised:
        augury.pandas.apply(pd.Series(texts), fast)
    assert (seen, raised.value.__notes__) == (texts[:-1], ["in the row with the label 30000"])
    assert fast.stats().native > 25_000


def test_bad_input():
    with pytest.raises(TypeError, match="DataFrame or Series, not a list"):
        augury.pandas.apply([1], str)
    with pytest.raises(TypeError, match="this is a Series"):
        augury.pandas.apply(pd.Series([1]), str, result_type="expand")


# As an engine


@needs_engines
@pytest.mark.parametrize("options", [{"axis": 1}, {"axis": 0}, {"axis": 1, "raw": True}, {"axis": 0, "raw": True}])
@pytest.mark.parametrize("function", [lambda cells: sum(cells), lambda cells: cells * 2, lambda cells: str(len(cells))])
def test_apply_with_the_engine(function, options):
    frame = orders()[NAMES]
    expected = picture(lambda: frame.apply(function, **options))
    assert picture(lambda: frame.apply(function, engine=augury.jit, **options)) == expected


@needs_engines
def test_the_engine_takes_options():
    frame = orders()
    assert frame.apply(total, axis=1, engine=augury.jit(strict=True), extra=1).equals(frame.apply(total, axis=1) + 1)
    with pytest.raises(augury.NotNative):
        frame["count"].map(lambda count: Decimal(count), engine=augury.jit(strict=True, eager=True))


def dirty(row):
    if pd.isna(row.a) or pd.isna(row.b):
        return np.nan
    try:
        return row.a * 2 + row.b if row.c else str(row.a).strip().title()
    except TypeError:
        return len(str(row.b))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(8))
def test_large_dirty_frames(seed):
    kinds = random.Random(seed).choices(["int64", "float64", "str", "object", "category", "Int64", "bool"], k=2)
    cells = {name: column(kind, 12_000, seed + ord(name)) for name, kind in zip("abc", [*kinds, "bool"])}
    assert ran_compiled(check(pd.DataFrame(cells), dirty))


@needs_engines
def test_the_examples_of_the_manual():
    assert run_examples("pandas.md") == 3
