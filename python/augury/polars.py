"""`map_elements` of Polars, with the function compiled. The answer is that of the plain call."""

import functools
from collections.abc import Callable
from types import NoneType
from typing import Any

from augury import _adapters, _batch, _columns, _polars_columns
from augury._polars_columns import pl

__all__ = ["map_elements"]


def map_elements(
    expr: Any, function: Callable[[Any], Any], return_dtype: Any = None, *, skip_nulls: bool = True
) -> Any:
    """An expression that equals `expr.map_elements(function, return_dtype)`. For several columns, pass a struct.

    `expr` may be the name of a column. Given a Series, it gives a Series.
    """
    mapper = _Mapper(_batch.compiled(function), skip_nulls)
    if isinstance(expr, pl.Series):
        return mapper.run(expr, return_dtype)
    if not isinstance(expr, pl.Expr | str):
        raise TypeError(f"map_elements takes an expression, a column's name or a Series, not a {type(expr).__name__}")
    return (pl.col(expr) if isinstance(expr, str) else expr).map_batches(mapper, return_dtype, is_elementwise=True)


class _Mapper:
    """What Polars calls with each batch, on any of its threads. It can be pickled with a query."""

    def __init__(self, function: _batch.Compiled, skips_nulls: bool) -> None:
        self._function, self._skips_nulls = function, skips_nulls

    def __call__(self, series: Any, return_dtype: Any) -> Any:
        # Polars finds a dtype by a call on made-up values, from which the compiler must not learn.
        return self._by_polars(series, None) if return_dtype is None else self.run(series, return_dtype)

    def run(self, series: Any, dtype: Any) -> Any:
        function = self._function
        if series.null_count() == len(series):
            return self._by_polars(series, dtype)
        if not _polars_columns.is_alike_in_arrow(series.dtype):
            _batch.report(function, f"only Polars can pass cells of the type {series.dtype}")
            return self._by_polars(series, dtype)
        if not _polars_columns.has_python_times(series):
            return self._by_polars(series, dtype)
        skips = self._skips_nulls and series.null_count()
        skipped = _columns.nulls_among([_polars_columns.to_arrow(series)]) if skips else b""
        columns = [series]
        if series.dtype == pl.Struct and series.dtype.fields and (skips or not series.null_count()):
            columns, names = series.struct.unnest().get_columns(), tuple(series.struct.fields)
            function = _adapters.adapted(function, names, lambda: _adapters.taking_cells(self._function, names))
        results = _batch.run(function, list(map(_polars_columns.cells, columns)), skipped=skipped)

        kinds = set(map(type, results.examples())) - {NoneType}
        if len(kinds) == 1 and (result := _polars_columns.series_of(results, kinds.pop(), dtype)) is not None:
            return result.alias(series.name)
        # Polars has its own rules for all other results, so it is given them as if they were being computed.
        replay = functools.partial(next, iter(results.take_list()))
        return pl.repeat(False, len(series), eager=True).alias(series.name).map_elements(replay, dtype)

    def _by_polars(self, series: Any, dtype: Any) -> Any:
        # Polars warns of a function for which it knows an expression, but it does not look into a partial.
        plain = functools.partial(self._function.__wrapped__)
        return series.map_elements(plain, dtype, skip_nulls=self._skips_nulls)
