"""What the tests of arrays share."""

import re

import numpy as np

DTYPES = "? i1 u1 i2 u2 i4 u4 i8 q u8 f4 f8 c8 c16".split()
LENGTHS = [40, 0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33]


def sample(dtype="f8", shape=40, seed=0):
    """Small numbers of both signs, as far as the type has them, and no zero but for bools."""
    kind, ints = np.dtype(dtype).kind, np.random.default_rng(seed).integers(-9, 12, shape)
    if kind == "b":
        return ints > 0
    return {"u": abs(ints) | 1, "i": ints | 1, "f": ints * 0.37 + 0.1, "c": ints * (0.37 - 0.2j) + 0.1}[kind].astype(
        dtype
    )


def edges(dtype):
    if np.dtype(dtype).kind == "b":
        return np.array([True, False])
    if np.dtype(dtype).kind in "iu":
        return np.array([0, 1, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
    return np.array([0.0, -0.0, np.nan, np.inf, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal], dtype)


def with_item(array, position, value):
    array = array.copy()
    array[position] = value
    return array


class Views:
    """Deep-copies to a view of a copy of `owner`, so that two of them still overlap."""

    def __init__(self, owner, pick, is_writable=True):
        self.owner, self.pick, self.is_writable = owner, pick, is_writable

    def __deepcopy__(self, memo):
        view = self.pick(memo.setdefault(id(self.owner), self.owner.copy()))
        view.flags.writeable &= self.is_writable
        return view


def assert_vectorized(fast):
    """The compiler says so, and the machine code has an instruction on several lanes."""
    assert "^ vectorized" in fast.explain(), fast.explain()
    assert re.search(
        r"\b(v?(add|sub|mul|div|cmp\w*|max|min|sqrt)p[sd]|v?p(add|sub|cmp|mul|madd|sll|srl)\w+)\b|\bv\d+\.\d+[bhsd]",
        fast.assembly(),
    )
