"""Unmodified Python, CPython's exact answers, native speed."""

from importlib import import_module
from typing import TYPE_CHECKING

from augury._errors import FailedRowsWarning, MalformedRow, NotNative
from augury._jit import Jit, Stats, jit
from augury._native import Vec4, prange
from augury._settings import configure

# Pipelines take longer to import than all the rest, so they wait for their first use.
_LATE = {"Dataset": "_dataset", "from_items": "_dataset", "read_csv": "_dataset", "read_text": "_dataset"}
_LATE |= {"from_table": "_dataset", "read_jsonl": "_dataset", "read_parquet": "_dataset"}
_LATE |= {"Failure": "_report", "Run": "_report"}

if TYPE_CHECKING:
    from augury._dataset import Dataset, from_items, from_table, read_csv, read_jsonl, read_parquet, read_text
    from augury._report import Failure, Run
else:

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module 'augury' has no attribute {name!r}")
        return getattr(import_module(f"augury.{_LATE[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Dataset",
    "FailedRowsWarning",
    "Failure",
    "Jit",
    "MalformedRow",
    "NotNative",
    "Run",
    "Stats",
    "Vec4",
    "configure",
    "from_items",
    "from_table",
    "jit",
    "prange",
    "read_csv",
    "read_jsonl",
    "read_parquet",
    "read_text",
]
