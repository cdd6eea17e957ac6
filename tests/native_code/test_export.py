"""`export`: the code that it writes, against CPython, and the files."""

import importlib
import math
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exported import Exported, needs_runtime

import augury
from augury import _backend

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 800.0, -800.0, 1e300, 5e-324, math.inf, -math.inf, math.nan]
INTS = [0, 1, -1, 2, -7, 63, 64, 1000, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
TEXTS = ["", "a", "  Two words ", "12", "x,y,,z", "Straße İ ǅ", "١٢", "😀 x"]
TABLE = np.arange(12.0).reshape(3, 4)[::-1, 1:]
RATES = {"a": 1.5, "12": 2.0}
NUMBER = re.compile(r"\d+")


@pytest.mark.parametrize("cpu", ["generic", "native"])
def test_four_algorithms_in_a_c_program(cpu, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    race = importlib.import_module("race_export")
    program = race.build(tmp_path, cpu)
    assert b"python" not in subprocess.check_output(["ldd", program]).replace(bytes(tmp_path), b"")
    for rows, dims in (60, 37), (5, 2):
        assert race.differences(program, race.make_inputs(rows, dims)) == []


@pytest.mark.parametrize(
    "expression",
    ["x / y", "math.sqrt(x) + math.exp(y)", "math.log(x) * math.sin(y)", "min(x, y) - abs(x)", "abs(x) ** y"],
)
def test_floats(expression, tmp_path):
    exported = Exported(eval(f"lambda x, y: {expression}"), "double(double, double)", tmp_path)
    exported.compare(*[(x, y) for x in FLOATS for y in FLOATS])


@pytest.mark.parametrize("expression", ["a + b", "a * b", "a // b", "a % b", "a << b % 70", "a >> b", "-a", "abs(a)"])
def test_an_int_is_exact_or_an_overflow(expression, tmp_path):
    exported = Exported(eval(f"lambda a, b: {expression}"), "int64(int64, int64)", tmp_path)
    for case in [(a, b) for a in INTS for b in INTS]:
        expected, got = exported.in_cpython(*case), exported(*case)
        is_too_large = isinstance(expected, int) and not -(2**63) <= expected < 2**63
        assert got == ("OverflowError" if is_too_large else expected) or case == (-(2**63), -1), case


@pytest.mark.parametrize("kind", ["int8", "uint8", "short", "unsigned", "uint64"])
def test_a_result_that_does_not_fit(kind, tmp_path):
    exported = Exported(lambda a: a, f"{kind}(int64)", tmp_path)
    least, greatest = exported.signature.results[0].bounds()
    for number in INTS:
        assert exported(number) == (number if least <= number <= greatest else "OverflowError")


def collatz(n):
    steps = 0
    while n != 1:
        if n < 1:
            raise ValueError(f"{n} is not positive")
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def fibonacci(n):
    if n < 0:
        raise AssertionError
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def safe_ratio(a, b, default=-1.0):
    try:
        return a / b, True
    except ZeroDivisionError:
        return default, False


def smooth(values, out):
    for i in range(len(out)):
        out[i] = (values[i - 1] + values[i] + values[i + 1]) / 3


def scaled(matrix, factor):
    return matrix * factor + matrix[:, 0].sum() + matrix.max(axis=0) - (matrix[:, 1] * 3).mean()


def until_zero(items):
    count = 0
    while items[count]:
        count += 1
    return count


def vowels(text):
    return sum(1 for letter in text if letter in "aeiou")


def commonest(text):
    counts = {}
    for word in text.lower().split():
        counts[word] = counts.get(word, 0) + 1
    return max(counts, key=counts.get)


def divisors(n):
    return [d for d in range(1, n + 1) if n % d == 0]


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def norm(self):
        return math.sqrt(self.x * self.x + self.y * self.y)


ORIGIN = Point(1.0, 2.0)


def turns_float(values):
    level = values[0]
    for value in values:
        if value > 2:
            level -= 0.5
    return float(level)


WITHOUT_RUNTIME = {
    "class": (lambda x: Point(x, ORIGIN.y).norm() + ORIGIN.norm(), "double(double)", FLOATS),
    "mask": (lambda values: values[values > 2], "int64[:](const int64[:])", [np.arange(9)]),
    "loop": (collatz, "int(int)", [1, 27, 0]),
    "handler": (safe_ratio, "(double, bool)(double, double)", [(1.0, 4.0), (1.0, 0.0)]),
    "stores": (smooth, "void(const double[:], double[:])", [(np.arange(40.0), np.zeros(n)) for n in (0, 39, 45)]),
    "new array": (lambda matrix: matrix.T[0] * matrix[0, 1], "double[:](const double[:, 3])", [np.eye(3) + 0.1]),
    "global array": (lambda i, j: TABLE[i, j], "double(int, int)", [(0, 0), (-1, 2), (3, 0)]),
    "pointer": (until_zero, "size_t(const int32*)", [np.array([3, 1, 0], "i4")]),
    "rounding": (lambda x: round(x) + int(x), "int64(double)", [2.5, -7.9, math.nan, math.inf]),
    "builtin": (math.cos, "double(double)", FLOATS),
    "same text": (lambda text: text, "str(str)", TEXTS),
}
WITH_RUNTIME = {
    "reductions": (scaled, "double[:, :](const double[:, 3], double)", [(np.linspace(0, 1, 9000).reshape(-1, 3), 0.1)]),
    "int turns float": (turns_float, "double(const int64[:])", [np.arange(n) for n in (0, 2, 9)]),
    "extremes": (lambda it: max(it) - min(it), "double(const double[:])", [np.array(FLOATS[n:]) for n in (0, 13, 14)]),
    "recursion": (fibonacci, "long(long)", [0, 15, -1]),
    "letters": (vowels, "int(const char*)", TEXTS),
    "methods": (lambda text: text.strip().title() + "!", "str(str)", TEXTS),
    "parsing": (lambda text: int(text), "int64(str)", TEXTS),
    "dict": (commonest, "str(str)", [*TEXTS, "b a B"]),
    "global dict": (lambda key: RATES[key], "double(str)", TEXTS),
    "regex": (lambda text: NUMBER.sub("#", text), "str(str)", TEXTS),
    "format": (lambda x, n: f"{x:.2f}/{n}", "const char*(double, int)", [(x, 3) for x in FLOATS]),
    "bytes": (lambda data: data[::-1], "bytes(bytes)", [b"", b"\0\xffa"]),
    "list": (divisors, "int32[:](int)", [0, 360]),
    "float modulo": (lambda x, y: x % y + x // y, "double(double, double)", [(x, y) for x in FLOATS for y in FLOATS]),
}


@pytest.mark.parametrize("name", [*WITHOUT_RUNTIME, *(pytest.param(it, marks=needs_runtime) for it in WITH_RUNTIME)])
def test_agrees_with_cpython(name, tmp_path):
    function, signature, cases = (WITHOUT_RUNTIME | WITH_RUNTIME)[name]
    Exported(function, signature, tmp_path).compare(*cases)


@needs_runtime
def test_runaway_recursion_is_a_status(tmp_path):
    def down(n):
        return down(n + 1) + 1 if n else 0

    assert Exported(down, "int64(int64)", tmp_path)(1) == "RecursionError"


def test_a_string_must_be_utf_8(tmp_path):
    exported = Exported(lambda text: text, "str(str)", tmp_path)
    for data in b"\xff", b"abcdefgh\xc3", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90\x80\x80":
        assert exported(data) == "ValueError"


def prints(x):
    if x < 0:
        print(x)
    return x


def draws(x):
    y = x + 1
    return y * random.random()


def writes_global(x):
    x += 1
    TABLE[0, 0] = x
    return x


def keeps_points(x):
    points = []
    points += [Point(x, i) for i in range(int(x))]
    return x


def gives_text(x):
    x += 1
    return "text"


@pytest.mark.parametrize(
    ("function", "reason"),
    [(prints, "print"), (draws, "random"), (writes_global, "a global"), (gives_text, "signature asks for")]
    + [(keeps_points, "only CPython")],
)
def test_a_refusal_has_line_and_reason(function, reason, tmp_path):
    with pytest.raises(augury.NotNative, match=f"line {function.__code__.co_firstlineno + 2} of .*{reason}"):
        augury.export(function, "double(double)", tmp_path / "f.o")
    assert not list(tmp_path.iterdir())


def test_llvm_ir_and_a_header_from_annotations(tmp_path):
    def mean_of(new: "const double[:]", scale: float) -> float:  # noqa: F722
        """Neither */ nor a backslash may end this comment. \\"""
        return new.mean() * scale

    written = augury.export(mean_of, tmp_path / "mean.ll")
    assert written == [tmp_path / "mean.ll", tmp_path / "mean.h"]
    (tmp_path / "mean.o").write_bytes(_backend.compile_unit(written[0].read_text(), True))
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "mean.h"
        int main() {
            double values[] = {1, 2, 6}, result;
            augury_status status = mean_of(values, 3, 0.5, &result);
            std::printf("%s %g %s", augury_status_name(status), result,
                        augury_status_name(mean_of(values, -1, 1, &result)));
        }
    """)
    subprocess.run(["g++", "-Wall", "-Wextra", "-Werror", "main.cpp", "mean.o", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"], text=True) == "Ok 1.5 ValueError"


@needs_runtime
def test_two_functions_with_the_runtime_in_one_program(tmp_path):
    augury.export(vowels, "int(const char*)", tmp_path / "vowels.o")
    written = augury.export(commonest, "char*(const char*)", tmp_path / "commonest.ll")
    assert [path.name for path in written] == ["commonest.ll", "augury_runtime.o", "commonest.h"]
    (tmp_path / "commonest.o").write_bytes(_backend.compile_unit(written[0].read_text(), True))
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "commonest.h"
        #include "vowels.h"
        int main(void) {
            char *word;
            int count;
            return commonest("Été one ÉTÉ", &word) || vowels("banana", &count) || printf("%s %d", word, count) < 0;
        }
    """)
    subprocess.run(["gcc", "main.c", *tmp_path.glob("*.o"), "-lm", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"]).decode() == "été 3"


@pytest.mark.parametrize(
    ("signature", "file", "options", "error", "message"),
    [
        ("int(int)", "f.so", {}, ValueError, r"ends in \.ll or \.o"),
        ("int int", "f.o", {}, ValueError, "not a signature"),
        ("int(quad)", "f.o", {}, ValueError, "'quad' is not a type"),
        ("int(int, int)", "f.o", {}, TypeError, "cannot be called as"),
        ("double*(int)", "f.o", {}, TypeError, "cannot have a result"),
        (None, "f.o", {}, TypeError, "has no annotation"),
        ("int(int)", "f.o", {"name": "a b"}, ValueError, "cannot name a function"),
        ("int(int)", "f.o", {"name": "exp"}, ValueError, "C library has"),
        ("int(int)", "f.o", {"cpu": "z80"}, ValueError, "cpu must be"),
        ("int(int)", "missing/f.o", {}, FileNotFoundError, "does not exist"),
        ("int(int)", "own.o", {}, FileExistsError, "not written by export"),
    ],
)
def test_bad_arguments(signature, file, options, error, message, tmp_path):
    (tmp_path / "own.h").write_text("int own;")
    with pytest.raises(error, match=message):
        augury.export(collatz, signature, tmp_path / file, **options)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"own.h": "int own;"}
