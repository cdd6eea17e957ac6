"""Libraries that look for variables in their caller's frame find them, and not the globals of the same names."""

import types

import duckdb
import numexpr
import pandas as pd
import pytest

import augury
from oracle import compare

homes, limit = pd.DataFrame({"a": [100, 200]}), 150


def by_pandas(x):
    homes, limit = pd.DataFrame({"a": [x, 2 * x]}), x  # noqa: F841
    return homes.query("a > @limit")["a"].tolist()


def by_numexpr(x):
    limit = x + 1  # noqa: F841
    return int(numexpr.evaluate("limit * 2"))


def by_duckdb(x):
    homes, connection = pd.DataFrame({"a": [x]}), duckdb.connect()  # noqa: F841
    return connection.execute("select sum(a) from homes").fetchall(), connection.sql("from homes").fetchall()


def by_no_function(x):
    return x if x > 2 else types.SimpleNamespace(query=5).query(x)


@pytest.mark.parametrize("function", [by_pandas, by_numexpr, by_duckdb, by_no_function])
def test_a_reader_sees_the_variables(function):
    compare(function, augury.jit(function, eager=True), [(1,), (2,), (3,)])
    assert function(3) and limit == 150
