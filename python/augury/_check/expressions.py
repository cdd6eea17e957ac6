"""Interprets expressions, conditions and the targets of assignments."""

from __future__ import annotations

import ast
import contextlib
import operator
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from augury._check import calls, classes, trials, unpacking
from augury._check.frame import Frame, Stop, merge
from augury._check.scopes import Comprehension, FunctionNode, last_name
from augury._check.signatures import Arguments
from augury._check.values import (
    DATA,
    NONE,
    NOTHING,
    UNBOUND,
    UNKNOWN,
    Builtin,
    BuiltinMethod,
    External,
    Function,
    Instance,
    Items,
    Mark,
    Super,
    constant,
    join,
    just,
    only,
    sequence,
    shared,
    truth,
    typed,
)

if TYPE_CHECKING:
    from augury._check.frame import State
    from augury._check.values import Value

    # A condition's value, and the states in which it is true and false.
    Split = tuple[Value, State | None, State | None]

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.MatMult: "matmul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitOr: "or"},
    **{ast.BitXor: "xor", ast.BitAnd: "and", ast.UAdd: "pos", ast.USub: "neg", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_COMPREHENSIONS: dict[type, type] = {ast.ListComp: list, ast.SetComp: set, ast.DictComp: dict}
_EXITS = {"sys.exit", "os._exit", "os.abort"}
# In a condition, these builtins say nothing about the type of their argument. Any other call may.
_NO_TYPE_TESTS = {"len", "abs", "int", "float", "str", "sum", "min", "max", "any", "all"}


class Evaluator(Frame):
    # Whether a path has ended in something other than a fault, such as `raise`.
    has_raised = False

    def follow(self, function: Function, arguments: dict[str, Value]) -> calls.Outcome:
        raise NotImplementedError

    def evaluate(self, node: ast.expr) -> Value:
        """The value of an expression, for code that may keep or change the object."""
        value = self.peek(node)
        escaped = shared(value)
        if escaped is not value and isinstance(node, ast.Name):
            self.update(node.id, shared(self.state.get(node.id, UNKNOWN)))
        return escaped

    def peek(self, node: ast.expr) -> Value:
        """The value of an expression, for code that only looks at it."""
        match node:
            case ast.Name():
                return self.load(node)
            case ast.Constant():
                return constant(node.value)
            case ast.Attribute():
                return self.attribute(node, self.evaluate(node.value))
            case ast.Call():
                return self._call(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.BinOp():
                return self.operate(node, "", self.evaluate(node.left), self.evaluate(node.right))
            case ast.Tuple() | ast.List():
                items, is_complete = self._items(node.elts, self.evaluate)
                builtin = tuple if isinstance(node, ast.Tuple) else list
                return sequence(builtin, items) if is_complete else typed(builtin)
            case ast.Compare():
                return self._compare(node)
            case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                value, if_true, if_false = self.split(node)
                self.resume(merge(if_true, if_false))
                return value
            case ast.UnaryOp():
                operation = getattr(operator, OPERATORS[type(node.op)])
                return self.attempt(
                    node, lambda x: trials.attempt(operation, x, keeps_type=True), self.peek(node.operand)
                )
            case ast.IfExp():
                return self._choose(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node)
            case ast.Lambda():
                return self.define(node)
            case ast.NamedExpr():
                value = self.evaluate(node.value)
                self.bind(node.target.id, value)
                return value
        return self._other(node)

    def _other(self, node: ast.expr) -> Value:
        match node:
            case ast.Dict():
                for key, item in zip(node.keys, node.values):
                    if key:
                        self._hash(key)
                        self.evaluate(item)
                    else:
                        self._mapping(item)
                return typed(dict)
            case ast.Set():
                self._items(node.elts, self._hash)
                return typed(set)
            case ast.FormattedValue(conversion=-1, format_spec=ast.JoinedStr(values=[ast.Constant(value=spec)])):
                return self.attempt(node.value, trials.check_specification, self.peek(node.value), spec)
            case ast.Await():
                self.attempt(node, trials.awaited, self.evaluate(node.value))
            case ast.YieldFrom() | ast.Starred():
                value = self.evaluate(node.value)
                if value != typed(types.CoroutineType):
                    self.attempt(node, trials.element, value)
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.evaluate(child)
        return (
            typed(str) if isinstance(node, ast.JoinedStr) else typed(slice) if isinstance(node, ast.Slice) else UNKNOWN
        )

    def _hash(self, node: ast.expr) -> Value:
        return self.attempt(node, trials.attempt, hash, self.evaluate(node))

    def _mapping(self, node: ast.expr) -> None:
        data = frozenset(kind if isinstance(kind, DATA) else Mark.ANYTHING for kind in self.evaluate(node))
        self.attempt(node, trials.require, data, "keys", "{} object is not a mapping")

    def _items(self, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Value]) -> tuple[list[Value], bool]:
        """The values in a display or a call, and whether no `*` adds others among them."""
        items, is_complete = [], True
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(evaluate(node))
            elif isinstance(kind := only(value := self.peek(node.value)), Items):
                items += kind.items
            else:
                self.attempt(node, trials.element, value)
                is_complete = False
        return items, is_complete

    def operate(self, node: ast.BinOp | ast.AugAssign, prefix: str, left: Value, right: Value) -> Value:
        # Dividing by a written zero is a way of raising on purpose.
        divisor = node.right if isinstance(node, ast.BinOp) else node.value
        if isinstance(divisor, ast.Constant) and divisor.value == 0:
            if isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod):
                return UNKNOWN
        operation = getattr(operator, f"__{prefix}{OPERATORS[type(node.op)]}__")
        return self.attempt(node, trials.binary, operation, left, right)

    def _compare(self, node: ast.Compare) -> Value:
        left, result = self.evaluate(node.left), UNKNOWN
        for comparison, operand in zip(node.ops, node.comparators):
            right = self.evaluate(operand)
            if isinstance(comparison, ast.In | ast.NotIn):
                self.attempt(node, trials.attempt, operator.contains, right, left)
                result = typed(bool)
            elif isinstance(comparison, ast.Is | ast.IsNot):
                result = typed(bool)
            else:
                result = self.attempt(node, trials.binary, getattr(operator, OPERATORS[type(comparison)]), left, right)
            if len(node.ops) > 1:
                # The rest may not be evaluated, so nothing more is certain.
                left, result = UNKNOWN, UNKNOWN
        return result

    def attribute(self, node: ast.Attribute, receiver: Value) -> Value:
        if receiver is UNKNOWN or f".{node.attr}" in self.distrusted:
            return UNKNOWN
        value = self.attempt(node, classes.attribute, self.module, receiver, node.attr)
        return self.doubted(value)

    def _subscript(self, node: ast.Subscript) -> Value:
        # The index comes later, and might change a list.
        is_simple = isinstance(node.slice, ast.Constant | ast.Name | ast.UnaryOp)
        container = self.peek(node.value) if is_simple else self.evaluate(node.value)
        index = self.evaluate(node.slice)
        if container == just(External("typing.Generic")):
            return container
        return self.attempt(node, trials.subscript, container, index)

    def _call(self, node: ast.Call) -> Value:
        callee = self.evaluate(node.func)
        arguments = self._arguments(node)
        kind = only(callee)
        if kind == Builtin(super) and not node.args:
            method = self.scope.parent
            return just(Super(method.as_class)) if method and method.as_class else UNKNOWN
        if not isinstance(kind, Builtin | BuiltinMethod):
            self._hand_over(node)
        if (module := self.module.program.imported(kind)) and not module.survey.has_hidden_globals:
            return self.fail(node, TypeError, "'module' object is not callable")
        if callee is UNKNOWN:
            return UNKNOWN
        if kind == External("collections.namedtuple") and "__defaults__" in self.module.survey.writes.attributes:
            return UNKNOWN
        faults = len(self.faults)
        result = self.attempt(node, calls.call, callee, arguments, self.follow)
        if isinstance(kind, External) and kind.name in _EXITS:
            result = NOTHING
        if result or not callee or len(self.faults) > faults:
            return self.doubted(result)
        if self.is_checking:
            return UNKNOWN
        self.has_raised = True
        raise Stop

    def _hand_over(self, call: ast.Call) -> None:
        """Forgets the arguments that the callee may be meant to fill with attributes."""
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            if isinstance(argument, ast.Name):
                if any(isinstance(kind, Instance) and kind.of.is_bag for kind in self.state.get(argument.id, NOTHING)):
                    self.bind(argument.id, UNKNOWN)

    def _arguments(self, node: ast.Call) -> Arguments:
        positional, is_complete = self._items(node.args, self._argument)
        arguments = Arguments(positional, has_star=not is_complete)
        for keyword in node.keywords:
            if keyword.arg:
                arguments.keywords[keyword.arg] = self._argument(keyword.value)
            else:
                self._mapping(keyword.value)
                arguments.has_double_star = True
        return arguments

    def _argument(self, node: ast.expr) -> Value:
        return self.peek(node) if isinstance(node, ast.List) else self.evaluate(node)

    def define(self, node: FunctionNode) -> Value:
        for default in (*node.args.defaults, *node.args.kw_defaults):
            if default:
                self.evaluate(default)
        scope = self.module.survey.scopes[node]
        if self.is_checking and not scope.is_reached:
            scope.is_reached = True
            self.module.functions.append(scope)
        return just(Function(self.module, scope))

    def _comprehension(self, node: Comprehension) -> Value:
        # A generator runs later, when its source and the variables around it may have changed.
        is_lazy = isinstance(node, ast.GeneratorExp)
        first = node.generators[0]
        item = self.iterate(first, self.evaluate(first.iter) if is_lazy else self.peek(first.iter))
        inner = type(self)(self.module, self.module.survey.scopes[node], self.is_checking, None if is_lazy else self)
        inner.is_doubting = self.is_doubting
        inner.distrusted |= self.distrusted
        inner.type_parameters |= self.type_parameters
        # There may be no items, so a fault in here does not end the path outside.
        inner.faults = self.faults if self.is_checking else []
        with contextlib.suppress(Stop):
            inner._generate(node, item)
        return typed(_COMPREHENSIONS.get(type(node), types.GeneratorType)) if not _is_async(node) else UNKNOWN

    def _generate(self, node: Comprehension, first: Value) -> None:
        for position, generator in enumerate(node.generators):
            self.assign(generator.target, self.iterate(generator, self.peek(generator.iter)) if position else first)
            for condition in generator.ifs:
                _, if_true, _ = self.split(condition)
                self.is_doubting |= if_true is None
                self.state = self.state if if_true is None else if_true
        if isinstance(node, ast.DictComp):
            self._hash(node.key)
            self.evaluate(node.value)
        elif isinstance(node, ast.SetComp):
            self._hash(node.elt)
        else:
            self.evaluate(node.elt)

    def iterate(self, loop: ast.For | ast.AsyncFor | ast.comprehension, iterable: Value) -> Value:
        if isinstance(loop, ast.AsyncFor) or getattr(loop, "is_async", False):
            return self.attempt(loop.iter, trials.require, iterable, "__aiter__", "{} object is not async iterable")
        return self.attempt(loop.iter, trials.element, iterable)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, value)
            case ast.Tuple() | ast.List():
                parts = [NOTHING] * len(target.elts)
                self.attempt(target, unpacking.unpack, target, value, parts)
                for element, part in zip(target.elts, parts):
                    self.assign(element.value if isinstance(element, ast.Starred) else element, part)
            case ast.Attribute():
                self.attempt(target, classes.store_attribute, self.evaluate(target.value), target.attr)
            case ast.Subscript():
                self.store_item(target, self.evaluate(target.value), self.evaluate(target.slice))

    def store_item(self, target: ast.Subscript, container: Value, index: Value) -> None:
        if container is not UNKNOWN:
            self.attempt(target, trials.store_item, container, index, isinstance(target.ctx, ast.Del))

    def resume(self, state: State | None) -> None:
        if state is None:
            raise Stop
        self.state = state

    def branch(self, state: State | None, run: Callable[..., Any], *operands: Any) -> tuple[Any, State | None]:
        """Runs one alternative, and gives its result and its last state. One that is ruled out is still checked."""
        was_doubting, before = self.is_doubting, self.state
        if state is None and not self.is_checking:
            return None, None
        self.is_doubting |= state is None
        self.state = dict(before if state is None else state)
        try:
            result = run(*operands)
            return (None, None) if state is None else (result, self.state)
        except Stop:
            return None, None
        finally:
            self.is_doubting, self.state = was_doubting, before

    def _choose(self, node: ast.IfExp) -> Value:
        _, if_true, if_false = self.split(node.test)
        first, after_first = self.branch(if_true, self.evaluate, node.body)
        second, after_second = self.branch(if_false, self.evaluate, node.orelse)
        self.resume(merge(after_first, after_second))
        return join(first or NOTHING, second or NOTHING)

    def split(self, node: ast.expr) -> Split:
        """Evaluates a condition, and learns from each of its outcomes."""
        match node:
            case ast.UnaryOp(op=ast.Not()):
                _, if_true, if_false = self.split(node.operand)
                return typed(bool), if_false, if_true
            case ast.BoolOp():
                return self._split_chain(node)
            case ast.Compare(ops=[ast.Is() | ast.IsNot() as comparison], comparators=[ast.Constant(value=None)]):
                value = self.evaluate(node.left)
                none = NONE if any(kind in NONE or isinstance(kind, Mark | External) for kind in value) else NOTHING
                states = self._narrow(node.left, value, none), self._narrow(node.left, value, value - NONE)
                return (typed(bool), *states) if isinstance(comparison, ast.Is) else (typed(bool), states[1], states[0])
        value = self.evaluate(node)
        self._distrust_tested(node)
        return value, self._narrow(node, value, _those(value, True)), self._narrow(node, value, _those(value, False))

    def _split_chain(self, node: ast.BoolOp) -> Split:
        stops_at = isinstance(node.op, ast.Or)
        result, stopped = NOTHING, None
        going: State | None = self.state
        for operand in node.values:
            value, if_true, if_false = self.branch(going, self.split, operand)[0] or (NOTHING, None, None)
            result = join(result, value if operand is node.values[-1] else _those(value, stops_at))
            stopped = merge(stopped, if_true if stops_at else if_false)
            going = if_false if stops_at else if_true
        self.resume(merge(stopped, going))
        return (result, stopped, going) if stops_at else (result, going, stopped)

    def _narrow(self, node: ast.expr, value: Value, rest: Value) -> State | None:
        """The state in which the expression, which had this value, is known to be one of the rest."""
        if value and not rest:
            return None
        name = node.target if isinstance(node, ast.NamedExpr) else node
        if isinstance(name, ast.Name) and rest != value and self.state.get(name.id, UNBOUND) != UNBOUND:
            return {**self.state, name.id: rest}
        return self.state

    def _distrust_tested(self, test: ast.expr) -> None:
        """Forgets what a call such as `isinstance` has looked at, since it may have ruled out what we know."""
        if isinstance(test, ast.Compare):
            for operand in (test.left, *test.comparators):
                self._distrust_tested(operand)
        elif isinstance(test, ast.Attribute) and test.attr == "__class__":
            self.distrust_expression(test.value)
        elif isinstance(test, ast.Call) and test.args and last_name(test.func) not in _NO_TYPE_TESTS:
            self.distrust_expression(test.args[0])

    def distrust_expression(self, node: ast.expr) -> None:
        if isinstance(node, ast.Name):
            self.distrust(node.id)
        elif isinstance(node, ast.Attribute):
            self.distrusted.add(f".{node.attr}")
        elif isinstance(node, ast.Subscript):
            self.distrust_expression(node.value)
        elif isinstance(node, ast.NamedExpr):
            self.distrust(node.target.id)


def _those(value: Value, wanted: bool) -> Value:
    """The kinds that may have this truth."""
    return value if value is UNKNOWN else frozenset(kind for kind in value if truth(kind) in (wanted, None))


def _is_async(node: Comprehension) -> bool:
    return isinstance(node, ast.GeneratorExp) and any(
        isinstance(child, ast.Await) or getattr(child, "is_async", False) for child in ast.walk(node)
    )
