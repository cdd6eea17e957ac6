"""Effects happen once and in order, and objects live exactly as long as in CPython."""

import gc
import sys
import weakref
from contextlib import suppress

import pytest

import augury
from augury import _native
from child import run_python
from oracle import agrees, assert_compiled, check, define, opaque


@opaque
def note(log, value):
    log.append(value)
    return value


@agrees((3, []), (2**62, []), (0, []), (None, []), native=False)
def test_effects_around_an_exit(x, log):
    for i in range(3):
        note(log, i)
        log.append(x * x * i)
        note(log, 7 // x)


@agrees((1, []), (0, []), native=False)
def test_order_of_evaluation(x, log):
    table = {note(log, "key"): note(log, [x])}
    table[note(log, "key")][note(log, 0)] += note(log, 2)
    table[note(log, "target")] = note(log, "value")
    return note(log, 0) < note(log, x) < note(log, 5), note(log, x) or note(log, "else"), table


@agrees(([1, 2], 1), ([1, 2], 0))
def test_an_unused_result_still_raises(items, x):
    1 // x
    items[x + 1 - 2 * x]
    return len(items)


@agrees([1, 2, 3], [1], native=False)
def test_an_opaque_call_changes_what_was_just_read(items):
    before = len(items), items[0]
    opaque(list.clear)(items)
    note(items, 0.5)
    return before, len(items), items[0]


@agrees(2, 0, native=False)
def test_an_opaque_call_keeps_what_it_was_given(n):
    kept, mine = [], [n]
    note(kept, mine)
    mine.append(n + 1)
    return kept, kept[0] is mine


class Loud(int):
    def __new__(cls, value, log=None):
        self = super().__new__(cls, value)
        self.log = log
        return self

    def __radd__(self, other):
        return note(self.log, "radd")

    def __bool__(self):
        return bool(note(self.log, "bool"))


@agrees((1, []), (Loud(0, log := []), log))
def test_a_subclass_keeps_its_behaviour(x, log):
    return 1 + x, 1 + x, "yes" if x else "no"


def test_print(capsys):
    function = define("def f(n):\n for i in range(3): print(i, n * n, sep='|', end=';')")
    cases = [2, 2, 2, 2**40, 0.5]
    list(map(function, cases))
    expected = capsys.readouterr().out
    list(map(fast := augury.jit(function, eager=True), cases))
    assert capsys.readouterr().out == expected
    assert_compiled(fast, native=False)


class Mortal:
    def __init__(self, log, name):
        self.log, self.name = log, name

    def __del__(self):
        self.log.append(f"{self.name} died")


@pytest.mark.parametrize(
    "statements",
    [
        "Mortal(log, 'a')",
        "a = Mortal(log, 'a')",
        "a = Mortal(log, 'a'); log.append(1); del a",
        "a = Mortal(log, 'a'); a = Mortal(log, 'b'); log.append(1); a = None",
        "a = Mortal(log, 'a'); b = a; del a; log.append(1); del b",
        "a = Mortal(log, 'a'); b = Mortal(log, 'b'); log.append(x * x)",
        "a = [Mortal(log, 'a'), Mortal(log, 'b')]; a.pop(0); log.append(1); a = 0",
        "a = {1: Mortal(log, 'a')}; a[1] = x; log.append(1)",
        "a = (Mortal(log, 'a'), x); log.append(a[1]); a = a[1]",
        "(lambda held: log.append(x * x))(Mortal(log, 'a'))",
        "for a in (Mortal(log, i) for i in range(3)): log.append(a.name)",
        "a = []; b = a; x > 2 and log.append(1); b.append(Mortal(log, 0)); b = None",
        "a = iter([Mortal(log, 0)])\n for b in a: b = None",
    ],
)
def test_a_finalizer_runs_where_cpython_runs_it(statements):
    function = define(f"def f(x, log):\n {statements}\n log.append('end')", Mortal=Mortal)
    agrees((2, []), (2**40, []), native=False)(function)()


def juggle(thing, text, items, divisor):
    pairs = [(thing, text) for _ in items]
    table = {text: items, "pairs": pairs}
    try:
        share = items[0] * items[0] // divisor
    except TypeError:
        return note([], table)
    return [item for pair in pairs for item in pair], text.strip(), text[1:], share


def test_reference_counts_are_unchanged():
    thing, text, items = object(), "".join(["te", "xt"]), [int("1" * 9), float("2.5")]
    watched = [thing, text, items, *items]
    fast = augury.jit(juggle, eager=True)

    def counts_after_calls():
        for guard in range(6):
            _native.stress(fast, guard)
            for divisor in [1, 2, 0, None, 0.5, 2**70] * 30:
                with suppress(ZeroDivisionError):
                    fast(thing, text, items, divisor)
        _native.stress(fast, 0)
        fast.map([thing] * 99, [text] * 99, [items] * 99, [1, 0, None] * 33, errors="null")
        gc.collect()
        return [sys.getrefcount(value) for value in watched]

    fast(object(), "warm", [1], 1)
    before = [sys.getrefcount(value) for value in watched]
    assert counts_after_calls() == before
    assert counts_after_calls() == before


def test_a_compiled_function_in_a_cycle_is_collected():
    function = define("def helper(x): return x + 1\ndef f(x): return helper(x)")
    function.__globals__["fast"] = check(function, (1,))
    alive = weakref.ref(function)
    del function
    gc.collect()
    assert alive() is None


def test_temporaries_run_in_flat_memory():
    script = """
        import resource, augury
        @augury.jit(eager=True)
        def churn(n, text):
            total = 0
            for i in range(n):
                parts = [text + str(i), text.upper(), [i, text * 2]]
                total += len(parts[i % 3])
            return total
        def peak_kilobytes(n):
            churn(n, "a string too long to be small")
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = [peak_kilobytes(1000) for _ in range(4)][-1]
        # Each turn makes four strings and two lists.
        assert peak_kilobytes(25_000_000) - before < 20_000
        assert churn.stats().native
    """
    run_python(script)


@pytest.mark.parametrize("holder", ["lambda file=file: 1", "(lambda held: lambda: held and 1)(file)", "[file].__len__"])
def test_compiled_code_does_not_keep_what_a_global_callable_holds(holder, tmp_path):
    function = define("def f(): return helper()")
    names = function.__globals__
    names["helper"] = eval(holder, {"file": (file := (tmp_path / "file").open("w"))})
    fast, alive = check(function, (), native=False), weakref.ref(file)
    file.close()
    del file, names["helper"]
    assert alive() is None and fast.stats().interpreted
