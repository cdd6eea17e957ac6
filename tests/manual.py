"""Runs the examples of the manual, which check themselves with `assert`, or say in a comment what they print."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PRINTING = re.compile(r"^( *)print\((.*)\)  # (.*)$", re.MULTILINE)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)


def run_examples(page, skipped=0, **names):
    """Runs the Python blocks of a page as one script, but for the first few. Gives how many have run."""
    examples = blocks(page, "python")[skipped:]
    exec("\n".join(examples), {"__name__": "__main__", **names})
    return len(examples)


def as_script(page):
    """The Python blocks of a page, with each `print` that has a comment made into a check of that comment."""
    script = "\n".join(map(textwrap.dedent, blocks(page, "python")))
    checks = PRINTING.sub(lambda it: f"{it[1]}check_printed({it[2]}, {it[3]!r})", script)
    return f"from manual import check_printed\n{checks}"


def check_printed(value, comment):
    """A remark may follow the value, after a comma or a colon."""
    assert re.fullmatch(rf"{re.escape(str(value))}([,:] .*)?", comment), f"{value} is printed, not {comment}"
