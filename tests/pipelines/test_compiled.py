"""Rows run in machine code, the odd ones are redone in CPython, and `last_run` tells which did what."""

import csv
import io
import runpy
from pathlib import Path

import pytest
from plain_pipeline import check_report, plain_loop, with_steps

import augury
from oracle import define, opaque

pytestmark = pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")

ROOT = Path(__file__).parents[2]
ROWS = 10_000


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request, tuned):
    tuned(request.param, 1 << 14)


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def table(odd=None):
    """Regular rows, but for the cells that `odd` puts into column n by row number."""
    return [{"n": (odd or {}).get(n, n), "x": n / 8, "word": ["oak", "Zoë", 'a,"b"'][n % 3]} for n in range(ROWS)]


def checked_runs(path, rows, steps):
    """Holds each action on a file of `rows` against the plain loop, and gives their reports."""
    records = list(enumerate(rows, start=1 if isinstance(rows[0], str) else 2))
    expected, failures = plain_loop(records, steps)
    data = with_steps((augury.read_text if isinstance(rows[0], str) else augury.read_csv)(path), steps)

    assert list(map(repr, data.collect(errors="collect"))) == list(map(repr, expected))
    runs = [data.last_run]
    data.to_csv(path.with_name("out.csv"), errors="collect")
    assert path.with_name("out.csv").read_text(encoding="utf-8").splitlines() == as_csv(expected).splitlines()
    runs.append(data.last_run)
    assert data.count(errors="collect") == len(expected)
    runs.append(data.last_run)
    for run in runs:
        check_report(run, records, expected, failures)
    return runs


def native_share(runs):
    return min(run.native / run.rows_read for run in runs)


STEPS = {
    "none": [],
    "map": [("map", lambda row: {"twice": row["n"] * 2, "loud": row["word"].upper()})],
    "filter": [("filter", lambda row: row["n"] % 3 and row["x"] > 2.0)],
    "with_column": [("with_column", "sum", lambda row: row["n"] + row["x"])],
    "map_column": [("map_column", "word", lambda word: word[1:] + "!")],
    "select": [("select", "word", "n")],
    "drop and rename": [("drop", "x"), ("rename", {"n": "number"})],
    "select after map": [("map", lambda row: {"a": row["n"], "b": row["x"]}), ("select", "b")],
    "a late first row": [("filter", lambda row: row["n"] > 1000), ("map", lambda row: {"half": row["n"] / 2})],
}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_is_native(name, saved):
    rows = table()
    assert native_share(checked_runs(saved(as_csv(rows)), rows, STEPS[name])) > 0.8


@pytest.mark.parametrize("name", ["listings", "trips", "orders"])
def test_the_benchmarks_are_native(name, tmp_path):
    write, _, steps = runpy.run_path(str(ROOT / "benchmarks" / "workloads" / "pipelines.py"))["PIPELINES"][name]
    write(tmp_path / "in.csv", ROWS)
    rows = augury.read_csv(tmp_path / "in.csv").collect()
    assert native_share(checked_runs(tmp_path / "in.csv", rows, steps)) > 0.8


def test_lines_of_text_are_native(saved):
    lines = [f"{n} é{n % 7}" for n in range(ROWS)]
    steps = [("map", lambda line: {"n": int(line[: line.find(" ")]), "length": len(line)})]
    assert native_share(checked_runs(saved("\n".join(lines)), lines, steps)) > 0.8


@pytest.mark.parametrize("item", [lambda n: n, lambda n: {"n": n}], ids=["scalars", "dicts"])
def test_items_are_native(item):
    def doubled(value):
        return 2 * (value["n"] if isinstance(value, dict) else value)

    data = augury.from_items(map(item, range(ROWS))).map(doubled)
    assert data.collect() == list(range(0, 2 * ROWS, 2))
    assert native_share([data.last_run]) > 0.8


