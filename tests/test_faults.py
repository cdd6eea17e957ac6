"""What a process may meet while Augury is at work. Each test has a process of its own, which must end well."""

import pytest

from child import run_python

WARMED = """
    import os, signal, sys, threading, time, augury
    def warmed(function, *args):
        fast = augury.jit(function, eager=True)
        for _ in range(3):
            fast(*args)
        assert fast.stats().native, fast.explain()
        return fast
    def spin(n):
        state = 1
        for _ in range(n):
            state = (state * 5 + 1) % 1009
        return state
    def endless_rows():
        return augury.from_items([1] * 5000 + [10**17] * 5000).map(spin)
"""

ENDLESS = {
    "vectorized loop": """
        def work(n):
            return sum(i % 7 for i in range(n))
    """,
    "prange": """
        def work(n):
            total = 0
            for i in augury.prange(64):
                total += spin(n)
            return total
    """,
    "delegating generator": """
        def levels(n):
            yield n
            if n > 1:
                yield from levels(min(n, 200) - 1)
                yield from levels(min(n, 200) - 1)
        def work(n):
            return sum(levels(n))
    """,
    "regular expression": """
        import re
        def work(n):
            return re.match("(a+)+b", "a" * min(n, 200)) is None
    """,
    "slow operations": """
        TEXT = "the quick brown fox " * 1_000_000
        def work(n):
            return sum(len(TEXT[:n].replace("t", str(i))) for i in range(n))
    """,
    "power of an int": """
        def work(n):
            return 3 ** min(n, 10**9) % 7
    """,
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c(name):
    script = """
        fast = warmed(work, 5)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            fast(10**17)
        except KeyboardInterrupt:
            print(fast(5) == work(5))
    """
    assert run_python(WARMED, ENDLESS[name], script) == "True\n"


@pytest.mark.parametrize("handler", ["", "except KeyboardInterrupt: log.append(len(held) > 1); raise"])
def test_ctrl_c_releases_what_a_loop_holds_when_cpython_does(handler):
    script = f"""
        import collections
        log = []
        class Guard:
            def __del__(self):
                log.append("released")
        def work(n, guards):
            held, kept = collections.deque(maxlen=1000), [[guards.pop()], {{}}]
            {"try:" if handler else "if n:"}
                for i in range(n):
                    held.append((str(i), [i]))
                    kept.append(kept.pop())
            {handler}
            return len(held)
        fast = augury.jit(work, eager=True)
        for _ in range(4):
            fast(5, [Guard()])
        assert fast.stats().interpreted < 4, fast.explain()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for function in work, fast:
            log.clear()
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                function(10**17, [Guard()])
            except KeyboardInterrupt:
                log.append("caught")
            print(log)
    """
    expected, got = run_python(WARMED, script).splitlines()
    assert got == expected and got.endswith("'caught', 'released']")


def test_ctrl_c_while_data_is_compiled_in():
    script = """
        def walk(row, node):
            while isinstance(node, tuple):
                node = node[1] if row < node[0] else node[2]
            return node
        def grown(low, size):
            return low if size == 1 else (low + size // 2, grown(low, size // 2), grown(low + size // 2, size // 2))
        warmed(spin, 5), augury.specialize(walk, node=grown(0, 4)).map(range(9000))
        fast, rows, interruptions = augury.specialize(walk, node=grown(0, 512)), list(range(512)) * 20, 0
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for milliseconds in range(5, 80, 10):
            try:
                signal.setitimer(signal.ITIMER_REAL, milliseconds / 1000)
                assert fast.map(rows) == rows
                time.sleep(10)
            except KeyboardInterrupt:
                interruptions += 1
        print(interruptions, fast.map(rows) == rows, fast.stats().native > 0)
    """
    assert run_python(WARMED, script) == "8 True True\n"


def test_ctrl_c_in_a_pipeline():
    script = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 1)
            endless_rows().count()
        except KeyboardInterrupt:
            print(endless_rows().take(2))
    """
    assert run_python(WARMED, script) == "[6, 6]\n"


STALLED_PIPES = {
    "no writer": "augury.read_csv(path).count()",
    "no first rows": "os.open(path, os.O_RDWR), augury.read_csv(path).count()",
    "no further rows": "feed(b'1,2\\n' * 1_000_000), augury.read_csv(path).count()",
    "half a gzip file": "feed(gzip.compress(b'1,2\\n' * 99)[:-9]), augury.read_text(path).count()",
    "no reader": "augury.from_items(range(10**6)).to_csv(path)",
    "full": "os.open(path, os.O_RDWR), augury.from_items(range(10**6)).to_csv(path)",
}


@pytest.mark.parametrize("name", STALLED_PIPES)
def test_ctrl_c_while_a_pipe_stalls(name, tmp_path):
    script = f"""
        import gzip
        os.mkfifo(path := {str(tmp_path / "pipe")!r})
        def feed(data):
            threading.Thread(target=os.write, args=(os.open(path, os.O_RDWR), data), daemon=True).start()
        augury.from_items([1]).count()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.4)
            {STALLED_PIPES[name]}
        except KeyboardInterrupt:
            print("answered")
    """
    assert run_python(WARMED, script) == "answered\n"


@pytest.mark.parametrize("name", ["pipe", "pipe.gz"])
def test_a_pipe_between_two_threads(name, tmp_path):
    script = f"""
        os.mkfifo(path := {str(tmp_path)!r} + "/{name}")
        rows = [{{"n": n, "text": f"row {{n * 7919}}"}} for n in range(100_000)]
        threading.Thread(target=augury.from_items(rows).to_csv, args=(path,)).start()
        assert augury.read_csv(path).collect() == rows
    """
    run_python(WARMED, script)


def test_a_deep_nest_of_frozen_sets():
    script = """
        def nest(depth):
            inner = frozenset()
            for level in range(depth):
                inner = frozenset([(inner, level) if level % 3 else inner])
            return inner
        make, measure = warmed(nest, 3), warmed(lambda depth: len(nest(depth)), 3)
        are_equal, deep = warmed(lambda a, b: a == b, nest(3), nest(3)), make(200_000)
        assert measure(200_000) == 1 and hash(deep) == hash(nest(200_000))
        assert make.stats().interpreted == measure.stats().interpreted == 1
        try:
            are_equal(deep, make(200_000))
        except RecursionError:
            print("too deep")
    """
    assert run_python(WARMED, script) == "too deep\n"


def test_fork_after_a_pipeline():
    script = """
        rows = augury.from_items(range(20_000)).map(lambda n: spin(n % 9))
        expected = rows.collect()
        assert rows.last_run.native
        if (child := os.fork()) == 0:
            other = rows.map(str)
            os._exit(other.collect() != list(map(str, expected)) or not other.last_run.native)
        assert os.waitpid(child, 0)[1] == 0 and rows.collect() == expected
    """
    run_python(WARMED, script)


def test_spawned_workers_compile_what_is_pickled_to_them(tmp_path):
    (tmp_path / "work.py").write_text("""
