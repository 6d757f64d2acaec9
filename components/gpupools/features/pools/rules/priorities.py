"""Holds the rule that CCE's priorities do not send a pod to larger nodes than another of its pools has."""

from itertools import permutations

from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, rule
from gpupools.core.scheduling.matching import pool_fits


def _size(pool: Pool) -> tuple[float, float, float]:
    """Return the GPU memory, vCPUs and memory of a pool's preferred flavour, as CCE's prices are unknown."""
    machine = pool.machines[0]
    return (
        (machine.gpu_count or 0) * (machine.gpu_memory_gib or 0),
        machine.vcpu or 0,
        machine.memory_gib or 0,
    )


def _is_ranked(pool: Pool) -> bool:
    # An export does not carry priorities, so those of another stack's pools are unknown.
    return (
        pool.priority is not None and not pool.foreign and bool(pool.machines) and pool.machines[0].described
    )


@rule(
    "uneven-priority",
    why="A pod fits two CCE pools, and the one with the larger nodes has the higher priority",
    fix="Name the workload's pool, or give the pools the same `priority` in their `overrides`",
)
def uneven_priority(facts: Facts) -> Reports:
    for pod, fits in pool_fits(facts):
        pools = [fit.pool for fit in fits if _is_ranked(fit.pool)]
        for first, second in permutations(pools, 2):
            if (first.priority or 0) > (second.priority or 0) and _size(first) > _size(second):
                ranked = " before ".join(
                    f"{pool.name} (priority {pool.priority})" for pool in (first, second)
                )
                fix = (
                    "Name the pool that it should use, or override the priority of one while it has no nodes."
                )
                yield Found(pod, f"for this pod CCE scales {ranked}, whose nodes are smaller. {fix}", "pool")
                break
