"""`Builder`: a function from blocks and variables. `values` has the operators, and `built` the result."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any

from augury import _native
from augury._for_c import signature as signatures
from augury._for_c.built import Built
from augury._for_c.values import BOOL, INT, Emitter, Operand, Value, Variable


class Block:
    """Instructions that follow each other. Inside `with block:`, the builder writes to it."""

    def __init__(self, builder: Builder, name: str, start: int) -> None:
        self._builder, self._name = builder, name
        # Each check ends a block of the IR, so this one is a chain of those.
        self._start = self._last = start
        self._has_ended = False

    def __enter__(self) -> Block:
        self._builder._open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._builder._open.pop()

    def __repr__(self) -> str:
        return f"<block {self._name}>"


class Builder:
    """Builds a function with a C signature, such as "double(const double[:], int64)", with no Python source.

    It starts in the function's first block. Its values have Python's operators, on ints of 64 bits.
    """

    arguments: tuple[Value, ...]
    """One for each parameter."""

    def __init__(self, signature: str, name: str = "function") -> None:
        self._signature, self._name = signatures.parse(signature), str(name)
        self._signature.demand("a Builder's function", {"number", "pointer", "array", "string"}, {"number"})
        if len(self._signature.results) > 1 or any(len(it.lengths) > 1 for it in self._signature.parameters):
            raise TypeError("a Builder's function has at most one result, and its arrays have one axis")
        self._sketch = _native.Sketch(self._name, self._signature)
        self._emitter = Emitter(self._sketch, self._position, self._go_on_at)
        self._open = [Block(self, "entry", 0)]
        self._blocks = list(self._open)
        # The block that each one of the IR belongs to, and those that something leads to.
        self._owners = {0: self._open[0]}
        self._targets = {self._open[0]}
        self._variables: list[str] = []
        self.arguments, self._result_address = self._emitter.arguments(self._signature.parameters)

    def block(self, name: str | None = None) -> Block:
        """A new, empty block. Its name is for messages."""
        block = Block(self, _label(name, len(self._blocks)), self._sketch.block())
        self._blocks.append(block)
        self._owners[block._start] = block
        return block

    def variable(self, type: type | str, name: str | None = None) -> Variable:
        """A new variable, which holds nothing yet. Its type is `int`, `float`, `bool`, or C's number or pointer."""
        kind = signatures.type_of(type)
        if kind.kind not in ("number", "pointer", "string"):
            raise TypeError(f"a variable holds a number or a pointer, not {kind}")
        self._variables.append(_label(name, len(self._variables)))
        return Variable(self._emitter, kind, len(self._variables) - 1)

    def convert(self, value: Operand, type: type | str) -> Value:
        """The number as another type. A float is truncated, as by `int`, and an int that does not fit is an error."""
        kind = signatures.type_of(type)
        if kind.kind != "number":
            raise TypeError(f"convert gives a number, not {kind}")
        return self._emitter.convert(self._emitter.take(value), kind)

    def select(self, condition: Operand, yes: Operand, no: Operand) -> Value:
        """`yes if condition else no`, where both have been computed."""
        return self._emitter.select(self._condition(condition), self._emitter.take(yes), self._emitter.take(no))

    def call(self, function: Callable[..., float], *arguments: Operand) -> Value:
        """A function of `math` that C has too, such as `math.sqrt` or `math.atan2`."""
        return self._emitter.call(function, [self._emitter.take(argument) for argument in arguments])

    def jump(self, target: Block) -> None:
        """Ends the block by going to another."""
        self._lead(self._position(), self._checked(target))
        self._open[-1]._has_ended = True

    def branch(self, condition: Operand, yes: Block, no: Block) -> None:
        """Ends the block by going to one of two others."""
        targets, tested = (self._checked(yes), self._checked(no)), self._condition(condition)
        for side, target in zip(self._sketch.fork(self._position(), tested._id, False), targets):
            self._lead(side, target)
        self._open[-1]._has_ended = True

    def switch(self, value: Operand, cases: Mapping[int, Block], default: Block) -> None:
        """Ends the block by going to the one that `cases` has for an int, or else to `default`."""
        if not isinstance(cases, Mapping):
            raise TypeError(f"the cases of a switch are a dict from ints to blocks, not {type(cases).__name__!r}")
        keys = [(self._emitter.take(operator.index(key)), self._checked(target)) for key, target in cases.items()]
        default, tested = self._checked(default), self._emitter.take(value)
        tested = self._emitter.fit(tested, INT, "the value of a switch")
        for key, target in keys:
            side, rest = self._sketch.fork(self._position(), (tested == key)._id, False)
            self._lead(side, target)
            self._go_on_at(rest)
        self.jump(default)

    def ret(self, value: Operand | None = None) -> None:
        """Ends the block by returning."""
        if (value is None) != (not self._signature.results):
            raise TypeError(f"{self._name} is {self._signature}, so ret takes {'a' if value is None else 'no'} value")
        if value is not None:
            self._emitter.store(self._result_address, self._signature.results[0], value, "the result")
        self._sketch.leave(self._position(), 0)
        self._open[-1]._has_ended = True

    def compile(self, *, on_error: float | None = None) -> Built:
        """The function in machine code.

        on_error: what it returns to C after an error. By default that is NaN for a float, and otherwise zero.
        """
        fallback = self._signature.fallback(on_error)
        for block in self._blocks:
            if block in self._targets and not block._has_ended:
                raise ValueError(f"block {block._name} has no end; give it a jump, a branch, a switch or a ret")
        try:
            ir, llvm_ir = self._sketch.finish(fallback)
        except ValueError as error:
            flaw, first, second = error.args
            user = self._owners[second]._name
            if flaw == "unassigned":
                message = f"block {user} reads variable {self._variables[first]}, which some path has not assigned"
            else:
                message = (
                    f"block {user} uses a value from block {self._owners[first]._name}, which some path does not "
                    "pass first; keep that value in a variable"
                )
            raise ValueError(message) from None
        return Built(self._name, self._signature, ir, llvm_ir, self._emitter.has_stores)

    def _position(self) -> int:
        """The block of the IR that the next instruction goes to."""
        block = self._open[-1]
        if block._has_ended:
            raise ValueError(f"block {block._name} has ended; go on in another one, by `with block:`")
        return block._last

    def _go_on_at(self, position: int) -> None:
        self._open[-1]._last, self._owners[position] = position, self._open[-1]

    def _lead(self, position: int, target: Block) -> None:
        self._sketch.jump(position, target._start)
        self._targets.add(target)

    def _checked(self, target: Any) -> Block:
        if not isinstance(target, Block):
            raise TypeError(f"a target is a block, not {type(target).__name__!r}")
        if target._builder is not self:
            raise ValueError(f"block {target._name} belongs to another builder")
        return target

    def _condition(self, condition: Operand) -> Value:
        return self._emitter.fit(self._emitter.take(condition), BOOL, "a condition")


def _label(name: str | None, number: int) -> str:
    return f"{number} (made at line {sys._getframe(2).f_lineno})" if name is None else repr(name)
