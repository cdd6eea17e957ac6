"""Arrow tables and Parquet files as sources. Workers read the cells where they are, in pyarrow's buffers."""

import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from augury import _arguments, _native, _sources

try:
    import pyarrow as pa
except ImportError as error:
    raise ImportError("tables and Parquet files need pyarrow: pip install 'augury[arrow]'") from error

__all__ = ["Parquet", "Table", "pa"]

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
_MICROSECONDS = {"s": 1_000_000, "ms": 1000, "us": 1}


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    columns: tuple[Any, ...]
    """Each is a chunked array, or a tuple where Arrow has no type for the cells."""
    length: int
    keeper: object = None

    @staticmethod
    def of(table: Any) -> "Table":
        if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame):
            # While this copy lives, a change to the user's frame first copies the memory that Arrow shares.
            frame = _with_index(table)
            columns = tuple(_from_pandas(series) for _, series in frame.items())
            return Table(_names("from_table", map(str, frame.columns)), columns, len(frame), frame)
        if not hasattr(table, "__arrow_c_stream__") and not hasattr(table, "__arrow_c_array__"):
            kind = type(table).__name__
            raise TypeError(f"from_table takes a pandas or Polars DataFrame, or an Arrow table or stream, not a {kind}")
        try:
            table = pa.table(table)
        except pa.ArrowInvalid as error:
            raise TypeError(f"from_table takes a table, and this {type(table).__name__} is none: {error}") from None
        return Table(_names("from_table", table.column_names), tuple(table.columns), table.num_rows)

    def __str__(self) -> str:
        return f"from_table({self.length:,} rows)"

    def extent(self) -> _sources.Extent:
        return self.length, "rows"

    def open(self) -> _native.Source:
        return _native.Source.table(_slices(self.columns.__getitem__, self.length, None, 0), self.names, [])


@dataclass(frozen=True)
class Parquet:
    patterns: tuple[str, ...]

    def __str__(self) -> str:
        return _sources.call("read_parquet", self.patterns)

    def extent(self) -> _sources.Extent:
        paths = _sources.matches(self.patterns)
        is_compressed = any(map(_sources.is_compressed, paths))
        return None if is_compressed else sum(_open(path).metadata.num_rows for path in paths), "rows"

    def open(self) -> _native.Source:
        paths = _sources.matches(self.patterns)
        schema = _open(paths[0]).schema_arrow
        names = _names(paths[0], schema.names)
        facts = [("types", ", ".join(f"{field.name} {field.type}" for field in schema))]
        slices = (part for path in paths for part in self.slices(path, names, paths[0]))
        return _native.Source.table(slices, names, facts)

    @staticmethod
    def slices(path: str, names: tuple[str, ...], first_path: str) -> Iterator["Slice"]:
        file, first_row, lock = _open(path), 0, threading.Lock()
        if sorted(found := file.schema_arrow.names) != sorted(names):
            raise ValueError(
                f"{path}: its columns are {found}, but those of {first_path} are {list(names)}; "
                "read the files one by one, and concat them"
            )
        for number in range(file.num_row_groups):
            length = file.metadata.row_group(number).num_rows
            yield from _slices(_RowGroup(path, file, number, names, lock).column, length, path, first_row)
            first_row += length


class _RowGroup:
    """Reads each column once, when it is first wanted. `lock` is the file's."""

    def __init__(self, path: str, file: Any, number: int, names: Sequence[str], lock: threading.Lock) -> None:
        self._path, self._file, self._number, self._names, self._lock = path, file, number, names, lock
        self._columns: dict[int, Any] = {}

    def column(self, index: int) -> Any:
        if index not in self._columns:
            with self._lock, _blaming(self._path):
                if index not in self._columns:
                    name = self._names[index]
                    self._columns[index] = self._file.read_row_group(self._number, [name], use_threads=False)[name]
        return self._columns[index]


@dataclass(frozen=True)
class Slice:
    """The rows that a worker takes at a time. The native module calls these methods, on any thread."""

    whole_column: Callable[[int], Any]
    rows: range
    path: str | None
    first_row: int

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, index: int) -> tuple[Any, "Buffers | None"]:
        """An array and its buffers, or a tuple of cells, or just an array if Python has no value for some cell."""
        cells = self.whole_column(index)[self.rows.start : self.rows.stop]
        if isinstance(cells, tuple):
            return cells, None
        with _blaming(self.path):
            array = cells.chunk(0) if cells.num_chunks == 1 else joined(cells)
            array.validate(full=True)
        if buffers := buffers_of(array):
            return array, buffers
        try:
            return tuple(array.to_pylist()), None
        except (OverflowError, ValueError):
            return array, None

    def place(self, row: int) -> tuple[str | None, int]:
        return self.path, self.first_row + self.rows[row] + 1


class Buffers(NamedTuple):
    kind: str
    width: int
    """The bytes in a number or an offset, or the microseconds in a unit of time."""
    names: list[str]
    offset: int
    extents: list[tuple[int, int]]
    children: list["Buffers"]


