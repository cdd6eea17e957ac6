"""Fuses the steps of a pipeline into one Python function, which is all that the compiler sees of it.

    def stage(c0, c1):
        row = {g0: c0, g1: c1}
        try:
            if not g2(row): return 5
        except Exception as error:
            return [1, type(error) if brief else error]
        return (row,)

The function gives an *entry*, or where a row can lead to several, a list of them:

    a tuple   a result for the sink. (In place of cells it is the row itself, if a function has changed its keys.)
    an int    an event: four times the number of a step, plus an `Event`. The source is step 0.
    a list    a failure: the number of a step, and the exception or its class.

Users' functions and column names are globals of the function, and never part of its text.
"""

import dataclasses
import json
import textwrap
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, Literal

from augury import _rows
from augury._errors import MalformedRow
from augury._reading import only_reads
from augury._steps import Columns, Filter, Handler, Limit, Scope, Select, Sort, Step, Unique, WithColumn, display

Result = Literal["nothing", "row", "cells", "packed", "keyed", "total"]
"""The tuple for a row that is kept: `()`, `(row,)`, its cells, `(packed,)`, `((key, packed),)` or `(key, total)`.

A *packed* row is a tuple of its cells if it has the columns that are expected of it, and otherwise `[row]`.
"""

MOST_LOOPS = 6
"""Python refuses a function whose blocks nest much deeper."""


class Event(IntEnum):
    ENTERED = 0
    """Told only by the steps for which it cannot be worked out from the rest."""
    FILTERED = 1
    IGNORED = 2
    RESOLVED = 3


