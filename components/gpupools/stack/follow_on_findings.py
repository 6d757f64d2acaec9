"""Findings that may stem only from config that could not be read. They would bury its real faults."""

from gpupools.core.base.names import normalize_key
from gpupools.core.rules.findings import Finding
from gpupools.core.specs.parsing import KeyPath

_NEEDS_EVERY_POOL = (
    "unschedulable",
    "exceeds-capacity",
    "starved-job",
    "job-deadlock",
    "no-room-for-daemonsets",
    "unmountable-claim",
    "over-budget",
    "too-many-gpus",
    "unused-waiver",
    "no-scale-from-zero",
)


def _folded(path: KeyPath) -> KeyPath:
    return tuple(normalize_key(str(key)) for key in path)


def without_follow_ons(findings: list[Finding], faults: list[Finding], *, lacks_pools: bool) -> list[Finding]:
    faulty = {_folded(fault.path[:depth]) for fault in faults for depth in range(3)}

    def is_echo(finding: Finding) -> bool:
        if finding.rule == "unused-waiver" or (lacks_pools and finding.rule in _NEEDS_EVERY_POOL):
            return True
        return finding.severity != "error" and _folded(finding.path[:2]) in faulty

    return [finding for finding in findings if not (faults and is_echo(finding))]
