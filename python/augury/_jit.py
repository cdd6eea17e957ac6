"""`jit`, and what it returns. Calls go straight to the native base class; everything here is off that path."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, NamedTuple, ParamSpec, Self, TypeVar, overload

from augury import _native

if TYPE_CHECKING:
    from threading import Event

    from augury._arrays import ArrayMapper
    from augury._explain import Explanation

Params = ParamSpec("Params")
Rest = ParamSpec("Rest")
Result = TypeVar("Result")
Owner = TypeVar("Owner")

# Batches grow, so that little is read ahead of an early failure, and a long input still fills every core.
FIRST_BATCH = 256
LARGEST_BATCH = 65_536


@overload
def jit(
    function: Callable[Params, Result], /, *, eager: bool = False, strict: bool = False, reassociate: bool = False
) -> Jit[Params, Result]: ...
@overload
def jit(
    *, eager: bool = False, strict: bool = False, reassociate: bool = False
) -> Callable[[Callable[Params, Result]], Jit[Params, Result]]: ...
def jit(function: Any = ..., /, *, eager: bool = False, strict: bool = False, reassociate: bool = False) -> Any:
    """Gives a callable that does exactly what `function` does, in machine code once it is hot.

    eager: compile as soon as one call has shown the types.
    strict: raise `NotNative` when compiled code would need CPython on its common path.
    reassociate: allow float reductions to be reordered.
    """
    decorate = functools.partial(jit, eager=eager, strict=strict, reassociate=reassociate)
    if function is ...:
        vars(decorate)["__pandas_udf__"] = _PandasEngine
        return decorate
    if isinstance(function, (classmethod, staticmethod)):
        return type(function)(decorate(function.__func__))
    if not callable(function):
        raise TypeError(f"jit takes a callable, not {type(function).__name__!r}; its options go by keyword")
    if isinstance(function, Jit):
        function = function.__wrapped__
    return Jit(function, bool(eager), bool(strict), bool(reassociate))


class _PandasEngine:
    """What pandas calls for `engine=augury.jit`."""

    @staticmethod
    def map(*args: Any, **kwargs: Any) -> Any:
        from augury.pandas import _map_as_engine

        return _map_as_engine(*args, **kwargs)

    @staticmethod
    def apply(*args: Any, **kwargs: Any) -> Any:
        from augury.pandas import _apply_as_engine

        return _apply_as_engine(*args, **kwargs)


vars(jit)["__pandas_udf__"] = _PandasEngine


class Stats(NamedTuple):
    """Counts of calls and rows."""

    native: int
    """Finished in machine code, with no generic CPython operation."""
    mixed: int
    """Finished in machine code that called into CPython."""
    interpreted: int
    """All the rest."""
    deopts: int
    """How often a guard failed."""


class Jit(_native.Dispatcher, Generic[Params, Result]):
    """A callable under `jit`."""

    __name__: str
    __qualname__: str
    __wrapped__: Callable[Params, Result]
    _options: tuple[bool, bool, bool]
    _array_mapper: ArrayMapper | None = None
    _adapters: dict[object, Jit[..., Any]]
    """The functions that `_adapters` has wrapped this one in."""
    _retired_counts: tuple[int, ...] = (0, 0, 0, 0)
    _host_refusal: str | None = None
    _plain_seconds = 0.0
    """How long its batches have run uncompiled."""
    _price = 0.0
    """How long compiling it would take, once that has been too long for a batch."""
    _head_start: Event | None = None
    """The end of a compilation in the background, for batches that may come."""

    def __new__(cls, function: Callable[Params, Result], eager: bool, strict: bool, reassociate: bool) -> Self:
        self = super().__new__(cls, function, eager, strict, reassociate)
        self._options, self._adapters = (eager, strict, reassociate), {}
        self._enable_vectorcall()
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        return self

    if TYPE_CHECKING:

        def __call__(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Result: ...

    def map(self, *columns: Iterable[Any], errors: Literal["raise", "null"] = "raise") -> Any:
        """`list(map(f, *columns))`, in batches, on all cores.

        If a column is a Series of pandas or Polars, an Arrow array or a NumPy array, so is the result.
        With `errors="null"`, a row that raises gives None.
        """
        if errors not in ("raise", "null"):
            raise ValueError(f"errors must be 'raise' or 'null', not {errors!r}")
        if not columns:
            raise TypeError("map needs at least one column: an iterable for each argument")
        if any(type(column).__module__.startswith(("pandas", "polars", "pyarrow")) for column in columns):
            from augury._series import library_of, map_series

            if any(map(library_of, columns)):
                return map_series(self, columns, errors == "null")
        array = getattr(sys.modules.get("numpy"), "ndarray", ())
        if not any(isinstance(column, array) for column in columns):
            return self._map_rows(columns, errors == "null")
        from augury._arrays import ArrayMapper, as_array

        if errors == "null":
            return as_array(self._map_rows(columns, True))
        if self._array_mapper is None:
            self._array_mapper = ArrayMapper(self.__wrapped__, lambda loop: Jit(loop, *self._options))
        return self._array_mapper.map(columns, self)

    def _map_rows(self, columns: Sequence[Iterable[Any]], null_errors: bool = False) -> list[Any]:
        lists = [column for column in columns if type(column) is list]
        if len(lists) < len(columns):
            return self._map_in_batches(columns, null_errors)
        length = min(map(len, lists))
        return self._map([column if len(column) == length else column[:length] for column in lists], null_errors)

    def _map_in_batches(self, columns: Sequence[Iterable[Any]], null_errors: bool) -> list[Any]:
        rows = iter(columns[0]) if len(columns) == 1 else zip(*columns)
        results: list[Any] = []
        size = FIRST_BATCH
        while True:
            batch: list[Any] = []
            failures = []
            try:
                batch.extend(islice(rows, size))
            except Exception as error:
                # The rows before it still run, and an error of theirs comes first.
                failures.append(error)
            if batch:
                results += self._map([batch] if len(columns) == 1 else list(map(list, zip(*batch))), null_errors)
            if failures:
                raise failures.pop()
            if len(batch) < size:
                return results
            size = min(4 * size, LARGEST_BATCH)

    def stats(self) -> Stats:
        """How the calls and rows so far were run."""
        native, mixed, interpreted, _ = map(
            sum, zip(self._retired_counts, *(part._counts() for part in self._callers()))
        )
        rows = self._array_mapper.rows if self._array_mapper else [0, 0, 0]
        deopts = self._retired_counts[3] + sum(part._counts()[3] for part in self._parts())
        return Stats(native + rows[0], mixed + rows[1], interpreted + rows[2], deopts)

    def _callers(self) -> list[_native.Dispatcher]:
        """Those whose calls are one row each."""
        return [self, *(caller for adapter in list(self._adapters.values()) for caller in adapter._callers())]

    def _parts(self) -> list[_native.Dispatcher]:
        """This, and the functions that it is compiled into for `map` and for other engines."""
        return [*self._callers(), *(self._array_mapper.loops.values() if self._array_mapper else ())]

    def explain(self) -> Explanation:
        """A report by source line: types, guards that failed, calls into CPython, and loops."""
        from augury._explain import explain

        notes = [note for part in self._parts() for note in part._report()[1]]
        refusals = [self._host_refusal, *(part._report()[0] for part in self._callers())]
        return explain(self.__qualname__, self.stats(), next(filter(None, refusals), None), notes, self.__wrapped__)

    def ir(self) -> str:
        """Each compiled version, in Augury's typed SSA. Empty until there is one."""
        return "\n".join(text for part in self._parts() for text in part._ir())

    def llvm_ir(self) -> str:
        """Each compiled version, as it was given to LLVM."""
        return "\n".join(self._modules())

    def assembly(self) -> str:
        """Each compiled version, in this CPU's assembly language."""
        from augury import _backend

        return "\n".join(_backend.assembly(ir, thorough=not ir.startswith("; quick")) for ir in self._modules())

    def _modules(self) -> list[str]:
        return [text for part in self._parts() for text in part._llvm_ir()]

    # A class method, any other through its class, a method, and a static method.
    @overload
    def __get__(  # type: ignore[misc]
        self: Callable[Concatenate[type[Owner], Rest], Result], instance: Owner | None, owner: type[Owner], /
    ) -> Callable[Rest, Result]: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(
        self: Callable[Concatenate[Owner, Rest], Result], instance: Owner, owner: type | None = None, /
    ) -> Callable[Rest, Result]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Binds where the wrapped callable would: a function does, and a builtin does not."""
        function = self.__wrapped__
        if type(function) is FunctionType:
            return self if instance is None else MethodType(self, instance)
        bind = getattr(type(function), "__get__", None)
        bound: Any = bind(function, instance, owner) if bind else function
        if bound is function:
            return self
        return MethodType(self, bound.__self__) if getattr(bound, "__func__", None) is function else bound

    def __getattr__(self, name: str) -> Any:
        """Shows the wrapped callable's attributes, so that `inspect` knows a generator function for one."""
        if name == "__wrapped__":
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A decorator takes over the function's name, so the function itself can no longer be pickled.
        named: object = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            named = getattr(named, name, None)
        return self.__qualname__ if named is self else (Jit, (self.__wrapped__, *self._options))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A function is its own copy, but a bound method or a callable object has state."""
        from copy import deepcopy

        function = deepcopy(self.__wrapped__, memo)
        return self if function is self.__wrapped__ else type(self)(function, *self._options)

    def __repr__(self) -> str:
        return f"augury.jit({self.__wrapped__!r})"


if sys.version_info >= (3, 14):
    # A function's annotations are no longer copied, and the class's own must not hide them from `__getattr__`.
    del Jit.__annotations__
