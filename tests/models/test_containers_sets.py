"""The models of `set` and `frozenset`, down to the order of their items."""

import operator
import random

import pytest
from container_samples import KEYS, MODULUS, TEXTS, iterables, lists
from hypothesis import given
from support import check_builtin, check_method, check_model, check_operator

from augury import _native

SETS = lists(KEYS).map(set)
EITHER = SETS | lists(KEYS).map(frozenset)
SOURCES = iterables() | TEXTS
COMBINATIONS = ["union", "intersection", "difference", "symmetric_difference"]
UPDATES = ["update", "intersection_update", "difference_update", "symmetric_difference_update"]


@given(lists(KEYS), SOURCES)
def test_construction(items, source):
    check_model("set.build", lambda *items: set(items), *items)
    for kind in (set, frozenset):
        check_builtin(kind)
        check_builtin(kind, source)
        check_method("copy", kind(items))


@given(SETS, KEYS)
def test_one_item(items, stranger):
    for item in [stranger, *list(items)[-1:]]:
        check_operator("contains", items, item)
        check_operator("contains", frozenset(items), item)
        for name in ["add", "discard", "remove"]:
            check_method(name, items, item)
    check_builtin(len, items)
    check_method("pop", items, only_native=True)
    check_method("clear", items, only_native=True)


@given(EITHER, SOURCES, SOURCES)
def test_methods(items, other, third):
    for name in [*COMBINATIONS, "isdisjoint", "issubset", "issuperset"]:
        check_method(name, items, other)
        check_method(name, items, items)
    for name in COMBINATIONS[:3]:
        check_method(name, items)
        check_method(name, items, other, third)


@given(EITHER, EITHER)
def test_operators(left, right):
    for name in ["or_", "and_", "sub", "xor", "eq", "ne", "lt", "le", "gt", "ge"]:
        for other in [right, left, left | right]:
            check_operator(name, left, other)


@given(SETS, SOURCES, EITHER)
def test_updates(items, source, other):
    for name in UPDATES:
        check_method(name, items, source, only_native=True)
        check_method(name, items, items, only_native=True)
    for name in ["ior", "iand", "isub", "ixor"]:
        check_operator(name, items, other, only_native=True)


def test_a_hosted_set_takes_the_items_of_a_list():
    check_method("update", {1, "a"}, [*range(30), "a", (1, 2)])


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_that_would_stop_halfway_declines(name):
    assert not check_method(name, {1, 2, 3}, [1, 4, []], may_decline=True)


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_order_after_a_long_history(seed, native):
    """Growth, vacated slots and the place where `pop` goes on all show in the order, often only many steps later."""
    rng = random.Random(seed)
    pool = [rng.choice([number, 64 * number, number * MODULUS, str(number)]) for number in range(10 + seed**2 * 2)]
    expected, actual = set(), set()
    for _ in range(400):
        name = rng.choice([*["add", "discard", "pop"] * 3, *UPDATES, *COMBINATIONS, "update", "copy"])
        if name in ("add", "discard"):
            args = [rng.choice(pool)]
        elif name in ("pop", "copy"):
            args = []
        else:
            size = rng.choice([2, len(pool) // 8, len(pool) // 2, len(pool)])
            args = [rng.choice([list, set, dict.fromkeys])(rng.choices(pool, k=size))]
        if name == "pop" and not expected:
            continue
        kind, result, (actual, *_) = _native.call_model(f"set.{name}", [actual, *args], {}, native)
        if kind == "decline" and not native:
            result = getattr(actual, name)(*args)
        answer = getattr(expected, name)(*args)
        assert result == answer
        if isinstance(answer, set):
            expected, actual = answer, result
        assert list(actual) == list(expected), name


def test_order_of_a_set_that_grows_more_slowly():
    numbers = [number * 7919 for number in range(90_000)]
    assert list(_native.call_model("set", [numbers], {}, False)[1]) == list(set(numbers))


def test_items_that_only_python_can_hash_are_carried_along():
    items = {operator.add, operator.sub, 1}
    check_method("copy", items)
    check_operator("or_", items, {2})
    check_operator("sub", items, {1})
