"""What the tracer knows of libraries: the names that models go by, and whose Python code may be traced."""

import os
import sys
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, MethodType, WrapperDescriptorType

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

# Modules that never look at their callers' frames. Other libraries are called, and not traced.
_TRANSPARENT = ("colorsys", "genericpath", "heapq", "posixpath", "statistics", "string", "textwrap", "urllib/parse")
_TRANSPARENT += ("random",)

# Where the program that is being run is, if it has been installed like a library.
own_folders = ()

_PUBLIC_MODULES = {
    "_bisect": "bisect",
    "_functools": "functools",
    "_hashlib": "hashlib",
    "_heapq": "heapq",
    "_operator": "operator",
    "_collections": "collections",
    "posix": "os",
}

_PUBLIC_NAMES = {
    "augury._native.prange": "augury.prange",
    "augury.prelude._all_matches": "re.all_matches",
    "augury.prelude._all_matches_within": "re.Pattern.all_matches",
    "augury.prelude._sorted_by": "list.sorted_by",
    "numpy._core.numeric.full": "numpy.full",
    "numpy._core.numeric.ones": "numpy.ones",
    "pandas.core.dtypes.missing.isna": "pandas.isna",
    "pandas.core.dtypes.missing.notna": "pandas.notna",
    "re.prefixmatch": "re.match",
}


def _is_library(filename):
    if filename.startswith(own_folders):
        return False
    return filename.startswith((_STANDARD_LIBRARY, "<frozen ")) or "-packages" + os.sep in filename


def is_opaque(code):
    name = code.co_filename.removeprefix(_STANDARD_LIBRARY).removeprefix("<frozen ").removesuffix(">")
    return _is_library(code.co_filename) and name.removesuffix(".py") not in _TRANSPARENT


def public_name(callee):
    """The dotted name of a builtin or a library function. It comes from the object itself, so a patch never has it."""
    name = _own_name(callee)
    if name is None:
        return None
    module, dot, rest = name.partition(".")
    name = (_PUBLIC_MODULES.get(module, module) + dot + rest).replace("math.integer.", "math.")
    return _PUBLIC_NAMES.get(name, name).removeprefix("builtins.").replace("hashlib.openssl_", "hashlib.")


def _own_name(callee):
    kind = type(callee)
    if kind is FunctionType:
        code = callee.__code__
        is_known = _is_library(code.co_filename) or code.co_filename == "<augury>"
        return f"{callee.__globals__.get('__name__')}.{code.co_qualname}" if is_known else None
    if kind is MethodDescriptorType or kind is WrapperDescriptorType:
        is_random = callee.__objclass__ is getattr(sys.modules.get("_random"), "Random", None)
        return f"{'random.Random' if is_random else _own_name(callee.__objclass__)}.{callee.__name__}"
    if kind is MethodType or issubclass(kind, BuiltinFunctionType):
        owner = callee.__self__
        if owner is not None and owner is getattr(sys.modules.get("random"), "_inst", None):
            is_own = kind is BuiltinFunctionType or _own_name(callee.__func__) == f"random.Random.{callee.__name__}"
            return f"random.{callee.__name__}" if is_own else None
        if kind is MethodType:
            return None
        if isinstance(owner, type):
            return f"{_own_name(owner)}.{callee.__name__}"
        return f"{callee.__module__ or 'builtins'}.{callee.__qualname__}"
    if kind is type:
        is_genuine = callee.__flags__ & 1 << 8 or callee is getattr(sys.modules.get("collections"), "Counter", None)
        return f"{callee.__module__}.{callee.__qualname__}" if is_genuine else None
    if kind.__module__ == "functools" and callee is getattr(sys.modules.get("urllib.parse"), "urlsplit", None):
        return _own_name(getattr(callee, "__wrapped__", None))
    if kind.__module__ == "numpy" and getattr(sys.modules.get("numpy"), callee.__name__, None) is callee:
        return f"numpy.{callee.__name__}"
    return None


def digest(constant):
    """Text that is the same in two processes if compiled code may treat their constants alike. No user's code runs."""
    kind = type(constant)
    if kind is CodeType:
        parts = constant.co_code, constant.co_names, constant.co_exceptiontable, constant.co_varnames, constant.co_flags
        counts = constant.co_argcount, constant.co_posonlyargcount, constant.co_kwonlyargcount
        return repr((parts, counts, constant.co_cellvars, constant.co_freevars))
    if kind is tuple:
        return repr([digest(item) for item in constant])
    if kind is frozenset:
        return repr(sorted(digest(item) for item in constant))
    if issubclass(kind, type):
        bases = [(base.__qualname__, base.__basicsize__, "__del__" in vars(base)) for base in constant.__mro__]
        return (
            f"{kind.__name__} {public_name(constant)} {bases} {constant.__dictoffset__} {constant.__flags__ & 1 << 20}"
        )
    if callable(constant):
        return f"{kind.__name__} {public_name(constant)}"
    if kind is int:
        return hex(constant)
    name = f"{kind.__module__}.{kind.__qualname__}"
    if name == "re.Pattern":
        return repr((constant.pattern, constant.flags))
    is_value = kind in (str, bytes, float, complex, bool) or name.startswith(("datetime.", "numpy."))
    return f"{name} {constant!r}" if is_value or name.endswith((".member_descriptor", "._tuplegetter")) else name
