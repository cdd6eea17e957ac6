"""When code is compiled, entered, left and compiled again."""

import math
import weakref
from decimal import Decimal

import pytest

import augury
from augury import _native
from child import run_python
from oracle import check, compare, define, heat, observe

TRIANGLE = """
def f(n):
    total = 0
    for i in range(n):
        total += i * RATE
    return total, "done"
"""


def scale(x):
    return None if x is None else x * 2 + 1


def test_stress_fails_guards():
    function = define(TRIANGLE, RATE=3)
    fast = check(function, (5,))
    _native.stress(fast, 1)
    assert fast(5) == function(5) and _native.stress_fired(fast)
    _native.stress(fast, 10_000)
    assert fast(5) == function(5) and not _native.stress_fired(fast)


def test_cold_code_is_not_compiled():
    fast = augury.jit(scale)
    assert [fast(1), fast(2)] == [3, 5]
    assert fast.stats() == (0, 0, 2, 0) and fast.ir() == ""


def test_many_calls_make_a_function_hot():
    fast = augury.jit(scale)
    with heat(50):
        compare(scale, fast, list(zip(range(300))))
    assert fast.stats().native


def test_one_long_call_is_hot_by_default():
    function = define(TRIANGLE, RATE=3)
    fast = augury.jit(function)
    assert fast(5_000_000) == (3 * sum(range(5_000_000)), "done") and fast.ir()


@pytest.mark.parametrize(
    "loop",
    [
        "for i in range(n): total += i",
        "while total < n * 9: total += 1.5",
        "for i in range(n): total = total * 3 + 1",
        "for i in range(n): alias.append(i); total += len(items)",
        "for i in range(n): text += str(i)",
        "for i in range(n): bump()",
        "for i in range(n): log.append(100 // (n - 1 - i))",
        "for i, (a, b) in enumerate(zip(cursor, reversed('ab' * n))): total += i + a + next(cursor, 0) + ord(b)",
        "for key, value in dict.fromkeys(range(n), 2).items(): total += key * value",
        "for i in (j * j for j in range(n)): total += i",
        "items += [i * j for i in range(n // 9) for j in range(9)]",
        "total = callee(n) + callee(n)[:1]",
    ],
)
@pytest.mark.parametrize("operations", [30, 171])
def test_entry_in_mid_call(loop, operations):
    source = f"""
        def f(n, log):
            total, text, items, cursor, count = 0, "é", [0], iter(range(n)), 0
            alias = items
            def bump():
                nonlocal count
                count += 1
            try:
                {loop}
            finally:
                log.append(total)
            return total, text, items, alias, list(cursor), count
    """
    function = define(source, callee=define(TRIANGLE, RATE=3))
    fast = augury.jit(function)
    with heat(operations):
        compare(function, fast, [(300, [])])
        assert fast.ir(), fast.explain()
        compare(function, fast, [(300, []), (0, [])])


@pytest.mark.parametrize("dirty", [None, math.nan, 3, True, 2**70, 2**62])
def test_a_dirty_value_that_recurs_stays_in_machine_code(dirty):
    rows = [(1.5,), (2.5,), (dirty,)]
    fast = check(scale, *rows * 300)
    before = fast.stats()
    compare(scale, fast, rows * 10)
    assert fast.stats() == before._replace(native=before.native + 30), fast.explain()


def test_a_branch_that_turns_common_is_compiled():
    function = define("def f(x): return str(x).zfill(5) if x < 0 else x + 1")
    fast = check(function, *zip(range(50)))
    compare(function, fast, [(-1,)] * 600)
    before = fast.stats()
    assert fast(-2) == "-0002" and fast.stats() == before._replace(native=before.native + 1)


def test_recompilation_has_a_cap():
    function = define("def f(x): return x + K", K=0)
    fast = augury.jit(function, eager=True)
    for round in range(60):
        number = type(f"Number{round}", (int,), {})
        function.__globals__["K"] = number(round)
        assert [fast(number(1)) for _ in range(200)] == [1 + round] * 200
    assert 1 < len(fast._ir()) < 30


