"""Pipelines: the sources, and the steps and actions of a `Dataset`."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Literal, TypeVar

from augury import _native, _rows, _sources, _steps
from augury._join import Join
from augury._plan import Cache, Concat, Plan
from augury._report import Run, warn_of_failures
from augury._run import Action, Errors
from augury._sources import MAX_ROW_SIZE, Path

Names = str | Iterable[str]
Classes = type[Exception] | tuple[type[Exception], ...]
T = TypeVar("T")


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
) -> "Dataset":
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
        delimiter=None if delimiter is None else _sources.character("delimiter", delimiter),
        quote=quote if quote is None or quote == "" else _sources.character("quote", quote),
        decimal=decimal,
        header=_sources.switch("header", header),
        columns=None if columns is None else _sources.column_names("columns", columns),
        types=[] if types is None else _sources.column_types(types),
        null_values=nulls,
        skip_rows=None if skip_rows is None else _sources.whole_number("skip_rows", skip_rows),
        skip_spaces=_sources.switch("skip_spaces", skip_spaces),
        skip_empty_rows=_sources.switch("skip_empty_rows", skip_empty_rows),
    )
    if options.columns == ():
        raise ValueError("columns is empty; leave it out to use the header's names")
    return Dataset(Plan(_sources.files(path, options, encoding, max_row_size)))


def read_text(
    path: Path | Iterable[Path], *, encoding: str | None = None, max_row_size: int = MAX_ROW_SIZE
) -> "Dataset":
    """The lines of text files, without their line ends. The options are those of `read_csv`."""
    return Dataset(Plan(_sources.files(path, "text", encoding, max_row_size)))


def read_jsonl(
    path: Path | Iterable[Path], *, encoding: str | None = None, max_row_size: int = MAX_ROW_SIZE
) -> "Dataset":
    """What `json.loads` makes of each line that is not blank. The options are those of `read_csv`."""
    return Dataset(Plan(_sources.files(path, "jsonl", encoding, max_row_size)))


def read_parquet(path: Path | Iterable[Path]) -> "Dataset":
    """The rows of Parquet files, as dicts with the cells that pyarrow's `to_pylist` gives."""
    from augury import _arrow

    return Dataset(Plan(_arrow.Parquet(_sources.patterns(path))))


def from_table(table: Any) -> "Dataset":
    """The rows of a pandas or Polars DataFrame, or of an Arrow table or stream, as dicts. A missing cell is None."""
    from augury import _arrow

    return Dataset(Plan(_arrow.Table.of(table)))


def from_items(iterable: Iterable[Any]) -> "Dataset":
    """The items of a finite iterable. It is gone through at once, so that every action sees the same items."""
    return Dataset(Plan(_sources.Items(tuple(iterable))))


