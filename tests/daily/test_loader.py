"""Our own loader of object code, and the names that it gives to `perf`."""

import ctypes
import platform
import random

import pytest

from augury import _backend, _native
from child import run_python

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="llvmlite loads the code of other machines")

OF_INT = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)

# A table of addresses, a variable, a zeroed one, a datum and a function from outside, and one from the C library.
EVERYTHING = """
@table = private constant [2 x ptr] [ptr @helper, ptr @triple]
@calls = global i64 0
@start = global i64 1000
@offset = external global i64
declare i64 @helper(i64)
declare i64 @labs(i64) nobuiltin
define internal i64 @triple(i64 %n) {
  %result = mul i64 %n, 3
  ret i64 %result
}
define i64 @entry(i64 %n) {
  %odd = and i64 %n, 1
  %place = getelementptr ptr, ptr @table, i64 %odd
  %chosen = load ptr, ptr %place
  %first = call i64 %chosen(i64 %n)
  %second = call i64 @helper(i64 %first)
  %third = call i64 @labs(i64 %second)
  %calls = atomicrmw add ptr @calls, i64 1 monotonic
  %start = load i64, ptr @start
  %offset = load i64, ptr @offset
  %a = add i64 %third, %calls
  %b = add i64 %a, %start
  %c = add i64 %b, %offset
  ret i64 %c
}
"""
IDENTITY = "define i64 @entry(i64 %n) {\n ret i64 %n\n}\n"
CONSTRUCTOR = """
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @construct, ptr null}]
define void @construct() {
  fence seq_cst
  ret void
}
"""


def linked(ir, **symbols):
    return _native.link_object(_backend.compile_unit(ir, False), symbols)


def access_at(address):
    with open("/proc/self/maps") as file:
        for span, access, *_ in map(str.split, file):
            if int(span.split("-")[0], 16) <= address < int(span.split("-")[1], 16):
                return access
    return None


def test_code_reaches_its_data_and_what_is_outside():
    helper, offset = OF_INT(lambda n: -2 * n), ctypes.c_int64(100)
    code = linked(EVERYTHING, helper=ctypes.cast(helper, ctypes.c_void_p).value, offset=ctypes.addressof(offset))
    assert [OF_INT(code.address)(n) for n in (4, 5)] == [16 + 0 + 1100, 30 + 1 + 1100]


def test_a_function_that_is_far_away_is_reached():
    script = f"""
        import ctypes, mmap
        from augury import _backend, _native
        OF_INT = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
        far = _native.link_object(_backend.compile_unit({IDENTITY!r}, False), {{}})
        ir = "declare i64 @far(i64) " + {IDENTITY!r}.replace("ret i64 %n", "%m = call i64 @far(i64 %n) ret i64 %m")
        gap = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, prot=0)
        # So large that it fits in no hole before the gap.
        ir += "@room = global [268435456 x i8] zeroinitializer"
        near = _native.link_object(_backend.compile_unit(ir, False), {{"far": far.address}})
        print(abs(near.address - far.address) > 2**32, OF_INT(near.address)(7))
    """
    assert run_python(script) == "True 7\n"


def test_code_is_not_writable_and_goes_with_its_owner():
    code = linked(IDENTITY)
    address = code.address
    assert access_at(address) == "r-xp"
    del code
    assert access_at(address) != "r-xp"


@pytest.mark.parametrize(
    ("ir", "message"),
    [(EVERYTHING, "symbol (helper|offset) is unknown"), (CONSTRUCTOR + IDENTITY, "section"), ("", "entry")],
)
def test_what_it_cannot_load_is_refused(ir, message):
    with pytest.raises(RuntimeError, match=message):
        linked(ir)


def test_a_damaged_object_is_refused_or_loaded():
    whole, chance, refusals = _backend.compile_unit(EVERYTHING, False), random.Random(1), 0
    for _ in range(5000):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 128, 255, chance.randrange(256)])
        try:
            _native.link_object(bytes(damaged), {"helper": 1, "offset": 1})
        except RuntimeError:
            refusals += 1
    assert 500 < refusals < 4500


def test_llvmlite_loads_what_is_refused():
    script = f"""
        import augury
        from augury import _backend
        compile_unit, load = _backend.compile_unit, _backend.load
        _backend.compile_unit = lambda ir, thorough: compile_unit(ir + {CONSTRUCTOR!r}, thorough)
        _backend.load = lambda *args: print("llvmlite") or load(*args)
        fast = augury.jit(lambda text: text.upper(), eager=True)
        print(fast("a"), fast("b"), fast.stats().native)
    """
    assert run_python(script, AUGURY_STRICT_COMPILER="0") == "llvmlite\nA B 1\n"


@pytest.mark.parametrize("variable", ["AUGURY_PERF", "PYTHONPERFSUPPORT", "PERF_BUILDID_DIR", "UNRELATED"])
def test_perf_is_told_the_names_on_request(variable):
    script = """
        import os, pathlib, augury
        path = pathlib.Path(f"/tmp/perf-{os.getpid()}.map")
        before = path.read_text() if path.exists() else ""
        def odd(x):
            return x % 2
        odd.__code__ = odd.__code__.replace(co_filename="two\\nlines.py")
        assert augury.jit(odd, eager=True).map([1, 2, 3]) == [1, 0, 1]
        if path.exists():
            print(*(line for line in path.read_text()[len(before):].splitlines() if "augury::" in line), end="")
            path.unlink()
    """
    line = run_python(script, **{variable: "1"})
    if variable == "UNRELATED":
        assert not line
    else:
        address, size, name = line.split(" ", 2)
        assert int(address, 16) > int(size, 16) > 0 and name == "augury::odd:two lines.py"
