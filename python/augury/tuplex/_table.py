"""Rows with known columns, and how the values that a function returned become such rows."""

import collections
import typing
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

from augury._dataset import Dataset
from augury._errors import FailedRowsWarning
from augury._rows import unknown_column
from augury.tuplex._udf import Column, cell, is_record, of_row

SAMPLE_SIZE = 100


class Table(NamedTuple):
    data: Dataset
    """Dicts with just the keys of `columns`, in any order."""
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def position(self, column: str | int) -> int:
        """Of the first column with this name, or of the one at this index."""
        if isinstance(column, str):
            if not column or column not in self.names:
                raise KeyError(unknown_column(column, filter(None, self.names)))
            return self.names.index(column)
        if not isinstance(column, int):
            raise TypeError(f"a column is given by its name or its index, not by {column!r}")
        if not -len(self.columns) <= column < len(self.columns):
            raise IndexError(f"there is no column {column}; the rows have {len(self.columns)} columns")
        return column % len(self.columns)

    def column(self, column: str | int) -> Column:
        return self.columns[self.position(column)]

    def tuples(self) -> Dataset:
        return self.data.map(of_row(f"({''.join(f'{cell(column)}, ' for column in self.columns)})", "cells"))

    def rows(self) -> Dataset:
        """Tuples, or bare cells if there is one column."""
        return self.data.map(of_row(cell(self.columns[0]), "cell")) if len(self.columns) == 1 else self.tuples()


def new_columns(names: Iterable[str], beside: Iterable[Column] = ()) -> tuple[Column, ...]:
    """Columns whose keys differ from each other's, and from those `beside` them."""
    taken, columns = {column.key for column in beside}, []
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a column's name must be a str, not {name!r}")
        key = str.__str__(name) or f"column_{len(taken) + 1}"
        while key in taken:
            key += "'"
        taken.add(key)
        columns.append(Column(name, key))
    return tuple(columns)


def from_tuples(values: Dataset, names: Sequence[str]) -> Table:
    """With one name, each value is a cell."""
    if len(names) == 1:
        return _spread(values, names, ["row"], "True")
    cells = [f"row[{index}]" for index in range(len(names))]
    return _spread(values, names, cells, f"isinstance(row, (tuple, list)) and len(row) == {len(names)}")


def from_values(values: Dataset) -> Table:
    """The columns are those that most of the first values have. A value that has others is a failing row."""
    shapes = collections.Counter(_shape(value) for value in sample(values) if value is not None)
    shape = max(shapes, key=shapes.__getitem__, default=("",))
    if not any(shape):
        return from_tuples(values, shape)
    fits = f"type(row) is dict and len(row) == {len(shape)}"
    return _spread(values, shape, [f"row[{name!r}]" for name in shape], fits)


def sample(data: Dataset, size: int = SAMPLE_SIZE) -> list[Any]:
    with quietly():
        return data.limit(size).collect(errors="collect")


@contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=FailedRowsWarning):
        yield


def type_of(cells: Sequence[Any]) -> Any:
    """The type that all the cells have, as Tuplex spells it."""
    present = [cell for cell in cells if cell is not None]
    kinds = set(map(type, present))
    hints: Any = typing
    kind: Any = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else Any
    if not present:
        return type(None) if cells else Any
    if kind is list:
        kind = hints.List[type_of([item for cell in present for item in cell])]
    elif kind is dict:
        items = [item for cell in present for item in cell.items()]
        kind = hints.Dict[type_of([key for key, _ in items]), type_of([value for _, value in items])]
    elif kind is tuple and len(set(map(len, present))) == 1:
        kind = tuple(map(type_of, zip(*present))) if len(present) == len(cells) else tuple
    return kind if len(present) == len(cells) else hints.Optional[kind]


def _shape(value: Any) -> tuple[str, ...]:
    if is_record(value):
        return tuple(value)
    return ("",) * (len(value) if isinstance(value, tuple) and len(value) > 1 else 1)


def _spread(values: Dataset, names: Sequence[str], cells: Sequence[str], fits: str) -> Table:
    def misfit(value: Any) -> NoReturn:
        raise TypeError(f"the rows have {len(names)} columns, which a {type(value).__name__} like this does not fill")

    columns = new_columns(names)
    display = ", ".join(f"{column.key!r}: {text}" for column, text in zip(columns, cells))
    data = values.map(of_row(f"{{{display}}} if {fits} else misfit(row)", "columns", misfit=misfit))
    return Table(data.select(*(column.key for column in columns)), columns)
