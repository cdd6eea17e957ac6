"""The variables of one run of one scope."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from augury._check.handlers import is_handled
from augury._check.program import Fault, Module, settled
from augury._check.scopes import Scope
from augury._check.sources import Located
from augury._check.values import (
    DATA,
    NOTHING,
    UNBOUND,
    UNKNOWN,
    Failure,
    Instance,
    Mark,
    join,
    shared,
)

if TYPE_CHECKING:
    from augury._check.values import Value

    # A variable that is missing is unbound.
    State = dict[str, Value]


class Stop(Exception):
    """Control does not get past this point."""


def merge(*states: State | None) -> State | None:
    """The state where paths meet, as a new one. None stands for a path that is not taken."""
    merged = None
    for state in states:
        if merged is None:
            merged = None if state is None else dict(state)
        elif state is not None and state != merged:
            for name in merged.keys() | state.keys():
                merged[name] = join(merged.get(name, UNBOUND), state.get(name, UNBOUND))
    return merged


class Frame:
    """Each scope is *checked* once, knowing nothing of its arguments. That run goes on after a fault, to find the next.

    A function is also *followed* from its calls, to learn what it returns. There, a fault ends the path.
    """

    def __init__(self, module: Module, scope: Scope, is_checking: bool, outer: Self | None = None) -> None:
        self.module, self.scope, self.is_checking = module, scope, is_checking
        # The frame around a class body or a comprehension, which run at once and so see its current variables.
        self.outer = outer
        self.state: State = {}
        self.faults: list[Fault] = outer.faults if outer else []
        # In a branch that the known values rule out, those values mean nothing.
        self.is_doubting: bool = outer.is_doubting if outer else False
        # Variables of other scopes, and attributes, that a condition has tested in some way that we cannot follow.
        self.distrusted: set[str] = set(outer.distrusted) if outer else set()
        self.type_parameters: set[str] = scope.type_parameters | (outer.type_parameters if outer else set())
        self._traces: list[State] = []

    def attempt(self, node: Located, operation: Callable[..., Value], *operands: Any) -> Value:
        try:
            return operation(*operands)
        except Failure as failure:
            return self.fail(node, failure.error, failure.message)

    def fail(self, node: Located, error: type[Exception], message: str) -> Value:
        if not self.is_checking and is_handled(self.module, node, error):
            return UNKNOWN
        self.faults.append(Fault(node, error, message))
        if not self.is_checking:
            raise Stop
        return NOTHING

    def bind(self, name: str, value: Value) -> None:
        if name in self.scope.names:
            value = value or UNKNOWN
            self.update(name, shared(value) if name in self.scope.captured else value)
            if self.is_checking:
                self.scope.history[name] = join(self.scope.history.get(name, NOTHING), shared(value))

    def update(self, name: str, value: Value) -> None:
        self.state[name] = value
        for trace in self._traces:
            trace[name] = join(trace.get(name, UNBOUND), value)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[State]:
        """Gives a state that covers every moment of the block, since an exception may leave it at any."""
        self._traces.append(dict(self.state))
        try:
            yield self._traces[-1]
        finally:
            self._traces.pop()

    def distrust(self, name: str) -> None:
        if name not in self.scope.names:
            self.distrusted.add(name)
        elif self.state.get(name, UNBOUND) != UNBOUND:
            self.update(name, UNKNOWN)

    def load(self, node: ast.Name) -> Value:
        value = self.module.program.resolved(self.attempt(node, self._look_up, node.id))
        if node.id in self.distrusted and value:
            return UNKNOWN
        return self.doubted(value)

    def doubted(self, value: Value) -> Value:
        return UNKNOWN if self.is_doubting and any(isinstance(kind, (*DATA, Instance)) for kind in value) else value

    def _look_up(self, name: str) -> Value:
        scope = self.scope
        if name in scope.names and name not in self.type_parameters:
            return self._local(name, self.is_doubting)
        return self._nonlocal(name)

    def _local(self, name: str, is_doubting: bool) -> Value:
        scope, module = self.scope, self.module
        is_top = scope is module.top
        if name in scope.volatile or (is_top and module.is_unsteady(name)):
            return UNKNOWN
        value = self.state.get(name, UNBOUND)
        if not scope.is_function and module.survey.has_hidden_globals and any(isinstance(k, DATA) for k in value):
            return UNKNOWN
        if Mark.UNBOUND not in value:
            return value
        if is_top or scope.is_class:
            with contextlib.suppress(Failure):
                return join(value - UNBOUND, module.fallback(name) if is_top else self._of_class_body(name))
        if value != UNBOUND:
            return value - UNBOUND
        if is_doubting:
            return UNKNOWN
        if is_top or scope.is_class:
            raise Failure(NameError, f"name {name!r} is not defined at this point")
        raise Failure(UnboundLocalError, f"local variable {name!r} has no value at this point")

    def _of_class_body(self, name: str) -> Value:
        return UNKNOWN if name in _OF_EVERY_CLASS else self.module.global_value(name)

    def _nonlocal(self, name: str) -> Value:
        binder = self.scope.binder(name)
        if name in self.type_parameters or name in binder.type_parameters:
            return UNKNOWN
        if name in _OF_EVERY_CLASS and self.scope.owner():
            return UNKNOWN
        outer = self.outer
        while outer and outer.scope is not binder:
            outer = outer.outer
        if outer and name in binder.names:
            return shared(outer._local(name, self.is_doubting))
        return self.module.global_value(name) if binder is self.module.top else settled(binder, name)


_OF_EVERY_CLASS = {"__class__", "__module__", "__qualname__", "__firstlineno__", "__type_params__", "__classdict__"}
