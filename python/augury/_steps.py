"""The steps that a stage is fused from. Each knows the columns that it leaves, and its lines in the stage function."""

import collections
import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from augury import _rows

Columns = tuple[str, ...] | None
"""The keys of every row, in order. None where only the rows themselves can tell."""

Bind = Callable[[object], str]
"""Makes a value a global of the stage function, and gives its name there."""

Function = Callable[..., Any]


class Scope(NamedTuple):
    """What a step's lines can use, beside `row`."""

    columns: Columns
    bind: Bind
    lend: Bind
    """As `bind`, for a value in which nothing will ever change. Workers then need no copy of it."""
    drop: str
    """The statement that filters the row out."""
    number: int
    is_in_loop: bool
    is_handled: bool
    """Whether a `resolve` or an `ignore` follows."""
    is_exposed: bool
    """Whether a function has had the row that may have changed its keys."""

    def has_columns(self, row: str = "row", *, in_order: bool) -> str:
        """Whether the row's keys are still the known columns. Only the look at their order costs time."""
        columns = self.columns or ()
        if self.is_exposed and in_order:
            return f"tuple({row}) == {self.bind(columns)}"
        keys = "".join(f" and {self.bind(name)} in {row}" for name in columns if self.is_exposed)
        return f"len({row}) == {len(columns)}{keys}"

    def cell(self, name: str) -> str:
        key = self.bind(name)
        if self.columns is None:
            return f"(row[{key}] if {key} in row else {self.bind(_rows.missing)}(row, {key}))"
        return f"row[{key}]"

    def key(self, names: tuple[str, ...]) -> str:
        """The cell, or a tuple of the cells unless there is just one."""
        return self.cell(names[0]) if len(names) == 1 else f"({', '.join(map(self.cell, names))})"


@dataclass(frozen=True)
class Step:
    has_loop: ClassVar[bool] = False
    """Whether `code` sets `items`, and all that follows is done for each `item`."""

    def columns(self, before: Columns) -> Columns:
        """The columns that it leaves. Raises `KeyError` if it needs one that is known to be missing."""
        return before

    def code(self, scope: Scope) -> str:
        """Lines of Python that work on `row`."""
        return "pass"

    def loop_code(self, scope: Scope) -> str:
        """Lines that make a `row` of an `item`."""
        return "row = item"

    def check_known(self, names: Iterable[str], columns: Columns) -> None:
        for name in names:
            if columns is not None and name not in columns:
                raise KeyError(f"{self}: {_rows.unknown_column(name, columns)}")


@dataclass(frozen=True)
class Handler:
    """A `resolve`, or without a function an `ignore`."""

    classes: type[Exception] | tuple[type[Exception], ...]
    function: Function | None

    def __str__(self) -> str:
        names = ", ".join(map(name_of, self.classes)) if isinstance(self.classes, tuple) else name_of(self.classes)
        return f"ignore({names})" if self.function is None else f"resolve({names}, {name_of(self.function)})"


@dataclass(frozen=True)
class Map(Step):
    function: Function

    def __str__(self) -> str:
        return f"map({name_of(self.function)})"

    def columns(self, before: Columns) -> Columns:
        return None

    def code(self, scope: Scope) -> str:
        return f"row = {scope.bind(self.function)}(row)"


@dataclass(frozen=True)
class FlatMap(Map):
    has_loop = True

    def __str__(self) -> str:
        return f"flat_map({name_of(self.function)})"

    def code(self, scope: Scope) -> str:
        # A handler deals with the whole row, so no item may have gone on before a generator raises.
        items = f"{scope.bind(self.function)}(row)"
        return f"items = list({items})" if scope.is_handled else f"items = {items}"


@dataclass(frozen=True)
class Filter(Step):
    function: Function

    def __str__(self) -> str:
        return f"filter({name_of(self.function)})"

    def code(self, scope: Scope) -> str:
        return f"if not {scope.bind(self.function)}(row): {scope.drop}"


@dataclass(frozen=True)
class WithColumn(Step):
    name: str
    function: Function

    def __str__(self) -> str:
        return f"with_column({self.name!r}, {name_of(self.function)})"

    def columns(self, before: Columns) -> Columns:
        return before if before is None or self.name in before else (*before, self.name)

    def code(self, scope: Scope) -> str:
        return f"row = {{**row, {scope.bind(self.name)}: {scope.bind(self.function)}(row)}}"


@dataclass(frozen=True)
class MapColumn(Step):
    name: str
    function: Function

    def __str__(self) -> str:
        return f"map_column({self.name!r}, {name_of(self.function)})"

    def columns(self, before: Columns) -> Columns:
        self.check_known([self.name], before)
        return before

    def code(self, scope: Scope) -> str:
        return f"row = {{**row, {scope.bind(self.name)}: {scope.bind(self.function)}({scope.cell(self.name)})}}"


@dataclass(frozen=True)
class Select(Step):
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"select({', '.join(map(repr, self.names))})"

    def columns(self, before: Columns) -> Columns:
        self.check_known(self.names, before)
        return self.names

    def code(self, scope: Scope) -> str:
        return f"row = {display(((name, scope.cell(name)) for name in self.names), scope.bind)}"


@dataclass(frozen=True)
class Drop(Step):
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"drop({', '.join(map(repr, self.names))})"

    def columns(self, before: Columns) -> Columns:
        self.check_known(self.names, before)
        return None if before is None else tuple(name for name in before if name not in self.names)

    def code(self, scope: Scope) -> str:
        general = f"{scope.bind(_rows.dropped)}(row, {scope.bind(self.names)})"
        return _rebuilt({name: name for name in self.columns(scope.columns) or ()}, general, scope)


