"""Exceptions that are caught on the other side of a recursive call."""

import traceback

import pytest

from oracle import check, compare, stress


class Found(Exception):
    pass


def evaluate(node, names):
    if type(node) is str:
        return names[node]
    if type(node) is int:
        return node
    return evaluate(node[0], names) // evaluate(node[1], names)


def search(node, wanted):
    if type(node) is tuple:
        search(node[0], wanted)
        search(node[1], wanted)
    elif node == wanted:
        raise Found(node, [wanted])


def nested(leaf, depth=9):
    return (1000, (nested(leaf, depth - 1), 1)) if depth else leaf


def only_the_class(node, names):
    try:
        return evaluate(node, names)
    except ZeroDivisionError:
        return "zero"
    except KeyError:
        return "unknown"


def one_of_them(node, names):
    try:
        return evaluate(node, names)
    except KeyError:
        return None


def looked_at_later(node, names):
    try:
        return evaluate(node, names)
    except (KeyError, ArithmeticError) as error:
        names["y"] = 1
        return repr(error), [line for _, line in traceback.walk_tb(error.__traceback__)]


def raised_again(node, names):
    try:
        return evaluate(node, names)
    except KeyError:
        raise ValueError(len(names))
    finally:
        names["y"] = 2


def at_each_level(node, names):
    try:
        return at_each_level(node[1][0], names) + 1 if type(node) is tuple else 7 // names[node]
    except ZeroDivisionError:
        return 100


def found(node, names):
    try:
        search(node, "x")
    except Found:
        return True
    return False


CASES = [(nested("x"), {"x": 3}), (nested("x"), {"x": 0}), (nested("y"), {"x": 1})]


@pytest.mark.parametrize("function", [only_the_class, one_of_them, looked_at_later, raised_again, at_each_level, found])
def test_the_outcome_is_that_of_cpython(function):
    stress(function, check(function, *CASES * 4, native=False), CASES)


@pytest.mark.parametrize("function", [only_the_class, found])
def test_machine_code_is_not_left(function):
    fast = check(function, *CASES * 4)
    before = fast.stats()
    compare(function, fast, CASES)
    assert fast.stats() == before._replace(native=before.native + len(CASES))
