"""C signatures, from their text or from a function's annotations."""

import ctypes
import inspect
import math
import operator
import re
import struct
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

# For each element, the name that a header gives it and the class that ctypes does.
ELEMENTS: dict[str, tuple[str, Any]] = {
    "bool": ("bool", ctypes.c_bool),
    "float32": ("float", ctypes.c_float),
    "float64": ("double", ctypes.c_double),
} | {
    name: (f"{name}_t", getattr(ctypes, f"c_{name}"))
    for name in (f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u"))
}

_OF_CLASS = {of_ctypes: element for element, (_, of_ctypes) in ELEMENTS.items()}
_INTS = {"char": ctypes.c_byte, "short": ctypes.c_short, "int": ctypes.c_int, "long": ctypes.c_long}
_INTS |= {"short int": ctypes.c_short, "long int": ctypes.c_long}
_INTS |= {"long long": ctypes.c_longlong, "long long int": ctypes.c_longlong}

# The names that C has, with their elements.
_OF_C = {in_header: element for element, (in_header, _) in ELEMENTS.items()} | {"unsigned": "uint32"}
_OF_C |= {f"{sign}{name}": _OF_CLASS[it] for name, it in _INTS.items() for sign in ("", "signed ")}
_OF_C |= {f"unsigned {name}": f"u{_OF_CLASS[it]}" for name, it in _INTS.items()}
_OF_C |= dict.fromkeys(["size_t", "uintptr_t"], _OF_CLASS[ctypes.c_size_t])
_OF_C |= dict.fromkeys(["ptrdiff_t", "intptr_t"], _OF_CLASS[ctypes.c_ssize_t])
_OF_OTHERS = {element: element for element in ELEMENTS} | {"_Bool": "bool"}
_OF_OTHERS |= dict.fromkeys(["ssize_t", "intp", "npy_intp"], _OF_CLASS[ctypes.c_ssize_t])

_DECLARATION = re.compile(r"([\w ]+?) *((?:\* *(?:const\b *)?)*)((?<=[ *])[A-Za-z_]\w*)? *((?:\[[^][]*\] *)*)")
_EXAMPLE = 'such as "double(double, const double[:], int64)"'


@dataclass(frozen=True)
class Type:
    """The type of one parameter or result. A `string` is a `const char*`, and an `address` is a `void*`."""

    kind: Literal["number", "pointer", "array", "str", "bytes", "string", "address"]
    element: str = "uint8"
    spelling: str = "char"
    """What C calls the element."""
    lengths: tuple[int | None, ...] = ()
    is_const: bool = False

    def __str__(self) -> str:
        if self.kind in ("str", "bytes"):
            return self.kind
        lengths = ", ".join(":" if length is None else str(length) for length in self.lengths)
        ending = {"number": "", "array": f"[{lengths}]"}.get(self.kind, "*")
        return f"{'const ' * self.is_const}{self.spelling}{ending}"

    def bounds(self) -> tuple[int, int]:
        """The least and the greatest value of an element that is an int."""
        bits = 8 * ctypes.sizeof(ELEMENTS[self.element][1])
        return (0, 2**bits - 1) if self.element.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)

    def in_ctypes(self) -> list[Any]:
        """The class of each value that C has for it."""
        if self.kind in ("address", "string") or (self.kind == "pointer" and self.spelling == "char"):
            return [ctypes.c_void_p if self.kind == "address" else ctypes.c_char_p]
        element = ELEMENTS[self.element][1]
        if self.kind == "number":
            return [element]
        return [ctypes.POINTER(element)] + [ctypes.c_int64] * self.lengths.count(None)


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        results = ", ".join(map(str, self.results)) or "void"
        return f"{f'({results})' if len(self.results) > 1 else results}({', '.join(map(str, self.parameters))})"

    def in_ctypes(self) -> Any:
        """The class of a pointer to such a function."""
        result = self.results[0].in_ctypes()[0] if self.results else None
        return ctypes.CFUNCTYPE(result, *(part for parameter in self.parameters for part in parameter.in_ctypes()))

    def demand(self, user: str, parameters: set[str], results: set[str]) -> None:
        """Refuses the kinds of type that `user` has no use for."""
        for role, types, kinds in (("parameter", self.parameters, parameters), ("result", self.results, results)):
            for one in types:
                if one.kind not in kinds:
                    raise TypeError(f"{user} cannot have a {role} of type {one}; the manual lists the types")

    def fallback(self, given: object) -> int:
        """The bits of the value that is returned after an error, as they are in a register."""
        if not self.results:
            if given is not None:
                raise TypeError("a function that returns void has no use for on_error")
            return 0
        result = self.results[0]
        if given is None:
            given = math.nan if result.kind == "number" and result.element.startswith("float") else 0
        return word_of(given, result if result.kind == "number" else parse_type("uintptr_t"), "on_error")


def word_of(number: Any, wanted: Type, role: str) -> int:
    """The bits that a number has in a register."""
    try:
        if wanted.element.startswith("float"):
            return int.from_bytes(struct.pack("=d", number), sys.byteorder)
        whole = operator.index(number)
    except (TypeError, struct.error):
        raise TypeError(f"{role} must fit the type {wanted}, and {number!r} does not") from None
    least, greatest = (0, 1) if wanted.element == "bool" else wanted.bounds()
    if not least <= whole <= greatest:
        raise OverflowError(f"{role} must fit the type {wanted}, and {whole} does not")
    return whole % 2**64


