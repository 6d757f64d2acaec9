"""Drops the findings that may stem only from config that could not be read.

A pool with a typo is missing from the facts, so the workloads that need it would seem unschedulable. Such
findings would bury the real fault.
"""

from gpupools.core.base.names import normalize_key
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.waivers import UNUSED_WAIVER
from gpupools.core.specs.parsing import KeyPath
from gpupools.features.cost.rules import over_budget, too_many_gpus
from gpupools.features.pods.rules.packing import (
    exceeds_capacity,
    job_deadlock,
    no_room_for_daemonsets,
    starved_job,
)
from gpupools.features.pods.rules.scheduling import no_scale_from_zero, unschedulable
from gpupools.features.storage.rules import unmountable_claim

_NEEDS_EVERY_POOL = {
    rule.name
    for rule in (
        unschedulable,
        exceeds_capacity,
        starved_job,
        job_deadlock,
        no_room_for_daemonsets,
        unmountable_claim,
        over_budget,
        too_many_gpus,
        no_scale_from_zero,
    )
}


def _normalized(path: KeyPath) -> KeyPath:
    return tuple(normalize_key(str(key)) for key in path)


def without_follow_ons(findings: list[Finding], faults: list[Finding], *, lacks_pools: bool) -> list[Finding]:
    """Return `findings` without those that may be mere side effects of the config errors in `faults`.

    If there are faults, this drops reports of unused waivers, and all but the errors about a section or entry
    that has a fault. If some pool could not be read (`lacks_pools`), it also drops the findings of rules that
    must know every pool.
    """
    faulty = {_normalized(fault.path[:depth]) for fault in faults for depth in range(3)}

    def is_follow_on(finding: Finding) -> bool:
        if finding.rule == UNUSED_WAIVER.name or (lacks_pools and finding.rule in _NEEDS_EVERY_POOL):
            return True
        return finding.severity != "error" and _normalized(finding.path[:2]) in faulty

    return [finding for finding in findings if not (faults and is_follow_on(finding))]
