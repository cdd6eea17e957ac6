"""`augury build`, and its executables."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from augury._build import BuildError, linking
from augury._build.sources import Sources
from program_support import AUGURY, run, write


@pytest.fixture(autouse=True)
def libpython():
    """Some distributions of Python come without one. Debian's, on which everything is tested, must have it."""
    try:
        linking._libraries()
    except BuildError as error:
        if os.environ.get("CI") and sys.version_info[:2] == (3, 11):
            raise
        pytest.skip(str(error))


# With "counts" among the arguments, a program says which code has entered machine code.
COUNTS = """
    import atexit, sys
    def show():
        native = sys.modules["augury._native"]
        print(sorted(code.co_name for code, _, counts, *_ in native.report_program() if counts[0]), file=sys.stderr)
        assert "llvmlite" not in sys.modules
    if "counts" in sys.argv:
        atexit.register(show)
"""

PROGRAM = {
    "source/main.py": """
        import sys, zlib, counts
        from shapes import Square
        from shapes.measure import fib
        SCALE = 2**3
        size = int(sys.argv[1]) if sys.argv[1:] else 300
        total = 0
        for i in range(size):
            total += Square(i).area * SCALE % size
        print(total, sum(map(fib, range(size % 9 + 9))), eval("size + 1"), zlib.crc32(b"a"), sys.argv[1:], __name__)
        if "odd" in sys.argv:
            for i in range(size):
                total += Square(i / 3).area
            print(total, fib(9.5), __import__("shapes." + "rare").rare.NAME)
        if "fail" in sys.argv:
            print([fib(n) for n in [5, None]])
        sys.exit(size % 100)
    """,
    "source/counts.py": COUNTS,
    "source/shapes/__init__.py": "from .square import Square",
    "source/shapes/square.py": """
        class Square:
            def __init__(self, side):
                self.side = side
            @property
            def area(self):
                return self.side * self.side
    """,
    "source/shapes/measure.py": "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)",
    "source/shapes/rare.py": "NAME = 'rare'",
}
CASES = [["1234"], ["777", "odd", "-c"], ["8", "fail"]]


def build(folder, *arguments, **variables):
    ending = run(folder, *AUGURY, "build", *arguments, **variables)
    assert ending.status == 0, ending.errors
    return ending


def run_alone(folder, *command, **variables):
    return run(folder, *command, **{"PYTHONPATH": ""} | variables)


@pytest.mark.parametrize("training", [["--train", "200"], []], ids=["trained", "untrained"])
def test_an_executable_does_what_its_script_does(training, tmp_path):
    write(tmp_path, PROGRAM)
    expected = [run(tmp_path, sys.executable, "source/main.py", *case) for case in CASES]
    assert ("__main__" in build(tmp_path, "source/main.py", "-o", "app", *training).output) == bool(training)
    assert [run_alone(tmp_path, "./app", *case) for case in CASES] == expected
    shutil.rmtree(tmp_path / "source")
    assert run_alone(tmp_path, "./app", *CASES[1]) == expected[1]
    # The size is another than in training, so it must not have been compiled in.
    assert run_alone(tmp_path, "./app", "4321", "counts").errors == "['<module>', 'fib']\n"
    if "avx2" in Path("/proc/cpuinfo").read_text():
        # This makes it take the processor for one without wide vectors.
        narrow = run_alone(tmp_path, "./app", "4321", "counts", AUGURY_LANES="2")
        assert narrow == run_alone(tmp_path, "./app", "4321", "counts")._replace(errors="[]\n")


def test_without_training_the_script_has_no_effects(tmp_path):
    main = """
        import counts, os, shutil, socket, subprocess, sys, threading
        def attempt(action):
            try:
                action()
            except OSError:
                pass
        print("output"), print("errors", file=sys.stderr)
        for action in [
            lambda: open("new", "w"),
            lambda: open("kept", "a").write("more"),
            lambda: os.open("kept", os.O_RDONLY | os.O_TRUNC),
            lambda: os.chmod("kept", 0o400),
            lambda: os.rename("kept", "moved"),
            lambda: os.mkdir("folder"),
            lambda: os.system("touch by-shell"),
            lambda: subprocess.run(["touch", "by-child"]),
            lambda: socket.socket(socket.AF_UNIX).bind("socket"),
            lambda: open("pipe").read(),
            lambda: os.remove("kept"),
        ] * ("counts" not in sys.argv):
            thread = threading.Thread(target=attempt, args=[action])
            thread.start(), thread.join()
        total = 0
        while total < 3_000_000 or "counts" not in sys.argv:
            total += 1
    """
    write(tmp_path, {"main.py": main, "counts.py": COUNTS, "kept": "text"})
    os.mkfifo(tmp_path / "pipe")
    before = (tmp_path / "kept").stat()
    ending = build(tmp_path, "main.py", PYTHONDONTWRITEBYTECODE="")
    assert "output" not in ending.output and "errors" not in ending.errors
    assert {path.name for path in tmp_path.iterdir()} == {"main.py", "counts.py", "kept", "pipe", "main"}
    assert (tmp_path / "kept").stat() == before
    assert run_alone(tmp_path, "./main", "counts") == (0, "output\n", "errors\n['<module>']\n")


