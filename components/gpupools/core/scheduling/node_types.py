"""`fit.judge` for every kind of node at once. A set of kinds is an integer, with a bit for each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, reduce
from operator import and_, or_
from typing import NamedTuple

from gpupools.core.facts.pod import Needs, Requirement
from gpupools.core.facts.pool import Node, Pool
from gpupools.core.scheduling.fit import Miss, admission, matches, offer

NodeTypeMask = int


class NodeType(NamedTuple):
    """One instance type of one pool, in one zone."""

    pool: Pool
    node: Node


class Answer(NamedTuple):
    sure: NodeTypeMask
    possible: NodeTypeMask  # The sure ones, and those in doubt.


class Reach(NamedTuple):
    """Where a pod can run."""

    sure: NodeTypeMask
    possible: NodeTypeMask
    selected: NodeTypeMask  # Its selectors may match these, whatever their taints and size.
    admitted: NodeTypeMask  # It may tolerate these, whatever their labels and size.


def union(sets: Iterable[NodeTypeMask]) -> NodeTypeMask:
    return reduce(or_, sets, 0)


def members(kinds: NodeTypeMask) -> Iterator[int]:
    while kinds:
        lowest = kinds & -kinds
        yield lowest.bit_length() - 1
        kinds ^= lowest


class NodeTypes:
    """Kinds that a question cannot tell apart are asked once, so pods times pools stays cheap."""

    def __init__(self, pools: list[Pool]) -> None:
        self.pools = pools
        self.kinds = [NodeType(pool, node) for pool in pools for node in pool.nodes]
        self.of_pool: dict[Pool, NodeTypeMask] = dict.fromkeys(pools, 0)
        for index, kind in enumerate(self.kinds):
            self.of_pool[kind.pool] |= 1 << index
        self._by_taints = self._alike(
            lambda pool, _: (pool.taints, pool.unschedulable, pool.unknown, *pool.pod_labels.items())
        )
        self._admissions: dict[Hashable, Answer] = {}
        self._by_label, self._by_offer = cache(self._alike_in_label), cache(self._alike_in_offer)
        self.matching, self.holding = cache(self._matching), cache(self._holding)
        self.values_of = cache(self._values_of)
        self.in_cluster, self.pools_of = cache(self._in_cluster), cache(self._pools_of)

    def _alike(self, trait: Callable[[Pool, Node], Hashable]) -> list[tuple[NodeType, NodeTypeMask]]:
        """The kinds in groups, each with one that stands for it."""
        groups: dict[Hashable, NodeTypeMask] = defaultdict(int)
        for index, kind in enumerate(self.kinds):
            groups[trait(*kind)] |= 1 << index
        return [(self.kinds[next(members(group))], group) for group in groups.values()]

    def _alike_in_label(self, key: str) -> list[tuple[NodeType, NodeTypeMask]]:
        return self._alike(lambda pool, node: (key in node.labels, node.labels.get(key), pool.unknown))

    def _alike_in_offer(self, resource: str) -> list[tuple[tuple[int, float], NodeTypeMask]]:
        groups = self._alike(lambda _, node: offer(node, resource))
        return [(offer(kind.node, resource), group) for kind, group in groups]

    def _in_cluster(self, cluster: str | None) -> NodeTypeMask:
        """Of the pools that may have a node."""
        return union(
            kinds
            for pool, kinds in self.of_pool.items()
            if pool.max_nodes != 0 and (cluster is None or pool.cluster in (cluster, None))
        )

    def _pools_of(self, kinds: NodeTypeMask) -> list[Pool]:
        return [pool for pool, own in self.of_pool.items() if own & kinds]

    def _matching(self, requirement: Requirement) -> Answer:
        sure = possible = 0
        for (pool, node), group in self._by_label(requirement.key):
            result = matches(requirement, node.labels)
            if result:
                sure |= group
            if result is not False or ("labels" in pool.unknown and requirement.key not in node.labels):
                possible |= group
        return Answer(sure, possible)

    def _holding(self, resource: str, wanted: int) -> Answer:
        offers = self._by_offer(resource)
        return Answer(
            union(group for (sure, _), group in offers if wanted <= sure),
            union(group for (_, most), group in offers if wanted <= most),
        )

    def _admitting(self, needs: Needs) -> Answer:
        if (key := (needs.tolerations, needs.labels)) not in self._admissions:
            said = [(list(admission(needs, kind.pool)), group) for kind, group in self._by_taints]
            self._admissions[key] = Answer(
                union(group for objections, group in said if not objections),
                union(group for objections, group in said if Miss not in map(type, objections)),
            )
        return self._admissions[key]

    def _selecting(self, needs: Needs) -> Answer:
        # Kubernetes lets an empty term match no node.
        terms = [()] if needs.terms is None else [term for term in needs.terms if term]
        answers = [_all(map(self.matching, needs.selector + term)) for term in terms]
        return Answer(union(a.sure for a in answers), union(a.possible for a in answers))

    def split(self, kinds: NodeTypeMask, keys: Iterable[str]) -> list[NodeTypeMask]:
        """Into the sets that agree on each of these labels."""
        parts = [kinds]
        for key in keys:
            parts = [part & own for part in parts for own in self.values_of(key).values() if part & own]
        return parts

    def _values_of(self, key: str) -> dict[str | None, NodeTypeMask]:
        """A label's values, with the kinds that have each. None is a value that is unknown."""
        values: dict[str | None, NodeTypeMask] = defaultdict(int)
        for (_, node), group in self._by_label(key):
            if key in node.labels:
                values[node.labels[key]] |= group
        return dict(values)

    def reach(self, needs: Needs, cluster: str | None) -> Reach:
        here, selected, admitted = self.in_cluster(cluster), self._selecting(needs), self._admitting(needs)
        sure, possible = _all([selected, admitted, *(self.holding(*request) for request in needs.requests)])
        sure = 0 if needs.unknown else sure & here
        return Reach(sure, possible & here, selected.possible & here, admitted.possible & here)


def _all(answers: Iterable[Answer]) -> Answer:
    answers = list(answers)
    return Answer(
        reduce(and_, (a.sure for a in answers), -1), reduce(and_, (a.possible for a in answers), -1)
    )
