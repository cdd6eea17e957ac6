"""Interprets statements, and whole scopes."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from augury._check import calls, classes, trials, unpacking
from augury._check.expressions import Evaluator
from augury._check.frame import Stop, merge
from augury._check.program import Module
from augury._check.scopes import FunctionNode, Scope, last_name, parameters
from augury._check.values import (
    DATA,
    NONE,
    NOTHING,
    UNBOUND,
    UNKNOWN,
    Builtin,
    External,
    Failure,
    Function,
    Instance,
    LocalModule,
    Mark,
    join,
    just,
    only,
    sequence,
    shared,
    typed,
    widened,
)

if TYPE_CHECKING:
    from augury._check.frame import State
    from augury._check.values import Kind, Value

# After this many rounds of a loop, a variable that still changes is given up.
_PATIENCE = 3
_TRANSPARENT_DECORATORS = {"typing.final", "typing.override"}
_WRAPPING_DECORATORS = {"functools.cache", "functools.lru_cache", "contextlib.contextmanager", "augury.jit"}


@dataclass
class _Jumps:
    """The states in which a loop's body is left early."""

    breaks: State | None = None
    continues: State | None = None


class Interpreter(Evaluator):
    def __init__(self, module: Module, scope: Scope, is_checking: bool, outer: Self | None = None) -> None:
        super().__init__(module, scope, is_checking, outer)
        self._returned = NOTHING
        self._jumps = _Jumps()
        self._loop_heads: dict[ast.stmt, State] = {}

    @classmethod
    def check_scope(cls, module: Module, scope: Scope) -> None:
        """Adds the faults of a module's top level, or of a function, to the module's."""
        frame = cls(module, scope, is_checking=True)
        if isinstance(scope.node, ast.Module):
            with contextlib.suppress(Stop):
                frame._block(scope.node.body)
            module.certain = {name for name, value in frame.state.items() if Mark.UNBOUND not in value}
        else:
            frame._run_function({})
        scope.is_finished = True
        module.faults += frame.faults

    def follow(self, function: Function, arguments: dict[str, Value]) -> calls.Outcome:
        frame = Interpreter(function.module, function.scope, is_checking=False)
        frame._run_function(arguments)
        must_fail = bool(frame.faults) and not frame._returned and not frame.has_raised
        return calls.Outcome(frame._returned, frame.faults, must_fail)

    def _run_function(self, arguments: dict[str, Value]) -> None:
        node = self.scope.node
        assert isinstance(node, FunctionNode)
        arguments = _receiver(self.scope) | arguments
        for parameter in parameters(node.args):
            collected = tuple if parameter is node.args.vararg else dict if parameter is node.args.kwarg else None
            self.bind(parameter.arg, typed(collected) if collected else arguments.get(parameter.arg, UNKNOWN))
        with contextlib.suppress(Stop):
            if isinstance(node, ast.Lambda):
                self._returned = self.evaluate(node.body)
            else:
                self._block(node.body)
                self._returned = join(self._returned, NONE)

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._execute(statement)

    def _execute(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr():
                self.evaluate(node.value)
            case ast.Assign():
                self._assign(node)
            case ast.If():
                self._if(node)
            case ast.Return():
                self._returned = join(self._returned, (self.evaluate(node.value) or UNKNOWN) if node.value else NONE)
                raise Stop
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node)
            case ast.AugAssign():
                self._augment(node)
            case ast.AnnAssign():
                if node.value:
                    self.assign(node.target, self._assigned(node.value))
                if not self.scope.is_function:
                    self._annotation(node.annotation)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.ClassDef():
                self._class(node)
            case ast.Import():
                for alias in node.names:
                    name = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._bind_named(alias.asname or name, just(self.module.find(name)))
            case ast.ImportFrom():
                self._import_from(node)
            case _:
                self._rare(node)

    def _rare(self, node: ast.stmt) -> None:
        match node:
            case ast.Raise():
                for part in filter(None, (node.exc, node.cause)):
                    value = self.evaluate(part)
                    if part is node.exc and value and all(isinstance(kind, DATA) for kind in value):
                        self.fail(node, TypeError, "exceptions must derive from BaseException")
                self.has_raised = True
                raise Stop
            case ast.Assert():
                _, if_true, if_false = self.split(node.test)
                if node.msg:
                    self.branch(if_false, self.evaluate, node.msg)
                self.has_raised |= if_true is None
                self.resume(merge(if_true))
            case ast.Break():
                self._jumps.breaks = merge(self._jumps.breaks, self.state)
                raise Stop
            case ast.Continue():
                self._jumps.continues = merge(self._jumps.continues, self.state)
                raise Stop
            case ast.Delete():
                for target in node.targets:
                    self._delete(target)
            case ast.Match():
                self._match(node)
            case _ if type(node).__name__ == "TypeAlias":
                self.assign(vars(node)["name"], UNKNOWN)

    def _bind_named(self, name: str, value: Value) -> None:
        self.bind(self.scope.mangled(name), value)

    def _assigned(self, node: ast.expr) -> Value:
        # These make a new object, which only the target will refer to.
        return self.peek(node) if isinstance(node, ast.List | ast.Call) else self.evaluate(node)

    def _unpacked(self, node: ast.expr) -> Value:
        value = self.peek(node)
        keys = node.keys if isinstance(node, ast.Dict) else node.elts if isinstance(node, ast.Set) else []
        constants = [key.value for key in keys if isinstance(key, ast.Constant)]
        return sequence(tuple, [UNKNOWN] * len(set(constants))) if keys and len(constants) == len(keys) else value

    def _assign(self, node: ast.Assign) -> None:
        first, *others = node.targets
        if not others:
            value = (
                self._unpacked(node.value) if isinstance(first, ast.Tuple | ast.List) else self._assigned(node.value)
            )
            if not value and isinstance(first, ast.Name) and _mentions([node.value], first.id):
                self._rebind(first.id, value)
            else:
                self.assign(first, value)
            return
        value, faults = self._assigned(node.value), len(self.faults)
        for position, target in enumerate(node.targets):
            self.assign(target, value if isinstance(target, ast.Tuple | ast.List) else shared(value))
            for earlier in node.targets[:position]:
                if len(self.faults) == faults:
                    self.attempt(target, unpacking.check_agreement, earlier, target)

    def _augment(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Subscript):
            container, index = self.evaluate(target.value), self.evaluate(target.slice)
            old = self.attempt(target, trials.subscript, container, index)
            if self.operate(node, "i", old, self.evaluate(node.value)):
                self.store_item(target, container, index)
        else:
            result = self.operate(node, "i", self.evaluate(target), self.evaluate(node.value))
            if isinstance(target, ast.Name):
                self._rebind(target.id, result)

    def _rebind(self, name: str, value: Value) -> None:
        """Binds a name to what was computed from it. If that failed, a loop's next round is no better off."""
        if value:
            self.bind(name, value)
        elif name in self.scope.names:
            self.update(name, NOTHING)

    def _delete(self, target: ast.expr) -> None:
        match target:
            case ast.Name():
                self.load(target)
                if target.id in self.scope.names:
                    self.update(target.id, UNBOUND)
            case ast.Tuple() | ast.List():
                for element in target.elts:
                    self._delete(element)
            case _:
                self.assign(target, UNKNOWN)

    def _if(self, node: ast.If) -> None:
        _, if_true, if_false = self.split(node.test)
        self.resume(merge(self._path(if_true, node.body), self._path(if_false, node.orelse)))

    def _path(self, state: State | None, statements: Sequence[ast.stmt]) -> State | None:
        """The state after the statements, if their end is reached."""
        if not statements:
            return state
        if state is not None:
            return self.branch(state, self._block, statements)[1]
        # What is ruled out must not leave its mark through `break` or `continue` either.
        jumps, self._jumps = self._jumps, _Jumps()
        self.branch(None, self._block, statements)
        self._jumps = jumps
        return None

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        item = NOTHING if isinstance(node, ast.While) else self.iterate(node, self._iterable(node))
        outer_jumps, faults = self._jumps, len(self.faults)
        # Starting from the last visit's result keeps nested loops from taking exponential time.
        head = merge(self.state, self._loop_heads.get(node))
        assert head is not None
        rounds = 0
        while True:
            # Only the last round has seen all that the variables may be.
            del self.faults[faults:]
            self._jumps = jumps = _Jumps()
            done, end = self.branch(head, self._round, node, item)[0] or (None, None)
            after = merge(head, end, jumps.continues)
            assert after is not None
            changed = [name for name, value in after.items() if value != head.get(name, UNBOUND)]
            if not changed:
                break
            rounds += 1
            for name in changed:
                if rounds > _PATIENCE:
                    after[name] = UNKNOWN
                elif name in head:
                    after[name] = widened(after[name])
            if after == head:
                break
            head = after
        self._jumps = outer_jumps
        if not self.is_doubting:
            self._loop_heads[node] = head
        self.resume(merge(self._path(done, node.orelse), jumps.breaks))

    def _iterable(self, node: ast.For | ast.AsyncFor) -> Value:
        value = self.peek(node.iter)
        if isinstance(node.iter, ast.Name) and shared(value) != value and _mentions(node.body, node.iter.id):
            return shared(value)
        return value

    def _round(self, node: ast.For | ast.AsyncFor | ast.While, item: Value) -> tuple[State | None, State | None]:
        """The state in which the loop ends by itself, and that at the end of its body."""
        if isinstance(node, ast.While):
            _, entered, done = self.split(node.test)
            return done, self._path(entered, node.body)
        done = dict(self.state)
        _, entered = self.branch(done, self.assign, node.target, item)
        return done, self._path(entered, node.body)

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        if not node.finalbody:
            self.resume(self._try_and_handle(node))
            return
        jumps = dataclasses.replace(self._jumps)
        with self.tracing() as anywhere:
            end = self._try_and_handle(node)
        after = self._path(anywhere, node.finalbody)
        if self._jumps.breaks is not jumps.breaks:
            self._jumps.breaks = merge(self._jumps.breaks, after)
        if self._jumps.continues is not jumps.continues:
            self._jumps.continues = merge(self._jumps.continues, after)
        self.resume(None if end is None else after)

    def _try_and_handle(self, node: ast.Try | ast.TryStar) -> State | None:
        faults = len(self.faults)
        with self.tracing() as anywhere:
            end = self._path(self.state, node.body)
        # After `try: unicode`, the `else` is for a Python that has the name.
        is_probe = len(self.faults) > faults and self.is_checking
        faults = len(self.faults)
        ends = [self._path(end, node.orelse)]
        if is_probe:
            del self.faults[faults:]
        for handler in node.handlers:
            ends.append(self.branch(anywhere, self._handle, handler)[1])
            if isinstance(node, ast.TryStar):
                anywhere = merge(anywhere, ends[-1]) or anywhere
        return merge(*ends)

    def _handle(self, handler: ast.ExceptHandler) -> None:
        if handler.type:
            self.evaluate(handler.type)
        if handler.name:
            self._bind_named(handler.name, UNKNOWN)
        self._block(handler.body)
        if handler.name and handler.name in self.scope.names:
            self.update(handler.name, UNBOUND)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        method = "__enter__" if isinstance(node, ast.With) else "__aenter__"
        for item in node.items:
            manager = self.evaluate(item.context_expr)
            self.attempt(item.context_expr, trials.require, manager, method, f"{{}} object has no {method} for `with`")
            if item.optional_vars:
                self.assign(item.optional_vars, UNKNOWN)
        # Any manager but a file may swallow an exception.
        with self.tracing() as anywhere:
            end = self._path(self.state, node.body)
        is_file = all(last_name(item.context_expr) == "open" for item in node.items)
        self.resume(end if is_file else merge(end, anywhere))

    def _match(self, node: ast.Match) -> None:
        self.evaluate(node.subject)
        for part in node.subject.elts if isinstance(node.subject, ast.Tuple) else [node.subject]:
            self.distrust_expression(part)
        ends = []
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchValue | ast.MatchClass):
                    self.evaluate(pattern.value if isinstance(pattern, ast.MatchValue) else pattern.cls)
                elif name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    # A pattern that fails may have bound it, or left it as it was.
                    self._bind_named(name, UNKNOWN)
            ends.append(self._path(self.split(case.guard)[1] if case.guard else self.state, case.body))
        last = node.cases[-1]
        is_exhaustive = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
        self.resume(merge(*ends, None if is_exhaustive else self.state))

    def _import_from(self, node: ast.ImportFrom) -> None:
        source = self.module.find(node.module or "", node.level)
        for alias in node.names:
            if alias.name != "*":
                self._bind_named(alias.asname or alias.name, self.attempt(alias, self._import, source, alias.name))

    def _import(self, source: Kind, name: str) -> Value:
        if isinstance(source, LocalModule):
            # Only the files being checked are worth reading all of their imports for.
            other = self.module.program.imported(source) if self.is_checking and self.module.is_checked else None
            if other and not other.has_member(name):
                raise Failure(ImportError, f"cannot import name {name!r} from {other.name!r}")
            return just(LocalModule(source.path, name))
        try:
            return classes.attribute(self.module, just(source), name)
        except Failure as failure:
            raise Failure(ImportError, failure.message) from None

    @contextlib.contextmanager
    def _generic(self, scope: Scope) -> Iterator[None]:
        """Makes the `T` of `def f[T]` visible in the head of the definition."""
        outer = self.type_parameters
        self.type_parameters = outer | scope.type_parameters
        try:
            yield
        finally:
            self.type_parameters = outer

    def _annotation(self, node: ast.expr | None) -> None:
        if node and self.is_checking and not self.module.survey.has_lazy_annotations and sys.version_info < (3, 14):
            self.evaluate(node)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        decorators = [self.evaluate(decorator) for decorator in node.decorator_list]
        value = self.define(node)
        with self._generic(self.module.survey.scopes[node]):
            for annotation in (*(parameter.annotation for parameter in parameters(node.args)), node.returns):
                self._annotation(annotation)
        for decorator in reversed(decorators):
            value = _decorated(only(value), only(decorator))
        self._bind_named(node.name, value)

    def _class(self, node: ast.ClassDef) -> None:
        scope = self.module.survey.scopes[node]
        if not self.is_checking:
            self._bind_named(node.name, UNKNOWN)
            return
        decorators = [self.evaluate(decorator) for decorator in node.decorator_list]
        with self._generic(scope):
            bases = [self.evaluate(base) for base in node.bases]
            keywords = {keyword.arg: self.evaluate(keyword.value) for keyword in node.keywords}
        with contextlib.suppress(Stop):
            Interpreter(self.module, scope, is_checking=True, outer=self)._block(node.body)
        recipe = bases, decorators, keywords.get("metaclass") or keywords.get(None)
        if not scope.as_class or scope.as_class.recipe != recipe:
            scope.as_class = classes.Class(self.module, scope, recipe)
        self._bind_named(node.name, UNKNOWN if scope.as_class.is_replaced else just(scope.as_class))


def _mentions(trees: Sequence[ast.AST], name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for tree in trees for node in ast.walk(tree))


def _decorated(function: Kind | None, decorator: Kind | None) -> Value:
    if isinstance(function, Function) and function.style == "plain":
        match decorator:
            case Builtin(object=builtin) if builtin in (staticmethod, classmethod):
                return just(dataclasses.replace(function, style=builtin.__name__))
            case External(name=name) if name in _TRANSPARENT_DECORATORS:
                return just(function)
            case External(name=name) if name in _WRAPPING_DECORATORS:
                return just(dataclasses.replace(function, is_replaceable=True))
    return UNKNOWN


def _receiver(method: Scope) -> dict[str, Value]:
    """What `self` is, if the function is a method that has it."""
    node, owner = method.node, method.parent and method.parent.as_class
    if not owner or not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.name == "__new__":
        return {}
    names = [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)]
    is_unbound = any(last_name(each) in ("staticmethod", "classmethod") for each in node.decorator_list)
    return {"self": just(Instance(owner, is_exact=False))} if names[:1] == ["self"] and not is_unbound else {}