def test_any_value_at_all():
    check(scale, *zip([1, 2.5, None, "a", [1], (), 1j, Decimal(2), b"x", {}, len] * 3))


def test_compiled_from_types_alone():
    def collatz(n, weight):
        steps = 0
        while n > 1:
            n = 3 * n + 1 if n % 2 else n // 2
            steps += weight
        return steps

    fast = augury.jit(collatz)
    _native.compile_from_types(fast, [int, float])
    assert observe(fast, (27, 0.5)) == observe(collatz, (27, 0.5))
    assert fast.stats() == (1, 0, 0, 0)


@pytest.mark.parametrize(("rate", "native"), [(3, True), (0.5, False)], ids=["same globals", "other globals"])
def test_a_unit_loads_in_a_fresh_process(tmp_path, rate, native):
    unit = tmp_path / "unit"
    unit.write_bytes(_native.export_unit(check(define(TRIANGLE, RATE=3), (5,))))
    script = f"""
        import contextlib, pathlib, augury, oracle
        function = oracle.define({TRIANGLE!r}, RATE={rate})
        fast = augury.jit(function)
        # A unit whose assumptions do not hold may be refused, or loaded and left at its guards.
        with contextlib.suppress({"" if native else "ValueError"}):
            augury._native.import_unit(fast, pathlib.Path({str(unit)!r}).read_bytes())
        oracle.compare(function, fast, [(9,)])
        assert fast.stats().native or not {native}
        oracle.compare(function, fast, [(2.5,), (0,)])
    """
    run_python(script)


def test_closures_over_a_shared_cell_are_made_after_entry_in_mid_call():
    source = """
        def f(n):
            getters = []
            for i in range(n):
                getters.append(lambda: i)
            return [get() for get in getters]
    """
    function = define(source)
    with heat(100):
        fast = augury.jit(function)
        compare(function, fast, [(50,)])
    assert fast.ir()


def test_operands_wait_on_the_stack_during_entry_in_mid_call():
    function = define("def f(n): return n * 2, [i for i in range(n)]")
    with heat(100):
        fast = augury.jit(function)
        compare(function, fast, [(50,)])
    assert fast.ir()


def test_methods_that_were_looked_up_before_entry_in_mid_call_are_native():
    source = """
        def f(n):
            found, seen, counts = [], set(), {}
            add, take, mark, count = found.append, found.pop, seen.add, counts.get
            for i in range(n):
                add(i), add(-i), mark(take() % 7)
                counts[i % 5] = count(i % 5, 0) + 1
            return found, seen, counts, add == found.append
    """
    function = define(source)
    with heat(100):
        fast = augury.jit(function)
        compare(function, fast, [(50,)])
    assert fast.ir() and "calls CPython" not in fast.explain(), fast.explain()


@pytest.mark.parametrize(
    "body",
    [
        "for x in first: add(x + next(second, 0))",
        "for a, b in zip(first, first): add(a - b)",
        "for x in first: again(x); again = add if x % 3 else found.append; log.append(again is add)",
        "for x in first: add(x); log.append(add)\n            log = [it is add for it in log]",
        "watch = ref(add, log.append)\n            for x in first: add(watch() is None)",
        "add.__module__ = 'mine'\n            for x in first: add(x)\n            log = add.__module__",
    ],
)
def test_a_method_stays_one_object_at_entry_in_mid_call(body):
    source = f"""
        def f(n):
            found, log = [], []
            again = add = found.append
            first, second = iter(list(range(n))), iter([5] * 3 * n)
            {body}
            return found, log
    """
    function = define(source, ref=weakref.ref)
    with heat(100):
        fast = augury.jit(function)
        compare(function, fast, [(90,)] * 3)
    assert fast.ir()
