"""Works out what each node type has left for workloads once its DaemonSets run."""

import math
from collections import Counter
from functools import cache

from gpupools.core.base.properties import at
from gpupools.core.facts.needs import read_needs
from gpupools.core.facts.pool import Node
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.fit import DEFAULT_MAX_PODS, PODS, Requests, pods_in
from gpupools.core.scheduling.matching import node_types_of
from gpupools.core.scheduling.node_types import NodeTypeMask, members, union
from gpupools.core.scheduling.object_index import index_of


def _size(node: Node) -> dict[str, int]:
    """Return the most that a node may have of each resource."""
    limits = {resource: int(most) for resource, most in node.ceiling.items() if most != math.inf}
    return {PODS: DEFAULT_MAX_PODS, **node.allocatable, **limits}


class FreeCapacity:
    """The resources that are free on a node of each type, when only its DaemonSets run.

    The lists `taken`, `daemons` and `free` have an item for each type, in the order of `NodeTypes.all`.
    """

    def __init__(self, facts: Facts) -> None:
        self.node_types = node_types = node_types_of(facts)
        self.taken = [Counter(pool.daemon_requests) for pool, _ in node_types.all]
        self.daemons: list[list[str]] = [[] for _ in node_types.all]  # Those that the stack declares.
        for daemon in index_of(facts).objects("apps", "DaemonSet"):
            needs = read_needs(at(daemon.manifest, "spec", "template"), daemon.namespace)
            for index in members(node_types.reach(needs, daemon.cluster).possible):
                self.taken[index].update({**dict(needs.requests), PODS: 1})
                self.daemons[index].append(daemon.name)
        self.free = [
            {resource: max(amount - taken[resource], 0) for resource, amount in _size(node).items()}
            for (_, node), taken in zip(node_types.all, self.taken, strict=True)
        ]
        self._by_amount, self.most = cache(self._group_by_amount), cache(self._most)
        self.pods_per_node = cache(self._pods_per_node)

    def _group_by_amount(self, resource: str) -> dict[int, NodeTypeMask]:
        groups: Counter[int] = Counter()
        for index, free in enumerate(self.free):
            groups[free.get(resource, 0)] |= 1 << index
        return groups

    def _most(self, types: NodeTypeMask, resource: str) -> int:
        """Return the largest amount of a resource that is free on one empty node of any type in `types`."""
        return max(
            (amount for amount, group in self._by_amount(resource).items() if group & types), default=0
        )

    def _pods_per_node(self, index: int, requests: Requests) -> int:
        """Return how many pods with these requests an empty node of one type holds."""
        return pods_in(self.free[index], requests, self.node_types.all[index].node.per_pod)

    def holding(self, requests: Requests, types: NodeTypeMask) -> NodeTypeMask:
        """Return the subset of `types` whose empty nodes have room for one pod with the given requests."""
        for resource, wanted in requests:
            types &= union(group for amount, group in self._by_amount(resource).items() if wanted <= amount)
        return types


def free_capacity_of(facts: Facts) -> FreeCapacity:
    """Return what is free on an empty node of each of a stack's node types. It is computed once."""
    return facts.once(FreeCapacity)
