"""What a pod template asks of a node."""

from collections import Counter
from typing import Any

from gpupools.core.base.properties import UNKNOWN, at, items_at
from gpupools.core.facts.pod import Needs, Requirement, Toleration
from gpupools.core.kube.quantities import amount_of
from gpupools.core.kube.well_known import HOSTNAME

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NEAR_OTHERS = "affinity to other pods"


def _text(value: Any) -> str:
    """The engine turns every number into a float."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def entries(mapping: Any) -> dict[str, str]:
    if isinstance(mapping, dict):
        return {key: _text(value) for key, value in mapping.items() if value is not None}
    return {UNKNOWN: UNKNOWN} if mapping == UNKNOWN else {}


def written_requests(container: Any) -> dict[str, str]:
    """A limit stands for a request that is left out."""
    return entries(at(container, "resources", "limits")) | entries(at(container, "resources", "requests"))


def _amounts(quantities: dict[str, str]) -> Counter[str]:
    return Counter({key: amount_of(key, quantity) or 0 for key, quantity in quantities.items()})


def pod_requests(pod: Any) -> dict[str, int]:
    """Containers and sidecars add up; an init container counts alone, beside the sidecars before it."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in items_at(pod, "initContainers"):
        with_it = sidecars + _amounts(written_requests(container))
        peak |= with_it
        if at(container, "restartPolicy") == "Always":
            sidecars = with_it
    running = sum((_amounts(written_requests(c)) for c in items_at(pod, "containers")), sidecars)
    whole_pod = _amounts(entries(at(pod, "resources", "requests")))
    return dict((running | peak | whole_pod) + _amounts(entries(at(pod, "overhead"))))


def _term(term: Any) -> tuple[Requirement, ...]:
    def requirement(item: Any, key: str) -> Requirement:
        return Requirement(key, str(at(item, "operator")), tuple(map(_text, items_at(item, "values"))))

    # The only field that a term can match is the node's name, which is as unforeseeable as its hostname.
    return (
        *(requirement(item, str(at(item, "key"))) for item in items_at(term, "matchExpressions")),
        *(requirement(item, HOSTNAME) for item in items_at(term, "matchFields")),
    )


def peer_rules(template: Any, kind: str) -> tuple[list[str], bool]:
    """The topology keys of required rules about the workload's own pods, and whether there are others."""
    labels = entries(at(template, "metadata", "labels"))
    keys, rules = [], items_at(template, "spec", "affinity", kind, REQUIRED)
    for rule in rules:
        wanted = entries(at(rule, "labelSelector", "matchLabels"))
        choices = items_at(rule, "labelSelector", "matchExpressions")
        if (
            (wanted or choices)
            and wanted.items() <= labels.items()
            and all(
                at(c, "operator") == "In" and labels.get(str(at(c, "key"))) in items_at(c, "values")
                for c in choices
            )
        ):
            keys.append(str(at(rule, "topologyKey")))
    return keys, len(keys) < len(rules)


def containers_of(template: Any) -> list[Any]:
    return items_at(template, "spec", "containers") + items_at(template, "spec", "initContainers")


def read_needs(template: Any) -> Needs:
    pod = at(template, "spec")
    written = [item for container in containers_of(template) for item in written_requests(container).items()]
    unknown = {
        "resources" if key == UNKNOWN else f"{key} request"
        for key, text in written
        if amount_of(key, text) is None
    }
    if peer_rules(template, "podAffinity")[1]:
        unknown.add(NEAR_OTHERS)
    if items_at(pod, "resourceClaims") not in ([], [UNKNOWN]):
        unknown.add("resource claims")
    selector = [Requirement(key, "In", (value,)) for key, value in entries(at(pod, "nodeSelector")).items()]
    required = at(pod, "affinity", "nodeAffinity", REQUIRED)
    return Needs(
        requests=tuple(sorted(pod_requests(pod).items())),
        selector=tuple(selector),
        terms=None if required is None else tuple(map(_term, items_at(required, "nodeSelectorTerms"))),
        tolerations=tuple(
            Toleration(*(_text(at(item, key, default="")) for key in Toleration._fields))
            for item in items_at(pod, "tolerations")
        ),
        labels=tuple(
            (key, value)
            for key, value in entries(at(template, "metadata", "labels")).items()
            if "/" in key or key == UNKNOWN
        ),
        unknown=frozenset(unknown | ({"nodeName"} if at(pod, "nodeName") not in (None, UNKNOWN) else set())),
    )
