"""A namespace: one that is declared, or one that a workload only names."""

import pulumi

from gpupools.core.base.properties import compact
from gpupools.core.specs.arguments import GpuNamespaceArgs
from gpupools.core.specs.namespace import BUILT_IN_NAMESPACES, NamespaceSpec
from gpupools.features.deployments.manifests import FORCED
from gpupools.features.queues.namespaces import DeclaredNamespace
from gpupools.runtime.cluster import GpuCluster, WorkloadHost
from gpupools.runtime.cluster_child import Member
from gpupools.runtime.component import Args, keywords
from gpupools.runtime.queues import queues_of
from gpupools.stack.environment import Environment
from gpupools.stack.notes import namespace_note


class GpuNamespace(Member):
    """A namespace, which with `gpus` has a queue and a guarantee. Declare it before its workloads.

    It is a patch, which makes the namespace where it is missing and never deletes it: other stacks and
    people keep their objects there too.
    """

    section = "namespaces"
    name: str
    declared: DeclaredNamespace
    ready: list[pulumi.Resource]  # What anything in this namespace waits for.

    def __init__(
        self,
        resource_name: str,
        args: GpuNamespaceArgs | NamespaceSpec,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, args, opts)

    def _declare(self, trial: Environment, name: str, args: Args) -> object:
        return trial.add_namespace(name, args)

    def _build(
        self,
        name: str,
        declared: DeclaredNamespace,
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None,
    ) -> None:
        from pulumi_kubernetes.core.v1 import NamespacePatch

        self.declared, self.name, self.ready = declared, declared.facts.name, []
        self._register("GpuNamespace", name, namespace_note(declared.facts), opts, verdict)
        self.cluster.note_namespace(self.name)
        queues = queues_of(self.cluster) if declared.facts.gpus else None
        if (labels := declared.spec.labels) or self.name not in BUILT_IN_NAMESPACES:
            metadata = compact({"name": self.name, "labels": labels, "annotations": labels and FORCED})
            options = self.child(
                provider=self.cluster.provider,
                depends_on=_nodes_of(self.cluster),
                # The state of release 0.2 has a Namespace here, whose deletion would take all that is in it.
                aliases=[pulumi.Alias(type_="kubernetes:core/v1:Namespace")],
            )
            self.ready.append(NamespacePatch(name, **keywords({"metadata": metadata}), opts=options))
        if queues:
            self.ready.append(queues.add(self, declared.facts, self.ready))
        self.cluster.made[f"namespace/{self.name}"] = self.ready
        self._finish()


def _nodes_of(cluster: GpuCluster) -> list[pulumi.Resource]:
    return [pool.resource for pool in cluster.pools.values() if pool.resource]


def namespace_ready(cluster: WorkloadHost, name: str) -> list[pulumi.Resource]:
    """What anything in a namespace waits for."""
    cluster.note_namespace(name)

    def ensure() -> list[pulumi.Resource]:
        if name in BUILT_IN_NAMESPACES or not isinstance(cluster, GpuCluster) or cluster.spec.preexisting:
            return []
        from pulumi_kubernetes.core.v1 import NamespacePatch

        # A patch makes the namespace where it is missing, and neither fails on nor deletes one that was
        # made another way. Waiting for the pools lets a Namespace of the program's own come first.
        options = cluster.child(provider=cluster.provider, depends_on=_nodes_of(cluster))
        return [NamespacePatch(f"{cluster.resource_name}-{name}", metadata={"name": name}, opts=options)]

    return cluster.once(f"namespace/{name}", ensure)
