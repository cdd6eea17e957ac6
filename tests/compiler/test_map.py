"""`f.map` is `list(map(f, *columns))`."""

import itertools
import traceback

import pytest

import augury
from augury import _settings
from fingerprint import fingerprint
from oracle import assert_compiled, define, opaque

ROWS = 20_000


def share(total, parts=7):
    return total // parts


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request):
    before = _settings.current().threads
    augury.configure(threads=request.param)
    yield
    augury.configure(threads=before)


@pytest.mark.parametrize(
    "columns",
    [
        "[list(range(ROWS))]",
        "[[]]",
        "[range(256)]",
        "[range(ROWS), [3, 4, 5] * 99]",
        "[[9, 8, 7], [2, 3]]",
        "[itertools.count(), (n + 1 for n in range(999))]",
        "[(1, 2.5, True, 2**70, -(2**63)) * 999, itertools.repeat(-1)]",
        "[{4: 0, 9: 0}]",
    ],
)
def test_columns(columns):
    expected = list(map(share, *eval(columns)))
    fast = augury.jit(share, eager=True)
    assert fingerprint(fast.map(*eval(columns))) == fingerprint(expected)
    assert sum(fast.stats()[:3]) == len(expected)


def test_rows_run_in_machine_code():
    fast = augury.jit(lambda row: f"{row['name'].title()}:{row['n'] * 2}", eager=True)
    rows = [{"name": "ada é", "n": n} for n in range(ROWS)]
    assert fast.map(rows) == list(map(fast.__wrapped__, rows))
    assert fast.stats().native > 0.9 * ROWS


def test_the_first_failing_row_raises():
    parts = [1] * ROWS
    parts[9000], parts[15_000] = 0, None
    fast = augury.jit(share, eager=True)
    with pytest.raises(ZeroDivisionError) as caught:
        fast.map(range(ROWS), parts)
    assert traceback.extract_tb(caught.tb)[-1].line == "return total // parts"
    assert_compiled(fast)


def test_errors_null():
    fast = augury.jit(share, eager=True)
    assert fast.map([6] * 3000, [2, 0, None] * 1000, errors="null") == [3, None, None] * 1000
    assert_compiled(fast)


def test_an_endless_column_stops_at_an_error():
    with pytest.raises(ZeroDivisionError):
        augury.jit(share).map(itertools.repeat(1), itertools.count(-5000))


@pytest.mark.parametrize(("last", "error"), [(1, KeyError), (None, TypeError)])
def test_a_failing_column_fails_after_the_rows_before_it(last, error):
    def column():
        yield from [1, 2, last]
        raise KeyError

    with pytest.raises(error) as caught:
        augury.jit(share).map(column())
    assert caught.value.__context__ is None


@pytest.mark.parametrize("effect", ["LOG.append(x)", "hidden(LOG, x)", "LOG[len(LOG):] = [x]"])
def test_effects_are_in_order_and_stop_at_an_error(effect):
    log = []
    function = define(f"def f(x):\n {effect}\n return 1 // (x - 9000)", LOG=log, hidden=opaque(list.append))
    fast = augury.jit(function, eager=True)
    with pytest.raises(ZeroDivisionError):
        fast.map(list(range(ROWS)))
    assert log == list(range(9001))
    assert_compiled(fast, native=False)


def test_a_row_sees_what_earlier_rows_wrote():
    function = define("def f(x):\n global TOTAL\n TOTAL += x\n return TOTAL", TOTAL=0)
    fast = augury.jit(function, eager=True)
    assert fast.map(range(ROWS)) == list(itertools.accumulate(range(ROWS)))
    assert_compiled(fast, native=False)


def test_arguments_are_changed_in_place():
    shared, fast = [], augury.jit(lambda items, x: items.append(x) or len(items), eager=True)
    lengths = fast.map([shared] * ROWS, range(ROWS))
    assert shared == list(range(ROWS)) and lengths == list(range(1, ROWS + 1))
    assert_compiled(fast)


def test_results_keep_their_identity():
    default, rows = [], [[n] * (n % 2) for n in range(ROWS)]
    fast = augury.jit(lambda row: row or default, eager=True)
    results = fast.map(rows)
    assert all(result is (row or default) for result, row in zip(results, rows, strict=True))
    assert_compiled(fast)


def test_bad_calls():
    fast = augury.jit(share)
    with pytest.raises(TypeError, match="at least one column"):
        fast.map()
    with pytest.raises(TypeError, match="not iterable"):
        fast.map(5)
    with pytest.raises(TypeError, match="positional argument"):
        fast.map([1], [2], [3])
    with pytest.raises(ValueError, match="'raise' or 'null'"):
        fast.map([1], errors="ignore")
