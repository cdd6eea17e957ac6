"""Between pandas and batches: the cells that pandas would pass to a function, and the Series that it would make."""

import functools
from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from augury import _columns
from augury._columns import Column
from augury._native import Results

_OBJECT = np.dtype(object)
_SCALARS = {NoneType, bool, int, float, str, np.bool_, np.int64, np.float64}
_CONTAINERS = {dict, list, set, tuple}
_NUMPY_KINDS = {"bool": bool, "int64": int, "float64": float}
_MASKED_ARRAYS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_PLAIN_ARROW = {f"{name}[pyarrow]" for name in ("string", "large_string", "bool", "int32", "int64", "double")}


def as_objects(series: Any) -> Column:
    """The cells of `series.astype(object)`."""
    dtype, array = series.dtype, series.array
    if isinstance(dtype, np.dtype) and dtype.kind in "biufO":
        return _columns.from_numpy(series.to_numpy(), as_scalars=False)
    if _is_arrow_text(dtype) or str(dtype) in _PLAIN_ARROW:
        return _columns.from_arrow(array.__arrow_array__(), dtype.na_value)
    return np.asarray(array.astype(object)).tolist()  # type: ignore[no-any-return]


def as_iterated(series: Any) -> Column:
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufO" or _is_arrow_text(series.dtype)
    return as_objects(series) if is_plain else list(series)


def as_mapped(series: Any) -> Column | None:
    """The cells that `series.map` passes. None if it goes its own way, as with categories, or nothing can be gained."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return as_objects(series) if dtype.kind in "biufO" else None
    if isinstance(dtype, pd.StringDtype):
        return as_objects(series)
    if not isinstance(series.array, _MASKED_ARRAYS) and str(dtype) not in _PLAIN_ARROW:
        return None
    # Before version 3.1, pandas makes floats of such numbers if one is missing.
    gaps = series.isna().to_numpy()
    sample, passed = series.iloc[[gaps.argmin(), gaps.argmax()]], list[Any]()
    sample.map(passed.append)
    return as_objects(series) if repr(passed) == repr(sample.astype(object).tolist()) else None


def gaps_of(series: Any) -> Any:
    """The cells that `series.map` can ignore. Among them is a NaN that the dtype takes for a value."""
    if series.dtype.kind == "f":
        return np.isnan(series.to_numpy(float, na_value=np.nan))
    return series.isna().to_numpy()


class Rows:
    """The rows of a frame as `apply(axis=1)` passes them. All their cells have one dtype, which holds every column."""

    def __init__(self, frame: Any) -> None:
        self._frame, self._first = frame, frame.iloc[0]
        self._dtype = self._first.dtype

    def cells(self, position: int) -> Column | None:
        """Those of one column. None if only pandas can tell what they are."""
        series, dtype, first = self._frame.iloc[:, position], self._dtype, self._first.iloc[position]
        if dtype == _OBJECT:
            return as_objects(series)
        if isinstance(dtype, np.dtype) and dtype.kind in "biufc":
            if all(isinstance(other, np.dtype) for other in self._frame.dtypes):
                array = series.to_numpy().astype(dtype, copy=False)
                return _columns.from_numpy(array, as_scalars=isinstance(first, np.generic))
            return None
        if series.dtype == dtype and isinstance(dtype, pd.StringDtype):
            return as_objects(series)
        array = series.array
        if series.dtype != dtype:
            if not isinstance(self._first.array, _MASKED_ARRAYS):
                return None
            array = pd.array(np.array(list(array), object), dtype)
        is_iterated_alike = isinstance(array, (*_MASKED_ARRAYS, pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray))
        cells = list(array) if is_iterated_alike else [array[row] for row in range(len(array))]
        return cells if repr(cells[0]) == repr(first) and type(cells[0]) is type(first) else None

    def labels(self) -> Column:
        index = self._frame.index
        if isinstance(index, pd.RangeIndex):
            return _columns.from_numpy(index.to_numpy(), as_scalars=False)
        return list(index) if isinstance(self._dtype, np.dtype) else [index[row] for row in range(len(index))]

    def __call__(self, row: int) -> Any:
        """One as a real Series."""
        frame = self._frame
        if not isinstance(self._dtype, np.dtype):
            return frame.iloc[row]
        label = next(iter(frame.index[row : row + 1]))
        return pd.Series(self._values[row], frame.columns, self._dtype, label, copy=True)

    @functools.cached_property
    def _values(self) -> Any:
        return self._frame.to_numpy()


def assembled(results: Results, by_pandas: Callable[[list[Any]], Any]) -> Any:
    """What `by_pandas` makes of the results, whatever its index. A few of them show the dtype for all."""
    examples = results.examples()
    kinds = set(map(type, examples))
    if not kinds <= _SCALARS | _CONTAINERS:
        return by_pandas(results.take_list())
    dtype, array = by_pandas(examples).dtype, None
    if dtype == _OBJECT:
        array = np.fromiter(cells := results.take_list(), object, len(cells))
    elif isinstance(dtype, np.dtype) and dtype.name in _NUMPY_KINDS:
        array = _columns.to_numpy(results, _NUMPY_KINDS[dtype.name])
    elif _is_arrow_text(dtype) and (texts := _columns.to_arrow(results, str, nan_is_null=True)) is not None:
        array = dtype.__from_arrow__(texts)
    return by_pandas(results.take_list()) if array is None else pd.Series(array, dtype=dtype, copy=False)


def _is_arrow_text(dtype: Any) -> bool:
    return isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow"
