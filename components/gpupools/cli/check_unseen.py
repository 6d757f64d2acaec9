"""Corrects the findings of `check` where Pulumi will have config that the files do not show."""

import re
from dataclasses import replace

from gpupools.core.rules.findings import Finding
from gpupools.core.stackfile.files import StackFile, is_secure

_REQUIRED = re.compile(r"is required.*")
_NO_SECRET = re.compile(r"names nothing under gpupools:secrets.*")
# The errors that more config would mend. Any other is about what the file does say, and stays an error.
_LACKING = re.compile(
    r"is required|give either|has nothing to scale by|names nothing under"
    r"|no (pool|storage) (is named|has this name)"
)


def _unchecked(finding: Finding, message: str) -> Finding:
    return replace(finding, severity="unchecked", message=f"not checked: {message}")


def beside_environment(findings: list[Finding]) -> list[Finding]:
    """Return the findings of a stack with an ESC environment, which may add a key at any depth."""
    errors = [finding for finding in findings if finding.severity == "error"]
    lacking = [f for f in errors if f.rule == "invalid-config" and _LACKING.search(f.message)]
    partial = {finding.path[:2] for finding in lacking}

    def corrected(finding: Finding) -> Finding:
        if finding in lacking and _REQUIRED.search(finding.message):
            return _unchecked(finding, _REQUIRED.sub("must come from the environment.", finding.message))
        is_of_a_part = finding.rule != "invalid-config" and finding.path[:2] in partial
        if finding in lacking or (finding in errors and (is_of_a_part or finding.rule == "unschedulable")):
            return _unchecked(finding, f"unless the environment mends it: {finding.message}")
        return finding

    return [corrected(finding) for finding in findings]


def beside_encrypted_keys(findings: list[Finding], file: StackFile) -> list[Finding]:
    """Return the findings, with none that takes an encrypted top-level key for a missing one."""
    encrypted = {key.lower() for key, value in file.values.items() if is_secure(value)}

    def corrected(finding: Finding) -> Finding:
        if "gpupools:secrets" in encrypted and _NO_SECRET.search(finding.message):
            reason = "gpupools:secrets is encrypted whole, so only a preview sees its names."
            return _unchecked(finding, _NO_SECRET.sub(reason, finding.message))
        if len(finding.path) == 1 and finding.path[0] in encrypted:
            # A preview refuses a secret region too, so this stays an error.
            fix = "is secret, but names and messages show it. Set it without --secret."
            return replace(finding, message=_REQUIRED.sub(fix, finding.message))
        return finding

    return [corrected(finding) for finding in findings]
