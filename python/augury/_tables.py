"""Rows into Arrow tables, data frames and Parquet files. A column's type is decided by all of its cells."""

import datetime
import io
import numbers
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from augury import _native, _rows
from augury._arrow import pa

Batch = dict[str, Any]
"""Each column of some rows: an array, or a list if its cells are not all of one plain type."""

Run = Callable[[_native.Sink], None]
"""Sends all rows to a sink."""

_TYPES = {
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "str": pa.string(),
    "datetime.date": pa.date32(),
    "datetime.datetime": pa.timestamp("us"),
}


def to_arrow(run: Run) -> Any:
    schema, tables = _Schema(), []
    _gather(run, lambda length, batch: tables.append(schema.table(batch)))
    return pa.concat_tables(map(schema.conform, tables))


def array_of(cells: list[Any]) -> Any:
    """Raises `TypeError` or `ValueError` if no type holds them all."""
    return _Schema().table({"value": cells}).column(0).combine_chunks()


def to_pandas(run: Run) -> Any:
    import pandas

    batches: list[tuple[int, Batch]] = []
    _gather(run, lambda *batch: batches.append(batch))

    def column(name: str) -> Any:
        parts = [batch.get(name, pa.nulls(length)) for length, batch in batches]
        kinds = {"list" if isinstance(part, list) else part.type for part in parts} - {pa.null()}
        if len(kinds) == 1 and "list" not in kinds:
            array = pa.chunked_array([part.cast(*kinds) for part in parts])
            if array.type != pa.int64() or not array.null_count:
                return array.to_pandas()
        cells = [cell for part in parts for cell in (part if isinstance(part, list) else part.to_pylist())]
        # Beside None or a float, pandas would make a float of an int.
        would_round = any(type(cell) is int and abs(cell) > 1 << 53 for cell in cells)
        return pandas.Series(cells, dtype=object if would_round else None)

    index = pandas.RangeIndex(sum(length for length, _ in batches))
    return pandas.DataFrame({name: column(name) for name in batches[-1][1]}, index, copy=False)


def to_parquet(run: Run, file: _native.OutputFile, folder: str) -> None:
    """The batches wait on disk in `folder`, since the last row may change a column's type."""
    import pyarrow.parquet

    schema, ends = _Schema(), [0]
    with tempfile.TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None) as spool:

        def keep(_: int, batch: Batch) -> None:
            table = schema.table(batch)
            with pa.ipc.new_stream(spool, table.schema) as writer:
                writer.write_table(table)
            ends.append(spool.tell())

        _gather(run, keep)
        spool.seek(0)
        # pyarrow's own pool keeps some 50 MB that it has no use for.
        pool = pa.system_memory_pool()
        with pyarrow.parquet.ParquetWriter(_Stream(file), schema.schema, memory_pool=pool) as writer:
            for start, end in zip(ends, ends[1:]):
                if table := pa.ipc.open_stream(spool.read(end - start)).read_all():
                    writer.write_table(schema.conform(table))


def _gather(run: Run, take: Callable[[int, Batch], None]) -> None:
    """`take` is called at least once, and the last batch has every column."""

    def array(length: int, kind: str, buffers: list[_native.Buffer]) -> Any:
        if kind not in _TYPES:
            return pa.nulls(length)
        return pa.Array.from_buffers(_TYPES[kind], length, [pa.foreign_buffer(b.address, b.size, b) for b in buffers])

    def emit(length: int, batch: Batch) -> None:
        take(length, {name: part if isinstance(part, list) else array(length, *part) for name, part in batch.items()})

    sink = _native.Sink.columns(emit, _rows.as_dict)
    run(sink)
    sink.finish()


