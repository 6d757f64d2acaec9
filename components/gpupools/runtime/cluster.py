"""What pools and workloads need of any cluster, whether it was created or attached."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import pulumi
from typing_extensions import Self

from gpupools.core.base.collector import collector_paused
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import CLOUDS
from gpupools.core.clouds.registry import COMPONENTS, cluster_platform
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.findings import Finding
from gpupools.core.specs.arguments import ClusterArgs
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import problem
from gpupools.core.specs.pool import PoolSpec
from gpupools.features.pools.declaration import DeclaredPool
from gpupools.runtime.component import Component, provider_for, with_kind
from gpupools.runtime.config import engine_config
from gpupools.runtime.enforce import Enforcer
from gpupools.runtime.keda import Keda
from gpupools.runtime.previous_state import previous_state
from gpupools.runtime.protection import stack_protection
from gpupools.stack.environment import Environment
from gpupools.stack.export import export_of
from gpupools.stack.handover import deleted_namespaces, handover_findings
from gpupools.stack.notes import cluster_note
from gpupools.stack.previous_state import StoredCluster
from gpupools.stack.settings import Settings, secret_names

if TYPE_CHECKING:
    import pulumi_kubernetes


class WorkloadHost(Component):
    """Somewhere to run workloads."""

    cluster_id: pulumi.Output[str]
    kubeconfig: pulumi.Output[str]
    # Grants and pull credentials: made before any Kubernetes object, and removed after the last.
    access: tuple[pulumi.Resource, ...] = ()

    def note_namespace(self, name: str) -> None:
        """Something is about to be declared in this namespace."""

    @cached_property
    def stored(self) -> StoredCluster:
        """What the stack's state held for this cluster before the update."""
        return StoredCluster(previous_state() or {}, self.resource_name)

    @cached_property
    def provider(self) -> "pulumi_kubernetes.Provider":
        """The cluster's Kubernetes provider, made on first use."""
        import pulumi_kubernetes

        return pulumi_kubernetes.Provider(
            self.resource_name,
            kubeconfig=self.kubeconfig,
            # Without an identifier, new credentials could replace every workload.
            cluster_identifier=self.cluster_id,
            opts=self.child(depends_on=list(self.access)),
        )


class PoolOfCluster(Component):
    """What a cluster and its workloads know of a GpuNodePool."""

    name: str
    spec: PoolSpec
    declared: DeclaredPool
    cloud_name: pulumi.Output[str]
    resource: pulumi.CustomResource | None
    ready: list[pulumi.Resource]  # What a workload on this pool waits for.


