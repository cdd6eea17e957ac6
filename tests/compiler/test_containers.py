"""Strings and containers in compiled code: passed in or born there, aliased, nested and mixed.

Each method by itself is held against CPython in tests/models.
"""

import math

import pytest

import augury
from oracle import agrees, check, compare, define, heat

TEXTS = ["Hello, big World", " a,b ", "naïve ΟΔΟΣ 🙂", "\ud83d\0x", ""]
LISTS = [[3, 1, 2], [5, 5, -1, 8], [2.5, 1, True], ["b", "a"], [1, None], []]
DICTS = [{"a": 1, "b": 2}, {"b": 0.5, "a": None, 1: (2,)}, {}]


def check_expression(expression, values):
    check(define(f"def f(x): return {expression}"), *zip(values))


@pytest.mark.parametrize(
    "expression",
    [
        "x[0], x[-1], x[2]",
        "x[1:], x[:-2], x[::-1], x[1:99:2], len(x)",
        "x + '!', x * 2, x < 'a', x == '', 'a' in x",
        "x.strip().lower().replace(',', '').split()",
        "'-'.join(part.title() for part in x.split(',', maxsplit=1))",
        "x.partition(','), x.startswith(('H', 'n')), x.find('b'), x.index('l')",
        "f'{x!r:>24}|{x:.3}|{len(x):03d}|{len(x) / 7:,.2f}|{x!a}|{x:{len(x) + 2}}'",
        "'%s has %d (%5.1f%%)' % (x, len(x), 2.25), '{1}{0}{k}'.format(x, 1, k=None)",
        "x.encode(), x.encode('utf-8').decode(), x.encode()[1:3]",
        "[ord(c) for c in x], sorted(set(x)), str([x, (x,), {x: 1.0}])",
    ],
)
def test_str(expression):
    check_expression(expression, TEXTS)


@pytest.mark.parametrize("source", ["x", "list(x)", "tuple(x)"], ids=["passed", "born", "tuple"])
@pytest.mark.parametrize(
    "expression",
    [
        "@[0], @[-1], @[2]",
        "@[1:], @[::-2], @ + @, @ * 2, len(@), bool(@)",
        "1 in @, @.count(5), @ == @[:], @ < @[1:], @.index(1)",
        "[*@, 0, *@], (*@,), {*@} == set(@), dict(zip(@, @))",
    ],
)
def test_sequence(expression, source):
    check_expression(expression.replace("@", source), LISTS)


@pytest.mark.parametrize("start", ["pass", "x = x.copy()"], ids=["passed", "born"])
@pytest.mark.parametrize(
    ("statements", "values"),
    [
        ("x.append(4); x.extend(x); x.insert(1, 'i'); r = x.pop(), x.pop(0)", LISTS),
        ("x[0] += 1; x[-1], x[0] = x[0], x[-1]; del x[1]; r = None", LISTS),
        ("x[1:2] = 7, 8; del x[::3]; r = x; r += [0]; r *= 2", LISTS),
        ("x.sort(); x.reverse(); r = x.remove(1)", LISTS),
        ("r = x['a'], x.get('z'), x.get('b', 0), 'a' in x, len(x)", DICTS),
        ("x['z'] = x.pop('a'); x['a'] = 0; del x['b']; r = x.setdefault('q', []), x.pop('z')", DICTS),
        ("x.update(c=3); x |= {1.0: 'one'}; r = {**x, 'a': 0}, list(x.items())", DICTS),
        ("x.add(8); x.discard(1); r = len(x), 2 in x, sorted(x | {0}), sorted(x & {2}), x <= x", [{1, 2}, set()]),
    ],
)
def test_mutation(statements, values, start):
    check(define(f"def f(x): {start}; {statements}; return r, x"), *zip(values))


@agrees(*DICTS * 2, native=False)
def test_popitem(table):
    return table.copy().popitem(), table.popitem(), table


