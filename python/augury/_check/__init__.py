"""Finds code that must fail when it is reached, without running any of it.

A type checker asks whether code could fail. This asks whether it could succeed, and is silent if so. Each scope's tree
is interpreted on *values*: the sets of things that an expression may be. An operation is a fault only if it fails for
every member of the set, so a change is safe as long as sets err on the large side. When in doubt, give `UNKNOWN`.

    sources       finds, decodes and parses files
    scopes        which scope binds each name, and what a file writes into other objects
    program       the modules, and what one may import from another
    values        what an expression may be
    frame         the variables of one run of one scope; `expressions` and `statements` interpret on it
    trials        lets CPython itself judge an operation on builtin types, by trying it on specimens
    unpacking     assignment to several targets
    classes       the user's classes, and attributes
    calls         calls, with `signatures` for their arguments
    handlers      whether an error is expected where it happens
"""

import contextlib
import gc
import os
import sys
import warnings
from collections.abc import Iterable, Iterator

from augury._check.handlers import is_excused
from augury._check.program import Module, Program
from augury._check.sources import Finding, Unreadable, python_files
from augury._check.statements import Interpreter

__all__ = ["Finding", "warnings_in"]

# Generated code has chains of a thousand `elif` or `+`, and each link takes a few calls.
_RECURSION_LIMIT = 12_000


def warnings_in(paths: Iterable[str | os.PathLike[str]]) -> list[Finding]:
    """What is wrong in these files and folders, in order. Each item prints as the line that `augury check` shows."""
    files, findings = python_files(os.fspath(path) for path in paths)
    # Parsing warns of odd escapes, and trials warn of what is deprecated.
    with _room_for_trees(), warnings.catch_warnings(action="ignore"):
        program = Program(files, Interpreter.check_scope)
        for file in files:
            findings += _check(program, file)
            program.trim()
    return findings


@contextlib.contextmanager
def _room_for_trees() -> Iterator[None]:
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    # Trees are many small objects that live long, which the collector would go through again and again.
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


def _check(program: Program, file: str) -> list[Finding]:
    try:
        module = program.load(file)
        module.source.compile()
        return _findings(module, file)
    except Unreadable as problem:
        return [problem.finding._replace(file=file)]
    except RecursionError:
        return [Finding(file, 0, 0, "the code is nested too deeply to check", None)]


def _findings(module: Module, file: str) -> list[Finding]:
    module.survey_imports()
    module.run()
    # This list grows as functions turn out to define others.
    for function in module.functions:
        Interpreter.check_scope(module, function)
    findings = {
        (fault.node, fault.error): Finding(
            file, *module.source.position(fault.node), fault.message, fault.error.__name__
        )
        for fault in module.faults
        if not is_excused(module, fault.node, fault.error)
    }
    return sorted(findings.values())
