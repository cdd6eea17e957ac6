"""Has the kernel refuse this process everything that others could notice. It may compute, and read files.

This is for a script that the user trusts but has not asked to run. It is no defence against a hostile one.
"""

import ctypes
import errno
import os
import signal
import stat
import struct
import sys
from typing import Any

# Linux on x86-64. No descriptor that it has or can get leads anywhere but to the build, so it may write to any.
HARMLESS = {
    "reading": [0, 3, 4, 5, 6, 8, 17, 19, 21, 32, 33, 79, 80, 89, 217, 262, 267, 269, 332, 439],
    "writing": [1, 20, 44, 45],
    "memory": [9, 10, 11, 12, 25, 28, 237],
    "its own signals": [13, 14, 15, 38, 131],
    "threads": [24, 60, 186, 202, 204, 231, 273, 334],
    "time": [7, 23, 35, 96, 100, 201, 228, 229, 230, 270],
    "facts": [39, 63, 97, 98, 99, 102, 104, 107, 108, 110, 318],
}
IOCTL, CLONE, FCNTL, OPENAT, CLONE3 = 16, 56, 72, 257, 435
FIONBIO, FIOCLEX, F_SETFL, CLONE_THREAD = 0x5421, 0x5451, 4, 0x10000
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
X86_64 = 0xC000003E

# The instructions of a filter, and where it finds the facts of a call.
LOAD, EQUALS, EXCEEDS, OVERLAPS, RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16
ALLOW, FAIL = 0x7FFF0000, 0x00050000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER_MODE = 22, 38, 2

Instruction = tuple[int, int, int, int]


def forbid_effects() -> None:
    """Raises OSError where that cannot be done. The process must have one thread."""
    if (sys.platform, os.uname().machine) != ("linux", "x86_64"):
        raise OSError("it is not Linux on x86-64")
    instructions = _filter()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in instructions))
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    if prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(PR_SET_SECCOMP, FILTER_MODE, ctypes.addressof(program), 0, 0):
        raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")
    sys.addaudithook(_spare_pipes)


def _filter() -> list[Instruction]:
    allow, refuse = (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, FAIL | errno.EPERM)

    def case(number: int, *body: Instruction) -> list[Instruction]:
        return [(EQUALS, 0, len(body), number), *body]

    def argument(index: int) -> Instruction:
        return LOAD, 0, 0, ARGUMENTS + 8 * index

    no_terminal = RETURN, 0, 0, FAIL | errno.ENOTTY
    return [
        *[(LOAD, 0, 0, ARCHITECTURE), (EQUALS, 1, 0, X86_64), refuse, (LOAD, 0, 0, NUMBER)],
        *[instruction for numbers in HARMLESS.values() for number in numbers for instruction in case(number, allow)],
        *case(OPENAT, argument(2), (OVERLAPS, 0, 1, WRITING), refuse, allow),
        *case(CLONE, argument(0), (OVERLAPS, 0, 1, CLONE_THREAD), allow, refuse),
        # Its flags are out of a filter's sight. The C library then falls back on `clone`.
        *case(CLONE3, (RETURN, 0, 0, FAIL | errno.ENOSYS)),
        *case(FCNTL, argument(1), (EXCEEDS, 0, 1, F_SETFL), refuse, allow),
        *case(IOCTL, argument(1), (EQUALS, 1, 0, FIONBIO), (EQUALS, 0, 1, FIOCLEX), allow, no_terminal),
        refuse,
    ]


def _spare_pipes(event: str, arguments: tuple[Any, ...]) -> None:
    """What is read from a named pipe or a device is gone for its other readers."""
    if event == "open" and not isinstance(path := arguments[0], int) and os.path.exists(path):
        mode = os.stat(path).st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), path)


def limit_time(work: float, time: float, exception: type[BaseException]) -> None:
    """Raises after that many seconds on the processor or on the clock, and then again and again. Zero ends that."""

    def stop(number: int, frame: object) -> None:
        raise exception

    timers = (signal.ITIMER_PROF, signal.SIGPROF, work), (signal.ITIMER_REAL, signal.SIGALRM, time)
    for timer, number, seconds in timers:
        signal.signal(number, stop if seconds else signal.SIG_IGN)
        signal.setitimer(timer, seconds, seconds / 8)
