"""The files that pipelines write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from augury import _native
from augury._sources import Path, file_name


@contextmanager
def output_file(path: Path, failures_to: Path | None = None) -> Iterator[_native.OutputFile]:
    """A file that takes the place of the old one only if the block ends well. It must not be `failures_to` too."""
    name = file_name(path)
    is_shared = failures_to is not None and os.path.realpath(name) == os.path.realpath(file_name(failures_to))
    # A device or a pipe takes both.
    if is_shared and (os.path.isfile(name) or not os.path.exists(name)):
        raise ValueError(f"failures_to is the output file, {name!r}, and would replace it; name another file")
    file = _native.OutputFile(name)
    try:
        yield file
        file.commit()
    finally:
        file.discard()
