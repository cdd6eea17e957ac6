"""The twins of builtins and libraries: their results, their errors, and when they take each item."""

import bisect
import collections
import heapq
import itertools
import math
import operator
import re
import sys

import pytest

from oracle import agrees, check, check_under_stress, define

LISTS = [[3, 1, 0, 2, 5], [4, 4], [7], [], [1, None, 2], None]
TABLES = [{"a": 1, "b": 0, "c": 3}, {"z": 2.5}, {}]

SOURCE = """
def f(x, log):
    def taken(items, name="taken"):
        log.append((name, "starts"))
        for item in items:
            log.append((name, item))
            yield item
        log.append((name, "ends"))

    def seen(value):
        log.append(("called", value))
        return value

{}
"""

NAMES = {
    **{module.__name__: module for module in (bisect, collections, heapq, itertools, math, operator, re)},
    **{name: value for name, value in vars(itertools).items() if not name.startswith("_")},
    "itemgetter": operator.itemgetter,
    "SECOND": operator.itemgetter(1),
    "BACKWARDS": operator.itemgetter(2, 1, 0),
    "WORD": re.compile(r"(\w)\w*"),
}


def function_of(*lines):
    return define(SOURCE.format("\n".join(f"    {line}" for line in lines)), **NAMES)


def logged(values):
    return [(value, []) for value in values]


def check_iterator(expression, values, native=True):
    """The log interleaves the items that the loop gets with those that the iterator takes and the calls it makes."""
    loop = f"for item in {expression}:", "    log.append(item)", "    if len(log) > 150: break"
    check_under_stress(function_of(*loop), *logged(values), native=native)


def check_value(expression, values, native=True):
    check_under_stress(function_of(f"return {expression}"), *logged(values), native=native)


@pytest.mark.parametrize(
    "expression",
    [
        "chain()",
        "chain(x, 'ab', range(2))",
        "chain(taken(x), taken(x, 'again'))",
        "chain((1, 2), x, [3])",
        "chain.from_iterable([v, v] for v in x)",
        "itertools.chain.from_iterable(range(v) for v in taken(x))",
        "islice(taken(x), 2)",
        "islice(taken(x), 0)",
        "islice(taken(x), None)",
        "islice(taken(x), 1, None, 2)",
        "islice(taken(x), 0, 4, 3)",
        "islice(taken(x), 3, 1)",
        "islice(count(len(x), 0.1), 4)",
        "count(2**63 - 9 + len(x))",
        "zip(x, count(step=-2), repeat(None))",
        "repeat(x, len(x) - 1)",
        "cycle(taken(x))",
        "accumulate(taken(x))",
        "accumulate(x, lambda a, b: seen(a * b), initial=2)",
        "accumulate(x, func=max)",
        "pairwise(taken(x))",
        "takewhile(seen, taken(x))",
        "dropwhile(seen, taken(x))",
        "filterfalse(seen, taken(x))",
        "filterfalse(None, x)",
        "starmap(lambda a, b: seen(a + b), enumerate(x))",
        "starmap(divmod, ([9, v] for v in x))",
        "compress(taken('abcd'), taken(x, 'selector'))",
        "zip_longest(taken(x), taken('ab', 'right'), fillvalue='-')",
        "product()",
        "product(x)",
        "product(taken(x), taken('ab', 'right'))",
        "product(x, repeat=2)",
        "product((0, 1), x, 'ab')",
        "product(x, 'ab', repeat=2)",
        "combinations(taken(x), 2)",
        "combinations(x, r=3)",
        "combinations_with_replacement(x, 2)",
        "combinations_with_replacement(x, 3)",
        "permutations(taken(x))",
        "permutations(x, 2)",
        "zip(taken(x), taken('ab', 'right'), strict=True)",
        "zip(x, taken('ab'), range(2), strict=True)",
        "zip('ab', 'ab', taken(x), strict=True)",
        "zip(taken(x), taken('abc', 'middle'), taken(range(2), 'right'))",
        "zip(x, 'abc', strict=False)",
        "map(lambda a, b, c: seen(a + c), taken(x), 'abc', taken(range(2), 'right'))",
    ],
)
def test_iterator(expression):
    check_iterator(expression, LISTS)


@pytest.mark.parametrize("name", ["combinations", "combinations_with_replacement", "permutations"])
def test_every_size_of_choice(name):
    function = define(f"def f(n, r): return list({name}(range(n), r))", **NAMES)
    check(function, *itertools.product(range(6), range(-1, 7)))


def test_every_slice():
    function = function_of("a, b, c = x", "return list(islice(taken(range(4)), a, b, c))")
    bounds = [None, -1, 0, 1, 3, 4, 5]
    check(function, *logged(itertools.product(bounds, bounds, [None, 0, 2, sys.maxsize])))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="`batched` is new in 3.12")
