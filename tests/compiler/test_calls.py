"""Calls, recursion, closures, and the guards on what they assume."""

import math
import types

import pytest

import augury
from oracle import agrees, assert_compiled, check, check_under_stress, compare, define, opaque


def everything(a, /, b=2, *rest, c=3, **named):
    return a, b, rest, c, named


def ratio(a, b=1):
    return a / b


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def flatten(tree):
    return [leaf for branch in tree for leaf in flatten(branch)] if isinstance(tree, list) else [tree]


def countdown(n, divisor):
    return 1 // divisor if n == 0 else countdown(n - 1, divisor) + n


@agrees(1, "x")
def test_binding(x):
    return everything(x), everything(x, 5, 6, 7), everything(x, c=x, b=0), everything(x, a=1, z=2)


@agrees(([1, 2, 3], {"c": 4}), ([1], {"z": 0}), ([], {}), ([1, 2], {"b": 3}), ([1], {1: 2}), native=False)
def test_starred_arguments(args, named):
    return everything(*args, **named)


@agrees((1, 2), (3, 4), (5, 0), (6,), (), (1, 2, 3))
def test_arguments_are_passed_on(*args, **named):
    return ratio(*args, **named)


@pytest.mark.parametrize("call", ["ratio()", "ratio(1, 2, 3)", "ratio(1, a=2)", "ratio(1, z=2)", "x()", "len(x, x)"])
def test_a_call_that_does_not_bind(call):
    check(define(f"def f(x): return {call} if x else 0", ratio=ratio), (0,), (1,))


def test_binding_at_the_entry():
    fast = check(everything, (1,), (1, 2, 3), ())
    for _ in range(3):
        assert fast(1, c=5, self=6, a=7) == everything(1, c=5, self=6, a=7)


@agrees((6, 3), (6, 0), (2**70, 3), (1.5, None))
def test_an_exit_inside_inlined_calls(a, b):
    def middle(x):
        return x + ratio(x * x, b=b)

    return a + 1, middle(a), middle(a + 1)


@pytest.mark.parametrize(
    ("function", "cases"),
    [
        (fib, [(7,), (1,), (5.0,)]),
        (is_even, [(10,), (7,)]),
        (factorial, [(5,), (25,)]),
        (flatten, [([1, [2, [3, []], 4]],), ([["a"], 2.5],)]),
        (countdown, [(4, 1), (4, 0), (4, 0.5)]),
    ],
)
def test_recursion(function, cases):
    check_under_stress(function, *cases)


def test_recursion_through_the_decorated_name():
    function = define("def f(n): return n if n < 2 else f(n - 1) + f(n - 2)")
    fast = function.__globals__["f"] = augury.jit(function, eager=True)
    assert [fast(15) for _ in range(3)] == [610] * 3 and fast.stats().native


@agrees(3, 0)
def test_nonlocal(n):
    count = 0

    def bump(step=1):
        nonlocal count
        count += step
        return count

    return [count + bump(i) + count for i in range(n)], bump(), count


@agrees(3, 0)
def test_cells_bind_late_and_defaults_early(n):
    late = [lambda: i for i in range(n)]
    early = [lambda i=i: i for i in range(n)]
    return [call() for call in late + early]


@agrees(1, 0)
def test_an_empty_cell(flag):
    def read():
        return value

    if flag:
        value = 5
    return read()


@agrees(1, 0)
def test_a_function_as_a_value(flag):
    def twice(function):
        return lambda x: function(function(x))

    return twice(abs if flag else lambda x: x * 3)(-2)


@agrees(2, 3)
def test_a_mutable_default_is_shared(n):
    def collect(item, into=[]):
        into.append(item)
        return into

    return [collect(i) for i in range(n)]


def test_a_closure_that_escapes_shares_its_cell():
    def counter(start):
        def bump():
            nonlocal start
            start += 1

        return bump, lambda: start

    fast = augury.jit(counter, eager=True)
    for start in range(4):
        bump, read = fast(start)
        bump()
        assert read() == start + 1 and type(read) is types.FunctionType
    assert_compiled(fast, native=False)


ASSUMING = """
    RATE, TABLE = 2, {"a": 1}
    def helper(x, y=1, *, z=1): return x + y + z
    def enclose(cell):
        def f(x): return helper(x) * RATE + TABLE["a"] + abs(x) + cell + maths.floor(x)
        return f
    f = enclose(10)
"""