def parse(text: str) -> Signature:
    if not isinstance(text, str):
        raise TypeError(f"a signature is a string {_EXAMPLE}, not {type(text).__name__!r}")
    parts = re.fullmatch(r"\s*(?:\(([^()]+)\)|([^()]+?))\s*\(([^()]*)\)\s*", text)
    if not parts:
        raise ValueError(f"{text!r} is not a signature, {_EXAMPLE}")
    return Signature(_parse_list(parts[3]), _parse_list(parts[1] or parts[2]))


def _parse_list(text: str) -> tuple[Type, ...]:
    if text.strip() in ("", "void"):
        return ()
    return tuple(map(parse_type, re.split(r",(?![^[]*\])", text)))


def parse_type(text: str) -> Type:
    """A type, which a name may follow."""
    unknown = ValueError(f"{text.strip()!r} is not a type that a signature can have, {_EXAMPLE}")
    parts = _DECLARATION.fullmatch(" ".join(text.split()))
    if not parts:
        raise unknown
    stars, brackets = parts[2].count("*"), re.findall(r"\[(.*?)\]", parts[4])
    words = f"{parts[1]} {parts[3] or ''}".split()
    is_const, words = "const" in words, [word for word in words if word != "const"]
    known = _OF_C | _OF_OTHERS | dict.fromkeys(["void", "str", "bytes"], "")
    name = " ".join(words if " ".join(words) in known or words[-1:] == ["double"] else words[:-1])
    if name not in known or stars + bool(brackets) > 1:
        raise unknown
    if not known[name]:
        if brackets or stars != (name == "void"):
            raise unknown
        return Type("str") if name == "str" else Type("bytes") if name == "bytes" else Type("address", spelling="void")
    number = Type("number", known[name], name if name in _OF_C else ELEMENTS[known[name]][0])
    if stars:
        return replace(number, kind="string" if is_const and name == "char" else "pointer", is_const=is_const)
    if not brackets:
        return number
    axes = [axis.strip() for bracket in brackets for axis in bracket.split(",")]
    if len(axes) > 32 or not all(re.fullmatch(r":?|[0-9]{1,15}", axis) for axis in axes):
        raise ValueError(f"in {text.strip()!r}, each of up to 32 axes must be `:` or a length")
    lengths = tuple(int(axis) if axis.isdigit() else None for axis in axes)
    return replace(number, kind="array", lengths=lengths, is_const=is_const)


def of_function(function: Callable[..., Any], text: str | None) -> Signature:
    """The signature that `text` gives, or else the annotations. The function must take its parameters."""
    name = getattr(function, "__name__", repr(function))
    if not callable(function):
        raise TypeError(f"a function is needed, not {type(function).__name__!r}")
    try:
        own = inspect.signature(function)
    except ValueError:
        own = None
    signature = _of_annotations(function, name, own) if text is None else parse(text)
    try:
        if own:
            own.bind(*signature.parameters)
    except TypeError as error:
        raise TypeError(f"{name}{own} cannot be called as {signature}: {error}") from None
    return signature


def _of_annotations(function: Callable[..., Any], name: str, own: inspect.Signature | None) -> Signature:
    namespace = getattr(inspect.unwrap(function), "__globals__", {})

    def types(annotation: Any, role: str) -> tuple[Type, ...]:
        if annotation is inspect.Parameter.empty:
            raise TypeError(f"{role} of {name} has no annotation; add one, or give a signature {_EXAMPLE}")
        if isinstance(annotation, str):
            try:
                annotation = eval(annotation, namespace)
            except (NameError, SyntaxError, TypeError):
                pass
        origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
        if role == "the result":
            if annotation is None or annotation == "void":
                return ()
            if origin is tuple and len(inner) > 1 and ... not in inner:
                return tuple(part for item in inner for part in types(item, role))
            if origin is list and len(inner) == 1 and type_of(inner[0]).kind == "number":
                return (replace(type_of(inner[0]), kind="array", lengths=(None,)),)
        try:
            return (type_of(annotation),)
        except TypeError as error:
            raise TypeError(f"{role} of {name}: {error}") from None

    if own is None:
        raise TypeError(f"{name} has no annotations; give a signature {_EXAMPLE}")
    given = [it for it in own.parameters.values() if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)]
    parameters = tuple(types(it.annotation, f"the parameter {it.name}")[0] for it in given)
    return Signature(parameters, types(own.return_annotation, "the result"))


def type_of(annotation: Any) -> Type:
    """What a type of C, Python, ctypes or NumPy stands for."""
    if isinstance(annotation, str):
        return parse_type(annotation)
    named = {int: "int64", float: "double", bool: "bool", str: "str", bytes: "bytes"} | _OF_CLASS
    named |= {ctypes.c_void_p: "void*", ctypes.c_char_p: "const char*"}
    numpy, is_class = sys.modules.get("numpy"), isinstance(annotation, type)
    if is_class and annotation in named:
        return parse_type(named[annotation])
    if is_class and issubclass(annotation, ctypes._Pointer) and annotation._type_ in _OF_CLASS:
        return parse_type(f"{_OF_CLASS[annotation._type_]}*")
    if is_class and numpy and issubclass(annotation, numpy.generic) and annotation.__name__ in ELEMENTS:
        return parse_type(annotation.__name__)
    raise TypeError(f'C has no type for {annotation!r}; write it as a string, such as "double[:]"')
