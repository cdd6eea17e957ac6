"""Between the arrays of Arrow and NumPy and a batch: columns in, and a column out."""

import datetime
import functools
from collections.abc import Sequence
from types import NoneType, SimpleNamespace
from typing import Any

from augury._native import Packed, Results

Column = list[Any] | Packed

_KINDS = {bool: "bool", int: "int", float: "float", str: "str"}
_KINDS |= {datetime.date: "datetime.date", datetime.datetime: "datetime.datetime"}
_NUMPY_LAYOUTS = {"i": "signed", "u": "unsigned", "f": "float"}


# Columns in


def from_arrow(array: Any, gap: object = None, *, is_trusted: bool = False) -> Column:
    """The cells of `to_pylist`, in place if their type allows. A null arrives as `gap`.

    is_trusted: whether its maker vouches for its offsets and its UTF-8.
    """
    from augury._arrow import buffers_of, pa

    if isinstance(array, pa.ChunkedArray):
        try:
            array = array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks)
        except pa.ArrowException:  # There is no chunk, or too much text for one.
            return [gap if cell is None else cell for cell in array.to_pylist()]
    if not is_trusted:
        # The reader checks each cell of text, on all cores.
        array.validate(full=str(array.type) not in ("string", "large_string", "string_view"))
    if buffers := buffers_of(array):
        return Packed(array, buffers, len(array), gap, False)
    return [gap if cell is None else cell for cell in array.to_pylist()]


def from_numpy(array: Any, *, as_scalars: bool) -> Column:
    """The cells that iterating gives with `as_scalars`, and otherwise those of `tolist`. Numbers are copied."""
    dtype = array.dtype
    is_packable = dtype.kind in _NUMPY_LAYOUTS and dtype.isnative and dtype.char not in "eg"
    if not is_packable or as_scalars and dtype.char not in "ld":
        return list(array) if as_scalars and dtype.kind != "O" else array.tolist()
    array = array.copy()
    extents = [(0, 0), (array.__array_interface__["data"][0], array.nbytes)]
    buffers = SimpleNamespace(
        kind=_NUMPY_LAYOUTS[dtype.kind], width=dtype.itemsize, names=[], offset=0, extents=extents, children=[]
    )
    return Packed(array, buffers, len(array), None, as_scalars)


def nulls_among(arrays: Sequence[Any]) -> bytes:
    """What `run` takes as `skipped`, for the rows in which one of some Arrow arrays has a null."""
    from augury._arrow import pa

    masks = [array.is_null() for array in arrays if array.null_count or pa.types.is_dictionary(array.type)]
    if not masks:
        return b""
    import pyarrow.compute

    for other in masks[1:]:
        masks[0] = pyarrow.compute.or_(masks[0], other)
    mask = masks[0].cast(pa.uint8())
    mask = mask.combine_chunks() if isinstance(mask, pa.ChunkedArray) else mask
    return bytes(mask.buffers()[1][mask.offset : mask.offset + len(mask)])


# A column out


def python_type(arrow_type: Any) -> type | None:
    """The type of the cells of an Arrow type, if `to_arrow` can make arrays of them."""
    from augury._arrow import pa

    if pa.types.is_integer(arrow_type):
        return int
    kinds: dict[str, type] = {"bool": bool, "double": float, "string": str, "large_string": str}
    return (kinds | {"date32[day]": datetime.date, "timestamp[us]": datetime.datetime}).get(str(arrow_type))


def to_arrow(results: Results, kind: type, *, nan_is_null: bool = False) -> Any:
    """Takes the results as an Arrow array. If one is neither None nor of that kind, it leaves them and gives None.

    NumPy's scalars of 64 bits count as Python's, and an int counts as a float if that holds it exactly.
    """
    from augury._arrow import pa

    length, buffers = len(results), results.take_array(_KINDS[kind], nan_is_null)
    if buffers is None:
        return None
    validity, *data = [pa.foreign_buffer(buffer.address, buffer.size, buffer) for buffer in buffers]
    array = pa.Array.from_buffers(_built_type(kind), length, [validity or None, *data])
    return array.cast(pa.bool_()) if kind is bool else array


@functools.cache
def _built_type(kind: type) -> Any:
    from augury._arrow import pa

    types = {bool: pa.uint8(), int: pa.int64(), float: pa.float64(), str: pa.large_string(), datetime.date: pa.date32()}
    return types.get(kind, pa.timestamp("us"))


def fitted(results: Results, arrow_type: Any) -> Any:
    """Takes the results as an array of `arrow_type`, if each is None or has the very type that its cells have.

    Otherwise it gives their list, for the host to convert by its own rules.
    """
    kind = python_type(arrow_type)
    if kind is None or not set(map(type, results.examples())) <= {kind, NoneType}:
        return results.take_list()
    return cast_or_list(results, kind, arrow_type)


def cast_or_list(results: Results, kind: type, arrow_type: Any, *, nan_is_null: bool = False) -> Any:
    """Takes the results as an array of `arrow_type`, whose cells are of that kind, or else as a list."""
    from augury._arrow import pa

    array = to_arrow(results, kind, nan_is_null=nan_is_null)
    if array is None:
        return results.take_list()
    try:
        return array if array.type == arrow_type else array.cast(arrow_type)
    except pa.ArrowInvalid:
        return array.to_pylist()


def to_numpy(results: Results, kind: type) -> Any:
    """As `to_arrow`, for bools and ints among which is no None, and for floats, among which None becomes NaN."""
    import numpy as np

    length, buffers = len(results), results.take_array(_KINDS[kind], False)
    if buffers is None:
        return None
    interface = {"version": 3, "shape": (length,), "typestr": np.dtype(kind).str, "data": (buffers[1].address, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=buffers[1]))
