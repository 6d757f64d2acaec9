"""Holds `Layout`, a simulated assignment of pods to nodes.

It places a pod only where the scheduler would allow it, so a layout with every pod proves that they fit.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.fit import Requests
from gpupools.core.scheduling.node_types import NodeTypeMask, members
from gpupools.core.scheduling.packing.demand import Demand
from gpupools.core.scheduling.packing.effort import (
    POOLS_SORTED_PER_STEP,
    STEPS_PER_BATCH,
    STEPS_PER_NEW_NODE,
    STEPS_PER_POD,
    STEPS_PER_SHARED_GPU,
    STEPS_PER_TYPE,
    Effort,
)
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity
from gpupools.core.scheduling.packing.node import PackedNode, SharedGpu
from gpupools.core.scheduling.packing.topology_filter import TopologyFilter

# How much a random layout strays from the best choice of node. Both were chosen by trial.
_ODDS_OF_RANKING_BY_SIZE = 0.9  # Otherwise a type goes before the others of its pool, whatever its size.
_MOST_RANDOM_LOAD = 2  # Added to a pool's load, which is 1 when the pool is full.


class Assignment(NamedTuple):
    """One pod on one node."""

    demand: Demand
    node: PackedNode
    gpu: SharedGpu


class Layout:
    """A simulated set of nodes, and the pods that are placed on them.

    A node is added when its first pod is placed, and removed when its last pod leaves.
    """

    every_node_exists = True  # Spread constraints count the nodes that are still to be made.
    looks_ahead = True  # A group's first pod goes where the rest can follow.

    def __init__(
        self, capacity: FreeCapacity, demands: Iterable[Demand], effort: Effort, rng: Random | None = None
    ) -> None:
        """Start a layout with no nodes.

        `demands` must list every template that may be placed later. With `rng`, new nodes are chosen partly
        at random.
        """
        self.capacity, self.node_types, self.effort, self.rng = capacity, capacity.node_types, effort, rng
        self.assignments: list[Assignment] = []  # Those that the caller keeps. `place` does not add to it.
        self.nodes_by_pod: dict[Pod, Counter[PackedNode]] = defaultdict(Counter)
        self.node_counts: Counter[Pool] = Counter()
        self.extra_nodes: Counter[Pool] = Counter()  # Allowed beyond a pool's maximum.
        self.open_nodes: dict[PackedNode, None] = {}  # Those that may take another pod, oldest first.
        self._nodes_of_type: Counter[int] = Counter()
        self._load: dict[Pool, float] = defaultdict(
            (lambda: rng.random() * _MOST_RANDOM_LOAD) if rng else float
        )
        self._least_by_type: dict[int, Requests] = {}
        self._least_by_mask: dict[NodeTypeMask, dict[str, int]] = {}
        for demand in demands:
            self._least_by_mask[demand.types] = _common(
                self._least_by_mask.get(demand.types), demand.requests
            )

    def place(self, demand: Demand, count: int, *, evenly: bool = False) -> list[Assignment]:
        """Place up to `count` pods of one template, and return an assignment for each that found room.

        Each pod goes on the first node with room or, with `evenly`, on a new or little-used node.
        """
        topology = self._filter_for(demand)
        if self.looks_ahead and topology and topology.is_first_of_its_group:
            return self._place_group(demand, count, evenly)
        return self._place(demand, count, demand.types, topology, evenly)

    def assign(self, assignments: list[Assignment]) -> None:
        """Put pods on nodes where they are known to fit."""
        for demand, node, gpu in assignments:
            self.effort.spend(STEPS_PER_POD + STEPS_PER_SHARED_GPU * len(node.gpus))
            if not node.pods:
                self.open_nodes[node] = None
                self._count_node(node, 1)
            node.take(demand.requests, gpu)
            self.nodes_by_pod[demand.pod][node] += 1
            if not node.holds(self._least_request(node)):
                del self.open_nodes[node]

    def remove(self, assignments: list[Assignment]) -> None:
        """Take pods off their nodes."""
        for demand, node, gpu in assignments:
            node.give_back(demand.requests, gpu)
            nodes = self.nodes_by_pod[demand.pod]
            nodes[node] -= 1
            if not nodes[node]:
                del nodes[node]
            self.open_nodes[node] = None
            if not node.pods:
                del self.open_nodes[node]
                self._count_node(node, -1)

    def can_grow(self, pool: Pool) -> bool:
        """Return whether a pool has fewer nodes in this layout than it is allowed."""
        return self.node_counts[pool] < (pool.max_nodes or 0) + self.extra_nodes[pool]

    def types_to_add(self, demand: Demand, types: NodeTypeMask) -> Iterator[int]:
        """Yield the indexes of the node types in `types` to try for a new node, best first.

        The emptiest pool comes first, and full pools are skipped. Within a pool the roomiest type comes
        first, and among equals the one with the fewest nodes so far, which balances the zones.
        """
        sized_by = (demand.requests[0][0], "cpu", "memory")

        def rank(index: int) -> tuple[object, ...]:
            draw = self.rng.random() if self.rng else 0
            pods = self.capacity.pods_per_node(index, demand.requests)
            size = [-self.capacity.free[index].get(resource, 0) for resource in sized_by]
            return draw < _ODDS_OF_RANKING_BY_SIZE, -pods, size, draw, self._nodes_of_type[index]

        pools = self.node_types.pools_of(types)
        self.effort.spend(len(pools) // POOLS_SORTED_PER_STEP)
        for pool in sorted(pools, key=self._load.__getitem__):
            self.effort.spend(1)
            if self.can_grow(pool):
                own = types & self.node_types.of_pool[pool]
                self.effort.spend(STEPS_PER_TYPE * own.bit_count())
                yield from sorted(members(own), key=rank)

    def _filter_for(self, demand: Demand) -> TopologyFilter | None:
        if not demand.topology.terms:
            return None
        return TopologyFilter(
            demand, self.nodes_by_pod, self.effort, every_node_exists=self.every_node_exists
        )

    def _place_group(self, demand: Demand, count: int, evenly: bool) -> list[Assignment]:
        """Place up to `count` pods that have affinity to each other, and return their assignments.

        The first pod's topology domain, such as its zone, binds all the rest. So each domain is tried, and
        the one that holds the most pods is kept.
        """
        keys = [term.key for term in demand.topology.affinity]
        choices = [(types, evenly) for types in self.node_types.split(demand.types, keys)]
        if HOSTNAME in keys:
            # Placing evenly starts with a new node.
            choices += [(1 << index, True) for index in members(demand.types)]
        if self.rng:
            self.rng.shuffle(choices)
        best = (-1, demand.types, evenly)
        for types, on_a_new_node in choices:
            placed = self._place(demand, count, types, self._filter_for(demand), on_a_new_node)
            if len(placed) == count:
                return placed
            best = max(best, (len(placed), types, on_a_new_node))
            self.remove(placed)
        _, types, on_a_new_node = best
        return self._place(demand, count, types, self._filter_for(demand), on_a_new_node)

    def _place(
        self, demand: Demand, count: int, types: NodeTypeMask, topology: TopologyFilter | None, evenly: bool
    ) -> list[Assignment]:
        self.effort.spend(STEPS_PER_BATCH + len(self.open_nodes))
        nodes = sorted(self.open_nodes, key=lambda node: node.pods) if evenly else list(self.open_nodes)
        existing = _Candidates((node for node in nodes if node.type_bit & types), demand, topology, evenly)
        placed: list[Assignment] = []
        while len(placed) < count:
            if evenly:
                node = self._new_node(demand, types, topology) or existing.pop()
            else:
                node = existing.pop() or self._new_node(demand, types, topology)
            if not node:
                break
            existing.put_back(node)
            placed.append(Assignment(demand, node, node.gpu_for(demand.requests, evenly=evenly)))
            self.assign(placed[-1:])
            if topology:
                topology.record(node)
        return placed

    def _new_node(
        self, demand: Demand, types: NodeTypeMask, topology: TopologyFilter | None
    ) -> PackedNode | None:
        allowed = topology.narrow(types, self.node_types) if topology else types
        for index in self.types_to_add(demand, allowed):
            self.effort.spend(STEPS_PER_NEW_NODE)
            node = PackedNode(index, self.capacity)
            if not (topology and topology.is_skewed(node)):
                return node
        return None

    def _least_request(self, node: PackedNode) -> Requests:
        """Return the smallest amount of each resource that all pods able to use a node's type request.

        A node with less than that free can take no further pod, and so counts as full.
        """
        if node.type_index not in self._least_by_type:
            self.effort.spend(len(self._least_by_mask))
            least = None
            for types, requests in self._least_by_mask.items():
                if types & node.type_bit:
                    least = _common(least, tuple(requests.items()))
            self._least_by_type[node.type_index] = tuple((least or {}).items())
        return self._least_by_type[node.type_index]

    def _count_node(self, node: PackedNode, change: int) -> None:
        self.node_counts[node.pool] += change
        self._nodes_of_type[node.type_index] += change
        self._load[node.pool] += change / (node.pool.max_nodes or 1)


def _common(so_far: dict[str, int] | None, requests: Requests) -> dict[str, int]:
    """Return the resources that are in both `so_far` and `requests`, each with the smaller of its amounts.

    If `so_far` is None, all of `requests` is returned.
    """
    if so_far is None:
        return dict(requests)
    return {resource: min(amount, so_far[resource]) for resource, amount in requests if resource in so_far}


class _Candidates:
    """A queue of the existing nodes on which a template's next pod may go.

    A node that is full, or that affinity or anti-affinity rules out, is dropped from the queue, since no
    later pod of the template could use it either.
    """

    def __init__(
        self, nodes: Iterator[PackedNode], demand: Demand, topology: TopologyFilter | None, evenly: bool
    ) -> None:
        self._unseen, self._seen = nodes, deque[PackedNode]()
        self._requests, self._topology, self._evenly = demand.requests, topology, evenly

    def pop(self) -> PackedNode | None:
        """Remove and return the first node that takes the template's next pod, or None if none does."""
        topology = self._topology
        again = (self._seen.popleft() for _ in range(len(self._seen)))
        for nodes in (self._unseen, again) if self._evenly else (again, self._unseen):
            for node in nodes:
                if not node.holds(self._requests) or (topology and topology.shuts_out(node)):
                    continue
                if not (topology and topology.is_skewed(node)):
                    return node
                self._seen.append(node)
        return None

    def put_back(self, node: PackedNode) -> None:
        """Put a node back in the queue: at the end if pods are placed evenly, and otherwise at the front."""
        if self._evenly:
            self._seen.append(node)
        else:
            self._seen.appendleft(node)