@dataclass(frozen=True)
class Rename(Step):
    names: dict[str, str]

    def __str__(self) -> str:
        return f"rename({self.names!r})"

    def columns(self, before: Columns) -> Columns:
        self.check_known(self.names, before)
        return None if before is None else tuple(_rows.renamed(dict.fromkeys(before), self.names))

    def code(self, scope: Scope) -> str:
        general = f"{scope.bind(_rows.renamed)}(row, {scope.bind(self.names)})"
        return _rebuilt(dict(zip(self.columns(scope.columns) or (), scope.columns or ())), general, scope)


@dataclass(frozen=True)
class Limit(Step):
    """The stage only tells of each row that enters it. The job does the counting."""

    count: int

    def __str__(self) -> str:
        return f"limit({self.count})"


@dataclass(frozen=True)
class Unique(Step):
    """It remembers rows, so each action needs its own."""

    seen: set[Any] = field(default_factory=set)
    names: Columns = None
    """The columns of the first rows that it is given."""

    def __str__(self) -> str:
        return "unique()"

    def code(self, scope: Scope) -> str:
        seen = scope.bind(self.seen)
        general = f"is_new = {scope.bind(_rows.is_new_row)}({seen}, row, {scope.bind(self.names)})"
        if self.names is None or scope.columns != self.names:
            return f"{general}\nif not is_new: {scope.drop}"
        cells = "".join(f"{scope.cell(name)}, " for name in self.names)
        return (
            f"try: is_new = {scope.bind(_rows.is_new)}({seen}, ({cells})) if len(row) == {len(self.names)} else None\n"
            "except (TypeError, KeyError): is_new = None\n"
            f"if is_new is None: {general}\n"
            f"if not is_new: {scope.drop}"
        )


@dataclass(frozen=True)
class Sort(Step):
    """In the stage, it sets `key`."""

    function: Function | tuple[str, ...]
    reverse: bool

    def __str__(self) -> str:
        key = shown(self.function) if isinstance(self.function, tuple) else name_of(self.function)
        return f"sort({key}{', reverse=True' * self.reverse})"

    def columns(self, before: Columns) -> Columns:
        self.check_known(self.function if isinstance(self.function, tuple) else (), before)
        return before

    def code(self, scope: Scope) -> str:
        if isinstance(self.function, tuple):
            return f"key = {scope.key(self.function)}"
        return f"key = {scope.bind(self.function)}(row)"


@dataclass(frozen=True)
class Aggregate(Step):
    """In the stage, it reads `totals`, and sets `key` and its new `total`, which the sink stores."""

    keys: tuple[str, ...] | None
    initial: Any
    function: Function
    combine: Function
    name: str

    def __str__(self) -> str:
        functions = f"{name_of(self.function)}, {name_of(self.combine)}"
        return f"aggregate({functions})" if self.keys is None else f"aggregate_by({shown(self.keys)}, {functions})"

    def columns(self, before: Columns) -> Columns:
        self.check_known(self.keys or (), before)
        return None if self.keys is None else (*self.keys, self.name)

    def code(self, scope: Scope) -> str:
        if copy.deepcopy(self.initial) is self.initial:
            total = f"totals.get(key, {scope.bind(self.initial)})"
        else:
            fresh = (
                _fresh(self.initial, scope.bind, set()) or f"{scope.bind(copy.deepcopy)}({scope.bind(self.initial)})"
            )
            total = f"totals[key] if key in totals else {fresh}"
        if scope.is_in_loop:
            # The sink may not have seen the earlier turns.
            total = f"folded[key] if key in folded else {total}"
        return (
            f"key = {scope.key(self.keys) if self.keys else 0}\n"
            f"total = {'folded[key] = ' * scope.is_in_loop}{scope.bind(self.function)}({total}, row)"
        )


def display(cells: Iterable[tuple[object, str]], bind: Bind) -> str:
    """A dict display, which compiles to nothing, from each column's name and the expression for its value."""
    return f"{{{', '.join(f'{bind(name)}: {value}' for name, value in cells)}}}"


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def shown(names: tuple[str, ...]) -> str:
    return repr(names[0] if len(names) == 1 else list(names))


def _fresh(value: Any, bind: Bind, seen: set[int]) -> str | None:
    """An expression for a deep copy of `value` that can be compiled, if it is small and no part is in it twice."""
    kind = type(value)
    if copy.deepcopy(value) is value:
        return bind(value)
    if id(value) in seen or len(seen) > 100:
        return None
    seen.add(id(value))
    if kind in (set, collections.Counter, collections.defaultdict) and not value:
        return f"{bind(kind)}({bind(value.default_factory) if kind is collections.defaultdict else ''})"
    if kind not in (list, tuple, dict):
        return None
    items = [part for pair in value.items() for part in pair] if kind is dict else value
    if all(copy.deepcopy(item) is item for item in items):
        return f"{bind(value)}.copy()"
    parts = [part for item in items if (part := _fresh(item, bind, seen))]
    if len(parts) < len(items):
        return None
    if kind is dict:
        return f"{{{', '.join(f'{key}: {part}' for key, part in zip(parts[::2], parts[1::2]))}}}"
    return f"[{', '.join(parts)}]" if kind is list else f"({', '.join(parts)},)"


def _rebuilt(old_names: dict[str, str], general: str, scope: Scope) -> str:
    """`general` is for unknown columns, and for a row whose keys a function has changed."""
    if scope.columns is None:
        return f"row = {general}"
    row = display(((new, scope.cell(old)) for new, old in old_names.items()), scope.bind)
    return f"row = {row} if {scope.has_columns(in_order=True)} else {general}"
