"""Each pod template as the packer sees it: its size, its nodes, and its rules about other pods."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import ACCELERATORS, HOSTNAME, ZONE
from gpupools.core.scheduling.claims import Mount, mounts_of
from gpupools.core.scheduling.matching import reaches
from gpupools.core.scheduling.node_types import NodeTypeMask, NodeTypes, Reach, union
from gpupools.core.scheduling.packing.free_capacity import PODS, Requests, free_capacity_of
from gpupools.core.scheduling.replicas import Scale, scales
from gpupools.core.scheduling.topology import Spread, Topology, topology_of


class Domains(NamedTuple):
    """Where a spread constraint counts pods."""

    kinds: NodeTypeMask
    total: int  # With every pool at its maximum.


@dataclass(eq=False)
class Demand:
    pod: Pod
    scale: Scale
    requests: Requests
    kinds: NodeTypeMask  # Those that take it, beside their DaemonSets and in reach of its volumes.
    peers: Topology
    unsure: bool  # It may have room that is unknown here.
    lacking: str | None = None  # A label that its affinity or spread needs, and none of its nodes has.
    domains: dict[Spread, Domains] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.pod.name} ({self.pod.role})" if self.pod.role else self.pod.name


Counts = dict[Demand, int]


def near_volumes(mounts: Iterable[Mount], kinds: NodeTypeMask, fleet: NodeTypes) -> NodeTypeMask:
    for zones in (mount.zones for mount in mounts if mount.zones is not None):
        kinds &= union(own for zone, own in fleet.values_of(ZONE).items() if zone is None or zone in zones)
    return kinds


def requests_of(pod: Pod) -> Requests:
    """Accelerators first, as they run out first."""
    asked = [request for request in pod.needs.requests if request[1] > 0]
    return (*sorted(asked, key=lambda request: request[0] not in ACCELERATORS), (PODS, 1))


def _domains(spread: Spread, reach: Reach, alive: NodeTypeMask, fleet: NodeTypes) -> Domains:
    kinds = alive & (reach.selected if spread.honours_affinity else -1)
    kinds &= reach.admitted if spread.honours_taints else -1
    nodes = sum(pool.max_nodes or 0 for pool in fleet.pools_of(kinds))
    if spread.term.key == HOSTNAME:
        return Domains(kinds, nodes)
    return Domains(
        kinds, min(nodes, sum(1 for own in fleet.values_of(spread.term.key).values() if own & kinds))
    )


def _demands(facts: Facts) -> dict[Pod, Demand]:
    room, peers, scale, mounts = free_capacity_of(facts), topology_of(facts), scales(facts), mounts_of(facts)
    fleet, values_of, demands = room.fleet, room.fleet.values_of, {}
    unbounded = union(kinds for pool, kinds in fleet.of_pool.items() if pool.max_nodes is None)
    open_ended = {pool.cluster for pool in fleet.pools if "instanceTypes" in pool.unknown}
    for pod, reach in reaches(facts).items():
        requests, own = requests_of(pod), peers[pod]
        kinds = near_volumes(mounts[pod], room.holding(requests, reach.sure), fleet)
        lacking = None
        for term in (*own.near, *(spread.term for spread in own.spread)):
            if kinds and not (kinds := kinds & union(values_of(term.key).values())):
                lacking = term.key
        unnamed = union(values_of(term.key).get(None, 0) for term in own.terms if term.key != HOSTNAME)
        unsure = reach.sure != reach.possible or bool(reach.sure & (unbounded | unnamed))
        if pod.kind != "DaemonSet":
            is_open_ended = bool(open_ended & {pod.cluster, None} if pod.cluster else open_ended)
            demands[pod] = Demand(pod, scale[pod], requests, kinds, own, unsure or is_open_ended, lacking)
    # A pool that nothing uses has no node, and so adds no domain.
    used = union(demand.kinds for demand in demands.values())
    alive = union(kinds for pool, kinds in fleet.of_pool.items() if pool.min_nodes or kinds & used)
    for pod, demand in demands.items():
        here = alive & fleet.in_cluster(pod.cluster)
        demand.domains = {s: _domains(s, reaches(facts)[pod], here, fleet) for s in demand.peers.spread}
    return demands


def demands_of(facts: Facts) -> dict[Pod, Demand]:
    return facts.once(_demands)


def independent_parts(demands: Iterable[Demand], fleet: NodeTypes) -> list[list[Demand]]:
    """Workloads that share no pool and no rule cannot hinder each other, and are packed apart."""
    demands = list(demands)
    pools = cache(lambda kinds: union(fleet.of_pool[pool] for pool in fleet.pools_of(kinds)))
    own = {demand.pod: pools(demand.kinds) for demand in demands}
    among = cache(lambda pods: union(own.get(pod, 0) for pod in pods))
    spans = {own[d.pod] | union(among(term.pods) for term in d.peers.terms) for d in demands}
    gangs: dict[object, NodeTypeMask] = {}
    for pod in own:
        gangs[pod.workload] = gangs.get(pod.workload, 0) | own[pod]
    parts: list[NodeTypeMask] = []
    for span in sorted({*spans, *gangs.values()}):
        parts = [*(part for part in parts if not part & span), span | union(p for p in parts if p & span)]
    return [[demand for demand in demands if demand.kinds & part] for part in parts if part]
