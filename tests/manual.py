"""Runs the examples of the manual, which check themselves with `assert`, or say in a comment what they print."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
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
    return PRINTING.sub(lambda it: f"{it[1]}shown = str({it[2]}); assert {it[3]!r}.startswith(shown), shown", script)
