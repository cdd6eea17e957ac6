"""The benchmarks' functions agree with CPython on all their cases, dirty ones included."""

import importlib.util
import sys
from pathlib import Path

import pytest

from oracle import check, check_under_stress, stress

FOLDER = Path(__file__).parents[1] / "benchmarks" / "workloads"


def functions_of(name):
    spec = importlib.util.spec_from_file_location(f"workload_{name}", FOLDER / f"{name}.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    names = {id(value): name for name, value in vars(module).items()}
    return [pytest.param(function, cases, id=names[id(function)]) for function, cases in module.CASES]


@pytest.mark.parametrize(("function", "cases"), functions_of("loops") + functions_of("pitfalls"))
def test_loops_and_pitfalls(function, cases):
    check_under_stress(function, *cases, native=False)


@pytest.mark.parametrize(("function", "cases"), functions_of("udfs"))
def test_udfs(function, cases):
    stress(function, check(function, *cases, native=False), cases[:5])
