"""Data compiled in, on one thread: against code that reads it from memory, and the examples against their peers."""

import copy
import functools
import runpy
from pathlib import Path

import numpy as np

import augury
from racing import finish, parse_options, timed
from workloads.frozen import FROZEN

EXAMPLES = {
    "sklearn_tree": ("trees", "tree", "predict"),
    "sklearn_forest": ("trees", "forest", "predict"),
    "stream": ("stream", "low_pass", "numpy.convolve"),
    "solver": ("solver", "diffusion", "a CSR matrix"),
    "intervals": ("intervals", "bisection", "CPython"),
}


def main():
    options = parse_options(__doc__, FROZEN | EXAMPLES, rounds=7, size=250_000)
    augury.configure(threads=1, cache=False)
    leads, wrong = [], []
    print(f"{'milliseconds':16}{'peer':>10}{'Augury':>10}{'ratio':>8}{'Augury 1st':>12}")
    for name in options.names:
        ours, theirs, args, first, is_right = example(name, options.size) if name in EXAMPLES else kernel(name)
        our_best, their_best = map(
            min, zip(*([timed(it, *args)[0] for it in (ours, theirs)] for _ in range(options.rounds)))
        )
        leads += [their_best / our_best] * (name in FROZEN)
        wrong += [name] * (not is_right)
        peer = EXAMPLES[name][2] if name in EXAMPLES else ""
        figures = f"{their_best * 1e3:10.2f}{our_best * 1e3:10.2f}{their_best / our_best:8.1f}{first * 1e3:12.0f}"
        print(f"{name:16}{figures}  {peer}", flush=True)
    finish({"code that reads the data from memory": leads} if leads else {}, wrong)


def kernel(name):
    """The two contestants, their arguments, the time of Augury's first call, and whether that was right."""
    function, values, args, peer = FROZEN[name]()
    expected, got, fast = copy.deepcopy(args), copy.deepcopy(args), augury.specialize(function, **values)
    functools.partial(function, **values)(*expected)
    first = timed(fast, *got)[0]
    return fast, peer, args, first, got[-1].tobytes() == expected[-1].tobytes()


def example(name, size):
    module, maker, _ = EXAMPLES[name]
    ours, theirs, args = runpy.run_path(Path(__file__).parents[1] / "examples" / "frozen" / f"{module}.py")[maker](size)
    first, answer = timed(ours, *args)
    return ours, theirs, args, first, np.allclose(answer, theirs(*args), rtol=0, atol=1e-12)


if __name__ == "__main__":
    main()
