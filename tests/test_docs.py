"""The generated parts of the manual are current."""

import runpy
from pathlib import Path


def test_the_table_of_models_is_current():
    script = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "make_native_table.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["current_page"](), "run `make docs`"
