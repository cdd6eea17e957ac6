"""The seam to LLVM, on IR written by hand."""

import ctypes
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from augury import _backend
from child import run_python

both_levels = pytest.mark.parametrize("thorough", [False, True])

SUM_BELOW = """
define i64 @entry(i64 %n) nounwind {
start:
  %slot = alloca i64
  store i64 0, ptr %slot
  br label %head
head:
  %i = phi i64 [0, %start], [%next, %step]
  %total = load i64, ptr %slot
  %more = icmp slt i64 %i, %n
  br i1 %more, label %body, label %done
body:
  %pair = call {i64, i1} @llvm.sadd.with.overflow.i64(i64 %total, i64 %i)
  %overflowed = extractvalue {i64, i1} %pair, 1
  br i1 %overflowed, label %done, label %step
step:
  %sum = extractvalue {i64, i1} %pair, 0
  store i64 %sum, ptr %slot
  %next = add nsw i64 %i, 1
  br label %head
done:
  ret i64 %total
}
declare {i64, i1} @llvm.sadd.with.overflow.i64(i64, i64)
"""

OUTSIDE = """
@offset = external global i64
declare i64 @helper(i64)
define i64 @entry(i64 %n) {
  %helped = call i64 @helper(i64 %n)
  %offset = load i64, ptr @offset
  %sum = add i64 %helped, %offset
  ret i64 %sum
}
"""

FLOATS = """
declare double @pow(double, double) nobuiltin
define double @entry(double %x) {
  %square = call double @pow(double %x, double 2.0)
  %product = fmul double %square, 1.1
  %sum = fadd double %product, -557.0
  ret double %sum
}
"""

COPY = """
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @entry(ptr %target, ptr %source, i64 %size) {
  call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %source, i64 %size, i1 false)
  ret void
}
"""

OF_INT = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)

IN_CHILD = f"""
import ctypes, os, signal, threading
from augury import _backend
IR = {SUM_BELOW!r}
def works():
    address, keeper = _backend.load(_backend.compile_unit(IR, True), {{}}, "entry")
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(5) == 10
"""


def loaded(ir, prototype=OF_INT, thorough=False, **symbols):
    address, keeper = _backend.load(_backend.compile_unit(ir, thorough), symbols, "entry")
    function = prototype(address)
    function.keeper = keeper
    return function


@both_levels
def test_a_loop_runs(thorough):
    assert loaded(SUM_BELOW, thorough=thorough)(1000) == sum(range(1000))


@both_levels
def test_each_unit_has_its_own_symbols(thorough):
    helpers, offset = [OF_INT(lambda n: n * 2), OF_INT(lambda n: -n)], ctypes.c_int64(100)
    addresses = [ctypes.cast(helper, ctypes.c_void_p).value for helper in helpers]
    units = [loaded(OUTSIDE, OF_INT, thorough, helper=at, offset=ctypes.addressof(offset)) for at in addresses]
    assert [unit(7) for unit in units] == [114, 93]


@both_levels
def test_floats_use_libm_and_are_not_fused(thorough):
    function = loaded(FLOATS, ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double), thorough)
    for x in [22.511352159580703, *(22.5 + step / 977 for step in range(100))]:
        assert function(x) == math.pow(x, 2.0) * 1.1 - 557.0


def test_memcpy_comes_from_the_process():
    target = ctypes.create_string_buffer(5)
    loaded(COPY, ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64))(target, b"hello", 4)
    assert target.value == b"hell"


@both_levels
def test_assembly_is_text(thorough):
    assert "entry:" in _backend.assembly(SUM_BELOW, thorough)


@pytest.mark.parametrize("ir", ["nonsense", "define i64 @entry() {\n %a = add i64 %a, 1\n ret i64 %a\n}"])
def test_bad_ir_is_an_error(ir):
    with pytest.raises(RuntimeError):
        _backend.compile_unit(ir, False)


def test_a_missing_symbol_is_an_error():
    with pytest.raises(RuntimeError, match="entry|helper"):
        loaded(OUTSIDE)
    assert loaded(SUM_BELOW)(4) == 6


def test_code_outlives_its_linker_and_its_neighbours():
    first = loaded(SUM_BELOW)
    object_code = _backend.compile_unit(SUM_BELOW, False)
    for _ in range(3 * _backend.UNITS_PER_LINKER):
        _backend.load(object_code, {}, "entry")
    assert first(10) == 45


def test_threads_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: loaded(SUM_BELOW)(n), range(8))) == [sum(range(n)) for n in range(8)]


def test_pass_pipelines_are_not_leaked():
    script = """
        def resident():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        assert all(works() for _ in range(80))
        before = resident()
        assert all(works() for _ in range(150))
        assert resident() - before < 150 * 30_000, resident() - before
    """
    run_python(IN_CHILD, script)


def test_fork_waits_for_the_worker():
    script = """
        _backend.warm_up()
        for _ in range(2):
            if (child := os.fork()) == 0:
                os._exit(not works())
            assert os.waitpid(child, 0)[1] == 0 and works()
    """
    run_python(IN_CHILD, script)


def test_a_wait_can_be_interrupted():
    script = """
        from augury import _worker
        interrupted = threading.Event()
        def endless():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupted.wait()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            _worker.run(endless)
        except KeyboardInterrupt:
            interrupted.set()
        assert works()
    """
    run_python(IN_CHILD, script)


def test_compiling_works_at_exit():
    assert run_python(IN_CHILD, "import atexit; atexit.register(lambda: print(works()))") == "True\n"


def test_numba_shares_the_process():
    pytest.importorskip("numba")
    script = """
        _backend.warm_up()
        import numba
        for factor in 2, 3:
            assert numba.njit(lambda n: n * factor)(4) == 4 * factor and works()
    """
    run_python(IN_CHILD, script)
