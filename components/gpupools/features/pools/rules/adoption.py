"""Holds the rules about adopted clusters and pools."""

from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, Rule, rule
from gpupools.core.scheduling.matching import pool_fits

ADOPTION_MISMATCH = Rule(
    "adoption-mismatch",
    severity="error",
    scope="cloud",
    why="A key of an adopted cluster or pool would replace it, or the cloud would refuse the change",
    fix="Write the value that the message gives",
)
ADOPTION_INCOMPLETE = Rule(
    "adoption-incomplete",
    severity="warning",
    scope="cloud",
    why="An adopted cluster or pool differs from its config in a way that placement or cost depends on",
    fix="Write the key that the message gives",
)


@rule(
    "indistinct-pool",
    why="Two pools adopted without their label have the same types and labels, so workloads mix them up",
    fix="Set `adopt.label`",
)
def indistinct_pool(facts: Facts) -> Reports:
    unlabelled = [pool for pool in facts.pools if pool.ours and pool.lacks_own_label]
    if len(unlabelled) < 2:
        return
    used = {fit.pool for pod, fits in pool_fits(facts) if pod.ours for fit in fits}
    for pool in (pool for pool in unlabelled if pool in used):
        for other in (other for other in unlabelled if other is not pool and other.cluster == pool.cluster):
            if set(pool.machines) & set(other.machines) and pool.labels.items() <= other.labels.items():
                message = (
                    f"workloads cannot tell its nodes from those of {other.name}. Set adopt.label to true."
                )
                yield Found(pool, message, "adopt")
                break
