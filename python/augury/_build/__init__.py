"""`augury build`.

| module | its job |
|---|---|
| `command` | the options, and the order of the steps |
| `sources` | the script's own modules, and which of their globals depend on the input |
| `training`, `sandbox` | the run from which the machine code is made, without effects unless the user has asked for it |
| `linking`, `launcher.c`, `startup` | the executable, and what it does first |
| `standalone` | a copy of the parts of Python that it needs |
"""


class BuildError(Exception):
    """Its message names the cause and the cure."""
