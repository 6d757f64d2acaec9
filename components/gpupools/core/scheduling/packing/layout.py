"""Pods on nodes. Every step is one that the scheduler would allow, so a finished layout is a proof."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.node_types import NodeTypeMask, members
from gpupools.core.scheduling.packing.demand import Demand
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity, Requests
from gpupools.core.scheduling.packing.node import Card, PackedNode
from gpupools.core.scheduling.packing.topology_filter import TopologyFilter


class Assignment(NamedTuple):
    demand: Demand
    host: PackedNode
    card: Card


class Layout:
    every_node_exists = True  # Spread constraints count the nodes that are still to be made.
    looks_ahead = True  # A group's first pod goes where the rest can follow.

    def __init__(self, room: FreeCapacity, demands: Iterable[Demand], chance: Random | None = None) -> None:
        """`demands` are all that may be placed. With `chance`, the choice of nodes varies."""
        self.room, self.fleet, self.chance = room, room.fleet, chance
        self.seats: list[Assignment] = []
        self.homes: dict[Pod, Counter[PackedNode]] = defaultdict(Counter)
        self.nodes: Counter[Pool] = Counter()
        self.extra_nodes: Counter[Pool] = Counter()  # Allowed beyond a pool's maximum.
        self._of_kind: Counter[int] = Counter()
        self.open: dict[PackedNode, None] = {}  # Those that may take another pod, oldest first.
        self._smallest: dict[NodeTypeMask, dict[str, int]] = {}
        for demand in demands:
            self._smallest[demand.kinds] = _common(self._smallest.get(demand.kinds), demand.requests)
        self._least: dict[int, Requests] = {}
        self._load: dict[Pool, float] = defaultdict((lambda: chance.random() * 2) if chance else float)

    def place(self, demand: Demand, count: int, *, evenly: bool = False) -> list[Assignment]:
        """As many of `count` pods as fit: each on the first node with room, or else `evenly` over nodes."""
        gate = self._gate(demand)
        if not (self.looks_ahead and gate and gate.is_first_of_its_group):
            return self._place(demand, count, demand.kinds, gate, evenly)
        # The first pod decides where all the others must go, so each choice is tried.
        keys, best = [term.key for term in demand.peers.near], (-1, demand.kinds, evenly)
        choices = [(kinds, evenly) for kinds in self.fleet.split(demand.kinds, keys)]
        if HOSTNAME in keys:
            choices += [(1 << index, True) for index in members(demand.kinds)]
        if self.chance:
            self.chance.shuffle(choices)
        for kinds, on_a_new_node in choices:
            seats = self._place(demand, count, kinds, self._gate(demand), on_a_new_node)
            if len(seats) == count:
                return seats
            best = max(best, (len(seats), kinds, on_a_new_node))
            self.vacate(seats)
        return self._place(demand, count, best[1], self._gate(demand), best[2])

    def seat(self, seats: list[Assignment]) -> None:
        """Where they are known to fit."""
        for demand, host, card in seats:
            if not host.pods:
                self.open[host] = None
                self._count_node(host, 1)
            host.take(demand.requests, card)
            self.homes[demand.pod][host] += 1
            if not host.holds(self._least_for(host)):
                del self.open[host]

    def vacate(self, seats: list[Assignment]) -> None:
        for demand, host, card in seats:
            host.give_back(demand.requests, card)
            homes = self.homes[demand.pod]
            homes[host] -= 1
            if not homes[host]:
                del homes[host]
            self.open[host] = None
            if not host.pods:
                del self.open[host]
                self._count_node(host, -1)

    def _gate(self, demand: Demand) -> TopologyFilter | None:
        return (
            TopologyFilter(demand, self.homes, every_node_exists=self.every_node_exists)
            if demand.peers.terms
            else None
        )

    def _place(
        self, demand: Demand, count: int, kinds: NodeTypeMask, gate: TopologyFilter | None, evenly: bool
    ) -> list[Assignment]:
        requests, seats = demand.requests, list[Assignment]()
        hosts = sorted(self.open, key=lambda host: host.pods) if evenly else list(self.open)
        unseen, seen = (host for host in hosts if host.bit & kinds), deque[PackedNode]()
        while len(seats) < count:
            host = self._new_host(demand, kinds, gate) if evenly else None
            host = host or _first_with_room(requests, gate, unseen, seen, in_turn=evenly)
            if not (host := host or (None if evenly else self._new_host(demand, kinds, gate))):
                break
            (seen.append if evenly else seen.appendleft)(host)
            seats.append(Assignment(demand, host, host.card_for(requests, evenly=evenly)))
            self.seat(seats[-1:])
            if gate:
                gate.record(host)
        return seats

    def _least_for(self, host: PackedNode) -> Requests:
        """What every pod that may use this kind of node asks for."""
        if host.index not in self._least:
            least = None
            for requests in (asked for kinds, asked in self._smallest.items() if kinds & host.bit):
                least = _common(least, tuple(requests.items()))
            self._least[host.index] = tuple((least or {}).items())
        return self._least[host.index]

    def _count_node(self, host: PackedNode, change: int) -> None:
        self.nodes[host.pool] += change
        self._of_kind[host.index] += change
        self._load[host.pool] += change / (host.pool.max_nodes or 1)

    def can_grow(self, pool: Pool) -> bool:
        return self.nodes[pool] < (pool.max_nodes or 0) + self.extra_nodes[pool]

    def _new_host(
        self, demand: Demand, kinds: NodeTypeMask, gate: TopologyFilter | None
    ) -> PackedNode | None:
        for index in self.kinds_to_add(demand, gate.narrow(kinds, self.fleet) if gate else kinds):
            host = PackedNode(index, self.room)
            if not (gate and gate.is_skewed(host)):
                return host
        return None

    def kinds_to_add(self, demand: Demand, kinds: NodeTypeMask) -> Iterator[int]:
        """Best first: the emptiest pool, its roomiest type, and the zone that has the fewest."""

        def rank(index: int) -> tuple[object, ...]:
            free = self.room.free[index]
            pods = min(free[resource] // amount for resource, amount in demand.requests)
            luck = self.chance.random() if self.chance else 0
            size = [-free.get(resource, 0) for resource in (demand.requests[0][0], "cpu", "memory")]
            return luck < 0.9, -pods, size, luck, self._of_kind[index]

        for pool in filter(self.can_grow, sorted(self.fleet.pools_of(kinds), key=self._load.__getitem__)):
            yield from sorted(members(kinds & self.fleet.of_pool[pool]), key=rank)


def _common(so_far: dict[str, int] | None, requests: Requests) -> dict[str, int]:
    if so_far is None:
        return dict(requests)
    return {resource: min(amount, so_far[resource]) for resource, amount in requests if resource in so_far}


def _first_with_room(
    requests: Requests,
    gate: TopologyFilter | None,
    unseen: Iterator[PackedNode],
    seen: deque[PackedNode],
    *,
    in_turn: bool,
) -> PackedNode | None:
    """Takes it out of `unseen` or `seen`. Those that a later pod might still use stay in `seen`."""
    again = (seen.popleft() for _ in range(len(seen)))
    for hosts in (unseen, again) if in_turn else (again, unseen):
        for host in hosts:
            if not host.holds(requests) or (gate and gate.shuts_out(host)):
                continue
            if not (gate and gate.is_skewed(host)):
                return host
            seen.append(host)
    return None
