"""The functions of `random` give the same results as CPython's, and leave the generator in the same state."""

import copy
import random

import pytest

import augury
from augury import _native
from fingerprint import fingerprint

CALLS = [
    ("random",),
    ("uniform", 1, 2.5),
    ("uniform", 2**53 + 1, -3),
    ("getrandbits", 0),
    ("getrandbits", 7),
    ("getrandbits", 64),
    ("randint", 1, 6),
    ("randint", 4, 4),
    ("randint", 5, 4),
    ("randrange", 8),
    ("randrange", 0),
    ("randrange", -(2**63), 2**63 - 1),
    ("randrange", 3, 100, 7),
    ("randrange", 100, 3, -7),
    ("randrange", 3, 100, 0),
    ("choice", [1, "a", None]),
    ("choice", "abc"),
    ("choice", "äöü"),
    ("choice", ()),
    ("shuffle", list(range(20))),
    ("shuffle", []),
]


@pytest.fixture(autouse=True)
def restored_generator():
    state = random.getstate()
    yield
    random.setstate(state)


@pytest.mark.parametrize("call", CALLS, ids=[f"{call[0]}-{index}" for index, call in enumerate(CALLS)])
@pytest.mark.parametrize("native", [False, True])
def test_draws_in_step(call, native):
    name, *args = call
    for seed in range(10):
        random.seed(seed)
        expected_args = copy.deepcopy(args)
        try:
            expected = getattr(random, name)(*expected_args)
        except (ValueError, IndexError) as error:
            expected = type(error)
        state = random.getstate()

        random.seed(seed)
        _, actual, actual_args = _native.call_model(f"random.{name}", copy.deepcopy(args), {}, native)
        assert fingerprint((actual, actual_args)) == fingerprint((expected, expected_args))
        assert random.getstate() == state


def test_a_generator_of_ones_own_runs_native():
    def draw(rng, count):
        items = list(range(count))
        rng.shuffle(items)
        numbers = rng.random(), rng.randrange(count), rng.randint(1, 6), rng.uniform(1, 2), rng.getrandbits(40)
        return items, numbers, rng.choice("abc"), rng.gauss(0, 1), rng.expovariate(2.0)

    fast, ours, theirs = augury.jit(draw, eager=True), random.Random(7), random.Random(7)
    for count in range(1, 200):
        assert fast(ours, count) == draw(theirs, count)
    assert ours.getstate() == theirs.getstate() and fast.stats().native > 100, fast.explain()
