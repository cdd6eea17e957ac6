"""The values of a `Builder`, and the instructions that each of their operators stands for."""

from __future__ import annotations

import ctypes
import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias

from augury import _native
from augury._for_c.signature import ELEMENTS, Type, parse_type, word_of

if TYPE_CHECKING:
    Operator: TypeAlias = Callable[["Value", "Operand"], "Value"]

Operand: TypeAlias = "Value | int | float"

INT, FLOAT, BOOL = map(parse_type, ["int64", "double", "bool"])

_STATUSES = dict(_native.statuses())
_COMPARISONS = {"<": "Less", "<=": "LessOrEqual", "==": "Equal", "!=": "NotEqual", ">": "Greater"}
_COMPARISONS |= {">=": "GreaterOrEqual"}
_ARITHMETIC = {"+": "Add", "-": "Subtract", "*": "Multiply"}
_LOGIC = {"&": "And", "|": "Or", "^": "Xor"}
_OF_ONE = "acos acosh asin asinh atan atanh cos cosh erf erfc exp expm1 log log10 log1p log2 sin sinh tan tanh".split()
_FUNCTIONS = {name: (f"Libm.{name}", 1) for name in _OF_ONE} | {"sqrt": ("Float.Sqrt", 1), "fabs": ("Float.Abs", 1)}
_FUNCTIONS |= {name: (f"Libm.{name}", 2) for name in ("atan2", "fmod", "pow")}
_ROUNDINGS = {"floor": "Float.Floor", "ceil": "Float.Ceil", "trunc": "Float.Truncate"}


def _operator(symbol: str, is_reflected: bool = False) -> Operator:
    def apply(self: Value, other: Operand) -> Value:
        operands = [self._emitter.take(self), self._emitter.take(other)]
        return self._emitter.binary(symbol, *(reversed(operands) if is_reflected else operands))

    return apply


def _in_place(symbol: str) -> Operator:
    def apply(self: Any, other: Operand) -> Any:
        self.set(_operator(symbol)(self, other))
        return self

    return apply


class Value:
    """An int, a float, a bool, a pointer or an array, as the function will have it when it runs."""

    # NumPy's scalars then leave their operators to this class.
    __array_ufunc__ = None

    def __init__(self, emitter: Emitter, kind: Type, id: int, length: Value | None = None) -> None:
        self._emitter, self._type, self._id, self._length = emitter, kind, id, length

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]

    def __neg__(self) -> Value:
        return self._emitter.unary("-", self._emitter.take(self))

    def __abs__(self) -> Value:
        return self._emitter.unary("abs", self._emitter.take(self))

    def __invert__(self) -> Value:
        """Of a bool, its opposite."""
        return self._emitter.unary("~", self._emitter.take(self))

    def __getitem__(self, index: Operand) -> Value:
        """A load."""
        return self._emitter.load(self._emitter.address(self, index), self._type)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        """A store."""
        if self._type.is_const:
            raise TypeError(f"nothing can be stored through {self._type}")
        self._emitter.store(self._emitter.address(self, index), self._type, value, "an item")
        self._emitter.has_stores = True

    @property
    def length(self) -> Value:
        """How many items an array has."""
        if self._length is None:
            raise TypeError(f"only an array has a length, and this is {self._type}")
        return self._length

    def __bool__(self) -> NoReturn:
        raise TypeError("a value is not known until the function runs; use branch or select, and & | ~ on conditions")

    def __iter__(self) -> NoReturn:
        raise TypeError("a value cannot be iterated over; build a loop from blocks")

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} of type {self._type}>"


class Variable(Value):
    """A place that may be assigned many times. As an operand, it is what it holds at that point."""

    def set(self, value: Operand) -> None:
        self._emitter.write(self._id, self._emitter.fit(self._emitter.take(value), self._type, "a variable"))

    def get(self) -> Value:
        """What it holds now, whatever is assigned later."""
        return self._emitter.take(self)

    if TYPE_CHECKING:

        def __iadd__(self, other: Operand) -> Self: ...

    else:
        __iadd__ = _in_place("+")
    __isub__, __imul__, __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ["-", "*", "/", "//", "%"])
    __iand__, __ior__, __ixor__, __ilshift__, __irshift__ = map(_in_place, ["&", "|", "^", "<<", ">>"])


def _held(kind: Type) -> Type:
    """The type of a value that has been read from a place of this one."""
    if kind.kind != "number":
        return kind
    return BOOL if kind.element == "bool" else FLOAT if kind.element.startswith("float") else INT


def _register(kind: Type) -> str:
    return {FLOAT: "float", BOOL: "bool"}.get(_held(kind), "int")


