"""The user's modules, and what one may import from another."""

from __future__ import annotations

import ast
import builtins
import contextlib
import gc
import glob
import math
import os
import sys
import types
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from typing import TYPE_CHECKING, NamedTuple

from augury._check.scopes import Scope, Survey, Writes, last_name
from augury._check.sources import Located, Source, Unreadable
from augury._check.values import UNKNOWN, Builtin, External, Failure, Instance, LocalModule, as_setting, for_each, just

if TYPE_CHECKING:
    from augury._check.calls import Outcome
    from augury._check.values import Kind, Value

# Modules are forgotten past this many characters. A tree takes about forty times the memory of its text.
_MOST_TEXT = 12_000_000
_ANY_MODULE = types.ModuleType("any")
_LIBRARY = os.path.dirname(os.__file__)
# What the import system, `site`, another platform or a notebook provides.
_PROVIDED = {
    *"__name__ __doc__ __file__ __path__ __package__ __spec__ __loader__ __cached__ __builtins__".split(),
    *"__annotations__ __debug__ copyright credits exit help license quit WindowsError get_ipython __IPYTHON__".split(),
}


class Fault(NamedTuple):
    node: Located
    error: type[Exception]
    message: str


class Program:
    """The files being checked and those that they import."""

    def __init__(self, files: list[str], check_scope: Callable[[Module, Scope], None]) -> None:
        self.check_scope = check_scope
        self.checked = set(map(os.path.abspath, files))
        self.writes = Writes()
        self.running: list[Scope] = []
        self._modules: dict[str, Module | Unreadable] = {}
        # Any file may patch or subclass what another defines, so all are surveyed before the first is judged.
        for file in files:
            with contextlib.suppress(Unreadable, RecursionError):
                self.load(file)
            self.trim()

    def load(self, path: str) -> Module:
        path = os.path.abspath(path)
        if path not in self._modules:
            try:
                self._modules[path] = module = Module(self, Source(path))
                self.writes.update(module.survey.writes)
            except Unreadable as problem:
                self._modules[path] = problem
        loaded = self._modules[path]
        if isinstance(loaded, Unreadable):
            raise loaded
        return loaded

    def trim(self) -> None:
        """Bounds the memory. Modules refer to each other, so it is all of them or none."""
        if sum(each.source.size for each in self._modules.values() if isinstance(each, Module)) > _MOST_TEXT:
            self._modules.clear()
            gc.collect()

    def imported(self, kind: Kind | None) -> Module | None:
        try:
            return self.load(kind.path) if isinstance(kind, LocalModule) else None
        except Unreadable:
            return None

    def resolved(self, value: Value) -> Value:
        """Looks up what `from module import name` has left for later."""
        if any(isinstance(kind, LocalModule) and kind.member for kind in value):
            return for_each(value, self._resolve)
        return value

    def _resolve(self, kind: Kind) -> Value:
        if not isinstance(kind, LocalModule) or not kind.member:
            return just(kind)
        module = self.imported(kind)
        try:
            return module.member(kind.member) if module else UNKNOWN
        except Failure:
            return UNKNOWN

    def descendants(self, name: str) -> Iterator[tuple[str, int, frozenset[str]]]:
        """The subclasses, at any depth, of all classes of this name."""
        names = [name]
        for base in names:
            for subclass in self.writes.subclasses.get(base, ()):
                yield subclass
                if subclass[0] not in names:
                    names.append(subclass[0])


