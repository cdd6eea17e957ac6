"""What a built program runs first. It is carried inside the executable, and `launcher.c` gives it `manifest`."""

from __future__ import annotations

import _imp
import atexit
import marshal
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import ExtensionFileLoader, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any


class Carried:
    """Imports the modules that are inside the executable, as if their files were in `folder`."""

    def __init__(self, modules: dict[str, tuple[bool, bytes]], folder: str) -> None:
        self._modules, self._folder = modules, folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        is_package, stem = self._modules[name][0], os.path.join(self._folder, *name.split("."))
        spec = ModuleSpec(name, self, origin=stem + ("/__init__.py" if is_package else ".py"))  # type: ignore[arg-type]
        spec.has_location, spec.submodule_search_locations = True, [stem] if is_package else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # CPython keeps the frames of an import out of tracebacks, and knows them by this function.
        sys.modules["_frozen_importlib"]._call_with_frames_removed(exec, self.get_code(module.__name__), vars(module))

    def get_code(self, name: str) -> CodeType:
        code: CodeType = marshal.loads(self._modules[name][1])
        return code


# Its frame then counts as one of the import system's.
Carried.exec_module.__code__ = Carried.exec_module.__code__.replace(
    co_filename="<frozen importlib._bootstrap_external>"
)


class Extension(ExtensionFileLoader):
    """Imports Augury's extension module from the executable's bytes, through a file that is only in memory."""

    def __init__(self, contents: memoryview) -> None:
        super().__init__("augury._native", "")
        self._contents = contents

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == self.name else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        with open(vars(sys).pop("_augury_memory_file"), "wb") as file:
            file.write(self._contents)
            file.flush()
            spec.origin = f"/proc/self/fd/{file.fileno()}"
            return _imp.create_dynamic(spec)


def main(manifest: dict[str, Any]) -> None:
    payload, folder = vars(sys).pop("_augury_payload"), os.path.dirname(vars(sys).pop("_augury_executable"))
    sys.path[: 0 if sys.flags.safe_path else 1] = [folder]
    if manifest["packages"]:
        sys.path.append(os.path.join(folder, manifest["packages"]))
    finders: Any = sys.meta_path
    runtime = Carried(manifest["runtime"], os.path.join(folder, "<augury>"))
    finders[:0] = runtime, Extension(payload[-manifest["native"] :])
    from augury import _native, _program

    finders.insert(finders.index(PathFinder), Carried(manifest["modules"], folder))
    name, code = manifest["main"]
    namespace = _program.new_main()
    _program.name_file(namespace, os.path.join(folder, name))
    atexit.register(_native.end_program)
    _program.start([], [], manifest["modules"], pack=manifest["pack"])
    _program.run_main(marshal.loads(code), namespace)


if __name__ == "augury.startup":
    main(globals()["manifest"])
