"""`Builder`: its operators against Python's, its variables against an interpreter, and its errors."""

import math
import operator
import random
import sys

import numpy as np
import pytest

import augury

FLOATS = [0.0, -0.0, 1.0, -1.0, -2.5, 800.0, 1e300, math.inf, -math.inf, math.nan]
INTS = [0, 1, -1, 2, -7, 63, 64, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except (ArithmeticError, ValueError) as error:
        return type(error)
    return OverflowError if type(result) is int and not -(2**63) <= result < 2**63 else repr(result)


def compare(signature, in_python, build, values):
    builder = augury.Builder(signature)
    builder.ret(build(builder, *builder.arguments))
    built = builder.compile()
    for case in [(a, b) for a in values for b in values]:
        assert outcome(built, *case) == outcome(in_python, *case), case


@pytest.mark.parametrize("name", "add sub mul floordiv mod and_ or_ xor rshift".split())
def test_ints(name):
    apply = getattr(operator, name)
    compare("int64(int64, int64)", apply, lambda _, a, b: apply(a, b), INTS)


def test_other_operators_on_ints():
    for apply in (lambda a, b: a << b % 70), (lambda a, b: abs(a)), (lambda a, b: -a), (lambda a, b: ~a):
        compare("int64(int64, int64)", apply, lambda _, a, b, apply=apply: apply(a, b), INTS)


@pytest.mark.parametrize("name", "add sub mul truediv lt le eq ne".split())
def test_floats(name):
    apply = getattr(operator, name)
    compare(f"{'bool' if len(name) == 2 else 'double'}(double, double)", apply, lambda _, a, b: apply(a, b), FLOATS)


@pytest.mark.parametrize("function", [math.sqrt, math.log, math.exp, math.atanh, math.floor, math.pow, math.atan2])
def test_math(function):
    count = 1 + (function in (math.pow, math.atan2))
    signature = f"{'int64' if function is math.floor else 'double'}(double, double)"
    compare(signature, lambda *all: function(*all[:count]), lambda it, *all: it.call(function, *all[:count]), FLOATS)


def scaling():
    builder = augury.Builder("void(const double[:], double[:], double)", "scale")
    source, target, factor = builder.arguments
    i, (test, body, done) = builder.variable(int), (builder.block() for _ in range(3))
    i.set(0)
    builder.jump(test)
    with test:
        builder.branch(i < source.length, body, done)
    with body:
        target[i] = source[i] * factor
        i += 1
        builder.jump(test)
    with done:
        builder.ret()
    return builder.compile()


def test_a_loop_over_arrays():
    built, source, target = scaling(), np.arange(50.0), np.zeros(50)
    built(source, target, 0.5)
    assert (target == source / 2).all()
    with pytest.raises(IndexError):
        built(source, target[:37], 2.0)
    assert (target[:37] == source[:37] * 2).all() and (target[37:] == source[37:] / 2).all()
    for bad in source.astype("f4"), source[::2], [1.0]:
        with pytest.raises(TypeError, match="argument 1 of scale must be a buffer of float64"):
            built(bad, target, 1.0)


def test_pointer_arithmetic():
    builder = augury.Builder("int64(const char*)")
    place, total = builder.variable("const char*"), builder.variable(int)
    test, body, done = (builder.block() for _ in range(3))
    place.set(builder.arguments[0])
    total.set(0)
    builder.jump(test)
    with test:
        builder.branch(place[0] != 0, body, done)
    with body:
        total += place[0]
        place += 1
        builder.jump(test)
    with done:
        builder.ret(total)
    built = builder.compile()
    assert built(b"pointer") == built.ctypes(b"pointer") == sum(b"pointer")


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_of_blocks(seed):
    """Each block assigns some variables, and switches on one. Loops overlap, and have several entries."""
    pick = random.Random(seed).randrange
    plan = [
        ([(pick(4), pick(4), pick(4)) for _ in range(pick(3))], pick(4), [pick(7) for _ in range(3)]) for _ in range(7)
    ]

    def interpret(a, b):
        values, at = [a, b, 1, 2], 0
        for _ in range(40):
            assignments, tested, targets = plan[at]
            for target, left, right in assignments:
                values[target] = (values[left] * 3 + values[right] + 1) % 1009
            at = targets[values[tested] % 3]
        return sum(values)

    def build(builder, a, b):
        *values, fuel = (builder.variable(int) for _ in range(5))
        for variable, start in zip([*values, fuel], [a, b, 1, 2, 40]):
            variable.set(start)
        blocks, done = [builder.block() for _ in plan], builder.block()
        builder.jump(blocks[0])
        for block, (assignments, tested, targets) in zip(blocks, plan):
            with block:
                for target, left, right in assignments:
                    values[target].set((values[left] * 3 + values[right] + 1) % 1009)
                fuel -= 1
                cases = {key: blocks[target] for key, target in enumerate(targets)}
                builder.switch(builder.select(fuel > 0, values[tested] % 3, -1), cases, done)
        done.__enter__()
        return sum(values)

    compare("int64(int64, int64)", interpret, build, [0, 1, 5, 77])


def test_an_error_in_a_call_from_c(monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: errors.append(report.exc_type))
    builder = augury.Builder("int8(int, int)")
    builder.ret(builder.arguments[0] // builder.arguments[1])
    pointer = builder.compile(on_error=-1).ctypes
    assert [pointer(-7, 2), pointer(1, 0), pointer(300, 1)] == [-4, -1, -1]
    assert errors == [ZeroDivisionError, OverflowError]


def with_a_side(builder, x, in_side, at_end):
    side, end = builder.block("side"), builder.block("end")
    builder.branch(x > 0, side, end)
    with side:
        made = in_side()
        builder.jump(end)
    with end:
        builder.ret(at_end(made))


def unassigned(builder, x):
    variable = builder.variable(int, "v")
    with_a_side(builder, x, lambda: variable.set(1), lambda _: variable)


MALFORMED = {
    "block entry has no end": lambda builder, x: None,
    "block 'next' has no end": lambda builder, x: builder.jump(builder.block("next")),
    "block entry has ended": lambda builder, x: (builder.ret(x), x + 1),
    "block 'end' reads variable 'v'": unassigned,
    "'end' uses a value from block 'side'": lambda builder, x: with_a_side(builder, x, lambda: x + 1, lambda it: it),
    "belongs to another builder": lambda builder, x: builder.jump(augury.Builder("void()").block()),
    "the result must be int64_t, not double": lambda builder, x: builder.ret(x / 2),
    "ret takes a value": lambda builder, x: builder.ret(),
    "a condition must be bool": lambda builder, x: builder.select(x, 1, 2),
    "not known until the function runs": lambda builder, x: 1 if x > 0 else 2,
    "only a pointer or an array has items": lambda builder, x: x[0],
    "& does not take": lambda builder, x: x & 1.5,
}


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_function(message):
    builder = augury.Builder("int64(int64)")
    with pytest.raises((TypeError, ValueError), match=message):
        MALFORMED[message](builder, *builder.arguments)
        builder.compile()
