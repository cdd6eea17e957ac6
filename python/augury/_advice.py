"""What to change where the compiler falls back, and at which line. The reasons are the compiler's own words."""

import dis
import re
from types import CodeType

from augury._errors import NotNative

_MOVE = "Move this out of the hot code"
_SPLIT = "Split it into smaller functions"
_HARMLESS = "Nothing, unless the count keeps growing"

# For each kind of remark, patterns of reasons. The first that is found counts, and the empty one always is.
_CURES = {
    "refusal": {
        "not a Python function": "Give jit a function of your own that calls it",
        "globals are not a plain dict": "Define it in a module, or give exec a plain dict",
        "its generator": "Compile the function that loops over the generator, and consume the generator there",
        "yields or awaits": "Move the computing into a function, or sum up in a for loop of your own",
        "in an except clause": "Move the loop out of the except clause",
        "too short to gain": "Nothing here. It is compiled along with any caller that is",
        "compiled by itself": "Nothing: the work is done in machine code",
        "LLVM could not": "Check that `python -c 'import llvmlite.binding'` works",
        "yields inside": "Move the yield out of the try or with statement",
        "returns a value": "Yield that value too, or store it",
        "coroutine": "Move the computing into a plain function, and compile that",
        "body of a module": "Move the hot code into a function",
        "running frame|measures CPython": "Move that call to the caller, or the hot code into a function of its own",
        "value of a `yield from`": "Have the inner generator yield that value, or store it",
        "instruction .* is not supported": "Move that statement to the caller",
        "bytecode of Python": "Use a CPython from 3.11 to 3.15",
        "too large": _SPLIT,
        "belongs to a library": _MOVE,
        "most of its operations": "Change the lines that call CPython, or compile only the part that computes",
        "leaves machine code too often": "Deal with the odd values, or those that raise, before the call",
        "keeps changing": "Pass the globals that change as arguments",
        "compiler has failed": "This is a fault of Augury: please report it",
        "": "Move the hot code into a function of its own, and compile that",
    },
    "generic": {
        "called here varies": "Choose the function outside the hot code, or call each by its name under an if",
        "number of arguments|keywords vary": "Spell out the arguments, with no * or **",
        "arguments do not fit": "Check the call against the function's parameters",
        "nested too deeply": "Flatten the chain of calls",
        "inner function calls itself": "Define the inner function at the top level",
        "while it handles": "Make the recursive call after the except clause",
        "(assigns|deletes) a global|is shared": "Keep the value in a local variable, and store or return it at the end",
        "assignment of an attribute|changes a class": "Keep the value in a local variable, and assign it at the end",
        "it imports": "Import at the top of the module",
        "name is not defined": "Define the name before the first call",
        "attribute .* of an object": "Read the attribute outside the hot code, and pass its value",
        "iterator has no|iterable has no": "Make a list of it outside the hot code",
        "mapping": "Make a dict of it outside the hot code",
        "decides whether it is true": "Test with `is None`, or pass a bool",
        "runs in order": "Nothing, unless the line is hot",
        "exception|StopIteration": "If it is raised often, test for the case with an if",
        "does not cover some values": "If those values are common, deal with them before the call",
        "": f'{_MOVE}, or use something that the manual lists under "What runs native"',
    },
    "exit": {
        "new type|another kind": f"{_HARMLESS}. Then give the value fewer types",
        "another function": f"{_HARMLESS}. Then call each function by its name under an if",
        "global had changed": f"{_HARMLESS}. Then pass the global as an argument",
        "exception was raised|operation failed": f"{_HARMLESS}. Then test for the case with an if",
        "fast path": f"{_HARMLESS}. Then deal with the odd values, such as huge ints, before the call",
        "recursi": f"{_HARMLESS}. Then turn the recursion into a loop",
        "": _HARMLESS,
    },
    "serial": {
        "try or with": "Move the loop into a function of its own",
        "left in the middle": "Take break and return out of the loop",
        "not a for loop": "Write `for i in prange(...)`",
        "": "Make the rounds independent, but for +=, -=, min and max",
    },
}


def cure(kind: str, reason: str) -> str | None:
    """None for a kind of remark that tells of no fallback."""
    _, is_refusal, why = reason.partition(" runs in CPython: ")
    if is_refusal:
        return cure("refusal", why)
    return next((text for pattern, text in _CURES.get(kind, {}).items() if re.search(pattern, reason)), None)


def not_native(file: str, function: str, line: int, reason: str) -> NotNative:
    """For a call into CPython, or for the refusal of the whole function."""
    is_refusal = any(pattern and re.search(pattern, reason) for pattern in _CURES["refusal"])
    place = f" at line {line} of {file}" if line else ""
    advice = cure("refusal" if is_refusal else "generic", reason)
    return NotNative(f"{function} would need CPython{place}: {reason}. {advice}. Without strict=True, it runs there")


def place_of(function: object, refusal: str) -> tuple[str, str, int]:
    """The file, the function and the line that a refusal is about. The line is 0 if there is no Python code."""
    code = getattr(function, "__code__", None)
    if not isinstance(code, CodeType):
        return "", repr(function), 0
    lines = (step.positions.lineno for step in _culprits(code, refusal) if step.positions)
    return code.co_filename, code.co_qualname, next(filter(None, lines), code.co_firstlineno)


def _culprits(code: CodeType, refusal: str) -> list[dis.Instruction]:
    words = re.findall(r"`(\w+)`|instruction (\w+)", refusal)
    if "yields" in refusal or "its generator" in refusal:
        words = [("", "YIELD_VALUE")]
    steps = dis.get_instructions(code)
    return [step for step in steps if any(step.opname == op or name and step.argval == name for name, op in words)]
