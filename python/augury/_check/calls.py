"""What a call gives, or why it must fail."""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from augury._check import trials
from augury._check.classes import Class
from augury._check.scopes import FunctionNode
from augury._check.signatures import Arguments, Signature
from augury._check.values import (
    DATA,
    UNKNOWN,
    Builtin,
    BuiltinMethod,
    Constant,
    External,
    Failure,
    Function,
    Instance,
    Items,
    TupleClass,
    Typed,
    constant,
    for_each,
    just,
    only,
    sequence,
    shared,
    typed,
)

if TYPE_CHECKING:
    from augury._check.program import Fault
    from augury._check.values import Kind, Value

    Runner = Callable[[Function, dict[str, Value]], "Outcome"]

# A function is followed with its actual arguments up to this many lines, and through this many calls.
_LONGEST_FOLLOWED = 40
_DEEPEST_FOLLOWED = 3

# The builtins that have no effects, and so may be tried.
_PURE = {
    *"abs all any ascii bin bool bytearray bytes callable chr complex dict divmod enumerate filter float".split(),
    *"format frozenset getattr hasattr hash hex id int isinstance issubclass iter len list map max min next".split(),
    *"oct ord pow range repr reversed round set slice sorted str sum tuple zip".split(),
}
# Of these, the value tells about the process, or about a specimen that is only a stand-in.
_NOT_FOLDED = {"getattr", "hasattr", "hash", "id"}
# Decorator factories that are the same with or without arguments, as far as a caller is concerned.
_CONFIGURABLE = {"dataclasses.dataclass", "functools.lru_cache", "augury.jit"}


def _table(*rows: tuple[type, str]) -> dict[str, type]:
    return {name: result for result, names in rows for name in names.split()}


_FUNCTION_RESULTS = _table(
    (int, "len ord hash id gcd lcm isqrt factorial comb perm"),
    (float, "sqrt exp log log2 log10 sin cos tan asin acos atan atan2 hypot fabs fsum radians degrees"),
    (str, "ascii bin chr format hex input oct repr"),
    (bool, "all any callable hasattr isinstance issubclass isnan isinf isfinite isclose"),
    (list, "sorted dir"),
    (type(None), "print"),
)
_METHOD_RESULTS = _table(
    (int, "count find index rfind rindex bit_length bit_count"),
    (str, "decode format format_map hex"),
    (bytes, "encode to_bytes"),
    (bool, "startswith endswith isalnum isalpha isdigit islower isspace isupper isdisjoint issubset issuperset"),
    (type({}.keys()), "keys"),
    (type({}.values()), "values"),
    (type(None), "add append clear discard extend insert remove reverse sort update"),
)
_METHODS_OF_SAME_TYPE = {
    *"capitalize casefold center copy difference expandtabs intersection join ljust lower lstrip removeprefix".split(),
    *"removesuffix replace rjust rstrip strip swapcase title translate union upper zfill".split(),
}


class Outcome(NamedTuple):
    """What a function returns, the faults on its paths, and whether every path runs into one."""

    value: Value
    faults: Sequence[Fault] = ()
    must_fail: bool = False


def call(callee: Value, arguments: Arguments, run: Runner) -> Value:
    """The result of the call. That is `NOTHING` if it never returns."""
    return for_each(callee, lambda kind: _call(kind, arguments, run))


def _call(callee: Kind, arguments: Arguments, run: Runner) -> Value:
    if isinstance(callee, DATA):
        raise Failure(TypeError, f"{callee.type.__name__!r} object is not callable")
    match callee:
        case Function(style="plain"):
            return _call_function(callee, arguments, run)
        case Class():
            return _construct(callee, arguments, run)
        case Builtin(object=types.ModuleType()):
            raise Failure(TypeError, "'module' object is not callable")
        case Builtin():
            return _call_builtin(callee.object, arguments)
        case BuiltinMethod():
            return _call_method(callee, arguments)
        case Instance(is_exact=True) if isinstance(definer := callee.of.definer("__call__"), Class):
            method = only(definer.member("__call__"))
            if isinstance(method, Function) and method.style == "plain" and not definer.is_patched("__call__"):
                return _call_function(method, arguments.after(just(callee)), run)
        case Instance():
            return trials.require(just(callee), "__call__", "{} object is not callable")
        case TupleClass():
            Signature(["cls", *callee.fields]).bind(callee.name, arguments.after(UNKNOWN))
        case External(name="collections.namedtuple"):
            return _tuple_class(arguments)
        case External() if callee.name in _CONFIGURABLE and not arguments.positional:
            return just(callee)
    return UNKNOWN


