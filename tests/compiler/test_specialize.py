"""`augury.specialize`, with `functools.partial` on a deep copy as the oracle."""

import copy
import dataclasses
import functools
import gc
import inspect
import pickle
import random
import weakref
from typing import NamedTuple

import numpy as np
import pytest

import augury
from oracle import compare, heat, opaque, stress


def check(function, *cases, native=True, **values):
    """Both sides keep their data from call to call, so a write that is lost shows in a later one."""
    for is_stressed in True, False:
        plain, fast = functools.partial(function, **copy.deepcopy(values)), augury.specialize(function, **values)
        compare(plain, fast, cases * 4)
        assert fast.stats().native or fast.stats().mixed and not native, fast.explain()
        stress(plain, fast, cases, range(1, 21 * is_stressed, 3))
    return fast


def is_compiled_in(fast):
    """Whether the latest version has all of the data in its code, and so no container and no call."""
    code = fast._ir()[-1]
    assert not any(word in code for word in ("LoadSlot", "Call {", "operator.getitem")), f"{fast.explain()}\n{code}"
    return "compiled in" in fast.explain() and "read from memory" not in fast.explain()


def grow(depth, join, rng=None):
    rng = rng or random.Random(depth)
    if depth == 0:
        return rng.randrange(100)
    return join(
        rng.randrange(3), rng.random(), grow(depth - 1, join, rng), grow(depth - rng.randint(1, depth), join, rng)
    )


POINTS = [(np.random.default_rng(seed).random(3),) for seed in range(12)]


def walk(row, node):
    if not isinstance(node, (tuple, list)):
        return node
    feature, threshold, below, above = node
    return walk(row, below) if row[feature] < threshold else walk(row, above)


def descend(row, node):
    while type(node) is dict:
        node = node["below"] if row[node["feature"]] < node["threshold"] else node["above"]
    return node


@dataclasses.dataclass
class Split:
    feature: int
    threshold: float
    below: object
    above: object

    def decide(self, row):
        child = self.below if row[self.feature] < self.threshold else self.above
        return child.decide(row) if isinstance(child, Split) else child


class Fork(NamedTuple):
    feature: int
    threshold: float
    below: object
    above: object


class Slim:
    __slots__ = ("feature", "threshold", "children")

    def __init__(self, feature, threshold, *children):
        self.feature, self.threshold, self.children = feature, threshold, list(children)


def choose(row, node):
    while isinstance(node, Slim):
        node = node.children[int(row[node.feature] >= node.threshold)]
    return node


TREES = {
    "tuples": (walk, lambda *fields: fields),
    "lists": (walk, lambda *fields: list(fields)),
    "named tuples": (walk, Fork),
    "dicts": (descend, lambda *fields: dict(zip(Fork._fields, fields))),
    "instances": (lambda row, node: node.decide(row), Split),
    "slots": (choose, Slim),
}


@pytest.mark.parametrize("kind", TREES)
def test_a_tree_becomes_branches(kind):
    function, join = TREES[kind]
    assert is_compiled_in(check(function, *POINTS, (np.zeros(1),), node=grow(5, join)))


def flat_tree(depth):
    inner = np.arange(2**depth - 1)
    leaves, rng = np.full(2**depth, -1), np.random.default_rng(depth)
    left, right = np.concatenate([2 * inner + 1, leaves]), np.concatenate([2 * inner + 2, leaves])
    return {"links": np.stack([left, right], 1), "features": rng.integers(0, 3, len(left), np.int32),
            "limits": rng.random(len(left), np.float32), "values": rng.random((len(left), 2))}  # fmt: skip


def look_up(row, links, features, limits, values):
    node = 0
    while links[node, 0] != -1:
        node = links[node][0] if row[features[node]] <= limits[node] else links[node, 1]
    return values[node][0] + values[node, -1]


def test_arrays_fold_where_the_index_is_known():
    assert is_compiled_in(check(look_up, *POINTS, **flat_tree(4)))


