"""The examples of `augury.specialize` give their peers' answers, in machine code that has the data compiled in."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import augury

EXAMPLES = [("trees", "tree", 0), ("trees", "forest", 0), ("intervals", "bisection", 0)]
# These peers add in another order.
EXAMPLES += [("stream", "low_pass", 1e-14), ("solver", "diffusion", 1e-12)]


@pytest.mark.parametrize(("module", "maker", "tolerance"), EXAMPLES)
def test_an_example(module, maker, tolerance, monkeypatch):
    made, specialize = [], augury.specialize
    monkeypatch.setattr(
        augury, "specialize", lambda *args, **values: made.append(specialize(*args, **values)) or made[0]
    )
    ours, theirs, args = runpy.run_path(Path(__file__).parents[1] / "examples" / "frozen" / f"{module}.py")[maker](400)
    for _ in range(3):
        assert np.allclose(ours(*args), theirs(*args), rtol=0, atol=tolerance)
    report = made[0].explain()
    assert made[0].stats().native and "compiled in" in report and "read from memory" not in report, report
