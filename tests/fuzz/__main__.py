"""Compares random programs between CPython and Augury. Exits 1 if any differs, crashes or hangs."""

import argparse
import itertools
import sys
import time
from pathlib import Path

from fuzz.campaign import PASSES, WRITERS, Judge, run_campaign


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the next has the next number")
    parser.add_argument("--kind", choices=WRITERS, default="programs", help="any Python, or programs about these")
    parser.add_argument("--seconds", type=float, default=60, help="start no program after this long")
    parser.add_argument("--count", type=int, help="instead, stop after this many seeds")
    parser.add_argument("--quick", action="store_true", help="judge each program in one way, not in all")
    parser.add_argument("--shrink", type=float, default=60, metavar="SECONDS", help="the time for each finding")
    parser.add_argument("--findings", type=int, default=3, help="stop after this many")
    parser.add_argument("--show", action="store_true", help="print the seed's program instead")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="judge a saved finding instead")
    options = parser.parse_args()

    if options.show:
        print(WRITERS[options.kind](options.seed) or "# This seed gives no valid program.")
        return 0
    if options.replay:
        with Judge() as judge:
            outcome, details = judge(options.replay.read_text(encoding="utf-8"))
        print(outcome, details)
        return int(outcome not in PASSES)

    deadline = time.monotonic() + options.seconds
    seeds = itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(options.seed))
    if options.count is not None:
        seeds = range(options.seed, options.seed + options.count)
    campaign = run_campaign(seeds, options.shrink, options.findings, options.kind, is_quick=options.quick)
    print(*campaign.findings, f"From seed {options.seed}, {campaign.summary()}", sep="\n")
    return int(bool(campaign.findings))


sys.exit(main())