def test_a_forest_is_the_sum_of_its_trees_and_not_their_product():
    def vote(row, forest):
        return sum(look_up(row, **tree) for tree in forest) / len(forest)

    def add_up(row, forest):
        total = 0.0
        for tree in forest:
            total += look_up(row, tree["links"], tree["features"], tree["limits"], tree["values"])
        return total

    assert is_compiled_in(check(add_up, *POINTS, forest=[flat_tree(3) for _ in range(10)]))
    assert is_compiled_in(check(vote, *POINTS, forest=[flat_tree(3) for _ in range(10)]))


def by_index(signal, out, taps):
    for i in range(len(out)):
        total = 0.0
        for k in range(len(taps)):
            total += taps[k] * signal[i + k]
        out[i] = total


def by_enumerate(signal, out, taps):
    for i in range(len(out)):
        total = 0.0
        for k, tap in enumerate(taps):
            total += tap * signal[i + k]
        out[i] = total


def by_generator(signal, out, taps):
    for i in range(len(out)):
        out[i] = sum(taps[k] * signal[i + k] for k in range(len(taps)))


def by_horner(signal, out, taps):
    for i in range(len(out)):
        total = 0.0
        for tap in reversed(taps):
            total = total * signal[i] + tap
        out[i] = total


def by_while(signal, out, taps):
    for i in range(len(out)):
        k, total = len(taps), 0.0
        while k > 0:
            k -= 1
            total += weigh(taps, k, signal[i + k])
        out[i] = total


def weigh(taps, k, sample):
    return taps[k] * sample


@pytest.mark.parametrize("container", [list, tuple, np.array])
@pytest.mark.parametrize("function", [by_index, by_enumerate, by_generator, by_horner, by_while])
def test_a_loop_over_the_data_unrolls_and_the_one_around_it_is_vectorized(function, container):
    signal = np.random.default_rng(0).random(120)
    fast = check(function, (signal, np.zeros(100)), (signal[:50], np.zeros(100)), taps=container(signal[:12].tolist()))
    assert is_compiled_in(fast) and "^ vectorized" in fast.explain()


def test_a_long_first_call_is_specialized_in_mid_call():
    fast, signal, out = augury.specialize(by_index, taps=[0.25, 0.5, 0.25]), np.arange(3000.0), np.zeros(2998)
    with heat(500):
        fast(signal, out)
    assert out.tolist() == signal[1:-1].tolist() and is_compiled_in(fast)


def test_a_stack_machine_leaves_only_its_arithmetic():
    def run(x, program):
        stack = []
        for step in program:
            match step:
                case "x":
                    stack.append(x)
                case ("push", number):
                    stack.append(number)
                case operator:
                    right, left = stack.pop(), stack.pop()
                    stack.append(left + right if operator == "+" else left / right)
        return stack.pop()

    program = ["x", ("push", 2.5), "+", ("push", 1), "x", "/", "+"] + ["x", "+"] * 20
    assert is_compiled_in(check(run, (1.5,), (0.0,), (3,), program=program))


def test_a_key_from_run_time_chooses_among_branches():
    def price(kind, size, rules):
        rule = rules.get(kind)
        return -1 if rule is None else rule["base"] + size * rule["rates"][size > 5][0]

    rules = {name: {"base": len(name), "rates": [[1.5], [0.5]]} for name in ("flat", "house", "château")}
    assert is_compiled_in(check(price, ("flat", 3), ("château", 9), ("barn", 1), rules=rules))


def test_a_table_that_is_read_at_run_time_leaves_the_rest_compiled_in():
    def score(word, at, config):
        is_known = word in config["words"] and word in config["weights"]
        return is_known * config["scale"] * config["table"][at] + config["weights"].get(word, sum(config["bias"]))

    config = {"words": {"a", "b"}, "weights": {"a": 1, "c": 2}, "scale": 2.5, "table": np.arange(9.0), "bias": [1, 2]}
    report = check(score, ("a", 1), ("c", -2), ("z", 20), config=config).explain()
    assert "compiled in" in report and report.count("read from memory: the index or the key is known only") == 1


