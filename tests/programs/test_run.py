"""`augury run` and `augury explain`, as processes."""

import py_compile
import re
import signal
import sys
import zipfile

import pytest

from program_support import AUGURY, run, write

SURROUNDINGS = """
    import atexit, sys, __main__
    print(sys.argv, sys.path, __name__, __package__, __file__, __spec__ and __spec__.name, type(__loader__), __doc__)
    print(sorted(globals()), vars(__main__) is globals(), type(__builtins__), sys.stdin.read(), sys.gettrace())
    atexit.register(print, "at exit")
"""

# When a sample finds hot code is a matter of luck, so these programs go on until one has.
UNTIL_COMPILED = """
    from augury import _native
    def finding(name):
        # The times, the counts and the refusals of the function of this name.
        return next((it[1:4] for it in _native.report_program() if it[0].co_name == name), ([0], [0], []))
    def until_compiled(name, item=None):
        while not finding(name)[1][0]:
            yield item
"""


def agree(folder, *arguments, **options):
    ending = run(folder, *AUGURY, "run", *arguments, **options)
    assert ending == run(folder, sys.executable, *arguments, **options)
    return ending


@pytest.mark.parametrize(
    "arguments",
    [["tool/cli.py"], ["./link.py"], ["-m", "tool.cli"], ["-mtool"], ["tool"], ["tool.zip"], ["cli.pyc"]],
    ids=lambda arguments: arguments[-1],
)
def test_the_surroundings_of_a_program(arguments, tmp_path):
    write(tmp_path, {"tool/__init__.py": "", "tool/cli.py": SURROUNDINGS, "tool/__main__.py": SURROUNDINGS})
    (tmp_path / "link.py").symlink_to("tool/cli.py")
    py_compile.compile(tmp_path / "tool/cli.py", tmp_path / "cli.pyc")
    with zipfile.ZipFile(tmp_path / "tool.zip", "w") as archive:
        archive.write(tmp_path / "tool/cli.py", "__main__.py")
    assert agree(tmp_path, *arguments, "--help", "-m", "a b", stdin="text").status == 0


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import sys; sys.exit(7)", 7),
        ("raise SystemExit('why')", 1),
        ("def f(): return 1 / 0\ntry: f()\nexcept Exception as error: raise KeyError(1) from error", 1),
        ("import sys; sys.excepthook = lambda *a: print(a[2].tb_frame.f_code.co_name, a[2].tb_lineno); 1 / 0", 1),
        ("x = (1,\nprint(x", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("file = open('/dev/stdout', 'w'); file.write('never closed')\ndef f(): pass", 0),
        ("import threading, time; threading.Thread(target=lambda: (time.sleep(0.05), print('late'))).start()", 0),
    ],
    ids=["status", "message", "chain", "hook", "syntax", "interrupt", "open file", "thread"],
)
@pytest.mark.parametrize("arguments", [["main.py"], ["-m", "main"]], ids=["script", "module"])
def test_the_end_of_a_program(source, status, arguments, tmp_path):
    write(tmp_path, {"main.py": source})
    assert agree(tmp_path, *arguments).status == status


@pytest.mark.parametrize("command", ["run", "explain"])
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "name a script"),
        (["-u", "x.py"], 2, "no option -u"),
        (["x.py"], 2, "can't open"),
        (["-m", "x"], 1, "No mod"),
    ],
)
def test_a_wrong_command_line(command, arguments, status, message, tmp_path):
    ending = run(tmp_path, *AUGURY, command, *arguments)
    assert ending.status == status and message in ending.errors and "Traceback" not in ending.errors


def test_samples_find_hot_loops_and_functions(tmp_path):
    main = """
        import os, sys, helper
        from probe import until_compiled
        totals = set()
        for _ in until_compiled("<module>"):
            total = 0
            for i in range(50_000):
                total += i * i % 7
            totals.add(total)
        print(totals, set(map(helper.fib, until_compiled("fib", 18))))
        if os.fork() == 0:
            print(set(map(helper.gcds, until_compiled("gcds", 300))))
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]), "llvmlite" in sys.modules, sys.gettrace())
        os.wait()
    """
    helper = """
        import math
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def gcds(n):
            return sum(math.gcd(n, k) for k in range(n))
    """
    write(tmp_path, {"main.py": main, "helper.py": helper, "probe.py": UNTIL_COMPILED})
    ending = run(tmp_path, sys.executable, "-u", "-m", "augury", "run", "main.py")
    assert ending.output == f"{ {sum(i * i % 7 for i in range(50_000))} } {{2584}}\n{{2600}}\n3 False None\n"
    assert ending.errors.endswith("ChildProcessError: [Errno 10] No child processes\n")


