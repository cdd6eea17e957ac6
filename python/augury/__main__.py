"""`python -m augury`."""

import os
import sys

from augury._cli import main

# `python -m` puts the current folder first on the path, where a user's `json.py` would hide the library's.
# The place stays taken, as under the `augury` command, for the folder of a program.
if not sys.flags.safe_path:
    sys.path[0] = os.path.dirname(os.__file__)

sys.exit(main())
