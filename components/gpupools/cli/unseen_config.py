"""Corrects the findings of `check` where Pulumi will have config that the files do not show.

`check` opens no ESC environment and decrypts nothing, so a key that it finds missing may be there in a
preview. No field of a finding says that it is about missing config, so this module recognises such findings
by the phrases in their messages.
"""

from dataclasses import replace

from gpupools.core.rules.findings import Finding
from gpupools.core.stackfile.files import StackFile, is_secure
from gpupools.features.pods.rules.containers import invalid_config
from gpupools.features.pods.rules.scheduling import unschedulable

_MISSING_KEY = "is required"
_MISSING_SECRET = "names nothing under gpupools:secrets"
# A config error with one of these is mended by more config. Any other is about what the file does say.
_MISSING_SOMETHING = (
    _MISSING_KEY,
    _MISSING_SECRET,
    "give either",
    "has nothing to scale by",
    "no pool is named",
    "no pool has this name",
    "no storage is named",
)


def _unchecked(finding: Finding, message: str) -> Finding:
    return replace(finding, severity="unchecked", message=f"not checked: {message}")


def _reworded(finding: Finding, phrase: str, ending: str) -> str:
    """Return a finding's message with a new ending, which replaces `phrase` and all after it."""
    return finding.message.partition(phrase)[0] + ending


def _is_about_missing_config(finding: Finding) -> bool:
    is_config_error = finding.severity == "error" and finding.rule == invalid_config.name
    return is_config_error and any(phrase in finding.message for phrase in _MISSING_SOMETHING)


def allow_for_esc_environment(findings: list[Finding]) -> list[Finding]:
    """Return the findings, with `unchecked` for each error that an ESC environment could mend.

    An environment may add a key at any depth. So it could supply what is missing, mend a rule's error
    about a pool or workload that lacks something, or add the pool that an unschedulable pod needs.
    """
    incomplete_entries = {finding.path[:2] for finding in findings if _is_about_missing_config(finding)}

    def may_be_mended(finding: Finding) -> bool:
        if finding.rule == invalid_config.name:
            return _is_about_missing_config(finding)
        return finding.rule == unschedulable.name or finding.path[:2] in incomplete_entries

    def corrected(finding: Finding) -> Finding:
        if finding.severity != "error" or not may_be_mended(finding):
            return finding
        if _is_about_missing_config(finding) and _MISSING_KEY in finding.message:
            return _unchecked(finding, _reworded(finding, _MISSING_KEY, "must come from the environment."))
        return _unchecked(finding, f"unless the environment mends it: {finding.message}")

    return [corrected(finding) for finding in findings]


def allow_for_encrypted_keys(findings: list[Finding], file: StackFile) -> list[Finding]:
    """Return the findings, after correcting those that mistake an encrypted top-level key for a missing key.

    A name not found in an encrypted `gpupools:secrets` becomes `unchecked`. An encrypted required key, such
    as the region, stays an error, and the message says that the key must not be secret.
    """
    encrypted = {key.lower() for key, value in file.values.items() if is_secure(value)}

    def corrected(finding: Finding) -> Finding:
        if "gpupools:secrets" in encrypted and _MISSING_SECRET in finding.message:
            reason = "gpupools:secrets is encrypted whole, so only a preview sees its names."
            return _unchecked(finding, _reworded(finding, _MISSING_SECRET, reason))
        is_encrypted_key = len(finding.path) == 1 and finding.path[0] in encrypted
        if is_encrypted_key and _MISSING_KEY in finding.message:
            # A preview refuses a secret region too, so this stays an error.
            fix = "is secret, but names and messages show it. Set it without --secret."
            return replace(finding, message=_reworded(finding, _MISSING_KEY, fix))
        return finding

    return [corrected(finding) for finding in findings]
