"""Runs Python in a fresh process, for whatever could hang or crash this one, or needs a clean start."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import augury


def run_python(*parts, timeout=120, **variables):
    """Runs the parts as one script with these environment variables, and gives what it printed."""
    script = "\n".join(map(textwrap.dedent, parts))
    path = os.pathsep.join([str(Path(augury.__file__).parents[1]), str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", script],
        env={**os.environ, "PYTHONPATH": path, **variables},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout
