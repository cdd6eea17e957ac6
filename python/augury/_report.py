"""What an action tells of itself."""

import json
import reprlib
import traceback
import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from augury._errors import FailedRowsWarning
from augury._sources import Path

KEPT_FAILURES = 1000

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200


class Failure(NamedTuple):
    """A row that was left out."""

    source: str | None
    """The file, or None for rows that were in memory."""
    line: int
    """The line that the row starts on, or the item's number. Both count from 1."""
    step: str
    row: Any
    """The row as the source gave it, or its text if it is malformed."""
    error: Exception

    @property
    def traceback(self) -> str:
        """The error as Python prints it."""
        return "".join(traceback.format_exception(self.error))


@dataclass
class StepRun:
    """What a source, a step or the action itself did."""

    name: str
    stage: int = 0
    """The position in `Run.stages` of the first stage that it was part of."""
    rows_in: int = 0
    rows_out: int = 0
    filtered: int = 0
    ignored: int = 0
    resolved: int = 0
    """The rows for which a function of `resolve` was called."""
    failed: int = 0
    seconds: float = 0.0
    """The time of the stages that it was part of. Fused steps have none of their own."""


@dataclass(frozen=True)
class StageRun:
    """One pass over a source, or over the rows that a sort, an aggregate or a cache held."""

    steps: tuple[str, ...]
    rows_read: int
    native: int
    mixed: int
    interpreted: int
    seconds: float
    vectorized: int
    """Those of the native rows that a vectorized loop has decided."""


@dataclass(frozen=True)
class Run:
    """What an action did. Each row read was written, filtered, ignored or failed, unless steps make or merge rows."""

    rows_read: int
    """Those of the right side of a join are only in `steps`."""
    rows_written: int
    rows_filtered: int
    """By `filter`, by `unique`, or by an inner join that found no match."""
    rows_ignored: int
    rows_failed: int
    blank_rows: int
    """These were passed over, and do not count as read."""
    native: int
    """The rows read that finished in machine code with no help from CPython."""
    mixed: int
    """The rows read that ran in machine code which called into CPython."""
    interpreted: int
    """The other rows read."""
    seconds: float
    exception_counts: dict[str, int]
    failures: list[Failure] = field(repr=False)
    """The first 1,000."""
    steps: list[StepRun] = field(repr=False)
    stages: list[StageRun] = field(repr=False)
    plan: str = field(repr=False)

    def to_html(self, path: Path) -> None:
        """Writes this report as one page that needs no other file."""
        from augury._page import write_page

        write_page(self, path)


def warn_of_failures(run: Run, stacklevel: int) -> None:
    if run.rows_failed:
        counts = ", ".join(f"{count:,} {name}" for name, count in run.exception_counts.items())
        first = run.failures[0]
        message = (
            f"{run.rows_failed:,} of {run.rows_read:,} rows failed and were left out ({counts}); "
            f"see last_run.failures. The first was {_place(first)}: {_described(first.error)}"
        )
        warnings.warn(message, FailedRowsWarning, stacklevel=stacklevel + 1)


def note(failure: Failure) -> str:
    return f"{_place(failure)}\nrow: {row_text(failure.row)}"


def origin(failure: Failure) -> str:
    return f"item {failure.line}" if failure.source is None else f"{failure.source}, line {failure.line}"


def _place(failure: Failure) -> str:
    return f"in step {failure.step}, at {origin(failure)}"


def row_text(row: Any) -> str:
    if type(row) is dict:
        # reprlib would sort the columns, and show only four.
        cells = [f"{_brief.repr(name)}: {_brief.repr(value)}" for name, value in list(row.items())[:50]]
        return f"{{{', '.join(cells)}{', ...' if len(row) > len(cells) else ''}}}"
    return _brief.repr(row)


def _described(error: Exception) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def json_line(failure: Failure) -> bytes:
    def dumped(row: Any) -> bytes:
        entry = {**failure._asdict(), "row": row, "error": _described(failure.error)}
        return json.dumps(entry, allow_nan=False, default=_brief.repr).encode() + b"\n"

    try:
        return dumped(failure.row)
    except (TypeError, ValueError, RecursionError):
        # JSON has no NaN, no tuple as a key and no cycle.
        return dumped(row_text(failure.row))
