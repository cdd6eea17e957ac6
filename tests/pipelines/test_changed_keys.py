"""A function may change the keys of its row, and the later steps see what it left."""

import pytest

import augury
from augury._reading import only_reads

ROWS = 1000


def swap(row):
    row["d"] = row.pop("b")
    return True


def move(row):
    row["a"] = row.pop("a")
    return True


def swap_late(row):
    return row["a"] < 900 or swap(row)


def keys():
    return augury.from_items({"a": n} for n in range(ROWS))


LATER = {
    "sort": (lambda data: data.sort("a"), dict),
    "cache": (lambda data: data.cache(), dict),
    "unique": (lambda data: data.unique(), dict),
    "drop": (lambda data: data.drop("c"), lambda row: {key: row[key] for key in row if key != "c"}),
    "rename": (lambda data: data.rename({"c": "z"}), lambda row: {key.replace("c", "z"): row[key] for key in row}),
    "left side": (
        lambda data: data.join(keys().with_column("d", lambda row: 5), "a"),
        lambda row: {**row, "d_right" if "d" in row else "d": 5},
    ),
}


@pytest.fixture
def data(saved):
    return augury.read_csv(saved("a,b,c\n" + "".join(f"{n},1,2\n" for n in range(ROWS))))


def changed(change):
    return list(filter(change, ({"a": n, "b": 1, "c": 2} for n in range(ROWS))))


@pytest.mark.parametrize("change", [swap, move, swap_late])
@pytest.mark.parametrize("name", LATER)
def test_a_later_step(name, change, data):
    step, plain = LATER[name]
    assert list(map(repr, step(data.filter(change)).collect())) == [repr(plain(row)) for row in changed(change)]


def test_a_key_function_and_a_right_side(data):
    assert data.sort(swap).collect() == changed(swap)
    assert keys().join(data.filter(swap), "a").collect() == changed(swap)


def test_a_function_that_fails_after_its_change(data):
    data = data.with_column("e", lambda row: swap(row) / 0).resolve(ZeroDivisionError, lambda row: 3)
    assert data.cache().collect() == [{**row, "e": 3} for row in changed(swap)]


def test_a_table(data):
    pytest.importorskip("pyarrow")
    table = data.filter(swap_late).to_arrow()
    assert table.to_pylist() == [{"b": None, "d": None, **row} for row in changed(swap_late)]


def test_which_functions_only_read():
    assert only_reads(lambda row: row["a"] > row.get("b", 0) + row[ROWS])
    assert not any(map(only_reads, [swap, swap_late, bool, lambda row: row, lambda row: lambda: row, lambda *row: 1]))
