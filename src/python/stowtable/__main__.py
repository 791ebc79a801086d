"""`python -m stowtable` is the `stowtable` command."""

import sys

from _stowtable_command import main

if __name__ == "__main__":
    sys.exit(main())
