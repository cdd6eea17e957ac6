"""What a `Builder` compiles to."""

import builtins
import ctypes
import struct
from typing import Any

from augury import _backend, _native
from augury._for_c.signature import ELEMENTS, Signature, Type, word_of

_ERRORS = {number: name for name, number in _native.statuses()}
_MESSAGES = {
    "IndexError": "an index is outside its array",
    "OverflowError": "a number does not fit its type",
    "ValueError": "a pointer is null, or a number is outside the domain of an operation",
    "ZeroDivisionError": "division by zero",
}


def _raise(status: int) -> None:
    name = _ERRORS[status]
    raise getattr(builtins, name)(_MESSAGES[name])


# ctypes hands what a callback raises to `sys.unraisablehook`.
_REPORT = ctypes.CFUNCTYPE(None, ctypes.c_int)(_raise)


class Built:
    """A function in machine code. It never needs the GIL, and a call from Python lets go of it."""

    ctypes: Any
    """The function as ctypes has it. It keeps the code alive. An error goes to `sys.unraisablehook`."""
    address: int
    """The same for C. It is valid for as long as this object or `ctypes` lives."""

    def __init__(self, name: str, signature: Signature, ir: str, llvm_ir: str, has_stores: bool) -> None:
        self.__name__, self._signature, self._has_stores = name, signature, has_stores
        self._ir, self._llvm_ir = ir, llvm_ir
        symbols = {"augury.failed": ctypes.cast(_REPORT, ctypes.c_void_p).value or 0}
        entry, keeper = _backend.load(_backend.compile_unit(llvm_ir, True), symbols, "entry")
        address_of = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_bool)(entry)
        self.address = address_of(True)
        self.ctypes = signature.in_ctypes()(self.address)
        self.ctypes._keeper = keeper
        self._checked = ctypes.CFUNCTYPE(ctypes.c_int)(address_of(False))
        self._checked.argtypes = None  # type: ignore[assignment]
        self._keeper = keeper

    def __call__(self, *arguments: Any) -> Any:
        """Raises where the function meets an error. A pointer or an array is given as a buffer, such as NumPy's."""
        parameters = self._signature.parameters
        if len(arguments) != len(parameters):
            raise TypeError(f"{self.__name__} is {self._signature}, and was given {len(arguments)} arguments")
        passed = []
        for position, (argument, kind) in enumerate(zip(arguments, parameters), 1):
            passed += self._for_c(argument, kind, f"argument {position} of {self.__name__}")
        results = [ELEMENTS[result.element][1]() for result in self._signature.results]
        if status := self._checked(*passed, *map(ctypes.byref, results)):
            _raise(status)
        return results[0].value if results else None

    def _for_c(self, argument: Any, kind: Type, role: str) -> list[Any]:
        element = ELEMENTS[kind.element][1]
        if kind.kind == "number":
            word_of(bool(argument) if type(argument).__name__ == "bool" else argument, kind, role)
            return [element(argument)]
        if kind.kind != "array" and (argument is None or isinstance(argument, ctypes.POINTER(element))):
            return [argument]
        if kind.spelling == "char" and kind.kind != "array" and type(argument) is bytes and not self._writes(kind):
            return [argument]
        try:
            view = memoryview(argument)
        except TypeError:
            raise TypeError(f"{role} must be a buffer of {kind.element}, not {type(argument).__name__!r}") from None
        if not _holds(view, kind) or not view.c_contiguous or (kind.lengths and view.ndim != 1):
            raise TypeError(f"{role} must be a buffer of {kind.element}, whose items lie side by side in one row")
        if view.readonly and self._writes(kind):
            raise TypeError(f"{role} must be writable, since its type is not const")
        length = view.nbytes // view.itemsize
        if kind.lengths not in ((), (None,), (length,)):
            raise ValueError(f"{role} must have {kind.lengths[0]} items, not {length}")
        room = element * length
        items = room.from_buffer_copy(view) if view.readonly else room.from_buffer(view)
        return [items, ctypes.c_int64(length)] if kind.lengths == (None,) else [items]

    def _writes(self, kind: Type) -> bool:
        return self._has_stores and not kind.is_const

    def ir(self) -> str:
        """The function in Augury's typed SSA, after the passes."""
        return self._ir

    def llvm_ir(self) -> str:
        """The function as it was given to LLVM."""
        return self._llvm_ir

    def __repr__(self) -> str:
        return f"<built function {self.__name__}: {self._signature}>"


def _holds(view: memoryview, kind: Type) -> bool:
    own = ELEMENTS[kind.element][1]
    letter = view.format.lstrip("@=" + ("<" if struct.pack("=h", 1)[0] else ">"))
    sorts = ["bBc"] * (kind.spelling == "char") + ["bhilqn", "BHILQN", "fd", "?"]
    is_alike = len(letter) == 1 and any(letter in sort and own._type_ in sort for sort in sorts)
    return is_alike and view.itemsize == ctypes.sizeof(own)
