"""Describes each pod template for the packer: its size, its node types and its constraints."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import ACCELERATORS, HOSTNAME, ZONE
from gpupools.core.scheduling.claims import Mount, mounts_of
from gpupools.core.scheduling.fit import PODS, Requests, total_at_maximum
from gpupools.core.scheduling.matching import reaches
from gpupools.core.scheduling.node_types import NodeTypeMask, NodeTypes, Reach, union
from gpupools.core.scheduling.packing.free_capacity import free_capacity_of
from gpupools.core.scheduling.replicas import Scale, scales
from gpupools.core.scheduling.topology import ResolvedSpread, Topology, topology_of


class Domains(NamedTuple):
    """The node types on which a spread constraint counts pods, and how many topology domains they form."""

    types: NodeTypeMask
    total: int  # The number of domains, with every pool at its maximum.


@dataclass(eq=False)
class Demand:
    """One pod template as the packer sees it: its requests, replicas, usable node types and constraints."""

    pod: Pod
    scale: Scale
    requests: Requests
    types: NodeTypeMask  # The node types that take it beside their DaemonSets, in its volumes' zones.
    topology: Topology
    unsure: bool  # It may have room that is unknown here.
    missing_label: str | None = None  # A label that its affinity or spread needs, and none of its nodes has.
    domains: dict[ResolvedSpread, Domains] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The template's name in messages."""
        return f"{self.pod.name} ({self.pod.role})" if self.pod.role else self.pod.name


Counts = dict[Demand, int]  # A number of pods for each template.


def near_volumes(mounts: Iterable[Mount], types: NodeTypeMask, node_types: NodeTypes) -> NodeTypeMask:
    """Return the subset of `types` that is in zones where all the claims in `mounts` can be mounted."""
    for zones in (mount.zones for mount in mounts if mount.zones is not None):
        types &= union(
            own for zone, own in node_types.values_of(ZONE).items() if zone is None or zone in zones
        )
    return types


def requests_of(pod: Pod) -> Requests:
    """Return a pod's non-zero requests, plus ("pods", 1) for its place in a node's limit on pods.

    Accelerators are listed first, since a node runs out of them first.
    """
    asked = [request for request in pod.needs.requests if request[1] > 0]
    return (*sorted(asked, key=lambda request: request[0] not in ACCELERATORS), (PODS, 1))


def _domains(spread: ResolvedSpread, reach: Reach, alive: NodeTypeMask, node_types: NodeTypes) -> Domains:
    types = alive
    if spread.constraint.honours_affinity:
        types &= reach.selected
    if spread.constraint.honours_taints:
        types &= reach.admitted
    nodes = total_at_maximum(dict.fromkeys(node_types.pools_of(types), 1))
    if spread.term.key == HOSTNAME:
        return Domains(types, nodes)
    values = sum(1 for own in node_types.values_of(spread.term.key).values() if own & types)
    return Domains(types, min(nodes, values))


def _with_topology_keys(
    types: NodeTypeMask, topology: Topology, node_types: NodeTypes
) -> tuple[NodeTypeMask, str | None]:
    """Narrow `types` to the node types that have every topology key of the pod's affinity and spread.

    Return (the narrowed set, None), or (the empty set, the key) if one key rules out all that were left.
    """
    for term in topology.affinity_and_spread:
        labelled = types & union(node_types.values_of(term.key).values())
        if types and not labelled:
            return 0, term.key
        types = labelled
    return types, None


def _demands(facts: Facts) -> dict[Pod, Demand]:
    capacity, demands = free_capacity_of(facts), {}
    node_types = capacity.node_types
    of_unknown_maximum = union(types for pool, types in node_types.of_pool.items() if pool.max_nodes is None)
    with_unknown_types = {pool.cluster for pool in node_types.pools if "instanceTypes" in pool.unknown}
    for pod, reach in reaches(facts).items():
        if pod.kind == "DaemonSet":
            continue
        requests, topology = requests_of(pod), topology_of(facts)[pod]
        types = near_volumes(mounts_of(facts)[pod], capacity.holding(requests, reach.sure), node_types)
        types, missing_label = _with_topology_keys(types, topology, node_types)
        keys = {term.key for term in topology.terms} - {HOSTNAME}
        in_unknown_domain = union(node_types.values_of(key).get(None, 0) for key in keys)
        unsure = bool(
            reach.sure != reach.possible
            or reach.sure & (of_unknown_maximum | in_unknown_domain)
            or (with_unknown_types & {pod.cluster, None} if pod.cluster else with_unknown_types)
        )
        demands[pod] = Demand(pod, scales(facts)[pod], requests, types, topology, unsure, missing_label)
    # A pool that nothing uses has no node, and so adds no domain.
    used = union(demand.types for demand in demands.values())
    alive = union(types for pool, types in node_types.of_pool.items() if pool.min_nodes or types & used)
    for pod, demand in demands.items():
        here, reach = alive & node_types.in_cluster(pod.cluster), reaches(facts)[pod]
        demand.domains = {each: _domains(each, reach, here, node_types) for each in demand.topology.spread}
    return demands


def demands_of(facts: Facts) -> dict[Pod, Demand]:
    """Return a `Demand` for each pod template of a stack, except DaemonSets and pods marked `unjudged`."""
    return facts.once(_demands)


def independent_groups(demands: Iterable[Demand], node_types: NodeTypes) -> list[list[Demand]]:
    """Split templates into groups that share no pool and no constraint, and so can be packed apart."""
    demands = list(demands)
    pools_of = {demand.pod: node_types.whole_pools(demand.types) for demand in demands}
    pools_of_all = cache(lambda pods: union(pools_of.get(pod, 0) for pod in pods))
    # A workload links the pools of all its templates, and those of the pods that its constraints select.
    linked: dict[object, NodeTypeMask] = defaultdict(int)
    for demand in demands:
        selected = union(pools_of_all(term.pods) for term in demand.topology.terms)
        linked[demand.pod.workload] |= pools_of[demand.pod] | selected
    groups: list[NodeTypeMask] = []
    for types in sorted(set(linked.values())):
        merged = types | union(group for group in groups if group & types)
        groups = [*(group for group in groups if not group & types), merged]
    return [[demand for demand in demands if demand.types & group] for group in groups if group]
