"""Carries out one action, and reports on it."""

import json
import reprlib
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from augury import _backend, _native, _settings
from augury._errors import FailedRowsWarning
from augury._sources import Files, Items, Path, file_name
from augury._stage import Result, Stage
from augury._steps import Step

Errors = Literal["raise", "collect"]

KEPT_FAILURES = 1000

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200


class Failure(NamedTuple):
    """A row that was left out."""

    source: str | None
    """The file, or None for `from_items`."""
    line: int
    """The line that the row starts on, or the item's number. Both count from 1."""
    step: str
    row: Any
    """The row as the source gave it, or its text if it is malformed."""
    error: Exception


@dataclass(frozen=True)
class Run:
    """What an action did. Every row read was written, filtered or failed."""

    rows_read: int
    rows_written: int
    rows_filtered: int
    rows_failed: int
    blank_rows: int
    """These were passed over, and do not count as read."""
    native: int
    """The rows that finished in machine code with no help from CPython."""
    mixed: int
    """The rows that ran in machine code which called into CPython."""
    interpreted: int
    """The other rows read."""
    seconds: float
    exception_counts: dict[str, int]
    failures: list[Failure] = field(repr=False)
    """The first 1,000."""


class Action:
    """An action under way. `close` must follow, and `succeed` comes before it if all went well."""

    def __init__(
        self,
        name: str,
        source: Files | Items,
        steps: Sequence[Step],
        result: Result,
        errors: Errors,
        failures_to: Path | None,
    ) -> None:
        if errors not in ("raise", "collect"):
            raise ValueError(f"errors must be 'raise' or 'collect', not {errors!r}")
        if failures_to is not None and errors != "collect":
            raise ValueError("failures_to needs errors='collect', since otherwise the first failure ends the job")
        self._started = time.perf_counter()
        settings = _settings.current()
        if settings.enabled:
            _backend.warm_up()
        self._name, self._source = name, source
        self._failures: list[Failure] = []
        self._is_strict = errors == "raise"

        opened = source.open()
        self._columns = None if opened.columns is None else tuple(opened.columns)
        self.stage = Stage(self._columns, steps, result)
        self._log = None if failures_to is None else _native.OutputFile(file_name(failures_to))
        self.job = _native.Job(
            opened,
            self.stage.function,
            self._report,
            threads=settings.threads,
            compiles=settings.enabled,
            # Between two rows of an iteration, the user's loop may change what the steps read.
            may_run_ahead=name != "iterate",
            stops_at_failure=self._is_strict,
        )

    def succeed(self) -> None:
        if self._log is not None:
            self._log.commit()

    def close(self) -> Run:
        self.job.close()
        if self._log is not None:
            self._log.discard()
        (native, mixed, interpreted, malformed, written, blank), exception_counts = self.job.counts()
        read, failed = native + mixed + interpreted + malformed, sum(exception_counts.values())
        return Run(
            rows_read=read,
            rows_written=written,
            rows_filtered=read - written - failed,
            rows_failed=failed,
            blank_rows=blank,
            native=native,
            mixed=mixed,
            interpreted=interpreted + malformed,
            seconds=time.perf_counter() - self._started,
            exception_counts=exception_counts,
            failures=self._failures,
        )

    def _report(self, error: Exception, source: str | None, line: int, cells: tuple[Any, ...] | str) -> bool:
        """Takes note of a failing row, and says whether the next is of interest too."""
        if isinstance(cells, str):
            failure = Failure(source, line, self._source.name, cells, error)
        else:
            row = cells[0] if self._columns is None else dict(zip(self._columns, cells))
            failure = Failure(source, line, str(self.stage.blame(error) or self._name), row, error)
        if len(self._failures) < KEPT_FAILURES:
            self._failures.append(failure)
        if self._is_strict:
            BaseException.add_note(error, f"{_place(failure)}\nrow: {_shown(failure.row)}")
        if self._log is not None:
            self._log.write(_json_line(failure))
        return self._log is not None or len(self._failures) < KEPT_FAILURES


def warn_of_failures(run: Run, stacklevel: int) -> None:
    if run.rows_failed:
        counts = ", ".join(f"{count:,} {name}" for name, count in run.exception_counts.items())
        first = run.failures[0]
        message = (
            f"{run.rows_failed:,} of {run.rows_read:,} rows failed and were left out ({counts}); "
            f"see last_run.failures. The first was {_place(first)}: {_described(first.error)}"
        )
        warnings.warn(message, FailedRowsWarning, stacklevel=stacklevel + 1)


def _place(failure: Failure) -> str:
    where = f"item {failure.line}" if failure.source is None else f"{failure.source}, line {failure.line}"
    return f"in step {failure.step}, at {where}"


def _shown(row: Any) -> str:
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


def _json_line(failure: Failure) -> bytes:
    def dumped(row: Any) -> bytes:
        entry = {**failure._asdict(), "row": row, "error": _described(failure.error)}
        return json.dumps(entry, allow_nan=False, default=_brief.repr).encode() + b"\n"

    try:
        return dumped(failure.row)
    except (TypeError, ValueError, RecursionError):
        # JSON has no NaN, no tuple as a key and no cycle.
        return dumped(_shown(failure.row))
