"""The kernels of workloads/science.py as users of NumPy, NumExpr and C would write them: one class for each."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numexpr
import numpy as np

from workloads import science


class NumPy:
    def arc_distance(self, *coordinates):
        return science.arc_distance(*coordinates)

    def harris_corners(self, image, k):
        return science.harris_corners(image, k)

    def row_norms(self, matrix):
        return science.row_norms(matrix)

    def fft(self, signal):
        return np.fft.fft(signal)

    def wave(self, height, courant, steps):
        now, before = height.copy(), height.copy()
        for _ in range(steps):
            here = now[1:-1, 1:-1]
            curvature = now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:] - 4 * here
            before[1:-1, 1:-1] = 2 * here - before[1:-1, 1:-1] + courant * courant * curvature
            now, before = before, now
        return now

    def weighted_distances(self, points, centres, weights):
        return np.sqrt((weights * (points[:, None] - centres) ** 2).sum(axis=2))


class NumExpr:
    """It has no way to say a Fourier transform."""

    def __init__(self):
        numexpr.set_num_threads(1)

    def arc_distance(self, lat1, lon1, lat2, lon2):
        haversine = "sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2"
        return _evaluate(f"2 * arcsin(sqrt({haversine}))", lat1=lat1, lon1=lon1, lat2=lat2, lon2=lon2)

    def harris_corners(self, image, k):
        gx = image[1:-1, 2:] - image[1:-1, :-2]
        gy = image[2:, 1:-1] - image[:-2, 1:-1]
        windows = {}
        for name, gradient in ("x", gx), ("y", gy):
            corners = gradient[:-1, :-1], gradient[:-1, 1:], gradient[1:, :-1], gradient[1:, 1:]
            windows |= {f"{name}{i}": corner for i, corner in enumerate(corners)}
        a = _evaluate("x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3", **windows)
        b = _evaluate("y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3", **windows)
        c = _evaluate("x0 * y0 + x1 * y1 + x2 * y2 + x3 * y3", **windows)
        return _evaluate("a * b - c * c - k * (a + b) ** 2", a=a, b=b, c=c, k=k)

    def row_norms(self, matrix):
        return np.sqrt(_evaluate("sum(matrix * matrix, axis=1)", matrix=matrix))

    def wave(self, height, courant, steps):
        now, before = height.copy(), height.copy()
        for _ in range(steps):
            before[1:-1, 1:-1] = _evaluate(
                "2 * here - past + factor * (up + down + left + right - 4 * here)",
                here=now[1:-1, 1:-1],
                past=before[1:-1, 1:-1],
                factor=courant * courant,
                up=now[:-2, 1:-1],
                down=now[2:, 1:-1],
                left=now[1:-1, :-2],
                right=now[1:-1, 2:],
            )
            now, before = before, now
        return now

    def weighted_distances(self, points, centres, weights):
        return np.sqrt(_evaluate("sum(w * (p - c) ** 2, axis=2)", w=weights, p=points[:, None], c=centres))


class C:
    """Calls science_peers.c. Allocating the result is part of each call, as it is for the others."""

    def __init__(self):
        source = Path(__file__).with_suffix(".c")
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/science_peers.so"
            subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", "-o", library, source, "-lm"], check=True)
            self._library = ctypes.CDLL(library)

    def arc_distance(self, lat1, lon1, lat2, lon2):
        return self._fill(np.empty_like(lat1), "arc_distance", len(lat1), lat1, lon1, lat2, lon2)

    def harris_corners(self, image, k):
        rows, cols = image.shape
        return self._fill(np.empty((rows - 3, cols - 3)), "harris_corners", rows, cols, image, k)

    def row_norms(self, matrix):
        return self._fill(np.empty(len(matrix)), "row_norms", *matrix.shape, matrix)

    def fft(self, signal):
        return self._fill(np.empty_like(signal), "fft", len(signal), signal)

    def wave(self, height, courant, steps):
        return self._fill(np.empty((2, *height.shape)), "wave", *height.shape, height, courant, steps)[steps % 2]

    def weighted_distances(self, points, centres, weights):
        shape = len(points), len(centres)
        return self._fill(np.empty(shape), "weighted_distances", *shape, len(weights), points, centres, weights)

    def _fill(self, out, name, *args):
        as_c = {int: ctypes.c_long, float: ctypes.c_double, np.ndarray: lambda array: array.ctypes}
        self._library[name](*(as_c[type(arg)](arg) for arg in (*args, out)))
        return out


def _evaluate(expression, **names):
    return numexpr.evaluate(expression, names)
