"""Each function is held against the same one as a row function of DuckDB."""

import datetime
from decimal import Decimal

import duckdb
import numpy as np
import pytest

import augury
from manual import run_examples

MOMENT = datetime.datetime(2024, 2, 29, 13, 5, 0, 7)


@pytest.fixture
def connection():
    with duckdb.connect(config={"threads": 4}) as connection:
        yield connection


def register(connection, function, *types, **options):
    fast = augury.jit(function, eager=True)
    connection.create_function("plain", function, *types, **options)
    assert augury.duckdb.create_function(connection, "ours", fast, *types, **options) is connection
    return fast


def check(connection, query):
    def outcome(name):
        try:
            return repr(connection.execute(query.format(f=name)).fetchall())
        except duckdb.Error:
            return "an error"

    expected = outcome("plain")
    assert outcome("ours") == expected
    return expected


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("VARCHAR", ["''", "'more than twelve bytes'", "'東京'"]),
        ("TINYINT", ["(-128)"]),
        ("UBIGINT", ["18446744073709551615"]),
        ("FLOAT", ["1.1", "'nan'"]),
        ("BOOLEAN", ["true"]),
        ("BLOB", ["'ab'"]),
        ("DECIMAL(9, 2)", ["1.5"]),
        ("DATE", ["'2024-02-29'"]),
        ("DATE", ["'2024-02-29'", "'infinity'", "'12000-01-01'"]),
        ("TIMESTAMP", ["'2024-02-29 01:02:03.4'", "'-infinity'"]),
        ("INTEGER[]", ["[1, NULL]", "[]"]),
        ("STRUCT(a DOUBLE, b VARCHAR[])", ["{{a: 1, b: ['x']}}", "{{a: NULL, b: NULL}}"]),
        ("HUGEINT", ["1"]),
        ("INTERVAL", ["'3 days'"]),
        ("MAP(VARCHAR, INTEGER)", ["MAP {{'a': 1}}"]),
    ],
)
@pytest.mark.parametrize("null_handling", ["default", "special"])
def test_cells_arrive_as_duckdb_passes_them(connection, kind, cells, null_handling):
    fast = register(connection, lambda cell: repr(cell), [kind], "VARCHAR", null_handling=null_handling)
    items = ", ".join(f"{cell}::{kind}" for cell in [*cells, "NULL"] * 9)
    assert check(connection, f"SELECT {{f}}(cell) FROM unnest([{items}]) AS cells(cell)") != "an error"
    assert fast.stats().native + fast.stats().mixed


RESULTS = [None, True, 1, 300, 2**53 + 1, 2**70, 1.5, float("nan"), "1", "\ud800", MOMENT, MOMENT.date()]
RESULTS += [np.float64(2), np.int64(2), Decimal("1.5"), [1, None], ("a",), [], [1.5], [1, np.int64(2)]]


@pytest.mark.parametrize(
    "kind", ["BIGINT", "TINYINT", "DOUBLE", "VARCHAR", "BOOLEAN", "DATE", "TIMESTAMP", "INTEGER[]"]
)
def test_results_are_converted_or_refused_as_by_duckdb(connection, kind):
    results = []
    fast = register(connection, lambda number: results[number % 2], ["BIGINT"], kind, null_handling="special")
    for number, result in enumerate(RESULTS):
        for other in (result, None, RESULTS[number - 1], 1.0):
            results[:] = result, other
            check(connection, "SELECT {f}(range) FROM range(4)")
    assert fast.stats().native


@pytest.mark.parametrize("exception_handling", ["default", "return_null"])
@pytest.mark.parametrize("null_handling", ["default", "special"])
def test_nulls_and_exceptions(connection, null_handling, exception_handling):
    def function(a, b):
        return None if a == 7 else float("nan") if a == 8 else 12 // a + b

    options = {"null_handling": null_handling, "exception_handling": exception_handling}
    fast = register(connection, function, [int, "BIGINT"], "BIGINT", **options)
    for odd in ["1", "NULL", "0", "7", "8"]:
        for b in ["range", "nullif(range, 3)"]:
            check(connection, f"SELECT {{f}}(CASE range WHEN 50 THEN {odd} ELSE 2 END, {b}) FROM range(99)")
    assert fast.stats().native


def test_an_error_has_the_text_that_duckdb_gives(connection):
    register(connection, lambda text: int(text), ["VARCHAR"], "BIGINT")
    with pytest.raises(duckdb.InvalidInputException, match="ValueError: invalid literal for int.*'x'"):
        connection.execute("SELECT ours('x')").fetchall()


def test_on_the_threads_of_duckdb(connection):
    connection.execute("CREATE TABLE t AS SELECT nullif(range % 991, 5) || ' é ' || range AS text FROM range(400000)")
    fast = register(connection, lambda text: text.split()[0].zfill(5).upper(), ["VARCHAR"], "VARCHAR")
    query = "SELECT {f}(text) AS key, count(*) FROM t GROUP BY key ORDER BY key"
    assert "00990" in (expected := check(connection, query))

    # Threads go on in CPython while one of them compiles, so only rows after that can be counted on.
    connection.execute("SELECT max(ours(text)) FROM t WHERE rowid < 20000").fetchall()
    before = fast.stats().native
    assert repr(connection.execute(query.format(f="ours")).fetchall()) == expected
    assert fast.stats().native - before > 350_000


def test_each_row_of_a_struct_is_counted_once(connection):
    options = {"exception_handling": "return_null"}
    fast = register(connection, lambda row: 60 // row["n"], ["STRUCT(n BIGINT)"], "BIGINT", **options)
    check(connection, "SELECT {f}({{n: range % 50}}) FROM range(900)")
    assert sum(fast.stats()[:3]) == 900 < 2 * fast.stats().native


def test_effects_come_once_and_in_order(connection):
    seen = []
    fast = register(connection, lambda n: seen.append(n) or len(seen), ["BIGINT"], "BIGINT", side_effects=True)
    assert connection.execute("SELECT max(ours(range)) FROM range(5000)").fetchall() == [(5000,)]
    assert seen == list(range(5000))
    assert fast.stats().native


def test_bad_input(connection):
    with pytest.raises(TypeError, match="list of types"):
        augury.duckdb.create_function(connection, "f", str, "VARCHAR", "VARCHAR")
    with pytest.raises(ValueError, match="null_handling"):
        augury.duckdb.create_function(connection, "f", str, ["VARCHAR"], "VARCHAR", null_handling="skip")
    with pytest.raises(duckdb.Error, match="TEXTUAL"):
        augury.duckdb.create_function(connection, "f", str, ["TEXTUAL"], "VARCHAR")


def test_the_examples_of_the_manual():
    assert run_examples("duckdb.md") == 2
