"""Tracks what is free on one node of a layout, as pods come and go."""

from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.fit import Requests
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity

SharedGpu = dict[str, int]  # What is free on one GPU that pods share. It is empty where GPUs are not shared.


class PackedNode:
    """One simulated node in a layout, and its free resources. At first only its DaemonSets use any."""

    __slots__ = ("free", "gpus", "labels", "pods", "pool", "type_bit", "type_index")

    def __init__(self, type_index: int, capacity: FreeCapacity) -> None:
        self.type_index, self.type_bit = type_index, 1 << type_index
        self.pool, node = capacity.node_types.all[type_index]
        self.labels = node.labels
        self.free = dict(capacity.free[type_index])
        self.pods = 0
        # A share of a GPU must lie within one GPU, so each is tracked apart.
        counts = (self.free.get(key, 0) // amount for key, amount in node.per_pod.items() if amount)
        self.gpus: list[SharedGpu] = [dict(node.per_pod) for _ in range(min(counts, default=0))]

    def domain(self, key: str) -> object:
        """Return the node's topology domain for a topology key: the value of that label, or None without it.

        For the hostname key, the domain is the node object itself.
        """
        return self if key == HOSTNAME else self.labels.get(key)

    def _gpus_for(self, requests: Requests) -> list[SharedGpu]:
        return [gpu for gpu in self.gpus if all(gpu.get(key, amount) >= amount for key, amount in requests)]

    def holds(self, requests: Requests) -> bool:
        """Return whether there is room for one more pod with these requests."""
        free = self.free
        for resource, amount in requests:
            if free.get(resource, 0) < amount:
                return False
        return not self.gpus or bool(self._gpus_for(requests))

    def gpu_for(self, requests: Requests, *, evenly: bool) -> SharedGpu:
        """Return the fullest shared GPU that has room for a pod, or with `evenly` the emptiest."""
        choose = max if evenly else min
        return choose(self._gpus_for(requests), key=lambda gpu: sum(gpu.values())) if self.gpus else {}

    def take(self, requests: Requests, gpu: SharedGpu) -> None:
        """Add a pod to the node: subtract its requests from what is free on the node and on `gpu`."""
        self._add(requests, gpu, -1)

    def give_back(self, requests: Requests, gpu: SharedGpu) -> None:
        """Remove a pod from the node: add its requests back to what is free on the node and on `gpu`."""
        self._add(requests, gpu, 1)

    def _add(self, requests: Requests, gpu: SharedGpu, sign: int) -> None:
        self.pods -= sign
        for resource, amount in requests:
            self.free[resource] += sign * amount
            if resource in gpu:
                gpu[resource] += sign * amount
