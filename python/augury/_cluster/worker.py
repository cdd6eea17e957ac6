"""What a worker does with a split. It keeps one job, and so one compilation, for all the splits of a stage."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import distributed

from augury import _native
from augury._cluster import pickling
from augury._stage import Stage

Counts = tuple[list[int], list[int], dict[tuple[int, str], int]]


class Recipe(NamedTuple):
    """All that a worker needs for a stage, the right sides of its joins included."""

    make_stage: Callable[[], Stage]
    stops_at_failure: bool
    malformed_row: type[Exception] | None


class Terms(NamedTuple):
    """What the client expects to hold when a split's turn comes."""

    sink: tuple[str, Any]
    limits: list[tuple[int, int]]
    most_failures: float


@dataclass
class Outcome:
    sink: tuple[str, Any]
    pieces: list[Any] = field(default_factory=list)
    failures: list[tuple[Exception, int, int, Any]] = field(default_factory=list)
    """The exception, the step, the line within the split, and the row."""
    counts: Counts = field(default_factory=lambda: ([], [], {}))
    read: int = 0
    start: int | None = None
    end: tuple[int, int] | None = None
    """As those of the source and the job."""
    error: BaseException | None = None
    """What has ended the job."""


def run_split(name: str, order: bytes) -> bytes | None:
    """The task. `name` is that of the `Runner`, which is gone once the client has all that it needs."""
    runner = distributed.get_worker().plugins.get(name)
    return None if runner is None else runner.run(order)


class Runner(distributed.WorkerPlugin):  # type: ignore[misc]
    """As a plugin, it is sent once to every worker, also to those that join later."""

    def __init__(self, recipe: bytes) -> None:
        self._pickled = recipe

    def setup(self, worker: Any) -> None:
        self._threads = worker.state.nthreads
        self._lock = threading.Lock()
        self._stage: Stage | None = None
        self._job: _native.Job | None = None
        self._is_over = False

    def teardown(self, worker: Any) -> None:
        self._is_over = True
        self._tidy()

    def run(self, order: bytes) -> bytes:
        """Splits take turns, since each uses all the worker's threads."""
        try:
            with self._lock:
                return _pickled(self._outcome(order))
        finally:
            self._tidy()

    def _outcome(self, order: bytes) -> Outcome:
        split, terms = _loaded(order)
        outcome = Outcome(terms.sink)
        sink = _native.Sink.relay(terms.sink, outcome.pieces)
        try:
            source = split.open()
            outcome.start = source.start
            job = self._ready(source, sink, terms, outcome)
            try:
                job.run(sink, False)
            finally:
                outcome.counts, outcome.end = job.counts(), job.end
        except BaseException as error:
            # The frames of this module are of no use to the user.
            while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
                error.__traceback__ = error.__traceback__.tb_next
            outcome.error = error
        outcome.sink = sink.state()
        events = outcome.counts[1]
        if outcome.error is not None or any(events[event] >= room for event, room in terms.limits):
            self._close()
        return outcome

    def _ready(self, source: _native.Source, sink: _native.Sink, terms: Terms, outcome: Outcome) -> _native.Job:
        def report(error: Exception, step: int, _: object, line: int, cells: object) -> bool:
            stage.trim_traceback(error)
            outcome.failures.append((error, step, line, cells))
            return len(outcome.failures) < terms.most_failures

        if self._stage is None:
            self._recipe: Recipe = _loaded(self._pickled)
            self._stage = self._recipe.make_stage()
        stage, self._current, reporter = self._stage, outcome, report if terms.most_failures else None
        stage.set_limits(terms.limits)
        if self._job is not None:
            self._job.restart(source, sink, reporter, terms.limits)
            return self._job
        self._job = _native.Job(
            source,
            stage,
            reporter,
            self._advance,
            threads=self._threads,
            stops_at_failure=self._recipe.stops_at_failure,
            malformed_row=self._recipe.malformed_row,
        )
        return self._job

    def _advance(self, read: int) -> None:
        self._current.read = read
        if self._is_over:
            raise InterruptedError("the action has ended")

    def _tidy(self) -> None:
        # If a split is under way, its own thread comes here afterwards.
        if self._is_over and self._lock.acquire(blocking=False):
            self._close()
            self._lock.release()

    def _close(self) -> None:
        if self._job is not None:
            self._job.close()
        self._stage = self._job = None


def _loaded(data: bytes) -> Any:
    try:
        return pickling.loads(data)
    except Exception as error:
        error.add_note("while a worker loaded the pipeline; install there what it imports, or use client.upload_file")
        raise


def _pickled(outcome: Outcome) -> bytes:
    try:
        return pickling.dumps(outcome)
    except Exception as error:
        refusal = TypeError(f"a row or a total cannot be sent from a worker ({error}); convert it with map")
        return pickling.dumps(Outcome(outcome.sink, counts=outcome.counts, start=outcome.start, error=refusal))
