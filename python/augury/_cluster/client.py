"""The client's side of a job: it sends splits ahead, and accepts them in order."""

import collections
import dataclasses
import itertools
import operator
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import dask

from augury import _native
from augury._cluster import pickling, splits
from augury._cluster.splits import Sent, Span, Split
from augury._cluster.worker import Counts, Outcome, Recipe, Runner, Terms, run_split
from augury._sources import Source
from augury._stage import Stage

AHEAD_PER_WORKER = 2
"""How many splits are under way for each worker. This bounds the results that wait in the cluster's memory."""


class _Task(NamedTuple):
    split: Split
    terms: Terms
    future: Any


class RemoteJob:
    """Stands in for a `_native.Job`. `room_for_failures` says how many more `report` wants."""

    def __init__(
        self,
        client: Any,
        source: Source,
        columns: tuple[str, ...],
        stage: Stage,
        recipe: Recipe,
        report: Callable[[Exception, int, str | None, int, Any], bool],
        room_for_failures: Callable[[], float],
        advance: Callable[[int], None] | None,
    ) -> None:
        self._client, self._report, self._room_for_failures, self._advance = client, report, room_for_failures, advance
        self._runner, self._name = Runner(_pickled(recipe)), f"augury-{uuid.uuid4().hex}"
        self._is_registered = False
        self._splits = splits.cut(source, columns, self._workers())
        self._tasks: collections.deque[_Task | Exception] = collections.deque()
        self._numbers = itertools.count()
        self._limits = stage.limits
        self._rows, self._events = [0] * 7, [0] * stage.event_count
        self._failures: collections.Counter[tuple[int, str]] = collections.Counter()
        self._accepted = self._read = 0
        self._end: tuple[int, int] | None = None
        """The position and the line at which the next span must start, unless it is of another file."""
        self._error: BaseException | None = None

    def run(self, sink: _native.Sink, is_stepwise: bool) -> bool:
        """Runs to the end, or with `is_stepwise` for one split. Gives whether it may have more."""
        while self._error is None and all(room for _, room in self._room()) and self._send_ahead(sink):
            self._take(self._tasks.popleft(), sink)
            if is_stepwise:
                return True
        if self._error is not None:
            raise self._error
        return False

    def counts(self) -> Counts:
        return self._rows, self._events, self._failures

    def close(self) -> None:
        # Dask cancels a task once nothing refers to its future.
        self._tasks.clear()
        self._error = None
        if self._is_registered and self._client.status == "running":
            with suppress(OSError):  # A worker has just died, and the others have been told.
                self._client.unregister_worker_plugin(self._name)

    def _send_ahead(self, sink: _native.Sink) -> bool:
        """Gives whether any split is left."""
        ahead = 1 if sink.is_undecided() else AHEAD_PER_WORKER * self._workers()
        if self._limits:
            ahead = min(ahead, 1 + self._accepted)
        try:
            for split in itertools.islice(self._splits, max(0, ahead - len(self._tasks))):
                self._tasks.append(self._send(split, sink, priority=-next(self._numbers)))
        except (OSError, ValueError) as error:
            # A file that cannot be read ends the job only in its turn.
            self._tasks.append(error)
            self._splits = iter(())
        return bool(self._tasks)

    def _send(self, split: Split, sink: _native.Sink, priority: int) -> _Task:
        if not self._is_registered:
            self._register()
        terms = Terms(sink.state(), self._room(), self._room_for_failures())
        order, key = _pickled((split, terms)), f"augury-split-{uuid.uuid4().hex}"
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * len(order) + (1 << 20)}):
            return _Task(split, terms, self._client.submit(run_split, self._name, order, key=key, priority=priority))

    def _register(self) -> None:
        self._is_registered = True
        try:
            self._client.register_plugin(self._runner, name=self._name)
        except OSError:  # A worker has just died. By now the scheduler knows.
            self._client.register_plugin(self._runner, name=self._name)

    def _take(self, task: _Task | Exception, sink: _native.Sink) -> None:
        if isinstance(task, Exception):
            raise task
        split, end = task.split, None
        if isinstance(split, Span) and split.start > 0:
            if (end := self._end) is None or end[0] >= split.stop:
                return  # The span before has had to read on through this one.
            split = dataclasses.replace(split, start=end[0], is_exact=True)
        outcome = _outcome(task)
        if (end and outcome.start != end[0]) or self._passes_limit(task.terms, outcome):
            outcome = _outcome(self._send(split, sink, priority=1))
        self._accept(split, outcome, split.offset if isinstance(split, Sent) else end[1] if end else 0, sink)

    def _accept(self, split: Split, outcome: Outcome, lines_before: int, sink: _native.Sink) -> None:
        rows, events, failures = outcome.counts
        if rows:
            self._rows = list(map(operator.add, self._rows, rows))
            self._events = list(map(operator.add, self._events, events))
            self._failures.update(failures)
        name = None if isinstance(split, Sent) else split.file.name
        for error, step, line, cells in outcome.failures:
            if self._room_for_failures():
                self._report(error, step, name, lines_before + line, cells)
        sink.absorb(outcome.pieces, outcome.sink)
        self._end = outcome.end and (outcome.end[0], lines_before + outcome.end[1])
        self._error, self._accepted, self._read = outcome.error, self._accepted + 1, self._read + outcome.read
        if self._advance is not None:
            self._advance(self._read)

    def _passes_limit(self, terms: Terms, outcome: Outcome) -> bool:
        """Whether the split has gone on where a local job would have ended."""
        events, room = outcome.counts[1], self._room()
        return bool(events) and terms.limits != room and any(events[event] >= left for event, left in room)

    def _room(self) -> list[tuple[int, int]]:
        return [(event, max(0, count - self._events[event])) for event, count in self._limits]

    def _workers(self) -> int:
        return max(1, len(self._client.nthreads()))


def _outcome(task: _Task) -> Outcome:
    if (data := task.future.result()) is None:
        raise RuntimeError("a worker has lost the pipeline; was its plugin unregistered while the action ran?")
    outcome: Outcome = pickling.loads(data)
    return outcome


def _pickled(value: object) -> bytes:
    try:
        return pickling.dumps(value)
    except Exception as error:
        raise TypeError(
            f"the pipeline cannot be sent to the workers ({error}); make such a value inside the function that uses "
            "it, or in a module that the workers import"
        ) from error
