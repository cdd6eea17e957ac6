"""The match statement."""

from dataclasses import dataclass

from oracle import agrees


@dataclass
class Point:
    x: int
    y: int


@agrees(0, 2, 1.0, True, None, "go", 50, -1)
def test_literals_and_guards(value):
    match value:
        case None | True:
            return "singleton"
        case 0 | 1 | 2 as small:
            return small
        case "go":
            return "word"
        case other if other > 9:
            return "large"


@agrees([], [1], [1, 2, 3], ((1, (2, 3)),), "ab", 5)
def test_sequences(value):
    match value:
        case []:
            return "empty"
        case [a, (b, c)]:
            return a + b + c
        case [first, *rest]:
            return first, rest
        case _:
            return "no sequence"


@agrees({"op": "add", "args": [1, 2]}, {"op": "neg", "x": 1}, {}, [1])
def test_mappings(value):
    match value:
        case {"op": "add", "args": [a, b]}:
            return a + b
        case {"op": name, **rest}:
            return name, rest


@agrees(1, 2.5, "a", True, None)
def test_builtin_classes(value):
    match value:
        case bool():
            return "bool"
        case int(number) | float(number):
            return number * 2
        case str():
            return value.upper()


@agrees(Point(0, 1), Point(2, 2), Point(1, 2), 3, native=False)
def test_classes(value):
    match value:
        case Point(0, y):
            return y
        case Point(x=x, y=y) if x == y:
            return "diagonal"
