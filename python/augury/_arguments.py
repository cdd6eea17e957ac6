"""Checks of what users pass to a pipeline's sources, steps and actions. Each gives the value to keep."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

Names = str | Iterable[str]
Classes = type[Exception] | tuple[type[Exception], ...]
T = TypeVar("T")


def character(option: str, value: str) -> str:
    if not isinstance(value, str) or len(value) != 1 or not value.isascii() or value.isalnum() or value in "\r\n":
        raise ValueError(f"{option} must be one ASCII character that is no letter, digit or line end, not {value!r}")
    return value


def whole_number(option: str, value: int, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{option} must be an int, not {value!r}")
    if value < least:
        raise ValueError(f"{option} must be at least {least}, not {value}")
    return min(value.__index__(), 1 << 62)


def switch(option: str, value: bool | None) -> bool | None:
    if value is not None and not isinstance(value, bool):
        raise TypeError(f"{option} must be True or False, not {value!r}")
    return value


def column_names(place: str, names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError(f"{place} takes a list of names, not {names!r}")
    seen: dict[str, None] = {}
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"{place}: a column's name must be a str, not {name!r}")
        if name in seen:
            raise ValueError(f"{place} names {name!r} twice")
        seen[name] = None
    return tuple(seen)


def column_types(types: Mapping[str, type]) -> list[tuple[str, str]]:
    if not isinstance(types, Mapping):
        raise TypeError(f"types must be a dict such as {{'zip': str}}, not {types!r}")
    for name in column_names("types", types):
        if types[name] not in (int, float, bool, str):
            raise ValueError(f"the type of {name!r} must be int, float, bool or str, not {types[name]!r}")
    return [(name, kind.__name__) for name, kind in types.items()]


def function(step: str, value: T) -> T:
    if not callable(value):
        raise TypeError(f"{step} takes a function, not {value!r}")
    return value


def exception_classes(step: str, exception: Classes) -> Classes:
    classes = exception if isinstance(exception, tuple) else (exception,)
    if not classes or not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in classes):
        raise TypeError(f"{step} takes a class of exceptions such as ValueError, or a tuple of them, not {exception!r}")
    return exception


def key_names(place: str, names: Names) -> tuple[str, ...]:
    if not isinstance(names, Iterable) or not (keys := (names,) if isinstance(names, str) else tuple(names)):
        raise TypeError(f"{place} takes a column's name or a list of names, not {names!r}")
    return column_names(place, keys)
