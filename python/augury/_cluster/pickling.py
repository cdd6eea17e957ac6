"""Pickles for the way to the workers and back. An exception arrives as it left: with its cause and its traceback."""

import ast
import io
import itertools
import marshal
import sys
import traceback
from collections.abc import Iterable
from types import CodeType, MemberDescriptorType, TracebackType
from typing import Any

import cloudpickle

from augury._batch import pickled_for_workers
from augury._jit import Jit

Frame = tuple[str, str, tuple[int, ...]]
"""The file, the function, and the first line, last line, first column and last column of what raised."""


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, BaseException):
            return _reduced(value)
        if isinstance(value, Jit):
            return pickled_for_workers(value)
        if isinstance(value, CodeType):
            # cloudpickle would leave out the name of its file.
            return _code, (sys.implementation.cache_tag, marshal.dumps(value))
        return super().reducer_override(value)


def _code(python: str, data: bytes) -> Any:
    if python != sys.implementation.cache_tag:
        raise RuntimeError(f"code for {python} cannot run on {sys.implementation.cache_tag}; use one Python on all")
    return marshal.loads(data)


def _reduced(error: BaseException) -> tuple[Any, ...]:
    """Pickle alone would call the class with `args`, which many constructors refuse or format a second time."""
    kind = type(error)
    state = {"args": tuple(map(_portable, error.args))}
    state |= {name: _portable(value) for name, value in _attributes(error) if value is not error}
    links = error.__cause__, error.__context__, error.__suppress_context__
    arguments = tuple(map(_portable, _builtin_base(kind).__reduce__(error)[1]))
    return _new_error, (kind, arguments), (state, links, list(_frames(error.__traceback__))), None, None, _restore


def _attributes(error: BaseException) -> Iterable[tuple[str, object]]:
    # A traceback's suggestions come from `name`.
    names = ["name", "path"] if isinstance(error, (NameError, AttributeError, ImportError)) else []
    for base in type(error).__mro__:
        if "__slots__" in vars(base):
            names += [name for name, member in vars(base).items() if isinstance(member, MemberDescriptorType)]
    return [*vars(error).items(), *((name, getattr(error, name)) for name in names if hasattr(error, name))]


def _portable(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_portable, value))
    if not isinstance(value, (str, bytes, int, float, BaseException)):
        try:
            cloudpickle.dumps(value)
        except Exception:
            return repr(value)
    return value


def _builtin_base(kind: type[BaseException]) -> Any:
    return next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))


def _new_error(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    base = _builtin_base(kind)
    try:
        error: BaseException = base.__new__(kind, *arguments)
    except TypeError:  # A class of an extension module has to make its own instances.
        return kind(*arguments)
    base.__init__(error, *arguments)
    return error


def _restore(error: BaseException, saved: tuple[dict[str, Any], tuple[Any, ...], list[Frame]]) -> None:
    state, links, frames = saved
    for name, value in state.items():
        object.__setattr__(error, name, value)
    for name, value in zip(("__cause__", "__context__", "__suppress_context__"), links):
        object.__setattr__(error, name, value)
    entry = None
    for frame in reversed(frames):
        entry = _entry(frame, entry)
    BaseException.with_traceback(error, entry)


def _frames(entry: TracebackType | None) -> Iterable[Frame]:
    for _, line in traceback.walk_tb(entry):
        assert entry is not None
        code = entry.tb_frame.f_code
        place = next(itertools.islice(code.co_positions(), max(entry.tb_lasti, 0) // 2, None), (None,))
        known = tuple(number for number in place if number is not None)
        yield code.co_filename, code.co_name, known if len(known) == 4 else (line or 0, line or 0, -1, -1)
        entry = entry.tb_next


def _entry(frame: Frame, following: TracebackType | None) -> TracebackType:
    """Only running code makes a frame, so this runs one name that is at the same place and is not defined."""
    file, function, place = frame
    name = ast.Name("undefined", ast.Load())
    name.lineno, name.end_lineno, name.col_offset, name.end_col_offset = place
    try:
        eval(compile(ast.Expression(name), file, "eval").replace(co_name=function), {"__builtins__": {}})
    except NameError as error:
        made = error.__traceback__ and error.__traceback__.tb_next
    assert made is not None
    return TracebackType(following, made.tb_frame, made.tb_lasti, place[0])
