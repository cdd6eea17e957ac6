"""try, raise, assert and with: what runs, what is chained, and what the traceback says."""

import contextlib
import sys
import traceback
import warnings

import pytest

import augury
from oracle import agrees, check, check_under_stress, define, opaque


class Refused(ValueError):
    pass


def divide(a, b):
    return a // b


@agrees(("1.5", []), ("n/a", []), (None, []), ("", []))
def test_every_clause(text, log):
    try:
        log.append("try")
        value = float(text)
    except (KeyError, ValueError):
        log.append("except")
        value = None
    else:
        log.append("else")
    finally:
        log.append("finally")
    return value


def test_a_caught_error_stays_in_machine_code():
    function = define("def f(text):\n try: return float(text)\n except ValueError: return None")
    fast = check(function, *[("1.5",), ("n/a",)] * 200)
    before = fast.stats()
    assert fast("none") is None and fast.stats() == before._replace(native=before.native + 1)


@agrees((1, 0), (0, 0), (5, 0), (1, "z"))
def test_the_message_of_a_caught_error(index, key):
    try:
        return divide({0: 8}[key], [0, 2][index])
    except (LookupError, ArithmeticError) as error:
        return type(error).__name__, str(error), error.args


@agrees(6, 3, 0)
def test_finally_on_each_way_out_of_a_loop(n):
    log = []
    for i in range(n):
        try:
            try:
                if i == 0:
                    continue
                if i == 4:
                    break
                log.append(divide(1, i - 1))
            finally:
                log.append(-i)
        except ZeroDivisionError:
            log.append("zero")
    return log


@pytest.mark.filterwarnings("ignore:'return' in a 'finally' block")
def test_a_return_in_finally_wins():
    source = """
        def f(x):
            try:
                return divide(1, x)
            finally:
                if not x:
                    return "swallowed"
    """
    check_under_stress(define(source, divide=divide), (1,), (0,))


@agrees(2, 0)
def test_a_handler_sees_the_latest_locals(x):
    step = 0
    try:
        step = 1.5
        step = divide(4, x)
        step = "late"
        divide(4, x - 2)
    except ZeroDivisionError:
        return step


@agrees(1, 0)
def test_the_name_is_unbound_after_its_handler(x):
    error = "none"
    try:
        divide(1, x)
    except ZeroDivisionError as error:  # noqa: F811
        pass
    return error


@pytest.mark.parametrize(
    "handler",
    [
        "raise",
        "raise error",
        "raise Refused",
        "raise Refused(x) from error",
        "raise Refused(x) from None",
        "raise 5",
        "return [][x]",
        "return hidden(1, x)",
        "return opaque(sys.exc_info)()[0].__name__",
        "return traceback.format_exc()",
    ],
)
def test_in_a_handler(handler):
    source = f"""
        def f(x):
            try:
                return divide(1, x)
            except ZeroDivisionError as error:
                {handler}
    """
    check_under_stress(define(source, hidden=opaque(divide), **globals()), (1,), *[(0,)] * 3, native=False)


@agrees(0, 1, native=False)
def test_the_handled_exception_is_restored(x):
    seen = []
    try:
        divide(1, x)
    except ZeroDivisionError:
        try:
            int("x")
        except ValueError as inner:
            seen.append((sys.exception(), inner.__context__))
        seen.append(sys.exception())
    return seen, sys.exception()


def test_the_callers_exception_is_the_context():
    fast = check(divide, (4, 2))
    try:
        raise Refused
    except Refused as outer:
        with pytest.raises(ZeroDivisionError) as caught:
            fast(1, 0)
        assert caught.value.__context__ is outer is sys.exception()


@agrees(1, -1, -2)
def test_raised_in_a_callee_and_caught_by_its_base(x):
    def validate():
        if x < 0:
            raise Refused("negative")
        return x

    try:
        return validate()
    except ValueError:
        return 0


def test_assert():
    check_under_stress(define("def f(x):\n assert x, f'{x} is false'\n assert x > 0\n return x"), (1,), (0,), (-1,))


def test_exception_groups_run_somehow():
    def function(x):
        try:
            raise ExceptionGroup("both", [ValueError(x), KeyError(x)])
        except* ValueError:
            x += 1
        except* KeyError:
            x *= 2
        return x

    fast = augury.jit(function, eager=True)
    assert [fast(1) for _ in range(3)] == [4] * 3


def test_a_traceback_reads_the_same_to_the_caret():
    def outer(a, b):
        return a + sum([divide(a, b - i) * 2 for i in range(2)])

    def text(function):
        with pytest.raises(ZeroDivisionError) as caught:
            function(5, 1)
        return traceback.format_tb(caught.tb)

    assert text(check(outer, (5, 9))) == text(outer)


def test_a_warning_names_the_users_line():
    function = define("def f(x):\n x += 1\n warn('careful')\n return x", warn=warnings.warn)
    fast = check(function, (1,), native=False)
    with pytest.warns(UserWarning, match="careful") as caught:
        fast(1)
    assert [(warning.filename, warning.lineno) for warning in caught] == [("<string>", 3)]


class Scope:
    def __init__(self, log, swallows=False):
        self.log, self.swallows = log, swallows

    def __enter__(self):
        self.log.append("enter")
        return len(self.log)

    def __exit__(self, kind, error, trace):
        self.log.append(("exit", error, trace and trace.tb_lineno, sys.exception() is error))
        return self.swallows


@agrees((1, False, []), (0, False, []), (0, True, []), native=False)
def test_with(x, swallows, log):
    with Scope(log, swallows) as first, Scope(log) as second:
        return divide(first + second, x)
    return "swallowed"


@agrees((4, []), (0, []), native=False)
def test_with_in_a_loop(n, log):
    for i in range(n):
        with Scope(log):
            if i == 0:
                continue
            if i == 2:
                break
            log.append(i)


@contextlib.contextmanager
def bracket(log):
    log.append("(")
    try:
        yield
    finally:
        log.append(")")


@agrees((1, []), (0, []), ("a", []), native=False)
def test_contextlib(x, log):
    with contextlib.suppress(ZeroDivisionError), bracket(log):
        log.append(divide(1, x))


def test_a_traceback_releases_variables_in_the_order_of_the_frame():
    source = """
        class Mortal:
            def __init__(self, log, name):
                self.log, self.name = log, name
            def __del__(self):
                self.log.append(self.name)
        def divide(log, divisor):
            first, second = Mortal(log, "first"), Mortal(log, "second")
            return 1 // divisor
        def f(log, divisor):
            try:
                divide(log, divisor)
            except ZeroDivisionError:
                log.append("caught")
    """
    check_under_stress(define(source), ([], 1), ([], 0), native=False)


def test_an_own_class_is_raised_natively_until_it_is_given_a_constructor():
    f = define("""
        class Bad(ValueError): pass
        def f(x):
            try:
                if x < 0: raise Bad("negative", x)
                if x == 0: raise Bad
                return x
            except (KeyError, ValueError) as error:
                return type(error) is Bad
    """)
    fast = check_under_stress(f, (-1,), (0,), (1,))
    before = fast.stats().native
    assert (fast(-1), fast(0), fast.stats().native) == (True, True, before + 2)
    made = []
    f.__globals__["Bad"].__init__ = lambda self, *args: made.append(args)
    assert (fast(-2), fast(0), made) == (True, True, [("negative", -2), ()])
