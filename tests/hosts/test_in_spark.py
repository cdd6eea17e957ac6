"""Each UDF is held against Spark's own on Arrow, in local mode. A query takes long, so one has many columns."""

import contextlib
import datetime
import functools
import gc
import itertools
import os
import sys
from decimal import Decimal
from types import SimpleNamespace

import psutil
import pyarrow as pa
import pytest
from pyspark import SparkContext, cloudpickle
from pyspark.errors import PythonException
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import Row, SparkSession, functions
from pyspark.sql.types import LongType

import augury
import augury.spark
from manual import run_examples

pytestmark = [
    pytest.mark.xdist_group("spark"),
    # PySpark leaves sockets to the collector, and has not caught up with pandas.
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::FutureWarning:pyspark"),
]

MOMENT = datetime.datetime(2024, 2, 29, 13, 5, 0, 7)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    options = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "local.dir": folder}
    options |= {"ui.enabled": False, "ui.showConsoleProgress": False, "sql.warehouse.dir": folder, "log.level": "OFF"}
    options |= {"driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.delenv("AUGURY_THREADS")
        builder = SparkSession.builder.master("local[2]")
        session = builder.config(map={f"spark.{name}": value for name, value in options.items()}).getOrCreate()
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    yield session
    session.stop()
    gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait()


@pytest.fixture(autouse=True)
def collected():
    yield
    gc.collect()


def ours(function, kind):
    return augury.spark.udf(augury.jit(function, eager=True), kind)


def plain(function, kind):
    return functions.udf(function, kind, useArrow=True)


def check(frame, columns):
    """`columns` makes them, given a maker of UDFs."""
    found, expected = (frame.select(columns(udf)).toArrow() for udf in (ours, plain))
    assert found.schema == expected.schema
    for name, cells, expected_cells in zip(found.column_names, found.columns, expected.columns):
        is_same = cells.equals(expected_cells) or repr(cells.to_pylist()) == repr(expected_cells.to_pylist())
        assert is_same, (name, cells[:9].to_pylist(), expected_cells[:9].to_pylist())


def native_rows(frame, function, kind, *columns):
    """The function's counters stay in the worker, so this runs the UDF's batches inside one that tells them."""
    fast = augury.jit(function, eager=True)
    batches = augury.spark.udf(fast, kind).func

    def counted(*arrays):
        before = fast.stats().native
        length = len(batches(*arrays))
        return pa.array([fast.stats().native - before] + [0] * (length - 1))

    return frame.select(functions.sum(functions.arrow_udf(counted, "bigint")(*columns))).first()[0]


def people(spark, length, parts=2):
    return spark.range(length, numPartitions=parts).selectExpr(
        "id",
        "elt(cast(id % 5 + 1 as int), '', 'ada', ' Grace HOPPER, admiral ', 'Größe', null) as name",
        "nullif(id % 90, 7) as age",
        "id / 4 as count",
    )


def test_spark_listens_only_on_this_machine(spark):
    spark.range(1).select(ours(abs, "bigint")("id")).collect()
    java = psutil.Process(SparkContext._gateway.proc.pid)
    listeners = []
    for process in [psutil.Process(os.getpid()), java, *java.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):  # Workers come and go.
            listeners += [one for one in process.net_connections() if one.status == "LISTEN"]
    assert {listener.laddr.ip.removeprefix("::ffff:") for listener in listeners} == {"127.0.0.1"}


CELLS = ["'more than twelve bytes, 東京'", "-128Y", "7S", "id", "1.1F", "double('nan')", "true", "X'61ff'", "1.50BD"]
CELLS += ["date'2024-02-29'", "timestamp'2024-02-29 01:02:03.4'", "timestamp_ntz'1969-02-03 01:02:03'", "null"]
CELLS += ["interval 3 days", "array(1, null)", "map('a', array(id))", "parse_json('{\"a\": 1}')"]
CELLS += ["named_struct('a', id, 'b', named_struct('c', X'61'))", "array(struct(id, 2))"]


def test_cells_arrive_as_spark_passes_them(spark):
    frame = spark.range(40, numPartitions=1)
    frame = frame.selectExpr(*(f"if(id = 30, null, {cell}) as c{index}" for index, cell in enumerate(CELLS)))
    check(frame, lambda udf: [udf(lambda cell: repr(cell), "string")(name) for name in frame.columns])


RESULTS = {
    "string": [["a", None, "東京"], ["a", True, 1.5, [1], MOMENT]],
    "bigint": [[1, None, -(2**63)], [1.0, 2.0], ["12"]],
    "tinyint": [[1, -128]],
    "double": [[1.5, float("nan"), None, -0.0], [1, 2.5, True]],
    "float": [[1.1, None]],
    "boolean": [[True, None, False], [0, 2]],
    "binary": [[b"a", bytearray(b"b")]],
    "decimal(9, 2)": [[Decimal("1.005"), Decimal("NaN")]],
    "date": [[MOMENT.date(), None], [MOMENT]],
    "timestamp": [[MOMENT, MOMENT.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=9)))]],
    "timestamp_ntz": [[MOMENT, None]],
    "array<string>": [[["a", 1, None], [], None]],
    "map<string, int>": [[{"a": 1}, {}]],
    "struct<a: int, b: string>": [[(1, "x"), {"b": 2}, Row(a=3, b=None), None]],
}


def picker(results):
    return lambda number: results[number % len(results)]


