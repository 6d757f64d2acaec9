"""Tells who can reach a Service from outside its cluster, whichever cloud's annotations it has."""

from typing import Literal

from gpupools.core.base.properties import UNKNOWN, Properties, at
from gpupools.core.clouds.registry import BALANCERS
from gpupools.core.facts.exposure import ALLOW_FROM, allowed_ranges, is_anyone

# `limited` is public to the ranges of `allowFrom`. `listed` is public behind an allow list of the user's own,
# whose entries the Service does not show. `open` is public to anyone.
Reach = Literal["private", "limited", "listed", "unknown", "open"]


def balancer_settings(service: Properties) -> Properties:
    """Return a Service's load balancer annotations, without their prefix."""
    if at(service, "metadata", "annotations") == UNKNOWN:
        return {"address-type": UNKNOWN}
    return {name: value for cloud in BALANCERS for name, value in cloud.settings(service).items()}


def _has_allow_list(service: Properties) -> bool:
    """Return whether a Service's load balancer has a list of the addresses that may connect.

    An NLB, which has a `loadBalancerClass`, ignores an ACL. A CLB ignores security groups and source ranges.
    A deny list (`acl-type: black`) does not count, since it admits everyone who is not on it.
    """
    settings = balancer_settings(service)
    if at(service, "spec", "loadBalancerClass"):
        return bool(settings.get("security-group-ids") or at(service, "spec", "loadBalancerSourceRanges"))
    return (settings.get("acl-status"), settings.get("acl-type")) == ("on", "white")


def reach_of(service: Properties) -> Reach:
    """Return who can reach a Service from the internet, as one of the words that `Reach` lists."""
    service_type = at(service, "spec", "type")
    addresses = [cloud.read_address(service) for cloud in BALANCERS]
    if service_type not in ("LoadBalancer", UNKNOWN) or "private" in addresses:
        return "private"
    if "unknown" in addresses or UNKNOWN in (service_type, at(service, "metadata", "annotations")):
        return "unknown"
    if at(service, "metadata", "annotations", ALLOW_FROM):
        return "open" if any(map(is_anyone, allowed_ranges(service))) else "limited"
    return "listed" if _has_allow_list(service) else "open"
