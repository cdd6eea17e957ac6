"""Runs a program as `python` would, with its hot code compiled.

Every program waits for this module, so it imports as little as it can, and nothing that is slow to load.
"""

from __future__ import annotations

import atexit
import builtins
import opcode  # noqa: F401  A sample needs it, and may come in the middle of an import.
import os
import sys
from _frozen_importlib_external import PathFinder, SourceFileLoader, SourcelessFileLoader

from augury import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType, TracebackType
    from typing import Any

PACKAGE = os.path.dirname(__file__)
STANDARD_LIBRARY = os.path.dirname(os.__file__)

_WORKSHOP = "import sys; *sys.path[:], cpu = sys.argv[1:]; import augury._workshop as it; it.serve(cpu)"

# The command's own `__main__`, whose frames are still running.
_former_mains: list[ModuleType] = []


class Program:
    """A script, a folder or zip file with a `__main__.py`, or with `is_module` a module's name."""

    def __init__(self, target: str, arguments: list[str], is_module: bool = False) -> None:
        self.target, self.arguments, self.is_module = target, arguments, is_module
        self.library_path = sys.path[0 if sys.flags.safe_path else 1 :]

    @classmethod
    def of_command_line(cls, command: str, arguments: list[str], summary: str) -> Program:
        """Whatever follows the program's name is the program's."""
        usage = f"usage: augury {command} script.py [ARGUMENT ...]\n       augury {command} -m module [ARGUMENT ...]"
        match arguments:
            case ["-h" | "--help", *_]:
                print(f"{usage}\n\n{summary}")
                sys.exit(0)
            case ["-m", name, *rest]:
                return cls(name, rest, is_module=True)
            case [first, *rest] if first.startswith("-m") and first != "-m":
                return cls(first[2:], rest, is_module=True)
            case ["--", script, *rest]:
                return cls(script, rest)
            case [script, *rest] if not script.startswith("-"):
                return cls(script, rest)
            case [] | ["-m" | "--"]:
                problem = "name a script, or a module after -m"
            case _:
                problem = f"there is no option {arguments[0]}. Python's own go first: python -u -m augury {command} ..."
        print(f"{usage}\naugury {command}: {problem}", file=sys.stderr)
        sys.exit(2)

    def run(self, before_end: Callable[[], None] | None = None, begin: Callable[[Program], None] | None = None) -> None:
        """`begin` stands in for `start`. `before_end` runs after the program's threads and exit handlers."""
        path = os.path.join(os.getcwd(), self.target) if not os.path.isabs(self.target) else self.target
        is_script = not self.is_module and not _holds_modules(path)
        source = _read(path) if is_script else b""
        namespace = new_main()
        sys.argv[:] = ["-m" if self.is_module else self.target, *self.arguments]
        if is_script or self.is_module:
            folder = os.getcwd() if self.is_module else os.path.dirname(os.path.realpath(path))
            sys.path[:] = [*[folder][sys.flags.safe_path :], *self.library_path]
        else:
            sys.path[:] = [path, *self.library_path]
        atexit.register(_native.end_program)
        if before_end:
            atexit.register(before_end)
        (begin or Program.start)(self)
        if is_script:
            loader = (SourcelessFileLoader if path.endswith(".pyc") else SourceFileLoader)("__main__", path)
            namespace["__loader__"] = loader
            name_file(namespace, path)
            with Unframed():
                is_source = isinstance(loader, SourceFileLoader)
                code = compile(source, path, "exec", dont_inherit=True) if is_source else loader.get_code("__main__")
            run_main(code, namespace)  # type: ignore[arg-type]
        else:
            import runpy

            name = self.target if self.is_module else "__main__"
            with Unframed():
                _native.call_as_main(runpy._run_module_as_main, name, self.is_module)  # type: ignore[attr-defined]

    def start(self, varying: Callable[[], list[tuple[int, str]]] | None = None) -> None:
        """With `varying`, it is a training run."""
        path = [*map(os.path.abspath, self.library_path), os.path.dirname(PACKAGE)]
        workshop = [sys.executable, "-S", "-P", "-c", _WORKSHOP, *path]
        start(self._own_folders(), workshop, (), varying=varying)

    def _own_folders(self) -> list[str]:
        """An installed package is a library, unless it is the program."""
        spec = PathFinder.find_spec(self.target.partition(".")[0]) if self.is_module else None
        if spec is None or spec.name in sys.stdlib_module_names:
            return []
        return [folder + os.sep for folder in spec.submodule_search_locations or ()] or [spec.origin or os.devnull]


