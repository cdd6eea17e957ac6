"""The `augury` command. Each subcommand is a module with `main(arguments: list[str]) -> int`.

Only the chosen one is imported, and nothing slow before it: a script's start must not wait for `argparse`.
"""

import sys

from augury import _native

# The name, the module in this package, and the line in the help.
COMMANDS = {
    "run": ("_run_command", "Run a script or a module, with its hot code compiled."),
    "explain": ("_explain_command", "Run it, and report where the time went."),
    "build": ("_build.command", "Make a native executable of a script."),
    "cache": ("_cache_command", "Show or empty the cache of compiled code."),
    "check": ("_check_command", "Warn of code that must fail, without running it."),
}


def main() -> int:
    """Runs the command line, and gives the exit status."""
    name, *arguments = sys.argv[1:] or [""]
    if name in COMMANDS:
        status: int = __import__(f"augury.{COMMANDS[name][0]}", fromlist=["main"]).main(arguments)
        return status
    if name in ("-h", "--help"):
        print(_help())
        return 0
    if name in ("-V", "--version"):
        print("augury", _native.VERSION)
        return 0
    print(f"augury: there is no command {name!r}\n\n{_help()}" if name else _help(), file=sys.stderr)
    return 2


def _help() -> str:
    commands = [f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items()]
    usage = "usage: augury [--help] [--version] COMMAND ..."
    return "\n".join([usage, "", *commands, "", "Each command has a --help of its own."])
