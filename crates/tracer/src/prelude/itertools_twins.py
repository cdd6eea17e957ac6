"""Twins of `itertools`. Like the other lazy twins, each does at once what the constructor does.

A consumer's loop is compiled once for each place at which a generator can wait, so these yield in few places.
`groupby` and `tee` have no twin: the iterators that they give are seen by more than a consumer.
"""

# ruff: noqa: F821

import functools
import itertools
import sys

_LARGEST_SIZE = sys.maxsize

# Past these, the builtin may know at once that there is not enough memory.
_MOST_ITEMS = 1 << 28
_WIDEST_TUPLE = 1 << 16


def _is_size(number, least=0, most=_LARGEST_SIZE):
    return type(number) is int and least <= number <= most


@Twin("itertools.chain", *SEVERAL, lazy=True, always=True)
def chain_twin(*iterables):
    return _chain(iter(iterables))


@Twin("itertools.chain.from_iterable", 0, lazy=True, always=True)
def chain_from_iterable_twin(iterables, /):
    return _chain(iter(iterables))


def _chain(iterables):
    for iterable in iterables:
        for item in iterable:
            yield item
            del item
        del iterable


@Twin("itertools.islice", 0, lazy=True, always=True)
def islice_twin(iterable, stop, /):
    return islice_between_twin(iterable, None, stop) if stop is None or _is_size(stop) else _real_islice(iterable, stop)


@Twin("itertools.islice", 0, lazy=True, always=True)
def islice_between_twin(iterable, start, stop, step=None, /):
    first = 0 if start is None else start
    end = _LARGEST_SIZE if stop is None else stop
    stride = 1 if step is None else step
    if not (_is_size(first) and _is_size(end) and _is_size(stride, 1, _MOST_ITEMS)):
        return _real_islice(iterable, start, stop, step)
    # It skips to `start` even if that is past `stop`, and to `stop` after the last item that it gives.
    return _islice(iter(iterable), iter(range(max(first, end))), first, stride)


def _islice(iterator, positions, wanted, step):
    for position in positions:
        for item in iterator:
            if position == wanted:
                wanted += step
                yield item
            del item
            break
        else:
            return


@Twin("itertools.count", lazy=True, always=True)
def count_twin(start=0, step=1):
    return _count(start, step) if _adds_quietly(start) and _adds_quietly(step) else _real_count(start, step)


def _adds_quietly(number):
    return type(number) is float or _is_size(number, -_LARGEST_SIZE)


def _count(upcoming, step):
    while True:
        number, upcoming = upcoming, upcoming + step
        yield number


@Twin("itertools.repeat", lazy=True, always=True)
def repeat_twin(object, times=_MISSING):
    if times is _MISSING:
        return _repeat_for_ever(object)
    if not _is_size(times, -_LARGEST_SIZE, _MOST_ITEMS):
        return _real_repeat(object, times)
    return _repeat(object, iter(range(times)))


def _repeat_for_ever(item):
    while True:
        yield item


def _repeat(item, turns):
    for _ in turns:
        yield item


@Twin("itertools.cycle", 0, lazy=True, always=True)
def cycle_twin(iterable, /):
    return _cycle(iter(iterable), [])


def _cycle(iterator, saved):
    for item in iterator:
        saved.append(item)
        yield item
    del iterator
    index = -1
    while True:
        if not saved:
            return
        index = index + 1 if index + 1 < len(saved) else 0
        yield saved[index]


@Twin("itertools.accumulate", 0, lazy=True, restless=True, always=True)
def accumulate_twin(iterable, func=None, *, initial=None):
    return _accumulate(iter(iterable), func, initial)


def _accumulate(iterator, function, total):
    if total is None:
        for total in iterator:  # noqa: B007
            break
        else:
            return
    yield total
    for item in iterator:
        total = total + item if function is None else function(total, item)
        del item
        yield total


@Twin("itertools.pairwise", 0, lazy=True, always=True)
def pairwise_twin(iterable, /):
    return _pairwise(iter(iterable))


def _pairwise(iterator):
    for last in iterator:  # noqa: B007
        break
    else:
        return
    for item in iterator:
        pair, last = (last, item), item
        yield pair
        del pair


