"""Features and the stack reach a cloud through `Platform`, and never import one cloud's folder."""

import re

from support import ROOT

PACKAGE = ROOT / "components/gpupools"
ONE_CLOUD = re.compile(r"gpupools\.core\.clouds(\.| import .*\b)(ack|acs|cce)\b")
# Adoption exists only on ACK, and an environment holds what it found.
FOR_ONE_CLOUD = ("stack/adoption/", "stack/environment.py")


def test_features_and_the_stack_import_no_single_cloud():
    files = [path for layer in ("features", "stack") for path in (PACKAGE / layer).rglob("*.py")]
    importers = [path.relative_to(PACKAGE).as_posix() for path in files if ONE_CLOUD.search(path.read_text())]
    assert importers, "the pattern no longer finds even the known importers"
    assert [name for name in importers if not name.startswith(FOR_ONE_CLOUD)] == []
