"""Joins. The right side is run first, into a dict, which the left side's stage then reads."""

import datetime
import decimal
import itertools
import operator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from augury import _packed, _rows
from augury._sources import Items
from augury._steps import Columns, Drop, Scope, Step, shown

if TYPE_CHECKING:
    from augury._plan import Plan

MOST_COPIED_ROWS = 4096
"""Workers probe a native copy of the dict a little faster, but making a large one takes longer than it saves."""

_IMMUTABLE = {type(None), bool, int, float, str, bytes, datetime.date, datetime.datetime, decimal.Decimal}
_flat = itertools.chain.from_iterable


@dataclass(frozen=True)
class Join(Step):
    """A join as the user asked for it. An action replaces it with a `Probe`."""

    other: "Plan"
    on: tuple[str, ...]
    right_on: tuple[str, ...]
    how: str
    suffix: str

    def __str__(self) -> str:
        right_on = "" if self.right_on == self.on else f", right_on={shown(self.right_on)}"
        return f"join(on={shown(self.on)}, how={self.how!r}{right_on})"

    def alone(self) -> "Join":
        """Without the plan of its right side, which a worker of a cluster would be sent for nothing."""
        return replace(self, other=replace(self.other, source=Items(()), steps=()))

    def columns_with(self, left: Columns, right: Columns) -> Columns:
        self.check_known(self.on, left)
        if left is None or right is None:
            return None
        names = tuple(name for name in right if name not in self.right_on)
        return tuple(_rows.joined(dict.fromkeys(left), names, names, self.suffix))

    def probe(self, keyed_rows: list[tuple[Any, Any]], columns: Columns) -> "Probe":
        """`keyed_rows` is what the right side gave after a `JoinKey`, packed."""
        names = columns or ()
        if not _packed.are_cells(list(map(operator.itemgetter(1), keyed_rows))):
            rows = [(key, _packed.row(row, columns)) for key, row in keyed_rows]
            names = tuple(dict.fromkeys(_flat(row for _, row in rows)))
            keyed_rows = [(key, tuple(map(row.get, names))) for key, row in rows]
        keys, cells = (map(operator.itemgetter(side), keyed_rows) for side in (0, 1))
        values = itertools.chain(keys if len(self.on) == 1 else _flat(keys), _flat(cells))
        is_lent = len(keyed_rows) > MOST_COPIED_ROWS and set(map(type, values)) <= _IMMUTABLE
        if len(index := dict(keyed_rows)) == len(keyed_rows):
            return Probe(self.alone(), names, index, is_lent)
        matches: dict[Any, list[tuple[Any, ...]]] = {}
        for key, row in keyed_rows:
            matches.setdefault(key, []).append(row)
        return ProbeForMany(self.alone(), names, {key: tuple(rows) for key, rows in matches.items()}, is_lent)


@dataclass(frozen=True)
class JoinKey(Step):
    """Takes the `key` out of each row of the right side."""

    join: Join

    def __str__(self) -> str:
        return f"right side of {self.join}"

    def columns(self, before: Columns) -> Columns:
        self.check_known(self.join.right_on, before)
        return Drop(self.join.right_on).columns(before)

    def code(self, scope: Scope) -> str:
        # A key that cannot be in a dict fails here, where its row is known.
        return f"key = {scope.key(self.join.right_on)}\nhash(key)\n{Drop(self.join.right_on).code(scope)}"


@dataclass(frozen=True)
class Probe(Step):
    """A join in which no key is on the right twice."""

    join: Join
    names: tuple[Any, ...]
    index: dict[Any, Any]
    is_lent: bool

    def __str__(self) -> str:
        return str(self.join)

    def columns(self, before: Columns) -> Columns:
        columns = self.join.columns_with(before, self.names)
        return columns if all(isinstance(name, str) for name in self.names) else None

    def code(self, scope: Scope) -> str:
        return f"{self._lookup('item', self._nothing(), scope)}\n{self._merge('row', scope)}"

    def _nothing(self) -> tuple[Any, ...]:
        return (None,) * len(self.names)

    def _lookup(self, target: str, nothing: object, scope: Scope) -> str:
        index, key = (scope.lend if self.is_lent else scope.bind)(self.index), scope.key(self.join.on)
        if self.join.how == "left":
            return f"{target} = {index}.get({key}, {scope.bind(nothing)})"
        return f"{target} = {index}.get({key})\nif {target} is None: {scope.drop}"

    def _merge(self, left: str, scope: Scope) -> str:
        bind, columns = scope.bind, self.columns(scope.columns)
        general = f"{bind(_rows.joined)}({left}, {bind(self.names)}, item, {bind(self.join.suffix)})"
        if columns is None or scope.columns is None:
            names, is_usual = self.names, " and ".join(f"{bind(name)} not in {left}" for name in self.names) or "True"
        else:
            names, is_usual = columns[len(scope.columns) :], scope.has_columns(left, in_order=False)
        cells = "".join(f", {bind(name)}: item[{index}]" for index, name in enumerate(names))
        return f"row = {{**{left}{cells}}} if {is_usual} else {general}"


class ProbeForMany(Probe):
    has_loop = True

    def code(self, scope: Scope) -> str:
        return f"{self._lookup('items', (self._nothing(),), scope)}\nleft{scope.number} = row"

    def loop_code(self, scope: Scope) -> str:
        return self._merge(f"left{scope.number}", scope)
