"""How long Ctrl-C waits: the longest time from SIGINT to KeyboardInterrupt, beside CPython's for the same work."""

import collections
import csv
import functools
import json
import math
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import augury
from racing import parse_options

ENDLESS = 10**15
ROWS = 1_000_000

TEXT = "the quick brown fox " * 100_000
NUMBERS = [index * 7919 % 100_003 for index in range(100_000)]
DOCUMENT = json.dumps(NUMBERS)
ARRAY = np.arange(2_000_000.0)
BIG = (1 << 2_000_000) // 7


def scalars(n):
    state = 1
    for _ in range(n):
        state = (state * 5 + 1) % 1009
    return state


def vectorized(n):
    return sum(index % 7 for index in range(n))


def recursion(n):
    return n if n < 2 else recursion(min(n, 90) - 1) + recursion(min(n, 90) - 2)


def levels(n):
    yield n
    if n > 1:
        yield from levels(min(n, 200) - 1)
        yield from levels(min(n, 200) - 1)


def generators(n):
    return sum(levels(n))


def long_strings(n):
    return sum(len(TEXT[:n].replace("t", str(index))) for index in range(n))


def big_products(n):
    return sum(((BIG >> 1_500_000) + index) ** 2 & 1 for index in range(n))


def modular_powers(n):
    return sum(pow(index + 2, BIG >> 1_996_000, BIG >> 1_996_000) & 1 for index in range(n))


def factorials(n):
    return sum(math.factorial(min(n, 50_000) + index % 2) & 1 for index in range(n))


def sorts(n):
    return sum(sorted(NUMBERS)[index % 9] for index in range(n))


def searches(n):
    return sum(-index in NUMBERS for index in range(n))


def documents(n):
    return sum(json.loads(DOCUMENT)[index % 9] for index in range(n))


def arrays(n):
    total = 0.0
    for index in range(n):
        total += np.sqrt(ARRAY * index + 1.0).sum()
    return total


def regex(n):
    return re.match("(a+)+b", "a" * min(n, 200)) is None


def allocations(n):
    held = collections.deque(maxlen=ROWS)
    for index in range(n):
        held.append((str(index), [index]))
    return len(held)


def prange(n):
    total = 0
    for _ in augury.prange(64):
        total += scalars(n)
    return total


def warmed(function):
    fast = augury.jit(function, eager=True)
    assert [fast(3) for _ in range(3)] == [function(3)] * 3 and fast.stats().interpreted < 3, fast.explain()
    return fast


def looping(function):
    return lambda is_plain: functools.partial(function if is_plain else warmed(function), ENDLESS)


def mapping(function, rows):
    def prepare(is_plain):
        return lambda: list(map(function, rows)) if is_plain else augury.jit(function).map(rows)

    return prepare


def slow_step(function):
    def prepare(is_plain):
        rows = [1] * 5000 + [ENDLESS] * 5000
        return (lambda: list(map(function, rows))) if is_plain else augury.from_items(rows).map(function).count

    return prepare


@functools.cache
def table():
    Path("in.csv").write_text("key,name,price\n" + "".join(f"{i * 7919 % ROWS},n{i},{i}.5\n" for i in range(ROWS)))
    return augury.read_csv("in.csv")


def query(action):
    return lambda is_plain: None if is_plain else functools.partial(action, table())


def stalled_pipe(is_written):
    def prepare(is_plain):
        ends = os.pipe()
        path = f"/dev/fd/{ends[is_written]}"
        if not is_plain:
            return (lambda: table().to_csv(path)) if is_written else lambda: augury.read_csv(path).count()
        file = open(path, "wb" if is_written else "r", buffering=0 if is_written else -1)  # noqa: SIM115
        return (lambda: file.write(b"1,2\n" * ROWS)) if is_written else lambda: list(csv.reader(file))

    return prepare


def walk(row, node):
    if not isinstance(node, tuple):
        return node
    column, limit, below, above = node
    return walk(row, below if row[column] < limit else above)


