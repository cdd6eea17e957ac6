"""The users' classes: attributes, methods, operators and construction, and what happens when a class changes."""

import abc
import copy
import dataclasses
import enum
import functools
import gc
import math
import sys
import types
import weakref
from typing import NamedTuple

import pytest

import augury
from oracle import agrees, check, check_under_stress, compare, define, heat, opaque


class Vector:
    def __init__(self, x, y=0.0):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y) if isinstance(other, Vector) else NotImplemented

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return Vector(-self.x, -self.y)

    def __abs__(self):
        return self.length

    def __eq__(self, other):
        return (self.x, self.y) == (other.x, other.y) if type(other) is Vector else NotImplemented

    def __lt__(self, other):
        return self.length < other.length if type(other) is Vector else NotImplemented

    @property
    def length(self):
        return math.sqrt(self.x * self.x + self.y * self.y)

    @length.setter
    def length(self, value):
        self.x, self.y = value, 0.0

    @classmethod
    def diagonal(cls, size):
        return cls(size, y=size)

    @staticmethod
    def dimensions():
        return 2


class Shape(abc.ABC):
    sides = 0

    def __init__(self, size):
        super().__init__()
        self.size = size

    @abc.abstractmethod
    def area(self): ...

    def cost(self, price):
        return self.area() * price + self.sides


class Square(Shape):
    sides = 4

    def area(self):
        return self.size**2


class Cube(Square):
    def __init__(self, size):
        super().__init__(size)
        self.sides = 24

    def area(self):
        return 6 * super(Cube, self).area()


class Disc(Shape):
    def area(self):
        return 3.14 * self.size * self.size


class Slotted:
    __slots__ = "low", "high"

    def __init__(self, low, high):
        self.low = low
        if high:
            self.high = high

    def __repr__(self):
        return f"Slotted({self.low}, {getattr(self, 'high', None)})"


class Stack:
    def __init__(self, items):
        self.items = list(items)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]

    def __setitem__(self, index, value):
        self.items[index] = value

    def __contains__(self, item):
        return self.items.count(item)

    def __iter__(self):
        for item in self.items:
            yield item * 2

    def __iadd__(self, item):
        self.items.append(item)
        return self

    def __call__(self, index, scale=1):
        return self.items[index] * scale


@dataclasses.dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int = 0


@dataclasses.dataclass(slots=True)
class Account:
    owner: str
    balance: float = 0.0


class Point(NamedTuple):
    x: int
    y: int = 5

    def shifted(self, by):
        return Point(self.x + by, self.y)


class Colour(enum.Enum):
    RED = 1
    GREEN = "g"


class Record:
    def __init__(self, **fields):
        for name, value in fields.items():
            setattr(self, name, value)


def with_real_dict(instance):
    vars(instance)
    return instance


@agrees((1.0, 2.0, 5), (1, 2, 3), (None, 1.0, 1))
def test_operators_and_properties(x, y, rounds):
    total = Vector(0.0)
    for _ in range(rounds):
        total += 0.5 * -Vector(x, y) + Vector.diagonal(y) * total.dimensions()
    other = Vector(x)
    other.length = abs(total)
    return total, other, total == other, total != other, total < other, total == None, total.__class__


def test_an_instance_that_does_not_escape_is_never_made():
    def walk(rounds):
        position = Vector(0.0)
        for step in range(rounds):
            position = position + Vector(1.0, step) * 0.5
        return position.length

    assert "instance." not in check(walk, (50,)).ir()


@agrees(
    (Vector(1), 2), (Vector(1), Stack([])), (Vector(1), "a"), (Vector(1), Vector(2)), (None, Vector(2)), native=False
)
def test_operators_that_refuse(a, b):
    messages = []
    for attempt in (lambda: a + b, lambda: a < b, lambda: a == b, lambda: a != b, lambda: b * a):
        try:
            messages.append(attempt())
        except TypeError as error:
            messages.append(str(error))
    return messages


@agrees(([2, 3, 4, 5], 1.5), ([1], None))
def test_dispatch_on_several_classes(sizes, price):
    shapes = [(Square, Cube, Disc)[size % 3](size) for size in sizes]
    return [(shape.cost(price), isinstance(shape, Vector), type(shape) is Cube) for shape in shapes], shapes


