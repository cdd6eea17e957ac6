"""The one path by which other engines run a function: columns in, one compiled loop on all cores, a column out.

    compiled = _batch.compiled(function)            # once; it keeps the machine code, and can be pickled
    results = _batch.run(compiled, [_columns.from_arrow(array), ...])
    array_or_list = _columns.fitted(results, pa.string())

Each host has its own rules for cells and for results, and so picks its own conversions around `run`, from
`_columns`. Where its function takes a row and not cells, it runs one of `_adapters` instead.

Any thread may call these at any time. They take no lock, and the threads that they start never ask for the GIL, so a
host's own threads cannot come to wait for them in a circle. Within one call, effects and errors come in row order.
"""

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from augury import _backend, _native, _worker
from augury._columns import Column
from augury._errors import NotNative
from augury._jit import Jit, jit
from augury._native import Results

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


def report(function: Compiled, reason: str) -> None:
    """Tells `explain` and `strict` why a host runs the function without the compiler."""
    function._host_refusal = reason
    _, is_strict, _ = function._options
    if is_strict:
        raise NotNative(f"{function.__qualname__} would run in CPython: {reason}. Without strict=True, it does")
