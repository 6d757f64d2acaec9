"""Warns where a stack's key hides the project's, since Pulumi replaces a key whole and does not merge it."""

from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Rule
from gpupools.core.stackfile.config import StackConfig

HIDDEN_CONFIG = Rule(
    "hidden-config",
    severity="warning",
    scope="config",
    why="A stack's key replaces the project's whole, and drops some of its settings",
    fix="Move the project's under `gpupools:defaults`",
)


def hidden_config(config: StackConfig) -> list[Finding]:
    """Return a warning for each of the project's keys that loses settings in this stack."""
    return [HIDDEN_CONFIG.finding(Found(*problem)) for problem in config.hidden]
