"""Matches the arguments of a call to the parameters of a function."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from augury._check.trials import plural
from augury._check.values import Failure

if TYPE_CHECKING:
    from augury._check.values import Value


@dataclass
class Arguments:
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    # After a `*` or a `**` of unknown size, the above are only the least that is passed.
    has_star: bool = False
    has_double_star: bool = False

    def after(self, receiver: Value) -> Arguments:
        return Arguments([receiver, *self.positional], self.keywords, self.has_star, self.has_double_star)


@dataclass
class Signature:
    """Unlike `inspect.Signature`, this can judge a call that is only partly known, and counts in its messages."""

    positional: list[str]
    keyword_only: list[str] = field(default_factory=list)
    defaults: dict[str, ast.expr] = field(default_factory=dict)
    positional_only: int = 0
    has_star: bool = False
    has_double_star: bool = False

    @classmethod
    def of(cls, node: ast.arguments) -> Signature:
        positional = [parameter.arg for parameter in (*node.posonlyargs, *node.args)]
        keyword_only = [parameter.arg for parameter in node.kwonlyargs]
        defaults = dict(zip(reversed(positional), reversed(node.defaults)))
        defaults |= {name: default for name, default in zip(keyword_only, node.kw_defaults) if default}
        return cls(positional, keyword_only, defaults, len(node.posonlyargs), bool(node.vararg), bool(node.kwarg))

    def bind(self, name: str, arguments: Arguments) -> dict[str, Value]:
        """The parameters that are passed, or the `Failure` of the call."""
        bound = dict(zip(self.positional, arguments.positional))
        for keyword, value in arguments.keywords.items():
            if keyword in self.positional[self.positional_only :] or keyword in self.keyword_only:
                if keyword in bound:
                    raise Failure(TypeError, f"{name}() got multiple values for argument {keyword!r}")
                bound[keyword] = value
            elif not self.has_double_star:
                what = "a positional-only argument by keyword:" if keyword in self.positional else _UNEXPECTED
                raise Failure(TypeError, f"{name}() got {what} {keyword!r}")
        if len(arguments.positional) > len(self.positional) and not self.has_star:
            raise Failure(TypeError, f"{name}() {self._excess(arguments)}")
        if not arguments.has_double_star:
            if not arguments.has_star:
                self._require(name, "positional", self.positional, bound)
            self._require(name, "keyword-only", self.keyword_only, bound)
        return bound

    def _excess(self, arguments: Arguments) -> str:
        most, given = len(self.positional), len(arguments.positional)
        least = sum(name not in self.defaults for name in self.positional)
        takes = plural(most, "positional argument") if least == most else f"from {least} to {most} positional arguments"
        return f"takes {takes} but {'at least ' * arguments.has_star}{given} {'was' if given == 1 else 'were'} given"

    def _require(self, name: str, sort: str, parameters: list[str], bound: dict[str, Value]) -> None:
        missing = [repr(each) for each in parameters if each not in bound and each not in self.defaults]
        if missing:
            count = plural(len(missing), f"required {sort} argument")
            listed = " and ".join(missing) if len(missing) < 3 else f"{', '.join(missing[:-1])}, and {missing[-1]}"
            raise Failure(TypeError, f"{name}() missing {count}: {listed}")


_UNEXPECTED = "an unexpected keyword argument"
