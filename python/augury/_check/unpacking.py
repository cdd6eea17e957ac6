"""Assignment to several targets at once."""

from __future__ import annotations

import ast
import math
from typing import TYPE_CHECKING

from augury._check import trials
from augury._check.values import UNKNOWN, Constant, Failure, Items, for_each, join, just, typed

if TYPE_CHECKING:
    from augury._check.values import Kind, Value


def unpack(target: ast.Tuple | ast.List, value: Value, parts: list[Value]) -> Value:
    """Joins into `parts` what each element of the target gets."""

    def unpack_one(kind: Kind) -> Value:
        parts[:] = map(join, parts, _parts(target, kind))
        return UNKNOWN

    return for_each(value, unpack_one)


def _parts(target: ast.Tuple | ast.List, kind: Kind) -> list[Value]:
    try:
        element = trials.element(just(kind))
    except Failure as failure:
        raise Failure(TypeError, f"cannot unpack: {failure.message}") from None
    if isinstance(kind, Items):
        items = list(kind.items)
    elif isinstance(kind, Constant):
        items = [element] * len(kind.value)
    else:
        return [typed(list) if isinstance(each, ast.Starred) else element for each in target.elts]
    least, most = _room(target)
    if not least <= len(items) <= most:
        problem = "not enough" if len(items) < least else "too many"
        raise Failure(ValueError, f"{problem} values to unpack (expected {_wanted(target)}, got {len(items)})")
    for position, each in enumerate(target.elts):
        if isinstance(each, ast.Starred):
            items[position : position + len(items) - least] = [typed(list)]
    return items


def check_agreement(first: ast.expr, second: ast.expr) -> Value:
    """Fails if no value fits both targets, as in `(a, b) = (c, d, e) = value`."""
    if isinstance(first, ast.Tuple | ast.List) and isinstance(second, ast.Tuple | ast.List):
        (first_least, first_most), (second_least, second_most) = _room(first), _room(second)
        # An iterator is empty the second time.
        if second_least and (second_least > first_most or first_least > second_most):
            raise Failure(ValueError, f"no value can unpack into both {_wanted(first)} and {_wanted(second)} targets")
        if first_most == second_most != math.inf:
            for pair in zip(first.elts, second.elts):
                check_agreement(*pair)
    return UNKNOWN


def _room(target: ast.Tuple | ast.List) -> tuple[int, float]:
    plain = sum(not isinstance(each, ast.Starred) for each in target.elts)
    return plain, plain if plain == len(target.elts) else math.inf


def _wanted(target: ast.Tuple | ast.List) -> str:
    least, most = _room(target)
    return str(least) if least == most else f"at least {least}"
