"""Rows as a table of text, for a terminal."""

import datetime
import numbers
import reprlib
import shutil
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from wcwidth import wcswidth

from augury._rows import as_dict

WIDEST_CELL = 40
NARROWEST_CUT = 12
"""To fit the terminal, no cell is cut to less than this."""
GAP = "  "

# These would move the cursor, turn the rest of the line around, or fail to be encoded.
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Emoji and several scripts are spelled with these.
_JOINERS = "\u200c\u200d"

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = _brief.maxlong = 4 * WIDEST_CELL
_brief.maxlist = _brief.maxtuple = _brief.maxset = _brief.maxdict = WIDEST_CELL // 2
_brief.maxlevel = 3

_ABSENT = object()


class _Column(NamedTuple):
    cells: list[str]
    """The first is the name."""
    is_numeric: bool

    def width(self, most: int) -> int:
        # A number that is cut reads as another number.
        return min(max(1, *map(wcswidth, self.cells)), WIDEST_CELL if self.is_numeric else most)

    def lines(self, most: int) -> list[str]:
        width = self.width(most)
        name, *cells = (_padded(_cut(cell, width), width, self.is_numeric) for cell in self.cells)
        return [name, "-" * width, *cells]


def table_text(rows: Iterable[Any], width: int | None = None) -> str:
    """A table that fits `width`, or the terminal. Columns for which there is no room go on in a table below."""
    records = list(map(as_dict, rows))
    names = dict.fromkeys(name for record in records for name in record)
    if not names:
        return f"({len(records):,} empty row{'s' * (len(records) > 1)})" if records else "(no rows)"
    columns = [_column(name, [record.get(name, _ABSENT) for record in records]) for name in names]

    room = width or shutil.get_terminal_size((120, 24)).columns
    cuts = range(WIDEST_CELL, NARROWEST_CUT - 1, -1)
    most = next((most for most in cuts if _width(columns, most) <= room), min(WIDEST_CELL, max(room, NARROWEST_CUT)))
    blocks: list[list[_Column]] = [[]]
    for column in columns:
        if blocks[-1] and _width([*blocks[-1], column], most) > room:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join(_block_text(block, most) for block in blocks)


def visible(text: str, keep: str = "") -> str:
    """The text with an escape such as `\\n` for each character that would not show, but for those in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _HIDDEN_CATEGORIES and char not in keep + _JOINERS else char
        for char in text
    )


def _column(name: Any, values: list[Any]) -> _Column:
    present = [value for value in values if value is not None and value is not _ABSENT]
    numbers_seen = sum(isinstance(value, numbers.Number) and not isinstance(value, bool) for value in present)
    # Among other values, only quotes tell "7" from 7.
    is_text = all(isinstance(value, str) for value in present)
    cells = ["" if value is _ABSENT else _text(value, is_text) for value in values]
    return _Column([_text(name, is_bare=True), *cells], is_numeric=0 < numbers_seen == len(present))


def _text(value: Any, is_bare: bool) -> str:
    try:
        if isinstance(value, str):
            is_clear = is_bare and value not in ("", "None") and value == value.strip(" ")
            text = value if is_clear else f"'{value}'"
        else:
            text = str(value) if isinstance(value, (numbers.Number, datetime.date, datetime.time)) else _shown(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    # Marks that combine take no room, so there may be more characters than columns.
    return visible(text if len(text) <= 8 * WIDEST_CELL else text[: 8 * WIDEST_CELL] + "…")


def _shown(value: Any) -> str:
    if type(value) is dict:
        # reprlib would sort the keys.
        items = zip(range(WIDEST_CELL), value.items())
        return "{" + ", ".join(f"{_brief.repr(key)}: {_brief.repr(item)}" for _, (key, item) in items) + "}"
    return str(value) if isinstance(value, datetime.timedelta) else _brief.repr(value)


def _width(columns: list[_Column], most: int) -> int:
    return sum(column.width(most) for column in columns) + len(GAP) * (len(columns) - 1)


def _block_text(columns: list[_Column], most: int) -> str:
    return "\n".join(GAP.join(cells).rstrip(" ") for cells in zip(*(column.lines(most) for column in columns)))


def _cut(text: str, width: int) -> str:
    if wcswidth(text) <= width:
        return text
    end = next(end for end in range(len(text)) if wcswidth(text[: end + 1]) >= width)
    return text[:end].rstrip(_JOINERS) + "…"


def _padded(text: str, width: int, is_right_aligned: bool) -> str:
    padding = " " * (width - wcswidth(text))
    return padding + text if is_right_aligned else text + padding
