"""Numbers at the edges of the models' fast paths, and seeded ones from all over."""

import math
import random
import struct

INTS = [False, True, 0, 1, -1, 2, -2, 3, 7, -7, 10, 63, 64, 255, -128, 1099511628211, 2**53 + 1]
INTS += [2**63 - 1, -(2**63), 2**63, 2**64, 2**64 - 1, 2**127 - 1, -(2**127), 2**127, 3**200, -(10**400)]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 0.1, 2.675, 3.0, 1e-5, 1e16, 2.0**53, 2.0**63, -(2.0**63), 800.5, -800.5]
FLOATS += [1e-200, 5e-324, 1.7976931348623157e308, -1e300, math.inf, -math.inf, math.nan]
NUMBERS = INTS + FLOATS

#: How many seeded cases a test draws.
DRAWS = 100


def seeded(draw, times=1):
    generator = random.Random(0)
    return [draw(generator) for _ in range(DRAWS * times)]


def any_int(generator):
    return generator.choice([1, -1]) * generator.getrandbits(generator.choice([4, 20, 54, 63, 64, 100, 128, 300]))


def everyday_float(generator):
    number = generator.uniform(-1, 1) * 10 ** generator.randint(-3, 7)
    return generator.choice([number, round(number, 2), round(number, 3), round(number * 8) / 8])


def any_float(generator):
    (number,) = struct.unpack("d", generator.randbytes(8))
    wide = generator.uniform(-1, 1) * 10.0 ** generator.randint(-8, 24)
    return generator.choice([1.0 if math.isnan(number) else number, wide, everyday_float(generator)])


def any_number(generator):
    return generator.choice([any_int, any_float])(generator)
