"""Builtins that take callbacks or iterators, and the modelled parts of the standard library."""

import collections
import importlib
import itertools
import random

import pytest

from oracle import agrees, check, define

NUMBERS = [[3, -1, 2, -3], [7, 7], [0.1] * 10, [1, 2.5, True], [2**63 - 1, 1], [1, None], []]
WORDS = [["pear", "Fig", "apple", "kiwi"], ["é", ""], []]
MODULES = "bisect collections datetime hashlib heapq itertools json math operator re string".split()


def check_expression(expression, values):
    modules = {name: importlib.import_module(name) for name in MODULES}
    check(define(f"def f(x): return {expression}", **modules), *zip(values))


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("sum(x), sum(x, 0.5), sum(v * v for v in x)", NUMBERS),
        ("min(x), max(x)", NUMBERS),
        ("min(x, key=abs), max(x, key=abs)", NUMBERS),
        ("max((v for v in x if v), default=None), min(9, *x, 4, key=lambda v: -v)", NUMBERS),
        ("sorted(x), sorted(x, key=abs, reverse=True)", NUMBERS),
        ("sorted(x, key=lambda w: (-len(w), w)), sorted(x, key=str.lower), max(x, key=len)", WORDS),
        ("x.sort(key=len), x", WORDS),
        ("any(x), all(x), any(v > 2 for v in x), all(v > 0 for v in x)", NUMBERS),
        ("list(map(str, x)), tuple(map(lambda a, b: a * b, x, x[1:]))", NUMBERS),
        ("list(filter(None, x)), list(filter(lambda w: 'p' in w, x)), dict(enumerate(x))", WORDS),
        ("[isinstance(v, (int, str)) for v in x], [type(v) is float for v in x]", NUMBERS),
        ("chr(x), ord(chr(x)), hex(x), bin(x), repr(x), format(x, '>6,')", [65, 0x1F642, 0xD800, -1]),
        ("int(x), float(x)", ["12", " -1_0 ", "٤٢", "9" * 30, "1.5", ""]),
    ],
)
def test_builtin(expression, values):
    check_expression(expression, values)


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        (r"re.sub(r'\s+', ' ', x), re.findall(r'\w+', x), re.split(',', x)", ["a  b,c", "é\t1", "", None]),
        (r"(m := re.match(r'(?P<n>\d+)-(\w)?', x)) and (m['n'], m.groups(), m.end())", ["12-a", "3-", "no"]),
        ("json.loads(x)", ['{"a": [1, 2.5, null]}', '"é"', "1e999", "{"]),
        ("json.dumps({'k': x}, sort_keys=True)", NUMBERS),
        ("datetime.datetime.strptime(x, '%Y-%m-%d').strftime('%d %b %y')", ["2024-02-29", "2023-02-29"]),
        ("(datetime.date.fromisoformat(x) + datetime.timedelta(days=40)).isoformat()", ["2024-12-01", "9999-12-31"]),
        ("hashlib.sha256(x.encode()).hexdigest()", ["a", "é", "\ud800"]),
        ("collections.Counter(x).most_common(2)", ["banana", ""]),
        ("list(collections.deque(x, maxlen=2))", NUMBERS),
        ("list(itertools.chain(x, x)), list(itertools.islice(itertools.count(1), len(x)))", NUMBERS),
        ("list(itertools.accumulate(x)), list(itertools.product(x[:2], 'ab'))", NUMBERS),
        ("bisect.bisect_left([0, 2, 4], x), bisect.bisect([0, 2, 4], x)", [2, 9, 2.5, None]),
        ("heapq.heapify(x), heapq.heappush(x, 0), heapq.heappop(x), x", NUMBERS),
        ("sorted(enumerate(x), key=operator.itemgetter(1)), operator.add(x, x)", WORDS),
        ("[c for c in x if c in string.ascii_letters]", ["a1-B", ""]),
        ("math.fsum(x), math.prod(x)", NUMBERS),
    ],
)
def test_library(expression, values):
    check_expression(expression, values)


@agrees("aabccc", "", native=False)
def test_groups_come_from_cpython(text):
    return [(key, len(list(run))) for key, run in itertools.groupby(text)]


@agrees([3, 1, 2], [2, 0, 1], [])
def test_a_key_is_called_once_for_each_item_in_order(items):
    calls = []

    def key(item):
        calls.append(item)
        return 6 // item

    try:
        return sorted(items, key=key), max(items, key=key, default=0), calls
    except ZeroDivisionError:
        return calls


@agrees([0, 1, 0, 2], [])
def test_lazy_builtins_take_no_more_than_they_need(items):
    cursor = iter(items)
    return any(map(bool, cursor)), 0 in filter(lambda v: v < 9, cursor), list(cursor)


@agrees(1, 2, native=False)
def test_random_is_in_step_with_the_interpreter(seed):
    random.seed(seed)
    return [random.random() + random.randint(1, 6) for _ in range(3)], random.choice("abc"), random.getstate()


# Each lookup makes a new method, and it takes some calls until the compiler stops betting on one.
@agrees(*[{}, {"a": 1}, collections.defaultdict(int)] * 5, native=False)
def test_a_class_method_is_not_given_the_instance(mapping):
    return mapping.fromkeys("ab"), mapping.fromkeys(range(2), 5)
