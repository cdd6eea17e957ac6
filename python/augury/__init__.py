"""Unmodified Python, CPython's exact answers, native speed."""

from augury import _native
from augury._dataset import Dataset, from_items, read_csv, read_text
from augury._errors import FailedRowsWarning, MalformedRow, NotNative
from augury._run import Failure, Run
from augury._settings import configure

if hasattr(_native, "Dispatcher"):
    from augury._jit import Jit, Stats, jit

__all__ = [
    "Dataset",
    "FailedRowsWarning",
    "Failure",
    "Jit",
    "MalformedRow",
    "NotNative",
    "Run",
    "Stats",
    "configure",
    "from_items",
    "jit",
    "read_csv",
    "read_text",
]
