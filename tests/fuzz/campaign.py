"""Runs seeded programs in a child process, so that a crash or a hang is one more finding."""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from fuzz import generate, kernels, parsers, structures
from fuzz.shrink import shrink

WRITERS = {
    "programs": generate.generate,
    "small": generate.generate_small,
    "arrays": kernels.generate,
    "structures": structures.generate,
    "parsers": parsers.generate,
}
PASSES = "vectorized", "native", "mixed", "interpreted"
WAYS = 16
SECONDS_TO_HANG = 120
VARIABLES = {"PYTHONHASHSEED": "0", "AUGURY_STRICT_COMPILER": "1", "AUGURY_CACHE": "0"}


@dataclass
class Campaign:
    outcomes: Counter = field(default_factory=Counter)
    findings: list = field(default_factory=list)

    def summary(self):
        ran, compiled = self.ran(), self.ran() - self.outcomes["interpreted"] - len(self.findings)
        return (
            f"{ran} programs: {compiled} ran as machine code, {compiled - self.outcomes['mixed']} with no call into "
            f"CPython, {self.outcomes['vectorized']} in vectors; "
            f"{len(self.findings)} failed; {self.outcomes['unfit']} more were dropped as unfit"
        )

    def ran(self):
        return self.outcomes.total() - self.outcomes["unfit"]


def run_campaign(seeds, seconds_to_shrink=60, most_findings=1, kind="programs", planted=(), is_quick=False):
    """`planted` is a pattern and its replacement, with which all LLVM IR is spoiled.

    A quick campaign judges each program in just one way, which its seed picks.
    """
    campaign = Campaign()
    with Judge(*planted) as judge:
        for seed in seeds:
            source = WRITERS[kind](seed)
            judge.way = seed % WAYS if is_quick else None
            outcome, details = judge(source) if source else ("unfit", "")
            campaign.outcomes[outcome] += 1
            if outcome not in (*PASSES, "unfit"):
                campaign.findings.append(f"# Seed {seed}: {shrunk(judge, source, outcome, details, seconds_to_shrink)}")
                if len(campaign.findings) == most_findings:
                    break
    return campaign


def shrunk(judge, source, outcome, details, seconds):
    """A finding as a program that can be replayed, under comments that say what went wrong."""

    def fails_alike(candidate):
        nonlocal details
        its_outcome, its_details = judge(candidate)
        if its_outcome == outcome:
            details = its_details
        return its_outcome == outcome

    source = shrink(source, fails_alike, seconds)
    return "\n# ".join([outcome, *details.splitlines()]) + f"\n{source}\n"


class Judge:
    """Gives a program's outcome and its details. The child is replaced whenever it dies or hangs."""

    def __init__(self, *planted):
        self.child, self.planted, self.way = None, planted, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.child:
            self.stop()

    def __call__(self, source):
        if not self.child:
            self.start()
        fit = False
        try:
            self.child.stdin.write(json.dumps([source, self.way]).encode() + b"\n")
            fit = self.answer()
            return tuple(self.answer()) if fit else ("unfit", "")
        except TimeoutError:
            self.stop()
            return "hang" if fit else "unfit", f"no answer in {SECONDS_TO_HANG} s"
        except (EOFError, BrokenPipeError):
            self.child.wait()
            return "crash", self.stop()

    def answer(self):
        if not select.select([self.child.stdout], [], [], SECONDS_TO_HANG)[0]:
            raise TimeoutError
        if not (line := self.child.stdout.readline()):
            raise EOFError
        return json.loads(line)

    def start(self):
        path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        self.errors = tempfile.TemporaryFile()
        self.child = subprocess.Popen(
            [sys.executable, "-X", "faulthandler", "-m", "fuzz.trial", *self.planted],
            env={**os.environ, **VARIABLES, "PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,  # An answer that waited in a buffer would be invisible to `select`.
        )

    def stop(self):
        """Ends the child, and gives its last words."""
        with self.child as child, self.errors as errors:
            child.kill()
            self.child = None
            errors.seek(0)
            return f"exit status {child.wait()}\n{errors.read()[-2000:].decode(errors='replace')}"
