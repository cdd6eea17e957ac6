"""Shows that an installed wheel, with nothing but its own requirements, makes and runs machine code."""

import augury


@augury.jit(eager=True)
def triangle(n: int) -> int:
    total = 0
    for term in range(n + 1):
        total += term
    return total


assert [triangle(100) for _ in range(3)] == [5050] * 3
assert triangle.stats().native, triangle.explain()

shout = augury.export(lambda text: text.upper(), "str(str)", "shout.o", name="shout")[0]
assert shout.stat().st_size > 100_000, "the wheel lacks the runtime"
