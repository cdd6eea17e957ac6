"""What the compiler emits is not tied to x86-64: LLVM makes machine code for AArch64 of it too."""

import math
import struct

import numpy as np
import pytest
from llvmlite import binding

from oracle import check

EM_AARCH64 = 183


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y


def numbers(n):
    return sum(math.sin(i) ** 2 + i // 3 for i in range(n)), n * n % 7


def objects(points, text):
    counts = {}
    for word in text.split():
        counts[word] = counts.get(word, 0) + len([Point(it.y, it.x) for it in points])
    return counts


def vectors(a, b):
    for i in range(len(a)):
        b[i] = a[i] * 2.0 if a[i] > 0 else math.sqrt(-a[i])


def recursion(n):
    return n if n < 2 else recursion(n - 1) + recursion(n - 2)


@pytest.mark.parametrize(
    "function, case",
    [
        (numbers, (9,)),
        (objects, ([Point(1, 2.5)], "a b a")),
        (vectors, (np.linspace(-1, 1, 99), np.zeros(99))),
        (recursion, (9,)),
    ],
)
def test_emitted_ir_compiles(function, case):
    ir = check(function, case)._modules()[-1]
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(opt=2, reloc="pic")
    with binding.create_context() as context, binding.parse_assembly(ir, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        code = machine.emit_object(module)
    assert struct.unpack_from("<4s14xH", code) == (b"\x7fELF", EM_AARCH64)
