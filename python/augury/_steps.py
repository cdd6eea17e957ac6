"""The steps of a pipeline. Each knows the columns that it leaves, and its line in the stage function."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

Columns = tuple[str, ...] | None
"""The keys of every row, in order. None where only the rows themselves can tell."""

Bind = Callable[[object], str]
"""Makes a value a global of the stage function, and gives its name there."""


class Step(Protocol):
    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        """One line of Python that works on `row`, and the columns after it."""


@dataclass(frozen=True)
class Map:
    function: Callable[[Any], Any]

    def __str__(self) -> str:
        return f"map({_name(self.function)})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        return f"row = {bind(self.function)}(row)", None


@dataclass(frozen=True)
class Filter:
    function: Callable[[Any], Any]

    def __str__(self) -> str:
        return f"filter({_name(self.function)})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        return f"if not {bind(self.function)}(row): return None", columns


@dataclass(frozen=True)
class WithColumn:
    name: str
    function: Callable[[Any], Any]

    def __str__(self) -> str:
        return f"with_column({self.name!r}, {_name(self.function)})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        after = columns if columns is None or self.name in columns else (*columns, self.name)
        return f"row = {{**row, {bind(self.name)}: {bind(self.function)}(row)}}", after


@dataclass(frozen=True)
class MapColumn:
    name: str
    function: Callable[[Any], Any]

    def __str__(self) -> str:
        return f"map_column({self.name!r}, {_name(self.function)})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        cell = _cell(self, self.name, columns, bind)
        return f"row = {{**row, {bind(self.name)}: {bind(self.function)}({cell})}}", columns


@dataclass(frozen=True)
class Select:
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"select({', '.join(map(repr, self.names))})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        return new_row(((name, _cell(self, name, columns, bind)) for name in self.names), bind), self.names


@dataclass(frozen=True)
class Drop:
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"drop({', '.join(map(repr, self.names))})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        general = f"{bind(_dropped)}(row, {bind(self.names)})"
        if columns is None:
            return f"row = {general}", None
        _check_known(self, self.names, columns)
        kept = {name: name for name in columns if name not in self.names}
        return _rebuilt(kept, columns, general, bind), tuple(kept)


@dataclass(frozen=True)
class Rename:
    names: dict[str, str]

    def __str__(self) -> str:
        return f"rename({self.names!r})"

    def translate(self, columns: Columns, bind: Bind) -> tuple[str, Columns]:
        general = f"{bind(_renamed)}(row, {bind(self.names)})"
        if columns is None:
            return f"row = {general}", None
        _check_known(self, self.names, columns)
        old_names = _renamed({name: name for name in columns}, self.names)
        return _rebuilt(old_names, columns, general, bind), tuple(old_names)


def new_row(cells: Iterable[tuple[str, str]], bind: Bind) -> str:
    """An assignment of a dict to `row`, from each column's name and the expression for its value."""
    return f"row = {{{', '.join(f'{bind(name)}: {value}' for name, value in cells)}}}"


def _rebuilt(old_names: dict[str, str], columns: tuple[str, ...], general: str, bind: Bind) -> str:
    """A dict display, which compiles to nothing. `general` is for a row that a filter's function added keys to."""
    display = new_row(((new, f"row[{bind(old)}]") for new, old in old_names.items()), bind)
    return f"{display} if len(row) == {len(columns)} else {general}"


def _cell(step: Step, name: str, columns: Columns, bind: Bind) -> str:
    key = bind(name)
    if columns is None:
        return f"(row[{key}] if {key} in row else {bind(_missing)}(row, {key}))"
    _check_known(step, [name], columns)
    return f"row[{key}]"


def _check_known(step: Step, names: Iterable[str], columns: tuple[str, ...]) -> None:
    for name in names:
        if name not in columns:
            raise KeyError(f"{step}: {_unknown(name, columns)}")


def _unknown(name: str, known: Iterable[object]) -> str:
    return f"there is no column {name!r}; the columns are {', '.join(map(repr, known)) or 'none'}"


def _name(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


# Stage functions call the rest, for rows whose keys are not known beforehand.


def _missing(row: Any, name: str) -> Any:
    try:
        return row[name]
    except KeyError:
        raise KeyError(_unknown(name, row)) from None


def _dropped(row: Any, names: tuple[str, ...]) -> dict[Any, Any]:
    kept = {**row}
    for name in names:
        if name not in kept:
            raise KeyError(_unknown(name, row))
        del kept[name]
    return kept


def _renamed(row: Any, names: dict[str, str]) -> dict[Any, Any]:
    renamed = {}
    for name, value in {**row}.items():
        new_name = names.get(name, name)
        if new_name in renamed:
            raise ValueError(f"rename would leave two columns named {new_name!r}; drop one of them first")
        renamed[new_name] = value
    for name in names:
        if name not in row:
            raise KeyError(_unknown(name, row))
    return renamed
