"""Twins of `bisect` with a key function."""

# ruff: noqa: F821

import bisect
import functools


@Twin("bisect.bisect_left")
def bisect_left_twin(a, x, lo=0, hi=None, *, key=None):
    if key is None or not _is_searchable(a, lo, hi):
        return _real_bisect_left(a, x, lo, hi, key=key)
    high = len(a) if hi is None else hi
    while lo < high:
        middle = (lo + high) // 2
        if key(a[middle]) < x:
            lo = middle + 1
        else:
            high = middle
    return lo


@Twin("bisect.bisect_right")
def bisect_right_twin(a, x, lo=0, hi=None, *, key=None):
    if key is None or not _is_searchable(a, lo, hi):
        return _real_bisect_right(a, x, lo, hi, key=key)
    high = len(a) if hi is None else hi
    while lo < high:
        middle = (lo + high) // 2
        if x < key(a[middle]):
            high = middle
        else:
            lo = middle + 1
    return lo


def _is_searchable(items, low, high):
    return (type(items) is list or type(items) is tuple) and _is_size(low) and (high is None or _is_size(high))


_real_bisect_left = functools.partial(bisect.bisect_left)
_real_bisect_right = functools.partial(bisect.bisect_right)
