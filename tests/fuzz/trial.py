"""Judges programs. It runs as a child process, which reads one task a line and answers in lines, all as JSON."""

import ast
import contextlib
import copy
import functools
import gc
import importlib
import json
import re
import resource
import sys
import traceback
import warnings

import augury
from augury import _backend, _native
from fuzz.generate import VARIABLES
from oracle import compare, heat, opaque, stress

MODULES = "bisect collections contextlib dataclasses datetime enum heapq itertools json math operator re".split()
MODULES += ["random", "statistics", "urllib.parse"]
GUARDS = [1, 2, 3, 4, 6, 9, 14, 22, 35, 56]
HEATS = [3, 40]
NEVER = 1 << 40

MOST_STATEMENTS = 3000
MOST_ITEMS = 400
MOST_MEMORY = 4 << 30


def serve():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    warnings.simplefilter("ignore", SyntaxWarning)
    # An abandoned generator may raise as it closes.
    sys.unraisablehook = lambda _: None
    # One that is part of a cycle closes when the collector runs, which must not be in the middle of a call.
    gc.disable()
    gc.freeze()
    for line in sys.stdin:
        source, way = json.loads(line)
        fit = is_fit(source)
        print(json.dumps(fit), flush=True)
        if fit:
            print(json.dumps(judge(source, way)), flush=True)
        gc.collect()


def plant(pattern, replacement):
    """Gives the compiler a bug."""
    compile_unit = _backend.compile_unit
    _backend.compile_unit = lambda ir, thorough: compile_unit(re.sub(pattern, replacement, ir), thorough)


@contextlib.contextmanager
def without_llvm_passes():
    """Has LLVM do the least that gives machine code, which takes a sixth of the time."""

    def only_inlining():
        passes = llvm._binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        return passes

    llvm, compile_unit = _backend._llvm(), _backend.compile_unit
    _backend.compile_unit = lambda ir, _: compile_unit(f"; quick and hasty\n{ir}", False)
    llvm._quick_passes = only_inlining
    try:
        yield
    finally:
        _backend.compile_unit = compile_unit
        del llvm._quick_passes


def judge(source, way):
    """The outcome, which is how the program ran or how it failed, and the details of a failure."""
    panics = _native.model_panics()
    try:
        stats, explanation = compare_in_all_ways(source) if way is None else compare_in_one_way(source, way)
    except AssertionError as difference:
        return "difference", str(difference)
    except BaseException:  # A Rust panic is no `Exception`.
        return "error", traceback.format_exc()
    if _native.model_panics() > panics:
        return "error", "a model panicked"
    if stats.native and "^ vectorized" in explanation:
        return "vectorized", ""
    return "native" if stats.native else "mixed" if stats.mixed else "interpreted", ""


def eagerly(function):
    return augury.jit(function, eager=True)


def compare_in_all_ways(source):
    plain, fast = Program(source), Program(source, eagerly)
    compare(plain, fast, plain.cases * 2)
    report = fast.function.stats(), fast.function.explain()
    stress(plain, fast, plain.cases, GUARDS, dispatcher=fast.function)
    compare_frozen(source)
    for operations in HEATS:
        with heat(operations):
            compare(plain, Program(source, augury.jit), plain.cases, f" with a heat of {operations}")
    return report


def compare_in_one_way(source, way):
    """Compiles once, for one, three or all of the cases.

    Of 16 ways, four fail guards, two enter loops in mid-call, and only one has LLVM optimize.
    """
    is_stressed, is_entered = way % 4 == 1, way % 8 == 2
    plain, fast = Program(source), Program(source, eagerly)
    with contextlib.nullcontext() if way == 0 else without_llvm_passes():
        if is_stressed:
            stress(plain, fast, [], [1], dispatcher=fast.function)
        traced = plain.cases[: [None, 1, 3][way % 3]]
        for operations, cases in (HEATS[0] if is_entered else NEVER, traced[:1]), (NEVER, traced[1:]), (1, traced[:1]):
            with heat(operations):
                compare(plain, fast, cases)
        with heat(NEVER):
            compare(plain, fast, plain.cases[1:])
            stats = fast.function.stats()
            if is_stressed:
                stress(plain, fast, plain.cases[:1], GUARDS, dispatcher=fast.function)
    return stats, ""