class Stage:
    """`steps` come with their handlers. With `is_stepwise`, the user's code runs between two results."""

    def __init__(
        self,
        source_columns: Columns,
        steps: Sequence[tuple[Step, Sequence[Handler]]],
        result: Result,
        *,
        is_json: bool,
        ignores_malformed: bool,
        is_stepwise: bool,
        may_compile: bool,
    ) -> None:
        has_totals = result == "total"
        self.last_step = len(steps) + 1
        self.event_count = len(Event) * self.last_step
        loops = [number for number, (step, _) in enumerate(steps, 1) if step.has_loop]
        limits = {number: step.count for number, (step, _) in enumerate(steps, 1) if isinstance(step, Limit)}
        self.limits = [(_event(number, Event.ENTERED), count) for number, count in limits.items()]
        # A loop may be endless, and its next turn must have no effects before its result is wanted.
        self._is_lazy = bool(loops) and (is_stepwise or max(limits, default=0) > loops[0])
        has_resolver = any(handler.function for _, handlers in steps for handler in handlers)
        self.is_plural = bool(loops or limits or has_resolver)
        self.may_compile = may_compile and not self._is_lazy
        has_memory = any(isinstance(step, Unique) for step, _ in steps)
        self.may_run_ahead = not (is_stepwise or has_memory or (has_totals and limits))

        self._globals: dict[str, Any] = {"__name__": __name__, "brief": False}
        self._names: dict[int, str] = {}
        self.tables: list[object] = []
        self._room = limits
        self._loops: list[int] = []
        self._lines: list[str] = []
        self._is_exposed = False
        parameters = ["row"] if source_columns is None else [f"c{index}" for index in range(len(source_columns))]
        if self.is_plural and not self._is_lazy:
            self._write("entries = []")
        if has_totals and loops:
            self._write("folded = {}")
        if source_columns is not None:
            self._write(f"row = {display(zip(source_columns, parameters), self._bind)}")
        if is_json:
            self._parse(ignores_malformed)
        columns = source_columns
        for number, (step, handlers) in enumerate(steps, 1):
            self._add(number, step, handlers, columns)
            columns = step.columns(columns)
        self._finish(self._result(result, columns))

        parameters += [f"t{index}" for index in range(len(self.tables))] + ["totals"] * has_totals
        text = "\n".join([f"def stage({', '.join(parameters)}):", *self._lines])
        exec(compile(text, "<pipeline>", "exec"), self._globals)
        self.function: Callable[..., Any] = self._globals.pop("stage")

    def set_limits(self, limits: list[tuple[int, int]]) -> None:
        """Changes how many rows each `limit` still takes."""
        self.limits = limits
        self._room.update({event // len(Event): count for event, count in limits})

    def trim_traceback(self, error: BaseException) -> None:
        """Takes out the frames that the user did not write."""
        entry = error.__traceback__
        while entry is not None and any(entry.tb_frame.f_globals is ours for ours in (self._globals, vars(_rows))):
            entry = entry.tb_next
        error.__traceback__ = entry

    def _parse(self, ignores_malformed: bool) -> None:
        failure = f"[0, {self._bind(MalformedRow)} if brief else {self._bind(_rows.not_json)}(error)]"
        self._write(f"try:\n    row = {self._bind(json.loads)}(row)\nexcept (ValueError, RecursionError) as error:")
        self._write(_indented(self._last_entry(_event(0, Event.IGNORED) if ignores_malformed else failure)))

    def _add(self, number: int, step: Step, handlers: Sequence[Handler], columns: Columns) -> None:
        scope = self._scope(number, columns, is_handled=bool(handlers))
        self._is_exposed = _exposes_row(step, handlers) or (self._is_exposed and not isinstance(step, Select))
        if step.has_loop or isinstance(step, Limit):
            self._write(self._entry(_event(number, Event.ENTERED)))
        if isinstance(step, Limit):
            return self._write(f"{self._bind(self._room)}[{number}] -= 1" if self._is_lazy else "pass")

        text = step.code(scope)
        if handlers:
            text = f"try:\n{_indented(text)}"
        for handler in handlers:
            if handler.function is None:
                body = self._last_entry(_event(number, Event.IGNORED))
            else:
                stand_in = dataclasses.replace(step, function=handler.function)  # type: ignore[call-arg]
                body = f"{self._entry(_event(number, Event.RESOLVED))}\n{stand_in.code(scope)}"
            text += f"\nexcept {self._bind(handler.classes)}:\n{_indented(body)}"
        self._write(f"try:\n{_indented(text)}\n{self._catch(number)}")

        if step.has_loop:
            later_limits = [later for later in self._room if later > number]
            arguments = f"items, {self._bind(self._room)}, {later_limits}"
            items = f"{self._bind(_rows.while_there_is_room)}({arguments})" if later_limits else "items"
            self._write(f"try:\n    for item in {items}:")
            self._loops.append(number)
            self._write(step.loop_code(scope))

    def _scope(self, number: int, columns: Columns, is_handled: bool) -> Scope:
        drop = self._last_entry(_event(number, Event.FILTERED))
        return Scope(columns, self._bind, self._lend, drop, number, bool(self._loops), is_handled, self._is_exposed)

    def _result(self, result: Result, columns: Columns) -> str:
        if result in ("nothing", "row", "total"):
            return {"nothing": "()", "row": "(row,)", "total": "(key, total)"}[result]
        # A file or a table has one order of columns for all its rows.
        is_usual = self._scope(self.last_step, columns, is_handled=False).has_columns(in_order=result != "cells")
        cells = "".join(f"row[{self._bind(name)}], " for name in columns or ())
        usually = f"({cells}) if {is_usual} else " if columns else ""
        return {"cells": f"{usually}row", "packed": f"({usually}[row],)", "keyed": f"((key, {usually}[row]),)"}[result]

    def _finish(self, result: str) -> None:
        self._write(f"try:\n    result = {result}\n{self._catch(self.last_step)}\n{self._last_entry('result')}")
        while self._loops:
            self._write(self._catch(self._loops.pop()))
            self._write(self._leave())

    def _catch(self, number: int) -> str:
        return f"except Exception as error:\n    {self._last_entry(f'[{number}, type(error) if brief else error]')}"

    def _entry(self, entry: object) -> str:
        return f"yield {entry}" if self._is_lazy else f"entries.append({entry})"

    def _last_entry(self, entry: object) -> str:
        return f"{self._entry(entry)}; {self._leave()}" if self.is_plural else f"return {entry}"

    def _leave(self) -> str:
        return "continue" if self._loops else "return" if self._is_lazy else "return entries"

    def _write(self, text: str) -> None:
        self._lines.append(_indented(text, 1 + 2 * len(self._loops)))

    def _lend(self, value: object) -> str:
        self.tables.append(value)
        return f"t{len(self.tables) - 1}"

    def _bind(self, value: object) -> str:
        name = self._names.setdefault(id(value), f"g{len(self._names)}")
        self._globals[name] = value
        return name


def _exposes_row(step: Step, handlers: Sequence[Handler]) -> bool:
    """Whether a function may change the dict that goes on. A `with_column` has copied it before, unless it resolves."""
    stand_ins = [handler.function for handler in handlers if handler.function]
    keeps_row = isinstance(step, (Filter, Sort)) or (isinstance(step, WithColumn) and stand_ins)
    functions = [getattr(step, "function", None), *stand_ins] if keeps_row else []
    return any(callable(function) and not only_reads(function) for function in functions)


def _event(step: int, event: Event) -> int:
    return len(Event) * step + event


def _indented(text: str, levels: int = 1) -> str:
    return textwrap.indent(text, "    " * levels)