def test_odd_rows_are_redone_in_their_place(saved):
    rows = table({2000: None, 2001: "n/a", 4000: 2.5, 5000: 0, 6000: 1 << 62, 7000: 1 << 80, ROWS - 1: None})
    steps = [("filter", lambda row: row["x"]), ("with_column", "y", lambda row: row["n"] * 4 + 1 // row["n"])]
    assert native_share(checked_runs(saved(as_csv(rows)), rows, steps)) > 0.8


def test_a_type_that_comes_late_and_stays_is_compiled(saved):
    rows = table({n: n + 0.5 for n in range(2000, ROWS)})
    assert native_share(checked_runs(saved(as_csv(rows)), rows, [("map_column", "n", lambda n: n * 3)])) > 0.6


def test_rows_that_need_cpython_do_not_take_the_others_with_them():
    class Refused(Exception):
        pass

    def checked(n):
        if n % 4 == 0:
            raise Refused
        return n if n < 20_000 else n / 2

    data = augury.from_items(range(60_000)).map(checked)
    assert data.collect(errors="collect") == [checked(n) for n in range(60_000) if n % 4]
    assert data.last_run.exception_counts == {"Refused": 15_000} and native_share([data.last_run]) > 0.6


def test_failures_are_counted_in_machine_code_on_one_core_too():
    data = augury.from_items({"n": n % 4} for n in range(60_000)).map(lambda row: 12 // row["n"])
    assert data.collect(errors="collect") == [12, 6, 4] * 15_000
    assert data.last_run.exception_counts == {"ZeroDivisionError": 15_000} and data.last_run.mixed < 2000


def test_the_first_failure_in_order_raises(saved):
    data = augury.read_csv(saved(as_csv(table({6000: 0, 6500: None})))).filter(lambda row: row["x"])
    data = data.map(lambda row: 1 / row["n"])
    with pytest.raises(ZeroDivisionError, match="line 6002"):
        data.collect()
    assert data.last_run.rows_read == 6001 and native_share([data.last_run]) > 0.8


def test_take_counts_only_the_rows_that_it_needed():
    data = augury.from_items(range(ROWS)).filter(lambda n: n % 2)
    assert data.take(3000) == list(range(1, 6000, 2))
    assert data.last_run.rows_read == 6000 and native_share([data.last_run]) > 0.8


def test_an_iteration_is_native():
    data = augury.from_items(range(ROWS)).map(lambda n: n * n)
    assert list(data) == [n * n for n in range(ROWS)]
    assert native_share([data.last_run]) > 0.8


def test_an_unknown_call_is_mixed_and_in_order():
    log = []
    function = define("def f(n):\n hidden(LOG, n)\n return 1 // (n - 9000)", LOG=log, hidden=opaque(list.append))
    data = augury.from_items(range(ROWS)).map(function)
    with pytest.raises(ZeroDivisionError):
        data.collect()
    assert log == list(range(9001))
    assert data.last_run.native == 0 and data.last_run.mixed > 8000


def test_globals_are_read_anew_by_each_action():
    rates, default = {0: 1.5}, []
    data = augury.from_items(range(ROWS)).map(lambda n: rates.get(n % 2, default))
    for rates[0] in 1.5, 2.5:
        rows = data.collect()
        assert rows[::2] == [rates[0]] * (ROWS // 2) and all(row is default for row in rows[1::2])
        assert native_share([data.last_run]) > 0.8


def test_nothing_is_compiled_when_disabled(saved):
    augury.configure(enabled=False)
    rows = table()
    assert {run.interpreted for run in checked_runs(saved(as_csv(rows)), rows, STEPS["map"])} == {ROWS}


HIDDEN_WRITES = """
    import collections
    table = collections.defaultdict(int, {n: n for n in range(20_000)})
    class Key:
        def __lt__(self, other):
            table[-len(table)] = 1
    def grow():
        table[-len(table)] = 1
    keys, lazy = [Key(), Key()], collections.defaultdict(grow)
    def f(n):
        if n % 3000 == 2999:
            WRITE
        return len(table)
"""


@pytest.mark.parametrize("write", ["sorted(keys)", "[keys] < [keys[::-1]]", 'f"%(k{n})s" % table', "lazy[n]"])
def test_a_global_is_changed_through_what_a_container_holds(write):
    plain, function = (define(HIDDEN_WRITES.replace("WRITE", write)) for _ in range(2))
    data = augury.from_items(range(ROWS)).map(function)
    assert data.collect() == list(map(plain, range(ROWS))) and data.last_run.native
