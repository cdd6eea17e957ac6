"""`export`: a function as a file that a program with no Python links."""

import ctypes
import inspect
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any, Literal

from augury import _backend, _native
from augury._errors import NotNative
from augury._for_c import header
from augury._for_c.adapting import taking_exactly
from augury._for_c.signature import Signature, of_function

RUNTIME = "augury_runtime.o"


def export(
    function: Callable[..., Any],
    signature: str | os.PathLike[str] | None = None,
    path: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    cpu: Literal["generic", "native"] = "generic",
    reassociate: bool = False,
) -> list[Path]:
    """Writes `function` as LLVM IR (`.ll`) or as an object file (`.o`), with a C header beside it. Gives their paths.

    signature: such as "double(const double[:], int64)". If it is left out, it comes from the annotations.
    name: the function's name in C, if not its own.
    cpu: "native" uses all that this processor has, and so may not run on another.
    reassociate: allow float reductions to be reordered.

    Raises `NotNative` if the function needs the interpreter.
    """
    if path is None and signature is not None and not str(signature).rstrip().endswith(")"):
        signature, path = None, signature
    if path is None or Path(path).suffix not in (".ll", ".o"):
        raise ValueError(f"export needs a path that ends in .ll or .o, not {path!r}")
    if cpu not in ("generic", "native"):
        raise ValueError(f"cpu must be 'generic' or 'native', not {cpu!r}")
    path, parsed = Path(path), of_function(function, signature)  # type: ignore[arg-type]
    given = {"number", "array", "str", "bytes", "string"}
    parsed = _with_strings_as_results(parsed)
    parsed.demand("an exported function", given | {"pointer"}, given)
    name = _checked_name(getattr(function, "__name__", "") if name is None else name)
    _check_header(path.with_suffix(".h"))

    plain = taking_exactly(function, len(parsed.parameters))
    ir, needs_runtime = _native.export_module(plain, parsed, name, cpu == "generic", bool(reassociate))
    files, linking = {}, f"Link with {path.name} and -lm."
    if path.suffix == ".o":
        code = _backend.compile_unit(_for_any_cpu(ir) if cpu == "generic" else ir, True)
        files[path] = _merged(code, _runtime(name), name) if needs_runtime else code
    else:
        files[path] = ir.encode()
        if needs_runtime:
            files[path.with_name(RUNTIME)] = _runtime(name)
            linking = f"Link with {path.name}, {RUNTIME} and -lm."
    linking = re.sub(r"[^\w .,-]", "_", linking)
    text = header.header(name, parsed, _names(function, parsed), inspect.getdoc(plain), linking)
    files[path.with_suffix(".h")] = text.encode(errors="replace")
    _write(files)
    return list(files)


def refusal(function: FunctionType, place: tuple[str, int] | None, reason: str) -> NotNative:
    """The native module asks for this."""
    file, line = place or (function.__code__.co_filename, function.__code__.co_firstlineno)
    return NotNative(f"{function.__qualname__} cannot be exported, because of line {line} of {file}: {reason}")


def _with_strings_as_results(signature: Signature) -> Signature:
    """The caller owns a string that it is given, so `char*` says the same as `const char*`."""
    is_string = [result.kind == "pointer" and result.spelling == "char" for result in signature.results]
    results = (replace(it, kind="string") if flag else it for it, flag in zip(signature.results, is_string))
    return replace(signature, results=tuple(results))


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not header.is_identifier(name) or name.startswith("augury_"):
        raise ValueError(f"{name!r} cannot name a function in C; choose another with name=")
    # A library also finds the symbols of those that it depends on.
    if platform.libc_ver()[0] == "glibc" and hasattr(ctypes.CDLL("libm.so.6"), name):
        raise ValueError(f"the C library has a function {name} already; choose another name with name=")
    return name


def _check_header(path: Path) -> None:
    if path.exists() and not path.read_bytes().startswith(header.MARK.encode()):
        raise FileExistsError(f"{path} exists, and was not written by export; move it, or choose another path")


def _names(function: Callable[..., Any], signature: Signature) -> list[str]:
    try:
        own = [it.name for it in inspect.signature(function).parameters.values() if it.kind < it.VAR_POSITIONAL]
    except ValueError:
        own = []
    return own + [f"argument{position}" for position in range(len(own), len(signature.parameters))]


def _for_any_cpu(ir: str) -> str:
    """What a function says of its processor counts for more than what the target machine does."""
    cpu = "x86-64" if platform.machine() == "x86_64" else "generic"
    attributes = f'"target-cpu"="{cpu}" "tune-cpu"="generic" "target-features"=""'
    return re.sub(r"(?m)^(define .*) \{$", rf"\1 {attributes} {{", ir)


def _runtime(name: str) -> bytes:
    if not (runtime := _native.exported_runtime()):
        raise NotNative(f"{name} needs Augury's runtime, and this build was made without the feature exported-runtime")
    return runtime


def _merged(code: bytes, runtime: bytes, name: str) -> bytes:
    """One object file, in which only `name` is public. So any number of them can go into one program."""
    if not shutil.which("ld") or not shutil.which("objcopy"):
        raise RuntimeError(f"{name} needs Augury's runtime, which takes ld and objcopy to merge; or export a .ll file")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code.o").write_bytes(code)
        Path(folder, RUNTIME).write_bytes(runtime)
        for command in (["ld", "-r", "code.o", RUNTIME, "-o"], ["objcopy", f"--keep-global-symbol={name}"]):
            done = subprocess.run([*command, "all.o"], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{command[0]} could not merge the runtime into {name}: {done.stderr.strip()}")
        return Path(folder, "all.o").read_bytes()


def _write(files: dict[Path, bytes]) -> None:
    """No file is replaced until all have been written."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in files}
    try:
        for path, draft in drafts.items():
            if not path.parent.is_dir():
                raise FileNotFoundError(f"the folder {path.parent} does not exist")
            draft.write_bytes(files[path])
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
