"""Tells from a function's bytecode that it only reads the row that it is given."""

import dis
import types

_LOADS = ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_LOAD_FAST", "STORE_FAST_LOAD_FAST")
_NAMES = ("LOAD_CONST", "LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF")


def only_reads(function: object) -> bool:
    """Whether its first parameter is used only as in `row["name"]` and `row.get(...)`."""
    if type(function) is not types.FunctionType or not (code := function.__code__).co_argcount:
        return False
    row, instructions = code.co_varnames[0], list(dis.get_instructions(code))
    for index, instruction in enumerate(instructions):
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        if instruction.opcode not in (*dis.haslocal, *dis.hasfree) or row not in names:
            continue
        if instruction.opname not in _LOADS or row in names[:-1]:
            return False
        first, second = instructions[index + 1], instructions[min(index + 2, len(instructions) - 1)]
        is_get = first.opname in ("LOAD_METHOD", "LOAD_ATTR") and first.argval == "get"
        if not is_get and not (first.opname in _NAMES and second.opname == "BINARY_SUBSCR"):
            return False
    return True
