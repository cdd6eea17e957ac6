"""Takes exceptions apart for the way between processes, and rebuilds them with their causes and tracebacks.

Pickle alone would call the class with `args`, which many constructors refuse or format a second time. It would also
recurse along a chain, and fail as a whole on one odd attribute. So exceptions are numbered in a flat table, and each
value that they hold is a pickle of its own, which arrives as its `repr` if either side fails on it.
"""

import ast
import builtins
import itertools
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import MemberDescriptorType, NoneType, TracebackType
from typing import Any, NamedTuple

Frame = tuple[str, str, tuple[int, ...]]
"""The file, the function, and the first line, last line, first column and last column of what raised."""

_PLAIN = NoneType, bool, int, float, str, bytes
_BUILTIN = [kind for kind in vars(builtins).values() if isinstance(kind, type) and issubclass(kind, BaseException)]
_LINKS = "__cause__", "__context__", "__suppress_context__"


@dataclass(eq=False)
class _Part:
    """A value that is not plain. `data` is empty if it has no pickle."""

    data: bytes
    text: str
    errors: list[int]
    """The numbers of the exceptions in it."""


class Record(NamedTuple):
    """One exception. Its values are plain, or parts."""

    kind: _Part
    base: Any
    """The nearest builtin class."""
    likeness: tuple[str, str, str]
    """The module and the name of the class, and the message: enough for a stand-in."""
    arguments: list[object]
    """For the constructor of `base`."""
    args: list[object]
    attributes: dict[str, object]
    frames: list[Frame]


class Packer:
    """`dumps` pickles a value, with each exception in it as the number that its second argument gives."""

    def __init__(self, dumps: Callable[[object, Callable[[BaseException], int]], bytes]) -> None:
        self._dumps = dumps
        self._errors: list[BaseException] = []
        self._numbers: dict[int, int] = {}
        self._parts: dict[int, tuple[object, _Part]] = {}

    def number(self, error: BaseException) -> int:
        if id(error) not in self._numbers:
            self._numbers[id(error)] = len(self._errors)
            self._errors.append(error)
        return self._numbers[id(error)]

    def records(self) -> list[Record]:
        """Of all that were numbered, and of those that they lead to, which join the list on the way."""
        return [self._record(error) for error in self._errors]

    def _record(self, error: BaseException) -> Record:
        kind = type(error)
        base: Any = next(base for base in kind.__mro__ if base in _BUILTIN)
        if isinstance(error, BaseExceptionGroup):
            arguments = error.message, error.exceptions
        else:
            arguments = base.__reduce__(error)[1]
        return Record(
            self._part(kind),
            base,
            (str(kind.__module__), kind.__qualname__, "" if kind is base else _text(str, error)),
            list(map(self._packed, arguments)),
            list(map(self._packed, vars(BaseException)["args"].__get__(error))),
            {name: self._packed(value) for name, value in _attributes(error) if type(name) is str},
            list(_frames(error.__traceback__)),
        )

    def _packed(self, value: object) -> object:
        return value if type(value) in _PLAIN else self._part(value)

    def _part(self, value: object) -> _Part:
        def number(error: BaseException) -> int:
            part.errors.append(self.number(error))
            return part.errors[-1]

        if id(value) not in self._parts:
            part = _Part(b"", _text(repr, value), [])
            self._parts[id(value)] = value, part
            with suppress(Exception):
                part.data = self._dumps(value, number)
        return self._parts[id(value)][1]


def _text(show: Callable[[object], str], value: object) -> str:
    try:
        return str.__str__(show(value))
    except Exception:
        return object.__repr__(value)


def _attributes(error: BaseException) -> Iterator[tuple[str, object]]:
    yield from list(vars(error).items())
    # A traceback's suggestions come from `name`.
    names = [*_LINKS, *(["name", "path"] if isinstance(error, (NameError, AttributeError, ImportError)) else [])]
    for base in type(error).__mro__:
        if "__slots__" in vars(base):
            names += [name for name, member in vars(base).items() if isinstance(member, MemberDescriptorType)]
    for name in names:
        with suppress(Exception):
            yield name, object.__getattribute__(error, name)


