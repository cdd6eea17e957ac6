"""Carries out one action: cuts the plan into stages, runs a job for each, and keeps the account."""

import collections
import copy
import functools
import json
import math
import operator
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from augury import _backend, _native, _packed, _report, _settings
from augury._errors import MalformedRow
from augury._join import Join, JoinKey
from augury._plan import Cache, Concat, Plan, Stored
from augury._progress import Progress
from augury._report import KEPT_FAILURES, Failure, Run, StageRun, StepRun
from augury._sources import Files, Items, Path, Source, file_name
from augury._stage import MOST_LOOPS, Event, Result, Stage
from augury._steps import Aggregate, Columns, FlatMap, Handler, Limit, Sort, Step, Unique

if TYPE_CHECKING:
    from augury._cluster import RemoteJob

Errors = Literal["raise", "collect"]


@dataclass(eq=False)
class _Operator:
    """One place in the plan, for one action. A step that remembers something is replaced as the action goes on."""

    step: Step
    handlers: Sequence[Handler]
    counts: StepRun
    is_started: bool = False


@dataclass
class _Leg:
    """A source and the steps that are fused over it. A `concat` makes several legs that end in the same steps."""

    source: Callable[[], Source]
    head: _Operator
    """For rows that a step has held, this is not in the report."""
    is_input: bool
    operators: list[_Operator] = field(default_factory=list)
    columns: Columns = None
    """Those that its steps leave, once it has run."""

    @property
    def ignores_malformed(self) -> bool:
        return any(issubclass(MalformedRow, handler.classes) for handler in self.head.handlers)

    @property
    def suits_cluster(self) -> bool:
        """A `unique` needs all the rows before it, and held rows that only pass through need no workers."""
        steps = [place.step for place in self.operators]
        has_work = self.is_input or not all(isinstance(step, (Limit, Cache)) for step in steps)
        return has_work and not any(isinstance(step, Unique) for step in steps)


