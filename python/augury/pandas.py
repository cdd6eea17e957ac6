"""`apply` and `map` of pandas, with the function compiled. The answer is that of the plain call."""

import functools
from collections.abc import Sequence
from typing import Any

try:
    import numpy as np
    import pandas as pd
except ImportError as error:
    raise ImportError("augury.pandas needs pandas: pip install 'augury[pandas]'") from error

from augury import _adapters, _batch, _columns, _pandas_columns
from augury._jit import jit

__all__ = ["apply"]


def apply(
    data: Any,
    function: Any,
    /,
    axis: int | str = 1,
    *,
    raw: bool = False,
    result_type: str | None = None,
    args: Sequence[Any] = (),
    **kwargs: Any,
) -> Any:
    """What `frame.apply(function, axis=1)` or `series.apply(function)` gives.

    `args` and further keywords go to the function. `axis`, `raw` and `result_type` are those of `DataFrame.apply`.
    """
    if isinstance(data, pd.DataFrame):
        return _apply_to_frame(data, function, jit, axis, raw, result_type, tuple(args), kwargs)
    if not isinstance(data, pd.Series):
        raise TypeError(f"apply takes a pandas DataFrame or Series, not a {type(data).__name__}")
    if raw or result_type is not None:
        raise TypeError("raw and result_type are for a DataFrame, and this is a Series")
    if not _is_called_by_row(function) or "by_row" in kwargs:
        return data.apply(function, args=tuple(args), **kwargs)
    return _map(data, _compiled(function, jit), "apply", tuple(args), kwargs, skips_gaps=False)


def _apply_as_engine(data: Any, func: Any, args: Any, kwargs: dict[str, Any], decorator: Any, axis: Any) -> Any:
    if isinstance(data, np.ndarray):
        frame = pd.DataFrame(data, dtype=data.dtype, copy=False)
        return _apply_to_frame(frame, func, decorator, axis, True, None, tuple(args), kwargs).to_numpy()
    return _apply_to_frame(data, func, decorator, axis, False, None, tuple(args), kwargs)


def _map_as_engine(data: Any, func: Any, args: Any, kwargs: dict[str, Any], decorator: Any, skip_na: bool) -> Any:
    return _map(data, _compiled(func, decorator), "map", tuple(args), kwargs, skip_na)


def _compiled(function: Any, decorator: Any) -> _batch.Compiled:
    return _batch.compiled(function) if decorator is jit else decorator(function)


def _is_called_by_row(function: Any) -> bool:
    return callable(function) and not isinstance(function, np.ufunc) and not pd.api.types.is_list_like(function)


# Series


def _map(
    series: Any, function: _batch.Compiled, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], skips_gaps: bool
) -> Any:
    """`method` is "map" or "apply", which differ in what they make of results that are Series."""
    cells = _pandas_columns.as_mapped(series) if type(series) is pd.Series and len(series) else None
    if cells is None:
        if len(series):
            _batch.report(function, f"pandas maps a {type(series).__name__} of the dtype {series.dtype} in its own way")
        plain = function.__wrapped__
        if method == "apply":
            return series.apply(plain, args=args, **kwargs)
        return series.map(functools.partial(plain, **kwargs), na_action="ignore" if skips_gaps else None)
    if args or kwargs:
        key = None, _adapters.identities(args, kwargs)
        function = _adapters.adapted(function, key, lambda: _adapters.taking_cells(function, None, args, kwargs))
    skipped = _pandas_columns.gaps_of(series).tobytes() if skips_gaps else b""
    results = _batch.run(function, [cells], skipped=skipped, blame=functools.partial(_blame, series.index))
    return _as_from(series, results, method)


def _as_from(series: Any, results: Any, method: str) -> Any:
    """What a method of `series` would make of these results."""

    def by_pandas(values: list[Any]) -> Any:
        if isinstance(series.dtype, np.dtype):
            blank = pd.Series(np.empty(len(values), object), dtype=object)
        else:
            blank = pd.Series(series.array[:1].take(np.full(len(values), -1), allow_fill=True))
        return getattr(blank, method)(functools.partial(next, iter(values)))

    result = _pandas_columns.assembled(results, by_pandas)
    result.index = series.index
    return result.__finalize__(series, method=method) if result.ndim == 1 else result