@Twin("itertools.takewhile", 1, lazy=True, restless=True, always=True)
def takewhile_twin(predicate, iterable, /):
    return _takewhile(predicate, iter(iterable))


def _takewhile(predicate, iterator):
    for item in iterator:
        if not predicate(item):
            return
        yield item
        del item


@Twin("itertools.dropwhile", 1, lazy=True, restless=True, always=True)
def dropwhile_twin(predicate, iterable, /):
    return _dropwhile(predicate, iter(iterable), True)


def _dropwhile(predicate, iterator, is_dropping):
    for item in iterator:
        if not (is_dropping and predicate(item)):
            is_dropping = False
            yield item
        del item


@Twin("itertools.filterfalse", 1, lazy=True, restless=True, always=True)
def filterfalse_twin(predicate, iterable, /):
    return _filterfalse(predicate, iter(iterable))


def _filterfalse(predicate, iterator):
    for item in iterator:
        if not (item if predicate is None else predicate(item)):
            yield item
        del item


@Twin("itertools.starmap", 1, lazy=True, restless=True, always=True)
def starmap_twin(function, iterable, /):
    return _starmap(function, iter(iterable))


def _starmap(function, iterator):
    for item in iterator:
        item = tuple(item)
        item = function(*item)
        yield item
        del item


@Twin("itertools.compress", 0, 1, lazy=True, restless=True, always=True)
def compress_twin(data, selectors):
    return _compress(iter(data), iter(selectors))


def _compress(data, selectors):
    for item in data:
        for selector in selectors:
            if selector:
                del selector
                yield item
            else:
                del selector
            break
        else:
            return
        del item


@Twin("itertools.zip_longest", 0, 1, lazy=True, always=True)
def zip_longest_twin(first, second, /, *, fillvalue=None):
    return _zip_longest(iter(first), iter(second), fillvalue, True, True)


def _zip_longest(first, second, filler, has_left, has_right):
    while True:
        left = right = filler
        if has_left:
            for left in first:  # noqa: B007
                break
            else:
                has_left = False
        if has_right:
            for right in second:  # noqa: B007
                break
            else:
                has_right = False
        if not (has_left or has_right):
            return
        yield left, right


if sys.version_info >= (3, 13):

    @Twin("itertools.batched", 0, lazy=True, always=True)
    def batched_twin(iterable, n, *, strict=False):
        if not _is_size(n, 1, _WIDEST_TUPLE) or type(strict) is not bool:
            return _real_batched(iterable, n, strict=strict)
        return _batched(iter(iterable), n, strict)

elif sys.version_info >= (3, 12):

    @Twin("itertools.batched", 0, lazy=True, always=True)
    def batched_twin(iterable, n):
        return _batched(iter(iterable), n, False) if _is_size(n, 1, _WIDEST_TUPLE) else _real_batched(iterable, n)


def _batched(iterator, size, is_strict):
    while True:
        batch = []
        for item in iterator:
            batch.append(item)
            del item
            if len(batch) == size:
                break
        if not batch:
            return
        if is_strict and len(batch) < size:
            raise ValueError("batched(): incomplete batch")
        yield tuple(batch)
        del batch


# Pairs and triples have loops of their own, which build no tuple if the consumer unpacks it. They count positions,
# since a loop over a short tuple is unrolled, and so would its consumer be.


@Twin("itertools.product", *SEVERAL, lazy=True, always=True)
def product_twin(*iterables, repeat=1):
    if not _is_size(repeat, 1, _WIDEST_TUPLE):
        return _real_product(*iterables, repeat=repeat)
    pools = []
    for iterable in iterables:
        pools.append(tuple(iterable))
    count = len(iterables)
    if count * repeat == 2:
        return _product_of_two(pools[0], pools[-1])
    if count * repeat == 3:
        return _product_of_three(pools[0], pools[1] if count == 3 else pools[0], pools[-1])
    return _product(pools * repeat, [0] * (count * repeat), all(pools))


def _product_of_two(first, second):
    for i in range(len(first)):
        for j in range(len(second)):
            yield first[i], second[j]


def _product_of_three(first, second, third):
    for i in range(len(first) if third else 0):
        for j in range(len(second)):
            for k in range(len(third)):
                yield first[i], second[j], third[k]


