"""Kernels of scientific code: three whole-array expressions, three nests of loops, and two loops over `prange`.

KERNELS and PARALLEL_KERNELS map a name to (function, a maker of fresh arguments of a size, the size to race at).
"""

import math

import numpy as np

from augury import prange


def arc_distance(lat1, lon1, lat2, lon2):
    """The angles between pairs of points on a sphere, by the haversine formula."""
    haversine = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(haversine))


def harris_corners(image, k):
    """How much each pixel looks like a corner, from the gradients in a window of two by two."""
    gx = image[1:-1, 2:] - image[1:-1, :-2]
    gy = image[2:, 1:-1] - image[:-2, 1:-1]
    xx, yy, xy = gx * gx, gy * gy, gx * gy
    a = xx[:-1, :-1] + xx[:-1, 1:] + xx[1:, :-1] + xx[1:, 1:]
    b = yy[:-1, :-1] + yy[:-1, 1:] + yy[1:, :-1] + yy[1:, 1:]
    c = xy[:-1, :-1] + xy[:-1, 1:] + xy[1:, :-1] + xy[1:, 1:]
    return a * b - c * c - k * (a + b) ** 2


def row_norms(matrix):
    return np.sqrt(np.sum(matrix * matrix, axis=1))


def fft(signal):
    """The Fourier transform of complex samples, whose number is a power of two."""
    n = len(signal)
    out = np.empty_like(signal)
    mirrored = 0
    for i in range(n):
        out[mirrored] = signal[i]
        bit = n >> 1
        while mirrored & bit:
            mirrored ^= bit
            bit >>= 1
        mirrored |= bit
    half = 1
    while half < n:
        angle = -math.pi / half
        turn = complex(math.cos(angle), math.sin(angle))
        for start in range(0, n, 2 * half):
            twiddle = 1 + 0j
            for i in range(start, start + half):
                even, odd = out[i], out[i + half] * twiddle
                out[i] = even + odd
                out[i + half] = even - odd
                twiddle *= turn
        half *= 2
    return out


def wave(height, courant, steps):
    """A membrane with a fixed rim, some steps after it is let go."""
    rows, cols = height.shape
    now, before = height.copy(), height.copy()
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, cols - 1):
                curvature = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1] - 4 * now[i, j]
                before[i, j] = 2 * now[i, j] - before[i, j] + courant * courant * curvature
        now, before = before, now
    return now


def weighted_distances(points, centres, weights):
    out = np.zeros((len(points), len(centres)))
    for i in range(len(points)):
        for j in range(len(centres)):
            total = 0.0
            for k in range(len(weights)):
                total += weights[k] * (points[i, k] - centres[j, k]) ** 2
            out[i, j] = math.sqrt(total)
    return out


def mandelbrot(side, limit):
    counts = np.zeros((side, side), np.int64)
    for row in prange(side):
        for col in range(side):
            real, imag = 3 * col / side - 2, 3 * row / side - 1.5
            x = y = 0.0
            count = 0
            while count < limit and x * x + y * y <= 4:
                x, y = x * x - y * y + real, 2 * x * y + imag
                count += 1
            counts[row, col] = count
    return counts


def kernel_density(samples, places, width):
    density = np.zeros(len(places))
    for i in prange(len(places)):
        total = 0.0
        for sample in samples:
            z = (places[i] - sample) / width
            total += math.exp(-0.5 * z * z)
        density[i] = total / (len(samples) * width * math.sqrt(2 * math.pi))
    return density


def _floats(*shape, seed=0):
    return np.random.default_rng(seed).random(shape)


KERNELS = {
    "arc_distance": (arc_distance, lambda n: tuple(_floats(n, seed=s) for s in range(4)), 500_000),
    "harris_corners": (harris_corners, lambda n: (_floats(n, n), 0.05), 1000),
    "row_norms": (row_norms, lambda n: (_floats(n, n),), 1500),
    "fft": (fft, lambda n: (_floats(n) + 1j * _floats(n, seed=1),), 2**17),
    "wave": (wave, lambda n: (_floats(n, n), 0.5, 20), 200),
    "weighted_distances": (weighted_distances, lambda n: (_floats(n, 32), _floats(n, 32, seed=1), _floats(32)), 250),
}
PARALLEL_KERNELS = {
    "mandelbrot": (mandelbrot, lambda n: (n, 500), 300),
    "kernel_density": (kernel_density, lambda n: (_floats(n), _floats(n, seed=1), 0.1), 2000),
}