class Module:
    def __init__(self, program: Program, source: Source) -> None:
        self.program, self.source = program, source
        self.survey = Survey(source.tree)
        self.top = self.survey.top
        self.folder, file = os.path.split(source.path)
        self.is_package = file == "__init__.py"
        self.name = os.path.basename(self.folder) if self.is_package else os.path.splitext(file)[0]
        self.is_checked = source.path in program.checked
        self.faults: list[Fault] = []
        self.functions: list[Scope] = []
        self.outcomes: dict[tuple[Scope, tuple[tuple[str, Value], ...]], Outcome] = {}
        # The names that are surely bound once the module has run.
        self.certain: set[str] = set()
        self._asked: set[str] = set()

    def run(self) -> None:
        if not self.top.is_reached:
            self.top.is_reached = True
            self.program.check_scope(self, self.top)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.source.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def mentions(self) -> dict[str, list[ast.expr]]:
        """Where each name is read, as a variable or as an attribute."""
        mentions: dict[str, list[ast.expr]] = {}
        for node in self.parents:
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                mentions.setdefault(last_name(node), []).append(node)
        return mentions

    @cached_property
    def definitions(self) -> dict[str, list[ast.stmt]]:
        """The statements that define or assign each name, in any scope."""
        definitions: dict[str, list[ast.stmt]] = {}
        for node in self.parents:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                definitions.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.Assign):
                definitions.setdefault(last_name(node.targets[0]), []).append(node)
        return definitions

    def find(self, dotted: str, level: int = 0) -> Kind:
        """What an import of this name from here gives."""
        first = dotted.partition(".")[0]
        folder = self.folder if level else self._root
        for _ in range(level - 1):
            folder = os.path.dirname(folder)
        # A file that is named like a module of the library hides it only if its folder comes first on the path.
        is_library = not level and first in sys.stdlib_module_names and folder != _LIBRARY
        # What is installed beside a package is not part of it.
        is_installed = os.path.basename(folder) in ("site-packages", "dist-packages")
        is_library |= is_installed and os.path.relpath(self.folder, folder).split(os.sep)[0] != first
        path = None if is_library else _module_file(os.path.join(folder, *filter(None, dotted.split("."))))
        if path and (level or path != self.source.path):
            return LocalModule(path)
        return Builtin(math) if (dotted, level) == ("math", 0) else External("." * level + dotted)

    @cached_property
    def _root(self) -> str:
        folder = self.folder
        while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        return folder

    def has_member(self, name: str) -> bool:
        """Whether `module.name` could succeed."""
        return bool({name, "__getattr__"} & self.top.names) or hasattr(_ANY_MODULE, name) or self.may_gain(name)

    def member(self, name: str) -> Value:
        if not self.has_member(name):
            raise Failure(AttributeError, f"module {self.name!r} has no attribute {name!r}")
        if name not in self.top.names:
            path = _module_file(os.path.join(self.folder, name)) if self.is_package else None
            return just(LocalModule(path)) if path and not self.survey.stars else UNKNOWN
        if name in self._asked or self._has_submodule(name):
            return UNKNOWN
        self.run()
        # Modules may import a name from each other in a circle.
        self._asked.add(name)
        try:
            return self.program.resolved(self.global_value(name))
        finally:
            self._asked.remove(name)

    def global_value(self, name: str) -> Value:
        """A global as a function finds it, at any time."""
        if name not in self.top.names:
            return self.fallback(name)
        if self.is_unsteady(name) or (hasattr(builtins, name) and name not in self.certain):
            return UNKNOWN
        value = settled(self.top, name)
        return UNKNOWN if any(isinstance(kind, Instance) and kind.of.is_bag for kind in value) else as_setting(value)

    def fallback(self, name: str) -> Value:
        """What a name gives that no statement of the module has bound."""
        if name in _PROVIDED or self._star_may_bind(name):
            return UNKNOWN
        if name in vars(builtins) and name != "_":
            return just(Builtin(vars(builtins)[name])) if callable(vars(builtins)[name]) else UNKNOWN
        if self.may_gain(name):
            return UNKNOWN
        raise Failure(NameError, f"name {name!r} is not defined")

    def may_gain(self, name: str) -> bool:
        """Whether something other than the module's own bindings could define this global."""
        if self.survey.has_hidden_globals or name in _PROVIDED:
            return True
        if self._star_may_bind(name) or self._has_submodule(name):
            return True
        self.survey_imports()
        return name in self.program.writes.module_attributes or self.name in self.program.writes.modules

    def survey_imports(self) -> None:
        """Learns what the modules that this one imports write, as they may do to it or to `builtins`."""
        while self.survey.imports:
            self.program.imported(self.find(*self.survey.imports.pop()))

    def is_unsteady(self, name: str) -> bool:
        """Whether something other than the module's own top level could change this global."""
        return name in self.top.volatile or name in self.program.writes.module_attributes or name in self.overwritten

    @cached_property
    def overwritten(self) -> set[str]:
        """The names that are bound before a `from module import *`, which may replace them."""
        last = max((star.lineno for star in self.survey.stars), default=0)
        earlier = [statement for statement in self.source.tree.body if statement.lineno <= last]
        return Survey(ast.Module(earlier, [])).top.names

    def _has_submodule(self, name: str) -> bool:
        return self.is_package and name in self._entries

    @cached_property
    def _entries(self) -> set[str]:
        return {entry.partition(".")[0] for entry in glob.glob("*", root_dir=self.folder)}

    def _star_may_bind(self, name: str) -> bool:
        return bool(self.survey.stars) and (self._starred is None or name in self._starred)

    @cached_property
    def _starred(self) -> set[str] | None:
        """The names that `import *` may bring, or None if it could be any."""
        names: set[str] = set()
        modules = [self]
        for module in modules:
            for star in module.survey.stars:
                found = module.find(star.module or "", star.level)
                source = self.program.imported(found)
                if isinstance(found, Builtin):
                    names.update(dir(found.object))
                elif not source or source.survey.has_hidden_globals or "__getattr__" in source.top.names:
                    return None
                elif source not in modules:
                    modules.append(source)
                    names |= source.top.names | (source._entries if source.is_package else set())
        return names


def settled(scope: Scope, name: str) -> Value:
    """All that a variable is ever bound to, as far as that is known yet."""
    if name in scope.volatile or (name in scope.rebound and not scope.is_finished):
        return UNKNOWN
    return scope.history.get(name) or UNKNOWN


def _module_file(stem: str) -> str | None:
    if os.path.isfile(package := os.path.join(stem, "__init__.py")):
        return package
    # An extension module of the same name would be imported first.
    is_source = os.path.isfile(f"{stem}.py") and not any(os.path.isfile(stem + end) for end in EXTENSION_SUFFIXES)
    return f"{stem}.py" if is_source else None
