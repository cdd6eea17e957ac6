"""`cfunc`: a function as a pointer that C can call."""

from __future__ import annotations

import ctypes
import dis
import functools
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

from augury import _native
from augury._for_c.adapting import taking_exactly
from augury._for_c.signature import Signature, Type, of_function
from augury._jit import Stats, jit

if TYPE_CHECKING:
    from augury._explain import Explanation


@overload
def cfunc(function: Callable[..., Any], signature: str | None = None, *, on_error: float | None = None) -> CFunc: ...
@overload
def cfunc(function: str | None = None, *, on_error: float | None = None) -> Callable[[Callable[..., Any]], CFunc]: ...
def cfunc(function: Any = None, signature: str | None = None, *, on_error: float | None = None) -> Any:
    """Gives `function` a pointer that C can call. With no function, gives a decorator.

    signature: such as "double(double, double*)". If it is left out, it comes from the annotations.
    on_error: what C gets after an exception, which goes to `sys.unraisablehook`. By default NaN for a float, or zero.
    """
    if function is None or (isinstance(function, str) and signature is None):
        return functools.partial(cfunc, signature=signature if function is None else function, on_error=on_error)
    return CFunc(function, of_function(function, signature), on_error)


class CFunc:
    """A function that C can call, from any thread. A call from Python is that of `jit`."""

    __name__: str
    ctypes: Any
    """The function as ctypes has it, and as `scipy.LowLevelCallable` takes it. It keeps the code alive."""
    address: int
    """The same for C. It is valid for as long as this object or `ctypes` lives."""

    def __init__(self, function: Callable[..., Any], signature: Signature, on_error: float | None) -> None:
        signature.demand("a cfunc", {"number", "pointer", "string", "address"}, {"number", "address"})
        if len(signature.results) > 1:
            raise TypeError(f"a cfunc has at most one result, and {signature} has more; store the others by pointers")
        self.__name__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self._signature, self._jit = signature, jit(function, eager=True)
        plain = taking_exactly(function, len(signature.parameters))
        self._callback = _native.Callback(
            self._jit,
            plain if _may_skip_objects(plain, signature) else None,
            replace(signature, parameters=tuple(map(_passed, signature.parameters))),
            [_class_of(parameter) for parameter in signature.parameters],
            signature.fallback(on_error),
            self.__name__,
        )
        self.address = self._callback.address
        self.ctypes = signature.in_ctypes()(self.address)
        self.ctypes._keeper = self._callback

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._jit(*arguments, **keywords)

    def stats(self) -> Stats:
        """How the calls so far were run."""
        stats = self._jit.stats()
        return stats._replace(native=stats.native + self._callback.shortcuts_taken)

    def explain(self) -> Explanation:
        """The report of `jit`, on the calls that have needed the GIL."""
        return self._jit.explain()

    def __repr__(self) -> str:
        return f"<cfunc {self.__name__}: {self._signature}>"


def _passed(kind: Type) -> Type:
    return kind if kind.kind == "number" else replace(kind, kind="pointer")


def _class_of(kind: Type) -> Any:
    """A `char*` that is not const is there to be written to, and may have no zero at its end."""
    return ctypes.POINTER(ctypes.c_char) if kind.kind == "pointer" and kind.spelling == "char" else kind.in_ctypes()[0]


def _may_skip_objects(function: FunctionType, signature: Signature) -> bool:
    """Whether each parameter that is used is a number or a pointer to numbers, as exported code has them too."""
    code = function.__code__
    used = set(code.co_cellvars)
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.haslocal:
            used.update(instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval])
    kinds = (kind for name, kind in zip(code.co_varnames, signature.parameters) if name in used)
    return all(kind.kind == "number" or kind.spelling not in ("char", "void") for kind in kinds)
