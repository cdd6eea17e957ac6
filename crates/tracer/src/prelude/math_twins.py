"""Twins of the functions of `math` that consume an iterable."""

# ruff: noqa: F821

import functools
import math


@Twin("math.prod", 0)
def prod_twin(iterable, /, *, start=1):
    for item in iterable:
        start = start * item
        del item
    return start


@Twin("math.fsum", 0)
def fsum_twin(iterable, /):
    # Adding can wait for as long as it can neither fail nor run Python.
    iterator = iter(iterable)
    terms = []
    for item in iterator:
        if not ((type(item) is float or type(item) is int or type(item) is bool) and -1e200 < item < 1e200):
            return _real_fsum(_real_chain(terms, (item,), iterator))
        terms.append(item)
        if len(terms) == 1 << 16:
            _condense(terms)
    return math.fsum(terms)


def _condense(terms):
    """Leaves a few floats that have exactly the same sum."""
    parts = []
    while part := math.fsum(terms):
        parts.append(part)
        terms.append(-part)
    terms[:] = parts


_real_fsum = functools.partial(math.fsum)