@pytest.mark.parametrize("arguments", ["2", "n=len(x)", *["2, strict=True"] * (sys.version_info >= (3, 13))])
def test_batched(arguments):
    check_iterator(f"batched(taken(x), {arguments})", LISTS)


@pytest.mark.parametrize(
    "expression",
    [
        "islice('abc', x)",
        "islice('abc', x, 2, x)",
        "islice(count(x, x), 2)",
        "islice(repeat(0, x), 3)",
        "product('a', repeat=x)",
        "combinations(taken('abc'), x)",
        "permutations(taken('abc'), x)",
        "zip('ab', 'abc', strict=x)",
    ],
)
def test_unusual_arguments(expression):
    check_iterator(expression, [1, 0, -1, True, None, 1.5, "2", 2**70, False], native=False)


@pytest.mark.parametrize(
    "expression",
    ["zip(x, 'ab')", "zip(range(9), x, x.values())", "zip(set(x.values()), x.items())", "zip(iter(x), 'ab')"],
)
def test_zip_of_tables(expression):
    check_iterator(expression, TABLES)


@pytest.mark.parametrize(
    "expression",
    [
        "sorted(x, key=itemgetter(1)), max(x, key=SECOND)",
        "sorted(x, key=operator.itemgetter(1, 0), reverse=True)",
        "list(map(BACKWARDS, x)), list(map(itemgetter(-1, 0, 0, 1), x))",
        "[itemgetter(len(row) - 3)(row) for row in x]",
    ],
)
def test_itemgetter(expression):
    check_value(expression, [[(1, "b", 0), (2, "a", 0)], ["abc", "bad"], [(1,)], [{1: 2}], [None], []])


@agrees((1, [4, 5]), ((0, 1), {(0, 1): 2}), native=False)
def test_an_itemgetter_that_is_kept_is_a_real_one(key, subject):
    getter = operator.itemgetter(key)
    return getter(subject), repr(getter), getter is getter


@pytest.mark.parametrize(
    "expression",
    [
        "list(frozenset(v * 8 for v in taken(x)))",
        "frozenset((v, 1) if v else [v] for v in taken(x))",
        "dict.fromkeys(taken(x), log)",
        "collections.deque(taken(x), maxlen=len(x) - 1)",
        "(d := collections.deque([9], 3)).extend(taken(x)), d",
        "(d := {4: 9}).update((v, v) if v else 'abc' for v in taken(x)), d",
        "(s := {9}).update(v or [] for v in taken(x)), list(s)",
        "(c := collections.Counter([4])).update(v // 2 for v in taken(x)), c",
        "math.prod(taken(x), start=0.5), math.prod(range(1, len(x) + 1))",
        "math.fsum(v and v / 10 for v in taken(x))",
        "heapq.nlargest(2, taken(x))",
        "heapq.nlargest(3, x, key=lambda v: seen(v % 2))",
        "heapq.nsmallest(2, taken(x), key=lambda v: seen(v % 3))",
    ],
)
def test_consumer(expression):
    check_value(expression, LISTS)


@pytest.mark.parametrize(
    "expression",
    [
        "frozenset(x.items()), dict.fromkeys(x.values()), math.fsum(x.values())",
        "x.update((k + '!', v) for k, v in x.items())",
        "heapq.nlargest(2, x.items(), key=SECOND)",
    ],
)
def test_consumer_of_a_view(expression):
    check_value(expression, TABLES)


def test_long_and_extreme_exact_sums():
    function = define("def f(x, n): return math.fsum(v / i for i in range(1, n) for v in x)", **NAMES)
    extremes = [1e308, 1e308], [math.inf, -math.inf], [1.0, math.nan], [10**400], [-0.0]
    check(function, ([1e100, 0.1, -1e100, 1e-80], 20_000), *[(terms, 3) for terms in extremes])


@pytest.mark.parametrize(
    "expression",
    [
        r"[(m[0], m.span(), m.pos, m.endpos) for m in re.finditer(r'[a-z]*', x, re.I)]",
        "[(m[1], m.start(), m.pos, m.endpos) for m in chain(WORD.finditer(x), WORD.finditer(x, 1, endpos=4))]",
        r"re.sub(r'\d*', lambda m: seen(m[0]) * 2 or None, x)",
        r"re.sub(r'\w+', lambda m: str(int(m[0]) + 1), x, flags=re.ASCII)",
        r"re.sub(r'\w', lambda m: m[0] if m[0] != 'B' else 0, x)",
        "WORD.sub(lambda m: seen(m[1].upper()), x)",
        "re.sub(x, lambda m: '-', 'a 12 b')",
    ],
)
def test_each_match(expression):
    check_value(expression, ["12 3", "é aB 7", "", "(", b"ab", None])


