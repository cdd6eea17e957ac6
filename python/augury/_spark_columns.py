"""Between Spark's batches and ours. Where a cell or a result needs converting, Spark's own converters do it."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.conversion import ArrowTableToRowsConversion, LocalDataToArrowConversion
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import Row, StructType

from augury import _adapters, _batch, _columns
from augury._batch import Compiled
from augury._columns import Column
from augury._dict_rows import POSITION, ROWS, NeedsRow, Rewriter

# PySpark 4.1 lacks this parameter, and takes UTC by itself.
_IN_UTC = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_type).parameters else {}
_MLLIB_FIELDS = (
    ["type", "size", "indices", "values"],
    ["type", "numRows", "numCols", "colPtrs", "rowIndices", "values", "isTransposed"],
)


def arguments(function: Compiled, arrays: Sequence[Any], named: dict[str, Any]) -> tuple[Compiled, list[Column]]:
    """A function that does for a row of these columns what `function` does for a row of the arrays."""
    if named:
        count, names = len(arrays), tuple(named)
        adapter = _adapters.adapted(function, (count, names), lambda: _adapters.taking_keywords(function, count, names))
        return adapter, list(map(_cells, [*arrays, *named.values()]))
    if len(arrays) == 1 and isinstance(_spark_type(arrays[0].type), StructType) and not arrays[0].null_count:
        try:
            return _without_rows(function, arrays[0])
        except NeedsRow as refusal:
            _batch.report(function, f"Spark makes a Row of each struct, because {refusal}")
    return function, list(map(_cells, arrays))


def mapped(function: Compiled, columns: list[Column], return_type: Any) -> Any:
    """The results, as an array of Spark's type."""
    is_large = _is_set("arrow.useLargeVarTypes", False)
    arrow_type = to_arrow_type(return_type, prefers_large_types=is_large, **_IN_UTC)
    results = _batch.run(function, columns, are_boxed=_columns.python_type(arrow_type) is None)
    cells = _columns.fitted(results, arrow_type)
    if not isinstance(cells, list):
        return cells
    coerces = _is_set("pythonUDF.pandas.intToDecimalCoercionEnabled", False)
    convert = LocalDataToArrowConversion._create_converter(
        return_type, none_on_identity=True, int_to_decimal_coercion_enabled=coerces
    )
    cells = list(map(convert, cells)) if convert else cells
    try:
        return pa.array(cells, arrow_type)
    except pa.ArrowInvalid:
        return pa.array(cells).cast(arrow_type, safe=_is_set("pandas.convertToArrowArraySafely", True))


def _without_rows(function: Compiled, struct: Any) -> tuple[Compiled, list[Column]]:
    """The same as `arguments`, for a function that only reads fields."""
    kind, fields = struct.type, struct.flatten()

    def adapt() -> Callable[..., Any]:
        rewritten, keys = _rewritten(function, kind)
        adapter = _adapters.taking_cells(rewritten, keys)
        vars(adapter)["keys"] = keys
        return adapter

    def column(key: str) -> Column:
        if key == POSITION:
            return _columns.from_numpy(np.arange(len(struct)), as_scalars=False)
        if key == ROWS:
            return [lambda row: _cells(struct[row : row + 1])[0]] * len(struct)  # type: ignore[index]
        return _cells(fields[kind.get_field_index(key)])

    # The function lasts for one task, and the new code notices if a name that it calls is rebound.
    adapter = _adapters.adapted(function, kind, adapt)
    return adapter, list(map(column, adapter.keys))


def _rewritten(function: Compiled, kind: Any) -> tuple[Callable[..., Any], list[str | int]]:
    names = [field.name for field in kind]
    if len(set(names)) < len(names):
        raise NeedsRow(None, 0, "two of its fields have one name")

    def is_field_attribute(name: str) -> bool:
        return name in names and not name.startswith("__") and not any(name in vars(it) for it in Row.__mro__)

    rewriter = Rewriter(names, is_field_attribute, is_series=False)
    rewritten = rewriter.rewritten(function)
    if ROWS in rewriter.keys and any(pa.types.is_nested(field.type) for field in kind):
        raise NeedsRow(None, 0, "it holds containers, and is passed on or read by a computed key")
    return rewritten, list(rewriter.keys) or [POSITION]


def _cells(array: Any) -> Column:
    is_bytes = _is_set("pyspark.binaryAsBytes", True)
    convert = ArrowTableToRowsConversion._create_converter(
        _spark_type(array.type), none_on_identity=True, binary_as_bytes=is_bytes
    )
    # A string of Spark may hold any bytes, so it is not trusted.
    return list(map(convert, array.to_pylist())) if convert else _columns.from_arrow(array)


def _spark_type(arrow_type: Any) -> Any:
    if _holds_mllib_value(arrow_type):
        raise TypeError(
            "a vector or a matrix of MLlib reaches a batch as a bare struct; "
            "convert it with pyspark.ml.functions.vector_to_array, or use Spark's own udf"
        )
    return from_arrow_type(arrow_type, True)


@functools.lru_cache
def _holds_mllib_value(arrow_type: Any) -> bool:
    fields = [arrow_type.field(index) for index in range(arrow_type.num_fields)]
    is_one = [field.name for field in fields] in _MLLIB_FIELDS and fields[0].type == pa.int8()
    return is_one or any(_holds_mllib_value(field.type) for field in fields)


def _is_set(option: str, default: bool) -> bool:
    """Spark gives a task those options of its session that differ from the default."""
    context = TaskContext.get()
    value = context and context.getLocalProperty(f"spark.sql.execution.{option}")
    return value.strip().lower() == "true" if value else default
