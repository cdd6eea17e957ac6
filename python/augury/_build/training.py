"""Runs the script in a process of its own, and takes the machine code that has come of it."""

import marshal
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

from augury._build.sources import Sources
from augury._program import PACKAGE

TRAINEE = "import sys; sys.path.append(sys.argv.pop()); import augury._build.trainee as t; sys.path.pop(); t.main()"
# Compiling is counted in. A rehearsal is asked to stop long before, and may refuse.
LONGEST_REHEARSAL = 120


class Lesson(NamedTuple):
    pack: bytes
    count: int  # type: ignore[assignment]
    """Of the loops and functions that have machine code."""
    modules: list[str]
    """What the run has imported."""
    remarks: list[str]


def learn(sources: Sources, arguments: list[str] | None) -> Lesson:
    """Without arguments it is a rehearsal, in which the system refuses the script every effect."""
    is_rehearsal = arguments is None
    with tempfile.TemporaryFile() as exchange:
        marshal.dump((str(sources.script), arguments, sources.varying), exchange)
        exchange.seek(0)
        options = ["-" + "O" * sys.flags.optimize] if sys.flags.optimize else []
        command = [sys.executable, *options, "-c", TRAINEE, str(exchange.fileno()), os.path.dirname(PACKAGE)]
        streams = subprocess.DEVNULL if is_rehearsal else None
        try:
            status = subprocess.run(
                command,
                stdin=streams,
                stdout=streams,
                stderr=streams,
                pass_fds=[exchange.fileno()],
                start_new_session=is_rehearsal,
                timeout=LONGEST_REHEARSAL if is_rehearsal else None,
            ).returncode
        except subprocess.TimeoutExpired:
            status = 0
        exchange.seek(0)
        try:
            pack, count, modules, remarks = marshal.load(exchange)
        except (EOFError, ValueError):
            pack, count, modules, remarks = b"", 0, [], ["the script ended abruptly, so nothing was learnt from it."]
    if is_rehearsal and (status or not count):
        remarks.append(
            "without --train, only what the script reaches with no arguments and no effects is compiled. "
            'To compile the rest, add --train "ARGS".'
        )
    elif status:
        remarks.append(f"the training run ended with status {status}. What it did not reach will run in CPython.")
    return Lesson(pack, count, modules, remarks)
