"""Races whole programs as whole processes: `augury run` and `augury build` against CPython, PyPy, Nuitka and Cython.

A peer that is not installed is left out. `augury run` has no cache, and no build's time is counted.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from racing import finish, parse_options, timed

PROGRAMS = {path.stem: path for path in sorted(Path(__file__).with_name("workloads").glob("programs/*.py"))}
AUGURY = [sys.executable, "-m", "augury"]


def contestants(script, folder):
    """Each one's name and command. Whatever has to be built is built in `folder`."""

    def build(*command):
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    script = Path(shutil.copy(script, folder))
    yield "CPython", [sys.executable, script]
    if pypy := shutil.which("pypy3"):
        yield "PyPy", [pypy, script]
    if find_spec("nuitka"):
        build(sys.executable, "-m", "nuitka", "--output-filename=nuitka", script)
        yield "Nuitka", [folder / "nuitka"]
    if find_spec("Cython"):
        # An extension module knows itself by another name than `__main__`.
        (folder / "cythonized.py").write_text(script.read_text().replace('__name__ == "__main__"', "True"))
        build(sys.executable, "-m", "Cython.Build.Cythonize", "-3", "--inplace", "cythonized.py")
        yield "Cython", [sys.executable, "-c", "import cythonized"]
    yield "run", [*AUGURY, "run", script]
    build(*AUGURY, "build", script, "--train", "", "-o", "built")
    yield "built", [folder / "built"]


def output_of(command, folder):
    variables = os.environ | {"AUGURY_CACHE": "0"}
    return subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, check=True).stdout


def main():
    options = parse_options(__doc__, PROGRAMS, rounds=3)
    leads, wrong = {}, []
    for index, name in enumerate(options.names):
        with tempfile.TemporaryDirectory() as folder:
            commands = dict(contestants(PROGRAMS[name], Path(folder)))
            rounds = [
                {who: timed(output_of, it, folder) for who, it in commands.items()} for _ in range(options.rounds)
            ]
        best = {who: min(results[who] for results in rounds) for who in commands}
        if index == 0:
            print(f"{'seconds':16}", *(f"{who:>8}" for who in best))
        print(f"{name:16}", *(f"{seconds:8.2f}" for seconds, _ in best.values()), flush=True)
        for ours in "run", "built":
            wrong += [f"{name} ({ours})"] * (best[ours][1] != best["CPython"][1])
            for peer in [who for who in best if who not in ("run", "built")]:
                leads.setdefault(f"{peer}, {ours}", []).append(best[peer][0] / best[ours][0])
    finish(leads, wrong)


if __name__ == "__main__":
    main()