def _frames(entry: TracebackType | None) -> Iterator[Frame]:
    for _, line in traceback.walk_tb(entry):
        assert entry is not None
        code = entry.tb_frame.f_code
        place = next(itertools.islice(code.co_positions(), max(entry.tb_lasti, 0) // 2, None), (None,))
        known = tuple(number for number in place if number is not None)
        yield code.co_filename, code.co_name, known if len(known) == 4 else (line or 0, line or 0, -1, -1)
        entry = entry.tb_next


class Unpacker:
    """`loads` is the reverse of a packer's `dumps`."""

    def __init__(self, records: list[Record], loads: Callable[[bytes, Callable[[int], object]], Any]) -> None:
        self._records, self._loads = records, loads
        self._errors: dict[int, BaseException] = {}
        self._values: dict[_Part, object] = {}
        self._entries: dict[Frame, TracebackType] = {}

    def errors(self) -> dict[int, BaseException]:
        """By their numbers. All are made before any is filled in, since they may refer to each other."""
        for number in self._in_order_of_making():
            self._errors[number] = self._made(self._records[number])
        for number, error in self._errors.items():
            self._fill(error, self._records[number])
        return self._errors

    def _in_order_of_making(self) -> Iterator[int]:
        """Each after those that its constructor takes, as far as no cycle prevents that."""
        waiting, seen = [(number, False) for number in range(len(self._records))], set()
        while waiting:
            number, is_ready = waiting.pop()
            if is_ready:
                yield number
            elif number not in seen:
                seen.add(number)
                parts = [part for part in self._records[number].arguments if isinstance(part, _Part)]
                waiting += [(number, True), *((other, False) for part in parts for other in part.errors)]

    def _made(self, record: Record) -> BaseException:
        kind, arguments = self._value(record.kind), list(map(self._value, record.arguments))
        with suppress(Exception):
            return _new(kind, record.base, arguments)
        with suppress(Exception):
            return _new(_stand_in(record.base, *record.likeness), record.base, arguments)
        return _new(_stand_in(Exception, *record.likeness), Exception, [])

    def _fill(self, error: BaseException, record: Record) -> None:
        self._value(record.kind)  # A class that holds instances of itself gets them only now.
        vars(BaseException)["args"].__set__(error, tuple(map(self._value, record.args)))
        for name, value in record.attributes.items():
            with suppress(Exception):
                object.__setattr__(error, name, self._value(value))
        entry = None
        for frame in reversed(record.frames):
            made = self._entries.get(frame) or self._entries.setdefault(frame, _raised_at(frame))
            entry = TracebackType(entry, made.tb_frame, made.tb_lasti, frame[2][0])
        BaseException.with_traceback(error, entry)

    def _value(self, part: object) -> Any:
        if not isinstance(part, _Part):
            return part
        if part in self._values:
            return self._values[part]
        try:
            value = self._loads(part.data, self._errors.get)
        except Exception:
            value = part.text
        if all(number in self._errors for number in part.errors):
            self._values[part] = value
        return value


def _new(kind: Any, base: Any, arguments: list[object]) -> BaseException:
    try:
        error: BaseException = base.__new__(kind, *arguments)
    except TypeError:  # A class of an extension module has to make its own instances.
        error = kind(*arguments)
    else:
        base.__init__(error, *arguments)
    return error


def _stand_in(base: type, module: str, name: str, message: str) -> type:
    """For a class that cannot be had here."""
    members = {"__module__": module, "__qualname__": name, "__str__": lambda _: message}
    return type(name.rpartition(".")[2], (base,), members)


def _raised_at(frame: Frame) -> TracebackType:
    """Only running code makes a frame, so this runs one name that is at the same place and is not defined."""
    file, function, place = frame
    name = ast.Name("undefined", ast.Load())
    name.lineno, name.end_lineno, name.col_offset, name.end_col_offset = place
    try:
        eval(compile(ast.Expression(name), file, "eval").replace(co_name=function), {"__builtins__": {}})
    except NameError as error:
        made = error.__traceback__ and error.__traceback__.tb_next
    assert made is not None
    return made