class _Schema:
    """The types that hold every cell so far. pyarrow alone would make a date of an int, or of a datetime."""

    def __init__(self) -> None:
        self.schema = pa.schema([])
        self._examples: dict[tuple[object, ...], Any] = {}

    def table(self, batch: Batch) -> Any:
        arrays = {}
        for name, cells in batch.items():
            self._check_alike((name,), cells if isinstance(cells, list) else _first(cells))
            with _blaming(name):
                array = arrays[name] = _array(cells) if isinstance(cells, list) else cells
                self._widen(pa.field(name, array.type))
        return pa.table(arrays)

    def conform(self, table: Any) -> Any:
        def column(field: Any) -> Any:
            with _blaming(field.name):
                if field.name not in table.schema.names:
                    return pa.nulls(len(table), field.type)
                cells = table[field.name]
                return cells if cells.type == field.type else cells.cast(field.type)

        return pa.table(list(map(column, self.schema)), schema=self.schema)

    def _widen(self, field: Any) -> None:
        index = self.schema.get_field_index(field.name)
        if index < 0:
            self.schema = self.schema.append(field)
        elif self.schema[index] != field:
            self.schema = self.schema.set(index, field.with_type(_common_type(self.schema[index].type, field.type)))

    def _check_alike(self, path: tuple[object, ...], cells: list[Any]) -> None:
        examples = {type(cell): cell for cell in cells if cell is not None}
        is_timed = any(isinstance(cell, (datetime.datetime, datetime.time)) for cell in examples.values())
        for cell in (cell for cell in cells if cell is not None) if is_timed else examples.values():
            first = self._examples.setdefault(path, cell)
            if _family(first) != _family(cell):
                raise TypeError(
                    f"the column {path[0]!r} holds both {first!r:.60} and {cell!r:.60}, but Arrow has one type for "
                    "a column; make its cells alike with map_column, or read it with types= or null_values="
                )
        if any(isinstance(cell, dict) for cell in examples.values()):
            fields: dict[object, list[Any]] = {}
            for key, value in (item for cell in cells if cell for item in cell.items()):
                fields.setdefault(key, []).append(value)
            for key, values in fields.items():
                self._check_alike((*path, key), values)
        elif any(_family(cell) is list for cell in examples.values()):
            self._check_alike((*path, ...), [item for cell in cells if cell is not None for item in cell])


def _first(array: Any) -> list[Any]:
    """The first cell that is not null, if there is one."""
    return [] if array.null_count == len(array) else [next(cell for cell in array if cell.is_valid).as_py()]


def _array(cells: list[Any]) -> Any:
    try:
        array = pa.array(cells)
    except OverflowError:
        if not all(cell is None or type(cell) is int for cell in cells):
            raise
        return pa.array(cells, pa.uint64())
    # pyarrow would cut off the nanoseconds of pandas' times.
    if pa.types.is_timestamp(array.type) and any(getattr(cell, "nanosecond", 0) for cell in cells):
        return pa.array(cells, pa.timestamp("ns", array.type.tz))
    if pa.types.is_duration(array.type) and any(getattr(cell, "nanoseconds", 0) for cell in cells):
        return pa.array(cells, pa.duration("ns"))
    return array


def _common_type(first: Any, second: Any) -> Any:
    if {first, second} == {pa.int64(), pa.uint64()}:
        return pa.uint64()
    if pa.types.is_timestamp(first) and pa.types.is_timestamp(second):
        # The first zone stands for all, as it does within a batch.
        second = pa.timestamp(second.unit, first.tz)
    return pa.unify_schemas([pa.schema({"": first}), pa.schema({"": second})], promote_options="permissive")[0].type


def _family(cell: Any) -> object:
    if type(cell).__module__ == "numpy":
        cell = cell.tolist()
    if isinstance(cell, (datetime.datetime, datetime.time)):
        return isinstance(cell, datetime.time), cell.tzinfo is None
    if isinstance(cell, (list, tuple, set)):
        return list
    return next((kind for kind in (bool, numbers.Real, str, bytes, dict) if isinstance(cell, kind)), type(cell))


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError, UnicodeError) as error:
        raise ValueError(f"Arrow cannot hold the column {name!r} ({error}); convert it with map_column") from None


class _Stream(io.RawIOBase):
    def __init__(self, file: _native.OutputFile) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(bytes(data))
        return len(data)
