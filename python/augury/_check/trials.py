"""Lets CPython judge an operation on builtin types, by trying it on specimens of them.

So there is no table of which types add or what `str.split` takes, and the messages are those of the real error. None
of the user's code is run: a specimen is a small constant, an empty container or a stand-in, and no trial has effects.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from augury._check.values import (
    DATA,
    NOTHING,
    UNKNOWN,
    Builtin,
    BuiltinMethod,
    Constant,
    Failure,
    Function,
    Instance,
    Items,
    Mark,
    Typed,
    constant,
    for_each,
    join_all,
    just,
    only,
    sequence,
    typed,
)

if TYPE_CHECKING:
    from augury._check.values import Kind, Value

_MOST_TRIALS = 64
_WRONG_COUNT = re.compile(
    r"takes (no|at|exactly|\d)|expected (at \w+ )?\d+ arg|missing (\d+ )?required|(invalid|unexpected) keyword"
    r"|must have at least two|given by name"
)
# These depend on the values, so a trial proves them only for constants.
_VALUE_ERRORS = (ValueError, IndexError, ZeroDivisionError)


class Undecided(Exception):
    """A trial has reached a method of the user's."""


def undecided(*arguments: object, **keywords: object) -> Any:
    raise Undecided


def _generator() -> object:
    # One that has not started would refuse what is sent to it.
    generator = (item for item in range(0))
    generator.close()
    return generator


def _coroutine() -> object:
    async def specimen() -> None: ...

    coroutine = specimen()
    coroutine.close()
    return coroutine


# A type fails only if all of its specimens do. Containers are empty, so that no failure is due to their items.
_SPECIMENS: dict[type, Callable[[], Sequence[object]]] = {
    bool: lambda: [True],
    int: lambda: [1],
    float: lambda: [1.0],
    complex: lambda: [1j],
    str: lambda: ["", "1"],
    bytes: lambda: [b"", b"1"],
    bytearray: lambda: [bytearray(), bytearray(b"1")],
    tuple: lambda: [()],
    list: lambda: [[]],
    dict: lambda: [{}],
    set: lambda: [set()],
    frozenset: lambda: [frozenset()],
    range: lambda: [range(0)],
    slice: lambda: [slice(None)],
    zip: lambda: [zip()],
    map: lambda: [map(int, ())],
    filter: lambda: [filter(None, ())],
    enumerate: lambda: [enumerate(())],
    type({}.keys()): lambda: [{}.keys()],
    type({}.values()): lambda: [{}.values()],
    type({}.items()): lambda: [{}.items()],
    types.GeneratorType: lambda: [_generator()],
    types.CoroutineType: lambda: [_coroutine()],
}


def has_specimens(builtin: type) -> bool:
    return builtin in _SPECIMENS


def _specimens(kind: Kind | None) -> Sequence[object] | None:
    match kind:
        case Constant():
            return [kind.value]
        case Typed():
            return _SPECIMENS[kind.type]()
        case Items():
            items = [_specimens(only(item)) for item in kind.items]
            if not all(items):
                return [kind.type()]
            return [kind.type(item[end] for item in items if item) for end in (0, -1)]
        case Function(style="plain", is_replaceable=False):
            return [types.MethodType(undecided, 0) if kind.receiver else undecided]
        case BuiltinMethod():
            return [_HARMLESS]
        case Builtin() if kind.object in _SPECIMENS:
            return [kind.object]
        case Builtin() if isinstance(kind.object, types.BuiltinFunctionType):
            # An operation may call what it is given, so a harmless function stands in for `open` and `exec`.
            return [_HARMLESS]
        case Instance(is_exact=True) if kind.of.is_plain:
            return [object.__new__(kind.of.model)]
    return None


# A builtin function whose call decides nothing.
_HARMLESS = type("builtin_function_or_method", (), {"__call__": undecided})()


def _is_exact(kind: Kind | None) -> bool:
    return all(_is_exact(only(item)) for item in kind.items) if isinstance(kind, Items) else isinstance(kind, Constant)


def attempt(operation: Callable[..., object], *operands: Value, keeps_type: bool = False) -> Value:
    """Tries the operation on all that the operands may be.

    With `keeps_type`, the caller knows that the type of the result follows from the types of the operands.
    """
    if math.prod(map(len, operands)) > _MOST_TRIALS:
        return UNKNOWN
    return for_each(itertools.product(*operands), lambda kinds: _attempt(operation, kinds, keeps_type))


def _attempt(operation: Callable[..., object], kinds: tuple[Kind, ...], keeps_type: bool) -> Value:
    outcome = _outcome(operation, kinds, keeps_type)
    if isinstance(outcome, tuple):
        raise Failure(*outcome)
    return outcome


