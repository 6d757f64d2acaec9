"""A GPU node pool, on whichever system its cluster runs."""

import pulumi
from typing_extensions import Self

from gpupools.core.base.names import snake
from gpupools.core.clouds.nodes import cloud_name
from gpupools.core.rules.findings import Finding
from gpupools.core.specs.arguments import GpuNodePoolArgs
from gpupools.core.specs.pool import PoolSpec
from gpupools.features.pools.declaration import DeclaredPool
from gpupools.runtime.availability import availability_findings
from gpupools.runtime.cluster import GpuCluster, PoolOfCluster
from gpupools.runtime.cluster_child import tried
from gpupools.runtime.component import apply_if_unknown, in_account_of, provider_for
from gpupools.runtime.live_prices import ask_prices, quotes_note
from gpupools.runtime.spare_gpus import hold_spare_gpus
from gpupools.stack.environment import Environment
from gpupools.stack.notes import pool_note


class GpuNodePool(PoolOfCluster):
    """GPU nodes that scale from zero. On ACS it describes a reservation, and creates nothing.

    `cloud_name` is its name in the cloud, and `resource` the provider's node pool.
    """

    cluster: GpuCluster

    def __init__(
        self, resource_name: str, args: GpuNodePoolArgs | PoolSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        cluster, trial, declared = tried("pools", resource_name, args, Environment.add_pool)
        from_cloud: list[Finding] = []
        if declared and cluster.spec.check_availability and not trial.invalid:
            provider = provider_for(pulumi.ResourceOptions(parent=cluster), declared.platform.cloud)
            from_cloud += availability_findings(type(cluster), [declared.facts], provider)
            trial.settings.add({"quotes": ask_prices([declared.facts], provider)})
        if declared and (declared.spec.adopt or cluster.spec.adopt) and not trial.invalid:
            provider = provider_for(pulumi.ResourceOptions(parent=cluster), declared.platform.cloud)
            from_cloud += cluster.find_adopted(
                trial, {declared.name: resource_name}, provider, with_cluster=False
            )
        verdict = cluster.enforcer.admit(trial, from_cloud)
        assert declared is not None
        self._build(resource_name, cluster, declared, opts, verdict)

    @classmethod
    def of_environment(
        cls, name: str, cluster: GpuCluster, declared: DeclaredPool, opts: pulumi.ResourceOptions
    ) -> Self:
        """A pool of an environment that has been judged."""
        pool = cls.__new__(cls)
        pool._build(name, cluster, declared, opts)
        return pool

    def _build(
        self,
        resource_name: str,
        cluster: GpuCluster,
        declared: DeclaredPool,
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None = None,
    ) -> None:
        self.cluster, self.declared, self.name, self.spec = cluster, declared, declared.name, declared.spec
        opts = in_account_of(cluster, declared.platform.cloud, opts)
        note = pool_note(declared) | quotes_note(declared.facts, cluster.environment.settings.quotes)
        self._register("GpuNodePool", resource_name, note, opts, verdict)
        cluster.pools[self.name] = self

        properties, name_key = dict(declared.properties), declared.platform.pool_name_key
        identity = declared.platform.pool_identity(properties)
        properties.setdefault(
            name_key, apply_if_unknown(identity, lambda values: cloud_name(self.name, values))
        )
        self.cloud_name = pulumi.Output.from_input(properties[name_key])
        self.resource = cluster.make_pool(self, declared, properties)
        if self.spec.adopt and self.resource:
            self.cloud_name = getattr(self.resource, snake(name_key))
        self.ready = [*filter(None, [self.resource]), *cluster.prerequisites(declared)]
        if self.spec.spare_gpus:
            hold_spare_gpus(self, cluster.provider)
        self._finish()
