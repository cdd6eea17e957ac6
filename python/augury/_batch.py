"""The one path by which other engines run a function: columns in, one compiled loop on all cores, a column out.

    compiled = _batch.compiled(function)            # once; it keeps the machine code, and can be pickled
    results = _batch.run(compiled, [_batch.from_arrow(array), ...])
    array_or_list = _batch.fitted(results, pa.string())

Each host has its own rules for cells and for results, and so picks its own conversions around `run`.

Any thread may call these at any time. They take no lock, and the threads that they start never ask for the GIL, so a
host's own threads cannot come to wait for them in a circle. Within one call, effects and errors come in row order.
"""

import datetime
import functools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from types import NoneType, SimpleNamespace
from typing import Any

from augury import _backend, _native, _worker
from augury._errors import NotNative
from augury._jit import Jit, jit
from augury._native import Packed, Results

Column = list[Any] | Packed
Compiled = Jit[..., Any]

# A function is compiled once the rows to come would take CPython twice as long as that does.
LEAST_SECONDS = 0.03
"""Rows that take less do not even pay for finding out how long compiling takes."""
AMPLE_SECONDS = 0.5
"""And for rows that take more, nobody asks."""
GROWTH = 3
"""A host that has come back with another batch is likely to have several more."""
RELIABLE_SECONDS = 0.003
"""Rows that take less in all say too little about the rest."""

_ONLY_ASKING = 1e-9
"""A budget that is below any price."""
_KINDS = {bool: "bool", int: "int", float: "float", str: "str"}
_KINDS |= {datetime.date: "datetime.date", datetime.datetime: "datetime.datetime"}
_NUMPY_LAYOUTS = {"i": "signed", "u": "unsigned", "f": "float"}
_MOST_ADAPTERS = 16


def compiled(function: Callable[..., Any]) -> Compiled:
    """A function that is under `jit` already keeps its options and its machine code, and counts the rows."""
    if not callable(function):
        raise TypeError(f"the function must be callable, but is of the type {type(function).__name__!r}")
    return function if isinstance(function, Jit) else jit(function)


def pickled_for_workers(function: Compiled) -> str | tuple[Any, ...]:
    """What cloudpickle is to make of it. A worker has another `__main__`, so there a name would find nothing."""
    return (
        (Jit, (function.__wrapped__, *function._options))
        if function.__module__ == "__main__"
        else function.__reduce__()
    )


def run(
    function: Compiled,
    columns: Sequence[Column],
    *,
    skipped: bytes = b"",
    null_errors: bool = False,
    are_boxed: bool = False,
    blame: Callable[[int], str] | None = None,
) -> Results:
    """Calls `function` on each row. The lists among the columns must be out of its reach.

    skipped: a byte for each row, which is not zero if there is to be no call. Such a row gives its only cell, or None.
    are_boxed: whether the results will be wanted as objects in any case.
    blame: gives the note for an exception, from the number of its row.
    """
    results, length, columns = Results(are_boxed), min(map(len, columns)), list(columns)
    is_eager, is_strict, _ = function._options
    is_decided = is_eager or is_strict or any(function._counts()[:2])
    later = math.inf if is_decided else GROWTH * function._plain_seconds
    ahead, step, rates = 0.0, 1, list[float]()
    try:
        while (start := len(results)) < length:
            if budget := _next_budget(function, len(columns), ahead, later):
                price = _native.map_rows(function, columns, skipped, null_errors, length, budget, results)
                function._price = price or function._price
                continue
            # Compiling would not shorten a wait for the GIL, for a processor or for a file.
            started = time.thread_time()
            _native.map_rows(function, columns, skipped, null_errors, min(start + step, length), 0, results)
            elapsed = time.thread_time() - started
            function._plain_seconds += elapsed
            rates.append(elapsed / (len(results) - start))
            # The first rows pay for imports and caches, and any step may be unlucky.
            if step > 8 and function._plain_seconds > RELIABLE_SECONDS:
                ahead = min(rates[-2:]) * (length - len(results))
            step *= 8 if step < 512 else 2
    except Exception as error:
        if blame is not None:
            BaseException.add_note(error, blame(len(results)))
        raise
    return results