@agrees(Square(2), Cube(1), with_real_dict(Cube(3)), Disc(2.0))
def test_instances_are_changed_in_place(shape):
    shape.size += 1
    shape.label = [shape.size, shape]
    return shape.cost(2), getattr(shape, "colour", "none"), hasattr(shape, "label"), hasattr(shape, "depth")


@agrees((1, 2), (1, 0))
def test_slots(low, high):
    made = [Slotted(low, high) for _ in range(low + 1)]
    made[0].low += 1
    return made[0].high - made[0].low, made


@agrees(([1, 2, 3], 1), ([], 0), ([1], 4))
def test_the_methods_of_a_container(items, index):
    stack = Stack(items)
    if not stack:
        return None
    stack += 7
    stack[0] = stack[index] + len(stack)
    return [item for item in stack], 7 in stack, 8 not in stack, stack(index, scale=3)


@agrees((1, 2), (3, 0), ("a", 1))
def test_dataclasses(major, minor):
    version, account = Version(major, minor=minor), Account("ann")
    account.balance += minor
    return version, version == Version(1, 2), version < Version(3), account, account == Account("ann", 2.0)


@agrees((Point(1, 2), 3), (Point(1.5), 0))
def test_named_tuples(given, by):
    x, y = made = given.shifted(by)
    return made, x + y, made.x, given[1], len(given), [part for part in given], by in given


@agrees(Colour.RED, Colour.GREEN)
def test_enums(colour):
    return colour is Colour.RED, colour == Colour.GREEN, colour.value, colour.name, Colour.RED.value + 1


def test_a_dynamic_initializer_is_plain_stores():
    def total(a, b):
        record = Record(low=a, high=b, name="n")
        return record.high - record.low

    assert "instance." not in check_under_stress(total, (1, 5), (2.5, 1)).ir()
    check_under_stress(lambda a: Record(one=a, two=[a]), (1,))


@agrees(types.SimpleNamespace(a=1, b=2), types.SimpleNamespace(b=2))
def test_a_namespace(space):
    space.b += 1
    return space.a + space.b


@agrees((Vector(3.0, 4.0).__mul__, 2), (Square(2).cost, 2))
def test_a_bound_method_that_is_passed(method, argument):
    return method(argument)


CHANGES = {
    "a method": "Base.get = lambda self: -1",
    "an override": "Heir.get = lambda self: -2",
    "a class attribute": "Base.step = 10",
    "a property": "Heir.value = property(lambda self: 99)",
    "a descriptor for a list": "Base.table = property(lambda self: [7])",
    "the instance's own method": "thing.get = lambda: -3",
    "its class": "thing.__class__ = Other",
    "the bases": "Heir.__bases__ = (Other,)",
    "its dict": "thing.__dict__ = {'value': 50}",
    "a deleted attribute": "del thing.value",
    "a hook": "Base.__getattribute__ = lambda self, name: {'get': lambda: 0, 'table': [1]}.get(name, 1)",
    "the initializer": "Base.__init__ = lambda self, value: setattr(self, 'value', 1000)",
    "truth": "Base.__bool__ = lambda self: False",
}
CHANGING = """
class Base:
    step, table = 1, [0]
    def __init__(self, value):
        self.value = value
    def get(self):
        return self.value + self.step + self.table[0]
class Heir(Base):
    pass
class Other:
    def __init__(self, value):
        pass
    def get(self):
        return -4
thing = Heir(5)
@opaque
def change():
    if is_armed:
        {}
def f(moment):
    seen = []
    for turn in range(6):
        if turn == moment:
            change()
        seen.append((thing.get(), Heir(turn).get(), isinstance(thing, Base), not thing))
    return seen
"""


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_mid_call_is_seen(change):
    outcomes = []
    for decorate in (lambda f: f), functools.partial(augury.jit, eager=True):
        function = define(CHANGING.format(CHANGES[change]), opaque=opaque, is_armed=[])
        fast = decorate(function)
        before = [fast(3) for _ in range(8)]
        function.__globals__["is_armed"].append(True)
        try:
            outcomes.append((before, fast(3)))
        except AttributeError as error:
            outcomes.append((before, str(error)))
    assert outcomes[0] == outcomes[1]
    assert fast.stats().mixed


