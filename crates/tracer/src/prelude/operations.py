"""Operations that are rare, or whose errors differ between versions, so that CPython had better do them itself."""

import sys
from functools import cache
from types import FunctionType


def _define(parameters, *lines, builtins=None):
    """A function of these lines. They hold no text of the user's but identifiers that CPython has compiled before."""
    namespace = {"__builtins__": builtins or {}}
    exec(compile("\n ".join([f"def function({parameters}):", *lines]), "<augury>", "exec"), namespace)
    return namespace["function"]


def _common_constants():
    """Those of `LOAD_COMMON_CONSTANT`. They are asked of the instruction, since a program can replace a builtin."""
    if sys.version_info < (3, 14):
        return
    import opcode

    template = _define("value", "return value").__code__
    for index in range(len(opcode._common_constants)):
        code = template.co_code[:-4] + bytes([opcode.opmap["LOAD_COMMON_CONSTANT"], index]) + template.co_code[-2:]
        yield FunctionType(template.replace(co_code=code), {})(None)


IMPLIED_CONSTANTS = (*range(256), *_common_constants())


def load_lazily(home, name):
    """Performs the lazy import that a global stands for."""
    return FunctionType(_define("", "return name").__code__.replace(co_names=(name,)), home.__globals__)()


class _Taken:
    """Gives an iterator without calling its own `__iter__`."""

    def __init__(self, iterator):
        self.iterator = iterator

    def __iter__(self):
        return self.iterator


def start_expression(function, iterator):
    return function(_Taken(iterator))


@cache
def unpacker(before, after):
    names = [f"a{index}" for index in range(before + (0 if after is None else after + 1))]
    targets = ["*" * (index == before) + name for index, name in enumerate(names)]
    return _define("iterable", f"[{', '.join(targets)}] = iterable", f"return ({''.join(f'{n}, ' for n in names)})")


@cache
def class_matcher(positional, attributes):
    names = [f"a{index}" for index in range(positional + len(attributes))]
    patterns = names[:positional] + [f"{key}={name}" for key, name in zip(attributes, names[positional:], strict=True)]
    case = f" case cls({', '.join(patterns)}): return ({''.join(f'{name}, ' for name in names)})"
    return _define("subject, cls", "match subject:", case)


def MatchKeys(subject, keys):
    values = []
    seen = set()
    missing = object()
    for key in keys:
        if key in seen:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        seen.add(key)
        value = subject.get(key, missing)
        if value is missing:
            return None
        values.append(value)
    return tuple(values)


@cache
def importer(name):
    def import_from(module):
        found.append(module)
        return function()

    found = []
    function = _define(
        "", f"from module import {name} as value", "return value", builtins={"__import__": lambda *_: found.pop()}
    )
    return import_from


def import_name(home, name, level, names):
    if "__import__" not in home.__builtins__:
        raise ImportError("__import__ not found")
    return home.__builtins__["__import__"](name, home.__globals__, None, names, level)


def build_class(home):
    if "__build_class__" not in home.__builtins__:
        raise NameError("__build_class__ not found")
    return home.__builtins__["__build_class__"]


def make_function(home, code, defaults, keyword_defaults, annotations, closure):
    function = FunctionType(code, home.__globals__, None, defaults, closure)
    if keyword_defaults is not None:
        function.__kwdefaults__ = keyword_defaults
    if callable(annotations):
        annotations.__qualname__ = f"{function.__qualname__}.__annotate__"
        function.__annotate__ = annotations
    elif annotations is not None:
        function.__annotations__ = dict(zip(annotations[::2], annotations[1::2], strict=True))
    return function


@cache
def _call_template(count, keywords):
    if keywords is None:
        arguments = ["*a1", "**a2"][: count - 1]
    else:
        labels = [""] * (count - 1 - len(keywords)) + [f"{keyword}=" for keyword in keywords]
        arguments = [f"{label}a{index}" for index, label in enumerate(labels, 1)]
    return eval(f"lambda {', '.join(f'a{index}' for index in range(count))}: a0({', '.join(arguments)})").__code__


def stand_in(code, line, count, keywords):
    template = _call_template(count, None if keywords is None else tuple(keywords))
    names = {"co_filename": code.co_filename, "co_name": code.co_name, "co_qualname": code.co_qualname}
    return template.replace(co_firstlineno=max(line, 1), co_consts=(*template.co_consts, "<augury>"), **names)