def grown(depth, start):
    return start if depth == 0 else (depth % 4, start, grown(depth - 1, start), grown(depth - 1, start + 2**depth))


def specializing(is_plain):
    tree, rows = grown(11, time.monotonic_ns() % 1000), [[index * 1.5] * 4 for index in range(3000)]
    return None if is_plain else lambda: augury.specialize(walk, node=tree).map(rows)


def compiling(is_plain):
    start, names = time.monotonic_ns() % 1000, {}
    lines = "".join(f" x = (x * {start + line} + len(str(x))) % 1009\n" for line in range(150))
    exec(f"def long(x):\n{lines} return x", names)
    return None if is_plain else lambda: warmed(names["long"])


LOOPS = [scalars, vectorized, recursion, generators, long_strings, big_products, modular_powers]
LOOPS += [factorials, sorts, searches, documents, arrays, regex, allocations, prange]

# Each takes whether CPython is to do the work, and gives it as a function, or None if CPython has no such work.
WORK = {
    **{function.__name__: looping(function) for function in LOOPS},
    "map_quick_rows": mapping(scalars, [9] * ROWS),
    "map_endless_rows": mapping(scalars, [9] * 100_000 + [ENDLESS] * 5000),
    "map_long_strings": mapping(lambda word: len(TEXT.replace("fox", word)), ["dog"] * ROWS),
    "endless_step": slow_step(scalars),
    "step_on_long_strings": slow_step(long_strings),
    "read": query(lambda rows: rows.collect()),
    "join": query(lambda rows: rows.join(rows, on="key").count()),
    "sort": query(lambda rows: rows.sort(lambda row: row["key"]).count()),
    "aggregate": query(lambda rows: rows.aggregate_by("key", 0, lambda n, row: n + 1, lambda a, b: a + b).count()),
    "write": query(lambda rows: rows.to_csv("out.csv.gz")),
    "read_stalled_pipe": stalled_pipe(is_written=False),
    "write_stalled_pipe": stalled_pipe(is_written=True),
    "specialize": specializing,
    "compile": compiling,
    "augury_run": lambda is_plain: functools.partial(scalars, ENDLESS),
}


def main():
    options = parse_options(__doc__, WORK, rounds=5, longest_run_ms=1500, patience_ms=3000)
    print(f"{'milliseconds':24}{'Augury':>10}{'CPython':>10}")
    for name in options.names:
        delays = [longest_delay(name, engine, options) for engine in ("augury", "cpython")]
        print(f"{name:24}" + "".join(f"{shown(delay, options):>10}" for delay in delays), flush=True)
    print()


def shown(delay, options):
    return "-" if delay is None else f">{options.patience_ms}" if delay == math.inf else f"{1e3 * delay:.1f}"


def longest_delay(name, engine, options):
    """Interrupts the work later in each round, so as to meet its different phases."""
    launcher = ["-m", "augury", "run"] if (name, engine) == ("augury_run", "augury") else []
    command = [sys.executable, *launcher, os.path.abspath(__file__), "--serve", name, engine]
    delays, variables = [], {**os.environ, "AUGURY_CACHE": "0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, cwd=folder, env=variables) as child,
    ):
        try:
            while len(delays) < options.rounds and child.stdout.readline():
                time.sleep(options.longest_run_ms / 1e3 * (len(delays) + 1) / options.rounds)
                sent = time.monotonic()
                child.send_signal(signal.SIGINT)
                if not select.select([child.stdout], [], [], options.patience_ms / 1e3)[0]:
                    return math.inf
                delays.append(float(child.stdout.readline()) - sent)
            if len(delays) < options.rounds and child.wait():
                sys.exit(f"{name} has failed in {engine}")
        finally:
            child.kill()
    return max(delays, default=None)


def serve(name, engine):
    """The child's half. It writes a line when it starts the work, and the time when that is interrupted."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    while work := WORK[name](engine == "cpython"):
        try:
            print(flush=True)
            while True:
                work()
        except KeyboardInterrupt:
            print(time.monotonic(), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["--serve"] else main()