WRITERS = {
    "append": lambda x, data: data["list"].append(x),
    "on some calls": lambda x, data: x > 2 and data["list"].insert(0, x),
    "item": lambda x, data: data["list"].__setitem__(0, data["list"][0] + x),
    "entry": lambda x, data: data.update(number=data["number"] + x),
    "same keys": lambda x, data: data.update(split=data.pop("split")),
    "array": lambda x, data: np.add(data["array"], x, out=data["array"]).size,
    "view": lambda x, data: data["array"][0].fill(x),
    "shape": lambda x, data: setattr(data["array"], "shape", data["array"].shape[::-1]),
    "attribute": lambda x, data: setattr(data["split"], "feature", x),
    "its dict": lambda x, data: data["split"].__dict__.update(feature=x),
    "in a tuple": lambda x, data: data["pair"][1].append(x),
    "alias": lambda x, data: data["alias"].append(x),
    "set": lambda x, data: data["set"].add(x),
    "in C": opaque(lambda x, data: data["list"].append(x)),
}


def some_data():
    items = [1, 2]
    data = {"list": items, "number": 0, "array": np.zeros((2, 3)), "pair": (1, []), "alias": items, "set": {0}}
    return data | {"split": Split(0, 0.5, 1, 2)}


def summarize(data):
    total = len(data["list"]) + data["list"][0] + data["number"] + data["split"].feature + len(data["pair"][1])
    return total + data["array"][0, 1] + len(data["array"]), 3 in data["set"], [key for key in data]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_function_that_writes_to_its_data_sees_what_it_wrote(write):
    def function(x, data):
        before = summarize(data)
        if x:
            write(x, data)
        return before, summarize(data)

    data = some_data()
    check(function, *[(0,)] * 4, (1,), (0,), (3,), native=False, data=data)
    assert summarize(data) == summarize(some_data())


@pytest.mark.parametrize("way", ["returned", "keywords", "weakly", "dict of an instance"])
def test_data_that_gets_out_may_be_changed_later(way):
    def function(leaks, node):
        return node.feature if not leaks else node if way == "returned" else weakref.ref(node)

    fast = augury.specialize(function, node=Split(1, 0.5, 0, 0))
    assert [fast(False) for _ in range(5)] == [1] * 5 and fast.stats().native
    node = fast(True) if way in ("returned", "weakly") else fast.keywords["node"]
    node = vars(node) if way == "dict of an instance" else node
    for feature in range(200):
        (node if type(node) is dict else vars(node() if way == "weakly" else node))["feature"] = feature
        assert fast(False) == feature
    assert "read from memory" in fast.explain() and fast.stats().native > 50


def test_a_call_from_within_may_change_the_data_under_machine_code():
    def function(depth, hook, items):
        first = items[0]
        if depth:
            hook()
        else:
            items.insert(0, first + 1)
        return first, items[0]

    fast = augury.specialize(function, items=[0])
    assert [fast(1, opaque(int)) for _ in range(9)] == [(0, 0)] * 9 and fast.stats().mixed
    assert fast(1, opaque(lambda: fast(0, None))) == (0, 1)


def test_cyclic_data_is_read_from_memory():
    def follow(steps, node):
        for _ in range(steps):
            node = node["next"]
        return node["name"]

    def count(steps, node):
        return len(node["name"]) + count(steps - 1, node["next"]) if steps else 0

    ring = [{"name": "x" * size} for size in range(9)]
    for node, after in zip(ring, ring[1:] + ring[:1]):
        node["next"] = after
    assert "read from memory" in check(follow, (0,), (4,), (30,), node=ring[0]).explain()
    check(count, (0,), (4,), (30,), node=ring[0])


def test_huge_data_is_read_from_memory():
    signal = np.arange(2000.0)
    assert "read from memory" in check(by_index, (signal, np.zeros(3)), taps=signal[:900].tolist()).explain()
    assert "too large" in check(lambda at, table: table[at], (5,), table=list(range(100_000))).explain()
    shared = functools.reduce(lambda below, depth: [depth % 3, 0.5, below, below], range(40), 7)
    plain, fast = functools.partial(walk, node=shared), augury.specialize(walk, node=shared)
    compare(plain, fast, POINTS)
    assert "the code for it would be too large" in fast.explain() and fast.stats().native


