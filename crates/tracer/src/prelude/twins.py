"""Twins of the builtins that consume an iterable or call a key function.

Each does what its builtin does, step for step: the same calls in the same order, the same errors, and items released
at the same moments. Where an error is due, it has the builtin raise it.
"""

import functools
import math
import sys
from collections import Counter, _count_elements

TWINS = {}
_MISSING = object()

SEVERAL = range(8)
"""The positions that a twin with `*iterables` iterates over."""

UNDER_CURSORS = ("dict", "collections.Counter", "collections.defaultdict", "set", "frozenset", "collections.deque")
"""The types whose iterators can fail at any step, so that the compiler's own `zip` does not take them."""

ONLY_ITERATING = "list tuple set sorted sum min max any all enumerate zip list.extend".split()
"""The builtins that ask nothing of an iterable but its iterator and its length."""

# What the compiler answers when a twin asks for the type of an iterator or a view.
SomeIterator = type(iter([]))
SomeView = type({}.keys())
NoneType = type(None)


class Twin:
    """Declares a twin of the builtin `name`. Of several, the first that has room for the arguments is used."""

    def __init__(self, name, *iterates, lazy=False, restless=False, always=False, used_for=None):
        self.iterates, self.is_lazy, self.is_always_used = iterates, lazy, always
        self.is_restless, self.takes_instances = restless, name in ONLY_ITERATING
        self.is_used_for = list((used_for or {}).items())
        TWINS.setdefault(name, []).append(self)

    def __call__(self, function):
        self.function = function
        has_rest = function.__code__.co_flags & 4
        self.room = sys.maxsize if has_rest else function.__code__.co_argcount
        return function


def _raising(error):
    """An iterator that raises `error`. A library function that is given it adds its frame to the traceback."""
    finished = (item for item in ())
    finished.close()
    return map(finished.throw, [error])


_raising = functools.partial(_raising)


@Twin("list", 0)
def list_twin(iterable=(), /):
    if type(iterable) is range and (iterable.stop - iterable.start) // iterable.step > 1 << 28:
        return list(iterable)
    items = []
    for item in iterable:
        items.append(item)
    return items


@Twin("tuple", 0)
def tuple_twin(iterable=(), /):
    return tuple(list(iterable))


@Twin("set", 0)
def set_twin(iterable=(), /):
    items = set()
    for item in iterable:
        items.add(item)
        del item
    return items


@Twin("dict", 0)
def dict_twin(iterable=(), /):
    if hasattr(iterable, "keys"):
        return dict(iterable)
    result = {}
    index = 0
    for pair in iterable:
        if type(pair) is tuple and len(pair) == 2:
            result[pair[0]] = pair[1]
        else:  # An error names the pair's index.
            result.update([(_MISSING, None)] * index + [pair])
            result.pop(_MISSING, None)
        index += 1
        del pair
    return result


@Twin("collections.Counter", 0)
def counter_twin(iterable=None, /):
    if iterable is None or hasattr(iterable, "keys"):
        return Counter(iterable)
    counts = Counter()
    try:
        for item in iterable:
            try:
                counts[item] = counts.get(item, 0) + 1
            except _REWORDED:
                pass
            else:
                del item
                continue
            _count_elements(counts, (item,))
            del item
    except BaseException as error:
        _real_counter(_raising(error))
        raise
    return counts


_real_counter = functools.partial(Counter)
# From 3.14, a dict says more of a key that has no hash than `Counter` does.
_REWORDED = TypeError if sys.version_info >= (3, 14) else ()


@Twin("str.join", 1)
def join_twin(separator, iterable, /):
    return str.join(separator, list(iterable))


@Twin("list.extend", 1)
def extend_twin(items, iterable, /):
    for item in iterable:
        list.append(items, item)


def unpack_twin(iterable, count):
    items = []
    for item in iterable:
        items.append(item)
        if len(items) > count:
            raise ValueError(f"too many values to unpack (expected {count})")
    if len(items) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(items)})")
    return tuple(items)


def contains_twin(iterable, wanted):
    for item in iterable:
        if wanted in (item,):
            return True
        del item
    return False


@Twin("next", 0)
def next_twin(iterator, default=_MISSING, /):
    if not hasattr(iterator, "__next__"):
        return next(iterator)
    for item in iterator:
        return item
    if default is _MISSING:
        raise StopIteration
    return default


@Twin("any", 0)
def any_twin(iterable, /):
    for item in iterable:
        if item:
            return True
        del item
    return False


@Twin("all", 0)
def all_twin(iterable, /):
    for item in iterable:
        if not item:
            return False
        del item
    return True


def _is_word(number):
    return -(1 << 63) <= number <= (1 << 63) - 1


def _lost(total, term):
    """What rounding takes from their sum."""
    rounded = total + term
    return (total - rounded) + term if abs(total) >= abs(term) else (term - rounded) + total


def _compensated(total, error):
    return total + error if error and math.isfinite(error) else total


if sys.version_info < (3, 12):

    @Twin("sum", 0)
    def sum_twin(iterable, /, start=0):
        iterator = iter(iterable)
        if isinstance(start, (str, bytes, bytearray)):
            sum([], start)
        for item in iterator:
            start = start + item
            del item
        return start

