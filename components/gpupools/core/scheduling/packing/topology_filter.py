"""The scheduler's rules about other pods, for one template's pods as they are placed in turn."""

from collections import Counter
from collections.abc import Iterator, Mapping

from gpupools.core.facts.pod import Pod
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.node_types import NodeTypeMask, NodeTypes, union
from gpupools.core.scheduling.packing.demand import Demand
from gpupools.core.scheduling.packing.node import PackedNode
from gpupools.core.scheduling.topology import Term

Homes = Mapping[Pod, Counter[PackedNode]]


def _placed(term: Term, homes: Homes) -> Iterator[tuple[PackedNode, int]]:
    for pod in homes.keys() & term.pods:
        yield from ((host, pods) for host, pods in homes[pod].items() if term.key in host.node.labels)


def _occupied(term: Term, homes: Homes) -> set[object]:
    return {host.domain(term.key) for host, _ in _placed(term, homes)}


def _kinds_in(domains: set[object], key: str, fleet: NodeTypes) -> NodeTypeMask:
    """No new node is in the domain of another node's name."""
    values = {} if key == HOSTNAME else fleet.values_of(key)
    return union(kinds for value, kinds in values.items() if value in domains)


class TopologyFilter:
    def __init__(self, demand: Demand, homes: Homes, *, every_node_exists: bool) -> None:
        self.demand, peers = demand, demand.peers
        self.barred = {term: _occupied(term, homes) for term in peers.apart}
        self.anchored = {term: _occupied(term, homes) for term in peers.near}
        self.counts = {spread: Counter[object]() for spread in peers.spread}
        for spread, counts in self.counts.items():
            for host, pods in _placed(spread.term, homes):
                if host.bit & demand.domains[spread].kinds:
                    counts[host.domain(spread.term.key)] += pods
        self._every_node_exists = every_node_exists
        self._most = self._most_in_a_domain()

    @property
    def is_first_of_its_group(self) -> bool:
        """A pod that must be near its like may go anywhere while there is none."""
        return any(self.demand.pod in term.pods and not found for term, found in self.anchored.items())

    def _most_in_a_domain(self) -> list[int]:
        limits = []
        for spread, counts in self.counts.items():
            domains = max(
                spread.min_domains, self.demand.domains[spread].total if self._every_node_exists else 1
            )
            fewest = min(counts.values()) if len(counts) >= domains else 0
            limits.append(fewest + spread.max_skew - (self.demand.pod in spread.term.pods))
        return limits

    def shuts_out(self, host: PackedNode) -> bool:
        """For good, whatever else of this template is placed."""
        if any(host.domain(term.key) in barred for term, barred in self.barred.items()):
            return True
        return not self.is_first_of_its_group and any(
            host.domain(term.key) not in found for term, found in self.anchored.items()
        )

    def narrow(self, kinds: NodeTypeMask, fleet: NodeTypes) -> NodeTypeMask:
        """To those whose new node it would not shut out."""
        for term, barred in self.barred.items():
            kinds &= ~_kinds_in(barred, term.key, fleet)
        for term, found in () if self.is_first_of_its_group else self.anchored.items():
            kinds &= _kinds_in(found, term.key, fleet)
        return kinds

    def is_skewed(self, host: PackedNode) -> bool:
        return any(
            counts[host.domain(spread.term.key)] > most
            for (spread, counts), most in zip(self.counts.items(), self._most, strict=True)
        )

    def record(self, host: PackedNode) -> None:
        pod = self.demand.pod
        for term, domains in (*self.barred.items(), *self.anchored.items()):
            if pod in term.pods and term.key in host.node.labels:
                domains.add(host.domain(term.key))
        for spread, counts in self.counts.items():
            if pod in spread.term.pods:
                counts[host.domain(spread.term.key)] += 1
        self._most = self._most_in_a_domain()
