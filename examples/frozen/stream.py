"""A low-pass filter over a stream of blocks. Its taps are designed at run time, and then compiled in."""

import functools

import numpy as np
import scipy.signal

import augury


def convolve(window, taps):
    out = np.empty(len(window) - len(taps) + 1)
    for i in range(len(out)):
        total = 0.0
        for delay, tap in enumerate(reversed(taps)):
            total += tap * window[i + delay]
        out[i] = total
    return out


def filtered(smooth, overlap, blocks):
    """Each block goes through the filter along with the end of the one before."""
    earlier, outputs = np.zeros(overlap), []
    for block in blocks:
        window = np.concatenate([earlier, block])
        outputs.append(smooth(window))
        earlier = window[-overlap:]
    return np.concatenate(outputs)


def low_pass(size):
    """The specialized function, its peer, and their arguments."""
    taps = scipy.signal.firwin(15, 0.2)
    blocks = np.array_split(np.random.default_rng(0).standard_normal(size), 1 + size // 8192)
    smoothers = augury.specialize(convolve, taps=taps), functools.partial(np.convolve, v=taps, mode="valid")
    ours, theirs = (functools.partial(filtered, smooth, len(taps) - 1) for smooth in smoothers)
    return ours, theirs, (blocks,)


if __name__ == "__main__":
    ours, theirs, args = low_pass(1_000_000)
    print(f"It differs from numpy.convolve by at most {np.abs(ours(*args) - theirs(*args)).max():.1e}.")
