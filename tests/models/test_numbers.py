"""The operators, conversions and methods of ints and floats."""

import itertools
import math
import operator
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from number_samples import FLOATS, INTS, NUMBERS, any_float, any_int, any_number, seeded
from support import check_model


def check_operator(name, *operands, may_decline=False):
    check_model(f"operator.{name}", getattr(operator, name), *operands, may_decline=may_decline)


def pairs(edges, draw):
    return [*itertools.product(edges, edges), *seeded(lambda generator: (draw(generator), draw(generator)))]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "mod", "eq", "lt", "ge"])
def test_binary_operator(name):
    for a, b in pairs(NUMBERS, any_number):
        check_operator(name, a, b)


def test_division_is_correctly_rounded():
    for a, b in pairs(NUMBERS, any_int):
        check_operator("truediv", a, b, may_decline=b == -(10**400))


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_an_int_is_not_rounded_to_be_compared(name):
    for number in [*seeded(any_int), 2**53 + 1]:
        check_operator(name, number, float(number))
        check_operator(name, math.nan, number)


@pytest.mark.parametrize("name", ["and_", "or_", "xor"])
def test_bitwise_operator(name):
    for a, b in pairs(INTS, any_int):
        check_operator(name, a, b)


@pytest.mark.parametrize("name", ["lshift", "rshift"])
def test_shift(name):
    for number, count in itertools.product(INTS, [-1, 0, True, 62, 63, 64, 65, 126, 127, 128, 500]):
        check_operator(name, number, count)


def test_power():
    for base, exponent in itertools.product(NUMBERS, [*FLOATS, True, 0, 2, 3, 63, 64, 127, -1, -3, -(10**400)]):
        check_operator("pow", base, exponent, may_decline=base < 0 and exponent % 1 != 0)
    for base in seeded(any_float):
        check_model("pow", pow, base, 2)


def test_modular_power():
    edges = itertools.product([0, 2, -3, 2**64], [0, 1, -1, 5], [0, 1, -1, 7, -7, 2**63 - 1])
    for operands in [*edges, *seeded(lambda generator: [any_int(generator) for _ in range(3)])]:
        check_model("pow", pow, *operands)


@pytest.mark.parametrize("name", ["add", "sub", "truediv", "floordiv", "pow"])
def test_dirty_operands_raise_natively(name):
    for misfit, number in itertools.product([None, "1"], [1, 2.5, 10**400, None]):
        check_operator(name, misfit, number)
        check_operator(name, number, misfit)


def test_functions_of_one_number():
    for number in [*NUMBERS, *seeded(any_number), None]:
        check_operator("neg", number)
        check_operator("pos", number)
        for function in (abs, int, float, round):
            check_model(function.__name__, function, number)
    for number in NUMBERS:
        check_model("bool", bool, number)
        check_model("divmod", divmod, number, -7)
    for number in INTS[2:]:
        check_operator("invert", number)
        for function in (bin, oct, hex):
            check_model(function.__name__, function, number)


def test_round():
    edges = itertools.product(
        [*NUMBERS, 25, 35, -25, 25.0, 25.000001], [None, 0, 1, 2, 22, 23, 330, -1, -19, -308, -500]
    )
    for number, places in [*edges, *seeded(lambda generator: (any_number(generator), generator.randint(-4, 18)), 10)]:
        check_model("round", round, number, places)


PIECES = [*"0011279_.-+ eExXbof\t\x0b\x1c\x00\xa0\u0663\u00b2", "inf", "NaN", "inity", "0x", "9" * 18]


def test_parsing():
    for text in seeded(lambda generator: "".join(generator.choices(PIECES, k=generator.randint(0, 5))), 10):
        for data in (text, text.encode()):
            check_model("int", int, data)
            check_model("float", float, data)
        for base in (0, 2, 16):
            check_model("int", int, text, base)
    for number in seeded(any_number):
        check_model("float", float, f" {number:_}\n")
        check_model("int", int, str(number))
    for text, base in itertools.product(
        ["0x_f", "0x__f", "0_0", "010", "0b1", "-0o17", "z" * 40], [-1, 0, 1, 8, 16, 36, 37]
    ):
        check_model("int", int, text, base=base)


@given(st.text(max_size=5))
def test_parsing_any_text(text):
    check_model("int", int, text)
    check_model("float", float, text)


def test_work_that_cpython_must_judge_declines():
    assert not check_model("int", int, "1" * (sys.int_info.str_digits_check_threshold + 1), may_decline=True)
    assert not check_model("str", str, 10**700, may_decline=True)
    assert not check_model("operator.lshift", operator.lshift, 1, 2**62, may_decline=True)


def test_methods():
    for number in [*INTS, *FLOATS, *seeded(any_number)]:
        kind = type(number).__name__
        own = ["hex"] if kind == "float" else ["bit_length", "bit_count"]
        for name in [*own, "is_integer", "conjugate", "as_integer_ratio"]:
            check_model(f"{kind}.{name}", operator.methodcaller(name), number)
        for name in ("real", "imag"):
            check_model(f"{kind}.{name}", operator.attrgetter(name), number)


def test_bytes():
    numbers = [*INTS, 127, 128, -129, 256]
    for number, length, order, signed in itertools.product(numbers, [1, 8, 9, 16], ["big", "little"], [False, True]):
        check_model("int.to_bytes", int.to_bytes, number, length, order, signed=signed)
        check_model("int.from_bytes", int.from_bytes, (number % 256**length).to_bytes(length), order, signed=signed)
