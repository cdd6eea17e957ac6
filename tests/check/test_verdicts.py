"""What gets a warning and what does not. CPython is the oracle: each program is also run."""

import sys
import traceback
from pathlib import Path

import pytest

from augury._check import warnings_in


def programs(name):
    _, *cases = Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n== ")
    return [pytest.param(source + "\n", id=title) for title, _, source in (case.partition("\n") for case in cases)]


def check(source, folder):
    (folder / "program.py").write_text(source, encoding="utf-8")
    return warnings_in([folder / "program.py"])


def run(source):
    exec(compile(source, "<program>", "exec"), {"__name__": __name__})


@pytest.mark.parametrize("source", programs("failing.txt"))
def test_what_must_fail_gets_one_warning(source, tmp_path):
    [marked] = [number for number, line in enumerate(source.splitlines(), 1) if line.endswith("#!")]
    with pytest.raises(Exception) as raised:
        run(source)
    assert marked in [frame.lineno for frame in traceback.extract_tb(raised.tb) if frame.filename == "<program>"]
    assert [(each.line, each.error) for each in check(source, tmp_path)] == [(marked, raised.type.__name__)]


@pytest.mark.parametrize("source", programs("passing.txt"))
def test_what_works_gets_none(source, tmp_path):
    run(source)
    assert check(source, tmp_path) == []


@pytest.mark.parametrize("call", ["f()", "f(1)", "f(1, 2)", "f(1, 2, 3)", "f(1, 2, 3, 4, 5, e=1)", "f(1, 2, 3, a=1)"])
def test_wrong_arguments_are_worded_much_as_cpython_does(call, tmp_path):
    source = f"def f(a, b, c, d=1, *, e): pass\n{call}"
    with pytest.raises(TypeError) as raised:
        run(source)
    [warning] = check(source, tmp_path)
    assert warning.message.removesuffix(" were given") in str(raised.value)


def test_each_mistake_gets_a_warning_and_what_follows_from_it_gets_none(tmp_path):
    source = "x = missing\nx + 1\ny = None\nif x:\n    y = 1 + ''\ny.z\nlen(1)\n"
    assert [each.line for each in check(source, tmp_path)] == [1, 5, 7]


def test_a_flag_that_is_off_does_not_hide_a_misspelt_name(tmp_path):
    assert [each.line for each in check("verbose = False\nif verbose:\n    pirnt(1)\n", tmp_path)] == [3]


def test_a_catch_all_around_the_program_does_not_hide_its_mistakes(tmp_path):
    source = "def main():\n    missing\ntry:\n    main()\nexcept Exception:\n    pass\n"
    assert [each.line for each in check(source, tmp_path)] == [2]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in 3.12")
def test_type_parameters(tmp_path):
    source = """
type Pair[T] = tuple[T, Later]
class Box[T, *Ts, **P](list[T]):
    item: T
    def get[U](self, other: U) -> T | U:
        return [T for _ in Ts], U, P
    def hide[__V](self, other: __V): pass
def first[T: Later](xs: list[T]) -> T:
    return T, Pair
Box().get(1), first([])
first()
"""
    with pytest.raises(TypeError, match="first"):
        run(source)
    assert [each.line for each in check(source, tmp_path)] == [11]


def test_long_chains_and_deep_loops_are_checked(tmp_path):
    chain = "def f(x):\n    if x == 0: pass\n" + "".join(f"    elif x == {n}: y = {n}\n" for n in range(500))
    loops = "".join(f"{' ' * n}for i{n} in range(2):\n{' ' * n} x = (x, x)\n" for n in range(18))
    source = f"{chain}x = {' + '.join(['1'] * 500)}\n{loops}missing\n"
    assert [each.error for each in check(source, tmp_path)] == ["NameError"]


@pytest.mark.parametrize("module", ["argparse", "collections", "dataclasses", "enum", "fractions", "json", "tarfile"])
def test_the_standard_library_gets_none(module):
    assert warnings_in([__import__(module).__file__]) == []
