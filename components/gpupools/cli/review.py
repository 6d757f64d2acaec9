"""gpupools review"""

import io
import json
import sys
from argparse import Namespace
from pathlib import Path

from gpupools.cli.errors import UsageError
from gpupools.core.rules.findings import fails
from gpupools.core.stackfile.files import project_root
from gpupools.review.markdown import render
from gpupools.review.plan import MAX_BYTES, PlanError, read_plan
from gpupools.review.report import review


def run(options: Namespace) -> int:
    root = project_root(None, Path.cwd(), Path(options.plan).parent)
    try:
        with sys.stdin.buffer if options.plan == "-" else Path(options.plan).open("rb") as file:
            report = review(read_plan(file.read(MAX_BYTES + 1), root))
    except PlanError as error:
        raise UsageError(f"{options.plan} {error}") from None
    if options.format == "json":
        print(json.dumps(report.as_json(), indent=2))
    else:
        # The comment is bound for a file, which GitHub reads as UTF-8 whatever the locale.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        print(render(report, strict=options.strict), end="")
    return int(fails(report.findings, strict=options.strict))
