"""Programs written for Tuplex follow its rules for rows and errors, and their functions are compiled."""

import functools
import json
import operator
import pickle
import sys
import typing

import pytest

from augury import tuplex
from augury.tuplex._udf import Row

ROWS = 12_000
PETS = [("Rex", "dog", 7), ("Tom", "cat", 3), ("Fay", "dog", 0)]
NAMES = ["name", "kind", "age"]


@pytest.fixture
def context():
    return tuplex.Context({"webui": {"enable": False}}, executorMemory="2G")


@pytest.fixture
def pets(context):
    return context.parallelize(PETS, NAMES)


def check_native(data):
    read = max(data.last_run.stages, key=lambda stage: stage.rows_read)
    assert read.rows_read >= ROWS and read.native > 0.6 * read.rows_read


# Rows

COLUMN = "age"


def years(row):
    return row["age"]


def unpacking(row):
    name, _, age = row
    return age, name


def renaming(row):
    global COLUMN
    COLUMN = "kind"
    return row[COLUMN]


COMPILED = {
    "by name": lambda x: x["name"] * x["age"],
    "by index": lambda x: x[0] + x[-2],
    "by both": lambda x: (x["name"], x[2]),
    "by a global": lambda x: x[COLUMN],
    "in a generator": lambda x: any(letter in x["kind"] for letter in "aeiu"),
    "in a comprehension": lambda x: [x["age"] + n for n in range(2)],
    "in a helper": lambda x: years(x) + x[2],
    "unpacked": unpacking,
    "sliced": lambda x: x[1:] + x[::2],
    "whole": lambda x: x,
    "by a builtin": lambda x: len(x) + x[2],
    "with a default": lambda x, extra=1: x["age"] + extra,
}
OTHERS = {
    "by name and whole": lambda x: (x["age"], len(x), x, x == PETS[0], isinstance(x, tuple)),
    "by a computed name": lambda x: x["na" + x["kind"][:0] + "me"],
    "by a computed index": lambda x: x[x["age"] % 2],
    "by a name that changes": renaming,
    "by one of two functions": lambda x: (years if x[2] else len)(x),
    "under another name": lambda x: (y := x)["age"] + y[2],
    "from an inner function": lambda x: (lambda: x)()["age"],
    "through eval": lambda x: eval("x['age']"),
    "by a getter": operator.itemgetter("kind", 0),
    "by a partial": functools.partial(years),
}


