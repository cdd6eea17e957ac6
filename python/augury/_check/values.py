"""What an expression may be. A value is a set of kinds, any one of which it could turn out to be."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from augury._check.classes import Class
    from augury._check.program import Module
    from augury._check.scopes import Scope

_MOST_ITEMS = 32
_MOST_KINDS = 6
# Constants are computed with, so they must be too small to make anything large, even as a width in a format.
_LARGEST_INT = 9_999
_LONGEST_TEXT = 400
_LARGE_NUMBER = re.compile(r"\d{5}")


class Mark(enum.Enum):
    ANYTHING = enum.auto()
    UNBOUND = enum.auto()


@dataclass(frozen=True, slots=True)
class Constant:
    # The type keeps 1, 1.0 and True apart.
    type: type
    value: Any


@dataclass(frozen=True, slots=True)
class Typed:
    """Any object of exactly this builtin type."""

    type: type
    # What a loop over it gives, if more is known than the type says.
    element: Value | None = None


@dataclass(frozen=True, slots=True)
class Items:
    """A tuple, or a list that nothing else refers to."""

    type: type
    items: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Builtin:
    """A function, class or module that is part of CPython."""

    object: Any


@dataclass(frozen=True, slots=True)
class BuiltinMethod:
    receiver: Constant | Typed | Items
    name: str


@dataclass(frozen=True, slots=True)
class Function:
    module: Module
    scope: Scope
    style: Literal["plain", "staticmethod", "classmethod"] = "plain"
    receiver: Value | None = None
    # An override or a wrapper may run instead, which takes the same arguments but gives something else.
    is_replaceable: bool = False


@dataclass(frozen=True, slots=True)
class TupleClass:
    """What `collections.namedtuple` gives."""

    name: str
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Instance:
    of: Class
    # Otherwise it may be of a subclass, as `self` may.
    is_exact: bool


@dataclass(frozen=True, slots=True)
class Super:
    of: Class


@dataclass(frozen=True, slots=True)
class LocalModule:
    """One of the user's modules, or a name in it. It is not read before it is needed."""

    path: str
    member: str | None = None


@dataclass(frozen=True, slots=True)
class External:
    """Something imported of which only the dotted name is known."""

    name: str


if TYPE_CHECKING:
    Data = Constant | Typed | Items
    Defined = Function | Class | TupleClass | Instance | Super
    Kind = Mark | Data | Builtin | BuiltinMethod | Defined | LocalModule | External
    Value = frozenset[Kind]

DATA = (Constant, Typed, Items)
UNKNOWN: Value = frozenset({Mark.ANYTHING})
UNBOUND: Value = frozenset({Mark.UNBOUND})
# The result of what has failed. All operations on it are silent, so that one mistake gives one warning.
NOTHING: Value = frozenset()
_ANY_LIST = Typed(list)
NONE: Value = frozenset({Constant(type(None), None)})


class Failure(Exception):
    """An operation must raise this error."""

    def __init__(self, error: type[Exception], message: str) -> None:
        self.error, self.message = error, message


def just(kind: Kind) -> Value:
    return frozenset((kind,))


def typed(builtin: type) -> Value:
    return NONE if builtin is type(None) else just(Typed(builtin))


def constant(value: object) -> Value:
    if isinstance(value, tuple | list):
        return sequence(type(value), [shared(constant(item)) for item in value[: _MOST_ITEMS + 1]])
    if isinstance(value, str | bytes):
        is_small = len(value) <= _LONGEST_TEXT and not _LARGE_NUMBER.search(str(value))
    elif isinstance(value, int | float):
        is_small = abs(value) <= _LARGEST_INT
    elif value is None or isinstance(value, complex | range):
        is_small = True
    else:
        return UNKNOWN
    return just(Constant(type(value), value) if is_small else Typed(type(value)))


def sequence(builtin: type, items: list[Value]) -> Value:
    if len(items) > _MOST_ITEMS:
        return typed(builtin)
    # Without a bound on the depth, `t = (t, t)` over and over would take exponential time.
    return just(Items(builtin, tuple(widened(item) if _depth(item) > 1 else item for item in items)))


def _depth(value: Value) -> int:
    return max((1 + max(map(_depth, kind.items), default=0) for kind in value if isinstance(kind, Items)), default=0)


def only(value: Value) -> Kind | None:
    """The kind, if there is exactly one."""
    return next(iter(value)) if len(value) == 1 else None


def join(first: Value, second: Value) -> Value:
    if first is second:
        return first
    both = first | second
    if Mark.ANYTHING in both:
        return UNKNOWN
    if len(both) > _MOST_KINDS:
        both = widened(both)
    return both if len(both) <= _MOST_KINDS else UNKNOWN


def join_all(values: Iterable[Value]) -> Value:
    result = NOTHING
    for value in values:
        result = join(result, value)
    return result


def widened(value: Value) -> Value:
    """Keeps the types, and forgets the contents."""
    return frozenset(Typed(kind.type) if isinstance(kind, DATA) and kind not in NONE else kind for kind in value)


def shared(value: Value) -> Value:
    """What is still known once other code can reach the object: a list may then change."""
    for kind in value:
        if isinstance(kind, DATA) and kind.type is list and kind != _ANY_LIST:
            return shared(value - {kind}) | typed(list)
    return value


def as_setting(value: Value) -> Value:
    """What a global or an attribute may be, given that code we never see may configure it. None is a placeholder."""
    if value == NONE or not value:
        return UNKNOWN
    return frozenset(
        Items(tuple, tuple(map(as_setting, kind.items)))
        if isinstance(kind, Items) and kind.type is tuple and kind.items
        else next(iter(widened(just(kind))))
        for kind in value
    )


def truth(kind: Kind) -> bool | None:
    if isinstance(kind, Constant):
        return bool(kind.value)
    return bool(kind.items) if isinstance(kind, Items) else None


def for_each(kinds: Iterable[Any], operation: Callable[[Any], Value]) -> Value:
    """Joins the results for all alternatives. It fails only if each of them does."""
    results, failures = [], []
    for kind in kinds:
        try:
            results.append(operation(kind))
        except Failure as failure:
            failures.append(failure)
    if failures and not results:
        raise min(failures, key=lambda failure: ("NoneType" in failure.message, failure.message))
    return results[0] if len(results) == 1 else join_all(results)