@agrees(b"", b"a\xff\x00", bytes(range(40)))
def test_bytes(data):
    return [byte + 1 for byte in data], list(zip(data, "ab")), sum(i * byte for i, byte in enumerate(data))


@agrees(["1", "x", "3"], ["4"], native=False)
def test_an_iterator_goes_on_after_an_error(texts):
    found = []
    numbers = enumerate(map(int, texts))
    for _ in texts:
        try:
            found.append(next(numbers))
        except ValueError:
            found.append(None)
    return found


@agrees([1, 2, 3, 4, 5], [], native=False)
def test_zip_takes_an_item_each_time_it_ends(items):
    source = (item for item in items)
    pairs = zip(source, "a")
    return list(pairs), list(pairs), list(source)


@pytest.mark.parametrize("source", ["x", "dict(x)", "collections.Counter(x)"])
def test_reversed_dict(source):
    views = "list(reversed(d)), list(reversed(d.values())), list(zip(reversed(d.items()), d)), next(reversed(d.keys()))"
    check_under_stress(function_of(f"d = {source}", "d.pop('b', None)", f"return {views}"), *logged(TABLES))


@pytest.mark.parametrize("source", ["x", "dict(x)"])
@pytest.mark.parametrize("change", ["d['a'] = k", "d.pop('a')", "d.pop('a', 0); d.setdefault('y'); d.pop('b', 0)"])
def test_a_dict_changes_under_a_reversed_loop(source, change):
    function = function_of(f"d = {source}", "for k, v in reversed(d.items()):", f"    log.append((k, v)); {change}")
    check_under_stress(function, *logged(TABLES), native=False)


@pytest.mark.parametrize("source", ["x", "collections.deque(list(x), 4)"])
@pytest.mark.parametrize("change", ["pass", "d[-1] = 9", "d.append(d.pop())", "d.rotate()", "d.append(0); break"])
def test_a_deque_changes_under_a_loop(source, change):
    loop = "for v in d:", "    log.append(v)", f"    if v == 2: {change}"
    function = function_of(f"d = {source}", *loop, "d.append(7)", "return list(zip(d, 'ab')), d")
    cases = [collections.deque(items) for items in ([1, 3], [1, 2, 3], [1, 2], [], range(3, 100))]
    check_under_stress(function, *logged(cases))


def test_a_long_deque():
    check(define("def f(d): return sum(v * v for v in d)"), *[(collections.deque(range(n)),) for n in (300, 5000)])


@agrees(["1", "2"], [])
def test_a_named_iterator_inside_another(texts):
    numbers = map(int, texts)
    return list(enumerate(numbers))


@pytest.mark.parametrize("name", ["map", "filter", "takewhile", "dropwhile", "filterfalse"])
def test_an_iterator_goes_on_after_its_function_has_stopped(name):
    function = function_of(f"items = {name}(lambda v: next(iter(v)), x)", "return list(items), list(items)")
    check(function, *logged([[[1], [], [0], [2]], [[0], [], [0], [2]]]), native=False)


def test_an_error_passes_through_the_frames_of_counter():
    check_value(
        "collections.Counter(v % 2 for v in x), collections.Counter(v for v in [1, x[:0] or x])", [(1,), [2], [None]]
    )


@pytest.mark.parametrize("source", ["x", "collections.deque((), 0)"])
@pytest.mark.parametrize("change", ["d.append(1)", "d.extend([1])", "d.extend(taken([1]))"])
def test_a_deque_without_room_changes_under_an_iterator(source, change):
    function = function_of(f"d = {source}", "items = iter(d)", "if log:", f"    {change}", "return next(items, 5)")
    check(function, *[(collections.deque((), 0), log) for log in ([], [0], [0], [])], native=False)


@pytest.mark.parametrize("name", ["bisect_left", "bisect_right", "bisect"])
@pytest.mark.parametrize("bounds", ["", "1, 4,", "hi=x[0] - 4,"])
def test_bisect_with_a_key(name, bounds):
    check_value(f"bisect.{name}(x, 4, {bounds} key=seen)", [[5, 4, 4, 4, 9], (8, 9, 9, 9), [3, 4], *LISTS])


def test_a_failing_unpacking_is_native_and_small():
    def parse(line):
        try:
            a, b = map(int, line.split())
        except ValueError as error:
            return str(error)
        return a + b

    assert len(check(parse, ("1 2",), ("5 6 7",), ("1",), ("",)).llvm_ir()) < 300_000