def _product(pools, indices, has_more):
    while True:
        if not has_more:
            return
        items = []
        for place in range(len(pools)):
            items.append(pools[place][indices[place]])
        place = len(pools) - 1
        while place >= 0 and indices[place] == len(pools[place]) - 1:
            indices[place] = 0
            place -= 1
        has_more = place >= 0
        if has_more:
            indices[place] += 1
        yield tuple(items)
        del items


@Twin("itertools.combinations", 0, lazy=True, always=True)
def combinations_twin(iterable, r):
    return _choose(tuple(iterable), r, 1) if _is_size(r, 0, _WIDEST_TUPLE) else _real_combinations(iterable, r)


@Twin("itertools.combinations_with_replacement", 0, lazy=True, always=True)
def combinations_with_replacement_twin(iterable, r):
    return _choose(tuple(iterable), r, 0) if _is_size(r, 0, _WIDEST_TUPLE) else _real_multisets(iterable, r)


def _choose(pool, count, gap):
    """Each choice of `count` items whose positions rise by `gap` or more."""
    if count == 2:
        return _choose_two(pool, gap)
    if count == 3:
        return _choose_three(pool, gap)
    indices = list(range(count)) if gap else [0] * count
    return _choose_any(pool, indices, gap, count == 0 or (count - 1) * gap < len(pool))


def _choose_two(pool, gap):
    for i in range(len(pool)):
        for j in range(i + gap, len(pool)):
            yield pool[i], pool[j]


def _choose_three(pool, gap):
    for i in range(len(pool)):
        for j in range(i + gap, len(pool)):
            for k in range(j + gap, len(pool)):
                yield pool[i], pool[j], pool[k]


def _choose_any(pool, indices, gap, has_more):
    while True:
        if not has_more:
            return
        items = _pick(pool, indices, len(indices))
        place, highest = len(indices) - 1, len(pool) - 1
        while place >= 0 and indices[place] == highest:
            place, highest = place - 1, highest - gap
        has_more = place >= 0
        if has_more:
            indices[place] += 1
            for later in range(place + 1, len(indices)):
                indices[later] = indices[later - 1] + gap
        yield items
        del items


def _pick(pool, indices, count):
    items = []
    for place in range(count):
        items.append(pool[indices[place]])
    return tuple(items)


@Twin("itertools.permutations", 0, lazy=True, always=True)
def permutations_twin(iterable, r=None):
    if r is not None and not _is_size(r, 0, _WIDEST_TUPLE):
        return _real_permutations(iterable, r)
    pool = tuple(iterable)
    if r is None:
        r = len(pool)
    elif r == 2:
        return _arrange_two(pool)
    return _arrange(pool, list(range(len(pool))), r, r <= len(pool))


def _arrange_two(pool):
    for i in range(len(pool)):
        for j in range(len(pool)):
            if i != j:
                yield pool[i], pool[j]


def _arrange(pool, indices, count, has_more):
    while True:
        if not has_more:
            return
        items = _pick(pool, indices, count)
        # With the unused positions in falling order, the next permutation of them all changes one that is used.
        _reverse_from(indices, count)
        has_more = _next_permutation(indices)
        yield items
        del items


def _next_permutation(indices):
    pivot = len(indices) - 2
    while pivot >= 0 and indices[pivot] > indices[pivot + 1]:
        pivot -= 1
    if pivot < 0:
        return False
    successor = len(indices) - 1
    while indices[successor] < indices[pivot]:
        successor -= 1
    indices[pivot], indices[successor] = indices[successor], indices[pivot]
    _reverse_from(indices, pivot + 1)
    return True


def _reverse_from(indices, low):
    high = len(indices) - 1
    while low < high:
        indices[low], indices[high] = indices[high], indices[low]
        low, high = low + 1, high - 1


_real_chain = functools.partial(itertools.chain)
_real_islice = functools.partial(itertools.islice)
_real_count = functools.partial(itertools.count)
_real_repeat = functools.partial(itertools.repeat)
_real_product = functools.partial(itertools.product)
_real_combinations = functools.partial(itertools.combinations)
_real_multisets = functools.partial(itertools.combinations_with_replacement)
_real_permutations = functools.partial(itertools.permutations)
if sys.version_info >= (3, 12):
    _real_batched = functools.partial(itertools.batched)
