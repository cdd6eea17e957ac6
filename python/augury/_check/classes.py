"""The user's classes, and the attributes of everything."""

from __future__ import annotations

import ast
import dataclasses
import re
from typing import TYPE_CHECKING

from augury._check.scopes import Scope, last_name
from augury._check.signatures import Signature
from augury._check.trials import undecided
from augury._check.values import (
    DATA,
    UNKNOWN,
    Builtin,
    BuiltinMethod,
    External,
    Failure,
    Function,
    Instance,
    LocalModule,
    Super,
    as_setting,
    for_each,
    join_all,
    just,
    only,
    typed,
)

if TYPE_CHECKING:
    from augury._check.program import Module
    from augury._check.values import Kind, Value

    # The bases, the decorators and the metaclass.
    Recipe = tuple[list[Value], list[Value], Value | None]

# Special names that a model must not have, since they act when it is made, destroyed or inspected.
_NOT_MODELLED = {
    f"__{name}__"
    for name in "init new del init_subclass slots module qualname name class dict getattr getattribute setattr".split()
}
_DISGUISES = {"__getattr__", "__getattribute__", "__class__", "__bases__"}
_RARE_OPTION = re.compile(r"init=|kw_only|KW_ONLY|\*\*")
_ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__")
_KNOWN_DECORATORS = {"dataclasses.dataclass", "functools.total_ordering", "typing.final"}
_IMPLICIT_CLASS_METHODS = ("__init_subclass__", "__class_getitem__")
_NEUTRAL_BASES = {"abc.ABC", "typing.Generic"}
_DISPLAYS: dict[type, type] = {
    **{ast.List: list, ast.ListComp: list, ast.Dict: dict, ast.DictComp: dict},
    **{ast.Set: set, ast.SetComp: set, ast.JoinedStr: str},
}


class _Foreign:
    """In a model, stands for a base of which nothing is known."""


class Class:
    """A class of the user's.

    Its *model* is a real class with the same ancestry and special methods, but none of its code. That gives the order
    of lookup, and instances to try operators on.
    """

    def __init__(self, module: Module, scope: Scope, recipe: Recipe) -> None:
        assert isinstance(scope.node, ast.ClassDef)
        self.module, self.scope, self.node, self.name = module, scope, scope.node, scope.name
        self.recipe = bases, decorators, meta = recipe
        named = [_external_name(decorator) for decorator in decorators]
        self.is_dataclass = "dataclasses.dataclass" in named
        self.is_named_tuple = [_external_name(base) for base in bases] == ["typing.NamedTuple"]
        self.annotated = {last_name(each.target): each for each in self.node.body if isinstance(each, ast.AnnAssign)}
        # Any other decorator may give anything at all in place of the class.
        self.is_replaced = not _KNOWN_DECORATORS.issuperset(named)

        models: list[type] = (
            [tuple] if self.is_named_tuple else [model for base in bases if (model := _base_model(base))]
        )
        if self.is_replaced or (meta and _external_name(meta) != "abc.ABCMeta"):
            models.append(type("foreign", (_Foreign,), {}))
        special = {name for name in scope.names | module.survey.writes.attributes if name[:2] == name[-2:] == "__"}
        if decorators:
            special.update(_ORDERINGS)
        namespace = {"of": self, **dict.fromkeys(special - _NOT_MODELLED, undecided)}
        try:
            self.model = type(self.name, tuple(models), namespace)
        except TypeError:
            self.model = type(self.name, (_Foreign,), {"of": self})
        self.lineage: list[Class | type] = [vars(model).get("of", model) for model in self.model.__mro__]
        self.ancestors = [each for each in self.lineage if isinstance(each, Class)]
        self.is_foreign = issubclass(self.model, _Foreign)
        # Whether its source shows every attribute that it has.
        self.is_closed = not self.is_foreign and not any(
            each.module.survey.has_hidden_attributes or _DISGUISES & each.scope.names for each in self.ancestors
        )
        self.is_plain = self.is_closed and len(self.ancestors) + 1 == len(self.lineage)
        # A class that sets up nothing is there for others to put attributes in, as `argparse` does.
        self.is_bag = not any(each.scope.fields or each.is_dataclass for each in self.ancestors)

    def definer(self, name: str, start: int = 0) -> Class | type | None:
        """The first class in the order of lookup that defines the name, or might."""
        for each in self.lineage[start:]:
            if isinstance(each, Class):
                if name in each.scope.names or (name == "__init__" and each.is_dataclass):
                    return each
            elif issubclass(each, _Foreign) or name in vars(each):
                return each
        return None

    def member(self, name: str) -> Value:
        return self.module.program.resolved(self.scope.history.get(name) or UNKNOWN)

    def is_patched(self, name: str) -> bool:
        return name in self.module.program.writes.attributes

    def is_overridden(self, name: str) -> bool:
        """Whether a subclass defines the name, or has another base that could."""
        return any(name in names or bases > 1 for _, bases, names in self.module.program.descendants(self.name))

    def record_signature(self) -> Signature | None:
        """The constructor of a dataclass or a named tuple, unless it uses the rarer options."""
        signature = Signature(["self"])
        for each in reversed(self.ancestors):
            if not each.is_dataclass and not each.is_named_tuple:
                continue
            parts = [*each.node.decorator_list, *each.annotated.values()]
            is_conditional = any(isinstance(statement, ast.If | ast.Try) for statement in each.node.body)
            if is_conditional or any(_RARE_OPTION.search(ast.unparse(part)) for part in parts):
                return None
            for name, field in each.annotated.items():
                if name not in signature.positional and "ClassVar" not in ast.unparse(field.annotation):
                    signature.positional.append(name)
                if any(name in ancestor.scope.history for ancestor in each.ancestors):
                    signature.defaults[name] = field.annotation
        return signature


