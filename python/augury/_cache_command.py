"""`augury cache`."""

import argparse
import os
import sys

from augury import _native, _settings


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="augury cache", description="The cache of compiled code.")
    parser.add_argument("action", choices=["info", "clear"], help="show where it is and what it holds, or empty it")
    action = parser.parse_args(arguments).action
    folder = _settings.current().cache
    if folder is None:
        print("The cache is switched off. AUGURY_CACHE can name a folder for it.")
        return 0
    return _info(folder) if action == "info" else _clear(folder)


def _info(folder: str) -> int:
    files, capacity, objection = _native.survey_cache(folder)
    print(f"folder:  {folder}")
    print(f"entries: {len(files):,}")
    print(f"size:    {sum(size for _, size in files) / 2**20:.1f} MiB of at most {capacity / 2**20:.0f}")
    if objection:
        print(f"{objection[0]} is not used: {objection[1]}. Change that, or name another folder in AUGURY_CACHE.")
    elif os.path.exists(folder) and not os.access(folder, os.W_OK):
        print("The folder is read-only, so nothing new is stored.")
    return 0


def _clear(folder: str) -> int:
    files, errors = _native.survey_cache(folder)[0], []
    for path, _ in files:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            errors.append(error)
    print(f"Removed {len(files) - len(errors):,} of {len(files):,} entries from {folder}.")
    if errors:
        print(f"augury cache clear: {errors[0]}", file=sys.stderr)
    return 1 if errors else 0
