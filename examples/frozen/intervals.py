"""Proven bounds on a formula: interval arithmetic that rounds outwards, made tight by bisection."""

import functools
from math import inf, nextafter

import augury

# x * (1 - x) * (x - 0.3) + x * x * 0.1, whose plain interval is far too wide, since each x varies on its own.
FORMULA = ("+", ("*", ("*", "x", ("-", 1.0, "x")), ("-", "x", 0.3)), ("*", ("*", "x", "x"), 0.1))


def enclose(formula, low, high):
    """An interval that holds the formula's exact value for each x from `low` to `high`."""
    if formula == "x":
        return low, high
    if isinstance(formula, float):
        return formula, formula
    operator, left, right = formula
    (a, b), (c, d) = enclose(left, low, high), enclose(right, low, high)
    if operator == "+":
        least, most = a + c, b + d
    elif operator == "-":
        least, most = a - d, b - c
    else:
        least, most = min(min(a * c, a * d), min(b * c, b * d)), max(max(a * c, a * d), max(b * c, b * d))
    return nextafter(least, -inf), nextafter(most, inf)


def bound(low, high, width, formula):
    """The union of the enclosures of pieces that are no wider than `width`."""
    if high - low <= width:
        return enclose(formula, low, high)
    middle = (low + high) / 2
    (a, b), (c, d) = bound(low, middle, width, formula), bound(middle, high, width, formula)
    return min(a, c), max(b, d)


def bisection(size):
    """The specialized function, its peer, and their arguments."""
    return augury.specialize(bound, formula=FORMULA), functools.partial(bound, formula=FORMULA), (0.0, 1.0, 8 / size)


if __name__ == "__main__":
    ours, _, args = bisection(1_000_000)
    print(f"From 0 to 1, the formula lies within {enclose(FORMULA, 0.0, 1.0)}, and indeed within {ours(*args)}.")
