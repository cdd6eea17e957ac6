"""Runs the examples of the manual, which check themselves with `assert`."""

import re
from pathlib import Path


def run_examples(page, skipped=0, **names):
    """Runs the Python blocks of a page as one script, but for the first few. Gives how many have run."""
    path = Path(__file__).parents[1] / "docs" / page
    examples = re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)[skipped:]
    exec("\n".join(examples), {"__name__": "__main__", **names})
    return len(examples)
