"""Scientific kernels: Augury against Numba, NumPy, NumExpr, C and its own scalar code; `prange` on two threads."""

import os
import pickle
import sys
from collections import defaultdict
from functools import partial
from unittest import mock

import numba
import numpy as np

import augury
from racing import finish, parse_options, timed
from science_peers import C, NumExpr, NumPy
from workloads.science import KERNELS, PARALLEL_KERNELS

SCALAR = "scalar Augury"


def main():
    options = parse_options(__doc__, KERNELS | PARALLEL_KERNELS, rounds=10)
    augury.configure(threads=1, cache=False)
    if names := [name for name in options.names if name in KERNELS]:
        race_peers(names, options.rounds)
    if names := [name for name in options.names if name in PARALLEL_KERNELS]:
        race_threads(names, options.rounds)


def race_peers(names, rounds):
    rewritten = {"NumPy": NumPy(), "NumExpr": NumExpr(), "C": C()}
    table = Table(["Numba", *rewritten, SCALAR, "Augury"])
    for name in names:
        function, make_args, size = KERNELS[name]
        peers = {"Numba": numba.njit(function)}
        peers |= {label: getattr(peer, name) for label, peer in rewritten.items() if hasattr(peer, name)}
        scalar, fast = (augury.jit(function, eager=True) for _ in range(2))
        ours = {SCALAR: partial(timed_without_vectors, scalar), "Augury": partial(timed, fast)}
        table.race(function, make_args(size), rounds, ours, peers, fast)
    finish(table.leads, table.wrong)


def race_threads(names, rounds):
    table = Table(["one thread", "two threads"])
    for name in names:
        function, make_args, size = PARALLEL_KERNELS[name]
        one, two = (augury.jit(function, eager=True) for _ in range(2))
        ours = {"one thread": partial(timed_on_threads, 1, one), "two threads": partial(timed_on_threads, 2, two)}
        table.race(function, make_args(size), rounds, ours, {}, two)
    finish(table.leads, table.wrong)


def timed_without_vectors(fast, *args):
    # Any call may compile, and each compilation reads the variable.
    with mock.patch.dict(os.environ, AUGURY_LANES="1"):
        return timed(fast, *args)


def timed_on_threads(threads, fast, *args):
    augury.configure(threads=threads)
    return timed(fast, *args)


class Table:
    """Prints a row of best times for each kernel, and keeps the last column's lead over the others."""

    def __init__(self, columns):
        self.columns, self.leads, self.wrong = columns, defaultdict(list), []
        print(f"{'milliseconds':20}{''.join(f'{label:>14}' for label in self.columns)}  ran as")

    def race(self, function, args, rounds, ours, peers, fast):
        """`ours` are timers, whose answers must have CPython's bits. `peers` are functions that must come close."""
        name, expected, times = function.__name__, function(*args), defaultdict(list)
        timers = {label: partial(timed, peer) for label, peer in peers.items()} | ours
        bits, is_exact = pickle.dumps(expected), True
        # They take turns, so that a busy moment of the machine costs all alike. Two more rounds trace and compile.
        for _ in range(2 + rounds):
            before = fast.stats()
            for label, timer in timers.items():
                seconds, answer = timer(*args)
                times[label].append(seconds)
                if label in ours:
                    is_exact &= pickle.dumps(answer) == bits
                elif answer.shape != expected.shape or not np.allclose(answer, expected, rtol=1e-7, atol=1e-7):
                    sys.exit(f"{label}'s answer is far from CPython's on: {name}")
        if not is_exact:
            self.wrong.append(name)
        best = {label: min(times[label]) for label in self.columns if label in times}
        for label in list(best)[:-1]:
            self.leads[label].append(best[label] / best[self.columns[-1]])
        cells = "".join(f"{best[label] * 1e3:14.2f}" if label in best else f"{'-':>14}" for label in self.columns)
        print(f"{name:20}{cells}  {ran_as(before, fast.stats())}", flush=True)


def ran_as(before, after):
    kinds = "native", "mixed", "interpreted"
    return " and ".join(kind for kind in kinds if getattr(after, kind) > getattr(before, kind))


if __name__ == "__main__":
    main()
