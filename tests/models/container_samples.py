"""Values for the tests of containers. They come from small pools, so that equal ones meet."""

import collections
import datetime

from hypothesis import strategies as st

NAN, OTHER_NAN = float("nan"), float("-nan")
# Ints that differ by a multiple of this have one hash.
MODULUS = 2**61 - 1

_INTS = [*range(-3, 10), True, False, 64, MODULUS, MODULUS + 1, 2**63 - 1, -(2**63), 2**70]
_FLOATS = [0.0, -0.0, 1.0, 2.5, 0.1, -1e16, 1e16, 2.0**63, 2.0**70, 1e308, float("inf")]
_TEXTS = ["", "a", "b", "ab", "ba", "é", "aé", "€", "é€", "\U0001f600", "\ud800", "a key of several words"]
_DATES = [datetime.date(2020, 1, 2), datetime.date(2021, 1, 1)]
_SCALARS = [*_INTS, *_FLOATS, *_TEXTS, *_DATES, None, NAN, OTHER_NAN]
_TUPLES = [(), (1,), (1.0,), (NAN,), (OTHER_NAN,), (-1, "a"), (-2, "a"), ("é", None), ((1,), 2**70)]
_KEYS = [*_SCALARS, *_TUPLES, frozenset(), frozenset([0, 8]), frozenset([8.0, 0])]
_MUTABLES = [[], [], [1], [True], [NAN], ([1], 2), {}, {"a": 1}, {"a": [1.0]}, set(), {0, 8}]

INTS, FLOATS, TEXTS, DATES, SCALARS, KEYS = map(st.sampled_from, [_INTS, _FLOATS, _TEXTS, _DATES, _SCALARS, _KEYS])
NUMBERS = st.sampled_from(_INTS + _FLOATS)
VALUES = st.sampled_from(_KEYS + 2 * _MUTABLES)
POSITIONS = st.integers(-9, 9) | st.sampled_from([-(2**63), 2**63 - 1, True])
BOUNDS = st.none() | POSITIONS


def lists(items=VALUES):
    """Short ones, and ones beyond the sizes at which containers change their ways."""
    return st.lists(items, max_size=6) | st.lists(items, min_size=13, max_size=30)


def sequences(items=VALUES):
    return lists(items) | lists(items).map(tuple)


def dicts(values=VALUES):
    return lists(st.tuples(KEYS, values)).map(dict) | st.dictionaries(TEXTS, values, max_size=7)


def deques(items=VALUES):
    return st.builds(collections.deque, lists(items), st.none() | st.integers(0, 6))


def iterables(items=KEYS):
    """Every kind of container of `items`, which must be hashable."""
    kinds = st.sampled_from([list, tuple, set, frozenset, dict.fromkeys, collections.Counter, collections.deque])
    return st.builds(lambda kind, items: kind(items), kinds, lists(items))


def totally_ordered(containers=lists):
    """Containers whose items can all be compared with each other."""
    pairs = st.tuples(NUMBERS, TEXTS)
    return st.one_of([containers(items) for items in (st.integers(-9, 9), FLOATS, NUMBERS, TEXTS, DATES, pairs)])
