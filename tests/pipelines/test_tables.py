"""JSON Lines, Arrow, Parquet and data frames, in and out."""

import datetime as dt
import decimal
import gzip
import json
import os

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import augury
from augury import _arrow

pytestmark = pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")

ROWS = 3000
MANY = (1 << 17) + 10
"""More rows than a batch of output has."""
NOON = dt.datetime(2024, 2, 29, 12, 0, 1)

NATIVE = {
    "null": pa.nulls(3),
    "bool": pa.array([True, None, False]),
    "int8": pa.array([-128, None, 127], pa.int8()),
    "int32": pa.array([-5, None, 1 << 30], pa.int32()),
    "uint16": pa.array([65535, None, 0], pa.uint16()),
    "uint64": pa.array([(1 << 64) - 1, None, 3], pa.uint64()),
    "float32": pa.array([0.1, None, float("inf")], pa.float32()),
    "float64": pa.array([-0.0, None, float("nan")]),
    "string": pa.array(["", None, "Zoë"]),
    "large_string": pa.array(["a", None, "bc"], pa.large_string()),
    "string_view": pa.array(["twelve bytes", None, "more than twelve bytés"], pa.string_view()),
    "binary": pa.array([b"\xff", None, b""]),
    "date": pa.array([dt.date.min, None, dt.date.max]),
    "timestamp": pa.array([NOON, None, dt.datetime(1901, 1, 1)], pa.timestamp("ms")),
    "duration": pa.array([dt.timedelta(-1, 3), None, dt.timedelta(0)], pa.duration("s")),
    "list": pa.array([[[1], None, []], None, []]),
    "struct": pa.array([{"a": 1, "b": ["x"]}, None, {"a": None, "b": None}]),
    "dictionary": pa.array(["a", None, "b"]).dictionary_encode(),
}
OTHERS = {
    "decimal": pa.array([decimal.Decimal("1.50"), None, decimal.Decimal("-2.25")]),
    "zoned": pa.array([NOON, None, NOON], pa.timestamp("us", "Europe/Paris")),
    "nanoseconds": pa.array([1, None, 2], pa.timestamp("ns")),
    "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int64())),
}


@pytest.fixture(autouse=True)
def tuning(tuned):
    tuned(3, 4003)


def was_native(data):
    return data.last_run.native > 0.8 * data.last_run.rows_read


