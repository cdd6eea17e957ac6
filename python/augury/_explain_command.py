"""`augury explain`."""

from __future__ import annotations

import os
import sys
import time

from augury import _native
from augury._program import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from augury._explain import Note

    Finding = tuple[CodeType, list[float], tuple[int, int], list[tuple[int, str]], list[Note]]

SUMMARY = "Runs a program as `augury run` does. Then it reports where the time went, and what became of the hot code."
MOST_ROWS = 15
MOST_DETAILS = 5
# Of the whole time.
LEAST_SHARE = 0.01


def main(arguments: list[str]) -> int:
    program = Program.of_command_line("explain", arguments, SUMMARY)
    # The program may redirect or close its output, and may fork.
    output, process, started = os.dup(1), os.getpid(), time.perf_counter()

    def show() -> None:
        seconds, findings = time.perf_counter() - started, _native.report_program()
        if os.getpid() != process:
            return
        _native.end_program()
        if sys.stdout and not getattr(sys.stdout, "closed", True):
            sys.stdout.flush()
        # The report's imports are the standard library's, whatever the program's files are called.
        sys.path[:] = program.library_path
        with open(output, "w", errors="backslashreplace") as file:
            print(report(program.target, seconds, findings), file=file)

    program.run(before_end=show)
    return 0


def report(name: str, seconds: float, findings: list[Finding]) -> str:
    findings = [finding for finding in findings if sum(finding[1]) >= LEAST_SHARE * seconds]
    findings.sort(key=lambda finding: -sum(finding[1]))
    rows = ["", f"{name} took {seconds:.2f} s."]
    if not findings:
        return "\n".join([*rows, "None of its own code ran for long enough to be sampled."])
    rows += ["", f"{'share':>6}{'compiled':>11}{'CPython':>11}{'libraries':>11}  function"]
    for code, (plain, libraries, compiled), *_ in findings[:MOST_ROWS]:
        times = "".join(f"{time:9.2f} s" if time else f"{'-':>11}" for time in (compiled, plain, libraries))
        place = f"{code.co_qualname} ({os.path.basename(code.co_filename)}:{code.co_firstlineno})"
        rows.append(f"{(plain + libraries + compiled) / seconds:6.0%}{times}  {place}")
    rows += ["", "The time of compiled code includes the functions that were compiled into it."]
    return "\n".join(rows + [row for finding in findings[:MOST_DETAILS] for row in _details(*finding)])


def _details(
    code: CodeType, times: list[float], counts: tuple[int, int], refusals: list[tuple[int, str]], notes: list[Note]
) -> list[str]:
    from augury._explain import annotate

    def line_at(offset: int) -> int:
        lines = (line for start, end, line in code.co_lines() if offset and start <= offset < end and line)
        return next(lines, code.co_firstlineno)

    notes = notes + [(code.co_filename, code.co_qualname, line_at(at), "refusal", why, 0) for at, why in refusals]
    if not notes:
        return []
    entries, deopts = counts
    state = f"{entries:,} entries into machine code, {deopts:,} deopts" if entries else "not compiled"
    return ["", "", annotate([f"== {code.co_qualname}: {state}"], notes)]
