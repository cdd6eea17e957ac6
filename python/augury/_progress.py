"""A progress bar, for a job that has turned out long and that somebody is watching."""

import sys
import threading
import time
from typing import Any, Self

PATIENCE = 2.0
"""The seconds before a bar appears. A shorter job does not even import tqdm."""


class Progress:
    """`total` is None if it is not known, and `unit` is "bytes" or "rows". The bar is wiped when the block ends."""

    def __init__(self, total: int | None, unit: str) -> None:
        self._total, self._unit = total, unit
        self._due: float | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._due = time.monotonic() + PATIENCE if _is_watched() else None
        return self

    def __exit__(self, *_: object) -> None:
        bar, self._bar, self._due = self._bar, None, None
        if bar is not None:
            bar.close()

    def update(self, done: int) -> None:
        """`done` is all that has been read so far."""
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._due is not None and time.monotonic() >= self._due:
            self._bar = _bar(done, self._total, self._unit)


def _is_watched() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    try:
        return hasattr(shell, "kernel") or sys.stderr.isatty()
    except (AttributeError, ValueError):  # There is no stderr, or it is closed.
        return False


def _bar(done: int, total: int | None, unit: str) -> Any:
    # The bar of text works in a notebook too, where tqdm's own widget would need ipywidgets.
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        # tqdm would leave an idle thread and a semaphore behind, which a later `fork` warns of.
        monitor_interval = 0
        _lock = threading.RLock()

    shown_unit = "B" if unit == "bytes" else f" {unit}"
    return Bar(total=total, initial=done, unit=shown_unit, unit_scale=True, miniters=0, dynamic_ncols=True, leave=False)
