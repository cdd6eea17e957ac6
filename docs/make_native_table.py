"""Rewrites the table in native.md from the models and the twins of the built extension module. `make docs` runs it."""

from collections import defaultdict
from pathlib import Path

from augury import _native

PAGE = Path(__file__).with_name("native.md")
START = "<!-- Start of the table that `make docs` writes. -->"
END = "<!-- End of the table. -->"

# What the specializer expands itself.
INLINE = "enumerate hasattr isinstance issubclass iter next range reversed type zip".split()
INLINE += ["operator.index", "operator.itemgetter"]
INLINE += [f"dict.{view}" for view in ("items", "keys", "values")]

# The page is the same for each version of Python, though only the later ones have these.
NEWER_TWINS = ["itertools.batched"]


def current_page() -> str:
    page = PAGE.read_text(encoding="utf-8")
    return f"{page[: page.index(START)]}{START}\n\n{table()}\n\n{page[page.index(END) :]}"


def table() -> str:
    models = [model["name"] for model in _native.models() if not model["is_internal"]]
    sections = {"Models": models, "Twins": _native.twins() + NEWER_TWINS, "Inline forms": INLINE}
    return "\n\n".join(f"### {title}\n\n{by_owner(names)}" for title, names in sections.items())


def by_owner(names: list[str]) -> str:
    members = defaultdict(set)
    for full_name in names:
        owner, _, name = full_name.rpartition(".")
        members[owner or "builtins"].add(name)
    rows = [f"| `{owner}` | {', '.join(f'`{name}`' for name in sorted(members[owner]))} |" for owner in sorted(members)]
    return "\n".join(["| type or module | native |", "|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