# Frames


def _apply_to_frame(
    frame: Any,
    function: Any,
    decorator: Any,
    axis: int | str,
    raw: bool,
    result_type: str | None,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    by_pandas = functools.partial(frame.apply, axis=axis, raw=raw, result_type=result_type, args=args, **kwargs)
    if not _is_called_by_row(function) or frame.empty or result_type not in (None, "expand", "reduce"):
        return by_pandas(function)
    compiled = _compiled(function, decorator)
    if raw or axis not in (1, "columns"):
        return by_pandas(compiled)

    from augury._dict_rows import NeedsRow

    try:
        adapter, columns = _without_series(frame, compiled, args, kwargs)
    except NeedsRow as refusal:
        _batch.report(compiled, f"pandas makes a Series of each row, because {refusal}")
    else:
        results = _batch.run(adapter, columns, blame=functools.partial(_blame, frame.index))
        return _from_rows(frame, results, result_type)

    def blaming(row: Any, /, *args: Any, **kwargs: Any) -> Any:
        label = row.name
        try:
            return function(row, *args, **kwargs)
        except Exception as error:
            BaseException.add_note(error, _note(label))
            raise

    return by_pandas(blaming)


def _without_series(
    frame: Any, function: _batch.Compiled, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[_batch.Compiled, list[_columns.Column]]:
    """A function of cells that does what `function` does with a row, and the columns for it."""
    from augury._dict_rows import LABEL, POSITION, ROWS, NeedsRow, Rewriter

    labels = frame.columns.tolist()
    is_flat = type(frame.columns) in (pd.Index, pd.RangeIndex) and frame.columns.is_unique
    if type(frame) is not pd.DataFrame or not is_flat or not set(map(type, labels)) <= {str, int}:
        raise NeedsRow(None, 0, "this is no plain DataFrame whose columns have unique strs or ints as names")

    def is_column_attribute(name: str) -> bool:
        return name in labels and not name.startswith("_") and not any(name in vars(it) for it in pd.Series.__mro__)

    rewriter, rows = Rewriter(labels, is_column_attribute, is_series=True), _pandas_columns.Rows(frame)
    rewritten = rewriter.rewritten(function)

    def column(key: str | int) -> _columns.Column:
        if key == POSITION:
            return _columns.from_numpy(np.arange(len(frame)), as_scalars=False)
        if key == ROWS:
            return [rows] * len(frame)
        cells = rows.labels() if key == LABEL else rows.cells(labels.index(key))
        if cells is None:
            raise NeedsRow(None, 0, f"only pandas can tell what the cells of {key!r} become in a row")
        return cells

    keys = list(rewriter.keys) or [POSITION]
    columns = list(map(column, keys))
    key = tuple(labels), _adapters.identities(args, kwargs), *rewriter.originals
    return _adapters.adapted(
        function, key, lambda: _adapters.taking_cells(rewritten, keys, args, kwargs, _kept)
    ), columns


def _from_rows(frame: Any, results: Any, result_type: str | None) -> Any:
    if result_type == "expand" or isinstance(results.examples()[0], pd.Series):
        blank = pd.DataFrame(np.empty((len(frame), 1), bool), frame.index)
        result = blank.apply(functools.partial(next, iter(results.take_list())), axis=1, result_type=result_type)
    else:
        result = _pandas_columns.assembled(results, pd.Series)
        result.index = frame.index
    return result.__finalize__(frame, method="apply")


def _kept(result: Any) -> Any:
    """pandas copies a Series before the next row can change it."""
    return result.copy(deep=False) if isinstance(result, pd.Series) else result


def _blame(index: Any, row: int) -> str:
    return _note(next(iter(index[row : row + 1]), None))


def _note(label: object) -> str:
    return f"in the row with the label {label!r}"
