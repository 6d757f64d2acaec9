"""Reads what a Service says on any cloud: its ports, its `allowFrom` ranges and the pods that it selects."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network, ip_network

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at, known
from gpupools.core.facts.pod import Pod
from gpupools.core.kube.selectors import Requirement, Selector, labels_of, service_selector

# gpupools writes a Service's `allowFrom` here, since the cloud's own annotation holds only an ACL's id.
ALLOW_FROM = "gpupools/allow-from"
EVERYONE = "0.0.0.0/0"

# By IP version, the prefix length of the widest range that one organisation holds.
_WIDEST_PREFIX = {4: 8, 6: 16}


def is_anyone(addresses: object) -> bool:
    """Return whether a range of addresses is so wide that it stands for the internet."""
    with suppress(ValueError):
        network = ip_network(str(addresses).strip(), strict=False)
        is_local = not isinstance(network, IPv4Network) and network.is_private and network.prefixlen > 0
        return network.prefixlen < _WIDEST_PREFIX[network.version] and not is_local
    return False


def allowed_ranges(service: Properties) -> list[str]:
    """Return the CIDR ranges that may connect to a Service, as its `gpupools/allow-from` annotation says.

    If the annotation is missing or unknown, the result is ["0.0.0.0/0"].
    """
    written = at(service, "metadata", "annotations", ALLOW_FROM, default=EVERYONE)
    return str(written).split(",") if known(written) else [EVERYONE]


def ports_of(service: Properties) -> list[object]:
    """Return the port numbers of a Service."""
    return [at(port, "port") for port in items_at(service, "spec", "ports")]


def _meets(requirement: Requirement, labels: dict[str, str]) -> bool:
    # A selector and a label that are both unknown most likely come from one Output.
    is_label_unknown = labels.get(requirement.key, labels.get(UNKNOWN)) == UNKNOWN
    if is_label_unknown and requirement == Requirement(requirement.key, "In", (UNKNOWN,)):
        return requirement.key != UNKNOWN
    return requirement.matches(labels) is True


def selected_by(pods: Iterable[Pod], selector: Selector) -> list[Pod]:
    """Return the pods whose labels match a label selector.

    A label whose value a preview does not know matches only if the selector's value is unknown too.
    """
    if selector.selects_nothing:
        return []
    return [
        pod for pod in pods if all(_meets(each, labels_of(pod.template)) for each in selector.requirements)
    ]


def selected(pods: Iterable[Pod], labels: object) -> list[Pod]:
    """Return the pods that a Service selects, given its `spec.selector`."""
    return selected_by(pods, service_selector(labels))
