"""Four exported learning algorithms against the same in C, in one program that has no Python."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import augury
from racing import finish, parse_options
from workloads import learning

CENTRES, CLASSES, LEVELS = 8, 4, 16
"""As in learning.c."""


def main():
    names = [function.__name__ for function in learning.SIGNATURES]
    options = parse_options(__doc__, names, rows=20_000, dims=32, rounds=100)
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder), "native")
        wrong = differences(program, make_inputs(300, options.dims))
        seconds = run(program, make_inputs(options.rows, options.dims), options.rounds)
    print(f"{'milliseconds':22}{'C':>10}{'Augury':>10}")
    for name in options.names:
        print(f"{name:22}{seconds[name][0] * 1e3:10.3f}{seconds[name][1] * 1e3:10.3f}")
    finish({"C": [seconds[name][0] / seconds[name][1] for name in options.names]}, wrong)


def build(folder, cpu):
    for function, signature in learning.SIGNATURES.items():
        augury.export(function, signature, folder / f"{function.__name__}.o", cpu=cpu)
    flags = ["-O3", "-ffp-contract=off", "-Wall", "-Werror", *(["-march=native"] if cpu == "native" else [])]
    sources = [Path(__file__).with_name("learning.c"), *sorted(folder.glob("*.o"))]
    subprocess.run(["gcc", *flags, "-I", folder, *sources, "-lm", "-o", folder / "learning"], check=True)
    return folder / "learning"


def make_inputs(rows, dims):
    random = np.random.default_rng(1)
    reals = [random.normal(size=shape) for shape in [(rows, dims), rows, dims, (CENTRES, dims)]]
    return (
        *reals,
        random.integers(LEVELS, size=(rows, dims), dtype="u1"),
        random.integers(CLASSES, size=rows, dtype="u1"),
    )


def run(program, inputs, rounds):
    """The best seconds of each algorithm, in C and exported."""
    program.with_name("input").write_bytes(b"".join(array.tobytes() for array in inputs))
    command = [program, "input", *map(str, inputs[0].shape), str(rounds)]
    lines = subprocess.check_output(command, cwd=program.parent, text=True).splitlines()
    return {name: (float(in_c), float(exported)) for name, in_c, exported in map(str.split, lines)}


def differences(program, inputs):
    """The algorithms for which the program does not give CPython's bits."""
    run(program, inputs, 1)
    data, labels, weights, centres, features, classes = inputs
    dims = data.shape[1]
    calls = {
        learning.linear_regression: ([data, labels, weights], [np.zeros(dims)]),
        learning.logistic_regression: ([data, labels, weights], [np.zeros(dims)]),
        learning.k_means: ([data, centres], [np.zeros_like(centres), np.zeros(CENTRES, int)]),
        learning.naive_bayes: ([features, classes], [np.zeros(CLASSES, int), np.zeros((CLASSES, dims, LEVELS), int)]),
    }
    wrong = []
    for function, (read, written) in calls.items():
        function(*read, *written)
        if program.with_name(function.__name__).read_bytes() != b"".join(array.tobytes() for array in written):
            wrong.append(function.__name__)
    return wrong


if __name__ == "__main__":
    main()
