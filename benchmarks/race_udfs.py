"""Everyday row functions on one thread, warm: `jit(f).map(...)` against `list(map(f, ...))`.

Python objects go in and come out. Rows on which a function raises are left out, and other dirty rows stay.
"""

import warnings

import augury
from racing import finish, named_cases, parse_options, timed
from workloads import udfs


def main():
    entries = named_cases(udfs)
    options = parse_options(__doc__, entries, rounds=5, repeats=50)
    warnings.simplefilter("ignore")
    augury.configure(threads=1, cache=False)
    leads, wrong = [], []
    print(f"{'nanoseconds a row':24}{'CPython':>10}{'Augury':>10}{'speed':>8}{'native':>8}")
    for name in options.names:
        function, cases = entries[name]
        rows = [case for case in cases if returns(function, case)] * options.repeats
        plain, ours, native, agrees = race(function, [list(column) for column in zip(*rows)], options.rounds)
        leads.append(plain / ours)
        if not agrees:
            wrong.append(name)
        print(f"{name:24}{plain / len(rows) * 1e9:10.0f}{ours / len(rows) * 1e9:10.0f}{plain / ours:8.1f}{native:8.0%}")
    finish({"CPython": leads}, wrong)


def returns(function, case):
    try:
        function(*case)
    except Exception:
        return False
    return True


def race(function, columns, rounds):
    """The best time of each, the share of rows that were native, and whether the answers agree."""
    fast = augury.jit(function, eager=True)
    fast.map(*columns)
    native_before = fast.stats().native
    plain = ours = float("inf")
    for _ in range(rounds):
        seconds, expected = timed(list, map(function, *columns))
        plain = min(plain, seconds)
        seconds, results = timed(fast.map, *columns)
        ours = min(ours, seconds)
    native = (fast.stats().native - native_before) / (rounds * len(results))
    return plain, ours, native, repr(results) == repr(expected)


if __name__ == "__main__":
    main()
