"""Cuts a source into splits, which are what a worker reads at a time. No answer depends on where the cuts are."""

import errno
import itertools
import os
import socket
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from augury import _native, _sources
from augury._sources import Files, Items, Source

SPLITS_PER_WORKER = 4
MOST_PARTS = 64
"""The most parts of a file in a split. Opening the file is then a small share of the work."""
MOST_SENT_PARTS = 8
"""The same for rows in the client's memory, which pass through the scheduler."""

_END = 1 << 62
_SAMPLE_SIZE = 4096


class File(NamedTuple):
    name: str
    """As the user gave it."""
    path: str
    fingerprint: tuple[int, int]

    @staticmethod
    def of(name: str) -> "File":
        if os.path.exists(name) and not os.path.isfile(name):
            raise ValueError(f"{name} is a pipe or a device, which workers cannot read; save it, or leave out on=")
        return File(name, os.path.realpath(name), _fingerprint(name))

    def check(self) -> None:
        """Makes sure that this machine sees the file that the client does."""
        cure = "put it where the client and all workers find it under one path, or leave out on="
        try:
            fingerprint = _fingerprint(self.path)
        except FileNotFoundError:
            message = f"The worker on {socket.gethostname()} cannot see this file; {cure}"
            raise FileNotFoundError(errno.ENOENT, message, self.path) from None
        if fingerprint != self.fingerprint:
            raise OSError(f"{self.path} has changed, or is another file on {socket.gethostname()}; {cure}")


@dataclass(frozen=True)
class Span:
    """The chunks of a file of text that start from about `start`, and before `stop`."""

    source: Files
    file: File
    earlier: tuple[File, ...]
    """The files before it that may decide the columns and their types."""
    start: int
    stop: int
    is_exact: bool = False

    def open(self) -> _native.Source:
        files = (*self.earlier, self.file)
        for file in files:
            file.check()
        span = self.start, self.is_exact, self.stop
        return self.source.open_paths([file.path for file in files], span)


@dataclass(frozen=True)
class RowGroups:
    """The row groups of a Parquet file that hold these rows."""

    file: File
    names: tuple[str, ...]
    rows: range

    def open(self) -> _native.Source:
        from augury._arrow import Parquet

        self.file.check()
        slices = Parquet.slices(self.file.path, self.names, self.file.path)
        return _native.Source.table((part for part in slices if part.first_row in self.rows), self.names, [])


@dataclass(frozen=True)
class Sent:
    """Rows of the client's memory, and how many come before them."""

    source: Source
    offset: int

    def open(self) -> _native.Source:
        return self.source.open()


Split = Span | RowGroups | Sent


def cut(source: Source, columns: tuple[str, ...], workers: int) -> Iterator[Split]:
    if isinstance(source, Files):
        return _spans(source, workers)
    if isinstance(source, Items):
        ranges = _ranges(len(source.items), _sources.PART_SIZE, len(source.items), workers, MOST_SENT_PARTS)
        return (Sent(Items(source.items[start:stop], source.columns), start) for start, stop in ranges)

    from augury._arrow import Parquet, Table

    if isinstance(source, Parquet):
        return _row_groups(source.patterns, columns, workers)
    assert isinstance(source, Table)
    return (
        Sent(Table(columns, tuple(_copy(cells[start:stop]) for cells in source.columns), stop - start), start)
        for start, stop in _ranges(source.length, _sources.slice_size(), source.length, workers, MOST_SENT_PARTS)
    )


def _spans(source: Files, workers: int) -> Iterator[Span]:
    names, size = _sources.matches(source.patterns), _sources.CHUNK_SIZE
    total = sum(map(os.path.getsize, names))
    # The patterns may be many, and every split carries its source.
    reader = Files((), source.form, source.encoding, source.max_row_size)
    earlier: tuple[File, ...] = ()
    has_types = isinstance(source.form, str)
    for name in names:
        file = File.of(name)
        length = 0 if _sources.is_compressed(name) else file.fingerprint[0]
        for start, stop in list(_ranges(length, size, total, workers, MOST_PARTS)) or [(0, 0)]:
            yield Span(reader, file, earlier, start, stop if stop < length else _END)
        if not has_types:
            earlier += (file,)
            has_types = reader.open_paths([name]).start is not None


def _row_groups(patterns: tuple[str, ...], columns: tuple[str, ...], workers: int) -> Iterator[RowGroups]:
    from augury._arrow import Parquet

    names = _sources.matches(patterns)
    for name in names:
        file = File.of(name)
        slices = list(Parquet.slices(name, columns, names[0]))
        count = _parts_per_split(len(slices) * len(names), workers, MOST_PARTS)
        starts = sorted({part.first_row for part in slices[::count]})
        for start, stop in itertools.pairwise([*starts, _END]):
            yield RowGroups(file, columns, range(start, stop))


def _ranges(length: int, part_size: int, total: int, workers: int, most_parts: int) -> Iterator[tuple[int, int]]:
    """Runs of whole parts that cover `length`, which is a share of `total`."""
    size = part_size * _parts_per_split(total // part_size, workers, most_parts)
    return ((start, min(start + size, length)) for start in range(0, length, size))


def _parts_per_split(parts: int, workers: int, most: int) -> int:
    return max(1, min(parts // (SPLITS_PER_WORKER * workers), most))


def _copy(cells: Any) -> Any:
    """A slice of an Arrow array would be pickled with all the memory of the whole."""
    from augury._arrow import joined, pa

    if isinstance(cells, tuple):
        return cells
    if pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    return pa.chunked_array([joined(cells)])


def _fingerprint(path: str) -> tuple[int, int]:
    """The size, and a checksum of the two ends."""
    with open(path, "rb") as file:
        size, head = os.fstat(file.fileno()).st_size, file.read(_SAMPLE_SIZE)
        file.seek(max(0, size - _SAMPLE_SIZE))
        return size, zlib.crc32(head + file.read(_SAMPLE_SIZE))
