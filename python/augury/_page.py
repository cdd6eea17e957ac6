"""The report on an action as one page of HTML, which has no script and loads nothing."""

import html
from collections.abc import Iterable, Sequence

from augury._output import output_file
from augury._report import Failure, Run, origin, row_text
from augury._show import visible
from augury._sources import Path

LONGEST_TEXT = 10_000
"""A message may quote a whole row, and there are up to a thousand of them."""

STYLE = """
:root { color-scheme: light dark; --rule: #8884; --faint: #8881; --muted: #767676 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin-bottom: 0 }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
p { margin: .4rem 0 }
pre, code { font: 13px/1.5 ui-monospace, monospace }
pre { background: var(--faint); padding: .7rem; margin: .4rem 0; white-space: pre-wrap }
pre, summary, td:first-child { overflow-wrap: anywhere }
.scroll { overflow-x: auto; margin-bottom: 1rem }
th { white-space: nowrap }
table { border-collapse: collapse; width: 100% }
th, td { padding: .3rem .6rem; border-bottom: 1px solid var(--rule); text-align: right; vertical-align: top }
td { font-variant-numeric: tabular-nums; white-space: nowrap }
th:first-child, td:first-child { text-align: left; padding-left: 0; min-width: 12rem; white-space: normal }
.muted { color: var(--muted) }
.bar { display: flex; gap: 1px; height: .9rem; background: var(--faint) }
.bar span { min-width: 3px }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.5rem; margin-bottom: 1rem }
.legend i { display: inline-block; width: .7rem; height: .7rem; margin-right: .4rem }
.written, .native { background: #2e8b57 }
.filtered, .interpreted { background: #7f8fa6 }
.ignored, .mixed { background: #d99a1e }
.failed { background: #d9534f }
details { border-bottom: 1px solid var(--rule); padding: .3rem 0 }
summary { cursor: pointer }
"""

HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Pipeline report</title>
<style>{STYLE}</style>"""


def write_page(run: Run, path: Path) -> None:
    """Until the new page is whole, the old one stays."""
    page = "\n".join([HEAD, *_summary(run), *_steps(run), *_stages(run), *_failures(run), "</html>\n"])
    with output_file(path) as file:
        file.write(page.encode())


def _summary(run: Run) -> list[str]:
    blank = f" Blank rows passed over: {run.blank_rows:,}." if run.blank_rows else ""
    return [
        "<h1>Pipeline report</h1>",
        f"<p>{_rows(run.rows_read)} read in {run.seconds:,.3f} s, compiling included.{blank}</p>",
        "<h2>What became of the rows</h2>",
        _bar(written=run.rows_written, filtered=run.rows_filtered, ignored=run.rows_ignored, failed=run.rows_failed),
        "<h2>Where they ran</h2>",
        _bar(native=run.native, mixed=run.mixed, interpreted=run.interpreted),
        '<p class="muted">Native rows ran in machine code alone, mixed ones in machine code that called CPython.</p>',
        f"<h2>Plan</h2><pre>{_text(run.plan)}</pre>",
    ]


def _steps(run: Run) -> list[str]:
    names = "step", "stage", "rows in", "rows out", "filtered", "ignored", "resolved", "failed"
    rows = (
        (it.name, it.stage + 1, it.rows_in, it.rows_out, it.filtered, it.ignored, it.resolved, it.failed)
        for it in run.steps
    )
    return ["<h2>Steps</h2>", _table(names, rows)]


def _stages(run: Run) -> list[str]:
    names = "steps", "stage", "rows read", "native", "mixed", "interpreted", "seconds"
    rows = (
        (" → ".join(stage.steps), number, stage.rows_read, stage.native, stage.mixed, stage.interpreted, stage.seconds)
        for number, stage in enumerate(run.stages, 1)
    )
    remark = '<p class="muted">The steps of a stage are fused into one loop, so they have one time.</p>'
    return ["<h2>Stages</h2>", remark, _table(names, rows)]


def _failures(run: Run) -> list[str]:
    if not run.rows_failed:
        return ["<h2>Failing rows</h2>", "<p>No row failed.</p>"]
    counts = sorted(run.exception_counts.items(), key=lambda item: -item[1])
    parts = ["<h2>Failing rows</h2>", _table(("exception", "rows"), counts)]
    if len(run.failures) < run.rows_failed:
        kept = f"These are the first {len(run.failures):,} of {run.rows_failed:,}."
        parts.append(f'<p class="muted">{kept} <code>failures_to=</code> writes them all to a file.</p>')
    seen: set[tuple[str, type]] = set()
    for failure in run.failures:
        kind = failure.step, type(failure.error)
        parts.append(_failure(failure, is_open=kind not in seen))
        seen.add(kind)
    return parts


def _failure(failure: Failure, is_open: bool) -> str:
    title = f"<b>{_text(type(failure.error).__name__)}</b> in <code>{_text(failure.step)}</code>"
    try:
        row = row_text(failure.row)
    except Exception:
        row = f"<{type(failure.row).__name__}>"
    return (
        f'<details{" open" * is_open}><summary>{title} <span class="muted">{_text(origin(failure))}</span></summary>'
        f"<pre>{_text(row)}</pre><pre>{_text(failure.traceback.rstrip())}</pre></details>"
    )


def _bar(**counts: int) -> str:
    parts = "".join(f'<span class="{name}" style="flex:{count}"></span>' for name, count in counts.items() if count)
    legend = "".join(f'<span><i class="{name}"></i>{count:,} {name}</span> ' for name, count in counts.items())
    return f'<div class="bar">{parts}</div><p class="legend">{legend}</p>'


def _table(names: Sequence[str], rows: Iterable[Sequence[str | int | float]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in rows)
    return f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>'


def _cell(value: str | int | float) -> str:
    if isinstance(value, str):
        return f"<td><code>{_text(value)}</code></td>"
    if isinstance(value, float):
        return f"<td>{value:,.3f}</td>"
    return f"<td>{value:,}</td>" if value else '<td class="muted">0</td>'


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _text(text: str) -> str:
    """All that comes from the user goes through here."""
    if (extra := len(text) - LONGEST_TEXT) > 0:
        text = f"{text[: LONGEST_TEXT // 2]} [{extra:,} characters left out] {text[-LONGEST_TEXT // 2 :]}"
    return html.escape(visible(text, keep="\n\t"))
