"""The models of `dict`, `collections.defaultdict` and `collections.Counter`."""

import operator
from collections import Counter, defaultdict

import pytest
from container_samples import INTS, KEYS, NAN, NUMBERS, TEXTS, VALUES, dicts, iterables, lists, sequences
from hypothesis import given
from hypothesis import strategies as st
from support import check_builtin, check_method, check_model, check_operator

from augury import _native

FACTORIES = [None, bool, int, float, str, list, tuple, dict, set, frozenset]
DEFAULT_DICTS = st.builds(defaultdict, st.sampled_from(FACTORIES), dicts())
COUNTERS = dicts(st.integers(-2, 4)).map(Counter)
MAPPINGS = dicts() | DEFAULT_DICTS | COUNTERS
PAIRS = sequences(st.tuples(KEYS, VALUES))


@given(PAIRS, MAPPINGS, iterables(), VALUES)
def test_construction(pairs, mapping, keys, value):
    check_model("dict.build", lambda *flat: dict(zip(flat[::2], flat[1::2], strict=True)), *sum(pairs, ()))
    for args in [(), (pairs,), (mapping,), ([*pairs, [1]],)]:
        check_builtin(dict, *args)
        check_model("collections.defaultdict", defaultdict, list, *args)
    check_model("dict.fromkeys", dict.fromkeys, keys)
    check_model("dict.fromkeys", dict.fromkeys, keys, value)
    check_method("copy", mapping)


@given(MAPPINGS, KEYS, VALUES)
def test_one_key(mapping, stranger, value):
    check_builtin(len, mapping)
    for key in [stranger, *list(mapping)[-1:]]:
        for name in ["getitem", "contains", "delitem"]:
            check_operator(name, mapping, key)
        check_operator("setitem", mapping, key, value)
        for name in ["get", "setdefault", "pop"]:
            check_method(name, mapping, key)
            check_method(name, mapping, key, value)


@given(dicts(), dicts(), PAIRS)
def test_many_keys(mapping, other, pairs):
    for source in [other, pairs, mapping, Counter(other)]:
        check_method("update", mapping, source)
        check_operator("ior", mapping, source)
    check_method("update", defaultdict(int, mapping), other)
    check_operator("or_", mapping, other)


@given(MAPPINGS)
def test_emptying(mapping):
    check_method("popitem", mapping, only_native=True)
    check_method("clear", mapping, only_native=True)


@pytest.mark.parametrize("source", [[(1, 2), (3,)], [(1, 2), ([], 3)], [(1, 2), None]])
def test_an_update_that_would_stop_halfway_declines(source):
    assert not check_method("update", {}, source, may_decline=True)


@pytest.mark.parametrize("size", [5, 200, 50_000])
@pytest.mark.parametrize("make_key", [int, str])
def test_a_hosted_dict_with_gaps(size, make_key):
    mapping = {make_key(number): number for number in range(size)}
    for number in range(0, size, 3):
        del mapping[make_key(number)]
    for key in map(make_key, range(0, size + 9, size // 100 + 1)):
        assert _native.call_model("dict.get", [mapping, key], {}, False)[1] == mapping.get(key)
    assert _native.call_model("list", [mapping], {}, False)[1] == list(mapping)


@pytest.mark.parametrize("factory", FACTORIES)
def test_factories(factory):
    check_model("collections.defaultdict", defaultdict, factory)
    check_model("collections.defaultdict.default_factory", operator.attrgetter("default_factory"), defaultdict(factory))
    check_operator("getitem", defaultdict(factory), "missing")


def test_any_other_factory_is_left_to_cpython():
    mapping = defaultdict(lambda: 1, present=2)
    check_operator("getitem", mapping, "present")
    assert not check_operator("getitem", mapping, "missing", may_decline=True)


@given(dicts() | iterables().map(frozenset))
def test_a_cursor_is_boxed_as_an_iterator(container):
    views = [container, container.values(), container.items()] if isinstance(container, dict) else [container]
    for number, view in enumerate(views):
        for native in (False, True):
            assert list(_native.call_model("cursor.open", [container, number], {}, native)[1]) == list(view)


@given(iterables() | TEXTS | st.none(), COUNTERS, st.none() | st.integers(-1, 20))
def test_counting(source, counter, wanted):
    check_model("collections.Counter", Counter, source)
    check_method("most_common", counter)
    check_method("most_common", counter, wanted)
    check_method("total", counter)


@pytest.mark.parametrize("name", ["update", "subtract"])
@given(counter=COUNTERS, source=lists(KEYS) | TEXTS | COUNTERS | dicts(st.booleans()))
def test_recounting(name, counter, source):
    check_method(name, counter, source)
    check_method(name, counter, counter)
    check_method(name, Counter(), source)


@given(*[st.dictionaries(TEXTS | INTS, NUMBERS | st.just(NAN), max_size=5).map(Counter)] * 2)
def test_multisets(left, right):
    for name in ["add", "sub", "or_", "and_", "eq", "ne"]:
        check_operator(name, left, right)
        check_operator(name, left, Counter({**left, "none": 0}))


def test_counters_do_not_compare_counts_by_identity():
    check_operator("eq", Counter(a=NAN), Counter(a=NAN))
    check_operator("eq", Counter(a=NAN), {"a": NAN})
