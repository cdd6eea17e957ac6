"""Tuplex's steps and actions, each as one or two of Augury's."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Literal

from augury._arguments import whole_number
from augury._dataset import Dataset
from augury._readers import from_items
from augury._report import Run
from augury._sources import Path
from augury.tuplex import _files, _udf
from augury.tuplex._metrics import Metrics
from augury.tuplex._table import Table, from_tuples, from_values, new_columns, quietly, sample, type_of
from augury.tuplex._udf import Column, Function, cell, frozen, of_row

Affixes = Sequence[str | None] | None
Adapter = Callable[[Function], Function]

_log = logging.getLogger("augury.tuplex")


class DataSet:
    """Lazy rows, made by a `Context`. A row that raises is left out, and counted in `exception_counts`.

    A UDF with one parameter gets the row, which is a tuple that can also be indexed by name, or the cell itself if
    there is one column. A UDF with several gets a cell for each.
    """

    __module__ = "augury.tuplex"

    def __init__(self, metrics: Metrics, rows: Table | Dataset, adapt: Adapter | None = None) -> None:
        """A bare `Dataset` holds values whose columns are not known. `adapt` is what was done to the latest UDF."""
        self._metrics, self._rows, self._adapt = metrics, rows, adapt
        self._data = rows.data if isinstance(rows, Table) else rows
        self.last_run: Run | None = None
        """Augury's report on the latest action."""

    # Steps

    def map(self, ftor: Function) -> "DataSet":
        """Each row becomes what `ftor` returns. A tuple becomes columns, and a dict with str keys named ones."""
        return DataSet(self._metrics, self._data.map(self._adapted(ftor)), self._adapted)

    def filter(self, ftor: Function) -> "DataSet":
        """Keeps the rows for which `ftor` is true."""
        return self._with_data(self._data.filter(self._adapted(ftor)), self._adapted)

    def withColumn(self, column: str, ftor: Function) -> "DataSet":
        """Adds a column at the end, or replaces the one of that name."""
        data, columns = table = self._table
        adapt = partial(_udf.over_columns, columns=columns)
        added = () if column and column in table.names else new_columns([column], beside=columns)
        key = added[0].key if added else table.column(column).key
        return DataSet(self._metrics, Table(data.with_column(key, adapt(ftor)), columns + added), adapt)

    def mapColumn(self, column: str | int, ftor: Function) -> "DataSet":
        """Each cell of the column becomes `ftor(cell)`."""
        data = self._table.data.map_column(self._table.column(column).key, frozen(ftor))
        return DataSet(self._metrics, Table(data, self._table.columns), frozen)

    def selectColumns(self, columns: str | int | Sequence[str | int]) -> "DataSet":
        """Keeps these columns, given by name or by index, in this order."""
        data, chosen = self._table.data, list[Column]()
        for column in map(self._table.column, [columns] if isinstance(columns, (str, int)) else columns):
            if column in chosen:
                (copy,) = new_columns([column.name], beside=[*self._table.columns, *chosen])
                data, column = data.with_column(copy.key, of_row(cell(column), "copy")), copy
            chosen.append(column)
        return DataSet(self._metrics, Table(data.select(*(column.key for column in chosen)), tuple(chosen)))

    def renameColumn(self, key: str | int, newColumnName: str) -> "DataSet":
        """Names the column that has this name or index."""
        columns, position = list(self._table.columns), self._table.position(key)
        columns[position] = new_columns([newColumnName])[0]._replace(key=columns[position].key)
        return DataSet(self._metrics, Table(self._table.data, tuple(columns)))

    def resolve(self, eclass: type[Exception], ftor: Function) -> "DataSet":
        """Where the step before raised `eclass`, `ftor` stands in for its UDF."""
        if self._adapt is None:
            raise TypeError("resolve must follow map, filter, withColumn or mapColumn")
        return self._with_data(self._data.resolve(eclass, self._adapt(ftor)), self._adapt)

    def ignore(self, eclass: type[Exception]) -> "DataSet":
        """Drops the rows for which the step before raised `eclass`. They are not in `exception_counts`."""
        return self._with_data(self._data.ignore(eclass), self._adapt)

    def unique(self) -> "DataSet":
        """Keeps the first of the rows that are equal."""
        return self._with_data(self._data.unique())

    def cache(self, store_specialized: bool = True) -> "DataSet":
        """The same rows, which the first action leaves in memory. `store_specialized` has no effect."""
        return self._with_data(self._data.cache())

    def join(
        self,
        dsRight: "DataSet",
        leftKeyColumn: str,
        rightKeyColumn: str,
        prefixes: Affixes = None,
        suffixes: Affixes = None,
    ) -> "DataSet":
        """An inner join. The columns are the other left ones, the left key, and the other right ones.

        `prefixes` and `suffixes` are pairs, for the names of the left side and those of the right.
        """
        return self._joined("inner", dsRight, leftKeyColumn, rightKeyColumn, prefixes, suffixes)

    def leftJoin(
        self,
        dsRight: "DataSet",
        leftKeyColumn: str,
        rightKeyColumn: str,
        prefixes: Affixes = None,
        suffixes: Affixes = None,
    ) -> "DataSet":
        """As `join`, but a row without a match is kept, with None in the right side's columns."""
        return self._joined("left", dsRight, leftKeyColumn, rightKeyColumn, prefixes, suffixes)

    def aggregate(self, combine: Function, aggregate: Function, initial_value: Any) -> "DataSet":
        """One row: `aggregate(total, row)` over chunks, each from `initial_value`, merged by `combine(a, b)`."""
        total = self._data.aggregate(initial_value, self._adapted(aggregate, is_fold=True), frozen(combine))
        return DataSet(self._metrics, from_tuples(total, [""] * _width(initial_value)))

    def aggregateByKey(
        self, combine: Function, aggregate: Function, initial_value: Any, key_columns: str | int | Sequence[str | int]
    ) -> "DataSet":
        """A row for each key: its columns, and then the total. A total that is a tuple becomes several columns."""
        data, columns = self._table
        keys = tuple(map(self._table.column, [key_columns] if isinstance(key_columns, (str, int)) else key_columns))
        (total,), width = new_columns([""], beside=keys), _width(initial_value)
        fold = _udf.over_columns(aggregate, columns, is_fold=True)
        data = data.aggregate_by([key.key for key in keys], initial_value, fold, frozen(combine), total.key)
        if width == 1:
            return DataSet(self._metrics, Table(data, (*keys, total)))
        rows = data.map(of_row(f"({', '.join(map(cell, keys))}, ) + {cell(total)}", "cells"))
        return DataSet(self._metrics, from_tuples(rows, [key.name for key in keys] + [""] * width))

    # Actions

    def collect(self) -> list[Any]:
        """All the rows: tuples, or bare cells if there is one column."""
        return self.take(-1)

    def take(self, nrows: int = 5) -> list[Any]:
        """The first rows, or all if `nrows` is negative."""
        rows = self._rows.rows() if isinstance(self._rows, Table) else self._rows.map(_udf.plain)
        return self._collected(_first(rows, nrows))

    def show(self, nrows: int | None = None) -> None:
        """Prints the first rows, or all of them, as a table."""
        from augury._show import table_text

        labels = [column.key for column in new_columns(self._table.names)]
        print(table_text(dict(zip(labels, row)) for row in self._collected(_first(self._table.tuples(), nrows))))

    def tocsv(
        self,
        path: Path,
        part_size: int = 0,
        num_rows: int | None = None,
        num_parts: int = 0,
        part_name_generator: None = None,
        null_value: str | None = None,
        header: bool | Sequence[str] = True,
    ) -> None:
        """Writes `out.part0.csv` for the path `out.csv`, or `out/part0.csv` for `out`.

        There is one part, unless `num_parts` or the most bytes in one, `part_size`, is given.
        header: whether to write the names of the columns, if they have any, or the names to write.
        """
        _check_parts(part_size, num_parts, part_name_generator)
        names = (self.columns or []) if header is True else list(header or ())
        if names and len(names) != len(self._table.columns):
            raise ValueError(f"header has {len(names)} names, but the rows have {len(self._table.columns)} columns")
        rows = _first(self._table.tuples(), num_rows)
        if null_value:
            rows = rows.map(lambda cells: [null_value if cell is None else cell for cell in cells])
        head = from_items([tuple(names)] if names else [])
        if part_size or num_parts > 1:
            held = self._collected(rows)
            parts = _files.even_parts(held, num_parts) if num_parts else _files.sized_parts(held, part_size, names)
            for number, part in enumerate(parts):
                head.concat(from_items(part)).to_csv(_files.part_path(path, number, ".csv"))
        else:
            with self._acting(head.concat(rows) if names else rows) as data:
                data.to_csv(_files.part_path(path, 0, ".csv"), errors="collect")

    def toorc(
        self,
        path: Path,
        part_size: int = 0,
        num_rows: int | None = None,
        num_parts: int = 0,
        part_name_generator: None = None,
    ) -> None:
        """Writes ORC files, named and split as by `tocsv`. All the rows are held in memory."""
        _check_parts(part_size, num_parts, part_name_generator)
        _files.pyarrow_with_orc()
        data, columns = self._table
        with self._acting(_first(data.select(*(column.key for column in columns)), num_rows)) as data:
            table = data.to_arrow(errors="collect")
        table = table.rename_columns([column.key for column in new_columns(self._table.names)])
        count = num_parts or (-(-table.nbytes // part_size) if part_size else 1)
        for number, part in enumerate(_files.even_parts(table, count)):
            _files.write_orc(part, _files.part_path(path, number, ".orc"))

    # Reports

    @property
    def columns(self) -> list[str] | None:
        """The names, with "" for a column that has none. None if no column has one."""
        return self._table.names if any(self._table.names) else None

    @property
    def types(self) -> list[Any]:
        """The type of each column in the first 1,000 rows, such as `int` or `typing.Optional[str]`."""
        rows = sample(self._table.tuples(), 1000)
        return [type_of([row[index] for row in rows]) for index in range(len(self._table.columns))]

    @property
    def exception_counts(self) -> dict[str, int]:
        """How many rows the latest action left out, for each name of an exception class."""
        return dict(self.last_run.exception_counts) if self.last_run else {}

    @cached_property
    def _table(self) -> Table:
        return self._rows if isinstance(self._rows, Table) else from_values(self._rows)

    def _adapted(self, function: Function, is_fold: bool = False) -> Function:
        if isinstance(self._rows, Table):
            return _udf.over_columns(function, self._rows.columns, is_fold)
        return _udf.over_values(function, is_fold)

    def _with_data(self, data: Dataset, adapt: Adapter | None = None) -> "DataSet":
        return DataSet(self._metrics, Table(data, self._rows.columns) if isinstance(self._rows, Table) else data, adapt)

    def _joined(
        self,
        how: Literal["inner", "left"],
        other: "DataSet",
        left_name: str,
        right_name: str,
        prefixes: Affixes,
        suffixes: Affixes,
    ) -> "DataSet":
        if not isinstance(other, DataSet):
            raise TypeError(f"a join takes a DataSet, not a {type(other).__name__}")
        left, right = self._table, other._table
        key = left.column(left_name)
        moved = new_columns(right.names, beside=left.columns)
        right_key = moved[right.position(right_name)]
        renames = {old.key: new.key for old, new in zip(right.columns, moved) if old.key != new.key}
        data = left.data.join(right.data.rename(renames) if renames else right.data, key.key, how, right_key.key)
        sides = [*(it for it in left.columns if it != key), key], [it for it in moved if it != right_key]
        columns = [
            Column(column.name and f"{prefix or ''}{column.name}{suffix or ''}", column.key)
            for side, prefix, suffix in zip(sides, _pair("prefixes", prefixes), _pair("suffixes", suffixes))
            for column in side
        ]
        return DataSet(self._metrics, Table(data, tuple(columns)))

    def _collected(self, rows: Dataset) -> list[Any]:
        with self._acting(rows):
            return rows.collect(errors="collect")

    @contextmanager
    def _acting(self, data: Dataset) -> Iterator[Dataset]:
        try:
            with quietly(), self._metrics._measuring(data):
                yield data
        finally:
            self.last_run = data.last_run
        if counts := self.exception_counts:
            _log.warning("rows failed and were left out: %s; see last_run.failures", counts)


def _first(rows: Dataset, count: int | None) -> Dataset:
    return rows if count is None or count < 0 else rows.limit(count)


def _width(total: Any) -> int:
    return max(len(total), 1) if isinstance(total, tuple) else 1


def _pair(option: str, affixes: Affixes) -> Sequence[str | None]:
    if affixes and (isinstance(affixes, str) or len(affixes) != 2):
        raise ValueError(f"{option} takes a pair such as (None, 'right_'), not {affixes!r}")
    return affixes or (None, None)


def _check_parts(part_size: int, num_parts: int, part_name_generator: object) -> None:
    whole_number("part_size", part_size)
    whole_number("num_parts", num_parts)
    if part_name_generator is not None:
        raise ValueError("part_name_generator is not supported; rename the parts once they are written")
