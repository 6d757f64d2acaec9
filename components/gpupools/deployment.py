"""A GPU Deployment."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pulumi

from gpupools.core.base.properties import Properties
from gpupools.core.kube.names import object_name
from gpupools.core.specs.arguments import GpuDeploymentArgs
from gpupools.core.specs.deployment import DeploymentSpec
from gpupools.features.deployments.expose import fixed_fields, has_allow_list
from gpupools.features.deployments.manifests import FORCED, DeploymentManifests
from gpupools.features.deployments.scaled_object import KEDA_VERSION
from gpupools.features.models.derived_settings import with_time_to_load
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.workload import Workload
from gpupools.shared_cluster import SharedCluster
from gpupools.stack.workloads import DeclaredWorkload

if TYPE_CHECKING:
    from pulumi_kubernetes.core.v1 import Secret, Service


class GpuDeployment(Workload):
    """A long-running GPU server, with a Service when it has a port.

    `address` is its load balancer's, where it has `expose`.
    """

    kind = "deployment"
    _manifests: DeploymentManifests

    def __init__(
        self,
        resource_name: str,
        args: GpuDeploymentArgs | DeploymentSpec,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, args, opts)

    def _make_secret(self, string_data: Any) -> "Secret":
        from pulumi_kubernetes.core.v1 import Secret

        # Pulumi names it. Under a fixed name a new value would delete it first, and the Deployment with it.
        metadata = {key: value for key, value in self._manifests.metadata().items() if key != "name"}
        manifest: Properties = {"metadata": metadata, "string_data": string_data}
        return Secret(object_name(f"{self.resource_name}-env"), **manifest, opts=self._options())

    def _name_in(self, metadata: Any) -> str:
        """Pulumi's mocks give a Secret no name."""
        return (metadata and metadata.name) or self._manifests.secret_name

    def _create(self, after: list[pulumi.Resource]) -> None:
        from pulumi_kubernetes.apps.v1 import Deployment

        spec = self.spec
        if isinstance(self.cluster, SharedCluster):
            spec = with_time_to_load(spec, self.cluster.settings.catalog)
        create, update = DeploymentManifests(self.name, spec, None).waits
        timeouts = pulumi.CustomTimeouts(create=f"{create}s", update=f"{update}s")
        self.resource = Deployment(
            self.resource_name,
            **self._manifest(self.secret.metadata.apply(self._name_in) if self.secret else None),
            opts=self._options(
                depends_on=after,
                custom_timeouts=timeouts,
                ignore_changes=["spec.replicas"] if self.spec.scale else None,
            ),
        )
        self.service = self._front(timeouts) if self.spec.port or self.spec.model else None
        self.address = self.service.status.apply(_address) if self.service and self.spec.expose else None
        self.disruption_budget = None
        if manifest := self._manifests.disruption_budget():
            from pulumi_kubernetes.policy.v1 import PodDisruptionBudget

            self.disruption_budget = PodDisruptionBudget(self.resource_name, **manifest, opts=self._options())
        self.scaled_object = self._scale() if self.spec.scale else None

    def _placed(self, part: Callable[[Any], Any]) -> Properties:
        """An object that depends on the cluster, which another stack describes only later."""
        if isinstance(self._declared, DeclaredWorkload):
            return dict(part(self._manifests))
        manifest = self._declared.apply(lambda declared: part(declared.manifests))
        return {"metadata": manifest["metadata"], "spec": manifest["spec"]}

    def _front(self, timeouts: pulumi.CustomTimeouts) -> "Service | None":
        zone_maps, stored = self._zone_maps(), self.cluster.stored.service(self.spec.namespace, self.name)
        list_id, entries = self._allow_list(stored)
        # Unknown in the preview of a new Deployment, so the provider skips its dry run. That would
        # meet the headless Service of the Job that this was before, and fail.
        forced = {key: self.resource.id.apply(lambda _: "true") for key in FORCED}
        return self._service(
            self._placed(lambda manifests: manifests.service(zone_maps, forced, list_id)),
            depends_on=[self.resource, *entries],
            custom_timeouts=timeouts,
            replace_on_changes=fixed_fields(self.spec.expose, stored),
            delete_before_replace=True,
        )

    def _allow_list(self, stored: Properties) -> tuple[pulumi.Output[str] | None, list[pulumi.Resource]]:
        """Declare the load balancer's list of addresses, if it has one. Return its id and its entries."""
        cluster, expose = self.cluster, self.spec.expose
        if not (expose and isinstance(cluster, GpuCluster) and has_allow_list(expose, stored)):
            return None, []
        from gpupools.runtime.alicloud.allow_list import allow_list
        from gpupools.runtime.alicloud.managed import ManagedCluster

        assert isinstance(cluster, ManagedCluster)
        return allow_list(self, cluster, expose)

    def _zone_maps(self) -> pulumi.Output[str] | None:
        cluster, expose = self.cluster, self.spec.expose
        if not (expose and expose.balancer == "nlb" and isinstance(cluster, GpuCluster)):
            return None
        from gpupools.runtime.alicloud.managed import ManagedCluster

        assert isinstance(cluster, ManagedCluster)
        switches = pulumi.Output.all(**(cluster.network.nodes or cluster.network.pods))
        return switches.apply(lambda ids: ",".join(f"{zone}:{ids[zone]}" for zone in sorted(ids)))

    def _scale(self) -> pulumi.CustomResource:
        from pulumi_kubernetes.apiextensions import CustomResource

        keda = self.cluster.keda().ready if isinstance(self.cluster, GpuCluster) else []
        # Not after the Service, which may be waiting for KEDA to start a pod.
        options = self._options(depends_on=[self.resource, *keda])
        if monitor := self._manifests.pod_monitor():
            CustomResource(
                self.resource_name, "monitoring.coreos.com/v1", "PodMonitor", **monitor, opts=options
            )
        manifest = self._placed(DeploymentManifests.scaled_object)
        return CustomResource(self.resource_name, KEDA_VERSION, "ScaledObject", **manifest, opts=options)


def _address(status: Any) -> str | None:
    """None until the cloud has given one, which Pulumi does not await for a server with no replicas."""
    balancer = status.load_balancer if status else None
    return next((entry.ip or entry.hostname for entry in (balancer and balancer.ingress) or []), None)
