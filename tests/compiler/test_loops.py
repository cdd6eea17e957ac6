"""Every form of loop and iterator, with stable types and without."""

from oracle import agrees

MAX = 2**63 - 1


@agrees((0, 9, 2), (9, -9, -5), (3, 3, 1), (1, 2, 0), (MAX - 3, MAX, 2), (-MAX, MAX, MAX), (MAX - 1, MAX + 3, 1))
def test_range(start, stop, step):
    return [i for i in range(start, stop, step)], [i for i in reversed(range(start, stop, step))]


@agrees(12, 30, 2, 0)
def test_nested_break_continue_else(n):
    total = 0
    for i in range(2, n):
        j = 1
        while (j := j + 1) * j <= i:
            if i % j == 0:
                break
        else:
            total += i
            continue
        if total > 40:
            break
    else:
        total = -total
    return total


@agrees(4, 1, 0)
def test_the_target_outlives_the_loop_and_does_not_steer_it(n):
    for i in range(n):
        i *= 10
    return i


@agrees([(1, 2), (3, 4)], [[5, 6]], [], [(1, 2, 3)], [(1,)], ["ab"], [None])
def test_unpacking_target(pairs):
    total = 0
    for a, b in pairs:
        total += a * b
    return total


@agrees("banana", "naïve 🙂", "\ud83d", "")
def test_string(text):
    out = ""
    for position, char in enumerate(reversed(text), 1):
        out += char * (position % 3)
    return out


@agrees(1, 2.5, "a")
def test_mixed_tuple(first):
    out = []
    for item in (first, 2, "three", (4,), [5.0]):
        out.append(item * 2)
    return out


@agrees({"a": 1, "b": 2}, {}, {1: 2.5})
def test_dict_views(table):
    return [k for k in table], [v for v in table.values()], [(v, k) for k, v in table.items()], list(reversed(table))


@agrees(([1, 2, 3], "abc"), ([1], "xyz"), ([], ""), ([1, 0.5], "ab"))
def test_nested_iterators(numbers, text):
    return [(n, i, c, r) for n, (i, (c, r)) in zip(numbers, enumerate(zip(text, reversed(range(9)))))]


@agrees(([1, 2], [3, 4]), ([1], [3, 4]), ([1, 2], [3]))
def test_strict_zip(left, right):
    return [a + b for a, b in zip(left, right, strict=True)]


@agrees(8, 7, 5, 0)
def test_advanced_inside_its_own_loop(n):
    total = 0
    cursor = enumerate(range(n))
    for index, value in cursor:
        if index % 4 == 0:
            total += next(cursor)[1]
        total += value
    return total


@agrees([1, 2, 3, 4, 5], [1, 2], [])
def test_one_iterator_in_several_places(items):
    cursor = iter(items)
    head = next(cursor, None)
    for item in cursor:
        break
    return head, list(zip(cursor, cursor)), next(iter(cursor), "spent")


@agrees([1, 2, 3], [1], [])
def test_zip_drops_what_it_took(items):
    cursor = iter(items)
    return list(zip(cursor, "a")), list(cursor)


@agrees([1], [])
def test_a_spent_iterator_stays_spent(items):
    cursor = iter(items)
    for _ in cursor:
        pass
    items.append(9)
    return next(cursor, None)


@agrees([1, 2, 3], [0, 5, 0, 0], [])
def test_a_list_changes_under_its_loop(items):
    seen = []
    for item in items:
        seen.append(item)
        if item == 0:
            items.pop()
        elif item < 3:
            items.append(item + 2)
    for item in reversed(seen):
        del seen[-2:]
        items.append(item)
    return seen


@agrees((3, 1), (3, 9), (1, 9))
def test_a_dict_changes_under_its_loop(n, key):
    table = {i: i for i in range(n)}
    for old in table:
        table[key] = old
    return table


@agrees((3, 1), (3, 9), *[(3, 2)] * 6, native=False)
def test_a_set_changes_under_its_loop(n, item):
    items = set(range(n))
    for _ in items:
        items.add(item)
    return items


@agrees(5, 1, 0)
def test_an_int_turns_float(n):
    level = 1
    for step in range(n):
        level = (level + step) * 0.5
    return level


@agrees(9, 4, 1, 0)
def test_types_rotate_on_every_iteration(n):
    a, b, c, d, e = 1, 2.5, "x", None, (n,)
    for _ in range(n):
        a, b, c, d, e = b, c, d, e, a
    return a, b, c, d, e


@agrees([3, 1, 2], [], [2.5, 1])
def test_none_until_found(items):
    best = None
    for item in items:
        if best is None or item < best:
            best = item
    return best


@agrees(4, 1, 0)
def test_comprehensions(n):
    i = "outer"
    grid = [[i * j for j in range(i) if j != 1] for i in range(n)]
    return grid, {i: j for i in range(n) for j in range(i)}, {i * 37 % 11 for i in range(n)}, i


@agrees([1, 5, 2], [])
def test_walrus_in_a_comprehension(items):
    total = 0
    return [total := total + item for item in items], total


@agrees((3, 1, 1), (3, 0, 0), (2.5, 1, 0))
def test_a_loop_chooses_between_arguments_of_unknown_types(i, j, flag):
    turns = 0
    while (turns := turns + 1) < 9 and (j or i) >= 1:
        pass
    return turns, sum(j if flag else i for _ in range(9))
