"""Compiled code as a citizen of the process: signals, the stack, threads, forks and debuggers."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import augury
from child import run_python
from oracle import check, define

ENDLESS = """
    import signal, threading, augury
    def loop(n):
        state = 1
        while n:
            state, n = (state * 5 + 1) % 1009, n - 1
        return state
    def recursion(n):
        return 1 if n < 2 else (recursion(min(n, 90) - 1) + recursion(min(n, 90) - 2)) % 1009
    def builtin(n):
        return sum(i % 3 for i in range(n))
    def warmed(function):
        fast = augury.jit(function, eager=True)
        assert [fast(12) for _ in range(3)] == [function(12)] * 3 and fast.stats().native
        return fast
"""


@pytest.mark.parametrize("call", ["fast(10**17)", "fast.map([10**17] * 5000)", "fast.map([10**17], errors='null')"])
@pytest.mark.parametrize("name", ["loop", "recursion", "builtin"])
def test_ctrl_c(name, call):
    script = f"""
        fast = warmed({name})
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            {call}
        except KeyboardInterrupt:
            print(fast(12) == {name}(12))
    """
    assert run_python(ENDLESS, script) == "True\n"


@pytest.mark.parametrize(
    "start",
    [
        "signal.signal(signal.SIGALRM, stop); signal.setitimer(signal.ITIMER_REAL, 0.2)",
        "threading.Timer(0.2, stop).start()",
    ],
    ids=["signal handler", "thread"],
)
def test_a_loop_sees_a_global_change_from_outside(start):
    script = f"""
        def stop(*_):
            global RUNNING
            RUNNING = False
        def spin(n):
            while RUNNING and n:
                n -= 1
            return RUNNING
        RUNNING = True
        fast = warmed(spin)
        {start}
        assert fast(10**17) is False
    """
    run_python(ENDLESS, script)


DEEP = """
    import sys, threading, augury
    def depth(n):
        return 1 + depth(n - 1) if n else 0
    fast = augury.jit(depth, eager=True)
    assert [fast(5) for _ in range(3)] == [5] * 3 and fast.stats().native
    def overflows(call):
        try:
            call()
        except RecursionError:
            return True
"""


@pytest.mark.parametrize(
    "script",
    [
        "assert overflows(lambda: fast(-1)) and fast(900) == 900",
        "assert overflows(lambda: fast(-1.0)) and overflows(lambda: fast.map([5, -1] * 999))",
        "depth = fast; assert overflows(lambda: fast(-1)) and fast(900) == 900",
        "depth = augury.jit(depth); assert depth(900) == 900 and overflows(lambda: depth(-1))",
        "sys.setrecursionlimit(10**6); assert fast(500_000) == 500_000 and overflows(lambda: fast(-1))",
        """
        sys.setrecursionlimit(10**5); threading.stack_size(256 * 1024); results = []
        thread = threading.Thread(target=lambda: results.append(fast(50_000)))
        thread.start(); thread.join()
        assert results == [50_000]
        """,
    ],
    ids=["endless", "other doors", "decorated", "cold", "high limit", "small stack"],
)
def test_deep_recursion(script):
    run_python(DEEP, script)


def test_threads_share_a_function_while_it_is_compiled():
    function = define("def f(x, n): return [str(x * i) for i in range(n)][-1]")
    fast = augury.jit(function, eager=True)
    rows = [(x, 200) for x in [1, 2.5, "a", 2**62] * 100]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fast, *zip(*rows))) == [function(*row) for row in rows]
    assert sum(fast.stats()[:3]) == len(rows)
    assert [fast(*row) for row in rows] == [function(*row) for row in rows] and fast.stats().native


def test_a_forked_child_runs_and_compiles():
    script = """
        import os
        fast = warmed(loop)
        expected = fast.map(range(3000))
        if (child := os.fork()) == 0:
            os._exit(fast.map(range(3000)) != expected or not warmed(recursion))
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(ENDLESS, script)


def test_a_debugger_sees_every_line():
    function = define("def f(x):\n y = x + 1\n return y")
    fast, lines = check(function, (1,)), []

    def trace(frame, event, _):
        if frame.f_code is function.__code__ and event == "line":
            lines.append(frame.f_lineno)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        fast(1)
    finally:
        sys.settrace(before)
    assert lines == [2, 3]


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "TimeoutError"])
def test_a_signal_is_not_lost_while_code_is_first_looked_at(error):
    script = f"""
        import math, random, signal, augury
        from oracle import define
        def interrupt(*_):
            handled.append(True)
            raise {error}
        signal.signal(signal.SIGALRM, interrupt)
        source = "def g(x): return math.sqrt(x)\\ndef f(n): return [g(i) + random.random() for i in range(n)]"
        for attempt in range(300):
            fast, handled = augury.jit(define(source, math=math, random=random)), []
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-5 * (1 + attempt % 60))
                fast(200)
                while not handled:
                    pass
                (lambda: None)()
                print("lost", attempt)
            except {error}:
                pass
    """
    assert run_python(script) == ""


def test_a_loop_gets_the_exception_that_is_sent_to_its_thread():
    script = """
        import ctypes
        fast, has_started = warmed(loop), threading.Event()
        def work():
            try:
                has_started.set()
                fast(10**17)
            except TimeoutError:
                print("stopped")
        thread = threading.Thread(target=work)
        thread.start(), has_started.wait(), thread.join(0.1)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(TimeoutError))
        thread.join()
    """
    assert run_python(ENDLESS, script) == "stopped\n"


@pytest.mark.parametrize(
    ("step", "depth"), [("sum(f(n - 1) for _ in range(1))", 450), ("sum(map(f, [n - 1]))", 900)], ids=["sum", "map"]
)
def test_builtins_use_up_no_recursion_depth(step, depth):
    script = f"""
        import augury
        def f(n):
            return 1 + {step} if n else 0
        fast = augury.jit(f, eager=True)
        assert [fast({depth}) for _ in range(3)] == [f({depth})] * 3
        assert fast.llvm_ir(), fast.explain()
    """
    run_python(script)


def test_a_method_recurses_as_deep_as_in_cpython():
    script = """
        class Chain:
            @augury.jit(eager=True)
            def depth(self, n):
                return 1 + self.depth(n - 1) if n else 0
        for _ in range(3):
            assert Chain().depth(950) == 950 and overflows(lambda: Chain().depth(-1))
        assert Chain.depth.stats().native and depth(950) == 950 and overflows(lambda: depth(1000))
    """
    run_python(DEEP, script)


@pytest.mark.parametrize("step", ["self.depth(n - 1)", "locals()['self'].depth(n - 1)"], ids=["compiled", "refused"])
def test_recursion_through_jit_needs_no_larger_stack(step):
    script = f"""
        class Chain:
            @augury.jit(eager=True)
            def depth(self, n):
                return 1 + {step} if n else 0
        assert Chain().depth(950) == 950
        sys.setrecursionlimit(60_000)
        assert Chain().depth(50_000) == 50_000 and overflows(lambda: Chain().depth(-1))
    """
    run_python(DEEP, script)
