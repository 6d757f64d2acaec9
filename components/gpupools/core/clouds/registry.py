"""Which system serves a cluster, a pool or a workload."""

from gpupools.core.clouds.ack.platform import Ack
from gpupools.core.clouds.acs.platform import Acs
from gpupools.core.clouds.cce.platform import Cce
from gpupools.core.clouds.platform import Site, System
from gpupools.core.facts.pool import Pool
from gpupools.core.specs.pool import PoolSpec
from gpupools.core.specs.workload import WorkloadSpec

ACK, ACS, CCE = Ack(), Acs(), Cce()
SYSTEMS: dict[str, System] = {system.name: system for system in (ACK, ACS, CCE)}
BY_POOL_TYPE = {system.pool_type: system for system in SYSTEMS.values() if system.pool_type}
NETWORK_TYPES = {kind for system in SYSTEMS.values() for kind in system.network_types}
BY_CLUSTER_TYPE: dict[str, System] = {system.cluster_type: system for system in (ACK, CCE)}

# A cluster's own system comes first. ACK also reaches ACS compute, through virtual nodes.
_BY_KIND: dict[str, tuple[System, ...]] = {
    "ack": (ACK, ACS),
    "ack-auto": (ACK, ACS),
    "acs": (ACS,),
    "cce": (CCE,),
}
COMPONENTS = {"ack": "AckCluster", "ack-auto": "AckCluster", "acs": "AcsCluster", "cce": "CceCluster"}


def cluster_system(kind: str) -> System:
    return _BY_KIND[kind][0]


def pool_system(spec: PoolSpec, site: Site) -> System:
    """The one that honours most of the pool's keys."""
    return max(_BY_KIND[site.spec.kind], key=lambda system: len(system.pool_keys.intersection(spec.given())))


def workload_system(spec: WorkloadSpec, pools: list[Pool], site: Site) -> System:
    """A pod runs on one system only: the first that has a pool for it and honours its keys."""
    systems = _BY_KIND[site.spec.kind]
    if len(systems) == 1:
        return systems[0]

    def suitability(system: System) -> tuple[bool, bool, bool]:
        own = [pool for pool in pools if pool.system == system.name]
        return (
            bool(own),
            system.refused_workload_keys.isdisjoint(spec.given()),
            not spec.gpu_models or any(m.is_any(spec.gpu_models) for pool in own for m in pool.machines),
        )

    return max(systems, key=suitability)