def joined(cells: Any) -> Any:
    """A copy of a chunked array in one piece. Its type is another if Arrow cannot merge the chunks' dictionaries."""
    # An empty chunk may have an offset beyond its buffers, which Arrow refuses to copy.
    if len(cells):
        cells = pa.chunked_array([chunk for chunk in cells.chunks if len(chunk)])
    try:
        return pa.concat_arrays(cells.chunks)
    except pa.ArrowInvalid:
        return pa.concat_arrays(cells.cast(_decoded(cells.type)).chunks)


def _decoded(kind: Any) -> Any:
    """The type with the same cells and no dictionaries."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_decoded(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_decoded(kind.value_type))
    return kind


def buffers_of(array: Any) -> Buffers | None:
    """None for a type that only `to_pylist` can read."""
    kind, types = array.type, pa.types
    offset, own, names, children = array.offset, array.buffers(), [], []
    if kind.id in _PLAIN:
        name, width = _PLAIN[kind.id]
    elif types.is_timestamp(kind) and kind.tz is None and kind.unit in _MICROSECONDS:
        name, width = "timestamp", _MICROSECONDS[kind.unit]
    elif types.is_duration(kind) and kind.unit in _MICROSECONDS:
        name, width = "duration", _MICROSECONDS[kind.unit]
    elif types.is_list(kind) or types.is_large_list(kind):
        name, width, own, children = "list", 4 if types.is_list(kind) else 8, own[:2], [array.values]
    elif types.is_struct(kind) and len({field.name for field in kind}) == kind.num_fields:
        name, width, names = "struct", 0, [field.name for field in kind]
        own, children = own[:1], [array.field(index) for index in range(kind.num_fields)]
    elif types.is_dictionary(kind):
        name, width, offset, own, children = "dictionary", 0, 0, [], [array.indices, array.dictionary]
    else:
        return None
    parts = [part for child in children if (part := buffers_of(child))]
    if len(parts) < len(children):
        return None
    extents = [(0, 0) if buffer is None else (buffer.address, buffer.size) for buffer in own]
    return Buffers(name, width, names, offset, extents, parts)


_PLAIN = {
    pa.null().id: ("null", 0),
    pa.bool_().id: ("bool", 0),
    pa.float32().id: ("float", 4),
    pa.float64().id: ("float", 8),
    pa.string().id: ("text", 4),
    pa.large_string().id: ("text", 8),
    pa.string_view().id: ("text view", 0),
    pa.binary().id: ("bytes", 4),
    pa.large_binary().id: ("bytes", 8),
    pa.date32().id: ("date", 0),
}
_PLAIN |= {kind.id: ("signed", kind.byte_width) for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64())}
_PLAIN |= {kind.id: ("unsigned", kind.byte_width) for kind in (pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())}


def _slices(column: Callable[[int], Any], length: int, path: str | None, first_row: int) -> Iterator[Slice]:
    size = _sources.slice_size()
    return (Slice(column, range(start, min(start + size, length)), path, first_row) for start in range(0, length, size))


def _with_index(frame: Any) -> Any:
    """A copy in which an index that has a name is among the columns, but for a level that is there already."""
    index, levels = frame.index, []
    for level, name in enumerate(index.names):
        if name is None or name not in frame.columns:
            levels.append(level)
        elif not index.get_level_values(level).equals(sys.modules["pandas"].Index(frame[name])):
            raise ValueError(f"from_table: the index and a column are both named {name!r}, but differ; rename one")
    return frame.reset_index(levels) if any(index.names[level] is not None for level in levels) else frame.copy(False)


def _from_pandas(series: Any) -> Any:
    """A missing value becomes None. Arrow would make the cells of an object column alike, so they stay as they are."""
    if series.dtype != object:
        try:
            array = pa.array(series)
            return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
        except (pa.ArrowException, TypeError):
            pass
    return tuple(None if is_missing else cell for cell, is_missing in zip(series.tolist(), series.isna()))


def _names(place: str, names: Any) -> tuple[str, ...]:
    return _arguments.column_names(place, list(names))


def _open(path: str) -> Any:
    import pyarrow.parquet

    with _blaming(path):
        # Given a name, pyarrow would take one that looks like a URI for an address.
        file = pa.OSFile(path)
        if codec := _CODECS.get(file.read(2)):
            # Parquet is read out of order, so it has to be unpacked first.
            file.seek(0)
            with pa.CompressedInputStream(file, codec) as packed, tempfile.NamedTemporaryFile() as unpacked:
                shutil.copyfileobj(packed, unpacked)
                unpacked.flush()
                file = pa.OSFile(unpacked.name)
        return pyarrow.parquet.ParquetFile(file)


@contextmanager
def _blaming(path: str | None) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if path is None or getattr(error, "errno", None):
            raise
        raise ValueError(f"{path}: this is not a whole Parquet file: {error}") from None
