"""Joins and aggregates over CSV files, on all cores: Augury against pandas `apply` and rewrites in Polars and DuckDB.

Augury and pandas run the same Python functions. Each run has a fresh process. Its time includes reading, planning and
compiling, but not importing the library. pandas runs once, and the others have their best of several rounds.
"""

import hashlib
import importlib
import math
import tempfile
from pathlib import Path

from racing import best_of_fresh_processes, finish, parse_options, timed
from workloads.queries import QUERIES

TITLES = {"pandas": "pandas apply", "polars": "Polars", "duckdb": "DuckDB", "augury": "Augury"}


def main():
    options = parse_options(__doc__, QUERIES, rounds=3, rows=2_000_000)
    leads, wrong = {}, []
    print(f"{'seconds':10}{'MB':>6}" + "".join(f"{title:>14}" for title in TITLES.values()))
    for name in options.names:
        with tempfile.TemporaryDirectory() as text:
            folder = Path(text)
            QUERIES[name][0](folder, options.rows)
            size = max(path.stat().st_size for path in folder.iterdir())
            times, answers = {}, {}
            for library in TITLES:
                rounds = 1 if library == "pandas" else options.rounds
                times[library], answers[library] = best_of_fresh_processes(rounds, run_once, library, name, folder)
        # pandas has run the functions in CPython, so its answer is the one to match.
        others = [library for library in TITLES if not is_same(answers[library], answers["pandas"])]
        wrong += [name] * ("augury" in others)
        remarks = "".join(f"  ({TITLES[library]} has another answer)" for library in others)
        print(f"{name:10}{size / 1e6:6.0f}" + "".join(f"{seconds:14.2f}" for seconds in times.values()) + remarks)
        for library in "pandas", "polars", "duckdb":
            leads.setdefault(TITLES[library], []).append(times[library] / times["augury"])
    finish(leads, wrong)


def run_once(library, name, folder):
    module = importlib.import_module(library)
    if library == "augury":
        module.configure(cache=False)
    seconds, total = timed(QUERIES[name][1][library], module, folder)
    return seconds, digest(folder / "out.csv") if total is None else total


def digest(path):
    """Of the lines in any order, since only Augury and pandas promise to keep it."""
    lines = sorted(path.read_bytes().splitlines())
    path.unlink()
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def is_same(answer, expected):
    """Each engine adds floats in an order of its own."""
    return answer == expected if isinstance(expected, str) else math.isclose(answer, expected, rel_tol=1e-10)


if __name__ == "__main__":
    main()
