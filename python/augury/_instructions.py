"""A function's instructions, spelled alike on every version of Python."""

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
SYNONYMS = {"LOAD_FAST_BORROW": "LOAD_FAST", "LOAD_SMALL_INT": "LOAD_CONST"}
SUBSCRIPT = 26
"""From 3.14, the argument of `BINARY_OP` that stands for `BINARY_SUBSCR`."""

_IDLE = {"EXTENDED_ARG", "NOP", "NOT_TAKEN", "PRECALL", "PUSH_NULL"}


class Op(NamedTuple):
    name: str
    value: Any = None
    is_variable: bool = False
    is_jump_target: bool = False


def operations(code: CodeType) -> Iterator[Op]:
    """The instructions that matter, with those that do two things taken apart."""
    is_target = False
    for instruction in dis.get_instructions(code):
        name, is_target = instruction.opname, is_target or instruction.is_jump_target
        if name in _IDLE:
            continue
        if name in PAIRS:
            yield Op(PAIRS[name][0], instruction.argval[0], True, is_target)
            yield Op(PAIRS[name][1], instruction.argval[1], True)
        elif (name, instruction.arg) == ("BINARY_OP", SUBSCRIPT):
            yield Op("BINARY_SUBSCR", None, False, is_target)
        elif name == "LOAD_COMMON_CONSTANT":
            yield Op("LOAD_CONST", common_constant(instruction.arg or 0), False, is_target)
        else:
            is_variable = instruction.opcode in dis.haslocal or instruction.opcode in dis.hasfree
            yield Op(SYNONYMS.get(name, name), instruction.argval, is_variable, is_target)
        is_target = False


def common_constant(index: int) -> Any:
    return vars(dis)["_common_constants"][index]
