"""Runs Python in a fresh process, for whatever could hang or crash this one, or needs a clean start."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import augury

PATIENCE = 240
"""The seconds after which a process counts as hung. They must be enough on a slow machine under load."""


def run_python(*parts, timeout=PATIENCE, **variables):
    """Runs the parts as one script with these environment variables, and gives what it printed."""
    script = "\n".join(map(textwrap.dedent, parts))
    done = _run(["-X", "faulthandler", "-c", script], timeout, None, variables)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def run_augury(*arguments, timeout=PATIENCE, cwd=None, **variables):
    """Runs the command line, and gives the finished process."""
    return _run(["-m", "augury", *arguments], timeout, cwd, variables)


def _run(arguments, timeout, cwd, variables):
    path = os.pathsep.join([str(Path(augury.__file__).parents[1]), str(Path(__file__).parent), *sys.path])
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "PYTHONPATH": path, **variables},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
