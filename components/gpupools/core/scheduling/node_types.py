"""Matches a pod to all of a stack's node types at once, with the same answers as `fit.judge`.

A set of node types is an integer with a bit for each, so that sets combine with `&` and `|`.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, reduce
from operator import and_, or_
from typing import NamedTuple

from gpupools.core.facts.pod import Needs
from gpupools.core.facts.pool import Node, Pool
from gpupools.core.kube.selectors import Requirement
from gpupools.core.scheduling.fit import Miss, admission, node_matches, offer

NodeTypeMask = int
EVERY_TYPE: NodeTypeMask = -1


class NodeType(NamedTuple):
    """One instance type of one pool, in one zone."""

    pool: Pool
    node: Node


class Matching(NamedTuple):
    """Two sets of node types: those that surely meet a condition, and those that possibly do."""

    sure: NodeTypeMask
    possible: NodeTypeMask  # The sure ones, and those in doubt.


class Reach(NamedTuple):
    """The node types on which a pod can run."""

    sure: NodeTypeMask
    possible: NodeTypeMask
    selected: NodeTypeMask  # Its selectors may match these, whatever their taints and size.
    admitted: NodeTypeMask  # It may tolerate these, whatever their labels and size.


def union(sets: Iterable[NodeTypeMask]) -> NodeTypeMask:
    """Return the node types that are in any of the sets."""
    return reduce(or_, sets, 0)


def members(types: NodeTypeMask) -> Iterator[int]:
    """Yield the index in `NodeTypes.all` of each type in a set."""
    while types:
        lowest = types & -types
        yield lowest.bit_length() - 1
        types ^= lowest


class NodeTypes:
    """An index of the node types of a stack's pools, which finds the types that can take a pod.

    Types that are alike in what is being checked, such as one label, are checked once as a group, and results
    are cached. So matching many pods to many pools stays cheap.
    """

    def __init__(self, pools: list[Pool]) -> None:
        self.pools = pools
        self.all = [NodeType(pool, node) for pool in pools for node in pool.nodes]
        self.of_pool: dict[Pool, NodeTypeMask] = dict.fromkeys(pools, 0)
        for index, node_type in enumerate(self.all):
            self.of_pool[node_type.pool] |= 1 << index
        self._by_taints = self._alike(
            lambda pool, _: (pool.taints, pool.unschedulable, pool.unknown, *pool.pod_labels.items())
        )
        self._admissions: dict[Hashable, Matching] = {}
        self._by_label, self._by_offer = cache(self._alike_in_label), cache(self._alike_in_offer)
        self.matching, self.holding = cache(self._matching), cache(self._holding)
        self.values_of = cache(self._values_of)
        self.in_cluster, self.pools_of = cache(self._in_cluster), cache(self._pools_of)
        self.whole_pools = cache(self._whole_pools)

    def _alike(self, trait: Callable[[Pool, Node], Hashable]) -> list[tuple[NodeType, NodeTypeMask]]:
        """Group the node types by their `trait`, and return a (sample type, set) pair for each group."""
        groups: dict[Hashable, NodeTypeMask] = defaultdict(int)
        for index, node_type in enumerate(self.all):
            groups[trait(*node_type)] |= 1 << index
        return [(self.all[next(members(group))], group) for group in groups.values()]

    def _alike_in_label(self, key: str) -> list[tuple[NodeType, NodeTypeMask]]:
        return self._alike(lambda pool, node: (key in node.labels, node.labels.get(key), pool.unknown))

    def _alike_in_offer(self, resource: str) -> list[tuple[tuple[int, float], NodeTypeMask]]:
        groups = self._alike(lambda _, node: offer(node, resource))
        return [(offer(node_type.node, resource), group) for node_type, group in groups]

    def _in_cluster(self, cluster: str | None) -> NodeTypeMask:
        """Return the set of node types in a cluster's pools, leaving out pools whose maximum size is 0."""
        return union(
            types
            for pool, types in self.of_pool.items()
            if pool.max_nodes != 0 and (cluster is None or pool.cluster in (cluster, None))
        )

    def _pools_of(self, types: NodeTypeMask) -> list[Pool]:
        return [pool for pool, own in self.of_pool.items() if own & types]

    def _whole_pools(self, types: NodeTypeMask) -> NodeTypeMask:
        """Return the set of all node types of every pool that has a type in `types`."""
        return union(self.of_pool[pool] for pool in self.pools_of(types))

    def _matching(self, requirement: Requirement) -> Matching:
        sure = possible = 0
        for (pool, node), group in self._by_label(requirement.key):
            result = node_matches(requirement, node.labels, may_have_more="labels" in pool.unknown)
            if result:
                sure |= group
            if result is not False:
                possible |= group
        return Matching(sure, possible)

    def _holding(self, resource: str, wanted: int) -> Matching:
        offers = self._by_offer(resource)
        return Matching(
            union(group for (sure, _), group in offers if wanted <= sure),
            union(group for (_, most), group in offers if wanted <= most),
        )

    def _admitting(self, needs: Needs) -> Matching:
        if (key := (needs.tolerations, needs.labels)) not in self._admissions:
            by_group = [
                (list(admission(needs, node_type.pool)), group) for node_type, group in self._by_taints
            ]
            self._admissions[key] = Matching(
                union(group for objections, group in by_group if not objections),
                union(group for objections, group in by_group if Miss not in map(type, objections)),
            )
        return self._admissions[key]

    def _selecting(self, needs: Needs) -> Matching:
        answers = [_intersection(map(self.matching, needs.selector + term)) for term in needs.usable_terms]
        return Matching(union(a.sure for a in answers), union(a.possible for a in answers))

    def split(self, types: NodeTypeMask, keys: Iterable[str]) -> list[NodeTypeMask]:
        """Split a set of node types into subsets, within which each node label in `keys` has one value.

        A type that lacks one of the labels is in no subset.
        """
        parts = [types]
        for key in keys:
            parts = [part & own for part in parts for own in self.values_of(key).values() if part & own]
        return parts

    def _values_of(self, key: str) -> dict[str | None, NodeTypeMask]:
        """Map each value of a node label to the types that have it. The key None is an unknown value."""
        values: dict[str | None, NodeTypeMask] = defaultdict(int)
        for (_, node), group in self._by_label(key):
            if key in node.labels:
                values[node.labels[key]] |= group
        return dict(values)

    def reach(self, needs: Needs, cluster: str | None) -> Reach:
        """Return the sets of a cluster's node types that surely, and possibly, take a pod with `needs`."""
        here, selected, admitted = self.in_cluster(cluster), self._selecting(needs), self._admitting(needs)
        sure, possible = _intersection(
            [selected, admitted, *(self.holding(*request) for request in needs.requests)]
        )
        sure = 0 if needs.unknown else sure & here
        return Reach(sure, possible & here, selected.possible & here, admitted.possible & here)


def _intersection(answers: Iterable[Matching]) -> Matching:
    answers = list(answers)
    return Matching(
        reduce(and_, (a.sure for a in answers), EVERY_TYPE),
        reduce(and_, (a.possible for a in answers), EVERY_TYPE),
    )
