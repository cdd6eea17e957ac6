"""The command line of `augury build`."""

import argparse
import marshal
import os
import shlex
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

from augury import _native
from augury._build import BuildError, linking, standalone, training
from augury._build.sources import Sources
from augury._check import warnings_in

# What `startup` imports of this package, if the program imports none of it.
RUNTIME = "augury", "augury._errors", "augury._settings", "augury._program"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="augury build", description="Makes a native executable of a script.")
    parser.add_argument("script", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="by default, the script's name without .py")
    parser.add_argument("--train", metavar="ARGS", help='run the script once with these arguments, or with "" for none')
    parser.add_argument("--standalone", action="store_true", help="make a folder that needs no installed Python")
    options = parser.parse_args(_joining_train(arguments))
    try:
        train = None if options.train is None else shlex.split(options.train)
    except ValueError as error:
        parser.error(f"--train: {error}")
    try:
        build(options.script, options.output or Path(options.script.stem), train, options.standalone)
    except (BuildError, OSError) as error:
        print(f"augury build: {error}", file=sys.stderr)
        return 1
    return 0


def _joining_train(arguments: list[str]) -> list[str]:
    """`argparse` would take the `--fast` of `--train --fast` for an option of its own."""
    if "--train" not in arguments[:-1]:
        return arguments
    at = arguments.index("--train")
    return [*arguments[:at], f"--train={arguments[at + 1]}", *arguments[at + 2 :]]


def build(script: Path, output: Path, train: list[str] | None, is_standalone: bool) -> None:
    sources, output = Sources(script), Path(os.path.abspath(output))
    _check_output(output, sources, is_standalone)
    toolchain = linking.Toolchain.find()
    for warning in warnings_in(path for path in sources.paths() if path.is_file()):
        print(warning, file=sys.stderr)
    lesson = training.learn(sources, train)
    sources.add(lesson.modules)
    # The output appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".augury-") as scratch:
        draft = Path(scratch, "draft")
        executable = draft / output.name if is_standalone else draft
        executable.parent.mkdir(exist_ok=True)
        toolchain.link(_payload(sources, lesson.pack, is_standalone), executable, is_standalone)
        if is_standalone:
            standalone.furnish(executable, sources)
            if output.exists():
                output.rename(Path(scratch, "former"))
        draft.replace(output)
    for remark in [*lesson.remarks, *sources.remarks(is_standalone)]:
        print(f"augury build: {remark}", file=sys.stderr)
    compiled = f"{lesson.count:,} of its loops and functions" if lesson.count else "none of its code"
    print(f"Built {output / output.name if is_standalone else output}, with machine code for {compiled}.")


def _check_output(output: Path, sources: Sources, is_standalone: bool) -> None:
    if not output.parent.is_dir():
        raise BuildError(f"there is no folder {output.parent}. Make it, or name another output with -o.")
    if any(path.resolve().is_relative_to(output.resolve()) for path in sources.paths()):
        raise BuildError(f"{output} is, or holds, a source file. Name another output with -o.")
    if is_standalone and output.name == standalone.LIBRARIES:
        raise BuildError(f"a standalone program cannot be called {output.name}. Name another output with -o.")
    if output.is_dir() and not is_standalone:
        raise BuildError(f"{output} is a folder. Name a file with -o.")
    if output.exists() and not (standalone.may_replace(output) if is_standalone else output.is_file()):
        raise BuildError(f"{output} exists, and is not just what an earlier build made. Remove it, or name another.")


def _payload(sources: Sources, pack: bytes, is_standalone: bool) -> bytes:
    """What `startup` reads: its own code and a manifest, and then the extension module."""
    names = _package_modules() if "augury" in sources.imported else RUNTIME
    runtime = {name: _carried(name) for name in names}
    native = Path(_native.__file__).read_bytes()
    manifest: dict[str, Any] = {
        "main": (sources.script.name, marshal.dumps(sources.main)),
        "modules": {name: (module.is_package, marshal.dumps(module.code)) for name, module in sources.modules.items()},
        "runtime": runtime,
        "pack": pack,
        "native": len(native),
        "packages": standalone.PACKAGES if is_standalone else None,
    }
    return marshal.dumps((_code_of("augury._build.startup")[1], manifest)) + native


def _package_modules() -> list[str]:
    package = Path(_native.__file__).parent
    files = sorted(path.relative_to(package.parent).with_suffix("") for path in package.rglob("*.py"))
    return [".".join(path.parts).removesuffix(".__init__") for path in files]


def _code_of(name: str) -> tuple[bool, CodeType]:
    spec: Any = find_spec(name)
    return spec.submodule_search_locations is not None, spec.loader.get_code(name)


def _carried(name: str) -> tuple[bool, bytes]:
    is_package, code = _code_of(name)
    return is_package, marshal.dumps(code)
