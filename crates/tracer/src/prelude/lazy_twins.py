"""Twins of the builtins that give an iterator. They are used only where nothing but a consumer sees the result.

Each does at once what its builtin's constructor does, and leaves the rest to a generator. A StopIteration inside such a
generator ends it for good, while the builtin can be asked again. So every twin that calls a function is restless.
"""

# ruff: noqa: F821


@Twin("map", 1, lazy=True, restless=True, always=True)
def map_twin(function, iterable, /):
    return _map(function, iter(iterable))


def _map(function, iterator):
    for item in iterator:
        item = function(item)
        yield item
        del item


@Twin("map", 1, 2, lazy=True, restless=True, always=True)
def map_two_twin(function, first, second, /):
    return _map_two(function, iter(first), iter(second))


def _map_two(function, first, second):
    for left in first:
        for right in second:
            yield function(left, right)
            break
        else:
            return


@Twin("map", 1, 2, 3, lazy=True, restless=True, always=True)
def map_three_twin(function, first, second, third, /):
    return _map_three(function, iter(first), iter(second), iter(third))


def _map_three(function, first, second, third):
    for left in first:
        for middle in second:
            for right in third:
                yield function(left, middle, right)
                break
            else:
                return
            break
        else:
            return


@Twin("filter", 1, lazy=True, restless=True, always=True)
def filter_twin(function, iterable, /):
    return _filter(function, iter(iterable))


def _filter(function, iterator):
    for item in iterator:
        if item if function is None else function(item):
            yield item
        del item


@Twin("zip", 0, 1, lazy=True, restless=True, used_for=dict.fromkeys(range(2), UNDER_CURSORS))
def zip_twin(first, second, /, *, strict=False):
    if type(strict) is not bool:
        return _real_zip(first, second, strict=strict)
    return _zip_two(iter(first), iter(second), strict)


def _zip_two(first, second, is_strict):
    for left in first:
        for right in second:
            yield left, right
            del left, right
            break
        else:
            if is_strict:
                raise ValueError("zip() argument 2 is shorter than argument 1")
            return
    if is_strict:
        for _ in second:
            raise ValueError("zip() argument 2 is longer than argument 1")


@Twin("zip", 0, 1, 2, lazy=True, restless=True, used_for=dict.fromkeys(range(3), UNDER_CURSORS))
def zip_three_twin(first, second, third, /, *, strict=False):
    if type(strict) is not bool:
        return _real_zip(first, second, third, strict=strict)
    return _zip_three(iter(first), iter(second), iter(third), strict)


def _zip_three(first, second, third, is_strict):
    for left in first:
        for middle in second:
            for right in third:
                yield left, middle, right
                del left, middle, right
                break
            else:
                if is_strict:
                    raise ValueError("zip() argument 3 is shorter than arguments 1-2")
                return
            break
        else:
            if is_strict:
                raise ValueError("zip() argument 2 is shorter than argument 1")
            return
    if is_strict:
        for _ in second:
            raise ValueError("zip() argument 2 is longer than argument 1")
        for _ in third:
            raise ValueError("zip() argument 3 is longer than arguments 1-2")


_real_zip = functools.partial(zip)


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
