"""What a dataset is made of, and how `explain` shows it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from augury._join import Join
from augury._report import Failure
from augury._sources import Items, Source
from augury._steps import Aggregate, Columns, Handler, Sort, Step


@dataclass(frozen=True)
class Plan:
    source: Source
    steps: tuple[Step | Handler, ...] = ()

    def __str__(self) -> str:
        return ".".join(map(str, [self.source, *self.steps]))

    def handled_steps(self) -> list[tuple[Step, list[Handler]]]:
        """Each step with the handlers after it. The first is an empty step that stands for the source."""
        steps: list[tuple[Step, list[Handler]]] = [(Step(), [])]
        for step in self.steps:
            if isinstance(step, Handler):
                steps[-1][1].append(step)
            else:
                steps.append((step, []))
        return steps

    def outline(self, opens_sources: bool) -> tuple[list[str], Columns]:
        """Lines that show the plan, and its columns. Only opening the sources tells those, and what is detected."""
        lines, columns, is_fusing = [str(self.source)], None, False
        if opens_sources:
            opened = self.source.open()
            lines += _indented([f"{option}: {value}" for option, value in opened.facts])
            columns = None if opened.columns is None else tuple(opened.columns)
        for step in self.steps:
            if not is_fusing and not isinstance(step, Handler):
                lines.append("fused into one stage:")
                is_fusing = True
            lines.append(f"    {step}")
            other: Columns = None
            if isinstance(step, (Join, Concat)):
                other_lines, other = step.other.outline(opens_sources)
                lines += _indented(other_lines, levels=2)
            if isinstance(step, Step):
                is_fusing = not isinstance(step, (Sort, Aggregate, Cache))
                columns = _columns_after(step, columns, other) if opens_sources else None
        return lines, columns


@dataclass(frozen=True)
class Concat(Step):
    other: Plan

    def __str__(self) -> str:
        return "concat()"


@dataclass
class Stored:
    """The rows of a `Cache`, once an action has made them, and the failures that it met."""

    items: Items | None = None
    failures: list[Failure] = field(default_factory=list)
    exception_counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Cache(Step):
    stored: Stored = field(default_factory=Stored)

    def __str__(self) -> str:
        return "cache()"


def _columns_after(step: Step, before: Columns, other: Columns) -> Columns:
    if isinstance(step, Join):
        return step.columns_with(before, other)
    return None if isinstance(step, Concat) and before != other else step.columns(before)


def _indented(lines: list[str], levels: int = 1) -> Iterator[str]:
    return ("    " * levels + line for line in lines)
