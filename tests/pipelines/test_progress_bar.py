"""The bar appears only on a long job that somebody watches."""

import io
import sys
import threading
from types import SimpleNamespace

import pytest

from augury import _progress
from augury._progress import Progress
from child import run_python


class Terminal(io.StringIO):
    def isatty(self):
        return True


def drawn(monkeypatch, stream, total=4_000_000, unit="bytes", patience=0):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "PATIENCE", patience)
    with Progress(total, unit) as progress:
        progress.update(1_000_000)
        progress.update(3_000_000)
        counted = getattr(progress._bar, "n", None)
    assert counted in (None, 3_000_000)
    return stream.getvalue()


def test_a_long_job_in_a_terminal_has_a_bar_that_is_wiped(monkeypatch):
    threads = threading.enumerate()
    text = drawn(monkeypatch, Terminal())
    assert "25%" in text and "1.00M/4.00M" in text and "B/s" in text
    assert text.endswith(" \r") and "\n" not in text
    assert set(threading.enumerate()) <= set(threads)


def test_an_unknown_total_shows_the_count(monkeypatch):
    text = drawn(monkeypatch, Terminal(), None, "rows")
    assert "1.00M" in text and "rows/s" in text and "%" not in text


def test_a_notebook_has_a_bar(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=object())))
    assert "25%" in drawn(monkeypatch, io.StringIO())


def test_a_log_file_and_a_short_job_have_none(monkeypatch):
    assert drawn(monkeypatch, io.StringIO()) == drawn(monkeypatch, Terminal(), patience=1e6) == ""


def test_a_failure_wipes_the_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(_progress, "PATIENCE", 0)
    with pytest.raises(KeyboardInterrupt), Progress(10, "rows") as progress:
        progress.update(5)
        raise KeyboardInterrupt
    assert sys.stderr.getvalue().endswith(" \r")


def test_without_stderr_tqdm_is_not_even_imported():
    script = """
        import sys
        from augury import _progress

        sys.stderr, _progress.PATIENCE = None, 0
        with _progress.Progress(10, "rows") as progress:
            progress.update(5)
        print("tqdm" in sys.modules)
    """
    assert run_python(script) == "False\n"
