"""NumPy's scalars and its functions on them. A model must decline wherever NumPy has a floating-point event."""

import datetime
import itertools
import math
import operator

import pytest
from number_samples import FLOATS, everyday_float, seeded
from support import check_model

np = pytest.importorskip("numpy", minversion="2")

INTS = [0, 1, -1, 3, -7, 64, 2**53 + 1, 2**63 - 1, -(2**63)]
SCALARS = [*map(np.float64, FLOATS), *map(np.int64, INTS), np.True_, np.False_]
PLAIN = [True, 0, 2, -3, 2**53 + 1, 2**70, 0.0, 0.5, -2.0, 1e-200, math.inf, math.nan]
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
UNARY = """abs absolute arccos arcsin arctan ceil cos cosh deg2rad degrees exp expm1 fabs float64 floor isfinite
isinf isnan log log10 log1p log2 rad2deg radians rint round sign sin sinh sqrt square tan tanh trunc"""


@pytest.fixture(autouse=True)
def events_raise():
    with np.errstate(all="raise"):
        yield


@pytest.mark.parametrize("name", [*ARITHMETIC, "lshift", "rshift", "and_", "or_", "xor", "eq", "lt"])
def test_operator(name):
    for a, b in itertools.product(SCALARS, SCALARS[::3] + PLAIN):
        check_model(f"operator.{name}", getattr(operator, name), a, b, may_decline=True)
        check_model(f"operator.{name}", getattr(operator, name), b, a, may_decline=True)


@pytest.mark.parametrize("name", [*ARITHMETIC, "ne", "ge"])
def test_ordinary_operands_do_not_decline(name):
    for a, b in [(np.float64(2.5), 3), (0.1, np.float64(7)), (np.int64(7), 2), (np.int64(7), np.float64(2))]:
        check_model(f"operator.{name}", getattr(operator, name), a, b)


def test_builtins():
    for scalar in SCALARS:
        for function in (float, int, bool, str):
            check_model(function.__name__, function, scalar)
        check_model("math.atan", math.atan, scalar)
        for name in ("neg", "pos", "invert"):
            check_model(f"operator.{name}", getattr(operator, name), scalar, may_decline=True)
        for function, *args in [
            (abs,),
            (round,),
            (round, 2),
            (round, -1),
            (format, "8.2f"),
            (format, "d"),
            (divmod, 2),
        ]:
            check_model(function.__name__, function, scalar, *args, may_decline=True)
        check_model("math.floor", math.floor, scalar, may_decline=True)
        for template in ("%s", "%d", "%x", "%.1f", "none"):
            check_model("operator.mod", operator.mod, template, scalar, may_decline=True)
    for number in seeded(everyday_float):
        check_model("round", round, np.float64(number), 2)
        check_model("str", str, np.float64(number))


@pytest.mark.parametrize("name", UNARY.split())
def test_function_of_one_scalar(name):
    for number in [*SCALARS, *PLAIN, *seeded(everyday_float)[::3]]:
        check_model(f"numpy.{name}", getattr(np, name), number, may_decline=True)
    for number in seeded(lambda generator: generator.random())[::3]:
        check_model(f"numpy.{name}", getattr(np, name), number)


@pytest.mark.parametrize("name", ["arctan2", "hypot", "maximum", "minimum", "power"])
def test_function_of_two_scalars(name):
    for a, b in itertools.product(SCALARS, PLAIN):
        check_model(f"numpy.{name}", getattr(np, name), a, b, may_decline=True)
    for a, b in seeded(lambda generator: (generator.uniform(0, 9), generator.choice([2, 0.5, -1, generator.random()]))):
        check_model(f"numpy.{name}", getattr(np, name), a, b)


@pytest.mark.parametrize("name", ["isna", "isnull", "notna", "notnull"])
def test_missing_values(name):
    function = getattr(pytest.importorskip("pandas"), name)
    for value in [*SCALARS, *PLAIN, None, "", b"", datetime.date(2020, 1, 1), datetime.timedelta(1)]:
        check_model(f"pandas.{name}", function, value)
    assert not check_model(f"pandas.{name}", function, [None], may_decline=True)
