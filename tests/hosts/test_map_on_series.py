"""`f.map` gives a column of the kind that it is given."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import augury

TEXTS = ["1", " 22", "x", None, "４"] * 200
MAKERS = [pd.Series, pl.Series, pa.array, lambda cells: pa.chunked_array([cells[:3], cells[3:]])]


def cells_of(column):
    cells = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    return [None if cell != cell else cell for cell in cells]


@pytest.mark.parametrize("make", MAKERS)
def test_the_result_is_of_the_same_kind(make):
    column, fast = (
        make(TEXTS),
        augury.jit(lambda text, times: text * times if isinstance(text, str) else "", eager=True),
    )
    result = fast.map(column, itertools.count())
    assert type(result) is type(column)
    assert cells_of(result) == list(map(fast.__wrapped__, TEXTS, itertools.count()))
    assert fast.stats().native > 900
    assert len(fast.map(column[:0], [])) == 0


@pytest.mark.parametrize("make", MAKERS)
def test_errors(make):
    fast = augury.jit(lambda text: int(text), eager=True)
    assert cells_of(fast.map(make(TEXTS), errors="null")) == [1, 22, None, None, 4] * 200
    with pytest.raises(ValueError, match="'x'"):
        fast.map(make(TEXTS))


def test_the_first_series_gives_its_name_and_index_and_the_shortest_column_its_length():
    series = pd.Series([1, 2, 3], ["a", "b", "c"], name="n")
    result = augury.jit(lambda *cells: repr(cells)).map(
        np.array([0.5, 1.5]), series, pl.Series([[1], [2], [3]]).list.first()
    )
    pd.testing.assert_series_equal(
        result, pd.Series([repr((np.float64(n - 0.5), n, n)) for n in (1, 2)], ["a", "b"], name="n")
    )
    assert augury.jit(str).map(pl.Series("n", [1])).name == "n"


def test_no_result_is_changed_to_fit():
    pick = augury.jit(lambda number: [2**53 + 1, None, "a"][number])
    assert pick.map(pd.Series([0, 1])).tolist() == [2**53 + 1, None]
    assert pick.map(pl.Series([0, 1, 2])).to_list() == [2**53 + 1, None, "a"]
    with pytest.raises(TypeError, match="no Arrow type holds all the results, which are int, str"):
        pick.map(pa.array([0, 2]))


def test_containers():
    split = augury.jit(lambda text: text.split())
    assert split.map(pa.array(["a b", ""])).equals(pa.array([["a", "b"], []]))
    assert split.map(pl.Series(["a b"])).dtype == pl.List(pl.String)
    assert augury.jit(lambda row: sum(row["n"])).map(pa.array([{"n": [1, 2]}])).to_pylist() == [3]
