"""From any callable to what the compiler starts with: a Python function that takes just C's arguments."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from augury._jit import Jit


def taking_exactly(function: Callable[..., Any], count: int) -> FunctionType:
    if type(function) is Jit:
        function = function.__wrapped__
    if type(function) is FunctionType:
        code = function.__code__
        has_more = code.co_kwonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        if code.co_argcount == count and not has_more:
            return function
    names = ", ".join(f"argument{position}" for position in range(count))
    caller: FunctionType = eval(f"lambda {names}: function({names})", {"function": function})
    caller.__qualname__ = getattr(function, "__qualname__", repr(function))
    caller.__doc__ = function.__doc__ if inspect.isroutine(function) else None
    return caller
