"""Installs an operator on a cluster with Helm, once."""

from typing import TYPE_CHECKING

import pulumi

from gpupools.features.clusters.helm_addon import HelmAddon
from gpupools.runtime.component import Component
from gpupools.runtime.providers import keywords

if TYPE_CHECKING:
    from gpupools.runtime.cluster import GpuCluster


class InstalledAddon(Component):
    """An operator's Helm release. A subclass adds the objects that the operator's users share.

    Those objects depend on the release, so they are deleted first: only the running operator lets them go.
    """

    release: list[pulumi.Resource]  # Empty where the cluster has its own.

    def __init__(self, cluster: "GpuCluster", addon: HelmAddon) -> None:
        super().__init__(cluster.resource_name, {}, cluster.child())
        self._cluster, self.release = cluster, []
        if addon.installs(cluster.spec):
            from pulumi_kubernetes.helm.v3 import Release

            options = self.child(provider=cluster.provider, depends_on=cluster.system_ready())
            self.release.append(
                Release(self.resource_name, **keywords(addon.release(cluster.context)), opts=options)
            )