elif sys.version_info < (3, 14):

    @Twin("sum", 0)
    def sum_twin(iterable, /, start=0):
        # It adds machine ints while it can, then floats with compensation while it can, and then anything.
        iterator = iter(iterable)
        if isinstance(start, (str, bytes, bytearray)):
            sum([], start)
        in_ints = type(start) is int and _is_word(start)
        in_floats = type(start) is float
        error = 0.0
        for item in iterator:
            if in_floats and type(item) is float:
                error += _lost(start, item)
                start += item
            elif (
                in_floats and issubclass(type(item), int) and _is_word(item if type(item) is int else int.__pos__(item))
            ):
                start += item if type(item) is int else int.__pos__(item)
            elif in_floats:
                start = _compensated(start, error) + item
                in_floats = False
            else:
                start = start + item
                if in_ints and not ((type(item) is int or type(item) is bool) and _is_word(item) and _is_word(start)):
                    in_ints = False
                    in_floats = type(start) is float
            del item
        return _compensated(start, error) if in_floats else start

else:

    def _real(number):
        return number if type(number) is float else _plain_float(number) if type(number) is not int else float(number)

    def _plain_float(number):
        return int.__float__(number) if issubclass(type(number), int) else float.__float__(number)

    def _compensated_complex(total, error, imag_error):
        return complex(_compensated(total.real, error), _compensated(total.imag, imag_error))

    @Twin("sum", 0)
    def sum_twin(iterable, /, start=0):
        # Now ints of any size are compensated among floats, and complex numbers have a stage of their own.
        iterator = iter(iterable)
        if isinstance(start, (str, bytes, bytearray)):
            sum([], start)
        in_ints = type(start) is int and _is_word(start)
        in_floats, in_complex = type(start) is float, type(start) is complex
        error = imag_error = 0.0
        for item in iterator:
            if in_floats and (type(item) is float or issubclass(type(item), int)):
                item = _real(item)
                error += _lost(start, item)
                start += item
            elif in_floats:
                start = _compensated(start, error) + item
                in_floats, in_complex, error = False, type(start) is complex, 0.0
            elif in_complex and type(item) is complex:
                error += _lost(start.real, item.real)
                imag_error += _lost(start.imag, item.imag)
                start += item
            elif in_complex and issubclass(type(item), (int, float)):
                item = _real(item)
                error += _lost(start.real, item)
                start += item
            elif in_complex:
                start = _compensated_complex(start, error, imag_error) + item
                in_complex = False
            else:
                start = start + item
                if in_ints and not ((type(item) is int or type(item) is bool) and _is_word(item) and _is_word(start)):
                    in_ints, in_floats, in_complex = False, type(start) is float, type(start) is complex
            del item
        if in_complex:
            return _compensated_complex(start, error, imag_error)
        return _compensated(start, error) if in_floats else start


def _extreme(iterable, key, default, is_max):
    is_first = True
    best = best_rank = None
    for item in iterable:
        rank = item if key is None else key(item)
        if is_first or (rank > best_rank if is_max else rank < best_rank):
            best_rank, best = rank, item
            is_first = False
        del item, rank
    if not is_first:
        return best
    if default is _MISSING:
        return max([]) if is_max else min([])
    return default


@Twin("max", 0)
def max_twin(iterable, /, *, key=None, default=_MISSING):
    return _extreme(iterable, key, default, True)


@Twin("max")
def max_of_several_twin(*items, key=None):
    return _extreme(items, key, _MISSING, True)


@Twin("min", 0)
def min_twin(iterable, /, *, key=None, default=_MISSING):
    return _extreme(iterable, key, default, False)


@Twin("min")
def min_of_several_twin(*items, key=None):
    return _extreme(items, key, _MISSING, False)


def _sorted_by(items, keys, reverse):
    """`items` in the order of `keys`. Its model makes a new list; this leaves `items` as a failed sort does."""
    remaining = iter(keys)
    items.sort(key=lambda _: next(remaining), reverse=reverse)
    return items


def _keys(items, key):
    keys = []
    for item in items:
        keys.append(key(item))
    return keys


@Twin("sorted", 0)
def sorted_twin(iterable, /, *, key=None, reverse=False):
    items = list(iterable)
    if key is None:
        return sorted(items, reverse=reverse)
    if type(reverse) is not bool:
        return _sorted_with_odd_flag(items, key=key, reverse=reverse)
    return _sorted_by(items, _keys(items, key), reverse)


@Twin("list.sort")
def sort_twin(target, /, *, key=None, reverse=False):
    if key is None or type(reverse) is not bool or type(target) is not list:
        return _sort_with_odd_flag(target, key=key, reverse=reverse)
    items = target.copy()
    target.clear()  # The key function finds the list empty.
    try:
        items = _sorted_by(items, _keys(items, key), reverse)
        if target:
            raise ValueError("list modified during sort")
    finally:
        target[:] = items


# Behind a partial, a builtin has no name, and so no twin.
_sorted_with_odd_flag = functools.partial(sorted)
_sort_with_odd_flag = functools.partial(list.sort)


@Twin("functools.reduce", 1, always=True)
def reduce_twin(function, iterable, total=_MISSING, /):
    if not hasattr(iterable, "__iter__"):
        return _reduce(function, iterable) if total is _MISSING else _reduce(function, iterable, total)
    is_empty = total is _MISSING
    if is_empty:
        total = None
    for item in iterable:
        total = item if is_empty else function(total, item)
        is_empty = False
    return _reduce(function, ()) if is_empty else total


_reduce = functools.partial(functools.reduce)


def match_keys_twin(subject, keys):
    values = []
    for key in keys:
        if key not in subject:
            return None
        values.append(subject[key])
    return tuple(values)
