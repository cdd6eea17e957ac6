"""Globals that compiled code assigns."""

import signal
import types

import pytest

import augury
from oracle import check, check_under_stress, define


@pytest.mark.parametrize(
    ("start", "step"),
    [
        (0, 1),
        (250, 3),
        (300, -77),
        (2**30 - 9, 1),
        (-(2**60) - 9, 2),
        (2**63 - 9, 1),
        (0.5, 0.25),
        (1, 0.5),
        ("a", "b"),
    ],
)
def test_a_global_counts(start, step):
    source = """
        def f(start, step):
            global total, other
            total, kept = start, []
            for i in range(20):
                total += step
                if i % 7 == 0:
                    other = total
                    kept.append(total)
            return total, other, kept
    """
    check_under_stress(define(source), *[(start, step)] * 4)


def test_its_dict_its_module_and_a_callee_see_it():
    module = types.ModuleType("counting")
    source = """
        def read():
            return count
        def f(n):
            global count
            count, seen = 1000, []
            for _ in range(n):
                count += 1
                seen.append((space["count"], module.count, read()))
                space["count"] += 10
            return seen, count
    """
    vars(module).update(module=module, space=vars(module))
    exec("if 1:" + source, vars(module))
    check_under_stress(module.f, (9,))


def test_it_is_found_again_when_the_dict_has_grown():
    source = """
        def f(n):
            global count
            count = 1000
            for i in range(n):
                count += i
                space[f"new{len(space)}"] = None
            return count
    """
    function = define(source)
    function.__globals__["space"] = function.__globals__
    check(function, (300,))


def test_other_compiled_code_notices():
    source = """
        limit = 1000
        def get(): return limit
        def f(n):
            global limit
            limit = n * 2
    """
    function = define(source)
    assign, get = augury.jit(function, eager=True), augury.jit(function.__globals__["get"], eager=True)
    for n in [500] * 4 + list(range(501, 520)):
        assign(n)
        assert [get() for _ in range(40)] == [n * 2] * 40
    assert assign.stats().native and get.stats().native


def test_one_that_is_deleted_and_shadows_a_builtin():
    source = """
        def f(n):
            global len
            lengths = []
            for i in range(n):
                lengths.append(len("abc"))
                if i % 2:
                    del len
                else:
                    len = str.upper
            return lengths
    """
    check_under_stress(define(source), *[(8,)] * 9, native=False)


def test_what_it_held_ends_at_once():
    source = """
        class Noisy:
            def __del__(self):
                global count
                count *= 2
        def f(n):
            global count, thing
            count, thing = 300, None
            for _ in range(n):
                thing = Noisy()
                count += 1
                thing = 5
                count += 1
            return count
    """
    check_under_stress(define(source), (9,), native=False)


def test_a_signal_handler_reads_and_assigns_it():
    function = define("def f():\n global count\n count = 0\n while count >= 0: count += 1\n return count")
    seen = []

    def handle(*_):
        if fast.ir() and function.__globals__["count"] not in seen:
            seen.append(function.__globals__["count"])
        if len(seen) == 4:
            function.__globals__["count"] = -5
        else:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    fast, earlier = augury.jit(function), signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        assert fast() in (-5, -4)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert seen == sorted(seen) and seen[0] > 1000


def test_a_count_in_a_dict_is_not_changed_under_whoever_holds_it():
    def count(table, keys):
        kept = []
        for index, key in enumerate(keys):
            table[key] = table.get(key, 1000) + 1
            if index % 5 == 0:
                kept.append(table[key])
        return kept

    keys = [("a", 1), "b" * 9, ("a", True), ("é", 2**70), ("a", 1.0), (), ("a", "b")] * 6
    check_under_stress(count, (dict.fromkeys(keys[:3], 500), keys))


def test_a_number_takes_the_place_of_an_object_with_a_finalizer():
    source = """
        class Loud:
            def __del__(self):
                global RATE
                RATE += 1
        def f(n):
            global held
            space["RATE"], seen = 0, []
            for i in range(n):
                held = i
                seen.append(RATE)
                if i % 5 == 4:
                    held = Loud()
            held = None
            return seen
    """
    function = define(source)
    function.__globals__["space"] = function.__globals__
    check_under_stress(function, (3,), (3,), (20,), (20,), native=False)