def test_what_a_constructor_must_not_do():
    class Loud:
        def __init__(self, value):
            return value

    class Chooser:
        def __new__(cls, value):
            return Vector(value) if value else super().__new__(cls)

        def __init__(self, value):
            self.value = value

    check_under_stress(lambda value: vars_of(Loud(value)), (None,), (3,), native=False)
    check_under_stress(lambda value: Chooser(value), (0,), (2,), native=False)
    check(lambda size: Shape(size) if size else 0, (0,), (1,))


def vars_of(instance):
    return instance.__dict__


def test_an_error_in_a_property_names_the_attribute():
    class Shy:
        @property
        def secret(self):
            raise AttributeError("no")

    def ask(shy):
        try:
            return shy.secret
        except AttributeError as error:
            return error.name

    # Once CPython 3.13 has specialized the instruction, it leaves the name out. So only its first answer counts.
    expected, fast = ask(Shy()), augury.jit(ask, eager=True)
    assert [fast(Shy()) for _ in range(3)] == [expected] * 3 == ["secret"] * 3
    assert fast.llvm_ir()


def test_attributes_end_when_they_do_in_cpython():
    class Noisy:
        def __init__(self, log, name):
            self.log, self.name = log, name

        def __del__(self):
            self.log.append(self.name)

    def replace(holder, log):
        holder.x = Vector(Noisy(log, "first"), Noisy(log, "second"))
        log.append("made")
        holder.x = 1
        log.append("replaced")
        Record(a=Noisy(log, "third"))
        log.append("dropped")

    check_under_stress(replace, (Vector(0), []), native=False)


def test_a_long_chain_is_freed_without_using_up_the_stack():
    def chain(length):
        head = None
        for index in range(length):
            head = Vector(index, head)
        return head.x

    fast = check(chain, (10,))
    assert fast(300_000) == 299_999


def test_references_are_counted_and_cycles_are_collected():
    def link(marker, rounds):
        for _ in range(rounds):
            one = Vector(marker)
            one.y = Vector(marker, one)
        return weakref.ref(one)

    marker, fast = object(), augury.jit(link, eager=True)
    count = sys.getrefcount(marker)
    references = [fast(marker, 100) for _ in range(5)]
    gc.collect()
    assert fast.stats().mixed and sys.getrefcount(marker) == count and not any(it() for it in references)


def test_a_long_loop_collects_its_garbage():
    def litter(rounds):
        for _ in range(rounds):
            one = Vector(0)
            one.y = one

    fast = check(litter, (10,))
    gc.collect()
    fast(1_000_000)
    assert gc.collect() < 200_000


def test_a_method_is_entered_in_mid_call():
    class Walker:
        def __init__(self):
            self.position = Vector(0.0)

        def walk(self, rounds):
            for step in range(rounds):
                self.position += Vector(1.0, step)
            return copy.copy(self.position)

    with heat(200):
        fast = augury.jit(lambda rounds: Walker().walk(rounds))
        assert fast(500) == Walker().walk(500)
    assert "instance.set" in fast.ir()


def test_a_bound_method_and_a_callable_object_are_compiled():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, x, offset=0):
            return self.factor * x + offset

    scaler = Scaler(3)
    for callable_ in scaler, scaler.__call__:
        fast = check_under_stress(callable_, (1,), (2.5, 1), ("a",), ())
        scaler.factor += 1
        assert [fast(2, offset=1) for _ in range(3)] == [scaler(2, 1)] * 3


def test_a_method_may_have_the_name_of_a_frame_reader():
    class Tree:
        def query(self, text):
            return len(text)

    def peek(text):
        return sys._getframe(1).f_locals[text]

    def ask(index, x):
        unread, cell = x + 1, x + 2
        for _ in range(2):
            x += (lambda: cell)() and 1
        return index.query("unread"), index.query(text="cell") if x else 0

    fast = check(ask, (Tree(), 1))
    compare(ask, fast, [(types.SimpleNamespace(query=peek), x) for x in (1, 2, "a")] * 40)
    assert "it uses `query`" in fast.explain()


