"""Each pool's GPUs and cost, before and after."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.features.cost.estimate import pool_costs, total
from gpupools.review.before_after import BeforeAfter


class Figures(NamedTuple):
    gpus: float | None = 0
    idle: float | None = 0
    worst: float | None = 0
    steady: float | None = 0


class Line(NamedTuple):
    name: str
    before: Figures
    after: Figures


def summed(figures: Iterable[Figures]) -> Figures:
    return Figures(*map(total, zip(*figures, strict=True)))


def _figures(facts: Facts) -> dict[Pool, Figures]:
    costs = pool_costs(facts)
    return {pool: Figures(pool.max_gpus, cost.idle, cost.worst, cost.steady) for pool, cost in costs.items()}


def cost_lines(sides: BeforeAfter) -> list[Line]:
    """Those that change come first."""
    after = _figures(sides.after.facts)
    by_name = {(pool.cluster, pool.name): pool for pool in after}
    before: dict[Pool, list[Figures]] = {pool: [Figures()] for pool in after}
    for pool, figures in _figures(sides.before.facts).items():
        now = sides.pools_now.get(pool) or by_name.get((sides.cluster_now(pool.cluster), pool.name), pool)
        before.setdefault(now, []).append(figures)
    repeated = Counter(pool.name for pool in before)

    def label(pool: Pool) -> str:
        return (
            f"{pool.name} ({str(pool.cluster).rpartition('::')[2]})" if repeated[pool.name] > 1 else pool.name
        )

    lines = [Line(label(pool), summed(olds), after.get(pool, Figures())) for pool, olds in before.items()]
    return sorted(lines, key=lambda line: (line.before == line.after, line.name))
