"""Twins of the constructors and methods that fill a container from an iterable."""

# ruff: noqa: F821

import functools
from collections import Counter, deque


@Twin("frozenset", 0)
def frozenset_twin(iterable=(), /):
    # A copy of a set may have another order. So the items wait in a dict, while hashing them twice cannot be noticed.
    iterator = iter(iterable)
    items = {}
    for item in iterator:
        if not _hashes_quietly(item):
            return _real_frozenset(_real_chain(items, (item,), iterator))
        items[item] = None
    return frozenset(list(items))


def _hashes_quietly(item):
    if type(item) is not tuple:
        return _is_scalar(item)
    for part in item:
        if not _is_scalar(part):
            return False
    return True


def _is_scalar(item):
    kind = type(item)
    return kind is int or kind is str or kind is float or kind is bool or item is None


@Twin("set.update", 1)
def set_update_twin(target, iterable, /):
    if type(target) is not set:
        return _real_set_update(target, iterable)
    for item in iterable:
        target.add(item)
        del item


@Twin("dict.fromkeys", 0)
def fromkeys_twin(iterable, value=None, /):
    result = {}
    for key in iterable:
        result[key] = value
        del key
    return result


@Twin("dict.update", 1)
def dict_update_twin(target, iterable, /):
    if type(target) is not dict:
        return _real_dict_update(target, iterable)
    index = 0
    for pair in iterable:
        if (type(pair) is tuple or type(pair) is list) and len(pair) == 2:
            target[pair[0]] = pair[1]
        else:  # An error names the pair's index.
            entry = dict([(_MISSING, None)] * index + [pair])
            entry.pop(_MISSING, None)
            target.update(entry)
            del entry
        index += 1
        del pair


@Twin("collections.Counter.update", 1)
def counter_update_twin(counts, iterable, /):
    if type(counts) is not Counter:
        return _real_counter_update(counts, iterable)
    try:
        for item in iterable:
            counts[item] = counts.get(item, 0) + 1
            del item
    except BaseException as error:
        _real_counter_update(counts, _raising(error))
        raise


@Twin("collections.deque", 0)
def deque_twin(iterable=(), maxlen=None):
    items = deque((), maxlen)
    deque_extend_twin(items, iterable)
    return items


@Twin("collections.deque.extend", 1)
def deque_extend_twin(items, iterable, /):
    if type(items) is not deque:
        return _real_deque_extend(items, iterable)
    keeps_items = items.maxlen != 0
    for item in iterable:
        if keeps_items:
            items.append(item)
        del item


_real_frozenset = functools.partial(frozenset)
_real_set_update = functools.partial(set.update)
_real_dict_update = functools.partial(dict.update)
_real_counter_update = functools.partial(Counter.update)
_real_deque_extend = functools.partial(deque.extend)
