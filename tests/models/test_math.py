"""The `math` module."""

import itertools
import math
import platform
import sys

import pytest
from number_samples import FLOATS, INTS, NUMBERS, any_float, any_int, everyday_float, seeded
from support import check_model

UNARY = """acos acosh asin asinh atan atanh ceil cos cosh degrees erf erfc exp exp2 expm1 fabs floor frexp isfinite
isinf isnan log log10 log1p log2 modf radians sin sinh sqrt tan tanh trunc ulp"""
IS_X86 = platform.machine() in ("x86_64", "AMD64")


def check(name, *args, **kwargs):
    check_model(f"math.{name}", getattr(math, name), *args, **kwargs)


def vectors(draw):
    return seeded(lambda generator: [draw(generator) for _ in range(generator.randint(0, 6))])


@pytest.mark.parametrize("name", UNARY.split())
def test_function_of_one_number(name):
    for number in [*NUMBERS, 10**400, None, "1", *seeded(any_float)]:
        check(name, number, may_decline=number == 10**400 and not IS_X86)


def test_cube_root():
    for number in [*NUMBERS, *seeded(any_float)]:
        check("cbrt", number, may_decline=sys.platform != "linux")


@pytest.mark.parametrize("name", ["gamma", "lgamma"])
def test_gamma(name):
    for number in NUMBERS:
        check(name, number, may_decline=True)
    for number in [*range(-2, 30), *seeded(lambda generator: generator.uniform(0, generator.choice([6, 210])))]:
        check(name, number, may_decline=not IS_X86)


@pytest.mark.parametrize(
    "name", ["atan2", "copysign", "fmod", "hypot", "isclose", "log", "nextafter", "pow", "remainder"]
)
def test_function_of_two_numbers(name):
    for a, b in itertools.product([*FLOATS, 2, 7], repeat=2):
        check(name, a, b, may_decline=name in ("hypot", "nextafter"))
    for a, b in seeded(lambda generator: (everyday_float(generator), everyday_float(generator))):
        check(name, a, b)


def test_other_arguments():
    for number, exponent in itertools.product(FLOATS, [0, 5, -1074, 2000, -(2**40)]):
        check("ldexp", number, exponent)
    for tolerance in (-1.0, 0, 0.01, 0.2):
        check("isclose", 1.0, 1.1, rel_tol=tolerance)
        check("isclose", 1.0, 1.1, abs_tol=tolerance)


def test_functions_of_ints():
    for a, b in itertools.product(INTS, repeat=2):
        check("gcd", a, b)
        check("lcm", a, b)
    for number in [*INTS, *seeded(any_int)]:
        check("isqrt", number)
    for n, k in itertools.product([-1, 0, 1, 5, 20, 21, 66, 200], repeat=2):
        check("factorial", n)
        check("comb", n, k)
        check("perm", n, k)


def test_functions_of_many_numbers():
    for numbers in [*vectors(everyday_float), *vectors(any_int), [-0.0], [1e-16, 1.0, 1e16], [1e100, 1.0, -1e100]]:
        check("fsum", numbers)
        check("prod", numbers)
        check("hypot", *numbers)
        check("dist", numbers, numbers[::-1])
    for numbers in [*vectors(any_float), *vectors(lambda generator: generator.choice(NUMBERS))]:
        check("fsum", numbers, may_decline=True)
        check("prod", numbers, start=2)
        check("hypot", *numbers, may_decline=True)


@pytest.mark.skipif(not hasattr(math, "sumprod"), reason="it is new in Python 3.12")
def test_sum_of_products():
    for numbers in [*vectors(everyday_float), *vectors(any_int), [-0.0]]:
        check("sumprod", numbers, numbers[::-1])
        check("sumprod", numbers, list(range(len(numbers))))


@pytest.mark.skipif(not hasattr(math, "fma"), reason="it is new in Python 3.13")
def test_fused_multiplication():
    for operands in itertools.product([0.0, 0.1, -3, 1e300, math.inf, -math.inf], repeat=3):
        check("fma", *operands)
