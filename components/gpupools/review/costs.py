"""Works out each pool's GPUs and hourly cost, before and after a change."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.features.cost.estimate import pool_costs, total
from gpupools.review.before_after import BeforeAfter


class PoolFigures(NamedTuple):
    """A pool's maximum number of GPUs, and three hourly costs. A figure that is unknown is None.

    `idle` is the cost at the pool's minimum size, `worst` at its maximum size, and `steady` with every server
    at its minimum of replicas.
    """

    gpus: float | None = 0
    idle: float | None = 0
    worst: float | None = 0
    steady: float | None = 0


class CostLine(NamedTuple):
    """One pool's row in the table of costs."""

    name: str
    before: PoolFigures
    after: PoolFigures


def summed(figures: Iterable[PoolFigures]) -> PoolFigures:
    """Add up several pools' figures, field by field. A total is None if any of its parts is None."""
    return PoolFigures(*map(total, zip(*figures, strict=True)))


def _figures(facts: Facts) -> dict[Pool, PoolFigures]:
    costs = pool_costs(facts)
    return {
        pool: PoolFigures(pool.max_gpus, cost.idle, cost.worst, cost.steady) for pool, cost in costs.items()
    }


def cost_lines(stacks: BeforeAfter) -> list[CostLine]:
    """Return a row for each pool that exists before or after the change. Rows that change come first."""
    after = _figures(stacks.after.facts)
    by_name = {(pool.cluster, pool.name): pool for pool in after}
    before: dict[Pool, list[PoolFigures]] = {pool: [PoolFigures()] for pool in after}
    for pool, figures in _figures(stacks.before.facts).items():
        namesake = by_name.get((stacks.cluster_after(pool.cluster), pool.name))
        successor = stacks.pools_after.get(pool) or namesake
        before.setdefault(successor or pool, []).append(figures)
    repeated = Counter(pool.name for pool in before)

    def label(pool: Pool) -> str:
        cluster = str(pool.cluster).rpartition("::")[2]
        return f"{pool.name} ({cluster})" if repeated[pool.name] > 1 else pool.name

    lines = [
        CostLine(label(pool), summed(olds), after.get(pool, PoolFigures())) for pool, olds in before.items()
    ]
    return sorted(lines, key=lambda line: (line.before == line.after, line.name))