class Emitter:
    """Checks types, and writes instructions where the builder is."""

    def __init__(self, sketch: _native.Sketch, position: Callable[[], int], go_on_at: Callable[[int], None]) -> None:
        self._sketch, self._position, self._go_on_at = sketch, position, go_on_at
        self.has_stores = False

    def arguments(self, parameters: tuple[Type, ...]) -> tuple[tuple[Value, ...], Value]:
        """The values of the parameters, and the address of the result."""
        values, count = [], 0
        for kind in parameters:
            value, count = Value(self, _held(kind), count), count + 1
            if kind.lengths == (None,):
                value._length, count = Value(self, INT, count), count + 1
                self._check(value._length >= 0, "ValueError")
            elif kind.lengths:
                value._length = self.take(kind.lengths[0])
            elif kind.kind == "number" and kind.element == "uint64":
                self._check(value >= 0, "OverflowError")
            values.append(value)
        return tuple(values), Value(self, INT, count)

    def take(self, operand: Any) -> Value:
        if isinstance(operand, Value):
            if operand._emitter is not self:
                raise ValueError(f"{operand!r} belongs to another builder")
            if not isinstance(operand, Variable):
                return operand
            read = self._sketch.read(self._position(), operand._id, _register(operand._type))
            return Value(self, _held(operand._type), read)
        if not isinstance(operand, numbers.Real):
            raise TypeError(f"an operand is a builder's value or a number, not {type(operand).__name__!r}")
        kind = BOOL if isinstance(operand, bool) else INT if isinstance(operand, numbers.Integral) else FLOAT
        return Value(self, kind, self._sketch.literal(_register(kind), word_of(operand, kind, "a constant")))

    def write(self, variable: int, value: Value) -> None:
        self._sketch.write(self._position(), variable, value._id)

    def _emit(self, op: str, kind: Type, *operands: Operand) -> Value:
        ids = [self.take(operand)._id for operand in operands]
        return Value(self, kind, self._sketch.emit(self._position(), op, ids, _register(kind)))

    def _check(self, condition: Value, error: str) -> None:
        passed, failed = self._sketch.fork(self._position(), condition._id, True)
        self._sketch.leave(failed, _STATUSES[error])
        self._go_on_at(passed)

    def _is_finite(self, number: Value) -> Value:
        return self._emit("IsFinite", BOOL, number)

    def fit(self, value: Value, wanted: Type, role: str) -> Value:
        """The value as a place of some type takes it. An int does for a float."""
        own = value._type
        if wanted.kind != "number":
            if own.kind != "number" and own.element == wanted.element and own.is_const <= wanted.is_const:
                return Value(self, wanted, value._id)
        elif own == _held(wanted) or (own, _held(wanted)) == (INT, FLOAT):
            return self.convert(value, wanted)
        raise TypeError(f"{role} must be {wanted}, not {own}" + "; see convert" * (own.kind == wanted.kind == "number"))

    def convert(self, value: Value, wanted: Type) -> Value:
        own, held = value._type, _held(wanted)
        if own.kind != "number":
            raise TypeError(f"convert takes a number, not {own}")
        if held == BOOL:
            return value if own == BOOL else value != 0
        if (own, held) == (FLOAT, INT):
            self._check(value == value, "ValueError")
            self._check((value >= -(2.0**63)) & (value < 2.0**63), "OverflowError")
        if own != held:
            value = self._emit("Convert", held, value)
        if wanted.element == "float32":
            wide, value = value, self._emit("Narrow.float32", FLOAT, value)
            self._check(self._is_finite(wide) == self._is_finite(value), "OverflowError")
        elif held == INT and wanted.element != "int64":
            least, greatest = wanted.bounds()
            self._check((value >= least) & (value <= min(greatest, 2**63 - 1)), "OverflowError")
        return value

    def _alike(self, a: Value, b: Value) -> tuple[Value, Value]:
        if {a._type, b._type} == {INT, FLOAT}:
            return self.convert(a, FLOAT), self.convert(b, FLOAT)
        return a, b

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        yes, no = self._alike(yes, no)
        if yes._type != no._type or yes._type.kind == "array":
            raise TypeError(f"select takes two numbers or pointers of one type, not {yes._type} and {no._type}")
        return self._emit("Select", yes._type, condition, yes, no)

    def unary(self, symbol: str, a: Value) -> Value:
        if a._type == FLOAT and symbol != "~":
            return self._emit("Float.Negate" if symbol == "-" else "Float.Abs", FLOAT, a)
        if symbol == "~" and a._type in (INT, BOOL):
            return a ^ (-1 if a._type == INT else True)
        if a._type != INT:
            raise TypeError(f"{symbol} does not take {a._type}")
        return 0 - a if symbol == "-" else self.select(a < 0, 0 - a, a)

    def binary(self, symbol: str, a: Value, b: Value) -> Value:
        given = f"{a._type} and {b._type}"
        if a._type.kind != "number" and b._type == INT and symbol in "+-":
            pointer = replace(a._type, kind="pointer", lengths=())
            return Value(self, pointer, self._moved(a, b if symbol == "+" else -b)._id)
        a, b = self._alike(a, b)
        kind = a._type if a._type == b._type else None
        if symbol in _COMPARISONS and kind:
            return self._emit(f"Compare.{_COMPARISONS[symbol]}", BOOL, a, b)
        if symbol in _LOGIC and kind in (INT, BOOL):
            return self._emit(f"Int.{_LOGIC[symbol]}", a._type, a, b)
        if symbol == "/" and kind in (INT, FLOAT):
            self._check(b != 0, "ZeroDivisionError")
            return self._emit("Float.Divide", FLOAT, self.convert(a, FLOAT), self.convert(b, FLOAT))
        if symbol in _ARITHMETIC and kind == FLOAT:
            return self._emit(f"Float.{_ARITHMETIC[symbol]}", FLOAT, a, b)
        if kind != INT:
            raise TypeError(f"{symbol} does not take {given}")
        if symbol in _ARITHMETIC:
            self._check(~self._emit(f"Overflows.{_ARITHMETIC[symbol]}", BOOL, a, b), "OverflowError")
            return self._emit(f"Int.{_ARITHMETIC[symbol]}", INT, a, b)
        return self._divide(symbol, a, b) if symbol in ("//", "%") else self._shift(symbol, a, b)

    def _divide(self, symbol: str, a: Value, b: Value) -> Value:
        self._check(b != 0, "ZeroDivisionError")
        if symbol == "//":
            self._check((a != -(2**63)) | (b != -1), "OverflowError")
        else:
            b = self.select(b == -1, self.take(1), b)
        # The machine rounds towards zero, which is up where the remainder's sign is not the divisor's.
        remainder = self._emit("Int.Remainder", INT, a, b)
        was_rounded_up = (remainder != 0) & ((remainder ^ b) < 0)
        value, step = (remainder, b) if symbol == "%" else (self._emit("Int.Divide", INT, a, b), self.take(-1))
        return self.select(was_rounded_up, self._emit("Int.Add", INT, value, step), value)

    def _shift(self, symbol: str, a: Value, b: Value) -> Value:
        self._check(b >= 0, "ValueError")
        steps = self.select(b < 64, b, self.take(63))
        if symbol == ">>":
            return self._emit("Int.ShiftRight", INT, a, steps)
        shifted = self._emit("Int.ShiftLeft", INT, a, steps)
        is_whole = self._emit("Int.ShiftRight", INT, shifted, steps) == a
        self._check(is_whole & ((b < 64) | (a == 0)), "OverflowError")
        return shifted

    def call(self, function: Any, operands: list[Value]) -> Value:
        name = getattr(function, "__name__", "")
        op, count = _FUNCTIONS.get(name, (_ROUNDINGS.get(name), 1))
        if op is None or getattr(math, name) is not function:
            known = ", ".join(sorted([*_FUNCTIONS, *_ROUNDINGS]))
            raise ValueError(f"call takes one of these functions of math, not {function!r}: {known}")
        if len(operands) != count:
            raise TypeError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(operands)}")
        if name in _ROUNDINGS and operands[0]._type == INT:
            return operands[0]
        floats = [self.fit(operand, FLOAT, f"an argument of {name}") for operand in operands]
        result = self._emit(op, FLOAT, *floats)
        if name in _ROUNDINGS:
            return self.convert(result, INT)
        # As in `math`, a NaN or an infinity may only be passed on.
        self._check((result == result) | (floats[0] != floats[0]) | (floats[-1] != floats[-1]), "ValueError")
        is_plain = self._is_finite(result) | ~self._is_finite(floats[0]) | ~self._is_finite(floats[-1])
        if name == "pow":
            self._check(is_plain | (floats[0] != 0), "ValueError")
        self._check(is_plain, "OverflowError" if name in ("cosh", "exp", "expm1", "pow", "sinh") else "ValueError")
        return result

    def _moved(self, start: Value, count: Value) -> Value:
        size = self.take(ctypes.sizeof(ELEMENTS[start._type.element][1]))
        return self._emit("Int.Add", INT, start, self._emit("Int.Multiply", INT, count, size))

    def address(self, items: Value, index: Operand) -> Value:
        start = self.take(items)
        if start._type.kind == "number":
            raise TypeError(f"only a pointer or an array has items, and this is {start._type}")
        position = self.fit(self.take(index), INT, "an index")
        if start._length is None:
            self._check(self._emit("Compare.NotEqual", BOOL, start, 0), "ValueError")
        else:
            self._check(self._emit("Below", BOOL, position, start._length), "IndexError")
        return self._moved(start, position)

    def load(self, address: Value, of: Type) -> Value:
        item = self._emit(f"Load.{of.element}", _held(Type("number", of.element)), address)
        if of.element == "uint64":
            self._check(item >= 0, "OverflowError")
        return item

    def store(self, address: Value, of: Type, value: Operand, role: str) -> None:
        item = self.fit(self.take(value), Type("number", of.element, of.spelling), role)
        self._emit(f"Store.{of.element}", INT, address, item)
