"""Scalar functions for DuckDB that run compiled, a vector at a time. They answer as its row functions do."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from types import NoneType
from typing import Any

try:
    import duckdb
    import pyarrow as pa
    import pyarrow.compute
except ImportError as error:
    raise ImportError("augury.duckdb needs DuckDB and pyarrow: pip install 'augury[duckdb]'") from error

from augury import _adapters, _batch, _columns

__all__ = ["create_function"]

_INTS = {"tinyint": pa.int8(), "smallint": pa.int16(), "integer": pa.int32(), "bigint": pa.int64()}
_INTS |= {"utinyint": pa.uint8(), "usmallint": pa.uint16(), "uinteger": pa.uint32(), "ubigint": pa.uint64()}
_SCALARS = _INTS | {"boolean": pa.bool_(), "double": pa.float64(), "varchar": pa.large_string()}
_TIMES = {"date": pa.date32(), "timestamp": pa.timestamp("us")}
_LISTS = {"varchar": pa.list_(pa.string()), "bigint": pa.list_(pa.int64()), "integer": pa.list_(pa.int64())}


def create_function(
    connection: Any,
    name: str,
    function: Callable[..., Any],
    parameters: Sequence[Any],
    return_type: Any,
    *,
    null_handling: str = "default",
    exception_handling: str = "default",
    side_effects: bool = False,
) -> Any:
    """Does what `connection.create_function` does, and gives the connection.

    null_handling: with "default", a row with a NULL gives NULL without a call. With "special" it arrives as None, and
        the function may return None.
    exception_handling: with "return_null", a row that raises gives NULL.
    side_effects: whether DuckDB must call the function for every row, even with the same arguments.
    """
    compiled = _batch.compiled(function)
    if isinstance(parameters, str) or not isinstance(parameters, Sequence):
        raise TypeError(f"parameters must be a list of types, such as ['VARCHAR'], not {parameters!r}")
    if null_handling not in ("default", "special"):
        raise ValueError(f"null_handling must be 'default' or 'special', not {null_handling!r}")
    if exception_handling not in ("default", "return_null"):
        raise ValueError(f"exception_handling must be 'default' or 'return_null', not {exception_handling!r}")
    *parameters, return_type = [_sql_type(connection, kind) for kind in [*parameters, return_type]]
    register = functools.partial(
        connection.create_function, name, parameters=parameters, return_type=return_type, side_effects=side_effects
    )
    is_plain_result = str(return_type) != "JSON" and (return_type.id in _SCALARS | _TIMES or _as_list(return_type))
    if parameters and is_plain_result and all(kind.id in _TIMES or _is_alike_in_arrow(kind) for kind in parameters):
        if exception_handling == "return_null":
            compiled = _adapters.adapted(
                compiled, exception_handling, functools.partial(_or_null, compiled.__wrapped__)
            )
        vectors = _Vectors(compiled, parameters, return_type, null_handling)
        return register(function=_with_arity(vectors, len(parameters)), type="arrow", null_handling="special")
    rows = _with_arity(compiled, len(parameters))
    return register(function=rows, null_handling=null_handling, exception_handling=exception_handling)


class _Vectors:
    """What DuckDB calls with each vector, on any of its threads."""

    def __init__(self, function: _batch.Compiled, parameters: list[Any], return_type: Any, null_handling: str) -> None:
        self._readers = [_times if kind.id in _TIMES else _cells for kind in parameters]
        self._of_fields = None
        if [kind.id for kind in parameters] == ["struct"]:
            names = tuple(name for name, _ in parameters[0].children)
            self._of_fields = _adapters.adapted(function, names, lambda: _adapters.taking_cells(function, names))
        self._function, self._return_type, self._null_handling = function, return_type, null_handling
        self._list_type = _as_list(return_type)
        self._arrow_type = self._list_type or (_SCALARS | _TIMES)[return_type.id]
        self._kind = _columns.python_type(self._arrow_type)
        # To DuckDB, NaN is NULL in any column.
        self._plain = {self._kind, NoneType, float, *([int] if self._kind is float else [])}
        if self._kind is float:
            import numpy

            self._plain.add(numpy.float64)

    def __call__(self, *arrays: Any) -> Any:
        skips = self._null_handling == "default"
        skipped = _columns.nulls_among(arrays) if skips else b""
        if self._of_fields and (skips or not arrays[0].null_count):
            function, columns = self._of_fields, list(map(_cells, arrays[0].flatten()))
        else:
            function, columns = self._function, [read(array) for read, array in zip(self._readers, arrays)]
        results = _batch.run(function, columns, skipped=skipped, are_boxed=self._kind is None)
        kinds = set(map(type, results.examples()))
        if skips and NoneType in kinds and results.count_none() > skipped.count(1):
            return self._by_duckdb([None], "default")
        if self._kind is not None and kinds <= self._plain:
            cells = _columns.cast_or_list(results, self._kind, self._arrow_type, nan_is_null=True)
        else:
            cells = results.take_list()
        if self._list_type and kinds <= {list, tuple, NoneType}:
            cells = _lists(cells, self._list_type)
        return self._by_duckdb(cells, "special") if isinstance(cells, list) else cells

    def _by_duckdb(self, results: list[Any], null_handling: str) -> Any:
        """DuckDB has its own rules for all other results, so it is given them as if they were being computed."""
        with _scratch_database() as database:
            result = _with_arity(results.__getitem__, 1)
            database.create_function("result", result, ["BIGINT"], self._return_type, null_handling=null_handling)
            table = database.sql(f"SELECT result(range) FROM range({len(results)})").to_arrow_table()
            database.remove_function("result")
            return table.column(0)


def _cells(array: Any) -> _columns.Column:
    return _columns.from_arrow(array, is_trusted=True)


def _times(array: Any) -> _columns.Column:
    try:
        pyarrow.compute.min_max(array).as_py()
    except OverflowError:
        # DuckDB has values of its own for infinity and for years that Python lacks.
        with _scratch_database() as database:
            return [cell for (cell,) in database.from_arrow(pa.table({"cell": array})).fetchall()]
    return _cells(array)


def _lists(cells: list[Any], list_type: Any) -> Any:
    """An array, if all the items have just the type that is wanted."""
    if not set(map(type, chain.from_iterable(filter(None, cells)))) <= {int, str, NoneType}:
        return cells
    try:
        array = pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return cells
    return array if array.type == list_type else cells


def _or_null(function: Callable[..., Any]) -> Callable[..., Any]:
    def or_null(*cells: Any) -> Any:
        try:
            return function(*cells)
        except Exception:
            return math.nan

    return or_null


def _with_arity(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    """DuckDB counts the parameters of a function, those with defaults too."""
    wrapper = functools.partial(function)
    parameters = [inspect.Parameter(f"cell{index}", inspect.Parameter.POSITIONAL_ONLY) for index in range(count)]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    return wrapper


_idle_databases: list[Any] = []


@contextmanager
def _scratch_database() -> Iterator[Any]:
    """One in memory that no other thread is using. The user's is busy with the query. An error discards it."""
    try:
        database = _idle_databases.pop()
    except IndexError:
        database = duckdb.connect(":memory:", config={"threads": 1})
    yield database
    _idle_databases.append(database)


def _sql_type(connection: Any, kind: Any) -> Any:
    return connection.sqltype(kind) if isinstance(kind, str) else type(connection.sqltype("INTEGER"))(kind)


def _is_alike_in_arrow(kind: Any) -> bool:
    """Whether pyarrow's cells are those that DuckDB passes to a row function."""
    if kind.id in ("list", "struct"):
        return all(name and _is_alike_in_arrow(child) for name, child in kind.children)
    return kind.id in (*_SCALARS, "float", "decimal", "blob")


def _as_list(kind: Any) -> Any:
    return _LISTS.get(kind.children[0][1].id) if kind.id == "list" and "JSON" not in str(kind) else None
