"""Warns where a key in the stack file hides settings under the same key in Pulumi.yaml.

Pulumi replaces the project's value whole, and does not merge the two.
"""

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
    """Return a warning for each key in Pulumi.yaml that loses settings because the stack file sets it too."""
    return [HIDDEN_CONFIG.finding(Found(*problem)) for problem in config.hidden]
