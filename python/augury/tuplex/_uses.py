"""What a function does with its row, as far as its bytecode shows.

Only a class of our own can be both a tuple and indexed by name, and the compiler would leave that to CPython. But most
functions cannot tell it from a plain dict or a plain tuple, which compile to nothing. This finds out which they are.
"""

import builtins
from collections.abc import Callable, Iterator
from enum import Enum
from types import CodeType, FunctionType
from typing import Any

from augury._instructions import Op, operations


class Whole(Enum):
    AS_TUPLE = "it is unpacked, sliced, iterated over or returned"
    UNKNOWN = "anything may be done with it"


Use = str | int | Whole
"""A str or an int is a subscript."""

_TAKE_TUPLES = all, any, enumerate, len, list, max, min, repr, reversed, set, sorted, str, sum, tuple
_READ_FRAMES = {"eval", "exec", "locals", "vars"}
_CONSUME_TUPLES = {"UNPACK_SEQUENCE", "UNPACK_EX", "GET_ITER"}
_LOADS = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF"}
_HARMLESS = {"MAKE_CELL", "LOAD_CLOSURE", "STORE_FAST", "STORE_DEREF"}
_UNKNOWN = object()


def uses(function: Callable[..., Any], position: int = 0, *, is_callee: bool = False) -> set[Use]:
    """The uses of a parameter. The function must be frozen, unless it `is_callee` of one that is."""
    if any(function is builtin for builtin in _TAKE_TUPLES):
        return {Whole.AS_TUPLE}
    if not isinstance(function, FunctionType) or position >= function.__code__.co_argcount:
        return {Whole.UNKNOWN}
    code = function.__code__
    return set(_uses_in(code, code.co_varnames[position], {} if is_callee else _constants(function), not is_callee))


def _uses_in(code: CodeType, row: str, constants: dict[tuple[str, str], Any], is_outermost: bool) -> Iterator[Use]:
    def value(op: Op) -> Any:
        if op.name == "LOAD_CONST":
            return op.value
        return constants.get((op.name, op.value), _UNKNOWN) if op.name in ("LOAD_GLOBAL", "LOAD_DEREF") else _UNKNOWN

    if _READ_FRAMES & set(code.co_names):
        yield Whole.UNKNOWN
    is_cell = row in code.co_cellvars + code.co_freevars
    ops = [Op(""), *operations(code), Op(""), Op("")]
    for at, op in enumerate(ops):
        # Since 3.12, LOAD_FAST of a cell is what hands it to an inner function.
        if not op.is_variable or op.value != row or op.name in _HARMLESS or (is_cell and op.name == "LOAD_FAST"):
            continue
        first, second = ops[at + 1 : at + 3]
        after_bounds = next(later for later in ops[at + 1 :] if later.name != "LOAD_CONST")
        bounds = ops.index(after_bounds, at + 1) - at - 1
        if op.name not in _LOADS:
            yield Whole.UNKNOWN
        elif second.name == "BINARY_SUBSCR" and type(key := value(first)) in (str, int):
            yield key
        elif second.name == "BINARY_SUBSCR" and type(value(first)) is slice:
            yield Whole.AS_TUPLE
        elif first.name in _CONSUME_TUPLES or (first.name == "RETURN_VALUE" and is_outermost):
            yield Whole.AS_TUPLE
        elif (after_bounds.name, bounds) in (("BINARY_SLICE", 2), ("BUILD_SLICE", after_bounds.value)):
            yield Whole.AS_TUPLE
        elif (first.name, first.value) == ("CALL", 1) and not op.is_jump_target:
            yield from uses(value(ops[at - 1]), is_callee=True)
        else:
            yield Whole.UNKNOWN
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and row in inner.co_freevars:
            yield from _uses_in(inner, row, constants, is_outermost=False)


def _constants(function: FunctionType) -> dict[tuple[str, str], Any]:
    """What each load of a global or a free variable gives, where the function itself never changes that."""
    codes = list(_codes(function.__code__))
    changed = {name for code in codes for name in code.co_cellvars}
    changed |= {op.value for code in codes for op in operations(code) if op.name.startswith(("STORE_", "DELETE_"))}
    known = {**vars(builtins), **function.__globals__}
    found = {("LOAD_GLOBAL", name): known[name] for code in codes for name in code.co_names if name in known}
    found |= {("LOAD_DEREF", name): value for name, value in free_variables(function).items()}
    return {load: value for load, value in found.items() if load[1] not in changed}


def free_variables(function: FunctionType) -> dict[str, Any]:
    """Those that have a value."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            continue
    return values


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)
