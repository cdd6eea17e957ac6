"""Twins of the builtins that give an iterator. They are used only where nothing but a consumer sees the result.

Each does at once what its builtin's constructor does, and leaves the rest to a generator. A StopIteration inside such a
generator ends it, as it would end the builtin.
"""

# ruff: noqa: F821


@Twin("map", 1, lazy=True, always=True)
def map_twin(function, iterable, /):
    return _map(function, iter(iterable))


def _map(function, iterator):
    for item in iterator:
        item = function(item)
        yield item
        del item


@Twin("map", 1, 2, lazy=True, always=True)
def map_two_twin(function, first, second, /):
    return _map_two(function, iter(first), iter(second))


def _map_two(function, first, second):
    for left in first:
        for right in second:
            yield function(left, right)
            break
        else:
            return


@Twin("filter", 1, lazy=True, always=True)
def filter_twin(function, iterable, /):
    return _filter(function, iter(iterable))


def _filter(function, iterator):
    for item in iterator:
        if item if function is None else function(item):
            yield item
        del item


@Twin("zip", 0, 1, lazy=True)
def zip_twin(first, second, /):
    return _map_two(_pair, iter(first), iter(second))


def _pair(left, right):
    return left, right


@Twin("enumerate", 0, lazy=True)
def enumerate_twin(iterable, start=0):
    if type(start) is not int:
        return _enumerate_from_index(iterable, start)
    return _enumerate(iter(iterable), start)


def _enumerate(iterator, count):
    for item in iterator:
        yield count, item
        count += 1


_enumerate_from_index = functools.partial(enumerate)
