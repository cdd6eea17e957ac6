"""Whether an error is expected where it happens. This goes by how the code around it is written."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from augury._check.scopes import FunctionNode, last_name

if TYPE_CHECKING:
    from augury._check.program import Module

_EXPECTING_NAME = re.compile(r"(?i)raises|suppress|xfail|expectation|expect.*fail|(assert|catch|expect).*(error|exc)")
_CLASS_NAME = re.compile(r"_?[A-Z].*[a-z].*|error")
_VERSION_NAME = re.compile(r"(?i)version_info|(hex|py_?|python_)version|^_?(is_?)?(py(thon)?_?\d|pypy|jython)")
_DEEPEST_CALLERS = 4


def is_excused(module: Module, node: ast.AST, error: type[Exception]) -> bool:
    """Whether the author has allowed for this error here or in the callers, or this Python never gets here."""
    expectation = _Expectation(module, error)
    return expectation.surrounds(node) or expectation.is_in_callers(node, _DEEPEST_CALLERS)


def is_handled(module: Module, node: ast.AST, error: type[Exception]) -> bool:
    """The same, whoever the callers are."""
    return _Expectation(module, error).surrounds(node)


class _Expectation:
    """The search of one module for signs that one error is expected."""

    def __init__(self, module: Module, error: type[Exception]) -> None:
        self._module, self._error = module, error
        self._guarded: dict[ast.AST, bool] = {}

    def surrounds(self, node: ast.AST, counts_catch_all: bool = True) -> bool:
        # A function's body does not run where it is defined.
        is_deferred = False
        for child, parent in self._ancestry(node):
            if _is_for_another_python(parent, child):
                return True
            match parent:
                case ast.Try() | ast.TryStar() if child in parent.body and not is_deferred:
                    if any(self._is_caught_by(handler, counts_catch_all) for handler in parent.handlers):
                        return True
                case ast.With() | ast.AsyncWith():
                    items = parent.items[: parent.items.index(child)] if child in parent.items else parent.items
                    if any(self._is_wrapped_by(item.context_expr) for item in items):
                        return True
                case ast.Call() if is_deferred and child is not parent.func and self._is_wrapped_by(parent):
                    return True
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if child in parent.body:
                    if any(self._is_named_by(each) or _skips_by_version(each) for each in parent.decorator_list):
                        return True
            is_deferred |= _is_body(parent, child)
        return False

    def is_in_callers(self, node: ast.AST, depth: int) -> bool:
        functions = [parent for child, parent in self._ancestry(node) if _is_body(parent, child)]
        if not functions or not depth:
            return False
        function = functions[0]
        if function not in self._guarded:
            # A call from within itself decides nothing.
            self._guarded[function] = False
            mentions = [each for each in self._mentions(function) if not self._is_within(each, function)]
            # A test defines functions and classes that fail, and then reaches them in ways that we cannot trace.
            is_fixture = len(functions) > 1 and self._is_anywhere_in(functions[-1], counts_catch_all=False)
            # A catch-all around `main()` expects nothing in particular. One around a local helper does.
            counts_catch_all = len(functions) > 1
            self._guarded[function] = is_fixture or (
                bool(mentions)
                and all(
                    self.surrounds(each, counts_catch_all)
                    or self._is_handed_over(each)
                    or self.is_in_callers(each, depth - 1)
                    for each in mentions
                )
            )
        return self._guarded[function]

    def _mentions(self, function: ast.AST) -> list[ast.expr]:
        holder, name = self._module.parents[function], getattr(function, "name", "")
        if isinstance(holder, ast.Assign):
            name = last_name(holder.targets[0])
        elif isinstance(holder, ast.ClassDef) and name.endswith("__"):
            name = holder.name
        mentions = self._module.mentions.get(name, [])
        outer = next((parent for child, parent in self._ancestry(function) if _is_body(parent, child)), None)
        return [each for each in mentions if not outer or self._is_within(each, outer)]

    def _is_handed_over(self, mention: ast.expr) -> bool:
        """Whether the function is given to what expects the error, or its code is taken to be run elsewhere."""
        user = self._module.parents[mention]
        if isinstance(user, ast.Attribute):
            return user.attr == "__code__"
        return isinstance(user, ast.Call) and mention is not user.func and self._is_wrapped_by(user)

    def _ancestry(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        while parent := self._module.parents.get(node):
            yield node, parent
            node = parent

    def _is_within(self, node: ast.AST, outer: ast.AST) -> bool:
        return any(parent is outer for _, parent in self._ancestry(node))

    def _is_wrapped_by(self, wrapper: ast.expr) -> bool:
        """Whether a context manager, or a call that is given a function, expects the error."""
        if isinstance(wrapper, ast.IfExp):
            return self._is_wrapped_by(wrapper.body) or self._is_wrapped_by(wrapper.orelse)
        definitions = self._module.definitions.get(last_name(wrapper), ())
        return self._is_named_by(wrapper) or any(self._is_anywhere_in(each, True) for each in definitions)

    def _is_anywhere_in(self, tree: ast.AST, counts_catch_all: bool) -> bool:
        for node in ast.walk(tree):
            match node:
                case ast.ExceptHandler() if self._is_caught_by(node, counts_catch_all):
                    return True
                case ast.Call() if self._is_named_by(node):
                    return True
                case ast.FunctionDef(name="__exit__") | ast.AsyncFunctionDef(name="__aexit__") if counts_catch_all:
                    if any(map(_may_return_true, ast.walk(node))):
                        return True
        return False

    def _is_caught_by(self, handler: ast.ExceptHandler, counts_catch_all: bool) -> bool:
        if handler.type is None or last_name(handler.type) in ("Exception", "BaseException"):
            last = handler.body[-1]
            only_cleans_up = isinstance(last, ast.Raise) and last.exc is None
            return counts_catch_all and not only_cleans_up
        return self._may_be(handler.type)

    def _is_named_by(self, node: ast.expr) -> bool:
        """Whether this is something like `pytest.raises(...)`, and may be meant for the error."""
        is_expecting = bool(_EXPECTING_NAME.search(last_name(node)))
        if not isinstance(node, ast.Call):
            return is_expecting
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        named = [builtin for each in arguments for builtin in map(_builtin_exception, _flat(each)) if builtin]
        if issubclass(self._error, tuple(named)):
            return last_name(node) not in ("isinstance", "issubclass")
        classes = node.args if last_name(node) == "suppress" else node.args[:1]
        return is_expecting and (any(map(self._may_be, classes)) if classes else not named)

    def _may_be(self, node: ast.expr) -> bool:
        """Whether an expression may give the class of the error, a base of it, or a tuple with one of those."""
        if isinstance(node, ast.Tuple):
            return any(map(self._may_be, node.elts))
        if builtin := _builtin_exception(node):
            return issubclass(self._error, builtin)
        name = last_name(node)
        is_assigned = any(isinstance(each, ast.Assign) for each in self._module.definitions.get(name, ()))
        return is_assigned or not _CLASS_NAME.fullmatch(name) or (name == "error" and isinstance(node, ast.Name))


def _is_body(parent: ast.AST, child: ast.AST) -> bool:
    return isinstance(parent, FunctionNode) and (child is parent.body or isinstance(child, ast.stmt))


def _flat(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _builtin_exception(node: ast.expr) -> type[BaseException] | None:
    builtin = None if isinstance(node, ast.Call) else vars(builtins).get(last_name(node))
    return builtin if isinstance(builtin, type) and issubclass(builtin, BaseException) else None


def _may_return_true(node: ast.AST) -> bool:
    return isinstance(node, ast.Return) and node.value is not None and bool(getattr(node.value, "value", True))


def _is_for_another_python(parent: ast.AST, child: ast.AST) -> bool:
    """Whether the child is switched off, or a test of the version or of the builtins decides if it runs."""
    if isinstance(parent, ast.If | ast.IfExp | ast.While) and child is not parent.test:
        is_false = isinstance(parent.test, ast.Constant) and not parent.test.value
        is_off = is_false or last_name(parent.test) == "TYPE_CHECKING"
        is_first = child in parent.body if isinstance(parent.body, list) else child is parent.body
        if _asks_version(parent.test) or (is_off and is_first):
            return True
    if isinstance(parent, ast.BoolOp) and isinstance(child, ast.expr):
        return any(map(_asks_version, parent.values[: parent.values.index(child)]))
    block = getattr(parent, "body", None)
    earlier = block[: block.index(child)] if isinstance(block, list) and child in block else []
    return any(
        isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return) and _asks_version(each.test)
        for each in earlier
    )


def _skips_by_version(decorator: ast.expr) -> bool:
    return last_name(decorator).startswith("skip") and _asks_version(decorator)


def _asks_version(test: ast.expr) -> bool:
    for node in ast.walk(test):
        match node:
            case ast.Name() | ast.Attribute() if _VERSION_NAME.search(last_name(node)):
                return True
            case ast.Attribute(value=ast.Name(id="sys"), attr="version" | "implementation"):
                return True
            case ast.Compare(left=ast.Name(id="str" | "bytes")):
                return True
            case ast.Call(func=ast.Name(id="hasattr"), args=[ast.Name(id=name), *_]):
                if name in vars(builtins) or name in ("sys", "builtins", "__builtins__", "math"):
                    return True
    return False