@pytest.mark.parametrize("name", [*COMPILED, *OTHERS])
@pytest.mark.parametrize("source", ["columns", "dicts from a function"])
def test_a_row_is_a_tuple_with_names(name, source, context, monkeypatch):
    function, rows = (COMPILED | OTHERS)[name], PETS * (ROWS // 3 if name in COMPILED else 1)
    data = context.parallelize(rows, NAMES)
    if source != "columns":
        data = data.map(lambda a, b, c: {"name": a, "kind": b, "age": c})
    data = data.map(function)
    monkeypatch.setitem(globals(), "COLUMN", "age")
    assert repr(data.collect()) == repr([function(Row(row, tuple(NAMES))) for row in rows])
    if name in COMPILED and (source == "columns" or name not in ("by both", "in a helper")):
        check_native(data)


def test_a_row_that_escapes_is_a_plain_tuple(pets):
    (row,) = pets.map(lambda x: (x, x["age"], [x])).take(1)
    assert type(row[0]) is type(pickle.loads(pickle.dumps(row[2][0]))) is tuple


def test_a_missing_cell_raises_as_a_tuple_or_a_dict_would(pets):
    data = pets.map(lambda x: x[3] if x["age"] else x["colour"])
    assert data.collect() == [] and data.exception_counts == {"IndexError": 2, "KeyError": 1}


def test_several_parameters_get_the_cells(context, pets):
    assert pets.filter(lambda name, kind, age: age).map(lambda *cells: cells[::-1]).take(1) == [(7, "dog", "Rex")]
    nested = context.parallelize([(1, (2, 3))] * ROWS).map(lambda a, b: b).map(lambda a, b: a * b)
    assert nested.collect() == [6] * ROWS
    check_native(nested)
    with pytest.raises(TypeError, match="takes 2 parameters, but the rows have 3 columns"):
        pets.map(lambda a, b: a)


def test_one_column_is_its_cell(context, pets):
    names = pets.selectColumns("name")
    assert names.collect() == ["Rex", "Tom", "Fay"]
    assert names.map(lambda x: x[0]).collect() == names.map(lambda x: x["name"][0]).collect() == ["R", "T", "F"]
    assert context.parallelize([1, 2]).withColumn("twice", lambda x: 2 * x).collect() == [(1, 2), (2, 4)]
    assert context.parallelize([(1,), (2,)], ["n"]).map(lambda x: {"m": x + 1}).map(lambda x: -x).collect() == [-2, -3]


@pytest.mark.parametrize("values", [[], [None], [(), ()], [(1,)], [(1, 2), None, (3, 4, 5)], [[1, 2]], [{1: "a"}]])
def test_values_come_back_as_they_are(values, context):
    assert context.parallelize(values).map(lambda x: x).filter(lambda x: True).collect() == values


def test_dicts_become_columns(context):
    dicts = [{"a": 1, "b": 2}, {"c": 3, "a": 4}]
    data = context.parallelize(dicts)
    assert (data.columns, data.collect()) == (["a", "b", "c"], [(1, 2, None), (4, None, 3)])
    assert context.parallelize(dicts, auto_unpack=False).collect() == dicts


def test_what_a_function_returns_becomes_columns(pets):
    named = pets.map(lambda x: {"who": x[0], "days": 365 * x[2]}).mapColumn("who", len)
    assert (named.columns, named.take(1)) == (["who", "days"], [(3, 2555)])
    unnamed = pets.map(lambda x: (x[0], x[2]))
    assert unnamed.columns is None
    assert unnamed.renameColumn(-1, "age").withColumn("old", lambda x: x["age"] > 5).columns == ["", "age", "old"]


def test_a_value_that_does_not_fill_the_columns_is_counted(context):
    data = context.parallelize([None, (1, 2), (3, 4, 5), (6, 7)]).selectColumns(1)
    assert data.collect() == [2, 7] and data.exception_counts == {"TypeError": 2}


def test_a_function_keeps_the_values_that_it_was_given_with(pets):
    data = pets
    for name in "name", "kind":
        data = data.withColumn(name, lambda x: x[name].upper())  # noqa: B023
    assert data.take(1) == [("REX", "DOG", 7)]


def test_columns_are_chosen_by_name_or_index_and_may_repeat(pets):
    twice = pets.selectColumns([-1, "name", "age"]).mapColumn("age", str)
    assert (twice.columns, twice.take(1)) == (["age", "name", "age"], [("7", "Rex", 7)])
    assert pets.renameColumn("name", "it's").withColumn("name", lambda x: x["it's"][0]).take(1) == [(*PETS[0], "R")]
    with pytest.raises(KeyError, match="'name', 'kind', 'age'"):
        pets.selectColumns("colour")
    with pytest.raises(IndexError, match="no column 3"):
        pets.renameColumn(3, "colour")


def test_types(context):
    data = context.parallelize([(1, None, [1], ("a", {"b": 1.5}), None), (2, "x", [], ("c", {}), None)])
    assert data.types == [int, typing.Optional[str], typing.List[int], (str, typing.Dict[str, float]), type(None)]  # noqa: UP006, UP045


# Errors


def test_failing_rows_are_dropped_and_counted(context, caplog):
    data = context.parallelize([4, 0, None, "x", 2]).map(lambda n: 8 // n)
    assert data.exception_counts == {}
    assert data.collect() == [2, 4]
    assert data.exception_counts == {"ZeroDivisionError": 1, "TypeError": 2}
    assert context.metrics.totalExceptionCount == json.loads(context.metrics.as_json())["totalExceptionCount"] == 3
    assert "'TypeError': 2" in caplog.text

    handled = data.resolve(ZeroDivisionError, lambda n: -1).ignore(TypeError)
    assert handled.collect() == [2, -1, 4] and handled.exception_counts == {}


def test_a_resolver_gets_what_its_step_got(pets):
    inverse = pets.withColumn("rate", lambda x: 21 // x["age"]).resolve(ZeroDivisionError, lambda a, b, c: a)
    assert inverse.selectColumns("rate").collect() == [3, 7, "Fay"]
    assert pets.mapColumn("age", lambda n: 21 // n).resolve(ArithmeticError, str).collect()[2] == ("Fay", "dog", "0")
    assert pets.filter(lambda x: 3 // x[2]).resolve(Exception, lambda x: x["kind"]).collect() == PETS[1:]
    with pytest.raises(TypeError, match="resolve must follow"):
        pets.resolve(ValueError, str)


# Joins and aggregates


def test_the_key_of_a_join_goes_between_the_sides(context, pets):
    kinds = context.parallelize([("hound", "dog"), ("pup", "dog")], ["name", "kind"])
    inner = pets.join(kinds, "kind", "kind")
    assert inner.columns == ["name", "age", "kind", "name"]
    assert inner.take(2) == [("Rex", 7, "dog", "hound"), ("Rex", 7, "dog", "pup")]
    left = pets.leftJoin(kinds, "kind", "kind", prefixes=(None, "r_"), suffixes=("_l", None))
    assert left.columns == ["name_l", "age_l", "kind_l", "r_name"]
    assert left.filter(lambda x: x["r_name"] is None).collect() == [("Tom", 3, "cat", None)]


def test_aggregates(context, pets):
    assert pets.aggregate(operator.add, lambda total, x: total + x["age"], 0).collect() == [10]
    assert context.parallelize([]).aggregate(operator.add, operator.add, 0).collect() == [0]
    assert pets.aggregate(operator.or_, lambda ages, x: ages | {x[0]: x[2]}, {}).collect()[0]["Tom"] == 3
    sums = pets.aggregateByKey(operator.add, lambda total, x: total + x[2], 0, ["kind"])
    assert (sums.columns, sums.collect()) == (["kind", ""], [("dog", 7), ("cat", 3)])
    pairs = pets.aggregateByKey(
        lambda a, b: (a[0] + b[0], a[1] + b[1]), lambda a, x: (a[0] + 1, a[1] + x["age"]), (0, 0), ["kind"]
    )
    assert pairs.map(lambda kind, count, total: (kind, total / count)).collect() == [("dog", 3.5), ("cat", 3.0)]


def test_unique_and_cache(pets):
    calls = []
    kinds = pets.selectColumns("kind").mapColumn("kind", lambda kind: calls.append(kind) or kind).unique().cache()
    assert kinds.collect() == kinds.collect() == ["dog", "cat"] and len(calls) == 3


def test_a_whole_program_is_compiled(context, saved, tmp_path):
    path = saved("id,kind,price\n" + "".join(f"{n},k{n % 3},${n % 50}\n" for n in range(ROWS)))
    rates = context.parallelize([("k0", 2), ("k1", 3)], ["kind", "rate"])
    data = (
        context.csv(path)
        .mapColumn("price", lambda text: int(text[1:]))
        .join(rates, "kind", "kind")
        .withColumn("share", lambda x: 1013 * x["rate"] // x["price"])
        .resolve(ZeroDivisionError, lambda x: 0)
        .map(lambda x: {"id": x[0], "share": x["share"]})
        .filter(lambda x: x["id"] % 2)
        .renameColumn("id", "key")
    )
    expected = [(n, 1013 * (2 + n % 3) // (n % 50)) for n in range(1, ROWS, 2) if n % 3 < 2]
    data.tocsv(tmp_path / "out.csv")
    assert (tmp_path / "out.part0.csv").read_text().split() == ["key,share", *(f"{a},{b}" for a, b in expected)]
    check_native(data)
    assert context.metrics.totalCompilationTime > context.metrics.LLVMCompilationTime > 0

    total = data.aggregate(operator.add, lambda total, x: total + x["share"], 0)
    assert total.collect() == [sum(share for _, share in expected)]
    check_native(total)


def test_a_wide_table_is_compiled(context, saved):
    path = saved("\n".join(",".join(str(n + column) for column in range(40)) for n in range(ROWS)))
    data = context.csv(path, columns=[f"c{n}" for n in range(40)], header=False).withColumn(
        "d", lambda x: x["c39"] - x[1]
    )
    assert data.collect() == [(*range(n, n + 40), 38) for n in range(ROWS)]
    check_native(data)


# Files


def test_csv_options(context, saved):
    first, second = saved("1;10;NA\n2;20;\n", "a.csv"), saved("3;30;x\n", "b.csv")
    hints = {1: typing.Optional[str]}  # noqa: UP045
    data = context.csv(
        f"{first},file://{second}", header=False, delimiter=";", null_values=["", "NA"], type_hints=hints
    )
    assert (data.columns, data.collect()) == (None, [(1, "10", None), (2, "20", None), (3, "30", "x")])
    assert context.csv(first, ["a", "b", "c"], False, ";", null_values=[]).selectColumns("c").collect() == ["NA", ""]
    assert context.csv(saved("")).collect() == []
    assert context.ls(first.with_name("[ab].csv")) == [str(first), str(second)]
    with pytest.raises(ValueError, match="local files only"):
        context.csv("s3://bucket/a.csv")


def test_text(context, saved):
    assert context.text(saved("a\n\n-\n"), null_values=["-"]).collect() == ["a", "", None]


def test_tocsv(pets, tmp_path):
    def written(data, name, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        data.tocsv(folder / name, **options)
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.csv")}

    ages = pets.selectColumns("age")
    assert written(pets, "out", num_rows=1) == {"out/part0.csv": "name,kind,age\nRex,dog,7\n"}
    assert written(pets.map(lambda x: (x[0], None)), "o.csv", num_rows=1, null_value="-") == {"o.part0.csv": "Rex,-\n"}
    assert written(ages, "o.csv", num_parts=2, header=["n"]) == {"o.part0.csv": "n\n7\n3\n", "o.part1.csv": "n\n0\n"}
    assert written(ages, "o.csv", part_size=4, header=False) == {"o.part0.csv": "7\n3\n", "o.part1.csv": "0\n"}
    with pytest.raises(ValueError, match="header has 1 names"):
        written(pets, "o.csv", header=["n"])


def test_orc(context, pets, tmp_path):
    pets.withColumn("tags", lambda x: [x["kind"]]).withColumn("no", lambda x: None).toorc(
        tmp_path / "o.orc", num_parts=2
    )
    back = context.orc(tmp_path / "o.part*.orc")
    assert back.columns == [*NAMES, "tags", "no"]
    assert back.collect() == [(*pet, [pet[1]], None) for pet in PETS]
    assert context.orc(tmp_path / "o.part1.orc", list("abcde")).selectColumns("a").collect() == ["Fay"]


def test_orc_without_pyarrow(pets, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.orc", None)
    with pytest.raises(ImportError, match=r"pip install 'augury\[arrow\]'"):
        pets.toorc(tmp_path / "o.orc")


def test_show(pets, capsys):
    pets.show(1)
    assert capsys.readouterr().out == "name  kind  age\n----  ----  ---\nRex   dog     7\n"


def test_options(context):
    assert context.options() == {"tuplex.webui.enable": False, "tuplex.executorMemory": "2G"}
