"""What each kind of node has left for workloads, once its DaemonSets run."""

import math
from collections import Counter
from functools import cache

from gpupools.core.base.properties import at
from gpupools.core.facts.needs import read_needs
from gpupools.core.facts.pool import Node
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.quantities import MIB
from gpupools.core.scheduling.matching import node_types_of
from gpupools.core.scheduling.node_types import NodeTypeMask, members, union
from gpupools.core.scheduling.object_index import index_of

PODS = "pods"
Requests = tuple[tuple[str, int], ...]
# An allowance for Terway, the CSI plugin, kube-proxy, the device plugin and the exporters.
ACK_DAEMONS = {"cpu": 1000, "memory": 1536 * MIB, PODS: 3}


def _size(node: Node) -> dict[str, int]:
    limits = {resource: int(most) for resource, most in node.ceiling.items() if most != math.inf}
    return {PODS: 110, **node.allocatable, **limits}


class FreeCapacity:
    def __init__(self, facts: Facts) -> None:
        self.fleet = fleet = node_types_of(facts)
        self.taken = [Counter(ACK_DAEMONS if pool.platform == "ack" else {}) for pool, _ in fleet.kinds]
        self.daemons: list[list[str]] = [[] for _ in fleet.kinds]  # Those that the stack declares.
        for daemon in index_of(facts).objects("apps", "DaemonSet"):
            needs = read_needs(at(daemon.manifest, "spec", "template"))
            for index in members(fleet.reach(needs, daemon.cluster).possible):
                self.taken[index].update({**dict(needs.requests), PODS: 1})
                self.daemons[index].append(daemon.name)
        self.free = [
            {resource: max(amount - taken[resource], 0) for resource, amount in _size(node).items()}
            for (_, node), taken in zip(fleet.kinds, self.taken, strict=True)
        ]
        self._by_amount, self.most = cache(self._group_by_amount), cache(self._most)

    def _group_by_amount(self, resource: str) -> dict[int, NodeTypeMask]:
        groups: Counter[int] = Counter()
        for index, free in enumerate(self.free):
            groups[free.get(resource, 0)] |= 1 << index
        return groups

    def _most(self, kinds: NodeTypeMask, resource: str) -> int:
        return max(
            (amount for amount, group in self._by_amount(resource).items() if group & kinds), default=0
        )

    def holding(self, requests: Requests, kinds: NodeTypeMask) -> NodeTypeMask:
        """Those of the kinds whose empty node takes one such pod."""
        for resource, wanted in requests:
            kinds &= union(group for amount, group in self._by_amount(resource).items() if wanted <= amount)
        return kinds


def free_capacity_of(facts: Facts) -> FreeCapacity:
    return facts.once(FreeCapacity)
