"""Reads from a pod template what it asks of a node: resources, node labels and tolerations."""

from collections import Counter
from typing import Any

from gpupools.core.base.properties import UNKNOWN, at, items_at
from gpupools.core.facts.pod import Needs, Toleration
from gpupools.core.kube.pod_affinity import REQUIRED, PodTerm, read_constraints
from gpupools.core.kube.quantities import amount_of
from gpupools.core.kube.selectors import (
    Requirement,
    as_text,
    labels_of,
    map_selector,
    read_expressions,
    string_map,
)
from gpupools.core.kube.well_known import HOSTNAME

# In `Needs.unknown`: the pod must run near pods other than its own, which may or may not exist.
NEAR_OTHERS = "affinity to other pods"


def written_requests(container: Any) -> dict[str, str]:
    """Return a container's resource requests as strings, such as {"cpu": "500m"}.

    A resource that has a limit and no request gets its limit, as in Kubernetes.
    """
    return string_map(at(container, "resources", "limits")) | string_map(
        at(container, "resources", "requests")
    )


def _amounts(quantities: dict[str, str]) -> Counter[str]:
    return Counter({key: amount_of(key, quantity) or 0 for key, quantity in quantities.items()})


def pod_requests(pod: Any) -> dict[str, int]:
    """Return the resources that the scheduler reserves for a pod spec.

    Containers and sidecars add up. An init container counts alone, beside the sidecars that start before it.
    """
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in items_at(pod, "initContainers"):
        with_it = sidecars + _amounts(written_requests(container))
        peak |= with_it
        if at(container, "restartPolicy") == "Always":
            sidecars = with_it
    running = sum((_amounts(written_requests(c)) for c in items_at(pod, "containers")), sidecars)
    whole_pod = _amounts(string_map(at(pod, "resources", "requests")))
    return dict((running | peak | whole_pod) + _amounts(string_map(at(pod, "overhead"))))


def _node_term(term: Any) -> tuple[Requirement, ...]:
    # The only field that a term can match is the node's name, which is as unforeseeable as its hostname.
    on_name = (each._replace(key=HOSTNAME) for each in read_expressions(items_at(term, "matchFields")))
    return (*read_expressions(items_at(term, "matchExpressions")), *on_name)


def selects_own_pods(term: PodTerm, template: Any, namespace: str) -> bool:
    """Return whether a pod affinity or anti-affinity term surely selects the pods of its own template."""
    # A controller may add labels to those of the template, so the lack of a label proves nothing.
    return term.selects({**labels_of(template), UNKNOWN: UNKNOWN}, namespace) is True


def containers_of(template: Any) -> list[Any]:
    """Return a pod template's containers, and then its init containers."""
    return items_at(template, "spec", "containers") + items_at(template, "spec", "initContainers")


def _unknown_parts(template: Any, namespace: str) -> frozenset[str]:
    """Return the names of the parts of a pod template that make it uncertain whether any node takes it.

    They are requests that cannot be read, affinity to other pods, resource claims and `nodeName`.
    """
    pod = at(template, "spec")
    unknown = {
        "resources" if resource == UNKNOWN else f"{resource} request"
        for container in containers_of(template)
        for resource, quantity in written_requests(container).items()
        if amount_of(resource, quantity) is None
    }
    affinity = read_constraints(template, namespace).affinity
    if not all(selects_own_pods(term, template, namespace) for term in affinity):
        unknown.add(NEAR_OTHERS)
    if items_at(pod, "resourceClaims") not in ([], [UNKNOWN]):
        unknown.add("resource claims")
    if at(pod, "nodeName") not in (None, UNKNOWN):
        unknown.add("nodeName")
    return frozenset(unknown)


def read_needs(template: Any, namespace: str | None = None) -> Needs:
    """Return the requests, node selectors and tolerations of a pod or pod template, as a `Needs`.

    `namespace` defaults to the one in the template's metadata.
    """
    pod = at(template, "spec")
    namespace = namespace or str(at(template, "metadata", "namespace", default="default"))
    required = at(pod, "affinity", "nodeAffinity", REQUIRED)
    return Needs(
        requests=tuple(sorted(pod_requests(pod).items())),
        selector=map_selector(at(pod, "nodeSelector")).requirements,
        terms=None if required is None else tuple(map(_node_term, items_at(required, "nodeSelectorTerms"))),
        tolerations=tuple(
            Toleration(*(as_text(at(item, key, default="")) for key in Toleration._fields))
            for item in items_at(pod, "tolerations")
        ),
        labels=tuple(
            (key, value) for key, value in labels_of(template).items() if "/" in key or key == UNKNOWN
        ),
        unknown=_unknown_parts(template, namespace),
    )
