"""Where a pod may go, given where the others are: its required pod affinity, anti-affinity and spread."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpupools.core.base.properties import Properties, at, items_at
from gpupools.sandbox.control_plane.snapshot import namespace_of, selects

Labels = Mapping[str, str | None]


class Host(NamedTuple):
    """A node, the pods that it has or is about to get, and whether the pod in question could select it."""

    labels: Labels
    pods: Sequence[Properties]
    is_eligible: bool = True


def _terms(pod: Properties, kind: str) -> list[Properties]:
    return items_at(pod, "spec", "affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution")


def _counts(term: Properties, pod: Properties, other: Properties) -> bool:
    """Whether a term or constraint of `pod` is about `other`."""
    is_near = "namespaceSelector" in term or namespace_of(other) in term.get(
        "namespaces", [namespace_of(pod)]
    )
    same = all(
        at(pod, "metadata", "labels", key) in (None, at(other, "metadata", "labels", key))
        for key in term.get("matchLabelKeys", [])
    )
    return is_near and same and "labelSelector" in term and selects(term["labelSelector"], other)


def _per_domain(term: Properties, pod: Properties, hosts: Sequence[Host]) -> Counter[str | None]:
    counts: Counter[str | None] = Counter()
    for host in hosts:
        if term["topologyKey"] in host.labels:
            counts[host.labels[term["topologyKey"]]] += sum(_counts(term, pod, other) for other in host.pods)
    return counts


def _attracts(term: Properties, pod: Properties, labels: Labels, hosts: Sequence[Host]) -> bool:
    counts = _per_domain(term, pod, hosts)
    # The first pod of a group that only asks for its own company may go anywhere.
    is_first = not counts.total() and _counts(term, pod, pod)
    return term["topologyKey"] in labels and (is_first or counts[labels[term["topologyKey"]]] > 0)


def _repels(term: Properties, pod: Properties, labels: Labels, hosts: Sequence[Host]) -> bool:
    return term["topologyKey"] in labels and _per_domain(term, pod, hosts)[labels[term["topologyKey"]]] > 0


def _stays_even(rule: Properties, pod: Properties, labels: Labels, hosts: Sequence[Host]) -> bool:
    if rule["topologyKey"] not in labels:
        return False
    counted = [host for host in hosts if host.is_eligible]
    counts = _per_domain(rule, pod, [*counted, Host(labels, [])])
    fewest = min(counts.values()) if len(counts) >= rule.get("minDomains", 1) else 0
    return bool(counts[labels[rule["topologyKey"]]] + 1 - fewest <= rule["maxSkew"])


def allows(pod: Properties, labels: Labels, hosts: Sequence[Host]) -> bool:
    spread = items_at(pod, "spec", "topologySpreadConstraints")
    return (
        all(_attracts(term, pod, labels, hosts) for term in _terms(pod, "podAffinity"))
        and not any(_repels(term, pod, labels, hosts) for term in _terms(pod, "podAntiAffinity"))
        and all(
            _stays_even(rule, pod, labels, hosts)
            for rule in spread
            if rule["whenUnsatisfiable"] == "DoNotSchedule"
        )
    )
