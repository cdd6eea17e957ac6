"""Row functions in pandas, Polars, DuckDB and Spark: the host's own call against Augury's, end to end.

Each of Augury's runs starts from a new function with the disk cache off, so its time includes compiling. Gaps and
dirty text stay in the data. Cells of another type than their column's, and rows on which a function raises, do not.
"""

import functools
import gc
import math
import os
import random
import sys
import warnings
from types import NoneType

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyspark.cloudpickle
from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as sql

import augury
from racing import finish, named_cases, parse_options, timed
from workloads import udfs

SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}
DTYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String}
TOLERANCE_SECONDS, TOLERANCE = 0.02, 0.1


def main():
    entries = {name: entry for name, entry in named_cases(udfs).items() if type(entry[1][0][0]) in (str, dict)}
    options = parse_options(__doc__, [*HOSTS, *entries], rows=1_000_000, rounds=1)
    warnings.simplefilter("ignore")
    augury.configure(cache=False)
    functions = [name for name in options.names if name in entries] or entries
    augury.jit(lambda x: -x, eager=True).map(range(99))  # Loads LLVM.
    leads, wrong, losses = {}, [], []
    for host in [name for name in options.names if name in HOSTS] or HOSTS:
        print(f"{host + ', milliseconds':28}{'plain':>9}{'Augury':>9}{'speed':>8}{'native':>8}")
        for name in functions:
            function, cases = entries[name]
            if (racers := HOSTS[host](function, [case for case in cases if len(case) == 1], options.rows)) is None:
                continue
            plain, ours, native, agrees = race(function, *racers, options.rounds)
            leads.setdefault(host, []).append(plain / ours)
            wrong += [] if agrees else [f"{host}:{name}"]
            losses += [f"{host}:{name}"] if ours - plain > max(TOLERANCE_SECONDS, TOLERANCE * plain) else []
            share = "-" if host == "spark" else f"{native:.0%}"  # Its counters stay in its workers.
            print(f"{name:28}{plain * 1e3:9.1f}{ours * 1e3:9.1f}{plain / ours:8.1f}{share:>8}", flush=True)
    print(f"Slower by more than 10% and 20 ms: {' '.join(losses) or 'none'}")
    finish(leads, wrong)


def race(function, by_host, by_augury, are_equal, rounds):
    """The best time of each, the share of rows that were native, and whether the answers agree."""
    plain = ours = math.inf
    for _ in range(rounds):
        expected = result = None
        fast = augury.jit(function)
        augury._backend.compile_unit.cache_clear()
        gc.collect()
        seconds, result = timed(by_augury, fast)
        ours = min(ours, seconds)
        gc.collect()
        gc.freeze()
        seconds, expected = timed(by_host, function)
        gc.unfreeze()
        plain = min(plain, seconds)
    return plain, ours, fast.stats().native / max(1, sum(fast.stats()[:3])), are_equal(result, expected)


def table_of(cases):
    """The cases whose cells have the types of the first, or are gaps. A lone argument is the column "text"."""
    rows = [cell if isinstance(cell, dict) else {"text": cell} for (cell,) in cases]
    kinds = {name: (type(cell), NoneType) for name, cell in rows[0].items()}
    fit = [row for row in rows if list(row) == list(kinds) and all(type(row[name]) in kinds[name] for name in row)]
    return pa.Table.from_pylist(fit)


def drawn(table, cells, function, rows):
    """So many rows of the table, drawn from those on which the function returns, and the type of most results."""
    results = {}
    for number, cell in enumerate(cells):
        try:
            results[number] = function(cell)
        except Exception:
            pass
    if not results:
        return table, None
    kinds = set(map(type, results.values())) - {NoneType}
    return table.take(random.Random(1).choices(list(results), k=rows)), kinds.pop() if len(kinds) == 1 else None


def in_frame_apply(function, cases, rows):
    if not cases or not isinstance(cases[0][0], dict):
        return None
    table, cells = table_of(cases), []
    table.to_pandas().apply(lambda row: cells.append(row.copy()), axis=1)
    frame = drawn(table, cells, function, rows)[0].to_pandas()
    return lambda f: frame.apply(f, axis=1), lambda f: frame.apply(f, axis=1, engine=augury.jit), pd.Series.equals


