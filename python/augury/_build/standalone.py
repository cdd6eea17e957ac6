"""Gives an executable its own copy of the standard library, of the packages that it imports, and of what those need."""

import compileall
import os
import re
import shutil
import struct
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from augury import _native
from augury._build import BuildError
from augury._build.sources import Sources

LIBRARIES = "lib"
PACKAGES = f"{LIBRARIES}/packages"
MARK = f"{LIBRARIES}/made-by-augury"

NEVER_NEEDED = "site-packages", "dist-packages", "config-*", "sitecustomize.py", "*.opt-?.pyc", "EXTERNALLY-MANAGED"
RARELY_NEEDED = {"test", "idlelib", "ensurepip", "lib2to3", "tkinter", "turtledemo", "pydoc_data"}
# The C library belongs to the system, and must match its loader.
OF_THE_SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv))\.so")


def may_replace(output: Path) -> bool:
    """Whether it is an empty folder, or holds nothing but an earlier build."""
    names = {path.name for path in output.iterdir()} if output.is_dir() else None
    return names == set() or names == {LIBRARIES, output.name} and (output / MARK).is_file()


def furnish(executable: Path, sources: Sources) -> None:
    folder = executable.parent
    standard = folder / LIBRARIES / f"python{sysconfig.get_python_version()}"
    _copy_standard_library(standard, RARELY_NEEDED - sources.imported)
    _copy_packages(sources.imported - set(sys.stdlib_module_names), folder / PACKAGES)
    for path in sources.extensions:
        _copy(path, folder / path.relative_to(sources.script.parent))
    binaries = [executable, Path(_native.__file__), *(path for path in folder.rglob("*.so*") if path.is_file())]
    for name, path in _shared_libraries(binaries).items():
        if not OF_THE_SYSTEM.match(name) and not path.resolve().is_relative_to(folder.resolve()):
            _copy(path, folder / LIBRARIES / name)
    for path in standard.glob("lib-dynload/*.so"):
        _inherit_search_path(path)
    # The folder may be read-only where it runs.
    compileall.compile_dir(standard, quiet=2, rx=re.compile("/tests?/"))
    (folder / MARK).touch()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    elif source.exists():
        shutil.copy2(source, target)


def _copy_standard_library(target: Path, unwanted: set[str]) -> None:
    source, never = Path(os.__file__).parent, shutil.ignore_patterns(*NEVER_NEEDED)

    def ignore(folder: str, names: list[str]) -> set[str]:
        return never(folder, names) | (unwanted if Path(folder) == source else set())

    shutil.copytree(source, target, ignore=ignore, ignore_dangling_symlinks=True)
    for extensions in [Path(entry) for entry in sys.path if entry.endswith("lib-dynload")]:
        if extensions.parent != source:
            _copy(extensions, target / extensions.name)
    for path in target.glob("lib-dynload/*"):
        if path.name.startswith(("_test", "xx")) or path.name.startswith("_tkinter") and "tkinter" in unwanted:
            path.unlink()


def _copy_packages(names: set[str], target: Path) -> None:
    """An installed package comes with all the files of its distribution, and with those that it requires."""
    owners = metadata.packages_distributions() if names else {}
    pending, seen = [owner for name in sorted(names) for owner in owners.get(name, [])], set()
    while pending:
        try:
            distribution = metadata.distribution(pending.pop())
        except metadata.PackageNotFoundError:
            continue
        if distribution.name in seen:
            continue
        seen.add(distribution.name)
        for file in distribution.files or []:
            if ".." not in file.parts and not file.is_absolute():
                _copy(Path(str(file.locate())), target / file)
        required = [text for text in distribution.requires or [] if not re.search(r";.*\bextra\b", text)]
        pending += [re.split(r"[^\w.-]", text)[0] for text in required]
    # What is on PYTHONPATH, or installed for editing, has no list of its files.
    for spec in filter(None, map(find_spec, sorted(names - {"augury"}))):
        for path in map(Path, spec.submodule_search_locations or filter(None, [spec.origin])):
            if not (target / path.name).exists():
                _copy(path, target / path.name)


def _shared_libraries(binaries: Iterable[Path]) -> dict[str, Path]:
    if not shutil.which("ldd"):
        raise BuildError("--standalone needs ldd, which comes with the C library. On Debian, install libc-bin.")
    search = os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), os.path.join(sys.base_prefix, "lib")]))
    listing = subprocess.run(["ldd", *binaries], capture_output=True, env=os.environ | {"LD_LIBRARY_PATH": search})
    return {name: Path(path) for name, path in re.findall(r"^\t(\S+) => (/.*) \(0x", os.fsdecode(listing.stdout), re.M)}


def _inherit_search_path(library: Path) -> None:
    """A library that has a RUNPATH, as pyenv's do, ignores the executable's path. One that has an RPATH does not."""
    dynamic, rpath, runpath = 2, 15, 29
    image = bytearray(library.read_bytes())
    table, entry_size, count = struct.unpack_from("<32xQ14xHH", image)
    for header in range(table, table + count * entry_size, entry_size):
        kind, start, size = struct.unpack_from("<I4xQ16xQ", image, header)
        for entry in range(start, start + size, 16) if kind == dynamic else ():
            if struct.unpack_from("<q", image, entry) == (runpath,):
                struct.pack_into("<q", image, entry, rpath)
                library.chmod(0o755)
                library.write_bytes(image)
