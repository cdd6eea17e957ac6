"""The benchmarks' scientific kernels agree with CPython at a small size, in machine code."""

import importlib.util
from pathlib import Path

import pytest

from oracle import check

spec = importlib.util.spec_from_file_location("science", Path(__file__).parents[2] / "benchmarks/workloads/science.py")
science = importlib.util.module_from_spec(spec)
spec.loader.exec_module(science)

KERNELS = science.KERNELS | science.PARALLEL_KERNELS
CALLS_NUMPY = {"row_norms"}
"""A sum along an axis has no native form."""


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name):
    function, make_args, _ = KERNELS[name]
    check(function, make_args(16), make_args(32), native=name not in CALLS_NUMPY)