def _call_function(function: Function, arguments: Arguments, run: Runner) -> Value:
    scope, node = function.scope, function.scope.node
    assert isinstance(node, FunctionNode)
    if {"__code__", "__defaults__", "__kwdefaults__"} & function.module.survey.writes.attributes:
        return UNKNOWN
    name = f"{scope.parent.name}.{scope.name}" if scope.parent and scope.parent.is_class else scope.name
    signature = Signature.of(node.args)
    bound = signature.bind(name, arguments.after(function.receiver) if function.receiver else arguments)
    if function.is_replaceable:
        return UNKNOWN
    if isinstance(node, ast.AsyncFunctionDef):
        return UNKNOWN if scope.is_generator else typed(types.CoroutineType)
    if scope.is_generator:
        return typed(types.GeneratorType)

    if arguments.has_star or arguments.has_double_star or (node.end_lineno or 0) - node.lineno > _LONGEST_FOLLOWED:
        bound = {}
    else:
        defaults = signature.defaults.items()
        bound = {name: constant(each.value) for name, each in defaults if isinstance(each, ast.Constant)} | bound
    known = {name: shared(value) for name, value in bound.items() if value and value is not UNKNOWN}
    outcome = _outcome(function, known, run)
    if not outcome.must_fail:
        return outcome.value
    # What fails whatever the arguments are is reported where it stands, and not at each call.
    fault = outcome.faults[0]
    if any(each.node is fault.node for each in _outcome(function, {}, run).faults):
        return UNKNOWN
    place = f"line {fault.node.lineno} of {function.module.name}"
    raise Failure(fault.error, f"{name}() fails with these arguments, at {place}: {fault.message}")


def _outcome(function: Function, arguments: dict[str, Value], run: Runner) -> Outcome:
    outcomes, running = function.module.outcomes, function.module.program.running
    key = function.scope, tuple(arguments.items())
    if key not in outcomes:
        if function.scope in running or len(running) >= _DEEPEST_FOLLOWED:
            return Outcome(UNKNOWN)
        running.append(function.scope)
        try:
            outcomes[key] = run(function, arguments)
        finally:
            running.pop()
    return outcomes[key]


def _construct(of: Class, arguments: Arguments, run: Runner) -> Value:
    # A metaclass may take other arguments and give anything, as that of `Enum` does.
    if of.is_foreign or {"__init__", "__new__"} & of.module.survey.writes.attributes:
        return UNKNOWN
    instance = just(Instance(of, is_exact=True))
    creator, initializer = of.definer("__new__"), of.definer("__init__")
    if isinstance(creator, Class):
        call(creator.member("__new__"), arguments.after(UNKNOWN), run)
        return UNKNOWN
    if isinstance(initializer, Class) and "__init__" in initializer.scope.names and not initializer.is_dataclass:
        call(initializer.member("__init__"), arguments.after(instance), run)
    elif record := initializer if isinstance(initializer, Class) else of if of.is_named_tuple else None:
        if "__init__" not in record.scope.names and (signature := record.record_signature()):
            signature.bind(of.name, arguments.after(instance))
    elif of.is_plain and (arguments.positional or arguments.keywords):
        raise Failure(TypeError, f"{of.name}() takes no arguments")
    return instance


def _tuple_class(arguments: Arguments) -> Value:
    if arguments.keywords or arguments.has_double_star:
        return UNKNOWN
    match [only(value) for value in arguments.positional]:
        case [Constant(value=str(name)), Constant(value=str(fields))]:
            return just(TupleClass(name, tuple(fields.replace(",", " ").split())))
        case [Constant(value=str(name)), Items(items=items)]:
            names = tuple(str(kind.value) for kind in map(only, items) if isinstance(kind, Constant))
            return just(TupleClass(name, names)) if len(names) == len(items) else UNKNOWN
    return UNKNOWN


