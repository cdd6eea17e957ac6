"""Links `launcher.c`, a payload and libpython into an executable."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple, Self

from augury._build import BuildError

VERSION = sysconfig.get_config_var("LDVERSION") or sysconfig.get_python_version()
PACKAGE_CURE = f"On Debian or Ubuntu, install libpython{VERSION}-dev; on Fedora, python{VERSION}-devel."


class Toolchain(NamedTuple):
    compiler: list[str]
    headers: list[Path]
    libraries: list[Path]
    """Each is a libpython. The best comes first."""

    @classmethod
    def find(cls) -> Self:
        if sys.platform != "linux":
            raise BuildError("executables can only be built on Linux. `augury run` works here.")
        return cls(_compiler(), _headers(), _libraries())

    def link(self, payload: bytes, executable: Path, is_standalone: bool) -> None:
        with tempfile.TemporaryDirectory() as folder:
            # Users' paths go into the executable as data, never as C.
            Path(folder, "payload").write_bytes(payload)
            Path(folder, "interpreter").write_bytes(b"" if is_standalone else os.fsencode(sys.executable))
            Path(folder, "landmark").write_bytes(os.fsencode(os.__file__))
            common = [*self.compiler, "-O1", "-s", str(Path(__file__).with_name("launcher.c")), "-o", str(executable)]
            common += [f"-I{path}" for path in self.headers]
            # A static library may need the very compiler that has made it.
            for library in self.libraries:
                command = common + _linker_options(library, is_standalone)
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
                if done.returncode == 0:
                    return
        said = "\n".join(done.stderr.splitlines()[-12:])
        raise BuildError(f"{self.compiler[0]} could not link the program. Install gcc and binutils, or set CC.\n{said}")


def _compiler() -> list[str]:
    if named := shlex.split(os.environ.get("CC", "")):
        if not (path := shutil.which(named[0])):
            raise BuildError(f"CC names {named[0]}, which cannot be found. Unset it, or name a C compiler.")
        return [os.path.abspath(path), *named[1:]]
    if path := next(filter(None, map(shutil.which, ["cc", "gcc", "clang"])), None):
        return [os.path.abspath(path)]
    raise BuildError("there is no C compiler to link the program with. Install gcc or clang, or name one in CC.")


def _headers() -> list[Path]:
    folders = [Path(sysconfig.get_path(name)) for name in ("include", "platinclude")]
    if not (folders[0] / "Python.h").is_file():
        raise BuildError(f"there is no Python.h in {folders[0]}. {PACKAGE_CURE}")
    return folders


def _libraries() -> list[Path]:
    """`sysconfig` can name a file that is absent, or the place where Python was built. The static one is faster."""
    named = [sysconfig.get_config_var(name) for name in ("LIBPL", "LIBDIR")]
    folders = [Path(folder) for folder in [*named, os.path.join(sys.base_prefix, "lib")] if folder]
    found = []
    for suffixes in [".a"], [".so", ".so.1.0"]:
        paths = (folder / f"libpython{VERSION}{suffix}" for suffix in suffixes for folder in folders)
        found += [path for path in paths if path.is_file()][:1]
    if not found:
        raise BuildError(f"there is no libpython{VERSION} in {', '.join(map(str, folders))}. {PACKAGE_CURE}")
    return found


def _linker_options(library: Path, is_standalone: bool) -> list[str]:
    # The older kind of search path also holds for the libraries that extension modules need.
    folder = "$ORIGIN/lib" if is_standalone else os.path.join(sys.base_prefix, "lib")
    is_wanted = is_standalone or sys.base_prefix != "/usr"
    search = ["-Xlinker", "--disable-new-dtags", "-Xlinker", "-rpath", "-Xlinker", folder] if is_wanted else []
    if library.suffix != ".a":
        return [str(library), *search]
    needed = shlex.split(" ".join(sysconfig.get_config_var(name) or "" for name in ("LIBS", "MODLIBS", "SYSLIBS")))
    # Extension modules may call any function of the interpreter's.
    whole = ["-Wl,--whole-archive", str(library), "-Wl,--no-whole-archive", "-Wl,--export-dynamic"]
    return ["-no-pie", "-fno-lto", *whole, "-Wl,--as-needed", *map(_installed, needed), "-pthread", *search]


def _installed(option: str) -> str:
    """A library that this process has loaded can be linked even where its files for developers are missing."""
    if option in ("-lz", "-lexpat"):
        mappings = Path("/proc/self/maps").read_text(errors="replace").splitlines()
        loaded = {line.split(maxsplit=5)[-1] for line in mappings}
        return next((path for path in sorted(loaded) if Path(path).name.startswith(f"lib{option[2:]}.so")), option)
    return option
