"""The steps and actions of a `Dataset`. They only add to a plan, or hand it to `_run`."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, Literal

from augury import _arguments, _native, _rows, _sources, _steps
from augury._arguments import Classes, Names
from augury._join import Join
from augury._output import output_file
from augury._plan import Cache, Concat, Plan
from augury._report import Run, warn_of_failures
from augury._run import Action, Errors
from augury._sources import Path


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
        return self._then(_steps.Map(_arguments.function("map", function)))

    def flat_map(self, function: Callable[[Any], Iterable[Any]]) -> "Dataset":
        """Each row becomes the items of `function(row)`."""
        return self._then(_steps.FlatMap(_arguments.function("flat_map", function)))

    def filter(self, function: Callable[[Any], Any]) -> "Dataset":
        """Keeps the rows for which `function(row)` is true."""
        return self._then(_steps.Filter(_arguments.function("filter", function)))

    def with_column(self, name: str, function: Callable[[Any], Any]) -> "Dataset":
        """Each row becomes `{**row, name: function(row)}`."""
        _arguments.column_names("with_column", [name])
        return self._then(_steps.WithColumn(name, _arguments.function("with_column", function)))

    def map_column(self, name: str, function: Callable[[Any], Any]) -> "Dataset":
        """Each row becomes `{**row, name: function(row[name])}`."""
        _arguments.column_names("map_column", [name])
        return self._then(_steps.MapColumn(name, _arguments.function("map_column", function)))

    def select(self, *names: str) -> "Dataset":
        """Keeps these columns, in this order."""
        if not names:
            raise TypeError("select needs the name of at least one column")
        return self._then(_steps.Select(_arguments.column_names("select", names)))

    def drop(self, *names: str) -> "Dataset":
        """Keeps the other columns."""
        return self._then(_steps.Drop(_arguments.column_names("drop", names)))

    def rename(self, names: Mapping[str, str]) -> "Dataset":
        """Renames columns, each in its place, as `{old: new}` says."""
        if not isinstance(names, Mapping):
            raise TypeError(f"rename takes a dict such as {{'old': 'new'}}, not {names!r}")
        old, new = _arguments.column_names("rename", names), _arguments.column_names("rename", names.values())
        return self._then(_steps.Rename(dict(zip(old, new))))

    def resolve(self, exception: Classes, function: Callable[..., Any]) -> "Dataset":
        """Where the step before raised `exception`, `function` stands in for its function. Chains as `except` does."""
        if not callable(getattr(self._plan.handled_steps()[-1][0], "function", None)):
            raise TypeError("resolve must follow a step that takes a function, such as map or with_column")
        classes = _arguments.exception_classes("resolve", exception)
        return self._then(_steps.Handler(classes, _arguments.function("resolve", function)))

    def ignore(self, exception: Classes) -> "Dataset":
        """Drops and counts the rows for which the step before, or the source, raised `exception`."""
        return self._then(_steps.Handler(_arguments.exception_classes("ignore", exception), None))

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
        left = _arguments.key_names("on", on)
        right = left if right_on is None else _arguments.key_names("right_on", right_on)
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
        return self._then(_steps.Sort(key if callable(key) else _arguments.key_names("sort", key), bool(reverse)))

    def limit(self, n: int) -> "Dataset":
        """The first `n` rows. Those after them have no effects and cannot fail."""
        return self._then(_steps.Limit(_arguments.whole_number("n", n)))

    def concat(self, other: "Dataset") -> "Dataset":
        """These rows, and then those of `other`."""
        return self._then(Concat(_plan_of("concat", other)))

    def cache(self) -> "Dataset":
        """The same rows. The first action computes them all, and later ones find them in memory."""
        return self._then(Cache())

    def aggregate(self, initial: Any, fold: Callable[[Any, Any], Any], combine: Callable[[Any, Any], Any]) -> "Dataset":
        """One row: `fold(total, row)` over fixed chunks, each from a copy of `initial`, merged by `combine(a, b)`."""
        functions = _arguments.function("aggregate", fold), _arguments.function("aggregate", combine)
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
        names = _arguments.key_names("keys", keys)
        _arguments.column_names("aggregate_by", [*names, name])
        functions = _arguments.function("aggregate_by", fold), _arguments.function("aggregate_by", combine)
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
        limit = _steps.Limit(_arguments.whole_number("n", n))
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
        limit = _steps.Limit(_arguments.whole_number("n", n))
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
        if _arguments.character("delimiter", delimiter) in '".+-':
            raise ValueError(f"delimiter cannot be {delimiter!r}, which is part of numbers or of quoting")
        with self._action("to_csv", errors, failures_to, on) as action, output_file(path, failures_to) as file:
            action.run(_native.Sink.csv(file, delimiter, header, escape_formulas), "row")

    def to_jsonl(
        self, path: Path, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None
    ) -> None:
        """Writes each row as a line of JSON. Dates and times are written as ISO 8601."""
        with self._action("to_jsonl", errors, failures_to, on) as action, output_file(path, failures_to) as file:
            action.run(_native.Sink.lines(file), "row", _steps.Map(_rows.json_line))

    def to_parquet(
        self, path: Path, *, errors: Errors = "raise", failures_to: Path | None = None, on: Any = None
    ) -> None:
        """Writes one Parquet file, with the types of `to_arrow`."""
        from augury import _tables

        folder = os.path.dirname(os.path.realpath(_sources.file_name(path)))
        with self._action("to_parquet", errors, failures_to, on) as action, output_file(path, failures_to) as file:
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


class _Text(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def _plan_of(step: str, other: Dataset) -> Plan:
    if not isinstance(other, Dataset):
        raise TypeError(f"{step} takes a Dataset, not a {type(other).__name__}; make one with from_items or from_table")
    return other._plan
