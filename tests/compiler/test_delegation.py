"""`yield from`, and generators that delegate to themselves."""

import sys

import pytest

import augury
from oracle import agrees, check, check_under_stress, compare, heat, stress


class Node:
    def __init__(self, key, left=None, right=None):
        self.key, self.left, self.right = key, left, right

    def __iter__(self):
        if self.left:
            yield from self.left
        yield 60 // self.key
        if self.right:
            yield from self.right


class Leaf:
    def walk(self, depth):
        yield depth


class Branch:
    def __init__(self, *children):
        self.children = list(children)

    def walk(self, depth=0):
        for child in self.children:
            yield from child.walk(depth + 1)
        yield -depth


class Noisy:
    def __init__(self, log, name):
        self.log, self.name = log, name

    def __del__(self):
        self.log.append(self.name)


def tree(low, high):
    middle = (low + high) // 2
    return Node(middle, tree(low, middle), tree(middle + 1, high)) if low < high else None


def flatten(items):
    for item in items:
        if isinstance(item, list):
            yield from flatten(item)
        else:
            yield item + 1


def queens(size, placed=()):
    if len(placed) == size:
        yield placed
        return
    for column in range(size):
        for row, other in enumerate(placed):
            if other == column or abs(other - column) == len(placed) - row:
                break
        else:
            yield from queens(size, placed + (column,))


def countdown(n):
    if n:
        yield n
        yield from countdown(n - 1)


def pieces(n, text):
    yield from range(n)
    yield from text
    yield from (n * k for k in (1, 2))
    yield from {"a": n}


@agrees((3, "ab"), (0, ""), (2, None))
def test_delegation_to_other_iterables(n, text):
    return [piece for piece in pieces(n, text)]


@agrees(tree(1, 12), tree(1, 2), tree(-3, 4), Node(1, 5))
def test_a_tree_that_iterates_over_itself(root):
    return [key for key in root]


@pytest.mark.parametrize(
    "consume",
    [
        lambda root: [pair for pair in enumerate(root)],
        lambda root: [pair for pair in zip(root, "abc")],
        lambda root: sum(root),
        lambda root: (min(root), any(root)),
        lambda root: sorted(root),
    ],
)
def test_builtins_consume_such_a_tree(consume):
    check(consume, (tree(1, 12),), (tree(2, 4),), (tree(-3, 4),))


@agrees(Branch(Leaf(), Branch(Branch(), Leaf()), Leaf()), Branch(), Branch(Branch(Leaf(), None)))
def test_levels_of_several_classes(root):
    return list(root.walk())


@agrees([1, [2, [], [3, [4]], 5], 6], [], [[[1.5, "a"]]])
def test_recursion_inside_a_loop(items):
    return list(flatten(items))


@agrees(4, 1, 3)
def test_a_search(size):
    return list(queens(size))


@agrees(5, 0, native=False)
def test_an_inner_generator_with_cells(n):
    def halves(k):
        yield k * n
        if k > 1:
            yield from halves(k // 2)
            yield from halves(k - k // 2)

    return sum(halves(n))


def test_the_depth_is_limited_as_in_cpython():
    def total(n):
        return sum(countdown(n))

    fast = check(total, (5,), (sys.getrecursionlimit() - 200,))
    compare(total, fast, [(-1,)])


def test_a_long_call_is_taken_over():
    def total(size):
        found = 0
        for placed in queens(size):
            found += placed[0]
        return found

    with heat(2000):
        fast = augury.jit(total)
        assert fast(7) == total(7)
    assert fast.llvm_ir()


def test_a_delegate_is_closed_with_its_generator():
    def outer(inner):
        yield from inner

    def f(log):
        inner = flatten([1, 2, 3])
        for item in outer(inner):
            log.append(item)
            break
        return list(inner)

    check_under_stress(f, ([],), native=False)


def test_levels_let_go_of_their_variables_in_order():
    def levels(log, n):
        own, other = Noisy(log, n), Noisy(log, -n)
        for _ in [Noisy(log, "list")] if n else ():
            yield from levels(log, n - 1)
        log.append("back")
        yield n

    def f(log, last):
        for n in levels(log, 3):
            if n == last:
                break
        log.append("end")

    check_under_stress(f, ([], 1), ([], 9), native=False)


@agrees(2, 0, native=False)
def test_stop_iteration_in_an_inner_level(n):
    def levels(k):
        yield k
        if k:
            yield from levels(k - 1)
        elif n:
            next(iter(()))

    return list(levels(n))


@pytest.mark.filterwarnings("ignore:coroutine")
@agrees(False, True, native=False)
def test_a_coroutine_is_refused(is_coroutine):
    async def idle():
        pass

    def outer(inner):
        yield from inner

    inner = idle() if is_coroutine else [1]
    try:
        return list(outer(inner))
    finally:
        is_coroutine and inner.close()


@pytest.mark.parametrize("items", [[1, 2, 3], [], (0.5, "a"), "ab", range(3)])
def test_a_real_iterator_is_stepped_in_machine_code(items):
    def collect(iterator):
        return [item for item in iterator]

    cases = [(iter(items),)]
    fast = check(collect, *cases * 2, native=False)
    assert (fast.stats().interpreted, fast.stats().deopts) == (1, 0)
    stress(collect, fast, cases)


@pytest.mark.parametrize(("copies", "native"), [(0, True), (2, False)])
def test_an_iterator_that_is_kept_in_a_list(copies, native):
    def collect(items, copies):
        box = [iter(items)]
        # From 3.14, a `while` has no test of its own before the loop.
        if copies:
            while copies:
                box.append(box[-1])
                copies -= 1
        return [item for item in box[-1]]

    check_under_stress(collect, ([1, 2, 3], copies), native=native)


class Countdown:
    """Its iterator is not iterable."""

    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return Ticks(self)


class Ticks:
    def __init__(self, countdown):
        self.countdown = countdown

    def __next__(self):
        self.countdown.left -= 1
        return next(iter(range(self.countdown.left, 0, -1)))


@agrees(Countdown(4), native=False)
def test_a_delegate_is_asked_for_its_iterator_once(source):
    return list(pieces(1, source))


def test_a_plain_generator_lets_go_of_its_variables_in_order():
    def items(log):
        first, second = Noisy(log, 1), Noisy(log, 2)
        for _ in [Noisy(log, "list")]:
            yield 0

    def f(log):
        for _ in items(log):
            break
        log.append("end")

    check_under_stress(f, ([],), native=False)
