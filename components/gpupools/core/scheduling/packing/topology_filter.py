"""Applies the scheduler's affinity, anti-affinity and spread filters while one template's pods are placed."""

from collections import Counter
from collections.abc import Iterator, Mapping

from gpupools.core.facts.pod import Pod
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.node_types import NodeTypeMask, NodeTypes, union
from gpupools.core.scheduling.packing.demand import Demand
from gpupools.core.scheduling.packing.effort import STEPS_PER_TERM, Effort
from gpupools.core.scheduling.packing.node import PackedNode
from gpupools.core.scheduling.topology import ResolvedSpread, ResolvedTerm

NodesByPod = Mapping[Pod, Counter[PackedNode]]  # How many pods of each template are on each node.


def _types_in(domains: set[object], key: str, node_types: NodeTypes) -> NodeTypeMask:
    """Return the node types whose label `key` has one of the values in `domains`.

    For the hostname key the set is empty, since a new node never shares an existing node's hostname.
    """
    values = {} if key == HOSTNAME else node_types.values_of(key)
    return union(types for value, types in values.items() if value in domains)


class _SpreadCounts:
    """The number of matching pods in each topology domain, for one spread constraint."""

    def __init__(self, spread: ResolvedSpread, counts: Counter[object], domains: int, pod: Pod) -> None:
        self._key, self._max_skew = spread.term.key, spread.constraint.max_skew
        self._counts = counts
        self._domains = max(domains, spread.constraint.min_domains)
        self._counts_own_pods = pod in spread.term.pods
        self._domains_by_count = Counter(counts.values())  # Keeps the smallest count cheap to find.

    def is_skewed(self, node: PackedNode) -> bool:
        """Return whether one more pod on this node would exceed `maxSkew`."""
        fewest = min(self._domains_by_count) if len(self._counts) >= self._domains else 0
        return self._counts[node.domain(self._key)] + self._counts_own_pods - fewest > self._max_skew

    def record(self, node: PackedNode) -> None:
        """Count a pod that was placed on this node."""
        if not self._counts_own_pods:
            return
        before = self._counts[node.domain(self._key)]
        self._counts[node.domain(self._key)] = before + 1
        self._domains_by_count[before + 1] += 1
        self._domains_by_count[before] -= 1
        if self._domains_by_count[before] <= 0:
            del self._domains_by_count[before]


class TopologyFilter:
    """Decides which nodes a template's next pod may use, under its affinity, anti-affinity and spread."""

    def __init__(
        self, demand: Demand, nodes_by_pod: NodesByPod, effort: Effort, *, every_node_exists: bool
    ) -> None:
        self._demand, self._nodes_by_pod, self._effort = demand, nodes_by_pod, effort
        topology = demand.topology
        self._steps_per_node = STEPS_PER_TERM * len(topology.terms)
        self._forbidden = {term: self._occupied(term) for term in topology.anti_affinity}
        self._required = {term: self._occupied(term) for term in topology.affinity}
        self._spreads = [self._count(spread, every_node_exists) for spread in topology.spread]

    def _placed(self, term: ResolvedTerm) -> Iterator[tuple[PackedNode, int]]:
        """Yield (node, number of pods) for each node that already holds pods which `term` selects."""
        selected = [self._nodes_by_pod[pod] for pod in term.pods if pod in self._nodes_by_pod]
        self._effort.spend(STEPS_PER_TERM + len(term.pods) + sum(map(len, selected)))
        for nodes in selected:
            yield from ((node, pods) for node, pods in nodes.items() if term.key in node.labels)

    def _occupied(self, term: ResolvedTerm) -> set[object]:
        return {node.domain(term.key) for node, _ in self._placed(term)}

    def _count(self, spread: ResolvedSpread, every_node_exists: bool) -> _SpreadCounts:
        domains, counts = self._demand.domains[spread], Counter[object]()
        for node, pods in self._placed(spread.term):
            if node.type_bit & domains.types:
                counts[node.domain(spread.term.key)] += pods
        return _SpreadCounts(spread, counts, domains.total if every_node_exists else 1, self._demand.pod)

    @property
    def is_first_of_its_group(self) -> bool:
        """Whether the pod has affinity to its own template, and no pod that meets it is placed yet.

        The scheduler lets such a first pod start in any topology domain.
        """
        return any(self._demand.pod in term.pods and not found for term, found in self._required.items())

    def shuts_out(self, node: PackedNode) -> bool:
        """Return whether affinity or anti-affinity rules out a node for all of the template's later pods."""
        self._effort.spend(self._steps_per_node)
        if any(node.domain(term.key) in domains for term, domains in self._forbidden.items()):
            return True
        return not self.is_first_of_its_group and any(
            node.domain(term.key) not in domains for term, domains in self._required.items()
        )

    def narrow(self, types: NodeTypeMask, node_types: NodeTypes) -> NodeTypeMask:
        """Return the subset of `types` whose new nodes would meet the pod's affinity and anti-affinity."""
        self._effort.spend(self._steps_per_node)
        for term, domains in self._forbidden.items():
            types &= ~_types_in(domains, term.key, node_types)
        if not self.is_first_of_its_group:
            for term, domains in self._required.items():
                types &= _types_in(domains, term.key, node_types)
        return types

    def is_skewed(self, node: PackedNode) -> bool:
        """Return whether a spread constraint rules out a node until other domains have caught up."""
        return any(spread.is_skewed(node) for spread in self._spreads)

    def record(self, node: PackedNode) -> None:
        """Count one of the template's pods, which was placed on this node."""
        self._effort.spend(self._steps_per_node)
        for term, domains in (*self._forbidden.items(), *self._required.items()):
            if self._demand.pod in term.pods and term.key in node.labels:
                domains.add(node.domain(term.key))
        for spread in self._spreads:
            spread.record(node)
