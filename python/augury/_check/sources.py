"""Finds, decodes and parses the user's files."""

import ast
import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from typing import NamedTuple

_FOREIGN_FOLDERS = {"__pycache__", "node_modules", "site-packages"}

Located = ast.expr | ast.stmt | ast.alias


class Finding(NamedTuple):
    """A warning, or without `error` the reason why a path was not checked. Lines and characters count from 1."""

    file: str
    line: int
    column: int
    message: str
    error: str | None

    def __str__(self) -> str:
        text = f"{self.file}:{self.line}:{self.column}" if self.error else self.file
        # One finding is one line, whatever is in a file's name or a quoted constant.
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"{text}: {self.message}")


class Unreadable(Exception):
    """A file that Python could not run at all."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def python_files(paths: Iterable[str]) -> tuple[list[str], list[Finding]]:
    """The files that the paths stand for, each once, and the folders that gave none."""
    files: dict[str, str] = {}
    problems: list[Finding] = []
    for path in paths:
        known_problems = len(problems)
        found = list(_search(path, problems)) if os.path.isdir(path) else [path]
        if not found and len(problems) == known_problems:
            problems.append(Finding(path, 0, 0, "there is no *.py file in this folder", None))
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values()), problems


def _search(top: str, problems: list[Finding]) -> Iterator[str]:
    for folder, folders, names in os.walk(top, onerror=lambda error: problems.append(_refusal(error.filename, error))):
        folders[:] = sorted(name for name in folders if not _is_foreign(folder, name))
        for name in sorted(names):
            path = os.path.join(folder, name)
            # Reading a named pipe would wait for ever. A broken link is kept, to be reported.
            if name.endswith(".py") and not name.startswith(".") and (os.path.isfile(path) or not os.path.exists(path)):
                yield path.removeprefix(os.curdir + os.sep)


def _is_foreign(parent: str, name: str) -> bool:
    return name.startswith(".") or name in _FOREIGN_FOLDERS or os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))


def _refusal(path: str, error: OSError) -> Finding:
    return Finding(path, 0, 0, f"cannot be read: {error.strerror}", None)


class Source:
    """One file's text and tree. Raises `Unreadable`."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with open(path, "rb") as file:
                data = file.read()
        except OSError as error:
            raise Unreadable(_refusal(path, error)) from None
        self._text = self._decode(data)
        self.size = len(self._text)
        tree = self._compile(ast.PyCF_ONLY_AST)
        assert isinstance(tree, ast.Module)
        self.tree = tree

    def compile(self) -> None:
        """Raises for the syntax errors that the parser leaves to the compiler, such as a stray `return`."""
        self._compile(0)

    def position(self, node: Located) -> tuple[int, int]:
        """Where a node starts. The tree counts columns in bytes, and editors in characters."""
        line = self._text.split("\n", node.lineno)[node.lineno - 1]
        return node.lineno, len(line.encode()[: node.col_offset].decode(errors="ignore")) + 1

    def _decode(self, data: bytes) -> str:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            raise self._invalid(1, 1, "Python cannot read UTF-16 or UTF-32: save the file as UTF-8")
        if b"\0" in data:
            line = data.count(b"\n", 0, data.index(b"\0")) + 1
            raise self._invalid(line, 1, "there is a null byte, so this is not Python source in UTF-8")
        cure = "save the file as UTF-8, or name its encoding in a `# coding:` line"
        try:
            try:
                return decode_source(data)
            except SyntaxError as error:
                # A wrong byte among the first two lines is found while looking for the name of the encoding.
                if isinstance(error.__context__, UnicodeDecodeError):
                    data.decode()
                raise
        except UnicodeDecodeError as error:
            before = error.object[: error.start].split(b"\n")
            column = len(before[-1].decode(error.encoding, "replace")) + 1
            cause = f"byte {error.object[error.start]:#x} is not valid {error.encoding}"
            raise self._invalid(len(before), column, f"{cause}: {cure}") from None
        except (SyntaxError, LookupError, UnicodeError) as error:
            raise self._invalid(1, 1, f"{error}: {cure}") from None

    def _compile(self, flags: int) -> object:
        try:
            return compile(self._text, self.path, "exec", flags, dont_inherit=True)
        except SyntaxError as error:
            message = f"syntax error in Python {sys.version_info.major}.{sys.version_info.minor}: {error.msg}"
            raise self._invalid(error.lineno or 1, max(error.offset or 1, 1), message) from None
        except ValueError as error:
            raise self._invalid(1, 1, str(error)) from None
        except (MemoryError, RecursionError):
            raise Unreadable(Finding(self.path, 0, 0, "the code is nested too deeply to parse", None)) from None

    def _invalid(self, line: int, column: int, message: str) -> Unreadable:
        return Unreadable(Finding(self.path, line, column, message, "SyntaxError"))
