"""`python eagerly.py script.py REPORT [no-llvm]` runs a script as `augury run` does, but with no luck in it.

Every loop is entered in its second round, is hot after a few more, and LLVM is waited for. REPORT gets the counts.
"""

import sys

from augury import _native
from augury._program import Program

script, report, *options = sys.argv[1:]


def write_report():
    findings = _native.report_program()
    counts = [sum(finding[2][index] for finding in findings) for index in range(2)]
    with open(report, "w") as file:
        file.write(repr((*counts, sorted({reason for finding in findings for _, reason in finding[3]}))))


if options:
    sys.executable = "/bin/false"
_native.set_heat(300)
Program(script, []).run(write_report, lambda program: program.start(list))
