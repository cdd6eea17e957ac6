"""Comparing a model with CPython."""

import collections
import operator

from augury import _native
from fingerprint import fingerprint

ENOUGH = {"result", "exception"}


def check_model(name, function, /, *args, may_decline=False, only_native=False, **kwargs):
    """Asserts that the model `name` does what `function` does, on CPython's objects and on native copies of them.

    Each call gets its own copy of the containers among the arguments. Returns whether the model answered both times.
    With `only_native`, it may decline on CPython's objects.
    """
    expected = _outcome_in_cpython(function, *_copy((args, kwargs), {}))
    untouched = fingerprint((None, _flatten(*_copy((args, kwargs), {}))))
    has_answered = True
    for native in (False, True):
        panics = _native.model_panics()
        kind, outcome, after = _native.call_model(name, *_copy((args, kwargs), {}), native)
        call = _Call(name, args, kwargs, native)
        assert _native.model_panics() == panics, f"{call} panicked"
        if kind != "result":
            assert fingerprint((None, after)) == untouched, f"{call} failed, but changed its arguments to {after}"
        if kind in ENOUGH:
            actual = (kind, fingerprint((outcome, after)))
            assert actual == expected, f"{call}\n  gave    {actual}\n  CPython {expected}"
        else:
            assert may_decline or (only_native and not native), f"{call}: {kind}"
            has_answered = False
    return has_answered


def check_method(name, receiver, /, *args, **options):
    """Checks the method `name` of the receiver's own type."""
    kind = type(receiver)
    owner = f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
    return check_model(f"{owner}.{name}", getattr(kind, name), receiver, *args, **options)


def check_operator(name, /, *args, **options):
    return check_model(f"operator.{name}", getattr(operator, name), *args, **options)


def check_builtin(function, /, *args, **options):
    return check_model(function.__name__, function, *args, **options)


class _Call(collections.namedtuple("_Call", "name args kwargs native")):
    """Is formatted only when an assertion fails."""

    def __str__(self):
        return f"{self.name} of {'native' if self.native else 'hosted'} {self.args!a} {self.kwargs!a}"


def _outcome_in_cpython(function, args, kwargs):
    try:
        kind, outcome = "result", function(*args, **kwargs)
    except Exception as error:
        kind, outcome = "exception", type(error)
    return kind, fingerprint((outcome, _flatten(args, kwargs)))


def _flatten(args, kwargs):
    return [*args, *kwargs.values()]


def _copy(value, copies):
    """Unlike `copy.deepcopy`, this leaves alone all but the containers that models know."""
    kind = type(value)
    if id(value) in copies:
        return copies[id(value)]
    if kind in (tuple, set):
        copies[id(value)] = kind([_copy(item, copies) for item in value])
    elif kind in (list, collections.deque):
        copy = copies[id(value)] = value.copy()
        for index, item in enumerate(value):
            copy[index] = _copy(item, copies)
    elif kind in (dict, collections.Counter, collections.defaultdict):
        copy = copies[id(value)] = value.copy()
        for key, item in value.items():
            copy[key] = _copy(item, copies)
    return copies.get(id(value), value)
