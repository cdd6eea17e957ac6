"""What a context tells of its latest action."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from augury import _backend
from augury._dataset import Dataset


@dataclass
class Metrics:
    """Figures of a context's latest action. The times are seconds, and 0 if nothing had to be compiled."""

    __module__ = "augury.tuplex"

    totalExceptionCount: int = 0
    logicalOptimizationTime: float = 0.0
    """Always 0, since steps are never reordered."""
    LLVMOptimizationTime: float = 0.0
    LLVMCompilationTime: float = 0.0
    totalCompilationTime: float = 0.0
    """The sum of the two before."""

    def as_dict(self) -> dict[str, float]:
        return asdict(self)

    def as_json(self) -> str:
        return json.dumps(self.as_dict())

    @contextmanager
    def _measuring(self, data: Dataset) -> Iterator[None]:
        before = dict(_backend.seconds)
        try:
            yield
        finally:
            self.totalExceptionCount = data.last_run.rows_failed if data.last_run else 0
            self.LLVMOptimizationTime = _backend.seconds["optimizing"] - before["optimizing"]
            self.LLVMCompilationTime = _backend.seconds["emitting"] - before["emitting"]
            self.totalCompilationTime = self.LLVMOptimizationTime + self.LLVMCompilationTime