def test_code_is_not_used_where_what_it_relies_on_differs(tmp_path):
    main = """
        import counts, sys
        class Settings:
            step = int(sys.argv[1])
        if sys.argv[1] == "7":
            class Item:
                __slots__ = "other", "value"
        else:
            class Item:
                __slots__ = "value", "other"
        def work(item, n):
            total = 0
            for _ in range(n):
                total += item.value * Settings.step
            return total
        item = Item()
        item.value, item.other = 2, 100
        print(sum(map(work, [item] * 3, [300, 300, 100_000])))
    """
    write(tmp_path, {"main.py": main, "counts.py": COUNTS})
    build(tmp_path, "main.py", "--train", "3")
    assert run_alone(tmp_path, "./main", "3", "counts") == (0, "603600\n", "['work']\n")
    for step in 5, 7:
        assert run_alone(tmp_path, "./main", str(step)) == (0, f"{201200 * step}\n", "")


def test_warnings_are_shown_and_the_program_still_raises(tmp_path):
    name = 'it\'s "odd" $(x).py'
    write(tmp_path, {name: "import broken\n", "broken.py": "print('before')\na, b = 1, 2, 3\n"})
    assert "broken.py:2:1: too many values" in build(tmp_path, name, "-o", "a b,c").errors
    assert run_alone(tmp_path, "./a b,c") == run(tmp_path, sys.executable, name)


def test_a_standalone_folder_uses_nothing_of_the_installation(tmp_path):
    main = """
        import counts, hashlib, sqlite3, sys, tqdm
        total = 0
        for i in range(3_000_000):
            total += i
        print(total, hashlib.sha1(b"").hexdigest(), sqlite3.connect(":memory:").execute("select 1").fetchall())
        if "counts" in sys.argv:
            mapped = [line.split()[-1] for line in open("/proc/self/maps") if ".so" in line]
            print(*[getattr(module, "__file__", None) or "" for module in sys.modules.values()], *mapped, *sys.path)
    """
    write(tmp_path, {"main.py": main, "counts.py": COUNTS})
    (tmp_path / "app").mkdir()
    build(tmp_path, "main.py", "-o", "app", "--standalone", "--train", "")
    (tmp_path / "app").rename(tmp_path / "moved")
    ending = run_alone(tmp_path, "moved/app", "counts", PYTHONHOME="/nowhere")
    first, files = ending.output.splitlines()
    assert (first + "\n", ending.errors) == (run(tmp_path, sys.executable, "main.py").output, "['<module>']\n")
    foreign = {Path(file).name.partition(".")[0] for file in files.split() if not file.startswith(str(tmp_path))}
    assert foreign <= {"ld-linux-x86-64", "libc", "libm", "libdl", "libpthread", "librt", "libutil"}


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["none.py"], {}, "there is no script"),
        (["bad.py"], {}, "bad.py:1:5: '(' was never closed"),
        (["main.py", "-o", "main.py"], {}, "is, or holds, a source file"),
        (["main.py", "-o", ".", "--standalone"], {}, "is, or holds, a source file"),
        (["main.py", "-o", "data"], {}, "is a folder"),
        (["main.py", "-o", "data", "--standalone"], {}, "not just what an earlier build made"),
        (["main.py", "-o", "no/where"], {}, "there is no folder"),
        (["main.py", "--train", "'"], {}, "No closing quotation"),
        (["main.py"], {"PATH": "", "CC": ""}, "Install gcc or clang"),
        (["main.py"], {"CC": "no-such-cc"}, "CC names no-such-cc"),
        (["main.py"], {"CC": "false"}, "could not link"),
    ],
)
def test_a_build_that_fails_says_why_and_changes_nothing(arguments, variables, message, tmp_path):
    files = {"main.py": "pass", "bad.py": "x = (", "data/precious": "text", "main": "an earlier build"}
    write(tmp_path, files)
    ending = run(tmp_path, *AUGURY, "build", *arguments, **variables)
    assert ending.status in (1, 2) and message in ending.errors and "Traceback" not in ending.errors
    assert {str(it.relative_to(tmp_path)): it.read_text() for it in tmp_path.rglob("*") if it.is_file()} == files


def test_libpython_is_looked_for_as_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sysconfig, "get_config_var", lambda name: str(tmp_path / name))
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    with pytest.raises(BuildError, match=r"there is no libpython.* install libpython"):
        linking._libraries()
    names = [f"LIBDIR/libpython{linking.VERSION}.so", f"lib/libpython{linking.VERSION}.a"]
    write(tmp_path, dict.fromkeys(names, ""))
    assert linking._libraries() == [tmp_path / name for name in reversed(names)]


def test_only_what_is_computed_from_constants_is_compiled_in(tmp_path):
    main = """
        import math, sys
        WIDTH = 80
        AREA, ROOT = WIDTH * 2, math.sqrt(WIDTH)
        given = int(sys.argv[1])
        twice = given * 2
        again = 1
        again += 1
        changed = 0
        def change():
            global changed
    """
    write(tmp_path, {"main.py": main})
    assert set(Sources(tmp_path / "main.py").varying["__main__"]) - {"math", "sys"} == {
        "given",
        "twice",
        "again",
        "changed",
    }
