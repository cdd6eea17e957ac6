"""Conjugate gradients without a matrix: its bands are compiled into the product that SciPy calls."""

import functools

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg

import augury


def multiply(x, bands):
    y = np.empty(len(x))
    for i in range(len(x)):
        total = 0.0
        for offset, value in bands.items():
            if 0 <= i + offset < len(x):
                total += value * x[i + offset]
        y[i] = total
    return y


def solve(matrix, heat):
    return cg(matrix, heat, rtol=1e-10)[0]


def diffusion(size):
    """One implicit step of the heat equation on a square: by the specialized function, and by a CSR matrix."""
    side = int(size**0.5)
    bands, shape = {-side: -1.0, -1: -1.0, 0: 5.0, 1: -1.0, side: -1.0}, (side * side,) * 2
    operator = LinearOperator(shape, matvec=augury.specialize(multiply, bands=bands), dtype=float)
    matrix = scipy.sparse.diags_array(list(bands.values()), offsets=list(bands), shape=shape, format="csr")
    heat = np.random.default_rng(0).random(side * side)
    return functools.partial(solve, operator), functools.partial(solve, matrix), (heat,)


if __name__ == "__main__":
    ours, theirs, args = diffusion(250_000)
    print(f"The two solutions differ by at most {np.abs(ours(*args) - theirs(*args)).max():.1e}.")
