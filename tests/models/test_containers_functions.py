"""The functions over containers, and the operations that apply to any value."""

import bisect
import heapq
import operator

import numpy as np
import pytest
from container_samples import (
    FLOATS,
    INTS,
    KEYS,
    NAN,
    NUMBERS,
    OTHER_NAN,
    SCALARS,
    TEXTS,
    VALUES,
    deques,
    dicts,
    iterables,
    lists,
    sequences,
    totally_ordered,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check_builtin, check_method, check_model, check_operator

from augury import _native

ORDERINGS = ["lt", "le", "gt", "ge"]
WITH_NANS = NUMBERS | st.sampled_from([NAN, OTHER_NAN])
UNDATED = WITH_NANS | TEXTS | st.none()
NESTS = st.recursive(UNDATED, lambda items: st.lists(items, max_size=3) | st.tuples(items, items), max_leaves=4)
NUMPY_INTS = st.sampled_from([-1, 0, 1, 2, 2**53 + 1, 2**63 - 1]).map(np.int64) | st.booleans().map(np.bool_)
NUMPY_FLOATS = st.sampled_from([-0.0, 1.0, 2.5, 2.0**53]).map(np.float64)
NUMPY_MIX = NUMPY_INTS | NUMPY_FLOATS | st.sampled_from([1, 2.5, 2**53, 2**53 + 1, np.float64("nan")])


def sorted_by(items, keys, reverse):
    return [item for _, item in sorted(zip(keys, items, strict=True), key=operator.itemgetter(0), reverse=reverse)]


@given(*[VALUES | sequences() | dicts() | deques()] * 2)
def test_equality(left, right):
    for name in ["eq", "ne"]:
        check_operator(name, left, right)
        check_operator(name, left, left)
        check_operator(name, left, left.copy() if hasattr(left, "copy") else left)


@given(NESTS, NESTS, st.lists(NESTS, max_size=2))
def test_order(left, right, prefix):
    for name in ORDERINGS:
        check_operator(name, left, right)
        check_operator(name, [*prefix, left], [*prefix, right])
        check_operator(name, tuple(prefix), (*prefix, right))


@given(VALUES | iterables() | st.binary(max_size=1) | NUMPY_MIX)
def test_truth(value):
    check_operator("truth", value)
    check_builtin(any, [0, value])
    check_builtin(all, [1, value])


@given(KEYS | st.integers() | st.floats() | st.text() | st.binary() | st.frozensets(KEYS) | NUMPY_MIX)
def test_hash(value):
    check_builtin(hash, value)
    check_builtin(hash, (value, 1))


@given(VALUES, VALUES)
def test_identity(left, right):
    is_knowable = left != right or isinstance(left, list | dict | set | bool | None)
    check_operator("is_", left, right, may_decline=not is_knowable)
    check_operator("is_", left, left, may_decline=isinstance(left, int | float | str))


def test_identity_of_objects_and_nans():
    values = [object(), object(), NAN, OTHER_NAN, None, [], []]
    for left in values:
        for right in values:
            check_operator("is_", left, right)


@pytest.mark.parametrize("value", [None, 1, 2.5, True])
def test_what_is_no_container_raises_natively(value):
    check_builtin(len, value)
    check_operator("getitem", value, "key")
    check_operator("contains", value, "key")


@settings(max_examples=300)
@given(iterables(NUMBERS) | lists(st.floats(-1e20, 1e20) | INTS) | lists(NUMBERS | TEXTS | st.none()), NUMBERS)
def test_sum(items, start):
    check_builtin(sum, items)
    check_builtin(sum, items, start=start, may_decline=isinstance(start, bool))


@given(st.lists(lists(SCALARS), max_size=3), lists(SCALARS))
def test_sum_of_lists(items, start):
    check_builtin(sum, items, start)


@given(iterables() | TEXTS)
def test_any_and_all(items):
    check_builtin(any, items)
    check_builtin(all, items)


@pytest.mark.parametrize("function", [min, max])
@given(items=totally_ordered(iterables) | lists(WITH_NANS) | lists(UNDATED) | lists(st.frozensets(INTS)))
def test_extremes(function, items):
    check_builtin(function, items)
    check_builtin(function, items, default=None)
    if len(items) > 1:
        check_builtin(function, *items)


@given(totally_ordered(iterables), st.booleans(), st.integers(-1, 20))
def test_sorting(items, reverse, count):
    check_builtin(sorted, items)
    check_builtin(sorted, items, key=None, reverse=reverse)
    check_method("sort", list(items), reverse=reverse)
    check_model("heapq.nsmallest", heapq.nsmallest, count, items)
    check_model("heapq.nlargest", heapq.nlargest, count, items)


@given(totally_ordered(), st.booleans())
def test_sorting_by_keys_is_stable(keys, reverse):
    check_model("list.sorted_by", sorted_by, list(range(len(keys))), keys, reverse)


@given(lists(WITH_NANS) | lists(NESTS) | lists(st.frozensets(st.integers(0, 2))) | lists(NUMPY_MIX), st.booleans())
def test_sorting_without_a_total_order(items, reverse):
    check_builtin(sorted, items, reverse=reverse, may_decline=True)
    check_method("sort", items, reverse=reverse, may_decline=True)


@pytest.mark.parametrize("side", ["", "_left", "_right"])
@given(items=lists(WITH_NANS), item=UNDATED, bounds=st.lists(st.integers(0, 9), max_size=2), is_sorted=st.booleans())
def test_bisection(side, items, item, bounds, is_sorted):
    items = sorted(items) if is_sorted else items
    for name in [f"bisect{side}", f"insort{side}"]:
        check_model(f"bisect.{name}", getattr(bisect, name), items, item, *bounds)
        check_model(f"bisect.{name}", getattr(bisect, name), items, item, lo=-1)


@given(totally_ordered() | lists(WITH_NANS) | lists(UNDATED), st.booleans())
def test_heaps(items, is_heap):
    is_mixed = any(item is None for item in items) or len({isinstance(item, str) for item in items}) > 1
    *heap, item = items or [0]
    if is_heap and not is_mixed:
        heapq.heapify(heap)
    for name, *args in [("heapify",), ("heappop",), ("heappush", item), ("heapreplace", item), ("heappushpop", item)]:
        check_model(f"heapq.{name}", getattr(heapq, name), heap, *args, may_decline=is_mixed)


def test_a_heap_that_cpython_builds_in_another_order():
    check_model("heapq.heapify", heapq.heapify, [(int, float)[at % 2](at * 7919 % 101) for at in range(3000)])


@given(lists(NUMPY_MIX), NUMPY_MIX)
def test_numpy_scalars_as_items(items, item):
    for container in [items, set(items), dict.fromkeys(items)]:
        check_operator("contains", container, item)
    check_builtin(set, items)
    check_builtin(min, items)
    check_builtin(max, item, item, *items)
    check_model("bisect.bisect", bisect.bisect, items, item)
    check_operator("eq", items, [item])
    check_operator("lt", items, [item], may_decline=True)


@given(lists(NUMPY_INTS | st.integers(-3, 3)), lists(NUMPY_FLOATS | FLOATS), st.integers(-7, 7).map(np.int64))
def test_numpy_scalars_of_one_kind(ints, floats, index):
    check_builtin(sorted, ints)
    check_builtin(sorted, floats, reverse=True)
    check_builtin(sum, [number for number in floats if abs(number) < 1e100])
    check_operator("getitem", ints, index)
    check_operator("setitem", ints, index, None)


def test_a_cycle_is_left_to_cpython():
    left, right = [], []
    left.append(left)
    right.append(right)
    for name in ["eq", "lt"]:
        assert _native.call_model(f"operator.{name}", [left, right], {}, False)[0] == "decline"
