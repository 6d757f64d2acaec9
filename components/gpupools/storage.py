"""Storage that workloads mount by name."""

import pulumi

from gpupools.core.specs.arguments import GpuStorageArgs
from gpupools.core.specs.pod import PodSpec
from gpupools.core.specs.storage import StorageSpec
from gpupools.features.storage.declaration import DeclaredStorage, storage_used
from gpupools.namespace import namespace_ready
from gpupools.runtime.cluster import WorkloadHost
from gpupools.runtime.cluster_child import Member
from gpupools.runtime.component import Args, in_account_of
from gpupools.stack.environment import Environment
from gpupools.stack.notes import storage_note


class GpuStorage(Member):
    """A folder of an OSS bucket, or a NAS file system, on ACK. Declare it before its workloads."""

    section = "storage"
    name: str
    declared: DeclaredStorage

    def __init__(
        self,
        resource_name: str,
        args: GpuStorageArgs | StorageSpec,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, args, opts)

    def _declare(self, trial: Environment, name: str, args: Args) -> object:
        return trial.add_storage(name, args)

    def _build(
        self,
        name: str,
        declared: DeclaredStorage,
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None,
    ) -> None:
        from gpupools.runtime.alicloud.managed import ManagedCluster
        from gpupools.runtime.alicloud.storage import nas_server, oss_role

        cluster, spec = self.cluster, declared.spec
        assert isinstance(cluster, ManagedCluster)
        self.declared, self.name = declared, declared.name
        options = in_account_of(cluster, "alicloud", opts)
        self._register(
            "GpuStorage",
            name,
            storage_note(self.name, cluster.context.key, spec.namespaces),
            options,
            verdict,
        )
        if spec.oss:
            self._source = oss_role(self, cluster, spec.oss, writable=spec.is_writable)
        elif spec.nas:
            self._source = nas_server(self, cluster, spec.nas)
        cluster.made[f"storage/{self.name}"] = self
        # A claim outlives the workload that it was made for, as pods of other stacks and people may mount it.
        stored = cluster.stored.storage.get(self.name)
        claims = stored.of_type("kubernetes:core/v1:PersistentVolumeClaim") if stored else []
        for namespace in (*spec.namespaces, *(claim.inputs["metadata"]["namespace"] for claim in claims)):
            self.claim_in(namespace)
        self._finish()

    def claim_in(self, namespace: str) -> pulumi.Resource:
        """The claim there, which has this storage's name. It is made on first use."""
        return self.once(namespace, lambda: self._claim(namespace))

    def _claim(self, namespace: str) -> pulumi.Resource:
        from pulumi_kubernetes.core.v1 import PersistentVolume, PersistentVolumeClaim

        name, provider = f"{self.resource_name}.{namespace}", self.cluster.provider
        volume = PersistentVolume(
            name,
            **self.declared.volume(namespace, self._source.value),
            opts=self.child(provider=provider, depends_on=self._source.ready, replace_on_changes=["spec"]),
        )
        return PersistentVolumeClaim(
            name,
            **self.declared.claim(namespace, volume.metadata["name"]),
            opts=self.child(provider=provider, depends_on=namespace_ready(self.cluster, namespace)),
        )


def needs_of(cluster: WorkloadHost, spec: PodSpec) -> list[pulumi.Resource]:
    """A workload's namespace and claims. On another stack's cluster, that stack makes them."""
    mounted = (cluster.made.get(f"storage/{name}") for name in dict.fromkeys(storage_used(spec).values()))
    claims = [storage.claim_in(spec.namespace) for storage in mounted if storage]
    return [*namespace_ready(cluster, spec.namespace), *claims]
