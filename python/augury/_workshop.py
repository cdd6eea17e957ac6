"""The process in which LLVM works for a program. `program/workshop.rs` describes the messages."""

import os
import struct
import sys

from augury import _backend

HEADER = struct.Struct("<?I")


def serve(processor: str) -> None:
    """Answers on its standard input, which is a socket, until that ends. `processor` is empty for this one."""
    # Whoever reads from a pipe of the program's must not wait for this process.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    llvm: _backend._Llvm | Exception
    try:
        llvm = _backend._Llvm(processor)
    except Exception as error:
        llvm = error
    with open(0, "wb", closefd=False) as answers:
        while header := sys.stdin.buffer.read(HEADER.size):
            is_thorough, length = HEADER.unpack(header)
            has_succeeded, body = _compile(llvm, sys.stdin.buffer.read(length).decode(), is_thorough)
            answers.write(HEADER.pack(has_succeeded, len(body)) + body)
            answers.flush()


def _compile(llvm: _backend._Llvm | Exception, ir: str, is_thorough: bool) -> tuple[bool, bytes]:
    if isinstance(llvm, Exception):
        return False, f"LLVM could not be loaded ({llvm})".encode(errors="replace")
    try:
        return True, llvm.object_code(ir, is_thorough)
    except Exception as error:
        return False, f"the compiler has failed ({error})".encode(errors="replace")
