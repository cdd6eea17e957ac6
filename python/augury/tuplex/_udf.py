"""Makes a function of Augury's rows from one that expects Tuplex's. The compiler inlines what is put between them."""

import inspect
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any, NamedTuple, Self

from augury._rows import unknown_column
from augury._steps import name_of
from augury.tuplex._uses import Whole, free_variables, uses

Function = Callable[..., Any]


class Column(NamedTuple):
    name: str
    """Empty if it has none. Several columns may have the same."""
    key: str
    """Where its cell is in the dict that Augury sees."""


class Row(tuple[Any, ...]):
    """For a function that may both index its row by name and use it as a tuple."""

    _names: tuple[str, ...]

    def __new__(cls, cells: tuple[Any, ...], names: tuple[str, ...]) -> Self:
        self = super().__new__(cls, cells)
        self._names = names
        return self

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if not key or key not in self._names:
                raise KeyError(unknown_column(key, filter(None, self._names)))
            key = self._names.index(key)
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def frozen(function: Function) -> Function:
    """A copy that keeps today's globals and free variables. Tuplex pickles a function as it gets it, so lambdas that
    are made in a loop each keep their own value of its variable."""
    if not callable(function):
        raise TypeError(f"a UDF must be a function, not {function!r}")
    if not isinstance(function, FunctionType):
        return function
    code, values = function.__code__, free_variables(function)
    cells = tuple(CellType(values[name]) if name in values else CellType() for name in code.co_freevars)
    copy = FunctionType(code, dict(function.__globals__), function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def over_columns(function: Function, columns: Sequence[Column], is_fold: bool = False) -> Function:
    """For rows that are dicts of `columns`. A fold takes its total first."""
    function = frozen(function)
    names, cells = tuple(column.name for column in columns), [cell(column) for column in columns]
    count, used = 1 if is_fold else _parameter_count(function), uses(function, int(is_fold))
    places: dict[Any, int] = {name: names.index(name) for name in names if name}
    if len(cells) > 1:
        places |= {index: index for index in range(-len(cells), len(cells))}
    whole = f"({''.join(f'{text}, ' for text in cells)})"

    if count != 1 and len(cells) == 1:
        arguments = f"*unpacked({cells[0]})"
    elif count != 1:
        if cells and count not in (None, len(cells)):
            raise TypeError(f"{name_of(function)} takes {count} parameters, but the rows have {len(cells)} columns")
        arguments = ", ".join(cells)
    elif used and used <= places.keys():
        arguments = f"{{{', '.join(f'{key!r}: {cells[places[key]]}' for key in sorted(used, key=repr))}}}"
    elif len(cells) == 1:
        arguments = cells[0]
    elif not any(names) or _is_positional(used):
        arguments = whole
    else:
        return _lambda(function, is_fold, "without_rows(f({}))", f"Row({whole}, {names!r})")
    return _lambda(function, is_fold, "f({})", arguments)


def over_values(function: Function, is_fold: bool = False) -> Function:
    """For rows that are whatever a function returned."""
    function = frozen(function)
    used = uses(function, int(is_fold))
    if not is_fold and _parameter_count(function) != 1:
        return _lambda(function, is_fold, "f({})", "*unpacked(plain(row))")
    if used and all(isinstance(use, str) for use in used):
        return function
    if _is_positional(used):
        return _lambda(function, is_fold, "f({})", "plain(row)")
    call = "without_rows(f({0}Row(plain(row), tuple(row)))) if is_record(row) and len(row) > 1 else f({0}plain(row))"
    return _lambda(function, is_fold, call, "")


def cell(column: Column) -> str:
    return f"row[{column.key!r}]"


def of_row(expression: str, name: str, **values: object) -> Function:
    """A function of `row`. Names get into `expression` only through `repr`."""
    return _evaluated(f"lambda row: {expression}", name, values)


def is_record(value: Any) -> bool:
    """Whether the value is a dict that stands for named columns."""
    return type(value) is dict and len(value) > 0 and all(type(key) is str for key in value)


def plain(value: Any) -> Any:
    """A value as a row: a tuple of cells, or the cell itself if there is just one."""
    if not is_record(value):
        return value
    cells = tuple(value.values())
    return cells[0] if len(cells) == 1 else cells


def _unpacked(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _without_rows(value: Any) -> Any:
    if type(value) in (Row, tuple):
        return tuple(map(_without_rows, value))
    return value


def _is_positional(used: set[Any]) -> bool:
    return all(use is Whole.AS_TUPLE or isinstance(use, int) for use in used)


def _parameter_count(function: Function) -> int | None:
    """How many positional arguments it needs. None if it takes any number, and needs none."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return 1
    count = sum(it.kind <= it.POSITIONAL_OR_KEYWORD and it.default is it.empty for it in parameters)
    is_open = isinstance(function, FunctionType) and any(it.kind == it.VAR_POSITIONAL for it in parameters)
    return count or (None if is_open else 1)


def _lambda(function: Function, is_fold: bool, call: str, arguments: str) -> Function:
    total = "total, " * is_fold
    return _evaluated(f"lambda {total}row: {call.format(total + arguments)}", name_of(function), {"f": function})


def _evaluated(text: str, name: str, values: dict[str, object]) -> Function:
    helpers = {"Row": Row, "is_record": is_record, "plain": plain, "unpacked": _unpacked, "without_rows": _without_rows}
    function: Function = eval(compile(text, "<tuplex>", "eval"), {"__name__": __name__, **helpers, **values})
    function.__name__ = name
    return function
