"""Adapters: functions of a row's cells, which a batch runs in place of the user's, and into which that is inlined."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from augury._batch import Compiled
from augury._jit import Jit

_MOST_ADAPTERS = 16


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
