"""Draws speed.svg from the tables of benchmarks.md, with a dot for each row. `make docs` runs it."""

import math
from html import escape
from pathlib import Path

PAGE = Path(__file__).with_name("benchmarks.md")
CHART = Path(__file__).with_name("speed.svg")

# A label, the first heading of a table, and the columns of the peer's time and of Augury's.
RACES = [
    ("Kernels, against CPython", "kernel", "CPython", "Augury"),
    ("Kernels, against Numba", "kernel", "Numba", "Augury"),
    ("Scientific code, against NumPy", "kernel", "NumPy", "Augury"),
    ("Built programs, against CPython", "program", "CPython", "built with `--train`"),
    ("Built programs, against PyPy", "program", "PyPy", "built with `--train`"),
    ("Exported code, against C", "algorithm", "C", "exported"),
    ("Frozen data, against its peers", "work", "peer", "Augury"),
    ("Pipelines, against the plain loop", "pipeline", "plain Python", "Augury"),
    ("Pipelines, against Polars", "pipeline", "Polars", "Augury"),
    ("Queries, against Polars", "query", "Polars", "Augury"),
    ("Queries, against DuckDB", "query", "DuckDB", "Augury"),
]
TICKS = [0.1, 1, 10, 100, 1000]
WIDTH, LABELS, DECADE, ROW = 820, 250, 115, 26
FASTER, SLOWER, INK, GRID = "#1f6fb2", "#c8551b", "#222", "#ddd"

Table = list[dict[str, str]]


def current_chart() -> str:
    tables = read_tables()
    bottom = ROW * (len(RACES) + 1)
    parts = [f'<rect width="{WIDTH}" height="{bottom + 2 * ROW}" fill="white"/>']
    for tick in TICKS:
        parts.append(f'<path d="M{place(tick)} {ROW // 2}V{bottom}" stroke="{INK if tick == 1 else GRID}"/>')
        parts.append(text(place(tick), bottom + 16, "middle", f"{tick:g}"))
    parts.append(text(place(10), bottom + 38, "middle", "The peer's time over Augury's. Left of 1, Augury is slower."))
    for index, (label, *columns) in enumerate(RACES, 1):
        parts.append(text(LABELS - 20, index * ROW + 4, "end", label))
        for ratio in ratios(tables, *columns):
            colour = FASTER if ratio >= 1 else SLOWER
            parts.append(f'<circle cx="{place(ratio)}" cy="{index * ROW}" r="5" fill="{colour}" opacity="0.6"/>')
    size = f'viewBox="0 0 {WIDTH} {bottom + 2 * ROW}" font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def read_tables() -> list[Table]:
    tables = []
    for paragraph in PAGE.read_text(encoding="utf-8").split("\n\n"):
        if paragraph.startswith("|"):
            head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in paragraph.splitlines())
            tables.append([dict(zip(head, row, strict=True)) for row in rows])
    return tables


def ratios(tables: list[Table], *columns: str) -> list[float]:
    table = next(table for table in tables if set(columns) <= set(table[0]))
    _, peer, ours = columns
    return [float(row[peer]) / float(row[ours]) for row in table]


def place(ratio: float) -> int:
    return round(LABELS + DECADE * math.log10(ratio / TICKS[0]))


def text(x: int, y: int, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


if __name__ == "__main__":
    CHART.write_text(current_chart(), encoding="utf-8")