class GpuCluster(WorkloadHost, ABC):
    """The base of AckCluster, AcsCluster and CceCluster."""

    default_kind: ClassVar[str]
    spec: ClusterSpec
    resource: pulumi.CustomResource | None  # None where the cluster is attached.
    pools: dict[str, PoolOfCluster]

    @collector_paused()
    def __init__(
        self, resource_name: str, args: ClusterArgs | ClusterSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        config = engine_config()
        environment = Environment(Settings.of(config))
        environment.report(config.problems)
        environment.secrets = secret_names(config, [])
        regions = {cloud: config.regions.get(cloud) for cloud in CLOUDS if not provider_for(opts, cloud)}
        environment.add_cluster(resource_name, with_kind(args, self.default_kind), regions)
        context = environment.context
        if context and COMPONENTS[context.spec.kind] != COMPONENTS[self.default_kind]:
            wrong = problem("kind", f"this component cannot make it. Use {COMPONENTS[context.spec.kind]}.")
            environment.report([wrong], "cluster")
        enforcer, from_cloud = self.enforcer_for(environment, opts), []
        if context and context.spec.adopt and not environment.invalid:
            from_cloud = self.find_adopted(environment, {}, provider_for(opts, "alicloud"), with_cluster=True)
        self._build(resource_name, enforcer, opts, enforcer.admit(environment, from_cloud))

    @classmethod
    def enforcer_for(cls, environment: Environment, opts: pulumi.ResourceOptions | None) -> Enforcer:
        """Return an enforcer that also compares the environment with the stack's state."""
        enforcer = Enforcer(environment)

        def compare(declared: Environment) -> Iterator[Finding]:
            assert declared.context
            provider = provider_for(opts, cluster_platform(declared.context.spec.kind).cloud)
            stored = StoredCluster(previous_state() or {}, declared.context.key)
            yield from cls.unsafe_edits(declared, stored, pulumi.InvokeOptions(provider=provider))

        enforcer.compare_with_state = compare
        return enforcer

    @classmethod
    def of_environment(cls, name: str, enforcer: Enforcer, opts: pulumi.ResourceOptions) -> Self:
        """The cluster of an environment that has been judged."""
        cluster = cls.__new__(cls)
        cluster._build(name, enforcer, opts)
        return cluster

    def _build(
        self,
        name: str,
        enforcer: Enforcer,
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None = None,
    ) -> None:
        self.enforcer, self.environment = enforcer, enforcer.environment
        assert self.environment.context is not None
        self.context, self.settings = self.environment.context, self.environment.settings
        self.spec, self.pools, self.resource = self.context.spec, {}, None
        note = cluster_note(self.environment.cluster, self.settings, self.spec.grants)
        self._register(COMPONENTS[self.spec.kind], name, note, opts, verdict)
        if self.spec.existing_id is not None:
            self.cluster_id = pulumi.Output.from_input(self.spec.existing_id)
        else:
            self.resource = self._create()
            self.cluster_id = self.resource.id
        given = self.spec.kubeconfig
        self.kubeconfig = pulumi.Output.secret(self._kubeconfig() if given is None else given)
        if self.spec.keda.install is not None:
            self.keda()
        protection = stack_protection()
        if self.is_protected:
            protection.turn_on(lambda: self.enforcer.refuse_update(self._unsafe_deletions()))
        self._finish(clusterId=self.cluster_id)

    @property
    def is_protected(self) -> bool:
        """Whether deletion protection is on."""
        return self.spec.deletion_protection

    def _unsafe_deletions(self) -> Iterator[Finding]:
        """Yield an error for what has left the program, is protected, and has no guard in the cloud."""
        return deleted_namespaces(self.environment, self.stored)

    @staticmethod
    def unsafe_edits(
        environment: Environment, stored: StoredCluster, opts: pulumi.InvokeOptions
    ) -> Iterator[Finding]:
        """Yield the errors that only the stack's state shows."""
        return handover_findings(environment, stored)

    def keda(self) -> Keda:
        """Made on first use."""
        return self.once("keda", lambda: Keda(self, self.context, self.provider, self.system_ready()))

    def system_ready(self) -> list[pulumi.Resource]:
        """What a chart's pods need, and must not outlive: the CPU nodes and the add-ons."""
        return []

    def facts(self) -> Facts:
        """With the pools and workloads declared so far."""
        return self.environment.facts

    def export(self) -> Properties:
        """Data for SharedCluster in another stack. Call it after the last declaration. It holds no secret."""
        export = export_of(self.environment)
        return {**export, "clusterId": self.cluster_id}

    @abstractmethod
    def _create(self) -> pulumi.CustomResource: ...

    @abstractmethod
    def _kubeconfig(self) -> pulumi.Output[str]: ...

    @abstractmethod
    def make_pool(
        self, pool: PoolOfCluster, declared: DeclaredPool, properties: Properties
    ) -> pulumi.CustomResource | None:
        """Register the pool's provider resource, where it has one."""

    def prerequisites(self, declared: DeclaredPool) -> list[pulumi.Resource]:
        """What must exist before the pool takes a pod."""
        return []

    @staticmethod
    def find_adopted(
        environment: Environment,
        pools: Mapping[str, str],
        provider: pulumi.ProviderResource | None,
        *,
        with_cluster: bool,
    ) -> list[Finding]:
        """Look up what `adopt` names, before anything is registered. `pools` has their resources' names."""
        return []

    @staticmethod
    def is_on_sale(instance_type: str, zones: tuple[str, ...], opts: pulumi.InvokeOptions) -> bool | None:
        """Ask the cloud whether any of the zones sells a type now. None where it gives no answer."""
        return None
