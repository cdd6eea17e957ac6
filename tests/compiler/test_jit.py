"""What `jit` returns: a stand-in for the callable, and its reports."""

import copy
import functools
import inspect
import operator
import pickle
import weakref

import pytest

import augury
from oracle import check, compare, define, opaque


def plain(x: int, /, y=2, *, z=3) -> int:
    """Adds."""
    return x + y + z


@augury.jit
def decorated(x):
    return x + 1


class Account:
    def __init__(self, balance):
        self.balance = balance

    def __call__(self, x):
        return self.balance + x

    @augury.jit(eager=True)
    def plus(self, x):
        return self.balance + x

    @augury.jit
    @classmethod
    def outside(cls, x):
        return cls, x

    @classmethod
    @augury.jit
    def inside(cls, x):
        return cls, x

    @augury.jit
    @staticmethod
    def static(x):
        return x

    builtin = augury.jit(abs)
    cached = augury.jit(opaque(lambda self, x: (self, x)))


def test_it_looks_like_the_function():
    fast = augury.jit(plain)
    for name in "__name__", "__qualname__", "__module__", "__doc__", "__annotations__", "__defaults__":
        assert getattr(fast, name) == getattr(plain, name)
    assert fast.__wrapped__ is plain and inspect.signature(fast) == inspect.signature(plain)
    assert augury.jit(fast, eager=True).__wrapped__ is plain and weakref.ref(fast)() is fast
    assert inspect.isgeneratorfunction(augury.jit(lambda: (yield)))


def test_it_binds_as_the_callable_would():
    account = Account(10)
    assert [account.plus(1), Account.plus(account, 2), account.plus(x=3)] == [11, 12, 13]
    assert account.outside(1) == Account.inside(1) == (Account, 1)
    assert (account.static(1), account.builtin(-1), account.cached(1)) == (1, 1, (account, 1))
    assert sum(account.plus.stats()[:3]) == 3


@pytest.mark.parametrize(
    "callable_",
    [abs, str, Account, Account(1), Account(1).__call__, functools.partial(plain, z=0), operator.neg, opaque(plain)],
)
def test_any_callable(callable_):
    fast = augury.jit(callable_, eager=True)
    compare(callable_, fast, [(1,), (-2,), (None,), ()] * 2)
    assert len(fast.map([1, 2])) == 2 and fast.explain()


@pytest.mark.parametrize("value", [5, None, True])
def test_only_callables(value):
    with pytest.raises(TypeError, match="takes a callable"):
        augury.jit(value)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_pickling(protocol):
    def round_trip(value):
        return pickle.loads(pickle.dumps(value, protocol))

    assert round_trip(decorated) is decorated and round_trip(Account.plus) is Account.plus
    assert round_trip(Account(5).plus)(1) == round_trip(augury.jit(Account(5)))(1) == 6
    twin = round_trip(check(plain, (1,)))
    assert [twin(1) for _ in range(3)] == [6] * 3 and twin.stats().native


def test_copying():
    assert copy.copy(decorated) is copy.deepcopy(decorated) is decorated
    account = Account(1)
    twin = copy.deepcopy(augury.jit(account))
    account.balance = 100
    assert twin(1) == 2


def test_stats_count_each_call_once():
    fast = augury.jit(plain, eager=True)
    assert fast.stats() == augury.Stats(native=0, mixed=0, interpreted=0, deopts=0)
    for x in range(10):
        fast(x)
    assert fast.stats() == (9, 0, 1, 0)
    fast(2**63 - 1)
    assert sum(fast.stats()[:3]) == 11 and fast.stats().deopts == 1


def test_a_call_into_cpython_is_mixed():
    stats = check(define("def f(x): return hidden(x) + 1", hidden=opaque(plain)), (1,), (2,), native=False).stats()
    assert (stats.native, stats.mixed) == (0, 3)


def test_disabled():
    warm, cold = check(plain, (1,)), augury.jit(plain, eager=True)
    before = warm.stats().native
    augury.configure(enabled=False)
    try:
        assert [warm(1), cold(1), cold(1), *cold.map([1, 1])] == [6] * 5
    finally:
        augury.configure(enabled=True)
    assert warm.stats().native == before and not cold.ir()


def test_strict_accepts_native_code_and_rare_exits():
    fast = augury.jit(plain, eager=True, strict=True)
    compare(plain, fast, [(1,), (2,), (3,), (2**63,), (None,)])
    assert fast.stats().native


@pytest.mark.parametrize("expression", ["hidden(x)", "eval('x')"])
def test_strict_names_the_line(expression):
    function = define(f"def f(x):\n x += 1\n return {expression}", hidden=opaque(plain))
    fast = augury.jit(function, eager=True, strict=True)
    with pytest.raises(augury.NotNative, match=r"\b3\b"):
        for x in range(3):
            fast(x)


def test_explain():
    hidden = opaque(plain)

    def function(x):
        square = x * x
        return hidden(square)

    report = check(function, (1,), (2,), (2**40,), native=False).explain()
    assert report.index("square = x * x") < report.index("left machine code") < report.index("return hidden(square)")
    assert "calls CPython" in report.partition("return hidden(square)")[2] and "int" in report
    assert "<table>" in report._repr_html_()


def test_explain_says_why_a_function_runs_plain():
    fast = augury.jit(define("def f(x): return locals()"), eager=True)
    assert "not been called" in fast.explain()
    assert fast(1) == fast(1) == {"x": 1}
    assert "Runs in CPython" in fast.explain() and "locals" in fast.explain()


def test_listings():
    fast = augury.jit(plain, eager=True)
    assert fast.ir() == fast.llvm_ir() == fast.assembly() == ""
    compare(plain, fast, [(1,)] * 2)
    assert fast.ir() and "define " in fast.llvm_ir() and "ret" in fast.assembly()