def _external_name(value: Value) -> str | None:
    kind = only(value)
    return kind.name if isinstance(kind, External) else None


def _base_model(base: Value) -> type | None:
    match only(base):
        case Class() as parent:
            return parent.model
        case Builtin(object=type() as builtin) if builtin not in (type, super):
            return builtin
        case External(name=name) if name in _NEUTRAL_BASES:
            return None
    return type("foreign", (_Foreign,), {})


def attribute(module: Module, value: Value, name: str) -> Value:
    """`value.name`, as the module evaluates it."""
    return for_each(value, lambda kind: _attribute(module, kind, name))


def _attribute(module: Module, kind: Kind, name: str) -> Value:
    if isinstance(kind, DATA):
        if not any(name in vars(each) for each in kind.type.__mro__):
            raise Failure(AttributeError, f"{kind.type.__name__!r} object has no attribute {name!r}")
        is_method = not name.startswith("_") and callable(getattr(kind.type, name))
        return just(BuiltinMethod(kind, name)) if is_method else UNKNOWN
    match kind:
        case External():
            return just(External(f"{kind.name}.{name}")) if kind.name.count(".") < 3 else UNKNOWN
        case LocalModule() if other := module.program.imported(kind):
            is_written = name in module.program.writes.attributes or module.survey.has_hidden_attributes
            return UNKNOWN if is_written and not other.has_member(name) else other.member(name)
        case Builtin() if name not in module.program.writes.module_attributes:
            try:
                found = getattr(kind.object, name)
            except AttributeError as error:
                raise Failure(AttributeError, str(error)) from None
            if getattr(found, "__module__", None) == "math":
                return just(Builtin(found))
            return typed(float) if isinstance(found, float) else UNKNOWN
        case Instance():
            return _of_instance(module, kind, name)
        case Class():
            return _of_class(module, kind, name)
        case Super() if not any(bases > 1 for _, bases, _ in module.program.descendants(kind.of.name)):
            definer = kind.of.definer(name, start=1)
            if isinstance(definer, Class) and not definer.is_patched(name) and name != "__new__":
                return for_each(definer.member(name), lambda member: _bound(member, UNKNOWN, is_exact=False))
    return UNKNOWN


