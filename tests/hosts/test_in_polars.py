"""Each expression is held against `map_elements` of Polars."""

import datetime
import pickle
import random
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import augury
from manual import run_examples

pytestmark = pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")
MOMENT = datetime.datetime(2024, 2, 29, 13, 5, 0, 7000)


def picture(call):
    try:
        frame = call()
    except Exception as error:
        return type(error), str(error)
    return frame.schema, repr(frame.rows())


def check(frame, expr, function, dtype, engine="in-memory", **options):
    fast = augury.jit(function, eager=True)
    ours, plain = (
        augury.polars.map_elements(expr, fast, dtype, **options),
        expr.map_elements(function, dtype, **options),
    )
    assert picture(lambda: frame.lazy().select(ours).collect(engine=engine)) == picture(
        lambda: frame.lazy().select(plain).collect(engine=engine)
    )
    return fast.stats().native + fast.stats().mixed


def people(length):
    choose = random.Random(length).choices
    names = ["", "ada", " Grace HOPPER, admiral ", "Größe", None]
    return pl.DataFrame({"name": choose(names, k=length), "age": choose([0, 36, 85, None], k=length)})


@pytest.mark.parametrize(
    ("cells", "dtype", "is_compiled"),
    [
        (["a", "more than twelve bytes", "東京"], pl.String, True),
        ([1, -128], pl.Int8, True),
        ([2**64 - 1], pl.UInt64, True),
        ([0.1, float("nan")], pl.Float32, True),
        ([True, False], pl.Boolean, True),
        ([b"a"], pl.Binary, True),
        (["x", "y"], pl.Categorical, True),
        (["x", "y"], pl.Enum(["y", "x"]), True),
        ([MOMENT.date()], pl.Date, True),
        ([MOMENT], pl.Datetime("ms"), True),
        ([datetime.timedelta(-1, 5)], pl.Duration("us"), True),
        ([{"a": [1, None], "b": {"c": "x"}}, {"a": None, "b": None}], None, True),
        ([MOMENT], pl.Datetime("ns", "Asia/Tokyo"), False),
        ([Decimal("1.50")], pl.Decimal(9, 2), False),
        ([[1, 2]], None, False),
    ],
)
@pytest.mark.parametrize("skip_nulls", [True, False])
def test_cells_arrive_as_polars_passes_them(cells, dtype, is_compiled, skip_nulls):
    frame = pl.Series("cell", [None, *cells] * 20, dtype).to_frame()[1:]
    assert bool(check(frame, pl.col("cell"), lambda cell: repr(cell), pl.String, skip_nulls=skip_nulls)) == is_compiled


@pytest.mark.parametrize(("dtype", "number"), [(pl.Date, 10**7), (pl.Datetime, -(2**62)), (pl.Duration("ms"), 2**62)])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_time_that_python_has_no_value_for(dtype, number, is_nested):
    frame = pl.Series("cell", [1, None] * 20 + [number]).cast(dtype).to_frame()
    frame = frame.select(pl.struct(pl.concat_list("cell"))) if is_nested else frame
    assert check(frame[:-1], pl.col("cell"), lambda cell: repr(cell), pl.String)
    assert not check(frame, pl.col("cell"), lambda cell: repr(cell), pl.String)
    assert picture(lambda: augury.jit(repr).map(frame["cell"])) == picture(lambda: list(frame["cell"]))


RESULTS = [None, True, 1, 300, 2**63, 1.5, float("nan"), "a", MOMENT, MOMENT.date(), np.float64(2), [1], {"k": 1}]


@pytest.mark.parametrize(
    "dtype", [None, pl.Int64, pl.Int8, pl.Float64, pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.List(pl.Int64)]
)
def test_results_are_taken_or_refused_as_by_polars(dtype):
    series, results = pl.Series("number", [0, 1, None, 0, 1, 0]), []
    function = lambda number: results[number]  # noqa: E731
    fast = augury.jit(function, eager=True)
    for number, first in enumerate(RESULTS):
        for second in RESULTS[number:]:
            results[:] = first, second
            expected = picture(lambda: series.map_elements(function, dtype).to_frame())
            assert picture(lambda: augury.polars.map_elements(series, fast, dtype).to_frame()) == expected, results
    assert fast.stats().native


def greeting(row):
    return None if row["name"] is None else f"{row['name'].strip().title()} ({row['age'] or '?'})"


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_struct_of_dirty_columns_on_the_threads_of_polars(engine):
    frame = pl.concat([people(50_000), people(40_000), people(70_000)], rechunk=False)
    check(frame, pl.struct("name", "age"), greeting, pl.String, engine)

    # Threads go on in CPython while one of them compiles, so only rows after that can be counted on.
    fast = augury.jit(greeting, eager=True)
    expected = augury.polars.map_elements(frame.to_struct("name"), fast, pl.String)
    query, before = frame.lazy().select(augury.polars.map_elements(pl.struct(pl.all()), fast, pl.String)), fast.stats()
    assert query.collect(engine=engine)["name"].equals(expected)
    assert fast.stats().native - before.native > 0.9 * len(frame)


@pytest.mark.parametrize("eager", [False, True])
def test_each_row_of_a_struct_is_counted_once(eager):
    fast = augury.jit(greeting, eager=eager)
    people(900).select(augury.polars.map_elements(pl.struct("name", "age"), fast, pl.String))
    assert sum(fast.stats()[:3]) == 900


def test_in_groups_and_windows():
    frame, fast = people(3000), augury.jit(lambda name: len(name.split()), eager=True)
    ours, plain = augury.polars.map_elements("name", fast), pl.col("name").map_elements(fast.__wrapped__)
    augury.polars.map_elements(frame["name"], fast, pl.Int64)
    before = fast.stats().native
    for query in [
        lambda expr: frame.group_by("age", maintain_order=True).agg(expr),
        lambda expr: frame.select(expr.sum().over("age"), other=expr),
        lambda expr: frame.filter(expr > 1),
        lambda expr: frame[:0].select(expr),
    ]:
        assert query(ours).equals(query(plain))
    assert fast.stats().native > before


def test_the_made_up_values_that_find_a_dtype_are_not_learnt_from():
    fast = augury.jit(lambda name: len(name), eager=True)
    query = people(100).lazy().select(augury.polars.map_elements("name", fast))
    assert query.collect_schema() == {"name": pl.Int64}
    assert not any(fast.stats())
    assert query.collect()["name"].count() == sum(fast.stats()[:3])


def test_effects_and_errors():
    seen = []

    def function(text):
        seen.append(text)
        return int(text)

    frame = pl.DataFrame({"text": [*map(str, range(5000)), None, "x", "1"]})
    assert check(frame, pl.col("text"), function, pl.Int64)
    assert seen == [*map(str, range(5000)), "x"] * 2


def test_an_expression_can_be_pickled():
    expr = pickle.loads(pickle.dumps(augury.polars.map_elements(pl.struct("name", "age"), greeting, pl.String)))
    assert people(9).select(expr)["name"].to_list() == list(map(greeting, people(9).to_dicts()))


def test_bad_input():
    with pytest.raises(TypeError, match="not a DataFrame"):
        augury.polars.map_elements(people(1), str)
    with pytest.raises(TypeError, match="must be callable"):
        augury.polars.map_elements("name", "upper")


def test_the_examples_of_the_manual():
    assert run_examples("polars.md") == 2
