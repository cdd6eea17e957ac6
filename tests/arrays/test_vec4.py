"""`Vec4`, plain and compiled."""

import math
import pickle

import numpy as np
import pytest

from augury import Vec4
from oracle import agrees, check

U, V = Vec4(1, 2.5, -3, 4), Vec4(0.5, 2.5, 8, -0.1)


def test_plain():
    assert (U + V, U - 1, 2 * U, 1 / U, -U) == tuple(
        Vec4(*lanes)
        for lanes in [(1.5, 5, 5, 3.9), (0, 1.5, -4, 3), (2, 5, -6, 8), (1, 0.4, -1 / 3, 0.25), (-1, -2.5, 3, -4)]
    )
    assert [U.x, U.y, U.z, U.w] == list(U) == [U[0], U[1], U[-2], U[-1]] == [1.0, 2.5, -3.0, 4.0]
    assert V < U <= U != V and U != tuple(U) and np.float64(2) * U == U + U
    assert repr(U) == "Vec4(1.0, 2.5, -3.0, 4.0)" and {U: 1}[pickle.loads(pickle.dumps(U))] == 1


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda: U / 0, ZeroDivisionError),
        (lambda: U[4], IndexError),
        (lambda: U + "a", TypeError),
        (lambda: setattr(U, "x", 1), AttributeError),
    ],
)
def test_errors(action, error):
    with pytest.raises(error):
        action()


@agrees((U, V, 1), (V, V, -4), (U, Vec4(1, 0, 1, 1), 0), (U, Vec4(1, 2.5, math.nan, 1), 2), (U, V, 4))
def test_compiled(u, v, i):
    w = -(u * v - 2) / v + i * u
    return w, w.x + w.w, w[i], u == v, u != v, u < v, u >= v


def test_a_loop_keeps_it_in_a_vector_register():
    def fall(position, rounds):
        speed, pull = Vec4(0, 0, 0, 0), Vec4(0, -9.81, 0, 0)
        for _ in range(rounds):
            speed += pull * 0.01
            position += speed * 0.01
        return position

    fast = check(fall, (U, 50), (V, 0))
    assert "phi <4 x double>" in fast.llvm_ir()
