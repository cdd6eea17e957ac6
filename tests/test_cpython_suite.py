"""CPython's own tests of the language, from the installed `test` package, with each method under `jit`."""

import gc
import importlib
import os
import sys
import types
import unittest
import warnings

import pytest

import augury

MODULES = """test_grammar test_exceptions test_generators test_scope test_yield_from test_long test_float test_math
    test_list test_dict test_iter test_class test_re""".split()
MODULES += ["test_unicode" if sys.version_info < (3, 13) else "test_str"]

ALLOWED_DIFFERENCES = {
    "test_unicode.UnicodeTest.test_replace_id": "the identity of equal strings",
    "test_str.StrTest.test_replace_id": "the identity of equal strings",
}
"""From "module.Class.method" to the documented difference from CPython that the method observes."""

# The first run shows the types, the second is compiled, and the third follows any exit that the second took.
RUNS = 3


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """These tests collect garbage hundreds of times, and need not walk all that other tests imported."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def collect():
    for name in MODULES:
        try:
            with warnings.catch_warnings(action="ignore"):
                module = importlib.import_module(f"test.{name}")
        except ImportError as error:
            if os.environ.get("CI") and sys.version_info[:2] == (3, 11):
                raise
            reason = f"{error}: CPython's tests are packaged apart, on Debian as libpython3.X-testsuite"
            yield pytest.param(None, None, id=name, marks=pytest.mark.skip(reason=reason))
            continue
        classes = [it for it in vars(module).values() if isinstance(it, type) and issubclass(it, unittest.TestCase)]
        for case_class in classes:
            for method in unittest.defaultTestLoader.getTestCaseNames(case_class):
                full_name = f"{name}.{case_class.__name__}.{method}"
                reason = ALLOWED_DIFFERENCES.get(full_name)
                marks = [pytest.mark.skip(reason=reason)] if reason else []
                yield pytest.param(case_class, method, id=full_name, marks=marks)


def run(case_class, method, function):
    case, result = case_class(method), unittest.TestResult()
    setattr(case, method, types.MethodType(function, case))
    # These tests expect the filters that unittest's runner sets.
    with warnings.catch_warnings(record=True, action="default"):
        unittest.TestSuite([case]).run(result)
    if result.skipped:
        pytest.skip(result.skipped[0][1])
    return "\n".join(text for _, text in result.errors + result.failures)


@pytest.mark.parametrize(("case_class", "method"), list(collect()))
def test_under_jit(case_class, method):
    function = getattr(case_class, method)
    fast = augury.jit(function, eager=True)
    for _ in range(RUNS):
        if problems := run(case_class, method, fast):
            if run(case_class, method, function):
                pytest.skip("it fails here without jit too")
            pytest.fail(problems, pytrace=False)
