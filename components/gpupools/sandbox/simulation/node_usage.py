"""Tracks a live node's free resources, given the pods that are on it or are expected to land there."""

from collections import Counter
from dataclasses import dataclass, field, replace

from gpupools.core.base.properties import Properties, items_at
from gpupools.core.facts.needs import pod_requests
from gpupools.core.facts.pod import Needs
from gpupools.core.facts.pool import Node, Pool, Taint
from gpupools.core.kube.quantities import amount_of
from gpupools.core.scheduling.fit import judge, unmet
from gpupools.sandbox.simulation.pools import SimulatedPool
from gpupools.sandbox.simulation.topology import NodeWithPods


@dataclass
class NodeUsage:
    """A live node and its pods. `node.allocatable` holds what is still free."""

    pool: Pool
    node: Node
    pods: list[Properties] = field(default_factory=list)

    @classmethod
    def of(cls, pool: SimulatedPool, live: Properties, pods: list[Properties]) -> "NodeUsage":
        """Return the NodeUsage of `live`, a Node object of `pool`, with `pods` counted as being on it."""
        free = {key: amount_of(key, text) or 0 for key, text in live["status"]["allocatable"].items()}
        taints = tuple(
            Taint(t["key"], t.get("value", ""), t["effect"]) for t in items_at(live, "spec", "taints")
        )
        node = Node(pool.facts.machines[0], live["metadata"]["labels"], frozenset(), free)
        usage = cls(replace(pool.facts, taints=taints, pod_labels={}), node)
        for pod in pods:
            usage.take(pod)
        return usage

    def fits(self, needs: Needs) -> bool:
        """Return whether the node's labels, taints and free resources admit one more pod with `needs`."""
        return self.node.allocatable["pods"] >= 1 and not judge(needs, self.pool, self.node).misses

    def for_topology(self, needs: Needs) -> NodeWithPods:
        """Return the node in the form that `topology.allows` takes, for placing a pod with `needs`.

        That is its labels, its pods, and whether that pod's node selector and node affinity allow it.
        """
        return NodeWithPods(self.node.labels, self.pods, not unmet(needs, self.node.labels)[0])

    def take(self, pod: Properties) -> None:
        """Add a pod to the node's pods, and subtract its requests from the node's free resources."""
        free = Counter(self.node.allocatable)
        free.subtract({**pod_requests(pod["spec"]), "pods": 1})
        self.node = replace(self.node, allocatable=free)
        self.pods.append(pod)
