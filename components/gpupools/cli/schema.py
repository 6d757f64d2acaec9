"""Answers `gpupools schema`: the JSON Schema of a stack file, for editors."""

from argparse import Namespace

from gpupools.core.stackfile.json_schema import schema_text


def run(options: Namespace) -> int:
    """Print the schema, and return the exit status."""
    print(schema_text(), end="")
    return 0
