"""The frame of the command line."""

import re
import sys

import pytest

from child import run_augury, run_python


def test_help_lists_the_commands():
    done = run_augury("--help")
    assert done.returncode == 0 and "\n  cache " in done.stdout


def test_the_version():
    assert re.fullmatch(r"augury \d+\.\d+\.\d+\n", run_augury("--version").stdout)


@pytest.mark.parametrize("arguments", [[], ["nonsense"], ["cache"], ["cache", "nonsense"]])
def test_a_wrong_command_shows_the_usage(arguments):
    done = run_augury(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and "usage: augury" in done.stderr


@pytest.mark.parametrize("command", ["cache info", "check main.py", "build --help", "run main.py", "explain main.py"])
def test_no_file_of_the_current_folder_is_taken_for_a_standard_module(command, tmp_path):
    # Python itself needs these for `-m`.
    own = run_python("import runpy, sys; print(*sys.modules)").split()
    for name in sys.stdlib_module_names.difference(own):
        (tmp_path / f"{name}.py").write_text(f"print('shadow of {name}')")
    (tmp_path / "main.py").write_text("total = 0\nfor n in range(3_000_000): total += n\n")
    done = run_augury(*command.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "") and "shadow" not in done.stdout


def test_a_cache_that_is_off_says_so():
    assert "switched off" in run_augury("cache", "info", AUGURY_CACHE="0").stdout


def test_nothing_slow_is_imported_on_the_way_to_a_command():
    script = """
        import sys
        before = set(sys.modules)
        import augury._cli
        print({"argparse", "importlib", "typing", "threading"} & sys.modules.keys() - before)
    """
    assert run_python(script) == "set()\n"
