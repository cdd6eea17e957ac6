"""Runs the jobs of an action on a `dask.distributed` cluster. Dask picks the workers, and redoes lost work.

A source is cut into *splits*, each a run of the very parts that a local job would take. So an aggregate is folded in
the same pieces. The client accepts the splits in order, as a local job accepts its parts. A split that is sent ahead
rests on two guesses: that a row starts where it does, and that no `limit` ends inside it. If one was wrong, it is done
again.
"""

from augury._cluster.client import RemoteJob
from augury._cluster.worker import Recipe

__all__ = ["Recipe", "RemoteJob"]
