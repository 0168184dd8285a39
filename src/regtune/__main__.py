"""``python -m regtune``."""

import sys

from regtune.cli import main

if __name__ == "__main__":
    sys.exit(main())