def compare_frozen(source):
    """Freezes the last arguments of the first case, if there is a container among them."""
    plain, fast = Program(source), Program(source)
    code, first = plain.function.__code__, plain.cases[0][1:]
    count = max(1, len(first) // 2)
    values = dict(zip(code.co_varnames[count : code.co_argcount], first[count:]))
    if not any(isinstance(value, (list, tuple, dict, set)) for value in values.values()):
        return
    plain.function = functools.partial(plain.function, **copy.deepcopy(values))
    fast.function = augury.specialize(fast.function, **values)
    for case in [case[: count + 1] for case in plain.cases] * 2:
        # The data may have changed into something on which the program runs for ever.
        if is_fit(source, [(*case, *plain.function.keywords.values())], must_return=False):
            compare(plain, fast, [case], " with frozen arguments")


class OwnError(ValueError):
    pass


class Program:
    """A loaded program. Each call starts from the same globals, and reports its effects in its first argument."""

    def __init__(self, source, decorate=lambda function: function, **names):
        self.log = log = []

        @opaque
        def note(value):
            log.append(repr(value))
            return value

        class Scope:
            def __init__(self, value, swallows):
                self.value, self.swallows = value, swallows

            def __enter__(self):
                log.append("enter")
                return self.value

            def __exit__(self, kind, error, _):
                log.append(repr(error))
                return self.swallows and isinstance(error, Exception)

        self.names = {name.partition(".")[0]: importlib.__import__(name) for name in MODULES}
        self.names |= {"__name__": "builtins", "LOG": log, "note": note, "Scope": Scope, "OwnError": OwnError, **names}
        exec(compile(source, "<fuzz>", "exec"), self.names)
        self.function = decorate(self.names["f"])
        self.cases = [([], *case) for case in self.names["CASES"]]
        self.starts = {name: (it, copy.copy(it)) for name, it in self.names.items() if name in VARIABLES}

    def __call__(self, effects, *args):
        self.log.clear()
        for name, (value, contents) in self.starts.items():
            # The very objects come back, or each call would fail the guards on them.
            self.names[name] = value
            if isinstance(value, set):
                # Where `pop` goes on searching outlasts `clear`, so it is put in one place.
                value.clear()
                value.add(0)
                value.pop()
            if isinstance(value, (list, dict, set)):
                value.clear()
                (value.extend if isinstance(value, list) else value.update)(contents)
        try:
            return self.function(*args)
        finally:
            effects += self.log, [self.names[name] for name in self.starts]


class Exhausted(BaseException):
    """A program ran too long, or made too large a value."""


def is_fit(source, cases=None, must_return=True):
    """Whether the program ends soon on every case, with small values, and returns on at least one."""
    fuel, returned = MOST_STATEMENTS, False

    def tick():
        nonlocal fuel
        frame = sys._getframe(1)
        values = [it[name] for it in (frame.f_locals, frame.f_globals) for name in VARIABLES if name in it]
        fuel = -1 if any(size(value) > MOST_ITEMS for value in values) else fuel - 1
        if fuel < 0:
            raise Exhausted

    try:
        program = Program(with_ticks(source), tick=tick)
    except Exception:
        return False
    for case in cases or program.cases:
        fuel = MOST_STATEMENTS
        try:
            program(*copy.deepcopy(case))
            returned = True
        except (Exhausted, RecursionError, MemoryError):
            return False
        except Exception:
            pass
        # A `finally` may have swallowed it.
        if fuel < 0:
            return False
    return returned or not must_return


def size(value):
    if isinstance(value, (list, dict, set)) and len(value) <= MOST_ITEMS:
        return max([len(value), *(len(item) for item in value if isinstance(item, str))])
    return value.bit_length() if isinstance(value, int) else len(value) if hasattr(value, "__len__") else 0


def with_ticks(source):
    tree, tick = ast.parse(source), ast.parse("tick()").body[0]
    for node in list(ast.walk(tree))[1:]:
        for part in "body", "orelse", "finalbody":
            if isinstance(statements := getattr(node, part, None), list):
                statements[:] = [it for statement in statements for it in (tick, statement)]
    return tree


if __name__ == "__main__":
    if sys.argv[1:]:
        plant(*sys.argv[1:])
    serve()
