"""Compares a compiled call with the same call in CPython, for `configure(verify=True)`."""

from collections import deque
from typing import Any


def agreed(function: object, compiled: Any, plain: Any) -> Any:
    """Gives the compiled result, if it is the plain one."""
    if not _is_same(compiled, plain):
        raise AssertionError(
            f"compiled, {function!r} gave {compiled!r}, but CPython gives {plain!r}; please report this"
        )
    return compiled


def _is_same(ours: Any, theirs: Any) -> bool:
    if ours is theirs or type(ours) is not type(theirs):
        return ours is theirs
    if isinstance(ours, dict):
        return _is_same(list(ours.items()), list(theirs.items()))
    if isinstance(ours, (list, tuple, set, frozenset, deque)):
        return len(ours) == len(theirs) and all(map(_is_same, ours, theirs))
    if isinstance(ours, (int, str, bytes)):
        return bool(ours == theirs)
    # This tells the two zeros apart and takes all NaNs for one. Of other objects, only their addresses may differ.
    return repr(ours).partition(" @ 0x")[0] == repr(theirs).partition(" @ 0x")[0]
