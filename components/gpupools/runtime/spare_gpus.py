"""The placeholders on a pool that has `spareGpus`."""

import pulumi

from gpupools.features.pools.spare_gpus import SpareGpus
from gpupools.runtime.cluster import PoolOfCluster
from gpupools.runtime.component import keywords


def hold_spare_gpus(pool: PoolOfCluster, provider: pulumi.ProviderResource) -> None:
    from pulumi_kubernetes.apps.v1 import Deployment
    from pulumi_kubernetes.scheduling.v1 import PriorityClass

    spare, name = SpareGpus(pool.declared.facts, pool.spec.spare_gpus), f"{pool.resource_name}-spare"
    priority = PriorityClass(name, **keywords(spare.priority_class()), opts=pool.child(provider=provider))
    Deployment(
        name, **spare.deployment(), opts=pool.child(provider=provider, depends_on=[priority, *pool.ready])
    )
