"""Calls an exported function as C would, and compares it with CPython."""

import copy
import ctypes
import math
import subprocess
import warnings

import numpy as np
import pytest

import augury
from augury import _native
from augury._for_c.signature import ELEMENTS, parse

STATUSES = {0: "Ok", 1: "Unsupported"} | {number: name for name, number in _native.statuses()}
FREE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", ctypes.CDLL(None)))

needs_runtime = pytest.mark.skipif(not _native.exported_runtime(), reason="built without the feature exported-runtime")


class Exported:
    """A call gives the results, or the name of the status."""

    def __init__(self, function, signature, folder, **options):
        self.function, self.signature = function, parse(signature)
        augury.export(function, signature, folder / "f.o", name="exported", **options)
        # With no symbol left undefined, nothing can come from the interpreter.
        subprocess.run(["gcc", "-shared", "-Wl,-z,defs", "f.o", "-lm", "-o", "f.so"], cwd=folder, check=True)
        self.entry = ctypes.CDLL(str(folder / "f.so")).exported

    def __call__(self, *arguments):
        passed = [part for pair in zip(arguments, self.signature.parameters) for part in _for_c(*pair)]
        rooms = [_room(kind) for kind in self.signature.results]
        if status := self.entry(*passed, *(ctypes.byref(part) for room in rooms for part in room)):
            return STATUSES[status]
        results = tuple(map(_from_c, rooms, self.signature.results))
        return results[0] if len(results) == 1 else results or None

    def compare(self, *cases):
        for case in cases:
            case = case if type(case) is tuple else (case,)
            ours, theirs = copy.deepcopy(case), copy.deepcopy(case)
            assert _shown((self(*ours), ours)) == _shown((self.in_cpython(*theirs), theirs)), case

    def in_cpython(self, *arguments):
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.function(*arguments)
        except Exception as error:
            return next(base.__name__ for base in type(error).__mro__ if base.__name__ in STATUSES.values())


def _for_c(argument, kind):
    if kind.kind == "number":
        return [ELEMENTS[kind.element][1](argument)]
    if isinstance(argument, np.ndarray):
        lengths = [ctypes.c_int64(length) for length, fixed in zip(argument.shape, kind.lengths) if fixed is None]
        return [ctypes.c_void_p(argument.ctypes.data), *lengths]
    data = argument.encode() if isinstance(argument, str) else argument
    return [data] if kind.kind == "string" else [data, ctypes.c_int64(len(data))]


def _room(kind):
    if kind.kind == "number":
        return [ELEMENTS[kind.element][1]()]
    count = {"array": kind.lengths.count(None), "str": 1, "bytes": 1}.get(kind.kind, 0)
    return [ctypes.c_void_p(), *(ctypes.c_int64() for _ in range(count))]


def _from_c(room, kind):
    first, *lengths = (part.value for part in room)
    if kind.kind == "number":
        return first
    if kind.kind == "array":
        shape = [lengths.pop(0) if fixed is None else fixed for fixed in kind.lengths]
        data = ctypes.string_at(first, math.prod(shape) * np.dtype(kind.element).itemsize)
        result = np.frombuffer(data, kind.element).reshape(shape)
    else:
        data = ctypes.string_at(first, *lengths)
        result = data if kind.kind == "bytes" else data.decode()
    FREE(first)
    return result


def _shown(value):
    if isinstance(value, np.ndarray | np.generic):
        return _shown(value.tolist())
    return [_shown(item) for item in value] if isinstance(value, list | tuple) else repr(value)