@pytest.mark.parametrize(
    "change",
    [
        "RATE = 3",
        "RATE = 2.0",
        "del RATE",
        "TABLE['a'] = 7",
        "TABLE.clear()",
        "TABLE = {'a': 9}",
        "helper = lambda x: -x",
        "helper.__defaults__ = (5,)",
        "helper.__kwdefaults__['z'] = 5",
        "helper.__code__ = (lambda x, y, *, z: 0).__code__",
        "abs = lambda x: 100",
        "f.__closure__[0].cell_contents = 0.5",
        "maths.floor = maths.ceil",
        "globals().update({f'name{i}': i for i in range(99)}); RATE = 4",
    ],
)
def test_an_assumption_changes_between_calls(change):
    maths = types.ModuleType("maths")
    maths.floor, maths.ceil = math.floor, math.ceil
    function = define(ASSUMING, maths=maths)
    fast = check(function, (1.5,))
    exec(change, function.__globals__)
    compare(function, fast, [(1.5,)] * 3)


@pytest.mark.parametrize("wrap", [lambda function: function, opaque], ids=["seen", "opaque"])
def test_a_global_changes_in_mid_loop(wrap):
    source = """
        @wrap
        def set_rate(value):
            global RATE
            RATE = value
        def f(n, value):
            set_rate(1)
            total = 0
            for i in range(n):
                total += RATE
                if i == 2:
                    set_rate(value)
            return total
    """
    check_under_stress(define(source, wrap=wrap), (2, 5), (6, 5), (6, 0.5), (6, None), native=False)


def test_a_global_is_written_once_a_call():
    function = define("def f(step):\n global COUNT\n COUNT += step\n return 1 // step", COUNT=0)
    fast = augury.jit(function, eager=True)
    for step in [1, 1, 1, 2**63, 0.5]:
        fast(step)
    assert function.__globals__["COUNT"] == 3 + 2**63 + 0.5
    assert_compiled(fast, native=False)


class Shape:
    def __init__(self, side):
        self.side = side

    def area(self):
        return self.side**2

    @property
    def double(self):
        return self.side * 2


class Box(Shape):
    def area(self):
        return 6 * super().area()


@agrees(Shape(2), Box(3), Shape(1.5), Shape(None), native=False)
def test_objects(shape):
    shape.side += 1
    return shape.area(), shape.double, Box(shape.side).area()


def test_a_class_changes_between_calls():
    function = define("class C:\n def get(self): return 1\nobj = C()\ndef f(x): return obj.get() + x")
    fast = check(function, (1,), native=False)
    for change in ["C.get = lambda self: 2", "obj.get = lambda: 3"]:
        exec(change, function.__globals__)
        compare(function, fast, [(1,)] * 2)


@pytest.mark.parametrize("reader", ["sorted(locals())", "eval('x + y')", "sorted(vars())", "dir()", "globals()['K']"])
def test_readers_of_the_frame_see_the_truth(reader):
    function = define(f"def f(x):\n y = x + 1\n return {reader}", K=5)
    compare(function, augury.jit(function, eager=True), [(1,)] * 3)


def test_methods_of_two_types_wait_for_a_branch_in_their_arguments():
    function = define("def f(s, n): return s.count(s if n > 1 else s[:1]) + s.find(s if n % 2 else s[1:])")
    check_under_stress(function, *[("ab", 1), (b"ab", 2), ("ab", 2), (b"ab", 1)] * 10, native=False)


def test_a_module_is_given_another_class():
    settings = types.ModuleType("settings")
    settings.level = 1
    source = "def f(): return settings.level"
    fast = check(define(source, settings=settings), ())
    settings.__class__ = type("Module", (types.ModuleType,), {"level": property(lambda _: 2)})
    # Since 3.14, CPython itself overlooks the property from a function's second call on.
    for _ in range(3):
        compare(define(source, settings=settings), fast, [()])


@pytest.mark.parametrize("call", ["calculate('x + 1')", "sorted(look())", "look(x.__class__)['real'].__name__"])
def test_a_reader_of_variables_under_another_name(call):
    function = define(f"def f(x): return {call}", calculate=eval, look=vars)
    compare(function, augury.jit(function, eager=True), [(1,)] * 4)


@agrees(4, 7, native=False)
def test_a_builtin_method_is_one_object(n):
    left, right = [], []
    to_left, to_right = left.append, right.append
    current = to_left
    for i in range(n):
        current(i)
        current = to_right if current is to_left else to_left
    return left, right, left.append is to_left


class Dial:
    def read(self):
        return 1


@agrees(4, 7, native=False)
def test_a_bound_method_is_one_object(n):
    read = again = Dial().read
    total, kept = 0, []
    for _ in range(n):
        total += read() + (read is again)
        kept.append(read)
    return total, kept[0] is kept[-1]