@agrees([1, 2, 3, 4], [1, 2], [1], "abc", 5)
def test_starred_unpacking(items):
    first, *middle, last = items
    (a, b), c = (last, first), middle
    return a, b, c


@agrees(1, 2**63, 0.5)
def test_aliases_survive_an_exit(x):
    row = [x]
    grid, table = [row] * 2, {"row": row}
    row.append(x + x)
    grid[1].append(x * 3)
    return grid, table, row is table["row"], row is row[:]


@agrees(([1], [2]), ([1],) * 2)
def test_arguments_may_be_one_object(left, right):
    before = len(left)
    right.append(left[0])
    left[0] = 9
    return len(left) - before, right[0], left is right


@agrees([], [[0]])
def test_a_container_changes_after_it_escapes(outer):
    inner = [1]
    outer.append(inner)
    inner.append(len(outer) + 1)
    outer[-1].append(3)
    return inner


@agrees(*range(8), native=False)
def test_a_cycle(x):
    items = [x]
    items.append({"self": items})
    return items, repr(items)


@agrees(([1.0, math.nan], math.nan), ([math.nan], float("nan")), ([0.0], -0.0))
def test_a_nan_is_found_by_identity(items, x):
    return x in items, x in [x], (x,) == (x,), {x: 1}.get(x), x == x


@agrees([1, 1.0, True, 2], [0.0, -0.0, False], [(1, 2), (1.0, 2)], [[1]])
def test_equal_keys_of_different_types(keys):
    counts = {}
    for key in keys:
        counts[key] = counts.get(key, 0) + 1
    return counts


@agrees([8, 16, 0, 24, -1, -2], [i * 97 % 1013 for i in range(40)], ["a", "b", "cd"], [0.5, (1, 2), None])
def test_the_order_of_a_set(items):
    seen = set()
    for item in items:
        seen.add(item)
    return list(seen), list(frozenset(items)), list(seen - {0}), seen.pop()


@agrees("a bb a ccc", "")
def test_nested_containers(text):
    groups = {}
    for position, word in enumerate(text.split()):
        groups.setdefault(len(word), {}).setdefault(word, []).append((position, word[0]))
    return groups


@agrees(4, 0)
def test_appending_to_a_shared_string(n):
    text, history = "é", []
    for i in range(n):
        history.append(text)
        text += str(i)
    return text, history


@agrees(1, 2, native=False)
def test_an_item_of_a_tuple_changes_before_the_error(x):
    pair = ([], x)
    try:
        pair[0] += [x]
    except TypeError:
        pass
    return pair


@pytest.mark.parametrize("separator", [",", "aa", "é"])
@pytest.mark.parametrize("index", [0, 1, 3, 64, -1, -2])
def test_one_part_of_a_split(separator, index):
    texts = ["", ",", "a,b,,c", "aaaaa,é", "é,éé,aaé", "," * 64, "," * 65, "a" * 63 + ",", "aaé," * 70]
    function = define(f"def f(text): return text.split({separator!r})[{index}]")
    assert "str.split_item" in check(function, *[(text,) for text in reversed(texts)]).ir()


@agrees(("a,b", ","), ("a", ","), ("a", ""), ("a b", None), ("a", 1), (None, ","))
def test_a_part_of_a_split_that_fails(text, separator):
    return text.split(separator)[1]


def test_closures_over_a_shared_cell_of_a_running_frame():
    function = define("def f(n): return [call() for call in [lambda: k for k in range(n)]]")
    with heat(40):
        fast = augury.jit(function)
        compare(function, fast, [(200,)] * 3)
    assert fast.ir()


@agrees("a\x80b\x7f\x81c,", "\x80\x80", "plain, text", "a,\u0180,a")
def test_runs_of_ascii_between_other_characters(text):
    return text[1:], text.translate({ord(","): None, ord("a"): 0x80, ord("b"): "B"})
