"""`statistics.mean`."""

import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import check_model

INTS = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9)
FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-9, 9)


@given(st.lists(INTS, min_size=1) | st.lists(FLOATS, min_size=1) | st.lists(INTS | FLOATS, min_size=1).map(tuple))
def test_mean(data):
    is_tiny = abs(statistics.mean(data)) < 1e-300 and any(data)
    check_model("statistics.mean", statistics.mean, data, may_decline=is_tiny)


@pytest.mark.parametrize("data", [[], [True], [1, None], [math.inf, 1], [math.nan], [2**70], [-0.0], [-5e-324, 0, 0]])
def test_the_mean_of_odd_data(data):
    check_model("statistics.mean", statistics.mean, data, may_decline=True)
