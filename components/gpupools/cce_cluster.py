"""Holds `CceCluster`, the component for a Huawei CCE cluster."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pulumi

from gpupools.core.base.names import letter_first, slug
from gpupools.core.base.properties import Properties, known, plain
from gpupools.core.clouds.cce.kubeconfig import verifying_tls
from gpupools.core.clouds.cce.pool_properties import system_pool_properties
from gpupools.core.clouds.registry import CCE
from gpupools.core.rules.findings import Finding
from gpupools.features.pools.declaration import DeclaredPool
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.enforce import run_and_flush_refusal
from gpupools.runtime.huaweicloud.addons import autoscaler_addon, gpu_addon
from gpupools.runtime.huaweicloud.busy_pools import (
    deleted_pools,
    emptied_pools,
    fields_to_ignore,
    lost_nodes,
    pool_edit,
)
from gpupools.runtime.huaweicloud.network import make_network, public_address
from gpupools.runtime.huaweicloud.preflight import account_findings
from gpupools.runtime.huaweicloud.sdk import huaweicloud
from gpupools.runtime.previous_state import previous_state
from gpupools.runtime.providers import keywords
from gpupools.runtime.pulumi_compat import has_engine
from gpupools.stack.environment import Environment
from gpupools.stack.handover import handover_findings
from gpupools.stack.previous_state import StoredCluster

if TYPE_CHECKING:
    from gpupools.node_pool import GpuNodePool


class CceCluster(GpuCluster):
    """A CCE cluster with its network, CPU node pool and add-ons.

    With `existingId` it creates no cluster, and attaches to one that someone else owns.
    """

    type_name = "CceCluster"
    default_kind = "cce"
    system_pool: "huaweicloud.cce.NodePool | None" = None
    resource: "huaweicloud.cce.Cluster | None"
    _addons: tuple[pulumi.Resource, ...] = ()

    def _create(self) -> pulumi.CustomResource:
        spec = self.spec
        # The provider derives cloud names from these, and CCE wants lower case and a letter first.
        name = letter_first(f"{slug(self.resource_name, 25)}-cce")
        self.network = network = make_network(self, name, spec)
        ids = {
            "vpcId": network.vpc_id,
            "subnetId": network.subnet_id,
            "eip": public_address(self, f"{name}-api", spec, mbps=5).address if spec.public_api else None,
        }
        cluster = huaweicloud.cce.Cluster(
            name,
            **keywords(CCE.cluster_properties(spec, ids)),
            opts=self.child(
                depends_on=network.egress,
                # CCE's provider has no deletion protection flag, so Pulumi's option stands in.
                protect=self.is_protected or None,
                # These hold a client key, which the provider does not mark as secret.
                additional_secret_outputs=["kubeConfigRaw", "certificateUsers"],
            ),
        )
        self.cluster_id = cluster.id
        self.system_pool = self._system_pool(f"{name}-system")
        self._addons = (gpu_addon(self, self.system_pool), autoscaler_addon(self, self.system_pool))
        return cluster

    def _system_pool(self, name: str) -> "huaweicloud.cce.NodePool":
        """Register the CPU pool. The autoscaler runs inside the cluster, so it needs nodes that never go."""
        properties = system_pool_properties(self.spec)
        return huaweicloud.cce.NodePool(
            name,
            **keywords({"clusterId": self.cluster_id, **properties}),
            opts=self.child(ignore_changes=fields_to_ignore(pool_edit(self.stored.cluster, properties))),
        )

    def _kubeconfig(self) -> pulumi.Output[str]:
        if self.resource:
            return self.resource.kube_config_raw.apply(verifying_tls)
        pulumi.log.info(
            "CCE issues a certificate for each look-up, so every preview updates the Kubernetes provider. "
            "That changes no workload. To avoid it, pass CceCluster a kubeconfig.",
            self,
        )
        found = huaweicloud.cce.get_cluster_output(id=self.cluster_id, opts=pulumi.InvokeOptions(parent=self))
        return found.apply(lambda cluster: verifying_tls(cluster.kube_config_raw))

    def system_ready(self) -> list[pulumi.Resource]:
        return [self.system_pool] if self.system_pool else []

    def prerequisites(self, declared: DeclaredPool) -> list[pulumi.Resource]:
        return list(self._addons)

    def make_pool(
        self, pool: "GpuNodePool", declared: DeclaredPool, properties: Properties
    ) -> pulumi.CustomResource:
        edit = pool_edit(self.stored.pools.get(pool.name), declared.named_properties, declared.spec)
        after: pulumi.Input[Sequence[pulumi.Resource]] = self.prerequisites(declared)
        if edit and not known(plain(properties)):
            after = pulumi.Output.from_input(self._prerequisites_once_checked(pool, properties))
        return huaweicloud.cce.NodePool(
            pool.resource_name,
            **keywords({"clusterId": self.cluster_id, **properties}),
            opts=pool.child(depends_on=after, ignore_changes=fields_to_ignore(edit)),
        )

    async def _prerequisites_once_checked(
        self, pool: "GpuNodePool", properties: Properties
    ) -> list[pulumi.Resource]:
        """Wait for the Outputs among a pool's properties, and refuse the edit if they make it unsafe.

        The first comparison with the state could not see their values. Return the pool's prerequisites, so
        that its registration can wait for this check.
        """
        # The result is None in a preview that does not know them all.
        if resolved := await pulumi.Output.from_input(properties).future():
            edit = pool_edit(self.stored.pools.get(pool.name), resolved, pool.spec)
            found = lost_nodes(
                pool.name, edit, pulumi.InvokeOptions(parent=self), is_protected=self.is_protected
            )
            await run_and_flush_refusal(self.enforcer.refuse_update, found)
        return self.prerequisites(pool.declared)

    @staticmethod
    def unsafe_edits(
        environment: Environment, stored: StoredCluster, opts: pulumi.InvokeOptions
    ) -> Iterator[Finding]:
        if previous_state() is None and has_engine():
            raise pulumi.RunError(
                "without the stack's state, gpupools cannot keep CCE's pools from being emptied."
            )
        yield from handover_findings(environment, stored)
        yield from emptied_pools(environment, stored, opts)

    def _unsafe_deletions(self) -> Iterator[Finding]:
        yield from super()._unsafe_deletions()
        yield from deleted_pools(self.environment, self.stored, pulumi.InvokeOptions(parent=self))

    account_findings = staticmethod(account_findings)