@functools.lru_cache(maxsize=4096)
def _outcome(
    operation: Callable[..., object], kinds: tuple[Kind, ...], keeps_type: bool
) -> Value | tuple[type[Exception], str]:
    known = [_specimens(kind) for kind in kinds]
    unknowns = known.count(None)
    # One unknown operand is not to blame if very different things in its place all give the very same message.
    wild: list[object] = [1, "1", b"1", None, (), {}, int] if unknowns == 1 else [None]
    is_exact = all(map(_is_exact, kinds))
    messages = []
    for operands in itertools.islice(itertools.product(*(each or wild for each in known)), _MOST_TRIALS):
        try:
            result = operation(*operands)
        except TypeError as error:
            messages.append(str(error))
        except Exception as error:
            return (type(error), str(error)) if is_exact and isinstance(error, _VALUE_ERRORS) else UNKNOWN
        else:
            if is_exact and (value := constant(result)) is not UNKNOWN:
                return value
            is_data = all(isinstance(kind, DATA) for kind in kinds)
            return typed(type(result)) if keeps_type and is_data and type(result) in _SPECIMENS else UNKNOWN
    if unknowns > 1:
        is_certain = bool(_WRONG_COUNT.search(messages[0]))
    else:
        is_certain = not unknowns or len(set(messages)) == 1
    return (TypeError, messages[0]) if is_certain else UNKNOWN


def binary(operation: Callable[[Any, Any], object], left: Value, right: Value) -> Value:
    if not left or not right:
        return NOTHING
    return for_each(itertools.product(left, right), lambda kinds: _binary(operation, *kinds))


def _binary(operation: Callable[[Any, Any], object], left: Kind, right: Kind) -> Value:
    if operation in (operator.mod, operator.imod) and isinstance(left, DATA) and left.type in (str, bytes, bytearray):
        _check_format(left, right)
        return typed(left.type)
    # Either operand may know how to deal with the other.
    if Mark.ANYTHING in (left, right) or _specimens(left) is None or _specimens(right) is None:
        return UNKNOWN
    # The type of a power depends on the signs.
    return _attempt(operation, (left, right), operation not in (operator.pow, operator.ipow))


def _check_format(template: Kind, arguments: Kind) -> None:
    if not isinstance(template, Constant) or template.type is not str:
        return
    if isinstance(arguments, Items) and arguments.type is tuple:
        # Every conversion takes the number 1.
        items = [item if isinstance(only(item), Constant | Typed) else constant(1) for item in arguments.items]
        [arguments] = sequence(tuple, items)
    elif not isinstance(arguments, DATA) or arguments.type is tuple:
        return
    _attempt(operator.mod, (template, arguments), False)


def subscript(container: Value, index: Value) -> Value:
    return for_each(itertools.product(container, index), lambda kinds: _subscript(*kinds))


def _subscript(container: Kind, index: Kind) -> Value:
    if isinstance(container, Items) and isinstance(index, Constant) and isinstance(index.value, int):
        if not -len(container.items) <= index.value < len(container.items):
            count = plural(len(container.items), "item")
            raise Failure(IndexError, f"index {index.value} is out of range for a {container.type.__name__} of {count}")
        return container.items[index.value]
    if _specimens(container) is None:
        return UNKNOWN
    result = _attempt(operator.getitem, (container, index), False)
    if result is UNKNOWN and isinstance(container, DATA):
        if isinstance(container, Typed) and container.element and isinstance(index, DATA) and index.type is int:
            return container.element
        if container.type is str or (index == Typed(slice) and container.type in (list, tuple, bytes)):
            return typed(container.type)
    return result


def element(iterable: Value) -> Value:
    """What a loop over it gives."""
    return for_each(iterable, _element)


def _element(iterable: Kind) -> Value:
    if isinstance(iterable, Items):
        return join_all(iterable.items)
    if isinstance(iterable, Typed) and iterable.element:
        return iterable.element
    _attempt(iter, (iterable,), False)
    if isinstance(iterable, DATA) and iterable.type in (str, bytes, range):
        return typed(str if iterable.type is str else int)
    return UNKNOWN


def require(value: Value, method: str, complaint: str) -> Value:
    """Fails unless the type may have this special method. The complaint has a place for the type's name."""

    def check(kind: Kind) -> Value:
        specimens = _specimens(kind)
        if specimens and not hasattr(type(specimens[0]), method):
            raise Failure(TypeError, complaint.format(repr(type(specimens[0]).__name__)))
        return UNKNOWN

    return for_each(value, check)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def awaited(value: Value) -> Value:
    # `types.coroutine` makes generators that can be awaited.
    return (
        UNKNOWN if Typed(types.GeneratorType) in value else require(value, "__await__", "{} object cannot be awaited")
    )


def store_item(container: Value, index: Value, is_deletion: bool) -> Value:
    """Fails if `container[index] = ...` or `del container[index]` must."""
    return attempt(operator.delitem if is_deletion else _store, container, index)


def _store(container: Any, index: object) -> None:
    container[index] = b"" if isinstance(index, slice) else 1


def check_specification(value: Value, specification: object) -> Value:
    """Fails if `f"{value:specification}"` must. Whether a type takes a specification does not depend on its value."""

    def check(kind: Kind) -> Value:
        specimens = _specimens(kind)
        if isinstance(kind, Typed) and kind.type in (int, float, str) and specimens:
            kind = Constant(kind.type, specimens[0])
        return attempt(format, just(kind), constant(specification))

    return for_each(value, check)
