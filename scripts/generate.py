"""Rewrites the files that are generated from the specs and the rules. Run it with `make generate`."""

import re
import subprocess
import sys
from pathlib import Path

from argument_types import argument_types
from gpupools.core.stackfile.json_schema import schema_text
from reference import reference, rule_table

ROOT = Path(__file__).parent.parent


def formatted(source: str) -> str:
    """Return Python source as ruff formats it."""
    ruff = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.run(ruff, cwd=ROOT, input=source, capture_output=True, text=True, check=True).stdout


def generated() -> dict[Path, str]:
    """Return what each generated file should hold. A test compares the files with this."""
    rules = ROOT / "docs/rules.md"
    return {
        ROOT / "docs/stack.schema.json": schema_text(),
        ROOT / "docs/config.md": reference(),
        rules: re.sub(
            r"^\| Rule \|.*\n(\|.*\n)*", lambda _: rule_table(), rules.read_text(), count=1, flags=re.M
        ),
        ROOT / "components/gpupools/core/specs/arguments.py": formatted(argument_types()),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
