"""Writes the program that a seed stands for: a module with a function `f` and its `CASES`."""

import ast
import random
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

VARIABLES = {
    "i": "int", "j": "int", "k": "int", "x": "float", "y": "float", "s": "str", "t": "str", "flag": "bool",
    "xs": "ints", "ys": "ints", "ws": "strs", "p": "pair", "d": "table", "u": "set", "v": "any",
}  # fmt: skip
EXPRESSIONS = {*VARIABLES.values(), "iter", "small"}
# Besides plain statements, what each kind of block may hold. A function's body forgets the loops around it.
BLOCKS = {"block": None, "loop": "jump", "function": None, "generator": "yield"}

BLOCK_DEPTH = 3
CLEAN_CASES = 3
DIRTY_CASES = 3


def generate(seed):
    return finished(Writer(seed).program())


def generate_small(seed):
    return finished(SmallWriter(seed).program())


def finished(text):
    """The source, or None if it came out as a syntax error, as a walrus in the wrong place does."""
    try:
        tree = ast.parse(text)
        declare_outer_variables(tree)
        source = ast.unparse(tree)
        compile(source, "<fuzz>", "exec")
    except SyntaxError:
        return None
    return source


@dataclass(eq=False)
class Group:
    chance: float
    rules: dict = field(default_factory=dict)


def read_grammar(text):
    groups = {}
    for entry in re.findall(r"^[\w\[].*(?:\n    .*)*", text, re.MULTILINE):
        if header := re.fullmatch(r"\[(.+)\] ([\d.]+)", entry):
            group = groups[header[1]] = Group(float(header[2]))
        else:
            symbol, _, rule = entry.partition(" =")
            group.rules.setdefault(symbol, []).extend(textwrap.dedent(rule).strip().split(" ;; "))
    return groups


GRAMMAR = read_grammar(Path(__file__).with_name("grammar.txt").read_text(encoding="utf-8"))


class Writer:
    expression_depth = 3

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.groups = self.choose_groups()

    def choose_groups(self):
        return [group for group in GRAMMAR.values() if self.random.random() < group.chance]

    def program(self):
        names = self.random.sample(list(VARIABLES), len(VARIABLES))
        parameters = names[: self.random.randint(2, 7)]
        module, local = self.definitions()
        body = [self.block(BLOCK_DEPTH, ()) for _ in range(self.random.randint(2, 3))]
        used = variables_in([*local, *body, *parameters])
        # A variable that is not returned may be dead, which is worth compiling too.
        returned = [name for name in used if self.random.random() < 0.8]
        starts = [self.start(name) for name in used if name not in parameters]
        return self.module([*map(self.start, VARIABLES), *module], parameters, [*starts, *local, *body], returned)

    def module(self, definitions, parameters, body, returned):
        function = "\n".join([*body, f"return ({''.join(f'{name}, ' for name in returned)})"])
        cases = [self.case(parameters, is_dirty) for is_dirty in [False] * CLEAN_CASES + [True] * DIRTY_CASES]
        head = f"def f({', '.join(parameters)}):"
        return "\n".join([*definitions, head, textwrap.indent(function, "    "), f"CASES = [{', '.join(cases)}]"])

    def definitions(self):
        """The `module` and `local` rules. Each sees only the definitions before it, so that none recurses for ever."""
        defining = [group for group in self.groups if group.rules.keys() & {"module", "local"}]
        self.groups = [group for group in self.groups if group not in defining]
        written = {"module": [], "local": []}
        for group in defining:
            for place, texts in written.items():
                texts += [self.fill(rule, 2, ()) for rule in group.rules.get(place, [])]
            self.groups.append(group)
        return written.values()

    def start(self, name):
        return f"{name} = {self.expand(f'{VARIABLES[name]}_literal', 0, ())}"

    def case(self, parameters, is_dirty):
        dirty = self.random.choice(parameters) if is_dirty else None
        values = {
            it: self.expand(f"{VARIABLES[it]}_{'dirty' if it == dirty else 'literal'}", 0, ()) for it in parameters
        }
        if is_dirty and {"xs", "ys"} <= values.keys():
            first, second = (name for name in parameters if name in ("xs", "ys"))
            values |= {first: f"(shared := {values[first]})", second: "shared"}
        return f"({', '.join(values.values())},)"

    def block(self, depth, extras):
        symbols = self.random.choices(["statement"] * 3 + list(extras), k=self.random.randint(1, 2))
        return "\n".join(self.expand(symbol, depth, extras) for symbol in symbols)

    def expand(self, symbol, depth, extras):
        if symbol in BLOCKS:
            kept = extras if symbol in ("block", "loop") else ()
            return self.block(depth - 1, (*kept, BLOCKS[symbol]) if BLOCKS[symbol] else kept)
        leaves = GRAMMAR["leaves"].rules.get(symbol, [])
        choices = [group.rules[symbol] for group in self.groups[1:] if symbol in group.rules]
        if leaves and (depth <= 0 or not choices or (symbol in EXPRESSIONS and self.random.random() < 0.3)):
            choices = [leaves]
        rule = self.random.choice(self.random.choice(choices))
        if symbol in EXPRESSIONS:
            return f"({self.fill(rule, depth - 1, extras, depth - 1)})"
        is_statement = symbol in ("statement", "risky", "jump", "yield")
        return self.fill(rule, depth, extras, None if is_statement else depth)

    def fill(self, rule, depth, extras, expression_depth=None):
        def filled(hole):
            indent, symbol = hole[1] or "", hole[2]
            if symbol in BLOCKS or symbol == "statement":
                text = self.expand(symbol, depth if symbol in BLOCKS else 0, extras)
            else:
                chosen = self.random.randint(1, self.expression_depth) if expression_depth is None else expression_depth
                text = self.expand(symbol, chosen, extras)
            return textwrap.indent(text, indent)

        return re.sub(r"(^ +)?\$(\w+)", filled, rule, flags=re.MULTILINE)


