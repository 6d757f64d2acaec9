"""Holds `Facts`, the argument of every rule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gpupools.core.catalog.machines import Catalog
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.namespace import Namespace
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.unread import Unread
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.specs.policy import PolicySpec

T = TypeVar("T")


@dataclass
class Facts:
    """Holds everything that is known of one stack, whether it was read from config or from resources."""

    clusters: dict[str, Cluster] = field(default_factory=dict)
    pools: list[Pool] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    policy: PolicySpec = field(default_factory=PolicySpec.model_construct)
    catalog: Catalog = field(default_factory=Catalog)
    objects: list[KubernetesObject] = field(default_factory=list)  # It includes the workloads.
    namespaces: list[Namespace] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    cpu_pools: list[Pool] = field(default_factory=list)  # Raw pools without GPUs, which `pools` leaves out.
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def once(self, derive: Callable[["Facts"], T]) -> T:
        """Return `derive(self)`, which is computed only the first time, for work that several rules need."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        result: T = self._derived[derive]
        return result

    @property
    def own_pools(self) -> list[Pool]:
        """Return the pools that this stack declares, without those of a shared cluster."""
        return [pool for pool in self.pools if not pool.foreign]

    @property
    def node_pools(self) -> list[Pool]:
        """Return this stack's own pools, without ACS reservations."""
        return [pool for pool in self.own_pools if not pool.reserved]

    def queue_of(self, pod: Pod) -> Namespace | None:
        """Return the namespace whose Kueue queue admits a pod, or None if the pod is not queued.

        Every Job and CronJob in a namespace that sets `gpus` is queued.
        """
        if pod.kind not in ("Job", "CronJob"):
            return None
        queues = (one for one in self.namespaces if one.gpus and one.cluster == pod.cluster)
        return next((one for one in queues if one.name == pod.namespace), None)

    def cluster_of(self, subject: Pool | Pod | KubernetesObject) -> Cluster | None:
        """Return the cluster that a pool, pod or Kubernetes object is in, or None if that is unknown."""
        return self.clusters.get(subject.cluster or "")

    def pools_in(self, cluster: str | None) -> list[Pool]:
        """Return the pools of the cluster with the given key, and any pool whose cluster is unknown.

        If `cluster` is None, which means unknown, all pools are returned.
        """
        return [pool for pool in self.pools if cluster is None or pool.cluster in (cluster, None)]
