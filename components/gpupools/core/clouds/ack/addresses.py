"""Derives the CIDR ranges of each zone's vSwitches from the VPC's range.

The VPC is cut into 32 equal slots, and a zone's last letter picks its slot: the first for a, the second for
b. Adding a zone therefore never moves the ranges of the other zones.
"""

from collections.abc import Iterator
from ipaddress import IPv4Network
from typing import NamedTuple

from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem, problem

_SLOT_BITS = 5
_WIDEST_VSWITCH = 16


class Ranges(NamedTuple):
    """Holds the ranges of one zone's node vSwitch and pod vSwitch."""

    nodes: str
    pods: str


def service_cidr(spec: ClusterSpec) -> str:
    """Return the range of Service addresses."""
    return spec.network.service_cidr or "172.19.0.0/20"


def _mask(cidr: str) -> int:
    return int(cidr.partition("/")[2])


def _derived(vpc: IPv4Network, zone: str) -> Ranges:
    """Return a zone's node range and pod range, from the 32nd of the VPC that its last letter picks.

    Nodes get the first quarter of that slot, and pods its upper half. Neither range is wider than a /16.
    """
    slot_size, slot_mask = vpc.num_addresses >> _SLOT_BITS, vpc.prefixlen + _SLOT_BITS
    start = vpc.network_address + slot_size * (ord(zone[-1]) - ord("a"))
    return Ranges(
        f"{start}/{max(slot_mask + 2, _WIDEST_VSWITCH)}",
        f"{start + slot_size // 2}/{max(slot_mask + 1, _WIDEST_VSWITCH)}",
    )


def ranges_by_zone(spec: ClusterSpec) -> dict[str, Ranges]:
    """Return, by zone, the CIDR ranges of the vSwitches to create. In an existing VPC there are none."""
    if spec.network.vpc_id is not None or spec.preexisting:
        return {}
    own, vpc = spec.network.ranges, IPv4Network(spec.network.vpc_cidr)
    return {
        zone: Ranges(own[zone].nodes, own[zone].pods) if zone in own else _derived(vpc, zone)
        for zone in spec.all_zones
    }


def address_problems(spec: ClusterSpec) -> Iterator[Problem]:
    """Yield a problem for each CIDR range of a size that ACK refuses.

    Also yield a problem where two zones end in the same letter, since they would get the same ranges.
    """
    own = spec.network.ranges
    derived = [zone for zone in ranges_by_zone(spec) if zone not in own]
    by_zone = "give ranges by zone under network.ranges."
    if derived and _mask(spec.network.vpc_cidr) + _SLOT_BITS + 1 > 25:
        yield problem(
            "network.cidr", f"leaves each zone a pod range under /25. Use /19 or wider, or {by_zone}"
        )
    slots: dict[str, str] = {}
    for zone in derived:
        if (first := slots.setdefault(zone[-1], zone)) != zone:
            yield problem(
                "zones", f"{first} and {zone} would share an address slot. To separate them, {by_zone}"
            )
    for zone, ranges in own.items():
        for role, cidr, narrowest in (("nodes", ranges.nodes, 29), ("pods", ranges.pods, 25)):
            if not _WIDEST_VSWITCH <= _mask(cidr) <= narrowest:
                yield Problem(("network", "ranges", zone, role), f"use a mask from /16 to /{narrowest}.")
    if not 16 <= _mask(service_cidr(spec)) <= 24:
        yield problem("network.serviceCidr", "ACK takes a mask from /16 to /24. Resize it.")
