"""What versions of CPython compile or compute differently. Each must give its own answer."""

import builtins
import itertools
import re
import sys
import textwrap
from datetime import datetime, time
from urllib.parse import urlparse, urlsplit

import numpy as np
import pytest

import augury
from child import run_python
from oracle import agrees, check, check_under_stress, compare, define, opaque


def since(*version):
    return pytest.mark.skipif(sys.version_info < version, reason="it is new in a later Python")


@agrees("abcdef", [1, 2, 3, 4], (5, 6))
def test_constant_slices(items):
    return items[1:3], items[:2], items[2:], items[:], items[::2], items[1:None:1]


def test_constant_slices_in_a_tuple():
    check(lambda grid: grid[:, 0][1] + grid[1:, :2][0, 1], (np.arange(9).reshape(3, 3),))


@agrees(0, 255, 256, -1)
def test_constants_that_the_code_does_not_list(x):
    return x + 255, x - 0, x * -1, "", None, True, False, "".join(str(i) for i in range(3))


@agrees([], [[1, 2, 2]], [0, 0], [3, 0], "ab", 5, native=False)
def test_consumers_that_cpython_inlines(items):
    return max(0, any(x for x in items), all(x for x in items)), tuple(x for x in items), set(x for x in items)  # noqa: C401


@agrees([1, 2, 2], [0], [])
def test_inlined_consumers_are_native(items):
    found = any(x > 1 for x in items), all(x for x in (items if items else [i for i in range(3)]))
    return found, tuple(x for x in items), list(x * 2 for x in items), sum(y for y in (x + 1 for x in items))


def test_an_inlined_consumer_that_is_replaced(monkeypatch):
    function = define("def f(items): return any(x for x in items)")
    fast = check(function, ([0, 2],))
    with monkeypatch.context() as patch:
        patch.setattr(builtins, "any", sum)
        answer = fast([3, 2])
    assert answer == 5


class Countdown:
    """Its iterator cannot be asked for an iterator."""

    class Steps:
        def __init__(self, left):
            self.left = left

        def __next__(self):
            self.left -= 1
            if self.left < 0:
                raise StopIteration
            return self.left

    def __init__(self, log):
        self.log = log

    def __iter__(self):
        self.log.append("iter")
        return self.Steps(3)


@pytest.mark.parametrize("use", ["sum(lazy)", "opaque(list)(lazy)", "None"])
def test_an_expression_takes_its_iterator_at_once(use):
    source = f"""
        def f(log, items):
            lazy = (x for x in (Countdown(log) if items is None else items))
            log.append("made")
            return {use}
    """
    check(define(source, Countdown=Countdown, opaque=opaque), ([], [1, 2]), ([], None), ([], 5), native=False)


def test_annotations_of_an_inner_function():
    source = """
        def f(kind):
            def inner(x: kind = 1, *, y: "text" = 2) -> int:
                return x + y
            return inner(), inner.__annotations__, getattr(getattr(inner, "__annotate__", None), "__qualname__", None)
    """
    check_under_stress(define(source), (3,), native=False)


@pytest.mark.parametrize("methods", [["__enter__"], ["__exit__"], [], ["__aenter__", "__aexit__"]])
def test_a_manager_that_lacks_a_method(methods):
    manager = type("Manager", (), dict.fromkeys(methods, lambda *_: None))
    function = define("def f(x):\n if x:\n  with manager(): pass\n return x", manager=manager)
    check(function, (0,), (1,), native=False)


class Slotted:
    __slots__ = ("fixed",)


class Open(Slotted):
    def __init__(self, x):
        self.fixed, self.free = x, x + 1


def test_an_instance_with_slots_and_a_dict():
    def shift(point, x):
        point.free += point.fixed + x
        return point.free, Open(x)

    check_under_stress(shift, (Open(1), 2), (Open(2.5), 3))


@pytest.mark.parametrize("operator", "+-*/")
def test_zeros_in_arithmetic_of_real_and_complex_numbers(operator):
    parts = 0.0, -0.0, 2.5, -3.0
    numbers = [complex(*pair) for pair in itertools.product(parts, parts)]
    for reals in parts, (0, -2):
        cases = list(itertools.product(reals, numbers))
        check(define(f"def f(x, z): return x {operator} z"), *cases)
        check(define(f"def f(x, z): return z {operator} x, z ** 2"), *cases)


