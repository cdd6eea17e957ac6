"""What a pipeline reads. A source only holds checked options; files are found and opened by each action."""

import codecs
import errno
import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from augury import _native
from augury._arguments import whole_number

Path = str | os.PathLike[str]

CHUNK_SIZE = 512 << 10
"""About how many bytes of a file a worker takes at a time: few enough to stay in its processor's cache."""
PART_SIZE = 8192
"""How many items it takes."""
MAX_ROW_SIZE = 64 << 20


Extent = tuple[int | None, str]
"""How much there is to read if that is known, and whether that is "bytes" or "rows"."""


class Source(Protocol):
    def extent(self) -> Extent: ...
    def open(self) -> _native.Source: ...


class CsvOptions(NamedTuple):
    delimiter: str | None
    quote: str | None
    decimal: str | None
    header: bool | None
    columns: tuple[str, ...] | None
    types: list[tuple[str, str]]
    null_values: list[str]
    skip_rows: int | None
    skip_spaces: bool | None
    skip_empty_rows: bool | None


@dataclass(frozen=True)
class Files:
    patterns: tuple[str, ...]
    form: CsvOptions | Literal["text", "jsonl"]
    encoding: str | None
    max_row_size: int

    def __str__(self) -> str:
        return call(f"read_{self.form if isinstance(self.form, str) else 'csv'}", self.patterns)

    def extent(self) -> Extent:
        paths = matches(self.patterns)
        is_known = all(os.path.isfile(path) and not is_compressed(path) for path in paths)
        return sum(map(os.path.getsize, paths)) if is_known else None, "bytes"

    def open(self) -> _native.Source:
        return self.open_paths(matches(self.patterns))

    def open_paths(self, paths: list[str], span: tuple[int, bool, int] | None = None) -> _native.Source:
        csv, is_json = None if isinstance(self.form, str) else self.form, self.form == "jsonl"
        return _native.Source.files(paths, csv, is_json, self.encoding, self.max_row_size, CHUNK_SIZE, span)


@dataclass(frozen=True)
class Items:
    items: tuple[Any, ...]
    columns: tuple[str, ...] | None = None
    """If they are given, each item is a tuple of cells."""

    def __str__(self) -> str:
        return f"from_items({len(self.items):,} items)"

    def extent(self) -> Extent:
        return len(self.items), "rows"

    def open(self) -> _native.Source:
        return _native.Source.items(self.items, self.columns, PART_SIZE)


def files(
    path: Path | Iterable[Path], form: CsvOptions | Literal["text", "jsonl"], encoding: str | None, max_row_size: int
) -> Files:
    codec = None if encoding is None else codecs.lookup(encoding).name
    return Files(patterns(path), form, codec, whole_number("max_row_size", max_row_size, least=1))


def patterns(path: Path | Iterable[Path]) -> tuple[str, ...]:
    is_one = isinstance(path, (str, bytes, os.PathLike)) or not isinstance(path, Iterable) or hasattr(path, "read")
    names = tuple(map(file_name, [path] if is_one else path))  # type: ignore[arg-type]
    if not names:
        raise ValueError("the list of paths is empty")
    return names


def matches(patterns: tuple[str, ...]) -> list[str]:
    return [path for pattern in patterns for path in _matches(pattern)]


def is_compressed(path: str) -> bool:
    return path.lower().endswith((".gz", ".zst"))


def slice_size() -> int:
    """How many rows of a table a worker takes at a time."""
    return 4 * PART_SIZE


def call(name: str, patterns: tuple[str, ...]) -> str:
    return f"{name}({patterns[0] if len(patterns) == 1 else list(patterns)!r})"


def file_name(path: Path) -> str:
    return os.path.expanduser(os.fsdecode(path))


def _matches(pattern: str) -> list[str]:
    """A file that exists is never taken for a pattern, whatever its name."""
    if os.path.isdir(pattern):
        raise IsADirectoryError(errno.EISDIR, "This is a folder; name its files, as in 'folder/*.csv'", pattern)
    if os.path.exists(pattern):
        return [pattern]
    found = sorted(path for path in glob.glob(pattern, recursive=True) if not os.path.isdir(path))
    if not found:
        is_pattern = glob.escape(pattern) != pattern
        raise FileNotFoundError(errno.ENOENT, "No file matches" if is_pattern else os.strerror(errno.ENOENT), pattern)
    return found
