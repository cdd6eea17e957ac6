"""Seeded random pipelines on dirty tables, against the plain loop."""

import csv
import io
import operator
import os
import random

import pytest
from plain_pipeline import check_report, plain_loop, with_steps

import augury

pytestmark = pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")

TUNINGS = [(1, 1 << 19), (2, 300), (5, 4000)]
WORDS = ["oak", "Elm St", "a,b", 'say "hi"', "two\nlines", "Zoë", "x,1,2\ny,3,4"]

# For each kind of column, functions of a cell with the kinds of their results.
FUNCTIONS = {
    int: [(lambda n: n * 3 + 1, int), (lambda n: 100 // n, int), (lambda n: n / 4, float), (lambda n: n or 0, int)],
    float: [(lambda x: x * 0.5 - 1, float), (lambda x: int(x), int), (lambda x: -x if x < 0 else x, float)],
    str: [(lambda s: s.upper(), str), (lambda s: len(s), int), (lambda s: s[1:] + "!", str), (lambda s: s[:4], str)],
}
TESTS = {int: lambda n: n % 5, float: lambda x: x > -40.0, str: lambda s: "k" not in s}


def dirty_table(rng, count):
    """The text of a file, and the line and the row that each record is. A malformed one is None."""
    text, records, line = ["id,n,x,word\n"], [], 2
    for number in range(count):
        row = {"id": number, "n": rng.randrange(-50, 200), "x": rng.randrange(-9999, 9999) / 100}
        row["word"] = rng.choice(WORDS)
        if rng.random() < 0.04:
            # Inside the sample, a float would make its whole column float.
            odd = [("n", None), ("n", "n/a"), ("n", 1 << 62), ("n", 1 << 80), ("x", None), ("word", None)]
            row.update([rng.choice(odd + [("n", 2.5)] * (number > 1000))])
        cells = list(row.values())
        if rng.random() < 0.01:
            cells, row = rng.choice([[number, 1], [number, 1, 2, "a", "b"]]), None
        record = io.StringIO()
        csv.writer(record).writerow(cells)
        text.append(record.getvalue())
        records.append((line, row))
        line += text[-1].count("\n")
    return "".join(text), records


def random_steps(rng):
    kinds, steps = {"id": int, "n": int, "x": float, "word": str}, []
    for number in range(rng.randrange(1, 7)):
        name = rng.choice(list(kinds))
        function, kind = rng.choice(FUNCTIONS[kinds[name]])
        match rng.choice(["map", "filter", "with_column", "with_column", "map_column", "select", "drop", "rename"]):
            case "map":
                steps.append(("map", of_cell(name, lambda cell: {"only": cell, "one": 1})))
                kinds = {"only": kinds[name], "one": int}
            case "filter":
                steps.append(("filter", of_cell(name, TESTS[kinds[name]])))
            case "with_column":
                steps.append(("with_column", f"new{number}", of_cell(name, function)))
                kinds[f"new{number}"] = kind
            case "map_column":
                steps.append(("map_column", name, function))
                kinds[name] = kind
            case "select":
                kinds = {name: kinds[name] for name in rng.sample(list(kinds), rng.randint(1, len(kinds)))}
                steps.append(("select", *kinds))
            case "drop" if len(kinds) > 1:
                steps.append(("drop", name))
                del kinds[name]
            case _:
                steps.append(("rename", {name: f"renamed{number}"}))
                kinds = {steps[-1][1].get(old, old): kind for old, kind in kinds.items()}
    return steps


def random_plan(rng):
    """Steps of every kind. The columns `id` and `n` stay, so that any step can follow any other."""
    steps = []
    for number in range(rng.randrange(2, 7)):
        function, _ = rng.choice(FUNCTIONS[int])
        kinds = ["cell", "handled", "filter", "flat_map", "join", "limit", "concat", "unique", "sort", "cache", "by"]
        match rng.choice(kinds):
            case "cell":
                steps.append(("with_column", f"new{number}", of_cell("n", function)))
            case "handled":
                handlers = [("resolve", TypeError, lambda n: len(n)), ("ignore", ZeroDivisionError)]
                steps += [("map_column", "n", function), *rng.sample(handlers, rng.randint(1, 2))]
            case "filter":
                steps.append(("filter", of_cell("n", TESTS[int])))
            case "flat_map":
                steps.append(("flat_map", lambda row: [{"id": row["id"], "n": n} for n in range(row["n"] % 4)]))
            case "join":
                keys = rng.choice([rng.sample, lambda keys, k: rng.choices(keys, k=k)])([None, *range(-5, 60)], k=50)
                right = [{"n": key, f"right{number}": rng.choice(WORDS)} for key in keys]
                steps.append(("join", right, "n", rng.choice(["inner", "left"])))
            case "limit":
                steps.append(("limit", rng.randrange(2500)))
            case "concat":
                steps += [("select", "id", "n"), ("concat", [{"id": -n, "n": n % 7} for n in range(400)])]
            case "unique":
                steps += [("map", lambda row: {"id": row["id"] % 9, "n": row["n"]}), ("unique",)]
            case "sort":
                steps.append(("sort", lambda row: str(row["n"]), rng.random() < 0.5))
            case "cache":
                steps.append(("cache",))
            case "by":
                steps.append(("aggregate_by", "n", 0, lambda total, row: total + row["id"], operator.add))
                steps.append(("rename", {"value": "id"}))
    return steps


def of_cell(name, function):
    return lambda row: function(row[name])


@pytest.mark.parametrize("seed", range(15))
def test_a_random_pipeline(seed, tuned, saved, tmp_path):
    rng = random.Random(seed)
    (text, records), steps = dirty_table(rng, 1500), random_steps(rng)
    rows, failures = plain_loop(records, steps)
    data = with_steps(augury.read_csv(saved(text)), steps)

    tuned(*TUNINGS[seed % 3])
    assert repr(data.collect(errors="collect")) == repr(rows)
    check_report(data.last_run, records, rows, failures)
    assert data.last_run.native > len(records) / 2

    tuned(*TUNINGS[(seed + 1) % 3])
    data.to_csv(tmp_path / "out.csv", errors="collect")
    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == expected.getvalue()
    check_report(data.last_run, records, rows, failures)

    tuned(*TUNINGS[(seed + 2) % 3])
    assert data.count(errors="collect") == len(rows)
    check_report(data.last_run, records, rows, failures)


@pytest.mark.parametrize("seed", range(int(os.environ.get("AUGURY_TEST_PLANS", 20))))
def test_a_random_plan(seed, tuned, saved):
    rng = random.Random(seed)
    (text, records), steps = dirty_table(rng, 2500), random_plan(rng)
    rows, failures = plain_loop(records, steps)
    for tuning in rng.sample(TUNINGS, 2):
        tuned(*tuning)
        data = with_steps(augury.read_csv(saved(text)), steps)
        assert list(map(repr, data.collect(errors="collect"))) == list(map(repr, rows))
        check_report(data.last_run, records, rows, failures)


@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_rare_row_changes_what_the_others_read(tuning, tuned):
    def outcome(apply):
        state = {"offset": 0}

        def shifted(n):
            if n % 2500 == 1000:
                state["offset"] += 1
            return n + state["offset"]

        return apply(shifted, range(8000)), state

    tuned(*tuning)
    expected = outcome(lambda function, items: list(map(function, items)))
    assert outcome(lambda function, items: augury.from_items(items).map(function).collect()) == expected


@pytest.mark.parametrize("tuning", TUNINGS)
def test_the_first_row_to_be_written_comes_late(tuning, tuned, tmp_path):
    tuned(*tuning)
    data = augury.from_items(range(4000)).filter(lambda n: n >= 1000).map(lambda n: {"n": n, "half": n / 2})
    data.to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "n,half\n" + "".join(f"{n},{n / 2}\n" for n in range(1000, 4000))
