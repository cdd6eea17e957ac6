"""Rows that a step holds. A *packed* row is a tuple of its cells, or `[row]` where the columns are not known.

Cells take less memory than a dict, and workers can read them.
"""

from typing import Any

from augury._sources import Items
from augury._steps import Columns


def row(packed: Any, columns: Columns) -> Any:
    return packed[0] if isinstance(packed, list) else dict(zip(columns or (), packed))


def are_cells(rows: list[Any]) -> bool:
    return list not in set(map(type, rows))


def items(rows: list[Any], columns: Columns) -> Items:
    if are_cells(rows):
        return Items(tuple(rows), columns)
    unpacked = [row(packed, columns) for packed in rows]
    names = tuple(unpacked[0]) if type(unpacked[0]) is dict else ()
    is_table = all(type(row) is dict and tuple(row) == names for row in unpacked)
    if names and is_table and all(type(name) is str for name in names):
        return Items(tuple([tuple(row.values()) for row in unpacked]), names)
    return Items(tuple(unpacked))
