"""However its arguments are spelled, a call binds as it does in CPython."""

import itertools
import sys

import pytest

import augury
from child import run_python

SIGNATURES = ["", "a, b, c", "a, b=2, c=3", "a, /, b, c=3", "a=1, /, **more", "a, *, b, c=3", "a, b=2, *more", "b, a=1"]


def outcome(function, args, kwargs):
    try:
        return repr(function(*args, **kwargs))
    except TypeError as error:
        return str(error)


@pytest.mark.parametrize("signature", SIGNATURES)
def test_every_spelling(signature):
    names = [part.strip("* ").partition("=")[0] for part in signature.split(",") if part.strip("*/ ")]
    function = eval(f"lambda {signature}: [{', '.join(names)}]")
    fast = augury.jit(function, eager=True)
    orders = [order for length in range(4) for order in itertools.permutations(["a", "b", "c", "\ud800"], length)]
    for count, order in list(itertools.product(range(5), orders)) * 2:
        args, kwargs = range(10, 10 + count), dict(zip(order, range(20, 30)))
        assert outcome(fast, args, kwargs) == outcome(function, args, kwargs)
    assert fast.stats().native


def test_defaults_may_change():
    def function(a, b=2):
        return a, b

    fast = augury.jit(function, eager=True)
    for function.__defaults__ in [(2,), (2,), (5,), (7, 8, 9), (), None]:
        assert all(outcome(fast, args, {}) == outcome(function, args, {}) for args in [(), (1,), (1, 2)])
    assert fast.stats().native


def test_no_reference_is_lost_or_kept():
    value = object()
    fast = augury.jit(lambda a, b=value: b, eager=True)

    def calls():
        return fast(value), fast(value, b=value), fast(b=value, a=value), fast.__call__(value)

    calls()
    before = sys.getrefcount(value)
    assert all(calls() == (value,) * 4 for _ in range(100))
    assert sys.getrefcount(value) == before


def test_a_subclass_may_have_a_call_of_its_own():
    class Loud(augury.Jit):
        def __call__(self, *args):
            return super().__call__(*args).upper()

    assert (augury.jit(lambda: "a")(), Loud(lambda: "a", False, False, False)()) == ("a", "A")


def test_a_call_works_while_the_interpreter_ends():
    script = """
        import augury, os
        class Last:
            def __del__(self, write=os.write):
                write(1, b"%d" % self.fast(2))
        last = Last()
        last.fast = augury.jit(eval("lambda x: x + 1", {}), eager=True)
        last.fast(0), last.fast(1)
    """
    assert run_python(script) == "3"
