"""One walk over a module: which scope binds each name, and what the module writes into other objects."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from augury._check.classes import Class
    from augury._check.values import Value

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# After any of these, a module may have globals that no statement of it binds.
_NAMESPACE_WRITERS = {"__builtins__", "__globals__", "f_globals", "global_enum", "_convert_", "meta_path"}
_NAMESPACE_NAMES = {"globals", "exec", "__path__"}
# And after these, an object may have any attribute.
_ATTRIBUTE_WRITERS = {"__dict__", "__setattr__", "vars", "setattr"}


class Scope:
    """A module, class, function or comprehension."""

    def __init__(self, node: ast.AST, parent: Scope | None) -> None:
        self.node, self.parent = node, parent
        self.name: str = getattr(node, "name", "<lambda>")
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = isinstance(node, FunctionNode)
        self.is_generator = False
        self.has_hidden_locals = False
        self.type_parameters: set[str] = {each.name for each in getattr(node, "type_params", ())}
        self.type_parameters |= set(map(self.mangled, self.type_parameters))
        self.names: set[str] = set()
        # The names that are bound more than once, those that other scopes bind, and those that other scopes read.
        self.rebound: set[str] = set()
        self.volatile: set[str] = set()
        self.captured: set[str] = set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        # Of a class: what its methods assign to `self.name`, with None for what is not a plain expression.
        self.fields: dict[str, list[ast.expr | None]] = {}

        # The interpreter fills in the rest. `history` joins all that a name was ever bound to.
        self.history: dict[str, Value] = {}
        self.is_reached = False
        self.is_finished = False
        self.as_class: Class | None = None

    def owner(self) -> Scope | None:
        """The class that this is in, at any depth."""
        scope: Scope | None = self
        while scope and not scope.is_class:
            scope = scope.parent
        return scope

    def mangled(self, name: str) -> str:
        if name.startswith("__") and not name.endswith("__") and (owner := self.owner()) and owner.name.strip("_"):
            return f"_{owner.name.lstrip('_')}{name}"
        return name

    def binder(self, name: str) -> Scope:
        """The scope in which the name is looked up from here, if this one does not bind it. The last is the module."""
        scope = self
        while scope.parent:
            is_global = name in scope.globals and (scope is self or not scope.is_class)
            scope = scope.parent
            while is_global and scope.parent:
                scope = scope.parent
            if name in scope.type_parameters or (name in scope.names and not scope.is_class):
                break
        return scope


@dataclass
class Writes:
    """What code does to objects that other modules may have defined. All of it goes by bare names."""

    attributes: set[str] = field(default_factory=set)
    module_attributes: set[str] = field(default_factory=set)
    # The modules that may be filled or replaced, through `sys.modules` or `setattr`.
    modules: set[str] = field(default_factory=set)
    # For the name of a base: each subclass's name, its number of bases, and the attributes that it defines.
    subclasses: dict[str, set[tuple[str, int, frozenset[str]]]] = field(default_factory=dict)

    def update(self, other: Writes) -> None:
        self.attributes |= other.attributes
        self.module_attributes |= other.module_attributes
        self.modules |= other.modules
        for base, subclasses in other.subclasses.items():
            self.subclasses.setdefault(base, set()).update(subclasses)


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, `c(1)` and `c[1]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return [parameter for parameter in every if parameter]


class Survey:
    """The scopes of a module. It also mangles private names in the tree, as the compiler would."""

    def __init__(self, tree: ast.Module) -> None:
        self.top = self._scope = Scope(tree, None)
        self.scopes: dict[ast.AST, Scope] = {tree: self.top}
        self.writes = Writes()
        self.imports: list[tuple[str, int]] = []
        self.stars: list[ast.ImportFrom] = []
        self.called: set[str] = set()
        self.has_hidden_globals = False
        self.has_hidden_attributes = False
        self.has_lazy_annotations = False
        self._imported: set[str] = set()
        self._stores: list[tuple[ast.expr, str]] = []
        self._outer_uses: set[tuple[Scope, str]] = set()
        self._loops = 0
        self._visit_all(tree.body)
        self._finish()

    def _finish(self) -> None:
        for scope, name in self._outer_uses:
            if name not in scope.names or scope.is_class:
                scope.binder(name).captured.add(name)
        for scope in self.scopes.values():
            if scope.has_hidden_locals:
                scope.volatile |= scope.names
            for name in scope.nonlocals:
                scope.binder(name).volatile.add(name)
            if isinstance(scope.node, ast.ClassDef):
                summary = scope.name, len(scope.node.bases), frozenset(scope.names | scope.fields.keys())
                for base in scope.node.bases:
                    self.writes.subclasses.setdefault(last_name(base), set()).add(summary)
        for receiver, name in self._stores:
            self.writes.attributes.add(name)
            while isinstance(receiver, ast.Attribute):
                receiver = receiver.value
            if not isinstance(receiver, ast.Name) or receiver.id in self._imported:
                self.writes.module_attributes.add(name)
        if "gettext" in self._imported and "install" in self.called:
            self.writes.module_attributes |= {"_", "gettext", "ngettext", "pgettext", "npgettext"}

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node is not None:
                self._visit(node)

    def _visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name():
                self._name(node)
            case ast.Constant():
                pass
            case ast.Attribute():
                self._attribute(node, None)
            case ast.Call():
                self._call(node)
            case ast.Subscript(value=ast.Call(func=ast.Name(id="globals")), ctx=ast.Load()):
                self._visit(node.slice)
            case ast.Assign(targets=[ast.Attribute() as target]) | ast.AnnAssign(target=ast.Attribute() as target):
                self._attribute(target, node.value)
                self._visit_all([node.value])
            case ast.AugAssign(target=ast.Attribute() as target):
                self._attribute(target, node.value if isinstance(node.op, ast.Add | ast.Sub) else None)
                self._visit(node.value)
            case ast.AugAssign(target=ast.Name(id=name)) if name in self._scope.globals and name[:2] != "__":
                # This changes a global, but cannot create it.
                self.top.volatile.add(name)
                self._visit(node.value)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._function(node)
            case ast.ClassDef():
                self._visit_all([*node.decorator_list, *node.bases, *node.keywords])
                self._bind(node.name)
                self._enter(node, node.body)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                first, *others = node.generators
                self._visit(first.iter)
                results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                self._enter(node, [first.target, *first.ifs, *others, *results])
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.Global():
                if self._scope.parent:
                    self._scope.globals.update(map(self._scope.mangled, node.names))
            case ast.Nonlocal():
                self._scope.nonlocals.update(map(self._scope.mangled, node.names))
            case ast.NamedExpr():
                self._walrus(node)
            case _:
                self._other(node)

    def _other(self, node: ast.AST) -> None:
        if isinstance(node, ast.Yield | ast.YieldFrom):
            self._scope.is_generator = True
        elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            self._bind(node.name)
        elif isinstance(node, ast.MatchMapping) and node.rest:
            self._bind(node.rest)
        elif isinstance(node, ast.Subscript) and last_name(node.value) == "modules":
            self.has_hidden_globals |= last_name(node.slice) == "__name__"
            if isinstance(node.slice, ast.Constant):
                self.writes.modules.add(str(node.slice.value).rpartition(".")[2])
        is_loop = isinstance(node, ast.For | ast.AsyncFor | ast.While)
        self._loops += is_loop
        self._visit_all(ast.iter_child_nodes(node))
        self._loops -= is_loop

    def _bind(self, name: str) -> None:
        scope = self._scope
        name = scope.mangled(name)
        if name in scope.globals:
            self.top.names.add(name)
            self.top.volatile.add(name)
        elif name not in scope.nonlocals:
            if name in scope.names or self._loops or isinstance(scope.node, Comprehension):
                scope.rebound.add(name)
            scope.names.add(name)

    def _name(self, node: ast.Name) -> None:
        node.id = self._scope.mangled(node.id)
        if not isinstance(node.ctx, ast.Load):
            self._bind(node.id)
            return
        self._note_reflection(node.id)
        self.has_hidden_globals |= node.id in _NAMESPACE_NAMES
        if node.id in ("locals", "vars") and not self._scope.is_function:
            self.has_hidden_globals = self.has_hidden_attributes = True
        if self._scope.parent:
            self._outer_uses.add((self._scope, node.id))

    def _note_reflection(self, name: str) -> None:
        if name == "f_locals":
            self._scope.has_hidden_locals = True
        elif name in _NAMESPACE_WRITERS:
            self.has_hidden_globals = True
        elif name in _ATTRIBUTE_WRITERS:
            self.has_hidden_attributes = True

    def _attribute(self, node: ast.Attribute, assigned: ast.expr | None) -> None:
        node.attr = self._scope.mangled(node.attr)
        self._note_reflection(node.attr)
        if node.attr == "__dict__" and last_name(node.value) == "builtins":
            self.has_hidden_globals = True
        if not isinstance(node.ctx, ast.Load):
            owner = self._scope.owner()
            if node.attr in ("__class__", "__bases__"):
                self.has_hidden_attributes = True
            elif owner and isinstance(node.value, ast.Name) and node.value.id == "self":
                owner.fields.setdefault(node.attr, []).append(assigned)
            else:
                self._stores.append((node.value, node.attr))
        self._visit(node.value)

    def _call(self, node: ast.Call) -> None:
        name = last_name(node.func)
        self.called.add(name)
        match name, node.args:
            case "setattr" | "object", [receiver, ast.Constant(value=str(attribute)), *_]:
                self._stores.append((receiver, attribute))
            case "patch" | "setattr", [
                ast.Constant(value=str(path)) | ast.JoinedStr(values=[*_, ast.Constant(value=str(path))]) as receiver,
                *_,
            ]:
                self._stores.append((receiver, path.rpartition(".")[2]))
            case "exec", [_, ast.Dict() | ast.Name(), *_]:
                # The code has globals of its own. If they are ours, the call of `globals` is noted where it is.
                pass
            case "setattr", [receiver, *_]:
                self.writes.modules.add(last_name(receiver))
                self._visit(node.func)
            case _:
                self._visit(node.func)
        self._visit_all(node.args)
        self._visit_all(keyword.value for keyword in node.keywords)

    def _function(self, node: FunctionNode) -> None:
        every = parameters(node.args)
        self._visit_all([*node.args.defaults, *node.args.kw_defaults, *(parameter.annotation for parameter in every)])
        for parameter in every:
            parameter.arg = self._scope.mangled(parameter.arg)
        if not isinstance(node, ast.Lambda):
            self._visit_all([*node.decorator_list, node.returns])
            self._bind(node.name)
        self._enter(node, [node.body] if isinstance(node, ast.Lambda) else node.body, [p.arg for p in every])

    def _enter(self, node: ast.AST, body: Iterable[ast.AST], names: Iterable[str] = ()) -> None:
        outer = self._scope, self._loops
        self._scope = self.scopes[node] = Scope(node, self._scope)
        self._scope.names.update(names)
        self._loops = 0
        self._visit_all(body)
        self._scope, self._loops = outer

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                self.imports.append((alias.name, 0))
            else:
                self.imports.append((node.module or alias.name, node.level))
            if isinstance(node, ast.ImportFrom) and alias.name == "*":
                self.stars.append(node)
                continue
            if isinstance(node, ast.ImportFrom) and (node.module, alias.name) == ("__future__", "annotations"):
                self.has_lazy_annotations = True
            name = alias.asname or alias.name.partition(".")[0]
            self._imported.add(name)
            self._bind(name)

    def _walrus(self, node: ast.NamedExpr) -> None:
        self._visit(node.value)
        inner = self._scope
        while isinstance(self._scope.node, Comprehension) and self._scope.parent:
            self._scope = self._scope.parent
        self._name(node.target)
        if inner is not self._scope:
            self._scope.volatile.add(node.target.id)
        self._scope = inner
