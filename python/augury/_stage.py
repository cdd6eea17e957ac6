"""Fuses the steps of a pipeline into one Python function, which is all that the compiler sees of it.

    def stage(c0, c1):
        row = {g0: c0, g1: c1}
        row = {**row, g2: g3(row)}
        if not g4(row): return None
        return (row,)

Users' functions and column names are globals of the function, and never part of its text. Each step is one line.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from augury import _steps
from augury._steps import Columns, Step

Result = Literal["row", "cells", "nothing"]
"""What the function gives for a row that is kept. It gives cells only if the columns are known."""

FIRST_STEP_LINE = 3


class Stage:
    def __init__(self, source_columns: Columns, steps: Sequence[Step], result: Result) -> None:
        self._steps = steps
        self._globals: dict[str, Any] = {"__name__": __name__}
        self._names: dict[int, str] = {}

        parameters = ["item"] if source_columns is None else [f"c{index}" for index in range(len(source_columns))]
        lines = [
            "row = item" if source_columns is None else _steps.new_row(zip(source_columns, parameters), self._bind)
        ]
        self.columns = source_columns
        for step in steps:
            line, self.columns = step.translate(self.columns, self._bind)
            lines.append(line)
        lines.append(f"return {self._result(result)}")

        text = "\n    ".join([f"def stage({', '.join(parameters)}):", *lines])
        exec(compile(text, "<pipeline>", "exec"), self._globals)
        self.function: Callable[..., Any] = self._globals.pop("stage")

    def blame(self, error: BaseException) -> Step | None:
        """The step in which `error` was raised. Takes the frames that the user did not write out of its traceback."""
        entry = error.__traceback__
        if entry is None or entry.tb_frame.f_code is not self.function.__code__:
            return None
        index = entry.tb_lineno - FIRST_STEP_LINE
        entry = entry.tb_next
        while entry is not None and entry.tb_frame.f_globals is vars(_steps):
            entry = entry.tb_next
        error.__traceback__ = entry
        return self._steps[index] if 0 <= index < len(self._steps) else None

    def _result(self, result: Result) -> str:
        if result == "nothing":
            return "True"
        if result == "row" or self.columns is None:
            return "(row,)"
        # A filter's function may have changed the row's keys. The sink then gets the dict itself.
        cells = "".join(f"row[{self._bind(name)}], " for name in self.columns)
        return f"({cells}) if len(row) == {len(self.columns)} else row"

    def _bind(self, value: object) -> str:
        name = self._names.setdefault(id(value), f"g{len(self._names)}")
        self._globals[name] = value
        return name