class Action:
    """An action under way. `close` must follow, and `succeed` comes before it if all went well."""

    def __init__(self, name: str, plan: Plan, errors: Errors, failures_to: Path | None, client: Any) -> None:
        if errors not in ("raise", "collect"):
            raise ValueError(f"errors must be 'raise' or 'collect', not {errors!r}")
        if failures_to is not None and errors != "collect":
            raise ValueError("failures_to needs errors='collect', since otherwise the first failure ends the job")
        self._client = None if client is None else _checked(client)
        self._started = time.perf_counter()
        self._settings = _settings.current()
        # With a cache, LLVM may never be needed.
        if self._settings.enabled and self._settings.cache is None:
            _backend.warm_up()
        self._plan, self._is_strict = plan, errors == "raise"
        self._failures: list[Failure] = []
        self._exception_counts: collections.Counter[str] = collections.Counter()
        self._rows: collections.Counter[str] = collections.Counter()
        self._steps: list[StepRun] = []
        self._stages: list[StageRun] = []
        self._end = StepRun(name)
        self._joins_under_way = 0
        self._log = None if failures_to is None else _native.OutputFile(file_name(failures_to))

    def run(self, sink: _native.Sink, result: Result = "row", last: Step | None = None) -> None:
        """Sends all rows to `sink`. `last` is a step that belongs to the action."""
        legs = self._legs(self._plan)
        if last is not None:
            _extend(legs, _Operator(last, (), self._end))
        self._drain(legs, sink, result, self._end if last is None else None)

    def iterate(self) -> Generator[Any]:
        rows: list[Any] = []
        sink = _native.Sink.rows(rows)
        for leg in _unless_full(self._legs(self._plan)):
            with ExitStack() as stack:
                job = self._open(stack, leg, sink, "row", self._end, is_stepwise=True)
                while job.run(sink, True):
                    yield from rows
                    rows.clear()

    @property
    def rows_written(self) -> int:
        return self._end.rows_out

    def succeed(self) -> None:
        if self._log is not None:
            self._log.commit()

    def close(self) -> Run:
        if self._log is not None:
            self._log.discard()
        return Run(
            rows_read=self._rows["read"],
            rows_written=self.rows_written,
            rows_filtered=self._rows["filtered"],
            rows_ignored=sum(step.ignored for step in self._steps),
            rows_failed=self._exception_counts.total(),
            blank_rows=self._rows["blank"],
            native=self._rows["native"],
            mixed=self._rows["mixed"],
            interpreted=self._rows["interpreted"],
            seconds=time.perf_counter() - self._started,
            exception_counts=dict(self._exception_counts),
            failures=self._failures,
            steps=[*self._steps, self._end],
            stages=self._stages,
            plan="\n".join(self._plan.outline(opens_sources=False)[0]),
        )

    # Cutting the plan into legs

    def _legs(self, plan: Plan) -> list[_Leg]:
        (empty, handlers), *steps = plan.handled_steps()
        legs = [_Leg(lambda: plan.source, self._operator(empty, handlers, plan.source), is_input=True)]
        for step, handlers in steps:
            if isinstance(step, Concat):
                legs += self._legs(step.other)
                continue
            if isinstance(step, (FlatMap, Join)) and max(map(_loops, legs)) == MOST_LOOPS:
                legs = [self._held(legs, _Operator(Cache(), (), StepRun("cache()")))]
            place = self._operator(step, handlers, step)
            if isinstance(step, (Sort, Aggregate, Cache)):
                legs = [self._held(legs, place)]
            else:
                _extend(legs, place)
        return legs

    def _operator(self, step: Step, handlers: Sequence[Handler], name: object) -> _Operator:
        self._steps.append(StepRun(str(name)))
        return _Operator(step, handlers, self._steps[-1])

    def _held(self, legs: list[_Leg], place: _Operator) -> _Leg:
        """A leg over the rows that come out of a step which needs all of its input first."""
        _extend(legs, place)

        def source() -> Source:
            match place.step:
                case Sort():
                    items = self._sorted(legs, place.step)
                case Aggregate():
                    items = self._aggregated(legs, place.step)
                case Cache(stored):
                    items = self._cached(legs, stored)
            place.counts.rows_out = len(items.items)
            return items

        return _Leg(source, _Operator(Step(), (), StepRun(place.counts.name)), is_input=False)

    # The steps that hold rows

    def _gathered(self, legs: list[_Leg], result: Result) -> tuple[list[Any], Columns]:
        """Packed rows, which may have keys, and the columns of those that are tuples."""
        rows: list[Any] = []
        for leg in _unless_full(legs):
            more: list[Any] = []
            self._drain([leg], _native.Sink.rows(more), result, None)
            if leg.columns != legs[0].columns and result == "keyed":
                more = [(key, [_packed.row(row, leg.columns)]) for key, row in more]
            elif leg.columns != legs[0].columns:
                more = [[_packed.row(row, leg.columns)] for row in more]
            rows += more
        return rows, legs[0].columns

    def _sorted(self, legs: list[_Leg], step: Sort) -> Items:
        keyed_rows, columns = self._gathered(legs, "keyed")
        try:
            keyed_rows.sort(key=operator.itemgetter(0), reverse=step.reverse)
        except Exception as error:
            error.add_note(f"in step {step}, which needs keys that can all be compared")
            raise
        return _packed.items(list(map(operator.itemgetter(1), keyed_rows)), columns)

    def _aggregated(self, legs: list[_Leg], step: Aggregate) -> Items:
        totals: dict[Any, Any] = {}

        def merge(more: dict[Any, Any]) -> None:
            try:
                for key, total in more.items():
                    totals[key] = step.combine(totals[key], total) if key in totals else total
            except Exception as error:
                error.add_note(f"in step {step}, while totals were combined")
                raise

        self._drain(legs, _native.Sink.totals(merge), "total", None)
        if step.keys is None:
            return Items(tuple(totals.values()) or (copy.deepcopy(step.initial),))
        rows = totals.items() if len(step.keys) == 1 else ((*key, total) for key, total in totals.items())
        return Items(tuple(rows), step.columns(None))

    def _cached(self, legs: list[_Leg], stored: Stored) -> Items:
        # Only running the rows again can raise a failure, or tell of all of them.
        if stored.items is None or (stored.failures and (self._is_strict or self._log is not None)):
            failures, counts, self._failures = self._failures, self._exception_counts.copy(), []
            try:
                items = _packed.items(*self._gathered(legs, "packed"))
                stored.items, stored.failures = items, self._failures
                stored.exception_counts = self._exception_counts - counts
            finally:
                self._failures = (failures + self._failures)[:KEPT_FAILURES]
            return items
        self._failures = (self._failures + stored.failures)[:KEPT_FAILURES]
        self._exception_counts.update(stored.exception_counts)
        if not self._joins_under_way:
            self._rows["read"] += len(stored.items.items) + sum(stored.exception_counts.values())
        return stored.items

    def _start(self, place: _Operator, columns: Columns) -> None:
        """Gives a step what it needs before its first row."""
        if isinstance(place.step, Unique):
            place.step = Unique(names=columns)
        elif isinstance(place.step, Join):
            place.step.check_known(place.step.on, columns)
            earlier_steps, key = len(self._steps), JoinKey(place.step.alone())
            legs = self._legs(place.step.other)
            _extend(legs, self._operator(key, [h for h in place.handlers if h.function is None], key))
            position = next(index for index, counts in enumerate(self._steps) if counts is place.counts)
            self._steps[position:] = self._steps[earlier_steps:] + self._steps[position:earlier_steps]
            self._joins_under_way += 1
            place.step = place.step.probe(*self._gathered(legs, "keyed"))
            self._joins_under_way -= 1
        place.is_started = True

    # Jobs

    def _drain(self, legs: list[_Leg], sink: _native.Sink, result: Result, end: StepRun | None) -> None:
        for leg in _unless_full(legs):
            with ExitStack() as stack:
                self._open(stack, leg, sink, result, end, is_stepwise=False).run(sink, False)

    def _open(
        self, stack: ExitStack, leg: _Leg, sink: _native.Sink, result: Result, end: StepRun | None, is_stepwise: bool
    ) -> "_native.Job | RemoteJob":
        """The job for a leg, after those that it waits for have run. `stack` will close it and account for it."""
        source = leg.source()
        opened = source.open()
        leg.columns = source_columns = None if opened.columns is None else tuple(opened.columns)
        for place in leg.operators:
            if not place.is_started:
                self._start(place, leg.columns)
            leg.columns = place.step.columns(leg.columns)
        started = time.perf_counter()
        is_remote = self._client is not None and leg.suits_cluster
        make_stage = functools.partial(
            Stage,
            source_columns,
            [(place.step, place.handlers) for place in leg.operators],
            "cells" if sink.expect(None if leg.columns is None else list(leg.columns)) else result,
            is_json=_is_json(source),
            ignores_malformed=leg.ignores_malformed,
            is_stepwise=is_stepwise and not is_remote,
            may_compile=self._settings.enabled,
        )
        # A bar would get in the way of what the user's own loop prints.
        progress = None if is_stepwise else stack.enter_context(Progress(*source.extent()))
        job = self._job(leg, source, opened, make_stage, progress, is_remote)
        stack.callback(lambda: self._account(leg, end, job, time.perf_counter() - started))
        stack.callback(job.close)
        return job

    def _job(
        self,
        leg: _Leg,
        origin: Source,
        opened: _native.Source,
        make_stage: Callable[[], Stage],
        progress: Progress | None,
        is_remote: bool,
    ) -> "_native.Job | RemoteJob":
        names = [leg.head.counts.name.partition("(")[0], *(place.counts.name for place in leg.operators)]
        names.append(self._end.name)
        columns, stage = opened.columns, make_stage()
        advance = None if progress is None else progress.update
        malformed_row = None if leg.ignores_malformed else MalformedRow

        def report(error: Exception, step: int, source: str | None, line: int, cells: tuple[Any, ...] | str) -> bool:
            row = cells if isinstance(cells, str) else cells[0] if columns is None else dict(zip(columns, cells))
            if _is_json(origin) and step > 0:
                row = json.loads(row)  # type: ignore[arg-type]
            stage.trim_traceback(error)
            self._note(Failure(source, line, names[step], row, error))
            return self._room_for_failures() > 0

        if is_remote:
            from augury._cluster import Recipe, RemoteJob

            recipe, header = Recipe(make_stage, self._is_strict, malformed_row), tuple(columns or ())
            return RemoteJob(self._client, origin, header, stage, recipe, report, self._room_for_failures, advance)
        return _native.Job(
            opened,
            stage,
            report if self._room_for_failures() else None,
            advance,
            threads=self._settings.threads,
            stops_at_failure=self._is_strict,
            malformed_row=malformed_row,
        )

    def _room_for_failures(self) -> float:
        return KEPT_FAILURES - len(self._failures) if self._log is None else math.inf

    def _note(self, failure: Failure) -> None:
        if len(self._failures) < KEPT_FAILURES:
            self._failures.append(failure)
        if self._is_strict:
            BaseException.add_note(failure.error, _report.note(failure))
        if self._log is not None:
            self._log.write(_report.json_line(failure))

    def _account(self, leg: _Leg, end: StepRun | None, job: "_native.Job | RemoteJob", seconds: float) -> None:
        (native, mixed, interpreted, malformed, written, blank, vectorized), events, failures = job.counts()
        failed: collections.Counter[int] = collections.Counter()
        for (number, name), count in failures.items():
            failed[number] += count
            self._exception_counts[name] += count
        interpreted += malformed
        read = native + mixed + interpreted

        # From the end backwards, since what a step gave is what the next one took.
        places = [leg.head, *leg.operators, _Operator(Step(), (), end or StepRun(""))]
        events += [0] * len(Event)
        events[Event.IGNORED] += malformed if leg.ignores_malformed else 0
        rows = written
        for number, place in reversed(list(enumerate(places))):
            entered, filtered, ignored, resolved = events[number * len(Event) : (number + 1) * len(Event)]
            counts, rows_out = place.counts, rows
            rows = entered if place.step.has_loop else rows + filtered + ignored + failed[number]
            counts.stage = counts.stage if counts.seconds else len(self._stages)
            counts.rows_in += rows
            counts.rows_out += rows_out
            counts.filtered += filtered
            counts.ignored += ignored
            counts.resolved += resolved
            counts.failed += failed[number]
            counts.seconds += seconds
            self._rows["filtered"] += 0 if self._joins_under_way else filtered
            if isinstance(place.step, Limit):
                place.step = Limit(place.step.count - entered)

        names = tuple(place.counts.name for place in places if place.counts.name)
        self._stages.append(StageRun(names, read, native, mixed, interpreted, seconds, vectorized))
        if leg.is_input and not self._joins_under_way:
            self._rows.update(read=read, blank=blank, native=native, mixed=mixed, interpreted=interpreted)


def _checked(client: Any) -> Any:
    if getattr(sys.modules.get("distributed"), "Client", None) not in type(client).__mro__:
        raise TypeError(f"on takes a dask.distributed.Client, not {client!r}")
    if client.asynchronous:
        raise ValueError("on takes a Client that blocks, since an action does; make it without asynchronous=True")
    if client.status != "running":
        raise ValueError(f"on takes a running Client, but this one is {client.status}")
    return client


def _extend(legs: list[_Leg], place: _Operator) -> None:
    for leg in legs:
        leg.operators.append(place)


def _unless_full(legs: list[_Leg]) -> Iterator[_Leg]:
    """Passes over a leg if those before it have used up one of its limits."""
    return (leg for leg in legs if leg is legs[0] or Limit(0) not in [place.step for place in leg.operators])


def _loops(leg: _Leg) -> int:
    return sum(isinstance(place.step, (FlatMap, Join)) for place in leg.operators)


def _is_json(source: Source) -> bool:
    return isinstance(source, Files) and source.form == "jsonl"
