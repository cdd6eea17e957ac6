"""What the races share: choosing entries, timing, and the verdict."""

import argparse
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def parse_options(description, names, default=None, **numbers):
    """The command line: which entries to race, and an option for each keyword."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", default=list(default or names), help=f"any of: {' '.join(names)}")
    for name, value in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=value, help=f"default: {value:,}")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in names]:
        parser.error(f"there is no {unknown[0]}; choose from: {' '.join(names)}")
    return options


def timed(function, *args):
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def best_of_fresh_processes(rounds, function, *args):
    """The least result of a function that gives seconds first. Each round has a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return min(pool.submit(function, *args).result() for _ in range(rounds))


def named_cases(module):
    """From the name of each function in the module's CASES to that function and its cases."""
    names = {id(value): name for name, value in vars(module).items()}
    return {names[id(function)]: (function, cases) for function, cases in module.CASES}


def finish(leads, wrong):
    """Prints the mean of Augury's speed over each peer, and fails if any answer was not CPython's."""
    for peer, ratios in leads.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{mean:.2f} times the speed of {peer} (geometric mean; worst {min(ratios):.2f})")
    print()
    if wrong:
        sys.exit(f"Augury's answer differs from CPython's on: {' '.join(wrong)}")
