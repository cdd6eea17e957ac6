"""What holds for every test: a strict compiler, the same threads, repeatable examples and repeatable ids."""

import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# Verifies the IR after each pass, and makes a panic in the compiler an error. Child processes inherit it.
os.environ["AUGURY_STRICT_COMPILER"] = "1"
# A test of the cache names a folder of its own.
os.environ["AUGURY_CACHE"] = "0"
# Each of these would follow the number of cores. That of OpenBLAS counts against the tests' limits on memory.
for variable, threads in {"AUGURY_THREADS": "2", "POLARS_MAX_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"}.items():
    os.environ.setdefault(variable, threads)
# A shell has its background jobs ignore Ctrl-C, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

LONGEST_ID = 60


@pytest.fixture(autouse=True, scope="session")
def no_model_panicked():
    """A model that panics declines, so the answer is right and no comparison can notice."""
    yield
    from augury import _native

    assert _native.model_panics() == 0


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    """Keeps addresses and hash order out of ids, since parallel workers must all collect the same ones."""
    parametrize = metafunc.parametrize

    def with_repeatable_ids(argnames, argvalues, *, ids=None, **options):
        if ids is None or callable(ids):
            argvalues = list(argvalues)
            is_bare = isinstance(argnames, str) and "," not in argnames
            ids = [case_id(case, position, is_bare, ids) for position, case in enumerate(argvalues)]
        parametrize(argnames, argvalues, ids=ids, **options)

    metafunc.parametrize = with_repeatable_ids


def case_id(case, position, is_bare, namer):
    values = case.values if isinstance(case, type(pytest.param())) else [case] if is_bare else case
    if namer not in (None, repr, str):
        values = [namer(value) or value for value in values]
    return "-".join(dict.fromkeys(own_name(value) or str(position) for value in values))


def own_name(value):
    if value is None or isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 2 * LONGEST_ID):
        return str(value)
    name = value if isinstance(value, str) else getattr(value, "__name__", None)
    is_fit = isinstance(name, str) and len(name) <= LONGEST_ID and name.isprintable() and " at 0x" not in name
    return name if is_fit else None
