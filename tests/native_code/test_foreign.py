"""ctypes and NumPy's records in compiled code."""

import ctypes
import gc
import math
import threading
import weakref
from ctypes import POINTER, addressof, byref, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p, cast, sizeof

import numpy as np
import pytest

import augury
from oracle import check, check_under_stress, define, heat

LIBM, LIBC = ctypes.CDLL("libm.so.6"), ctypes.CDLL(None)
NUMBERS = [f"c_{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)] + ["c_float", "c_double", "c_bool"]
VALUES = [1, -1, 300, 2**40 + 5, -(2**63), 2**64 + 1, True, 1.5, 1e300, math.nan, np.int16(-3), np.float32(2), None]


def declared(library, name, result, *parameters):
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


class Point(ctypes.Structure):
    _fields_ = [("id", ctypes.c_int16), ("x", c_double), ("y", c_float)]


class Path(ctypes.Structure):
    _pack_, _layout_ = 1, "ms"
    _fields_ = [("tag", ctypes.c_uint8), ("ends", Point * 2), ("name", ctypes.c_char * 4), ("bits", c_int, 3)]


class Node(ctypes.Structure):
    pass


Node._fields_ = [("value", c_int), ("next", POINTER(Node)), ("data", c_void_p)]
DOUBLES = POINTER(c_double)


def agree(function, make, *cases, native=True):
    """`make` gives the first argument anew for each call, since no pointer can be copied. Its memory is compared."""
    fast = augury.jit(function, eager=True)

    def outcome(run, case):
        memory, argument = make()
        try:
            result = run(argument, *case)
        except Exception as error:
            result = error
        return repr(result), bytes(memory)

    for guard in [0, 0, 0, *range(1, 12)]:
        augury._native.stress(fast, guard)
        for case in cases or [()]:
            assert outcome(fast, case) == outcome(function, case), (guard, case)
    assert fast.stats().native or (fast.stats().mixed and not native), fast.explain()
    return fast


def itself(make):
    return lambda: (make(),) * 2


def points():
    return (Point * 5)(*(Point(i, i / 3, -i) for i in range(5)))


@pytest.mark.parametrize("name", NUMBERS)
def test_items_wrap_and_round_as_in_ctypes(name):
    def store(items, i, value):
        items[i] = value
        return items[i], items[0], len(items)

    cases = [(1, value) for value in VALUES] + [(-1, 1), (3, 1), (-4, 1), (True, 1), (1.0, 1)]
    agree(store, itself(getattr(ctypes, name) * 3), *cases)


def test_a_loop_over_numbers_is_vectorized():
    def scale(items):
        for i in range(len(items)):
            items[i] = items[i] * 0.5 + 1

    assert "^ vectorized" in check(scale, ((c_double * 50)(*range(50)),)).explain()


def test_arrays_of_any_length_share_their_code():
    fast = augury.jit(lambda items: items[-1], eager=True)
    assert [fast((c_int * length)(*range(length))) for length in range(1, 40)] == list(range(39))
    assert fast.stats().native == 38


def test_structures_in_an_array():
    def move(items, step):
        total = 0.0
        for i, point in enumerate(items):
            point.x += step * point.y
            items[-1 - i].id -= 20_000
            total += point.x
        return total, [point.id for point in reversed(items)]

    agree(move, itself(points), (0.5,), (2,))


def test_nested_and_packed_structures():
    def stretch(path, i):
        path.ends[i].x = path.tag + path.ends[0].y
        return path.ends[1].x

    agree(stretch, itself(lambda: Path(7, (Point(1, 2, 3), Point()))), (1,), (0,), (2,))


def test_other_fields_are_left_to_ctypes():
    def others(path):
        path.bits = 13
        return path.name, path.bits, path.tag

    agree(others, itself(lambda: Path(7, name=b"ab")), native=False)


def test_a_member_that_escapes_shares_the_memory_and_keeps_it():
    fast = augury.jit(lambda paths, i: paths[i].ends[1], eager=True)
    for _ in range(8):
        paths = (Path * 3)()
        point, watch = fast(paths, -1), weakref.ref(paths)
        point.x = 4.0
        assert (type(point), paths[2].ends[1].x, point._b_base_._b_base_._b_base_) == (Point, 4.0, paths)
        del paths
        gc.collect()
        assert watch() is not None
    assert fast.stats().native


def test_what_is_stored_through_a_member_is_kept_where_ctypes_keeps_it():
    def link(nodes, targets):
        for i in range(len(nodes)):
            nodes[i].next = targets[i]
        return sorted(nodes._objects)

    fast, targets = augury.jit(link, eager=True), [ctypes.pointer(Node()) for _ in range(3)]
    assert [fast((Node * 3)(), targets) for _ in range(3)] == [link((Node * 3)(), targets)] * 3
    assert fast.stats().mixed


def chain():
    nodes = (Node * 4)(*(Node(i, data=i) for i in range(4)))
    for i in range(3):
        nodes[i].next = ctypes.pointer(nodes[i + 1])
    return (c_int * 1).from_buffer(nodes, sizeof(Node)), ctypes.pointer(nodes[0])


def test_a_linked_list():
    def walk(node):
        seen = []
        while node:
            node.contents.value += 10
            seen.append((node[0].value, node[0].data))
            node = node.contents.next
        return seen

    agree(walk, chain)
    agree(lambda node, i: node[i].next[0].value, chain, (0,), (3,))


def test_pointer_arithmetic():
    def around(items, i):
        middle = cast(addressof(items) + i * sizeof(c_double), DOUBLES)
        middle[0] = middle[-1] + middle[1]
        return middle[0], middle.contents.value

    agree(around, itself(lambda: (c_double * 5)(1, 2, 4, 8, 16)), (1,), (3,))


def test_a_class_that_changes():
    class Pair(ctypes.Structure):
        _fields_ = [("a", c_int), ("b", c_int)]

    pairs, inner, outer = (
        (Pair * 1)((1, 2)),
        augury.jit(lambda it: it[0].a, eager=True),
        augury.jit(lambda it: it.a, eager=True),
    )
    assert [(inner(pairs), outer(pairs[0])) for _ in range(3)] == [(1, 1)] * 3
    assert inner.stats().native and outer.stats().native
    Pair.a = property(lambda self: -self.b)
    assert [(inner(pairs), outer(pairs[0])) for _ in range(3)] == [(-2, -2)] * 3


def test_classes_with_ways_of_their_own():
    class Doubling(c_int * 2):
        def __getitem__(self, i):
            return 2 * super().__getitem__(i)

    class Swapped(ctypes.BigEndianStructure):
        _fields_ = [("a", c_int)]

    agree(lambda it: it[1], itself(lambda: Doubling(1, 2)), native=False)
    agree(lambda it: it.a, itself(lambda: Swapped(5)), native=False)
    agree(lambda it: it[0], itself(lambda: (c_int.__ctype_be__ * 1)(5)), native=False)


def test_a_pointer_has_no_length():
    def first(pointer, is_counted):
        for item in pointer:
            return len(pointer) if is_counted else item

    agree(first, lambda: (b"", ctypes.pointer(c_int(3))), (False,), (True,), native=False)


def test_functions_of_numbers():
    cases = [(value,) for value in VALUES]
    for function in (
        declared(LIBM, "cbrt", c_double, c_double),
        declared(LIBM, "cbrtf", c_float, c_float),
        declared(LIBC, "abs", c_int, ctypes.c_int8),
        declared(LIBC, "labs", ctypes.c_uint64, ctypes.c_int64),
        LIBC["abs"],
    ):
        check_under_stress(define("def f(x): return g(x)", g=function), *cases)


def test_a_function_of_a_library_in_a_loop():
    library = ctypes.CDLL("libm.so.6")
    library.ldexp.restype, library.ldexp.argtypes = c_double, [c_double, c_int]
    check_under_stress(lambda n: sum(library.ldexp(0.3, i) for i in range(n)), (9,))


def test_map_calls_libm_on_threads():
    cbrt = declared(LIBM, "cbrt", c_double, c_double)
    fast, values = augury.jit(lambda x: cbrt(x), eager=True), [float(i) for i in range(20_000)]
    assert fast.map(values) == list(map(cbrt, values))
    assert fast.stats().native > 10_000


def test_addresses_in_and_out():
    modf, find = (
        declared(LIBM, "modf", c_double, c_double, DOUBLES),
        declared(LIBC, "memchr", c_void_p, c_void_p, c_int, c_size_t),
    )
    copy = declared(LIBC, "memmove", DOUBLES, c_void_p, c_void_p, c_size_t)

    def shuffle(items, byte):
        fraction = modf(2.75, items)
        moved = copy(byref(items, 16), addressof(items), 8)
        found = find(items, byte, 24)
        return fraction, moved[0], modf(5.5, moved), found and found - addressof(items)

    agree(lambda whole: modf(1.5, byref(whole)), itself(c_double))
    agree(shuffle, itself(c_double * 3), (0x40,), (0x77,))
    agree(lambda whole: (modf(1.5, whole), modf(whole.value + 2.25, byref(whole))), itself(c_double))
    agree(lambda items, is_wrong: modf(1.5, items) if is_wrong else 0, itself(c_int * 2), (False,), (True,))


def test_a_variadic_function():
    text, form = ctypes.create_string_buffer(40), ctypes.create_string_buffer(b"%d %.1f")
    write = declared(LIBC, "snprintf", c_int, c_void_p, c_size_t, c_void_p, c_int, c_double)
    check(lambda n, x: write(text, 40, form, n, x), (7, 2.5))
    assert text.value == b"7 2.5"


def test_a_function_that_is_declared_anew():
    function = declared(LIBC, "abs", c_int, c_int)
    fast = check(lambda x: function(x), (-300,))
    function.restype = ctypes.c_uint8
    assert [fast(-300) for _ in range(3)] == [44] * 3
    function.errcheck = lambda result, *_: -result
    assert [fast(-300) for _ in range(3)] == [-44] * 3


def test_strings_are_left_to_ctypes():
    length = declared(LIBC, "strlen", c_size_t, c_char_p)
    check(lambda text: length(text[1:3]), (b"abcdef",), native=False)


def test_a_callback_may_change_a_global():
    function = define("def f(n):\n total = 0\n for i in range(n): total += back(i) + STEP\n return total", STEP=0)
    names = function.__globals__
    names["back"] = ctypes.CFUNCTYPE(c_int, c_int)(lambda i: names.update(STEP=i // 3) or i)
    check(function, (3,), (10,))


def test_a_call_lets_go_of_the_gil():
    wait, post = (declared(LIBC, name, c_int, c_void_p) for name in ("sem_wait", "sem_post"))
    semaphore, fast = (ctypes.c_int64 * 4)(), augury.jit(lambda it: wait(it), eager=True)
    LIBC.sem_init(semaphore, 0, 0)
    for _ in range(3):
        poster = threading.Timer(0.02, post, [semaphore])
        poster.start()
        assert fast(semaphore) == 0
        poster.join()
    assert fast.stats().native


def test_a_cfunc_reads_its_pointers_natively():
    calls = []

    @augury.cfunc("int(const double*, const double*)")
    def order(a, b):
        calls.append(0)
        return (a[0] > b[0]) - (a[0] < b[0])

    items = (c_double * 30)(*np.random.default_rng(0).random(30))
    LIBC.qsort(items, 30, 8, order.ctypes)
    assert list(items) == sorted(items)
    assert order.stats().native > len(calls) / 2


FIELDS = [("id", "i2"), ("x", "f8"), ("ok", "?"), ("w", "f4"), ("size", "u1"), ("name", "S3"), ("big", ">i4")]


def table(kind):
    records = np.zeros(40, np.dtype(FIELDS, align=kind != "packed"))
    records["id"], records["x"], records["w"], records["ok"][::3] = range(40), np.linspace(0, 9, 40), 0.1, True
    return {"recarray": records.view(np.recarray), "strided": records[::-3]}.get(kind, records)


def agree_on_records(function, kind, *cases, native=True):
    def make():
        records = table(kind)
        return (records if records.base is None else records.base).view("u1"), records

    return agree(function, make, *cases, native=native)


@pytest.mark.parametrize("kind", ["packed", "aligned", "strided", "recarray"])
def test_records(kind):
    def update(records, i, value):
        total = 0
        for record in records:
            if record["ok"]:
                record["x"] *= record["w"]
            total += record[1]
        for j in range(len(records)):
            records["w"][j] += records["x"][j]
        records[i]["id"] = value
        return total, records[i]

    agree_on_records(update, kind, (1, 5), (-1, 2.7), (40, 1), (0, 2**20), (0, "x"))


def test_fields_as_attributes():
    def update(records, i):
        records[i].x = records.w[i] + records[0].id
        return records[i].x

    agree_on_records(update, "recarray", (3,), (50,))
    agree_on_records(lambda it: (it.size, it[0].size, it["size"][0]), "recarray", native=False)
    agree_on_records(lambda it, i: it[i].x if i else 0, "packed", (0,), (1,))


def test_a_column_is_an_array():
    agree_on_records(lambda it: (it["x"] * it["w"]).sum(), "aligned")
    agree_on_records(lambda it: (it["x"].sum(), it["id"][1:3], it[True].shape), "packed", native=False)
    agree_on_records(lambda it: (it[1]["name"], it[1]["big"], it["big"][0]), "aligned", native=False)


def test_a_record_as_an_argument():
    fast, records = augury.jit(lambda record: record["x"] * record["id"], eager=True), table("packed")
    assert list(map(fast, records)) == list(records["x"] * records["id"])
    assert fast.stats().native == 39


def test_records_that_are_read_only_or_renamed():
    def store(records):
        records[0]["x"] = 1
        return records[0]["w"]

    fast, records = augury.jit(store, eager=True), table("packed")
    assert [fast(records) for _ in range(3)] == [np.float32(0.1)] * 3 and fast.stats().native
    records.dtype.names = ("id", "w", "ok", "x", "size", "name", "big")
    assert (fast(records), records["x"][0]) == (1.0, 1.0) and records[1]["x"] == np.float32(0.1)
    records.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        fast(records)


def test_a_loop_is_taken_over_in_mid_call():
    def total(items, records):
        result = 0.0
        for point in items:
            result += point.x
        for record in records:
            result += record["x"]
        return result

    with heat(10):
        fast = augury.jit(total)
        assert fast(points(), table("packed")) == total(points(), table("packed"))
    assert "Load(" in fast.ir()
