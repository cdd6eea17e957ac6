"""Generators: compiled with their consumer, or real ones when they escape."""

import asyncio
import inspect
import itertools
import sys

import augury
from oracle import agrees, opaque


def squares(n, log):
    try:
        for i in range(n):
            log.append(i)
            yield 36 // (3 - i)
    finally:
        log.append("closed")


def running_total():
    total = 0
    while (step := (yield total)) is not None:
        total += step
    return total


@agrees((3, []), (0, []), (5, []), native=False)
def test_producer_and_consumer_take_turns(n, log):
    for value in squares(n, log):
        log.append(-value)


@agrees((3, []), (0, []), native=False)
def test_an_abandoned_generator_closes_at_once(n, log):
    for value in squares(n, log):
        break
    log.append("after")


@agrees((2, []), (1, []), (0, []), native=False)
def test_next(n, log):
    stream = squares(n, log)
    log.append("made")
    return next(stream), next(stream, "end"), next(stream, "end"), list(stream)


@agrees((3, []), (0, []), (5, []))
def test_a_generator_in_a_variable(n, log):
    def shares():
        for i in range(n):
            log.append(i)
            yield 36 // (3 - i)

    stream = shares()
    first = next(stream, None)
    for value in stream:
        log.append(-value)
        if value > 20:
            break
    return first, "".join(map(str, stream)), list(stream)


@agrees([1, 2, 3], [2**62] * 3, [0.5, 1], [])
def test_chained_expressions(items):
    doubled = (item * 2 for item in items)
    return sum(a * b for a, b in enumerate(item for item in doubled if item != 4))


@agrees([1, 5], None)
def test_only_the_first_iterable_is_bound_early(items):
    floor = 0
    kept = (item for item in items if item > floor)
    items, floor = [], 2
    return list(kept)


@agrees(2, 0, native=False)
def test_yield_from(n):
    def inner():
        yield from range(n)
        return "result"

    def outer():
        yield (yield from inner())
        yield from (0.5, None)

    return list(outer())


@agrees([1, [2, [3]], 4], [], native=False)
def test_recursive(tree):
    def leaves(node):
        if isinstance(node, list):
            for child in node:
                yield from leaves(child)
        else:
            yield node

    return list(leaves(tree))


@agrees(1, 2.5, "a", native=False)
def test_send(step):
    totals = running_total()
    seen = [next(totals), totals.send(step), totals.send(step)]
    try:
        next(totals)
    except StopIteration as stop:
        return seen, stop.value


@agrees((3, []), (1, []), native=False)
def test_throw_and_close(n, log):
    thrown, closed = squares(n, log), squares(n, log)
    next(thrown), next(closed)
    closed.close()
    try:
        thrown.throw(KeyError("in"))
    except KeyError as error:
        return error, next(thrown, "spent")


@agrees([1, 2], [])
def test_stop_iteration_inside_is_a_runtime_error(items):
    return list(next(iter(items)) for _ in range(2))


@agrees(0, 1, native=False)
def test_a_generator_that_is_already_running(reenter):
    def body():
        yield next(stream) if reenter else 0

    stream = body()
    return next(stream)


@agrees(0, 1, native=False)
def test_suspended_inside_a_handler(x):
    def body():
        try:
            yield 1 // x
        except ZeroDivisionError:
            yield sys.exception()
            yield sys.exception()

    return [(value, sys.exception()) for value in body()]


@agrees((3, []), (1, []), native=False)
def test_escapes_after_it_has_started(n, log):
    stream = squares(n, log)
    return next(stream), opaque(list)(stream), opaque(inspect.getgeneratorstate)(stream)


def test_a_returned_generator_is_a_real_one():
    for function in squares, lambda n, log: squares(n, log), lambda n, log: (x for x in squares(n, log)):
        fast = augury.jit(function, eager=True)
        for _ in range(3):
            stream = fast(2, log := [])
            assert inspect.isgenerator(stream) and log == [] and list(stream) == [12, 18]


def test_a_coroutine_is_a_real_one():
    @augury.jit(eager=True)
    async def double(x):
        await asyncio.sleep(0)
        return x * 2

    assert [asyncio.run(double(x)) for x in range(3)] == [0, 2, 4]


def doubled_at_the_end(x):
    yield x
    return x * 2


@agrees(1, 2.5, native=False)
def test_stop_iteration_carries_the_returned_value(x):
    stream = doubled_at_the_end(x)
    try:
        while True:
            next(stream)
    except StopIteration as stop:
        return stop.args


@agrees(2, 0, 1, 3, native=False)
def test_unpacking_a_generator_of_another_length(n):
    try:
        first, second = (i for i in range(n))
    except ValueError as error:
        return str(error)
    return first, second


class DoneError(ValueError, StopIteration):
    pass


def ending_badly(n):
    yield 1
    if n:
        raise DoneError


@agrees(0, 1, native=False)
def test_an_heir_of_stop_iteration_cannot_leave_a_generator(n):
    try:
        for _ in ending_badly(n):
            pass
    except DoneError:
        return "as itself"
    except RuntimeError:
        return "wrapped"


@agrees(([],), native=False)
def test_a_spent_builtin_iterator_keeps_its_source(log):
    head = itertools.takewhile(lambda x: x < 15, squares(9, log))
    for x in head:
        log.append(x)
    log.append("after the loop")


NEIGHBOURS = (-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)


def around(cell):
    for dx, dy in NEIGHBOURS:
        yield cell[0] + dx, cell[1] + dy


@agrees([(0, 0), (0, 1), (5, 5)], [])
def test_a_generator_over_a_constant_tuple_in_a_nest_of_loops(cells):
    counts = {}
    for cell in cells:
        for near in around(cell):
            if sum(other in counts for other in around(near)) < 4:
                counts[near] = counts.get(near, 0) + 1
    return counts
