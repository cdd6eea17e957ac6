"""The process of a training run or a rehearsal. It imports little, since the script's modules may have any name."""

import marshal
import os
import sys

from augury import _native, configure
from augury._program import Program

# In seconds of the script's own time on the processor, and on the clock.
ENOUGH_WORK = 2
ENOUGH_TIME = 10


class Enough(BaseException):
    """Ends a rehearsal."""


def main() -> None:
    process, exchange = os.getpid(), open(int(sys.argv[1]), "r+b", buffering=0)
    os.set_inheritable(exchange.fileno(), False)
    script, arguments, varying = marshal.load(exchange)
    exchange.seek(0)
    exchange.truncate()
    remarks: list[str] = []
    configure(enabled=True, cache=False)

    def sources() -> list[tuple[int, str]]:
        """The places of the globals that must not be compiled in, as globals and as attributes of modules."""
        found = []
        for module, names in ((sys.modules.get(name), names) for name, names in varying.items()):
            namespace = vars(module) if module else {}
            data = [name for name in names if type(namespace.get(name, sys)) in _DATA]
            found += [(id(owner), name) for name in data for owner in (module, namespace)]
        return found

    def begin(program: Program) -> None:
        if arguments is None:
            sys.path, path = program.library_path, sys.path
            from augury._build import sandbox

            sys.path = path
        program.start(sources)
        if arguments is None:
            sandbox.limit_time(ENOUGH_WORK, ENOUGH_TIME, Enough)
            try:
                sandbox.forbid_effects()
            except OSError as error:
                remarks.append(f"this system cannot run the script without effects ({error}), so it was not run.")
                sys.exit()

    def finish() -> None:
        if os.getpid() != process:
            return
        if arguments is None:
            sys.modules["augury._build.sandbox"].limit_time(0, 0, Enough)
        modules = [name for name in sys.modules if name not in before]
        marshal.dump((*_native.pack_program(), modules, remarks), exchange)

    before = {*sys.modules, "augury._build.sandbox"}
    Program(script, arguments or []).run(finish, begin)


_DATA = int, float, str, bytes, bool, tuple, frozenset, type(None)