def test_results_are_converted_as_by_spark(spark):
    cases = [(picker(results), kind) for kind, lists in RESULTS.items() for results in lists]
    check(spark.range(20, numPartitions=1), lambda udf: [udf(*case)("id") for case in cases])


def test_a_result_of_a_user_defined_type(spark):
    point = ours(lambda n: Vectors.dense(n, 1), VectorUDT()).asNondeterministic()
    assert spark.range(2, 3).select(point("id")).first()[0] == Vectors.dense(2, 1)


def test_the_options_of_the_session_count(spark):
    options = {"pyspark.binaryAsBytes": False, "pandas.convertToArrowArraySafely": False}
    options |= {"arrow.useLargeVarTypes": True, "pythonUDF.pandas.intToDecimalCoercionEnabled": True}
    session = spark.newSession()
    for name, value in options.items():
        session.conf.set(f"spark.sql.execution.{name}", value)
    cases = [(lambda cell: repr(cell), "string"), (lambda cell: 300, "tinyint"), (len, "decimal(9, 2)")]
    check(session.range(9).selectExpr("X'61' as cell"), lambda udf: [udf(*case)("cell") for case in cases])


def greeting(name, age=0, *, mark="!"):
    return None if name is None else f"{name.strip().title()} ({age or '?'}){mark}"


def test_columns_by_position_by_name_chained_and_from_sql(spark):
    def columns(udf):
        greet, size = udf(greeting, "string"), udf(lambda text: len(text or ""), LongType())
        spark.udf.register("greet", greet)
        named = greet("name", mark="count", age="age")
        return [
            greet("name", "age"),
            named,
            size(greet("name")),
            functions.expr("greet(name)"),
            udf(lambda: 7, "int")(),
        ]

    check(people(spark, 25_000), columns)
    assert native_rows(people(spark, 25_000), greeting, "string", "name", "age") > 24_000


def age_of(row):
    return row.age


def missing(row):
    try:
        return row["height"]
    except Exception as error:
        return repr(error)


READS = [
    lambda row: greeting(row["name"], row.age),
    lambda row: f"{row.name}{row[0]}{row[-1]}{row['count']}",
    lambda row: ("age" in row) + 2 * ("height" in row),
    lambda row: [row[key] for key in ("id", "age")],
    lambda row: age_of(row),
]
OTHER_USES = [missing, lambda row: row[row.id % 4], lambda row: row.asDict(), lambda row: row.count(0), lambda row: row]


def test_a_struct_arrives_as_a_row(spark):
    frame, struct = people(spark, 600, 1), functions.struct("id", "name", "age", "count")
    with_nulls = functions.when(frame.id % 9 > 0, struct)

    def columns(udf):
        return [
            *(udf(it, "string")(struct) for it in READS + OTHER_USES),
            udf(lambda it: it and it.id, "int")(with_nulls),
        ]

    check(frame, columns)
    assert native_rows(frame, READS[0], "string", struct) > 500


@pytest.mark.parametrize("function", READS)
def test_reads_need_no_row(function):
    rows = [{"id": n, "name": "ada", "age": n % 7, "count": 0.5} for n in range(200)]
    fast = augury.jit(function, eager=True, strict=True)
    compiled, columns = augury._spark_columns.arguments(fast, [pa.array(rows)], {})
    assert augury._batch.run(compiled, columns).take_list() == [function(Row(**row)) for row in rows]
    assert fast.stats().native > 150


def test_short_tasks_add_up_to_compiling(monkeypatch):
    def weight(name):
        return sum(ord(letter) for letter in name or "")

    # Each stretch of rows takes a millisecond.
    monkeypatch.setattr(augury._batch, "time", SimpleNamespace(thread_time=itertools.count(0, 0.001).__next__))
    fast, names = augury.jit(weight), ["ada", None, "Größe"] * 3
    pickled = cloudpickle.dumps((fast, augury.spark.udf(fast, LongType()).func))

    def native_rows_of_a_task():
        copy, batches = cloudpickle.loads(pickled)
        assert batches(pa.array(names)).to_pylist() == list(map(weight, names))
        return copy.stats().native

    counts = [native_rows_of_a_task() for _ in range(100)]
    assert not any(counts[:4]) and all(counts[-9:])


def test_a_jit_function_of_the_main_script_travels(spark, monkeypatch):
    scope = vars(sys.modules["__main__"])
    monkeypatch.setitem(scope, "fib", None)
    exec("def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)", scope)
    scope["fib"] = augury.jit(scope["fib"])
    assert spark.range(20, 21).select(augury.spark.udf(scope["fib"], "int")("id")).first()[0] == 6765


@pytest.mark.parametrize(
    ("function", "kind", "column", "message"),
    [
        (lambda n: 1 // (n - 70), "bigint", "id", r"(?s)test_in_spark.py.*1 // \(n - 70\).*ZeroDivisionError"),
        (lambda n: n * 9, "tinyint", "id", "not in range"),
        (lambda vector: vector[0], "double", "vector", "vector_to_array"),
    ],
)
def test_errors(spark, function, kind, column, message):
    frame = spark.range(99, numPartitions=1).withColumn("vector", array_to_vector(functions.array("id")))
    with pytest.raises(PythonException, match=message):
        frame.select(ours(function, kind)(column)).collect()


def test_bad_input():
    with pytest.raises(TypeError, match="must be callable"):
        augury.spark.udf("upper", "string")
    with pytest.raises(TypeError, match="must be a DataType"):
        augury.spark.udf(functools.partial(max, 1), int)


def test_the_examples_of_the_manual(spark):
    assert run_examples("spark.md") == 2
