"""UDFs for PySpark that run compiled, an Arrow batch at a time. They answer as its own do with `useArrow=True`."""

import inspect
import math
import os
import uuid
from collections.abc import Callable
from typing import Any

try:
    import pyarrow as pa
    from pyspark import TaskContext, cloudpickle
    from pyspark.sql.functions import arrow_udf
    from pyspark.sql.functions import udf as row_udf
    from pyspark.sql.types import DataType
except ImportError as error:
    raise ImportError("augury.spark needs PySpark 4.1 or later, and pyarrow: pip install 'augury[spark]'") from error

from augury import _batch, _spark_columns
from augury._jit import Jit
from augury._settings import configure

__all__ = ["udf"]

cloudpickle.CloudPickler.dispatch_table[Jit] = _batch.pickled_for_workers

_MOST_REMEMBERED = 256
_plain_seconds: dict[str, float] = {}
"""How long each UDF has run uncompiled in this worker. Spark unpickles it anew for each task, however short."""


def udf(function: Callable[..., Any], return_type: Any = "string") -> Any:
    """What `pyspark.sql.functions.udf(function, return_type, useArrow=True)` gives, with the function compiled.

    `return_type` is a `DataType` or its name in SQL. The executors need Augury too.
    """
    compiled = _batch.compiled(function)
    if not isinstance(return_type, DataType | str):
        raise TypeError(f"return_type must be a DataType, or a name such as 'bigint', not {return_type!r}")
    if _takes_nothing(function):
        # A batch of no columns has no length.
        return row_udf(compiled, return_type, useArrow=True)
    task = _Task(compiled, return_type, uuid.uuid4().hex)

    # Spark reads the kind of UDF from these annotations.
    def batches(*arrays: pa.Array, **named: pa.Array) -> pa.Array:
        return task.run(arrays, named)

    batches.__name__, batches.__doc__ = compiled.__name__, compiled.__doc__
    return arrow_udf(batches, return_type)


class _Task:
    """A UDF as it travels to a worker, where it serves the batches of one task."""

    def __init__(self, function: _batch.Compiled, return_type: Any, identity: str) -> None:
        self._function, self._return_type, self._identity = function, return_type, identity

    def __reduce__(self) -> tuple[Any, ...]:
        # Only a session can parse a type, and there may be none until the UDF is used.
        kind = self._return_type
        return _Task, (self._function, DataType.fromDDL(kind) if isinstance(kind, str) else kind, self._identity)

    def run(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if not arrays and not named:
            raise TypeError(f"the UDF {self._function.__name__} needs a column; pass one, such as lit(0)")
        if (context := TaskContext.get()) and "AUGURY_THREADS" not in os.environ:
            configure(threads=max(1, int(context.cpus())))
        function, columns = _spark_columns.arguments(self._function, arrays, named)
        function._plain_seconds = _plain_seconds.pop(self._identity, function._plain_seconds)
        try:
            return _spark_columns.mapped(function, columns, self._return_type)
        finally:
            # Machine code that LLVM has made once costs nothing the next time.
            is_compiled = function._head_start or any(function._counts()[:2])
            _plain_seconds[self._identity] = math.inf if is_compiled else function._plain_seconds
            for identity in list(_plain_seconds)[:-_MOST_REMEMBERED]:
                _plain_seconds.pop(identity, None)


def _takes_nothing(function: Callable[..., Any]) -> bool:
    try:
        return not inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
