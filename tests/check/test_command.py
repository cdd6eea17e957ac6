"""`augury check` on files and folders: what it reads, what it prints, and what one module knows of another."""

import json
import os
import re
from pathlib import Path

import pytest

from augury._check import warnings_in
from child import run_augury


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


def lines(*paths):
    return [str(warning) for warning in warnings_in(paths)]


def test_the_example_in_the_manual(write):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    source, output = re.search(
        r"```python\n(# shapes.py.*?)```.*?\$ augury check shapes.py\n(.*?)```", manual, re.S
    ).groups()
    write({"shapes.py": source})
    done = run_augury("check", "shapes.py")
    assert (done.returncode, done.stdout, done.stderr) == (1, output, "")


def test_json(write):
    write({"bad.py": "é = 'é'; x\n", "good.py": "x = 1\n"})
    done = run_augury("check", "bad.py", "--format", "json", "good.py")
    warning = {"file": "bad.py", "line": 1, "column": 10, "message": "name 'x' is not defined", "error": "NameError"}
    assert (done.returncode, json.loads(done.stdout)) == (1, [warning])
    done = run_augury("check", "--format=json", "good.py")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])


def test_nothing_of_the_users_is_run(write):
    effect = "open('ran', 'w')\n"
    calls = """import helper\nexec("open('ran', 'w')")\nmax(["open('ran', 'w')"], key=eval)\n"""
    write({"main.py": effect + calls, "helper.py": effect, "ast.py": effect, "argparse.py": effect})
    done = run_augury("check", ".")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not os.path.exists("ran") and not os.path.exists("__pycache__")


def test_a_path_that_cannot_be_checked_does_not_stop_the_others(write):
    write({"bad.py": "x\n", "empty/notes.txt": ""})
    done = run_augury("check", "absent.py", "empty", "bad.py")
    assert (done.returncode, done.stdout) == (2, "bad.py:1:1: name 'x' is not defined\n")
    assert done.stderr.splitlines() == [
        "augury check: empty: there is no *.py file in this folder",
        "augury check: absent.py: cannot be read: No such file or directory",
    ]


def test_a_folder_is_searched_in_order_without_what_is_not_the_users(write):
    names = ["b.py", "a/c.py", "a.py", ".git/d.py", "env/e.py", "env/pyvenv.cfg", "notes.txt", "script"]
    write(dict.fromkeys(names, "x\n"))
    os.mkfifo("pipe.py")
    os.symlink(".", "loop")
    assert [each.file for each in warnings_in([".", "b.py", "script"])] == ["a.py", "b.py", "a/c.py", "script"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"\xef\xbb\xbfx\r\n", "1:1: name 'x' is not defined"),
        (b"pass\rx\r", "2:1: name 'x' is not defined"),
        (b"\x0c\n'\xe2\x80\xa8'; x", "2:6: name 'x' is not defined"),
        (b"# coding: latin-1\n'\xe9'; x\n", "2:6: name 'x' is not defined"),
        (b"\n\n'caf\xe9'\n", "3:5: byte 0xe9 is not valid utf-8: save the file as UTF-8"),
        (b"'caf\xe9'\n", "1:5: byte 0xe9 is not valid utf-8: save the file as UTF-8"),
        (b"# coding: klingon\n", "1:1: unknown encoding: klingon"),
        ("x\n".encode("utf-16"), "1:1: Python cannot read UTF-16"),
        (b"\n\0", "2:1: there is a null byte"),
        (b"\nx = (\n", "2:5: syntax error in Python 3."),
        (b"\nreturn\n", "2:1: syntax error in Python 3."),
    ],
)
def test_encodings_and_syntax(write, content, expected):
    write({"a.py": content})
    [line] = lines("a.py")
    assert line.startswith(f"a.py:{expected}")


def test_code_that_is_too_deep_to_parse(write):
    write({"a.py": "-" * 100_000 + "1"})
    assert lines("a.py") == ["a.py: the code is nested too deeply to parse"]


def test_an_odd_file_name_stays_on_one_line(write):
    write({os.fsdecode(b"a\n\xff.py"): "x"})
    assert run_augury("check", ".").stdout == "a\\n\\udcff.py:1:1: name 'x' is not defined\n"


def test_a_sibling_is_known_and_not_reported_on(write):
    main = "import helper\nfrom helper import pair, absent\nhelper.pair()\na, b, c = pair(1)\nhelper.other\nhelper()\n"
    write({"main.py": main, "helper.py": "def pair(x):\n    return x, x\ndef broken():\n    missing\n"})
    assert lines("main.py") == [
        "main.py:2:26: cannot import name 'absent' from 'helper'",
        "main.py:3:1: pair() missing 1 required positional argument: 'x'",
        "main.py:4:1: not enough values to unpack (expected 3, got 2)",
        "main.py:5:1: module 'helper' has no attribute 'other'",
        "main.py:6:1: 'module' object is not callable",
    ]


def test_packages_and_circular_imports(write):
    write(
        {
            "app/__init__.py": "from .shapes import Square\nshapes.Square\n",
            "app/shapes.py": "import app.tools.use\nclass Square:\n    def __init__(self, side): pass\n",
            "app/tools/__init__.py": "",
            "app/tools/use.py": "import app\ndef f():\n from .. import Square\n Square()\n app.shapes.Square()\n",
        }
    )
    assert [(each.file, each.line) for each in warnings_in(["app"])] == [("app/tools/use.py", n) for n in (4, 5)]


def test_what_another_module_may_do_is_allowed_for(write):
    write(
        {
            "config.py": "hook = None\nlimit = ''\ndef f():\n    return hook(), limit + 1, injected\n",
            "main.py": "import config, broken, lazy, filled\n"
            "config.limit = config.injected = 1\nbroken.f(), lazy.anything, filled.x\n",
            "filled.py": "import filled\ndef add(name):\n    setattr(filled, name, 1)\n",
            "broken.py": "def f(:\n",
            "lazy.py": "def __getattr__(name): pass\n",
        }
    )
    assert lines("config.py", "main.py") == []


def test_what_an_imported_module_installs_is_known_without_checking_it(write):
    write(
        {
            "main.py": "import setup, magic\nshout(magic.anything)\n",
            "setup.py": "import builtins\nbuiltins.shout = print\n",
            "magic/__init__.py": "from . import fill\n",
            "magic/fill.py": "import sys\nfill_in(sys.modules['magic'])\n",
        }
    )
    assert lines("main.py") == []
