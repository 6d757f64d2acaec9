"""Prices the fixed parts of ACK and ACS clusters. catalog/data/CREDITS.md has the sources of the prices."""

from collections.abc import Iterator

from gpupools.core.base.messages import count
from gpupools.core.catalog.machines import CURRENCY, Catalog
from gpupools.core.catalog.regions import is_mainland
from gpupools.core.clouds.ack.cluster_properties import SYSTEM_DISK_GIB, SYSTEM_TYPES
from gpupools.core.clouds.charges import Charge
from gpupools.core.facts.cluster import Cluster

_ACK_PRO_CNY = 0.64
_ESSD_GIB_CNY = 0.0021
_NAT_USD, _CLB_USD = 0.034, 0.021


def _mainland_charge(cluster: Cluster, what: str, hourly: float, currency: str = CURRENCY) -> Charge:
    """Return a charge of `hourly` in mainland China, and with no price elsewhere, where none is on record."""
    return Charge(what, hourly if is_mainland(cluster.region) else None, currency)


def ack_charges(cluster: Cluster, catalog: Catalog) -> Iterator[Charge]:
    """Yield the charges for an ACK cluster's control plane and system pool."""
    yield _mainland_charge(cluster, "ACK Pro control plane", _ACK_PRO_CNY)
    if cluster.auto_mode:
        yield Charge("Auto Mode's own CPU pool", None)
    if not cluster.system_nodes:
        yield Charge("system nodes", None)
        return
    nodes, machine = (
        int(cluster.system_nodes),
        catalog.get(cluster.system_type or SYSTEM_TYPES[0], "alicloud"),
    )
    price = catalog.price(machine, cluster.region)
    yield Charge(f"{count(nodes, 'system node')} ({machine.name})", nodes * price.hourly if price else None)
    yield _mainland_charge(cluster, "system nodes' disks", nodes * SYSTEM_DISK_GIB * _ESSD_GIB_CNY)


def clb_charge(cluster: Cluster, what: str) -> Charge:
    """Return the charge for one Classic Load Balancer."""
    return _mainland_charge(cluster, what, _CLB_USD, "USD")


def network_charges(cluster: Cluster) -> Iterator[Charge]:
    """Yield the charges for the API server's load balancer, and for the NAT gateway of a new VPC."""
    yield clb_charge(cluster, "API server's load balancer")
    if cluster.subnets:
        yield _mainland_charge(cluster, "NAT gateway", _NAT_USD, "USD")
