"""A description of a value that differs wherever a program could tell two values apart, other than by identity."""

import collections
import ctypes
import datetime
import re
import struct
import sys


def fingerprint(value):
    """Covers exact types, the bits of floats, the order of dicts and sets, and which mutable parts are one object."""
    return _describe(value, {})


def _describe(value, seen):
    kind = type(value)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if isinstance(value, list | dict | set | bytearray | collections.deque) or _is_instance(value):
        if id(value) in seen:
            return ("alias", seen[id(value)][0])
        # The value is kept, so that no temporary object gets its address.
        seen[id(value)] = (len(seen), value)
    return (name, _contents(value, lambda part: _describe(part, seen)))


def _contents(value, describe):
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        data = [describe(item) for item in value.flat] if value.dtype.hasobject else value.tobytes()
        strides = [stride for stride, length in zip(value.strides, value.shape) if length > 1 and value.size]
        return (str(value.dtype), value.shape, strides, value.flags.writeable, value.flags.owndata, data)
    if isinstance(value, ctypes.Array | ctypes.Structure):
        return bytes(value)
    if isinstance(value, float):
        return (repr(value), struct.pack(">d", value).hex())
    if isinstance(value, complex):
        return (describe(value.real), describe(value.imag))
    if isinstance(value, int):
        # Python refuses to print a very long int in decimal.
        return int(value) if value.bit_length() < 1000 else hex(value)
    if isinstance(value, str | bytes | bytearray):
        return value[:]
    if isinstance(value, dict):
        items = [(describe(key), describe(item)) for key, item in value.items()]
        return (value.default_factory, items) if isinstance(value, collections.defaultdict) else items
    if isinstance(value, collections.deque):
        return (value.maxlen, [describe(item) for item in value])
    if isinstance(value, list | tuple | set | frozenset):
        return [describe(item) for item in value]
    if isinstance(value, re.Match):
        return (value.re, value.string, value.pos, value.endpos, value.lastindex, value.regs)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | datetime.tzinfo):
        return repr(value)
    if isinstance(value, BaseException):
        return describe(value.args)
    if _is_instance(value):
        return describe(vars(value))
    return re.sub(r" (at|@) 0x[0-9a-f]+", "", repr(value))


def _is_instance(value):
    """Whether the value is of a class written in Python that leaves its repr to `object`."""
    return type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__")