def in_series_map(function, cases, rows):
    if not cases or not isinstance(cases[0][0], str):
        return None
    table = table_of(cases)
    series = drawn(table, table["text"].to_pandas(), function, rows)[0]["text"].to_pandas()
    return series.map, lambda f: series.map(f, engine=augury.jit), pd.Series.equals


def in_polars(function, cases, rows):
    """Polars refuses results of several types, so such functions are left out."""
    if not cases:
        return None
    table, is_row = table_of(cases), isinstance(cases[0][0], dict)
    cells = table.to_pylist() if is_row else table["text"].to_pylist()
    table, kind = drawn(table, cells, lambda cell: None if cell is None else function(cell), rows)
    if kind not in DTYPES:
        return None
    frame, expr = pl.from_arrow(table), pl.struct(pl.all()) if is_row else pl.col("text")
    return (
        lambda f: frame.select(expr.map_elements(f, DTYPES[kind])),
        lambda f: frame.select(augury.polars.map_elements(expr, f, DTYPES[kind])),
        pl.DataFrame.equals,
    )


def in_duckdb(function, cases, rows):
    """A row goes in as a struct. The query sums up a hash of each result with the number of its row."""
    if not cases:
        return None
    table, is_row = table_of(cases), isinstance(cases[0][0], dict)
    table, kind = drawn(table, table.to_pylist() if is_row else table["text"].to_pylist(), function, rows)
    if kind not in SQL_TYPES:
        return None
    connection = duckdb.connect()
    connection.from_arrow(table).to_table("input")
    argument = "input" if is_row else "text"
    parameters = connection.sql(f"SELECT {argument} FROM input").types

    def query(create, name):
        def run(f):
            create(connection, name, f, parameters, SQL_TYPES[kind], null_handling="special")
            total = connection.execute(f"SELECT sum(hash(rowid, {name}({argument}))) FROM input").fetchall()
            connection.remove_function(name)
            return total

        return run

    def plainly(connection, name, f, *args, **options):
        connection.create_function(name, f if f.__code__.co_argcount == 1 else lambda cell: f(cell), *args, **options)

    return query(plainly, "plain"), query(augury.duckdb.create_function, "ours"), list.__eq__


def in_spark(function, cases, rows):
    """As in DuckDB, on a cached table with a partition for each core."""
    if not cases:
        return None
    table, is_row = table_of(cases), isinstance(cases[0][0], dict)
    cells = [Row(**row) for row in table.to_pylist()] if is_row else table["text"].to_pylist()
    table, kind = drawn(table, cells, function, rows)
    if kind not in SQL_TYPES:
        return None
    spark, argument = spark_session(), sql.struct(*table.column_names) if is_row else "text"
    spark.catalog.clearCache()
    frame = spark.createDataFrame(table.append_column("number", pa.array(range(rows))))
    frame = frame.coalesce(spark.sparkContext.defaultParallelism).cache()
    frame.count()

    def query(udf):
        name = SQL_TYPES[kind].replace("VARCHAR", "STRING")
        return lambda f: frame.select(sql.bit_xor(sql.xxhash64("number", udf(f, name)(argument)))).collect()

    # Java compiles the query's own code on the first runs, and with nulls it would not see how results are read.
    for _ in range(3):
        query(lambda _, name: sql.arrow_udf(lambda cells: pa.repeat(kind(1), len(cells)), name))(None)
    return query(sql.udf), query(augury.spark.udf), list.__eq__


@functools.cache
def spark_session():
    """In local mode, with LLVM loaded in each worker."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, AUGURY_CACHE="0")
    options = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "driver.memory": "4g"}
    options |= {"ui.enabled": False, "ui.showConsoleProgress": False, "log.level": "ERROR"}
    options |= {"sql.execution.arrow.localRelationThreshold": 0}
    builder = SparkSession.builder.master("local[*]")
    spark = builder.config(map={f"spark.{name}": value for name, value in options.items()}).getOrCreate()
    pyspark.cloudpickle.register_pickle_by_value(udfs)
    for udf in (sql.udf, augury.spark.udf):
        spark.range(1_000_000).select(sql.max(udf(augury.jit(lambda x: -x, eager=True), "bigint")("id"))).collect()
    return spark


HOSTS = {"apply": in_frame_apply, "map": in_series_map, "polars": in_polars, "duckdb": in_duckdb, "spark": in_spark}

if __name__ == "__main__":
    main()
