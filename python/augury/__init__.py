"""Unmodified Python, CPython's exact answers, native speed."""

from augury import _native
from augury._errors import NotNative
from augury._settings import configure

if hasattr(_native, "Dispatcher"):
    from augury._jit import Jit, Stats, jit

__all__ = [
    "Jit",
    "NotNative",
    "Stats",
    "configure",
    "jit",
]
