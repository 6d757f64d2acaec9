"""The rule that a cluster's vSwitches have an address for every pod and node."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from ipaddress import IPv4Network

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import ZONE
from gpupools.core.rules.rule import Found, Reports, rule
from gpupools.core.scheduling.matching import node_types_of
from gpupools.core.scheduling.node_types import NodeTypeMask
from gpupools.core.scheduling.packing.demand import demands_of
from gpupools.core.scheduling.packing.per_workload import workload_limits

Zones = frozenset[str | None]
_RESERVED = 4  # A vSwitch keeps its first address and its last three.


def _addresses(cluster: Cluster, role: str, zones: Zones) -> int | None:
    """Return how many usable IP addresses the vSwitches of `zones` have in all, or None if unknown.

    `role` is "pod" or "node", and says which of each zone's address ranges is counted.
    """
    ranges = [cluster.subnets.get(f"the {role} range of {zone}") or "" for zone in zones]
    try:
        return sum(IPv4Network(cidr).num_addresses - _RESERVED for cidr in ranges) if ranges else None
    except ValueError:
        return None


def _pods_by_zones(cluster: Cluster, facts: Facts) -> dict[Zones, int]:
    """Return, for each set of zones, how many pods may need an IP address there at the same time.

    Only pods that can run in no other zone count: those of all servers, plus those of the largest Job.
    """
    by_zone, servers, jobs = node_types_of(facts).values_of(ZONE), Counter[Zones](), Counter[Zones]()

    @cache
    def zones_of(types: NodeTypeMask) -> Zones:
        return frozenset(zone for zone, own in by_zone.items() if own & types)

    for pod, count in workload_limits(facts).counts.items():
        if pod.cluster == cluster.key and at(pod.template, "spec", "hostNetwork") is not True:
            zones = zones_of(demands_of(facts)[pod].types)
            if pod.finishes:
                jobs[zones] = max(jobs[zones], count)
            else:
                servers[zones] += count
    return {
        zones: _within(servers, zones) + max((n for own, n in jobs.items() if own <= zones), default=0)
        for zones in _sets_of([*servers, *jobs])
    }


def _nodes_by_zones(cluster: Cluster, facts: Facts) -> dict[Zones, int]:
    """Return, for each set of zones, the sum of `maxNodes` over the pools that lie wholly within it."""
    nodes = Counter[Zones]()
    for pool in (pool for pool in facts.node_pools if pool.cluster == cluster.key):
        nodes[frozenset(pool.zones)] += pool.max_nodes or 0
    return {zones: _within(nodes, zones) for zones in _sets_of([*nodes])}


def _sets_of(sets: list[Zones]) -> list[Zones]:
    """Return the distinct sets of zones and their union, narrowest first."""
    return sorted(dict.fromkeys([*sets, frozenset().union(*sets)]), key=len)


def _within(counts: Counter[Zones], zones: Zones) -> int:
    """Return the sum of the `counts` whose own set of zones lies wholly within `zones`."""
    return sum(count for own, count in counts.items() if own and own <= zones)


def _shortages(cluster: Cluster, role: str, wanted: dict[Zones, int]) -> Iterator[Found]:
    """Report the narrowest set of zones that has fewer IP addresses than its pods or nodes need.

    `role` is "pod" or "node". `wanted` has the number needed in each set of zones, narrowest set first.
    """
    for zones, count in wanted.items():
        if (have := _addresses(cluster, role, zones)) is not None and count > have:
            who = f"the workloads run {count} pods" if role == "pod" else f"the pools grow to {count} nodes"
            message = (
                f"{who} in {listing(sorted(map(str, zones)))}, where the {role} ranges have {have} "
                "addresses. Widen them under network.ranges before the cluster is made, or add a zone."
            )
            yield Found(cluster, message, "network")
            return


@rule(
    "too-few-addresses",
    severity="warning",
    scope="stack",
    why="On Alibaba Cloud each pod and node takes an address of a vSwitch, and there are too few",
    fix="Widen `network.ranges`",
)
def too_few_addresses(facts: Facts) -> Reports:
    for cluster in (cluster for cluster in facts.clusters.values() if cluster.subnets):
        yield from _shortages(cluster, "pod", _pods_by_zones(cluster, facts))
        yield from _shortages(cluster, "node", _nodes_by_zones(cluster, facts))
