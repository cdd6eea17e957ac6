"""Writes programs that give damaged patterns and texts to the parsers of the runtime."""

import random

CASES = 60

SPECIFICATIONS = ["", ">10", "*^+12,.3f", "#010x", "_b", ".2%", "z.1e", "=08", "<5s", "n", "é>4", ".17g", "c"]
VALUES = [0, -7, 255, 2**70, 1.5, -0.0, 1e22, 1234567.891, True, "text", "naïve", None]
DATES = [
    ("2024-02-29 13:05:09", "%Y-%m-%d %H:%M:%S"),
    ("7/4/76 1:02 PM", "%m/%d/%y %I:%M %p"),
    ("Tue, 05 Mar 2019 23:59:60 +0130", "%a, %d %b %Y %H:%M:%S %z"),
    ("2001366.000123%", "%Y%j.%f%%"),
]
ISO = ["2024-02-29T13:05:09.123456+01:30", "20240229", "2024-W09-4", "0001-01-01 00:00Z", "2024-02-29T24:00:00,5"]
PATTERNS = [r"(\w+)@(?P<host>[a-z.]+)", r"^\s*(\d{1,3}?)(?:,\d{3})*$", r"(?i)(a|ab)(c|bcd)?\b", r"(?<=x)[^\W_]+(?!y)"]
PATTERNS += [r"(a*)*+\1|(?>b{2,})", r"(?sx) . \# [\]-a] # note"]
SUBJECTS = ["ann@mail.org, bo@x", " 12,345", "ABCD abc", "xyz xé_", "aabbb", "\n#]"]
DOCUMENTS = ['{"a": [1, -2.5e3, null], "b": {"c": "\\u00e9\\ud83d\\n"}}', "[true, NaN, 18446744073709551616]", ' "x" ']
NUMBERS = ["-1_000", " 0x1F ", "1e-5", "+.5E3", "infinity", "١٢"]

CALLS = {
    "format(b, a)": lambda pick, damaged: (damaged(SPECIFICATIONS), pick(VALUES)),
    "a.format(b, [b], k=b)": lambda pick, damaged: (damaged(["{} {{}}", "{0!r:>{0}}", "{k:.2f} {1[0]}"]), pick(VALUES)),
    "a % (b,)": lambda pick, damaged: (damaged(["%5.2f%%", "%-+08d", "%#x", "%.3s|", "%r", "%c", "%g"]), pick(VALUES)),
    "datetime.datetime.strptime(a, b)": lambda pick, damaged: tuple(damaged([it]) for it in pick(DATES)),
    "datetime.datetime(b, 1, 2, 3, 4, 5, 6).strftime(a)": lambda pick, damaged: (
        damaged([pattern for _, pattern in DATES]),
        pick([1, 999, 2024]),
    ),
    "datetime.datetime.fromisoformat(a)": lambda pick, damaged: (damaged(ISO), None),
    "re.findall(a, b)": lambda pick, damaged: (damaged(PATTERNS), damaged(SUBJECTS)),
    "re.sub('(a)(?P<n>b)?', a, b)": lambda pick, damaged: (damaged([r"\1\g<n>", r"\g<0>\n\07"]), pick(SUBJECTS)),
    "json.loads(a)": lambda pick, damaged: (damaged(DOCUMENTS), None),
    "float(a) if b else int(a, 0)": lambda pick, damaged: (damaged(NUMBERS), pick([True, False])),
}


def damage(chance, text, others):
    """The text with up to three of its pieces dropped, doubled, or replaced by those of the others."""
    for _ in range(chance.choice([0, 1, 1, 2, 3])):
        other, start = chance.choice(others), chance.randint(0, len(text))
        stop, first = start + chance.randint(0, 2), chance.randint(0, len(other))
        piece = chance.choice([text[:0], text[start:stop] * 2, other[first : first + chance.randint(1, 3)]])
        text = text[:start] + piece + text[stop:]
    return text


def generate(seed):
    chance = random.Random(seed)
    call, arguments = list(CALLS.items())[seed % len(CALLS)]

    def damaged(samples):
        return damage(chance, chance.choice(samples), [*samples, "\0é\ud800 \t{}()[]\\%-+:.09"])

    cases = [arguments(chance.choice, damaged) for _ in range(CASES)]
    return f"def f(a, b):\n    return {call}\nCASES = {cases!a}"
