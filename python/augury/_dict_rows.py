"""Rewrites a function of a row of pandas or Spark into one of a dict, which costs the compiler nothing.

That is sound only if the function cannot tell the two apart. So each use of the row is followed through the bytecode,
into comprehensions and into the functions that the row is passed to, and must be one of these reads:

    row["c"], "c" in row, row.get("c", d)   stay as they are
    row.c, row.name, row.iloc[0]            become row[key]
    row[key], row.get(key)                  ask a real Series unless the key is a str or a column's

Spark's `Row` has no `get`, `iloc` or label, reads `row[0]` by position, and has its own error for a missing field.

Any other use raises `NeedsRow`. The new code keeps the lines and columns of the old, for tracebacks.
"""

import builtins
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType
from typing import Any

from bytecode import Bytecode, Instr, Label

from augury._instructions import PAIRS, SUBSCRIPT, SYNONYMS, common_constant
from augury._jit import Jit

LABEL, POSITION, ROWS = "\0label", "\0position", "\0rows"
"""Keys beside the columns. `row[ROWS](row[POSITION])` is the real row."""

_DEEPEST_CALL = 5
_FRAME_READERS = {"locals", "vars", "eval", "exec", "breakpoint", "query", "evaluate", "_getframe", "currentframe"}
_CONSUMERS = (all, any, dict, frozenset, list, max, min, set, sorted, sum, tuple)
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_IDLE = {"NOP", "PRECALL", "KW_NAMES", "RESUME", "MAKE_CELL"}
_MAKE_CLOSURE = {"BUILD_TUPLE", "MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE"}
_GIVE_ONE = ["LOAD_FAST", "LOAD_CLOSURE", "PUSH_NULL", "BINARY_", "UNARY_", "BUILD_", "FORMAT_", "CONVERT_VALUE"]
_GIVE_ONE += ["COMPARE_OP", "IS_OP", "CONTAINS_OP", "GET_ITER", "LIST_EXTEND", *_MAKE_CLOSURE]
"""How the names start of the other instructions that pop some entries and push one."""
_GET_ITEM = ("BINARY_OP", SUBSCRIPT) if sys.version_info >= (3, 14) else ("BINARY_SUBSCR",)


class NeedsRow(Exception):
    """Its arguments are the code, the line and the reason."""

    def __str__(self) -> str:
        code, line, reason = self.args
        return f"at line {line} of {code.co_filename} {reason}" if code else str(reason)


@dataclass(frozen=True)
class _Known:
    """What an entry of the stack is known to be."""

    kind: str
    """"constant", "name" or "container"; or what leads to the row: "row", "get", "iloc" or "closure"."""
    value: Any = None
    at: int = 0
    """The instruction that pushed it."""

    @property
    def leads_to_row(self) -> bool:
        return self.kind in ("row", "get", "iloc", "closure")


_UNKNOWN = _Known("unknown")


class Rewriter:
    """`labels` are those of the columns, all different. `is_column_attribute` tells whether `row.c` is a cell."""

    def __init__(
        self, labels: Sequence[str | int], is_column_attribute: Callable[[str], bool], *, is_series: bool
    ) -> None:
        self.labels, self.is_column_attribute, self.is_series = labels, is_column_attribute, is_series
        self.keys: dict[str | int, None] = {}
        """Those that the dict must have."""
        self.originals: list[object] = []
        """Equal for two rewrites of a function, on the same labels, only if either can stand in for the other."""

    def rewritten(self, function: Any, position: int = 0, depth: int = 0) -> Any:
        """A copy of `function` that takes a dict at `position`."""
        if isinstance(function, Jit):
            return self.rewritten(function.__wrapped__, position, depth)
        if type(function) is MethodType:
            return MethodType(self.rewritten(function.__func__, position + 1, depth), function.__self__)
        if type(function) is functools.partial:
            inner = self.rewritten(function.func, position + len(function.args), depth)
            return functools.partial(inner, *function.args, **function.keywords)
        if type(function) is not FunctionType:
            raise NeedsRow(None, 0, f"the row goes to a {type(function).__name__}, which is no Python function")
        code = function.__code__
        if position >= code.co_argcount or code.co_flags & _SUSPENDS or depth > _DEEPEST_CALL:
            raise NeedsRow(code, code.co_firstlineno, "the row cannot be followed into this function")
        self.originals += function, code, id(function.__defaults__), id(function.__kwdefaults__)
        code = _Walk(self, function, code, code.co_varnames[position], depth).rewritten()
        copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
        return copy

    def need(self, *keys: str | int) -> None:
        self.keys.update(dict.fromkeys(keys))


