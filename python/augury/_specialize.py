"""`specialize`: a function with some of its arguments compiled in."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from augury import _native
from augury._jit import Jit

Result = TypeVar("Result")


def specialize(function: Callable[..., Result], /, **values: Any) -> Jit[..., Result]:
    """Like `functools.partial` on a deep copy of the values, which are compiled in.

    It is compiled as soon as one call has shown the types. A function under `jit` passes on its other options.
    """
    _, strict, reassociate = function._options if isinstance(function, Jit) else (False, False, False)
    plain = function.__wrapped__ if isinstance(function, Jit) else function
    specialized: Jit[..., Result] = Jit(_native.Frozen(plain, copy.deepcopy(values)), True, strict, reassociate)
    for name in "__module__", "__name__", "__qualname__", "__doc__":
        if hasattr(function, name):
            setattr(specialized, name, getattr(function, name))
    return specialized