def _next_budget(function: Compiled, cell_count: int, ahead: float, later: float) -> float:
    """What the next rows may spend on compiling. The rest of the batch takes CPython `ahead`, and the others `later`.

    Those others may never come. So nothing waits for a compilation that only they would pay for.
    """
    if function._head_start:
        return math.inf if function._head_start.is_set() else 0
    if later == math.inf:
        return math.inf
    if budget := _budget(ahead, function._price):
        return budget
    if _budget(ahead + later, function._price):
        if not function._price:
            return _ONLY_ASKING
        function._head_start = _worker.start(functools.partial(function._compile_ahead, cell_count))
    return 0


def _budget(seconds: float, price: float) -> float:
    """What may be spent on compiling for rows that take CPython so long. Zero if it is less than the known price."""
    if seconds > AMPLE_SECONDS:
        return math.inf
    budget = seconds / 2 - _backend.loading_seconds()
    return budget if seconds > LEAST_SECONDS and budget > price else 0


def adapted(function: Compiled, key: object, adapt: Callable[[], Callable[..., Any]]) -> Compiled:
    """What `adapt` makes of `function`, under the same options. The latest few are kept by `key`."""
    adapters = function._adapters
    adapter = adapters.get(key) or adapters.setdefault(key, Jit(adapt(), *function._options))
    for old_key in list(adapters)[:-_MOST_ADAPTERS]:
        if retired := adapters.pop(old_key, None):
            function._retired_counts = tuple(map(sum, zip(function._retired_counts, retired._counts())))
    return adapter


def identities(args: Sequence[object], kwargs: dict[str, object]) -> tuple[object, ...]:
    """A key for an adapter that keeps these arguments alive."""
    return *map(id, args), *kwargs, *map(id, kwargs.values())


def report(function: Compiled, reason: str) -> None:
    """Tells `explain` and `strict` why a host runs the function without the compiler."""
    function._host_refusal = reason
    if function._options[1]:
        raise NotNative(f"{function.__qualname__} would run in CPython: {reason}. Without strict=True, it does")


def taking_cells(
    function: Callable[..., Any],
    names: Sequence[object] | None,
    args: Sequence[object] = (),
    kwargs: dict[str, object] | None = None,
    then: Callable[[Any], Any] | None = None,
) -> Callable[..., Any]:
    """A function of a row's cells, which calls `function` with a dict of them by `names`, or else with the one cell.

    `args` and `kwargs` follow in that call, and `then` takes its result. Where the compiler sees all that is done with
    the dict, it never makes it.
    """
    source = _Source()
    cells = [f"c{index}" for index in range(1 if names is None else len(names))]
    row = "c0" if names is None else source.dict_of(zip(names, cells))
    keywords = {name: source.bound(value) for name, value in (kwargs or {}).items()}
    call = source.call(function, [row, *map(source.bound, args)], keywords)
    return source.function(cells, source.call(then, [call], {}) if then else call)


def taking_keywords(function: Callable[..., Any], count: int, names: Sequence[str]) -> Callable[..., Any]:
    """A function that passes `count` cells on by position, and the rest by these names."""
    source, cells = _Source(), [f"c{index}" for index in range(count + len(names))]
    return source.function(cells, source.call(function, cells[:count], dict(zip(names, cells[count:]))))


class _Source:
    """Writes an adapter. Each value is a global of it, so users' text stays out of the source."""

    def __init__(self) -> None:
        self._scope: dict[str, Any] = {"__name__": __name__}

    def bound(self, value: object) -> str:
        self._scope[name := f"g{len(self._scope)}"] = value
        return name

    def dict_of(self, items: Iterable[tuple[object, str]]) -> str:
        return f"{{{', '.join(f'{self.bound(key)}: {text}' for key, text in items)}}}"

    def call(self, callee: object, arguments: list[str], keywords: dict[str, str]) -> str:
        # Under `jit` the callee would trace and count each row by itself, while the adapter runs plain.
        callee = callee.__wrapped__ if isinstance(callee, Jit) else callee
        rest = [f"**{self.dict_of(keywords.items())}"] if keywords else []
        return f"{self.bound(callee)}({', '.join(arguments + rest)})"

    def function(self, parameters: list[str], result: str) -> Callable[..., Any]:
        exec(compile(f"def row({', '.join(parameters)}): return {result}", "<batch>", "exec"), self._scope)
        return self._scope.pop("row")  # type: ignore[no-any-return]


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
