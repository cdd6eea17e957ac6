"""Pipelines on columns of numbers, whose rows a vectorized loop decides."""

import math
import random

import pyarrow as pa
import pytest

import augury
from augury import _sources
from oracle import heat

ROWS = 60_000


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Workers run only a few parts ahead, so most parts come after the loop is compiled."""
    monkeypatch.setattr(_sources, "PART_SIZE", 101)
    with heat(100):
        yield


def make_table():
    chance = random.Random(1)

    def column(make, odd, kind):
        cells = [chance.choice(odd) if row > 500 and chance.random() < 0.002 else make() for row in range(ROWS + 3)]
        return pa.array(cells, kind)[3:]

    return pa.table(
        {
            "a": column(lambda: chance.randint(-50, 900), [None, 0, -1, 2**63 - 1, -(2**63), 2**53 + 1], pa.int64()),
            "b": column(lambda: chance.randint(1, 200), [None, 0], pa.uint8()),
            "x": column(lambda: chance.uniform(-2, 9), [None, math.nan, math.inf, -0.0, 1e308], pa.float64()),
            "y": column(lambda: chance.random() + 1, [0.0], pa.float32()),
            "flag": column(lambda: chance.random() < 0.5, [None], pa.bool_()),
            "name": column(lambda: chance.choice(["ab", "naïve", ""]), [None], pa.string()),
        }
    )


TABLE = make_table()
TESTS = [
    lambda row: row["a"] % 7 < 3 and row["x"] > 0.5,
    lambda row: row["flag"] or row["a"] // row["b"] > 4,
    lambda row: 1.2 < row["y"] < 1.5 and row["name"].startswith("a"),
]
CELLS = [
    lambda row: row["x"] * row["a"] / row["y"] if row["flag"] else math.sqrt(abs(row["x"])) ** 2,
    lambda row: (row["a"] >> 40) * row["b"] + max(row["b"], 9),
    lambda row: row["x"] > row["a"],
]


def plain(test, cell):
    """The rows that are kept, and how many are filtered and have failed."""
    kept, filtered, failed = [], 0, 0
    for row in TABLE.to_pylist():
        try:
            if test(row):
                kept.append({**row, "z": cell(row)})
            else:
                filtered += 1
        except Exception:
            failed += 1
    return kept, filtered, failed


ACTIONS = {
    "to_arrow": (lambda rows: rows.to_arrow(errors="collect").to_pylist(), list),
    "collect": (lambda rows: rows.collect(errors="collect"), list),
    "count": (lambda rows: rows.count(errors="collect"), len),
}


@pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")
@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("test, cell", list(zip(TESTS, CELLS)))
def test_the_rows_are_those_of_the_plain_loop(test, cell, action):
    rows = augury.from_table(TABLE).filter(test).with_column("z", cell)
    (act, expect), (kept, filtered, failed) = ACTIONS[action], plain(test, cell)
    assert repr(act(rows)) == repr(expect(kept))
    run = rows.last_run
    assert (run.rows_read, run.rows_written, run.rows_filtered, run.rows_failed) == (ROWS, len(kept), filtered, failed)
    assert run.stages[0].vectorized > ROWS // 10


def test_a_filter_before_an_aggregate():
    rows = augury.from_table(TABLE).filter(lambda row: row["y"] > 1.9)
    total = rows.aggregate(0, lambda total, row: total + (row["b"] or 0), lambda a, b: a + b)
    assert total.collect() == [sum(row["b"] or 0 for row in TABLE.to_pylist() if row["y"] > 1.9)]
    assert total.last_run.stages[0].vectorized > ROWS // 10


def test_the_first_failing_row_raises():
    rows = augury.from_table(pa.table({"n": range(-ROWS, 9)})).with_column("m", lambda row: 100 // row["n"])
    with pytest.raises(ZeroDivisionError) as caught:
        rows.to_arrow()
    assert f"{ROWS + 1:,}" in caught.value.__notes__[0].replace(str(ROWS + 1), f"{ROWS + 1:,}")
    assert rows.last_run.stages[0].vectorized > ROWS // 10
