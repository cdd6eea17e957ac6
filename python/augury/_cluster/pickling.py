"""Pickles for the way to the workers and back: a table of all the exceptions in a value, and then the value."""

import io
import marshal
import pickle
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle

from augury._batch import pickled_for_workers
from augury._cluster.errors import Packer, Unpacker
from augury._jit import Jit


def dumps(value: object) -> bytes:
    packer = Packer(_dumps)
    data = _dumps(value, packer.number)
    return pickle.dumps(packer.records()) + data


def loads(data: bytes) -> Any:
    file = io.BytesIO(data)
    errors = Unpacker(pickle.load(file), lambda part, error_of: _Unpickler(io.BytesIO(part), error_of).load()).errors()
    return _Unpickler(file, errors.get).load()


def _dumps(value: object, number_of: Callable[[BaseException], int]) -> bytes:
    file = io.BytesIO()
    _Pickler(file, number_of).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, number_of: Callable[[BaseException], int]) -> None:
        super().__init__(file)
        self._number_of = number_of

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, BaseException):
            return _error_of, (self._number_of(value),)
        if isinstance(value, Jit):
            return pickled_for_workers(value)
        if isinstance(value, CodeType):
            # cloudpickle would leave out the name of its file.
            return _code, (sys.implementation.cache_tag, marshal.dumps(value))
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, error_of: Callable[[int], object]) -> None:
        super().__init__(file)
        self._error_of = error_of

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._error_of if found is _error_of else found


def _error_of(number: int) -> BaseException:
    """Only its name is used. Pickle's persistent ids would cost a call for every object of every row."""
    raise pickle.UnpicklingError(f"only `loads` knows the exception with the number {number}")


def _code(python: str, data: bytes) -> Any:
    if python != sys.implementation.cache_tag:
        raise RuntimeError(f"code for {python} cannot run on {sys.implementation.cache_tag}; use one Python on all")
    return marshal.loads(data)
