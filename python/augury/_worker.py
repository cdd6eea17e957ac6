"""Runs jobs one at a time, off the caller's thread.

A call into LLVM cannot be interrupted, but a wait for another thread can, so Ctrl-C works during a compilation.
Each job has a thread of its own: it costs a tenth of a millisecond, and leaves no idle thread for `fork` to warn of.
"""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")

_turn = threading.RLock()

# A child must not inherit LLVM, or the import of it, in the middle of a job.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_turn.acquire, after_in_parent=_turn.release, after_in_child=_turn.release)


def run(work: Callable[[], Result]) -> Result:
    """Gives what `work` returns or raises. If the wait is interrupted, the work ends unobserved."""
    job = _Job(work)
    # The garbage collector can run a finalizer, and so a compiled function, on a thread whose turn it already is.
    if isinstance(threading.current_thread(), _Job):
        job.run()
        return job.outcome()
    try:
        job.start()
    except RuntimeError:  # The interpreter is shutting down, or has no thread to spare.
        job.run()
    else:
        job.finished.wait()
        job.join()
    return job.outcome()


def start(work: Callable[[], object]) -> threading.Event:
    """Begins work that is only a head start, so that a failure of it can be ignored. The event marks its end."""
    job = _Job(work)
    try:
        job.start()
    except RuntimeError:
        job.finished.set()
    return job.finished


class _Job(threading.Thread, Generic[Result]):
    _result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        # Not a daemon: LLVM's static destructors must not run at exit while it is at work.
        super().__init__(name="augury-compiler", daemon=False)
        self._work = work
        self._errors: list[BaseException] = []
        # An interrupted `join` marks a running thread as ended, so the long wait is on this.
        self.finished = threading.Event()

    def run(self) -> None:
        try:
            with _turn:
                self._result = self._work()
        except BaseException as error:
            self._errors.append(error)
        finally:
            self.finished.set()

    def outcome(self) -> Result:
        if self._errors:
            raise self._errors.pop()
        return self._result
