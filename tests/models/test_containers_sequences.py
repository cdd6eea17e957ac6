"""The models of `list`, `tuple` and `collections.deque`."""

import collections
import operator

import pytest
from container_samples import (
    BOUNDS,
    NAN,
    OTHER_NAN,
    POSITIONS,
    SCALARS,
    TEXTS,
    VALUES,
    deques,
    iterables,
    lists,
    sequences,
)
from hypothesis import given
from hypothesis import strategies as st
from support import check_builtin, check_method, check_model, check_operator

from augury import _native

SOURCES = iterables() | TEXTS | st.binary(max_size=3)
SLICES = st.tuples(BOUNDS, BOUNDS, BOUNDS)


def get_slice(items, *bounds):
    return items[slice(*bounds)]


def set_slice(items, start, stop, step, source):
    items[start:stop:step] = source


def delete_slice(items, *bounds):
    del items[slice(*bounds)]


@pytest.mark.parametrize("kind", [list, tuple])
@given(items=lists(), source=SOURCES)
def test_construction(kind, items, source):
    check_model(f"{kind.__name__}.build", lambda *items: kind(items), *items)
    check_builtin(kind)
    check_builtin(kind, source)


@given(sequences(), POSITIONS, SLICES)
def test_subscripts(items, index, bounds):
    check_builtin(len, items)
    check_operator("getitem", items, index)
    check_model("operator.getslice", get_slice, items, *bounds)


@given(sequences(), VALUES, st.lists(POSITIONS, max_size=2))
def test_searches(items, stranger, bounds):
    for wanted in [stranger, *items[-1:]]:
        check_operator("contains", items, wanted)
        check_method("count", items, wanted)
        is_plain = isinstance(wanted, int | float | str | None) and wanted != 2**70
        check_method("index", items, wanted, *bounds, may_decline=not is_plain)


@pytest.mark.parametrize("kind", [list, tuple, collections.deque])
@pytest.mark.parametrize("wanted", [NAN, OTHER_NAN, (NAN,), (OTHER_NAN,)])
def test_a_nan_is_found_by_identity(kind, wanted):
    items = kind([1.0, NAN, (NAN,), NAN])
    check_operator("contains", items, wanted)
    check_method("count", items, wanted)


@pytest.mark.parametrize("kind", [list, tuple])
@given(left=lists(), right=lists(), times=st.integers(-1, 3) | st.booleans())
def test_concatenation_and_repetition(kind, left, right, times):
    check_operator("add", kind(left), kind(right))
    check_operator("mul", kind(left), times)
    check_operator("mul", times, kind(right[:1]))


@pytest.mark.parametrize("name", ["mul", "imul"])
def test_a_huge_repetition_is_left_to_cpython(name):
    assert not check_operator(name, [1, 2], 2**62, may_decline=True)
    check_operator(name, [], 2**62)


def test_a_tuple_is_its_own_copy():
    items = (1, [2])
    for name, *args in [("tuple",), ("operator.getslice", None, 2, 1), ("operator.mul", 1), ("operator.add", ())]:
        assert _native.call_model(name, [items, *args], {}, False)[1] is items


@given(lists(), POSITIONS, VALUES)
def test_changes_of_one_item(items, index, item):
    check_method("append", items, item)
    check_method("insert", items, index, item)
    check_method("pop", items)
    check_method("pop", items, index)
    check_operator("setitem", items, index, item)
    check_operator("delitem", items, index)
    for unwanted in [item, *items[-1:]]:
        check_method("remove", items, unwanted)


@given(lists(), SOURCES, st.integers(-1, 3))
def test_changes_of_a_whole_list(items, source, times):
    for name in ["clear", "reverse", "copy"]:
        check_method(name, items)
    for more in [source, items]:
        check_method("extend", items, more)
        check_operator("iadd", items, more)
    check_operator("imul", items, times)


@given(lists(SCALARS), SLICES, SOURCES)
def test_changes_of_slices(items, bounds, source):
    fitting = [[index] for index, _ in enumerate(get_slice(items, *bounds))] if bounds[2] != 0 else []
    for new in [source, items, fitting]:
        check_model("operator.setslice", set_slice, items, *bounds, new)
    check_model("operator.delslice", delete_slice, items, *bounds)


@pytest.mark.parametrize("kind", [list, collections.deque])
def test_only_a_hosted_container_closes_a_cycle(kind):
    for native, expected in [(False, "result"), (True, "decline")]:
        items = kind()
        name = "list.append" if kind is list else "collections.deque.append"
        assert _native.call_model(name, [items, {"key": (items,)}], {}, native)[0] == expected


@given(SOURCES, st.none() | st.integers(-1, 5))
def test_construction_of_a_deque(source, limit):
    for args, kwargs in [((), {}), ((source,), {}), ((source, limit), {}), ((), {"maxlen": limit})]:
        check_model("collections.deque", collections.deque, *args, **kwargs)


@given(deques(), POSITIONS, st.integers(0, 9) | TEXTS)
def test_reading_a_deque(items, index, wanted):
    check_builtin(len, items)
    check_model("collections.deque.maxlen", operator.attrgetter("maxlen"), items)
    check_method("copy", items)
    check_operator("getitem", items, index)
    check_operator("contains", items, wanted)
    check_method("count", items, wanted)
    check_method("index", items, wanted)


@pytest.mark.parametrize("shift", [0, 1, 31, 32, 33, 64])
def test_a_deque_of_several_blocks(shift):
    items = collections.deque(range(200))
    items.rotate(shift)
    assert [_native.call_model("operator.getitem", [items, at], {}, False)[1] for at in range(200)] == list(items)
    assert _native.call_model("list", [items], {}, False)[1] == list(items)


@given(deques(), VALUES, SOURCES)
def test_the_ends_of_a_deque(items, item, source):
    for side in ["", "left"]:
        check_method(f"append{side}", items, item)
        check_method(f"pop{side}", items)
        check_method(f"extend{side}", items, source)
        check_method(f"extend{side}", items, items)
    check_operator("iadd", items, source)


@given(deques(SCALARS), st.integers(-9, 9), st.integers(0, 9))
def test_the_middle_of_a_deque(items, index, item):
    for name, *args in [("insert", index, item), ("remove", item), ("rotate", index), ("rotate",), ("reverse",)]:
        check_method(name, items, *args, only_native=True)
    check_method("clear", items, only_native=True)
    check_operator("setitem", items, index, item, only_native=True)
    check_operator("delitem", items, index, only_native=True)
