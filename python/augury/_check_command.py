"""`augury check`."""

import argparse
import io
import json
import os
import sys

from augury._check import warnings_in


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="augury check",
        description="Warns of code that must fail when it is reached, without running it.",
        epilog="The exit status is 1 if there is a warning, and 2 if a path could not be checked.",
    )
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a Python file, or a folder to search for *.py")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="how to print the warnings")
    options = parser.parse_intermixed_args(arguments)

    findings = warnings_in(options.paths)
    warnings = [finding for finding in findings if finding.error]
    for finding in findings:
        if not finding.error:
            print(f"augury check: {finding}", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if options.format == "json":
            print(json.dumps([warning._asdict() for warning in warnings], indent=2))
        else:
            sys.stdout.writelines(f"{warning}\n" for warning in warnings)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would try to flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 2 if len(warnings) < len(findings) else 1 if warnings else 0
