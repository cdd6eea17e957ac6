"""`f.map` on NumPy arrays. Numbers go through one compiled loop, into which `f` is inlined, and which is vectorized."""

from __future__ import annotations

import dis
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from augury import _native, _settings, _verify

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from augury._jit import Jit

FILENAME = "<f.map>"
SAMPLE = 32
LARGEST_BATCH = 1 << 18
LARGEST_VERIFIED_BATCH = 4096
EXACT = 2**53

# It ends at the first result that the array cannot hold. The codes tell what the earlier ones were, in that case.
LOOP = """
def rows(out, codes, start, stop, {columns}):
    for row in range(start, stop):
        result = function({cells})
        kind = type(result)
        if not ({fits}):
            return row, result
        out[row], codes[row] = result, 0 if kind is scalar else 1 if kind is int else 2
    return stop, None
"""

FITS = {
    "bool": "kind is scalar or kind is bool",
    "int64": f"kind is scalar or kind is int and {-(2**63)} <= result <= {2**63 - 1}",
    "float64": f"kind is scalar or kind is float or kind is int and {-EXACT} <= result <= {EXACT}",
    "complex128": "kind is scalar or kind is complex",
}


class ArrayMapper:
    """The loops of one function, and how they have run its rows."""

    def __init__(self, function: Any, compile_loop: Callable[[Any], Any]) -> None:
        self._function, self._compile_loop = function, compile_loop
        self.loops: dict[tuple[int, str], Any] = {}
        self.rows = [0, 0, 0]
        """Native, mixed and interpreted."""

    def map(self, columns: Sequence[Any], scalar: Jit[..., Any]) -> NDArray[Any]:
        """`scalar` is the function under `jit`, which takes the rows that no loop does."""
        map_rows = scalar._map_rows
        if not all(map(_has_numbers, columns)) or not _is_quick(self._function):
            return as_array(map_rows(columns))
        if _settings.current().verify:
            return as_array(self._verified(columns, scalar))
        length = min(map(len, columns))
        results = map_rows([column[: min(length, SAMPLE)] for column in columns])
        sample, done = as_array(results), len(results)
        if done < length and _has_numbers(sample):
            out, codes = np.empty(length, sample.dtype), np.empty(length, np.uint8)
            out[:done] = sample
            done, misfit = self._fill(out, codes, done, columns)
            if done == length:
                return out
            results += [_result(out, codes, row) for row in range(len(results), done)] + [misfit]
        return as_array(results + map_rows([column[len(results) : length] for column in columns]))

    def _verified(self, columns: Sequence[Any], scalar: Jit[..., Any]) -> list[Any]:
        """The rows run one by one. A batch in which they had no effects then runs again in the loop, to check that."""
        length, results = min(map(len, columns)), list[Any]()
        while (start := len(results)) < length:
            stop = min(length, start + min(max(start, SAMPLE), LARGEST_VERIFIED_BATCH))
            batch, native = [column[start:stop] for column in columns], scalar._counts()[0]
            results += (expected := scalar._map_rows(batch))
            if scalar._counts()[0] - native == stop - start and scalar._is_repeatable(len(batch)):
                self._check_loop(batch, as_array(expected))
        return results

    def _check_loop(self, columns: Sequence[Any], expected: NDArray[Any]) -> None:
        if not _has_numbers(expected):
            return
        out, codes = np.empty_like(expected), np.empty(len(expected), np.uint8)
        done, _ = self._loop(len(columns), out.dtype)(out, codes, 0, len(out), *columns)
        if out[:done].tobytes() != expected[:done].tobytes():
            for row in range(done):
                if repr(out[row]) != repr(expected[row]):
                    cells = tuple(column[row] for column in columns)
                    _verify.compare(self._function, cells, None, _result(out, codes, row))

    def _fill(self, out: NDArray[Any], codes: NDArray[Any], done: int, columns: Sequence[Any]) -> tuple[int, Any]:
        loop, stop, misfit = self._loop(len(columns), out.dtype), done, None
        while done == stop < len(out):
            before, start, stop = loop.stats(), done, min(len(out), done + min(3 * done, LARGEST_BATCH))
            done, misfit = loop(out, codes, start, stop, *columns)
            path = next(path for path, count in enumerate(loop.stats()) if count > before[path])
            self.rows[path] += min(done + 1, stop) - start
        return done, misfit

    def _loop(self, count: int, dtype: np.dtype[Any]) -> Any:
        if (count, dtype.char) not in self.loops:
            names = [f"column{index}" for index in range(count)]
            cells = ", ".join(f"{name}[row]" for name in names)
            source = LOOP.format(columns=", ".join(names), cells=cells, fits=FITS.get(dtype.name, "kind is scalar"))
            namespace = {"function": self._function, "scalar": dtype.type}
            exec(compile(source, FILENAME, "exec"), namespace)
            self.loops[count, dtype.char] = self._compile_loop(namespace["rows"])
        return self.loops[count, dtype.char]


def _result(out: NDArray[Any], codes: NDArray[Any], row: int) -> Any:
    """What the function gave, before the loop stored it."""
    return (out.dtype.type, int, np.generic.item)[codes[row]](out[row])


def _has_numbers(column: Any) -> bool:
    return type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "biufc"


def _is_quick(function: Any) -> bool:
    """A function with a loop of its own gains more from several cores, unless that is over frozen data."""
    if isinstance(function, _native.Frozen):
        return True
    code = getattr(function, "__code__", None)
    return code is not None and not any("BACKWARD" in step.opname for step in dis.get_instructions(code))


def as_array(results: list[Any]) -> NDArray[Any]:
    """`numpy.array(results)`, or an array of the objects themselves where that would change a value."""
    kinds = set(map(type, results))
    if all(kind in (bool, int, float, complex) or issubclass(kind, np.number | np.bool_) for kind in kinds):
        array = np.array(results)
        ints = (result for result in results if isinstance(result, int | np.integer))
        if (
            array.dtype.kind not in "fc"
            or len(kinds) == 1
            and kinds != {int}
            or all(-EXACT <= it <= EXACT for it in ints)
        ):
            return array
    elif kinds <= {str, np.str_} and not any(text.endswith("\0") for text in results):
        return np.array(results)
    elif kinds == {np.ndarray} and len({(result.shape, result.dtype) for result in results}) == 1:
        return np.stack(results)
    return np.fromiter(results, object, len(results))
