"""Numeric kernels on one thread: Augury against Numba and CPython."""

import pickle
import types

import numba

import augury
from racing import finish, parse_options, timed
from workloads.kernels import KERNELS


def main():
    options = parse_options(__doc__, KERNELS, rounds=5)
    augury.configure(threads=1, cache=False)
    leads, wrong = {"CPython": [], "Numba": []}, []
    print(f"{'milliseconds':20}{'CPython':>10}{'Numba':>10}{'Augury':>10}{'Numba 1st':>12}{'Augury 1st':>12}")
    for name in options.names:
        function, make_args = KERNELS[name]
        plain, expected = run(function, make_args)
        contestants = decorated(function, numba.njit), decorated(function, augury.jit)
        # They take turns, so that a busy moment of the machine costs both alike.
        theirs, ours = zip(*([run(it, make_args) for it in contestants] for _ in range(1 + options.rounds)))
        their_best, our_best = (min(seconds for seconds, _ in runs) for runs in (theirs, ours))
        leads["CPython"].append(plain / our_best)
        leads["Numba"].append(their_best / our_best)
        if any(answer != expected for _, answer in ours):
            wrong.append(name)
        best = "".join(f"{seconds * 1e3:10.1f}" for seconds in (plain, their_best, our_best))
        print(f"{name:20}{best}{theirs[0][0] * 1e3:12.0f}{ours[0][0] * 1e3:12.0f}", flush=True)
    finish(leads, wrong)


def decorated(function, decorator):
    """As if the decorator stood above the definition, so that a recursive call goes through it too."""
    names = dict(function.__globals__)
    names[function.__name__] = decorator(types.FunctionType(function.__code__, names))
    return names[function.__name__]


def run(function, make_args):
    """The time of one call, and the exact types and bits of its result and of the arguments afterwards."""
    args = make_args()
    seconds, result = timed(function, *args)
    return seconds, hash(tuple(pickle.dumps(value) for value in (result, *args)))


if __name__ == "__main__":
    main()
