"""`f.map` on the Series of pandas and Polars, and on Arrow arrays. The first of them decides the kind of result."""

import datetime
import sys
from collections.abc import Callable, Sequence
from itertools import islice
from types import NoneType
from typing import Any

from augury import _batch, _columns
from augury._native import Results

_CLASSES = [("pandas", "Series"), ("polars", "Series"), ("pyarrow", "Array"), ("pyarrow", "ChunkedArray")]
_EXACT = 2**53


def library_of(column: object) -> str | None:
    return next((name for name, kind in _CLASSES if isinstance(column, getattr(sys.modules.get(name), kind, ()))), None)


def map_series(function: _batch.Compiled, columns: Sequence[Any], null_errors: bool) -> Any:
    first = next(filter(library_of, columns))
    length = min(len(column) for column in columns if library_of(column))
    results = _batch.run(function, [_cells(column, length) for column in columns], null_errors=null_errors)
    return _MAKERS[library_of(first) or ""](results, first)


def _cells(column: Any, length: int) -> _columns.Column:
    """Those that iterating gives, but for Arrow those of `to_pylist`."""
    library, numpy = library_of(column), sys.modules.get("numpy")
    if library == "pyarrow":
        return _columns.from_arrow(column)
    if library == "pandas":
        from augury._pandas_columns import as_iterated

        return as_iterated(column)
    if library == "polars":
        from augury import _polars_columns

        if _polars_columns.is_alike_in_arrow(column.dtype) and _polars_columns.has_python_times(column):
            return _polars_columns.cells(column)
    if numpy and type(column) is numpy.ndarray and column.ndim == 1:
        return _columns.from_numpy(column, as_scalars=True)
    return list(islice(column, length))


def _to_pandas(results: Results, first: Any) -> Any:
    import pandas

    from augury._pandas_columns import assembled

    def by_pandas(cells: list[Any]) -> Any:
        # Beside None or a float, pandas would make a float of an int.
        series = pandas.Series(cells)
        rounds = series.dtype.kind in "fc" and any(type(cell) is int and abs(cell) > _EXACT for cell in cells)
        return pandas.Series(cells, dtype=object) if rounds else series

    index, series = first.index[: len(results)], assembled(results, by_pandas)
    series.index, series.name = index, first.name
    return series


def _to_polars(results: Results, first: Any) -> Any:
    import polars

    array = _array_or_list(results)
    return polars.Series(first.name, array, polars.Object if isinstance(array, list) else None)


def _to_arrow(results: Results, first: Any) -> Any:
    from augury._arrow import pa

    array = _array_or_list(results)
    if isinstance(array, list):
        kinds = ", ".join(sorted({type(cell).__name__ for cell in array}))
        raise TypeError(f"no Arrow type holds all the results, which are {kinds}; for a list, map over to_pylist()")
    if array.type == pa.large_string() and array.nbytes < 2**31:
        array = array.cast(pa.string())
    return pa.chunked_array([array]) if isinstance(first, pa.ChunkedArray) else array


def _array_or_list(results: Results) -> Any:
    """An Arrow array with the type that a pipeline would give it, or a list if there is none."""
    from augury._tables import array_of

    kinds = set(map(type, results.examples())) - {NoneType}
    kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else None
    is_plain = kind in (bool, int, float, str, datetime.date, datetime.datetime)
    if kind and is_plain and (array := _columns.to_arrow(results, kind)) is not None:
        return array
    cells = results.take_list()
    try:
        return array_of(cells)
    except (TypeError, ValueError):
        return cells


_MAKERS: dict[str, Callable[[Results, Any], Any]] = {"pandas": _to_pandas, "polars": _to_polars, "pyarrow": _to_arrow}
