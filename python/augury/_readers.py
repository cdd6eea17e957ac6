"""The functions with which a pipeline starts. They check their options, and leave the files to an action."""

from collections.abc import Iterable, Mapping
from typing import Any

from augury import _arguments, _sources
from augury._dataset import Dataset
from augury._plan import Plan
from augury._sources import MAX_ROW_SIZE, Path


def read_csv(
    path: Path | Iterable[Path],
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    columns: Iterable[str] | None = None,
    types: Mapping[str, type] | None = None,
    null_values: str | Iterable[str] = (),
    encoding: str | None = None,
    decimal: str | None = None,
    quote: str | None = None,
    skip_rows: int | None = None,
    skip_spaces: bool | None = None,
    skip_empty_rows: bool | None = None,
    max_row_size: int = MAX_ROW_SIZE,
) -> Dataset:
    """The rows of CSV files, as dicts. `path` is a path, a glob or a list of them. An option left out is detected.

    delimiter: the character between cells.
    header: whether the first row names the columns.
    columns: names for all the columns, in place of the header's.
    types: int, float, bool or str, for some of the columns.
    null_values: the cells that are None, beside the empty one.
    encoding: the name of a codec, such as "cp1252".
    decimal: "." or ",".
    quote: the character around cells, or "" if quotes are plain text.
    skip_rows: how many lines are above the table.
    skip_spaces: whether spaces after a delimiter are left out of the cell.
    skip_empty_rows: whether a row of only delimiters is passed over.
    max_row_size: the most bytes in a row.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if delimiter is not None and delimiter == ('"' if quote is None else quote):
        raise ValueError(f"delimiter and quote cannot both be {delimiter!r}")
    nulls = [null_values] if isinstance(null_values, str) else list(null_values or ())
    if not all(isinstance(null, str) for null in nulls):
        raise TypeError(f"null_values must be the text of cells, such as ['NA', '-1'], not {nulls!r}")
    options = _sources.CsvOptions(
        delimiter=None if delimiter is None else _arguments.character("delimiter", delimiter),
        quote=quote if quote is None or quote == "" else _arguments.character("quote", quote),
        decimal=decimal,
        header=_arguments.switch("header", header),
        columns=None if columns is None else _arguments.column_names("columns", columns),
        types=[] if types is None else _arguments.column_types(types),
        null_values=nulls,
        skip_rows=None if skip_rows is None else _arguments.whole_number("skip_rows", skip_rows),
        skip_spaces=_arguments.switch("skip_spaces", skip_spaces),
        skip_empty_rows=_arguments.switch("skip_empty_rows", skip_empty_rows),
    )
    if options.columns == ():
        raise ValueError("columns is empty; leave it out to use the header's names")
    return Dataset(Plan(_sources.files(path, options, encoding, max_row_size)))


def read_text(path: Path | Iterable[Path], *, encoding: str | None = None, max_row_size: int = MAX_ROW_SIZE) -> Dataset:
    """The lines of text files, without their line ends. The options are those of `read_csv`."""
    return Dataset(Plan(_sources.files(path, "text", encoding, max_row_size)))


def read_jsonl(
    path: Path | Iterable[Path], *, encoding: str | None = None, max_row_size: int = MAX_ROW_SIZE
) -> Dataset:
    """What `json.loads` makes of each line that is not blank. The options are those of `read_csv`."""
    return Dataset(Plan(_sources.files(path, "jsonl", encoding, max_row_size)))


def read_parquet(path: Path | Iterable[Path]) -> Dataset:
    """The rows of Parquet files, as dicts with the cells that pyarrow's `to_pylist` gives."""
    from augury import _arrow

    return Dataset(Plan(_arrow.Parquet(_sources.patterns(path))))


def from_table(table: Any) -> Dataset:
    """The rows of a pandas or Polars DataFrame, or of an Arrow table or stream, as dicts. A missing cell is None."""
    from augury import _arrow

    return Dataset(Plan(_arrow.Table.of(table)))


def from_items(iterable: Iterable[Any]) -> Dataset:
    """The items of a finite iterable. It is gone through at once, so that every action sees the same items."""
    return Dataset(Plan(_sources.Items(tuple(iterable))))