class Dataset:
    """A lazy, immutable, ordered sequence of Python values. The rows of a table are dicts.

    Steps give a new dataset and run nothing. Actions run the steps, and give what the plain loop over the rows gives.
    Each action takes:

    errors: with "raise", the first failing row raises its own exception. With "collect", failing rows are left out,
        and `last_run` and one `FailedRowsWarning` tell of them.
    failures_to: with "collect", a file for all the failing rows, as JSON Lines.
    on: a `dask.distributed.Client`, on whose workers the steps are to run.
    """

    __module__ = "augury"

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._last_run: Run | None = None

    def __repr__(self) -> str:
        return f"<Dataset {self._plan}>"

    # Steps

    def map(self, function: Callable[[Any], Any]) -> "Dataset":
        """Each row becomes `function(row)`."""
        return self._then(_steps.Map(_callable("map", function)))

    def flat_map(self, function: Callable[[Any], Iterable[Any]]) -> "Dataset":
        """Each row becomes the items of `function(row)`."""
        return self._then(_steps.FlatMap(_callable("flat_map", function)))

    def filter(self, function: Callable[[Any], Any]) -> "Dataset":
        """Keeps the rows for which `function(row)` is true."""
        return self._then(_steps.Filter(_callable("filter", function)))

    def with_column(self, name: str, function: Callable[[Any], Any]) -> "Dataset":
        """Each row becomes `{**row, name: function(row)}`."""
        _sources.column_names("with_column", [name])
        return self._then(_steps.WithColumn(name, _callable("with_column", function)))

    def map_column(self, name: str, function: Callable[[Any], Any]) -> "Dataset":
        """Each row becomes `{**row, name: function(row[name])}`."""
        _sources.column_names("map_column", [name])
        return self._then(_steps.MapColumn(name, _callable("map_column", function)))

    def select(self, *names: str) -> "Dataset":
        """Keeps these columns, in this order."""
        if not names:
            raise TypeError("select needs the name of at least one column")
        return self._then(_steps.Select(_sources.column_names("select", names)))

    def drop(self, *names: str) -> "Dataset":
        """Keeps the other columns."""
        return self._then(_steps.Drop(_sources.column_names("drop", names)))

    def rename(self, names: Mapping[str, str]) -> "Dataset":
        """Renames columns, each in its place, as `{old: new}` says."""
        if not isinstance(names, Mapping):
            raise TypeError(f"rename takes a dict such as {{'old': 'new'}}, not {names!r}")
        old, new = _sources.column_names("rename", names), _sources.column_names("rename", names.values())
        return self._then(_steps.Rename(dict(zip(old, new))))

    def resolve(self, exception: Classes, function: Callable[..., Any]) -> "Dataset":
        """Where the step before raised `exception`, `function` stands in for its function. Chains as `except` does."""
        if not callable(getattr(self._plan.handled_steps()[-1][0], "function", None)):
            raise TypeError("resolve must follow a step that takes a function, such as map or with_column")
        return self._then(_steps.Handler(_classes("resolve", exception), _callable("resolve", function)))

    def ignore(self, exception: Classes) -> "Dataset":
        """Drops and counts the rows for which the step before, or the source, raised `exception`."""
        return self._then(_steps.Handler(_classes("ignore", exception), None))

    def join(
        self,
        other: "Dataset",
        on: Names,
        how: Literal["inner", "left"] = "inner",
        right_on: Names | None = None,
        suffix: str = "_right",
    ) -> "Dataset":
        """Each row with the columns of each row of `other` that has its key. `other` is held in memory.

        Keys match as those of a dict do. The key columns of `other` are left out, and a name that the row has already
        gets `suffix`. With how="left", a row that has no match is kept, with None in the new columns.
        """
        if how not in ("inner", "left"):
            raise ValueError(f"how must be 'inner' or 'left', not {how!r}")
        left = _keys("on", on)
        right = left if right_on is None else _keys("right_on", right_on)
        if len(left) != len(right):
            raise ValueError(f"on names {len(left)} columns, but right_on names {len(right)}")
        if not isinstance(suffix, str):
            raise TypeError(f"suffix must be a str, not {suffix!r}")
        return self._then(Join(_plan_of("join", other), left, right, how, suffix))

    def unique(self) -> "Dataset":
        """Keeps the first of the rows that are equal."""
        return self._then(_steps.Unique())

    def sort(self, key: Callable[[Any], Any] | Names, reverse: bool = False) -> "Dataset":
        """Sorts stably, in memory. `key` is a function, a column's name or a list of names."""
        return self._then(_steps.Sort(key if callable(key) else _keys("sort", key), bool(reverse)))

    def limit(self, n: int) -> "Dataset":
        """The first `n` rows. Those after them have no effects and cannot fail."""
        return self._then(_steps.Limit(_sources.whole_number("n", n)))

    def concat(self, other: "Dataset") -> "Dataset":
        """These rows, and then those of `other`."""
        return self._then(Concat(_plan_of("concat", other)))

    def cache(self) -> "Dataset":
        """The same rows. The first action computes them all, and later ones find them in memory."""
        return self._then(Cache())

    def aggregate(self, initial: Any, fold: Callable[[Any, Any], Any], combine: Callable[[Any, Any], Any]) -> "Dataset":
        """One row: `fold(total, row)` over fixed chunks, each from a copy of `initial`, merged by `combine(a, b)`."""
        functions = _callable("aggregate", fold), _callable("aggregate", combine)
        return self._then(_steps.Aggregate(None, copy.deepcopy(initial), *functions, name=""))

    def aggregate_by(
        self,
        keys: Names,
        initial: Any,
        fold: Callable[[Any, Any], Any],
        combine: Callable[[Any, Any], Any],
        name: str = "value",
    ) -> "Dataset":
        """As `aggregate`, with a row for each key, in order of first appearance: the key's columns, and `name`."""
        names = _keys("keys", keys)
        _sources.column_names("aggregate_by", [*names, name])
        functions = _callable("aggregate_by", fold), _callable("aggregate_by", combine)
        return self._then(_steps.Aggregate(names, copy.deepcopy(initial), *functions, name=name))

    # Actions

    def collect(self, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> list[Any]:
        """All the rows."""
        rows: list[Any] = []
        with self._action("collect", errors, failures_to, on) as action:
            action.run(_native.Sink.rows(rows), "row")
        return rows

    def take(self, n: int, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> list[Any]:
        """The first `n` rows. Those after them have no effects and cannot fail."""
        rows: list[Any] = []
        limit = _steps.Limit(_sources.whole_number("n", n))
        with self._action("take", errors, failures_to, on) as action:
            action.run(_native.Sink.rows(rows), "row", limit)
        return rows

    def count(self, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> int:
        """How many rows there are. Every step still runs, since it might raise."""
        with self._action("count", errors, failures_to, on) as action:
            action.run(_native.Sink.count(), "nothing")
        return action.rows_written

    def show(self, n: int = 20, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> None:
        """Prints the first `n` rows as a table."""
        from augury._show import table_text

        rows: list[Any] = []
        limit = _steps.Limit(_sources.whole_number("n", n))
        with self._action("show", errors, failures_to, on) as action:
            action.run(_native.Sink.rows(rows), "row", limit)
            print(table_text(rows))

    def to_csv(
        self,
        path: Path,
        *,
        delimiter: str = ",",
        header: bool = True,
        escape_formulas: bool = False,
        errors: Errors = "raise",
        failures_to: Path | None = None,
        on: Any = None,
    ) -> None:
        """Writes one file with the cells that `csv.writer` would write. Until it is whole, the old one stays.

        escape_formulas: puts ' before text that a spreadsheet would take for a formula.
        """
        # Numbers are written without a look for the delimiter.
        if _sources.character("delimiter", delimiter) in '".+-':
            raise ValueError(f"delimiter cannot be {delimiter!r}, which is part of numbers or of quoting")
        with self._action("to_csv", errors, failures_to, on) as action, _output(path, failures_to) as file:
            action.run(_native.Sink.csv(file, delimiter, header, escape_formulas), "row")

    def to_jsonl(
        self, path: Path, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None
    ) -> None:
        """Writes each row as a line of JSON. Dates and times are written as ISO 8601."""
        with self._action("to_jsonl", errors, failures_to, on) as action, _output(path, failures_to) as file:
            action.run(_native.Sink.lines(file), "row", _steps.Map(_rows.json_line))

    def to_parquet(
        self, path: Path, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None
    ) -> None:
        """Writes one Parquet file, with the types of `to_arrow`."""
        from augury import _tables

        folder = os.path.dirname(os.path.realpath(_sources.file_name(path)))
        with self._action("to_parquet", errors, failures_to, on) as action, _output(path, failures_to) as file:
            _tables.to_parquet(action.run, file, folder)

    def to_arrow(self, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> Any:
        """A `pyarrow.Table`. Each column has the type that holds all its cells, and it is an error if none does."""
        from augury import _tables

        with self._action("to_arrow", errors, failures_to, on) as action:
            return _tables.to_arrow(action.run)

    def to_pandas(self, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> Any:
        """A `pandas.DataFrame`. A column whose cells are not alike has the dtype object."""
        from augury import _tables

        with self._action("to_pandas", errors, failures_to, on) as action:
            return _tables.to_pandas(action.run)

    def to_polars(self, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> Any:
        """A `polars.DataFrame`, with the types of `to_arrow`."""
        import polars

        from augury import _tables

        with self._action("to_polars", errors, failures_to, on) as action:
            return polars.from_arrow(_tables.to_arrow(action.run), rechunk=False)

    def iterate(self, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None) -> Iterator[Any]:
        """The rows, each computed when it is asked for. This is `iter(dataset)`, with options."""
        with self._action("iterate", errors, failures_to, on) as action, closing(action.iterate()) as rows:
            for row in rows:
                try:
                    yield row
                except GeneratorExit:
                    break

    def __iter__(self) -> Iterator[Any]:
        return self.iterate()

    # Reports

    @property
    def last_run(self) -> Run | None:
        """The report on the latest action on this dataset, also if that failed. None before the first."""
        return self._last_run

    def explain(self) -> str:
        """The plan: the source with what was detected of it, the steps, and how the latest action ran."""
        lines, columns = self._plan.outline(opens_sources=True)
        lines.append(f"columns: {'decided by each row' if columns is None else ', '.join(columns)}")
        if run := self._last_run:
            lines += [
                f"last run: {run.rows_read:,} rows read in {run.seconds:.3f} s",
                f"    {run.rows_written:,} written, {run.rows_filtered:,} filtered, {run.rows_ignored:,} ignored, "
                f"{run.rows_failed:,} failed",
                f"    {run.native:,} native, {run.mixed:,} mixed, {run.interpreted:,} interpreted",
            ]
        return _Text("\n".join(lines))

    def _then(self, step: _steps.Step | _steps.Handler) -> "Dataset":
        return Dataset(Plan(self._plan.source, (*self._plan.steps, step)))

    def _action(self, name: str, errors: Errors, failures_to: Path | None, on: Any) -> "_Acting":
        self._last_run = None
        return _Acting(self, Action(name, self._plan, errors, failures_to, on))


class _Acting:
    """Ends an action, and leaves its report with the dataset."""

    def __init__(self, dataset: Dataset, action: Action) -> None:
        self._dataset, self._action = dataset, action

    def __enter__(self) -> Action:
        return self._action

    def __exit__(self, error_class: object, *_: object) -> None:
        try:
            if error_class is None:
                self._action.succeed()
        finally:
            run = self._dataset._last_run = self._action.close()
        if error_class is None:
            warn_of_failures(run, stacklevel=3)


@contextmanager
def _output(path: Path, failures_to: Path | None = None) -> Iterator[_native.OutputFile]:
    name = _sources.file_name(path)
    is_shared = failures_to is not None and os.path.realpath(name) == os.path.realpath(_sources.file_name(failures_to))
    # A device or a pipe takes both.
    if is_shared and (os.path.isfile(name) or not os.path.exists(name)):
        raise ValueError(f"failures_to is the output file, {name!r}, and would replace it; name another file")
    file = _native.OutputFile(name)
    try:
        yield file
        file.commit()
    finally:
        file.discard()


class _Text(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def _callable(step: str, function: T) -> T:
    if not callable(function):
        raise TypeError(f"{step} takes a function, not {function!r}")
    return function


def _classes(step: str, exception: Classes) -> Classes:
    classes = exception if isinstance(exception, tuple) else (exception,)
    if not classes or not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in classes):
        raise TypeError(f"{step} takes a class of exceptions such as ValueError, or a tuple of them, not {exception!r}")
    return exception


def _keys(place: str, names: Names) -> tuple[str, ...]:
    if not isinstance(names, Iterable) or not (keys := (names,) if isinstance(names, str) else tuple(names)):
        raise TypeError(f"{place} takes a column's name or a list of names, not {names!r}")
    return _sources.column_names(place, keys)


def _plan_of(step: str, other: Dataset) -> Plan:
    if not isinstance(other, Dataset):
        raise TypeError(f"{step} takes a Dataset, not a {type(other).__name__}; make one with from_items or from_table")
    return other._plan
