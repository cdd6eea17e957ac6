"""Loops over ctypes and NumPy's records, and a `cfunc` under SciPy's `quad`: against CPython and Numba."""

import ctypes
import math
from collections import defaultdict

import numba
import numpy as np
from scipy import LowLevelCallable, integrate

import augury
from racing import finish, parse_options, timed

cbrt, labs = ctypes.CDLL("libm.so.6").cbrt, ctypes.CDLL(None).labs
cbrt.argtypes, cbrt.restype = [ctypes.c_double], ctypes.c_double
labs.argtypes, labs.restype = [ctypes.c_long], ctypes.c_long


class Particle(ctypes.Structure):
    _fields_ = [("kind", ctypes.c_int32), ("x", ctypes.c_double), ("speed", ctypes.c_double)]


def structures(particles):
    total = 0.0
    for particle in particles:
        if particle.kind:
            total += particle.x + 0.1 * particle.speed
    return total


def records(particles):
    total = 0.0
    for i in range(len(particles)):
        if particles[i]["kind"]:
            total += particles[i]["x"] + 0.1 * particles[i]["speed"]
    return total


def libm_calls(count):
    total = 0.0
    for i in range(count):
        total += cbrt(i + 0.5)
    return total


def other_calls(count):
    total = 0
    for i in range(count):
        total += labs(7 - i)
    return total


def wave(x):
    return math.sin(x * x) / (1 + x)


def integral(integrand):
    return integrate.quad(integrand, 0, 200, limit=5000)[0]


def entries(size):
    """For each race, the calls of CPython, of Numba if it can, and of Augury."""
    table = np.zeros(size, np.dtype(Particle))
    table["kind"], table["x"], table["speed"] = np.arange(size) % 3, np.linspace(0, 1, size), 2.5
    arguments = {structures: (Particle * size).from_buffer(table), records: table, libm_calls: size, other_calls: size}
    races = {}
    for function, argument in arguments.items():
        peer = {} if function is structures else {"Numba": numba.njit(function)}
        runners = {"CPython": function, **peer, "Augury": augury.jit(function, eager=True)}
        races[function.__name__] = {label: (runner, argument) for label, runner in runners.items()}
    pointers = {"Numba": numba.cfunc("float64(float64)")(wave), "Augury": augury.cfunc(wave, "double(double)")}
    races["cfunc"] = {"CPython": (integral, wave)}
    races["cfunc"] |= {label: (integral, LowLevelCallable(it.ctypes)) for label, it in pointers.items()}
    return races


def main():
    options = parse_options(__doc__, "structures records libm_calls other_calls cfunc".split(), size=100_000, rounds=8)
    augury.configure(cache=False)
    races, leads, wrong, labels = entries(options.size), defaultdict(list), [], ["CPython", "Numba", "Augury"]
    print(f"{'milliseconds':14}{''.join(f'{label:>10}' for label in labels)}")
    for name in options.names:
        runs = {label: [timed(*call) for _ in range(options.rounds)] for label, call in races[name].items()}
        best = {label: min(seconds for seconds, _ in runs[label]) for label in runs}
        if {answer for _, answer in runs["Augury"]} != {runs["CPython"][0][1]}:
            wrong.append(name)
        for label in list(best)[:-1]:
            leads[label].append(best[label] / best["Augury"])
        print(f"{name:14}{''.join(f'{best[it] * 1e3:10.2f}' if it in best else '-'.rjust(10) for it in labels)}")
    finish(leads, wrong)


if __name__ == "__main__":
    main()
