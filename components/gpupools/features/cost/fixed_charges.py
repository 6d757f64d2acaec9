"""What a cluster bills whatever its pools do. catalog/data/CREDITS.md has the sources of the prices."""

from collections.abc import Iterator
from typing import NamedTuple

from gpupools.core.base.messages import count
from gpupools.core.base.properties import at
from gpupools.core.catalog.machines import CURRENCY, Catalog
from gpupools.core.catalog.regions import is_mainland
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.object_index import index_of

_ACK_PRO_CNY = 0.64
_ESSD_GIB_CNY = 0.0021
_NAT_USD, _CLB_USD = 0.034, 0.021
_SYSTEM_TYPE, _SYSTEM_DISK_GIB = "ecs.g7.xlarge", 60


class Charge(NamedTuple):
    what: str
    hourly: float | None  # None where no price is on record.
    currency: str = CURRENCY


def _system_pool(cluster: Cluster, catalog: Catalog) -> Iterator[Charge]:
    if not cluster.system_nodes:
        yield Charge("system nodes", None)
        return
    nodes, machine = int(cluster.system_nodes), catalog.get(cluster.system_type or _SYSTEM_TYPE, "alicloud")
    price = catalog.price(machine, cluster.region)
    yield Charge(f"{count(nodes, 'system node')} ({machine.name})", nodes * price.hourly if price else None)
    yield Charge(
        "system nodes' disks",
        nodes * _SYSTEM_DISK_GIB * _ESSD_GIB_CNY if is_mainland(cluster.region) else None,
    )


def _of_cluster(cluster: Cluster, facts: Facts) -> Iterator[Charge]:
    def listed(what: str, hourly: float, currency: str) -> Charge:
        return Charge(what, hourly if is_mainland(cluster.region) else None, currency)

    if not (cluster.attached or cluster.foreign):
        if cluster.kind in ("ack", "ack-auto"):
            yield listed("ACK Pro control plane", _ACK_PRO_CNY, CURRENCY)
            yield from _system_pool(cluster, facts.catalog)
        else:
            yield Charge("control plane", None)
        if cluster.kind in ("ack", "ack-auto", "acs"):
            yield listed("API server's load balancer", _CLB_USD, "USD")
            if cluster.subnets:
                yield listed("NAT gateway", _NAT_USD, "USD")
    for service in index_of(facts).objects("", "Service"):
        if service.cluster == cluster.key and at(service.manifest, "spec", "type") == "LoadBalancer":
            what = f"{service.name}'s load balancer"
            is_classic = cluster.kind in ("ack", "ack-auto", "acs") and not at(
                service.manifest, "spec", "loadBalancerClass"
            )
            yield listed(what, _CLB_USD, "USD") if is_classic else Charge(what, None)


def fixed_charges(facts: Facts) -> tuple[Charge, ...]:
    reservations = [
        Charge(f"unused part of {p.name}'s reservation", None) for p in facts.own_pools if p.reservation_id
    ]
    return (*(charge for c in facts.clusters.values() for charge in _of_cluster(c, facts)), *reservations)
