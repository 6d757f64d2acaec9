"""Holds `AcsCluster`, the component for an ACS cluster."""

from typing import TYPE_CHECKING

import pulumi

from gpupools.core.base.properties import Properties
from gpupools.features.pools.declaration import DeclaredPool
from gpupools.runtime.alicloud.managed import ManagedCluster

if TYPE_CHECKING:
    from gpupools.node_pool import GpuNodePool


class AcsCluster(ManagedCluster):
    """An ACS cluster, which has no nodes of its own.

    Associate your GPU-HPN reservations with it in the console: no provider resource can.
    """

    type_name = "AcsCluster"
    default_kind = "acs"

    def _create(self) -> pulumi.CustomResource:
        self._make_network(with_nodes=False)
        cluster = self._make_cluster({"vswitchIds": list(self.network.pods.values())[:5]})
        self.cluster_id = cluster.id
        self._give_access()
        return cluster

    def make_pool(self, pool: "GpuNodePool", declared: DeclaredPool, properties: Properties) -> None:
        return None
