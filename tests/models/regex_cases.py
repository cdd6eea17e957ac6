"""Seeded generators of patterns, subjects and replacement templates."""

import re

LETTERS = "aaabbbcAB1_ -\n"
EXOTIC = "éÉßſKİıσςΣ٣\x1c\u00a0日\U0001f600\ud800"
CLASSES = [
    *r". \d \D \s \S \w \W [ab] [^a] [^ab\n] [a-c] [A-Z] [\w-] [^\W\d] [\s\S] []a] [^]]".split(),
    *r"[é-ÿ] [^é] [\x00-\u0200] [k-s] [^i] \x61 \141 \u00e9 \n \. \- [\b\0] [\U0001f600-\U0001f64f]".split(),
]
ANCHORS = ["^", "$", r"\A", r"\Z", r"\b", r"\B"]
QUANTIFIERS = ["*", "*", "+", "+", "?", "?", "{2}", "{0}", "{1}", "{,2}", "{1,3}", "{2,}"]
OPENERS = ["(", "(", "(", "(", "(?:", "(?:", "(?>", "(?=", "(?!", "(?i:", "(?-i:", "(?s:", "(?m:"]
FLAGS = [0, 0, 0, 0, re.I, re.M, re.S, re.A, re.X, re.I | re.A, re.I | re.M | re.S, int(re.I)]
SYNTAX = [
    *"ab1028,-^$.|*+?(){}[]\\ #\n&~:=!<>é",
    *r"( ) [ ] (? (?P< (?P= (?P<n> (?# (?( (?<= (?x) (?i) (?a) (?u) (?L) (?-x: {1, \1 \x \u00 \N \g \0 -- [^".split(),
]
TEMPLATE_PARTS = ["", "-", "é", "xy", r"\1", r"\2", r"\g<0>", r"\g<1>", r"\g<g1>", r"\n", r"\\", r"\.", r"\0", r"\101"]
TEMPLATE_SYNTAX = [*"\\\\\\g<>0178n_qé +", r"\g<", "g1"]


class PatternWriter:
    """Writes one pattern, which is nearly always valid."""

    def __init__(self, random):
        self.random = random
        self.groups = 0
        self.closed = []

    def alternatives(self, depth):
        return "|".join(self.sequence(depth) for _ in range(self.random.choice([1, 1, 1, 2, 2, 3])))

    def sequence(self, depth):
        return "".join(self.term(depth) for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 3, 4])))

    def term(self, depth):
        choice, chance = self.random.choice, self.random.random()
        if chance < 0.1:
            return choice(ANCHORS)
        if chance < 0.13:
            return choice(["(?<=", "(?<!"]) + choice(["a", r"\w", "a|b", r"\b.", "..", "[^a]{2}", "é"]) + ")"
        if chance < 0.4 and depth:
            return self.group(depth - 1) + self.quantifier(["", "", "?"])
        if chance < 0.46 and self.closed:
            group = choice(self.closed)
            return choice([rf"(?:\{group})", f"(?({group})a|b)", f"(?({group})c)"]) + self.quantifier(["", "?"])
        atom = choice(CLASSES) if chance < 0.72 else re.escape(choice(EXOTIC if chance > 0.96 else LETTERS))
        return atom + self.quantifier(["", "", "", "?", "?", "+"])

    def group(self, depth):
        opener = self.random.choice(OPENERS)
        if opener != "(":
            return f"{opener}{self.alternatives(depth)})"
        self.groups += 1
        number = self.groups
        name = f"?P<g{number}>" if self.random.random() < 0.4 else ""
        body = self.alternatives(depth)
        self.closed.append(number)
        return f"({name}{body})"

    def quantifier(self, greeds):
        return self.random.choice(QUANTIFIERS) + self.random.choice(greeds) if self.random.random() < 0.5 else ""


def pattern(random):
    return PatternWriter(random).alternatives(random.choice([0, 1, 1, 2]))


def subject(random):
    alphabet = random.choice(["ab", LETTERS, LETTERS, LETTERS + EXOTIC])
    return "".join(random.choices(alphabet, k=random.randrange(9)))


def soup(random, parts, most):
    return "".join(random.choices(parts, k=random.randint(1, most)))
