"""Makes a failing program small, by edits to its syntax tree."""

import ast
import time


def shrink(source, still_fails, seconds):
    """Keeps every edit that makes the source shorter and leaves it failing, until none does or the time is up."""
    deadline = time.monotonic() + seconds
    tried = set()
    while True:
        before = source
        for edits in without_items, simpler_expressions:
            position, candidates = 0, edits(source)
            while time.monotonic() < deadline and position < len(candidates):
                candidate = candidates[position]()
                if 0 < len(candidate) < len(source) and candidate not in tried and still_fails(candidate):
                    source, candidates = candidate, edits(candidate)
                else:
                    position += 1
                tried.add(candidate)
        if source == before:
            return source


def without_items(source):
    """Drops a statement, a clause, a case or an item, or puts a compound statement's own block in its place."""
    tree, edits = ast.parse(source), []
    for node in ast.walk(tree):
        for name, items in ast.iter_fields(node):
            if name in ("body", "orelse", "finalbody", "handlers", "cases", "elts", "ifs") and isinstance(items, list):
                for index, item in reversed(list(enumerate(items))):
                    blocks = [getattr(item, part, None) for part in ("body", "orelse") if isinstance(item, ast.stmt)]
                    for kept in [[], *filter(None, blocks)]:
                        edits.append(edit(tree, node, name, items[:index] + kept + items[index + 1 :]))
    return edits


def simpler_expressions(source):
    """Puts an operand or a constant in an expression's place."""
    tree, edits = ast.parse(source), []
    for node in ast.walk(tree):
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                for index, item in enumerate(value):
                    edits += [edit(tree, node, name, [*value[:index], it, *value[index + 1 :]]) for it in simpler(item)]
            else:
                edits += [edit(tree, node, name, it) for it in simpler(value)]
    return edits


def simpler(node):
    if not isinstance(node, ast.expr) or isinstance(node, ast.Name):
        return []
    # A remainder is what keeps a count small, and without it one call could run for ever.
    is_bound = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)
    operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr) and not is_bound]
    return [*operands, ast.Constant(1), ast.Constant("a")]


def edit(tree, node, name, value):
    """A function that gives the tree's source with one field changed, and leaves the tree as it was."""

    def source():
        original = getattr(node, name)
        setattr(node, name, value)
        try:
            return ast.unparse(tree)
        except ValueError:  # Not every expression can stand inside an f-string.
            return ""
        finally:
            setattr(node, name, original)

    return source
