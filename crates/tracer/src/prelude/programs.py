"""The code objects through which a program that runs in CPython reaches the compiler, and is taken back."""

from sys import exc_info
from types import CellType, CodeType, FunctionType

_HAS_REST, _HAS_KEYWORDS = 4, 8

# The last constant of code that has the user's names, but is not the user's.
_MARK = "<augury>"


def set_own_folders(folders):
    global own_folders
    own_folders = folders


def _parameter_count(code):
    return code.co_argcount + code.co_kwonlyargcount + (code.co_flags & (_HAS_REST | _HAS_KEYWORDS)).bit_count()


def _taking(code, count):
    """The same code, with its first variables as plain parameters."""
    flags = code.co_flags & ~(_HAS_REST | _HAS_KEYWORDS)
    counts = {"co_argcount": count, "co_posonlyargcount": 0, "co_kwonlyargcount": 0}
    return code.replace(co_flags=flags, co_consts=(*code.co_consts, _MARK), **counts)


def _hide_stub():
    """Takes the latest line out of the traceback that is being handled. The exception's class gets no say."""
    _, error, traceback = exc_info()
    BaseException.with_traceback(error, traceback.tb_next)


def stub(code, entry):
    """Code with the signature of `code`, which hands its parameters to `entry` and leaves no line in a traceback."""
    count = _parameter_count(code)
    parameters = ", ".join(f"a{index}" for index in range(count))
    cells = [f"c{index:05}" for index in range(len(code.co_freevars))]
    lines = [
        f"def outer({', '.join(cells)}):",
        f" def inner({parameters}):",
        "  try:",
        "   entry = 'entry'",
        f"   return entry({parameters})",
        "  except:",
        "   entry = 'hide'",
        "   entry()",
        "   raise",
        f"  ({', '.join(cells)})",
    ]
    template = compile("\n".join(lines), "<augury>", "exec", dont_inherit=True)
    for _ in range(2):
        template = next(constant for constant in template.co_consts if type(constant) is CodeType)
    kept = "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_freevars"
    names = "co_filename", "co_name", "co_qualname", "co_firstlineno"
    units, callees = len(template.co_code) // 2, {"entry": entry, "hide": _hide_stub}
    return template.replace(
        co_consts=(*(callees.get(constant, constant) for constant in template.co_consts), _MARK),
        co_varnames=(*code.co_varnames[:count], ".entry"),
        # Each entry says that one instruction is on the first line, at no particular column.
        co_linetable=b"\xe8\x00" * units,
        **{name: getattr(code, name) for name in kept + names},
    )


def plain_copy(function, code):
    """What a stub calls instead: `function` with its own code, and all parameters by position."""
    return FunctionType(_taking(code, _parameter_count(code)), function.__globals__, None, None, function.__closure__)


def empty_frame(code, namespace):
    """A function that needs no arguments, whose frame can be filled with the state of a call of `code`."""
    count = min(1, code.co_argcount)  # `super()` wants a first parameter.
    cells = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(_taking(code, count), namespace, None, (None,) * count, cells)


def itself(value):
    """What pickles as `value` does."""
    from operator import getitem

    return getitem, ((value,), 0)


def home_in(namespace):
    return FunctionType((lambda: None).__code__, namespace)


def start_of(code, offset):
    """Where a jump to an instruction goes."""
    from opcode import EXTENDED_ARG

    while code.co_code[offset - 2] == EXTENDED_ARG:
        offset -= 2
    return offset
