"""The nodes that a set of pods keeps running, bought as an autoscaler would buy them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from gpupools.core.scheduling.node_types import NodeType, NodeTypeMask, members
from gpupools.core.scheduling.packing.demand import Counts, Demand, independent_parts
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity
from gpupools.core.scheduling.packing.layout import Layout
from gpupools.core.scheduling.packing.search import Search

Price = Callable[[NodeType], float | None]


class _Thrifty(Layout):
    every_node_exists = False

    def __init__(self, room: FreeCapacity, demands: Iterable[Demand], prices: list[float]) -> None:
        super().__init__(room, demands)
        self._cheapest_first = cache(lambda kinds: sorted(members(kinds), key=prices.__getitem__))
        self._standing = [pool for pool in self.fleet.pools if pool.min_nodes]

    def kinds_to_add(self, demand: Demand, kinds: NodeTypeMask) -> Iterator[int]:
        """The nodes that bill anyway, and then the cheapest that takes the pod."""
        for pool in (pool for pool in self._standing if self.nodes[pool] < (pool.min_nodes or 0)):
            yield from self._cheapest_first(kinds & self.fleet.of_pool[pool])
        yield from (i for i in self._cheapest_first(kinds) if self.can_grow(self.fleet.kinds[i].pool))


def nodes_for(counts: Counts, room: FreeCapacity, price: Price) -> Iterator[NodeType]:
    prices = [math.inf if (hourly := price(kind)) is None else hourly for kind in room.fleet.kinds]
    for demands in independent_parts(counts, room.fleet):
        search, own = Search(room, demands), {demand: counts[demand] for demand in demands}
        seats, missing = search.add(_Thrifty(room, demands, prices), own)
        if missing:
            # Small nodes used up a pool's maximum, where larger ones may hold more.
            seats = max(seats, search.run(own).layout.seats, key=len)
        yield from (room.fleet.kinds[host.index] for host in dict.fromkeys(seat.host for seat in seats))