class _Walk:
    """One pass over one code object. It knows the stack only within straight runs, so the row must not outlast one."""

    def __init__(self, rewriter: Rewriter, function: FunctionType, code: CodeType, row: str, depth: int) -> None:
        self._rewriter, self._function, self._code, self._row, self._depth = rewriter, function, code, row, depth
        self._bytecode = Bytecode.from_code(code)
        self._steps: list[Any] = [part for step in self._bytecode for part in _split(step)]
        self._changes: dict[int, list[tuple[Any, ...]]] = {}
        self._stack: list[_Known] = []
        self._keywords, self._line = 0, code.co_firstlineno

    def rewritten(self) -> CodeType:
        if readers := _FRAME_READERS.intersection(self._code.co_names):
            raise self._refusal(f"{min(readers)} could look at the row")
        for at, step in enumerate(self._steps):
            if isinstance(step, Instr):
                self._line = step.lineno or self._line
                self._follow(at, step)
            elif isinstance(step, Label):
                self._pop_plain(len(self._stack))
        if not self._changes:
            return self._code
        self._bytecode.clear()
        for at, step in enumerate(self._steps):
            change = self._changes.get(at)
            self._bytecode.extend([step] if change is None else [Instr(*it, location=step.location) for it in change])
        return self._bytecode.to_code(check_pre_and_post=False)

    def _follow(self, at: int, step: Any) -> None:
        name, arg, stack = step.name, step.arg, self._stack
        is_variable = "FAST" in name or "DEREF" in name or name == "LOAD_CLOSURE"
        if name in _IDLE:
            self._keywords = len(arg) if name == "KW_NAMES" else self._keywords
        elif is_variable and getattr(arg, "name", arg) == self._row:
            if name not in ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF", "LOAD_CLOSURE"):
                raise self._refusal("the row's variable is assigned to")
            is_cell = name != "LOAD_DEREF" and self._row in self._code.co_cellvars + self._code.co_freevars
            stack.append(_Known("closure" if is_cell else "row"))
        elif name == "LOAD_CONST" and isinstance(arg, CodeType) and self._row in arg.co_freevars:
            inner = _Walk(self._rewriter, self._function, arg, self._row, self._depth).rewritten()
            self._changes[at] = [(name, inner)]
            stack.append(_Known("closure", arg.co_name))
        elif name == "LOAD_CONST":
            stack.append(_Known("constant", arg))
        elif name in ("LOAD_GLOBAL", "LOAD_DEREF"):
            stack.append(self._look_up(at, name, arg))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            self._attribute(at, *(arg if isinstance(arg, tuple) else (name == "LOAD_METHOD", arg)))
        elif name == "BINARY_SUBSCR" or (name, arg) == _GET_ITEM:
            self._item(at, *self._pop(2))
        elif name == "CONTAINS_OP" and [it.kind for it in stack[-2:]] == ["constant", "row"]:
            if not self._is_served(stack[-2]):
                raise self._refusal("the row is searched for what is no column")
            stack[-2:] = [_UNKNOWN]
        elif name in ("CALL", "CALL_KW"):
            keywords, self._keywords = len(stack.pop().value) if name == "CALL_KW" else self._keywords, 0
            self._call(self._pop(arg + 2), keywords)
        elif name in _MAKE_CLOSURE and any(it.kind == "closure" for it in stack[step.stack_effect() - 1 :]):
            parts = self._pop(1 - step.stack_effect())
            self._check_plain([it for it in parts if it.kind != "closure"])
            stack.append([it for it in parts if it.kind == "closure"][-1])
        elif name.startswith(tuple(_GIVE_ONE)):
            self._pop_plain(1 - step.stack_effect())
            stack.append(_Known("container") if name in ("BUILD_LIST", "BUILD_SLICE", "LIST_EXTEND") else _UNKNOWN)
        else:
            self._pop_plain(len(stack))

    def _look_up(self, at: int, opname: str, arg: Any) -> _Known:
        """What a global or a free variable holds now."""
        function = self._function
        try:
            if opname == "LOAD_GLOBAL":
                return _Known("name", function.__globals__.get(arg[1], vars(builtins).get(arg[1])), at)
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(arg.name)]
            return _Known("name", cell.cell_contents, at)
        except ValueError:
            return _UNKNOWN

    def _attribute(self, at: int, is_method: bool, name: str) -> None:
        [owner], result, is_series = self._pop(1), _UNKNOWN, self._rewriter.is_series
        if owner.kind != "row":
            self._check_plain([owner])
            result = _Known("name", list) if name == "join" and type(owner.value) is str else result
        elif is_series and (name, is_method) in (("get", True), ("iloc", False)):
            result = _Known(name, at=at)
        elif is_series and (name, is_method) == ("name", False):
            self._read(at, LABEL)
        elif not is_method and self._rewriter.is_column_attribute(name):
            self._read(at, name)
        else:
            raise self._refusal(f"{self._row}.{name} is more than a cell")
        self._stack += [result, _UNKNOWN][: 1 + is_method]

    def _item(self, at: int, owner: _Known, key: _Known) -> None:
        labels, is_series = self._rewriter.labels, self._rewriter.is_series
        if owner.kind == ("iloc" if is_series else "row") and key.kind == "constant" and type(key.value) is int:
            if not -len(labels) <= key.value < len(labels):
                raise self._refusal("the row has no cell at that position")
            if is_series:
                self._changes[owner.at] = []
            self._read(at, labels[key.value], ("POP_TOP",))
        elif owner.kind != "row":
            self._check_plain([owner, key])
        elif not self._is_served(key) or not (is_series or key.value in labels):
            self._prepare_for(key)
            self._changes[at] = [("LOAD_CONST", _item if is_series else _field), ("SWAP", 3), *_call(1)]
        self._stack.append(_UNKNOWN)

    def _call(self, entries: list[_Known], keywords: int) -> None:
        callee, arguments = next((it for it in entries[:2] if it != _UNKNOWN), _UNKNOWN), entries[2:]
        positions = [position for position, it in enumerate(arguments) if it.kind == "row"]
        result = _UNKNOWN
        if callee.kind == "get" and arguments:
            self._check_plain(arguments)
            if not self._is_served(arguments[0]) or keywords or len(arguments) > 2:
                self._prepare_for(arguments[0])
                self._changes[callee.at] = [("LOAD_CONST", _get), ("SWAP", 2)]
        elif callee.kind == "closure":
            self._check_plain(arguments)
            result = _UNKNOWN if callee.value in ("<listcomp>", "<dictcomp>", "<setcomp>") else callee
        elif callee.kind == "name" and any(callee.value is consumer for consumer in _CONSUMERS):
            self._check_plain([it for it in arguments if it.kind != "closure"])
        elif callee.kind == "name" and len(positions) == 1 and positions[0] < len(arguments) - keywords:
            self._check_plain([it for it in arguments if it.kind != "row"])
            try:
                stand_in = self._rewriter.rewritten(callee.value, positions[0], self._depth + 1)
            except NeedsRow as refusal:
                raise refusal if refusal.args[0] else self._refusal(refusal.args[2]) from None
            self._rewriter.originals.append(id(callee.value))
            self._rewriter.need(POSITION, ROWS)
            load, choose = self._steps[callee.at], _chooser(callee.value, stand_in, positions[0])
            self._changes[callee.at] = [("LOAD_CONST", choose), (load.name, load.arg), *_call(0)]
        else:
            self._check_plain(entries)
        self._stack.append(result)

    def _is_served(self, key: _Known) -> bool:
        """Whether a dict does with this key what a Series does, given that it has such a column if the Series has."""
        if key.kind != "constant" or type(key.value) not in (str, int):
            return False
        if key.value in self._rewriter.labels:
            self._rewriter.need(key.value)
            return True
        return type(key.value) is str

    def _prepare_for(self, key: _Known) -> None:
        self._check_plain([key])
        if (
            key.kind == "container"
            or type(key.value) is slice
            or key.kind == "name"
            and not isinstance(key.value, str | int)
        ):
            raise self._refusal("several cells are taken at once")
        self._rewriter.need(POSITION, ROWS, *(() if key.kind == "constant" else self._rewriter.labels))

    def _read(self, at: int, key: str | int, *before: tuple[str]) -> None:
        self._rewriter.need(key)
        self._changes[at] = [*before, ("LOAD_CONST", key), _GET_ITEM]

    def _pop(self, count: int) -> list[_Known]:
        return [self._stack.pop() if self._stack else _UNKNOWN for _ in range(count)][::-1]

    def _pop_plain(self, count: int) -> None:
        self._check_plain(self._pop(count))

    def _check_plain(self, entries: list[_Known]) -> None:
        if any(entry.leads_to_row for entry in entries):
            raise self._refusal("the row is used as a whole, changed or kept")

    def _refusal(self, reason: str) -> NeedsRow:
        return NeedsRow(self._code, self._line, reason)