def _of_instance(module: Module, instance: Instance, name: str) -> Value:
    of = instance.of
    if of.is_patched(name) or (not instance.is_exact and of.is_overridden(name)):
        return UNKNOWN
    definer = of.definer(name)
    assigned = [value for each in of.ancestors for value in each.scope.fields.get(name, ())]
    if assigned:
        is_known = definer is None and of.is_closed and not module.survey.has_hidden_attributes
        return as_setting(join_all(map(_evident_type, assigned))) if is_known else UNKNOWN
    if isinstance(definer, Class):
        member = definer.member(name)
        # This may be only a default, for a constructor or a subclass to replace.
        is_default = not instance.is_exact or not of.is_closed or module.survey.has_hidden_attributes
        if name in definer.annotated or (is_default and not isinstance(only(member), Function)):
            return UNKNOWN
        return for_each(member, lambda kind: _bound(kind, just(instance), instance.is_exact))
    if definer is None and _lacks(module, of, name) and (instance.is_exact or _is_final(of)):
        raise Failure(AttributeError, f"{of.name!r} object has no attribute {name!r}")
    return UNKNOWN


def _of_class(module: Module, of: Class, name: str) -> Value:
    definer = of.definer(name)
    if of.is_patched(name) or of.is_foreign:
        return UNKNOWN
    if isinstance(definer, Class):
        member = only(definer.member(name))
        if isinstance(member, Function) and name not in _IMPLICIT_CLASS_METHODS:
            receiver = just(of) if member.style == "classmethod" else None
            return just(dataclasses.replace(member, style="plain", receiver=receiver or member.receiver))
        return just(member) if isinstance(member, Class) else UNKNOWN
    is_field = any(name in each.scope.fields for each in of.ancestors)
    if definer is None and not is_field and _lacks(module, of, name) and name not in ("mro", "register"):
        raise Failure(AttributeError, f"type object {of.name!r} has no attribute {name!r}")
    return UNKNOWN


def _lacks(module: Module, of: Class, name: str) -> bool:
    """Whether an attribute is surely missing that no ancestor defines or assigns."""
    if not of.is_closed or module.survey.has_hidden_attributes or name.startswith(("__", "_abc_")):
        return False
    if any(each.is_named_tuple for each in of.ancestors) and name.startswith("_"):
        return False
    slots = (node for each in of.ancestors if "__slots__" in each.scope.names for node in ast.walk(each.node))
    return not any(isinstance(node, ast.Constant) and node.value == name for node in slots)


def _is_final(of: Class) -> bool:
    """Whether `self` is of this very class: its module makes instances of it, and nothing is derived from it."""
    return of.name in of.module.survey.called and not any(of.module.program.descendants(of.name))


def _bound(member: Kind, receiver: Value, is_exact: bool) -> Value:
    if not isinstance(member, Function):
        return as_setting(just(member)) if is_exact and isinstance(member, DATA) else UNKNOWN
    if member.receiver is None and member.style != "staticmethod":
        member = dataclasses.replace(member, receiver=UNKNOWN if member.style == "classmethod" else receiver)
    return just(dataclasses.replace(member, style="plain", is_replaceable=member.is_replaceable or not is_exact))


def _evident_type(node: ast.expr | None) -> Value:
    if isinstance(node, ast.Constant) and node.value is not ...:
        return typed(type(node.value))
    return typed(_DISPLAYS[type(node)]) if type(node) in _DISPLAYS else UNKNOWN


def store_attribute(value: Value, name: str) -> Value:
    """Fails if `value.name = ...` must."""

    def store(kind: Kind) -> Value:
        if isinstance(kind, DATA) and not name.startswith("__"):
            raise Failure(AttributeError, f"cannot set attribute {name!r} of {kind.type.__name__!r} object")
        return UNKNOWN

    return for_each(value, store)