class SmallWriter(Writer):
    """Writes one statement, mostly of one or two features. All its variables are parameters."""

    expression_depth = 2

    def choose_groups(self):
        always = [group for group in GRAMMAR.values() if group.chance == 1]
        others = [group for group in GRAMMAR.values() if group.chance < 1]
        chosen = self.random.choices(others, [group.chance for group in others], k=2)
        return always + [group for group in others if group in chosen]

    def program(self):
        module, local = self.definitions()
        own = {symbol: rules for group in self.groups[2:] for symbol, rules in group.rules.items()}
        symbol = self.random.choice([symbol for symbol in own if symbol in (*EXPRESSIONS, "statement")])
        rule = self.random.choice(own[symbol])
        if symbol == "statement":
            statement = self.fill(rule, 1, ())
        else:
            statement = ("return list({})" if symbol == "iter" else "return ({})").format(self.fill(rule, 1, (), 1))
        body = [*mentioned(local, statement), statement]
        module = mentioned(module, "\n".join(body))
        parameters = variables_in(body) or ["i"]
        return self.module([*map(self.start, variables_in(module)), *module], parameters, body, parameters)

    def block(self, depth, extras):
        return self.expand(self.random.choice(["statement", *extras]), depth, extras)


def variables_in(texts):
    words = set(re.findall(r"\w+", "\n".join(texts)))
    return [name for name in VARIABLES if name in words]


def mentioned(definitions, text):
    """The definitions that the text needs, with those before them, which they may need in turn."""
    words = set(re.findall(r"\w+", text))
    defined = [re.findall(r"^(?:def |class )?(\w+)", definition, re.MULTILINE) for definition in definitions]
    return definitions[: max((index + 1 for index, names in enumerate(defined) if words & set(names)), default=0)]


def declare_outer_variables(tree):
    """Makes an assignment in any function but `f` change the outer variable, instead of making an unbound local."""
    for outer in tree.body:
        if isinstance(outer, ast.FunctionDef) and outer.name != "f":
            declare(outer, ast.Global)
        elif isinstance(outer, ast.FunctionDef):
            for inner in outer.body:
                if isinstance(inner, ast.FunctionDef):
                    declare(inner, ast.Nonlocal)


def declare(function, declaration):
    bound = set()
    for node in ast.walk(function):
        match node:
            case (
                ast.Name(name, ast.Store()) | ast.MatchAs(name=name) | ast.MatchStar(name) | ast.MatchMapping(rest=name)
            ):
                bound.add(name)
    if names := sorted((bound & VARIABLES.keys()) - {parameter.arg for parameter in function.args.args}):
        function.body.insert(0, declaration(names))
