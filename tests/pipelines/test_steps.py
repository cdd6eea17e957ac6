"""The steps that make, merge, hold or rescue rows. Each runs on enough rows to be compiled."""

import collections
import contextlib
import itertools
import operator
import random

import pytest

import augury
from oracle import opaque

pytestmark = pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")

ROWS = 6000
TABLE = [{"id": n, "group": "abc"[n % 3], "n": n % 11, "x": n / 7} for n in range(ROWS)]


@pytest.fixture(params=[(1, 1 << 14), (3, 3000)], autouse=True, ids=["one thread", "three threads"])
def tuning(request, tuned):
    tuned(*request.param)


@pytest.fixture
def data(saved):
    return augury.read_csv(saved("id,group,n,x\n" + "".join(",".join(map(str, row.values())) + "\n" for row in TABLE)))


def was_native(data, share=0.8):
    return data.last_run.native > share * data.last_run.rows_read


def flow(data):
    return [(step.rows_in, step.rows_out) for step in data.last_run.steps]


def test_flat_map(data):
    result = data.flat_map(lambda row: range(row["n"])).filter(lambda n: n % 2).map(lambda n: n * 2)
    expected = [n * 2 for row in TABLE for n in range(row["n"]) if n % 2]
    assert result.collect() == expected and was_native(result)
    made, kept = sum(row["n"] for row in TABLE), len(expected)
    assert flow(result) == [(ROWS, ROWS), (ROWS, made), (made, kept), (kept, kept), (kept, kept)]
    assert list(result) == expected


def test_one_item_fails_and_the_others_go_on():
    def items(n):
        yield from (n, 0, n)
        raise KeyError(n)

    result = augury.from_items(range(1, 2001)).flat_map(items).map(lambda n: 1 / n)
    assert result.collect(errors="collect") == [1 / n for n in range(1, 2001) for _ in range(2)]
    assert result.last_run.exception_counts == {"ZeroDivisionError": 2000, "KeyError": 2000}
    assert [failure.step for failure in result.last_run.failures[:2]] == ["map(<lambda>)", "flat_map(items)"]


def test_an_endless_flat_map_is_cut_short():
    endless = augury.from_items([5]).flat_map(itertools.count)
    assert endless.filter(lambda n: n % 2).take(3) == [5, 7, 9]
    assert endless.limit(2).flat_map(lambda n: [n, n]).collect() == [5, 5, 6, 6]
    assert list(itertools.islice(endless, 2)) == [5, 6]


def test_many_loops():
    result = augury.from_items([0])
    for _ in range(14):
        result = result.flat_map(lambda n: [n + 1]).resolve(TypeError, list).ignore(KeyError)
    assert result.collect() == [14]


