"""Writes random loops and expressions over arrays, as modules like those of `generate`.

The cases are made to trip a vectorizer: lengths around a vector's width, views that overlap, and one odd item in some
lane, on which a check fails.
"""

import random
import textwrap

import numpy as np

DTYPES = ["f8"] * 6 + ["i8"] * 4 + ["f4", "f4", "i4", "i2", "i1", "u1", "u1", "u2", "u4", "u8", "q", "?", "c16", "c8"]
LENGTHS = [0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 24, 31, 33, 47, 64, 70]
VIEWS = ["[2:]"] * 8 + ["[::2]", "[::-1]", "[1::3]"]
ODD_FLOATS = ["float('nan')", "float('inf')", "-float('inf')", "1e308", "-1e308", "0.0", "-0.0", "5e-324", "1e19"]
CASES = 7

RULES = {
    "number": "@ ; @ ; @ ; @ ; @ ; $constant ; $constant ; k ; x ; $operation ; $operation ; $operation ; $rare",
    "constant": "0 ; 1 ; 2 ; 3 ; -1 ; 7 ; 100 ; 0.5 ; 2.0 ; -0.0 ; 1e300 ; True",
    "operation": "($number + $number) ; ($number - $number) ; ($number * $number) ; ($number / $number) ; abs($number)",
    "rare": """($number // $number) ; ($number % $number) ; ($number & $number) ; ($number ^ $number) ; (-$number)
        ; ($number >> 2) ; ($number << k) ; (~$number) ; ($number ** 2) ; ($number ** 0.5) ; ($number ** 3) ; $test
        ; np.$ufunc($number) ; np.$ufunc($number) ; np.$binary($number, $number) ; $own""",
    "ufunc": "sqrt ; exp ; log ; sin ; tanh ; floor ; rint ; abs ; square ; isnan ; isfinite ; logical_not ; negative",
    "binary": "minimum ; maximum ; add ; multiply ; divide ; logical_and ; arctan2 ; hypot",
    "test": "($number $compare $number) ; (@ $compare $constant)",
    "compare": "< ; <= ; > ; >= ; == ; !=",
    "array": "a ; a ; b ; b ; c",
    "target": "c ; c ; c ; a",
}
IN_LOOPS = {
    "@": "$array[$index] ; $array[$index] ; $array[$index] ; $array[i] ; i ; m[i, $column]",
    "index": "i ; i ; i ; i ; i ; i - 1 ; i + 1 ; i + k ; n - 1 - i ; i // 2 ; 2 * i ; -i ; 0 ; k ; picks[i]",
    "column": "0 ; 1 ; -1",
    "own": """min($number, $number) ; max($number, $number) ; float($number) ; int($number) ; math.sqrt($number)
        ; math.exp($number) ; np.$scalar($number) ; ($number if $test else $number) ; s ; t ; (i % $divisor)
        ; min(@, @, @) ; ($number * 1j) ; $number.real ; complex($number, x)""",
    "scalar": "float32 ; float64 ; int64 ; int32 ; uint8 ; longlong",
    "divisor": "3 ; 8 ; -5 ; k ; (i + 1)",
    "condition": "$test ; $test ; i > 2 ; i + 1 < n ; k ; not math.isnan(@) ; $test and $test ; $test or $test",
    "simple": """$target[$index] = $number ; $target[i] = $number ; $target[i] = $number ; $target[i] += $number
        ; m[i, $column] = $number ; s += $number ; s += $number ; t += $number ; t -= $number ; t = $number
        ; m[i, 0] = $number|m[i, 2] = $number|m[i, 1] = $number
        ; t ^= $number ; s = max(s, $number) ; t = min(t, $number) ; s *= $number ; t += 1""",
    "statement": """$simple ; $simple ; $simple ; $simple ; if $condition: $simple ; if $condition: $jump
        ; if $condition: $simple|else: $simple ; v = @|if v > s: s = v""",
    "jump": "break ; continue ; return i, s",
    "head": """for i in range(n): ; for i in range(n): ; for i in range(1, n - 1): ; for i in range(n - 1, -1, -1):
        ; for i in range(k, n, 2): ; for i, v in enumerate(a[:n]): ; i = -1|while (i := i + 1) < n:
        ; for i in range(n // 2): ; for i, (v, w) in enumerate(zip(a, reversed(b))):""",
}
IN_EXPRESSIONS = {
    "@": "$array[:n] ; $array[:n] ; $array[:n] ; $array[1 : n + 1] ; $array[:n][::-1] ; m[:n, 1] ; v",
    "own": """np.where($test, $number, $number) ; @.astype(np.$scalar) ; @.copy() ; (@ + $number).$reduction()
        ; np.arange(n) ; np.ones(n) ; np.zeros_like(@) ; np.full(n, k) ; (m[:n] * @[:, None]).$reduction()
        ; $array[:1] ; (m[:n] * @[:, None]).$reduction(axis=1) ; m[:n].$reduction(-1)
        ; $array[np.arange(n)[::-1] - k]""",
    "scalar": IN_LOOPS["scalar"],
    "reduction": "sum ; sum ; min ; max ; any ; all ; mean",
    "statement": """s = $number + @ ; t = @ * $number ; v = @ - $number ; $target[:n] = $number
        ; $target[1 : n + 1] += $number
        ; $target[:n][@ $compare $constant] = $constant ; t = (@ * $number).$reduction() ; m[:n] *= $constant
        ; s = @.$reduction() ; $target[k] = $constant ; v *= $number ; t = m[:n] + @[:, None] ; $number / @
        ; t = (m[:n] * $constant).$reduction(axis=0) ; t = (@ * $number)[$test] ; s = @[@ > $constant].sum()""",
}