def test_an_installed_package_is_compiled_when_it_is_the_program(tmp_path):
    main = """
        from probe import until_compiled
        def count(n):
            return sum(k % 3 for k in range(n))
        print(set(map(count, until_compiled("count", 3000))))
    """
    write(tmp_path / "site-packages", {"tool/__init__.py": "", "tool/__main__.py": main, "probe.py": UNTIL_COMPILED})
    assert run(tmp_path / "site-packages", *AUGURY, "run", "-m", "tool") == (0, "{3000}\n", "")


def test_ctrl_c_stops_a_compiled_loop(tmp_path):
    main = """
        import os, signal, threading
        from probe import until_compiled
        def interrupt():
            for _ in until_compiled("<module>"):
                threading.Event().wait(0.05)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        count = 0
        while True: count += 1
    """
    write(tmp_path, {"main.py": main, "probe.py": UNTIL_COMPILED})
    ending = run(tmp_path, *AUGURY, "run", "main.py")
    assert ending.status == -signal.SIGINT
    assert re.findall(r'File ".*/(.*)", line (\d+)', ending.errors) == [("main.py", "10")]


def test_a_debugger_and_a_profiler_see_everything(tmp_path):
    main = """
        import sys
        events = [0]
        def count(*_):
            events[0] += 1
            return count
        def work(n):
            return [abs(k) for k in range(n)]
        for hook in sys.settrace, sys.setprofile:
            hook(count)
            for _ in range(300):
                work(500)
            hook(None)
        print(events)
    """
    write(tmp_path, {"main.py": main})
    assert agree(tmp_path, "main.py").status == 0


def test_cprofile_sees_every_call(tmp_path):
    main = """
        import cProfile
        def square(k):
            return k * k
        with cProfile.Profile() as profile:
            total = 0
            for k in range(1_000_000):
                total += square(k)
        print([entry.callcount for entry in profile.getstats() if getattr(entry.code, "co_name", "") == "square"])
    """
    write(tmp_path, {"main.py": main})
    assert agree(tmp_path, "main.py").output == "[1000000]\n"


def test_a_second_run_needs_no_llvm(tmp_path):
    main = """
        from probe import until_compiled
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        print(set(map(fib, until_compiled("fib", 12))))
    """
    write(tmp_path, {"main.py": main, "probe.py": UNTIL_COMPILED})
    without = "import sys, augury._cli; sys.executable = '/bin/false'; augury._cli.main()"
    for command in AUGURY, (sys.executable, "-c", without):
        assert run(tmp_path, *command, "run", "main.py", AUGURY_CACHE=str(tmp_path / "cache")) == (0, "{144}\n", "")


def test_explain_says_where_the_time_went_and_why(tmp_path):
    main = """
        import operator, sys, time, zlib
        from probe import finding, until_compiled
        def fib(n=25):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def checksums():
            for _ in range(200_000):
                zlib.adler32(b"text")
        def turns(started):
            yield from until_compiled("fib", fib)
            while not finding("checksums")[2]:
                yield checksums
            # The report leaves out what has a small share of the time.
            seconds = lambda function: sum(finding(function.__name__)[0])
            while seconds(least := min(fib, checksums, key=seconds)) < 0.1 * (time.monotonic() - started):
                yield least
        print(set(map(operator.call, turns(time.monotonic()))) - {None})
        sys.exit(5)
    """
    write(tmp_path, {"main.py": main, "probe.py": UNTIL_COMPILED})
    ending = run(tmp_path, *AUGURY, "explain", "main.py")
    assert (ending.status, ending.errors) == (5, "") and ending.output.startswith("{75025}\n\nmain.py took ")
    assert re.search(r"\d% +- +\d+\.\d\d s .* checksums \(main.py:6\)", ending.output)
    assert re.search(r"== fib: [\d,]+ entries into machine code", ending.output)
    assert "most of its operations need CPython" in ending.output and "zlib.adler32(bytes)" in ending.output
