"""The one seam to llvmlite: LLVM IR to object code, and object code into this process.

Numba may be using the same LLVM, so every module has a context of its own, and no global option or symbol is set.
"""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from augury import _worker

Result = TypeVar("Result")

# A linker keeps a little of every unit that it ever loaded, until it is itself disposed of.
UNITS_PER_LINKER = 64

seconds = {"optimizing": 0.0, "emitting": 0.0}
"""What LLVM has spent so far on the units of this process."""


class BackendError(RuntimeError):
    """LLVM could not be loaded, or has refused a unit. Any other exception from here is a signal handler's."""


def _run(work: Callable[[], Result]) -> Result:
    def blaming_llvm() -> Result:
        try:
            return work()
        except Exception as error:
            raise BackendError(f"{type(error).__name__}: {error}") from error

    return _worker.run(blaming_llvm)


@functools.cache
def warm_up() -> None:
    """Starts importing LLVM in the background, for a compilation that is likely to come."""
    _worker.start(_llvm)


def loading_seconds() -> float:
    """About how long the next compilation would wait for LLVM to be imported."""
    return 0 if _llvm.cache_info().currsize else 0.06


# What the profile has learnt since the last time often leaves the code as it was.
@functools.lru_cache(maxsize=16)
def compile_unit(ir: str, thorough: bool) -> bytes:
    """Object code for this CPU. `thorough` spends more time, which pays for code with loops."""
    return _run(lambda: _llvm().object_code(ir, thorough))


def assembly(ir: str, thorough: bool) -> str:
    """What `compile_unit` makes, as text."""
    return _run(lambda: _llvm().assembly(ir, thorough))


def load(object_code: bytes, symbols: dict[str, int], entry: str) -> tuple[int, object]:
    """The address of `entry`, and an object that keeps the code alive. Symbols not listed come from the process."""
    return _run(lambda: _llvm().load(object_code, symbols, entry))


class _Llvm:
    """What is set up once. Only the worker touches it."""

    def __init__(self, processor: str = "") -> None:
        """`processor` is LLVM's name for the one to compile for, if that is not just this one."""
        from llvmlite import binding

        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        self._binding = binding
        self._triple = binding.get_process_triple()
        try:
            features = "" if processor else binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot ask every system, and then goes by the CPU's name.
            features = ""
        # The small code model reaches constants relative to the instruction pointer. It is safe because the linker
        # places a unit in one block, and reaches whatever is outside through a table.
        self._machine, self._hasty_machine = (
            binding.Target.from_triple(self._triple).create_target_machine(
                cpu=processor or binding.get_host_cpu_name(),
                features=features,
                opt=level,
                reloc="pic",
                codemodel="small",
            )
            for level in (2, 0)
        )
        self._data_layout = str(self._machine.target_data)
        self._tuning = binding.create_pipeline_tuning_options(speed_level=2)
        # Loops come vectorized. LLVM still packs the alike operations within a block, as on the parts of a point.
        self._tuning.loop_vectorization, self._tuning.slp_vectorization = False, True
        self._tuning.loop_interleaving = self._tuning.loop_unrolling = False
        self._linker = self._new_linker()
        self._serials = itertools.count(1)
        self._unused: list[tuple[Any, Any]] = []

    def object_code(self, ir: str, thorough: bool) -> bytes:
        started = time.perf_counter()
        with self._optimized(ir, thorough) as module:
            optimized = time.perf_counter()
            code = bytes(self._emitter(ir).emit_object(module))
        seconds["optimizing"] += optimized - started
        seconds["emitting"] += time.perf_counter() - optimized
        return code

    def assembly(self, ir: str, thorough: bool) -> str:
        with self._optimized(ir, thorough) as module:
            return str(self._emitter(ir).emit_assembly(module))

    def load(self, object_code: bytes, symbols: dict[str, int], entry: str) -> tuple[int, object]:
        while self._unused:
            library, _its_linker = self._unused.pop()
            library.close()
        serial = next(self._serials)
        if serial % UNITS_PER_LINKER == 0:
            self._linker = self._new_linker()
        builder = self._binding.JITLibraryBuilder().add_object_img(object_code).add_current_process()
        for name, address in symbols.items():
            builder.import_symbol(name, address)
        library = builder.export_symbol(entry).link(self._linker, f"unit{serial}")
        return library[entry], _Keeper(library, self._linker, self._unused)

    def _emitter(self, ir: str) -> Any:
        return self._hasty_machine if ir.startswith("; quick and hasty") else self._machine

    def _new_linker(self) -> Any:
        return self._binding.create_lljit_compiler(use_jit_link=True)

    @contextmanager
    def _optimized(self, ir: str, thorough: bool) -> Iterator[Any]:
        # A context never forgets a type or a constant, and making one is cheap.
        with self._binding.create_context() as context, self._binding.parse_assembly(ir, context) as module:
            module.triple = self._triple
            module.data_layout = self._data_layout
            # On malformed IR a pass would end the process, where this raises.
            module.verify()
            # Neither of these survives a run: each keeps pointers to what the run frees.
            with closing(self._binding.create_pass_builder(self._machine, self._tuning)) as builder:
                passes = builder.getModulePassManager() if thorough else self._quick_passes()
                try:
                    passes.run(module, builder)
                finally:
                    # `close` finds a base class's empty `_dispose` first, and would leak the whole pipeline.
                    self._binding.NewPassManager._dispose(passes)
                    passes.detach()
            yield module

    def _quick_passes(self) -> Any:
        passes = self._binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_jump_threading_pass()
        passes.add_simplify_cfg_pass()
        return passes


class _Keeper:
    """Owns loaded code. It may die on any thread, so it leaves the unloading to the worker's next load."""

    def __init__(self, library: Any, linker: Any, unused: list[tuple[Any, Any]]) -> None:
        self._owned = library, linker
        self._unused = unused

    def __del__(self) -> None:
        self._unused.append(self._owned)


_llvm = functools.cache(_Llvm)
