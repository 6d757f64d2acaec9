"""Lets `python -m gpupools` run the command line."""

import sys

from gpupools.cli.main import script

sys.exit(script())