def _split(step: Any) -> list[Any]:
    """Takes an instruction that does two things apart, and gives the others their older names."""
    opname = getattr(step, "name", None)
    if opname in PAIRS:
        return [Instr(name, arg, location=step.location) for name, arg in zip(PAIRS[step.name], step.arg)]
    if opname in SYNONYMS:
        return [Instr(SYNONYMS[step.name], step.arg, location=step.location)]
    if opname == "LOAD_COMMON_CONSTANT":
        return [Instr("LOAD_CONST", common_constant(step.arg), location=step.location)]
    if opname == "LOAD_GLOBAL" and step.arg[0]:
        place = step.location
        parts = [Instr("PUSH_NULL", location=place), Instr("LOAD_GLOBAL", (False, step.arg[1]), location=place)]
        return parts[::-1] if sys.version_info >= (3, 13) else parts
    return [step]


def _call(count: int) -> list[tuple[Any, ...]]:
    """Calls as a method is called: with one argument more than `count`."""
    return [("PRECALL", count), ("CALL", count)][sys.version_info >= (3, 12) :]


# What the new code calls.


def _item(key: Any, row: dict[Any, Any]) -> Any:
    if isinstance(key, str) or type(key) is int and key in row:
        return row[key]
    return row[ROWS](row[POSITION])[key]


def _field(key: Any, row: dict[Any, Any]) -> Any:
    if type(key) is str and key in row:
        return row[key]
    return row[ROWS](row[POSITION])[key]


def _get(row: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if isinstance(key, str) or type(key) is int and key in row:
        return row.get(key, default)
    return row[ROWS](row[POSITION]).get(key, default)


def _chooser(original: object, stand_in: object, position: int) -> Callable[[Any], Any]:
    """A name may come to hold another function while the rows run, and that one gets a real row."""

    def choose(callee: Any) -> Any:
        return stand_in if callee is original else functools.partial(_call_with_row, callee, position)

    return choose


def _call_with_row(callee: Any, position: int, /, *args: Any, **kwargs: Any) -> Any:
    row = args[position]
    return callee(*args[:position], row[ROWS](row[POSITION]), *args[position + 1 :], **kwargs)
