"""Unmodified Python, CPython's exact answers, native speed."""

from augury._errors import FailedRowsWarning, MalformedRow, NotNative
from augury._native import Vec4, prange
from augury._settings import configure

TYPE_CHECKING = False

# These wait for their first use. `typing` alone takes longer to import than all of the above.
_LATE = dict.fromkeys(["read_csv", "read_jsonl", "read_parquet", "read_text", "from_items", "from_table"], "_readers")
_LATE |= {"Dataset": "_dataset", "Failure": "_report", "Run": "_report"}
_LATE |= {"Builder": "_for_c.builder", "cfunc": "_for_c.cfunc", "export": "_for_c.export"}
_LATE |= {"Jit": "_jit", "Stats": "_jit", "jit": "_jit", "specialize": "_specialize"}
_HOSTS = ("duckdb", "pandas", "polars", "spark")

if TYPE_CHECKING:
    from augury._dataset import Dataset
    from augury._for_c.builder import Builder
    from augury._for_c.cfunc import cfunc
    from augury._for_c.export import export
    from augury._jit import Jit, Stats, jit
    from augury._readers import from_items, from_table, read_csv, read_jsonl, read_parquet, read_text
    from augury._report import Failure, Run
    from augury._specialize import specialize
else:

    def __getattr__(name: str) -> object:
        if name in _HOSTS:
            return __import__(f"augury.{name}", fromlist=[name])
        if name not in _LATE:
            raise AttributeError(f"module 'augury' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"augury.{_LATE[name]}", fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__


del TYPE_CHECKING

__all__ = [
    "Builder",
    "Dataset",
    "FailedRowsWarning",
    "Failure",
    "Jit",
    "MalformedRow",
    "NotNative",
    "Run",
    "Stats",
    "Vec4",
    "cfunc",
    "configure",
    "export",
    "from_items",
    "from_table",
    "jit",
    "prange",
    "read_csv",
    "read_jsonl",
    "read_parquet",
    "read_text",
    "specialize",
]
