"""Rewrites the table in native.md from the models of the built extension module. `make docs` runs it."""

from collections import defaultdict
from pathlib import Path

from augury import _native

PAGE = Path(__file__).with_name("native.md")
START = "<!-- Start of the table that `make docs` writes. -->"
END = "<!-- End of the table. -->"


def current_page() -> str:
    page = PAGE.read_text(encoding="utf-8")
    return f"{page[: page.index(START)]}{START}\n\n{table()}\n\n{page[page.index(END) :]}"


def table() -> str:
    members = defaultdict(set)
    for model in _native.models():
        if not model["is_internal"]:
            owner, _, name = model["name"].rpartition(".")
            members[owner or "builtins"].add(name)
    rows = [f"| `{owner}` | {', '.join(f'`{name}`' for name in sorted(members[owner]))} |" for owner in sorted(members)]
    return "\n".join(["| type or module | native |", "|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