@pytest.mark.parametrize("items", ["items", "x for x in items"])
def test_the_stages_of_a_sum(items):
    terms = 1e100, 1, -1e100, 0.1, 10**30, True, 1e100j, 1j, -1e100j, np.float64(0.1), 10**400
    cases = [([*chosen, -1e100, -1e100j][:end],) for chosen in itertools.permutations(terms, 3) for end in (4, 5)]
    check(define(f"def f(items): return sum({items})"), ([1.5, 2],), *cases, native=False)


@pytest.mark.parametrize(
    "call",
    [
        r"re.search(r'\B', text) is None",
        r"text and re.search(r'00\z', text) is None",
        "time.fromisoformat(text)",
        "datetime.fromisoformat('2024-02-29T' + text)",
        "datetime.strptime(text, '%H:%M%z')",
        "datetime.strptime(text, '%H:%M%z:00')",
    ],
)
def test_text_that_later_versions_take(call):
    function = define(f"def f(text): return {call}", re=re, time=time, datetime=datetime)
    texts = "", "24:00", "24:01", "12:30", "12:30:00", "12:30+0100", "12:30+01:00:00", "12:30Z:00"
    check(function, *zip(texts), native=False)


@pytest.mark.parametrize("split", [urlsplit, urlparse])
def test_the_parts_of_a_url_are_a_whole_tuple(split):
    url = "http://host/path?query#fragment"
    parts = check(lambda url: split(url), (url,), native=False)(url)
    assert hash(parts) == hash(tuple(parts))
    assert getattr(parts, "_keep_empty", None) is getattr(split(url), "_keep_empty", None)


def test_an_assigned_global_is_the_shared_small_int():
    function = define("def f(x):\n global total\n total = x + 1", total=0)
    fast = check(function, (10**6,))
    for number in 10**6, 999, 255:
        fast(number)
        assert (function.__globals__["total"] is int(str(number + 1))) == (int(str(number + 1)) is number + 1)


@since(3, 15)
@pytest.mark.parametrize("use", ["pi", "own.pi", "(pi := pi + 1)"])
def test_a_lazy_import_is_performed_where_it_is_first_read(use):
    source = f"""
        def f(x):
            global pi
            return x + {use} if x else x
    """
    answers = []
    for wrap in (lambda function: function), (lambda function: augury.jit(function, eager=True)):
        own = type(sys)("own")
        own.own = own
        exec(textwrap.dedent(source), vars(own))
        function = wrap(own.f)
        for _ in range(3):
            exec("lazy from math import pi", vars(own))
            answers.append([function(x) for x in (0, 0, 1, 1, 1, 1)])
    assert answers[:3] == answers[3:]
    assert function.stats().native


@since(3, 12)
@pytest.mark.parametrize("tool", ["DEBUGGER_ID", "COVERAGE_ID"])
def test_a_monitor_sees_every_line(tool):
    function, monitoring = define("def f(x):\n y = x + 1\n return y"), sys.monitoring
    fast, lines, tool = check(function, (1,)), [], getattr(monitoring, tool)
    monitoring.use_tool_id(tool, "test")
    try:
        monitoring.register_callback(tool, monitoring.events.LINE, lambda _, line: lines.append(line))
        monitoring.set_local_events(tool, function.__code__, monitoring.events.LINE)
        fast(1)
    finally:
        monitoring.set_local_events(tool, function.__code__, 0)
        monitoring.free_tool_id(tool)
    assert lines == [2, 3]
    native = fast.stats().native
    compare(function, fast, [(1,)])
    assert fast.stats().native == native + 1


def test_recursion_in_c_is_still_stopped_on_a_new_piece_of_stack():
    script = """
        import sys, threading, augury
        nest = []
        for _ in range(1_000_000):
            nest = [nest]
        def show():
            try:
                repr(nest)
            except RecursionError:
                print("stopped")
        threading.stack_size(128 << 10)
        thread = threading.Thread(target=augury.jit(show, eager=True))
        thread.start()
        thread.join()
    """
    assert run_python(script) == "stopped\n"


@pytest.mark.parametrize("before", ["", "import augury"])
def test_a_subinterpreter_is_refused(before):
    pytest.importorskip("_testcapi")
    script = f"""
        import _testcapi
        {before}
        _testcapi.run_in_subinterp("try: import augury\\nexcept ImportError as error: print(error, flush=True)")
        import augury
        print(augury.jit(lambda x: x + 1, eager=True).map(range(3)))
    """
    refusal, answer = run_python(script).splitlines()
    assert "subinterpreter" in refusal
    assert answer == "[1, 2, 3]"


@agrees(3, True, 2**70, native=False)
def test_inverting_a_bool_may_warn(x):
    return ~x


@agrees(3, 2.0, native=False)
def test_a_method_that_only_later_versions_have(x):
    return callable(x.is_integer)
