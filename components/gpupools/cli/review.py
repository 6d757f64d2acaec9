"""`gpupools review` prints what a preview would change and what that puts at risk."""

import io
import json
import sys
from argparse import Namespace
from pathlib import Path

from gpupools.cli.errors import UsageError
from gpupools.core.base.json_files import JsonFileError, display_name, read_limited
from gpupools.core.rules.findings import fails
from gpupools.core.stackfile.files import project_root
from gpupools.review.markdown import render
from gpupools.review.plan import read_plan
from gpupools.review.report import review


def run(options: Namespace) -> int:
    """Print the review as Markdown or JSON, and return 1 if its findings block the change."""
    root = project_root(None, Path.cwd(), Path(options.plan).parent)
    try:
        plan = read_plan(read_limited(options.plan), root)
    except JsonFileError as error:
        raise UsageError(f"{display_name(options.plan)} {error}") from None
    report = review(plan)
    if options.format == "json":
        print(json.dumps(report.as_json(), indent=2))
    else:
        # The comment is bound for a file, which GitHub reads as UTF-8 whatever the locale.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        print(render(report, strict=options.strict), end="")
    return int(fails(report.findings, strict=options.strict))
