"""What CPython does around the special methods of a class. Each twin is given the method that the class has."""

import functools
import sys
from types import CellType

_allocate, _initialize = object.__new__, object.__init__
_SYMBOLS = {"add": "+", "and_": "&", "floordiv": "//", "lshift": "<<", "matmul": "@", "mul": "*", "mod": "%"}
_SYMBOLS |= {"or_": "|", "pow": "**", "rshift": ">>", "sub": "-", "truediv": "/", "xor": "^"}
_MIRRORS = {
    "__lt__": ("__gt__", "<"),
    "__gt__": ("__lt__", ">"),
    "__le__": ("__ge__", "<="),
    "__ge__": ("__le__", ">="),
}

# A rare step is wrapped in C code, so that it is called and not traced.
_untraced = functools.partial


def _type_name(instance):
    """The name that CPython's messages have: that of a type which is written in C includes its module."""
    cls = type(instance)
    is_qualified = cls.__flags__ & 1 << 8 and cls.__module__ != "builtins"
    return f"{cls.__module__}.{cls.__name__}" if is_qualified else cls.__name__


def _try_method(instance, name, other):
    # None cannot be bound to a method, and takes no other operand.
    if instance is None or not any(name in cls.__dict__ for cls in type(instance).__mro__):
        return NotImplemented
    return _special_method(instance, name)[0](other)  # noqa: F821


def construction_twin(new, init, cls, /, *args, **kwargs):
    instance = _allocate(cls) if new is None else new(cls, *args, **kwargs)
    if new is not None and (type(instance) is not cls or cls.__init__ is not (_initialize if init is None else init)):
        result = _initialize_other(instance, cls, args, kwargs)
    else:
        result = None if init is None else init(instance, *args, **kwargs)
    if result is not None:
        _refuse("__init__() should return None, not '{:.200}'", result)
    return instance


@_untraced
def _initialize_other(instance, cls, args, kwargs):
    is_heir = any(base is cls for base in type(instance).__mro__)
    return _special_method(instance, "__init__")[0](*args, **kwargs) if is_heir else None  # noqa: F821


@_untraced
def _refuse(message, *culprits):
    raise TypeError(message.format(*map(_type_name, culprits)))


def property_twin(getter, instance, name, /):
    try:
        return getter(instance)
    except AttributeError as error:
        if error.name is None and error.obj is None:
            error.name, error.obj = name, instance
        raise


def membership_twin(method, container, item, /):
    return True if method(container, item) else False


def bool_twin(method, instance, /):
    truth = method(instance)
    if type(truth) is not bool:
        _refuse("__bool__ should return bool, returned {}", truth)
    return truth


def length_twin(method, instance, /):
    length = method(instance)
    return length if type(length) is int and 0 <= length <= 0x7FFF_FFFF else _as_length(length)


@_untraced
def _as_length(candidate):
    return len(type("Sized", (), {"__len__": lambda _: candidate})())


def is_filled_twin(method, instance, /):
    return length_twin(method, instance) != 0


def iterator_twin(method, instance, /):
    iterator = method(instance)
    return iterator if type(iterator) is SomeIterator else _as_iterator(iterator)  # noqa: F821


@_untraced
def _as_iterator(candidate):
    if not any("__next__" in cls.__dict__ for cls in type(candidate).__mro__):
        _refuse("iter() returned non-iterator of type '{:.100}'", candidate)
    return candidate


def binary_twin(method, instance, other, attempt, /):
    result = method(instance, other)
    return result if result is not NotImplemented else _try_other_operators(instance, other, attempt)


@_untraced
def _try_other_operators(instance, other, attempt):
    name, tried, equals = attempt.split(" ")
    left, right = (other, instance) if tried == "r" else (instance, other)
    result = _try_method(left, f"__{name.rstrip('_')}__", right) if tried == "i" else NotImplemented
    if result is NotImplemented and tried != "r" and type(left) is not type(right):
        result = _try_method(right, f"__r{name.rstrip('_')}__", left)
    if result is NotImplemented:
        symbol = _SYMBOLS[name] + (equals or " or pow()" * (name == "pow"))
        _refuse(f"unsupported operand type(s) for {symbol}: '{{:.100}}' and '{{:.100}}'", left, right)
    return result


def comparison_twin(method, left, right, name, /):
    result = method(left, right)
    if result is not NotImplemented:
        return result
    return False if right is None and name == "__eq__" else _compare_mirrored(left, right, name)


def unequal_twin(is_equal, left, right, name, /):
    result = is_equal(left, right)
    if result is not NotImplemented:
        return not result
    return True if right is None else _compare_mirrored(left, right, name)


@_untraced
def _compare_mirrored(left, right, name):
    mirror, symbol = _MIRRORS.get(name, (name, None))
    result = _try_method(right, mirror, left)
    if result is NotImplemented and symbol:
        _refuse(f"'{symbol}' not supported between instances of '{{:.100}}' and '{{:.100}}'", left, right)
    return (left is right) == (name == "__eq__") if result is NotImplemented else result


def Super(callee, cls, instance):
    if not (isinstance(callee, type) and issubclass(callee, super)):
        return callee()
    if sys.version_info < (3, 12):
        if cls == CellType():
            raise RuntimeError("super(): empty __class__ cell")
        cls = cls.cell_contents
    return callee(cls, instance)


def is_enum_field(descriptor, name):
    """Whether it is the `name` or the `value` of `Enum` itself."""
    enum = getattr(sys.modules.get("enum"), "Enum", None)
    return enum is not None and vars(enum).get(name) is descriptor


def has_enum_member(cls, name):
    enum = sys.modules.get("enum")
    if enum is None or type(cls) is not enum.EnumType or name not in cls._member_map_:
        return False
    found = vars(cls).get(name)
    return found is cls._member_map_[name] or type(found) is enum.property


def iteration_twin(instance):
    """`iter` inside another twin, where nothing but a consumer sees the result."""
    return (item for item in instance)
