"""What a pod requires of other pods: to be near them, apart from them, or spread evenly among them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpupools.core.base.properties import at, items_at, known, to_int
from gpupools.core.facts.needs import NEAR_OTHERS, REQUIRED
from gpupools.core.facts.pod import Needs, Pod, Requirement
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.object_index import Index, index_of, requirements, same_cluster

_REVISION_LABELS = ("pod-template-hash", "controller-revision-hash")


class Term(NamedTuple):
    key: str  # The node label whose values are the domains.
    pods: frozenset[Pod]
    by_revision: bool = False  # A rollout's new pods do not count the old ones.


class Spread(NamedTuple):
    term: Term
    max_skew: int
    min_domains: int
    honours_affinity: bool
    honours_taints: bool


@dataclass
class Topology:
    near: list[Term] = field(default_factory=list)
    apart: list[Term] = field(default_factory=list)
    spread: list[Spread] = field(default_factory=list)
    unknown: bool = False  # Some of its rules are unknown until the update.

    @property
    def terms(self) -> list[Term]:
        return [*self.near, *self.apart, *(spread.term for spread in self.spread)]

    def of_new_revision(self) -> "Topology":
        return Topology(
            [term for term in self.near if not term.by_revision],
            [term for term in self.apart if not term.by_revision],
            [spread for spread in self.spread if not spread.term.by_revision],
        )


def _term(rule: Any, pod: Pod, index: Index) -> Term:
    wanted, own = requirements(at(rule, "labelSelector")), index.labels[pod]
    for field_name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        keys = [key for key in map(str, items_at(rule, field_name)) if key in own]
        if wanted is not None:
            wanted += tuple(Requirement(key, operator, (own[key],)) for key in keys)
    by_revision = any(key in _REVISION_LABELS for key in items_at(rule, "matchLabelKeys"))
    # Namespaces' labels are not read, so a selector of them is taken to select them all.
    anywhere = at(rule, "namespaceSelector") is not None
    namespaces = items_at(rule, "namespaces") or [pod.namespace]
    pods = frozenset(
        other
        for other in index.select(wanted)
        if (anywhere or other.namespace in namespaces) and same_cluster(pod, other)
    )
    return Term(str(at(rule, "topologyKey")), pods & {pod} if by_revision else pods, by_revision)


def _spread(rule: Any, pod: Pod, index: Index) -> Spread:
    return Spread(
        _term(rule, pod, index),
        max_skew=to_int(at(rule, "maxSkew")) or 1,
        min_domains=to_int(at(rule, "minDomains")) or 1,
        honours_affinity=at(rule, "nodeAffinityPolicy") != "Ignore",
        honours_taints=at(rule, "nodeTaintsPolicy") == "Honor",
    )


def _own_rules(pod: Pod, index: Index) -> Topology:
    spec = at(pod.template, "spec")
    near, apart = (items_at(spec, "affinity", kind, REQUIRED) for kind in ("podAffinity", "podAntiAffinity"))
    spread = [
        rule
        for rule in items_at(spec, "topologySpreadConstraints")
        if at(rule, "whenUnsatisfiable") != "ScheduleAnyway"
    ]
    peers = Topology(
        [_term(rule, pod, index) for rule in near if known(rule)],
        [term for rule in apart if known(rule) and (term := _term(rule, pod, index)).pods],
        [_spread(rule, pod, index) for rule in spread if known(rule)],
        unknown=not known([near, apart, spread]),
    )
    if peers.near:
        # The scheduler counts only pods that match every term.
        anchors = frozenset.intersection(*(term.pods for term in peers.near))
        peers.near = [term._replace(pods=anchors) for term in peers.near]
    return peers


def _host_ports(pod: Pod) -> set[tuple[int, str]]:
    spec = at(pod.template, "spec")
    port_key = "containerPort" if at(spec, "hostNetwork") is True else "hostPort"
    return {
        (number, str(at(port, "protocol", default="TCP")))
        for container in items_at(spec, "containers")
        for port in items_at(container, "ports")
        if (number := to_int(at(port, port_key)))
    }


def _all_peers(facts: Facts) -> dict[Pod, Topology]:
    index = index_of(facts)
    peers = {pod: _own_rules(pod, index) for pod in facts.pods}
    shunning: dict[Term, set[Pod]] = defaultdict(set)
    by_port: dict[tuple[int, str], set[Pod]] = defaultdict(set)
    for pod, own in peers.items():
        for term in (term for term in own.apart if term.pods - {pod}):
            shunning[term].add(pod)
        for port in _host_ports(pod):
            by_port[port].add(pod)
    # Anti-affinity binds both sides, and so does a port of the node.
    mutual = [(term.pods, Term(term.key, frozenset(pods))) for term, pods in shunning.items()]
    mutual += [(frozenset(pods), Term(HOSTNAME, frozenset(pods))) for pods in by_port.values()]
    for pods, term in mutual:
        for pod in pods:
            if term not in peers[pod].apart:
                peers[pod].apart.append(term)
    return peers


def topology_of(facts: Facts) -> dict[Pod, Topology]:
    return facts.once(_all_peers)


def settled_needs(pod: Pod, facts: Facts) -> Needs:
    """Affinity to other pods is no longer in doubt where this stack keeps such a pod running."""
    if NEAR_OTHERS not in pod.needs.unknown:
        return pod.needs
    peers = topology_of(facts)[pod]
    anchors = peers.near[0].pods if peers.near and not peers.unknown else frozenset()
    if any(
        other.workload == pod.workload or not (other.finishes or other.unjudged or other.kind == "DaemonSet")
        for other in anchors
    ):
        return pod.needs._replace(unknown=pod.needs.unknown - {NEAR_OTHERS})
    return pod.needs
