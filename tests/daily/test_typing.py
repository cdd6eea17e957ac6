"""A type checker sees a function's own signature through `jit`."""

import os
import subprocess
import sys
from pathlib import Path

import augury

# Under --strict, an ignore that hides no such error is an error itself.
SAMPLE = """
from typing import assert_type
import augury

@augury.jit
def scale(text: str, /, times: int = 1, *, loud: bool = False) -> list[str]:
    return [text] * times

@augury.jit(eager=True, strict=True)
def halve(x: int) -> float:
    return x / 2

class Meter:
    @augury.jit
    def read(self, digits: int) -> str:
        return "0" * digits

    @staticmethod
    @augury.jit
    def zero(digits: int) -> int:
        return 0

    @classmethod
    @augury.jit
    def named(cls, name: str) -> bytes:
        return b""

class Gauge(Meter): ...

assert_type(scale("a", 2, loud=True), list[str])
assert_type(halve(x=1), float)
assert_type(halve.__wrapped__(1), float)
assert_type(halve.stats().native, int)
assert_type(list(map(halve, [1])), list[float])
assert_type(augury.jit(ord)("a"), int)
assert_type(Meter().read(1), str)
assert_type(Meter.read(Meter(), 1), str)
assert_type(Meter.zero(1), int)
assert_type(Meter().zero(1), int)
assert_type(Meter.named("a"), bytes)
assert_type(Meter().named("a"), bytes)
assert_type(Gauge().read(1), str)
assert_type(Gauge.named("a"), bytes)
scale(1)  # type: ignore[arg-type]
scale("a", quiet=True)  # type: ignore[call-arg]
halve()  # type: ignore[call-arg]
Meter().read("1")  # type: ignore[arg-type]
augury.jit(fast=True)  # type: ignore[call-overload]
augury.nonsense  # type: ignore[attr-defined]
"""


def test_mypy_keeps_the_signature(tmp_path):
    (tmp_path / "sample.py").write_text(SAMPLE)
    # The optional libraries have no part in this, and take long to read.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = true\nfollow_imports = silent\nno_site_packages = true\ncache_dir = /dev/null"
    )
    variables = os.environ | {"MYPYPATH": str(Path(augury.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "sample.py"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
