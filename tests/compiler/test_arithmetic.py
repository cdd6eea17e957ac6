"""Ints, floats and bools: each operator on each pairing of types, at the edges."""

import math
from itertools import product

import pytest

from oracle import agrees, check, define

MAX, MIN = 2**63 - 1, -(2**63)
INTS = [7, 3, -7, 0, 1, -1, 2**31, 2**53 + 1, MAX, MIN, 2**64]
FLOATS = [7.5, 2.0, -0.3, 0.0, -0.0, 5e-324, 1e308, 2.0**53, 2.0**63, math.inf, -math.inf, math.nan]
COUNTS = [2, 3, 0, 1, -1, 62, 63, 64, 70]


@pytest.mark.parametrize("expression", ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "divmod(a, b)",
    "a < b, a <= b, a == b, a != b, a > b, a >= b", "min(a, b), max(a, b)"])  # fmt: skip
@pytest.mark.parametrize(("left", "right"), list(product([int, float], repeat=2)))
def test_arithmetic(expression, left, right):
    values = {int: INTS, float: FLOATS}
    check(define(f"def f(a, b): return {expression}"), *product(values[left], values[right]))


@pytest.mark.parametrize(
    ("expression", "left", "right"),
    [
        ("a & b, a | b, a ^ b", INTS, INTS),
        ("a << b", INTS, COUNTS),
        ("a >> b", INTS, COUNTS),
        ("a ** b", INTS, COUNTS),
        ("a ** b", FLOATS, COUNTS),
        ("a ** b", FLOATS, FLOATS),
        ("pow(a, b, 1_000_000_007)", INTS, COUNTS),
        ("round(a, b)", [2.675, 0.5, -1250.0, 1e22], COUNTS),
        ("a & b, a | b, a ^ b, a + b, a * b, -a, a < b", [True, False], [True, False, 1]),
        ("a and b, a or b, not a", [2, 0, 0.0, None], [1.5, 0]),
        ("0 <= a < b != 3", INTS, INTS),
        ("math.atan2(a, b), math.copysign(a, b), math.hypot(a, b)", FLOATS, FLOATS),
        ("math.gcd(a, b)", INTS, INTS),
    ],
)
def test_two_operands(expression, left, right):
    check(define(f"def f(a, b): return {expression}", math=math), *product(left, right))


@pytest.mark.parametrize("expression", ["-a, +a, abs(a), bool(a)", "int(a)", "float(a)", "round(a)", "a ** 2",
    "a // 2, a % 2, a // -3, a % -3, a / 4", "a // -1", "a * 0, a + 0, a * 1, a - a", "math.sqrt(a)", "math.log(a)",
    "math.exp(a)", "math.sin(a)", "math.floor(a), math.ceil(a)", "math.isnan(a), math.isinf(a)"])  # fmt: skip
@pytest.mark.parametrize("values", [INTS, FLOATS], ids=["int", "float"])
def test_one_operand(expression, values):
    check(define(f"def f(a): return {expression}", math=math), *zip(values))


@agrees(5, 20, 21, 22, 40)
def test_a_product_leaves_64_bits(n):
    product = 1
    for factor in range(1, n + 1):
        product *= factor
    return product


@agrees((1, 2), (MAX, 1), (MIN, -1), (MAX, MAX))
def test_an_overflow_comes_back_into_range(a, b):
    return (a + b) - b, ~a


@agrees(*["a somewhat long key", "another", ""] * 3)
def test_a_hash_overflows_on_every_row(text):
    digest = 14695981039346656037
    for char in text:
        digest = ((digest ^ ord(char)) * 1099511628211) % 2**64
    return digest


@agrees(0.1, 22.511352159580703, 1e16)
def test_floats_are_neither_fused_nor_reordered(x):
    total = 0.0
    for step in range(9):
        total += x * 1.1 + step * 0.1
    return total, x**2, (x + 1.0) - x, x / 10.0


@agrees(0, 21, -21, 1000003, 5, 2**63 - 1, 1 - 2**63, -(2**63), 2**63 - 2, 3 * (2**63 // 3))
def test_multiples_of_odd_numbers(n):
    return n % 3 == 0, n % 7 != 0, not n % 1000003, n % 9223372036854775807 == 0, n % 3


@agrees((0, 9), (9, 0), (2**63 - 9, 2**63 - 1), (-(2**63), 9 - 2**63), (2**61 - 9, 2**61 + 1))
def test_ranges_that_end_near_the_limits(low, high):
    return [i for i in range(low, high)], [i for i in range(low, high, 5)], [i for i in range(high, low, -7)]
