"""What Augury costs before it gains anything: importing it, compiling a small function, and one call."""

import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import augury
from racing import finish, parse_options

SMALL_FUNCTIONS = {
    "lambda x: x * 1.5 + 1": "3",
    "lambda text: text.strip().lower()": "' Salem '",
    "lambda text: int(text.lstrip('$').replace(',', ''))": "'$410,000'",
    "lambda row: row['price'] / row['area'] if row['area'] else None": "{'price': 9, 'area': 2}",
    "lambda mail: mail.split('@')[1] if '@' in mail else ''": "'a@example.org'",
}

# It imports nothing before Augury does.
FRESH_PROCESS = """
from time import perf_counter
start = perf_counter()
import augury
seconds = [perf_counter() - start]
augury.jit
seconds.append(perf_counter() - start)
for function, argument in [(lambda x: -x, 1), CASES]:
    start = perf_counter()
    fast = augury.jit(function, eager=True)
    results = fast(argument), fast(argument)
    seconds.append(perf_counter() - start)
    assert results[1] == function(argument) and fast.stats().native == 1
print(seconds)
""".replace("CASES", ", ".join(f"({function}, {argument})" for function, argument in SMALL_FUNCTIONS.items()))

CALLS = {
    "f(1)": lambda x: x + 1,
    "f(1.5, 2.5, 3.5)": lambda x, y, z: x * y + z,
    "f('Salem')": lambda text: len(text),
    "f(1) with a default": lambda x, y=2: x + y,
    "f(1, y=2)": lambda x, y: x + y,
}


def main():
    options = parse_options(__doc__, ["start", "calls"], rounds=9)
    if "start" in options.names:
        race_start(options.rounds)
    finish({}, race_calls(options.rounds) if "calls" in options.names else [])


def race_start(rounds):
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode on disk, which the first run sees to.
        variables = {"PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode")), "PYTHONDONTWRITEBYTECODE": ""}
        caches = ["0", str(Path(folder, "cache"))]
        in_fresh_process(AUGURY_CACHE=caches[1], **variables)
        runs = [[in_fresh_process(AUGURY_CACHE=cache, **variables) for cache in caches] for _ in range(rounds)]
    without, cached = ([1e3 * statistics.median(times) for times in zip(*column)] for column in zip(*runs))
    names = ["import augury", "from augury import jit", "the first function of a process", *SMALL_FUNCTIONS]
    print(f"{'milliseconds':66}{'no cache':>10}{'cached':>10}")
    for name, *times in zip(names, without, cached):
        print(f"{name:66}{times[0]:10.1f}{times[1]:10.1f}")


def in_fresh_process(**variables):
    return json.loads(subprocess.check_output([sys.executable, "-c", FRESH_PROCESS], env=os.environ | variables))


def race_calls(rounds):
    """Gives the calls that were not native, or had another answer."""
    augury.configure(cache=False)
    calls = {name: name.partition(" with")[0] for name in CALLS}
    pairs = {name: (function, augury.jit(function, eager=True)) for name, function in CALLS.items()}
    best = dict.fromkeys(itertools.chain(*pairs.values()), math.inf)
    # In turns, so that a slow second of the machine spoils no entry.
    for _, (name, pair) in itertools.product(range(10 * rounds), pairs.items()):
        for given in pair:
            seconds = timeit.timeit(calls[name], "f = given", number=50_000, globals={"given": given})
            best[given] = min(best[given], seconds / 50_000)
    wrong = []
    print(f"{'nanoseconds a call':66}{'CPython':>10}{'Augury':>10}")
    for name, (function, fast) in pairs.items():
        if eval(calls[name], {"f": fast}) != eval(calls[name], {"f": function}) or fast.stats().interpreted > 1:
            wrong.append(name)
        print(f"{name:66}{best[function] * 1e9:10.0f}{best[fast] * 1e9:10.0f}")
    return wrong


if __name__ == "__main__":
    main()