def test_a_tree_of_thousands_of_nodes():
    def full(depth, rng=random.Random(0)):
        return (depth % 3, rng.random(), full(depth - 1), full(depth - 1)) if depth else rng.randrange(100)

    def classify(rows, tree):
        out = np.zeros(len(rows))
        for i in range(len(rows)):
            out[i] = walk(rows[i], tree)
        return out

    tree, rows = full(10), np.random.default_rng(0).random((300, 3))
    fast = augury.specialize(classify, tree=tree)
    compare(functools.partial(classify, tree=tree), fast, [(rows,)] * 2)
    assert is_compiled_in(fast) and fast.stats().native and "Prefetch" in fast.ir()


def test_recursion_that_the_data_does_not_steer_keeps_it_compiled_in():
    def bisect(low, high, terms):
        middle = (low + high) / 2
        if high - low < 1e-3:
            return middle
        is_above = sum(factor * middle**power for power, factor in terms.items()) > 0
        return bisect(low, middle, terms) if is_above else bisect(middle, high, terms)

    assert "read from memory" not in check(bisect, (0.0, 4.0), terms={0: -2.0, 2: 1.0}).explain()


def scale(x, /, offset=0, *rest, factor, **others):
    return x * factor + offset, rest, others


@pytest.mark.parametrize("values", [{"factor": 2}, {"offset": 1, "factor": 2}, {"factor": 2, "x": [1], "it's": 3}, {}])
def test_arguments_bind_as_they_do_for_partial(values):
    plain, fast = functools.partial(scale, **values), augury.specialize(scale, **values)
    calls = [((1,), {}), ((1, 2, 3), {}), ((1,), {"factor": 5, "a b": 1}), ((1,), {"z": 0, "offset": 4}), ((), {})]
    for args, kwargs in calls * 4:
        compare(functools.partial(plain, **kwargs), functools.partial(fast, **kwargs), [args])
    assert fast.stats().native


def test_it_is_what_jit_gives():
    fast = augury.specialize(augury.jit(scale, strict=True), factor=3)
    assert isinstance(fast, augury.Jit) and fast.__name__ == "scale"
    assert inspect.signature(fast) == inspect.signature(functools.partial(scale, factor=3))
    for twin in fast, pickle.loads(pickle.dumps(fast)), copy.deepcopy(fast), augury.jit(fast, eager=True):
        assert twin.map(range(3000)) == [scale(x, factor=3) for x in range(3000)] and twin.stats().native > 2000
    assert augury.specialize(fast, offset=1)(2) == scale(2, 1, factor=3)
    assert augury.specialize(int, base=2)("101") == 5
    with pytest.raises(TypeError, match="item assignment"):
        fast.keywords["factor"] = 4
    with pytest.raises(TypeError, match="takes a callable"):
        augury.specialize(5)


def test_it_is_inlined_into_a_caller_a_map_and_a_pipeline():
    tree = grow(4, lambda feature, *rest: ["abc"[feature], *rest])
    fast, rng = augury.specialize(walk, node=tree), random.Random(0)
    rows = [{name: rng.random() for name in "abc"} for _ in range(5000)]
    expected = [walk(row, tree) for row in rows]
    dataset = augury.from_items(rows).map(fast)
    assert dataset.collect() == expected and dataset.last_run.native > 4000
    assert fast.map(rows) == expected and fast.stats().native > 4000
    caller = augury.jit(lambda row: fast(row) + 1, eager=True)
    assert [caller(row) - 1 for row in rows] == expected and "Call {" not in caller.ir() and caller.stats().native

    polynomial = augury.specialize(lambda x, terms: terms[0] + x * terms[1], terms=[1.0, 2.0])
    assert polynomial.map(np.arange(5000.0)).tolist() == [1 + 2 * x for x in range(5000)]
    assert "^ vectorized" in polynomial.explain()


def test_the_data_ends_with_the_function_and_a_finalizer_is_not_put_off():
    class Noisy:
        def __del__(self):
            log.append("gone")

    log, original = [], Noisy()
    fast = augury.specialize(lambda items: items.clear(), items=[original])
    fast()
    assert log == ["gone"]

    fast = check(lambda x, node: node.feature + x, (1,), node=Split(1, 0.5, 0, 0))
    node = weakref.ref(fast.keywords["node"])
    del fast
    gc.collect()
    assert node() is None
