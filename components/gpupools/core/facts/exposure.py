"""Who can reach a Service from outside its cluster, as its load balancer's annotations say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network, ip_network
from typing import Literal

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at, known
from gpupools.core.facts.pod import Pod

# gpupools writes a Service's `allowFrom` here, since the cloud's own annotation holds only the list's id.
ALLOW_FROM = "gpupools/allow-from"
EVERYONE = "0.0.0.0/0"
# `listed` means a list of the user's own, whose entries the Service does not show.
Reach = Literal["private", "limited", "listed", "unknown", "open"]

_PREFIX = re.compile(
    r"service\.beta\.kubernetes\.io/(alibaba-cloud|alicloud)-loadbalancer-|kubernetes\.io/elb\."
)
# No organisation holds a wider range of IPv4 or of IPv6.
_WIDEST_PREFIX = {4: 8, 6: 16}


def is_anyone(addresses: object) -> bool:
    """Whether a range is so wide that it stands for the internet."""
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
    """Return the ranges of `allowFrom`, or the one range of everyone."""
    written = at(service, "metadata", "annotations", ALLOW_FROM, default=EVERYONE)
    return str(written).split(",") if known(written) else [EVERYONE]


def ports_of(service: Properties) -> list[object]:
    return [at(port, "port") for port in items_at(service, "spec", "ports")]


def _has_own_list(service: Properties, settings: Properties) -> bool:
    """Each kind of load balancer ignores the other's list."""
    if at(service, "spec", "loadBalancerClass"):
        return bool(settings.get("security-group-ids") or at(service, "spec", "loadBalancerSourceRanges"))
    return (settings.get("acl-status"), settings.get("acl-type")) == ("on", "white")


def reach_of(service: Properties) -> Reach:
    """Return how far the internet can reach a Service."""
    kind, settings = at(service, "spec", "type"), balancer_settings(service)
    created = settings.get("autocreate")
    if kind not in ("LoadBalancer", UNKNOWN):
        return "private"
    # With an id, it uses a load balancer that exists, whatever the other annotations say.
    if "id" in settings or not known([kind, settings.get("address-type"), created]):
        return "private" if settings.get("address-type") == "intranet" else "unknown"
    # CCE's default is an inner address, and ACK's a public one.
    is_inner = created is not None and not re.search(r'"type"\s*:\s*"public"', str(created))
    if is_inner or settings.get("address-type") == "intranet":
        return "private"
    if at(service, "metadata", "annotations", ALLOW_FROM):
        return "open" if any(map(is_anyone, allowed_ranges(service))) else "limited"
    return "listed" if _has_own_list(service, settings) else "open"


def selected(pods: Iterable[Pod], labels: object) -> list[Pod]:
    """Return the pods that have all of these labels. Like a Service's selector, no labels select no pod."""
    if not isinstance(labels, dict) or not labels:
        return []
    return [
        pod
        for pod in pods
        if all(at(pod.template, "metadata", "labels", key) == value for key, value in labels.items())
    ]
