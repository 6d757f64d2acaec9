"""Who can reach a Service from outside its cluster, as its load balancer's annotations say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network, ip_network
from typing import Literal

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at, known
from gpupools.core.facts.pod import Pod
from gpupools.core.kube.selectors import Requirement, Selector, labels_of, service_selector

# gpupools writes a Service's `allowFrom` here, since the cloud's own annotation holds only the list's id.
ALLOW_FROM = "gpupools/allow-from"
EVERYONE = "0.0.0.0/0"
# `limited` is public to the ranges of `allowFrom`. `listed` is public behind an allow list of the user's own,
# whose entries the Service does not show. `open` is public to anyone.
Reach = Literal["private", "limited", "listed", "unknown", "open"]

_PREFIX = re.compile(
    r"service\.beta\.kubernetes\.io/(alibaba-cloud|alicloud)-loadbalancer-|kubernetes\.io/elb\."
)
# No organisation holds a wider range of IPv4 or of IPv6.
_WIDEST_PREFIX = {4: 8, 6: 16}


def is_anyone(addresses: object) -> bool:
    """Return whether a range of addresses is so wide that it stands for the internet."""
    with suppress(ValueError):
        network = ip_network(str(addresses).strip(), strict=False)
        is_local = not isinstance(network, IPv4Network) and network.is_private and network.prefixlen > 0
        return network.prefixlen < _WIDEST_PREFIX[network.version] and not is_local
    return False


def balancer_settings(service: Properties) -> Properties:
    """Return a Service's load balancer annotations, without their prefix."""
    written = at(service, "metadata", "annotations")
    if not isinstance(written, dict):
        return {"address-type": UNKNOWN} if written == UNKNOWN else {}
    return {_PREFIX.sub("", key): value for key, value in written.items() if _PREFIX.match(key)}


def allowed_ranges(service: Properties) -> list[str]:
    """Return the ranges of a Service's `allowFrom`, or 0.0.0.0/0 if it has none or they are unknown."""
    written = at(service, "metadata", "annotations", ALLOW_FROM, default=EVERYONE)
    return str(written).split(",") if known(written) else [EVERYONE]


def ports_of(service: Properties) -> list[object]:
    """Return the port numbers of a Service."""
    return [at(port, "port") for port in items_at(service, "spec", "ports")]


def _has_allow_list(service: Properties, settings: Properties) -> bool:
    """Return whether the load balancer has a list of who may connect.

    One with a `loadBalancerClass` ignores an ACL, and one without ignores security groups and source ranges.
    A deny list (`acl-type: black`) does not count, since it admits everyone who is not on it.
    """
    if at(service, "spec", "loadBalancerClass"):
        return bool(settings.get("security-group-ids") or at(service, "spec", "loadBalancerSourceRanges"))
    return (settings.get("acl-status"), settings.get("acl-type")) == ("on", "white")


def reach_of(service: Properties) -> Reach:
    """Return how far the internet can reach a Service."""
    service_type, settings = at(service, "spec", "type"), balancer_settings(service)
    autocreate = settings.get("autocreate")
    if service_type not in ("LoadBalancer", UNKNOWN):
        return "private"
    # With an id, it uses a load balancer that exists, whatever the other annotations say.
    if "id" in settings or not known([service_type, settings.get("address-type"), autocreate]):
        return "private" if settings.get("address-type") == "intranet" else "unknown"
    # CCE's default is an inner address, and ACK's a public one.
    is_inner = autocreate is not None and not re.search(r'"type"\s*:\s*"public"', str(autocreate))
    if is_inner or settings.get("address-type") == "intranet":
        return "private"
    if at(service, "metadata", "annotations", ALLOW_FROM):
        return "open" if any(map(is_anyone, allowed_ranges(service))) else "limited"
    return "listed" if _has_allow_list(service, settings) else "open"


def _meets(requirement: Requirement, labels: dict[str, str]) -> bool:
    # A selector and a label that are both unknown most likely come from one Output.
    is_label_unknown = labels.get(requirement.key, labels.get(UNKNOWN)) == UNKNOWN
    if is_label_unknown and requirement == Requirement(requirement.key, "In", (UNKNOWN,)):
        return requirement.key != UNKNOWN
    return requirement.matches(labels) is True


def selected_by(pods: Iterable[Pod], selector: Selector) -> list[Pod]:
    """Return the pods that a selector selects, as far as a preview shows."""
    if selector.selects_nothing:
        return []
    return [
        pod for pod in pods if all(_meets(each, labels_of(pod.template)) for each in selector.requirements)
    ]


def selected(pods: Iterable[Pod], labels: object) -> list[Pod]:
    """Return the pods that a Service selects, given its `spec.selector`."""
    return selected_by(pods, service_selector(labels))