@dataclass(frozen=True)
class _Invocation:
    """A call of a builtin, or of a method of its first operand. The last operands are passed by keyword."""

    callee: Callable[..., object] | str
    keywords: tuple[str, ...]

    def __call__(self, *operands: Any) -> object:
        split = len(operands) - len(self.keywords)
        keywords = dict(zip(self.keywords, operands[split:]))
        if isinstance(self.callee, str):
            return getattr(operands[0], self.callee)(*operands[1:split], **keywords)
        return self.callee(*operands[:split], **keywords)


def _try(callee: Callable[..., object] | str, arguments: Arguments) -> Value:
    if arguments.has_star or arguments.has_double_star:
        return UNKNOWN
    operands = [value or UNKNOWN for value in (*arguments.positional, *arguments.keywords.values())]
    return trials.attempt(_Invocation(callee, tuple(arguments.keywords)), *operands)


def _call_builtin(builtin: Any, arguments: Arguments) -> Value:
    name = builtin.__name__
    result = UNKNOWN
    if name in _PURE or builtin.__module__ == "math":
        result = _try(builtin, arguments)
    elif signature := _builtin_signature(builtin):
        signature.bind(name, arguments)
    if result is not UNKNOWN and name not in _NOT_FOLDED:
        return result
    if builtin in (enumerate, zip) and not arguments.has_star:
        parts = [UNKNOWN] * len(arguments.positional) if builtin is zip else [typed(int), UNKNOWN]
        return just(Typed(builtin, sequence(tuple, parts)))
    if isinstance(builtin, type):
        return typed(builtin) if trials.has_specimens(builtin) else UNKNOWN
    return typed(_FUNCTION_RESULTS[name]) if name in _FUNCTION_RESULTS else UNKNOWN


@functools.cache
def _builtin_signature(builtin: Callable[..., object]) -> Signature | None:
    try:
        definition = ast.parse(f"def builtin{inspect.signature(builtin)}: pass").body[0]
    except (ValueError, SyntaxError):
        return None
    assert isinstance(definition, ast.FunctionDef)
    return Signature.of(definition.args)


def _call_method(method: BuiltinMethod, arguments: Arguments) -> Value:
    receiver, name = method.receiver, method.name
    if name in ("format", "format_map"):
        if name == "format" and isinstance(receiver, Constant):
            _check_fields(receiver.value, arguments)
    elif (result := _try(name, arguments.after(just(receiver)))) is not UNKNOWN:
        return result
    if name in ("split", "rsplit", "splitlines"):
        return just(Typed(list, typed(receiver.type)))
    if name in ("partition", "rpartition"):
        return sequence(tuple, [typed(receiver.type), UNKNOWN, typed(receiver.type)])
    if name == "items":
        return just(Typed(type({}.items()), sequence(tuple, [UNKNOWN, UNKNOWN])))
    if name in _METHODS_OF_SAME_TYPE:
        return typed(receiver.type)
    return typed(_METHOD_RESULTS[name]) if name in _METHOD_RESULTS else UNKNOWN


class _Formattable:
    """Fits any field of `str.format`."""

    def __getattribute__(self, name: str) -> _Formattable:
        return self

    def __getitem__(self, key: object) -> _Formattable:
        return self

    def __format__(self, specification: str) -> str:
        return ""


def _check_fields(template: str, arguments: Arguments) -> None:
    if arguments.has_star or arguments.has_double_star:
        return
    anything = _Formattable()
    try:
        template.format(*[anything] * len(arguments.positional), **dict.fromkeys(arguments.keywords, anything))
    except IndexError:
        given = trials.plural(len(arguments.positional), "positional argument")
        raise Failure(IndexError, f"the format has more fields than its {given}") from None
    except KeyError as error:
        raise Failure(KeyError, f"the format has a field {error} but no such argument") from None
    except ValueError as error:
        raise Failure(ValueError, f"the format is not valid: {error}") from None
