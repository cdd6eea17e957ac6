"""The script, and the modules beside it that it imports. None of them is run here."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES, BuiltinImporter, FrozenImporter
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from augury._build import BuildError


class Module(NamedTuple):
    path: Path
    is_package: bool
    code: CodeType


class Sources:
    def __init__(self, script: Path) -> None:
        if not script.is_file():
            raise BuildError(f"there is no script {script}")
        self.script = script.resolve()
        self.modules: dict[str, Module] = {}
        self.imported: set[str] = set()
        """The first part of each name that is imported from elsewhere."""
        self.extensions: set[Path] = set()
        """The C extensions among its own modules."""
        self.varying: dict[str, list[str]] = {}
        """For each module, the globals that may depend on the input."""
        self._remarks: list[str] = []
        self._seen: set[str] = set()
        try:
            self.main = self._read("__main__", "", self.script)
        except (SyntaxError, ValueError) as error:
            raise BuildError(_describe(self.script, error)) from None

    def paths(self) -> list[Path]:
        return [self.script, *(module.path for module in self.modules.values())]

    def remarks(self, is_standalone: bool) -> list[str]:
        cause = "is a C extension, which cannot go into the executable."
        cure = "Keep it beside that, as it is beside the script."
        left_out = [] if is_standalone else sorted(self.extensions)
        return self._remarks + [f"{path} {cause} {cure}" for path in left_out]

    def add(self, names: Iterable[str]) -> None:
        """Takes in these modules, their packages, and what they import."""
        for name in names:
            parts = name.split(".")
            for length in range(1, len(parts) + 1):
                self._add(parts[:length])

    def _add(self, parts: list[str]) -> None:
        name, stem = ".".join(parts), self.script.parent.joinpath(*parts)
        if name in self._seen or name == "__main__" or not all(map(str.isidentifier, parts)):
            return
        self._seen.add(name)
        parent = self.modules.get(".".join(parts[:-1]))
        if not (parent.is_package if parent else len(parts) == 1 and not _is_built_in(name)):
            return
        extensions = [path for suffix in EXTENSION_SUFFIXES if (path := stem.with_name(stem.name + suffix)).is_file()]
        if (stem / "__init__.py").is_file():
            self._carry(name, stem / "__init__.py", is_package=True)
            # Any of these may be imported by a name that is computed.
            members = [path.name.partition(".")[0] for path in sorted(stem.iterdir())]
            self.add(f"{name}.{member}" for member in members if not member.startswith("__"))
        elif extensions:
            self.extensions.add(extensions[0])
        elif stem.with_suffix(".py").is_file():
            self._carry(name, stem.with_suffix(".py"), is_package=False)
        elif stem.is_dir() and (parent or _is_only_here(name)):
            if any(stem.rglob("*.py")):
                self.modules[name] = Module(stem, True, compile("", str(stem), "exec"))
        elif not parent:
            self.imported.add(name)

    def _carry(self, name: str, path: Path, is_package: bool) -> None:
        # It is known before its imports are followed, since they may lead back to it.
        self.modules[name] = Module(path, is_package, compile("", str(path), "exec"))
        try:
            code = self._read(name, name if is_package else name.rpartition(".")[0], path)
        except (SyntaxError, ValueError) as error:
            self._remarks.append(f"{_describe(path, error)}. Importing it will raise that.")
            code = compile(f"compile({path.read_bytes()!r}, {str(path)!r}, 'exec')", "<augury>", "exec")
        self.modules[name] = Module(path, is_package, code)

    def _read(self, name: str, package: str, path: Path) -> CodeType:
        tree = ast.parse(path.read_bytes(), str(path))
        code = compile(tree, str(path), "exec", dont_inherit=True)
        self.varying[name] = _varying(tree)
        self.add(_imports(tree, package))
        return code


def _describe(path: Path, error: Exception) -> str:
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{path}:{error.lineno}:{error.offset or 1}: {error.msg}"
    return f"{path}: {error}"


def _is_built_in(name: str) -> bool:
    return bool(BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name))


def _is_only_here(name: str) -> bool:
    """A folder without `__init__.py` is a package only if no ordinary module has its name."""
    try:
        spec = find_spec(name)
    except ValueError:
        return False
    return spec is None or spec.origin is None


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Some of these are no modules, but what is imported from one."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                base = package.split(".")[: package.count(".") + 2 - level] if level else []
                yield from (".".join(filter(None, [*base, module, alias.name])) for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield name


def _varying(tree: ast.Module) -> list[str]:
    """The globals that are not just computed once, from constants alone. Only the others are compiled in."""
    stores = Counter(_stored(tree))
    stores.update(name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names * 2)
    constants: set[str] = set()
    for statement in tree.body:
        if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
            names = list(_stored(statement))
            if _is_constant(statement.value, constants):
                constants.update(name for name in names if stores[name] == 1)
    return sorted(stores.keys() - constants)


def _stored(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.MatchAs(_, str(name)):
            yield name
        case ast.alias(name, alias):
            yield alias or name
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from _stored(child)


PURE = set("abs chr float frozenset int len math max min ord pow range round sum tuple".split())


def _is_constant(expression: ast.expr, constants: set[str]) -> bool:
    """A mistake costs only speed: the executable compares each constant with the one that was compiled in."""
    return all(node.id in constants | PURE for node in ast.walk(expression) if isinstance(node, ast.Name))
