"""Runs one program in several ways, for comparison."""

import ast
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import augury
from child import PATIENCE

AUGURY = sys.executable, "-m", "augury"


class Ending(NamedTuple):
    status: int
    output: str
    errors: str


class Counts(NamedTuple):
    entries: int
    """Into machine code."""
    deopts: int
    refusals: list


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def run(folder, *command, stdin="", **variables):
    variables = {"PYTHONPATH": str(Path(augury.__file__).parents[1]), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    options = {"cwd": folder, "env": os.environ | variables, "input": stdin, "timeout": PATIENCE}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    return Ending(done.returncode, done.stdout, re.sub(" at 0x[0-9a-f]+", "", done.stderr))


def run_eagerly(folder, *options):
    """Runs `main.py`, and compares that with CPython."""
    ending = run(folder, sys.executable, Path(__file__).with_name("eagerly.py"), "main.py", "report", *options)
    expected = run(folder, sys.executable, "main.py")
    assert ending == expected, f"{ending}\n{expected}"
    return Counts(*ast.literal_eval((folder / "report").read_text()))
