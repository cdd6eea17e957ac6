"""Tuplex's names, and its rules for rows and errors, on Augury's pipelines: `from augury import tuplex`."""

from augury.tuplex._context import Context
from augury.tuplex._dataset import DataSet
from augury.tuplex._metrics import Metrics

__all__ = ["Context", "DataSet", "Metrics"]