def table_of(arrays):
    return pa.table({name: pa.concat_arrays([array] * (ROWS // 3)) for name, array in arrays.items()}).slice(1)


@pytest.mark.parametrize("arrays", [NATIVE, OTHERS], ids=["native", "others"])
def test_cells_are_those_of_to_pylist(arrays):
    table = table_of(arrays)
    data = augury.from_table(pa.concat_tables([table.slice(0, 700), table.slice(700)]))
    assert list(map(repr, data.collect())) == list(map(repr, table.to_pylist()))
    assert was_native(data) or arrays is OTHERS


@pytest.mark.parametrize("words", [[None, "a"], list(range(100))], ids=["with a null", "too many for the indices"])
def test_chunks_whose_dictionaries_arrow_cannot_merge(words):
    def chunk(prefix):
        dictionary = [None if word is None else f"{prefix}{word}" for word in words]
        cells = pa.DictionaryArray.from_arrays(pa.array(range(len(words)), pa.int8()), dictionary)
        lists = pa.ListArray.from_arrays(list(range(len(words) + 1)), cells)
        return pa.table({"word": cells, "nested": pa.StructArray.from_arrays([lists], ["words"])})

    table = pa.concat_tables([chunk("x"), chunk("y")])
    assert augury.from_table(table).collect() == table.to_pylist()


def test_parquet_files_are_read_by_name_and_only_where_used(tmp_path, monkeypatch):
    table = pa.table({"n": range(ROWS), "price": [decimal.Decimal(1)] * ROWS, "tags": [["a", "b"]] * ROWS})
    pq.write_table(table, tmp_path / "1.parquet", row_group_size=1000)
    pq.write_table(table.select([2, 1, 0]), tmp_path / "2.parquet")
    read, column = set(), _arrow._RowGroup.column
    monkeypatch.setattr(_arrow._RowGroup, "column", lambda *args: read.add((args[0]._path, args[1])) or column(*args))

    data = augury.read_parquet(tmp_path / "*.parquet").map(lambda row: row["n"] + len(row["tags"]))
    assert data.collect() == list(range(2, ROWS + 2)) * 2 and was_native(data)
    assert {index for path, index in read if path.endswith("2.parquet")} == {0, 2}
    with pytest.raises(ZeroDivisionError, match="1.parquet, line 2501"):
        data.map(lambda n: 1 / (n - 2502)).count()


def test_parquet_files_that_cannot_be_read(tmp_path, saved):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "2.parquet")
    with pytest.raises(ValueError, match=r"2.parquet: its columns are \['a', 'b'\]"):
        augury.read_parquet(tmp_path / "*.parquet").collect(errors="collect")
    with pytest.raises(ValueError, match="in.csv: this is not a whole Parquet file"):
        augury.read_parquet(saved("a,b\n1,2\n3,4\n")).collect()


def test_data_frames_and_streams_come_in():
    rows = [{"k": "a", "n": 1.5, "day": NOON}, {"k": "b", "n": None, "day": None}]
    assert augury.from_table(pl.DataFrame(rows)).collect() == rows
    stream = augury.from_table(pa.Table.from_pylist(rows).to_reader())
    assert stream.collect() == stream.collect() == rows

    frame = pd.DataFrame(rows).assign(mixed=[1, "x"]).set_index("k")
    data = augury.from_table(frame)
    frame.loc["a", "n"] = 9.0
    assert data.collect() == [{**rows[0], "mixed": 1}, {**rows[1], "mixed": "x"}]
    with pytest.raises(TypeError, match="not a list"):
        augury.from_table(rows)
    with pytest.raises(ValueError, match="'a' twice"):
        augury.from_table(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def typed_row(n):
    if n % 5 == 4:
        return {"n": None}
    day = dt.date(1969, 12, 1) + dt.timedelta(n)
    return {"n": n, "x": n / 4, "odd": n % 2 == 1, "text": "é" * (n % 3), "day": day, "at": NOON, "in": [{"n": n}]}


@pytest.mark.parametrize("knows_columns", [False, True])
def test_tables_go_out(knows_columns, tmp_path):
    names = list(typed_row(0))
    rows = [dict.fromkeys(names) | typed_row(n) for n in range(ROWS)]
    data = augury.from_items(range(ROWS)).map(typed_row)
    if knows_columns:
        data = augury.from_table(data.to_arrow())
    assert data.to_arrow().equals(pa.Table.from_pylist(rows)) and was_native(data)
    assert data.to_polars().to_dicts() == rows
    pd.testing.assert_frame_equal(data.to_pandas(), pd.DataFrame(rows))
    data.to_parquet(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == rows


def test_the_last_row_can_change_a_type_or_add_a_column(tmp_path, tuned):
    tuned(2, 1 << 19)
    first = augury.from_items(range(MANY)).map(lambda n: {"n": n, "late": None, "in": {"a": 1}})
    last = {"n": 2.5, "late": "x", "in": {"a": 0.5, "b": [1]}, "new": True}
    first.concat(augury.from_items([last])).to_parquet(tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert len(table) == MANY + 1
    assert table.take([1, MANY]).to_pylist() == [{"n": 1, "late": None, "in": {"a": 1, "b": None}, "new": None}, last]


@pytest.mark.parametrize(
    "cells",
    [[1, "n/a"], [1.5, True], [NOON.date(), NOON], [NOON, NOON.astimezone(dt.UTC)], [[1], ["a"]], [(1 << 53) + 1, 0.5]],
    ids=["text", "bool", "datetime", "zone", "nested", "inexact"],
)
def test_cells_are_never_changed_to_fit_a_column(cells, saved, tmp_path):
    data, path = augury.from_items({"c": cell} for cell in cells), saved("old")
    with pytest.raises((TypeError, ValueError), match="the column 'c'.*map_column"):
        data.to_parquet(path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["in.csv"])
    assert list(map(repr, data.to_pandas()["c"])) == list(map(repr, cells))


@pytest.mark.parametrize("name", ["out.parquet", "out.parquet.gz", "out.parquet.zst"])
def test_large_ints_and_nanoseconds_come_back(name, tmp_path):
    table = pa.table({"hash": NATIVE["uint64"], **OTHERS, "span": pa.array([1, None, 2000], pa.duration("ns"))})
    augury.from_table(table).drop("map").to_parquet(tmp_path / name)
    assert augury.read_parquet(tmp_path / name).collect() == table.drop_columns("map").to_pylist()


def test_rows_that_are_no_dicts_and_tables_without_rows(saved, tmp_path):
    assert augury.from_items([1, 2]).to_arrow().to_pydict() == {"value": [1, 2]}
    assert augury.from_items([(1, "a")]).to_arrow().to_pydict() == {"column_1": [1], "column_2": ["a"]}
    assert augury.from_items([{1: 2}, {"a": 3}]).to_arrow(errors="collect").to_pydict() == {"a": [3]}
    assert augury.from_items([]).to_pandas().shape == (0, 0)
    augury.read_csv(saved("a,b\n")).to_parquet(tmp_path / "out.parquet")
    assert list(augury.read_parquet(tmp_path / "out.parquet").to_pandas()) == ["a", "b"]


def test_json_lines_go_out_and_come_back(tmp_path):
    def row(n):
        return {"n": n, "text": 'Zoë\n"', "in": [n / 4, None, {"ok": True}]}

    data = augury.from_items(range(ROWS)).map(row)
    data.to_jsonl(tmp_path / "out.jsonl.gz")
    with gzip.open(tmp_path / "out.jsonl.gz", "rt", encoding="utf-8") as file:
        assert list(map(json.loads, file)) == list(map(row, range(ROWS))) and was_native(data)
    data = augury.read_jsonl(tmp_path / "*.gz").with_column("x", lambda row: row["in"][0]).select("x")
    assert data.collect() == [{"x": n / 4} for n in range(ROWS)] and was_native(data)


def test_what_json_lacks(tmp_path):
    data = augury.from_items([{"at": NOON}, {"set": {1}}])
    data.to_jsonl(tmp_path / "out.jsonl", errors="collect")
    assert (tmp_path / "out.jsonl").read_text() == '{"at": "2024-02-29T12:00:01"}\n'
    assert [(failure.line, failure.step) for failure in data.last_run.failures] == [(2, "to_jsonl")]


def test_lines_that_are_not_json(saved):
    path = saved('\ufeff{"n": 1}\r\n \n{"n": \n' + "[" * 100_000 + '\n{"n": 0}\n{"n": 2}')
    data = augury.read_jsonl(path).map(lambda row: 2 // row["n"])
    assert data.collect(errors="collect") == [2, 1]
    cut, deep, zero = data.last_run.failures
    assert (cut.line, cut.step, cut.row, type(cut.error)) == (3, "read_jsonl", '{"n": ', augury.MalformedRow)
    assert "too deep" in str(deep.error) and (zero.line, zero.row) == (5, {"n": 0})
    assert (data.last_run.rows_read, data.last_run.blank_rows) == (5, 1)
    data = augury.read_jsonl(path).ignore(augury.MalformedRow)
    assert (data.count(), data.last_run.rows_ignored) == (3, 2)


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s"), pa.timestamp("s", "UTC")], ids=str)
def test_a_cell_that_python_has_no_value_for_fails_its_row(kind):
    data = augury.from_table(pa.table({"c": pa.array([0] * 1999 + [2**30 if kind == pa.date32() else 2**40], kind)}))
    with pytest.raises(augury.MalformedRow, match="column 1"):
        data.collect()
    with pytest.warns(augury.FailedRowsWarning):
        assert len(data.collect(errors="collect")) == 1999
    assert [failure.line for failure in data.last_run.failures] == [2000]


def test_an_index_that_is_a_column_too():
    frame = pytest.importorskip("pandas").DataFrame({"a": [1, 2], "b": [3, 4]})
    rows = frame.to_dict("records")
    assert augury.from_table(frame.set_index("a", drop=False)).collect() == rows
    assert augury.from_table(frame.set_index("a", drop=False).set_index("b", append=True)).collect() == rows
    with pytest.raises(ValueError, match="both named 'a'"):
        augury.from_table(frame.rename_axis("a"))


def test_an_empty_chunk_in_the_middle():
    numbers = pa.array(range(9000))
    table = pa.table({"n": pa.chunked_array([numbers[:7001], numbers[7001:7001], numbers[7001:]])})
    assert augury.from_table(table).collect() == table.to_pylist()
