"""Compares a compiled call with the same call in CPython, for `configure(verify=True)`."""

import re
import reprlib
from collections import deque
from collections.abc import Callable
from typing import Any

from augury import _native

_ADDRESS = re.compile(r" (?:at|@) 0x[0-9a-f]+")
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = _brief.maxlong = 200
_brief.maxtuple = _brief.maxlist = _brief.maxdict = 30


def compare(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None, compiled: Any) -> None:
    """Raises an AssertionError unless the call gives `compiled`."""
    try:
        plain = function(*args, **kwargs or {})
    except (RecursionError, MemoryError):  # Machine code may get further than CPython.
        return
    except Exception as error:
        raise _disagreement(function, args, kwargs, compiled, f"raises {error!r}") from error
    if not _is_same(compiled, plain):
        raise _disagreement(function, args, kwargs, compiled, f"gives {_brief.repr(plain)}")


def _disagreement(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None, compiled: object, plain: str
) -> AssertionError:
    shown = [*map(_brief.repr, args), *(f"{name}={_brief.repr(value)}" for name, value in (kwargs or {}).items())]
    code = _code_behind(function)
    return AssertionError(
        f"compiled, {code.co_qualname}({', '.join(shown)}) at line {code.co_firstlineno} of {code.co_filename} gave "
        f"{_brief.repr(compiled)}, but CPython {plain}. This is a fault of Augury: please report it. "
        "AUGURY_ENABLED=0 runs everything in CPython"
    )


def _code_behind(function: Any) -> Any:
    """Only a function or a method has code of its own."""
    while not hasattr(function, "__code__"):
        function = function.func if isinstance(function, _native.Frozen) else type(function).__call__
    return function.__code__


def _is_same(ours: Any, theirs: Any) -> bool:
    """It does not recurse, since a result may be deep, or hold itself."""
    pairs, seen = [(ours, theirs)], set()
    while pairs:
        ours, theirs = pairs.pop()
        if ours is theirs or (id(ours), id(theirs)) in seen:
            continue
        if type(ours) is not type(theirs):
            return False
        if isinstance(ours, (dict, list, tuple, set, frozenset, deque)):
            if len(ours) != len(theirs):
                return False
            seen.add((id(ours), id(theirs)))
            pairs += zip(ours, theirs)
            if isinstance(ours, dict):
                pairs += zip(ours.values(), theirs.values())
        elif _essence(ours) != _essence(theirs):
            return False
    return True


def _essence(value: Any) -> object:
    """`repr` tells the two zeros apart, and takes all NaNs for one."""
    if isinstance(value, (int, str, bytes)):
        return value
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.dtype, value.shape, repr(value.tolist())
    return _ADDRESS.sub("", repr(value))