def test_resolve_and_ignore_chain_as_except_clauses(data):
    def risky(row):
        return 60 // row["n"] + int("x" if row["n"] == 1 else "0") + (7, 8, 9)[row["n"] // 3]

    result = (
        data.with_column("y", risky)
        .resolve(ArithmeticError, lambda row: -1 // (row["id"] % 2))
        .ignore((KeyError, ValueError))
        .resolve(ZeroDivisionError, lambda row: "never")
        .select("y")
    )
    kinds = collections.Counter(min(row["n"], 9) for row in TABLE)
    rescued = [row for row in TABLE if row["n"] == 0 and row["id"] % 2]
    expected = [risky(row) if row["n"] else -1 for row in TABLE if 2 <= row["n"] < 9 or row in rescued]
    assert result.collect(errors="collect") == [{"y": y} for y in expected]
    run = result.last_run
    assert run.exception_counts == {"ZeroDivisionError": kinds[0] - len(rescued), "IndexError": kinds[9]}
    assert (run.rows_ignored, run.steps[1].resolved) == (kinds[1], kinds[0]) and was_native(result, 0.7)
    assert run.rows_read == run.rows_written + run.rows_ignored + run.rows_failed
    assert isinstance(run.failures[0].error.__context__, ZeroDivisionError)


def test_failures_past_those_that_are_kept_are_counted_in_machine_code():
    result = augury.from_items(str(n) if n % 2 else "-" for n in range(40_000)).map(int)
    assert result.count(errors="collect") == 20_000
    assert result.last_run.exception_counts == {"ValueError": 20_000} and was_native(result, 0.95)


def test_malformed_rows_can_be_ignored(saved):
    result = augury.read_csv(saved("a,b\n" + "1,2\n3,4\n5,6\n7\n" * 2000)).ignore(augury.MalformedRow)
    assert result.count() == 6000
    assert (result.last_run.rows_ignored, result.last_run.rows_failed) == (2000, 0)


@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize("keys", [[0, 1.0, 7], [0, 1, 7, True, 7]], ids=["unique", "repeated"])
@pytest.mark.parametrize("knows_columns", [True, False])
def test_join(data, how, keys, knows_columns):
    right = [{"key": key, "x": f"x{place}", "place": place} for place, key in enumerate(keys)]
    expected = [
        {**row, "x_right": match.get("x"), "place": match.get("place")}
        for row in TABLE
        for match in [match for match in right if match["key"] == row["n"]] or [{}] * (how == "left")
    ]
    left = data if knows_columns else data.map(lambda row: row)
    result = left.join(augury.from_items(right), "n", how, right_on="key")
    assert repr(result.collect()) == repr(expected) and was_native(result)
    assert result.last_run.rows_read == ROWS


@pytest.mark.parametrize("copies", [1, 2])
def test_a_large_right_side_is_read_in_place(data, copies):
    right = augury.from_items({"id": n, "group": "ab"[n % 2], "é": f"é{n}"} for n in [*range(ROWS)] * copies)
    result = data.join(right, ["id", "group"]).map(lambda row: row["é"] + row["group"])
    assert result.collect() == [f"é{n}{'ab'[n % 2]}" for n in range(ROWS) if n % 6 < 2 for _ in range(copies)]
    assert was_native(result)


def test_a_join_on_several_keys_with_none():
    left = augury.from_items([{"a": 1, "b": None}, {"a": 1, "b": 2}])
    right = augury.from_items([{"b": None, "a": 1, "c": 3}, {"a": [], "b": 0}, {"a": 1, "b": 2, "d": 4}])
    result = left.join(right, ["a", "b"])
    assert result.collect(errors="collect") == [
        {"a": 1, "b": None, "c": 3, "d": None},
        {"a": 1, "b": 2, "c": None, "d": 4},
    ]
    assert [(failure.line, type(failure.error)) for failure in result.last_run.failures] == [(2, TypeError)]


def test_a_join_never_loses_a_column(data):
    with pytest.raises(ValueError, match="two columns named 'group_right'.*suffix"):
        data.join(data, "id").join(data, "id").collect()
    with pytest.raises(KeyError, match="no column 'nope'"):
        data.join(data, "id", right_on="nope").collect()


def test_unique(data):
    result = data.select("group", "n").unique()
    assert result.collect() == [{"group": row["group"], "n": row["n"]} for row in TABLE[:33]] and was_native(result)
    items = [{"a": [1], "b": {2}}, {"b": {2.0}, "a": [True]}, {"a": (1,), "b": {2}}, [1], (1,), [1], 1, 1.0]
    assert augury.from_items(items).unique().collect() == [items[index] for index in (0, 2, 3, 4, 6)]
    assert result.concat(augury.from_items([{"n": 0, "group": "a"}, ("a", 0)])).unique().count() == 34


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("key", ["n", ["group", "n"], lambda row: -row["n"]], ids=["name", "names", "function"])
def test_sort_is_stable(data, key, reverse):
    function = key if callable(key) else operator.itemgetter(*([key] if key == "n" else key))
    assert data.sort(key, reverse).collect() == sorted(TABLE, key=function, reverse=reverse)


@pytest.mark.parametrize("count", [0, 1, 301, 2500, ROWS, ROWS + 1])
def test_limit(data, count):
    result = data.map(lambda row: 1 // (count - row["id"]) * 0 + row["id"]).limit(count).filter(lambda n: n % 2)
    assert result.collect() == list(range(1, min(count, ROWS), 2))
    assert result.last_run.rows_read == min(count, ROWS)


def test_concat(data, tmp_path):
    few = data.select("id", "n").limit(2)
    result = few.concat(few).concat(augury.from_items([{"n": 5, "id": 9}])).concat(data.select("n", "id")).limit(6)
    result.to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id,n", "0,0", "1,1", "0,0", "1,1", "9,5", "0,0"]
    assert few.concat(augury.read_csv(tmp_path / "missing.csv")).take(2) == few.collect()


def test_rows_of_different_shapes_are_held_as_they_are(data):
    mixed = data.select("n").limit(2).concat(data.select("id").limit(2)).concat(augury.from_items([(5,), [6]]))
    assert mixed.cache().collect() == [{"n": 0}, {"n": 1}, {"id": 0}, {"id": 1}, (5,), [6]]
    assert mixed.sort(str).collect() == sorted(mixed.collect(), key=str)


def test_cache_runs_its_steps_once_and_remembers_failures():
    calls = []
    cached = augury.from_items([1, 0, 2]).map(lambda n: calls.append(n) or {"n": 2 // n}).select("n").cache()
    for _ in range(2):
        rows = cached.collect(errors="collect")
        assert rows == [{"n": 2}, {"n": 1}] and calls == [1, 0, 2]
        assert (cached.last_run.rows_read, cached.last_run.exception_counts) == (3, {"ZeroDivisionError": 1})
        rows[0]["n"] = "changed"
    with pytest.raises(ZeroDivisionError):
        cached.collect()


def test_aggregate(data):
    result = data.aggregate(
        (0, 0), lambda total, row: (total[0] + 1, total[1] + row["n"]), lambda a, b: (a[0] + b[0], a[1] + b[1])
    )
    assert result.collect() == [(ROWS, sum(row["n"] for row in TABLE))] and was_native(result)
    assert data.filter(lambda row: False).aggregate([], operator.add, operator.add).collect() == [[]]


@pytest.mark.parametrize("initial", [[], None], ids=["mutable from the start", "mutable later"])
def test_a_total_that_changes_in_place(data, initial):
    def fold(total, row):
        total = total or []
        total.append(row["id"])
        if row["id"] % 2000 == 1999:
            total.append(opaque(str)(row["id"]))
        total.append(1 // (row["id"] % 1500 - 1400))
        return total

    expected = None
    for row in TABLE:
        with contextlib.suppress(ZeroDivisionError):
            expected = fold(expected, row)
    result = data.aggregate(initial, fold, operator.add)
    assert result.collect(errors="collect") == [expected] and was_native(result, 0.5)


def test_each_key_gets_its_own_copy_of_a_nested_total(data):
    def fold(total, row):
        total["counts"][row["n"]] += 1
        total["sum"][0] += row["n"]
        return total

    def combine(a, b):
        return {"counts": a["counts"] + b["counts"], "sum": [a["sum"][0] + b["sum"][0]]}

    result = data.aggregate_by("group", {"counts": collections.Counter(), "sum": [0]}, fold, combine)
    numbers = {group: [row["n"] for row in TABLE if row["group"] == group] for group in "abc"}
    assert result.collect() == [
        {"group": group, "value": {"counts": collections.Counter(ns), "sum": [sum(ns)]}}
        for group, ns in numbers.items()
    ]
    assert was_native(result)


def test_aggregate_by(data):
    result = data.flat_map(lambda row: [row, row]).aggregate_by(
        ["group", "n"], "", lambda total, row: total + str(row["id"] % 10), operator.add, name="digits"
    )
    expected = collections.defaultdict(str)
    for row in TABLE:
        expected[row["group"], row["n"]] += str(row["id"] % 10) * 2
    assert result.collect() == [{"group": group, "n": n, "digits": text} for (group, n), text in expected.items()]
    assert was_native(result)


def test_a_float_total_does_not_depend_on_threads_or_compiling(saved):
    rng = random.Random(1)
    cells = [rng.choice(["", "n/a", "1,2", 1 << 70]) if rng.random() < 0.002 else rng.random() for _ in range(ROWS * 3)]
    data = augury.read_csv(saved("k,x\n" + "".join(f"{n % 3},{cell}\n" for n, cell in enumerate(cells))))
    result, outcomes = data.aggregate_by("k", 1.0, lambda total, row: total + row["x"] % 7, operator.add), []
    for threads, enabled in (1, True), (4, True), (2, False):
        augury.configure(threads=threads, enabled=enabled)
        outcomes.append((result.collect(errors="collect"), result.last_run.exception_counts))
        assert was_native(result) == enabled
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (("resolve", ValueError, str), "must follow a step that takes a function"),
        (("ignore", "ValueError"), "class of exceptions"),
        (("join", [], "a"), "takes a Dataset"),
        (("join", augury.from_items([]), "a", "outer"), "'inner' or 'left'"),
        (("join", augury.from_items([]), "a", "left", ["a", "b"]), "right_on names 2"),
        (("sort", 3), "a column's name"),
        (("limit", -1), "at least 0"),
        (("aggregate_by", "value", 0, max, max), "'value' twice"),
    ],
)
def test_a_step_that_makes_no_sense_is_refused(step, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(augury.from_items([]), step[0])(*step[1:])
