"""gpupools schema"""

from argparse import Namespace

from gpupools.core.stackfile.json_schema import schema_text


def run(options: Namespace) -> int:
    print(schema_text(), end="")
    return 0
