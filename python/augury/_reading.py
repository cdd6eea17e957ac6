"""Tells from a function's bytecode that it only reads the row that it is given."""

import types

from augury._instructions import Op, operations

_LOADS = ("LOAD_FAST", "LOAD_FAST_CHECK")
_NAMES = ("LOAD_CONST", "LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF")


def only_reads(function: object) -> bool:
    """Whether its first parameter is used only as in `row["name"]` and `row.get(...)`."""
    if type(function) is not types.FunctionType or not (code := function.__code__).co_argcount:
        return False
    row, ops = code.co_varnames[0], [*operations(code), Op(""), Op("")]
    for op, first, second in zip(ops, ops[1:], ops[2:]):
        if not op.is_variable or op.value != row:
            continue
        is_get = first.name in ("LOAD_METHOD", "LOAD_ATTR") and first.value == "get"
        is_item = first.name in _NAMES and second.name == "BINARY_SUBSCR"
        if op.name not in _LOADS or not (is_get or is_item):
            return False
    return True
