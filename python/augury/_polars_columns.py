"""Between the Series of Polars and batches."""

import datetime
from typing import Any

try:
    import polars as pl
    import pyarrow  # noqa: F401
except ImportError as error:
    raise ImportError("this needs Polars and pyarrow: pip install 'augury[polars]'") from error

from augury import _columns
from augury._native import Results

__all__ = ["cells", "has_python_times", "is_alike_in_arrow", "pl", "series_of", "to_arrow"]

_INTS = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
_PLAIN = (*_INTS, pl.Float32, pl.Float64, pl.Boolean, pl.String, pl.Binary, pl.Date, pl.Categorical, pl.Enum, pl.Null)
_DTYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, datetime.date: pl.Date}


def is_alike_in_arrow(dtype: Any, is_field: bool = False) -> bool:
    """Whether pyarrow's cells are those that Polars passes. It passes a list as a Series, except within a struct."""
    if dtype == pl.Struct:
        return all(is_alike_in_arrow(field.dtype, True) for field in dtype.fields)
    if dtype == pl.List:
        return is_field and is_alike_in_arrow(dtype.inner, True)
    if dtype in (pl.Datetime, pl.Duration):
        return dtype.time_unit != "ns" and getattr(dtype, "time_zone", None) is None
    return dtype in _PLAIN


def has_python_times(series: Any) -> bool:
    """Whether Python has a value for each date, time and duration in it. For the others, Polars has its own errors."""
    if series.dtype == pl.Struct:
        return not series.dtype.fields or all(map(has_python_times, series.struct.unnest()))
    if series.dtype == pl.List:
        return has_python_times(pl.Series(to_arrow(series).flatten()))
    if series.dtype.is_temporal():
        numbers = series.to_physical()
        try:
            pl.Series([numbers.min(), numbers.max()], dtype=numbers.dtype).cast(series.dtype).to_list()
        except (OverflowError, ValueError):
            return False
    return True


def to_arrow(series: Any) -> Any:
    """With text in views, as Polars holds it."""
    return series.to_arrow(compat_level=pl.CompatLevel.newest())


def cells(series: Any) -> _columns.Column:
    return _columns.from_arrow(to_arrow(series), is_trusted=True)


def series_of(results: Results, kind: type, dtype: Any) -> Any:
    """Takes results of one kind as a Series, unless that would not have the `dtype`, which may be None for any."""
    own = pl.Datetime("us") if kind is datetime.datetime else _DTYPES.get(kind)
    if own is None or dtype is not None and pl.Series(dtype=dtype).dtype != own:
        return None
    array = _columns.to_arrow(results, kind)
    return None if array is None else pl.Series(array)
