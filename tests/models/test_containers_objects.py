"""What the models of containers owe to the objects in them: run none of their code, and keep their counts."""

import gc
import sys
from collections import Counter, defaultdict, deque

import pytest

from augury import _native


class Spy:
    """Collides with the int 1, and notes each question that it is asked."""

    def __init__(self):
        self.questions = 0

    def answer(self, *_):
        self.questions += 1
        return True

    __hash__ = __eq__ = __lt__ = __gt__ = __bool__ = __radd__ = answer


ASKING_CALLS = {
    "operator.contains": lambda spy: [([spy], 1), ([1], spy), ({spy}, 1), ({spy: 0}, 1), ({}, spy), (deque([spy]), 1)],
    "operator.eq": lambda spy: [([spy], [1]), ((spy,), (1, 2)), ({0: spy}, {0: 1}), ({spy}, {1})],
    "operator.lt": lambda spy: [([spy], [1])],
    "operator.setitem": lambda spy: [({spy: 0}, 1, 2), ({}, spy, 2)],
    "operator.truth": lambda spy: [(spy,)],
    "set.add": lambda spy: [({spy}, 1), (set(), spy)],
    "set.update": lambda spy: [({spy}, [2, 1])],
    "dict.update": lambda spy: [({spy: 0}, {2: 0, 1: 0})],
    "list.sort": lambda spy: [([2, 1, spy],)],
    "heapq.heappush": lambda spy: [([spy], 1)],
    "hash": lambda spy: [((spy,),)],
    "max": lambda spy: [([1, spy],)],
    "sum": lambda spy: [([1, spy],)],
    "any": lambda spy: [([0, spy],)],
}


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("name", ASKING_CALLS)
def test_a_call_that_would_run_python_declines(name, native):
    spy = Spy()
    calls = ASKING_CALLS[name](spy)
    spy.questions = 0
    assert {_native.call_model(name, args, {}, native)[0] for args in calls} == {"decline"}
    assert spy.questions == 0


def sample_arguments(key, item):
    """Between them, these fit every model of a container."""
    receivers = [
        lambda: [key, item, key],
        lambda: [key, key],
        lambda: [(key, item)],
        lambda: (key, item),
        lambda: {key: item},
        lambda: {key, 0},
        lambda: frozenset([key]),
        lambda: Counter([key]),
        lambda: defaultdict(list, {key: item}),
        lambda: deque([key, item], 2),
    ]
    rests = [(), (key,), (item,), (1,), (key, item), (0, item), (None, None, 2), (0, 1, None, [item]), ([key],)]
    for make in receivers:
        yield from ((make(), *rest) for rest in rests)
        yield make(), make()


def call_every_model(key, item, native):
    names = {model["name"] for model in _native.models()}
    owners = {"list", "tuple", "dict", "set", "frozenset", "collections", "operator", "heapq", "bisect", "cursor"}
    names = [name for name in names if name.split(".")[0] in owners | {"sorted", "min", "max", "any", "len"}]
    return Counter(
        _native.call_model(name, args, {}, native)[0] for name in names for args in sample_arguments(key, item)
    )


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(
    "make_key", [str, "é{}".format, float, int, lambda number: number**9, lambda number: (number,)]
)
def test_reference_counts_are_kept(make_key, native):
    key, item = make_key(123_456), object()
    # The first pass fills any cache.
    call_every_model(key, item, native)
    gc.collect()
    before = sys.getrefcount(key), sys.getrefcount(item)
    outcomes = call_every_model(key, item, native)
    gc.collect()
    assert (sys.getrefcount(key), sys.getrefcount(item)) == before
    assert outcomes["result"] > 500


@pytest.mark.parametrize(
    ("name", "args"),
    [("list.clear", ()), ("operator.setitem", (0, 5)), ("operator.delitem", (0,)), ("operator.delslice", (0, 3, 2))],
)
def test_a_finalizer_finds_the_change_complete(name, args):
    seen = []

    class Witness:
        def __del__(self):
            seen.append(items.copy())

    items = [Witness(), 1, 2]
    assert _native.call_model(name, [items, *args], {}, False)[0] == "result"
    assert seen == [items]
