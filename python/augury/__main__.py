"""`python -m augury`."""

import sys

from augury._cli import main

sys.exit(main())
