"""Works out which of a stack's pods each affinity, anti-affinity and spread constraint selects."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gpupools.core.base.properties import at, items_at, to_int
from gpupools.core.facts.needs import NEAR_OTHERS
from gpupools.core.facts.pod import Needs, Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.pod_affinity import PodTerm, SpreadConstraint, read_constraints
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.object_index import ObjectIndex, index_of, same_cluster


class ResolvedTerm(NamedTuple):
    """An affinity, anti-affinity or spread term, with its selectors resolved to the pods that they select."""

    key: str  # The node label whose values are the domains.
    pods: frozenset[Pod]
    by_revision: bool = False  # A rollout's new pods do not count the old ones.


class ResolvedSpread(NamedTuple):
    """A spread constraint, with the pods that it counts."""

    term: ResolvedTerm
    constraint: SpreadConstraint


@dataclass
class Topology:
    """The required constraints that tie one template's pods to other pods."""

    affinity: list[ResolvedTerm] = field(default_factory=list)
    anti_affinity: list[ResolvedTerm] = field(default_factory=list)
    spread: list[ResolvedSpread] = field(default_factory=list)
    unknown: bool = False  # Some constraints are unknown until the update, and are left out.

    @property
    def terms(self) -> list[ResolvedTerm]:
        """All the affinity, anti-affinity and spread terms, in one list."""
        return [*self.affinity, *self.anti_affinity, *(spread.term for spread in self.spread)]

    @property
    def affinity_and_spread(self) -> list[ResolvedTerm]:
        """The affinity and spread terms, in one list.

        Unlike anti-affinity, they need the node to have their topology key, and removing a pod can break
        them.
        """
        return [*self.affinity, *(spread.term for spread in self.spread)]

    def of_new_revision(self) -> "Topology":
        """Return the constraints that apply to the first new pod of a rolling update.

        Terms that count only pods of the same revision are left out, since no such pod exists yet.
        """
        return Topology(
            [term for term in self.affinity if not term.by_revision],
            [term for term in self.anti_affinity if not term.by_revision],
            [spread for spread in self.spread if not spread.term.by_revision],
        )


def _looks_at(term: PodTerm, namespace: str) -> bool:
    covers = term.covers(namespace)
    # Namespaces' labels are not read, so a selector that needs them is taken to match.
    return not term.namespace_selector.selects_nothing if covers is None else covers


def _resolve(term: PodTerm, pod: Pod, index: ObjectIndex) -> ResolvedTerm:
    selected = [other for other in index.select(term.selector) if same_cluster(pod, other)]
    namespaces = {name for name in {other.namespace for other in selected} if _looks_at(term, name)}
    pods = frozenset(other for other in selected if other.namespace in namespaces)
    return ResolvedTerm(term.topology_key, pods & {pod} if term.by_revision else pods, term.by_revision)


def _own_topology(pod: Pod, index: ObjectIndex) -> Topology:
    """Return the constraints that the pod's own template states."""
    constraints = read_constraints(pod.template, pod.namespace, index.labels[pod])
    affinity = [_resolve(term, pod, index) for term in constraints.affinity if term.is_known]
    anti_affinity = [_resolve(term, pod, index) for term in constraints.anti_affinity if term.is_known]
    if affinity:
        # The scheduler counts only pods that match every term.
        anchors = frozenset.intersection(*(term.pods for term in affinity))
        affinity = [term._replace(pods=anchors) for term in affinity]
    return Topology(
        affinity,
        [term for term in anti_affinity if term.pods],
        [
            ResolvedSpread(_resolve(each.term, pod, index), each)
            for each in constraints.spread
            if each.term.is_known
        ],
        unknown=not constraints.is_known,
    )


def _host_ports(pod: Pod) -> set[tuple[int, str]]:
    spec = at(pod.template, "spec")
    port_key = "containerPort" if at(spec, "hostNetwork") is True else "hostPort"
    return {
        (number, str(at(port, "protocol", default="TCP")))
        for container in items_at(spec, "containers")
        for port in items_at(container, "ports")
        if (number := to_int(at(port, port_key)))
    }


def _topologies(facts: Facts) -> dict[Pod, Topology]:
    index = index_of(facts)
    topologies = {pod: _own_topology(pod, index) for pod in facts.pods}
    stated_by: dict[ResolvedTerm, set[Pod]] = defaultdict(set)
    by_port: dict[tuple[int, str], set[Pod]] = defaultdict(set)
    for pod, topology in topologies.items():
        for term in topology.anti_affinity:
            if term.pods - {pod}:
                stated_by[term].add(pod)
        for port in _host_ports(pod):
            by_port[port].add(pod)
    # Anti-affinity also binds the pods that it selects, and pods with one host port cannot share a node.
    mutual = [(term.pods, ResolvedTerm(term.key, frozenset(pods))) for term, pods in stated_by.items()]
    mutual += [(frozenset(pods), ResolvedTerm(HOSTNAME, frozenset(pods))) for pods in by_port.values()]
    for pods, term in mutual:
        for pod in pods:
            if term not in topologies[pod].anti_affinity:
                topologies[pod].anti_affinity.append(term)
    return topologies


def topology_of(facts: Facts) -> dict[Pod, Topology]:
    """Return each pod's required affinity, anti-affinity and spread constraints.

    A pod also gets anti-affinity to pods whose own anti-affinity selects it, or that use its host ports.
    """
    return facts.once(_topologies)


def _always_runs(pod: Pod) -> bool:
    return not (pod.finishes or pod.unjudged or pod.kind == "DaemonSet")


def settled_needs(pod: Pod, facts: Facts) -> Needs:
    """Return `pod.needs`, without its doubt about pod affinity if the stack is sure to meet that affinity.

    Affinity to other pods counts as unknown, since those pods may not exist. It is settled if it selects a
    pod of the same workload, or a pod of this stack that always runs.
    """
    if NEAR_OTHERS not in pod.needs.unknown:
        return pod.needs
    topology = topology_of(facts)[pod]
    anchors = topology.affinity[0].pods if topology.affinity and not topology.unknown else frozenset()
    if any(other.workload == pod.workload or _always_runs(other) for other in anchors):
        return pod.needs._replace(unknown=pod.needs.unknown - {NEAR_OTHERS})
    return pod.needs
