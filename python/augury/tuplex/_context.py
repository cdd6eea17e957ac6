"""Where Tuplex's datasets come from."""

import glob
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from augury import _readers
from augury._sources import Path
from augury.tuplex import _files
from augury.tuplex._dataset import DataSet
from augury.tuplex._metrics import Metrics
from augury.tuplex._table import Table, from_tuples, new_columns
from augury.tuplex._udf import Column, is_record


class Context:
    """Makes datasets. Tuplex's options are accepted and have no effect: `augury.configure` holds Augury's."""

    __module__ = "augury.tuplex"

    def __init__(self, conf: Mapping[str, Any] | Path | None = None, name: str = "", **options: Any) -> None:
        self._options = _flat({**(conf if isinstance(conf, Mapping) else {}), **options})
        self.metrics = Metrics()

    def options(self) -> dict[str, Any]:
        """Those that were given in a dict or by keyword, under names such as "tuplex.executorCount"."""
        return {f"tuplex.{name.removeprefix('tuplex.')}": value for name, value in self._options.items()}

    def parallelize(
        self,
        value_list: Iterable[Any],
        columns: Sequence[str] | None = None,
        schema: object = None,
        auto_unpack: bool = True,
    ) -> DataSet:
        """Rows from values, tuples or dicts. No `schema` is needed, so it is not looked at."""
        items = list(value_list)
        if isinstance(columns, str):
            raise TypeError(f"columns takes a list of names, not {columns!r}")
        if auto_unpack and items and all(map(is_record, items)):
            columns = columns or list(dict.fromkeys(name for item in items for name in item))
            items = [tuple(map(item.get, columns)) for item in items]
        if columns and len(columns) == 1:
            items = [item[0] if type(item) is tuple and len(item) == 1 else item for item in items]
        elif not columns and not auto_unpack and any(map(is_record, items)):
            columns = [""]
        values = _readers.from_items(items)
        return DataSet(self.metrics, from_tuples(values, columns) if columns else values)

    def csv(
        self,
        pattern: Path,
        columns: Sequence[str] | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
        quotechar: str = '"',
        null_values: Sequence[str] | None = ("",),
        type_hints: Mapping[str | int, Any] | None = None,
    ) -> DataSet:
        """The rows of CSV files. `type_hints` gives int, float, bool or str for columns, by name or by index."""
        paths = _files.patterns(pattern)
        options: dict[str, Any] = {"header": header, "delimiter": delimiter, "quote": quotechar}
        options |= {"columns": columns or None, "null_values": null_values}
        data = _readers.read_csv(paths, **options)
        keys = data._plan.outline(opens_sources=True)[1] or ()
        is_named = bool(header or columns) or keys != tuple(f"column_{n + 1}" for n in range(len(keys)))
        table = Table(data, tuple(Column(key if is_named else "", key) for key in keys))
        if type_hints:
            types = {table.column(column).key: _without_none(hint) for column, hint in type_hints.items()}
            data = _readers.read_csv(paths, **options, types=types)
        for key in () if null_values else keys:
            data = data.map_column(key, _empty_for_none)
        return DataSet(self.metrics, Table(data, table.columns))

    def text(self, pattern: Path, null_values: Sequence[str] | None = None) -> DataSet:
        """The lines of text files. Those in `null_values` are None."""
        lines = _readers.read_text(_files.patterns(pattern))
        nulls = (null_values,) if isinstance(null_values, str) else tuple(null_values or ())
        return DataSet(self.metrics, lines.map(lambda line: None if line in nulls else line) if nulls else lines)

    def orc(self, pattern: Path, columns: Sequence[str] | None = None) -> DataSet:
        """The rows of ORC files, which are read into memory at once. `columns` renames all the columns."""
        table = _files.read_orc(pattern)
        if columns and len(columns) != table.num_columns:
            raise ValueError(f"columns has {len(columns)} names, but the files have {table.num_columns} columns")
        named = new_columns(columns or table.column_names)
        data = _readers.from_table(table.rename_columns([column.key for column in named]))
        return DataSet(self.metrics, Table(data, named))

    def ls(self, pattern: Path) -> list[str]:
        """The paths that match."""
        return [path for part in _files.patterns(pattern) for path in sorted(glob.glob(part))]


def _flat(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in options.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def _without_none(hint: Any) -> Any:
    kinds = typing.get_args(hint)
    return next(kind for kind in kinds if kind is not type(None)) if len(kinds) == 2 and type(None) in kinds else hint


def _empty_for_none(cell: Any) -> Any:
    return "" if cell is None else cell
