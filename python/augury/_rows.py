"""What stage functions and actions do with single rows, mostly those whose keys are not known beforehand."""

import datetime
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from augury._errors import MalformedRow


def unknown_column(name: str, known: Iterable[object]) -> str:
    return f"there is no column {name!r}; the columns are {', '.join(map(repr, known)) or 'none'}"


def missing(row: Any, name: str) -> Any:
    try:
        return row[name]
    except KeyError:
        raise KeyError(unknown_column(name, row)) from None


def dropped(row: Any, names: tuple[str, ...]) -> dict[Any, Any]:
    kept = {**row}
    for name in names:
        if name not in kept:
            raise KeyError(unknown_column(name, row))
        del kept[name]
    return kept


def renamed(row: Any, names: dict[str, str]) -> dict[Any, Any]:
    result = {}
    for name, value in {**row}.items():
        new_name = names.get(name, name)
        if new_name in result:
            raise ValueError(f"rename would leave two columns named {new_name!r}; drop one of them first")
        result[new_name] = value
    for name in names:
        if name not in row:
            raise KeyError(unknown_column(name, row))
    return result


def joined(row: Any, names: tuple[Any, ...], cells: tuple[Any, ...], suffix: str) -> dict[Any, Any]:
    result = {**row}
    for name, cell in zip(names, cells):
        if name in row:
            name = f"{name}{suffix}"
        if name in result:
            raise ValueError(f"join would leave two columns named {name!r}; pass another suffix=")
        result[name] = cell
    return result


def is_new(seen: set[Any], key: Any) -> bool:
    """Adds `key` to the set, and says whether that changed it."""
    before = len(seen)
    seen.add(key)
    return len(seen) > before


def is_new_row(seen: set[Any], row: Any, names: tuple[str, ...] | None) -> bool:
    """As `is_new` for any value. A dict with just the keys `names` is remembered as its cells."""
    if names is not None and isinstance(row, dict) and len(row) == len(names) and all(name in row for name in names):
        return is_new(seen, tuple([hashable(row[name]) for name in names]))
    return is_new(seen, hashable(row) if names is None else frozenset([hashable(row)]))


_DICT, _LIST = object(), object()


def hashable(value: Any) -> Any:
    """A stand-in that equals another just if the values are equal."""
    if isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        return _DICT, frozenset([(key, hashable(item)) for key, item in value.items()])
    if isinstance(value, list):
        return _LIST, tuple([hashable(item) for item in value])
    if isinstance(value, tuple):
        return tuple([hashable(item) for item in value])
    if isinstance(value, set):
        return frozenset(value)
    return bytes(value) if isinstance(value, bytearray) else value


def while_there_is_room(items: Iterable[Any], room: dict[int, int], limits: list[int]) -> Iterator[Any]:
    """The items, of which none is asked for once one of the `limits` is full."""
    for item in items:
        yield item
        if not all(room[limit] for limit in limits):
            return


def as_dict(row: Any) -> dict[Any, Any]:
    """The cells of any row, by the names that they have in a table."""
    if isinstance(row, Mapping):
        return dict(row)
    if isinstance(row, (tuple, list)):
        names = getattr(row, "_fields", None) or [f"column_{number}" for number in range(1, len(row) + 1)]
        return dict(zip(names, row))
    return {"value": row}


def json_line(row: Any) -> str:
    return json.dumps(row, ensure_ascii=False, default=_json_form)


def _json_form(value: object) -> str:
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    raise TypeError(f"JSON has no form for a {type(value).__name__}; convert it with map_column")


def not_json(error: Exception) -> MalformedRow:
    if isinstance(error, RecursionError):
        return MalformedRow("the JSON is nested too deep")
    if isinstance(error, json.JSONDecodeError):
        is_array = error.doc.strip() == "[" or error.doc.rstrip().endswith(("},", "],"))
        cure = "; if the file is one JSON array, use from_items(json.load(file))" if is_array else ""
        return MalformedRow(f"the line is not one whole JSON value: {error.msg} (character {error.pos + 1}){cure}")
    return MalformedRow(f"the line cannot be read as JSON: {error}")
