"""`augury build`.

| module | its job |
|---|---|
| `command` | the options, and the order of the steps |
| `sources` | the script's own modules, and which of their globals depend on the input |
| `training`, `trainee` | the run from which the machine code is made |
| `sandbox` | what keeps that run from having effects, unless the user has asked for it |
| `linking`, `launcher.c`, `startup` | the executable, and what it does first |
| `standalone` | a copy of the parts of Python that it needs |
"""


class BuildError(Exception):
    """Its message names the cause and the cure."""