import augury

@augury.jit(eager=True)
def digits(n):
    return len(str(n * n))

def run(function):
    return [function(n) for n in range(50)], function.stats().native > 0
""")
    script = f"""
        import multiprocessing, sys
        sys.path.insert(0, {str(tmp_path)!r})
        import work
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            assert pool.map(work.run, [work.digits] * 2) == [work.run(work.digits)] * 2
        assert work.digits.stats().native
    """
    run_python(script)


GROWTHS = {
    "one string": ("''", "held = 'ab' * (n if n < 100 else 400_000_000)"),
    "one list": ("[]", "held = [0] * (n if n < 100 else 10**9)"),
    "list": ("[]", "held.append(i + 0.5)"),
    "strings": ("[]", "held.append(str(i) * 100_000)"),
    "text": ("''", "held += 'abcdefgh' * 500_000"),
    "dict": ("{}", "held[i] = (i, i)"),
}


@pytest.mark.parametrize("name", GROWTHS)
def test_running_out_of_memory(name):
    start, step = GROWTHS[name]
    script = f"""
        import resource
        def grow(n):
            held = {start}
            for i in range(n):
                {step}
            return len(held)
        fast = warmed(grow, 9)
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 300_000_000, resource.RLIM_INFINITY))
        try:
            fast(10**17)
        except MemoryError:
            pass
        else:
            sys.exit("it has ended")
        assert fast(9) == grow(9)
    """
    run_python(WARMED, script)


@pytest.mark.parametrize("lines", [1500, 50_000], ids=["too many blocks", "too much bytecode"])
def test_a_huge_function_runs_plain(lines):
    script = f"""
        from oracle import define
        function = define("def f(x):\\n" + " x = x * 3 // 2 - 1\\n" * {lines} + " return x")
        fast = augury.jit(function, eager=True)
        assert [fast(2) for _ in range(3)] == [function(2)] * 3
        assert "too large" in str(fast.explain()) and fast.stats().interpreted == 3
    """
    run_python(WARMED, script)


IN_FLIGHT = {
    "loop": "fast(10**17)",
    "calls into CPython": "augury.jit(lambda: all(not time.sleep(1e-5) for _ in range(10**9)))()",
    "map": "fast.map([10**17] * 5000)",
    "pipeline": "endless_rows().count()",
    "compilations": "any(not warmed(eval(f'lambda x: x + {n}'), 1) for n in range(10**9))",
}


@pytest.mark.parametrize("name", IN_FLIGHT)
def test_the_interpreter_exits_with_work_in_flight(name):
    script = f"""
        fast = warmed(spin, 5)
        threading.Thread(target=lambda: {IN_FLIGHT[name]}, daemon=True).start()
        time.sleep(0.5)
        print("leaving")
    """
    assert run_python(WARMED, script) == "leaving\n"


@pytest.mark.parametrize("order", ["numba, pyarrow, augury", "augury, pyarrow, numba", "pyarrow, augury, numba"])
def test_other_users_of_llvm_and_of_allocators(order):
    pytest.importorskip("numba"), pytest.importorskip("pyarrow")
    script = """
        import pyarrow.compute
        fast, theirs = warmed(spin, 5), numba.njit(spin)
        assert theirs(50) == fast(50) == warmed(lambda n: spin(n), 5)(50)
        assert pyarrow.compute.sum(fast.map(pyarrow.array(range(99)))).as_py() == sum(map(theirs, range(99)))
    """
    run_python(f"import {order}", WARMED, script)


@pytest.mark.parametrize("core", ["ctrace", "pytrace", "sysmon"])
def test_coverage_sees_every_line(core, tmp_path):
    pytest.importorskip("coverage")
    (tmp_path / "measured.py").write_text("def sign(x):\n    if x < 0:\n        return -1\n    return 1\n")
    script = f"""
        import coverage
        sys.path.insert(0, {str(tmp_path)!r})
        import measured
        fast, measurement = warmed(measured.sign, 1), coverage.Coverage(data_file=None)
        measurement.start()
        assert fast.map([5] * 3000) == [fast(5)] * 3000
        measurement.stop()
        print(measurement.get_data().lines(measured.__file__))
    """
    assert sorted(eval(run_python(WARMED, script, COVERAGE_CORE=core))) == [2, 4]


MEASURING = """
    import gc
    def growth(work, count):
        def resident():
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        work(range(count // 5))
        before = resident()
        work(range(count))
        return resident() - before
"""


def test_memory_is_flat_over_ten_million_calls():
    script = """
        fast = warmed(lambda n, text: [text + str(n), n * 0.5, (n, text)], 1, "a")
        def work(numbers):
            for n in numbers:
                fast(n, "text")
        assert growth(work, 10_000_000) < 4 << 20 and fast.stats().native > 10_000_000
    """
    run_python(WARMED, MEASURING, script)


def test_memory_is_flat_over_ten_thousand_redefinitions():
    script = """
        def work(numbers):
            for n in numbers:
                # Every fiftieth has new machine code.
                exec(f"def f(x): return [x + {n if n % 50 == 0 else 0}, 'text']", names := {})
                warmed(names["f"], 1)
        assert growth(work, 10_000) < 8 << 20
    """
    run_python(WARMED, MEASURING, script)
