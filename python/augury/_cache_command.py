"""`augury cache`."""

import argparse
from pathlib import Path

from augury import _settings


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="augury cache", description="The cache of compiled code.")
    parser.add_argument("action", choices=["info", "clear"], help="show where it is and what it holds, or empty it")
    action = parser.parse_args(arguments).action
    folder = _settings.current().cache
    if folder is None:
        print("The cache is switched off by AUGURY_CACHE.")
        return 0
    entries = list(Path(folder).glob(f"[0-9a-f][0-9a-f]/{'[0-9a-f]' * 64}.unit"))
    if action == "info":
        print(f"folder:  {folder}\nentries: {len(entries):,}")
        return 0
    for entry in entries:
        entry.unlink(missing_ok=True)
    print(f"Removed {len(entries):,} entries from {folder}.")
    return 0