def generate(seed):
    return Writer(seed).program()


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_loop = self.random.random() < 0.7
        rules = RULES | (IN_LOOPS if self.is_loop else IN_EXPRESSIONS)
        self.rules = {symbol: [rule.strip() for rule in text.split(" ; ")] for symbol, text in rules.items()}
        common = self.random.choice(DTYPES)
        self.dtypes = [common if self.random.random() < 0.75 else self.random.choice(DTYPES) for _ in range(4)]
        self.views = [self.random.choice(VIEWS) for _ in range(3)]
        self.width = self.random.choice([2, 3, 5])

    def program(self):
        body = "\n".join(self.expand("statement", 3) for _ in range(self.random.choice([1, 1, 2, 2, 3])))
        if self.is_loop:
            body = f"{self.expand('head', 0)}\n{textwrap.indent(body, '    ')}"
        starts = ", ".join(self.random.choice(["0", "0", "0.0", "1", "x", "a[0]"]) for _ in "st")
        views = ", ".join(f"{name}{view}" for name, view in zip("abc", self.views))
        lines = [
            "if shared is not None: c = a[shared:]",
            f"a, b, c = {views}",
            f"s, t, v = {starts}, a[:n].copy()" if not self.is_loop else f"s, t = {starts}",
            body,
            "return s, t" if self.is_loop else "return s, t, v",
        ]
        function = textwrap.indent("\n".join(lines), "    ")
        cases = ",\n".join(self.case(number) for number in range(CASES))
        return f"import numpy as np\ndef f(a, b, c, m, picks, n, k, x, shared):\n{function}\nCASES = [{cases}]"

    def expand(self, symbol, depth):
        rules = self.rules[symbol]
        if symbol == "number" and depth <= 0:
            rules = [rule for rule in rules if rule not in ("$operation", "$rare")]
        parts, rule = [], self.random.choice(rules).replace("@", "$@").replace("|", "\n")
        first, *holes = rule.split("$")
        for hole in holes:
            name = max((name for name in self.rules if hole.startswith(name)), key=len)
            parts.append(self.expand(name, depth - (name == "number")) + hole[len(name) :])
        return first + "".join(parts)

    def case(self, number):
        n = self.random.choice(LENGTHS[4:] if number < 2 else LENGTHS)
        size = 3 * n + 9 if number < 5 else self.random.choice([3 * n + 9, n + 2])
        arrays = [self.array(dtype, size, n if number > 2 else 0) for dtype in self.dtypes[:3]]
        matrix = f"{self.array(self.dtypes[3], self.width * (n + 1), 0)}.reshape(-1, {self.width})"
        picks = [self.random.randint(-2 if number > 3 else 0, n) for _ in range(n + 1)]
        shared = self.random.choice([None, 0, 1, 2, 5, 9]) if number > 1 and self.dtypes[0] == self.dtypes[2] else None
        k = self.random.choice([1, 2, 3] if number < 4 else [0, -1, 1, 70, 2**40])
        x = self.random.choice([0.25, -3.0])
        return f"({', '.join(arrays)}, {matrix}, np.array({picks}), {n}, {k}, {x}, {shared})"

    def array(self, dtype, size, odd_within):
        """An expression for an array. One of its first `odd_within` items may be odd."""
        kind, seed = np.dtype(dtype).kind, self.random.randrange(1000)
        numbers = (
            f"np.random.default_rng({seed}).integers({0 if kind in 'ub' else -9}, {2 if kind == 'b' else 12}, {size})"
        )
        scale = {"f": " * 0.37 + 0.1", "c": " * (0.37 - 0.2j) + 0.1", "b": ""}.get(kind, " | 1")
        array = f"({numbers}{scale}).astype('{dtype}')"
        if not odd_within or kind == "b" or self.random.random() < 0.4:
            return array
        if kind in "iu":
            info = np.iinfo(dtype)
            odd = self.random.choice([0, info.min, info.max, info.max // 2 + 1])
        else:
            odd = self.random.choice(ODD_FLOATS).replace("e308", "e38" if dtype in ("f4", "c8") else "e308")
        position = 2 + self.random.randrange(odd_within)
        return f"np.where(np.arange({size}) == {position}, np.array({odd}, '{dtype}'), {array})"
