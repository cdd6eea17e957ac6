"""`augury run`."""

from augury._program import Program


def main(arguments: list[str]) -> int:
    Program.of_command_line("run", arguments, "Runs a program as python does, with its hot code compiled.").run()
    return 0
