"""What a pod requires of other pods: affinity, anti-affinity and topology spread.

All three count the pods that a term selects in each domain, which is the set of nodes that share a value of
the term's topology key. Preferences are left out, since they never keep a pod from being scheduled.
"""

from typing import Any, NamedTuple

from gpupools.core.base.properties import UNKNOWN, at, items_at, known, to_int
from gpupools.core.kube.selectors import Labels, Requirement, Selector, all_hold, label_selector, labels_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_REVISION_LABELS = ("pod-template-hash", "controller-revision-hash")


class PodTerm(NamedTuple):
    """The part that affinity, anti-affinity and spread constraints share: which pods count, and where.

    The selector and the namespaces choose the pods. `topology_key` is the node label that groups nodes into
    domains, such as zones.
    """

    topology_key: str
    selector: Selector  # With `matchLabelKeys` and `mismatchLabelKeys` merged in.
    namespaces: frozenset[str]
    namespace_selector: Selector
    by_revision: bool  # A rollout's new pods do not count the old ones.
    is_known: bool  # No part of the constraint is UNKNOWN.

    def covers(self, namespace: str) -> bool | None:
        """Return whether the term applies to pods in `namespace`, or None if that cannot be told.

        A `namespaceSelector` can be decided only by the label kubernetes.io/metadata.name, which Kubernetes
        sets on every namespace. A namespace's other labels are not known here.
        """
        if namespace in self.namespaces:
            return True
        selected = self.namespace_selector.matches({_NAMESPACE_NAME: namespace, UNKNOWN: UNKNOWN})
        might_be_listed = UNKNOWN in self.namespaces or (namespace == UNKNOWN and bool(self.namespaces))
        return None if might_be_listed and not selected else selected

    def selects(self, labels: Labels, namespace: str) -> bool | None:
        """Return whether the term counts a pod with these labels in this namespace, or None if not known."""
        return all_hold((self.covers(namespace), self.selector.matches(labels)))


class SpreadConstraint(NamedTuple):
    """An item of `topologySpreadConstraints` that the scheduler enforces."""

    term: PodTerm
    max_skew: int
    min_domains: int
    honours_affinity: bool  # Only nodes that the pod's node affinity and selector allow are counted.
    honours_taints: bool  # Only nodes whose taints the pod tolerates are counted.


class PodConstraints(NamedTuple):
    """One pod's required pod affinity, pod anti-affinity and topology spread constraints."""

    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[SpreadConstraint, ...]

    @property
    def is_known(self) -> bool:
        """Whether no part of any constraint is UNKNOWN."""
        terms = (*self.affinity, *self.anti_affinity, *(constraint.term for constraint in self.spread))
        return all(term.is_known for term in terms)


def _read_term(raw: Any, namespace: str, labels: Labels) -> PodTerm:
    selector = label_selector(at(raw, "labelSelector"))
    from_own_labels = tuple(
        Requirement(key, operator, (value,))
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in map(str, items_at(raw, field))
        if (value := labels.get(key)) is not None
    )
    namespaces = frozenset(map(str, items_at(raw, "namespaces")))
    namespace_selector = label_selector(at(raw, "namespaceSelector"))
    if not namespaces and namespace_selector.selects_nothing:
        namespaces = frozenset({namespace})
    return PodTerm(
        topology_key=str(at(raw, "topologyKey")),
        selector=selector._replace(requirements=selector.requirements + from_own_labels),
        namespaces=namespaces,
        namespace_selector=namespace_selector,
        by_revision=any(key in _REVISION_LABELS for key in items_at(raw, "matchLabelKeys")),
        is_known=known(raw),
    )


def _read_spread(raw: Any, namespace: str, labels: Labels) -> SpreadConstraint:
    return SpreadConstraint(
        _read_term(raw, namespace, labels),
        max_skew=to_int(at(raw, "maxSkew")) or 1,
        min_domains=to_int(at(raw, "minDomains")) or 1,
        honours_affinity=at(raw, "nodeAffinityPolicy") != "Ignore",
        honours_taints=at(raw, "nodeTaintsPolicy") == "Honor",
    )


def read_constraints(pod: Any, namespace: str, labels: Labels | None = None) -> PodConstraints:
    """Read the required pod affinity, anti-affinity and topology spread of a pod or a pod template.

    `namespace` is the pod's own. `labels` are the pod's labels, in which `matchLabelKeys` are looked up. They
    default to the template's labels, so pass the full set if a controller will add more.
    """
    spec = at(pod, "spec")
    own_labels = labels_of(pod) if labels is None else labels

    def terms(kind: str) -> tuple[PodTerm, ...]:
        items = items_at(spec, "affinity", kind, REQUIRED)
        return tuple(_read_term(raw, namespace, own_labels) for raw in items)

    spread = tuple(
        _read_spread(raw, namespace, own_labels)
        for raw in items_at(spec, "topologySpreadConstraints")
        if at(raw, "whenUnsatisfiable") != "ScheduleAnyway"
    )
    return PodConstraints(terms("podAffinity"), terms("podAntiAffinity"), spread)