@dataclasses.dataclass
class Pixel:
    x: int
    y: int = 0


class Span(NamedTuple):
    start: int
    stop: int


@agrees(Pixel(0, 2), Pixel(3, 3), Pixel(1, 2), Vector(1.5), (Span(1, 4),), "text", None)
def test_class_patterns(subject):
    match subject, Pixel(5):
        case Pixel(0, y), _:
            return "on the axis", y
        case Pixel(x, y=y), Pixel(x=other) if x == y:
            return "diagonal", x + other
        case Vector(x=x, y=0.0), _:
            return "flat", x
        case Span(start, stop), _:
            return stop - start
    return "other"


@pytest.mark.parametrize("pattern", ["Pixel(1, 2, 3)", "Pixel(1, x=1)", "Pixel(z=0)", "Vector(1)", "Pixel(y=0)"])
def test_class_patterns_that_cannot_match(pattern):
    function = define(f"def f(it):\n match it:\n  case {pattern}: return 1\n return 0", Pixel=Pixel, Vector=Vector)
    bare = Pixel(1)
    del bare.y
    check_under_stress(function, (Pixel(1),), (bare,), (Vector(1),), (7,), native=False)


class Aliased:
    __slots__ = ("a",)
    foreign = str.upper


Aliased.b = Aliased.a


@agrees(1, -1, native=False)
def test_odd_members(x):
    thing = Aliased()
    thing.a = x
    before, thing.b = getattr(thing, "b", 0), 5
    if x < 0:
        thing.foreign
    return before, thing.a, thing.b


def test_new_may_replace_init():
    class Once:
        def __new__(cls, x):
            if x == 3:
                cls.__init__ = lambda self, x: setattr(self, "x", 99)
            return super().__new__(cls)

        def __init__(self, x):
            self.x = x

    fast = augury.jit(lambda x: Once(x).x, eager=True)
    assert [fast(x) for x in (1, 2, 2, 3)] == [1, 2, 2, 99] and fast.stats().deopts + fast.stats().mixed


class Pair:
    __slots__ = ("x", "y", "__weakref__")

    def __init__(self, x, y):
        self.x, self.y = x, y


@pytest.mark.parametrize("kind", [Vector, Pair])
@pytest.mark.parametrize(
    "before",
    [
        "pass",
        "kept = body.at",
        "kept = body.at.x",
        "kept = [body.at] if step % 2 else kept",
        "kept = weakref.ref(body.at)",
        "body.at.y = [step]",
        "del body.at.x; body.at.x = 0.5",
        "body.at = Vector(body.at.x, 1)",
        "if kind is Vector: body.at.z = 1.0",
        "if kind is Vector: kept = body.at.__dict__",
    ],
)
def test_an_instance_that_replaces_another_is_as_good_as_new(kind, before):
    source = f"""
        def f(speed):
            body, kept, seen = opaque(Vector)(0), None, []
            body.at = kind(0.5, 1)
            for step in range(4):
                {before}
                body.at = new = kind(body.at.x + speed, step * 1000)
                seen.append(describe(kept, body.at, new is body.at))
                del new
            return seen
    """

    @opaque
    def describe(kept, new, is_new):
        kept = kept() if type(kept) is weakref.ref else kept[0] if type(kept) is list else kept
        return (
            repr(kept.__getstate__() if isinstance(kept, kind) else kept),
            repr(copy.copy(new).__getstate__()),
            is_new,
        )

    function = define(source, kind=kind, Vector=Vector, opaque=opaque, weakref=weakref, describe=describe)
    assert "instance.renew" in check_under_stress(function, (1.5,), (2,), native=False).ir()


def test_an_instance_of_numbers_is_reused_in_place():
    def move(body, rounds):
        for _ in range(rounds):
            body.at = body.at + Vector(0.5, 1.0)
        return body.at.x, body.at.y

    body, fast = types.SimpleNamespace(), augury.jit(move, eager=True)
    for _ in range(3):
        body.at = Vector(0.0)
        address = id(body.at)
        assert fast(body, 7) == (3.5, 7.0)
    assert id(body.at) == address and fast.stats().native