def extend_list(target, iterable):
    if not hasattr(type(iterable), "__iter__") and not hasattr(type(iterable), "__getitem__"):
        return [*iterable]
    return target.extend(iterable)


def update_dict(target, mapping):
    target.update(mapping if type(mapping) is dict else {**mapping})


def merge_keywords(target, mapping, callee):
    if type(mapping) is not dict and hasattr(mapping, "keys"):
        mapping = {**mapping}
    if type(mapping) is not dict or not target.keys().isdisjoint(mapping):
        callee(**target, **mapping)  # Raises before it calls.
    target.update(mapping)


def delegate(iterable):
    yield from iterable


class Opened:
    """An iterable for an iterator whose own `__iter__` must not be called."""

    def __init__(self, iterator):
        self.iterators = [iterator]

    def __iter__(self):
        return self.iterators.pop()


def raise_exception(exception):
    raise exception


def raise_from(exception, cause):
    raise exception from cause


def _special_method(instance, name):
    for cls in type(instance).__mro__:
        if name in cls.__dict__:
            method = cls.__dict__[name]
            bind = getattr(type(method), "__get__", None)
            return (method if bind is None else bind(method, instance, type(instance)),)
    with instance:  # Raises, for want of the method.
        raise SystemError


def ContextMethods(manager):
    if sys.version_info >= (3, 14):
        return (_special_method(manager, "__exit__") + _special_method(manager, "__enter__"))[::-1]
    return _special_method(manager, "__enter__") + _special_method(manager, "__exit__")


def ExceptionTriple(exception):
    return type(exception), exception, exception.__traceback__


def IsSequence(subject):
    return bool(type(subject).__flags__ & 1 << 5)


def IsMapping(subject):
    return bool(type(subject).__flags__ & 1 << 6)


Length = len


def do_nothing():
    """On entering any function, CPython raises what other threads have sent, and makes its pending calls."""


def needs_stack(depth=50):
    """Raises RecursionError unless there is room for what compiling calls."""
    return depth and needs_stack(depth - 1)


def make_forwarder(callee, name, count, keywords):
    """A function that passes its parameters on to `callee`: `count` of them by position, and the others by name."""
    parameters = [f"given{index}" for index in range(count + len(keywords))]
    named = [f"**{{{keyword!r}: {parameter}}}" for keyword, parameter in zip(keywords, parameters[count:])]
    source = f"lambda callee: lambda {', '.join(parameters)}: callee({', '.join(parameters[:count] + named)})"
    forwarder = eval(compile(source, make_forwarder.__code__.co_filename, "eval"), globals())(callee)
    forwarder.__code__ = forwarder.__code__.replace(co_qualname=f"{name}.<call>")
    return forwarder


def reader_call(code, line, scope_of_module, variables, operands, keywords):
    """A function that makes a call with these numbered variables in its frame, and the arguments to give it."""
    cells = code.co_cellvars + code.co_freevars
    names = [*code.co_varnames, *(cell for cell in cells if cell not in code.co_varnames)]
    scope = {}
    for index, value in (variable for variable in variables if variable[0] < len(names)):
        if type(value) is not CellType or names[index] not in cells:  # noqa: F821
            scope[names[index]] = value
        elif value != CellType():  # noqa: F821
            scope[names[index]] = value.cell_contents
    callee, *args = operands
    if keywords is not None:
        count = len(args) - len(keywords)
        args = args[:count], dict(zip(keywords, args[count:]))
    # The call's parts are a constant, where the callee does not take them for variables.
    parts = {0: callee, 1: args[0], 2: args[1] if args[1:] else {}}
    parameters = "".join(f"v{index}, " for index in range(len(scope)))
    template = eval(f"lambda {parameters}: 'parts'.get(0)(*'parts'.get(1), **'parts'.get(2))").__code__
    template = template.replace(co_consts=tuple(parts if it == "parts" else it for it in template.co_consts))
    names = {"co_filename": code.co_filename, "co_name": code.co_name, "co_qualname": code.co_qualname}
    own_code = template.replace(co_varnames=tuple(scope), co_firstlineno=max(line, 1), **names)
    return FunctionType(own_code, scope_of_module), tuple(scope.values())  # noqa: F821
