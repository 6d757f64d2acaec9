"""The PriorityClasses that workloads name."""

import pulumi

from gpupools.features.pods.priority import priority_class
from gpupools.runtime.cluster import WorkloadHost
from gpupools.runtime.component import keywords


def priority_class_on(cluster: WorkloadHost, priority: str, *, queued: bool = False) -> pulumi.Resource:
    """Made on first use. Several stacks may need one class, so each ensures it and none deletes it."""
    fields = priority_class(priority, queued=queued)
    name = f"{cluster.resource_name}-{fields['metadata']['name']}"

    def ensure() -> pulumi.Resource:
        from pulumi_kubernetes.scheduling.v1 import PriorityClassPatch

        options = cluster.child(provider=cluster.provider, retain_on_delete=True)
        return PriorityClassPatch(name, **keywords(fields), opts=options)

    return cluster.once(name, ensure)
