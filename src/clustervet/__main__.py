"""`python -m clustervet` is the command line."""

import sys

from clustervet.cli import main

if __name__ == "__main__":
    sys.exit(main())
