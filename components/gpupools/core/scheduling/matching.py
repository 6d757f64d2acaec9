"""Which nodes of which pools could take a pod."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from gpupools.core.facts.pod import Needs, Pod
from gpupools.core.facts.pool import Node, Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.fit import Fit, judge, pods_per_node
from gpupools.core.scheduling.node_types import NodeTypeMask, NodeTypes, Reach, members
from gpupools.core.scheduling.topology import settled_needs


class Option(NamedTuple):
    node: Node
    verdict: Fit


@dataclass
class PoolFit:
    pool: Pool
    needs: Needs
    ours: bool = True  # Advice may name config keys.
    # What the fleet already knows, so that no node need be judged again.
    sure: list[Node] | None = None
    in_doubt: bool = True

    @cached_property
    def options(self) -> list[Option]:
        return [Option(node, judge(self.needs, self.pool, node, ours=self.ours)) for node in self.pool.nodes]

    @property
    def nodes(self) -> list[Node]:
        """Those that surely take the pod."""
        return [node for node, verdict in self.options if verdict.fits] if self.sure is None else self.sure

    @property
    def doubts(self) -> list[str]:
        options = self.options if self.in_doubt else []
        doubts = [doubt for _, verdict in options if not verdict.misses for doubt in verdict.doubts]
        return [*doubts, "the pool's instance types"] if "instanceTypes" in self.pool.unknown else doubts

    @cached_property
    def per_node(self) -> int:
        return max((pods_per_node(self.needs, node) for node in self.nodes), default=0)

    @property
    def closest(self) -> Fit:
        return min((verdict for _, verdict in self.options), key=distance)


def distance(verdict: Fit) -> float:
    return sum(miss.distance for miss in verdict.misses)


def _fleet(facts: Facts) -> NodeTypes:
    return NodeTypes(facts.pools)


def node_types_of(facts: Facts) -> NodeTypes:
    return facts.once(_fleet)


def _reaches(facts: Facts) -> dict[Pod, Reach]:
    fleet, judged = node_types_of(facts), [pod for pod in facts.pods if not pod.unjudged]
    return {pod: fleet.reach(settled_needs(pod, facts), pod.cluster) for pod in judged}


def reaches(facts: Facts) -> dict[Pod, Reach]:
    """For each pod that pools can be matched to. Quicker than `placements` on a large stack."""
    return facts.once(_reaches)


Placed = list[tuple[Pod, list[PoolFit]]]


def _place_all(facts: Facts) -> Placed:
    fleet = node_types_of(facts)

    @cache
    def nodes(kinds: NodeTypeMask) -> list[Node]:
        return [fleet.kinds[index].node for index in members(kinds)]

    @cache
    def candidates(
        cluster: str | None, sure: NodeTypeMask, possible: NodeTypeMask
    ) -> list[tuple[Pool, list[Node], bool]]:
        return [
            (pool, nodes(sure & kinds), sure & kinds != possible & kinds)
            for pool in facts.pools_in(cluster)
            if possible & (kinds := fleet.of_pool[pool])
            or ("instanceTypes" in pool.unknown and pool.max_nodes != 0)
        ]

    def fits(pod: Pod, reach: Reach) -> list[PoolFit]:
        needs, found = settled_needs(pod, facts), candidates(pod.cluster, reach.sure, reach.possible)
        return [PoolFit(pool, needs, pod.ours, sure, in_doubt) for pool, sure, in_doubt in found]

    return [(pod, fits(pod, reach)) for pod, reach in reaches(facts).items()]


def placements(facts: Facts) -> Placed:
    """Each pod, with the pools that take it or might."""
    return facts.once(_place_all)


def has_other_pools(pod: Pod, facts: Facts) -> bool:
    """Whether it may run on nodes that are unknown here."""
    cluster = facts.cluster_of(pod)
    return pod.overflows or (cluster.attached if cluster else not facts.pools_in(pod.cluster))
