"""The compiler's notes on a function, laid out by source line."""

import html
import linecache
import sys
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from augury import _advice, _settings
from augury._jit import Stats

Note = tuple[str, str, int, str, str, int]
"""File, function, line, kind, text and count."""

LABELS = {
    "types": "types",
    "exit": "left machine code",
    "generic": "calls CPython",
    "vectorized": "vectorized",
    "scalar": "not vectorized",
    "parallel": "prange",
    "serial": "on one thread",
    "frozen": "frozen data",
    "thawed": "frozen data is read from memory",
    "refusal": "runs in CPython",
}
# Mid tones, which read on a light page and on a dark one.
COLOURS = {"types": "#2e8b57", "exit": "#d9534f", "generic": "#c77c00", "scalar": "#808080", "serial": "#c77c00"}
COLOURS |= dict.fromkeys(["vectorized", "parallel", "frozen"], COLOURS["types"])
COLOURS |= {"thawed": COLOURS["scalar"], "refusal": COLOURS["exit"], "cure": "#4682b4"}


class Line(NamedTuple):
    number: int
    source: str
    remarks: list[tuple[str, str]]
    """Each with its kind."""


class Explanation(str):
    """A report as text, which a prompt shows unquoted and a notebook as a table."""

    _html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def explain(name: str, stats: Stats, refusal: str | None, notes: Iterable[Note], callee: object = None) -> Explanation:
    """`callee` is the function itself, in which the line of a refusal is looked for."""
    summary = [f"{name}: " + ", ".join(f"{count:,} {what}" for what, count in stats._asdict().items())]
    if refusal:
        summary.append(f"Runs in CPython: {refusal}")
        filename, function, number = _advice.place_of(callee, refusal)
        if number:
            notes = [(filename, function, number, "refusal", refusal, 0), *notes]
        else:
            summary.append(f"What to change: {_advice.cure('refusal', refusal)}.")
    elif not _settings.current().enabled:
        summary.append("Compiling is switched off. Unset AUGURY_ENABLED, or call augury.configure(enabled=True).")
    elif sys.gettrace() is not None:
        summary.append("A debugger or a coverage tool is watching, so calls run in CPython until it stops.")
    elif not any(stats):
        summary.append("It has not been called yet.")
    elif not stats.native + stats.mixed + stats.deopts:
        summary.append("No call has finished in machine code yet. With eager=True, compiling does not wait for heat.")
    return annotate(summary, notes)


def annotate(summary: list[str], notes: Iterable[Note]) -> Explanation:
    functions: dict[tuple[str, str], dict[int, list[tuple[str, str]]]] = {}
    for filename, function, number, kind, text, count in notes:
        times = f" ({count:,} times)" if count > 1 and kind != "types" else ""
        remarks = functions.setdefault((filename, function), {}).setdefault(number, [])
        if (remark := (kind, f"{LABELS[kind]}: {text}{times}")) not in remarks:
            remarks.append(remark)
        if cure := _advice.cure(kind, text):
            # Advice that suits several remarks comes once, after the last.
            advice = "cure", f"what to change: {cure}."
            remarks[:] = [*(earlier for earlier in remarks if earlier != advice), advice]
    sections = {f"{function} in {file}": _lines(file, remarks) for (file, function), remarks in functions.items()}
    explanation = Explanation(_as_text(summary, sections))
    explanation._html = _as_html(summary, sections)
    return explanation


def _lines(filename: str, remarks: dict[int, list[tuple[str, str]]]) -> list[Line]:
    """From the first line with a remark to the last; without a source file, only those lines."""
    numbers = [n for n in range(min(remarks), max(remarks) + 1) if n in remarks or linecache.getline(filename, n)]
    source = textwrap.dedent("\n".join(linecache.getline(filename, number).rstrip() for number in numbers))
    return [Line(number, text, remarks.get(number, [])) for number, text in zip(numbers, source.split("\n"))]


def _as_text(summary: list[str], sections: dict[str, list[Line]]) -> str:
    rows = list(summary)
    for title, lines in sections.items():
        rows += ["", title]
        for number, source, remarks in lines:
            rows.append(f"{number:5} | {source}".rstrip())
            indent = source[: len(source) - len(source.lstrip())]
            rows += [f"      | {indent}{' ' if kind == 'cure' else '^'} {text}" for kind, text in remarks]
    return "\n".join(rows)


def _as_html(summary: list[str], sections: dict[str, list[Line]]) -> str:
    cell = '<td style="text-align:left;vertical-align:top;{}">{}</td>'.format
    parts = [f"<p>{html.escape(sentence)}</p>" for sentence in summary]
    for title, lines in sections.items():
        parts.append(f'<table><caption style="text-align:left">{html.escape(title)}</caption>')
        for number, source, remarks in lines:
            said = "".join(f'<div style="color:{COLOURS[kind]}">{html.escape(text)}</div>' for kind, text in remarks)
            code = cell("white-space:pre;font-family:monospace", html.escape(source))
            parts.append(f"<tr>{cell('opacity:0.6', number)}{code}{cell('', said)}</tr>")
        parts.append("</table>")
    return "\n".join(["<div>", *parts, "</div>"])
