"""Pipelines: the sources, and the steps and actions of a `Dataset`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from augury import _native, _sources, _steps
from augury._run import Action, Errors, Run, warn_of_failures
from augury._sources import MAX_ROW_SIZE, Path
from augury._stage import Result, Stage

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
    return Dataset(_sources.files(path, options, encoding, max_row_size))


def read_text(
    path: Path | Iterable[Path], *, encoding: str | None = None, max_row_size: int = MAX_ROW_SIZE
) -> "Dataset":
    """The lines of text files, without their line ends. The options are those of `read_csv`."""
    return Dataset(_sources.files(path, None, encoding, max_row_size))


def from_items(iterable: Iterable[Any]) -> "Dataset":
    """The items of a finite iterable. It is gone through at once, so that every action sees the same items."""
    return Dataset(_sources.Items(tuple(iterable)))


class Dataset:
    """A lazy, immutable, ordered sequence of Python values. The rows of a table are dicts.

    Steps give a new dataset and run nothing. Actions run the steps, and give what the plain loop over the rows gives.
    Each action takes:

    errors: with "raise", the first failing row raises its own exception. With "collect", failing rows are left out,
        and `last_run` and one `FailedRowsWarning` tell of them.
    failures_to: with "collect", a file for all the failing rows, as JSON Lines.
    """

    __module__ = "augury"

    def __init__(self, source: _sources.Files | _sources.Items, steps: tuple[_steps.Step, ...] = ()) -> None:
        self._source = source
        self._steps = steps
        self._last_run: Run | None = None

    def __repr__(self) -> str:
        return f"<Dataset {'.'.join(map(str, [self._source, *self._steps]))}>"

    # Steps

    def map(self, function: Callable[[Any], Any]) -> "Dataset":
        """Each row becomes `function(row)`."""
        return self._then(_steps.Map(_callable("map", function)))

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

    # Actions

    def collect(self, *, errors: Errors = "raise", failures_to: Path | None = None) -> list[Any]:
        """All the rows."""
        return self._act("collect", "row", errors, failures_to, lambda action: action.job.take(None))

    def take(self, n: int, *, errors: Errors = "raise", failures_to: Path | None = None) -> list[Any]:
        """The first `n` rows. Those after them have no effects and cannot fail."""
        limit = _sources.whole_number("n", n)
        return self._act("take", "row", errors, failures_to, lambda action: action.job.take(limit))

    def count(self, *, errors: Errors = "raise", failures_to: Path | None = None) -> int:
        """How many rows there are. Every step still runs, since it might raise."""
        return self._act("count", "nothing", errors, failures_to, lambda action: action.job.count())

    def to_csv(
        self,
        path: Path,
        *,
        delimiter: str = ",",
        header: bool = True,
        escape_formulas: bool = False,
        errors: Errors = "raise",
        failures_to: Path | None = None,
    ) -> None:
        """Writes one file with the cells that `csv.writer` would write. Until it is whole, the old one stays.

        escape_formulas: puts ' before text that a spreadsheet would take for a formula.
        """
        # Numbers are written without a look for the delimiter.
        if _sources.character("delimiter", delimiter) in '".+-':
            raise ValueError(f"delimiter cannot be {delimiter!r}, which is part of numbers or of quoting")
        target = _sources.file_name(path)

        def write(action: Action) -> None:
            columns = None if action.stage.columns is None else list(action.stage.columns)
            file = _native.OutputFile(target)
            try:
                action.job.write_csv(file, columns, delimiter, header, escape_formulas)
                file.commit()
            finally:
                file.discard()

        self._act("to_csv", "cells", errors, failures_to, write)

    def iterate(self, *, errors: Errors = "raise", failures_to: Path | None = None) -> Iterator[Any]:
        """The rows, each computed when it is asked for. This is `iter(dataset)`, with options."""
        action = Action("iterate", self._source, self._steps, "row", errors, failures_to)
        try:
            while rows := action.job.take(1):
                yield rows.pop()
            action.succeed()
        except GeneratorExit:
            action.succeed()
        finally:
            run = self._last_run = action.close()
        warn_of_failures(run, stacklevel=2)

    def __iter__(self) -> Iterator[Any]:
        return self.iterate()

    # Reports

    @property
    def last_run(self) -> Run | None:
        """The report on the latest action on this dataset, also if that failed. None before the first."""
        return self._last_run

    def explain(self) -> str:
        """The plan: the source with what was detected of it, the steps, and how the latest action ran."""
        opened = self._source.open()
        stage = Stage(None if opened.columns is None else tuple(opened.columns), self._steps, "row")
        lines = [str(self._source), *(f"    {option}: {value}" for option, value in opened.facts)]
        if self._steps:
            lines += ["fused into one stage:", *(f"    {step}" for step in self._steps)]
        lines.append(f"columns: {'decided by each row' if stage.columns is None else ', '.join(stage.columns)}")
        if run := self._last_run:
            lines += [
                f"last run: {run.rows_read:,} rows read in {run.seconds:.3f} s",
                f"    {run.rows_written:,} written, {run.rows_filtered:,} filtered, {run.rows_failed:,} failed",
                f"    {run.native:,} native, {run.mixed:,} mixed, {run.interpreted:,} interpreted",
            ]
        return _Text("\n".join(lines))

    def _then(self, step: _steps.Step) -> "Dataset":
        return Dataset(self._source, (*self._steps, step))

    def _act(
        self, name: str, result: Result, errors: Errors, failures_to: Path | None, perform: Callable[[Action], T]
    ) -> T:
        self._last_run = None
        action = Action(name, self._source, self._steps, result, errors, failures_to)
        try:
            outcome = perform(action)
            action.succeed()
        finally:
            run = self._last_run = action.close()
        warn_of_failures(run, stacklevel=3)
        return outcome


class _Text(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def _callable(step: str, function: T) -> T:
    if not callable(function):
        raise TypeError(f"{step} takes a function, not {function!r}")
    return function
