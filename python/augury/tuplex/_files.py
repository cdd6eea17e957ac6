"""Tuplex's ways with paths, parts of output, and ORC."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any

from augury import _sources
from augury._output import output_file
from augury._sources import Path


def local(path: Path) -> str:
    name = _sources.file_name(path).removeprefix("file://")
    if name.startswith("s3://"):
        raise ValueError(f"{name}: Augury reads and writes local files only; copy the data here first")
    return name


def patterns(pattern: Path) -> list[str]:
    """Commas separate patterns, unless they are in the name of a file."""
    name = local(pattern)
    return [name] if os.path.exists(name) else [local(part.strip()) for part in name.split(",")]


def part_path(path: Path, number: int, extension: str) -> str:
    """`out.csv` gives `out.part0.csv`. A path without an extension is a folder, and gives `out/part0.csv`."""
    name = local(path)
    stem, own_extension = os.path.splitext(name)
    if own_extension and not os.path.isdir(name):
        return f"{stem}.part{number}{own_extension}"
    os.makedirs(name, exist_ok=True)
    return os.path.join(name, f"part{number}{extension}")


def even_parts(rows: Any, count: int) -> Iterator[Any]:
    """At least one part. The last is the smallest."""
    length = -(-len(rows) // max(count, 1))
    return (rows[number * length : (number + 1) * length] for number in range(max(count, 1)))


def sized_parts(rows: list[Any], size: int, header: Sequence[str]) -> Iterator[list[Any]]:
    """Parts of at most `size` bytes as CSV, unless one row is more."""
    start, room = 0, size - _csv_size(header)
    for index, needed in enumerate(map(_csv_size, rows)):
        if needed > room and index > start:
            yield rows[start:index]
            start, room = index, size - _csv_size(header)
        room -= needed
    yield rows[start:]


def read_orc(pattern: Path) -> Any:
    pa = pyarrow_with_orc()
    tables = []
    for path in _sources.matches(tuple(patterns(pattern))):
        with pa.OSFile(path) as file:
            tables.append(pa.orc.ORCFile(file).read())
    return pa.concat_tables(tables)


def write_orc(table: Any, path: str) -> None:
    pa = pyarrow_with_orc()
    # ORC has no type for a column of only None.
    fields = [field.with_type(pa.string()) if field.type == pa.null() else field for field in table.schema]
    content = pa.BufferOutputStream()
    pa.orc.write_table(table.cast(pa.schema(fields)), content)
    with output_file(path) as file:
        file.write(content.getvalue().to_pybytes())


def pyarrow_with_orc() -> Any:
    try:
        import pyarrow.orc
    except ImportError as error:
        raise ImportError("ORC files need pyarrow: pip install 'augury[arrow]'") from error
    return pyarrow


def _csv_size(cells: Sequence[Any]) -> int:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return len(text.getvalue().encode(errors="replace")) - 1 if cells else 0
