"""A cluster's queues, on Kueue."""

from collections.abc import Awaitable, Sequence
from typing import Any

import pulumi

from gpupools.core.base.properties import Properties, compact
from gpupools.core.facts.namespace import Namespace
from gpupools.core.rules.rule import Found
from gpupools.features.pods.priority import VALUES
from gpupools.features.queues import kueue as queues
from gpupools.features.queues.gpu_shares import Shares, shares, why_unmetered
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.component import Component, keywords
from gpupools.runtime.enforce import run_and_flush_refusal
from gpupools.runtime.priority import priority_class_on
from gpupools.stack.workloads import DECLARATION_ORDER

_ONCE_ACTIVE = {"pulumi.com/waitFor": "condition=Active"}
_LATE_POOL = "was declared after a namespace that has gpus, so no queue knows it. Declare every pool first."


class Queues(Component):
    """What the queues of a cluster share. Each part goes before the one it needs: only Kueue lets it go."""

    controller: list[pulumi.Resource]  # Empty where the cluster brings its own Kueue.

    def __init__(self, cluster: GpuCluster) -> None:
        self._register("Queues", cluster.resource_name, {}, cluster.child())
        self._cluster, self.controller = cluster, []
        name, kueue = self.resource_name, cluster.spec.kueue
        if kueue.install or (kueue.install is None and not cluster.spec.attached):
            from pulumi_kubernetes.helm.v3 import Release

            options = self.child(provider=cluster.provider, depends_on=cluster.system_ready())
            self.controller.append(Release(name, **keywords(queues.release(kueue)), opts=options))
        self._pools = {key: pool.declared.facts for key, pool in cluster.pools.items()}
        flavors: dict[str, Properties | None] = {queues.UNMETERED: None}
        flavors |= {
            queues.flavor_name(p.name): queues.flavor(p) for p in self._pools.values() if not why_unmetered(p)
        }
        made = [
            self._object(self, "ResourceFlavor", key, spec, self.controller) for key, spec in flavors.items()
        ]
        final: Awaitable[Shares] = self._final_shares()
        self._shares: pulumi.Output[Shares] = pulumi.Output.from_input(final)
        self._shared = [
            self._object(self, "Cohort", queues.COHORT, self._shares.apply(queues.cohort), made),
            *made,
            *(priority_class_on(cluster, priority, queued=True) for priority in VALUES),
        ]
        self._finish()

    async def _final_shares(self) -> Shares:
        """Runs when the program's own code has, and so has declared every namespace and server."""
        found = shares(self._cluster.facts())[self._cluster.context.key]
        late = [pool for name, pool in found.pools.items() if name not in self._pools]
        await run_and_flush_refusal(
            self._cluster.enforcer.enforce, [DECLARATION_ORDER.finding(Found(p, _LATE_POOL)) for p in late]
        )
        return found.without(late)

    def _object(
        self,
        parent: Component,
        kind: str,
        name: str,
        spec: Any,
        after: Sequence[pulumi.Resource],
        **metadata: Any,
    ) -> pulumi.Resource:
        from pulumi_kubernetes.apiextensions import CustomResource

        annotations = {"pulumi.com/patchForce": "true", **(_ONCE_ACTIVE if kind.endswith("Queue") else {})}
        return CustomResource(
            f"{self.resource_name}-{name}" if parent is self else parent.resource_name,
            api_version=queues.KUEUE_VERSION,
            kind=kind,
            metadata=compact({"name": name, "annotations": annotations, **metadata}),
            spec=spec,
            opts=parent.child(provider=self._cluster.provider, depends_on=list(after)),
        )

    def add(self, parent: Component, namespace: Namespace, after: list[pulumi.Resource]) -> pulumi.Resource:
        """A namespace's queue, once it takes Jobs. `after` makes the namespace."""
        spec = self._shares.apply(lambda final: queues.cluster_queue(namespace, final))
        quota = self._object(parent, "ClusterQueue", namespace.name, spec, self._shared)
        link = {"clusterQueue": namespace.name}
        return self._object(
            parent, "LocalQueue", queues.LOCAL_QUEUE, link, [quota, *after], namespace=namespace.name
        )


def queues_of(cluster: GpuCluster) -> Queues:
    """Made on first use."""
    return cluster.once("queues", lambda: Queues(cluster))