def start(own_folders: list[str], workshop: list[str], carried: Iterable[str], **mode: Any) -> None:
    """`carried` are the names of the modules inside an executable."""
    libraries = [STANDARD_LIBRARY + os.sep, PACKAGE + os.sep, "<frozen ", "<augury>"]
    names = [os.fsencode(folder).decode(errors="replace") for folder in own_folders + libraries]
    own_folders, libraries = names[: len(own_folders)], names[len(own_folders) :]
    _native.start_program(own_folders, libraries, workshop, _Shield(sys.path[0], carried), **mode)

    def resume() -> None:
        _native.set_sampling(True)

    os.register_at_fork(before=lambda: _native.set_sampling(False), after_in_parent=resume, after_in_child=resume)


def new_main() -> dict[str, Any]:
    _former_mains.append(sys.modules["__main__"])
    main = sys.modules["__main__"] = type(sys)("__main__")
    if sys.version_info < (3, 14):
        vars(main)["__annotations__"] = {}
    vars(main)["__builtins__"] = builtins
    return vars(main)


def name_file(namespace: dict[str, Any], path: str) -> None:
    namespace["__file__"] = path
    if sys.version_info < (3, 15):
        namespace["__cached__"] = None


def run_main(code: CodeType, namespace: dict[str, Any]) -> None:
    function: Any = type(run_main)
    with Unframed():
        _native.call_as_main(function(code, namespace))


def _holds_modules(path: str) -> bool:
    for hook in sys.path_hooks:
        try:
            return hook(path) is not None
        except ImportError:
            continue
    return False


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        print(f"augury: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
        sys.exit(2)


class Unframed:
    """Lets an exception end the process in CPython's own way, but without our frames in what is shown of it."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, own_entry: TracebackType | None) -> None:
        if error is None or own_entry is None or isinstance(error, SystemExit):
            return
        hook, traceback = getattr(sys, "excepthook", sys.__excepthook__), own_entry.tb_next

        def show(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
            sys.excepthook = hook
            sys.last_traceback = traceback
            hook(kind, error.with_traceback(traceback), traceback)

        sys.excepthook = show


class _Shield:
    """Keeps a `heapq.py` of the program's from being run in the place of the module that the compiler imports."""

    def __init__(self, folder: str, carried: Iterable[str]) -> None:
        self._folder, self._carried = folder, set(carried)
        self._path = [entry for entry in sys.path if entry != folder]

    def __call__(self, load: Callable[[], None]) -> None:
        try:
            names = {name.partition(".")[0] for name in os.listdir(self._folder)}
        except OSError:
            names = set()
        self._names = (names | self._carried) & sys.stdlib_module_names
        theirs = self._take_out(lambda module: not str(vars(module).get("__file__", "")).startswith(STANDARD_LIBRARY))
        before = set(sys.modules)
        sys.meta_path.insert(0, self)
        try:
            load()
        finally:
            sys.meta_path.remove(self)
            self._take_out(lambda module: module.__name__ not in before)
            sys.modules.update(theirs)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._path) if name in self._names else None

    def _take_out(self, is_meant: Callable[[ModuleType], bool]) -> dict[str, ModuleType]:
        modules = {name: sys.modules.get(name) for name in self._names - set(sys.builtin_module_names)}
        return {name: sys.modules.pop(name) for name, module in modules.items() if module and is_meant(module)}
